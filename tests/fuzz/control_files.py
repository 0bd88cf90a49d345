"""Checksum files and manifests. The first byte picks which."""

import hashlib
import json
import re

from forebay.config.control import Manifest
from forebay.control.checksums import read_checksums, statement_for
from forebay.control.listed_names import Paths
from forebay.control.manifests import read_manifest
from forebay.errors import BadFile
from forebay.formats.control_sums import ControlSum
from forebay.model import Content
from tests.fuzz.outcome import LIMITS, refusal
from tests.schema.loading import batch

MD5 = hashlib.md5(b"", usedforsecurity=False).hexdigest()
ARRIVED = ["in/a.csv", "in/b.csv.gz", "in/south/a.csv"]
MANIFEST = Manifest(pattern="manifest*", rows="rows", checksum="md5", sums={"n": "total"})
SEEDS = [
    f"\0# Sums\n{MD5}  a.csv\r\n\\{MD5} *south\\\\a.csv\n".encode(),
    f"\0MD5 (C:\\out\\B.csv) = {MD5}\n-----BEGIN PGP SIGNATURE-----\n".encode(),
    b'\0"a.csv";md5;1B2M2Y8AsgTpgAmY7PhCfg==\n' + b"d4 " * 15 + b"d4",
    b"\0" + f"SHA-1 {MD5}01234567 ./a.csv".encode("utf-16"),
    f'\1file,rows,md5,total\na.csv,"1,200",{MD5},3.75\n../b.csv,2.0,{MD5},\nTotal,1202,,\n'.encode(),
    b"\1" + json.dumps({"files": [{"File": "a.csv", "rows": 2, "md5": MD5, "total": 1.5}]}).encode(),
    f"\1<m><f file='a.csv' rows='2' md5='{MD5}' total='1'/><f file='b' rows='1' md5='' total='(1,5)'/></m>".encode(),
]


def check_name(name):
    path = Paths(ARRIVED).meant_by(name, "in/manifest.csv")
    assert path.startswith("in/") and "/../" not in path


def check_checksum(algorithm, checksum):
    assert len(bytes.fromhex(checksum)) == hashlib.new(algorithm, usedforsecurity=False).digest_size


def check_checksum_file(data):
    lines = read_checksums(data, "in/SUMS")
    for line in lines:
        check_name(line.name)
        check_checksum(line.algorithm, line.checksum)
    assert bool(statement_for(lines, lines, "in/SUMS", shared=True)) == bool(lines)
    # The same bytes as a file's name, which has to come back from the lines that GNU and BSD write for it.
    if re.fullmatch(r"\w[^\r\n\0]*\w", name := data.decode(errors="replace")) and "-----BEGIN" not in name:
        for written in (f"{MD5}  {name}", f"MD5 ({name}) = {MD5}"):
            assert read_checksums(written.encode(), "SUMS") == [(name, "md5", MD5)]
    return bool(lines)


def check_manifest(data):
    try:
        lines = read_manifest(Content.of(data), "in/manifest.csv", MANIFEST, LIMITS)
    except BadFile as error:
        return refusal(error)
    (column := ControlSum(None)).add(batch({"n": ["1.25", "2.5"]}), 0)
    for name, statement in lines:
        check_name(name)
        if not statement.fault:
            assert statement.rows >= 0
            check_checksum(statement.algorithm, statement.checksum)
        for _, total in statement.sums:
            assert column.equals(total, 0) or column.rounds_to(total) or column.outcome(total)
    # In a file with nothing unusual, no row may be passed over.
    if re.fullmatch(rb"file,rows,md5,total\n(?:\w+\.csv,\d+,\w+,[\d.]*\n)+", data):
        assert [line.name for line in lines] == [row.partition(",")[0] for row in data.decode().split()[1:]]
    return bool(lines)


def check(data):
    return bool(data) and (check_manifest if data[0] % 2 else check_checksum_file)(data[1:])

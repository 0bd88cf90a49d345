import base64
import hashlib

import pytest

from forebay.control.checksums import read_checksums
from forebay.control.listed_names import Paths

DATA = b"id\n1\n"
SHA, MD5, SHA1 = (hashlib.new(name, DATA).hexdigest() for name in ("sha256", "md5", "sha1"))


@pytest.mark.parametrize(
    "text, name",
    [
        (f"{SHA}  a b.csv\n", "a b.csv"),
        (f"{SHA} *a.csv\r\n", "a.csv"),
        (f"{SHA}\ta.csv", "a.csv"),
        (SHA.upper(), ""),
        (f"\ufeff{SHA}\r\n", ""),
        (f"{SHA}  -\n", "-"),
        (f"\\{SHA}  out\\\\a.csv\n", "out\\a.csv"),
        (f"SHA256 (a (1).csv) = {SHA}\n", "a (1).csv"),
        (f"SHA2-256(a.csv)= {SHA}\n", "a.csv"),
        (f"sha256:{SHA}", ""),
        (f"a.csv,{SHA}\n", "a.csv"),
        (f'"file";"sha256"\n"a.csv";"{SHA}"\n', "a.csv"),
        (f"{SHA}|a.csv\n", "a.csv"),
        (f"a.csv: {SHA}\n", "a.csv"),
        (f"# made at night\n\n{SHA}  a.csv\n", "a.csv"),
        (f"SHA256 hash of a.csv:\r\n{SHA}\r\nCertUtil: -hashfile command completed successfully.\r\n", ""),
        (f"SHA256 hash of file a.csv:\r\n{bytes.fromhex(SHA).hex(' ')}\r\n", ""),
        (
            f"Algorithm  Hash  Path\n---------  ----  ----\nSHA256     {SHA.upper()}   C:\\out\\a.csv\n",
            "C:\\out\\a.csv",
        ),
        (base64.b64encode(bytes.fromhex(SHA)).decode(), ""),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_forms_that_tools_write(text, name, encoding):
    data = text.encode() if encoding == "utf-8" else text.removeprefix("\ufeff").encode(encoding)
    assert read_checksums(data, "a.csv.sha256") == [(name, "sha256", SHA)]


@pytest.mark.parametrize(
    "path, text, found",
    [
        ("a.md5", MD5, [("", "md5", MD5)]),
        ("a.chk", f"{SHA1} a", [("a", "sha1", SHA1)]),
        ("a.md5", SHA, [("", "sha256", SHA)]),
        ("B2SUMS", f"{SHA * 2}  a", [("a", "blake2b", SHA * 2)]),
        ("a.chk", f"SHA3-256 (a) = {SHA}", [("a", "sha3_256", SHA)]),
        ("a.md5", f"{MD5}  {SHA1}", [(SHA1, "md5", MD5)]),
        ("a.sha256", SHA[:50], []),
        ("a.sha256", "no such file", []),
    ],
)
def test_the_algorithm_is_told_by_tag_name_or_length(path, text, found):
    assert read_checksums(text.encode(), path) == found


@pytest.mark.parametrize(
    "name, meant",
    [
        ("a.csv", "in/a.csv"),
        ("./A.CSV", "in/a.csv"),
        ("in/a.csv", "in/a.csv"),
        ("north\\a.csv", "in/north/a.csv"),
        ("south/a.csv", "in/south/a.csv"),
        ("/srv/export/north/a.csv", "in/north/a.csv"),
        ("C:\\export\\a.csv", "in/a.csv"),
        ("../../late.csv", "in/late.csv"),
        ("b.csv", "in/b.csv.gz"),
    ],
)
def test_the_file_that_a_line_means(name, meant):
    assert Paths(["in/a.csv", "in/north/a.csv", "in/b.csv.gz", "a.csv"]).meant_by(name, "in/manifest.csv") == meant


def test_a_long_run_of_spaces_is_passed_in_one_go():
    assert read_checksums(f"a{' ' * 100_000}b  {MD5}".encode(), "SUMS")[0].checksum == MD5

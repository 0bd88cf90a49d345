"""Codec framing and archives. The first byte picks the file's name."""

import gzip
import io
import os
import struct
import tempfile
import zipfile
import zlib

import py7zr

from forebay.errors import BadFile
from forebay.model.options import Limits
from tests.fuzz.outcome import refusal
from tests.unpack.packing import CODECS, tarred, unpacked, zipped
from tests.unpack.test_passwords import AES, DEFLATE64, ZIPCRYPTO
from tests.unpack.test_sevenzip import QUICK, seven_zipped

TEXT = b"id,name\n" + b"1,Ayr\n" * 9
LIMITS = Limits(archive_depth=3, members=8, expanded_bytes=1 << 16)
NAMES = [*CODECS, "a.zip", "a.tar", "a.csv", "a.7z"]
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def with_open_directory(method):
    """A 7z archive whose directory is not compressed, so that a change to it can be read."""
    with py7zr.SevenZipFile(out := io.BytesIO(), "w", filters=[method]) as archive:
        archive.set_encoded_header_mode(False)
        archive.writestr(TEXT, "a.csv")
        archive.writestr(TEXT, "d/b.csv")
    return out.getvalue()


FILES = [
    *((name, compress(TEXT)) for name, compress in CODECS.items()),
    *(("a.zip", zipped({"a.csv": TEXT, "d/b.csv.gz": gzip.compress(TEXT, mtime=0)}, method)) for method in METHODS),
    *(("a.zip", data) for data in (AES, ZIPCRYPTO, DEFLATE64)),
    ("a.7z", seven_zipped({"a.csv": TEXT, "b.csv": TEXT})),
    *(("a.7z", with_open_directory(method)) for method in (*QUICK, {"id": py7zr.FILTER_COPY})),
    ("a.tar", tarred({"a.csv": TEXT})[:2048]),
    ("a.tar", tarred({"é.csv": TEXT})[:3072]),
]
SEEDS = [bytes([NAMES.index(name)]) + data for name, data in FILES]


def mended_tar(tar):
    """Every header's checksum mended, or no change to a header would get past it."""
    blocks = [bytearray(tar[at : at + 512]) for at in range(0, len(tar), 512)]
    for block in blocks:
        if block[257:262] == b"ustar":
            block[148:156] = b"%06o\0 " % (sum(block[:148] + block[156:]) + 256)
    return b"".join(blocks)


def mended_7z(archive):
    """The same for the directory, which is taken to run to the end."""
    directory = archive[32 + int.from_bytes(archive[12:20], "little") :]
    place = archive[12:20] + struct.pack("<QI", len(directory), zlib.crc32(directory))
    return archive[:8] + struct.pack("<I", zlib.crc32(place)) + place + archive[32:]


def check(data):
    name = NAMES[data[0] % len(NAMES) if data else 0]
    content = {"a.tar": mended_tar, "a.7z": mended_7z}.get(name, bytes)(data[1:])
    with tempfile.TemporaryDirectory() as scratch:
        try:
            found = unpacked(content, name, scratch, limits=LIMITS, password="sesame")
        except BadFile as error:
            assert not os.listdir(scratch)
            return refusal(error)
    assert 0 < len(found.members) <= LIMITS.members
    assert sum(member.content.size for member in found.members) <= LIMITS.expanded_bytes
    assert all(len(member.wrappers) <= LIMITS.archive_depth for member in found.members)
    return True

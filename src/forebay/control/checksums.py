"""Checksum files, as `sha256sum`, BSD's `md5`, OpenSSL, `certutil`, PowerShell and people write them."""

from __future__ import annotations

import base64
import binascii
import codecs
import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from forebay.model import Content
from forebay.model.statements import Statement

LARGEST = 64 << 20  # Bytes of a checksum file
# The name in `hashlib` of each algorithm, by its usual name without punctuation.
_ALGORITHMS = {
    **{name: name for name in ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")},
    **{
        f"sha{family}{bits}": f"sha{form}{bits}"
        for bits in (224, 256, 384, 512)
        for family, form in ((2, ""), (3, "3_"))
    },
    **dict.fromkeys(("b2", "blake2b", "blake2b512"), "blake2b"),
}
_BY_LENGTH = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_NAME = r"md5|sha-?[23]-?\d{3}|sha-?\d{3}|sha-?1|blake2b(?:-?512)?"
_DIGEST = r"""["']?(?P<digest>[0-9a-f]{32,128}|[a-z0-9+/]{22,86}={0,2}(?<==))["']?"""
_SEPARATOR = r"(?:\s*[,;|:=]\s*|\s+)"
_TAG = rf"(?:(?P<algorithm>{_NAME}){_SEPARATOR})?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<algorithm>{_NAME}) ?\((?P<name>.*)\) ?= ?{_DIGEST}",  # BSD, OpenSSL and `sha256sum --tag`
        rf"{_TAG}{_DIGEST}(?:{_SEPARATOR}[*?^]?(?P<name>.*))?",  # GNU, PowerShell's table, and a checksum alone
        rf"(?P<name>.*?\S){_SEPARATOR}{_TAG}{_DIGEST}",  # The name first
    )
]
_SPACED_BYTES = re.compile(r"[0-9a-f]{2}(?:[ :-][0-9a-f]{2}){15,}", re.IGNORECASE)


class ChecksumLine(NamedTuple):
    name: str  # As written. Empty if the line names no file
    algorithm: str
    checksum: str


def read_checksums(data: bytes, path: str) -> list[ChecksumLine]:
    """The lines that hold a checksum. Headings, comments and a PGP signature around them are passed over."""
    text = data.decode(
        "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig", "replace"
    )
    return list(_lines(text.partition("-----BEGIN PGP SIGNATURE-----")[0], _algorithm_of_file(path)))


def _lines(text: str, usual: str) -> Iterator[ChecksumLine]:
    for line in map(str.strip, re.split(r"[\r\n\0]", text)):
        if line.startswith(("#", ";")):
            continue
        if line.startswith("\\"):  # GNU's mark of a name in which backslashes are doubled
            line = line[1:].replace("\\\\", "\\")
        if _SPACED_BYTES.fullmatch(line):
            line = re.sub("[ :-]", "", line)
        for found in filter(None, (form.fullmatch(line) for form in _FORMS)):
            if parsed := _checksum(found["digest"], _algorithm(found["algorithm"] or ""), usual):
                yield ChecksumLine((found["name"] or "").strip("\"'"), *parsed)
                break


def checksum_in(cell: str, column: str) -> tuple[str, str] | None:
    """The algorithm and the checksum in one cell of a manifest. The column's name may tell the algorithm."""
    found = next(_lines(cell, _algorithm(column)), None)
    return (found.algorithm, found.checksum) if found else None


def _checksum(written: str, stated: str, usual: str) -> tuple[str, str] | None:
    """Without a `stated` algorithm, the length tells it. `usual` chooses between algorithms of one length."""
    try:
        digits = base64.b64decode(written, validate=True).hex() if written.endswith("=") else written.lower()
    except binascii.Error:
        return None
    for algorithm in (stated,) if stated else (usual, _BY_LENGTH.get(len(digits), "")):
        if algorithm and hashlib.new(algorithm, usedforsecurity=False).digest_size * 2 == len(digits):
            return algorithm, digits
    return None


def _algorithm(name: str) -> str:
    return _ALGORITHMS.get(re.sub("[-_]|sums?$", "", name.lower()), "")


def _algorithm_of_file(path: str) -> str:
    """From a name such as `a.csv.sha256` or `B2SUMS`."""
    return _algorithm(re.split("[./]", path)[-1])


def checksum_of(content: Content, algorithm: str) -> str:
    # MD5 and SHA-1 only detect damage here, which a system in FIPS mode allows when it is told so.
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with content.open() as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.hexdigest()


def statement_for(lines: list[ChecksumLine], named: list[ChecksumLine], source: str, shared: bool) -> Statement | None:
    """What a checksum file says of one file, given the lines that name it. None if it says nothing of it yet.

    A checksum file that is named after its data file needs no name inside, since files are often renamed on their way.
    """
    if not named and not shared and len({line.name for line in lines}) == 1:
        named = lines
    if not named:
        return None
    line = max(reversed(named), key=lambda each: len(each.checksum))  # The strongest, and of those the latest
    return Statement(source, line.algorithm, line.checksum)

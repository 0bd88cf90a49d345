"""What the readers of archives give, and the limits that they share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from forebay.errors import BadFile
from forebay.model.options import Limits


class ArchiveEntry(NamedTuple):
    """A file in an archive. Its pieces can be read until the next entry is asked for."""

    name: str
    pieces: Iterator[bytes]
    size: int = 0  # What the archive says
    kind: str = "file"  # Or "folder", or "special" for a link or a device


class PastLimit(BadFile):
    """The file exceeds one of the `limits`. This stops it even if the member at fault would be left out."""

    def __init__(self, key: str, limits: Limits) -> None:
        cause = {
            "archive_depth": "Archives, codecs and encryption are nested more than {:,} deep.",
            "members": "The archive has more than {:,} members.",
            "expanded_bytes": "The file unpacks to more than {:,} bytes.",
            "expansion_ratio": "The file unpacks to more than {:,} times its own size.",
        }[key]
        super().__init__(cause.format(getattr(limits, key)), remedy=f"If that is expected, raise `limits.{key}`.")

    def __reduce__(self) -> tuple[type[BadFile], tuple[object, ...]]:
        return BadFile, (self.cause, self.line, self.column, self.remedy, self.member)


def decode_name(name: bytes) -> str:
    return name.decode("utf-8", "backslashreplace")

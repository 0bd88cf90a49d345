"""The whole lines of a log, read in place while its writer may go on."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from forebay.engine.workspace.digests import has_prefix, prefix_digest
from forebay.errors import BadFile, FileChanged
from forebay.model import Content

NULS = bytes(8)  # More in a row than any text has, or any codec starts with
_FIRST_BLOCK, _BLOCK = 16 << 10, 1 << 20
_SAMPLE = 256 << 10


class Log:
    """The lines that were complete when it was opened. Offsets count from the first of them.

    Reading raises FileChanged if the file was truncated meanwhile. A rename does no harm, as the file stays open.
    """

    def __init__(self, file: BinaryIO, longest_line: int) -> None:
        self._file = file
        end = file.seek(0, os.SEEK_END)
        # After `copytruncate`, a writer that keeps its position leaves NULs where the old lines were.
        self.padding = self._after_nuls(0, end)
        self.size = self._after_last_line(end, longest_line) - self.padding
        self.has_unended_line = self.padding + self.size < end
        self.whole_digest = self.digest(self.size)
        sample = self.read(0, min(self.size, _SAMPLE))
        self.sample = sample[: sample.rfind(b"\n") + 1] or self.read(0, self._first_line_size(longest_line))

    def read(self, start: int, end: int) -> bytes:
        return b"".join(self.blocks(start, end))

    def blocks(self, start: int, end: int) -> Iterator[bytes]:
        """The first blocks are small, because many callers want only a line or two."""
        size = _FIRST_BLOCK
        while start < end:
            yield (block := self._read(self.padding + start, min(size, end - start)))
            start, size = start + len(block), min(size * 4, _BLOCK)

    def unended_start(self, size: int) -> bytes:
        """The first bytes of the line that has no line end yet."""
        self._file.seek(self.padding + self.size)
        return self._file.read(size)

    def count_lines(self, start: int, end: int) -> int:
        return sum(block.count(b"\n") for block in self.blocks(start, end))

    def after_nuls(self, offset: int) -> int:
        """A power cut can leave NULs in the place of lines that never reached the disk."""
        return self._after_nuls(self.padding + offset, self.padding + self.size) - self.padding

    def digest(self, size: int) -> str:
        return prefix_digest(self._file, size, self.padding)

    def starts_with(self, size: int, digest: str) -> bool:
        return size <= self.size and has_prefix(self._file, size, digest, self.padding)

    def padded_starts_with(self, size: int, digest: str) -> bool:
        """Like `starts_with`, for a digest that includes the padding."""
        return self.padding < size <= self.padding + self.size and has_prefix(self._file, size, digest)

    def confirm(self) -> None:
        """Raise FileChanged unless all that was read so far came from the same log."""
        if self.digest(self.size) != self.whole_digest:
            raise _truncated()

    def _read(self, position: int, size: int) -> bytes:
        self._file.seek(position)
        if len(data := self._file.read(size)) < size:
            raise _truncated()
        return data

    def _after_nuls(self, position: int, end: int) -> int:
        while position < end and self._read(position, 1) == b"\0":
            if hasattr(os, "SEEK_DATA") and isinstance(self._file, io.FileIO):
                with suppress(OSError):  # The NULs are usually a hole, which the system can step over.
                    position = min(self._file.seek(position, os.SEEK_DATA), end)
            block = self._read(position, min(_BLOCK, end - position))
            position += len(block) if _is_nuls(block) else len(block) - len(block.lstrip(b"\0"))
        return position

    def _after_last_line(self, end: int, longest_line: int) -> int:
        unended, size = 0, _FIRST_BLOCK
        while end > self.padding:
            start = max(end - size, self.padding)
            block = self._read(start, end - start)
            if (found := block.rfind(b"\n")) >= 0:
                return start + found + 1
            unended += 0 if _is_nuls(block) else len(block)  # Some copiers size a file first, and fill it later.
            if unended > longest_line:
                raise _too_long("last", longest_line)
            end, size = start, _BLOCK
        return self.padding

    def _first_line_size(self, longest_line: int) -> int:
        size = 0
        for block in self.blocks(0, self.size):
            if (found := block.find(b"\n")) >= 0:
                return size + found + 1
            if (size := size + len(block)) > longest_line:
                raise _too_long("first", longest_line)
        return size


def open_unbuffered(content: Content) -> BinaryIO:
    """Without a buffer, `Log.confirm` sees the file as it is now."""
    try:
        return open(content.source, "rb", buffering=0) if isinstance(content.source, str) else content.open()
    except FileNotFoundError:
        raise FileChanged("It was renamed or removed.") from None


def _is_nuls(block: bytes) -> bool:
    return block == bytes(len(block))


def _truncated() -> FileChanged:
    return FileChanged("It was truncated while it was being read.")


def _too_long(which: str, limit: int) -> BadFile:
    return BadFile(
        f"The {which} line is longer than the limit of {limit:,} bytes.",
        remedy="If that is as it should be, raise `limits.record_bytes`.",
    )

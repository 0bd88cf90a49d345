"""Bytes that are read once, front to back, with a look ahead."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator

from xxhash import xxh3_128, xxh3_128_hexdigest

from forebay.errors import BadFile
from forebay.model import Content

PIECE_BYTES = 1 << 20
SEND_AGAIN = "Have the file sent again."


class CutOff(BadFile):
    """The content ends too soon, as it does while it is still being written."""


def cut_off(what: str) -> BadFile:
    return CutOff(f"The {what} is cut off before its end.", remedy=SEND_AGAIN)


def damaged(what: str, detail: object) -> BadFile:
    return BadFile(f"The {what} is damaged ({detail}).", remedy=SEND_AGAIN)


def pieces_of(content: Content, start: int = 0, end: int | None = None) -> Generator[bytes]:
    """The content's bytes, in pieces. They stop at `content.size`, even if the file has grown since."""
    left = (content.size if end is None else min(end, content.size)) - start
    if left <= 0:
        return
    with content.open() as file:
        file.seek(start)
        while piece := file.read(min(left, PIECE_BYTES)):
            left -= len(piece)
            yield piece


def digest_of(content: Content) -> str:
    if isinstance(content.source, bytes):
        return xxh3_128_hexdigest(content.source)
    digest = xxh3_128()
    for piece in pieces_of(content):
        digest.update(piece)
    return digest.hexdigest()


class Stream:
    """Iterating gives whatever has not been read yet, in the pieces in which it arrives."""

    closed = False  # Arrow asks, when it reads from one

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self.failure: Exception | None = None  # What the pieces raised. Every later read raises it again
        self._pieces = filter(None, pieces)
        self._held, self._at = b"", 0

    def _next_piece(self) -> bytes:
        if self.failure:
            raise self.failure
        try:
            return next(self._pieces, b"")
        except Exception as error:
            self.failure = error
            raise

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.read_some, b"")

    def peek(self, size: int) -> bytes:
        """The next `size` bytes, or fewer at the end."""
        missing = size - (len(self._held) - self._at)
        if missing > 0:
            parts = [rest] if (rest := self._held[self._at :]) else []
            while missing > 0 and (piece := self._next_piece()):
                parts.append(piece)
                missing -= len(piece)
            self._held, self._at = b"".join(parts), 0
        return self._held[self._at : self._at + size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self._at += len(data)
        return data

    def read_some(self, most: int = PIECE_BYTES) -> bytes:
        """Read up to `most` bytes. The result is empty only at the end."""
        return self.read(min(most, len(self._held) - self._at)) if self.peek(1) else b""

    def read_exactly(self, size: int, what: str) -> bytes:
        data = self.read(size)
        if len(data) < size:
            raise cut_off(what)
        return data

    def take(self, size: int, what: str) -> Iterator[bytes]:
        """Exactly `size` bytes, in pieces."""
        while size:
            if not (piece := self.read_some(min(size, PIECE_BYTES))):
                raise cut_off(what)
            size -= len(piece)
            yield piece

    def push_back(self, data: bytes) -> None:
        """Undo the reading of `data`, the last bytes that were read."""
        if len(data) <= self._at:
            self._at -= len(data)
        else:
            self._held, self._at = data + self._held[self._at :], 0

    def skip_zeros(self) -> int:
        skipped = 0
        while self.peek(1) == b"\0":
            piece = self.read_some(1 << 16)
            rest = piece.lstrip(b"\0")
            self.push_back(rest)
            skipped += len(piece) - len(rest)
        return skipped

    def close(self) -> None:
        """Do nothing. Arrow calls this, but whoever made the pieces must close them."""

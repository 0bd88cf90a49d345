"""Where unpacked bytes are kept: in memory while they are few, and otherwise in numbered files."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from itertools import chain, count

from xxhash import xxh3_128

from forebay.model import Content
from forebay.model.options import MiB
from forebay.system.disk import free_bytes

MEMORY_EACH = 4 * MiB
MEMORY_TOTAL = 16 * MiB
DISK_RESERVE = 8 * MiB  # Left free, so that the ledger can still record what happened
_numbers = count(1)  # Shared, so that calls on several threads can use one folder


class Scratch:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._memory_left = MEMORY_TOTAL
        self._paths: set[str] = set()

    def room(self) -> int | None:
        """How many more bytes may go to disk, if that is known."""
        free = free_bytes(self._folder)
        return None if free is None else max(free - DISK_RESERVE, 0)

    def no_room(self) -> OSError:
        """The error for a full disk. It is not a BadFile, because the file is not at fault."""
        return OSError(errno.ENOSPC, "The unpacked file does not fit", self._folder)

    def _need(self, size: int) -> None:
        if (room := self.room()) is not None and size > room:
            raise self.no_room()

    def keep(self, pieces: Iterable[bytes], stated_size: int = 0) -> tuple[Content, str]:
        """The pieces as one content, and its digest. Raises OSError before they would fill the disk."""
        digest, size = xxh3_128(), 0
        held: list[bytes] = []
        pieces = iter(pieces)
        for piece in pieces:
            held.append(piece)
            size += len(piece)
            if size > min(MEMORY_EACH, self._memory_left):
                break
        else:
            self._memory_left -= size
            digest.update(data := b"".join(held))
            return Content.of(data), digest.hexdigest()
        self._need(stated_size)
        with open(path := self.new_file(), "r+b") as file:
            for piece in chain(held, pieces):
                self._need(len(piece))  # Each time, since other files are unpacked onto the same disk.
                digest.update(piece)
                file.write(piece)
            return Content(path, file.tell()), digest.hexdigest()

    @contextlib.contextmanager
    def borrow(self, pieces: Iterable[bytes]) -> Iterator[Content]:
        content, _ = self.keep(pieces)
        try:
            yield content
        finally:
            self.drop(content)

    @contextlib.contextmanager
    def on_disk(self, content: Content) -> Iterator[str]:
        """A path at which `content` lies, for as long as the context lasts."""
        if isinstance(content.source, str):
            yield content.source
            return
        path = self.new_file()
        try:
            with open(path, "r+b") as file:
                file.write(content.source)
            yield path
        finally:
            self.remove(path)

    def new_file(self) -> str:
        """An empty file that only its owner can read, since it may hold what was encrypted."""
        while True:
            path = os.path.join(self._folder, f"{next(_numbers)}.unpacked")
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
                self._paths.add(path)
                return path

    def drop(self, content: Content) -> None:
        if isinstance(content.source, bytes):
            self._memory_left += content.size
        else:
            self.remove(content.source)

    def remove(self, path: str) -> None:
        self._paths.discard(path)
        with contextlib.suppress(OSError):  # It goes with the folder, then
            os.remove(path)

    def clear(self) -> None:
        for path in list(self._paths):
            self.remove(path)

"""A file on an SFTP server, read in parts through one handle, which stays with the file if that is renamed."""

from __future__ import annotations

import asyncio
import io
import os
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from asyncssh import SFTPClientFile

from forebay.errors import ConnectionError

Run = Callable[[Callable[[], Coroutine[Any, Any, Any]]], Any]  # Awaits a call in the handle's session


class SftpFile(io.RawIOBase):
    def __init__(self, handle: SFTPClientFile, block: int, run: Run) -> None:
        """`block` is the most bytes that the server gives for one request."""
        self._handle, self._block, self._run = handle, block, run
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = self._run(self._size) if whence == os.SEEK_END else self._position if whence == os.SEEK_CUR else 0
        self._position = start + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fills the buffer, unless the file ends first."""
        data: bytes = self._run(lambda: self._read(self._position, self._position + len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed:
            with suppress(ConnectionError):
                self._run(self._handle.close)
        super().close()

    async def _size(self) -> int:
        size = (await self._handle.stat()).size
        if size is None or (await self._handle.read(1, size) and (await self._handle.stat()).size == size):
            raise OSError("the server does not tell the size of an open file")
        return size

    async def _read(self, start: int, end: int) -> bytes:
        starts = range(start, end, self._block)
        parts = await asyncio.gather(*(self._read_block(at, min(self._block, end - at)) for at in starts))
        short = next((number for number, part in enumerate(parts) if len(part) < self._block), len(parts))
        return b"".join(parts[: short + 1])

    async def _read_block(self, start: int, size: int) -> bytes:
        """A server may answer with less than was asked."""
        data = b""
        while len(data) < size:
            more: bytes = await self._handle.read(size - len(data), start + len(data))
            if not more:
                break
            data += more
        return data

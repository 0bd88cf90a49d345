"""The parts of a local file, which can be sent while the file is still being downloaded."""

from __future__ import annotations

import io
import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import xxhash

from forebay.stores.bucket import PIECE

_LOOK_EVERY = 0.02


class Slice(io.RawIOBase):
    """A range of a file as a file of its own, so that a part is never held in memory."""

    def __init__(self, path: str, start: int, end: int) -> None:
        self._file, self._start, self._end = io.FileIO(path), start, end
        self.seek(0)

    def read(self, size: int = -1, /) -> bytes:
        left = max(self._end - self._file.tell(), 0)
        data = self._file.read(left if size < 0 else min(size, left))
        if left and size and not data:
            raise OSError("the file has become shorter")
        self._read.update(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._read = xxhash.xxh3_128()
        return self._file.seek((self._start, self._file.tell(), self._end)[whence] + offset) - self._start

    def digest(self) -> bytes:
        """The digest of what was read since the last seek."""
        return self._read.digest()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        if hasattr(self, "_file"):  # Not if it could not be opened
            self._file.close()
        super().close()


class HeadStart:
    """Sends each part of a growing file once the file reaches past it. `send(number, part)` gives the part's tag."""

    def __init__(self, path: str, part_size: int, send: Callable[[int, Slice], str], at_once: int) -> None:
        self._path, self._part_size, self._send = path, part_size, send
        self._parts: dict[int, Future[tuple[str, bytes]]] = {}
        self._pool = ThreadPoolExecutor(at_once, thread_name_prefix="forebay-part")
        self._stopped = threading.Event()
        self._follower = threading.Thread(target=self._follow, name="forebay-head-start", daemon=True)
        self._follower.start()

    def stop(self) -> None:
        """Begin no more parts. Those on their way go on."""
        self._stopped.set()
        self._follower.join()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def cancel(self) -> None:
        self.stop()
        self._pool.shutdown()

    def sent(self, number: int, final: Slice) -> str | None:
        """The part's tag, if exactly these bytes were sent early.

        A source may fill a file in any order, or start again.
        """
        part = self._parts.get(number)
        if not part or part.cancelled() or part.exception():
            return None
        while final.read(PIECE):
            pass
        (tag, digest), wanted = part.result(), final.digest()
        final.seek(0)
        return tag if digest == wanted else None

    def _follow(self) -> None:
        with suppress(OSError):
            for number in itertools.count(1):
                while os.path.getsize(self._path) < number * self._part_size:
                    if self._stopped.wait(_LOOK_EVERY):
                        return
                self._parts[number] = self._pool.submit(self._send_part, number)

    def _send_part(self, number: int) -> tuple[str, bytes]:
        with Slice(self._path, (number - 1) * self._part_size, number * self._part_size) as part:
            return self._send(number, part), part.digest()

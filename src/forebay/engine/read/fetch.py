"""Gets a job's files onto this machine: started in order, and many at once where a source allows it."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial

from forebay.engine.values.candidates import KeptCopy, Moved
from forebay.engine.values.requests import Request
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped
from forebay.errors import FileChanged
from forebay.model import Content, FileEntry

SMALL = 256 << 10  # Read whole, and parsed together with its like
_SMALL_LOG = 2 << 20
_ONE_READER = threading.Lock()
Begun = Callable[[Request, str], None]  # Told the local path as each download starts


class Fetcher:
    def __init__(self, feed: Feed, begun: Begun | None) -> None:
        self._feed, self._begun = feed, begun

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        # One queue for all sources, so that downloads start in processing order.
        width = max(source.connection.concurrency for source in self._feed.sources.values() if not source.outage)
        return ThreadPoolExecutor(width, thread_name_prefix="forebay-fetch")

    def start(self, requests: Sequence[Request], folder: str) -> Fetches:
        downloads = [self._pool.submit(self._download, r, folder) if self._is_remote(r) else None for r in requests]
        return Fetches(self._feed, requests, downloads)

    def _is_remote(self, request: Request) -> bool:
        candidate, source = request.candidate, self._feed.sources[request.candidate.key.connection]
        if request.copy or source.outage:
            return False
        if candidate.stand_in:
            return isinstance(candidate.stand_in, Moved)
        return not (source.connection.local_path(candidate.entry) or is_read_at_source(self._feed, request))

    def _download(self, request: Request, folder: str) -> str:
        if self._feed.stop.is_set():
            raise Stopped
        return self._feed.download(request.candidate, folder, partial(self._begun, request) if self._begun else None)

    def close(self) -> None:
        if "_pool" in self.__dict__:
            self._pool.shutdown(wait=not self._feed.stop.is_set(), cancel_futures=True)


class Fetches:
    """The files of one job, by their position in it."""

    def __init__(self, feed: Feed, requests: Sequence[Request], downloads: list[Future[str] | None]) -> None:
        self._feed, self._requests, self._downloads = feed, requests, downloads
        self._in_place: dict[int, bytes] | None = None
        self._confirmed = {index for index, each in enumerate(requests) if each.copy or each.candidate.stand_in}
        self._listings: dict[str, dict[str, FileEntry]] = {}

    def content(self, index: int) -> tuple[Content, str | None]:
        """Waits for the file. Also gives its private copy, if any. `confirm` says if it is the listed version."""
        if self._in_place is None:
            self._in_place = self._read_in_place()
            self._confirmed.update(self._in_place)
        if index in self._in_place:
            return Content.of(self._in_place.pop(index)), None
        request, download = self._requests[index], self._downloads[index]
        candidate, copy = request.candidate, download.result() if download else request.copy
        if isinstance(candidate.stand_in, KeptCopy):
            copy = candidate.stand_in.path
        source = self._feed.sources[candidate.key.connection]
        if not copy and source.outage:
            raise source.outage
        path = copy or source.connection.local_path(candidate.entry)
        assert path
        try:
            content = Content.at(path)
            return Content.of(content.read(content.size)) if content.size <= SMALL else content, copy
        except FileNotFoundError:
            raise FileChanged(f"{candidate.key.path} is gone.") from None

    def _read_in_place(self) -> dict[int, bytes]:
        """The small local files that stand as they were listed. Whatever is amiss is left for `content` to meet."""
        read = {}
        # Each system call gives up the GIL. Two threads in this loop would do little but hand it to each other.
        patient = _ONE_READER.acquire(timeout=0.2)
        try:
            for index, (request, download) in enumerate(zip(self._requests, self._downloads, strict=True)):
                entry, source = request.candidate.entry, self._feed.sources[request.candidate.key.connection]
                if entry.size <= SMALL and not (download or index in self._confirmed or source.outage):
                    data = _read_unchanged(source.connection.local_path(entry) or "", entry)
                    if data is not None:
                        read[index] = data
        finally:
            if patient:
                _ONE_READER.release()
        return read

    def is_confirmed(self, index: int) -> bool:
        return index in self._confirmed

    def confirm(self, index: int) -> None:
        """Raises FileChanged if the file did not stand still while it was copied, or read in place."""
        candidate = self._requests[index].candidate
        source, path = self._feed.sources[candidate.key.connection], candidate.key.path
        if not self._downloads[index]:
            now = source.connection.stat(path)
        elif source.connection.checks_stamp:
            return
        elif source.connection.can("stat"):
            now = source.stat([path]).get(path)
        else:
            now = self._listed_after_all_downloads(source.name, source.listing).get(path)
        if not now or now.stamp != candidate.entry.stamp:
            raise FileChanged(f"{path} changed while it was being read.")

    def _listed_after_all_downloads(self, name: str, listing: Callable[[], list[FileEntry]]) -> dict[str, FileEntry]:
        if name not in self._listings:
            for download in filter(None, self._downloads):
                download.exception()
            self._listings[name] = {entry.path: entry for entry in listing()}
        return self._listings[name]


def is_read_at_source(feed: Feed, request: Request) -> bool:
    """Whether it is a remote log of which only the parts that matter are fetched. A small one is quicker to copy."""
    candidate, source = request.candidate, feed.sources[request.candidate.key.connection]
    if not request.log or request.copy or candidate.stand_in or source.outage:
        return False
    return candidate.entry.size > _SMALL_LOG and source.connection.can("open_in_place")


def _read_unchanged(path: str, entry: FileEntry) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            data, status = os.read(descriptor, entry.size), os.fstat(descriptor)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    unchanged = (len(data), status.st_size, status.st_mtime) == (entry.size, entry.size, entry.mtime)
    return data if unchanged and entry.changed_ns in (0, status.st_ctime_ns) else None

"""Tells one version of a URL's content from the next, and downloads the version that was listed.

A server that keeps files says which version it has, in `ETag` and `Last-Modified`. One that makes its answer anew for
each request sends neither, or new values each time. Such content is downloaded when it is listed, and known by its
digest.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import xxhash
from urllib3 import BaseHTTPResponse

from forebay.errors import ConnectionError
from forebay.model import FileEntry
from forebay.sources.http.client import Client, Refused
from forebay.sources.http.index import is_html, may_be_a_page
from forebay.sources.stamps import changed, gone
from forebay.text.web_urls import without_query

CLOCK_TICK = 1.05  # HTTP's times are whole seconds.
_BY_CONTENT = "xxh3-"  # Starts the ETag of an entry that is known by its digest
_PIECE = 1 << 20


@dataclass(frozen=True)
class Facts:
    """What the headers of a response say. A size or a time that they leave out is 0."""

    size: int
    modified: float
    etag: str | None
    is_html: bool
    is_folder: bool  # The server redirected to the same path with `/` at its end
    is_download: bool  # A browser would save it, and not show it
    is_fresh: bool  # It was modified in the very second of the request, or claims so
    is_static: bool  # The server offers ranges of it, as it does for a stored file
    has_marked_end: bool  # Otherwise the body ends where the connection does, whether it is whole or not

    @classmethod
    def of(cls, url: str, response: BaseHTTPResponse) -> Facts:
        headers = response.headers
        length, modified = headers.get("Content-Length", ""), _seconds(headers.get("Last-Modified"))
        return cls(
            int(length) if length.isdecimal() else 0,
            modified,
            headers.get("ETag"),
            is_html(response),
            is_folder=without_query(response.url or "") == f"{without_query(url)}/",
            is_download=headers.get("Content-Disposition", "").lower().startswith("attachment"),
            is_fresh=abs((_seconds(headers.get("Date")) or time.time()) - modified) <= 1,
            is_static=headers.get("Accept-Ranges") == "bytes" and "ETag" in headers,
            has_marked_end=length.isdecimal() or "chunked" in headers.get("Transfer-Encoding", "").lower(),
        )

    def entry(self, path: str) -> FileEntry:
        return FileEntry(path, self.size, self.modified, _bare(self.etag))

    def is_page(self, path: str) -> bool:
        """Whether it is a page whose links are to be followed, rather than a file to load."""
        return self.is_html and not self.is_download and (self.is_folder or may_be_a_page(path))

    def agrees_with(self, listed: FileEntry) -> bool:
        return any(self._equal_validators(listed)) and (self.size == listed.size or not (self.size and listed.size))

    def contradicts(self, listed: FileEntry) -> bool:
        """Whether the answer to a GET shows another version than the one that was listed.

        Some servers answer a GET with fewer validators than a HEAD, or with another size, so not every difference
        counts.
        """
        equal = self._equal_validators(listed)
        return bool(equal) and not any(equal)

    def _equal_validators(self, listed: FileEntry) -> list[bool]:
        """For each that both have. One is enough, as the machines behind one address often differ in the other."""
        pairs = (_bare(self.etag), listed.etag), (self.modified, listed.mtime)
        return [own == other for own, other in pairs if own and other]


@dataclass(frozen=True)
class _Download:
    facts: Facts
    file: str
    size: int
    digest: str

    def entry(self, path: str) -> FileEntry:
        """The entry for this content. It has no time, so its stamp stays the same while the content does."""
        return FileEntry(path, self.size, 0.0, _BY_CONTENT + self.digest)


class Versions:
    """Looks up and downloads the versions of URLs, which it knows by their paths in the listing. Safe for threads."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._answers_head = True
        self._facts: dict[str, Facts] = {}
        self._kept: dict[str, list[_Download]] = {}  # The last two, since one may be loading while the next is listed
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._lock = threading.Lock()

    def facts(self, path: str, url: str) -> Facts:
        """Ask the server about a URL, without downloading it."""
        known = self._facts.get(path)
        if self._answers_head:
            with suppress(Refused):  # A signed URL is good for GET alone, and many programs know no other method.
                return self._ask("HEAD", url, known)
        facts = self._ask("GET", url, known)
        self._answers_head = False
        return facts

    def entry(self, path: str, url: str, facts: Facts) -> FileEntry:
        """The version that the server has now. `facts` are what it has just said."""
        if path not in self._kept and (stored := self._if_stored(path, url, facts)):
            self._facts[path] = stored
            return stored.entry(path)
        kept = self._kept.get(path, [])
        download = self._whole_download(url, kept[-1].digest if kept else "")
        with self._lock:
            versions = [*self._kept.get(path, []), download]
            repeated = [each for each in versions[:-1] if each.digest == download.digest]
            self._kept[path] = [each for each in versions if each not in repeated][-2:]
            for each in versions:
                if each not in self._kept[path]:
                    os.remove(each.file)
        return download.entry(path)

    def copy(self, listed: FileEntry, url: str, local_path: str) -> None:
        with self._lock:
            for download in self._kept.get(listed.path, ()):
                if download.entry(listed.path) == listed:
                    shutil.copyfile(download.file, local_path)
                    return
        # Content that is made for each request cannot be had a second time, so any whole answer stands for it.
        any_version = listed.growing or (listed.etag or "").startswith(_BY_CONTENT)
        try:
            download = self._download(url, local_path)
            if not any_version and download.facts.contradicts(listed):
                raise changed(listed)
            if not download.facts.has_marked_end and (any_version or download.size != listed.size):
                self._check_end(url, download)
            if not (any_version or self.facts(listed.path, url).agrees_with(listed)):
                raise changed(listed)  # It was written over while it was being sent.
        except Refused as refusal:
            raise (gone(listed) if refusal.is_missing else refusal) from None

    def forget_all_but(self, paths: Container[str]) -> None:
        with self._lock:
            self._facts = {path: facts for path, facts in self._facts.copy().items() if path in paths}
            for path in [path for path in self._kept if path not in paths]:
                for download in self._kept.pop(path):
                    os.remove(download.file)

    def close(self) -> None:
        with self._lock:
            scratch, self._scratch, self._kept = self._scratch, None, {}
        if scratch:
            scratch.cleanup()

    def _ask(self, method: str, url: str, known: Facts | None) -> Facts:
        # If-Modified-Since is not sent. With it, a file that was replaced by an older one would count as unchanged.
        with self._client.open(method, url, known.etag if known else None) as response:
            return known if known and response.status == 304 else Facts.of(url, response)

    def _if_stored(self, path: str, url: str, facts: Facts) -> Facts | None:
        """The latest facts, if they describe a stored file. None if they do not tell one version from another."""
        if not (facts.etag or facts.modified):
            return None
        if facts.is_static or facts == self._facts.get(path) or (facts.modified and not facts.is_fresh):
            return facts
        if not facts.modified:
            return facts if self.facts(path, url).etag == facts.etag else None
        # Either the file has just been written, or the server calls everything new. A second later that shows.
        first = self._download(url, self._new_file())
        time.sleep(CLOCK_TICK)
        second = self._download(url, self._new_file())
        is_stored = first.facts.modified == second.facts.modified or _one_continues_the_other(first, second)
        os.remove(first.file)
        os.remove(second.file)
        return second.facts if is_stored else None

    def _whole_download(self, url: str, known_digest: str) -> _Download:
        file = self._new_file()
        try:
            download = self._download(url, file)
            if not download.facts.has_marked_end and download.digest != known_digest:
                self._check_end(url, download)
        except BaseException:
            os.remove(file)
            raise
        return download

    def _check_end(self, url: str, download: _Download) -> None:
        """Where nothing marks the end of a body, only a second download can show that the first was cut off."""
        file = self._new_file()
        try:
            again = self._download(url, file)
            if again.size > download.size and _one_continues_the_other(download, again):
                raise ConnectionError(f"The download of {without_query(url)} was cut off, so it is not used.")
        finally:
            os.remove(file)

    def _download(self, url: str, file: str) -> _Download:
        digest = xxhash.xxh3_128()
        with self._client.open("GET", url) as response, open(file, "wb") as sink:
            # A body that comes gzipped all the same is kept so. Unpacking it later also proves that it is whole.
            encoding = response.headers.get("Content-Encoding", "").lower()
            if encoding in ("br", "compress"):
                raise ConnectionError(f"{without_query(url)} is sent with the encoding {encoding}, which is not read.")
            for piece in response.stream(_PIECE, decode_content=encoding == "deflate"):
                digest.update(piece)
                sink.write(piece)
            return _Download(Facts.of(url, response), file, sink.tell(), digest.hexdigest())

    def _new_file(self) -> str:
        with self._lock:
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="forebay-")
            descriptor, file = tempfile.mkstemp(dir=self._scratch.name)
        os.close(descriptor)
        return file


def _one_continues_the_other(first: _Download, second: _Download) -> bool:
    if first.size == second.size:
        return False
    shorter, longer = sorted((first, second), key=lambda each: each.size)
    with open(shorter.file, "rb") as start, open(longer.file, "rb") as whole:
        return all(piece == whole.read(len(piece)) for piece in iter(lambda: start.read(_PIECE), b""))


def _bare(etag: str | None) -> str | None:
    return etag and etag.removeprefix("W/").strip('"')


def _seconds(date: str | None) -> float:
    parts = parsedate_tz(date) if date else None
    with suppress(ValueError, OverflowError):
        return max(float(mktime_tz(parts)), 0.0) if parts else 0.0
    return 0.0

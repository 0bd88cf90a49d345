"""The source behind `http://` and `https://`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from forebay.errors import ConnectionError
from forebay.model import FileEntry
from forebay.sources.connection import Connection, FileReceiver
from forebay.sources.http.client import Client, Refused, origin_of
from forebay.sources.http.index import INDEX_NAME, Crawl, Page, Pages, asks_for_login, may_be_a_page
from forebay.sources.http.settings import HttpSettings
from forebay.sources.http.versions import Versions
from forebay.sources.names import escape
from forebay.sources.stamps import gone
from forebay.text.web_urls import without_query

_DATA_FILE = re.compile(r"\.(?:csv|tsv|jsonl?|parquet|avro|orc|xls[xmb]?|ods|zip|gz|7z)$", re.IGNORECASE)


class HttpConnection(Connection):
    schema = HttpSettings
    checks_stamp = True

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        self.concurrency = config["concurrency"]
        self._client = Client(config, root_config)
        self._pages, self._versions = Pages(self._client), Versions(self._client)
        self._url, self._parts = self._client.url, urlsplit(self._client.url)
        # The name of a single file is the URL's, and not one that the server suggests. That one may hold the time of
        # the request, and each pass would then load the same content as a new file.
        name = escape(unquote_to_bytes(posixpath.basename(urlsplit(without_query(self._url)).path.rstrip("/"))))
        self._name = name.rpartition("/")[2].lstrip(".") or "data"
        self._urls: dict[str, str] = {}  # By path, from the last listing

    def list(self) -> Iterable[FileEntry]:
        if not (crawl := self._crawl()):
            self._urls = {self._name: self._url}
            return [self._only_file()]
        found: dict[str, FileEntry | None] = {}
        pool = ThreadPoolExecutor(self.concurrency, "forebay-http")
        try:
            # Only the answer shows that a link such as `2031` is a folder, whose links then need a look in their turn.
            while (urls := crawl.files()).keys() - found.keys():
                new = {path: url for path, url in urls.items() if path not in found}
                for path, result in zip(new, pool.map(self._linked, new, new.values()), strict=True):
                    found[path] = result if isinstance(result, FileEntry) else None
                    if isinstance(result, str):
                        crawl.enter(result)
        finally:
            pool.shutdown(cancel_futures=True)
        self._urls = urls
        self._versions.forget_all_but(urls)
        return [entry for path, entry in found.items() if entry and path in urls]

    def stat(self, path: str) -> FileEntry | None:
        if not (url := self._url_of(path)):
            return None
        if url != self._url:
            return found if isinstance(found := self._linked(path, url), FileEntry) else None
        try:
            return self._only_file()
        except Refused as refusal:
            if not refusal.is_missing:
                raise
        return None

    def copy(self, file_entry: FileEntry, local_path: str) -> None:
        if not (url := self._url_of(file_entry.path)):
            raise gone(file_entry)
        self._versions.copy(file_entry, url, local_path)

    def close(self) -> None:
        self._client.close()
        self._versions.close()

    def _only_file(self) -> FileEntry:
        return self._versions.entry(self._name, self._url, self._versions.facts(self._name, self._url))

    def _url_of(self, path: str) -> str | None:
        """Only the pages know a file's URL, as a link may have a query."""
        if path not in self._urls:
            crawl = self._crawl()
            self._urls = crawl.files() if crawl else {self._name: self._url}
            if path not in self._urls and any(map(may_be_a_page, self._urls)) and crawl:
                self.list()
        return self._urls.get(path)

    def _linked(self, path: str, url: str) -> FileEntry | str | None:
        """What a link leads to: a file, the URL of another page, or nothing."""
        try:
            facts = self._versions.facts(path, url)
            return url if facts.is_page(path) else self._versions.entry(path, url, facts)
        except Refused as refusal:
            if refusal.may_pass and refusal.status != 500:
                raise
            # One file that cannot be had must not keep the others out. Its copy fails, and says why.
            return None if refusal.is_missing else FileEntry(path, 0, 0.0)

    def _crawl(self) -> Crawl | None:
        """The walk through the index, or None if the URL is one file."""
        path, chosen = self._parts.path, self.config["index"]
        if chosen is False or (not chosen and _DATA_FILE.search(path)):
            return None
        if not (chosen or self._versions.facts(self._name, self._url).is_page(path)):
            return None
        page = self._pages.read(self._url)
        same_host = origin_of(page.url) == origin_of(self._url)
        crawl = Crawl(self._pages, page, self._parts.query if same_host else "")
        has_moved = urlsplit(page.url).path.rstrip("/") != path.rstrip("/")
        if page.asks_for_password and (crawl.is_empty or has_moved):
            raise asks_for_login(page)
        if not crawl.is_empty:
            return crawl
        if not (chosen or path.endswith("/") or urlsplit(page.url).path.endswith("/") or INDEX_NAME.search(path)):
            return None
        _check_empty(page, has_moved)
        return crawl


class HttpReceiver(FileReceiver):
    connection_class = HttpConnection


def _check_empty(page: Page, has_moved: bool) -> None:
    """An index with no files is fine. A page that only seems to be one would leave the source silently empty."""
    shown = without_query(page.url)
    if has_moved:
        raise ConnectionError(f"The URL redirects to {shown}, which lists no files. Does it need a login?")
    if elsewhere := next(filter(_DATA_FILE.search, map(without_query, page.links)), None):
        raise ConnectionError(
            f"{shown} links to no file below its own URL, and links to other places are not followed. "
            f"Give the URL of the file, such as {elsewhere}, or of its folder."
        )

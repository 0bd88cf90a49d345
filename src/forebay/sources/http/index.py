"""Reads index pages, and follows their links to every file below the first page's folder."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

from lxml import etree
from urllib3 import BaseHTTPResponse

from forebay.errors import ConnectionError
from forebay.sources.http.client import Client, Refused, origin_of
from forebay.sources.names import escape, is_private_folder
from forebay.text.web_urls import query_checksum, without_query

LARGEST_PAGE, MOST_PAGES, MOST_REPEATS = 128 << 20, 100_000, 5
INDEX_NAME = re.compile(r"(?:^|(?<=/))(?:index|default)\.(?:html?|php|aspx?)$", re.IGNORECASE)
_PAGING = re.compile(r"(?:p|pg|[^=]*page[^=]*|offset|start|skip|after|marker|cursor)=", re.IGNORECASE)
_PROGRAM = re.compile(r"(?:^|/)[^./]*$|\.(?:php|aspx?|ashx|jsp|cgi|do|cfm|pl)$", re.IGNORECASE)


@dataclass
class Page:
    url: str  # After redirects
    etag: str | None = None
    links: list[str] = field(default_factory=list)
    next_pages: list[str] = field(default_factory=list)  # The links that are marked `rel="next"`
    asks_for_password: bool = False


class _PageParser:
    """lxml calls `start` and `close`. It reads a page as browsers do, where Python's parser makes ® of `&region=`."""

    def __init__(self, page: Page) -> None:
        self._page, self._base = page, page.url

    def read(self, text: str) -> None:
        parser = etree.HTMLParser(target=self, encoding="utf-8", no_network=True, huge_tree=True)
        parser.feed(text.encode(errors="replace"))
        parser.close()

    def close(self) -> None:
        pass

    def start(self, tag: str, values: Mapping[str, str]) -> None:
        self._page.asks_for_password |= tag == "input" and values.get("type", "").lower() == "password"
        if "href" not in values:
            return
        with suppress(ValueError):  # A link that is no URL leads nowhere.
            url = urljoin(self._base, values["href"].strip()).partition("#")[0]
            origin_of(url)
            if tag == "base":
                self._base = url
            elif "next" in values.get("rel", "").lower().split():
                self._page.next_pages.append(url)
            elif tag == "a":
                self._page.links.append(url)


def is_html(response: BaseHTTPResponse) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith(("text/html", "application/xhtml"))


def may_be_a_page(path: str) -> bool:
    """Whether HTML at this path is more likely a page to follow than a file of tables."""
    return "." not in posixpath.basename(path) or bool(INDEX_NAME.search(path))


class Pages:
    """Keeps the pages that have an ETag, so that the server need not send them again."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, Page] = {}

    def read(self, url: str) -> Page:
        known = self._known.get(url)
        with self._client.open("GET", url, known.etag if known else None) as response:
            if known and response.status == 304:
                return known
            page = Page(response.url or url, response.headers.get("ETag"))
            if not is_html(response):
                raise ConnectionError(f"{without_query(url)} is not an HTML page, so its files cannot be listed.")
            body = bytearray()
            for piece in response.stream():
                body += piece
                if len(body) > LARGEST_PAGE:
                    raise ConnectionError(f"The page {without_query(url)} is larger than {LARGEST_PAGE >> 20} MiB.")
        charset = re.search(r"charset=[\"']?([\w-]+)", response.headers["Content-Type"])
        try:
            text = body.decode(charset[1] if charset else "utf-8", "replace")
        except (LookupError, UnicodeError):
            text = body.decode(errors="replace")
        _PageParser(page).read(text)
        if page.etag:
            self._known[url] = page
        return page


class Crawl:
    """One walk through the pages below `first`. `query` is added to links without one, as it may hold a token."""

    def __init__(self, pages: Pages, first: Page, query: str) -> None:
        self._pages, self._query = pages, query
        self._origin, path = origin_of(first.url), _path_of(first.url)
        self._first_path = path
        self._folder = (posixpath.dirname(path) if "." in posixpath.basename(path) else path).rstrip("/") + "/"
        self._seen = {(self._below(first.url) or "", _paging(first.url))}
        self._links: dict[str, dict[str, str]] = {}  # By path, and then by the checksum of their query
        self._unread: list[str] = []
        self._take(first)

    @property
    def is_empty(self) -> bool:
        return not (self._links or self._unread)

    def enter(self, url: str, is_next: bool = False) -> None:
        """Have `files` follow the links of this page too."""
        path = self._below(url) or ""
        if max(Counter(path.split("/")).values()) > MOST_REPEATS or len(self._seen) > MOST_PAGES:
            raise ConnectionError(f"The links at {without_query(url)} seem to go on for ever. Name a narrower URL.")
        if (key := (path, urlsplit(url).query if is_next else _paging(url))) not in self._seen:
            self._seen.add(key)
            self._unread.append(url)

    def files(self) -> dict[str, str]:
        """The URL of each file by its path."""
        while self._unread:
            try:
                page = self._pages.read(self._unread.pop())
            except Refused as refusal:
                if not refusal.is_missing:
                    raise
                continue
            if page.asks_for_password and self._below(page.url) is None:
                raise asks_for_login(page)
            self._take(page)
        return {name: url for path, urls in self._links.items() for name, url in _named(path, urls).items()}

    def _take(self, page: Page) -> None:
        for url in (*page.links, *page.next_pages):
            path = self._below(url)
            if path is None:
                continue
            query = urlsplit(url).query
            whole = f"{url}?{self._query}" if self._query and not query else url
            if not path or path.endswith("/") or url in page.next_pages:
                self.enter(whole, url in page.next_pages)
            else:
                self._links.setdefault(path, {}).setdefault(query_checksum(query), whole)

    def _below(self, url: str) -> str | None:
        """The link's path from the first page's folder, or None if it leads anywhere else. The first page is ""."""
        if origin_of(url) != self._origin:
            return None
        if (path := _path_of(url)) == self._first_path:
            return ""
        if not path.startswith(self._folder):
            return None
        path = INDEX_NAME.sub("", path.removeprefix(self._folder))
        *folders, name = path.split("/")
        # `..` counts as a private folder, so an escaped one does not lead out either.
        is_plain = all(folder and not is_private_folder(folder) for folder in folders) and name not in (".", "..")
        return path if is_plain else None


def asks_for_login(page: Page) -> ConnectionError:
    return ConnectionError(
        f"{without_query(page.url)} is a sign-in page, which forebay cannot fill in. "
        "Give `username` and `password`, or a token in `headers`."
    )


def _path_of(url: str) -> str:
    return escape(unquote_to_bytes(urlsplit(url).path)) or "/"


def _paging(url: str) -> str:
    """What tells one page of a folder from the next. Other queries only sort the same links in another way."""
    return "&".join(sorted(part for part in urlsplit(url).query.split("&") if _PAGING.match(part)))


def _named(path: str, urls: dict[str, str]) -> dict[str, str]:
    """Links that differ only in their query, as those to `download.php` do, each get a folder of their own."""
    if not _PROGRAM.search(path) and (len(urls) == 1 or "" in urls):
        return {path: urls.get("") or next(iter(urls.values()))}
    folder, name = posixpath.split(path)
    # Letters only, because a number in a folder's name would be taken for a date, a branch or the like.
    letters = str.maketrans("0123456789", "ghijklmnop")
    return {posixpath.join(folder, checksum.translate(letters), name): url for checksum, url in urls.items()}

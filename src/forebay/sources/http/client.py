"""Requests to a web server, with redirects, retries and credentials that stay with their host."""

from __future__ import annotations

import logging
import re
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from http.client import responses
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import urllib3
from urllib3 import BaseHTTPResponse, HTTPHeaderDict, exceptions

from forebay.errors import ConnectionError
from forebay.stores import local_folder
from forebay.text.redaction import protect
from forebay.text.web_urls import without_query

MOST_REDIRECTS = 10
PAUSES = (0.25, 1.0)  # Before the second and the third try, unless the server says how long to wait
LONGEST_WAIT = 120.0  # A longer `Retry-After` is not waited out. Until it is over, requests fail at once.
_MAY_PASS = (408, 429, 500, 502, 503, 504)
_REMEDIES = {
    401: " Check `username` and `password`, or the token in `headers` or in the URL.",
    403: " Check the credentials, and that a signed URL has not expired.",
    404: " Check the URL.",
}
_requesting = ContextVar("requesting", default=False)


class Refused(ConnectionError):
    """The server answered with an error."""

    def __init__(self, url: str, status: int, remedy: str = "") -> None:
        answer = f"{status} {responses.get(status, '')}".strip()
        super().__init__(f"{without_query(url)} answers {answer}.{remedy or _REMEDIES.get(status, '')}")
        self.status = status

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)

    @property
    def may_pass(self) -> bool:
        return self.status in _MAY_PASS


def origin_of(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class Client:
    """Safe for threads. Its messages never show a URL's query, which may hold a token."""

    def __init__(self, config: Mapping[str, Any], root_config: Mapping[str, Any]) -> None:
        parts = urlsplit(config["url"])
        self.url: str = parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()
        self._config, self._root_config = config, root_config
        self._credentials = HTTPHeaderDict()
        if username := config["username"] or unquote(parts.username or ""):
            password = config["password"] or unquote(parts.password or "")
            self._credentials.update(urllib3.make_headers(basic_auth=_as_latin_1(f"{username}:{password}")))
        self._credentials.update(config["headers"])
        protect(self._credentials.get("Authorization", "").rpartition(" ")[2])
        self._pools: dict[str | None, urllib3.PoolManager] = {}  # By proxy
        self._lock = threading.Lock()
        self._not_before = 0.0
        self._closing = threading.Event()

    @contextmanager
    def open(self, method: str, url: str, etag: str | None = None) -> Iterator[BaseHTTPResponse]:
        """A successful response, whose `url` is the one after all redirects. With `etag`, it may be a 304."""
        response = self._follow(method, url, etag)
        try:
            if response.status not in (200, 203, 204) and not (etag and response.status == 304):
                raise self._refusal(response)
            yield response
        except (exceptions.ProtocolError, exceptions.SSLError, exceptions.DecodeError):
            raise ConnectionError(f"The download of {without_query(url)} was cut off, so it is not used.") from None
        except exceptions.HTTPError as error:
            raise self._explained(url, error) from None
        finally:
            _release(response)

    def close(self) -> None:
        with self._lock:
            self._closing.set()
            pools, self._pools, self._closing = self._pools, {}, threading.Event()
        for pool in pools.values():
            pool.clear()

    def _follow(self, method: str, url: str, etag: str | None) -> BaseHTTPResponse:
        cookies = CookieJar()  # Links to shared files often set a cookie in one redirect, and want it in the next.
        for _ in range(MOST_REDIRECTS + 1):
            headers = HTTPHeaderDict({"User-Agent": "forebay", "Accept": "*/*", "Accept-Encoding": "identity"})
            cookies.add_cookie_header(request := urllib.request.Request(url))
            headers.update(request.header_items())
            headers.update(self._credentials if self._is_own(url) else {})
            headers.update({"If-None-Match": etag} if etag else {})
            response = self._send(method, url, headers)
            if not (location := response.get_redirect_location()):
                return response
            cookies.extract_cookies(response, request)  # type: ignore[arg-type]
            _release(response)
            url = _redirected(url, location)
        raise ConnectionError(f"{without_query(url)} redirects more than {MOST_REDIRECTS} times. Does it need a login?")

    def _is_own(self, url: str) -> bool:
        """Whether it is on the server that the credentials are for. A step up to HTTPS stays on that server."""
        own, other = origin_of(self.url), origin_of(url)
        return other == own or (own[::2] == ("http", 80) and other == ("https", own[1], 443))

    def _send(self, method: str, url: str, headers: HTTPHeaderDict) -> BaseHTTPResponse:
        pauses = iter(PAUSES)
        while True:
            self._heed_retry_after(url)
            pause = next(pauses, None)
            try:
                response = self._send_once(method, url, headers)
            except exceptions.HTTPError as error:
                # A server may close a connection that was kept alive just as it is used again.
                if pause is None or not isinstance(error, exceptions.ProtocolError):
                    raise self._explained(url, error) from None
                continue
            if response.status not in _MAY_PASS:
                return response
            with suppress(exceptions.InvalidHeader):
                if wait := urllib3.Retry().get_retry_after(response):
                    self._not_before = max(self._not_before, time.monotonic() + wait)
            if pause is None or (method == "HEAD" and response.status == 500):
                return response
            _release(response)
            self._closing.wait(pause)

    def _heed_retry_after(self, url: str) -> None:
        if (wait := self._not_before - time.monotonic()) > 0 and (wait > LONGEST_WAIT or self._closing.wait(wait)):
            raise ConnectionError(f"{without_query(url)} is busy, and asks to be left alone for {wait:.0f} seconds.")

    def _send_once(self, method: str, url: str, headers: HTTPHeaderDict) -> BaseHTTPResponse:
        token = _requesting.set(True)
        try:
            response = self._pool(url).request(method, url, headers=headers, redirect=False, preload_content=False)
        finally:
            _requesting.reset(token)
        response.url = url
        return response

    def _pool(self, url: str) -> urllib3.PoolManager:
        parts = urlsplit(url)
        proxy = None if urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get(parts.scheme)
        with self._lock:
            if proxy not in self._pools:
                self._pools[proxy] = self._new_pool(proxy)
            return self._pools[proxy]

    def _new_pool(self, proxy: str | None) -> urllib3.PoolManager:
        options = {"maxsize": self._config["concurrency"], "timeout": self._config["timeout"], "retries": False}
        if self._config["ca_file"]:
            options["ca_certs"] = local_folder(self._config["ca_file"], self._root_config)
        if not proxy:
            return urllib3.PoolManager(**options)
        address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=address.auth and _as_latin_1(unquote(address.auth)))
        return urllib3.ProxyManager(address._replace(auth=None).url, proxy_headers=login, **options)

    def _refusal(self, response: BaseHTTPResponse) -> Refused:
        url, remedy = response.url or "", ""
        if response.status in (401, 403) and self._credentials and not self._is_own(url):
            remedy = " It was reached by a redirect, and credentials go only to the host of `url`. Give this URL there."
        return Refused(url, response.status, remedy)

    def _explained(self, url: str, error: exceptions.HTTPError) -> ConnectionError:
        """urllib3's own messages quote the URL with its query."""
        cause = next((each for each in (*error.args, error.__cause__) if isinstance(each, OSError)), None)
        if isinstance(cause, ssl.SSLCertVerificationError):
            told = f"its certificate is not trusted ({cause.verify_message}). For a private one, set `ca_file`"
        elif isinstance(cause, ssl.SSLError) and cause.reason == "WRONG_VERSION_NUMBER":
            told = "that port does not speak HTTPS"
        elif isinstance(cause, FileNotFoundError):
            told = f"`ca_file`, {self._config['ca_file']}, does not exist"
        elif isinstance(cause, TimeoutError):
            told = f"it was silent for {self._config['timeout']:g} seconds. If it is only slow, raise `timeout`"
        elif isinstance(error, exceptions.ProxyError):
            told = "the proxy that the environment names cannot be reached, or refuses"
        else:
            told = (cause.strerror or str(cause)) if cause else "the answer is not HTTP"
        return ConnectionError(f"Cannot reach {without_query(url)}: {told}.")


def _redirected(url: str, location: str) -> str:
    with suppress(UnicodeError):  # Some servers leave UTF-8 unescaped, and headers are read as Latin-1.
        location = location.encode("latin-1").decode()
    target = urljoin(url, location)
    allowed = ("https",) if urlsplit(url).scheme == "https" else ("http", "https")
    if urlsplit(target).scheme not in allowed:
        raise ConnectionError(f"{without_query(url)} redirects to {without_query(target)}, which is not HTTPS.")
    return target


def _as_latin_1(text: str) -> str:
    """urllib3 encodes a login as Latin-1. Servers expect UTF-8, as browsers and curl send it."""
    return text.encode().decode("latin-1")


def _release(response: BaseHTTPResponse) -> None:
    """Keep the connection for the next request, unless a body that nobody wants is still to come on it."""
    if response.length_remaining == 0:
        response.drain_conn()
    else:
        response.close()
    response.release_conn()


def _hide_path(record: logging.LogRecord) -> bool:
    """urllib3 logs each request's path and query, which may hold a token. A calling program may keep those logs."""
    if _requesting.get():
        record.msg, record.args = re.sub(r"(?<![\w:/])/\S*|\?\S+", "…", record.getMessage()), None
    return True


for _name in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(_hide_path)

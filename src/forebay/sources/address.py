"""The parts of a file server's URL."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from forebay.sources.names import escape


class Address(NamedTuple):
    scheme: str
    host: str
    port: int | None
    username: str | None
    password: str | None
    path: str

    @classmethod
    def of(cls, url: str) -> Address:
        """Split a URL into its parts, taking `#` and `?` as ordinary characters.

        Raises ValueError, whose message quotes nothing of the URL.
        """
        try:
            parts = urlsplit(url.replace("#", "%23").replace("?", "%3F"))
            port = parts.port
        except ValueError:
            raise ValueError("The URL's host or port cannot be read. In a password, write / as %2F") from None
        if not parts.hostname:
            raise ValueError("The URL needs a host, as in scheme://host/folder")
        username, password = (part and unquote(part) for part in (parts.username, parts.password))
        return cls(parts.scheme, parts.hostname, port, username, password, escape(unquote_to_bytes(parts.path)))

"""Which parts of an http(s) URL may be kept. A web server can call its token anything, so its query is not trusted."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable

_WEB_URL = re.compile(r"(?P<scheme>https?://)(?:[^/?#]*@)?(?P<place>[^?#]*)(?:\?(?P<query>[^#]*))?", re.IGNORECASE)
_SECRET_NAME = re.compile(
    r"(?:password|secret|token|sig|signature|key|keyid|credential)$"
    r"|(?:^|[-_.])(?:auth|authorization|jwt|pass|passwd|pwd|session|sessionid|hmac)$",
    re.IGNORECASE,
)
# A signed URL gets new values for these whenever it is renewed: on AWS, Google Cloud and CloudFront, and on Azure.
_PART_OF_SIGNATURE = re.compile(r"x-amz-.*|x-goog-.*|expires|policy|key-pair-id|googleaccessid", re.IGNORECASE)
_PART_OF_AZURE_SIGNATURE = re.compile(r"s[eitvprs]|sip|spr|srt|sdd|sk[a-z]+")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{12,}")
_FILE_NAME = re.compile(r"\.[A-Za-z0-9]{2,7}$")
_CHECKSUM = re.compile(r"[0-9a-f]{8}")


def is_web_url(url: str) -> bool:
    return bool(_WEB_URL.match(url))


def without_query(url: str) -> str:
    """The URL as messages show it: with no login, query or fragment.

    A shared link has its token in the path, so a checksum stands for each part of the path that looks random,
    apart from a file's name.
    """
    if not (found := _WEB_URL.match(url)):
        return url.partition("?")[0]
    host, slash, path = found["place"].partition("/")
    return found["scheme"] + host + slash + "/".join(map(_unless_token, path.split("/")))


def _unless_token(part: str) -> str:
    return f"id-{_checksum(part)}" if _looks_random(part) and not _FILE_NAME.search(part) else part


def web_name(url: str) -> str:
    """A name for the URL that holds no secret. A checksum stands for the query, so that two queries get two names."""
    found = _WEB_URL.match(url)
    query = (found and found["query"]) or ""
    checksum = query if _CHECKSUM.fullmatch(query) else query_checksum(query)
    return without_query(url).rstrip("/") + (checksum and f"?{checksum}")


def query_checksum(query: str) -> str:
    """It stays the same when a token is renewed. It is empty for a query that holds nothing but a token."""
    named = [(part.partition("=")[0], part) for part in query.split("&") if part]
    if any(name == "sig" for name, _ in named):
        named = [(name, part) for name, part in named if not _PART_OF_AZURE_SIGNATURE.fullmatch(name)]
    lasting = [part for name, part in named if not (_SECRET_NAME.search(name) or _PART_OF_SIGNATURE.fullmatch(name))]
    return _checksum("&".join(sorted(lasting))) if lasting else ""


def _checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def with_tokens_as(url: str, stand_in: Callable[[str], str]) -> str:
    """`url` with each value in its query that is named like a secret, or looks random, put through `stand_in`."""
    found = _WEB_URL.match(url)
    if not found or not found["query"]:
        return url
    parts = []
    for part in found["query"].split("&"):
        name, equals, value = part.partition("=") if "=" in part else ("", "", part)
        is_token = value and (_SECRET_NAME.search(name) or _looks_random(value))
        parts.append(name + equals + stand_in(value) if is_token else part)
    return url[: found.start("query")] + "&".join(parts) + url[found.end("query") :]


def _looks_random(value: str) -> bool:
    """Whether it has a long run in which letters and digits take turns, as they do in no date and few names."""
    return any(len(re.findall(r"[0-9]+", word)) > 2 for word in _LONG_WORD.findall(value))

"""The requests that obstore makes alike on every cloud."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from obstore import exceptions

from forebay.model import FileEntry
from forebay.stores.bucket import PIECE, Bucket, Missing

_SLOWEST_UPLOAD = 16 << 10  # Bytes a second, for each request
_STATUSES: dict[type[Exception], int] = {
    exceptions.UnauthenticatedError: 401,
    exceptions.PermissionDeniedError: 403,
    FileNotFoundError: 404,
    exceptions.PreconditionError: 412,
}


class ObstoreBucket(Bucket):
    def head(self, key: str) -> FileEntry | None:
        with suppress(Missing), self.explained("read", key):
            found = self._store().get(key, options={"head": True})
            is_folder = found.attributes.get("hdi_isfolder", "").lower() == "true"
            return None if is_folder else entry_of(found.meta)
        return None

    def read(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        with self.explained("read", key):
            found = self._store().get(key, options={"if_match": f'"{etag}"'} if etag else {})
        return self._pieces(key, found.stream(PIECE))

    def delete(self, key: str, etag: str | None = None) -> None:
        with suppress(Missing), self.explained("delete", key):
            self._store().delete(key)

    def put(self, key: str, data: bytes, overwrite: bool) -> None:
        with self.explained("write", key):
            self._store(len(data)).put(key, data, mode="overwrite" if overwrite else "create", use_multipart=False)

    def _pieces(self, key: str, pieces: Iterator[bytes]) -> Iterator[bytes]:
        with self.explained("read", key):
            yield from pieces

    def _store(self, sending: int = 0) -> Any:
        """obstore counts the sending of a request as silence, so a large one needs a more patient store."""
        allowance = (1 << (sending // _SLOWEST_UPLOAD).bit_length()) if sending > 4 * _SLOWEST_UPLOAD else 0
        return self._kept(f"store {allowance}", lambda: self.new_store(None, self.timeout + allowance))

    def _status_of(self, error: Exception) -> tuple[int | None, str]:
        text = str(error)
        summary = text.partition("\n\nDebug source")[0]
        found = re.search(r"\bcode: (\d{3})", summary)
        status = int(found[1]) if found else _STATUSES.get(type(error))
        if said := re.findall(r"<(?:Code|Message)>([^<\n]*)", summary):
            return status, ": ".join(said)
        if cause := re.search(r"TimedOut|ConnectionRefused|dns error|InvalidCertificate", text):
            return status, cause[0]
        return status, re.sub(r"^.*? in [\d.]+\w?s(, after.*?)? - ", "", summary)


def store_options(settings: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    """obstore's client options. Only silence times out, and one quick retry covers a stale connection.

    Any further attempts are the engine's.
    """
    return {
        "client_options": {
            "allow_http": (settings["endpoint"] or "").startswith("http://"),
            "connect_timeout": timedelta(seconds=settings["timeout"]),
            "read_timeout": timedelta(seconds=timeout),
            "timeout": timedelta(days=30),
        },
        "retry_config": {"max_retries": 1, "retry_timeout": timedelta(seconds=timeout)},
    }


def entry_of(meta: Mapping[str, Any]) -> FileEntry:
    """An object's entry, with its time in whole seconds and no quotes around its ETag.

    A listing and a single look-up would otherwise differ in both.
    """
    etag = meta["e_tag"] and meta["e_tag"].strip('"')
    return FileEntry(meta["path"], meta["size"], int(meta["last_modified"].timestamp()), etag)

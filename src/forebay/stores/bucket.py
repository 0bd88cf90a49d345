"""What forebay needs of a bucket, and how its faults are told."""

from __future__ import annotations

import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

from forebay.errors import Conflict, ForebayError, Transient
from forebay.model import FileEntry
from forebay.stores.settings import BucketSettings, BucketUrl
from forebay.text.redaction import SECRET_KEY, protect, redact

T = TypeVar("T")
PIECE = 1 << 20  # Downloads come in pieces of about this size.
PAGE = 1000  # Objects in one answer to a listing: the most that S3 and Google give
# 409 and 412 also stand for a lease, a snapshot, a policy or an archived object. Only the words tell them apart.
_CONDITION_FAILED = re.compile(r"pre-?condition|ConditionNotMet|(Blob|Path)AlreadyExists", re.IGNORECASE)
_ARCHIVED = re.compile("InvalidObjectState|BlobArchived|BlobBeingRehydrated")


class Missing(Transient):
    """There is no such object."""


class OtherVersion(Transient):
    """The object is not the version that was asked for."""


class Denied(Transient):
    """The credentials were refused, or do not allow this."""


class Bucket:
    """A bucket or container, whose keys start at its root. Safe for threads.

    Faults are raised as Transient, with a message for the user.
    """

    settings_class: ClassVar[type[BucketSettings]]
    most_parts: ClassVar[int | None] = None
    ca_variable: ClassVar[str]  # The environment variable through which its libraries learn of a private authority

    def __init__(self, config: Mapping[str, Any], root_config: Mapping[str, Any]) -> None:
        self.settings = {name: field.default for name, field in self.settings_class.model_fields.items()} | {**config}
        self.root_config = root_config
        self.url = BucketUrl.of(config["url"])
        self.name, self.prefix = self.url.bucket, self.url.prefix
        self.folder = self.prefix and f"{self.prefix}/"
        self.timeout: float = self.settings["timeout"]
        self._clients: dict[str, Any] = {}
        self._lock = threading.RLock()
        for name, value in self.settings.items():
            if SECRET_KEY.search(name):
                protect(value)

    def list(self, folder: str, after: str = "") -> Iterable[FileEntry]:
        """The objects under `folder`, less folder markers. `after` is a key at which the server may start."""
        raise NotImplementedError

    def head(self, key: str) -> FileEntry | None:
        raise NotImplementedError

    def read(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        """The object's bytes, in pieces. Raises Missing or OtherVersion at once, before the first piece."""
        raise NotImplementedError

    def delete(self, key: str, etag: str | None = None) -> None:
        """Delete the object, if it exists. Where the store can check, raise OtherVersion unless it has `etag`."""
        raise NotImplementedError

    def copy(self, source: FileEntry, key: str) -> None:
        """Copy on the server. Raises Conflict if `key` exists."""
        raise NotImplementedError

    def put(self, key: str, data: bytes, overwrite: bool) -> None:
        """Write the object in one request. Raises Conflict if `key` exists, unless `overwrite`."""
        raise NotImplementedError

    def put_in_parts(self, key: str, local_path: str, part_size: int, overwrite: bool) -> None:
        """Like `put`, holding at most two parts in memory. An upload that fails is aborted."""
        raise NotImplementedError

    def begin_parts(self, key: str, local_path: str, part_size: int) -> None:
        """Give `put_in_parts` a head start on a file that is still growing, if the store can. `close` aborts it."""

    def sweep(self, older_than: float) -> None:
        """Abort abandoned uploads, unless the store drops them by itself."""

    def expect_absent(self, key: str) -> None:
        if self.head(key):
            raise _exists(key)

    def holds_copy(self, source: FileEntry, key: str) -> bool:
        """Whether `key` was written after `source`, with the same bytes. It may download both to find out."""
        there = self.head(key)
        if not (there and there.size == source.size and there.mtime > source.mtime):
            return False
        return self._digest(source.path, source.etag) == self._digest(key, there.etag)

    def _digest(self, key: str, etag: str | None) -> bytes:
        digest = hashlib.sha256()
        for piece in self.read(key, etag):
            digest.update(piece)
        return digest.digest()

    def check(self) -> None:
        """Reach the bucket, and change nothing."""
        next(iter(self.list(f"{self.folder}.forebay-check/")), None)

    def new_store(self, prefix: str | None, timeout: float) -> Any:
        """An obstore store."""
        raise NotImplementedError

    def is_federated(self) -> bool:
        """Whether its credentials come from an exchange that only forebay's own client knows how to make."""
        return False

    def close(self) -> None:
        with self._lock:
            clients, self._clients = self._clients, {}
        for client in clients.values():
            if hasattr(client, "close"):
                client.close()

    def _kept(self, name: str, make: Callable[[], T]) -> T:
        """The client of that name, made once."""
        with self._lock:
            if name not in self._clients:
                self._clients[name] = make()
            client: T = self._clients[name]
            return client

    def _status_of(self, error: Exception) -> tuple[int | None, str]:
        """The HTTP status behind a library's error, and what the server or the library said."""
        raise NotImplementedError

    @contextmanager
    def explained(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except ForebayError:
            raise
        except Exception as error:
            # The libraries' own messages may hold a signed URL, so they are kept out of the stack trace.
            raise self._fault(verb, key, *self._status_of(error)) from None

    def _fault(self, verb: str, key: str, status: int | None, said: str) -> ForebayError:
        place = f"{self.settings['url'].partition('://')[0]}://{self.name}/{key}"
        server = self.settings["endpoint"] or "The service"
        said = redact(" ".join(said.split())).rstrip(".")
        if re.search("NoSuchBucket|ContainerNotFound|bucket does not exist", said) or (status, verb) == (404, "list"):
            return Transient(f'The bucket or container "{self.name}" does not exist. Check the URL, or create it.')
        if status == 404:
            return Missing(f"Cannot {verb} {place}: it or its bucket does not exist.")
        if _ARCHIVED.search(said):
            return Transient(f"{place} is in an archive tier. Restore it, or choose a `pattern` that leaves it out.")
        if status in (409, 412) and _CONDITION_FAILED.search(said or "precondition"):
            return _exists(key) if verb == "write" else OtherVersion(f"{place} has changed.")
        if status in (401, 403):
            return Denied(f"Permission to {verb} {place} was denied ({said[:200]}). Check the credentials and rights.")
        if status is None and re.search("InvalidCertificate|CERTIFICATE_VERIFY_FAILED", said):
            return Transient(
                f"{server} has a certificate that is not trusted. If a private authority issued it, set "
                f"{self.ca_variable} to that authority's PEM file."
            )
        if status is None and re.search("timed? ?out", said, re.IGNORECASE):
            return Transient(f"{server} timed out: no answer for {self.timeout:g} s. Check it, or raise `timeout`.")
        if status is None and re.search("refused|could not connect|dns error|resolve|not known", said, re.IGNORECASE):
            return Transient(f"{server} cannot be reached to {verb} {place}. Check the address and the network.")
        return Transient(f"Cannot {verb} {place}: {said[:300]}.")


def _exists(key: str) -> Conflict:
    return Conflict(f"{key} exists already.")

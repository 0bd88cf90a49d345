"""The way to a MongoDB or DocumentDB ledger: connecting, setting up, writing in bulk, and faults."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from bson.errors import BSONError
from pymongo import MongoClient, UpdateOne
from pymongo.collection import Collection
from pymongo.database import Database
from pymongo.errors import BulkWriteError, ConfigurationError, InvalidName, InvalidURI, OperationFailure, PyMongoError
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_random

from forebay.errors import Misconfigured, Transient
from forebay.ledger import stored
from forebay.ledger.documents import FORMAT, INDEXES, INDEXES_VERSION, Document
from forebay.text.redaction import redact

T = TypeVar("T")

# The URL may set any of these otherwise. DocumentDB before 8.0.2 refuses retryable writes.
_DEFAULTS = {
    "serverSelectionTimeoutMS": 10_000,
    "connectTimeoutMS": 10_000,
    "socketTimeoutMS": 120_000,
    "retryWrites": False,
    "appName": "forebay",
}
_DUPLICATE_KEY, _UNAUTHORIZED = 11000, 13
_CHUNK = 1000


class MongoSession:
    def __init__(self, url: str, create: bool) -> None:
        self._url, self._create, self._place = url, create, stored.place_of(url)
        self._lock = threading.Lock()
        self._client: MongoClient[Document] | None = None
        self._exists = False
        if not self._place.partition("://")[2].partition("/")[2].strip("/?"):
            raise Misconfigured(f"The ledger {self._place} names no database. Add one, as in mongodb://host/forebay.")

    @contextmanager
    def reading(self) -> Iterator[Database[Document]]:
        """Collections that do not exist read as empty, and reading makes none."""
        try:
            yield self._database()
        except (PyMongoError, BSONError) as fault:
            # What follows these marks is the driver's dump of its state, or of our documents.
            cause = re.split(r" \(configured timeouts|, Timeout: |, full error: |\n", str(fault))[0].rstrip(".")
            raise Transient(redact(f"The ledger {self._place} cannot be used: {cause}.")) from None

    @contextmanager
    def writing(self) -> Iterator[Database[Document]]:
        with self.reading() as database:
            if not self._exists:
                raise stored.absent(self._place)
            yield database

    def close(self) -> None:
        with self._lock:
            client, self._client, self._exists = self._client, None, False
        if client is not None:
            client.close()

    def _database(self) -> Database[Document]:
        with self._lock:
            if self._client is None:
                self._client = self._connect()
            database = self._client.get_default_database()
        if not self._exists:
            if found := database[FORMAT].find_one({"_id": "format"}):
                stored.check_version(found["version"], self._place)
            if self._create and (found or {}).get("indexes", 0) < INDEXES_VERSION:
                _set_up(database)
            self._exists = bool(found) or self._create
        return database

    def _connect(self) -> MongoClient[Document]:
        options: dict[str, Any] = {
            name: value for name, value in _DEFAULTS.items() if not re.search(f"(?i)[?&;]{name}=", self._url)
        }
        try:
            # DocumentDB's console suggests reading from replicas, but a lease must be read where it was written.
            client: MongoClient[Document] = MongoClient(self._url, readPreference="primary", tz_aware=True, **options)
            client.get_default_database()
        except (InvalidURI, InvalidName, ValueError):
            # The driver's message may quote a piece of the password.
            raise Misconfigured(
                "`ledger` is not a valid MongoDB URL. Check its parameters, and percent-encode the password."
            ) from None
        except OSError as fault:
            raise Misconfigured(f"`ledger` names a file that cannot be used: {fault}. Check its path.") from None
        except ConfigurationError as fault:
            if self._url.startswith("mongodb+srv"):
                raise  # The driver reports a failed look-up in the DNS like this too.
            raise Misconfigured(redact(f"`ledger` is not a valid MongoDB URL: {fault}")) from None
        return client


def write(collection: Collection[Document], operations: Iterable[Any]) -> None:
    """Apply the operations in order, so that a crash leaves only the first of them."""
    for chunk in chunks(operations):
        raced = None
        while chunk:
            try:
                collection.bulk_write(chunk)
                break
            except BulkWriteError as fault:
                # Of two upserts of one new document, the later may be refused. A second try finds the document.
                first: Document = next(iter(fault.details["writeErrors"]), {})
                if first.get("code") != _DUPLICATE_KEY or chunk[first["index"]] is raced:
                    raise
                chunk = chunk[first["index"] :]
                raced = chunk[0]


def insert_if_new(key: str, document: Document) -> UpdateOne:
    return UpdateOne({"_id": key}, {"$setOnInsert": document}, upsert=True)


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, _CHUNK)), [])


def _set_up(database: Database[Document]) -> None:
    for collection, indexes in INDEXES.items():
        for names in indexes:
            _index(database[collection], names)
    done = {"$setOnInsert": {"version": stored.VERSION}, "$max": {"indexes": INDEXES_VERSION}}
    write(database[FORMAT], [UpdateOne({"_id": "format"}, done, upsert=True)])


def _index(collection: Collection[Document], names: Sequence[str]) -> None:
    # DocumentDB builds one index of a collection at a time, and refuses a second process that is also setting up.
    refused = retry_if_exception(lambda fault: isinstance(fault, OperationFailure) and fault.code != _UNAUTHORIZED)
    patiently = Retrying(retry=refused, stop=stop_after_delay(10), wait=wait_random(0.1, 0.5), reraise=True)
    patiently(collection.create_index, [(name, 1) for name in names])

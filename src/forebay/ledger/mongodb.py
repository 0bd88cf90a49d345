"""The ledger in MongoDB or DocumentDB. It needs no transactions: every write is atomic in one document."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal

from pymongo import DeleteOne, ReplaceOne, UpdateMany, UpdateOne
from pymongo.database import Database

from forebay.ledger import documents
from forebay.ledger.documents import ERRORED, EVENTS, PROCESSED, PROGRESS, RECEIPTS, VALUES, Document, key_of
from forebay.ledger.ledger import Day, FileFilter, Ledger, Tally, Update
from forebay.ledger.mongo_session import MongoSession, chunks, insert_if_new, write
from forebay.ledger.stored import AFTER_ALL, as_lost, escape, unescape
from forebay.model import NEEDS_A_PERSON, UNRESOLVED, Event, FileKey, FileState, Origin, Receipt
from forebay.system.owner import live_leases

_ORDERS = {
    "path": {"pipeline": 1, "path": 1, "connection": 1},
    "newest": {"updated_at": -1, "pipeline": -1, "path": -1, "connection": -1},
}
_TOTALS = {"files": {"$sum": 1}, "rows": {"$sum": "$rows"}}


class MongoLedger(Ledger):
    def __init__(self, url: str, create: bool) -> None:
        self._session = MongoSession(url, create)

    def record(self, update: Update) -> None:
        start = time.time_ns()  # Keeps events of one moment in the order of their recording
        events = (insert_if_new(key_of(e.id), documents.of_event(e, n)) for n, e in enumerate(update.events, start))
        with self._session.writing() as database:
            write(database[RECEIPTS], _receipt_writes(update.target, update.receipts))
            write(database[EVENTS], events)
            _put_states(database, update.states)
            write(database[VALUES], (_value_write(name, value) for name, value in update.values.items()))

    def stamp_pages(self, pipeline: str, connection: str) -> Iterator[dict[str, str]]:
        query = {"pipeline": escape(pipeline), "connection": escape(connection), "status": {"$nin": UNRESOLVED}}
        found = self._find(PROCESSED, query, {"path": 1, "stamp": 1, "_id": 0})
        while page := {unescape(file["path"]): unescape(file["stamp"]) for file in islice(found, 10_000)}:
            yield page

    def states(self, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, FileState]:
        found = self._among(PROCESSED, "_id", {key_of(pipeline, *key) for key in keys})
        return {state.key: state for state in (documents.read(FileState, file) for file in found)}

    def discard(self, pipeline: str, keys: Collection[FileKey]) -> None:
        with self._session.writing() as database:
            deletions = (DeleteOne({"_id": key_of(pipeline, *key), "status": "waiting"}) for key in keys)
            write(database[PROCESSED], deletions)

    def files(
        self, which: FileFilter, order: Literal["path", "newest"] = "path", limit: int | None = None, offset: int = 0
    ) -> Iterator[FileState]:
        for file in self._page(PROCESSED, documents.narrow(which), _ORDERS[order], limit, offset):
            yield documents.read(FileState, file)

    def count(self, which: FileFilter) -> int:
        with self._session.reading() as database:
            return database[PROCESSED].count_documents(documents.narrow(which))

    def tallies(self) -> list[Tally]:
        by = {name: f"${name}" for name in ("pipeline", "table", "status")}
        totals = _TOTALS | {"rejected": {"$sum": "$rejected"}, "last": {"$max": "$arrived_at"}}
        groups = self._aggregate(PROCESSED, [{"$group": {"_id": by, **totals}}])
        return sorted(
            Tally._make([*(unescape(group["_id"][name]) for name in by), *(group[name] for name in totals)])
            for group in groups
        )

    def days(self, pipeline: str, since: str) -> list[Day]:
        query = {"status": "loaded", "pipeline": escape(pipeline), "day": {"$gte": since}}
        groups = self._aggregate(PROCESSED, [{"$match": query}, {"$group": {"_id": "$day", **_TOTALS}}])
        return sorted(Day(group["_id"], group["files"], group["rows"]) for group in groups)

    def receipts_of(self, target: str, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, list[Receipt]]:
        found: dict[FileKey, list[Receipt]] = {}
        for receipt in self._live_receipts("file_key", {key_of(target, pipeline, *key) for key in keys}):
            found.setdefault(FileKey(receipt.connection, receipt.path), []).append(receipt)
        return found

    def receipts_with(self, target: str, rows_digests: Collection[str]) -> list[Receipt]:
        receipts = self._live_receipts("digest_key", {key_of(target, digest) for digest in rows_digests})
        return [receipt for receipt in receipts if receipt.kind == "loaded"]

    def receipts_in(self, target: str, table: str) -> Iterator[Receipt]:
        query = {"target": escape(target), "table": escape(table), "dropped": False, "path": {"$gt": ""}}
        return (documents.read(Receipt, found) for found in self._page(RECEIPTS, query, {"number": 1}, None))

    def last_receipts(self, target: str) -> dict[str, tuple[int, str]]:
        query: Document = {"target": escape(target)}
        found = {}
        while last := next(self._page(RECEIPTS, query, {"target": -1, "table": -1, "number": -1}, 1), None):
            found[unescape(last["table"])] = last["number"], unescape(last.get("token", ""))
            query["table"] = {"$lt": last["table"]}
        return found

    def feeders(self, target: str) -> dict[Origin, set[str]]:
        query = {"target": escape(target), "dropped": False, "path": {"$gt": ""}}
        by = {name: f"${name}" for name in ("pipeline", "connection", "table")}
        found: dict[Origin, set[str]] = {}
        for group in self._aggregate(RECEIPTS, [{"$match": query}, {"$group": {"_id": by}}]):
            pipeline, connection, table = (unescape(group["_id"][name]) for name in by)
            found.setdefault(Origin(pipeline, connection), set()).add(table)
        return found

    def rename(self, target: str, table: str, old: Origin, new: Origin, paths: Collection[str]) -> None:
        was, now = ({name: escape(value) for name, value in origin._asdict().items()} for origin in (old, new))
        receipts = (
            UpdateMany(
                {"file_key": key_of(target, *old, path), "table": escape(table)},
                {"$set": now | {"file_key": key_of(target, *new, path)}},
            )
            for path in paths
        )
        with self._session.writing() as database:
            write(database[EVENTS], (UpdateMany(was | {"path_key": key_of(path)}, {"$set": now}) for path in paths))
            for collection in (ERRORED, PROCESSED):
                write(database[collection], (DeleteOne({"_id": key_of(*old, path)}) for path in paths))
            write(database[RECEIPTS], receipts)

    def forget_table(self, target: str, table: str) -> dict[str, set[FileKey]]:
        query = {"target": escape(target), "table": escape(table)}
        named: dict[str, set[FileKey]] = defaultdict(set)
        for receipt in self._find(RECEIPTS, query | {"dropped": False}, {"pipeline": 1, "connection": 1, "path": 1}):
            if receipt.get("path"):
                key = FileKey(unescape(receipt["connection"]), unescape(receipt["path"]))
                named[unescape(receipt["pipeline"])].add(key)
        with self._session.writing() as database:
            for pipeline, keys in named.items():
                for chunk in chunks(keys):
                    _put_states(database, as_lost(pipeline, chunk, self.states(pipeline, chunk), table))
            database[RECEIPTS].delete_many(query)
        return dict(named)

    def events(
        self,
        pipeline: str | None = None,
        key: FileKey | None = None,
        table: str | None = None,
        event: str | None = None,
        limit: int = 1000,
    ) -> list[Event]:
        asked = {"pipeline": pipeline, "table": table, "event": event}
        if key is not None:
            asked |= {"connection": key[0], "path_key": key_of(key[1])}
        query = {name: escape(value) for name, value in asked.items() if value is not None}
        newest = self._page(EVENTS, query, {"at": -1, "order": -1}, limit)
        return [documents.read(Event, found) for found in newest][::-1]

    def untold(self, channel: str, limit: int) -> list[Event]:
        oldest = self._page(EVENTS, {"channels": escape(channel)}, {"at": 1, "order": 1}, limit)
        return [documents.read(Event, found) for found in oldest]

    def told(self, channel: str, ids: Collection[str]) -> None:
        pull = {"$pull": {"channels": escape(channel)}}
        with self._session.writing() as database:
            write(database[EVENTS], (UpdateOne({"_id": key_of(id)}, pull) for id in ids))

    def reword(self, reasons: Mapping[str, str]) -> None:
        changes = (UpdateOne({"_id": key_of(id)}, {"$set": {"reason": escape(text)}}) for id, text in reasons.items())
        with self._session.writing() as database:
            write(database[EVENTS], changes)

    def values(self, keys: Collection[str]) -> dict[str, Any]:
        return _values(self._among(VALUES, "_id", set(map(key_of, keys))))

    def values_under(self, prefix: str) -> dict[str, Any]:
        return _values(self._find(VALUES, _named_from(prefix)))

    def claim(self, names: Sequence[str], owner: str, seconds: float) -> list[str]:
        keys = {name: key_of(name) for name in names}
        with self._session.writing() as database:
            now = _now(database)
            database[PROGRESS].delete_many({"expires_at": {"$lte": now}})
            marks = {unescape(mark["name"]): mark for mark in self._among(PROGRESS, "_id", keys.values())}
            holders = _holders(marks.values(), now)
            mine = {"owner": escape(owner), "expires_at": now + seconds}
            # Each write holds only if the mark is still as it was read, so one of several rivals wins.
            attempts = (
                UpdateOne({"_id": key, "owner": marks[name]["owner"]}, {"$set": mine})
                if name in marks
                else insert_if_new(key, {"name": escape(name), **mine})
                for name, key in keys.items()
                if holders.get(name, owner) == owner
            )
            write(database[PROGRESS], attempts)
        held = {mark["_id"] for mark in self._among(PROGRESS, "_id", keys.values()) if mark["owner"] == mine["owner"]}
        return [name for name, key in keys.items() if key in held]

    def release(self, names: Collection[str], owner: str) -> None:
        with self._session.writing() as database:
            write(database[PROGRESS], (DeleteOne({"_id": key_of(name), "owner": escape(owner)}) for name in names))

    def leases(self, prefix: str = "") -> Mapping[str, str]:
        with self._session.reading() as database:
            return _holders(database[PROGRESS].find(_named_from(prefix)), _now(database))

    def close(self) -> None:
        self._session.close()

    def _find(
        self, collection: str, query: Document, fields: Document | None = None, **page: Any
    ) -> Iterator[Document]:
        with self._session.reading() as database, database[collection].find(query, fields, **page) as cursor:
            yield from cursor

    def _among(self, collection: str, field: str, keys: Iterable[str]) -> Iterator[Document]:
        for chunk in chunks(keys):
            yield from self._find(collection, {field: {"$in": chunk}})

    def _aggregate(self, collection: str, stages: Sequence[Document]) -> Iterator[Document]:
        with self._session.reading() as database, database[collection].aggregate(stages, allowDiskUse=True) as cursor:
            yield from cursor

    def _page(
        self, collection: str, query: Document, order: Document, limit: int | None, offset: int = 0
    ) -> Iterator[Document]:
        """DocumentDB keeps a pipeline's order only if `$sort` comes last, and lets only pipelines sort on disk."""
        if limit is None:
            return islice(self._aggregate(collection, [{"$match": query}, {"$sort": order}]), offset, None)
        return self._find(collection, query, sort=[*order.items()], skip=offset, limit=limit) if limit else iter(())

    def _live_receipts(self, field: str, keys: Iterable[str]) -> list[Receipt]:
        live = (documents.read(Receipt, found) for found in self._among(RECEIPTS, field, keys) if not found["dropped"])
        return sorted(live, key=lambda receipt: (receipt.table, receipt.number))


def _receipt_writes(target: str, receipts: Sequence[Receipt]) -> Iterator[UpdateOne]:
    for receipt in receipts:
        yield insert_if_new(key_of(target, receipt.table, receipt.number), documents.of_receipt(target, receipt))
        for number in receipt.drops:
            # A dropped receipt keeps its document, or gets one, so that a slower process cannot bring it back.
            dropped = {"target": escape(target), "table": escape(receipt.table), "number": number, "dropped": True}
            yield UpdateOne({"_id": key_of(target, receipt.table, number)}, {"$set": dropped}, upsert=True)


def _put_states(database: Database[Document], states: Sequence[FileState]) -> None:
    """ERRORED is a copy, for people to read. Were it a file's only home, a change of status would take two writes."""
    for chunk in chunks(states):
        files = {file["_id"]: file for file in map(documents.of_state, chunk)}
        puts = {key: ReplaceOne({"_id": key}, file, upsert=True) for key, file in files.items()}
        errored = {key for key, file in files.items() if file["status"] in NEEDS_A_PERSON}
        write(database[ERRORED], (puts[key] for key in errored))
        database[ERRORED].delete_many({"_id": {"$in": list(files.keys() - errored)}})
        write(database[PROCESSED], puts.values())


def _value_write(name: str, value: Any) -> DeleteOne | ReplaceOne[Document]:
    if value is None:
        return DeleteOne({"_id": key_of(name)})
    return ReplaceOne({"_id": key_of(name)}, {"name": escape(name), **documents.pack("value", value)}, upsert=True)


def _values(found: Iterable[Document]) -> dict[str, Any]:
    return {unescape(document["name"]): documents.unpack(document, "value") for document in found}


def _named_from(prefix: str) -> Document:
    return {"name": {"$gte": escape(prefix), "$lt": escape(prefix) + AFTER_ALL}}


def _holders(marks: Iterable[Document], now: float) -> dict[str, str]:
    return live_leases((unescape(mark["name"]), unescape(mark["owner"]), mark["expires_at"] > now) for mark in marks)


def _now(database: Database[Document]) -> float:
    """The server's clock, on which all workers agree. DocumentDB knows this command by its older name."""
    moment = database.command("isMaster").get("localTime")
    return moment.timestamp() if moment else time.time()

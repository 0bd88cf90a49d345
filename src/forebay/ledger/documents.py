"""The MongoDB ledger's collections, and how the nouns become their documents."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from forebay.ledger.ledger import FileFilter
from forebay.ledger.stored import EVENT_FIELDS, RECEIPT_FIELDS, STATE_FIELDS, day_of, escape, fold, unescape
from forebay.model import Event, FileState, Receipt

T = TypeVar("T", FileState, Receipt, Event)
Document = dict[str, Any]

FORMAT, PROCESSED, ERRORED, PROGRESS = "forebay_format", "forebay_processed", "forebay_errored", "forebay_progress"
RECEIPTS, EVENTS, VALUES = "forebay_receipts", "forebay_events", "forebay_values"

# DocumentDB indexes no key of more than 2,048 bytes, so text that may be longer is found by its hash.
INDEXES = {
    PROCESSED: (("pipeline", "connection"), ("status", "pipeline"), ("path_key",), ("updated_at",)),
    RECEIPTS: (("file_key",), ("digest_key",), ("target", "table", "number")),
    EVENTS: (("path_key",), ("event", "table", "at"), ("at", "order"), ("channels",)),
    PROGRESS: (("expires_at",),),
}
INDEXES_VERSION = 1  # Raise it when they change, and ledgers that exist get the new ones
_DEEPEST = 20
_FIELDS = {FileState: [*STATE_FIELDS], Receipt: [*RECEIPT_FIELDS], Event: [*EVENT_FIELDS, "channels"]}


def key_of(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def of_state(state: FileState) -> Document:
    return {
        "_id": key_of(state.pipeline, state.connection, state.path),
        **_of(state),
        "day": escape(day_of(state)),
        "folded": escape(fold(state.path)),
        "path_key": key_of(state.path),
    }


def of_receipt(target: str, receipt: Receipt) -> Document:
    return {
        "target": escape(target),
        **_of(receipt),
        "dropped": False,
        "file_key": key_of(target, receipt.pipeline, receipt.connection, receipt.path),
        "digest_key": key_of(target, receipt.rows_digest),
    }


def of_event(event: Event, order: int) -> Document:
    return {**_of(event), "order": order, "path_key": key_of(event.path)}


def read(noun: type[T], document: Mapping[str, Any]) -> T:
    values: list[Any] = [
        unpack(document, name) if name == "detail" else _restored(document[name]) for name in _FIELDS[noun]
    ]
    return noun(*values)


def pack(name: str, value: Any) -> Document:
    """JSON as a field that a person can query, or as text where BSON cannot hold it exactly."""
    text = json.dumps(value)
    return {name: plain} if _fits(plain := json.loads(text), _DEEPEST) else {f"{name}_json": text}


def unpack(document: Mapping[str, Any], name: str) -> Any:
    return document[name] if name in document else json.loads(document[f"{name}_json"])


def narrow(which: FileFilter) -> Document:
    query: Document = {}
    if which.pipeline is not None:
        query["pipeline"] = escape(which.pipeline)
    if which.statuses:
        query["status"] = {"$in": list(which.statuses)}
    if which.table is not None:
        query["table"] = {"$regex": f"(^|, ){_literally(which.table)}(, |$)"}
    if which.path is not None:
        query["path_key"] = key_of(which.path)
    if which.search:
        query["folded"] = {"$regex": _literally(fold(which.search))}
    return query


def _literally(text: str) -> str:
    return re.escape(escape(text))


def _of(item: T) -> Document:
    document = {name: _stored(getattr(item, name)) for name in _FIELDS[type(item)]}
    if "detail" in document:
        document |= pack("detail", document.pop("detail"))
    return document


def _stored(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_stored, value))
    return escape(value) if isinstance(value, str) else value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_restored, value))
    return unescape(value) if isinstance(value, str) else value


def _fits(value: Any, depth: int) -> bool:
    if isinstance(value, dict):
        plain_names = all(name.isidentifier() for name in value)
        return plain_names and _fits(list(value.values()), depth)
    if isinstance(value, list):
        return depth > 0 and all(_fits(item, depth - 1) for item in value)
    if isinstance(value, str):
        return escape(value) == value
    return not isinstance(value, int) or abs(value) < 2**63

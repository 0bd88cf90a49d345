"""The SQL ledger's tables, and how the nouns become their rows."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

from forebay.ledger.stored import (
    EVENT_FIELDS,
    MARK,
    RECEIPT_FIELDS,
    STATE_FIELDS,
    VERSION,
    Kind,
    escape,
    needs_escape,
    unescape,
)
from forebay.model import Event, FileState, Receipt
from forebay.text.json_column import each_as_json

T = TypeVar("T", FileState, Receipt, Event)

# Every name starts with forebay_ledger_, because the same database may hold a target's tables and its bookkeeping.
_DEFINITIONS = """
CREATE TABLE forebay_ledger_format (version integer NOT NULL);
INSERT INTO forebay_ledger_format VALUES ({version});

CREATE TABLE forebay_ledger_files (
    pipeline {text}, connection {text}, path {text}, status {text}, "table" {text}, stamp {text}, digest {text},
    size bigint, "rows" bigint, rejected bigint, reason {text}, name_date {text},
    arrived_at {real}, updated_at {real}, loaded_at {real}, detail {text}, day {text}, folded {text}
{files_end};
CREATE INDEX forebay_ledger_files_tally
    ON forebay_ledger_files (status, pipeline, "table", "rows", rejected, arrived_at);
CREATE INDEX forebay_ledger_files_day ON forebay_ledger_files (pipeline, day, "rows") WHERE day > '';
CREATE INDEX forebay_ledger_files_newest ON forebay_ledger_files (updated_at{filtered_by});

CREATE TABLE forebay_ledger_receipts (
    target {text}, "table" {text}, number bigint, token {text}, kind {text}, at {real},
    pipeline {text}, connection {text}, path {text}, stamp {text}, digest {text}, rows_digest {text},
    size bigint, "rows" bigint, rejected bigint, name_date {text}, drops {text}, detail {text},
    dropped integer NOT NULL DEFAULT 0,
    PRIMARY KEY (target, "table", number)
);
CREATE INDEX forebay_ledger_receipts_path ON forebay_ledger_receipts ({path}) WHERE dropped = 0;
CREATE INDEX forebay_ledger_receipts_digest ON forebay_ledger_receipts ({rows_digest}) WHERE dropped = 0;

CREATE TABLE forebay_ledger_events (
    seq {serial} PRIMARY KEY, id {text}, at {real}, event {text}, pipeline {text}, connection {text}, path {text},
    "table" {text}, "rows" bigint, reason {text}
);
CREATE UNIQUE INDEX forebay_ledger_events_id ON forebay_ledger_events ({id});
CREATE INDEX forebay_ledger_events_path ON forebay_ledger_events ({path});
CREATE INDEX forebay_ledger_events_kind ON forebay_ledger_events (event, "table", at);
CREATE INDEX forebay_ledger_events_newest ON forebay_ledger_events (at);

CREATE TABLE forebay_ledger_untold (seq bigint, channel {text}, at {real}, place integer, PRIMARY KEY (seq, channel));
CREATE INDEX forebay_ledger_untold_oldest ON forebay_ledger_untold (channel, at, seq);

CREATE TABLE forebay_ledger_values (name {text}, value {text});
CREATE UNIQUE INDEX forebay_ledger_values_name ON forebay_ledger_values ({name});

CREATE TABLE forebay_ledger_leases (name {text}, owner {text}, expires_at {real});
CREATE UNIQUE INDEX forebay_ledger_leases_name ON forebay_ledger_leases ({name})
"""


def definitions(words: Mapping[str, str], key: Callable[[str], str]) -> list[str]:
    keys = {column: key(column) for column in ("path", "rows_digest", "id", "name")}
    return _DEFINITIONS.format(version=VERSION, **words, **keys).split(";")


class RowCodec(Generic[T]):
    """Converts between a model class and rows. It works a column at a time, so plain text costs no step per cell."""

    def __init__(self, noun: type[T], fields: Mapping[str, Kind]) -> None:
        self._noun: type[T] = noun
        self._fields = list(fields.items())
        self.names = [f'"{name}"' for name, _ in self._fields]
        self.listed = ", ".join(self.names)

    def columns(self, items: Sequence[T]) -> list[Sequence[Any]]:
        return [_stored(kind, list(map(attrgetter(name), items))) for name, kind in self._fields]

    def read(self, rows: Sequence[Sequence[Any]]) -> list[T]:
        """From rows that start with the `listed` columns."""
        if not rows:
            return []
        columns = zip(self._fields, zip(*rows, strict=True), strict=False)
        return list(map(self._noun, *(_restored(kind, column) for (_, kind), column in columns)))


def escaped(texts: Sequence[str]) -> Sequence[str]:
    return list(map(escape, texts)) if needs_escape(texts) else texts


def _stored(kind: Kind, column: Sequence[Any]) -> Sequence[Any]:
    if kind in ("object", "list"):
        return each_as_json(column, "", json.dumps)
    return column if kind == "number" else escaped(column)


def _restored(kind: Kind, column: Sequence[Any]) -> Iterable[Any]:
    if kind == "object":
        return [json.loads(cell) if cell else {} for cell in column]
    if kind == "list":
        return [tuple(json.loads(cell)) if cell else () for cell in column]
    return column if kind == "number" or MARK not in "".join(column) else map(unescape, column)


STATES = RowCodec(FileState, STATE_FIELDS)
RECEIPTS = RowCodec(Receipt, RECEIPT_FIELDS)
EVENTS = RowCodec(Event, EVENT_FIELDS)

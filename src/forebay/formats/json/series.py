"""Rewrites an envelope whose one record is a series of times with arrays of values, to have a record for each time."""

from __future__ import annotations

import json
from dataclasses import replace

import msgspec
from msgspec import Raw

from forebay.errors import BadFile
from forebay.formats.json import constants, envelopes, layout
from forebay.formats.json.locating import Location
from forebay.formats.json.reshaping import TIME_NAMES, Members, Reshaped, members_of
from forebay.formats.parser import Document
from forebay.model import Content

SERIES = "series"
_DEEPEST = 3
_MOST_REPEATED = 1 << 14  # The bytes that may go into every record
Columns = list[tuple[str, list[Raw]]]


def unrolled(document: Document, encoding: str, location: Location) -> Reshaped | None:
    """The document with a record for each time, if the contract or its looks say that it has a series."""
    is_known = document.usual.get("options", {}).get("form") == SERIES
    is_first = not (document.usual or document.columns or "records" in document.options.options)
    if not (is_known or is_first):
        return None
    found = envelopes.at_path(location.envelope or {}, location.path or "")
    if found and found[1].is_empty:
        return None
    if found and document.content.size <= document.limits.record_bytes:
        data, array = b"".join(layout.blocks(document, encoding)), found[1]
        text = data[array.start : array.end]
        if records := _records(constants.quoted(text)):
            rewritten = constants.bare(msgspec.json.encode(records)).replace(b"\n", b"") + b"\n" * text.count(b"\n")
            content = Content.of(data[: array.start] + rewritten + data[array.end :])
            own = document.options.options | {"records": location.path}
            document = replace(
                document, content=content, options=replace(document.options, encoding="utf-8", options=own)
            )
            return Reshaped(document, SERIES, f'Each time in the series "{location.path}" is a record.')
    if is_known:
        cause = "The file does not have one series of times, with as many values, as the table's first file had."
        raise BadFile(cause, remedy="Have it sent again, or load it into another table.")
    return None


def _records(text: bytes) -> list[Members] | None:
    """What is not an array of values goes into every record."""
    elements = _elements(text) or []
    members = members_of(elements[0]) if len(elements) == 1 else None
    if not members or envelopes.has_id(members) or not any(key.lower() in TIME_NAMES for key in members):
        return None
    parts = {key: _columns(key, value) for key, value in members.items()}
    rest = {key: members[key] for key, part in parts.items() if not part}
    columns = {name: values for part in parts.values() for name, values in part or ()}
    is_distinct = len(columns.keys() | rest.keys()) == len(rest) + sum(len(part or ()) for part in parts.values())
    has_times = any(key.lower() in TIME_NAMES for key in members if key not in rest)
    if sum(map(len, rest.values())) > _MOST_REPEATED:
        return None
    if not (is_distinct and has_times) or len(columns) < 2 or len(set(map(len, columns.values()))) > 1:
        return None
    if _has_a_key_twice(text):
        return None
    return [dict(zip(columns, row, strict=True)) | rest for row in zip(*columns.values(), strict=True)]


def _columns(name: str, value: Raw, depth: int = 0) -> Columns | None:
    """The arrays of plain values in it, if it has nothing else."""
    elements = _elements(value)
    if elements and not any(memoryview(each)[0] in b"[{" for each in elements):
        return [(name, elements)]
    members = members_of(elements[0] if elements and len(elements) == 1 else value) or {}
    parts = [_columns(key, each, depth + 1) for key, each in members.items()] if depth < _DEEPEST else []
    return [column for part in parts for column in part or ()] if all(parts) else None


def _has_a_key_twice(text: bytes) -> bool:
    """Such a record is left as it is, for the reader to report."""
    repeats: list[bool] = []
    try:
        json.loads(text, parse_int=str, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    except (ValueError, RecursionError):
        return True
    return any(repeats)


def _elements(text: bytes | Raw) -> list[Raw] | None:
    try:
        return msgspec.json.decode(text, type=list[Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None

"""Rewrites a document whose records are in an object, by key or by column, so that they are in an array."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
from msgspec import Raw

from forebay.formats.json import constants, envelopes, layout
from forebay.formats.json.outline import Outline, Path, RepeatedKey, dotted, outline_document
from forebay.formats.parser import Document
from forebay.model import Content

Members = dict[str, Raw]
BY_KEY, BY_COLUMN = "by_key", "by_column"
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9][0-9:.+Z-]*)?")
TIME_NAMES = ("date", "dates", "time", "times", "timestamp", "timestamps")
_ID = re.compile(r"(?![A-Za-z_ -]+[0-9]{1,2}$)\S*[0-9]\S*")  # But not `address2`
_DEEPEST, _MANY = 4, 20


class Reshaped(NamedTuple):
    document: Document
    form: str
    note: str


class _Object(NamedTuple):
    path: Path
    start: int
    text: bytes
    members: Members


def reshaped(document: Document, encoding: str) -> Reshaped | None:
    """The document with an array of records, if the settings, the contract or its looks say that an object has them."""
    usual, wanted = document.usual.get("options", {}), document.options.options.get("records")
    form, is_first = usual.get("form"), not (document.usual or document.columns)
    if wanted == "" or not (wanted or form or is_first) or document.content.size > document.limits.record_bytes:
        return None
    data = constants.quoted(b"".join(layout.blocks(document, encoding)))
    path = wanted or (usual.get("records", "") if form else None)
    if (outline := _outline(data)) is None:
        return None
    if path is None:
        forms = ((each, _likely_form(each, outline)) for each in _objects(data) if _is_no_part(each, outline))
    else:
        forms = ((each, form or _form(each.members)) for each in _objects(data, path) if dotted(each.path) == path)
    for found, kind in forms:
        if kind and (array := _by_key(found) if kind == BY_KEY else _by_column(found)):
            content = Content.of(constants.bare(data[: found.start] + array + data[found.start + len(found.text) :]))
            own = document.options.options | ({"records": dotted(found.path)} if found.path else {})
            options = replace(document.options, encoding="utf-8", options=own)
            return Reshaped(replace(document, content=content, options=options), kind, _note(found.path, kind))
    return None


def _note(path: Path, form: str) -> str:
    place = f'"{dotted(path)}"' if path else "the object"
    return f"Each member of {place} is a {'record' if form == BY_KEY else 'column'}."


def _outline(data: bytes) -> Outline | None:
    try:
        return outline_document([data], len(data) + 1, len(data) + 1)
    except RepeatedKey:
        return None


def _objects(data: bytes, wanted: str | None = None) -> Iterator[_Object]:
    """The objects on the way to the `wanted` path, or else those that fill most of the document."""
    pending: list[tuple[Path, int, bytes]] = [((), 0, data)]
    while pending:
        path, start, text = pending.pop()
        if (members := members_of(text)) is None:
            continue
        found = _Object(path, start, text, members)
        yield found
        for key, offset, value in _placed(found) if wanted or len(path) < _DEEPEST else ():
            inner = (*path, key)
            if 2 * len(value) > len(data) if wanted is None else wanted.startswith(dotted(inner)):
                pending.append((inner, start + offset, value))


def members_of(text: bytes | Raw) -> Members | None:
    try:
        return msgspec.json.decode(text, type=Members)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _placed(found: _Object) -> Iterator[tuple[str, int, bytes]]:
    """Each member's key, with the offset and the text of its value."""
    key_before, end = re.compile(rb'[\s{,]*"(?:[^"\\]|\\.)*"\s*:\s*'), 0
    for key, value in found.members.items():
        lead = key_before.match(found.text, end)
        assert lead  # The object is valid, and no key is there twice.
        end = lead.end() + len(value)
        yield key, lead.end(), bytes(value)


def _is_no_part(found: _Object, outline: Outline) -> bool:
    """An object with an id is a record itself, whatever series it holds."""
    return not found.path or not any(map(envelopes.has_id, envelopes.levels(outline, found.path)))


def _likely_form(found: _Object, outline: Outline) -> str | None:
    if form := _plain_form(found.members):
        return form
    is_part = bool(found.path) and envelopes.is_named(outline, found.path)
    return BY_KEY if not is_part and _are_records_by_id(found.members) else None


def _are_records_by_id(members: Members) -> bool:
    """Whether they are objects with the same keys, under keys that are ids or too many to be the names of fields."""
    ids = sum(bool(_ID.fullmatch(key)) for key in members)
    if len(members) < 2 or (2 * ids <= len(members) and len(members) < _MANY):
        return False
    first, *others = (set(members_of(each) or ()) for each in members.values())
    return len(first) > 1 and all(2 * len(first & each) > len(first) for each in others)


def _form(members: Members) -> str:
    return BY_COLUMN if _columns(members) and (_plain_form(members) or _are_arrays(members)) else BY_KEY


def _plain_form(members: Members) -> str | None:
    """Dates as keys, arrays beside an array of times, or a data frame as pandas writes it."""
    if members and all(map(_DATE.fullmatch, members)):
        return BY_KEY
    if len(members) < 2 or not (columns := _columns(members)):
        return None
    if not _are_arrays(members):
        return BY_COLUMN if all(bytes(label).strip(b'"').isdigit() for label in columns[0][1]) else None
    dated = (name.lower() in TIME_NAMES or _starts_with_a_date(values) for name, values in columns)
    return BY_COLUMN if any(dated) else None


def _starts_with_a_date(values: list[Raw]) -> bool:
    return bool(values and _DATE.fullmatch(bytes(values[0]).decode().strip('"')))


def _are_arrays(members: Members) -> bool:
    return all(memoryview(each)[0] == ord("[") for each in members.values())


def _columns(members: Members) -> list[tuple[str, list[Raw]]] | None:
    """The members as columns of one length. Where they are objects with the same keys, those come first."""
    if _are_arrays(members):
        columns = [(name, msgspec.json.decode(each, type=list[Raw])) for name, each in members.items()]
        is_flat = not any(memoryview(each)[0] in b"[{" for _, values in columns for each in values[:1])
        return columns if is_flat and len({len(values) for _, values in columns}) == 1 else None
    objects = {name: members_of(each) or {} for name, each in members.items()}
    labels = next(iter(objects.values())).keys()
    if not labels or any(each.keys() != labels for each in objects.values()):
        return None
    index = ("row_index" if "index" in members else "index", [Raw(msgspec.json.encode(each)) for each in labels])
    return [index, *((name, [each[label] for label in labels]) for name, each in objects.items())]


def _by_column(found: _Object) -> bytes | None:
    """Every record is on the line where the object starts."""
    if not (columns := _columns(found.members)):
        return None
    names, values = zip(*columns, strict=True)
    array = msgspec.json.encode([dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)])
    return array + b"\n" * (found.text.count(b"\n") - array.count(b"\n"))


def _by_key(found: _Object) -> bytes:
    """Every record stays on its line."""
    records, end = [], 0
    name = b"record_key" if re.search(rb'(?i)"key"\s*:', found.text) else b"key"
    for key, offset, value in _placed(found):
        rest = value[1:] if value.startswith(b"{") else b'"value":%b}' % value
        comma = b"" if rest.strip() == b"}" else b","
        lines = b"\n" * found.text.count(b"\n", end, offset)
        records.append(b'%b{"%b":%b%b%b' % (lines, name, msgspec.json.encode(key), comma, rest))
        end = offset + len(value)
    return b"[%b%b]" % (b",".join(records), b"\n" * found.text.count(b"\n", end))

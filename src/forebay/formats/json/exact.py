"""Read any JSON records, one at a time, and find the types that hold them."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from forebay.errors import BadFile
from forebay.formats.faults import past_limit
from forebay.formats.json.splitting import Records
from forebay.formats.values import exact_numbers, own_batch
from forebay.model import Batch, Reject
from forebay.options import Limits

MAX_FIELDS = 250  # An object with more keys than this is a map
_FEW_FIELDS = 32  # So is one with more than this, if the usual object has under a tenth of them
_MAX_TYPED_DEPTH = 16
_BATCH_CELLS = 2_000_000
_PADDING = re.compile(r"[ \t\r\n,\x00\x1a\x1e\ufeff]*")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Number(str):
    """A number as it is written."""

    __slots__ = ()


class _Unloadable(Exception):
    """A record that is valid JSON, but cannot be a row."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if _written(value) != _written(members[key]):
                raise _Unloadable(f"The key {json.dumps(key)} occurs twice in one object, with different values.")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=Number, parse_int=Number, parse_constant=Number)


def read_exactly(records: Records, limits: Limits, objects: bool) -> list[Batch]:
    """With `objects`, each key is a column. Without, each record is the value of a single column."""
    rows: list[dict[str, Any]] = []
    lines: list[int] = []
    rejects: list[Reject] = []
    names: set[str] = set()
    for start, end, line in zip(records.starts.tolist(), records.ends.tolist(), records.lines.tolist(), strict=True):
        written = _decoded(records.data[start:end], line)
        try:
            values = _values(written, records.by_line, limits, line)
            if objects and not all(type(value) is dict for value in values):
                raise _Unloadable("The record is not a JSON object, as the others are.")
        except json.JSONDecodeError as error:
            reason = f"This is not valid JSON: {error.msg.removesuffix(' at').lower()} at character {error.colno}."
            if not records.by_line:
                raise BadFile(reason, line + error.lineno - 1) from None
            rejects.append(Reject(line, written, reason, unfinished=not _ends_line(records.data, end)))
        except _Unloadable as error:
            rejects.append(Reject(line, written, str(error)))
        else:
            for value in values:
                rows.append(value if objects else {"value": value})
                lines.append(line)
                names.update(rows[-1])
            if len(names) > limits.columns:
                raise past_limit(limits, "columns", line)
    return list(_batches(rows, lines, rejects, max(1, _BATCH_CELLS // (len(names) + 1))))


def _ends_line(data: bytes, place: int) -> bool:
    return data.find(b"\n", place) >= 0 or data.find(b"\r", place) >= 0


def _decoded(data: bytes, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        remedy = "Send the file in one encoding, or set format.encoding."
        raise BadFile("This line has bytes that are not valid utf-8.", line, remedy=remedy) from None


def _values(written: str, several: bool, limits: Limits, line: int) -> list[Any]:
    try:
        values = _run_of_values(written) if several else [_DECODER.decode(written)]
        if written.count("{") + written.count("[") > limits.json_depth and _depth(values) > limits.json_depth:
            raise RecursionError
        if _SURROGATE_ESCAPE.search(written) and _SURROGATE.search(_written(values)):
            raise _Unloadable("A string has half of a surrogate pair, which is no character.")
    except RecursionError:
        raise past_limit(limits, "json_depth", line) from None
    return values


def _run_of_values(written: str) -> list[Any]:
    """A line's value, or its objects where a writer forgot the line end between them."""
    values: list[Any] = []
    place = 0 if written[0] == "{" else _after_padding(written, 0)
    while place < len(written):
        if values and not (written[place] == "{" and type(values[-1]) is dict):
            raise json.JSONDecodeError("extra data", written, place)
        value, place = _DECODER.raw_decode(written, place)
        values.append(value)
        if place < len(written):
            place = _after_padding(written, place)
    return values


def _after_padding(written: str, place: int) -> int:
    padding = _PADDING.match(written, place)
    return padding.end() if padding else place


def _depth(values: list[Any]) -> int:
    depth = 0
    while values := [value for value in values if type(value) in (dict, list)]:
        depth += 1
        values = list(chain.from_iterable(value.values() if type(value) is dict else value for value in values))
    return depth


def _batches(rows: list[dict[str, Any]], lines: list[int], rejects: list[Reject], size: int) -> Iterator[Batch]:
    """Few rows at a time where there are many keys, since every row takes room in every column."""
    for start in range(0, len(rows) or 1, size):
        part, stop = rows[start : start + size], start + size
        names = list(dict.fromkeys(chain.from_iterable(part)))
        columns = [_column([row.get(name) for row in part], 1) for name in names]
        own = [reject for reject in rejects if stop >= len(rows) or reject.line < lines[stop]]
        rejects = rejects[len(own) :]
        yield Batch(own_batch(names, columns, len(part)), pa.array(lines[start:stop], pa.int64()), own)


def _column(values: list[Any], depth: int) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {str}:
        return pa.array(values, pa.string())
    if kinds == {bool}:
        return pa.array(values, pa.bool_())
    if kinds == {Number}:
        return exact_numbers(pa.array(values, pa.string()))
    if not kinds & {dict, list}:
        return pa.array([json.dumps(value) if type(value) is bool else value for value in values], pa.string())
    if depth < _MAX_TYPED_DEPTH and len(kinds) == 1:
        regular = _list(values, depth) if list in kinds else _struct(values, depth)
        if regular is not None:
            return regular
    written = pa.array([None if value is None else _written(value) for value in values], pa.string())
    return pa.ExtensionArray.from_storage(pa.json_(), written)


def _list(values: list[Any], depth: int) -> pa.Array | None:
    items = list(chain.from_iterable(filter(None, values)))
    if len(set(map(type, items)) - {type(None)}) > 1:
        return None
    offsets = pa.array(accumulate((len(value or ()) for value in values), initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, _column(items, depth + 1), mask=_missing(values))


def _struct(values: list[Any], depth: int) -> pa.Array | None:
    present = list(filter(None, values))
    uses = Counter(chain.from_iterable(present))
    is_map = len(uses) > MAX_FIELDS or (len(uses) > _FEW_FIELDS and uses.total() * 10 < len(uses) * len(present))
    # Targets ignore letter case in field names, and refuse an empty one.
    if not uses or is_map or len({key.lower() for key in uses} - {""}) < len(uses):
        return None
    children = [_column([value.get(key) if value else None for value in values], depth + 1) for key in uses]
    return pa.StructArray.from_arrays(children, list(uses), mask=_missing(values))


def _missing(values: list[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())


def _written(value: Any) -> str:
    """Valid JSON, so NaN and Infinity are put in quotes."""
    if type(value) is dict:
        return "{" + ",".join([f"{_written(key)}:{_written(item)}" for key, item in value.items()]) + "}"
    if type(value) is list:
        return "[" + ",".join(map(_written, value)) + "]"
    if type(value) is Number and value[-1].isdigit():
        return value
    return json.encoder.encode_basestring(value) if isinstance(value, str) else json.dumps(value)

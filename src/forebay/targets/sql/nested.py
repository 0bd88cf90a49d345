"""Nested values as JSON text and back, for targets whose own nested types cannot hold every value.

Numbers keep all their digits. NaN, infinities, dates, times and a map's keys are strings, and bytes are in base64.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from itertools import accumulate

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from forebay.errors import BadFile

_Fragment = str | bytes | None
_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_array = msgspec.json.Decoder(list[msgspec.Raw]).decode
_DAYS = (-719_162, 2_932_897)  # The years 1 to 9999, with the end left out


def is_json(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) or isinstance(kind, pa.JsonType))


def first_far(array: pa.Array) -> int | None:
    """The first row whose date or timestamp lies outside the years 1 to 9999."""
    if pa.types.is_date32(array.type):
        numbers, day = array.view(pa.int32()), 1
    elif pa.types.is_timestamp(array.type):
        numbers, day = array.view(pa.int64()), 86_400_000_000
    else:
        return None
    low, high = (days * day for days in _DAYS)
    least, most = pc.min_max(numbers).as_py().values()
    if least is None or (low <= least and most < high):
        return None
    return int(pc.index(pc.or_(pc.less(numbers, low), pc.greater_equal(numbers, high)), True).as_py())


def to_json(array: pa.Array) -> pa.Array:
    """Nested values as JSON text. NULL stays NULL."""
    kind = array.type
    if isinstance(kind, pa.JsonType):
        return array.storage
    if pa.types.is_struct(kind):
        parts: list[object] = []
        for field, values in zip(kind, array.flatten(), strict=True):
            parts += [("," if parts else "{") + json.dumps(field.name, ensure_ascii=False) + ":", _inner(values)]
        return _where_valid(array, _join(*parts, "}"))
    if pa.types.is_nested(kind):
        start, end = array.offsets[0].as_py(), array.offsets[-1].as_py()
        values, marks = array.values[start:end], "[]"
        if pa.types.is_map(kind):
            keys, items = values.flatten()
            named = _quoted(to_json(keys) if is_json(keys.type) else _text(keys))
            texts, marks = _join(named, ":", _inner(items)), "{}"
        else:
            texts = _inner(values)
        lists = pa.ListArray.from_arrays(pc.subtract(array.offsets, pa.scalar(start, pa.int32())), texts)
        return _where_valid(array, _join(marks[0], pc.binary_join(lists, ","), marks[1]))
    text = _text(array)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(array), text, _quoted(text))
    return text if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or kind == pa.bool_() else _quoted(text)


def _inner(array: pa.Array) -> pa.Array:
    return to_json(array).fill_null("null")


def _join(*parts: object) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _where_valid(array: pa.Array, text: pa.Array) -> pa.Array:
    return pc.if_else(array.is_valid(), text, None) if array.null_count else text


def _text(array: pa.Array) -> pa.Array:
    if first_far(array) is not None:
        raise BadFile("A nested value holds a date outside the years 1 to 9999, which JSON has no form for.")
    if array.type == pa.binary():
        return pa.array([value and base64.b64encode(value) for value in array.to_pylist()], pa.string())
    return (array.cast(pa.float64()) if array.type == pa.float32() else array).cast(pa.string())


def _quoted(text: pa.Array) -> pa.Array:
    text = pc.replace_substring(pc.replace_substring(text, "\\", "\\\\"), '"', '\\"')
    controls = text.filter(pc.match_substring_regex(text, r"[\x00-\x1f]"))
    for control in {char for value in controls.to_pylist() for char in value if char < " "}:
        text = pc.replace_substring(text, control, json.dumps(control)[1:-1])
    return _join('"', text, '"')


def from_json(texts: Sequence[_Fragment], kind: pa.DataType) -> pa.Array:
    """Nested values from their JSON text. `kind` may be wider than the type that was written."""
    if isinstance(kind, pa.JsonType):
        return pa.array(texts, pa.string()).cast(kind)
    if not pa.types.is_nested(kind):
        return _from_text([text and (json.loads(text) if text[:1] in ('"', b'"') else text) for text in texts], kind)
    mask = pa.array([text is None for text in texts], pa.bool_())
    if pa.types.is_list(kind):
        lists = [_array(text or "[]") for text in texts]
        values = from_json([_fragment(raw) for each in lists for raw in each], kind.value_type)
        return pa.ListArray.from_arrays(_offsets(lists), values, kind, mask=mask)
    objects = [_object(text or "{}") for text in texts]
    if pa.types.is_struct(kind):
        fields = [from_json([_fragment(each.get(field.name)) for each in objects], field.type) for field in kind]
        return pa.StructArray.from_arrays(fields, fields=list(kind), mask=mask)
    names = [name for each in objects for name in each]
    keys = (from_json if is_json(kind.key_type) else _from_text)(names, kind.key_type)
    items = from_json([_fragment(raw) for each in objects for raw in each.values()], kind.item_type)
    return pa.MapArray.from_arrays(_offsets(objects), keys, items, kind, mask=mask)


def _fragment(raw: msgspec.Raw | None) -> _Fragment:
    return None if raw is None or (text := bytes(raw)) == b"null" else text


def _offsets(groups: Sequence[Sequence[object] | dict[str, msgspec.Raw]]) -> pa.Array:
    return pa.array(accumulate(map(len, groups), initial=0), pa.int32())


def _from_text(texts: Sequence[_Fragment], kind: pa.DataType) -> pa.Array:
    if kind == pa.binary():
        return pa.array([text and base64.b64decode(text) for text in texts], kind)
    array = pa.array(texts, pa.string())
    return (_join("1970-01-01 ", array).cast(pa.timestamp("us")) if pa.types.is_time(kind) else array).cast(kind)

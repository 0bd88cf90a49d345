"""Typed values as text and as JSON, with nothing lost."""

from __future__ import annotations

import base64
import json
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import flags, only, present, rewrite, spans

_encode = msgspec.json.Encoder().encode


def to_text(array: pa.Array) -> pa.Array:
    """Spell the values as text. Bytes that are not valid UTF-8 give NULL."""
    arrow = array.type
    if isinstance(arrow, pa.JsonType):
        return _unquoted(array.storage)
    if pa.types.is_nested(arrow):
        return to_json(array).storage
    if pa.types.is_binary(arrow):
        return pa.array([_decoded(value) for value in array.to_pylist()], pa.string())
    text = array.cast(pa.string())
    if pa.types.is_timestamp(arrow) or pa.types.is_time(arrow):
        return pc.replace_substring_regex(text, r"\.0+(Z?)$", r"\1")
    if pa.types.is_decimal(arrow) and (spans(text)[0] == ord("E")).any():
        return pa.array([None if value is None else f"{value:f}" for value in array.to_pylist()], pa.string())
    return text


def _decoded(value: bytes | None) -> str | None:
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError:
        return None


def _unquoted(documents: pa.Array) -> pa.Array:
    quoted = flags(pc.starts_with(documents, '"'))
    # A lone surrogate has no UTF-8, so it stays an escape.
    return rewrite(documents, quoted, lambda each: json.loads(each).encode(errors="backslashreplace"))


def to_json(array: pa.Array) -> pa.Array:
    return array if isinstance(array.type, pa.JsonType) else as_json(_documents(array))


def as_json(documents: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(pa.json_(), documents)


def _join(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _documents(array: pa.Array) -> pa.Array:
    arrow = array.type
    if array.null_count == len(array):
        return pa.nulls(len(array), pa.string())
    if isinstance(arrow, pa.JsonType):
        return array.storage
    if pa.types.is_struct(arrow):
        parts: list[Any] = []
        for field, child in zip(arrow, array.flatten(), strict=True):
            parts += [f"{',' if parts else ''}{_encode(field.name).decode()}:", _inner(child)]
        return only(_join(pa.repeat("{", len(array)), *parts, "}"), present(array))
    if pa.types.is_map(arrow):
        offsets, entries = items_of(array)
        keys, values = entries.flatten()
        names = _documents(keys if pa.types.is_binary(keys.type) else to_text(keys))
        return _enclosed(array, offsets, _join(names, ":", _inner(values)), "{}")
    if pa.types.is_list(arrow):
        offsets, items = items_of(array)
        return _enclosed(array, offsets, _inner(items), "[]")
    if pa.types.is_binary(arrow):
        return _join('"', pa.array([each and base64.b64encode(each) for each in array.to_pylist()], pa.string()), '"')
    text = to_text(array)
    if pa.types.is_floating(arrow):
        return pc.if_else(pc.is_finite(array), text, _join('"', text, '"'))
    if pa.types.is_integer(arrow) or pa.types.is_decimal(arrow) or pa.types.is_boolean(arrow):
        return text
    data = spans(text)[0]
    if ((data < ord(" ")) | (data == ord('"')) | (data == ord("\\"))).any():
        return pa.array([None if each is None else _encode(each) for each in text.to_pylist()], pa.string())
    return _join('"', text, '"')


def _inner(array: pa.Array) -> pa.Array:
    return _documents(array).fill_null("null")


def _enclosed(array: pa.Array, offsets: pa.Array, items: pa.Array, brackets: str) -> pa.Array:
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, items), ",")
    return only(_join(brackets[0], joined, brackets[1]), present(array))


def items_of(array: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The offsets, from 0, and the items of a map or of any kind of list. A NULL has no items."""
    if pa.types.is_map(array.type):
        entries = pa.list_(pa.field("entries", array.values.type, nullable=False))
        array = pa.Array.from_buffers(entries, len(array), array.buffers()[:2], -1, array.offset, [array.values])
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    return pa.array(np.concatenate(([0], np.cumsum(lengths))), pa.int32()), array.flatten()

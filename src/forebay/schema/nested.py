"""The type that holds two nested types, and the cast to it."""

from __future__ import annotations

import pyarrow as pa

from forebay.arrays.numerals import MAX_DIGITS, room
from forebay.model.types import SCALARS
from forebay.schema.rendering import items_of, to_json
from forebay.schema.typed import map_like, nulls_of

JSON = SCALARS["json"]


class _Unmergeable(Exception):
    pass


def merged(held: pa.DataType, arriving: pa.DataType, to_text: bool = False) -> pa.DataType:
    """`held`, with more fields or wider leaves where `arriving` needs them. Failing that, json.

    With `to_text`, a leaf that arrives as text makes text of whatever type the leaf had.
    """
    try:
        return _merged(held, arriving, to_text)
    except _Unmergeable:
        return JSON


def _merged(held: pa.DataType, arriving: pa.DataType, to_text: bool) -> pa.DataType:
    if held in (arriving, JSON) or pa.types.is_null(arriving):
        return held
    if pa.types.is_null(held):
        return arriving
    if pa.types.is_struct(held) and pa.types.is_struct(arriving):
        others = {field.name.lower(): field for field in arriving}
        absent = pa.field("", pa.null())
        fields = [(each.name, _merged(each.type, others.pop(each.name.lower(), absent).type, to_text)) for each in held]
        return pa.struct(fields + [(each.name, each.type) for each in others.values()])
    if pa.types.is_map(held) and pa.types.is_map(arriving):
        return pa.map_(
            _merged(held.key_type, arriving.key_type, to_text), _merged(held.item_type, arriving.item_type, to_text)
        )
    if pa.types.is_list(held) and pa.types.is_list(arriving):
        return pa.list_(_merged(held.value_type, arriving.value_type, to_text))
    if to_text and arriving == pa.string() and not pa.types.is_nested(held):
        return arriving
    if {held, arriving} == {SCALARS["date"], SCALARS["timestamp"]}:
        return SCALARS["timestamp"]
    if pa.types.is_floating(held) and pa.types.is_floating(arriving):
        return SCALARS["double"]
    if pa.types.is_integer(held) and pa.types.is_integer(arriving):
        return held if held.bit_width > arriving.bit_width else arriving
    if is_exact(held) and is_exact(arriving):
        whole, scale = map(max, room(held), room(arriving))
        if whole + scale <= MAX_DIGITS:
            return pa.decimal128(whole + scale, scale)
    raise _Unmergeable


def differ_in_json(held: pa.DataType, arriving: pa.DataType) -> bool:
    """Whether some part is json in one of them, and has another type in the other."""
    if pa.types.is_struct(held) and pa.types.is_struct(arriving):
        parts = {field.name.lower(): field.type for field in arriving}
        return any(differ_in_json(field.type, parts.get(field.name.lower(), pa.null())) for field in held)
    if pa.types.is_list(held) and pa.types.is_list(arriving):
        return differ_in_json(held.value_type, arriving.value_type)
    return bool((held == JSON) != (arriving == JSON) and arriving not in (pa.null(), pa.struct([])))


def is_exact(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_integer(arrow) or pa.types.is_decimal(arrow))


def storable(arrow: pa.DataType) -> pa.DataType:
    """A type that a table can store: leaves that never had a value become text, and structs without fields json."""
    if pa.types.is_struct(arrow):
        return pa.struct([(field.name, storable(field.type)) for field in arrow]) if arrow.num_fields else JSON
    if pa.types.is_map(arrow):
        return pa.map_(storable(arrow.key_type), storable(arrow.item_type))
    if pa.types.is_list(arrow):
        return pa.list_(storable(arrow.value_type))
    return pa.string() if pa.types.is_null(arrow) else arrow


def widen(array: pa.Array, arrow: pa.DataType) -> pa.Array:
    """Cast the array to a type that is known to hold every value."""
    if array.type == arrow:
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), arrow)
    if arrow == JSON:
        return to_json(array)
    if pa.types.is_struct(arrow):
        children = dict(zip((name.lower() for name in array.type.names), array.flatten(), strict=True))
        fields = [widen(children.get(field.name.lower(), pa.nulls(len(array))), field.type) for field in arrow]
        return pa.StructArray.from_arrays(fields, fields=list(arrow), mask=nulls_of(array))
    if pa.types.is_map(arrow):
        offsets, entries = items_of(array)
        keys, values = entries.flatten()
        return map_like(array, offsets, widen(keys, arrow.key_type), widen(values, arrow.item_type))
    if pa.types.is_list(arrow):
        offsets, items = items_of(array)
        return pa.ListArray.from_arrays(offsets, widen(items, arrow.value_type), mask=nulls_of(array))
    if pa.types.is_integer(array.type) and pa.types.is_decimal(arrow):
        array = array.cast(pa.decimal128(19, 0))  # Arrow goes by the width of the integer type, not by the values
    return array.cast(arrow)

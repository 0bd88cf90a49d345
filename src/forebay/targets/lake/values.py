"""Between the types of a contract and the types that a lake stores, without loss."""

from __future__ import annotations

import uuid
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types as kind

from forebay.errors import BadFile

FIELD_ID = b"PARQUET:field_id"


def is_list(arrow: pa.DataType) -> bool:
    return bool(kind.is_list(arrow) or kind.is_large_list(arrow) or kind.is_fixed_size_list(arrow))


def with_leaves(arrow: pa.DataType, leaf: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The same nested type, with `leaf` applied to each scalar type in it."""
    if kind.is_map(arrow):
        return pa.map_(with_leaves(arrow.key_type, leaf), with_leaves(arrow.item_type, leaf))
    if is_list(arrow):
        return pa.list_(with_leaves(arrow.value_type, leaf))
    if kind.is_struct(arrow):
        return pa.struct([(field.name, with_leaves(field.type, leaf)) for field in arrow])
    return leaf(arrow)


def contract_leaf(stored: pa.DataType) -> pa.DataType:
    """What stands in a contract for a scalar of someone else's table."""
    if kind.is_large_string(stored) or kind.is_null(stored) or stored == pa.uuid():
        return pa.string()
    if kind.is_large_binary(stored) or kind.is_fixed_size_binary(stored):
        return pa.binary()
    if kind.is_timestamp(stored):
        return pa.timestamp("us", stored.tz and "UTC")
    return pa.int16() if kind.is_int8(stored) else stored


def grows(old: pa.DataType, new: pa.DataType, promotes: Callable[[pa.DataType, pa.DataType], bool]) -> bool:
    """Whether files that were written as `old` can be read as `new`."""
    if kind.is_map(old) and kind.is_map(new):
        return grows(old.key_type, new.key_type, lambda *_: False) and grows(old.item_type, new.item_type, promotes)
    if is_list(old) and is_list(new):
        return grows(old.value_type, new.value_type, promotes)
    if kind.is_struct(old) and kind.is_struct(new):
        return all(field.name in new.names and grows(field.type, new[field.name].type, promotes) for field in old)
    plain = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    if kind.is_large_string(old) or kind.is_large_binary(old):
        old = plain[old]
    return bool(old == new) or promotes(old, new)


def position(field: pa.Field, among: pa.Schema | pa.StructType) -> int:
    """Where `field` is, or -1. Field ids decide when both sides have them, since Iceberg renames only in metadata."""
    named: int = among.get_field_index(field.name)
    wanted = _id(field)
    if wanted is None or not len(among) or _id(among[0]) is None or (named >= 0 and _id(among[named]) == wanted):
        return named
    return next((index for index, other in enumerate(among) if _id(other) == wanted), -1)


def _id(field: pa.Field) -> bytes | None:
    found: bytes | None = (field.metadata or {}).get(FIELD_ID)
    return found


def convert(batch: pa.RecordBatch, schema: pa.Schema, widen: bool = False) -> pa.RecordBatch:
    """`batch` with the columns of `schema`, NULL where it lacks one. Raises BadFile for a value that does not fit.

    Text is taken to be JSON already, unless `widen` is set: then it is a value, and gets quotes.
    """
    arrays, fields = [], batch.schema
    for field in schema:
        index = position(field, fields)
        try:
            arrays.append(_convert(batch[index], field.type, widen) if index >= 0 else pa.nulls(len(batch), field.type))
        except (ValueError, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            cause = f"A value does not fit the table's type, {field.type}: {str(error).rstrip('.')}."
            raise BadFile(cause, column=field.name) from None
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _convert(array: pa.Array, to: pa.DataType, widen: bool) -> pa.Array:
    if array.type.equals(to, check_metadata=True):
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), to)
    if kind.is_dictionary(array.type):
        return _convert(array.dictionary_decode(), to, widen)
    if isinstance(to, pa.JsonType):
        return pa.ExtensionArray.from_storage(to, (_as_json(array) if widen else array).cast(pa.string()))
    if kind.is_nested(to):
        return _convert_nested(array, to, widen)
    return _convert_scalars(array, to)


def _convert_nested(array: pa.Array, to: pa.DataType, widen: bool) -> pa.Array:
    if kind.is_fixed_size_list(array.type):
        array = array.cast(pa.list_(array.type.value_type))
    if array.offset:  # Arrow takes no null mask with the offsets of a slice.
        array = pa.concat_arrays([array])
    nulls = array.is_null() if array.null_count else None
    if kind.is_struct(to):
        places = [position(field, array.type) for field in to]
        children = [
            _convert(array.field(place), field.type, widen) if place >= 0 else pa.nulls(len(array), field.type)
            for place, field in zip(places, to, strict=True)
        ]
        return pa.StructArray.from_arrays(children, fields=list(to), mask=nulls)
    values = array.values.slice(0, array.offsets[-1].as_py())
    if kind.is_map(to):
        keys, items = _convert(values.field(0), to.key_type, widen), _convert(values.field(1), to.item_type, widen)
        return pa.MapArray.from_arrays(array.offsets, keys, items, to, mask=nulls)
    lists, offset = (pa.LargeListArray, pa.int64()) if kind.is_large_list(to) else (pa.ListArray, pa.int32())
    return lists.from_arrays(array.offsets.cast(offset), _convert(values, to.value_type, widen), to, mask=nulls)


def _convert_scalars(array: pa.Array, to: pa.DataType) -> pa.Array:
    if to == pa.uuid() and kind.is_string(array.type):
        return pa.array([None if text is None else uuid.UUID(text).bytes for text in array.to_pylist()], to)
    if array.type == pa.uuid() and (kind.is_string(to) or kind.is_large_string(to)):
        return pa.array([value and str(value) for value in array.to_pylist()], to)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if kind.is_time(to) and not kind.is_time(array.type):  # Arrow parses no time without a date.
        array = pc.binary_join_element_wise("1970-01-01", array.cast(pa.string()), " ").cast(pa.timestamp("us"))
    if kind.is_decimal(to) and kind.is_integer(array.type):  # Arrow would judge by the type, not by the values.
        array = array.cast(pa.decimal128(20, 0))
    return array.cast(to)


def _as_json(array: pa.Array) -> pa.Array:
    from forebay.targets.lake.query import connect

    with connect() as engine:
        written = engine.from_arrow(pa.table({"value": array})).project("to_json(value)::VARCHAR").to_arrow_table()
    return written[0].combine_chunks()

"""Decode Avro records into batches."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import fastavro
import pyarrow as pa
from fastavro import _read_py

from forebay.errors import BadFile
from forebay.formats.avro.container import Container
from forebay.formats.avro.schema import AvroShape, Schema
from forebay.formats.faults import blaming_content, past_limit
from forebay.formats.values import numbered, own_batch
from forebay.model import Batch
from forebay.model.options import Limits, MiB

_BATCH_BYTES = 2 * MiB
_EXPANDED_BYTES = 16 * MiB
_BATCH_ROWS = 32_768
_EMPTY_ITEM_BYTES = 64  # What an item without bytes counts for, against limits.record_bytes


class _CountingBlock(io.BytesIO):
    """A block whose `tell` also counts the items that take no room. See `Schema._counted`."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        super().__init__(data)
        self._limits, self._extra, self._extra_before = limits, 0, 0

    def read(self, size: int | None = -1, /) -> bytes:
        if size == 0:
            self._extra += _EMPTY_ITEM_BYTES
            if self._extra - self._extra_before > self._limits.record_bytes:
                raise past_limit(self._limits, "record_bytes")
        return super().read(size)

    def tell(self) -> int:
        """Called after each record."""
        self._extra_before = self._extra
        return super().tell() + self._extra


def columns_of(root: AvroShape) -> dict[str, AvroShape]:
    return root.fields if root.is_record and root.fields else {"value": root}


def read_batches(container: Container, schema: Schema, limits: Limits) -> Iterator[Batch]:
    wire = fastavro.parse_schema(schema.root.wire)
    # The compiled decoder would overflow the stack on a long chain, where the Python one raises.
    decode: Any = _read_py.schemaless_reader if schema.is_recursive else fastavro.schemaless_reader
    # One byte in the file may stand for the longest symbol.
    most_bytes = min(_BATCH_BYTES, _EXPANDED_BYTES // (schema.longest_symbol + 1))
    records: list[Any] = []
    first, size = 1, 0
    for count, data in container.blocks():
        block, start = _CountingBlock(data, limits) if schema.has_counted_items else io.BytesIO(data), 0
        for _ in range(count):
            try:
                records.append(decode(block, wire))
            except RecursionError:
                raise BadFile("The record is nested too deeply to be read.", first + len(records)) from None
            except Exception:
                with blaming_content("Avro record", first + len(records)):
                    raise
            length = block.tell() - start
            if length > limits.record_bytes:
                raise past_limit(limits, "record_bytes", first + len(records) - 1)
            start, size = start + length, size + length
            if size >= most_bytes or len(records) >= _BATCH_ROWS:
                yield _batch(schema.root, records, first)
                records, first, size = [], first + len(records), 0
        if block.read(1):
            raise ValueError("a block holds more than the records that it states")
    if records or first == 1:
        yield _batch(schema.root, records, first)


def _batch(root: AvroShape, records: list[Any], first: int) -> Batch:
    shapes, columns = columns_of(root), []
    for name, shape in shapes.items():
        values = records if shape is root else [record and record[name] for record in records]
        try:
            columns.append(_column(shape, values))
        except (pa.ArrowInvalid, RecursionError) as error:
            line = next((first + at for at, value in enumerate(values) if not _fits(shape, value)), None)
            raise BadFile(f"The value does not fit the column's own type ({error}).", line, name) from error
    return Batch(own_batch(list(shapes), columns, len(records)), numbered(first, len(records)))


def _column(shape: AvroShape, values: list[Any]) -> pa.Array:
    stored = _storage(shape.arrow)
    column = pa.array([shape.prepared(value) for value in values] if shape.convert else values, stored)
    column.validate(full=True)
    return column if stored == shape.arrow else column.cast(shape.arrow)


def _fits(shape: AvroShape, value: Any) -> bool:
    try:
        _column(shape, [value])
    except (pa.ArrowInvalid, RecursionError):
        return False
    return True


def _storage(kind: pa.DataType) -> pa.DataType:
    """The type with text for JSON, which Arrow cannot build from Python inside a nested value."""
    if pa.types.is_struct(kind):
        return pa.struct({field.name: _storage(field.type) for field in kind})
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _storage(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_storage(kind.value_type))
    return pa.string() if isinstance(kind, pa.JsonType) else kind

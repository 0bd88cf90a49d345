"""Iceberg schemas: the one that a commit needs, and the one that a rollback goes back to."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import pyarrow as pa
from pyiceberg import types
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table.sorting import SortField, SortOrder
from pyiceberg.types import IcebergType, NestedField

from forebay.errors import BadFile, Misconfigured
from forebay.targets.lake.table import TableLayout

_SCALARS: dict[pa.DataType, IcebergType] = {
    pa.string(): types.StringType(),
    pa.int32(): types.IntegerType(),
    pa.int64(): types.LongType(),
    pa.float32(): types.FloatType(),
    pa.float64(): types.DoubleType(),
    pa.bool_(): types.BooleanType(),
    pa.date32(): types.DateType(),
    pa.time64("us"): types.TimeType(),
    pa.timestamp("us"): types.TimestampType(),
    pa.timestamp("us", "UTC"): types.TimestamptzType(),
    pa.binary(): types.BinaryType(),
}


def evolve(old: Schema, stored: pa.Schema, last_id: int, specs: list[PartitionSpec], layout: TableLayout) -> Schema:
    """`stored` is `old` in Arrow's types. A column whose files are written again gets a new id, as Iceberg demands."""
    ids, earlier = count(last_id + 1), {field.name: field for field in old.fields}
    sources = {field.source_id for spec in specs for field in spec.fields}
    fields = []
    for field in layout.schema:
        before = earlier.get(layout.origins.get(field.name, ""))
        if before is None:
            fields.append(NestedField(next(ids), field.name, _type(field.type, None, ids), required=False))
            continue
        number, kind = before.field_id, before.field_type
        if field.name in layout.retyped:
            kind = _type(field.type, None, ids)
            if number in sources:
                _check_partitions(before, kind, specs)
            else:
                number = next(ids)
        elif field.type != stored.field(before.name).type:
            kind = _type(field.type, kind, ids)
        changes: dict[str, object] = {"field_id": number, "name": field.name, "field_type": kind}
        if field.name in layout.retyped:  # Its defaults are values of the old type.
            changes |= {"initial_default": None, "write_default": None}
        fields.append(before.model_copy(update=changes))
    schema = Schema(*fields)
    if lost := sources.intersection(old.field_ids) - schema.field_ids:
        name = old.find_column_name(min(lost))
        raise Misconfigured(f'The table is partitioned by "{name}", so that column cannot be removed or rebuilt.')
    renamed = {before: name for name, before in layout.origins.items()}
    names = [renamed.get(name, name) for name in old.identifier_field_names()]
    keys = [schema.find_field(name).field_id for name in names if name in schema.column_names]
    return Schema(*fields, identifier_field_ids=sorted(keys))


def _check_partitions(field: NestedField, kind: IcebergType, specs: list[PartitionSpec]) -> None:
    """A partition's source must keep its id. A day, month or year is the same of a date as of its timestamp."""
    transforms = {str(part.transform) for spec in specs for part in spec.fields_by_source_id(field.field_id)}
    if (field.field_type, kind) != (types.DateType(), types.TimestampType()) or transforms - {"day", "month", "year"}:
        cause = (
            f"The table is partitioned by this column, so Iceberg cannot change it from {field.field_type} to {kind}."
        )
        raise BadFile(cause, column=field.name)


def _type(arrow: pa.DataType, old: IcebergType | None, ids: Iterator[int]) -> IcebergType:
    """Nested fields that `old` has too keep their ids."""

    def child(name: str, inner: pa.DataType, before: NestedField | None) -> NestedField:
        if before is None:
            return NestedField(next(ids), name, _type(inner, None, ids), required=False)
        kind = _type(inner, before.field_type, ids)
        return NestedField(before.field_id, name, kind, required=before.required, doc=before.doc)

    if pa.types.is_map(arrow):
        key = child("key", arrow.key_type, old.key_field if isinstance(old, types.MapType) else None)
        value = child("value", arrow.item_type, old.value_field if isinstance(old, types.MapType) else None)
        return types.MapType(key.field_id, key.field_type, value.field_id, value.field_type, value.required)
    if pa.types.is_list(arrow):
        item = child("element", arrow.value_type, old.element_field if isinstance(old, types.ListType) else None)
        return types.ListType(item.field_id, item.field_type, item.required)
    if pa.types.is_struct(arrow):
        known = {field.name: field for field in old.fields} if isinstance(old, types.StructType) else {}
        return types.StructType(*(child(field.name, field.type, known.get(field.name)) for field in arrow))
    return types.DecimalType(arrow.precision, arrow.scale) if pa.types.is_decimal(arrow) else _SCALARS[arrow]


def resorted(order: SortOrder, old: Schema, new: Schema, layout: TableLayout) -> list[SortField]:
    """The sort order's fields under the new ids of rebuilt columns. It ends at the first that can no longer serve."""
    renamed = {before: name for name, before in layout.origins.items()}
    fields = []
    for field in order.fields:
        name = new.find_column_name(field.source_id) or renamed.get(old.find_column_name(field.source_id) or "")
        if not name or not field.transform.can_transform(new.find_type(name)):
            break
        fields.append(field.model_copy(update={"source_id": new.find_field(name).field_id}))
    return fields


def rolled_back(current: Schema, then: Schema) -> Schema:
    """The schema to use after a rollback.

    Iceberg keeps the newer one, in which every rebuilt column would read NULL.
    """
    earlier, alive = {field.name: field for field in then.fields}, {field.field_id for field in current.fields}
    gone = {name: field for name, field in earlier.items() if field.field_id not in alive}
    fields = [field if field.field_id in then.field_ids else gone.pop(field.name, field) for field in current.fields]
    names = {field.name for field in fields}
    return Schema(*fields, *(field for name, field in gone.items() if name not in names))

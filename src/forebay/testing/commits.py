"""Builds commits for tests of a target, as the engine would."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from forebay.keyed.target import KeyedTarget
from forebay.model import Column, Contract, Head, Receipt
from forebay.model.types import table_schema, to_arrow
from forebay.schema.nulls import with_nulls
from forebay.targets.target import Commit, Target

Values = Mapping[str, Sequence[Any]]


def contract_of(types: Mapping[str, str]) -> Contract:
    return Contract(tuple(Column(name, kind) for name, kind in types.items()))


def array_of(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Like `pa.array`, and JSON is given as text."""
    return pa.array(values, _plain(kind)).cast(kind)


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _plain(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(kind.key_type, _plain(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_plain(kind.value_type))
    return pa.string() if kind == to_arrow("json") else kind


def prepare(target: Target, table: str, values: Values, contract: Contract | None = None, **changes: Any) -> Commit:
    """The next commit, of one file that holds `values`. The contract stays, or for a new table is one `id`."""
    expect, before = target.read(table)
    contract = contract or before or contract_of({"id": "bigint"})
    head = Head(expect.incarnation or uuid.uuid4().hex, expect.seq + 1, uuid.uuid4().hex)
    count, path = max(map(len, values.values()), default=0), f"{head.seq}.csv"
    cells = {"_file": [path] * count, "_line": range(2, count + 2), "_load": [head.seq] * count, **values}
    schema = table_schema(with_nulls(contract) if isinstance(target, KeyedTarget) else contract)
    arrays = [array_of(cells.get(field.name, [None] * count), field.type) for field in schema]
    batch = pa.RecordBatch.from_arrays(arrays, schema=schema)
    receipt = Receipt(table, head.seq, head.token, "loaded", 1930000000.25, "p", "c", path, rows=count)
    receipt = replace(receipt, drops=tuple(changes.get("drops", ())), detail={"notes": ["it's \\ 100% ünï\0"]})

    def rows() -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(schema, [batch[:1], batch[:0], batch[1:]])

    return Commit(table, expect, head, before, contract, [receipt], rows if count else None, **changes)


def load(target: Target, table: str, values: Values, contract: Contract | None = None, **changes: Any) -> Commit:
    commit = prepare(target, table, values, contract, **changes)
    target.commit(commit)
    return commit


def stored(target: Target, table: str) -> dict[str, list[Any]]:
    """Each column's values in the order of loading, after any rows that forebay did not load."""
    rows = target.scan(table).read_all()
    ordered = sorted(rows.to_pylist(), key=lambda row: (row["_load"] or 0, row["_line"] or 0, repr(row)))
    return {name: [row[name] for row in ordered] for name in rows.schema.names}

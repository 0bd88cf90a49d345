"""Rows on their way into BigQuery: a Parquet file, loaded into a table that only one commit reads.

They then reach the user's table by DML, which unlike a load job does not count against its 1,500 changes a day.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from forebay.errors import BadFile
from forebay.model import Column
from forebay.model.types import table_schema, to_arrow
from forebay.targets.bigquery import column_types, ddl
from forebay.targets.bigquery.dialect import STAGE_PREFIX, label
from forebay.targets.bigquery.service import Service
from forebay.targets.bigquery.table_change import lacked_columns
from forebay.targets.by_key import key_columns
from forebay.targets.defaults import without_lacking
from forebay.targets.sql import nested
from forebay.targets.sql.cells import Cells
from forebay.targets.sql.claim_steps import Staged
from forebay.targets.sql.columns import with_lineage
from forebay.targets.sql.incoming import Incoming
from forebay.targets.sql.state import RECEIPTS, receipt_columns, receipt_rows
from forebay.targets.target import Commit

_INLINE_RECEIPTS, _INLINE_BYTES = 20, 50_000  # More go through a load job, as a script is at most 1 MB.
_ROW_GROUP_BYTES = 32 << 20  # Google asks for row groups of 16 MiB or more.


@contextmanager
def staged(service: Service, commit: Commit, incoming: Incoming) -> Iterator[Staged]:
    def load(columns: Sequence[Column], batches: Iterable[pa.RecordBatch]) -> str | None:
        """Makes a table only if there are rows. Its columns are c0, c1..., as load jobs take plain names only."""
        # The same commit may be tried again after its first staging table is gone, and a job's id is good once.
        name = f"{STAGE_PREFIX}{label(commit.head.token)}_{os.urandom(4).hex()}"
        carried = [Column(f"c{n}", column_types.carried_as(column.type)) for n, column in enumerate(columns)]
        schema = pa.schema([(column.name, to_arrow(column.type)) for column in carried])
        with tempfile.TemporaryFile(prefix="forebay-") as file:
            if not _write((_carried(batch, columns, schema) for batch in batches), schema, file):
                return None
            clean_up.callback(service.unstage, name)
            service.stage(name, ddl.definitions(carried, service.is_collated), file)
        return service.dialect.source(name)

    with ExitStack() as clean_up:
        rows, receipts = load(*_rows_to_stage(commit, incoming)), receipt_rows(commit)
        many = len(receipts) > _INLINE_RECEIPTS or receipts.nbytes > _INLINE_BYTES
        source = (many and load(receipt_columns(), [receipts])) or _inline(service, receipts)
        values = [column_types.from_carried(column, f"c{n}") for n, column in enumerate(receipt_columns())]
        insert_receipts = ddl.insert(service.dialect.table(RECEIPTS), receipt_columns(), values, source)
        removes = None
        if commit.by_key and commit.by_key.removes and (keys := load(key_columns(commit), commit.by_key.removes())):
            named = (
                f"{column_types.from_carried(column, f'c{n}')} AS {ddl.name(column.name)}"
                for n, column in enumerate(key_columns(commit))
            )
            removes = f"(SELECT {', '.join(named)} FROM {keys})"
        yield Staged(rows, insert_receipts, removes)


def _inline(service: Service, batch: pa.RecordBatch) -> str:
    """A subquery with the same columns as a staging table of these rows."""
    arrays = (each.cast(pa.int64()) if pa.types.is_timestamp(each.type) else each for each in batch.columns)
    selects = (
        "SELECT " + ", ".join(f"{service.dialect.value(value)} AS c{n}" for n, value in enumerate(row))
        for row in zip(*(array.to_pylist() for array in arrays), strict=True)
    )
    return f"({' UNION ALL '.join(selects)})"


def _rows_to_stage(commit: Commit, incoming: Incoming) -> tuple[list[Column], Iterator[pa.RecordBatch]]:
    """The commit's columns and rows, and after them a flag for each of `lacked_columns`, set where a file lacks it."""
    columns, lacked = with_lineage(commit.contract), lacked_columns(commit)
    schema = table_schema(commit.contract)

    def flagged(batch: pa.RecordBatch) -> pa.RecordBatch:
        present = set(batch.schema.names)
        for column in columns:
            if column.name in present:
                Cells(incoming, batch, column).check_required()
        if not lacked:
            return batch
        arrays = [batch[field.name] if field.name in present else pa.nulls(len(batch), field.type) for field in schema]
        arrays += [pa.repeat(name not in present, len(batch)) for name in lacked]
        return pa.RecordBatch.from_arrays(arrays, [*schema.names, *[""] * len(lacked)])

    batches = map(flagged, without_lacking(incoming.batches([]), commit.lacking))
    return [*columns, *(Column("", "boolean") for _ in lacked)], batches


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: object) -> int:
    group: list[pa.RecordBatch] = []
    rows = size = 0
    with pq.ParquetWriter(file, schema, compression="snappy", data_page_version="1.0") as writer:
        for batch in batches:
            group.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
    return rows


def _carried(batch: pa.RecordBatch, columns: Sequence[Column], schema: pa.Schema) -> pa.RecordBatch:
    arrays = []
    for column, array, field in zip(columns, batch.columns, schema, strict=True):
        if (row := nested.first_far(array)) is not None:
            raise BadFile("BigQuery holds only the years 1 to 9999.", batch["_line"][row].as_py(), column.name)
        if not column_types.is_writable(column) and array.null_count < len(array):
            raise BadFile(
                f"forebay cannot write values of BigQuery's type {column.native}.",
                column=column.name,
                remedy="Load it into another column with schema.rename.",
            )
        if nested.is_json(array.type):
            array = nested.to_json(array)
        arrays.append(array.cast(field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)

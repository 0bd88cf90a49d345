"""Sends rows through COPY, in the format that the table's columns allow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from forebay.model import Column
from forebay.model.types import FILE_TYPE, from_arrow
from forebay.system.parallel import ordered_map
from forebay.targets.postgres import copy_binary
from forebay.targets.postgres.rounding import MONEY_MARK
from forebay.targets.sql import nested
from forebay.targets.sql.transactional import UnknownRowRefused

_COPY_ROWS = 16_384
# Arrow quotes every string and leaves NULL bare, which is just how COPY tells "" and \. from NULL and the end.
_CSV = pyarrow.csv.WriteOptions(include_header=False, batch_size=4096)
_DAYS_IN_400_YEARS = 146_097


def copy_into(
    connection: psycopg.Connection[Any], statement: str, rows: pa.RecordBatchReader, columns: Mapping[str, Column]
) -> None:
    """COPY the rows in binary format, or as CSV if the table has types that the server must read from text."""
    binary = all(_is_exactly(field.type, columns[field.name]) for field in rows.schema)
    money = [name for name in rows.schema.names if columns[name].native == "money"]
    [(mark,)] = connection.execute(f"SELECT {MONEY_MARK}".encode()) if money else [("",)]
    sent = 0

    def pieces() -> Iterator[pa.RecordBatch]:
        nonlocal sent
        for batch in rows:
            sent += len(batch)
            for name in money:  # Where the locale has a decimal comma, the server would read 1.50 as 150.
                spelt = pc.replace_substring(batch[name].cast(pa.string()), ".", mark)
                batch = batch.set_column(batch.schema.get_field_index(name), name, spelt)
            yield from (batch[at : at + _COPY_ROWS] for at in range(0, len(batch), _COPY_ROWS))

    cursor = connection.cursor()
    with cursor.copy(f"{statement} (FORMAT {'binary' if binary else 'csv'})".encode()) as copy:
        copy.write(copy_binary.HEADER if binary else b"")
        for data in ordered_map(copy_binary.to_binary if binary else _to_csv, pieces()):
            copy.write(data)
        copy.write(copy_binary.TRAILER if binary else b"")
    if cursor.rowcount != sent:
        raise UnknownRowRefused(
            "A trigger of the table dropped or diverted a row.",
            remedy="Have it keep every row. For partitions, use PARTITION BY.",
        )


def _is_exactly(arrow: pa.DataType, column: Column) -> bool:
    if column.native:
        return False
    return column.type == ("text" if arrow == FILE_TYPE else "json" if nested.is_json(arrow) else from_arrow(arrow))


def _to_csv(batch: pa.RecordBatch) -> memoryview:
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.record_batch([*map(_writable, batch.columns)], batch.schema.names), sink, _CSV)
    return memoryview(sink.getvalue()).cast("B")


def _writable(array: pa.Array) -> pa.Array:
    if nested.is_json(array.type):
        return nested.to_json(array)
    if array.type == pa.binary():
        return pa.array([None if value is None else "\\x" + value.hex() for value in array.to_pylist()], pa.string())
    if nested.first_far(array) is not None:
        return _far_dates(array)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        return array.view(pa.timestamp("us"))  # The session is in UTC, and Arrow is slow to write a zone.
    return array


def _far_dates(array: pa.Array) -> pa.Array:
    """PostgreSQL has no year 0 or below, but years BC; and Arrow cannot write a year above 32767."""
    whole_days = pa.types.is_date32(array.type)

    def spell(number: int) -> str:
        days, micros = (number, 0) if whole_days else divmod(number, 86_400_000_000)
        cycles, days = divmod(days, _DAYS_IN_400_YEARS)
        day = date(1970, 1, 1) + timedelta(days)
        year = day.year + 400 * cycles
        clock = "" if whole_days else f" {timedelta(microseconds=micros)}"
        return f"{year if year > 0 else 1 - year:04}-{day:%m-%d}{clock}{'' if year > 0 else ' BC'}"

    numbers = array.view(pa.int32() if whole_days else pa.int64()).to_pylist()
    return pa.array([None if number is None else spell(number) for number in numbers], pa.string())

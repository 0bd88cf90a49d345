"""A PostgreSQL query's rows as an Arrow stream, in bounded memory."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.types.string import TextLoader

from forebay.errors import Misconfigured
from forebay.model.types import SCALARS
from forebay.targets.sql import nested

_FETCH_ROWS = 10_000
_TYPES = {
    **{name: name for name in ("date", "time", "timestamp", "timestamptz", "json")},
    "int2": "smallint",
    "int4": "integer",
    "int8": "bigint",
    "float4": "float",
    "float8": "double",
    "bool": "boolean",
    "bytea": "binary",
    "jsonb": "json",
}
_NO_CURSOR = re.compile(r"\s*(explain|show)\b", re.IGNORECASE)


def stream(
    connection: psycopg.Connection[Any],
    begin: str,
    sql: str,
    schema: pa.Schema | None,
    translated: Callable[[], AbstractContextManager[None]],
) -> pa.RecordBatchReader:
    """Stream a query's rows. The stream takes ownership of `connection`.

    With `schema`, dates and timestamps may be selected as numbers from 1970.
    """
    for known in connection.adapters.types:
        connection.adapters.register_loader(known.array_oid, TextLoader)
        if known.name not in (*_TYPES, "numeric") or known.name.startswith("json"):
            connection.adapters.register_loader(known.oid, TextLoader)
    try:
        with translated():
            connection.execute(begin.encode())
            cursor = _execute(connection, sql)
            first = cursor.fetchmany(_FETCH_ROWS)
        shape = schema or _schema(cursor.description or [], first)
    except BaseException:
        connection.close()
        raise

    def batches(rows: list[Any]) -> Iterator[pa.RecordBatch]:
        try:
            while rows:
                yield _batch(rows, shape)
                with translated():
                    rows = cursor.fetchmany(_FETCH_ROWS) if len(rows) == _FETCH_ROWS else []
        finally:
            finish()

    def close() -> None:
        connection.close()
        cursor.close()

    unread = batches(first)
    finish = weakref.finalize(unread, close)
    if len(first) < _FETCH_ROWS:
        finish()  # Until it ends, the transaction keeps every commit from altering the table.
    return pa.RecordBatchReader.from_batches(shape, unread)


def _execute(connection: psycopg.Connection[Any], sql: str) -> psycopg.Cursor[Any]:
    """Either way the server takes one statement only, so none can end the read-only transaction."""
    if _NO_CURSOR.match(sql):
        connection.prepare_threshold = 0
        return connection.execute(sql.encode(), prepare=True)
    cursor = connection.cursor("forebay")
    try:
        try:
            return cursor.execute(sql.encode())
        except (psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported) as error:
            if _is_no_query(connection, sql, error):
                raise Misconfigured("A query must be one statement that only reads, such as SELECT.") from None
            raise
    except BaseException:
        connection.close()
        cursor.close()
        raise


def _is_no_query(connection: psycopg.Connection[Any], sql: str, error: psycopg.Error) -> bool:
    """A cursor is only for queries, so the server calls a well-formed DELETE a syntax error. It is parsed, not run."""
    if error.diag.source_function in ("exec_parse_message", "transformDeclareCursorStmt"):
        return True  # There are several statements, or a WITH that changes rows.
    connection.execute("ROLLBACK")
    parsed = connection.pgconn.prepare(b"", sql.encode())
    return parsed.error_field(psycopg.pq.DiagnosticField.SQLSTATE) not in (b"42601", b"0A000")


def _schema(description: Sequence[psycopg.Column], first: list[Any]) -> pa.Schema:
    fields = []
    for place, column in enumerate(description):
        known = psycopg.postgres.types.get(column.type_code)
        name = known.name if known and known.oid == column.type_code else ""
        kind = SCALARS[_TYPES.get(name, "text")]
        if name == "numeric" and column.precision and 0 <= (column.scale or 0) <= column.precision <= 38:
            kind = pa.decimal128(column.precision, column.scale or 0)
        elif name == "numeric" and len(first) < _FETCH_ROWS:
            kind = _number_type([row[place] for row in first if row[place] is not None])
        fields.append((column.name, kind))
    return pa.schema(fields)


def _number_type(numbers: Sequence[Decimal]) -> pa.DataType:
    """For a `numeric` without limits, as sum() gives: the decimal that holds all of `numbers`, or else text."""
    if not all(number.is_finite() for number in numbers):
        return pa.string()
    scale = max([0, *(-int(number.as_tuple().exponent) for number in numbers)])
    digits = max([1, *(number.adjusted() + 1 for number in numbers)]) + scale
    return pa.decimal128(38, scale) if digits <= 38 else pa.string()


def _batch(rows: Sequence[Sequence[Any]], schema: pa.Schema) -> pa.RecordBatch:
    arrays = []
    for values, field in zip(zip(*rows, strict=True), schema, strict=True):
        if field.type == pa.string():
            values = tuple(f"{value:f}" if isinstance(value, Decimal) else value for value in values)
        try:
            arrays.append((nested.from_json if nested.is_json(field.type) else pa.array)(values, field.type))
        except (ValueError, TypeError) as error:
            raise Misconfigured(
                f'Column "{field.name}" holds a value that is not a valid {field.type}: {error}'
            ) from error
    return pa.RecordBatch.from_arrays(arrays, schema=schema)

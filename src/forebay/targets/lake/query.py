"""SQL over a lake's tables, run by an in-memory DuckDB that can reach nothing else."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from forebay.errors import ForebayError, Misconfigured
from forebay.targets.lake.data_files import BATCH_ROWS

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Rows = tuple[pa.Schema, Callable[[], Iterator[pa.RecordBatch]]]


def connect() -> DuckDBPyConnection:
    import duckdb

    off = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")
    engine = duckdb.connect(config=dict.fromkeys(off, False))
    engine.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return engine


class Rescannable:
    """A table that a query may scan more than once, as a self-join does. A plain reader would be empty by then."""

    def __init__(self, rows: Rows, faults: list[ForebayError]) -> None:
        self._schema, self._scan = rows
        self._faults = faults

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._scan()
        except ForebayError as fault:  # DuckDB keeps only its text.
            self._faults.append(fault)
            raise


def run_query(sql: str, tables: Mapping[str, Callable[[], Rows | None]]) -> pa.RecordBatchReader:
    """Run a user's query. Only the tables whose names occur in `sql` are opened."""
    import duckdb

    faults: list[ForebayError] = []
    engine = connect()

    def explain(error: Exception) -> ForebayError:
        return faults[0] if faults else Misconfigured(str(error).split("\n\nLINE")[0].strip().replace("\n", " "))

    def batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise explain(error) from None
        finally:
            engine.close()

    try:
        statements = engine.extract_statements(sql)
        if len(statements) != 1 or statements[0].type not in (
            duckdb.StatementType.SELECT,
            duckdb.StatementType.EXPLAIN,
        ):
            raise Misconfigured("On a lake, `query` runs one statement, which only reads.")
        for name, open_table in tables.items():
            if _mentions(sql, name) and (rows := open_table()):
                engine.register(name, Rescannable(rows, faults))
                _add_to_schema(engine, name)
        engine.execute("SET enable_external_access = false; SET lock_configuration = true")
        reader = engine.sql(sql).to_arrow_reader(BATCH_ROWS)
    except BaseException as error:
        engine.close()
        if isinstance(error, duckdb.Error):
            raise explain(error) from None
        raise
    return pa.RecordBatchReader.from_batches(reader.schema, batches(reader))


def _add_to_schema(engine: DuckDBPyConnection, name: str) -> None:
    """Let the table "fin.payments" be written as `fin.payments` too."""
    schema, dot, table = name.rpartition(".")
    if dot:
        schema, table, name = ('"' + part.replace('"', '""') + '"' for part in (schema, table, name))
        engine.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE VIEW {schema}.{table} AS FROM {name}")


def _mentions(sql: str, table: str) -> bool:
    """SHOW TABLES and information_schema ask about them all."""
    return any(word in sql.lower() for word in (table.lower().rpartition(".")[2], "tables", "information_schema"))

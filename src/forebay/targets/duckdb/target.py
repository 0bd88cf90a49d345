"""A DuckDB file: its settings, target and session."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import duckdb
from pydantic import BaseModel, Field

from forebay.errors import ForebayError, Misconfigured, Transient
from forebay.model import Contract, Head
from forebay.targets.duckdb.database_file import CATALOG, shared
from forebay.targets.duckdb.dialect import DuckDBDialect, stored
from forebay.targets.duckdb.sizing import megabytes_for_closing, megabytes_for_deleting, megabytes_for_reading, plan_for
from forebay.targets.sql.columns import CatalogColumn
from forebay.targets.sql.transactional import MARK, TransactionalSession, TransactionalTarget, UnknownRowRefused
from forebay.targets.target import Commit
from forebay.text.units import Duration

if TYPE_CHECKING:
    import pyarrow as pa

_READS = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
_BATCH_ROWS = 32_768


class DuckDBSettings(BaseModel, extra="forbid"):
    url: str = Field(description="The database file: a path, `duckdb:///relative` or `duckdb:////absolute`.")
    busy_timeout: Duration = Field(120, description="How long each attempt waits while another program has the file.")
    memory_limit: str = Field(
        "1GB",
        pattern=r"(?i)^\d+(\.\d+)? ?[KMGT]i?B$",
        description="The most memory that DuckDB may use, such as `4GB`. Loading needs far less than large queries do.",
    )


class _OutOfMemory(Transient):
    pass


class DuckDBSession(TransactionalSession):
    dialect = DuckDBDialect("main")
    driver_errors = (duckdb.Error,)
    low_memory = True  # Whether a commit gets only the memory that `sizing` expects it to need
    _megabytes = 0  # That memory, for the commit under way
    _connection: duckdb.DuckDBPyConnection

    def __init__(self, settings: DuckDBSettings, folder: str) -> None:
        self._settings = settings
        self._path = os.path.join(folder, os.path.expanduser(re.sub(r"^duckdb:///?", "", settings.url)))
        self.file = shared(self._path)

    def close(self) -> None:
        self.file.release(self)

    def is_missing(self) -> bool:
        """Saves starting DuckDB for nothing. A file that merely cannot be looked at is not taken for a missing one."""
        try:
            os.stat(self._path)
        except FileNotFoundError:
            self.file.check_folder()
            return True
        except OSError:
            pass
        return False

    def stream(
        self, sql: str, schema: pa.Schema | None, keys: pa.Table | None = None, megabytes: int = 0
    ) -> pa.RecordBatchReader:
        """The query can read `keys` as `_forebay_keys`. With `megabytes`, DuckDB caches no more than that."""
        import pyarrow as pa

        from forebay.targets.sql.batches import conformed

        with self._connected(users_sql=schema is None) as connection:
            if not self.file.write_lock.locked():
                self._limit_memory(connection, megabytes)
            if keys is not None:
                connection.register("_forebay_keys", _ArrowStream(keys.to_reader()))
            statements = connection.extract_statements(sql)
            if len(statements) != 1 or statements[0].type not in _READS:
                raise Misconfigured("A query must be one statement that only reads, such as SELECT or DESCRIBE.")
            if schema is None:
                connection.execute("BEGIN TRANSACTION READ ONLY")
            rows = connection.sql(statements[0]).to_arrow_reader(_BATCH_ROWS)
            errors, classify = (duckdb.Error, OSError, pa.ArrowException), partial(self.classify, users_sql=not schema)
            return conformed(self.file.result(connection, rows), schema or rows.schema, errors, classify)

    @contextmanager
    def _connected(self, row_group: int = 0, users_sql: bool = False) -> Iterator[duckdb.DuckDBPyConnection]:
        settings, opened = self._settings, False
        try:
            with self.file.use(self, row_group, settings.busy_timeout, settings.memory_limit) as connection:
                opened = True
                yield connection
        except (duckdb.Error, OSError) as error:
            if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                self.file.discard()
            raise self.classify(error, users_sql and opened) from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._connected() as connection, connection:
            outer, self._connection = getattr(self, "_connection", connection), connection
            try:
                self.execute("BEGIN")
                yield
                self.execute("COMMIT")
            except BaseException:
                with suppress(duckdb.Error):
                    connection.interrupt()  # After Ctrl-C the statement would go on, and the rollback wait for it.
                    connection.rollback()
                raise
            finally:
                self._connection = outer

    @contextmanager
    def writing(self, commits: Sequence[Commit]) -> Iterator[None]:
        plan = plan_for(commits[0])
        with self.file.write_lock, self._connected(plan.row_group) as settings, settings:
            settings.execute(f"SET preserve_insertion_order = {plan.ordered}")
            self._megabytes = plan.megabytes if self.low_memory else 0
            self._limit_memory(settings, self._megabytes)
            self.file.closing_megabytes = megabytes_for_closing(commits[0]) or self.file.closing_megabytes
            try:
                with self.reading():  # A transaction can write whenever the file is open for writing.
                    yield
            finally:
                with suppress(duckdb.Error):
                    limit = self._settings.memory_limit
                    settings.execute(f"SET preserve_insertion_order = true; SET memory_limit = '{limit}'")

    def _limit_memory(self, connection: duckdb.DuckDBPyConnection, megabytes: int) -> None:
        """0 stands for the limit in the settings."""
        with suppress(duckdb.OutOfMemoryException):  # A query on another thread holds more than that.
            connection.execute(f"SET memory_limit = '{f'{megabytes}MB' if megabytes else self._settings.memory_limit}'")

    def classify(self, error: Exception, users_sql: bool = False) -> ForebayError:
        if users_sql:
            told = " ".join(str(error).partition("\n\nLINE ")[0].split())
            return (Transient if isinstance(error, duckdb.IOException | duckdb.FatalException) else Misconfigured)(told)
        cause = str(error).strip().partition("\n")[0]
        if isinstance(error, duckdb.ConstraintException | duckdb.DataError) or "constraint violat" in cause.lower():
            return UnknownRowRefused(f"The table refused a row: {self.cause(error)}.")
        # At COMMIT, a lack of memory comes as a TransactionException.
        if isinstance(error, duckdb.OutOfMemoryException) or re.search("failed to (pin|allocate)", cause):
            return _OutOfMemory(f"DuckDB ran out of memory on {self._path}. Raise memory_limit. ({cause})")
        wrong = duckdb.ProgrammingError | duckdb.DependencyException | duckdb.NotSupportedError
        if isinstance(error, wrong) or re.search("not a valid DuckDB|version number|Is a directory", cause):
            return Misconfigured(f"DuckDB cannot use {self._path}: {cause}")
        return Transient(f"DuckDB failed on {self._path}: {cause}")

    def execute(self, sql: str) -> list[Any]:
        return self._connection.execute(sql).fetchall()

    def insert(self, table: str, rows: pa.RecordBatchReader) -> None:
        names = ", ".join(map(self.dialect.name, rows.schema.names))
        with self.staged(table, rows) as staged:
            self.execute(f"INSERT INTO {self.dialect.table(table)} ({names}) FROM {staged}")

    @contextmanager
    def staged(self, table: str, rows: pa.RecordBatchReader) -> Iterator[str]:
        self._connection.register("_forebay_rows", _ArrowStream(rows))
        yield "temp.main._forebay_rows"

    def delete_by_key(self, commit: Commit, keys: pa.RecordBatchReader) -> None:
        if self._megabytes:
            [(rows,)] = self.execute(f"SELECT count(*) FROM {self.dialect.table(commit.table)}")
            self._megabytes += megabytes_for_deleting(rows)
            self._limit_memory(self._connection, self._megabytes)
        super().delete_by_key(commit, keys)

    def updates_in_place(self, commit: Commit) -> bool:
        """An update has DuckDB write each changed column again for a whole row group, so it is the last choice."""
        return commit.contract.adopted or any(column.has_default for column in commit.contract.columns)

    def create_schema(self, schema: str) -> None:
        self.execute(f"CREATE SCHEMA IF NOT EXISTS {CATALOG}.{self.dialect.name(schema)}")

    def marks(self, table: str | None) -> dict[str, str]:
        found = self.execute(
            f"SELECT schema_name, table_name, max(substr(comment, {len(MARK) + 1})) "
            f"FILTER (starts_with(comment, '{MARK}')) "
            f"FROM duckdb_columns() WHERE database_name = '{CATALOG}' GROUP BY 1, 2"
        )
        marks = {f"{schema}.{name}": mark for schema, name, mark in found}
        marks |= {name: mark for schema, name, mark in found if schema == self.dialect.schema and "." not in name}
        return {self.dialect.fold(name): mark or "" for name, mark in marks.items()}

    def columns(self, table: str) -> list[CatalogColumn]:
        schema, name = map(self.dialect.literal, self.dialect.split(table))
        found = self.execute(
            "SELECT column_name, data_type, is_nullable, column_default IS NOT NULL, is_generated "
            f"FROM duckdb_columns() WHERE database_name = '{CATALOG}' "
            f"AND lower(schema_name) = lower({schema}) AND lower(table_name) = lower({name}) ORDER BY column_index"
        )
        return [stored(self._connection, *each) for each in found]


class DuckDBTarget(TransactionalTarget):
    is_at_a_path = True
    recheck_seconds = None  # A look would have to wait for the programs that have the file open.
    schema = DuckDBSettings
    session = DuckDBSession
    _session: DuckDBSession

    def aside(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return self._session.file.aside()

    def heads(self) -> dict[str, Head]:
        return {} if self._session.is_missing() else super().heads()

    def read(self, table: str) -> tuple[Head, Contract | None]:
        return (Head(), None) if self._session.is_missing() else super().read(table)

    def rows_with(self, table: str, keys: pa.Table | None) -> pa.RecordBatchReader:
        select, schema = self._select(table, generated=False)
        if keys is not None:
            select += (
                f" SEMI JOIN temp.main._forebay_keys USING ({', '.join(map(self._dialect.name, keys.column_names))})"
            )
        return self._session.stream(select, schema, keys, megabytes_for_reading(len(schema), len(keys or ())))

    def commit_together(self, commits: Sequence[Commit]) -> None:
        """DuckDB keeps what it wrote in memory up to its limit, so a commit is first tried with a low one."""
        try:
            self._session.low_memory = True
            super().commit_together(commits)
        except _OutOfMemory:  # Very long values, say, or an index on an adopted table
            self._session.low_memory = False
            self._session.file.discard()  # Rows that a failed DELETE had reached stay locked until it is opened again.
            super().commit_together(commits)


class _ArrowStream:
    """Hides that it is pyarrow's reader, which DuckDB would put behind a dataset scanner that reads ahead unbounded."""

    def __init__(self, rows: pa.RecordBatchReader) -> None:
        self._rows = rows

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.__arrow_c_stream__(requested_schema)

"""The commit procedure for databases that can alter a table inside a transaction: it is all one transaction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from forebay.errors import BadFile, Misconfigured
from forebay.model import LINEAGE, Contract, Head
from forebay.targets.by_key import key_columns, without_updates
from forebay.targets.sql.columns import CatalogColumn, blame_the_file, with_lineage
from forebay.targets.sql.second_name import refuse_second_name
from forebay.targets.sql.session import Session
from forebay.targets.sql.state import (
    HEAD_COLUMNS,
    HEADS,
    RECEIPTS,
    CatalogState,
    HeadRow,
    TableState,
    receipt_columns,
    receipt_rows,
)
from forebay.targets.sql.target import SqlTarget
from forebay.targets.target import Commit

if TYPE_CHECKING:
    import pyarrow as pa

    from forebay.targets.sql.incoming import Incoming
    from forebay.targets.sql.refused_row import TrialCommit

MARK = "Lineage kept by forebay. Incarnation: "  # The comment on `_file`, `_line` and `_load`
_HEAD_NAMES = HeadRow._fields[:-1]  # There are no claims here.


class UnknownRowRefused(BadFile):
    """The database refused a row, and did not say which. `classify` gives this for a broken constraint."""


class _RollBack(Exception):
    pass


class TransactionalSession(Session):
    """A session whose `reading` is a transaction with one view of the data.

    Its methods run in that, or in `writing`.
    """

    def writing(self, commits: Sequence[Commit]) -> AbstractContextManager[object]:
        """Like `reading`, but the transaction commits at the end, and other writers of these tables wait meanwhile."""
        raise NotImplementedError

    def insert(self, table: str, rows: pa.RecordBatchReader) -> None:
        """Insert the rows. Columns are matched by name, and those that `rows` lacks get their defaults."""
        raise NotImplementedError

    def staged(self, table: str, rows: pa.RecordBatchReader) -> AbstractContextManager[str]:
        """Stage `rows`, which have some of the columns of `table`.

        Yields the SQL to put after FROM to read them once.
        """
        raise NotImplementedError

    def marks(self, table: str | None) -> dict[str, str]:
        """The value of `CatalogState.marks`.

        It must cover forebay's own tables and `table`. If that is None, it must cover every table that has a head.
        """
        raise NotImplementedError

    def create_schema(self, schema: str) -> None:
        """Create the schema, unless it exists."""
        raise NotImplementedError

    # The rest have defaults that suit a database without users, triggers or types of its own.

    def cause(self, error: Any) -> str:
        """The database's own words for one of `driver_errors`, on one line and with no full stop."""
        return str(error).strip().partition("\n")[0].rstrip(".")

    def create_own_tables(self) -> None:
        dialect = self.dialect
        self.create_schema(dialect.schema)
        for table, wanted in ((HEADS, HEAD_COLUMNS[:-1]), (RECEIPTS, receipt_columns())):
            self.execute(f"CREATE TABLE IF NOT EXISTS {dialect.table(table)} ({dialect.definitions(wanted)})")

    def schemas_with_heads(self) -> list[str]:
        return [self.dialect.schema] if HEADS in self.marks(HEADS) else []

    def mark(self, table: str, incarnation: str) -> None:
        mark = self.dialect.literal(MARK + incarnation)
        for column in LINEAGE[:3]:
            self.execute(f"COMMENT ON COLUMN {self.dialect.table(table)}.{column} IS {mark}")

    def delete_drops(self, commit: Commit) -> None:
        self.execute(self.dialect.delete_loads(commit.table, commit.drops))

    def delete_by_key(self, commit: Commit, keys: pa.RecordBatchReader) -> None:
        with self.staged(commit.table, keys) as staged:
            self.execute(self.dialect.delete_by_key(commit.table, key_columns(commit), staged))

    def update_by_key(self, commit: Commit, rows: pa.RecordBatchReader) -> None:
        with self.staged(commit.table, rows) as staged:
            self.execute(self._updating(commit, rows.schema.names, staged))

    def _updating(self, commit: Commit, given: Sequence[str], staged: str) -> str:
        """The statement of `update_by_key`. A changing column that is not `given` gets its default."""
        assert commit.by_key
        changing = commit.by_key.changing
        return self.dialect.update_by_key(commit.table, key_columns(commit), changing, staged, {*changing} - {*given})

    def updates_in_place(self, commit: Commit) -> bool:
        """False if rows are better removed and added again than updated."""
        return True

    def create_indexes(self, commit: Commit) -> None:
        """Create any indexes that the table should have.

        This is called last, so that the new rows are indexed in one pass.
        """

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        """Like `Target.check_rights`. It is called before a table is made or adopted, or gets another `_date`."""

    def check_values(self, commit: Commit, incoming: Incoming, stored: Sequence[CatalogColumn]) -> None:
        """Raises BadFile for a value that the table would take, but change."""

    def check_constraints_at_once(self) -> None:
        """Have every constraint checked after each statement, for the rest of the transaction."""

    def judges_rows_together(self, table: str) -> bool:
        """Whether a row that is refused alone may be accepted along with later ones."""
        return False


class TransactionalTarget(SqlTarget[TransactionalSession]):
    can_be_keyed = True

    def commit(self, commit: Commit) -> None:
        self.commit_together([commit])

    def commit_together(self, commits: Sequence[Commit]) -> None:
        from forebay.targets.sql.incoming import Incoming

        session, work = self._session, []
        for commit in commits:
            commit = commit if session.updates_in_place(commit) else without_updates(commit)
            work.append((commit, Incoming(commit)))
        commit, incoming = work[0]
        try:
            with ExitStack() as stack:
                for _, each in work:
                    stack.enter_context(each.own_errors_first())
                stack.enter_context(session.writing(commits))
                for commit, incoming in work:
                    self._apply(commit, incoming)
        except UnknownRowRefused as error:
            raise self._with_line(error, commit, incoming) from error.__cause__

    def drop_scratch_table(self, table: str) -> None:
        statements = self._dropping(table)
        with self._session.writing([_no_change(table)]):
            for statement in statements:
                self._session.execute(statement)

    def drop_unused_own_tables(self) -> None:
        session, own = self._session, [self._dialect.table(name) for name in self.own_tables()]
        with suppress(_RollBack), session.writing([_no_change(HEADS)]):
            for table in own:
                # This locks the table, so that no writer can add a row between the look and the drop.
                session.execute(f"ALTER TABLE {table} ADD COLUMN _forebay_closing BIGINT")
                if session.execute(f"SELECT 1 FROM {table} LIMIT 1"):
                    raise _RollBack
                session.execute(f"DROP TABLE {table}")

    def _apply(self, commit: Commit, incoming: Incoming) -> None:
        from forebay.targets.sql.incoming import as_runs

        session = self._session
        state, stored = self._prepare_table(commit)
        session.check_values(commit, incoming, stored)
        for rows in as_runs(incoming.updates(stored)):
            session.update_by_key(commit, rows)
        for rows in as_runs(incoming.batches(stored)):
            session.insert(commit.table, rows)
        if not state.marked or stored is not state.columns:
            session.mark(commit.table, commit.head.incarnation)
        self._write_head(commit, state)
        session.insert(RECEIPTS, next(as_runs([receipt_rows(commit)])))
        session.create_indexes(commit)

    def _snapshot(self, table: str | None) -> CatalogState:
        session, dialect, rows = self._session, self._dialect, []
        marks = session.marks(table)
        if HEADS in marks:
            chosen = "" if table is None else f" WHERE table_name = {dialect.literal(table)}"
            rows = session.execute(f"SELECT {', '.join(_HEAD_NAMES)} FROM {dialect.table(HEADS)}{chosen}")
        stored = session.columns(table) if table and dialect.fold(table) in marks else ()
        return CatalogState(marks, [HeadRow(*row) for row in rows], stored)

    def _prepare_table(self, commit: Commit) -> tuple[TableState, Sequence[CatalogColumn]]:
        """Do all that comes before the new rows. Returns how the table stood, and its columns now."""
        session, snapshot = self._session, self._snapshot(commit.table)
        state = self._state(commit.table, snapshot)
        self._check_expected(commit, state)
        if not (state.head.incarnation and state.contract and state.contract.date == commit.contract.date):
            session.check_rights(commit.table, commit.contract.date)
        if HEADS not in snapshot.marks or RECEIPTS not in snapshot.marks:
            session.create_own_tables()
        changed = self._create_or_alter(commit, state)
        if commit.drops and not commit.rewrite:
            session.delete_drops(commit)
        if commit.by_key and commit.by_key.removes:
            session.delete_by_key(commit, commit.by_key.removes())
        return state, session.columns(commit.table) if changed else state.columns

    def _create_or_alter(self, commit: Commit, state: TableState) -> bool:
        """Give the table the contract's columns. Returns whether that took a change."""
        session, dialect, table = self._session, self._dialect, self._dialect.table(commit.table)
        if state.contract is None:
            session.create_schema(dialect.split(commit.table)[0])
            session.execute(f"CREATE TABLE {table} ({dialect.definitions(with_lineage(commit.contract))})")
            return True
        if commit.rewrite:
            session.execute(f"TRUNCATE {table}")
        changes = self._alterations(commit, state)
        empty = {old.name for old, _ in changes.retyped} if commit.rewrite else state.empty_columns
        try:
            for clause in (clauses := dialect.alter_clauses(changes, empty)):
                session.execute(f"ALTER TABLE {table} {clause}")
        except session.driver_errors as error:
            if isinstance(session.classify(error), Misconfigured):
                blame_the_file(commit, changes, session.cause(error))
            raise
        return bool(clauses)

    def _write_head(self, commit: Commit, state: TableState) -> None:
        from forebay.targets.records import format_for

        execute, dialect = self._session.execute, self._dialect
        version = max(state.format, format_for(commit.contract, commit.receipts))
        row = HeadRow.of(commit.table, commit.head, commit.contract, version=version)
        values = {name: dialect.value(getattr(row, name)) for name in _HEAD_NAMES}
        heads, this = dialect.heads_table(commit.table), f"table_name = {values['table_name']}"
        if commit.expect.incarnation:
            changed = ", ".join(f"{name} = {value}" for name, value in values.items() if name != "table_name")
            execute(f"UPDATE {heads} SET {changed} WHERE {this}")
        else:
            execute(f"DELETE FROM {dialect.table(RECEIPTS)} WHERE {this}")
            execute(f"DELETE FROM {heads} WHERE {this}")
            execute(f"INSERT INTO {heads} ({', '.join(values)}) VALUES ({', '.join(values.values())})")

    def _with_line(self, error: UnknownRowRefused, commit: Commit, incoming: Incoming) -> BadFile:
        """The error with the refused row's line. Several files are not searched: the engine first finds the file."""
        from forebay.targets.sql import refused_row

        counts = [receipt.rows for receipt in commit.receipts if receipt.rows]
        if commit.rewrite or len(counts) != 1:
            return error
        found = refused_row.find(partial(self._trial, commit, incoming), counts[0])
        if not found and commit.by_key and commit.by_key.updates:
            found = refused_row.find(partial(self._trial, commit, incoming, updates=True), counts[0])
        if found and found[0].cause != error.cause:
            with self._session.reading():
                if self._session.judges_rows_together(commit.table):
                    return error  # The row that was found may only have been parted from those that it needs.
        return incoming.at_row(*found, 0) if found else error

    @contextmanager
    def _trial(self, commit: Commit, incoming: Incoming, updates: bool = False) -> Iterator[TrialCommit]:
        with incoming.own_errors_first(), suppress(_RollBack), self._session.writing([commit]):
            _, stored = self._prepare_table(commit)
            self._session.check_constraints_at_once()
            if updates:
                yield incoming.updates(stored), partial(self._session.update_by_key, commit)
            else:
                yield incoming.batches(stored), partial(self._session.insert, commit.table)
            raise _RollBack

    def _state(self, table: str, snapshot: CatalogState) -> TableState:
        state = super()._state(table, snapshot)
        refuse_second_name(self._session, table, state, snapshot.marks.get(self._dialect.fold(table)))
        return state


def _no_change(table: str) -> Commit:
    """Stands for a transaction on the table that adds no rows."""
    return Commit(table, Head(), Head(), None, Contract(()), [])

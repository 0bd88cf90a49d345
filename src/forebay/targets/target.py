"""The interface of every target."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from forebay.adapter import Adapter
from forebay.errors import Misconfigured
from forebay.model import Contract, Head, Receipt, Traits

if TYPE_CHECKING:
    import pyarrow as pa


class Stretch(NamedTuple):
    """A run of consecutive rows in a commit, and the columns with defaults that their files lack."""

    rows: int
    columns: frozenset[str]


class Reset(NamedTuple):
    """Rows to update as `ByKey.updates` does, except that `columns` are set to their defaults.

    Those columns are NULL in `rows`.
    """

    columns: frozenset[str]
    rows: Callable[[], pa.RecordBatchReader]


@dataclass(frozen=True)
class ByKey:
    """The stored rows that a commit removes or updates, found by their key. Apply this before adding the new rows.

    Keys are never NULL. Compare them exactly: use no collation, and count trailing spaces. If there are neither
    `removes` nor `updates`, this only names the key, so that the target can index it.
    """

    key: Sequence[str]
    removes: Callable[[], pa.RecordBatchReader] | None = None  # The keys whose rows are all to be deleted
    updates: Callable[[], pa.RecordBatchReader] | None = None  # Whole rows, to replace those with the same key
    changing: Sequence[str] = ()  # The only columns, lineage included, in which `updates` differ from the table
    resets: Sequence[Reset] = ()


@dataclass(frozen=True)
class Commit:
    """One atomic change to one table.

    Unless `rewrite` is set, `contract` differs from `before` only by added and widened columns. `_date` may be among
    them. An empty column can widen to any type, and an integer to a wider integer, a decimal or text. A float can widen
    to a double, a decimal to a wider one, and a date to a timestamp. A nested type can gain fields, get wider leaves or
    become json. `max_length` can be lifted.
    """

    table: str
    expect: Head
    head: Head  # Has a new incarnation when `expect` has none
    before: Contract | None  # The contract that `read` returned with `expect`. If None, create the table
    contract: Contract
    receipts: Sequence[Receipt]  # At least one, numbered from `expect.seq + 1` to `head.seq`
    # Returns a new reader of all the rows each time. They have the schema `types.table_schema(contract)`.
    rows: Callable[[], pa.RecordBatchReader] | None = None
    drops: Sequence[int] = ()  # Delete the stored rows with these values of `_load`, before adding `rows`
    rewrite: bool = False  # Replace all the stored rows with `rows`
    renames: Mapping[str, str] = field(default_factory=dict)  # Old name to new. Only with `rewrite`
    # All of `rows` in order, or nothing if no file lacks a column that `has_default`. Such a column is NULL in `rows`,
    # and is to get the table's default. A NULL anywhere else stays NULL.
    lacking: Sequence[Stretch] = ()
    size: int = 0  # The bytes that `rows` takes in Arrow, if known. A small file may hold very long rows
    by_key: ByKey | None = None  # Only for a target that `can_be_keyed`. Its receipts' numbers may then have gaps


class Target(Adapter):
    """A database or a lake, at `config["url"]`. It is the authority on what was loaded. One thread uses each instance.

    An outage or a full disk raises Transient, and the next call connects again. Stored data of a newer format than this
    release knows raises Misconfigured. Only `commit` creates or changes anything.
    """

    traits: ClassVar[Traits] = Traits()
    batch_bytes: ClassVar[int] = 256 << 20  # Commit once this much input has been read
    batch_seconds: ClassVar[float] = 10.0  # How long files that have been read may wait for more to join their commit
    # How often an idle `watch` reads the heads, to notice a restore. None if a look costs money or is in others' way
    recheck_seconds: ClassVar[float | None] = 3600.0
    has_schemas: ClassVar[bool] = False  # Whether the table `fin.payments` is `payments` in the schema `fin`
    can_be_keyed: ClassVar[bool] = False  # Whether `commit` applies `Commit.by_key`
    is_at_a_path: ClassVar[bool] = False  # Whether what follows `://` in its URL is a local path
    # The settings that, beside the URL, tell one such target from another. Ledgers store them, so keep their order.
    address_keys: ClassVar[tuple[str, ...]] = ("catalog", "endpoint", "namespace", "schema", "warehouse")

    @classmethod
    def storage(cls, url: str) -> str:
        """Where the target keeps its files, as a source would spell it, so that no source takes them for data."""
        kind, _, rest = url.partition("://")
        return f"{kind.partition('+')[2]}://{rest}" if "+" in kind else rest if cls.is_at_a_path and rest else url

    def heads(self) -> dict[str, Head]:
        """The head of every table that forebay wrote and that still exists."""
        raise NotImplementedError

    def read(self, table: str) -> tuple[Head, Contract | None]:
        """Return a table's head and contract, both as of the same moment.

        If there is no such table, return `Head()` and None. If someone else made the table, return its columns as a
        contract with `adopted` set, which later commits keep. Its head then has no incarnation, and its `seq` is the
        greatest `_load` in the table, or 0.
        """
        raise NotImplementedError

    def receipts(self, table: str, after: int) -> Iterator[Receipt]:
        """The receipts of the table's present incarnation with numbers above `after`, in order."""
        raise NotImplementedError

    def commit(self, commit: Commit) -> None:
        """Apply all of the commit or none of it: columns, dropped rows, new rows, receipts, contract and head.

        Raises Conflict if the head is no longer `commit.expect`. Raises BadFile if the table's own constraints refuse a
        row, with the row's line if all the rows come from one file. After Transient the outcome is unknown, so the
        caller reads the head before trying again.
        """
        raise NotImplementedError

    def commit_together(self, commits: Sequence[Commit]) -> None:
        """Apply commits to different tables: a keyed table's versions, the table itself, and its history.

        A target does so in one transaction if it can. Otherwise it applies them in order, and makes as sure as it can
        that no table will refuse a row before it applies the first. Raises what `commit` raises.
        """
        for commit in commits:
            self.commit(commit)

    def check_can_be_keyed(self) -> None:
        if not self.can_be_keyed:
            raise Misconfigured(
                "This target cannot keep a table by key or by snapshot. Choose another, or take `write` out to append."
            )

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        """Raises Misconfigured, with what the table's owner must do, if this user could not load into it.

        `date` is the type of the `_date` that the table is to have. A target that cannot tell does nothing.
        """

    def scan(self, table: str, limit: int | None = None) -> pa.RecordBatchReader:
        """The stored rows, in `types.table_schema` of the table's contract and in bounded memory."""
        raise NotImplementedError

    def rows_of(self, table: str, loads: Sequence[int]) -> pa.RecordBatchReader:
        """Like `scan`, but only the rows with one of these values of `_load`. This default reads the whole table.

        The caller may commit these rows again, so return NULL for a generated column, which accepts no value.
        """
        import pyarrow as pa
        import pyarrow.compute as pc

        rows, wanted = self.scan(table), pa.array(loads, pa.int64())
        batches = (batch.filter(pc.is_in(batch["_load"], wanted)) for batch in rows)
        return pa.RecordBatchReader.from_batches(rows.schema, batches)

    def rows_with(self, table: str, keys: pa.Table | None) -> pa.RecordBatchReader:
        """Like `rows_of`, but the rows that have one of these keys, or all rows if `keys` is None.

        It may return other rows too, and this default returns the whole table. `keys` has some of the table's columns,
        in their types, and no NULL.
        """
        return self.scan(table)

    def query(self, sql: str) -> pa.RecordBatchReader:
        """Run a user's SQL, read-only where the target can promise that. Raises Misconfigured if the SQL is wrong."""
        raise NotImplementedError

    def drop_scratch_table(self, table: str) -> None:
        """For `selftest`: remove a table that it made, with its head and receipts. One that is gone is no fault."""
        raise NotImplementedError

    def own_tables(self) -> list[str]:
        """For `selftest`: the tables for heads and receipts that exist now. The first commit makes them."""
        return []

    def drop_unused_own_tables(self) -> None:
        """For `selftest`: drop the tables of `own_tables`, if they are empty and no writer can be about to use them."""

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Let other programs use the target during the block. A target that has a lock must not take it meanwhile."""
        self.close()
        yield

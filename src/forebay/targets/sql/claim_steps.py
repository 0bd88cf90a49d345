"""The steps of a commit of the `claiming` procedure. Working them out does not reach the database."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forebay.targets.sql.columns import Alterations
from forebay.targets.sql.dialect import Dialect
from forebay.targets.sql.state import RECEIPTS, CatalogState, HeadRow, TableState
from forebay.targets.target import Commit


class StepGuard(NamedTuple):
    """A query that must give true, or an UPDATE that must change exactly one row. If not, the head has moved."""

    sql: str
    is_update: bool = False


# SQL, or a function of the session's own, such as one that streams rows from the client
Statement = str | Callable[[], None]
# Applies whole or not at all. After a failed guard, the session raises Retryable.
Transaction = list[Statement | StepGuard]


class Rehearsal(NamedTuple):
    """A transaction that is rolled back at its end. It finds the rows that a table would refuse."""

    transaction: Transaction


Step = Statement | Transaction | Rehearsal


@dataclass(frozen=True)
class Staged:
    """What `ClaimingSession.stage` hands to `plan_change`. A session may add fields of its own."""

    rows: str | None  # What to write after FROM to read the new rows, if the database holds any
    insert_receipts: Statement  # The statement that puts the receipts into their table
    removes: str | None = None  # Like `rows`, for `ByKey.removes`. Its columns have the key's names.


class TableChange(NamedTuple):
    """`ddl` makes the table or changes its columns, and marks it unless it is marked. It is empty if nothing changes.

    Where the table changes in place, `ddl` may only add and widen columns, and `insert` later applies `Commit.by_key`
    and adds the staged rows.

    With `builds`, one statement of `ddl` makes or replaces the table whole: with its rows, and with the commit's token
    for `CatalogState.built_by`. Any `insert` then goes with the claim.

    `prepare` runs before the claim, so it may do only what readers do not notice, such as filling a draft of the table.
    """

    ddl: Sequence[Statement]
    insert: Sequence[Statement] = ()
    builds: bool = False
    prepare: Sequence[Step] = ()


@dataclass(frozen=True)
class CommitAttempt:
    """One try at a commit, against the table as it was seen just before."""

    dialect: Dialect
    commit: Commit
    staged: Staged
    snapshot: CatalogState
    state: TableState
    changes: Alterations
    claim: str
    takes_turns: bool = False  # See `ClaimingSession`

    def steps(self, change: TableChange) -> tuple[list[Step], list[Step]]:
        """Two lists of steps: those that leave the head as it is, and those that complete the commit by moving it."""
        commit, seen, receipts = self.commit, self.snapshot.head_rows, self.staged.insert_receipts
        ddl, clear = [*self.snapshot.repairs, *change.ddl], self._clear_stale_receipts()
        rows = [*self._delete_rows(), *change.insert]
        done = [HeadRow.of(commit.table, commit.head, commit.contract)]
        if not ddl:
            return [*change.prepare], [[*self._move_head(seen, done), *rows, *clear, receipts]]
        claimed = [done[0]._replace(claim=self.claim)]
        if commit.expect.incarnation:
            claimed.append(HeadRow.of(commit.table, commit.expect, self.state.contract))
        take, release = self._move_head(seen, claimed), self._move_head(claimed, done)
        if change.builds:
            return [*change.prepare], [[*take, *clear, *change.insert, receipts], *ddl, release]
        return [*change.prepare, [*take, *clear], *ddl], [[*release, *rows, receipts]]

    @property
    def _this(self) -> str:
        return f"table_name = {self.dialect.literal(self.commit.table)}"

    def _move_head(self, old: Sequence[HeadRow], new: Sequence[HeadRow]) -> Transaction:
        """The start of a transaction that goes on only if the table's rows in the heads table are still `old`."""
        dialect, heads, this = self.dialect, self.dialect.heads_table(self.commit.table), self._this
        known = ", ".join(dialect.literal(row.token + row.claim) for row in old) or "''"
        still_there = f"COUNT(CASE WHEN CONCAT(token, claim) IN ({known}) THEN 1 END)"
        guard = StepGuard(f"SELECT COUNT(*) = {len(old)} AND {still_there} = {len(old)} FROM {heads} WHERE {this}")
        if len(old) == len(new) == 1 and not old[0].claim and not new[0].claim:
            values = ", ".join(f"{dialect.name(key)} = {dialect.value(each)}" for key, each in new[0]._asdict().items())
            update = f"UPDATE {heads} SET {values} WHERE {this} AND token = {dialect.literal(old[0].token)}"
            if self.takes_turns:
                return [guard, StepGuard(update, is_update=True)]
            # The usual commit takes one statement, since a database may limit how many a table takes in a second.
            alone = f"(SELECT COUNT(*) FROM {heads} WHERE {this}) = 1"
            return [StepGuard(f"{update} AND claim = '' AND {alone}", is_update=True)]
        values = ", ".join(f"({', '.join(map(dialect.value, row))})" for row in new)
        # Transactions that only insert never conflict, so every claim updates the row that is no table's.
        contend = [] if self.takes_turns else [f"UPDATE {heads} SET seq = seq + 1 WHERE table_name = ''"]
        return [
            *contend,
            guard,
            f"DELETE FROM {heads} WHERE {this}",
            f"INSERT INTO {heads} ({', '.join(map(dialect.name, HeadRow._fields))}) VALUES {values}",
        ]

    def _clear_stale_receipts(self) -> list[str]:
        """Delete those of an earlier incarnation, and those of a claim that came to nothing."""
        expect, seen = self.commit.expect, self.snapshot.head_rows
        if not seen or (expect.incarnation and not any(row.claim for row in seen)):
            return []
        stale = f"incarnation != {self.dialect.literal(expect.incarnation)} OR number > {expect.seq}"
        return [f"DELETE FROM {self.dialect.table(RECEIPTS)} WHERE {self._this} AND ({stale})"]

    def _delete_rows(self) -> list[str]:
        commit = self.commit
        if commit.rewrite:
            return [f"DELETE FROM {self.dialect.table(commit.table)} WHERE TRUE"]
        return [self.dialect.delete_loads(commit.table, commit.drops)] if commit.drops else []


def steps_together(planned: Sequence[tuple[CommitAttempt, TableChange]], rehearses: bool = False) -> list[Step]:
    """The steps of several commits to different tables, which take effect in order.

    Consecutive commits share a transaction, unless one builds its table, which cannot be rolled back. With `rehearses`,
    the commits after such a one are first tried and rolled back, so that none is refused once it is too late.
    """
    first: list[Step] = []
    counting: list[Step] = []
    shared: Transaction = []
    later: Transaction = []
    for attempt, change in planned:
        before, counts = attempt.steps(change)
        first += before
        if change.builds:
            counting += [shared, *counts]
            shared = []
            continue
        [transaction] = counts
        assert isinstance(transaction, list)
        shared += transaction
        later += transaction if counting and rehearses else []
    return [step for step in (*first, later and Rehearsal(later), *counting, shared) if step]

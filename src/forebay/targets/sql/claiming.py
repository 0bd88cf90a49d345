"""The commit procedure for databases that cannot alter a table inside a transaction: claim, alter, transact.

The new rows are staged first. Where no column changes, the commit is then one transaction. Any other commit first
claims the table: it adds a row to the heads table with the claim's id, and the head and contract that it is about to
commit. The next writer goes on only once that claim can do no more: it waits for it, or revokes it. A commit that
fails after its claim leaves one of three states, and readers understand each:

- Nothing changed.
- Columns were added or widened, and no value changed. The claim's contract describes those columns.
- The table was made or replaced, with its rows, in one statement. That statement marks it with the claim's token, and
  the claim wrote the receipts, so the commit counts as made.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import tenacity

from forebay.errors import Conflict, Transient
from forebay.targets.by_key import without_updates
from forebay.targets.sql.claim_steps import CommitAttempt, Staged, Step, TableChange, steps_together
from forebay.targets.sql.second_name import refuse_second_name
from forebay.targets.sql.session import Session
from forebay.targets.sql.state import HEADS, CatalogState, HeadRow, TableState
from forebay.targets.sql.target import SqlTarget
from forebay.targets.target import Commit
from forebay.text import redaction

if TYPE_CHECKING:
    from forebay.targets.sql.incoming import Incoming

# The comments on `_load` and `_line`, where a database keeps a table's marks in those
MARK, BUILT_BY = "Lineage kept by forebay. Incarnation: ", "Lineage kept by forebay. Built by commit: "


class Retryable(Transient):
    """A commit lost a race, or failed for a reason that soon passes. It is tried again with the same staged rows."""


class ClaimingSession(Session):
    retry_timeout: float  # How many seconds to wait for another writer, or to keep trying after Retryable
    takes_turns: ClassVar[bool] = False  # Whether a lock keeps a table's other writers out of each transaction of `run`
    rehearses: ClassVar[bool] = False  # Whether tables refuse rows that `stage` accepts, so that it takes a Rehearsal

    def catalog(self, table: str | None, with_heads: Iterable[str] = ()) -> CatalogState:
        """The state of the catalog, without head rows.

        It covers `table`. If that is None, it covers the dialect's schema and the tables in `with_heads`.
        """
        raise NotImplementedError

    def head_rows(self, table: str | None, catalog: CatalogState) -> list[HeadRow]:
        """The heads and claims of `table`, or of all tables if that is None."""
        raise NotImplementedError

    def stored_heads(self, table: str | None) -> list[HeadRow]:
        """`head_rows` for a database that keeps all heads in one table, if that exists."""
        dialect = self.dialect
        chosen = "table_name != ''" if table is None else f"table_name = {dialect.literal(table)}"
        names = ", ".join(map(dialect.name, HeadRow._fields))
        return [HeadRow(*row) for row in self.execute(f"SELECT {names} FROM {dialect.table(HEADS)} WHERE {chosen}")]

    def is_live(self, claim: str) -> bool:
        """Whether the `run` with this id may still execute a statement. If in doubt, return True.

        The default suits a session that holds a lock on the table throughout `stage`, or that can `revoke` a claim.
        """
        return False

    def revoke(self, table: str, claim: str) -> None:
        """Make sure that the `run` with this id, if it is still going, can no longer make or replace the table."""

    def create_own_tables(self, table: str) -> None:
        """Make whatever is missing of the schemas, the receipts table and `dialect.heads_table(table)`.

        The heads table has HEAD_COLUMNS. Without `takes_turns`, it starts with one row whose `table_name` is '', for
        claims to update.
        """
        raise NotImplementedError

    def adapted(self, commit: Commit) -> Commit:
        """Restate the commit in a form that `stage` supports. By default, updated rows are removed and added again."""
        return without_updates(commit)

    def stage(self, commit: Commit, incoming: Incoming) -> AbstractContextManager[Staged]:
        """Put the rows and receipts where SQL can read them, until the block ends.

        Raises BadFile for a value that the database would change.
        """
        raise NotImplementedError

    def plan_change(self, attempt: CommitAttempt) -> TableChange:
        """Choose the statements that change the table, or refuse the change.

        This may run queries, but not those statements.
        """
        raise NotImplementedError

    def run(self, claim: str, steps: Sequence[Step]) -> None:
        """Execute the steps in order and at most once, and stop at the first that fails."""
        raise NotImplementedError


class ClaimingTarget(SqlTarget[ClaimingSession]):
    can_be_keyed = True

    def commit(self, commit: Commit) -> None:
        self.commit_together([commit])

    def commit_together(self, commits: Sequence[Commit]) -> None:
        from forebay.targets.sql.incoming import Incoming

        session = self._session
        commits = [*map(session.adapted, commits)]
        work = [(commit, Incoming(commit)) for commit in commits]
        with ExitStack() as stack:
            for _, incoming in work:
                stack.enter_context(incoming.own_errors_first())
            stack.enter_context(session.translated())
            for attempt in self._attempts():
                with attempt, session.translated():
                    for commit in commits:
                        session.create_own_tables(commit.table)
            self._commit_staged([(each, stack.enter_context(session.stage(each, rows))) for each, rows in work])

    def drop_scratch_table(self, table: str) -> None:
        statements = self._dropping(table)
        with self._session.reading():
            self._session.run(new_claim(), statements)

    def _commit_staged(self, work: Sequence[tuple[Commit, Staged]]) -> None:
        session, turns = self._session, self._session.takes_turns
        begun: set[str] = set()  # The tables whose head an attempt has seen where its commit expects it
        for attempt in self._attempts():
            with attempt, session.translated():
                claim, planned = new_claim(), []
                for commit, staged in work:
                    presumed = self._presumed(commit) if attempt.retry_state.attempt_number == len(work) == 1 else None
                    snapshot = presumed or self._snapshot_without_rivals(commit.table)
                    state = self._state(commit.table, snapshot)
                    if commit.table in begun and state.head == commit.head:
                        continue  # The last attempt failed after the statement that counts.
                    self._check_expected(commit, state)
                    begun |= set() if presumed else {commit.table}
                    changes = self._alterations(commit, state)
                    one = CommitAttempt(self._dialect, commit, staged, snapshot, state, changes, claim, turns)
                    planned.append((one, self._plan(one)))
                if planned:
                    session.run(claim, steps_together(planned, rehearses=session.rehearses))

    def _snapshot_without_rivals(self, table: str) -> CatalogState:
        """A claim may build the table up to the moment when it is revoked, so the snapshot is taken after that."""
        revoked, snapshot = {""}, self._snapshot(table)
        while claims := {row.claim for row in snapshot.head_rows} - revoked:
            for claim in claims:
                self._session.revoke(table, claim)
            revoked, snapshot = revoked | claims, self._snapshot(table)
        return snapshot

    def _plan(self, attempt: CommitAttempt) -> TableChange:
        if attempt.commit.rewrite and attempt.snapshot.repairs:
            # The rewrite's rows were read without the values that the repairs bring in.
            self._session.run(attempt.claim, attempt.snapshot.repairs)
            raise Conflict(f'The columns of table "{attempt.commit.table}" were changed meanwhile.')
        return self._session.plan_change(attempt)

    def _state(self, table: str, snapshot: CatalogState) -> TableState:
        state = super()._state(table, snapshot)
        refuse_second_name(self._session, table, state, snapshot.marks.get(self._dialect.fold(table)))
        return state

    def _snapshot(self, table: str | None) -> CatalogState:
        """The heads are read between two looks at the catalog that agree, so that both are of one moment."""
        session = self._session
        deadline, catalog = time.monotonic() + session.retry_timeout, session.catalog(table)
        while True:
            rows = session.head_rows(table, catalog)
            claims = [row.claim for row in rows if row.claim and table]
            busy = any(map(session.is_live, claims))
            before, catalog = catalog, session.catalog(table, {row.table_name for row in rows})
            if not busy and before == catalog and (not claims or set(rows) == set(session.head_rows(table, catalog))):
                return replace(catalog, head_rows=sorted(rows, key=lambda row: row.claim))
            if time.monotonic() > deadline:
                where = redaction.without_credentials(self.config["url"])
                raise Transient(f"Another writer is still changing {table or 'tables'} in {where}.")
            time.sleep(0.5 if busy else 0)

    def _presumed(self, commit: Commit) -> CatalogState | None:
        """Saves reading the head where no column changes, since the transaction stops if it is not as expected."""
        if not commit.expect.incarnation or commit.before != commit.contract or commit.rewrite:
            return None
        catalog, dialect = self._session.catalog(commit.table), self._dialect
        mark = catalog.marks.get(dialect.fold(commit.table))
        if catalog.repairs or mark != dialect.mark_of(commit.expect.incarnation):
            return None
        return replace(catalog, head_rows=[HeadRow.of(commit.table, commit.expect, commit.before)])

    def _attempts(self) -> tenacity.Retrying:
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Retryable),
            wait=tenacity.wait_chain(tenacity.wait_none(), tenacity.wait_random_exponential(0.25, 20)),
            stop=tenacity.stop_after_delay(self._session.retry_timeout) & tenacity.stop_after_attempt(3),
            reraise=True,
        )


def new_claim() -> str:
    """An id that tells when it was made: forebay_SECONDS_RANDOM."""
    return f"forebay_{int(time.time())}_{os.urandom(8).hex()}"

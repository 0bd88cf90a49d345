"""A target, with the ledger kept in step. The target is the authority."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from forebay.engine.receipts.flat_names import refuse_to_split
from forebay.engine.receipts.ledger_sync import LedgerSync
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import cause_of, with_retries
from forebay.engine.workspace.workspace import Workspace, open_target
from forebay.errors import Conflict, Misconfigured, Transient
from forebay.model import Contract, Head, Keying, Receipt
from forebay.model.report import Report
from forebay.targets.target import Commit, Target

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")


class SyncedTable(NamedTuple):
    head: Head
    contract: Contract | None


def open_for_loads(workspace: Workspace, feed: Feed) -> Target:
    """The target whose rows are those of the loaded files. For a keyed table, these are its versions."""
    if not feed.settings.write.is_keyed:
        return open_target(feed)
    from forebay.keyed.target import KeyedTarget

    return KeyedTarget(open_target(feed), feed.name, feed.settings, feed.selector, workspace.scratch)


def catch_up(workspace: Workspace, feed: Feed, report: Report) -> bool:
    """Bring the ledger up to the target. False, with a problem in the report, if that cannot be reached."""
    try:
        with closing(SyncedTarget(workspace, feed, report)) as synced:
            synced.catch_up()
    except Transient as error:
        report.problem(cause_of(error))
        return False
    return True


class SyncedTarget:
    """One thread's view of one pipeline's target. Every method may raise Transient."""

    def __init__(self, workspace: Workspace, feed: Feed, report: Report) -> None:
        self._workspace, self._feed, self.report = workspace, feed, report
        self.ledger_sync = LedgerSync(workspace, feed, report)
        self.heads: Mapping[str, Head] = {}  # Replaced, and never changed in place
        self.landed: set[str] = set()  # The tokens of our commits that are known to have been applied
        self._has_caught_up = False
        self._tables: dict[str, SyncedTable] = {}
        self._in_doubt: dict[str, Commit] = {}

    @cached_property
    def target(self) -> Target:
        return open_for_loads(self._workspace, self._feed)

    def catch_up(self) -> None:
        """Read every head, and bring the ledger up to it."""
        with_retries(self._catch_up, self._feed.settings.attempts, self._feed.stop)

    def _catch_up(self) -> None:
        if not self._has_caught_up:
            self.ledger_sync.follow_move()
        if self._feed.rules.copies_only:
            return
        # The ledger first: read after the target, it could seem to be ahead of it.
        cursors, may_feed = self.ledger_sync.cursors(self._feed.target_id), self._feed.selector.may_feed
        last_receipts = self._workspace.ledger.last_receipts(self._feed.target_id)
        known = {*cursors, *last_receipts}
        heads = {table: head for table, head in self.target.heads().items() if may_feed(table) or table in known}
        for table in sorted({*known, *heads}):
            head = heads.get(table, Head())
            if head != self.heads.get(table, Head()):
                self._tables.pop(table, None)
                self._resolve_doubts(table, head)
            if not self.ledger_sync.follow(self.target, table, head, cursors.get(table), last_receipts.get(table)):
                self._catch_up()
                return
        self.heads, self._has_caught_up = heads, True

    def _resolve_doubts(self, table: str, head: Head) -> None:
        """A head that has moved may have been moved by a commit of ours whose reply was lost."""
        doubts = [c for c in self._in_doubt.values() if (c.table, c.head.incarnation) == (table, head.incarnation)]
        for receipt in self.target.receipts(table, min(c.expect.seq for c in doubts)) if doubts else ():
            if commit := self._in_doubt.pop(receipt.token, None):
                self._count(commit)

    def table(self, name: str) -> SyncedTable:
        """The head and contract to build the next commit on."""
        while name not in self._tables:
            head, contract = with_retries(lambda: self.target.read(name), self._feed.settings.attempts, self._feed.stop)
            if self._has_caught_up and self.heads.get(name, Head()) == (head if head.incarnation else Head()):
                self._tables[name] = SyncedTable(head, contract)
            else:
                self.catch_up()
        return self._tables[name]

    def contracts(self) -> dict[str, Contract | None]:
        return {name: table.contract for name, table in self._tables.items()}

    def commit(self, *commits: Commit) -> None:
        """Several are to different tables. After Conflict or Transient, `catch_up` and look for tokens in `landed`."""
        for commit in commits:
            refuse_to_split(self.target, commit)
            self._refuse_to_append(commit)
        self._in_doubt |= {commit.head.token: commit for commit in commits}
        try:
            if len(commits) == 1:
                self.target.commit(commits[0])
            else:
                self.target.commit_together(commits)
        except BaseException:
            for commit in commits:
                self._tables.pop(commit.table, None)
            raise
        for commit in commits:
            self._count(self._in_doubt.pop(commit.head.token))
        for commit in commits:
            self.heads = {**self.heads, commit.table: commit.head}
            self._tables[commit.table] = SyncedTable(commit.head, commit.contract)
            self.ledger_sync.record(commit)

    def _refuse_to_append(self, commit: Commit) -> None:
        keying = commit.before and commit.before.keying
        if keying and not (self._feed.settings.write.is_keyed and keying.table == commit.table):
            raise kept_by_key(commit.table, keying)

    def retry_on_conflict(self, work: Callable[[], T]) -> T:
        """Run `work`, which decides from the ledger and commits, afresh after each conflict or passing fault."""

        def attempt() -> T:
            while True:
                self.catch_up()
                heads = self.heads
                try:
                    return work()
                except Conflict as error:
                    self.catch_up()
                    if heads == self.heads:
                        raise Transient(str(error)) from error

        return with_retries(attempt, self._feed.settings.attempts, self._feed.stop)

    def _count(self, commit: Commit) -> None:
        self.landed.add(commit.head.token)
        table = self.report.table(self._feed.name, commit.table)
        for receipt in commit.receipts:
            table.files += receipt.kind == "loaded"
            if "table" in receipt.detail and not receipt.detail.get("silent"):  # It may have several.
                self.report.count_once(receipt)
            if receipt.kind == "duplicate" and not receipt.detail.get("silent"):
                table.duplicates += 1
                self.report.note(receipt.detail.get("reason") or receipt.detail["told"], receipt.path, each=True)
            for note in receipt.detail["keyed"].get("notes", ()) if "keyed" in receipt.detail else ():
                self.report.note(note, receipt.path)
            if counts := receipt.detail.get("counts"):
                table.counts = table.counts or dict.fromkeys(counts, 0)
                for effect, rows in cast("dict[str, int]", counts).items():
                    table.counts[effect] += rows
            else:
                table.removed += receipt.detail.get("removed", 0)
            table.undone += receipt.kind == "undone" and not receipt.detail.get("silent")
            table.rows += receipt.rows
            table.rejected += receipt.rejected
            table.changes += receipt.detail.get("changes", ())

    def close(self) -> None:
        if "target" in self.__dict__:
            self.target.close()


def kept_by_key(table: str, keying: Keying) -> Misconfigured:
    return Misconfigured(
        f'Table "{table}" is kept by key, so nothing can be appended to it. Give the pipeline the `write` settings of '
        f'"{keying.table}", or another `table`.'
    )


def commit_on(
    table: str,
    before: SyncedTable,
    contract: Contract,
    receipts: Sequence[Receipt],
    rows: Callable[[], pa.RecordBatchReader] | None = None,
    **more: Any,
) -> Commit:
    """A commit that succeeds only if the table is still as `before`. The receipts get their numbers, token and time."""
    token, now = os.urandom(8).hex(), time.time()
    for number, receipt in enumerate(receipts, before.head.seq + 1):
        receipt.number, receipt.token, receipt.at = number, token, now
    head = Head(before.head.incarnation or os.urandom(8).hex(), receipts[-1].number, token)
    return Commit(table, before.head, head, before.contract, contract, receipts, rows, **more)

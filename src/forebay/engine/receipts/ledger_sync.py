"""Writes to the ledger all that follows from a target's receipts, whether they are new or replayed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple
from itertools import islice, takewhile

from forebay.engine.receipts import losses
from forebay.engine.receipts.log_marks import marks_after
from forebay.engine.receipts.orphans import orphans
from forebay.engine.receipts.renaming import Renaming
from forebay.engine.values import states
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped
from forebay.engine.workspace.workspace import Workspace
from forebay.ledger import Update
from forebay.model import Event, FileKey, FileState, Head, Receipt
from forebay.model.report import Report
from forebay.targets.target import Commit, Target

_REPLAY = 20_000
_LastReceipt = tuple[int, str] | None  # Its number and token


class LedgerSync:
    """Every method may raise Transient."""

    def __init__(self, workspace: Workspace, feed: Feed, report: Report) -> None:
        self._workspace, self._ledger, self._feed, self._report = workspace, workspace.ledger, feed, report
        self._id = feed.target_id
        self.lost = False  # A table was found to have lost rows

    def record(self, commit: Commit) -> None:
        self._record(self._update(commit.receipts, commit.head.incarnation, {self._feed.name}))

    def cursors(self, target: str) -> dict[str, Head]:
        """How far the ledger has caught up with each table."""
        prefix = keys.head(target)
        return {key.removeprefix(prefix): Head(*value) for key, value in self._ledger.values_under(prefix).items()}

    def follow_move(self) -> None:
        """After a change of `into`, what the old target holds no longer counts."""
        key, name = keys.target_of(self._feed.name), self._feed.name
        before = self._ledger.value(key)
        if before not in (None, self._id):
            ours = {table for t in self._ledger.tallies() if t.pipeline == name for table in t.table.split(", ")}
            why = f"The target is now {self._id}, so the files that it lacks are loaded."
            cursors, last_receipts = self.cursors(before), self._ledger.last_receipts(before)
            for table in sorted(ours & {*cursors, *last_receipts}):
                self._forget(before, table, cursors.get(table), last_receipts.get(table), why)
        if before != self._id:
            self._workspace.born  # noqa: B018 - It must be on record before the first commit.
            self._ledger.set_value(key, self._id)

    def follow(self, target: Target, table: str, head: Head, cursor: Head | None, last: _LastReceipt) -> bool:
        """Bring the ledger to a table's `head`, which was read after the ledger's `cursor` and `last` receipt.

        That receipt lies beyond the cursor if a write to the ledger was cut short, or if a slow process has moved the
        cursor back. A restore may then have taken it from the target, although the head equals the cursor.

        Returns False, having done nothing, if another process has changed the ledger and all must be read again.
        """
        is_sound = True
        if last and last[0] > (cursor.seq if cursor else 0):
            is_sound = last[0] <= head.seq and last in [
                (r.number, r.token) for r in target.receipts(table, last[0] - 1)
            ]
        if is_sound and head == cursor:
            return True
        receipts: Iterable[Receipt] | None = None
        if is_sound and cursor and cursor.incarnation == head.incarnation and cursor.seq < head.seq:
            receipts = iter(target.receipts(table, cursor.seq - 1))
            first = next(receipts, None)
            if not first or (first.number, first.token) != (cursor.seq, cursor.token):
                list(receipts)
                receipts = None
        if receipts is None:
            if cursor or not is_sound:
                state = "has gone back to an earlier state" if head.incarnation else "is gone"
                why = f'The table "{table}" {state}, so the files that it lacks are loaded again.'
                if not self._forget(self._id, table, cursor, last, why):
                    return False
            receipts = iter(target.receipts(table, 0) if head.incarnation else ())
        ours = self._pipelines()
        while some := list(islice(receipts, _REPLAY)):
            for run in _between_renamings(some):
                update = self._update(run, head.incarnation, ours)
                update.states = self._not_outdated(update.states, table)
                self._record(update)
        return True

    def _not_outdated(self, replayed: list[FileState], table: str) -> list[FileState]:
        """Tables are replayed one by one, so another may already have told of what became of a file later."""
        later: dict[tuple[str, FileKey], float] = {}
        known: dict[tuple[str, FileKey], FileState] = {}
        for pipeline in {state.pipeline for state in replayed}:
            files = {state.key for state in replayed if state.pipeline == pipeline}
            known |= {(pipeline, key): state for key, state in self._ledger.states(pipeline, files).items()}
            for key, own in self._ledger.receipts_of(self._id, pipeline, files).items():
                later[pipeline, key] = max((receipt.at for receipt in own if receipt.table != table), default=0.0)
        for name, state in {(state.pipeline, state.key): state for state in replayed}.items():
            undone = known.get(name)
            if (
                undone
                and (undone.status, state.status) == ("undone", "loaded")
                and state.updated_at < undone.updated_at
            ):
                command = states.command("undo", state.path)
                self._report.note(f"It was undone, and a restore has brought its rows back. Run: {command}", state.path)
        return [
            losses.after_replay(state, known.get((state.pipeline, state.key)))
            for state in replayed
            if state.updated_at >= later.get((state.pipeline, state.key), 0.0)
        ]

    def _record(self, update: Update) -> None:
        # A renaming is applied before its receipt moves the ledger's head on, so that a crash cannot skip it.
        for receipt in takewhile(lambda receipt: "renamed" in receipt.detail, update.receipts):
            Renaming.of(receipt, self._ledger.feeders(self._id)).apply(self._workspace, self._id, receipt.table)
        for state in orphans(self._ledger, update):
            update.states.append(state)
            self._report.note(state.reason, state.path)
        self._ledger.record(update)

    def _pipelines(self) -> set[str]:
        """Those whose files this ledger keeps. A shared target may also hold the receipts of strangers."""
        prefix = keys.target_of()
        known = {key.removeprefix(prefix): value for key, value in self._ledger.values_under(prefix).items()}
        configured = self._workspace.project.config.pipelines
        known |= {name: self._workspace.feed(name).target_id for name in configured}
        return {name for name, target in known.items() if target == self._id}

    def _forget(self, target: str, table: str, cursor: Head | None, last: _LastReceipt, why: str) -> bool:
        """Once only: a second thread or process would also forget what the first has loaded since."""
        ledger, head = self._ledger, keys.head(target, table)
        with self._workspace.leases() as leases:
            while not leases.claim([keys.duty_lease("forget", target, table)]):
                if self._feed.stop.wait(0.1):
                    raise Stopped
            now = ledger.value(head), ledger.last_receipts(target).get(table)
            if now != (cursor and list(astuple(cursor)), last):
                return False
            if last:  # No head equals this, so the next pass comes here again if this one is cut short.
                ledger.set_value(head, astuple(Head("lost", *last)))
            self._report.note(why)
            self.lost = True
            losses.forget_table(self._workspace, target, table)
        return True

    def _update(self, receipts: Sequence[Receipt], incarnation: str, pipelines: set[str]) -> Update:
        """All that follows from consecutive receipts of one table, whether they were just written or are replayed."""
        update, last = Update(self._id, list(receipts)), receipts[-1]
        told = ("loaded", "duplicate", "undone", "schema_changed")
        audiences = {event: self._workspace.audience(event) for event in told}
        born = self._workspace.born
        for receipt in receipts:
            if "tail" in receipt.detail or "ends" in receipt.detail:
                update.values |= marks_after(self._id, receipt)
            if receipt.pipeline not in pipelines:
                continue
            update.events += _events(receipt, audiences if receipt.at >= born else {})
            if original := receipt.detail.get("moved_from"):
                update.values[keys.moved(receipt.pipeline, receipt.connection, original)] = receipt.path
            if original := receipt.detail.get("renamed_from"):
                update.values[keys.moved(receipt.pipeline, receipt.connection, original)] = None
                update.states.append(states.vacated(receipt, original))
            if receipt.kind != "schema":
                update.states.append(states.of_receipt(receipt))
            if "renamed" not in receipt.detail and (receipt.kind != "duplicate" or receipt.detail.get("replaces")):
                update.values[keys.changed(receipt.pipeline, last.table)] = [incarnation, receipt.number, receipt.token]
        update.values[keys.head(self._id, last.table)] = astuple(Head(incarnation, last.number, last.token))
        return update


def _between_renamings(receipts: list[Receipt]) -> Iterator[list[Receipt]]:
    """Runs of receipts, of which only the first can be a renaming."""
    starts = [0, *(at for at, receipt in enumerate(receipts) if at and "renamed" in receipt.detail)]
    return (receipts[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True))


def _events(receipt: Receipt, audiences: Mapping[str, tuple[str, ...]]) -> list[Event]:
    def event(suffix: str, name: str, rows: int, reason: str) -> Event:
        place = receipt.pipeline, receipt.connection, receipt.path, receipt.table
        identity = f"{receipt.token}-{receipt.number}{suffix}"
        return Event(identity, receipt.at, name, *place, rows, reason, audiences.get(name, ()))

    events = []
    if changes := receipt.detail.get("changes"):
        events.append(event("-schema", "schema_changed", 0, " ".join(changes)))
    if receipt.kind != "schema" and not receipt.detail.get("silent"):
        events.append(
            event("", receipt.kind, receipt.rows, receipt.detail.get("told") or receipt.detail.get("reason", ""))
        )
    return events

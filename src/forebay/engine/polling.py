"""`watch` for one pipeline: keeps a queue for each table, loads it, and fires its trigger."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any, TypeVar

from forebay.engine.config_changes import reshaping
from forebay.engine.discover.bursts import Burst
from forebay.engine.discover.due import LONGEST_BACK_OFF
from forebay.engine.discover.holding_back import hold_back
from forebay.engine.loader.loop import load, load_killers
from forebay.engine.receipts.synced_target import catch_up
from forebay.engine.source_poller import SourcePoller
from forebay.engine.upkeep import health
from forebay.engine.upkeep.triggers import fire_triggers
from forebay.engine.values.candidates import Candidate
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped, cause_of
from forebay.engine.workspace.workspace import Workspace, open_target
from forebay.model import FileKey
from forebay.model.report import Report
from forebay.system.background import in_background

T = TypeVar("T")
TABLES_AT_ONCE = 8
TRIGGER_CHECK = 300.0
log = logging.getLogger("forebay")


@dataclass
class _Loading:
    keys: set[FileKey]
    lost_rows: Future[bool]


class PipelineWatch:
    """All its state belongs to the thread that calls `run`. Listings, loads and triggers each get their own."""

    def __init__(self, workspace: Workspace, feed: Feed, on_report: Callable[[Report], None]) -> None:
        self._workspace, self.feed, self._settings, self._on_report = workspace, feed, feed.settings, on_report
        feed.rules = replace(feed.rules, back_off=2 * max(feed.settings.poll_interval, 0.5))
        self.wake = threading.Event()
        self._poller = SourcePoller(workspace, feed, self.wake, on_report)
        self._queues_at = inf  # When a queue may be ready, although nothing is listed
        self._bursts: dict[str, Burst] = {}
        self._loading: dict[str, _Loading] = {}
        self._trigger: Future[bool] | None = None
        self._trigger_at, self._trigger_failures = 0.0, 0
        self._unfired: dict[str, float] = {}  # Since when each table's trigger has been put off
        self.last_polls = self._poller.last_polls
        self.queues: dict[str, tuple[int, float]] = {}  # Length, and the first arrival
        self._record = health.WatchRecord(workspace, feed)
        self._catch_up_at = 0.0
        self.problem = ""

    def run(self) -> None:
        self._poller.hints.listen()
        while not self.feed.stop.is_set():
            try:
                pause = self._tick()
            except Exception as error:
                self._fault(error)
                self._poller.survey.forget()
                pause = max(self._settings.poll_interval, 1.0)
            except Stopped:
                break
            self.wake.wait(max(pause, 0.01))
            self.wake.clear()
        wait([work for work in (*(each.lost_rows for each in self._loading.values()), self._trigger) if work], 10)

    def _catch_up(self, report: Report) -> bool:
        if reached := catch_up(self._workspace, self.feed, report):
            reshaping.follow_settings(self._workspace, self.feed, report)
        return reached

    def _recheck_seconds(self) -> float:
        """Every load catches up too. Without this, a restore would go unnoticed until the next file comes."""
        if self.feed.rules.copies_only:
            return inf
        with closing(open_target(self.feed)) as target:
            return target.recheck_seconds or inf

    def _fault(self, error: Exception) -> None:
        if self.problem != (cause := cause_of(error)):
            log.error("%s", cause, extra={"pipeline": self.feed.name})
            log.debug("Its stack trace:", exc_info=error)
        self.problem = cause
        self._record.poll_failed(error)

    def _tick(self) -> float:
        """Do what is due, and return how long nothing will be."""
        self._reap()
        poller, now = self._poller, time.time()
        if polling := now >= poller.poll_at():
            if now >= self._catch_up_at and self._reported("catch up", self._catch_up):
                self._catch_up_at = now + self._recheck_seconds()
            poller.poll(self._being_loaded())
        if (listed := poller.absorb()) and not self._loading:
            self.problem = ""
        if listed or polling or now >= self._queues_at:
            self._queues_at = inf
            self._load_ready(self._queue())
        poller.follow_events(loading := self._being_loaded())
        self._fire()
        if listed:
            waiting = {d.match.table for found in poller.found.values() for d, _ in found.due + found.waiting}
            self._record.polled({*waiting, *self._loading})
        if polling:
            self._reported("expect", self._record.check_expected)
        trigger_at = inf if self._trigger else self._trigger_at
        return min(poller.poll_at(), poller.look_at(loading), self._queues_at, trigger_at) - time.time()

    def _being_loaded(self) -> set[FileKey]:
        return set().union(*(each.keys for each in self._loading.values()))

    def _review_queues_by(self, at: float) -> None:
        """It takes one more listing to show whether the sources are quiet, unless their events would have told."""
        if self._poller.hints.covers(self.feed.sources):
            self._queues_at = min(self._queues_at, at)
        else:
            self._poller.poll_by(at)

    def _reported(self, activity: str, work: Callable[[Report], T]) -> T:
        report = Report()
        try:
            with self._record.activity(activity, report):
                return work(report)
        finally:
            self._on_report(report)

    def _queue(self) -> dict[str, list[Candidate]]:
        """Each table's due files, in order."""
        now = time.time()
        due = [candidate for findings in self._poller.found.values() for candidate, _ in findings.due]
        if self.feed.rules.by_connection and self._poller.listing:
            slowest = min(self.feed.sources[name].rank for name in self._poller.listing)
            due = [candidate for candidate in due if self.feed.sources[candidate.key.connection].rank <= slowest]
        queues: dict[str, list[Candidate]] = {}
        for candidate in hold_back(self._workspace.ledger, self.feed, self.feed.in_order(due), now)[0]:
            queues.setdefault(candidate.queue, []).append(candidate)
        stamps = {table: {d.key: d.entry.stamp for d in queue} for table, queue in queues.items()}
        for findings in self._poller.found.values():
            for candidate, decision in findings.waiting:
                if decision.settling:
                    stamps.setdefault(candidate.match.table, {})[candidate.key] = candidate.entry.stamp
        self._bursts = {table: self._bursts.get(table, Burst()) for table in stamps}
        for table, burst in self._bursts.items():
            burst.see(stamps[table], table in queues, now)
        self.queues = {table: (len(queue), self._bursts[table].first or now) for table, queue in queues.items()}
        return queues

    def _load_ready(self, queues: dict[str, list[Candidate]]) -> None:
        for table in sorted(queues, key=lambda name: self._bursts[name].first or 0):
            ready_at = self._bursts[table].ready_at(self._settings.debounce, self._settings.max_wait) or 0
            if ready_at > time.time():
                self._review_queues_by(ready_at)
            elif table not in self._loading and len(self._loading) < TABLES_AT_ONCE:
                self._start_loading(table, queues[table])

    def _start_loading(self, table: str, queue: list[Candidate]) -> None:
        taken = {candidate.key for candidate in queue}
        work_on_table = partial(self._reported, self._record.loading(table), partial(self._load, table, queue))
        work = in_background("load", work_on_table, self.wake)
        self._loading[table] = _Loading(taken, work)
        del self._bursts[table]
        self._poller.hand_over(taken)

    def _load(self, table: str, queue: list[Candidate], report: Report) -> bool:
        """What another process has in hand, or leaves, is found by a later poll."""
        loaded = load(self._workspace, self.feed, queue, report, waits=False)
        load_killers(self._workspace, self.feed, loaded.killers, report)
        return loaded.found_loss

    def _reap(self) -> None:
        for table in [table for table, each in self._loading.items() if each.lost_rows.done()]:
            work = self._loading.pop(table).lost_rows
            self._unfired.setdefault(table, time.time())
            if not self._trigger_failures:
                self._trigger_at = 0.0
            if work.result():
                self._poller.poll_by(0.0)
            elif table in self._bursts:
                self._review_queues_by(0.0)
            elif self._bursts:  # Another table may have waited for its turn.
                self._queues_at = 0.0
        if self._trigger and self._trigger.done():
            work, self._trigger = self._trigger, None
            self._trigger_failures = 0 if not work.exception() and work.result() else self._trigger_failures + 1
            if self._trigger_failures:
                self._trigger_at = time.time() + min(2.0 ** min(self._trigger_failures, 20), LONGEST_BACK_OFF)
            work.result()

    def _fire(self) -> None:
        now = time.time()
        if not self._settings.on_drained:
            self._trigger_at = float("inf")
            self._unfired.clear()
        if self._trigger or now < self._trigger_at:
            return
        # Under files that never stop coming, a table counts as drained every `max_wait`.
        overdue = {table for table, since in self._unfired.items() if now - since >= self._settings.max_wait}
        busy = {*self._loading, *self._bursts.keys() - overdue}
        self._unfired = {table: since for table, since in self._unfired.items() if table in busy}
        self._trigger_at = now + (self._settings.poll_interval if busy else TRIGGER_CHECK)
        work: Callable[[Report], Any] = partial(fire_triggers, self._workspace, self.feed, busy=busy)
        self._trigger = in_background("trigger", lambda: self._reported("trigger", work), self.wake)

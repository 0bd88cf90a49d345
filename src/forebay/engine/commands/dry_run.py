"""What a pass would do, found without changing anything."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, replace

from forebay.engine.config_changes.succession import described, successions
from forebay.engine.discover.due import decide
from forebay.engine.discover.holding_back import obstacles
from forebay.engine.discover.survey import Survey
from forebay.engine.receipts.synced_target import catch_up
from forebay.engine.run import list_sources
from forebay.engine.values import states
from forebay.engine.values.candidates import Candidate
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import cause_of
from forebay.engine.workspace.workspace import Workspace, open_target
from forebay.errors import Transient
from forebay.ledger import FileFilter, Ledger, Update, open_ledger
from forebay.model import FileKey, FileState, version_of
from forebay.model.report import Report
from forebay.paths.dates import Window
from forebay.reports.checks import FileCheck
from forebay.reports.faults import Faults, FaultStore
from forebay.text.wording import counted

Steps = list[tuple[Candidate, FileState]]


def dry_run(workspace: Workspace, feed: Feed, window: Window | None, reload: bool, report: Report) -> list[FileState]:
    """The files that a pass would fetch or leave waiting, in order. `detail["action"]` is `fetch` or `wait`."""
    with _planned(workspace, feed, window, reload, report) as planned:
        files = [state for _, state in planned]
    _foresee_table_changes(workspace, feed, report)
    return files


def checked_pass(
    workspace: Workspace, feed: Feed, window: Window | None, reload: bool, report: Report, store: FaultStore
) -> list[FileCheck]:
    """A check of each file that a pass would fetch, in order, and then the files that would wait."""
    from forebay.engine.commands.rehearsal import rehearse  # `plan` reads no file, and so needs no Arrow.

    checks: list[FileCheck] = []
    with _planned(workspace, feed, window, reload, report) as planned:
        due = [candidate for candidate, state in planned if state.detail["action"] == "fetch"]
        if feed.rules.copies_only:
            checks += (FileCheck(candidate.key.path, feed.name, Faults(store), "copy") for candidate in due)
        elif due:
            try:
                checks += rehearse(workspace, feed, due, store)
            except Transient as error:
                report.problem(cause_of(error))
    waiting = (state for _, state in planned if state.detail["action"] == "wait")
    return [*checks, *(FileCheck(state.path, feed.name, Faults(store), "wait", state.reason) for state in waiting)]


@contextmanager
def _planned(workspace: Workspace, feed: Feed, window: Window | None, reload: bool, report: Report) -> Iterator[Steps]:
    """Raises Misconfigured if the pass would stop at a source that may have moved."""
    real = workspace.ledger
    with _caught_up(workspace, feed, report):
        planned = list(_plan(workspace, feed, window, reload, report))
        if workspace.ledger is not real and (lost := _loaded(real, feed) - _loaded(workspace.ledger, feed)):
            report.note(
                f"The target lacks {counted(len(lost), 'file')} that it had. "
                "A pass loads such files again, from their source or from `move_to`."
            )
        caught_up, workspace.ledger = workspace.ledger, real  # Only the real one knows which pipelines ran here.
        planned = _without_taken_over(workspace, feed, planned, report)
        workspace.ledger = caught_up
        yield planned


def _loaded(ledger: Ledger, feed: Feed) -> set[FileKey]:
    return {state.key for state in ledger.files(FileFilter(feed.name, ["loaded"])) if state.rows}


def _without_taken_over(workspace: Workspace, feed: Feed, planned: Steps, report: Report) -> Steps:
    """A source that has only been renamed keeps the files that it has loaded."""
    due = [candidate for candidate, state in planned if state.detail["action"] == "fetch"]
    unchanged = set()
    for old, new in successions(workspace, feed, due):
        report.note(f"The {described(new, old)} would take over the files of the {described(old, new)}.")
        own = {FileKey(old.connection, each.key.path): each for each in due if each.key.connection == new.connection}
        for key, state in workspace.ledger.states(old.pipeline, list(own)).items():
            if state.status not in ("waiting", "failed") and version_of(state.stamp) == version_of(
                own[key].entry.stamp
            ):
                unchanged.add(own[key].key)
    return [(candidate, state) for candidate, state in planned if candidate.key not in unchanged]


def _foresee_table_changes(workspace: Workspace, feed: Feed, report: Report) -> None:
    rules = feed.settings.schema_rules
    if feed.rules.copies_only or report.problems or not (rules.columns or rules.rename or feed.settings.write.is_keyed):
        return
    from forebay.engine.commands.foreseeing import foresee  # It imports Arrow, which `plan` seldom needs.

    try:
        tables, _ = foresee(workspace, feed, set())
    except Transient as error:
        report.problem(cause_of(error))
        return
    for name, table in tables.items():
        for change in table.changes:
            report.note(f"{name}: {change}")
        if table.refusal:
            report.problem(f"The pass would stop. {table.refusal}")


@contextmanager
def _caught_up(workspace: Workspace, feed: Feed, report: Report) -> Iterator[None]:
    """A pass would first catch up from the target. If need be, do that in a ledger that is thrown away afterwards."""
    real = workspace.ledger
    if not _is_behind(real, feed, report):
        yield
        return
    with tempfile.TemporaryDirectory() as folder, closing(open_ledger(None, folder)) as workspace.ledger:
        try:
            # No receipt tells of these. One that the ledger has not seen yet is later than a failure.
            empty = [state for state in real.files(FileFilter(feed.name, ["loaded"])) if not state.rows]
            workspace.ledger.record(Update(states=[*empty, *real.files(FileFilter(feed.name, ("failed", "undone")))]))
            catch_up(workspace, feed, report)
            kept_out = FileFilter(feed.name, ("held", "quarantined", "ignored"))
            workspace.ledger.record(Update(states=list(real.files(kept_out))))
            yield
        finally:
            workspace.ledger = real


def _is_behind(ledger: Ledger, feed: Feed, report: Report) -> bool:
    if feed.rules.copies_only:
        return False
    try:
        with open_target(feed) as target:
            heads = {keys.head(feed.target_id, table): list(astuple(head)) for table, head in target.heads().items()}
    except Transient as error:
        report.problem(cause_of(error))
        return False
    moved = ledger.value(keys.target_of(feed.name)) not in (None, feed.target_id)
    return moved or heads != ledger.values_under(keys.head(feed.target_id))


def _plan(
    workspace: Workspace, feed: Feed, window: Window | None, reload: bool, report: Report
) -> Iterator[tuple[Candidate, FileState]]:
    survey, now = Survey(workspace, feed, window, reload), time.time()
    looks = [survey.look(listing, now) for listing in list_sources(feed, survey, report)]
    files = {file.candidate.key: file for findings in looks for file in findings.due + findings.waiting}
    due = [candidate for candidate, decision in files.values() if decision.action == "fetch" or decision.settling]
    in_the_way = obstacles(workspace.ledger, feed, due)
    for candidate in feed.in_order([file.candidate for file in files.values()]):
        action, reason, _, settling, *_ = files[candidate.key].decision
        if settling:  # A pass waits for that.
            action, reason, *_ = decide(candidate.entry, candidate.known, replace(feed.rules, settle=0), now)
            action, reason = ("fetch", "It is to be loaded again.") if candidate.again else (action, reason)
        if obstacle := in_the_way.before(candidate.match.table, feed.order_of(candidate)):
            action, reason = "wait", obstacle
        elif candidate.match.problem:
            reason = f"It would be quarantined. {candidate.match.problem}"
        state = states.following(candidate, "waiting", reason, now)
        yield candidate, replace(state, detail={"action": "wait" if action == "wait" else "fetch"})

"""`run`: one pass over some pipelines."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from forebay.engine.config_changes import reshaping
from forebay.engine.config_changes.write_mode import follow_write
from forebay.engine.discover.backlog import in_slices
from forebay.engine.discover.holding_back import hold_back
from forebay.engine.discover.listing import Listing, list_after
from forebay.engine.discover.survey import Findings, Survey
from forebay.engine.receipts.synced_target import catch_up
from forebay.engine.record.clearing import finish_claims
from forebay.engine.upkeep import health
from forebay.engine.upkeep.alerts import reporting
from forebay.engine.upkeep.clean_up import clean_up
from forebay.engine.upkeep.triggers import fire_triggers
from forebay.engine.values.candidates import Candidate
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped, cause_of
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import ConnectionError, Misconfigured, Transient
from forebay.model import FileState
from forebay.model.report import Report
from forebay.paths.dates import Window


class PartlyMisconfigured(Misconfigured):
    """Some pipelines of a pass could not run. `report` has what the others did."""

    report: Report


def run_pass(workspace: Workspace, names: Sequence[str], window: Window | None = None, reload: bool = False) -> Report:
    with reporting(workspace) as report:
        killers, mistakes = {}, {}
        for name in names:
            feed = workspace.feed(name)
            try:
                with health.recorded_pass(workspace, feed, report):
                    workspace.quarantine.send(feed, workspace.ledger, report)
                    killers[name] = _pass(workspace, feed, Survey(workspace, feed, window, reload), report)
                    fire_triggers(workspace, feed, report)
                    health.alert_missing(workspace, feed, report, time.time())
            except (Transient, OSError) as error:
                report.problem(cause_of(error))
            except Misconfigured as error:
                if len(names) == 1:
                    raise
                mistakes[name] = error
        for name, candidates in killers.items():
            if candidates:
                from forebay.engine.loader.loop import load_killers

                load_killers(workspace, workspace.feed(name), candidates, report)
                fire_triggers(workspace, workspace.feed(name), report)
        clean_up(workspace, report)
    if mistakes:
        refusal = PartlyMisconfigured("\n".join(f'Pipeline "{name}": {error}' for name, error in mistakes.items()))
        refusal.report = report
        raise refusal from next(iter(mistakes.values()))
    return report


def list_sources(
    feed: Feed, survey: Survey, report: Report, names: Sequence[str] | None = None, may_pack: bool = False
) -> list[Listing]:
    """The listings of the sources that can be reached. The others are problems in the report."""
    sources = [feed.sources[name] for name in (feed.sources if names is None else names)]
    listings = []
    with ThreadPoolExecutor(max(len(sources), 1), "forebay-list") as pool:
        for source, work in [
            (source, pool.submit(list_after, source, survey.start_after(source), may_pack)) for source in sources
        ]:
            try:
                listings.append(work.result())
            except ConnectionError as error:
                source.outage = error
                report.problem(cause_of(error))
            except KeyboardInterrupt:
                feed.stop.set()
                raise
    return listings


def _pass(workspace: Workspace, feed: Feed, survey: Survey, report: Report) -> list[Candidate]:
    """Returns the files that keep killing the process."""
    workspace.progress.doing = "Listing"
    if catch_up(workspace, feed, report):
        reshaping.follow_settings(workspace, feed, report)
        follow_write(workspace, feed, report)
    looks = _look(feed, survey, report, None)
    waits = [(name, file.decision) for name, look in looks.items() for file in look.findings.waiting]
    if settling := [(name, decision.until) for name, decision in waits if decision.settling]:
        workspace.progress.doing = "Waiting for files to settle"
        if feed.stop.wait(min(max(until for _, until in settling) - time.time(), feed.rules.settle) + 0.01):
            raise Stopped
        names = list(dict(settling))
        looks = {name: look for name, look in looks.items() if name not in names} | _look(feed, survey, report, names)
    for _, findings, waiting in looks.values():
        report.unchanged += findings.unchanged
        report.unresolved += findings.unresolved
        report.waiting += waiting
        for path in findings.not_found:
            report.note("It is no longer at its source, so it was not loaded again.", path)
    for path in survey.note_untaken([look.listing for look in looks.values()]):
        report.note("No pipeline takes it, by `pattern` or `regex`.", path)
    survey.note_outages()
    killers = _load_due(workspace, feed, [look.findings for look in looks.values()], report)
    for look in looks.values():
        survey.mark_listed(look.listing, time.time())
    return killers


def _load_due(workspace: Workspace, feed: Feed, findings: list[Findings], report: Report) -> list[Candidate]:
    due = [file.candidate for each in findings for file in each.due]
    killers: list[Candidate] = []
    for some in in_slices(feed, due, [each.backlog for each in findings if each.backlog], workspace.progress):
        free, behind = hold_back(workspace.ledger, feed, some, time.time())
        report.waiting += behind
        report.forget_counted()
        if not free:
            continue
        from forebay.engine.loader.loop import load  # Most passes find nothing new, and need none of it.

        loaded = load(workspace, feed, free, report)
        killers += loaded.killers
        if loaded.gave_up:  # Later files must not overtake those that failed. They are for the next pass.
            break
    return killers


class _Look(NamedTuple):
    listing: Listing
    findings: Findings
    waiting: list[FileState]


def _look(feed: Feed, survey: Survey, report: Report, names: list[str] | None) -> dict[str, _Look]:
    looks = {}
    for listing in list_sources(feed, survey, report, names, may_pack=True):
        now = time.time()
        finish_claims(feed, listing.source, listing.entries, report)
        findings = survey.look(listing, now)
        told = survey.record(listing, findings, now)
        report.attention += [state for state in told if state.status == "failed"]
        looks[listing.source.name] = _Look(listing, findings, [state for state in told if state.status == "waiting"])
    return looks

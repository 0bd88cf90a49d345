"""What a person does to one file of a manifest is done to all of them, so that a table never has part of a set."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence

from forebay.control.listed_names import some_of
from forebay.engine.commands.undo import undo
from forebay.engine.discover.control_gate import ControlGate
from forebay.engine.discover.due import Decision, Due
from forebay.engine.values.candidates import Candidate, KeptCopy
from forebay.engine.values.control import set_of
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.source import Source
from forebay.engine.workspace.workspace import Workspace
from forebay.ledger import FileFilter, Ledger
from forebay.model import UNRESOLVED, FileEntry, FileKey, FileState, Receipt
from forebay.model.report import Report

_ASKED_FOR = Decision("fetch", "A person asked for it.")


def undo_with_sets(
    workspace: Workspace,
    feed: Feed,
    files: Sequence[FileState],
    report: Report,
    load: int | None = None,
    table: str | None = None,
) -> None:
    """As `undo`, for these files and for those that were loaded with them or wait for them."""
    ledger, chosen = workspace.ledger, {state.key for state in files}
    own = [r for receipts in ledger.receipts_of(feed.target_id, feed.name, list(chosen)).values() for r in receipts]
    if load is not None:
        own = [receipt for receipt in own if receipt.number == load and table in (None, receipt.table)]
    names = {receipt.detail["set"] for receipt in own if "set" in receipt.detail}
    if load is not None:
        receipts = {FileKey(r.connection, r.path): r for r in _receipts_of_sets(ledger, feed, names)}
        others = list(ledger.states(feed.name, receipts.keys() - chosen).values())
        for state in others:
            undo(workspace, feed, [state], report, receipts[state.key].number, receipts[state.key].table)
        undo(workspace, feed, files, report, load, table)
    else:
        names |= {state.detail["set"] for state in files if "set" in state.detail}
        keys = {FileKey(receipt.connection, receipt.path) for receipt in _receipts_of_sets(ledger, feed, names)}
        keys |= {state.key for state in _others_of_their_sets(ledger, feed, files) if not state.rows}
        others = [state for state in ledger.states(feed.name, keys - chosen).values() if state.status != "undone"]
        undo(workspace, feed, [*files, *others], report)
    if others:
        paths = some_of(sorted(state.path for state in others))
        report.note(f"The files of a manifest load all or none, so this also applies to {paths}.")


def _receipts_of_sets(ledger: Ledger, feed: Feed, names: Collection[str]) -> list[Receipt]:
    tables = {table for fed in ledger.feeders(feed.target_id).values() for table in fed} if names else ()
    return [
        receipt
        for table in tables
        for receipt in ledger.receipts_in(feed.target_id, table)
        if (receipt.pipeline, receipt.kind) == (feed.name, "loaded") and receipt.detail.get("set") in names
    ]


def _others_of_their_sets(ledger: Ledger, feed: Feed, files: Sequence[FileState]) -> list[FileState]:
    names, chosen = set(map(set_of, files)) - {""}, {state.key for state in files}
    everything = ledger.files(FileFilter(feed.name)) if names else ()
    return [state for state in everything if set_of(state) in names and state.key not in chosen]


def unloaded_companions(ledger: Ledger, feed: Feed, files: Sequence[FileState]) -> list[FileState]:
    """For `retry`: the other files of these files' sets that are not in the table."""
    others = _others_of_their_sets(ledger, feed, files)
    return [state for state in others if state.status not in ("loaded", "duplicate")]


def with_control(
    workspace: Workspace, feed: Feed, source: Source, candidates: list[Candidate], report: Report
) -> list[Candidate]:
    """For `retry`: the candidates that have their control files, with the other files of their sets.

    A file that lacks one is a problem in the report. Raises ConnectionError.
    """
    now, entries = time.time(), {entry.path: entry for entry in source.listing()}
    listed = {each.entry.path: each for each in candidates if _goes_by_the_source(each, entries)}
    entries |= {path: each.entry for path, each in listed.items()}
    gate = ControlGate(workspace, feed, source, insists=True)
    gate.look(entries, listed, now)
    # It also finds the sets whose manifests are new to the ledger, which nobody has asked for.
    sets = [each.present for each in gate.sets.sets if listed.keys() & each.present] if gate.sets else []
    others = [FileKey(source.name, path) for path in sorted(set().union(*sets) - listed.keys())]
    known = workspace.ledger.states(feed.name, others)
    files = [Due(each, _ASKED_FOR) for each in listed.values()]
    for key in others:
        if match := feed.match(*key):
            files.append(Due(Candidate(feed.name, key, entries[key.path], match, known.get(key), now), _ASKED_FOR))
    ready = [each for each in candidates if listed.get(each.entry.path) is not each]
    for candidate, decision in gate.decide(files, now):
        if decision.action == "fetch":
            ready.append(candidate)
        elif candidate.stand_in:
            ready.append(candidate)  # It keeps what its control files stated while they were there.
        elif candidate.entry.path in listed:
            report.problem(f"{candidate.key.path} was not loaded. {decision.reason}")
    return _complete(ready, report)


def _goes_by_the_source(candidate: Candidate, entries: dict[str, FileEntry]) -> bool:
    """The control files at the source may be a later delivery's, so they say nothing of a file that was cleared."""
    if not candidate.stand_in:
        return candidate.key.path == candidate.entry.path
    is_open = candidate.known is not None and candidate.known.status in UNRESOLVED
    return is_open and isinstance(candidate.stand_in, KeptCopy) and candidate.entry.path not in entries


def _complete(candidates: list[Candidate], report: Report) -> list[Candidate]:
    """Without those that have left their source, and for which a control file or a companion cannot be found."""
    names = [each.file_set.name for each in candidates if each.file_set]
    ready = []
    for each in candidates:
        if each.stand_in and each.control and each.control.missing and not (each.known and each.known.loaded_at):
            report.problem(f"{each.key.path} was not loaded. {each.control.missing}")
        elif each.stand_in and each.file_set and names.count(each.file_set.name) < each.file_set.size:
            manifest = each.file_set.manifest
            report.problem(f"{each.key.path} was not loaded. Some files of {manifest} are gone: deliver all again.")
        else:
            ready.append(each)
    return ready

"""A pipeline or a connection that takes over a table from one that is gone must neither double nor revive its files."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Iterator, Sequence

from forebay.config import remembered
from forebay.config.model import scheme
from forebay.engine.receipts.renaming import Renaming
from forebay.engine.receipts.synced_target import SyncedTarget, commit_on
from forebay.engine.values.candidates import Candidate
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import Misconfigured
from forebay.ledger import FileFilter, Ledger, Update
from forebay.model import FileKey, Origin, version_of
from forebay.model.report import Report
from forebay.text.redaction import shown_name

_COMPARED = 2000  # Files, which is plenty to recognise a source by


def introduce(workspace: Workspace, feed: Feed, synced: SyncedTarget, due: Sequence[Candidate], report: Report) -> None:
    """Before a connection first feeds a table: take over from a predecessor that is surely the same, or stop."""
    ledger = workspace.ledger
    if first_times := _first_times(ledger, feed, due):
        for old, new in successions(workspace, feed, due):
            renaming = Renaming(old, new, feed.settings.pattern, feed.settings.regex)
            commit_renaming(synced, renaming, ledger.feeders(feed.target_id).get(old, ()))
            report.note(f"The {described(new, old)} has taken over the files of the {described(old, new)}.")
        ledger.record(Update(values=dict.fromkeys(first_times, True)))


def successions(workspace: Workspace, feed: Feed, due: Sequence[Candidate]) -> Iterator[tuple[Origin, Origin]]:
    """Each source that has left the config, with the new one that is surely the same. Raises Misconfigured in doubt."""
    ledger = workspace.ledger
    connections = set(_first_times(ledger, feed, due).values())
    feeders = ledger.feeders(feed.target_id) if connections else {}
    for new in (Origin(feed.name, connection) for connection in connections):
        if not ledger.value(keys.introduced(feed.target_id, "", *new)):
            own = [each for each in due if each.key.connection == new.connection]
            if old := _predecessor(workspace, feed, new, own, feeders):
                yield old, new


def _first_times(ledger: Ledger, feed: Feed, due: Sequence[Candidate]) -> dict[str, str]:
    """The connections that are about to feed a table for the first time, by the ledger key that will record it."""
    if feed.rules.copies_only:
        return {}
    groups = {(each.match.table, each.key.connection) for each in due}
    names = {keys.introduced(feed.target_id, table, feed.name, name): name for table, name in groups}
    known = ledger.values(list(names))
    return {key: name for key, name in names.items() if key not in known}


def _predecessor(
    workspace: Workspace, feed: Feed, new: Origin, due: Sequence[Candidate], feeders: dict[Origin, set[str]]
) -> Origin | None:
    ad_hoc, tables = remembered.recall(feed.project.folder), {each.match.table for each in due}
    same, doubtful = [], []
    for old in sorted(origin for origin in feeders if origin != new and _is_gone(feed, origin, new, ad_hoc)):
        files = {FileKey(old.connection, each.key.path): version_of(each.entry.stamp) for each in due[:_COMPARED]}
        shared = workspace.ledger.receipts_of(feed.target_id, old.pipeline, files)
        unmoved = any(version_of(receipt.stamp) == files[key] for key, own in shared.items() for receipt in own)
        if not (shared or feeders[old] & tables) or (feed.selector.only_table and not feeders[old] & tables):
            continue
        if not _was_run_here(workspace, old):
            doubtful += [old] if shared else []  # It may be another project's, which shares the table.
        elif unmoved or old.connection == new.connection:
            same.append(old)
        elif old.pipeline not in ad_hoc and feed.name not in ad_hoc:
            doubtful.append(old)
    if len(same) == 1:
        return same[0]
    if (same or doubtful) and new not in feeders:
        old = (same or doubtful)[0]
        raise Misconfigured(_why_stopped(old, new, sorted(feeders[old] & tables or feeders[old])[0]))
    return None


def _was_run_here(workspace: Workspace, origin: Origin) -> bool:
    files = workspace.ledger.files(FileFilter(origin.pipeline), "newest")
    last = next((state for state in files if state.connection == origin.connection), None)
    return last is not None and last.updated_at >= workspace.born


def _is_gone(feed: Feed, old: Origin, new: Origin, ad_hoc: Collection[str]) -> bool:
    project = feed.project
    if old.pipeline in ad_hoc and old.pipeline != new.pipeline:
        # What `load` remembered is never removed. It is over when its folder is gone, or a config reads that folder.
        is_missing = not scheme(old.connection) and not os.path.lexists(project.folder / old.connection)
        return is_missing or (old.connection == new.connection and new.pipeline not in ad_hoc)
    if pipeline := project.config.pipelines.get(old.pipeline):
        return all(connection.name != old.connection for connection in pipeline.connections)
    return new.pipeline not in ad_hoc or not (project.folder / "forebay.yaml").exists()  # `load` reads no config.


def commit_renaming(synced: SyncedTarget, renaming: Renaming, tables: Collection[str]) -> None:
    for table in sorted(tables):

        def commit(table: str = table) -> None:
            before = synced.table(table)
            if before.contract:
                synced.commit(commit_on(table, before, before.contract, [renaming.receipt(table)]))

        synced.retry_on_conflict(commit)


def described(origin: Origin, other: Origin) -> str:
    """By the names in which it differs from `other`."""
    pipeline, connection = f'pipeline "{shown_name(origin.pipeline)}"', f'connection "{shown_name(origin.connection)}"'
    if origin.pipeline == other.pipeline:
        return connection
    return pipeline if origin.connection == other.connection else f"{connection} of the {pipeline}"


def _why_stopped(old: Origin, new: Origin, table: str) -> str:
    kind = "connection" if old.pipeline == new.pipeline else "pipeline"
    command = shlex.join(["forebay", "rename", kind, shown_name(getattr(old, kind)), getattr(new, kind)])
    return (
        f'The table "{table}" has files from the {described(old, new)}, which is no longer in the config. '
        f"The {described(new, old)} may have the same files, so nothing was loaded.\n"
        f"If it is the same source, run: {command}\n"
        f"If it is another, run: {command} --unrelated"
    )

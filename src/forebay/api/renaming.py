"""`rename`: tells forebay that a pipeline or a connection has a new name."""

from __future__ import annotations

from contextlib import closing
from typing import Literal

from forebay.api.projects import ConfigSource, open_project
from forebay.config import remembered
from forebay.engine.config_changes.succession import commit_renaming, described
from forebay.engine.receipts.renaming import Renaming
from forebay.engine.receipts.synced_target import SyncedTarget
from forebay.engine.upkeep.alerts import reporting
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import Misconfigured
from forebay.ledger import FileFilter, Ledger, Update
from forebay.model import Origin
from forebay.model.report import Report
from forebay.text.config_errors import suggest
from forebay.text.redaction import shown_name
from forebay.text.wording import counted

Kind = Literal["pipeline", "connection"]


def rename(
    kind: Kind, old: str, new: str, *, config: ConfigSource = None, pipeline: str | None = None, unrelated: bool = False
) -> Report:
    """Give the files of `old` to `new`, which the config already has in its place.

    With `unrelated`, nothing is handed over, and `new` may feed the same tables as a source of its own.
    """
    if kind not in ("pipeline", "connection"):
        raise Misconfigured("Only a `pipeline` or a `connection` can be renamed.")
    with Workspace(open_project(config)) as workspace, reporting(workspace) as report:
        for feed in _feeds(workspace, kind, new, pipeline):
            with closing(SyncedTarget(workspace, feed, report)) as synced:
                synced.catch_up()
                for renaming in _renamings(workspace, feed, kind, old, new):
                    (_keep_apart if unrelated else _hand_over)(workspace, feed, synced, renaming, report)
        if not report.notes:
            raise Misconfigured(f'forebay knows no files of a {kind} "{shown_name(old)}". It may be renamed already.')
    return report


def _feeds(workspace: Workspace, kind: Kind, new: str, pipeline: str | None) -> list[Feed]:
    project = workspace.project
    if kind == "pipeline":
        return [workspace.feed(name) for name in project.pipelines([new])]
    feeds = [workspace.feed(name) for name in project.pipelines([pipeline] if pipeline else ())]
    if not (found := [feed for feed in feeds if new in feed.sources]):
        hint = suggest(new, [name for feed in feeds for name in feed.sources])
        raise Misconfigured(f'No pipeline has a connection "{shown_name(new)}". Change the config first.{hint}')
    return found


def _renamings(workspace: Workspace, feed: Feed, kind: Kind, old: str, new: str) -> list[Renaming]:
    ledger, project = workspace.ledger, workspace.project
    ad_hoc = remembered.recall(project.folder)
    name = old if kind == "pipeline" or (old in ad_hoc and feed.name in ad_hoc) else feed.name
    origins = {origin for origin in ledger.feeders(feed.target_id) if origin.pipeline == name}
    origins |= {Origin(name, state.connection) for state in ledger.files(FileFilter(name))}
    if kind == "connection":
        if old in feed.sources:
            raise Misconfigured(f'"{feed.name}" still has the connection "{old}". Change the config first.')
        return [Renaming(each, Origin(feed.name, new)) for each in origins if old in _spellings(each.connection)]
    if old == new or (old in project.config.pipelines and old not in ad_hoc):
        raise Misconfigured(f'The config still has the pipeline "{old}". Change it first.')
    if len(origins) == len(feed.sources) == 1:
        return [Renaming(each, Origin(new, connection)) for each in origins for connection in feed.sources]
    return [Renaming(each, Origin(new, each.connection)) for each in sorted(origins)]


def _spellings(connection: str) -> tuple[str, str]:
    return connection, shown_name(connection)


def _keep_apart(workspace: Workspace, feed: Feed, synced: SyncedTarget, renaming: Renaming, report: Report) -> None:
    same_pipeline = renaming.old.pipeline == feed.name
    for connection in [renaming.new.connection] if same_pipeline else feed.sources:
        workspace.ledger.set_value(keys.introduced(feed.target_id, "", feed.name, connection), True)
    report.note(f'"{feed.name}" may now load its files as new ones.')


def _hand_over(workspace: Workspace, feed: Feed, synced: SyncedTarget, renaming: Renaming, report: Report) -> None:
    ledger, (old, new) = workspace.ledger, (renaming.old, renaming.new)
    files = sum(state.connection == old.connection for state in ledger.files(FileFilter(old.pipeline)))
    _move_values(ledger, renaming)
    commit_renaming(synced, renaming, ledger.feeders(feed.target_id).get(old, ()))
    renaming.apply(workspace, feed.target_id, None)
    if old.pipeline != new.pipeline:
        remembered.remember(workspace.project.folder, old.pipeline, None)
    whose = counted(files, "file") if files else "the files"
    report.note(f"The {described(new, old)} has taken over {whose} of the {described(old, new)}.")


def _move_values(ledger: Ledger, renaming: Renaming) -> None:
    """Pending triggers, accepted gaps and the owners of raw copies."""
    update, (old, new) = Update(), (renaming.old, renaming.new)
    for key, owner in ledger.values_under(keys.copy("")).items():
        if (owner["pipeline"], owner["connection"]) == old:
            update.values[key] = owner | new._asdict()
    for make in keys.OF_A_PIPELINE if old.pipeline != new.pipeline else ():
        before, after = make(old.pipeline), make(new.pipeline)
        values = ledger.values_under(before) if before.endswith("|") else ledger.values([before])
        for key, value in values.items():
            update.values |= {after + key.removeprefix(before): value, key: None}
    ledger.record(update)

"""`retry` and `undo`."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from forebay.api.history import earlier_deliveries, find
from forebay.api.projects import ConfigSource, open_project
from forebay.engine.commands.retry import retry as retry_files
from forebay.engine.commands.whole_sets import undo_with_sets
from forebay.engine.receipts.synced_target import catch_up
from forebay.engine.upkeep.alerts import reporting
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import Conflict, Misconfigured
from forebay.ledger import FileFilter
from forebay.model import NEEDS_A_PERSON, FileKey, FileState, Status
from forebay.model.report import Progress, Report
from forebay.text.patterns import compile_glob


def retry(
    paths: Sequence[str] | str = (),
    *,
    config: ConfigSource = None,
    pipeline: str | None = None,
    connection: str | None = None,
    pattern: str | None = None,
    all: bool = False,
    on_change: Literal["replace", "append", "ignore"] | None = None,
    load: int | None = None,
    seen: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """Load files again now, in the place of their rows. `on_change` settles a held file that way instead.

    `all` chooses the files that need a person, and the glob `pattern` chooses among those and the loaded ones. `load`
    brings back one earlier delivery of a path. `seen` is the file's `token`: if that has changed, Conflict is raised.
    """
    if load is not None and (pattern or all or on_change or len([paths] if isinstance(paths, str) else paths) != 1):
        raise Misconfigured("`--load` goes with one path, and with no other choice of files.")
    statuses = NEEDS_A_PERSON if all or on_change else (*NEEDS_A_PERSON, "loaded")
    with Workspace(open_project(config), progress=progress) as workspace:
        which = _FileChoice(workspace, pipeline, connection, seen)

        def choose() -> list[FileState]:
            named = which.named(paths, pattern or ("*" if all else None))
            earlier = [] if load is not None or on_change else which.undone_with(named)
            return [*earlier, *named, *which.matching(pattern or ("*" if all else None), statuses)]

        act = partial(retry_files, on_change=on_change, load=load, as_seen=bool(seen))
        return _correct(workspace, pipeline, choose, act)


def undo(
    paths: Sequence[str] | str = (),
    *,
    config: ConfigSource = None,
    pipeline: str | None = None,
    connection: str | None = None,
    pattern: str | None = None,
    load: int | None = None,
    table: str | None = None,
    seen: str | None = None,
) -> Report:
    """Remove the rows of these files, or of all that match the glob, and keep them out until they change.

    `load` takes only the delivery whose rows have that `_load` in `table`, and needs no path. `seen` is as for `retry`.
    """
    if load is not None and pattern:
        raise Misconfigured("`--load` names one delivery, so it does not go with `--pattern`.")
    if table and load is None:
        raise Misconfigured("`--table` says whose `--load` is meant, so it needs one.")
    with Workspace(open_project(config)) as workspace:
        which = _FileChoice(workspace, pipeline, connection, seen)

        def choose() -> list[FileState]:
            if load is not None:
                return [which.with_load(load, table, which.named(paths, "*"))]
            named = which.named(paths, pattern)
            for state in () if seen else named:  # The console has asked, and shown how many rows would go.
                _check_is_one_snapshot(workspace, state)
            earlier = [state for state in which.earlier(named) if state.status == "loaded"]
            return [*earlier, *named, *which.matching(pattern, ())]

        return _correct(workspace, pipeline, choose, partial(undo_with_sets, load=load, table=table))


def _check_is_one_snapshot(workspace: Workspace, state: FileState) -> None:
    """Someone who undoes tonight's `customers.csv` does not mean every night's, with the table's whole history."""
    settings = workspace.project.config.pipelines.get(state.pipeline)
    if not settings or settings.write.mode != "snapshot":
        return
    own = workspace.ledger.receipts_of(workspace.feed(state.pipeline).target_id, state.pipeline, [state.key])
    loaded = [receipt for receipt in own.get(state.key, ()) if receipt.kind == "loaded"]
    last = max(loaded, key=lambda receipt: (receipt.at, receipt.number), default=None)
    if last and (count := sum(receipt.table == last.table for receipt in loaded)) > 1:
        path = shlex.quote(state.path)
        raise Misconfigured(
            f"{count:,} snapshots came as {state.path}. Nothing was undone.\n"
            f"To take back the last, run: forebay undo {path} --load {last.number} --table {shlex.quote(last.table)}\n"
            f"To take back all of them, run: forebay undo --pattern {path}"
        )


def _correct(
    workspace: Workspace,
    pipeline: str | None,
    choose: Callable[[], list[FileState]],
    act: Callable[[Workspace, Feed, list[FileState], Report], None],
) -> Report:
    project = workspace.project
    with reporting(workspace) as report:
        # A target that is down matters only if one of the files belongs to it.
        reports = {name: Report() for name in project.pipelines([pipeline] if pipeline else ())}
        reached = {name for name in reports if catch_up(workspace, workspace.feed(name), reports[name])}
        chosen = list({(state.pipeline, state.key): state for state in choose()}.values())
        if stray := next((state for state in chosen if state.pipeline not in project.config.pipelines), None):
            raise Misconfigured(
                f'{stray.path} belongs to the pipeline "{stray.pipeline}", which is not in the config. If that has '
                f"a new name, run: forebay rename pipeline {shlex.quote(stray.pipeline)} NEW"
            )
        for name in dict.fromkeys(state.pipeline for state in chosen):
            for note in reports[name].notes:
                report.note(note.text)
            report.problems += reports[name].problems
            if name in reached:
                act(workspace, workspace.feed(name), [state for state in chosen if state.pipeline == name], report)
    return report


@dataclass(frozen=True)
class _FileChoice:
    """Finds the files that a person means."""

    workspace: Workspace
    pipeline: str | None
    connection: str | None
    seen: str | None

    def named(self, paths: Sequence[str] | str, pattern: str | None) -> list[FileState]:
        if not paths and not pattern:
            raise Misconfigured("Name the files, or choose them with `--pattern`.")
        chosen, configured = [], self.workspace.project.config.pipelines
        for path in [paths] if isinstance(paths, str) else paths:
            found = find(self.workspace.ledger, path, self.pipeline, self.connection)
            found = [state for state in found if state.pipeline in configured] or found
            found = found if len(found) == 1 else [state for state in found if state.status != "duplicate"] or found
            if len(found) > 1:
                places = "; ".join(f"--pipeline {state.pipeline} --connection {state.connection}" for state in found)
                raise Misconfigured(f"There is more than one {path}. Add one of: {places}")
            if self.seen and found[0].token != self.seen:
                raise Conflict(f"{path} is now {found[0].status}, which is not as it was shown. Nothing was done.")
            chosen += found
        return chosen

    def matching(self, pattern: str | None, statuses: Sequence[Status]) -> list[FileState]:
        if not pattern:
            return []
        matches, configured = compile_glob(pattern), self.workspace.project.config.pipelines
        return [
            state
            for state in self.workspace.ledger.files(FileFilter(self.pipeline, statuses))
            if matches(state.source_path)
            and self.connection in (None, state.connection)
            and state.pipeline in configured
        ]

    def earlier(self, files: Sequence[FileState]) -> list[FileState]:
        return [each for state in files for each in earlier_deliveries(self.workspace.ledger, state)]

    def undone_with(self, files: Sequence[FileState]) -> list[FileState]:
        """The earlier deliveries that one `undo` took together with these files."""
        times = {state.path: state.updated_at for state in files if state.status == "undone"}
        undone = [each for each in self.earlier([s for s in files if s.path in times]) if each.status == "undone"]
        return [each for each in undone if each.updated_at == times[each.source_path]]

    def with_load(self, load: int, table: str | None, named: list[FileState]) -> FileState:
        """The one file that has rows from that load: among those `named`, if any are."""
        workspace, found = self.workspace, {}
        paths = {(state.pipeline, state.connection, state.path) for state in (*named, *self.earlier(named))}
        for feed in map(workspace.feed, workspace.project.pipelines([self.pipeline] if self.pipeline else ())):
            tables = {name for names in workspace.ledger.feeders(feed.target_id).values() for name in names}
            for name in (name for name in tables if table in (None, name)):
                for receipt in workspace.ledger.receipts_in(feed.target_id, name):
                    file = receipt.pipeline, receipt.connection, receipt.path
                    if (receipt.number, receipt.kind, file[0]) == (load, "loaded", feed.name) and (
                        not named or file in paths
                    ):
                        found[file] = name
        if not found:
            raise Misconfigured(f"No rows have the `_load` {load}. `forebay why PATH` lists a file's loads.")
        if len(found) > 1:
            raise Misconfigured(
                f"Each table has a load {load}. Add one of: --table {', --table '.join(found.values())}"
            )
        ((pipeline, *key),) = found
        return workspace.ledger.states(pipeline, [FileKey(*key)])[FileKey(*key)]

"""Passes: `load`, `run`, `watch` and `plan`."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from forebay.api.projects import ConfigSource, on_cluster, open_project
from forebay.api.protection import refuse_unprotected_load
from forebay.config import remembered
from forebay.config.model import scheme
from forebay.config.project import Project
from forebay.config.storing import with_variables
from forebay.engine.run import run_pass
from forebay.engine.workspace.retries import Stopped
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import Misconfigured
from forebay.ledger import FileFilter
from forebay.model import FileState
from forebay.model.options import FormatOptions
from forebay.model.report import Progress, Report
from forebay.paths.dates import Window

Source = str | os.PathLike[str] | Mapping[str, Any]
_SECTIONS = {
    "format": [each.name for each in fields(FormatOptions) if each.name != "regex"],
    "schema": ["columns", "rename", "max_bad_rows"],
    "write": ["key", "order_by", "delete_when", "per", "history"],
}
log = logging.getLogger("forebay")


@dataclass
class Plan:
    """The files that a pass would fetch or leave waiting, in order. `detail["action"]` is `fetch` or `wait`."""

    files: list[FileState] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def load(
    source: Source,
    *,
    folder: str | os.PathLike[str] = ".",
    reset: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Report:
    """One pass over a file, folder or URL, with no config file.

    `settings` are a pipeline's keys, such as `into`, `table` and `on_change`, or the keys of its `format`. They are
    remembered in `folder`, which also holds the ledger and the default target. `reset` forgets those of earlier calls.
    """
    is_new = connection_of(source, Path(os.path.abspath(folder)))["name"] not in remembered.recall(Path(folder))
    project = project_for(source, folder=folder, reset=reset, **settings)
    (name,) = project.config.pipelines
    with Workspace(on_cluster(project, scheduler), progress=progress) as workspace:
        report = run_pass(workspace, [name])
        if is_new and report.problems and not workspace.ledger.count(FileFilter(name)):
            remembered.remember(project.folder, name, None)  # Probably a typing mistake, which `run` should not repeat.
    return report


def project_for(
    source: Source, *, folder: str | os.PathLike[str] = ".", reset: bool = False, **settings: Any
) -> Project:
    """The one-pipeline project that `load` runs, with `settings` on top of those it had. It is remembered."""
    folder = Path(os.path.abspath(folder))
    connection = connection_of(source, folder)
    given = {key: value for key, value in settings.items() if value is not None}
    if isinstance(given.get("write"), str):
        given["write"] = {"mode": given["write"]}
    for section, keys in _SECTIONS.items():
        flat = {key: given.pop(key) for key in keys if key in given}
        if flat and isinstance(given.setdefault(section, {}), Mapping):
            given[section] = {**given[section], **flat}
    name = connection["name"]
    earlier = {} if reset else remembered.recall(folder).get(name, {})
    if not earlier:
        check_exists(connection, folder)
    connection = {**earlier.get("connections", [{}])[0], **connection}
    pipeline = remembered.overlay(earlier, given | {"connections": [connection]})
    project = Project.from_data({"pipelines": {name: pipeline}}, folder)
    refuse_unprotected_load(name, pipeline, folder)
    project.make_state_folder()
    remembered.remember(folder, name, pipeline)
    if kept := [key for key, value in earlier.items() if value and key not in given and key != "connections"]:
        log.info("Remembered from before: %s. `--reset` forgets them.", ", ".join(f"`{key}`" for key in kept))
    if with_variables(pipeline)[1]:
        log.info("Passwords and keys are not remembered. To have later commands use one, write it as '${env:NAME}'.")
    for warning in project.warnings:
        log.warning("%s", warning.describe())
    return project


def check_exists(connection: Mapping[str, Any], folder: Path) -> None:
    """A path that is not there is more likely a typing mistake than an outage."""
    url = connection.get("url")
    if url and "type" not in connection and not scheme(url) and "${env:" not in url and not (folder / url).exists():
        hint = " To pick files by name, give their folder and `--pattern`." if "*" in url else ""
        raise Misconfigured(f"{url} does not exist.{hint}")


def connection_of(source: Source, folder: Path) -> dict[str, Any]:
    connection = dict(source) if isinstance(source, Mapping) else {"url": source}
    if "url" not in connection:
        return {"name": str(connection.get("type", "")), **connection}
    if not (url := os.fspath(connection["url"])):
        raise Misconfigured("The source is empty. For the working folder, write `.`")
    name = remembered.source_name(url, folder)
    return {"name": name, **connection, "url": url if scheme(url) or url.startswith("${env:") else name}


def run(
    pipelines: Sequence[str] | str = (),
    *,
    config: ConfigSource = None,
    start: str | date | None = None,
    end: str | date | None = None,
    reload: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Report:
    """One pass. `start` and `end` select by the date in the name, and `reload` replaces what is loaded of those."""
    project, names = chosen_pipelines(config, pipelines)
    window = date_window(project, names, start, end, reload)
    project.make_state_folder()
    with Workspace(on_cluster(project, scheduler), progress=progress) as workspace:
        report = run_pass(workspace, names, window, reload)
    if window and report.ok and not (report.tables or report.waiting):
        span = " ".join(f"{word} {bound}" for word, bound in (("from", start), ("up to", end)) if bound)
        report.note(f"No {'file' if reload else 'new or changed file'} has a date {span} in its name.")
    return report


def plan(
    pipelines: Sequence[str] | str = (),
    *,
    config: ConfigSource = None,
    start: str | date | None = None,
    end: str | date | None = None,
    reload: bool = False,
) -> Plan:
    """What `run` would do. It changes nothing, and reads no file."""
    from forebay.engine.commands.dry_run import dry_run

    project, names = chosen_pipelines(config, pipelines)
    window, report = date_window(project, names, start, end, reload), Report()
    with Workspace(project, writes=False) as workspace:
        files = [f for name in names for f in dry_run(workspace, workspace.feed(name), window, reload, report)]
    return Plan(files, [note.describe() for note in report.notes], report.problems)


def watch(
    pipelines: Sequence[str] | str = (),
    *,
    config: ConfigSource = None,
    stop: threading.Event | None = None,
    metrics: tuple[str, int] | None = None,
    scheduler: str | None = None,
) -> None:
    """Poll until `stop` is set, telling the "forebay" logger what happens. `metrics` is a host and port to serve on."""
    from forebay.engine.watch import Watcher
    from forebay.notify import Monitor

    project, names = chosen_pipelines(config, pipelines)
    project.make_state_folder()
    with Workspace(on_cluster(project, scheduler), stop=stop) as workspace, suppress(Stopped):
        watcher = Watcher(workspace, names)
        with Monitor(*metrics, watcher.snapshot) if metrics else nullcontext() as monitor:
            if monitor:
                log.info("Serving http://%s:%d/metrics and /health.", monitor.host, monitor.port)
            watcher.run()


def chosen_pipelines(config: ConfigSource, pipelines: Sequence[str] | str) -> tuple[Project, list[str]]:
    names = [pipelines] if isinstance(pipelines, str) else pipelines
    project = open_project(config, with_remembered=bool(names))
    for warning in project.warnings:
        log.warning("%s", warning.describe(project.file.name if project.file else ""))
    return project, list(project.pipelines(names))


def date_window(
    project: Project, names: list[str], start: str | date | None, end: str | date | None, reload: bool
) -> Window | None:
    undated = [name for name in names if not project.config.pipelines[name].date]
    if not (start or end):
        if reload and len(undated) < len(names):
            raise Misconfigured("`--reload` needs a window: give `--from`, `--to` or both.")
        return None
    if undated:
        raise Misconfigured(f'"{undated[0]}" has no `date` rule to select by. Add one, or name the pipelines to run.')
    from zoneinfo import ZoneInfo

    zone = UTC if project.config.timezone == "UTC" else ZoneInfo(project.config.timezone)
    try:
        return Window.parse(start, end, datetime.now(zone).date())
    except ValueError as error:
        raise Misconfigured(str(error)) from None

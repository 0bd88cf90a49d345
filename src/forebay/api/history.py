"""Reads of the ledger: `status`, `files`, `why` and `rejects`."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from forebay.api.projects import ConfigSource, open_project
from forebay.engine import duties, keys
from forebay.engine.recording.quarantine import Quarantine, RejectedRow
from forebay.engine.workspace import Workspace
from forebay.errors import Misconfigured
from forebay.ledger import FileFilter, Ledger, Tally
from forebay.mistakes import suggest
from forebay.model import NEEDS_A_PERSON, STATUSES, Event, FileState, Status

SHOWN = 20


@dataclass
class TableStatus:
    table: str
    files: dict[Status, int] = field(default_factory=dict)
    rows: int = 0
    rejected: int = 0


@dataclass
class PipelineStatus:
    pipeline: str
    target: str  # "" for one that only copies, or is no longer configured
    connections: list[str]
    files: dict[Status, int]
    rows: int
    tables: list[TableStatus]
    queue: list[FileState]  # The first of those that wait
    attention: list[FileState]  # The latest of those that need a person
    unreachable: dict[str, str]  # Connections, and why, as of the last pass
    last_arrival: float | None
    next_expected: float | None
    missing_since: float | None  # When a promised file was due that has still not come
    configured: bool = True  # False for one that only the ledger still knows

    @property
    def ok(self) -> bool:
        return not (self.attention or self.unreachable or self.missing_since)


@dataclass
class History:
    """One file's state and all that happened to it."""

    file: FileState
    events: list[Event]
    notes: list[str]
    rejects: list[RejectedRow]  # The first of them
    kept_copy: Path | None
    trace: str  # Of its last failure


def status(*, config: ConfigSource = None) -> list[PipelineStatus]:
    """The pipelines at a glance. It reads only the ledger."""
    with _reading(config) as workspace:
        tallies = workspace.ledger.tallies()
        names = dict.fromkeys([*workspace.project.config.pipelines, *(tally.pipeline for tally in tallies)])
        return [_status(workspace, name, [tally for tally in tallies if tally.pipeline == name]) for name in names]


def _status(workspace: Workspace, name: str, tallies: list[Tally]) -> PipelineStatus:
    ledger, config = workspace.ledger, workspace.project.config
    tables: dict[str, TableStatus] = {}
    for tally in sorted(tallies):
        table = tables.setdefault(tally.table, TableStatus(tally.table))
        table.files[tally.status] = tally.files
        table.rows += tally.rows
        table.rejected += tally.rejected
    counts = {status: n for status in STATUSES if (n := sum(t.files for t in tallies if t.status == status))}
    feed = workspace.feed(name) if name in config.pipelines else None
    promised = feed and duties.expectation(feed.settings, config.timezone)
    last_arrival = max((tally.last_arrival for tally in tallies), default=None)
    missed = (ledger.value(keys.expected(name)) or {}).get("missed") if promised else None
    return PipelineStatus(
        name,
        feed.target_id if feed else "",
        list(feed.sources) if feed else [],
        counts,
        sum(table.rows for table in tables.values()),
        list(tables.values()),
        sorted(ledger.files(FileFilter(name, ["waiting"]), limit=SHOWN), key=lambda state: state.arrived_at),
        list(ledger.files(FileFilter(name, NEEDS_A_PERSON), "newest", SHOWN)),
        (ledger.value(keys.down(name)) or {}) if feed else {},
        last_arrival,
        promised.next_due(time.time()) if promised else None,
        missed if missed and missed > (last_arrival or 0) else None,
        feed is not None,
    )


def files(
    *,
    config: ConfigSource = None,
    pipeline: str | None = None,
    status: Status | Sequence[Status] = (),
    table: str | None = None,
    search: str | None = None,
    order: Literal["path", "newest"] = "path",
    limit: int | None = None,
    offset: int = 0,
) -> Iterator[FileState]:
    """Every file that the ledger knows. `search` is any part of a path."""
    statuses = [status] if isinstance(status, str) else status
    if wrong := [each for each in statuses if each not in STATUSES]:
        raise Misconfigured(f'"{wrong[0]}" is not a status. There are: {", ".join(STATUSES)}.')
    project = open_project(
        config, ledger_only=True
    )  # Now: the working folder may change before the first is asked for.

    def listed() -> Iterator[FileState]:
        with _reading(project, pipeline) as workspace:
            yield from workspace.ledger.files(
                FileFilter(pipeline, statuses, table, search=search), order, limit, offset
            )

    return listed()


def why(
    path: str, *, config: ConfigSource = None, pipeline: str | None = None, connection: str | None = None
) -> list[History]:
    """The history of each file with that path, of which there is one unless pipelines or connections share it."""
    with _reading(config, pipeline) as workspace:
        quarantine = Quarantine(workspace.project.state_folder)
        return [
            History(
                state,
                workspace.ledger.events(state.pipeline, state.key),
                state.detail.get("notes", []),
                list(islice(_rejects(workspace, state), SHOWN)),
                quarantine.copy_of(state),
                state.detail.get("trace", ""),
            )
            for state in find(workspace.ledger, path, pipeline, connection)
        ]


def rejects(
    path: str | None = None, *, config: ConfigSource = None, pipeline: str | None = None, connection: str | None = None
) -> Iterator[RejectedRow]:
    """The rows that `max_bad_rows` let a load leave out: of one file, or of all."""
    project = open_project(config)
    with _reading(project, pipeline) as workspace:
        chosen = find(workspace.ledger, path, pipeline, connection) if path else None

    def listed() -> Iterator[RejectedRow]:
        with _reading(project) as workspace:
            for state in chosen or workspace.ledger.files(FileFilter(pipeline)):
                if (chosen or state.rejected) and connection in (None, state.connection):
                    yield from _rejects(workspace, state)

    return listed()


@contextmanager
def _reading(config: ConfigSource, pipeline: str | None = None) -> Iterator[Workspace]:
    project = open_project(config, ledger_only=True)
    with Workspace(project, writes=False) as workspace:
        if pipeline and pipeline not in project.config.pipelines and not workspace.ledger.count(FileFilter(pipeline)):
            project.pipelines([pipeline])  # Raises, with a suggestion.
        yield workspace


def _rejects(workspace: Workspace, state: FileState) -> Iterator[RejectedRow]:
    digests = [state.detail.get("rejects")]
    if state.pipeline in workspace.project.config.pipelines:
        own = workspace.ledger.receipts_of(workspace.feed(state.pipeline).target_id, state.pipeline, [state.key])
        digests = [receipt.detail.get("rejects") for receipt in own.get(state.key, ())] + digests
    for digest in dict.fromkeys(filter(None, digests)):
        yield from Quarantine(workspace.project.state_folder).rejects(state.pipeline, state.key, digest)


def find(ledger: Ledger, path: str, pipeline: str | None, connection: str | None) -> list[FileState]:
    """The files that a person means by `path`, which may start with its source's folder or name an archive's member."""
    parts = path.removeprefix("./").split("/")
    for start in range(len(parts)):
        for end in range(len(parts), start, -1):
            folder = "/".join(parts[:start])
            found = [
                state
                for state in ledger.files(FileFilter(pipeline, path="/".join(parts[start:end])))
                if connection in (None, state.connection)
                and (not folder or f"/{folder}".endswith(f"/{state.connection.lstrip('/')}"))
            ]
            if found:
                return found
    near = [state.path for state in ledger.files(FileFilter(pipeline, search=parts[-1][:3]), "newest", 2000)]
    hint = suggest(path, near) or " Give its path relative to its source, as `forebay files` lists it."
    raise Misconfigured(f"No file called {path} has been seen.{hint}")

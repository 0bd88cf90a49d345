"""Kept copies of bad files, and the rejects of loaded ones.

`quarantine/<id>/` holds `reason.json`, the sender's `report.html`, and the file as it arrived, unless its pipeline
keeps no raw files. `rejects/<id>/<digest>.jsonl` starts with a line that gives its format. An id stands for a pipeline,
a connection and a path, so no user's text becomes a path on disk.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from forebay.copies import Destination
from forebay.engine.values.results import Rows
from forebay.engine.workspace import keys
from forebay.engine.workspace.digests import digest_at, digest_of
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.keys import identity
from forebay.engine.workspace.retries import cause_of, with_retries
from forebay.errors import BadFile, Misconfigured, Transient
from forebay.ledger import FileFilter, Ledger
from forebay.model import UNRESOLVED, Content, FileKey, FileState, Origin
from forebay.model.report import Report
from forebay.system.durability import flush_to_disk
from forebay.system.private import make_private, make_private_folder
from forebay.text.patterns import REPORT_SUFFIX

FORMAT = 1
_CONTENT, _REASON, _REPORT = "content", "reason.json", "report.html"
_EDITED = "edited"


@dataclass(frozen=True)
class RejectedRow:
    file: str
    line: int
    column: str | None
    reason: str
    text: str


class KeptFolder(NamedTuple):
    """The places of what is kept of one bad file. Only the reason is sure to exist."""

    content: Path
    report: Path
    reason: Path


def is_edited(copy: Path) -> bool:
    """Whether `erase` has cut rows out of a kept copy, which then no longer has its file's digest."""
    return copy.with_name(_EDITED).exists()


def note_edit(copy: Path) -> None:
    copy.with_name(_EDITED).touch(0o600)


class QuarantineStore:
    def __init__(self, state_folder: Path) -> None:
        self._copies, self._rejects = state_folder / "quarantine", state_folder / "rejects"

    def keep(self, feed: Feed, state: FileState, copy: str | None) -> None:
        """Take over the local file `copy`, or keep only the reason, and note it in `state`. Raises OSError."""
        version = state.stamp if state.status == "failed" else state.digest
        # A growing file's last copy holds the others.
        folder = self._copies / identity(feed.name, *state.key, "" if feed.rules.tails else version)
        make_private_folder(folder)
        (folder / _REPORT).unlink(missing_ok=True)  # It was made under other settings.
        with _whole(folder / _REASON) as draft:  # It comes first, since `erase` and `prune` find a copy by its reason.
            draft.write_text(json.dumps(_reason(state), indent=2), "utf-8")
        if copy and Path(copy) != folder / _CONTENT:
            if Path(copy).is_relative_to(feed.project.state_folder / "work"):
                shutil.move(copy, folder / _CONTENT)
            else:
                with _whole(folder / _CONTENT) as draft:
                    shutil.copyfile(copy, draft)
        state.detail["kept"] = folder.name
        if copy:
            with open(folder / _CONTENT, "r+b") as file:
                flush_to_disk(file.fileno())
        make_private(folder)

    def send(self, feed: Feed, ledger: Ledger, report: Report) -> None:
        """Put the copies that have not gone yet in `error_to`. One that fails stays for the next time."""
        prefix = keys.unsent(feed.name)
        if not feed.settings.error_to or not (unsent := ledger.values_under(prefix)):
            return
        with feed.project.adapter("error_to", feed.settings.error_to) as destination:
            for key in unsent:
                put = partial(_put, destination, self._copies / key.removeprefix(prefix), feed)
                try:
                    with_retries(put, feed.settings.attempts, feed.stop)
                except BadFile as error:
                    report.problem(f"A quarantined file cannot be sent to `error_to`: {error}")
                except Transient as error:
                    report.problem(f"`error_to` failed, and will be tried again: {cause_of(error)}")
                    return
                ledger.set_value(key, None)

    def copy_of(self, state: FileState) -> Path | None:
        if not (folder := self._folder_of(state)) or not all((folder / each).exists() for each in (_CONTENT, _REASON)):
            return None
        _checked(json.loads((folder / _REASON).read_text("utf-8")), folder)
        return folder / _CONTENT

    def report_place(self, state: FileState) -> Path | None:
        """Where the sender's report on a file belongs, whether or not it has been written."""
        return (folder := self._folder_of(state)) and folder / _REPORT

    def report_of(self, state: FileState) -> Path | None:
        return place if (place := self.report_place(state)) and place.exists() else None

    def _folder_of(self, state: FileState) -> Path | None:
        kept = state.detail.get("kept") or ("was" in state.detail and state.detail["was"]["detail"].get("kept"))
        return self._copies / kept if kept else None

    def folders(self) -> Iterator[tuple[KeptFolder, dict[str, Any]]]:
        """Each with what its reason says."""
        for path in self._copies.glob(f"*/{_REASON}"):
            folder = KeptFolder(path.with_name(_CONTENT), path.with_name(_REPORT), path)
            yield folder, _checked(json.loads(path.read_text("utf-8")), path.parent)

    def reject_files(self) -> list[Path]:
        """Each lies in the folder that has the `identity` of its pipeline, connection and path."""
        return sorted(self._rejects.glob("*/*.jsonl"))

    def keep_rejects(self, result: Rows) -> str:
        """Returns the digest that they are kept under."""
        assert result.rejects
        candidate = result.request.candidate
        folder = self._rejects / identity(candidate.pipeline, *candidate.key)
        make_private_folder(folder)
        make_private(shutil.copyfile(result.rejects, folder / f"{result.version.digest}.jsonl"))
        return result.version.digest

    def rejects(self, pipeline: str, key: FileKey, digest: str) -> Iterator[RejectedRow]:
        path = self._rejects / identity(pipeline, *key) / f"{digest}.jsonl"
        if path.exists():
            with path.open(encoding="utf-8") as lines:
                _checked(json.loads(next(lines)), path)
                for line in lines:
                    yield RejectedRow(**json.loads(line))

    def prune(self, ledger: Ledger, before: float) -> None:
        """Remove what was kept before that time, except the copy of a file that still needs a person."""
        for path in self.reject_files():
            if path.stat().st_mtime < before:
                path.unlink(missing_ok=True)
        if old := {path.parent for path in self._copies.glob(f"*/{_REASON}") if path.stat().st_mtime < before}:
            unresolved = ledger.files(FileFilter(statuses=UNRESOLVED))
            for folder in old - set(map(self._folder_of, unresolved)):
                shutil.rmtree(folder, ignore_errors=True)

    def rename(self, old: Origin, new: Origin, path: str) -> None:
        with suppress(OSError):  # Nearly every file has none.
            (self._rejects / identity(*old, path)).rename(self._rejects / identity(*new, path))


@contextmanager
def _whole(path: Path) -> Iterator[Path]:
    """A draft that takes the place of `path` once it is written, so that a full disk leaves no half of a file."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _put(destination: Destination, folder: Path, feed: Feed) -> None:
    """A kept copy, its report and its reason, unless they were pruned. No other version of the file is overwritten."""
    if not (folder / _REASON).exists():
        return
    reason = _checked(json.loads((folder / _REASON).read_text("utf-8")), folder)
    key = f"{identity(reason['connection'])[:8]}/{reason['path']}" if len(feed.sources) > 1 else reason["path"]
    if feed.settings.schema_rules.keeps_raw_files and (folder / _CONTENT).exists():
        if digest_at(destination, key) not in (None, digest_of(Content.at(str(folder / _CONTENT)))):
            key = f"{key}.{reason['digest'][:8]}"
        destination.put(key, str(folder / _CONTENT), overwrite=True)
    if (folder / _REPORT).exists():
        destination.put(f"{key}{REPORT_SUFFIX}.html", str(folder / _REPORT), overwrite=True)
    destination.put(f"{key}.{_REASON}", str(folder / _REASON), overwrite=True)


def _reason(state: FileState) -> dict[str, Any]:
    file = {"pipeline": state.pipeline, "connection": state.connection, "path": state.path, "digest": state.digest}
    place = {key: state.detail.get(key) for key in ("member", "line", "column")}
    return {"format": FORMAT, **file, **place, "reason": state.reason, "at": state.updated_at}


def _checked(stored: dict[str, Any], path: Path) -> dict[str, Any]:
    if stored["format"] > FORMAT:
        raise Misconfigured(f"{path} was written by a newer forebay. Upgrade forebay to read it.")
    return stored

"""The report on a finished pass, and the progress of a running one."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from forebay.model import NEEDS_A_PERSON, FileState, Receipt


@dataclass
class TableReport:
    """One pipeline's changes to one table. The table is "" for raw copies."""

    pipeline: str
    table: str
    files: int = 0
    rows: int = 0
    rejected: int = 0
    duplicates: int = 0
    undone: int = 0
    changes: list[str] = field(default_factory=list)  # The changes to its contract
    removed: int = 0  # The rows that `undo` or a correction removed
    counts: dict[str, int] | None = None  # Of a keyed table: its rows `inserted`, `updated`, `deleted` and `unchanged`


@dataclass
class Note:
    """A remark on what was guessed, left out or found. `path` is the first file that it applies to, of `files`."""

    text: str
    path: str = ""
    files: int = 0

    def describe(self) -> str:
        more = f" and {self.files - 1:,} more" if self.files > 1 else ""
        return f"{self.path}{more}: {self.text}" if self.path else self.text


@dataclass
class Report:
    tables: list[TableReport] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    attention: list[FileState] = field(default_factory=list)  # What this pass quarantined, held or failed
    waiting: list[FileState] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Faults of a source, target, trigger or alert
    unchanged: int = 0  # Files that needed nothing
    unresolved: int = 0  # Files that need a person since an earlier pass
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self._tables: dict[tuple[str, str], TableReport] = {}
        self._notes: dict[tuple[str, str], Note] = {}
        self._counted: set[tuple[str, ...]] = set()
        self._repeats: Counter[str] = Counter()

    @property
    def ok(self) -> bool:
        return not self.attention and not self.problems

    @property
    def files(self) -> int:
        """How many files were loaded. One that feeds several tables counts once here, and once in each table."""
        return sum(table.files for table in self.tables) - self._repeats["loaded"]

    @property
    def duplicates(self) -> int:
        return sum(table.duplicates for table in self.tables) - self._repeats["duplicate"]

    @property
    def undone(self) -> int:
        return sum(table.undone for table in self.tables) - self._repeats["undone"]

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables)

    def table(self, pipeline: str, table: str) -> TableReport:
        if (found := self._tables.get((pipeline, table))) is None:
            found = self._tables[pipeline, table] = TableReport(pipeline, table)
            self.tables.append(found)
        return found

    def count_once(self, receipt: Receipt) -> None:
        """Record a receipt that a table has counted, so that the totals count its file only once."""
        key = receipt.kind, receipt.pipeline, receipt.connection, receipt.path, receipt.digest
        self._repeats[receipt.kind] += key in self._counted
        self._counted.add(key)

    def forget_counted(self) -> None:
        """Save the memory of `count_once`, when no more receipts can come for the files so far."""
        self._counted.clear()

    def note(self, text: str, path: str = "", each: bool = False) -> None:
        """Add a note. Files with the same note share one entry, unless `each` is set."""
        key = text, path if each else ""
        if (found := self._notes.get(key)) is None:
            found = self._notes[key] = Note(text, path)
            self.notes.append(found)
        found.files += bool(path)

    def problem(self, text: str) -> None:
        if text not in self.problems:
            self.problems.append(text)

    def outcome(self, state: FileState) -> None:
        if state.status in NEEDS_A_PERSON:
            self.attention.append(state)
        elif state.status == "waiting":
            self.waiting.append(state)


@dataclass
class Progress:
    """Filled in as a pass goes, for another thread to show. Bytes are those at the source."""

    files: int = 0
    bytes: int = 0
    files_done: int = 0
    bytes_done: int = 0
    rows_read: int = 0
    doing: str = ""

"""The interface of every ledger."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from forebay.model import Event, FileKey, FileState, Origin, Receipt, Status


@dataclass
class Update:
    """What `record` writes, in the order of these fields. Writing it twice is the same as once."""

    target: str = ""  # Whose receipts these are
    receipts: list[Receipt] = field(default_factory=list)  # In order. A known one is left as it is; `drops` end others
    events: list[Event] = field(default_factory=list)  # In order. A known id is left as it is
    states: list[FileState] = field(default_factory=list)  # Each takes the place of the file's earlier state
    values: dict[str, Any] = field(default_factory=dict)  # JSON by key. None deletes the key


@dataclass(frozen=True)
class FileFilter:
    """Selects files. A field that is not set matches every file."""

    pipeline: str | None = None
    statuses: Collection[Status] = ()
    table: str | None = None  # Also one of an archive's several tables
    path: str | None = None  # The whole path
    search: str | None = None  # Any part of the path, as plain text in any letter case


class Tally(NamedTuple):
    """The files of one pipeline, table and status."""

    pipeline: str
    table: str
    status: Status
    files: int
    rows: int
    rejected: int
    last_arrival: float


class Day(NamedTuple):
    day: str  # ISO
    files: int
    rows: int


class Ledger(ABC):
    """A fast view of every file, shared by threads and by processes. Any fault is raised as Transient.

    Methods that take collections accept any number of items, and cost in proportion to that number.
    """

    @abstractmethod
    def record(self, update: Update) -> None:
        """Write the update, atomically if the store has transactions.

        Otherwise a crash may leave only its first part.
        """

    @abstractmethod
    def stamp_pages(self, pipeline: str, connection: str) -> Iterator[dict[str, str]]:
        """The stamp of each file whose status is not in UNRESOLVED, by path, some thousands at a time."""

    def stamps(self, pipeline: str, connection: str) -> dict[str, str]:
        """All of `stamp_pages` at once."""
        stamps: dict[str, str] = {}
        for page in self.stamp_pages(pipeline, connection):
            stamps.update(page)
        return stamps

    @abstractmethod
    def states(self, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, FileState]:
        """The states of those of `keys` that have one."""

    @abstractmethod
    def discard(self, pipeline: str, keys: Collection[FileKey]) -> None:
        """Drop the states of files that left the source while still `waiting`. Their events stay."""

    @abstractmethod
    def files(
        self, which: FileFilter, order: Literal["path", "newest"] = "path", limit: int | None = None, offset: int = 0
    ) -> Iterator[FileState]:
        """The matching files, ordered by pipeline, path and connection, or else with the last updated first."""

    @abstractmethod
    def count(self, which: FileFilter) -> int: ...

    @abstractmethod
    def tallies(self) -> list[Tally]:
        """Count the files by pipeline, table and status. This must be quick even with a million files."""

    @abstractmethod
    def days(self, pipeline: str, since: str) -> list[Day]:
        """Loaded files by day, from the ISO day `since`: by `name_date`, or else by `loaded_at` in UTC."""

    @abstractmethod
    def receipts_of(self, target: str, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, list[Receipt]]:
        """Each file's receipts that no later one dropped, of every kind, by table and number."""

    @abstractmethod
    def receipts_with(self, target: str, rows_digests: Collection[str]) -> list[Receipt]:
        """The `loaded` receipts of any pipeline, with one of these `rows_digest`s, that no later one dropped."""

    @abstractmethod
    def receipts_in(self, target: str, table: str) -> Iterator[Receipt]:
        """A table's receipts that name a file and that no later one dropped, by number."""

    @abstractmethod
    def last_receipts(self, target: str) -> dict[str, tuple[int, str]]:
        """The number and token of each table's last receipt. It is quick, however many receipts there are."""

    @abstractmethod
    def feeders(self, target: str) -> dict[Origin, set[str]]:
        """The tables in which each pipeline's connection has such receipts. It reads them all, so it is slow."""

    @abstractmethod
    def rename(self, target: str, table: str, old: Origin, new: Origin, paths: Collection[str]) -> None:
        """Give these files' events, and their receipts in one table, to another pipeline or connection.

        Their old states are dropped, so record the new ones first.
        """

    @abstractmethod
    def forget_table(self, target: str, table: str) -> dict[str, set[FileKey]]:
        """Drop a table's receipts, because the target no longer has them. Returns the files of those that stood.

        Before that, each of those files becomes `waiting` with no stamp and no rows, and `detail["lost"]` is the table.
        """

    @abstractmethod
    def events(
        self,
        pipeline: str | None = None,
        key: FileKey | None = None,
        table: str | None = None,
        event: str | None = None,
        limit: int = 1000,
    ) -> list[Event]:
        """The newest `limit` events that match, in the order in which they happened."""

    @abstractmethod
    def untold(self, channel: str, limit: int) -> list[Event]:
        """The oldest events that still have `channel` in `channels`."""

    @abstractmethod
    def told(self, channel: str, ids: Collection[str]) -> None: ...

    @abstractmethod
    def reword(self, reasons: Mapping[str, str]) -> None:
        """Give the events with these ids other reasons. A ledger in a file then wipes all that was ever overwritten."""

    @abstractmethod
    def values(self, keys: Collection[str]) -> dict[str, Any]:
        """The stored values, by key. Keys without one are left out."""

    @abstractmethod
    def values_under(self, prefix: str) -> dict[str, Any]: ...

    @abstractmethod
    def claim(self, names: Sequence[str], owner: str, seconds: float) -> list[str]:
        """Take or renew leases (progress marks), and return the names that `owner` now holds, in the order given.

        A lease is free once it has expired, or when its owner is a process on this machine that has ended.
        """

    @abstractmethod
    def release(self, names: Collection[str], owner: str) -> None:
        """Clear those of the leases that `owner` holds."""

    @abstractmethod
    def leases(self, prefix: str = "") -> Mapping[str, str]:
        """The owner of each lease that is held, by the lease's name."""

    @abstractmethod
    def close(self) -> None: ...

    def value(self, key: str) -> Any:
        return self.values([key]).get(key)

    def set_value(self, key: str, value: Any) -> None:
        self.record(Update(values={key: value}))

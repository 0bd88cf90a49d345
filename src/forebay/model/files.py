"""Files at their sources, and what the ledger knows of them. Times are seconds since the epoch."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, get_args

if TYPE_CHECKING:
    pass

from forebay.model.details import StateDetail, Status

STATUSES: tuple[Status, ...] = get_args(Status)
NEEDS_A_PERSON: tuple[Status, ...] = ("held", "quarantined", "failed")
UNRESOLVED: tuple[Status, ...] = ("waiting", *NEEDS_A_PERSON)


@dataclass(slots=True)
class FileEntry:
    """One file in a listing. `path` is relative to the source, with `/` between folders."""

    path: str
    size: int
    mtime: float
    etag: str | None = None
    # Under `tail`: `copy` may fetch any later version of the file.
    growing: bool = field(default=False, compare=False, repr=False)
    changed_ns: int = field(default=0, compare=False, repr=False)  # A local file's change time, which no writer can set

    @classmethod
    def from_stamp(cls, path: str, stamp: str) -> FileEntry:
        size, mtime, last = (stamp or "0:0:").split(":", 2)
        if version_of(stamp) != stamp:
            return cls(path, int(size), int(mtime) / 1e6, changed_ns=int(last[1:]))
        return cls(path, int(size), int(mtime) / 1e6, last or None)

    @property
    def stamp(self) -> str:
        """The file's size, times and ETag as one string. The file is read again only when this changes."""
        if self.changed_ns:
            return f"{self.size}:{round(self.mtime * 1e6)}:@{self.changed_ns}"
        return f"{self.size}:{round(self.mtime * 1e6)}:{self.etag or ''}"


def version_of(stamp: str) -> str:
    """The stamp without its change time, which also moves on a rename or `chmod` and so proves no new delivery."""
    start, found, changed_ns = stamp.partition(":@")
    return f"{start}:" if found and changed_ns.isdecimal() else stamp


class FileKey(NamedTuple):
    """A file's identity within a pipeline."""

    connection: str
    path: str


class Origin(NamedTuple):
    """One connection of one pipeline."""

    pipeline: str
    connection: str


@dataclass(slots=True)
class FileState:
    """What the ledger knows of a file."""

    pipeline: str
    connection: str
    path: str
    status: Status
    table: str = ""  # An archive's tables are joined by ", "
    stamp: str = ""  # The stamp of the version that has this status
    digest: str = ""
    size: int = 0
    rows: int = 0  # What the target holds from this path, whatever the status
    rejected: int = 0
    reason: str = ""
    name_date: str = ""
    arrived_at: float = 0.0  # When this version was first seen
    updated_at: float = 0.0
    loaded_at: float = 0.0
    detail: StateDetail = field(default_factory=StateDetail)

    @property
    def key(self) -> FileKey:
        return FileKey(self.connection, self.path)

    @property
    def source_path(self) -> str:
        """Its path at the source. An earlier delivery under a reused name has a suffix in `path`."""
        path: str = self.detail.get("of", self.path)
        return path

    @property
    def token(self) -> str:
        """A checksum of this state. An action that carries it is refused if the state has changed since."""
        seen = self.status, version_of(self.stamp), self.digest, self.rows, self.loaded_at
        return f"{zlib.crc32(repr(seen).encode()):08x}"

    @property
    def told(self) -> str:
        """The reason, starting with the file's path."""
        return self.reason if self.reason.startswith(self.path) else f"{self.path}: {self.reason}"


@dataclass(slots=True)
class Event:
    """One step in a file's history, or something that happened to a pipeline or a table."""

    id: str  # Recording the same id again changes nothing
    at: float
    event: str  # A status, `schema_changed` or `missing`
    pipeline: str
    connection: str = ""
    path: str = ""
    table: str = ""
    rows: int = 0
    reason: str = ""
    channels: tuple[str, ...] = ()  # The alert channels that are still to be told

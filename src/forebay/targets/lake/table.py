"""What a table format must supply, so that one commit procedure serves them all."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import pyarrow as pa

from forebay.model import Head
from forebay.targets.records import FORMAT, check_format

HEAD_KEY = "forebay.head"
MAX_LENGTH = b"forebay.max_length"  # In a field's metadata
HAS_DEFAULT = b"forebay.has_default"  # Likewise
Write = Callable[[pa.Table], None]


@dataclass(frozen=True)
class Pointer:
    """All that forebay keeps in the table's own metadata."""

    head: Head
    sidecar: str
    made: bool  # By forebay, which may then choose the partitioning

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self.head), "sidecar": self.sidecar, "made": self.made})

    @classmethod
    def from_json(cls, text: str | None) -> Pointer | None:
        if not text:
            return None
        stored = json.loads(text)
        check_format(stored["format"])
        return cls(Head(stored["incarnation"], stored["seq"], stored["token"]), stored["sidecar"], stored["made"])


@dataclass(frozen=True)
class DataFile:
    """A live file. Two are equal if they give the same rows."""

    path: str
    deletions: str  # Identifies the rows that are marked as deleted in it
    loads: tuple[int, int] | None = field(compare=False)  # Bounds of `_load`, if known. (0, 0) where it is all NULL
    entry: Any = field(compare=False)  # The format's own record of it


@dataclass(frozen=True)
class TableLayout:
    """The columns of a table after a commit."""

    schema: pa.Schema  # In stored types
    origins: Mapping[str, str]  # The earlier name of each column that was there before
    retyped: frozenset[str]  # The columns that files written earlier no longer serve
    by_date: bool  # Partition by `_date` from now on


class LakeTable:
    """A table as of one moment, or the place for one. Its methods raise the library's own errors."""

    name: str
    version: int = -1  # Rises with each commit
    schema: pa.Schema = pa.schema([])  # In stored types. Empty when there is no table
    pointer: Pointer | None = None
    shape: object = None  # Equal for as long as files that were written for one version suit another

    @staticmethod
    def stored(scalar: pa.DataType) -> pa.DataType:
        """The type that holds one of a contract's scalars."""
        raise NotImplementedError

    @staticmethod
    def promotes(old: pa.DataType, new: pa.DataType) -> bool:
        """Whether the format reads one scalar as another with no rewrite."""
        return False

    def files(self) -> list[DataFile]:
        raise NotImplementedError

    def read(self, file: DataFile, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The live rows of a file. `schema` is `self.schema`, or some of its fields."""
        raise NotImplementedError

    def scan(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for file in self.files():
            yield from self.read(file, schema)

    def get_sidecar(self, name: str) -> bytes:
        """Raises FileNotFoundError."""
        raise NotImplementedError

    def sidecar_place(self, name: str) -> str:
        """Where that sidecar belongs, for a message."""
        raise NotImplementedError

    def default(self, column: str) -> pa.Scalar:
        """The value for a column that a file lacks, in its stored type. Raises BadFile if it cannot be worked out."""
        raise NotImplementedError


class VersionDraft:
    """New files for one table. No reader sees them before `publish`."""

    schema: pa.Schema  # What `write` takes
    moves_rows: bool = False  # The new partitioning needs every stored row written again

    def write(self, rows: pa.Table) -> None:
        """Called from several threads at once."""
        raise NotImplementedError

    def rewriters(self, files: Sequence[DataFile]) -> list[tuple[Sequence[DataFile], Write]]:
        """Find the files to be removed whose rows `write` would alter.

        Returns groups of them, each with its own writer.
        """
        return []

    def put_sidecar(self, name: str, data: memoryview) -> None:
        raise NotImplementedError

    def publish(self, base: LakeTable, removed: Sequence[DataFile], pointer: Pointer) -> bool:
        """Make the version after `base`, in one step. False if someone else did so first."""
        raise NotImplementedError

    def discard(self) -> None:
        """Delete what was written. Only for a draft that is known not to be published."""
        raise NotImplementedError

"""The bytes of a file, and the records that a parser makes of them."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Content:
    """Bytes that can be read any number of times: held in memory, or in the local file at a path."""

    source: bytes | str
    size: int

    @classmethod
    def of(cls, data: bytes) -> Content:
        return cls(data, len(data))

    @classmethod
    def at(cls, path: str) -> Content:
        return cls(path, os.path.getsize(path))

    def open(self) -> BinaryIO:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else open(self.source, "rb")

    def read(self, size: int, offset: int = 0) -> bytes:
        if isinstance(self.source, bytes):
            return self.source[offset : offset + size]
        with self.open() as stream:
            stream.seek(offset)
            return stream.read(size)


@dataclass(frozen=True, slots=True)
class Member:
    """One unpacked, decompressed file."""

    name: str  # Its path inside the archive, through any nested ones. Empty when the file is no archive.
    content: Content
    digest: str  # xxh3-128 of the content, in hex
    wrappers: tuple[str, ...] = ()  # What was taken off, outermost first: ("pgp", "gzip", "tar")


FaultKind = Literal["type", "required", "unique", "one_of", "min", "max", "pattern", "check", "length"]


class CellFault(NamedTuple):
    """One thing that is wrong with a row."""

    column: str | None  # None for a check, or for a key of several columns
    kind: FaultKind
    expected: str  # A noun phrase for the file's sender, with no value from the file. It may be empty for `type`
    reason: str  # As in `Reject`
    involved: tuple[str, ...] = ()  # The columns that a check or a key reads
    type: str = ""  # For the kind `type`: the column's type


@dataclass(frozen=True, slots=True)
class Reject:
    """A record that cannot be loaded."""

    line: int
    text: str
    reason: str  # A whole sentence that names neither the file nor the line
    column: str | None = None
    cells: tuple[str, ...] | None = None  # Where the record could be split
    unfinished: bool = False  # It runs to the end of the content, so more bytes might complete it
    faults: tuple[CellFault, ...] = ()  # All that is wrong with its cells. Empty if the parser rejected it
    names: tuple[str, ...] | None = None  # Beside `faults`: the table's name for each of `cells`


@dataclass(frozen=True, slots=True)
class Batch:
    """Consecutive records of one file. Its batches may differ in their columns and types.

    Columns have the names written in the file, which may be empty or repeated. Without a header they are `column_1`,
    `column_2` and so on. A string column holds cells, which the contract gives a type later, and in which both "" and
    null mean empty. A column made with `types.text_field` stays text, and every other column keeps its Arrow type.

    A JSON-like format may set `as_written`, with a function or None for each of the first columns. The function takes a
    type and returns the column in it, with the file's own text wherever that type has json.

    A format whose records need not have every column sets `absent`, with a function for each of the first columns. It
    flags the records that lack the column. Only a merge calls it.
    """

    data: pa.RecordBatch
    lines: pa.Array  # int64: the line on which each record starts, from 1
    rejects: Sequence[Reject] = ()
    as_written: Sequence[Callable[[pa.DataType], pa.Array] | None] = ()
    absent: Sequence[Callable[[], NDArray[np.bool_]]] = ()

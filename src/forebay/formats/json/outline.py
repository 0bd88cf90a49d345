"""A JSON object with its arrays left unread, which shows its structure in little memory however long they are."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from forebay.formats.json.splitting import BETWEEN_VALUES, Marks, Places, RecordRun, Scanner, cut_off

Outline = dict[str, Any]  # Numbers are `msgspec.Raw`, to stay as written, and every array is an `Array`
Path = tuple[str, ...]  # The keys that lead to a value

ARRAY_OF_OBJECTS = re.compile(rb"\s*(?:\[\s*\]\s*)*\[\s*(?:null\s*,\s*)*\{")
_ARRAY_OF_ARRAYS = re.compile(rb"\[\s*\[")
_ARRAY_OF_ROWS = re.compile(rb"\[\s*\[\s*[^\s\[]")
_EMPTY_ARRAY = re.compile(rb"\[\s*\]")
_HEAD_BYTES = 512
SECOND = "1"  # The key that the array of a pair is given
_MOST_ARRAYS = 100_000


class RepeatedKey(Exception):
    """An object has one key twice, so one of its values would be lost. The message is a whole sentence."""


@dataclass(frozen=True, slots=True)
class Array:
    """An array that is inside no other. Its place is counted in bytes of UTF-8."""

    start: int
    end: int
    head: bytes  # Its first bytes

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_empty(self) -> bool:
        return _EMPTY_ARRAY.match(self.head) is not None

    @property
    def holds_objects(self) -> bool:
        return not self.is_empty and ARRAY_OF_OBJECTS.match(self.head) is not None

    @property
    def holds_arrays(self) -> bool:
        return _ARRAY_OF_ARRAYS.match(self.head) is not None

    @property
    def holds_rows(self) -> bool:
        """Whether it holds arrays that do not start with yet another."""
        return _ARRAY_OF_ROWS.match(self.head) is not None


def dotted(path: Path) -> str:
    return ".".join(path)


def arrays_in(value: Any, path: Path = ()) -> Iterator[tuple[Path, Array]]:
    """Every array at any depth, in the order of the text."""
    if isinstance(value, Array):
        yield path, value
    elif isinstance(value, dict):
        for key, member in value.items():
            if isinstance(member, Array | dict):
                yield from arrays_in(member, (*path, key))


def outline_document(blocks: Iterable[bytes], room: int, longest: int, is_pair: bool = False) -> Outline | None:
    """The object that is the whole document. A pair, `[{...}, [...]]`, gives its object with the array as a member.

    It is None if the document is anything else, is not valid, or has more than `room` bytes outside its arrays. An
    object that is never closed raises BadFile if it is more than `longest` bytes, and so cannot be read as a record.
    """
    scanner, passed, closed = Scanner(), 0, False
    between, bounds, heads = [bytearray()], list[int](), list[bytearray]()
    nesting = -1 if is_pair else 0
    for block in blocks:
        end = 0
        if not closed:
            marks = scanner.marks(block)
            closings = marks.places[marks.depths <= 0]
            closed, end = bool(len(closings)), int(closings[0]) + 1 if len(closings) else len(block)
            edges, nesting = _array_edges(marks, nesting)
            start = 0
            for edge in [*edges[edges <= end].tolist(), None]:
                part = memoryview(block)[start : end if edge is None else edge]
                if len(bounds) % 2:
                    heads[-1] += part[: _HEAD_BYTES - len(heads[-1])]
                else:
                    between[-1] += part
                    room -= len(part)
                if edge is not None:
                    (between if len(bounds) % 2 else heads).append(bytearray())
                    bounds.append(passed + edge)
                    start = edge
        if room < 0 or len(heads) > _MOST_ARRAYS or (closed and block[end:].strip(BETWEEN_VALUES)):
            return None
        passed += len(block)
    if not closed and passed > longest:
        raise cut_off()
    if not closed or len(bounds) % 2:
        return None
    return _parsed(between, list(map(Array, bounds[::2], bounds[1::2], map(bytes, heads))), is_pair)


def outline_records(records: RecordRun) -> Iterator[Outline | RepeatedKey | None]:
    """Each of some valid records, or None for one that is no object. Places are those in `records.data`."""
    data = records.data
    edges, _ = _array_edges(Scanner().marks(data), 0)
    firsts = np.append(np.searchsorted(edges[::2], records.starts) * 2, len(edges)).tolist()
    for number, (start, end) in enumerate(zip(records.starts.tolist(), records.ends.tolist(), strict=True)):
        bounds = [start, *edges[firsts[number] : firsts[number + 1]].tolist(), end]
        if len(bounds) % 2:  # An array is not closed. The reader reports that.
            yield None
            continue
        between = [data[left:right] for left, right in zip(bounds[::2], bounds[1::2], strict=True)]
        spans = zip(bounds[1:-1:2], bounds[2::2], strict=True)
        arrays = [Array(left, right, data[left : min(right, left + _HEAD_BYTES)]) for left, right in spans]
        try:
            yield _parsed(between, arrays)
        except RepeatedKey as error:
            yield error


def _array_edges(marks: Marks, nesting: int) -> tuple[Places, int]:
    """Where the outermost arrays start and end, in turn, and how many arrays are still open after the marks."""
    brackets = np.flatnonzero((marks.codes == ord("[")) | (marks.codes == ord("]")))
    steps = marks.steps[brackets]
    depths = np.cumsum(steps, dtype=np.int32) + nesting
    outermost = depths == (steps > 0)
    return (marks.places[brackets] + (steps < 0))[outermost], int(depths[-1]) if len(depths) else nesting


def _parsed(between: Sequence[bytes | bytearray], arrays: Sequence[Array], is_pair: bool = False) -> Outline | None:
    """Parse the text that lies around the arrays, with an empty one in the place of each."""
    try:
        outline = _DECODER.decode(b"[]".join(between).decode())
        if is_pair and list(map(type, outline)) == [tuple, list]:
            outline = (*outline[0], (SECOND, []))
        return _with_arrays(outline, iter(arrays)) if isinstance(outline, tuple) else None
    except (ValueError, RecursionError, StopIteration):  # A stray quote in an earlier record can hide an array.
        return None


def _with_arrays(pairs: tuple[tuple[str, Any], ...], arrays: Iterator[Array]) -> Outline:
    members: Outline = {}
    for key, value in pairs:
        if isinstance(value, tuple):
            value = _with_arrays(value, arrays)
        elif isinstance(value, list):
            value = next(arrays)
        if members.setdefault(key, value) != value:
            raise RepeatedKey(f"The key {json.dumps(key)} occurs twice in one object, with different values.")
    return members


_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=msgspec.Raw
)

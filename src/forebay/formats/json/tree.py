"""Where every value is in records of valid JSON, and what it belongs to."""

from __future__ import annotations

from collections.abc import Container, Iterator

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.arrays.buffers import cut
from forebay.errors import BadFile
from forebay.formats.faults import past_limit
from forebay.formats.json.splitting import COLON, Codes, Marks, Places, RecordRun, Scanner, trimmed
from forebay.model.options import Limits

Nodes = NDArray[np.int64]  # Values of one depth by their numbers, in the order of the text, with ABSENT anywhere
ABSENT = -1
_BYTES_PER_VALUE = 16
_COUNTED_BYTES = 1 << 20
NULL, BOOLEAN, NUMBER, STRING, ARRAY, OBJECT = (1 << bit for bit in range(6))
_KINDS = np.full(256, NUMBER, np.uint8)
_KINDS[list(b'ntf"[{')] = NULL, BOOLEAN, BOOLEAN, STRING, ARRAY, OBJECT


class Tree:
    """Values are numbered depth by depth, so the records come first, and each value's children are consecutive."""

    def __init__(self, records: RecordRun, limits: Limits) -> None:
        self._records, self._codes = records, np.frombuffer(records.data, np.uint8)
        _check_values(records, limits)
        marks = Scanner(colons=True).marks(records.data)
        deepest = int(marks.depths.max(initial=0))
        if deepest > limits.json_depth:
            place = marks.places[np.argmax(marks.depths > limits.json_depth)]
            raise past_limit(limits, "json_depth", int(records.lines[self._records_at(place)]))
        # By depth, each container's own marks stand together, and a child lies between two of them.
        order = np.argsort((marks.depths + (marks.steps < 0)).astype(np.min_scalar_type(deepest)), kind="stable")
        places, steps = marks.places.take(order), marks.steps.take(order)
        leads = np.flatnonzero((steps[:-1] >= 0) & (marks.codes.take(order[1:]) != COLON))
        starts, ends = trimmed(records.data, places.take(leads) + 1, places.take(leads + 1))
        if not (filled := starts < ends).all():
            leads, starts, ends = leads[filled], starts[filled], ends[filled]
        self._starts, self._ends = np.append(records.starts, starts), np.append(records.ends, ends)
        self.kinds = np.append(_KINDS.take(self._codes.take(self._starts)), np.uint8(NULL))  # The last is ABSENT's
        self.names, keys = self._keys(marks)
        self._key_of = np.append(np.full(len(records), ABSENT, np.int32), keys.take(order.take(leads)))
        self._sizes = np.zeros(len(self.kinds), np.int64)
        opened = np.cumsum(steps > 0, dtype=np.int32).take(leads)
        self._sizes[self.kinds >= ARRAY] = np.bincount(opened, minlength=np.count_nonzero(steps > 0) + 1)[1:]
        self._firsts = np.cumsum(self._sizes) - self._sizes + len(records)
        self._parents = opened

    def _keys(self, marks: Marks) -> tuple[list[str], NDArray[np.int32]]:
        """The distinct keys, and for each colon among the marks the number of its own."""
        colons = np.flatnonzero(marks.codes == COLON)
        written, numbers = _distinct(self._codes, marks.places.take(colons - 1) + 1, marks.places.take(colons))
        spellings = msgspec.json.decode(f"[{','.join(written)}]")
        distinct = pa.array(spellings, pa.string()).dictionary_encode()
        keys = np.full(len(marks.places), ABSENT, np.int32)
        keys[colons] = distinct.indices.to_numpy().take(numbers)
        return distinct.dictionary.to_pylist(), keys

    def _records_at(self, places: Places) -> Places:
        return np.searchsorted(self._records.starts, places, "right") - 1

    def repeating(self) -> list[int]:
        """The records in which an object has a key twice."""
        keys = self._key_of[len(self._records) :]
        pairs = self._parents.astype(np.int64) << 32 | keys  # In an array, that is ABSENT
        ranked = np.sort(pairs)
        twice = ranked[1:][(ranked[1:] == ranked[:-1]) & (ranked[1:] != ABSENT)]
        if not len(twice):
            return []
        return sorted(set(self._records_at(self._starts[len(self._records) :][np.isin(pairs, twice)]).tolist()))

    def text(self, nodes: Nodes, kinds: int, inset: int = 0) -> pa.Array:
        """As written, less `inset` bytes at either end. A value of another kind is NULL."""
        kept = self.kinds.take(nodes) & kinds != 0
        nodes = nodes if kept.all() else nodes[kept]
        return cut(self._codes, self._starts.take(nodes) + inset, self._ends.take(nodes) - inset, kept)

    def lengths(self, nodes: Nodes) -> Places:
        """How many bytes each takes as written."""
        return np.where(nodes == ABSENT, 0, self._ends.take(nodes) - self._starts.take(nodes))

    def children(self, nodes: Nodes) -> tuple[Nodes, Places]:
        """All of them in a row, and how many each node has."""
        sizes = self._sizes.take(nodes)
        ends = np.cumsum(sizes)
        return np.repeat(self._firsts.take(nodes) - ends + sizes, sizes) + np.arange(sizes.sum()), sizes

    def members(self, nodes: Nodes) -> Members:
        children, sizes = self.children(nodes)
        return Members(self.names, self._key_of.take(children), children, sizes)


def _distinct(codes: Codes, starts: Places, ends: Places) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct stretches, and which of them each one is. Nothing is copied: what lies between them is NULL."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)
    bounds[1::2], bounds[2::2] = starts, ends
    every_other = pa.py_buffer(b"\xaa" * (len(starts) // 4 + 1))
    both = pa.Array.from_buffers(pa.string(), len(bounds) - 1, [every_other, pa.py_buffer(bounds), pa.py_buffer(codes)])
    encoded = both.dictionary_encode()
    return encoded.dictionary.to_pylist(), np.frombuffer(encoded.indices.buffers()[1], np.int32, len(both))[1::2]


def _check_values(records: RecordRun, limits: Limits) -> None:
    """A tree takes about a hundred bytes for each value, so a long record of tiny values would fill the memory."""
    most = max(limits.record_bytes, Limits().record_bytes) // _BYTES_PER_VALUE
    for number in np.flatnonzero(records.ends - records.starts > most).tolist():
        scanner, end = Scanner(), int(records.ends[number])
        starts = range(int(records.starts[number]), end, _COUNTED_BYTES)
        blocks = (records.data[start : min(start + _COUNTED_BYTES, end)] for start in starts)
        if sum(np.count_nonzero(scanner.marks(block).steps >= 0) for block in blocks) > most:
            remedy = (
                "If it holds many records, name their array in format.options.records. Otherwise raise "
                f"limits.record_bytes, which allows one value for every {_BYTES_PER_VALUE} bytes."
            )
            raise BadFile(f"A record has more than {most:,} values.", int(records.lines[number]), remedy=remedy)


class Members:
    """The members of some objects, by key."""

    def __init__(self, names: list[str], keys: NDArray[np.int32], children: Nodes, sizes: Places) -> None:
        self.sizes, self._children, self._keys = sizes, children, keys
        self._rows = np.repeat(np.arange(len(sizes)), sizes)
        self._order = np.argsort(keys.astype(np.min_scalar_type(len(names))), kind="stable")
        counts = np.bincount(keys)
        ends = np.cumsum(counts)
        used = np.flatnonzero(counts)
        used = used[np.argsort(self._order[(ends - counts)[used]])]
        self._starts, self._ends = (ends - counts)[used], ends[used]
        self._used = used
        self.names = [names[key] for key in used.tolist()]  # In order of appearance
        self.counts = counts[used]  # How many objects have each

    def first_row(self, index: int) -> int:
        """Where that one of `names` appears."""
        return int(self._rows[self._order[self._starts[index]]])

    def items(self, wanted: Container[str] | None = None) -> Iterator[tuple[str, Nodes]]:
        """Each of `names`, or each that is wanted, with its value in each object."""
        for name, start, end in zip(self.names, self._starts.tolist(), self._ends.tolist(), strict=True):
            if wanted is None or name in wanted:
                own = self._order[start:end]
                nodes = np.full(len(self.sizes), ABSENT)
                nodes[self._rows.take(own)] = self._children.take(own)
                yield name, nodes

    def others(self, wanted: Container[str]) -> tuple[Places, Nodes, Places]:
        """The members that are not wanted, in the order of the text: their places in `names`, values and objects."""
        place_of = np.full(int(self._used.max(initial=0)) + 1, ABSENT)
        places = [place for place, name in enumerate(self.names) if name not in wanted]
        place_of[self._used[places]] = places
        found = np.flatnonzero(place_of.take(self._keys) != ABSENT)
        return place_of.take(self._keys[found]), self._children[found], self._rows[found]

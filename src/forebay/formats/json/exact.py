"""Read any JSON records, and find the types that hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector, present
from forebay.formats.faults import past_limit
from forebay.formats.json.columns import Columns, json_batch
from forebay.formats.json.keys import OTHER_KEYS, Keys
from forebay.formats.json.splitting import RecordRun
from forebay.formats.json.tree import ABSENT, ARRAY, Nodes, Tree
from forebay.formats.json.vetting import mended, suspects, without
from forebay.model import Batch, Reject
from forebay.model.options import Limits

_BATCH_CELLS = 2_000_000
_ONE_SPELLING = (pa.bool_(), pa.string(), pa.struct([]))


class _Column(NamedTuple):
    name: str
    read: Callable[..., pa.Array]  # What `Batch.as_written` takes
    nodes: Nodes | None = None  # Its value in each record, if it is one member


class ParsedRecords:
    """Those of some records that can be rows, and the rejects that the others have become.

    With `objects`, each key is a column. With a `header`, each record is an array with a value for each of its names.
    With neither, each record is the value of a single column.
    """

    def __init__(self, records: RecordRun, limits: Limits, objects: bool, header: Sequence[str] | None = None) -> None:
        self.records, self.rejects = records, list[Reject]()
        self._limits, self._objects, self._header = limits, objects and not header, header
        if doubtful := suspects(records, self._objects):
            self.records, self.rejects = mended(records, doubtful, limits, self._objects)
        self.tree = Tree(self.records, limits)
        if doubtful := self.tree.repeating():
            self._keep(*mended(self.records, doubtful, limits, self._objects))
        if header and (reasons := self._misfits(len(header))):
            self._keep(*without(self.records, reasons))
        self.members = self.tree.members(np.arange(len(self.records) if self._objects else 0))

    def _keep(self, records: RecordRun, rejects: list[Reject]) -> None:
        self.records, self.tree = records, Tree(records, self._limits)
        self.rejects = sorted(self.rejects + rejects, key=lambda reject: reject.line)

    def _misfits(self, width: int) -> dict[int, str]:
        rows = np.arange(len(self.records))
        sizes, is_array = self.tree.children(rows)[1], self.tree.kinds[rows] == ARRAY
        return {
            row: f"The row has {sizes[row]:,} values, and there are {width:,} columns."
            if is_array[row]
            else "The row is not a JSON array, as the others are."
            for row in np.flatnonzero(~is_array | (sizes != width)).tolist()
        }

    def batches(self, keys: Keys, apart: bool = False) -> Iterator[Batch]:
        """Few rows at a time where there are many keys, since every row takes room in every column. See `Columns`."""
        lines, rejects, limits = self.records.lines, self.rejects, self._limits
        wanted = keys.columns_among(self.members.names)
        width = len(self._header or wanted)
        if width > limits.columns:
            row = 0 if self._header else self.members.first_row(limits.columns)
            raise past_limit(limits, "columns", int(lines[row]) if len(lines) else None)
        size = max(1, _BATCH_CELLS // (width + 1))
        for start in range(0, len(lines) or 1, size):
            stop = min(start + size, len(lines))
            own = [reject for reject in rejects if stop == len(lines) or reject.line < lines[stop]]
            rejects = rejects[len(own) :]
            found = self._columns(np.arange(start, stop), wanted, Columns(self.tree, apart))
            data = json_batch([each.name for each in found], [each.read() for each in found], stop - start)
            absent = [partial(_absent, each.nodes, array) for each, array in zip(found, data.columns, strict=True)]
            readers = [each.read for each in found]
            yield Batch(data, pa.array(lines[start:stop]), own, readers, absent if self._objects else ())

    def _columns(self, rows: Nodes, wanted: set[str], columns: Columns) -> list[_Column]:
        if self._header:
            cells = self.tree.children(rows)[0].reshape(len(rows), len(self._header))
            return [_Column(name, partial(columns.of, cells[:, place])) for place, name in enumerate(self._header)]
        if not self._objects:
            return [_Column("value", partial(columns.of, rows))] if len(rows) else []
        members = self.members if len(rows) == len(self.records) else self.tree.members(rows)
        found = [_Column(name, partial(columns.of, nodes), nodes) for name, nodes in members.items(wanted)]
        if len(found) < len(members.names):
            found.append(_Column(OTHER_KEYS, lambda *_: columns.others(members, wanted)))
        return found


def _absent(nodes: Nodes | None, column: pa.Array) -> Vector:
    return ~present(column) if nodes is None else nodes == ABSENT


def with_written(batch: Batch, records: RecordRun, limits: Limits) -> Batch:
    """For a batch that was read quickly. Its records are read again only to tell what Arrow does not keep."""

    @cache
    def parsed() -> tuple[Tree, dict[str, Nodes]]:
        tree = Tree(records, limits)
        return tree, dict(tree.members(np.arange(len(records))).items())

    def read(name: str, wanted: pa.DataType) -> pa.Array:
        tree, named = parsed()
        return Columns(tree).of(named[name], wanted)

    def absent(name: str, column: pa.Array) -> Vector:
        may_state_null = column.null_count and b"null" in records.data
        return _absent(parsed()[1].get(name) if may_state_null else None, column)

    named = list(zip(batch.data.schema.names, batch.data.columns, strict=True))
    as_written = [None if _shows_spelling(each) else partial(read, name) for name, each in named]
    return replace(batch, as_written=as_written, absent=[partial(absent, *each) for each in named])


def _shows_spelling(column: pa.Array) -> bool:
    """Whether the values tell how they were written. A zero may have had a minus."""
    return bool(column.index(0).as_py() < 0 if column.type == pa.int64() else column.type in _ONE_SPELLING)

"""Read any JSON records, and find the types that hold them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa

from forebay.formats.faults import past_limit
from forebay.formats.json.columns import Columns
from forebay.formats.json.splitting import Places, Records
from forebay.formats.json.tree import Nodes, Tree
from forebay.formats.json.vetting import mended, suspects
from forebay.formats.values import own_batch
from forebay.model import Batch, Reject
from forebay.options import Limits

_BATCH_CELLS = 2_000_000
_ONE_SPELLING = (pa.bool_(), pa.string(), pa.struct([]))


def read_exactly(records: Records, limits: Limits, objects: bool, apart: bool = False) -> Iterator[Batch]:
    """With `objects`, each key is a column. Without, each record is the value of a single column. See `Columns` too."""
    rejects: list[Reject] = []
    if doubtful := suspects(records, objects):
        records, rejects = mended(records, doubtful, limits, objects)
    tree = Tree(records, limits)
    if doubtful := tree.repeating():
        records, more = mended(records, doubtful, limits, objects)
        tree, rejects = Tree(records, limits), sorted(rejects + more, key=lambda reject: reject.line)
    done = 0
    for count, named in _tables(tree, records.lines, limits, objects):
        lines, done = records.lines[done : done + count], done + count
        own = [reject for reject in rejects if done == len(records) or reject.line < records.lines[done]]
        rejects = rejects[len(own) :]
        readers = [partial(Columns(tree, apart).of, nodes) for nodes in named.values()]
        yield Batch(own_batch(list(named), [read() for read in readers], count), pa.array(lines), own, readers)


def _tables(tree: Tree, lines: Places, limits: Limits, objects: bool) -> Iterator[tuple[int, dict[str, Nodes]]]:
    """Few rows at a time where there are many keys, since every row takes room in every column."""
    rows = np.arange(len(lines))
    if len(rows) and not objects:
        yield len(rows), {"value": rows}
        return
    every = tree.members(rows)
    if len(every.names) > limits.columns:
        raise past_limit(limits, "columns", int(lines[every.first_row(limits.columns)]))
    size = max(1, _BATCH_CELLS // (len(every.names) + 1))
    for start in range(0, len(rows) or 1, size):
        members = every if size >= len(rows) else tree.members(rows[start : start + size])
        yield len(members.sizes), dict(members.items())


def with_written(batch: Batch, records: Records, limits: Limits) -> Batch:
    """For a batch that was read quickly. Its records are read again only if a column is wanted as written."""

    @cache
    def parsed() -> tuple[Tree, dict[str, Nodes]]:
        tree = Tree(records, limits)
        return tree, dict(tree.members(np.arange(len(records))).items())

    def read(name: str, wanted: pa.DataType) -> pa.Array:
        tree, named = parsed()
        return Columns(tree).of(named[name], wanted)

    named = zip(batch.data.schema.names, batch.data.columns, strict=True)
    return replace(batch, as_written=[None if _shows_spelling(each) else partial(read, name) for name, each in named])


def _shows_spelling(column: pa.Array) -> bool:
    """Whether the values tell how they were written. A zero may have had a minus."""
    return bool(column.index(0).as_py() < 0 if column.type == pa.int64() else column.type in _ONE_SPELLING)

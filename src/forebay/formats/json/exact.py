"""Read any JSON records, and find the types that hold them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from forebay.formats.faults import past_limit
from forebay.formats.json.columns import column
from forebay.formats.json.splitting import Places, Records
from forebay.formats.json.tree import Tree
from forebay.formats.json.vetting import mended, suspects
from forebay.formats.values import own_batch
from forebay.model import Batch, Reject
from forebay.options import Limits

_BATCH_CELLS = 2_000_000


def read_exactly(records: Records, limits: Limits, objects: bool) -> Iterator[Batch]:
    """With `objects`, each key is a column. Without, each record is the value of a single column."""
    rejects: list[Reject] = []
    if doubtful := suspects(records, objects):
        records, rejects = mended(records, doubtful, limits, objects)
    tree = Tree(records, limits)
    if doubtful := tree.repeating():
        records, more = mended(records, doubtful, limits, objects)
        tree, rejects = Tree(records, limits), sorted(rejects + more, key=lambda reject: reject.line)
    done = 0
    for data in _tables(tree, records.lines, limits, objects):
        lines, done = records.lines[done : done + len(data)], done + len(data)
        own = [reject for reject in rejects if done == len(records) or reject.line < records.lines[done]]
        rejects = rejects[len(own) :]
        yield Batch(data, pa.array(lines), own)


def _tables(tree: Tree, lines: Places, limits: Limits, objects: bool) -> Iterator[pa.RecordBatch]:
    """Few rows at a time where there are many keys, since every row takes room in every column."""
    rows = np.arange(len(lines))
    if len(rows) and not objects:
        yield own_batch(["value"], [column(tree, rows)], len(rows))
        return
    every = tree.members(rows)
    if len(every.names) > limits.columns:
        raise past_limit(limits, "columns", int(lines[every.first_row(limits.columns)]))
    size = max(1, _BATCH_CELLS // (len(every.names) + 1))
    for start in range(0, len(rows) or 1, size):
        members = every if size >= len(rows) else tree.members(rows[start : start + size])
        yield own_batch(members.names, [column(tree, nodes) for nodes in members.columns()], len(members.sizes))

"""Leaves out of a commit's rows the columns that each file lacks, so that the table's defaults fill them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from forebay.targets.target import Stretch

if TYPE_CHECKING:
    import pyarrow as pa


def without_lacking(batches: Iterable[pa.RecordBatch], lacking: Sequence[Stretch]) -> Iterator[pa.RecordBatch]:
    """Cut the batches of `Commit.rows` where a stretch ends, and leave out the columns that each stretch lacks."""
    if not lacking:
        yield from batches
        return
    stretches = iter(lacking)
    left, columns = next(stretches)
    for batch in batches:
        while len(batch) > left:
            if left:
                yield batch.slice(0, left).drop_columns(list(columns))
            batch = batch.slice(left)
            left, columns = next(stretches)
        left -= len(batch)
        yield batch.drop_columns(list(columns))

"""Helps targets to apply `Commit.by_key`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from forebay.model import Column
from forebay.targets.target import Commit, Reset, Stretch

if TYPE_CHECKING:
    import pyarrow as pa

    RowSource = Callable[[], pa.RecordBatchReader]


def key_columns(commit: Commit) -> list[Column]:
    """The columns of the commit's key. They may include `_load`, which no contract lists."""
    assert commit.by_key
    known = {column.name: column for column in commit.contract.columns}
    return [known.get(name, Column(name, "bigint")) for name in commit.by_key.key]


def without_updates(commit: Commit) -> Commit:
    """The same change, in which each updated row is removed and added again."""
    if not (by_key := commit.by_key) or not by_key.updates:
        return without_resets(commit)
    commit = _added_again(commit, Reset(frozenset(), by_key.updates))
    return without_resets(replace(commit, by_key=commit.by_key and replace(commit.by_key, updates=None)))


def without_resets(commit: Commit) -> Commit:
    """Like `without_updates`, but only for the rows in which a column gets its default."""
    for reset in commit.by_key.resets if commit.by_key else ():
        commit = _added_again(commit, reset)
    return replace(commit, by_key=commit.by_key and replace(commit.by_key, resets=()))


def _added_again(commit: Commit, reset: Reset) -> Commit:
    by_key, lacking = commit.by_key, commit.lacking
    assert by_key
    if lacking or reset.columns:
        others = lacking or [Stretch(sum(map(len, commit.rows())) if commit.rows else 0, frozenset())]
        lacking = [Stretch(sum(map(len, reset.rows())), reset.columns), *others]
    by_key = replace(by_key, removes=joined(by_key.removes, reset.rows, by_key.key))
    return replace(commit, rows=joined(reset.rows, commit.rows), lacking=lacking, by_key=by_key)


def joined(first: RowSource | None, second: RowSource | None, columns: Sequence[str] = ()) -> RowSource:
    """The rows of both sources. The second is opened only once the first has been read."""
    import pyarrow as pa

    def rows() -> pa.RecordBatchReader:
        readers = (source() for source in (first, second) if source)
        reader = next(readers)
        schema = pa.schema([reader.schema.field(name) for name in columns or reader.schema.names])

        def batches() -> Iterator[pa.RecordBatch]:
            yield from (batch.select(schema.names) for batch in reader)
            yield from (batch.select(schema.names) for other in readers for batch in other)

        return pa.RecordBatchReader.from_batches(schema, batches())

    return rows

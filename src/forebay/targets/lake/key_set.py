"""Finds the rows of a lake table that have one of some keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from forebay.targets.lake.data_files import fill_files
from forebay.targets.lake.table import DataFile, LakeTable
from forebay.targets.lake.values import convert


class KeySet:
    """A set of keys to search rows for. Search many rows at once, because Arrow rebuilds its hash table each time."""

    def __init__(self, keys: pa.Table) -> None:
        self._schema, self._keys = keys.schema, _as_one_column(keys)

    def are_in(self, table: LakeTable, file: DataFile) -> bool:
        """Whether the file has any of the keys. Only the key's columns are read."""
        if not set(self._schema.names) <= set(table.schema.names):
            return False
        batches = table.read(file, pa.schema([table.schema.field(name) for name in self._schema.names]))
        converted = (convert(batch, self._schema) for batch in batches)
        return any(pc.any(self._found(rows)).as_py() for rows in fill_files(converted))

    def filtered(self, batches: Iterable[pa.RecordBatch], keep: bool) -> Iterator[pa.RecordBatch]:
        """The rows that have one of the keys if `keep`, and else the others. Their types must be those of the keys."""
        for rows in fill_files(batches):
            found = self._found(rows)
            yield from rows.filter(found if keep else pc.invert(found)).to_batches()

    def _found(self, rows: pa.Table) -> pa.ChunkedArray:
        return pc.is_in(_as_one_column(rows.select(self._schema.names)), self._keys)


def _as_one_column(keys: pa.Table) -> pa.ChunkedArray:
    """Each part of a key of several columns gets its length in front, so that different keys stay different."""
    if keys.num_columns == 1:
        return keys[0]
    parts = []
    for column in keys.columns:
        text = (column if column.type == pa.binary() else column.cast(pa.string())).cast(pa.binary())
        parts += [pc.binary_length(text).cast(pa.string()).cast(pa.binary()), text]
    return pc.binary_join_element_wise(*parts, b" ")

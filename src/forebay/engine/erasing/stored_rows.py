"""Finds the rows of a table that have certain values, and makes the commit that removes them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector
from forebay.engine.values.spool import Spool
from forebay.keyed.target import KeyedTarget
from forebay.model import Contract
from forebay.targets.target import ByKey, Target

Flags = Callable[[pa.RecordBatch], Vector]


@dataclass
class StoredRows:
    """Of one table. `matches` flags the rows that have one of the values."""

    target: Target
    table: str
    contract: Contract
    matches: Flags
    by_load: Counter[int | None] = field(default_factory=Counter)  # The rows that go. None is for the owner's own
    has_any: bool = False
    _values: list[pa.Array] = field(default_factory=list)
    _keys: set[tuple[Any, ...]] = field(default_factory=set)  # Of a keyed table: those whose every version goes

    def find(self, column: str) -> None:
        if self._identity:
            self._find_keys()
        for batch in self._matching(self.target.scan(self.table), self.goes):
            self.has_any = True
            # Among the versions of a keyed table, a negative `_load` or a `_line` of 0 marks what is no file's row.
            lineage = zip(batch["_load"].to_pylist(), batch["_line"].to_pylist(), strict=True)
            self.by_load.update(load for load, line in lineage if line != 0 and (load or 0) >= 0)
            self._values.append(pc.unique(batch[column]))

    def goes(self, batch: pa.RecordBatch) -> Vector:
        found = self.matches(batch)
        if self._keys and set(self._identity) <= set(batch.schema.names):
            found = found | self._has_key(batch, self._keys)
        return found

    def removal(self, column: str | None, scratch: str) -> dict[str, Any]:
        """The fields of the commit. `column` is None if its stored values do not tell the rows from all others."""
        if not self.has_any:
            return {}
        if column and self.target.can_be_keyed and not self.contract.keying:
            values = pa.table({column: pc.unique(pa.chunked_array(self._values))})
            return {"by_key": ByKey([column], values.to_reader)}
        # The rows that stay are read before the commit begins, as one connection cannot both read and write.
        with closing(spool := Spool(scratch)):
            for batch in (rows := self.target.scan(self.table)):
                spool.write(batch.filter(~self.goes(batch)))
        schema = rows.schema
        return {"rewrite": True, "rows": lambda: pa.RecordBatchReader.from_batches(schema, spool.batches())}

    @property
    def _identity(self) -> tuple[str, ...]:
        return self.contract.keying.identity if self.contract.keying else ()

    def _find_keys(self) -> None:
        """Were only the matching versions of a key to go, an older one would become its row again.

        So all of them go, unless the key's row is someone else's by now.
        """
        keys = {
            key
            for batch in self._matching(self.target.scan(self.table), self.matches)
            for key in self._keys_of(batch)
            if None not in key
        }
        current = self._matching(self._current_rows() if keys else (), lambda rows: self._has_key(rows, keys))
        self._keys = keys - {key for batch in current for key in self._keys_of(batch.filter(~self.matches(batch)))}

    def _current_rows(self) -> pa.RecordBatchReader:
        assert isinstance(self.target, KeyedTarget)
        rows: pa.RecordBatchReader = self.target.plain.scan(self.table)
        return rows

    def _keys_of(self, batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
        return zip(*(batch[name].to_pylist() for name in self._identity), strict=True)

    def _has_key(self, batch: pa.RecordBatch, keys: set[tuple[Any, ...]]) -> Vector:
        first = batch[self._identity[0]]
        found = np.zeros(len(batch), bool)
        if keys:
            wanted = pa.array([key[0] for key in keys])
            near = np.flatnonzero(pc.is_in(first, wanted.cast(first.type)).to_numpy(zero_copy_only=False))
            found[near] = [key in keys for key in self._keys_of(batch.take(near))]
        return found

    @staticmethod
    def _matching(batches: Iterable[pa.RecordBatch], flags: Flags) -> Iterator[pa.RecordBatch]:
        return (batch.filter(found) for batch in batches if (found := flags(batch)).any())

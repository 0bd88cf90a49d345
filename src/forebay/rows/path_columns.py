"""Adds the columns that a file's path gives to its rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from forebay.model import Batch, Contract
from forebay.model.types import text_field
from forebay.paths.partitions import Partitions
from forebay.schema import Terms
from forebay.schema.names import Names
from forebay.text.naming import snake_case

# Only these are typed as cells are. Any other value is text, so that `region=NA` is no NULL and `v=1.10` no number.
_TYPED = re.compile(r"0|-?[1-9][0-9]*|true|false|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9:.]{5,}Z?)?")


def with_column(batch: Batch, field: pa.Field, values: Sequence[str | None], counts: Sequence[int]) -> Batch:
    """Add a column to a batch that has `counts` rows from each of several files. `values` has one for each file."""
    column = pa.array(values, pa.string()).take(np.repeat(np.arange(len(values)), counts))
    return replace(batch, data=batch.data.append_column(field, column))


class PartitionColumns:
    """Adds a column for each `key=value` folder, to files whose folders have the same keys.

    A folder must never override a value or stop a file. So a key is left out if the file has that column itself, or if
    the table lacks it and may not gain a column.
    """

    def __init__(self, files: Sequence[Partitions], contract: Contract | None, terms: Terms) -> None:
        self._files, self._terms = files, terms
        self._columns = contract.columns if contract else ()
        self._frozen = contract is not None and (terms.strict or terms.protects(contract))
        self._keys: dict[tuple[str, ...], list[str]] = {}  # Those to add, by the file's own columns
        self.notes: list[str] = []

    def added_to(self, batch: Batch, counts: Sequence[int]) -> Batch:
        if not self._files[0] or not batch.data.num_columns:
            return batch
        own = tuple(batch.data.schema.names)
        if own not in self._keys:
            self._keys = {own: self._keys_beside(own)}
        for key in self._keys[own]:
            values = [partitions[key] for partitions in self._files]
            typed = all(value is None or _TYPED.fullmatch(value) for value in set(values))
            batch = with_column(batch, pa.field(key, pa.string()) if typed else text_field(key), values, counts)
        return batch

    def _keys_beside(self, own: Sequence[str]) -> list[str]:
        taken = set(Names(self._columns, self._terms).of(own))
        in_table = {column.name for column in self._columns}
        keys = []
        for key in filter(snake_case, self._files[0]):
            (name,) = Names(self._columns, self._terms).of([key])
            if name in taken:
                self._note(f'The file has its own column "{name}", so the folder "{key}=" is ignored.')
            elif self._frozen and name not in in_table:
                self._note(f'The table has no column "{name}" and may not gain one, so the folder "{key}=" is ignored.')
            else:
                keys.append(key)
                taken.add(name)
        return keys

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

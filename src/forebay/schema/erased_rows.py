"""Takes the rows with an erased value out of a file before any rule or mask sees them. They are no bad rows."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector
from forebay.model import Batch, Contract, Reject
from forebay.schema.erased import erased_columns, erasures_of, newest, with_erasures
from forebay.schema.survey import Converted
from forebay.schema.terms import Terms
from forebay.text.wording import counted


class ErasedRows:
    """For one file."""

    def __init__(self, contract: Contract | None, terms: Terms) -> None:
        self._erasures = newest(terms.erased, erasures_of(contract))
        self._columns = erased_columns(self._erasures, terms.rules.mask_key)
        self.count = 0

    def left_out_of(self, batch: Batch, typed: Converted) -> tuple[Batch, Converted]:
        """A record that could not be split loses its text, but stays a reject: the value may be another column's."""
        if not self._columns:
            return batch, typed
        batch = replace(batch, rejects=[self._blanked(reject) for reject in batch.rejects])
        erased = np.zeros(len(batch.lines), bool)
        for name in self._columns.keys() & typed.values.keys():
            erased |= self._columns[name].among(typed.texts.get(name, typed.values[name]))
        for fault, column in product(typed.faults, self._columns.values()):
            if fault.column in typed.given:  # Its cells may have shifted, and the fault would quote the value.
                erased[fault.rows] |= column.addresses_among(typed.given[fault.column].take(fault.rows))
        if not erased.any():
            return batch, typed
        self.count += int(erased.sum())
        stays = ~erased
        places = np.cumsum(stays) - 1
        faults = [fault._replace(rows=places[fault.rows[stays[fault.rows]]]) for fault in typed.faults]
        typed = Converted(
            _filtered(typed.given, stays),
            _filtered(typed.values, stays),
            [fault for fault in faults if len(fault.rows)],
            _filtered(typed.texts, stays),
            {name: absent[stays] for name, absent in typed.absent.items()},
        )
        return Batch(batch.data.filter(stays), batch.lines.filter(stays), batch.rejects), typed

    def _blanked(self, reject: Reject) -> Reject:
        if not any(column.in_text(reject.text) for column in self._columns.values()):
            return reject
        return replace(reject, text="", cells=None)

    def noted_in(self, contract: Contract) -> Contract:
        """A table that is made anew learns what was erased from the one before it."""
        return with_erasures(contract, self._erasures) if self._erasures else contract

    @property
    def notes(self) -> list[str]:
        return [f"Left out {counted(self.count, 'row')} with an erased value."] if self.count else []


def _filtered(columns: dict[str, pa.Array], stays: Vector) -> dict[str, pa.Array]:
    return {name: values.filter(stays) for name, values in columns.items()}

"""The columns of one file whose values the table does not get: those that are left out, and those that are masked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from forebay.errors import BadSetting
from forebay.model import Batch, Column, Contract
from forebay.model.options import Mask
from forebay.schema.erased import erasures_of, newest
from forebay.schema.masks import mask_clash, masked, with_mask
from forebay.schema.personal import kind_named
from forebay.schema.selection import Selection
from forebay.schema.terms import Terms


class HiddenColumns:
    def __init__(self, selection: Selection, contract: Contract | None, terms: Terms) -> None:
        self._selection, self._key = selection, terms.rules.mask_key
        self._known = {column.name: column for column in contract.columns} if contract else {}
        self._is_adopted = bool(contract and contract.adopted)
        self._erasures = newest(terms.erased, erasures_of(contract))
        self._seen: set[str] = set()
        self.masks: dict[str, Mask] = {}
        self.left_out: set[str] = set()
        self.unread: set[str] = set()  # Those of `left_out` that no rule reads

    def __contains__(self, name: str) -> bool:
        return name in self.masks or name in self.left_out

    @property
    def width(self) -> int:
        """How many columns the file has, hidden or not."""
        return len(self._seen)

    def without_unread(self, batch: Batch, names: list[str]) -> tuple[Batch, list[str]]:
        """Learn of the batch's columns, which have these names. Raises BadSetting if a mask is not the table's."""
        for name in names:
            if name not in self._seen:
                self._meet(name)
        if not names or not self.unread:
            return batch, names
        kept = [place for place, name in enumerate(names) if name not in self.unread]
        as_written = [batch.as_written[place] for place in kept if place < len(batch.as_written)]
        absent = [batch.absent[place] for place in kept if place < len(batch.absent)]
        batch = replace(batch, data=batch.data.select(kept), as_written=as_written, absent=absent)
        return batch, [names[place] for place in kept]

    def _meet(self, name: str) -> None:
        selection = self._selection
        self._seen.add(name)
        if selection.is_left_out(name):
            self.left_out.add(name)
            is_read = selection.rule(name) or selection.is_checked(name) or selection.is_in_key(name)
            # The searches for erased values and for shifted cells read columns too.
            if not (is_read or name in self._erasures or kind_named(name)):
                self.unread.add(name)
            return
        if mask := selection.mask(name):
            self.masks[name] = mask
        if column := self._known.get(name):
            # What others have put in their own table is their affair.
            holds_values = not column.empty and not self._is_adopted
            if clash := mask_clash(column, mask, self._key, holds_values):
                raise BadSetting(clash)

    def stored_as(self, name: str, origin: dict[str, str]) -> Column:
        """The contract's column for a masked one. `origin` has the formats that a new column is found by."""
        return with_mask(self._known.get(name) or Column(name, "text", formats=origin), self.masks[name], self._key)

    def stored(self, values: Mapping[str, pa.Array], texts: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """The columns as the table gets them. `texts` are masked in the place of the values that were read from them.

        So a hash does not depend on the type that one file's values happen to suggest.
        """
        return {
            name: masked(texts.get(name, array), self.masks[name], self._key) if name in self.masks else array
            for name, array in values.items()
            if name not in self.left_out
        }

"""Builds the Arrow columns of one piece from its tree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector
from forebay.formats.xml.layout import OWN_TEXT, Part
from forebay.formats.xml.leaf_types import typed
from forebay.formats.xml.paths import Path
from forebay.formats.xml.survey import without_nulls
from forebay.formats.xml.tree import Tree


class Columns:
    def __init__(self, tree: Tree, nulls: Sequence[str] | None) -> None:
        self._tree, self._nulls = tree, nulls

    def of(self, parts: Sequence[Part], owner: Path) -> list[pa.Array]:
        """An array for each of the parts' names, with a row for each of the owner's elements."""
        rows = len(self._tree.found(owner).nodes)
        return [self._placed(array, part, rows) for part in parts for array in self._by_node(part)]

    def absent(self, parts: Sequence[Part], owner: Path) -> list[Vector]:
        """Beside each array of `of`, the owner's elements that lack the element or the attribute."""
        flagged = []
        for part in parts:
            is_own = part.slot.local == OWN_TEXT.local
            rows = len(self._tree.found(owner).nodes)
            owners = np.arange(rows) if is_own else self._tree.found(part.path).owners
            inner = [] if part.slot.is_struct else self.absent(part.inner, part.path)
            for having in (owners, *(owners if part.slot.is_list else owners[~each] for each in inner)):
                flagged.append(np.bincount(having, minlength=rows) == 0)
        return flagged

    def _by_node(self, part: Part) -> list[pa.Array]:
        """The part's arrays, with a row for each node of its own path."""
        inner = self.of(part.inner, part.path)
        if part.slot.is_struct:
            names = [name for each in part.inner for name in each.names()]
            count = len(self._tree.found(part.path).nodes)
            return [pa.StructArray.from_arrays(inner, names) if names else pa.nulls(count)]
        text = self._tree.text(part.path, part.is_markup)
        if part.type is None:
            return [text, *inner]
        is_absent = pa.types.is_null(part.type)
        return [pa.nulls(len(text)) if is_absent else typed(without_nulls(text, self._nulls), part.type), *inner]

    def _placed(self, array: pa.Array, part: Part, rows: int) -> pa.Array:
        if part.slot.local == OWN_TEXT.local:
            return array
        counts = np.bincount(self._tree.found(part.path).owners, minlength=rows)
        offsets = np.append(0, np.cumsum(counts))
        if part.slot.is_list:
            absent = counts < (2 if part.only_repeats else 1)
            return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array, mask=pa.array(absent))
        if len(array) == rows and counts.all():
            return array
        return array.take(pa.array(offsets[:-1], mask=counts == 0))

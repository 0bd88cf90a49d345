"""Finds a sheet that copies or sums up others with its columns. In their table, it would double every sum."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from forebay.formats.excel.table import SheetTable
from forebay.formats.table.cells import kind
from forebay.formats.table.labels import label_of

_WHOLE = re.compile(r"(?i)\b(?:all|alle|tous|todos|summary|consolidated|combined|overall|ytd)\b")
_FEWEST_COPIED = 5
_TELLING = 1000  # A smaller sum in one column alone may equal the others' by chance


def doubling_sheets(tables: Mapping[str, SheetTable], usual: Collection[str]) -> Iterator[tuple[list[str], str]]:
    """The sheets to keep apart, and a note that says why. `usual` are the sheets that have fed the table so far."""
    alike = defaultdict(list)
    for name, table in tables.items():
        alike[frozenset(table.columns)].append(name)
    for names in alike.values():
        names.sort(key=lambda name: name not in usual)
        for name in names[1:]:
            if original := next(
                (each for each in names[: names.index(name)] if _is_a_copy(tables[name], tables[each])), None
            ):
                names.remove(name)
                yield [name], f'Sheet "{name}" is a copy of "{original}", so it does not share its table.'
        if len(names) > 2 and (whole := _whole_among({name: tables[name].sums() for name in names})):
            parts = [name for name in names if name != whole]
            # A table that has been fed the sums goes on with them.
            apart = parts if whole in usual and not set(parts) & set(usual) else [whole]
            yield apart, f'Sheet "{whole}" holds the totals of other sheets, so it does not share their table.'


def _is_a_copy(table: SheetTable, original: SheetTable) -> bool:
    """Only rows with dates are one and the same. Two months may well have the same list of prices."""
    if table.columns != original.columns or not _FEWEST_COPIED <= len(table.rows) == len(original.rows):
        return False
    pairs = zip_longest(table.batches(), original.batches())
    return all(own and other and _are_alike(own.data, other.data) and _has_dates(own.data) for own, other in pairs)


def _are_alike(own: pa.RecordBatch, other: pa.RecordBatch) -> bool:
    """In a copy, a few columns may have been turned from text into numbers."""
    pairs = zip(own.columns, other.columns, strict=True)
    compared = [(left, right) for left, right in pairs if (left.type == pa.string()) == (right.type == pa.string())]
    return len(compared) * 4 >= own.num_columns * 3 and all(left.equals(right) for left, right in compared)


def _has_dates(data: pa.RecordBatch) -> bool:
    return any(kind(str(cell)) == "date" for row in data[:1].to_pylist() for cell in row.values())


def _whole_among(sums: Mapping[str, Mapping[str, float]]) -> str | None:
    columns = list(next(iter(sums.values())))
    figures = np.array([[each[column] for column in columns] for each in sums.values()])
    # Columns that are alike in every sheet hold keys, such as years.
    figures = figures[:, (figures != figures[0]).any(axis=0)]
    for name, own in zip(sums, figures, strict=True):
        others = figures.sum(axis=0) - own
        adds_up = np.isclose(own, others, rtol=1e-9, atol=0) & ((figures != 0).sum(axis=0) > 2)
        named = bool(label_of(name) or _WHOLE.search(name))
        telling = adds_up.sum() > 2 or (np.abs(own[adds_up]) >= _TELLING).any()
        if adds_up.any() and (named or (telling and adds_up.sum() * 2 >= len(own))):
            return name
    return None

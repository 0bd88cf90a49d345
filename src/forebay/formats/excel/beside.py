"""Labels and their values that stand to the left of a sheet's table, as an instrument's details of a test do."""

from __future__ import annotations

from itertools import takewhile

import numpy as np

from forebay.arrays.buffers import Vector
from forebay.formats.excel.cells import as_text
from forebay.formats.excel.grid import Grid
from forebay.formats.excel.sheets import CellKind, Sheet
from forebay.formats.table.cells import kind

_FEWEST_PAIRS, _MOST_PAIRS = 4, 40
_FEWEST_COLUMNS = 3


def first_column_past_labels(sheet: Sheet, grid: Grid) -> int:
    """Where the table starts, if only such blocks stand to its left, each before an empty column. Otherwise 0."""
    runs = np.split(grid.columns, np.flatnonzero(np.diff(grid.columns) > 1) + 1)
    blocks = list(takewhile(lambda run: len(run) == 2, runs))
    if not 0 < len(blocks) < len(runs) or len(table := runs[len(blocks)]) < _FEWEST_COLUMNS:
        return 0
    cells = sheet.cells[(sheet.cells["column"] < table[0]) & (sheet.cells["kind"] != CellKind.SPACE)]
    last_rows = [cells["row"][np.isin(cells["column"], block)].max() for block in blocks]
    lengths = np.searchsorted(grid.lines, np.add(last_rows, 1), "right")
    if lengths.max() > _MOST_PAIRS or lengths[0] * 3 > len(grid.lines) * 2:  # A table's keys run to its end.
        return 0
    labels = cells[np.isin(cells["column"], [block[0] for block in blocks])]
    if (labels["kind"] != CellKind.TEXT).any() or len(labels) < _FEWEST_PAIRS:
        return 0
    return int(table[0]) if any(is_mixed(cells[cells["column"] == block[1]], sheet) for block in blocks) else 0


def is_mixed(values: Vector, sheet: Sheet) -> bool:
    """Under its name, a table's column has one kind of value."""
    kinds = [kind(text or "") for text in as_text(values[1:], sheet.book.strings).to_pylist()]
    return kinds.count("word") > 1 and "number" in kinds

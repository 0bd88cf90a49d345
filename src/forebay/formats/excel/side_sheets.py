"""Sheets beside the main one, whose layout is no reason to stop the workbook. As lines of text, they lose nothing."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from forebay.errors import BadFile
from forebay.formats.excel.beside import is_mixed
from forebay.formats.excel.cells import as_text
from forebay.formats.excel.grid import Grid
from forebay.formats.excel.sheets import Sheet
from forebay.formats.excel.table import SheetTable
from forebay.formats.parser import Document
from forebay.formats.table.cells import ROWS_COMPARED, Cells, are_names, filled, is_value
from forebay.formats.table.header import judge
from forebay.formats.table.stacked import SeveralTables

_SHORT_LIST = 40  # Rows


def table_or_lines(grid: Grid, document: Document, scattered: bool) -> SheetTable:
    """For a hidden sheet or a cover."""
    if not scattered:
        with suppress(BadFile):
            return SheetTable(grid, document)
    return SheetTable(grid, document, verbatim=True)


def side_table(sheet: Sheet, grid: Grid, others: list[Grid], document: Document) -> SheetTable:
    """`others` start with the main sheet. A doubt raises BadFile if this one may hold the workbook's records."""
    is_a_list = len(grid.columns) <= 2 and len(others[0].columns) > 4 and len(grid.lines) <= _SHORT_LIST
    if is_a_list and is_mixed(sheet.cells[sheet.cells["column"] == grid.columns[-1]], sheet):
        return SheetTable(grid, document, verbatim=True)
    try:
        return SheetTable(grid, document)
    except BadFile as error:
        rows = _first_rows(grid)
        is_one_table = _has_a_header(rows) and not isinstance(error, SeveralTables)
        is_largest = not is_a_list and all(_size(grid) >= _size(other) for other in others)
        if is_one_table or is_largest or any(_goes_on_from(rows, _first_rows(other)) for other in others):
            raise
        return SheetTable(grid, document, verbatim=True)


def _first_rows(grid: Grid) -> list[Cells]:
    rows, cells = next(grid.windows(np.arange(len(grid.lines))[:ROWS_COMPARED], least=ROWS_COMPARED))
    texts, width = as_text(cells.T.ravel(), grid.strings).to_pylist(), len(grid.columns)
    return [texts[at * width : (at + 1) * width] for at in range(len(rows))]


def _size(grid: Grid) -> int:
    return len(grid.lines) * len(grid.columns)


def _header_at(rows: list[Cells]) -> int:
    """The first row that fills most columns."""
    return next((at for at, cells in enumerate(rows) if filled(cells) * 2 > len(cells)), 0)


def _has_a_header(rows: list[Cells]) -> bool:
    at = _header_at(rows)
    names, verdict = rows[at], judge(rows[at], rows[at + 1 :])
    return filled(names) * 2 > len(names) if verdict == "header" else len(names) > 2 and are_names(names)


def _goes_on_from(rows: list[Cells], other: list[Cells]) -> bool:
    """Whether a row has nearly all names of the other sheet, or both sheets are as wide and open with figures."""
    first = [cell for cell in other[_header_at(other)] if cell.strip()]
    if not are_names(first) and len(rows[0]) == len(other[0]) and any(map(is_value, rows[_header_at(rows)])):
        return True
    return any(len(set(first) & set(cells)) * 4 > len(first) * 3 > 3 for cells in rows)

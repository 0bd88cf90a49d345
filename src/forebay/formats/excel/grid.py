"""A sheet's cells as rows and columns, a few rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from forebay.arrays.buffers import Vector
from forebay.formats.excel.sheets import CELL, CellKind, Merge, Sheet
from forebay.formats.faults import past_limit
from forebay.text.naming import snake_case

WINDOW_CELLS, WINDOW_BYTES = 250_000, 2 << 20
_MOST_ROWS, _MOST_COLUMNS = 1 << 31, 1 << 15
_KEY_NAME = re.compile(
    r"(?:.*_)?(?:id|no|nr|number|code|key|ref|sku|zip|year|quarter|month|week|day|jahr|annee|ano|order|invoice|account)"
)


class Grid:
    """A sheet without its blank rows and columns. `lines` and `columns` give the places of the others."""

    def __init__(self, sheet: Sheet, first_column: int = 0) -> None:
        self.strings, self._limits, self._book = sheet.book.strings, sheet.book.document.limits, sheet.book
        self.bold, self.units = sheet.bold, sheet.units
        self._cells = cells = sheet.cells[sheet.cells["column"] >= first_column] if first_column else sheet.cells
        rows = cells["row"]
        starts = np.flatnonzero(np.concatenate([[len(cells) > 0], rows[1:] != rows[:-1]]))
        solid = cells["kind"] != CellKind.SPACE
        filled = np.logical_or.reduceat(solid, starts) if len(cells) else np.zeros(0, bool)
        self._starts, self._ends = starts[filled], np.append(starts[1:], len(cells))[: len(starts)][filled]
        self.lines: Vector = rows[self._starts].astype(np.int64) + 1
        used = np.zeros(_MOST_COLUMNS, bool)
        for start in range(0, len(cells), WINDOW_CELLS):  # As indices, all at once would take 8 more bytes a cell.
            some = slice(start, start + WINDOW_CELLS)
            used[cells["column"][some][solid[some]]] = True
        self.columns = np.flatnonzero(used)
        if len(self.columns) > self._limits.columns:
            raise past_limit(self._limits, "columns")
        if len(self.lines) * len(self.columns) > self._limits.sheet_cells:
            raise past_limit(self._limits, "sheet_cells")
        self._positions = np.where(used, np.cumsum(used) - 1, -1)
        self._merges = np.array(sheet.merges, object).clip(-1, _MOST_ROWS).astype(np.int64).reshape(-1, 4)
        self._fills: list[tuple[int, int, int, Vector]] = []  # The range of rows, the column and the cell

    def merges_within(self, last_line: int, positions: Vector) -> list[Merge]:
        """The merged cells that start by `last_line`, as lines and as indices into the columns at `positions`."""
        merges, columns = self._merges[self._merges[:, 0] < last_line], self.columns[positions]
        lefts, rights = np.searchsorted(columns, merges[:, 1]), np.searchsorted(columns, merges[:, 3], "right") - 1
        placed = np.column_stack((merges[:, 0] + 1, lefts, merges[:, 2] + 1, rights))
        return list(map(tuple, placed[np.isin(merges[:, 1], columns)].tolist()))

    def fill_merged(self, first_line: int, names: Sequence[str]) -> int:
        """Give each row of a merged cell that cell's value, from now on. Returns how many such cells there are.

        A cell that starts above `first_line` belongs to the header, and fills no row. Nor does an amount, which would
        then count several times. `names` are those of the columns, if they have any.
        """
        tops, bottoms = self._merges[:, 0], self._merges[:, 2]
        for top, left, bottom, _ in self._merges[(tops + 1 >= first_line) & (bottoms > tops)].tolist():
            first, stop = np.searchsorted(self.lines, (top + 1, bottom + 2)).tolist()
            if stop - first > 1 and self.lines[first] == top + 1:
                row = self._cells[self._starts[first] : self._ends[first]]
                cell, at = row[(row["column"] == left) & (row["kind"] != CellKind.SPACE)], int(self._positions[left])
                if len(cell) and not _is_an_amount(cell[0], at, names[at] if names else ""):
                    self._book.charge((stop - first - 1) * (CELL.itemsize + int(self.strings.sizes(cell)[0])))
                    self._fills.append((first, stop, at, cell[0]))
        return len(self._fills)

    def windows(self, rows: Vector, least: int = 1) -> Iterator[tuple[Vector, Vector]]:
        """The given rows in pieces of bounded size: each piece's rows, and its cells by column and then by row.

        A piece has `least` rows however wide they are, unless their text is very long.
        """
        step = max(WINDOW_CELLS // max(len(self.columns), 1), least)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            cells = self._matrix(some)
            sizes = self.strings.sizes(cells).sum(axis=0)
            if sizes.max() > self._limits.record_bytes:
                raise past_limit(self._limits, "record_bytes", int(self.lines[some[sizes.argmax()]]))
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // WINDOW_BYTES)) + 1
            yield from zip(np.split(some, cuts), np.split(cells, cuts, axis=1), strict=True)

    def _matrix(self, rows: Vector) -> Vector:
        counts = self._ends[rows] - self._starts[rows]
        owners = np.repeat(np.arange(len(rows)), counts)
        chosen = np.arange(len(owners)) + (self._starts[rows] - (np.cumsum(counts) - counts))[owners]
        cells = self._cells.take(chosen)
        # White space in a column that has nothing else goes to a spare column, at position -1.
        matrix = np.zeros((len(self.columns) + 1, len(rows)), CELL)
        matrix.put(self._positions[cells["column"]] * len(rows) + owners, cells)
        lowest, highest = int(rows[0]), int(rows[-1])
        for first, stop, position, cell in self._fills:
            if first <= highest and stop > lowest:
                covered = matrix[position, slice(*np.searchsorted(rows, (first, stop)))]
                covered[covered["kind"] == CellKind.EMPTY] = cell
        return matrix[:-1]


def _is_an_amount(cell: Vector, position: int, name: str) -> bool:
    """A number says which group its rows are in only if it is whole, and stands first or in a column named as a key."""
    if cell["kind"] != CellKind.NUMBER:
        return False
    return bool(cell["value"] % 1) or not (position == 0 or _KEY_NAME.fullmatch(snake_case(name)))

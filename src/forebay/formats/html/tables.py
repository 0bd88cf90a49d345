"""One table of a page, whose cells are put in the places that their spans leave for them."""

from __future__ import annotations

from forebay.formats.excel.collector import Collector
from forebay.formats.excel.sheets import Book, Merge, Sheet
from forebay.formats.faults import past_limit
from forebay.formats.html.cells import Cell

FEW_ROWS = 30


class HtmlTable:
    """The first rows are kept as they are, to judge the table by. A sheet is only made for a table that needs one."""

    def __init__(self, book: Book, number: int, title: str) -> None:
        self.number, self.title = number, title  # The title is its caption, or else the heading above it
        self.first_rows: list[list[Cell]] = []  # Only those that have a value
        self.rows = self.filled_rows = self.full_rows = self.cells = self.width = 0  # A full row has several values
        self.has_fields = False  # Whether something can be typed into it
        self._book, self._sheet = book, Sheet(book, "", False, True)
        self._collector = Collector(self._sheet, ())
        self._covered: dict[int, int] = {}  # For a column, the first row that no cell above reaches into
        self._spanning: list[int] = []  # The merges of this section that reach down

    def add_row(self, cells: list[Cell]) -> None:
        row, column, covered, filled = self.rows, 0, self._covered, 0
        for cell in cells:
            while covered and covered.get(column, 0) > row:
                column += 1
            if column + cell.across > min(self._book.document.limits.columns, 32_767):
                raise past_limit(self._book.document.limits, "columns")
            if cell.text:
                self._collector.add(row, column, *cell.value())
                filled += 1
            if cell.across > 1 or cell.down > 1:
                self._span(row, column, cell)
            column += cell.across
        self.rows += 1
        if filled:
            self.filled_rows, self.full_rows = self.filled_rows + 1, self.full_rows + (filled > 1)
            self.cells, self.width = self.cells + filled, max(self.width, column)
            if len(self.first_rows) < FEW_ROWS:
                self.first_rows.append(cells)

    def _span(self, row: int, column: int, cell: Cell) -> None:
        if cell.down > 1:
            self._covered.update(dict.fromkeys(range(column, column + cell.across), row + cell.down))
        if cell.text:
            self._spanning += [len(self._sheet.merges)] * (cell.down > 1)
            self._sheet.merges.append((row, column, row + cell.down - 1, column + cell.across - 1))

    def end_section(self) -> None:
        """End a `thead` or `tbody`, which also ends the row spans in it."""
        merges: list[Merge] = self._sheet.merges
        for at in self._spanning:
            top, left, bottom, right = merges[at]
            merges[at] = (top, left, min(bottom, self.rows - 1), right)
        self._covered, self._spanning = {}, []

    @property
    def first_texts(self) -> list[str]:
        return [cell.text for cell in self.first_rows[0]] if self.first_rows else []

    @property
    def header(self) -> list[str]:
        """The first row that has several values, since a title may come before it."""
        rows = ([cell.text for cell in row if cell.text] for row in self.first_rows)
        return next((row for row in rows if len(row) > 1), self.first_texts)

    @property
    def has_headings(self) -> bool:
        """Whether the page itself marks a row as the names of columns."""
        return any(all(cell.is_heading for cell in row if cell.text) for row in self.first_rows[:3])

    def copy_to(self, sheet: Sheet, first_row: int) -> None:
        self._collector.flush()
        cells = self._sheet.cells.copy()
        cells["row"] += first_row
        sheet.add(cells)
        merges = self._sheet.merges
        sheet.merges += [(top + first_row, left, bottom + first_row, right) for top, left, bottom, right in merges]
        self._sheet = Sheet(self._book, "", False, True)
        self._collector = Collector(self._sheet, ())

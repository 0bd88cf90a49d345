"""The table in a sheet, found by the rules that delimited text follows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import NO_ROWS, Vector
from forebay.errors import BadFile
from forebay.formats.dash_legend import ZERO_DASH
from forebay.formats.excel.cells import as_text
from forebay.formats.excel.columns import SheetColumn
from forebay.formats.excel.grid import Grid
from forebay.formats.excel.merged_header import find_merged_top
from forebay.formats.excel.sheets import CellKind
from forebay.formats.faults import past_limit
from forebay.formats.left_out import BLANK, FOOTER, LeftOut
from forebay.formats.opening import NO_HEADER
from forebay.formats.parser import Document
from forebay.formats.table import SAMPLE_ROWS, SECTION, Row, data_only, without_repeats
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import without_lines
from forebay.formats.table.stacked import refuse_tables_side_by_side
from forebay.model import Batch, Reject

_EMPTY_TOTALS = ("a total that was never calculated", "totals that were never calculated")
_UNITS_LISTED = 5
_UNCALCULATED = "The formula was saved without its result. Open the workbook in a spreadsheet program, and save it."


class SheetTable:
    def __init__(self, grid: Grid, document: Document, verbatim: bool = False) -> None:
        """`verbatim` looks for no header or totals: every line is a row, and every cell is text."""
        self._grid, self._document, self._left_out = grid, document, LeftOut()
        self.names: list[str] | None = None
        self.skipped, self.text_around = 0, self._left_out.texts
        self.verbatim = verbatim
        self.notes: list[str] = []
        self._repeats: list[list[str]] = []
        self._titles: Sequence[Row] = ()
        self._columns: list[tuple[int | None, SheetColumn]] = []  # Each with its position in the grid, if it has one
        self._sections: pa.Array | None = None  # The headings over each row of data, if the table has any
        self.rows = NO_ROWS  # Those of the grid that are data
        if verbatim:
            self.rows = np.arange(len(grid.lines))
            self._choose_columns()
            for _, column in self._columns:
                column.verbatim = True
            self.notes.append("It is not laid out as one table, so each of its lines is loaded as text.")
        elif len(rows := self._between_skipped()):
            body = self._below_header(rows)
            self.rows = self._data_rows(body)
            if len(body) and (merged := grid.fill_merged(int(grid.lines[body[0]]), self.names or ())):
                self.notes.append(f"Cells that are merged over several rows give their value to each: {merged:,}.")
            self._choose_columns()
        self.notes += self._left_out.notes()
        self.notes += [] if verbatim else [note for _, column in self._columns for note in column.notes()]
        self.notes += [] if verbatim else self._notes_on_units()

    def batches(self) -> Iterator[Batch]:
        for rows, cells in self._grid.windows(self.rows):
            lines, nothing = self._grid.lines[rows], np.zeros_like(cells[0])
            good = (cells["kind"] != CellKind.UNCALCULATED).all(axis=0)
            rejects = [self._reject(int(lines[at]), cells[:, at]) for at in np.flatnonzero(~good)]
            typed = [column.convert(nothing if at is None else cells[at]) for at, column in self._columns]
            if self._sections is not None:
                typed.append((pa.field(SECTION, pa.string()), self._sections.take(np.searchsorted(self.rows, rows))))
            fields, arrays = zip(*typed, strict=True)
            data = pa.RecordBatch.from_arrays(list(arrays), schema=pa.schema(fields))
            yield Batch(data.filter(good) if rejects else data, pa.array(lines[good]), rejects)

    def sums(self) -> dict[str, float]:
        """What the numbers of each column add up to."""
        sums = np.zeros(len(self._grid.columns))
        for _, cells in self._grid.windows(self.rows):
            sums += np.where(cells["kind"] == CellKind.NUMBER, cells["value"], 0).sum(axis=1)
        return {column.name: 0.0 if at is None else float(sums[at]) for at, column in self._columns}

    def keep_numbers(self, chosen: Sequence[bool]) -> list[str]:
        """Returns a note for each chosen column that has padded numbers."""
        columns = [column for (_, column), keep in zip(self._columns, chosen, strict=False) if keep]
        return [note for column in columns for note in column.unpad()]

    def _notes_on_units(self) -> Iterator[str]:
        for at, column in self._columns:
            if at is not None and (units := self._grid.units.get(int(self._grid.columns[at]))):
                shown = ", ".join(f'"{unit}" on line {line}' for unit, line in list(units.items())[:_UNITS_LISTED])
                yield f'Column "{column.name}" is stored without the units that its number formats show: {shown}.'

    def _reject(self, line: int, cells: Vector) -> Reject:
        texts = as_text(cells, self._grid.strings).to_pylist()
        row = tuple("" if at is None else texts[at] for at, _ in self._columns)
        formulas = cells["kind"] == CellKind.UNCALCULATED
        name = next(column.name for at, column in self._columns if at is not None and formulas[at])
        return Reject(line, ",".join(row), _UNCALCULATED, name or None, row)

    def _between_skipped(self) -> Vector:
        lines, options = self._grid.lines, self._document.options
        end = int(lines[-1]) if len(lines) else 0
        last = max(end - (options.skip_footer or 0), 0)
        self._left_out.add(FOOTER, range(last + 1, end + 1))
        return np.flatnonzero((lines > (options.skip_rows or 0)) & (lines <= last))

    def _below_header(self, rows: Vector) -> Vector:
        grid, options = self._grid, self._document.options
        some, cells = next(grid.windows(rows[:SAMPLE_ROWS], least=SAMPLE_ROWS))
        # A column that only starts further down, such as a stray cell's, has no part in finding the header.
        seen = np.flatnonzero((cells["kind"] != CellKind.EMPTY).any(axis=1))
        texts = as_text(cells[seen].T.ravel(), grid.strings).to_pylist()
        sample = [
            # An error in the first column starts with "#" as a comment does. Calling it quoted keeps it a value.
            Row(line, texts[at * len(seen) : (at + 1) * len(seen)], (0,) if kind == CellKind.ERROR else ())
            for at, (line, kind) in enumerate(zip(grid.lines[some].tolist(), cells["kind"][seen[0]], strict=True))
        ]
        top = find_merged_top(sample, grid.merges_within(sample[-1].line, seen), options, self._document.usual)
        if top.names and options.header_rows is None:
            starts = (np.flatnonzero(np.diff(grid.columns[seen]) > 1) + 1).tolist()
            refuse_tables_side_by_side(Row(top.skipped + 1, top.names), sample[top.first_row :], starts)

        def spread(names: list[str]) -> list[str]:
            by_position = dict(zip(seen.tolist(), names, strict=False))
            return [by_position.get(at, "") for at in range(len(grid.columns))]

        self.skipped, self._titles = top.skipped, top.titles
        top.leave_out(self._left_out)
        lines = grid.lines[rows][grid.lines[rows] > top.skipped]
        for at in np.flatnonzero(np.diff(lines) > 1).tolist():
            self._left_out.add(BLANK, range(lines[at] + 1, lines[at + 1]))
        if top.names is not None:
            self.names, self._repeats = spread(top.names), [spread(row.cells) for row in top.repeats]
        elif options.header is None:
            self.notes.append(NO_HEADER)
        return rows[top.first_row :]

    def _data_rows(self, body: Vector) -> Vector:
        first, again = self._texts(body, self._left_out), lambda: self._texts(body, LeftOut())
        kept, sections = [], []
        for batch in data_only(first, again, self._document, self._left_out, self._grid.bold, self._titles):
            for reject in batch.rejects:
                raise BadFile(reject.reason, reject.line)
            kept.append(batch.lines.to_numpy())
            sections += batch.data.columns[len(self._grid.columns) :]
        self._sections = pa.concat_arrays(sections) if sections else None
        return np.searchsorted(self._grid.lines, np.concatenate([NO_ROWS, *kept]))

    def _texts(self, body: Vector, left_out: LeftOut) -> Iterator[Batch]:
        """The rows as text, without repeated headers."""
        names = self.names or [f"column_{number}" for number in range(1, len(self._grid.columns) + 1)]
        for rows, cells in self._grid.windows(body):
            data = pa.RecordBatch.from_arrays([as_text(column, self._grid.strings) for column in cells], names)
            batch = Batch(data, pa.array(self._grid.lines[rows]))
            if self._document.options.totals != "keep" and (totals := self._uncalculated_totals(rows, cells)):
                left_out.add(_EMPTY_TOTALS, totals)
                batch = without_lines(batch, totals)
            yield without_repeats(batch, self._repeats, left_out)

    def _uncalculated_totals(self, rows: Vector, cells: Vector) -> list[int]:
        """The lines that have only the label `Total`, and formulas without results. No data is lost with them."""
        formulas = cells["kind"] == CellKind.UNCALCULATED
        others = ~formulas & (cells["kind"] != CellKind.EMPTY)
        chosen = np.flatnonzero(formulas.any(axis=0) & (others.sum(axis=0) == 1))
        if not len(chosen):
            return []
        labels = as_text(cells.T[chosen][others.T[chosen]], self._grid.strings).to_pylist()
        lines = zip(self._grid.lines[rows[chosen]].tolist(), labels, strict=True)
        return [line for line, label in lines if label_of(label) in (Label.SURE, Label.BARE)]

    def _choose_columns(self) -> None:
        """Those with a name or a value. Without a header only its place names a column, so gaps between them stay."""
        grid, options = self._grid, self._document.options
        columns = [SheetColumn(name, grid.strings, options) for name in self.names or [""] * len(grid.columns)]
        for column in columns:
            column.dash_is_zero = ZERO_DASH in self.text_around
        for rows, cells in grid.windows(self.rows):
            for column, its_cells in zip(columns, cells, strict=True):
                column.look(its_cells, grid.lines[rows])
        self._columns = [(at, column) for at, column in enumerate(columns) if column.name or not column.is_blank]
        if self.names:
            self.names = self.columns
        elif by_place := {int(grid.columns[at]): (at, column) for at, column in self._columns}:
            places = range(min(by_place), max(by_place) + 1)
            if len(places) > self._document.limits.columns:
                raise past_limit(self._document.limits, "columns")
            self._columns = [by_place.get(at) or (None, SheetColumn("", grid.strings, options)) for at in places]
            for number, (_, column) in enumerate(self._columns, 1):
                column.name = f"column_{number}"

    @property
    def columns(self) -> list[str]:
        return [column.name for _, column in self._columns] + ([] if self._sections is None else [SECTION])

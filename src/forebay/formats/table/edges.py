"""The last check, whatever the layout: a table's first and last rows must be like the records between them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from forebay.errors import BadFile
from forebay.formats.left_out import OUTSIDE, LeftOut
from forebay.formats.table.cells import ROWS_COMPARED, filled, is_value, is_year, kind
from forebay.formats.table.note_words import UNKNOWN
from forebay.formats.table.rows import Row, empty_cells, rows_of, without_lines
from forebay.formats.table.sections import SECTION
from forebay.formats.table.strangers import start_with_letters
from forebay.formats.table.subheaders import NO_VALUE
from forebay.model import Batch
from forebay.model.options import FormatOptions

_MOST_ROWS = 12  # At one end
_FEWEST_RECORDS = 3
_SERIES = 8  # Rows. Among fewer, an empty date may be usual
_ROWS_SEARCHED = 2000  # For others like them
KEY_COLUMNS = 4  # A table has its key among these, if it has one
_LETTERS = re.compile(r"\W{0,3}[^\W\d]{2}")


class _Shape:
    """What all the records have in common."""

    def __init__(self, records: Batch) -> None:
        empty = [empty_cells(cells) for cells in records.data.columns]
        self.count = records.data.num_rows
        self.usual = {at for at, each in enumerate(empty) if not each.any()}  # The columns that each of them fills
        self.unused = {at for at, each in enumerate(empty) if each.all()}
        self.key = min(self.usual, default=0)
        columns = list(zip(*(row.cells for row in rows_of(records, 0, ROWS_COMPARED)), strict=True))
        kinds = [set(map(kind, cells)) - {"empty"} for cells in columns]
        self.texts = {at for at in self.usual if kinds[at] == {"word"}}
        self.words = {at: set(columns[at]) for at in self.texts}
        self.typed = {
            at: min(each)
            for at, each in enumerate(kinds)
            if each in ({"number"}, {"date"}) and not _has_words(records.data.column(at))
        }
        self.dates = {at for at in self.usual if self.typed.get(at) == "date"}
        self.is_keyed_by_time = self.key in self.dates or all(map(is_year, columns[self.key]))


def _has_words(cells: pa.Array) -> bool:
    return any(map(_has_letters, cells.filter(start_with_letters(cells)).unique()[:ROWS_COMPARED].to_pylist()))


def _has_letters(cell: str) -> bool:
    return _LETTERS.match(cell.strip()) is not None and kind(cell) == "word" and not NO_VALUE.fullmatch(cell)


def _is_a_label(cell: str) -> bool:
    """A cell with several numbers may be a date in a form that `kind` does not know."""
    return _has_letters(cell) and len(re.findall(r"\d+", cell[:200])) < 2


class _EdgeRow:
    """A row, and the ways in which it alone departs from the records."""

    def __init__(self, row: Row, shape: _Shape) -> None:
        self.row, self.shape, cells = row, shape, row.cells
        self.filled = {at for at, cell in enumerate(cells) if cell.strip()}
        self.lacking = shape.usual - self.filled
        is_text = _has_letters if self.lacking else _is_a_label
        # It would turn these columns to text.
        self.spoilt = {at for at in shape.typed if is_text(cells[at]) and not UNKNOWN.fullmatch(cells[at])}
        self.displaced = {at for at in shape.texts if is_value(cells[at])}  # Figures among words or dates
        self.displaced |= {at for at in shape.dates if kind(cells[at]) == "number"}
        self.departures = self.lacking | self.spoilt | self.displaced
        self.shared = {at for at in shape.texts if cells[at] in shape.words[at]}  # A record has the same word
        self.has_no_key = shape.key in self.lacking | self.spoilt


def _is_outside(edge: _EdgeRow) -> bool:
    """It fills only columns that no record fills, as a statement's fees for the year do."""
    return len(edge.shape.usual) > 2 and edge.filled <= edge.shape.unused


def _is_a_stub(edge: _EdgeRow) -> bool:
    """It has neither the key of a record, nor its date, nor most of its other cells."""
    shape = edge.shape
    return edge.has_no_key and shape.dates <= edge.departures and len(edge.departures) * 2 > len(shape.usual) > 3


def _has_a_label_for_a_key(edge: _EdgeRow) -> bool:
    """It has no key, and a word or a figure out of place too. `Unassigned,42` may be a record."""
    if not edge.spoilt and len(edge.shared) >= len(edge.departures):
        return False  # It has more in common with the records than not.
    return edge.has_no_key and bool((edge.spoilt | edge.displaced) - {edge.shape.key})


def _stands_outside_time(edge: _EdgeRow) -> bool:
    """It lacks the date or year of each record. A payment that is not booked yet still has a description."""
    shape = edge.shape
    is_described = bool(shape.texts) and not shape.texts & edge.departures
    if not edge.has_no_key or not shape.is_keyed_by_time or is_described:
        return False
    return bool(edge.spoilt) or (shape.count >= _SERIES and not shape.dates - edge.departures)


def _is_a_label_with_a_value(edge: _EdgeRow) -> bool:
    """Under names, it has a cell out of place, and lacks the date and most other cells of a record."""
    shape = edge.shape
    is_undated = shape.key in shape.texts and bool(shape.dates) and shape.dates <= edge.departures
    return is_undated and bool(edge.spoilt | edge.displaced) and len(edge.departures) * 2 > len(shape.usual) > 3


_SIGNS = (_is_outside, _is_a_stub, _has_a_label_for_a_key, _stands_outside_time, _is_a_label_with_a_value)


class Edges:
    """Give it a table's batches in order, once every other rule has had its say."""

    def __init__(self, options: FormatOptions, left_out: LeftOut, is_first_file: bool) -> None:
        self._options, self._left_out, self._is_first_file = options, left_out, is_first_file
        self._at_top = True

    def checked(self, batch: Batch, last: bool) -> Batch:
        """Rows outside the records' columns are left out. Other misfits raise BadFile."""
        at_top, self._at_top = self._at_top, False
        if batch.rejects:  # The first of them says more about what is wrong.
            return batch
        has_header = batch.data.schema.names[:1] != ["column_1"]
        if at_top and (has_header or self._options.skip_rows is None):
            rows, doubt = self._at_an_end(batch, slice(None, _ROWS_SEARCHED))
            if doubt:
                raise _odd_start(rows, has_header)
            batch = self._without(batch, rows)
        if last and self._options.skip_footer is None:
            rows, doubt = self._at_an_end(batch, slice(-_ROWS_SEARCHED, None), from_the_end=True)
            if doubt:
                raise _odd_end(rows[-1])
            batch = self._without(batch, rows)
        return batch

    def _at_an_end(self, batch: Batch, stretch: slice, from_the_end: bool = False) -> tuple[list[Row], bool]:
        """The rows from one end inwards that are unlike all others, and whether they leave a doubt."""
        data = batch.data.select(range(batch.data.num_columns - (batch.data.schema.names[-1:] == [SECTION])))
        found = _misfits(Batch(data[stretch], batch.lines[stretch]), from_the_end)
        if not self._is_first_file and not all(edge.shape.key in edge.lacking for edge in found):
            return [], False  # The contract's types judge a word that is out of place.
        return [edge.row for edge in found], not all(map(_is_outside, found))

    def _without(self, batch: Batch, rows: Sequence[Row]) -> Batch:
        lines = sorted(row.line for row in rows)
        self._left_out.add(OUTSIDE, lines)
        return without_lines(batch, lines) if lines else batch


def has_misfits(table: Batch) -> bool:
    return bool(_misfits(table, from_the_end=False) or _misfits(table, from_the_end=True))


def _misfits(batch: Batch, from_the_end: bool) -> list[_EdgeRow]:
    """The longest run of rows at one end in which each is unlike all records. Those at the other end are no measure."""
    count = batch.data.num_rows
    if count <= _FEWEST_RECORDS or not _may_lack_a_key(batch.data, count - 1 if from_the_end else 0):
        return []
    if from_the_end:
        order = np.arange(count)[::-1].copy()
        batch = Batch(batch.data.take(order), batch.lines.take(order))
    most = min(_MOST_ROWS, count - _FEWEST_RECORDS, (count - 1) // 2)
    most = next((at for at in range(most) if not _may_lack_a_key(batch.data, at)), most)
    rows = rows_of(batch, 0, most)
    for spared in (0, min(_MOST_ROWS, count // 4)):
        for size in range(min(most, count - spared - _FEWEST_RECORDS), 0, -1):
            shape = _Shape(Batch(batch.data[size : count - spared], batch.lines[size : count - spared]))
            found = [_EdgeRow(row, shape) for row in rows[:size]]
            has_a_key = len(shape.usual) > 1 and shape.key < KEY_COLUMNS
            if has_a_key and all(any(sign(edge) for sign in _SIGNS) for edge in found):
                return found
    return []


def _may_lack_a_key(data: pa.RecordBatch, row: int) -> bool:
    """Whether the row is unlike the middle one in its first cells. A clean file pays only for this."""
    for at in range(min(data.num_columns, KEY_COLUMNS)):
        own, usual = (data.column(at)[each].as_py() or "" for each in (row, data.num_rows // 2))
        if usual and (not own.strip() or (is_value(usual) and _is_a_label(own))):
            return True
        if is_value(own) and is_value(usual) and not empty_cells(data.column(at)).any():
            return False  # It has the number or date that every row has.
    return False


def _odd_start(rows: Sequence[Row], has_header: bool) -> BadFile:
    cause = f"The rows up to line {rows[-1].line} are unlike all below them, so they may be no data."
    if has_header and all(kind(cell) in ("word", "empty") for cell in rows[-1].cells) and filled(rows[-1].cells) > 1:
        remedy = f"If that line is the header, set format.skip_rows: {rows[-1].line - 1}, and else format.header_rows."
    elif has_header:
        remedy = "Set format.header_rows to the number of rows that come before the data, from the header on."
    else:
        remedy = f"Set format.skip_rows: {rows[-1].line} to leave them out, or {rows[0].line - 1} if they are data."
    return BadFile(cause, rows[0].line, remedy=remedy)


def _odd_end(first: Row) -> BadFile:
    return BadFile(
        "The rows from here on are unlike all above them, so they may be notes or data.",
        first.line,
        remedy="Set format.skip_footer to leave out the lines from this one on, or to 0 if they are data.",
    )

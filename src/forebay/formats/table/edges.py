"""The last check, whatever the layout: a table's first and last rows must have the shape of the records between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from forebay.errors import BadFile
from forebay.formats.left_out import OUTSIDE, LeftOut
from forebay.formats.table.cells import ROWS_COMPARED, Cells, is_value, kind
from forebay.formats.table.rows import Row, empty_cells, rows_of, without_lines
from forebay.formats.table.sections import SECTION
from forebay.formats.table.strangers import is_a_word, start_with_letters
from forebay.model import Batch
from forebay.model.options import FormatOptions

_MOST_ROWS = 12  # At one end
_FEWEST_RECORDS = 3
_SERIES = 8  # Rows. Among fewer, a word in place of a date may be as usual as a date
_ROWS_SEARCHED = 2000  # For others like them
KEY_COLUMNS = 4  # A table has its key among these, if it has one


class _Misfit(Enum):
    OUTSIDE = auto()  # It fills only columns that no record fills
    HOLLOW = auto()  # It lacks the key of a record, and most other cells
    WORDY = auto()  # It lacks the key too, and its words alone would turn a typed column to text


@dataclass(frozen=True)
class _Shape:
    """What all the records have in common."""

    count: int
    usual: list[int]  # The columns that each of them fills. The first is their key
    unused: set[int]
    typed: dict[int, str]  # The columns that have only numbers or only dates

    @classmethod
    def of(cls, records: Batch) -> _Shape:
        empty = [empty_cells(cells) for cells in records.data.columns]
        typed = {}
        for at, cells in enumerate(zip(*(row.cells for row in rows_of(records, 0, ROWS_COMPARED)), strict=True)):
            kinds = set(map(kind, cells)) - {"empty"}
            if kinds in ({"number"}, {"date"}) and not _has_words(records.data.column(at)):
                typed[at] = kinds.pop()
        usual = [at for at, each in enumerate(empty) if not each.any()]
        return cls(records.data.num_rows, usual, {at for at, each in enumerate(empty) if each.all()}, typed)

    def misfit(self, cells: Cells) -> _Misfit | None:
        if len(self.usual) < 2:
            return None
        key, own = self.usual[0], {at for at, cell in enumerate(cells) if cell.strip()}
        lacking = set(self.usual) - own
        if own <= self.unused and len(self.usual) > 2:
            return _Misfit.OUTSIDE
        words = {at for at in self.typed if len(text := cells[at].strip()) > 1 and is_a_word(text)}
        values = {self.typed[at] for at in self.typed if is_value(cells[at])}
        if key in lacking and len(lacking) * 2 > len(self.usual) > 3 and "date" not in values:
            return _Misfit.HOLLOW
        if key in words and self.typed[key] == "date":
            is_a_date = any(map(str.isdigit, cells[key]))  # It may be spelt in a way that `kind` does not know.
            return _Misfit.WORDY if lacking or (self.count >= _SERIES and not is_a_date) else None
        return _Misfit.WORDY if key in lacking | words and words - {key} and not values else None


def _has_words(cells: pa.Array) -> bool:
    return any(is_a_word(cell) for cell in cells.filter(start_with_letters(cells)).unique()[:ROWS_COMPARED].to_pylist())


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
            rows, doubt = self._misfits(batch, slice(None, _ROWS_SEARCHED))
            if doubt:
                raise _odd_start(rows, has_header)
            batch = self._without(batch, rows)
        if last and self._options.skip_footer is None:
            rows, doubt = self._misfits(batch, slice(-_ROWS_SEARCHED, None), from_the_end=True)
            if doubt:
                raise _odd_end(rows[-1])
            batch = self._without(batch, rows)
        return batch

    def _misfits(self, batch: Batch, stretch: slice, from_the_end: bool = False) -> tuple[list[Row], bool]:
        """The rows from one end inwards that are unlike all others, and whether they leave a doubt."""
        data = batch.data.select(range(batch.data.num_columns - (batch.data.schema.names[-1:] == [SECTION])))
        found = misfits(Batch(data[stretch], batch.lines[stretch]), from_the_end)
        kinds = {misfit for _, misfit in found}
        if _Misfit.WORDY in kinds and not self._is_first_file:  # The contract's types judge those.
            return [], False
        return [row for row, _ in found], bool(kinds - {_Misfit.OUTSIDE})

    def _without(self, batch: Batch, rows: Sequence[Row]) -> Batch:
        lines = sorted(row.line for row in rows)
        self._left_out.add(OUTSIDE, lines)
        return without_lines(batch, lines) if lines else batch


def misfits(batch: Batch, from_the_end: bool) -> list[tuple[Row, _Misfit]]:
    """The longest run of rows at one end in which each is unlike all records. Those at the other end are no measure."""
    count = batch.data.num_rows
    if count <= _FEWEST_RECORDS or not _may_lack_a_key(batch.data, count - 1 if from_the_end else 0):
        return []
    if from_the_end:
        order = np.arange(count)[::-1].copy()
        batch = Batch(batch.data.take(order), batch.lines.take(order))
    most = min(_MOST_ROWS, count - _FEWEST_RECORDS, (count - 1) // 2)
    rows = rows_of(batch, 0, most)
    for spared in (0, min(_MOST_ROWS, count // 4)):
        for size in range(min(most, count - spared - _FEWEST_RECORDS), 0, -1):
            if not _may_lack_a_key(batch.data, size - 1):
                continue
            shape = _Shape.of(Batch(batch.data[size : count - spared], batch.lines[size : count - spared]))
            found = [(row, misfit) for row in rows[:size] if (misfit := shape.misfit(row.cells))]
            if len(found) == size:
                return found
    return []


def _may_lack_a_key(data: pa.RecordBatch, row: int) -> bool:
    """Whether the row is unlike the middle one in its first cells. A clean file pays only for this."""
    for at in range(min(data.num_columns, KEY_COLUMNS)):
        own, usual = (data.column(at)[each].as_py() or "" for each in (row, data.num_rows // 2))
        if usual and (not own.strip() or (is_a_word(own.strip()) and is_value(usual))):
            return True
    return False


def _odd_start(rows: Sequence[Row], has_header: bool) -> BadFile:
    cause = f"The rows up to line {rows[-1].line} are unlike all below them, so they may be no data."
    if has_header:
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

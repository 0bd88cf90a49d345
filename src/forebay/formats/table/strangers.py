"""Rows that no rule has claimed, and that are still no records: they have words in place of figures or dates."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.arrays.buffers import spans
from forebay.formats.left_out import REMARK, LeftOut
from forebay.formats.table.cells import ROWS_COMPARED, Cells, column_of, filled, is_value, kind, typed_columns
from forebay.formats.table.header import is_plain_word
from forebay.formats.table.note_words import UNKNOWN
from forebay.formats.table.rows import Row, cells_of, empty_cells, rows_at, rows_of, without_lines
from forebay.formats.table.sections import SECTION, bare_rows
from forebay.formats.table.subheaders import NO_VALUE
from forebay.model import Batch, Reject

_COLUMNS_SEARCHED = 4
_ROWS_TRIED = 200  # In each batch
_RARE = 4  # A column that has words in more than one of this many rows is one of words
_SERIES = 8  # Rows
_CARD = re.compile(r"\d{0,6}[ -]?[Xx*][Xx* -]{3,16}\d{4}")  # A masked number
_REASON = (
    "The row is unlike the others: it has words, but lacks their numbers or dates. "
    "If it is data, set format.header_rows. If the table ends above it, set format.skip_footer."
)


def without_strangers(batches: Iterable[Batch], left_out: LeftOut, is_first_file: bool) -> Iterator[Batch]:
    """Remarks are left out. Other such rows become rejects. In later files, the contract's types catch most of them."""
    records = None
    for batch in batches:
        records = records or _Records(batch)
        if remarks := records.remarks(batch):
            left_out.add(REMARK, remarks)
            batch = without_lines(batch, remarks)
        if rejects := records.strangers(batch, is_first_file):
            kept = without_lines(batch, [reject.line for reject in rejects])
            batch = Batch(kept.data, kept.lines, sorted([*kept.rejects, *rejects], key=lambda reject: reject.line))
        yield batch


class _Records:
    """What a table's first records have in common."""

    def __init__(self, batch: Batch) -> None:
        self._first = Batch(batch.data[:ROWS_COMPARED], batch.lines[:ROWS_COMPARED])
        self.width = batch.data.num_columns - (batch.data.schema.names[-1:] == [SECTION])

    @cached_property
    def _with_values(self) -> list[Cells]:
        rows = (cells[: self.width] for cells in cells_of(rows_of(self._first, 0, ROWS_COMPARED)))
        return [cells for cells in rows if any(map(is_value, cells))]

    @cached_property
    def typed(self) -> dict[int, str]:
        """The columns of numbers or dates."""
        return typed_columns(self._with_values) if len(self._with_values) > 2 and self.width > 1 else {}

    @cached_property
    def rows(self) -> list[Cells]:
        return [cells for cells in self._with_values if not self.words_in(cells)]

    @cached_property
    def usual(self) -> list[int]:
        """The columns that each of them fills."""
        return [at for at in range(self.width) if self.rows and all(map(str.strip, column_of(self.rows, at)))]

    @cached_property
    def dates(self) -> list[int]:
        return [at for at in self.usual if self.typed.get(at) == "date"]

    def remarks(self, batch: Batch) -> list[int]:
        """The lines that have words in the first column, which is one of dates, and nothing else."""
        return sorted([*self._remarks_among_rows(batch), *self._remarks_above_rows(batch)])

    def _remarks_above_rows(self, batch: Batch) -> list[int]:
        """Further down, a line of one cell may be the rest of the row above it."""
        if not batch.rejects or self.typed.get(0) != "date":
            return []
        above = takewhile(lambda reject: reject.line < self._first.lines[0].as_py(), batch.rejects)
        lone = {each.line: each.cells[0] for each in above if each.cells and len(each.cells) == 1}
        return [line for line, cell in lone.items() if _is_a_phrase(cell) or _CARD.fullmatch(cell)]

    def _remarks_among_rows(self, batch: Batch) -> list[int]:
        bare = bare_rows(batch.data)
        bare = bare[start_with_letters(batch.data.column(0).take(bare))] if len(bare) else bare
        if not len(bare) or self.typed.get(0) != "date":
            return []
        rows = rows_at(batch, bare)
        lone = (row for row in rows if filled(row.cells) == 1)
        return [row.line for row in lone if _is_a_phrase(row.cells[0]) or self._heads_a_day(row.cells[0])]

    def _heads_a_day(self, cell: str) -> bool:
        """`March 9, 2031` alone, where each record has its date in digits."""
        others = [cells[0] for cells in self.rows if filled(cells) > 1]
        return kind(cell) == "date" and len(others) >= _SERIES and all(other[:1].isdigit() for other in others)

    def strangers(self, batch: Batch, is_first_file: bool) -> list[Reject]:
        suspects, count = _may_be_lone(batch.data, self.width), batch.data.num_rows
        for at in list(self.typed)[:_COLUMNS_SEARCHED] if is_first_file else ():
            if (words := start_with_letters(batch.data.column(at))).sum() * _RARE <= max(count, _RARE):
                suspects |= words
        rows = rows_at(batch, np.flatnonzero(suspects)[:_ROWS_TRIED]) if self.width > 1 and suspects.any() else []
        signs = _SIGNS if is_first_file else (_is_a_lone_text,)
        return [_reject(row) for row in rows if any(sign(row.cells[: self.width], self) for sign in signs)]

    def words_in(self, cells: Cells) -> dict[int, str]:
        """The words that stand in place of numbers or dates."""
        return {at: cells[at].strip() for at in self.typed if _is_a_word(cells[at])}

    def has_values(self, cells: Cells) -> bool:
        return any(kind(cells[at]) == usual for at, usual in self.typed.items())


def _names_columns(cells: Cells, records: _Records) -> bool:
    """Different words in place of all values. An instrument may have one for each of two readings that failed."""
    words = records.words_in(cells)
    has_no_key = 0 in words or any(records.typed[at] == "date" for at in words)
    return not records.has_values(cells) and len(set(words.values())) > (1 if has_no_key else 2)


def _is_hollow(cells: Cells, records: _Records) -> bool:
    """A word in place of a value, and half the cells of a record missing. `Unassigned,42,,` may be a record."""
    words = records.words_in(cells)
    lacking = sum(not cells[at].strip() for at in records.usual)
    if (
        not words
        or not lacking * 2 >= len(records.usual) > 2
        or (filled(cells) == 1 and " " not in min(words.values()))
    ):
        return False
    return any(records.typed[at] == "date" for at in words) or not records.has_values(cells)


def _sums_up_a_series(cells: Cells, records: _Records) -> bool:
    """`Annual` under the days of a series, with their means."""
    is_a_series = records.dates[:1] == [0] and len(records.typed) == records.width > 2 and len(records.rows) >= _SERIES
    return is_a_series and is_plain_word(cells[0]) and _is_a_word(cells[0]) and not UNKNOWN.fullmatch(cells[0])


def _is_a_lone_text(cells: Cells, records: _Records) -> bool:
    """Among full records with dates, it is a heading, or the rest of the description above it."""
    is_lone = filled(cells) == 1 and _is_a_word(text := "".join(cells).strip()) and " " in text
    return is_lone and bool(records.dates) and len(records.usual) > 3 and len(records.rows) >= _SERIES


_SIGNS = (_names_columns, _is_hollow, _sums_up_a_series, _is_a_lone_text)


def _may_be_lone(data: pa.RecordBatch, width: int) -> NDArray[np.bool_]:
    """Which rows fill at most one cell. The first few columns rule out most batches."""
    counts = np.zeros(data.num_rows, np.int32)
    for at in range(width):
        counts += ~empty_cells(data.column(at))
        if counts.min(initial=2) > 1:
            break
    return counts <= 1


def start_with_letters(cells: pa.Array) -> NDArray[np.bool_]:
    codes, offsets = spans(cells)
    if codes.max(initial=0) < ord("A"):
        return np.zeros(len(cells), np.bool_)
    first = codes.take(offsets[:-1], mode="clip")
    # Currency signs start with 0xC2 or 0xE2.
    letters: NDArray[np.bool_] = (first >= ord("A")) & (first != 0xC2) & (first != 0xE2) & ~empty_cells(cells)
    return letters


def _is_a_word(cell: str) -> bool:
    return cell[:2].isalpha() and kind(cell) == "word" and not NO_VALUE.fullmatch(cell)


def _is_a_phrase(cell: str) -> bool:
    """Without a digit, since a date may be spelt in a way that `kind` does not know."""
    return _is_a_word(cell) and " " in cell.strip() and not any(map(str.isdigit, cell))


def _reject(row: Row) -> Reject:
    return Reject(row.line, ",".join(row.cells), _REASON, cells=tuple(row.cells))

"""Rows that no rule has claimed, and that are still no records: they have words in place of figures or dates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.arrays.buffers import spans
from forebay.formats.left_out import REMARK, LeftOut
from forebay.formats.table.cells import ROWS_COMPARED, Cells, column_of, filled, is_value, kind, typed_columns
from forebay.formats.table.header import is_plain_word
from forebay.formats.table.rows import Row, cells_of, empty_cells, rows_at, rows_of, without_lines
from forebay.formats.table.sections import SECTION, bare_rows
from forebay.formats.table.subheaders import NO_VALUE
from forebay.model import Batch, Reject

_COLUMNS_SEARCHED = 4
_ROWS_TRIED = 200  # In each batch
_RARE = 4  # A column that has words in more than one of this many rows is one of words
_SERIES = 8  # Rows
_REMEDY = "If it is data, set format.header_rows. If the table ends above it, set format.skip_footer."


def without_strangers(batches: Iterable[Batch], left_out: LeftOut, is_first_file: bool) -> Iterator[Batch]:
    """Remarks are left out. Other such rows become rejects, which in later files the contract's types see to."""
    records = None
    for batch in batches:
        records = records or _Records(batch)
        if remarks := records.remarks(batch):
            left_out.add(REMARK, remarks)
            batch = without_lines(batch, remarks)
        if is_first_file and (rejects := records.strangers(batch)):
            kept = without_lines(batch, [reject.line for reject in rejects])
            batch = Batch(kept.data, kept.lines, sorted([*kept.rejects, *rejects], key=lambda reject: reject.line))
        yield batch


class _Records:
    """What a table's first records have in common."""

    def __init__(self, batch: Batch) -> None:
        self._first = Batch(batch.data[:ROWS_COMPARED], batch.lines[:ROWS_COMPARED])
        self._width = batch.data.num_columns - (batch.data.schema.names[-1:] == [SECTION])
        self._cells: Sequence[Cells] = ()
        self._typed: dict[int, str] | None = None

    @property
    def typed(self) -> dict[int, str]:
        """The columns of numbers or dates. Most files never ask."""
        if self._typed is None:
            rows = cells_of(rows_of(self._first, 0, ROWS_COMPARED))
            self._cells = [cells[: self._width] for cells in rows if any(map(is_value, cells[: self._width]))]
            self._typed = typed_columns(self._cells) if len(self._cells) > 2 and self._width > 1 else {}
        return self._typed

    def remarks(self, batch: Batch) -> list[int]:
        """The lines that have words in the first column, which is one of dates, and nothing else."""
        bare = bare_rows(batch.data)
        bare = bare[_start_with_letters(batch.data.column(0).take(bare))] if len(bare) else bare
        if not len(bare) or self.typed.get(0) != "date":
            return []
        rows = rows_at(batch, bare)
        return [row.line for row in rows if filled(row.cells) == 1 and _is_a_phrase(row.cells[0])]

    def strangers(self, batch: Batch) -> list[Reject]:
        wordy, count = np.zeros(batch.data.num_rows, np.bool_), batch.data.num_rows
        for at in list(self.typed)[:_COLUMNS_SEARCHED]:
            if (words := _start_with_letters(batch.data.column(at))).sum() * _RARE <= max(count, _RARE):
                wordy |= words
        rows = rows_at(batch, np.flatnonzero(wordy)[:_ROWS_TRIED]) if wordy.any() else []
        return [_reject(row, word) for row in rows if (word := self._stray_word(row.cells[: self._width]))]

    def _stray_word(self, cells: Cells) -> str | None:
        """The first word that shows the row to be no record."""
        words = [cells[at].strip() for at in self.typed if _is_a_word(cells[at])]
        if not words:
            return None
        has_values = any(kind(cells[at]) == usual for at, usual in self.typed.items())
        is_undated = any(usual == "date" and _is_a_word(cells[at]) for at, usual in self.typed.items())
        # An instrument may have a word for each of two readings that failed.
        names_columns = not has_values and len(set(words)) > (1 if is_undated or 0 in self.typed else 2)
        records = [each for each in self._cells if not any(_is_a_word(each[at]) for at in self.typed)]
        usual = [at for at in range(self._width) if records and all(map(str.strip, column_of(records, at)))]
        lacking = [at for at in usual if not cells[at].strip()]
        # `Unknown,,,` and `Unassigned,42,,` may be the record of what has no key.
        is_hollow = len(lacking) * 2 >= len(usual) > 2 and (filled(cells) > 1 or " " in words[0])
        # `Annual` under the days of a series, with their means.
        in_a_series = self.typed.get(0) == "date" and len(self.typed) == self._width > 2 and len(records) >= _SERIES
        sums_up = in_a_series and is_plain_word(cells[0]) and _is_a_word(cells[0])
        return words[0] if names_columns or sums_up or (is_hollow and (is_undated or not has_values)) else None


def _start_with_letters(cells: pa.Array) -> NDArray[np.bool_]:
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


def _reject(row: Row, word: str) -> Reject:
    cause = f'The row is unlike the others, and has "{word[:40]}" where they have a number or a date.'
    return Reject(row.line, ",".join(row.cells), f"{cause} {_REMEDY}", cells=tuple(row.cells))

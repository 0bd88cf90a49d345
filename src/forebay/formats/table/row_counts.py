"""The counts that a database shell prints under each of its results."""

from __future__ import annotations

import numpy as np

from forebay.errors import BadFile
from forebay.formats.left_out import ROW_COUNT, LeftOut
from forebay.formats.table.cells import is_value
from forebay.formats.table.note_words import stated_count
from forebay.formats.table.rows import Row, rows_of, without_lines
from forebay.model import Batch

_HEADER_LINES = 2  # The names, and the dashes under them


class RowCounts:
    """Give it a table's batches in order."""

    def __init__(self, left_out: LeftOut) -> None:
        self._left_out = left_out
        self._records = 0  # Since the last count

    def taken_from(self, batch: Batch) -> Batch:
        """Without the counts that are right, and are followed by a further result under the same header."""
        lines: list[int] = []
        start = 0
        for reject in batch.rejects:
            if (stated := stated_count([reject.text])) is None:
                break
            at = int(np.searchsorted(batch.lines.to_numpy(), reject.line))
            if stated != self._records + at - start or not _goes_on(batch, at, reject.line):
                break
            lines.append(reject.line)
            self._records, start = 0, at
        self._records += batch.data.num_rows - start + len(batch.rejects) - len(lines)
        self._left_out.add(ROW_COUNT, lines)
        return without_lines(batch, lines) if lines else batch

    def check_the_last(self, note: Row) -> None:
        if (stated := stated_count(note.cells)) != self._records:
            raise BadFile(
                f"This line states {stated:,} rows, but the table has {self._records:,}.",
                note.line,
                remedy="Have it sent again as CSV, or set format.skip_footer to leave the line out unchecked.",
            )


def _goes_on(batch: Batch, at: int, count_line: int) -> bool:
    """A repeated header has been left out by now. Another result's header would be the next row."""
    following = rows_of(batch, at, at + 1)
    return all(row.line > count_line + _HEADER_LINES and any(map(is_value, row.cells)) for row in following)

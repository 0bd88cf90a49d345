"""Rows that end a list of dated records, and that have neither a date nor most other cells of a record."""

from __future__ import annotations

import re
from itertools import takewhile

import numpy as np

from forebay.errors import BadFile
from forebay.formats.table.balance_labels import BALANCE_WORD
from forebay.formats.table.cells import ROWS_COMPARED, kind, typed_columns
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import cells_of, empty_cells, rows_of
from forebay.model import Batch

_FEWEST_RECORDS, _FEWEST_CELLS = 5, 4
_MOST_ROWS = 10


def undated_last_lines(batch: Batch) -> list[int]:
    """The lines to leave out, from a table's last batch."""
    return _statistics(batch) or _labels(batch)


def _statistics(batch: Batch) -> list[int]:
    """`Max`, `Min` and the like, in a first column of dates."""
    count = batch.data.num_rows
    if not count or label_of(batch.data.column(0)[-1].as_py() or "") is not Label.STATISTIC:
        return []
    rows = rows_of(batch, count - _MOST_ROWS, count)
    last = list(takewhile(lambda row: label_of(row.cells[0]) is Label.STATISTIC, reversed(rows)))
    above = {kind(row.cells[0]) for row in rows[: -len(last)]}
    return [row.line for row in reversed(last)] if above == {"date"} else []


def _labels(batch: Batch) -> list[int]:
    """Such rows are notes, unless one has an amount, which raises BadFile. Totals are checked elsewhere."""
    count = batch.data.num_rows
    if count <= _FEWEST_RECORDS or batch.data.num_columns < _FEWEST_CELLS or batch.data.column(0)[-1].as_py():
        return []
    records = count - int(np.argmin(empty_cells(batch.data.column(0))[::-1]))
    if records < _FEWEST_RECORDS or not 0 < count - records <= _MOST_ROWS:
        return []
    usual = [at for at, cells in enumerate(batch.data[:records].columns) if not empty_cells(cells).any()]
    typed = typed_columns(cells_of(rows_of(batch, 0, min(records, ROWS_COMPARED))))
    dates = [at for at in usual if typed.get(at) == "date"]
    if 0 not in usual or not dates or len(usual) < _FEWEST_CELLS:
        return []

    def is_no_record(cells: list[str]) -> bool:
        lacking = [at for at in usual if not cells[at].strip()]
        return "word" in map(kind, cells) and set(dates) <= set(lacking) and len(lacking) * 2 > len(usual)

    rows = list(takewhile(lambda row: is_no_record(row.cells), reversed(rows_of(batch, records, count))))
    if len(rows) > 1 and any(re.search(BALANCE_WORD, cell.lower()) for row in rows for cell in row.cells):
        return [row.line for row in reversed(rows)]  # They are a statement's summary.
    rows = list(takewhile(lambda row: not any(map(label_of, row.cells)), rows))[::-1]
    amounts = [at for at, usual_kind in typed.items() if usual_kind == "number" and at in usual]
    if any(row.cells[at].strip() for row in rows for at in amounts):
        raise BadFile(
            "The last rows have a label and a figure but no date, so they may sum the table up or be data.",
            rows[0].line,
            remedy="Set format.skip_footer to leave out the lines from this one on, or to 0 if they are data.",
        )
    return [row.line for row in rows]

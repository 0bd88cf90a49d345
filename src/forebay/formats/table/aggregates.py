"""A total under a name of its own, such as `World`: one row that holds the sums of all the others."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.errors import BadFile
from forebay.formats.table.cells import kind
from forebay.formats.table.rows import rows_of
from forebay.formats.table.sums import approximate
from forebay.formats.table.tally import Fit, Numbers, fit
from forebay.model import Batch

MOST_ROWS = 5000  # A longer table is no list of the parts of one whole, and must not pay for the search
_FEWEST_PARTS, _MANY_PARTS = 2, 5
_COLUMNS_TRIED = 3
_TELLING_DIGITS = 4  # Rounder figures equal a sum by chance, as 500 does beside 300 and 200
_WHOLE = re.compile(
    r"(?i)\W*(?:(?:the |whole )?world|worldwide|global|national|nationwide|statewide|combined|consolidated"
    r"|welt(?:weit)?|monde|mundo|mondo|wereld|ensemble|nacional|мир|全国|全國|全体|世界|전국|전체|계|計)\W*"
)


def aggregate_line(batch: Batch, marks: str, drop: bool) -> int | None:
    """The line of such a row in a whole table. Raises BadFile if it may be a record, unless `drop` settles that."""
    count = batch.data.num_rows
    if not _FEWEST_PARTS < count <= MOST_ROWS or batch.rejects:
        return None
    at = next(rows_that_hold_half(batch.data, np.zeros(1, np.intp), marks), None)
    if at is None:
        return None
    (row,), numbers, names = rows_of(batch, at, at + 1), Numbers(batch.data, marks), batch.data.schema.names
    others = numbers.tally(0, at) + numbers.tally(at + 1, count)
    figures = {column: cell.strip() for column, cell in enumerate(row.cells) if kind(cell) == "number"}
    fits = {column: fit(figure, column, names[column], others, marks) for column, figure in figures.items()}
    sums = [figures[column] for column, each in fits.items() if each is Fit.SUM]
    name = next((cell.strip() for cell in row.cells if kind(cell) == "word"), "")
    if len(sums) <= list(fits.values()).count(Fit.WRONG):
        return None
    if _WHOLE.fullmatch(name):
        return row.line
    if (
        not name
        or count <= _MANY_PARTS
        or sum(len(re.sub(r"\D", "", each).strip("0")) for each in sums) < _TELLING_DIGITS
    ):
        return None
    # An income may equal the expenses that it was shared among, but hardly in several columns and at an end.
    if drop or (len(set(sums)) > 1 and at in (0, count - 1)):
        return row.line
    remedy = "Set format.totals to keep to load such rows, or to drop to leave them out."
    raise BadFile(f'The row "{name}" equals the sum of all others, so it may be their total.', row.line, remedy=remedy)


def rows_that_hold_half(data: pa.RecordBatch, starts: NDArray[np.intp], marks: str) -> Iterator[int]:
    """The positions of the rows that have half of a column's sum, in each of the tables that begin at `starts`."""
    if not (columns := columns_of_figures(data)):
        return
    counts = np.diff(starts, append=data.num_rows)
    for values in (values for at in columns for values in readings_of(data.column(at), marks)):
        sums = np.repeat(np.add.reduceat(np.nan_to_num(values), starts), counts)
        is_half = (np.abs(2 * values - sums) <= 1e-3 * sums) & (sums > 0) & np.repeat(counts > _FEWEST_PARTS, counts)
        yield from np.flatnonzero(is_half).tolist()


def columns_of_figures(data: pa.RecordBatch) -> list[int]:
    """The first few, in a table of names and figures. A row with a date is a record, whatever it equals."""
    kinds = [kind(cells[0].as_py() or "") for cells in data.columns[: 4 * _COLUMNS_TRIED]]
    if "word" not in kinds[:2] or "date" in kinds:
        return []
    return [at for at, own in enumerate(kinds) if own == "number" and at > kinds.index("word")][:_COLUMNS_TRIED]


def readings_of(cells: pa.Array, marks: str) -> list[NDArray[np.float64]]:
    try:
        return [cells.cast(pa.int64()).to_numpy(zero_copy_only=False).astype(np.float64)]
    except pa.ArrowInvalid:
        return [approximate(cells, mark)[0] for mark in marks]

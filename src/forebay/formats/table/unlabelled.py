"""Subtotals that have no label: their rows leave the name of the record empty, as SQL's ROLLUP does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.arrays.buffers import flags
from forebay.formats.table.cells import ROWS_COMPARED, VALUE, kind
from forebay.formats.table.claims import Claim, are_telling, unlabelled_claim
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import Row, empty_cells, rows_of
from forebay.formats.table.sums import approximate
from forebay.formats.table.tally import Fit, Numbers, fit, may_reach_a_sum, reaches_a_sum
from forebay.model import Batch

_NAME_COLUMNS = 3
_ROWS_TRIED = 4
_ROWS_SEARCHED = 2000  # For the first subtotals. Clean files with empty cells must not pay for more
_RANKS = 5  # Fewer different figures may fall by chance
_TELLING_DIGITS = 4  # One row with fewer may equal a sum by chance


def nameless_rows(data: pa.RecordBatch) -> NDArray[np.intp]:
    """The rows that lack a name which the two above have, and hold only figures and the names of the row above."""
    if data.num_rows < 3:
        return np.empty(0, np.intp)
    nameless = np.zeros(data.num_rows - 2, np.bool_)
    for at in range(min(_NAME_COLUMNS, data.num_columns - 1)):
        if (empty := empty_cells(data.column(at))).any():
            nameless |= empty[2:] & ~empty[1:-1] & ~empty[:-2]
    rows = np.flatnonzero(nameless) + 2
    for at in range(data.num_columns):
        if not len(rows):
            break
        cells = data.column(at).take(rows)
        fits = empty_cells(cells) | flags(pc.equal(cells, data.column(at).take(rows - 1)).fill_null(False))
        if at:
            fits |= flags(pc.match_substring_regex(cells, VALUE, ignore_case=True).fill_null(False))
        rows = rows[fits]
    return rows


def lack_a_name(data: pa.RecordBatch, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those of the rows that have an empty cell, in one of the first columns, where the two rows below have none."""
    rows = rows[rows < data.num_rows - 2]
    lacking = np.zeros(len(rows), np.bool_)
    for at in range(min(_NAME_COLUMNS + 1, data.num_columns - 1)):
        empty = empty_cells(data.column(at))
        lacking |= empty[rows] & ~empty[rows + 1] & ~empty[rows + 2]
    nameless: NDArray[np.intp] = rows[lacking]
    return nameless


def opening_claim(batch: Batch, marks: str) -> Claim | None:
    """A first row that is large enough to be the total, and has no name, `All …`, or a word for its date."""
    if batch.data.num_rows < 3 or batch.data.num_columns < 2:
        return None
    whole = label_of(batch.data.column(0)[0].as_py() or "") is Label.HINT
    whole = whole or [kind(cell or "") for cell in batch.data.column(0)[:3].to_pylist()] == ["word", "date", "date"]
    if not whole and not len(lack_a_name(batch.data[:3], np.zeros(1, np.intp))):
        return None
    row, below = rows_of(batch, 0, 2)
    nameless = any(
        not own and kind(other) in ("word", "code") for own, other in zip(row.cells, below.cells, strict=True)
    )
    figures = {at: cell.strip() for at, cell in enumerate(row.cells) if kind(cell) == "number"}
    if not whole and (not nameless or any(map(label_of, row.cells))):
        return None
    sample = batch.data[1 : ROWS_COMPARED + 1]
    if not are_telling(figures.values()) or not may_reach_a_sum(figures, sample, marks):
        return None
    if not reaches_a_sum(figures, Numbers(sample, marks).tally(0, len(sample)), marks):
        return None
    return Claim(row.line, Label.HINT, -1, "", figures, hollow=True, keyed=False, described=False)


def is_a_ranking(data: pa.RecordBatch, marks: str, total: Literal[0, -1]) -> bool:
    """Whether the rows are sorted by a figure from the largest, but for the `total`, which is larger than any."""

    def is_ranked(figures: NDArray[np.float64]) -> bool:
        others = np.delete(figures, total)
        steps = np.diff(others[~np.isnan(others)])  # The lowest ranks may have no figure.
        falls, rises = int((steps < 0).sum()), int((steps > 0).sum())
        # Under a labelled total, it is enough that they are ranked by a figure much like this one.
        is_sorted = not rises if total else falls >= 3 * rises
        return bool(falls >= _RANKS - 1 and is_sorted and figures[total] > others[0])

    rows = data[-_ROWS_SEARCHED:] if total else data[:_ROWS_SEARCHED]
    readings = (approximate(cells, mark)[0] for cells in rows.columns for mark in marks)
    return data.num_rows > _RANKS and any(map(is_ranked, readings))


def subtotal_rows(data: pa.RecordBatch, blanks: Sequence[int]) -> NDArray[np.intp]:
    """The rows that may be subtotals of any level. `blanks` are as from `blanks_of_subtotals`."""
    are_blank = np.logical_and.reduce([empty_cells(data.column(at)) for at in blanks])
    return np.union1d(nameless_rows(data), np.flatnonzero(are_blank))


def blanks_of_subtotals(batch: Batch, marks: str) -> list[int]:
    """The columns that subtotals leave empty. There are none unless the first nameless rows add up those between."""
    positions = nameless_rows(batch.data[:_ROWS_SEARCHED])[:_ROWS_TRIED].tolist()
    claims = [(at, unlabelled_claim(rows_of(batch, at, at + 1)[0], rows_of(batch, at - 2, at))) for at in positions]
    if not any(claim for _, claim in claims):
        return []
    numbers, start, sums, blanks = Numbers(batch.data[: positions[-1]], marks), 0, [], list[int]()
    for at, claim in claims:
        if claim is None:
            continue
        rows, start = numbers.tally(start, at), at + 1
        fits = {column: fit(figure, column, "", rows, marks) for column, figure in claim.figures.items()}
        if Fit.WRONG not in fits.values() and Fit.SUM in fits.values():
            sums.append("".join(claim.figures[column] for column in fits if fits[column] is Fit.SUM))
            blanks = blanks or _lacking(*rows_of(batch, at - 1, at + 1))
    return blanks if len(sums) > 1 or any(sum(map(str.isdigit, each)) >= _TELLING_DIGITS for each in sums) else []


def _lacking(above: Row, row: Row) -> list[int]:
    return [at for at, cell in enumerate(row.cells) if not cell.strip() and above.cells[at].strip()]

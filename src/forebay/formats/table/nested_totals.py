"""Groups that have a row of their own, with no label of a total: each holds the sums of the rows right below it."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.errors import BadFile
from forebay.formats.table.aggregates import MOST_ROWS, columns_of_figures, readings_of
from forebay.formats.table.cells import kind
from forebay.formats.table.rows import rows_of
from forebay.model import Batch

FEWEST_GROUPS = 2
_FEWEST_ROWS = 6
_LEAST = 100  # Smaller figures equal a sum by chance
_LEAST_ALONE, _ROWS_A_GROUP = 1000, 10  # With one column as evidence, groups must be large and make up the table
_MOST_PARTS = 100
_NOISE = 1e-9


def nested_total_lines(batch: Batch, marks: str, drop: bool) -> list[int]:
    """The lines of such rows in a whole table. Raises BadFile unless `drop`, since they may be wanted as data."""
    if not _FEWEST_ROWS <= batch.data.num_rows <= MOST_ROWS or batch.rejects:
        return []
    if len(rows_that_sum_the_next(batch.data, marks)) < FEWEST_GROUPS:
        return []
    columns = [_best_reading(batch.data.column(at), marks) for at in columns_of_figures(batch.data)]
    groups = _groups(np.column_stack(columns))
    rows = [row for at in groups for row in rows_of(batch, at, at + 1)]
    if rows and not drop:
        name = next((cell.strip() for cell in rows[0].cells if kind(cell) == "word"), "")
        cause = f'The row "{name}" and {len(rows) - 1:,} more equal the sums of the rows below them, as totals do.'
        remedy = "Set format.totals to keep to load such rows, or to drop to leave them out."
        raise BadFile(cause, rows[0].line, remedy=remedy)
    return [row.line for row in rows]


def rows_that_sum_the_next(data: pa.RecordBatch, marks: str) -> NDArray[np.intp]:
    """The positions of the rows whose first figure is the sum of the next two or more. It is all a clean file pays."""
    for at in columns_of_figures(data)[:1]:
        values = np.abs(_best_reading(data.column(at), marks))
        sums = np.cumsum(values)
        ends = np.minimum(np.searchsorted(sums, sums + values - 0.001), len(sums) - 1)
        are_sums = (np.abs(sums[ends] - sums - values) < 0.001) & (ends > np.arange(len(sums)) + 1)
        return np.flatnonzero(are_sums & (values >= _LEAST))
    return np.empty(0, np.intp)


def _best_reading(cells: pa.Array, marks: str) -> NDArray[np.float64]:
    readings = readings_of(cells, marks)
    return np.nan_to_num(min(readings, key=lambda values: (np.isnan(values).sum(), -np.nansum(values))))


def _groups(figures: NDArray[np.float64]) -> list[int]:
    """From the bottom up, so that a group counts as one part of the group above it. Empty if chance may explain it."""
    parts: list[int] = []  # The rows that no group has taken yet, from the last
    groups, firm = [], 0
    for at in reversed(range(len(figures))):
        own, sums = figures[at], np.cumsum(figures[parts[: -_MOST_PARTS - 1 : -1]], axis=0)
        agree = (np.abs(sums - own) <= _NOISE * np.abs(own)) & (own != 0)
        fits = agree[:, 0] & (agree.sum(axis=1) >= min(2, len(own))) & (own[0] >= _LEAST or len(own) > 1)
        if fits.any() and (last := int(fits.argmax())):
            del parts[-last - 1 :]
            groups.append(at)
            telling = own[agree[last] & (own >= _LEAST) & (own % _LEAST != 0)]
            firm += len(set(telling)) > 1 or (len(own) == 1 and bool((telling >= _LEAST_ALONE).any()))
        parts.append(at)
    fewest = FEWEST_GROUPS if figures.shape[1] > 1 else max(FEWEST_GROUPS + 1, len(figures) // _ROWS_A_GROUP)
    return groups[::-1] if firm >= fewest else []

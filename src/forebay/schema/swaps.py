"""Whether one of many small files, which were typed as one batch, has its days and months the other way round."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector
from forebay.model import Contract
from forebay.schema.date_orders import only_swapped_fit


def has_swapped_dates(
    rows: pa.RecordBatch, counts: Sequence[int], contract: Contract, name_date: Callable[[int], str]
) -> bool:
    """Whether any of the files has its days and months swapped.

    The `rows` are typed, and each file gave `counts` of them. `name_date` is asked about a file by its position.
    """
    starts = np.cumsum([0, *counts[:-1]])
    for column in contract.columns:
        if "day_first" not in column.formats or column.name not in rows.schema.names:
            continue
        if not pa.types.is_temporal((values := rows.column(column.name)).type):
            continue
        year, month, day = (part(values).to_numpy(zero_copy_only=False) for part in (pc.year, pc.month, pc.day))
        for file in np.flatnonzero(np.fmax.reduceat(day, starts) <= 12).tolist():
            if not (named := name_date(file)):
                continue
            own = slice(starts[file], starts[file] + counts[file])
            read, swapped = _range(year[own], month[own], day[own]), _range(year[own], day[own], month[own])
            if only_swapped_fit(read, swapped, named):
                return True
    return False


def _range(year: Vector, month: Vector, day: Vector) -> tuple[int, int]:
    """The earliest and latest date, in days from 1970. NULL is NaN here."""
    filled = ~np.isnan(year)
    months = ((year[filled] - 1970) * 12 + month[filled] - 1).astype(np.int64).astype("datetime64[M]")
    days = months.astype("datetime64[D]").astype(np.int64) + day[filled] - 1
    return int(days.min()), int(days.max())

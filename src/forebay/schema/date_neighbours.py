"""What the other cells of a row show about a date that could be read in several orders."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import matches
from forebay.schema.dates import read_dates
from forebay.schema.grammars import Given
from forebay.schema.reading import ColumnReading, Sign
from forebay.schema.tally import ColumnEvidence

_TIME_OF_DAY = "(?i) *[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[ap]m)? *"


def compare_dates(columns: Sequence[tuple[ColumnEvidence, Given, ColumnReading]]) -> None:
    """Add to the evidence of each new column whose own dates leave their order open."""
    for at, (tally, given, reading) in enumerate(columns):
        if not (tally.open and tally.family == "local" and reading.orders) or tally.orders.proven() is not None:
            continue
        cells = pc.utf8_trim_whitespace(given.array)
        sure = {other.before.name: each.values for other, _, each in columns if _needs_no_order(each)}
        if sure:
            _see_twins(tally, cells, sure)
        if Sign.CLOCK not in reading.signs and at + 1 < len(columns):
            _see_times(tally, cells, columns[at + 1][1].array)


def _needs_no_order(reading: ColumnReading) -> bool:
    return reading.family == "local" and not reading.styled


def _see_twins(tally: ColumnEvidence, cells: pa.Array, others: dict[str, pa.Array]) -> None:
    """Some files give each date twice, once for people and once for programs."""
    readings = {
        order: _days(read_dates(cells, "local", order, tally.declaration).values) for order in tally.orders.possible()
    }
    for name, values in others.items():
        agree = {order: pc.all(pc.equal(days, _days(values))).as_py() for order, days in readings.items()}
        if any(each is not None for each in agree.values()):  # Some row has both.
            orders = {order for order, each in agree.items() if each}
            tally.orders.twins[name] = tally.orders.twins.get(name, orders) & orders


def _days(values: pa.Array) -> pa.Array:
    return values.cast(pa.date32(), safe=False)


def _see_times(tally: ColumnEvidence, cells: pa.Array, following: pa.Array) -> None:
    """With the time of day from the next column, the dates may be a logger's series."""
    if pa.types.is_time(following.type):
        following = following.cast(pa.string())
    elif following.type != pa.string() or not matches(following.drop_null()[:1], _TIME_OF_DAY).any():
        return
    stamps = pc.binary_join_element_wise(cells, pc.utf8_trim_whitespace(following), " ")
    if evidence := read_dates(stamps, "local", None).orders:
        tally.orders.see_times(evidence.times)

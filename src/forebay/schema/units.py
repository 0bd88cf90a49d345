"""Holds a column of numbers to one unit, so that euros are never added to dollars, nor 12.5 to 12.5%."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, flags
from forebay.schema.amounts import PERCENT, unit_named
from forebay.schema.reading import ColumnReading, Reason

ANY_CURRENCY = "any"
KEYS = ("currency", "percent")  # Of a column's formats


class Units:
    """The unit of one column.

    A new column takes the first unit that it meets, and one that had no currency takes the first currency.
    """

    def __init__(self, formats: Mapping[str, Any], new: bool, declared: bool) -> None:
        self._new, self._declared = new, declared
        self.unit: str | None = PERCENT if formats.get("percent") else None
        if currency := formats.get("currency"):
            self.unit = unit_named(currency) or currency
        self.seen: list[str] = []
        self.foreign = False  # Whether its currency varies by nature. See `foreign_amounts`
        self._has_bare = False

    @property
    def currency(self) -> str | None:
        return None if self.unit == PERCENT else self.unit

    @property
    def mixed(self) -> bool:
        """Whether the numbers so far cannot share a new column."""
        return self.foreign or len(self.seen) > 1 or (self.unit == PERCENT and self._has_bare)

    def see(self, reading: ColumnReading) -> None:
        for unit in reading.units:
            self.seen += [] if unit in self.seen else [unit]
            if (self.unit is None and (self._new or unit != PERCENT)) or (self._declared and self.unit == PERCENT):
                self.unit = unit

    def see_values(self, reading: ColumnReading) -> None:
        """Take in a reading that is in the column's style."""
        if self._new and not self._has_bare:
            self._has_bare = bool((reading.whole and not reading.units) or _bare_rows(reading).any())

    def kept_in(self, formats: dict[str, Any]) -> dict[str, Any]:
        """A column's formats, with its unit."""
        if not self.seen or self.unit is None:
            return formats
        others = {key: value for key, value in formats.items() if key not in KEYS}
        return others | ({"percent": True} if self.unit == PERCENT else {"currency": self.unit})

    def strays(self, reading: ColumnReading, typed: bool) -> Iterator[tuple[Reason, Vector]]:
        """The rows that are in another unit.

        A `typed` number counts as a fraction already, as a workbook's percentages do.
        """
        for unit, rows in reading.units.items():
            if unit == PERCENT and unit != self.unit and not self._declared:
                yield _PERCENTAGE, np.flatnonzero(rows)
            elif unit not in (PERCENT, self.unit) and self.unit != ANY_CURRENCY:
                held = "percentages" if self.unit == PERCENT else f"amounts in {self.unit}"
                yield Reason(f"is in {unit}, and the column holds {held}", _ANOTHER_TABLE), np.flatnonzero(rows)
        if self.unit == PERCENT and not (self._declared or typed) and (bare := _bare_rows(reading)).any():
            yield _NO_PERCENTAGE, np.flatnonzero(bare)


_ANOTHER_TABLE = (
    "Send a corrected file, or load it into another table. To drop the signs of all currencies, declare the column in "
    "`schema.columns` with `currency: any`."
)
_DECLARE = "Send a corrected file, or declare the column in `schema.columns` to take both 12.5% and 0.125 as 0.125."
_PERCENTAGE = Reason("is a percentage, and the column's earlier numbers were not", _DECLARE)
_NO_PERCENTAGE = Reason("has no percent sign, and the column holds percentages", _DECLARE)


def _bare_rows(reading: ColumnReading) -> Vector:
    """Which rows have a number with no unit. Zero is the same in every unit."""
    values = reading.values
    if values.null_count == len(values):
        return np.zeros(len(values), bool)
    numbers = values.cast(pa.float64(), safe=False)
    bare = flags(pc.not_equal(numbers, 0.0)).copy()
    for rows in reading.units.values():
        bare &= ~rows
    return bare

"""The grammar of dates and times. `read_dates` defines it; `read_iso_dates` is a short cut that must agree.

Cells are grouped by their shapes, and the digits of all the cells of a shape are read by position.
"""

from __future__ import annotations

from datetime import date
from functools import lru_cache

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector, present, shapes_of, spans
from forebay.model.types import SCALARS
from forebay.schema.date_orders import ORDERS, YEAR_FIRST, Order, OrderEvidence, Spread, Times
from forebay.schema.date_shapes import AFTERNOON, DateShape, shape_of
from forebay.schema.months import language_of
from forebay.schema.reading import UNDECLARED, ColumnReading, Declaration, Family, Reason, Sign, Style
from forebay.schema.zones import DAY_MICROS, FIRST_DAY, LAST_DAY, to_instants
from forebay.text.date_formats import ZONE_HOURS

_YEARS_AHEAD = 10  # A two-digit year is in this century if that puts it no further ahead
_START_OF_1969 = -365  # Otherwise it is in the last century from 69 on, as in POSIX, and before that in neither
_END_OF_1999, _END_OF_2000, _YEAR = 10956, 11322, 365
_DECLARE = "Declare the column in `schema.columns` with"
_NO_CENTURY = Reason("has a year whose century is not known", f"{_DECLARE} `century: past` or `century: future`.")
_TWO_MONTHS = Reason("has a word that names different months in different languages", f"{_DECLARE} its `language`.")
_CLOCK_CHANGE = "Send it with its offset, or declare the column as `timestamp` to keep the local times as written."

Calendar = tuple[Vector, Vector]  # Days from 1970, and which cells are real dates


class _Digits:
    """The numeric parts of cells that have one shape."""

    def __init__(self, shape: DateShape, data: Vector, starts: Vector) -> None:
        self.shape, self.data, self.starts = shape, data, starts

    def __getitem__(self, part: str) -> Vector:
        number = np.zeros(len(self.starts), np.int32)
        for position in self.shape.digits.get(part, ()):
            number *= 10
            number += self.data[position:].take(self.starts) & 15
        return number

    def or_first(self, part: str) -> Vector:
        """A declared format may leave out the day, or the month too."""
        return self[part] if part in self.shape.digits else np.ones(len(self.starts), np.int32)


def _clock(parts: _Digits) -> tuple[Vector, Vector]:
    """Microseconds from midnight UTC, and which cells are real times."""
    words = parts.shape.words
    if "milliseconds" in words:
        micros = (parts["kiloseconds"].astype(np.int64) * 1_000_000 + parts["milliseconds"]) * 1000
        return -micros if "before_1970" in words else micros, np.ones(len(micros), bool)
    hour, minute, second = parts["hour"], parts["minute"], parts["second"]
    real = (hour < 24) & (minute < 60) & (second < 60)
    if "half" in words:
        is_afternoon = words["half"].lower() in AFTERNOON
        real &= (hour >= is_afternoon) & (hour <= 12)  # Some programs write `00:30 AM`.
        hour = hour % 12 + 12 * is_afternoon
    if "finer" in words:
        real &= parts["finer"] == 0
    if "zone_name" in words:
        hour = hour - ZONE_HOURS[words["zone_name"].lower()]
    if "sign" in words:
        hours, minutes = parts["zone_hour"], parts["zone_minute"]
        real &= (hours < 24) & (minutes < 60)
        minute = minute + (hours * 60 + minutes) * (1 if words["sign"] == "-" else -1)
    micros = parts["micro"] * 10 ** (6 - len(words.get("micro", "")))
    return ((hour * 60 + minute) * 60 + second).astype(np.int64) * 1_000_000 + micros, real


@lru_cache(maxsize=1)
def _month_starts() -> Vector:
    """The first day of each month from the year 0, in days from 1970."""
    months = (np.arange(12 * 10_000 + 1) - 12 * 1970).astype("datetime64[M]")
    return months.astype("datetime64[D]").astype(np.int32)


def _days(year: Vector, month: Vector | int, day: Vector, months_long: int = 1) -> Calendar:
    index = (year * 12 + month - 1).astype(np.intp)
    days = _month_starts().take(index, mode="clip") + day - 1
    real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    return days, real & (days < _month_starts().take(index + months_long, mode="clip"))


def _days_in_century(year: Vector, month: Vector | int, day: Vector, century: str | None, months_long: int) -> Calendar:
    """For two-digit years."""
    today = date.today()
    if century == "past":
        # Tomorrow has already begun somewhere.
        too_late = _days(year + 2000, month, day)[0] > (today - date(1970, 1, 1)).days + 1
    else:
        too_late = (year + 2000 > today.year + _YEARS_AHEAD) & (century is None)
    return _days(year + np.where(too_late, 1900, 2000), month, day, months_long)


def _calendars(parts: _Digits, century: str | None) -> dict[Order, Calendar]:
    """The dates in each order that the shape allows."""
    shape, year = parts.shape, parts["year"]

    def days(year: Vector, month: Vector | int, day: Vector, months_long: int = 1) -> Calendar:
        if shape.short_year:
            return _days_in_century(year, month, day, century, months_long)
        return _days(year, month, day, months_long)

    if "day_of_year" in shape.words:
        return dict.fromkeys(ORDERS, days(year, 1, parts["day_of_year"], months_long=12))
    if not shape.ordered:
        month = min(shape.months) if shape.months else parts.or_first("month")
        return dict.fromkeys(ORDERS, days(year, month, parts.or_first("day")))
    first, second = parts["first"], parts["next"]
    calendars: dict[Order, Calendar] = {True: days(year, second, first), False: days(year, first, second)}
    if shape.short_year and len(shape.words["first"]) == 2:
        calendars[YEAR_FIRST] = days(first, second, year)
    return calendars


def _by_shape(cells: pa.Array, declaration: Declaration) -> list[tuple[_Digits, Vector | slice]]:
    data, offsets = spans(cells)
    texts, numbers = shapes_of(cells)
    groups: list[Vector] | list[slice] = [slice(len(cells))]
    if len(texts) > 1 or cells.null_count:
        numbers = numbers.astype(np.min_scalar_type(len(texts)))  # Narrow integers sort in linear time
        groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers, minlength=len(texts))))
    shapes = [shape_of(text, declaration) for text in texts]
    if any(shape and len(shape.months) > 1 for shape in shapes):
        language = language_of({shape.words["name"] for shape in shapes if shape and shape.months})
        shapes = [shape_of(text, declaration._replace(language=language or declaration.language)) for text in texts]
    starts = offsets.astype(np.intp)
    return [(_Digits(shape, data, starts[groups[at]]), groups[at]) for at, shape in enumerate(shapes) if shape]


class _Candidates:
    """Every reading of every cell, before an order is chosen."""

    def __init__(self, size: int) -> None:
        self.days = {order: np.zeros(size, np.int32) for order in ORDERS}
        self.fits = {order: np.zeros(size, bool) for order in ORDERS}
        self.clock = np.zeros(size, np.int64)
        self.ordered, self.short_year, self.like_codes, self.local, self.two_months = np.zeros((5, size), bool)
        self.marks: set[str] = set()
        self.signs = Sign.NONE

    def add(self, parts: _Digits, rows: Vector | slice, century: str | None) -> None:
        shape, timed = parts.shape, bool(parts.shape.words.keys() & {"hour", "milliseconds"})
        clock, real = _clock(parts) if timed else (0, True)
        calendars = _calendars(parts, century) if "year" in shape.words else dict.fromkeys(ORDERS, (0, True))
        for order, (days, dated) in calendars.items():
            self.days[order][rows], self.fits[order][rows] = days, dated & real
        if not any(fits[rows].any() for fits in self.fits.values()):
            return
        if timed:
            self.clock[rows], self.signs = clock, Sign.CLOCK
        if shape.ordered:
            self.marks.add(shape.words["mark"].strip())
        for flags, holds in (
            (self.ordered, shape.ordered),
            (self.short_year, shape.short_year),
            (self.like_codes, shape.ordered and shape.short_year and shape.words["mark"] == "-" and not timed),
            (self.local, shape.family == "local"),
            (self.two_months, len(shape.months) > 1),
        ):
            if holds:
                flags[rows] = True

    def choose(self, order: Style) -> Calendar:
        """With no order, only the cells that need none are read."""
        if order is not None:
            return self.days[order], self.fits[order]
        days, fits = self.days, self.fits
        agree = fits[True] & fits[False] & (days[True] == days[False]) & ~self.like_codes
        return days[True], agree & ~(fits[YEAR_FIRST] & (days[YEAR_FIRST] != days[True]))

    def evidence(self) -> OrderEvidence:
        found = OrderEvidence(marks=self.marks)
        codes = sum(self.fits[order].view(np.uint8) << np.uint8(bit) for bit, order in enumerate(ORDERS)) * self.ordered
        firsts = {code: int(rows.argmax()) for code in range(1, 8) if (rows := codes == code).any()}
        for code in sorted(firsts, key=firsts.__getitem__):
            found.fits.append(frozenset(order for bit, order in enumerate(ORDERS) if code >> bit & 1))
        found.like_codes = bool((self.like_codes & (codes > 0)).any())
        if (doubtful := self.ordered & self.short_year).any():
            dates = {order: self.days[order][doubtful & self.fits[order]] for order in ORDERS}
            found.spreads = {order: Spread.of(days) for order, days in dates.items() if len(days)}
        for order in (True, False) if all({True, False} <= orders for orders in found.fits) else ():
            if len(days := self.days[order][rows := self.ordered & self.fits[order]]):
                found.days[order] = np.unique(days)
                if self.signs:
                    found.times[order] = Times.of(days.astype(np.int64) * DAY_MICROS + self.clock[rows])
        return found


def read_dates(cells: pa.Array, family: Family, order: Style, declaration: Declaration = UNDECLARED) -> ColumnReading:
    timezone = declaration.timezone if family == "zoned" else None
    found = _Candidates(len(cells))
    for parts, rows in _by_shape(cells, declaration):
        if parts.shape.family == family or (timezone and parts.shape.family == "local"):
            found.add(parts, rows, declaration.century)
    days, read = found.choose(order)
    refused = {_TWO_MONTHS: read & found.two_months}
    if declaration.century is None:
        refused[_NO_CENTURY] = _without_a_century(days, read & found.short_year)
    fitting = found.fits[True] | found.fits[False] | found.fits[YEAR_FIRST]
    if family == "local" and not found.signs:
        values, arrow = days, pa.date32()
    else:
        values = days.astype(np.int64) * DAY_MICROS + found.clock
        arrow = SCALARS[{"local": "timestamp", "zoned": "timestamptz"}.get(family, "time")]
        if timezone:
            refused |= _move_to_utc(values, read & found.local, timezone)
        beyond = read & ((values < FIRST_DAY * DAY_MICROS) | (values >= (LAST_DAY + 1) * DAY_MICROS))
        read, fitting = read & ~beyond, fitting & ~beyond
    reasons = {reason: np.flatnonzero(rows) for reason, rows in refused.items() if rows.any()}
    for rows in reasons.values():
        read[rows] = False
    filled, styled = present(cells), bool(found.marks)
    reading = ColumnReading(
        family, pa.array(values, arrow, mask=~read), order, styled, signs=found.signs, reasons=reasons
    )
    reading.unread, reading.misfits = np.flatnonzero(filled & ~read), np.flatnonzero(filled & ~fitting)
    reading.orders = found.evidence() if styled else None
    return reading


def _without_a_century(days: Vector, short: Vector) -> Vector:
    """Which of the dates with a `short` year could as well lie a hundred years away."""
    if not short.any():
        return short
    unknown: Vector = days < _START_OF_1969
    if (short & (days < _END_OF_1999)).any():
        # Beside the last century, a date in the future may be in that one too, as a birth in `30` is.
        unknown |= days > (date.today() - date(1970, 1, 1)).days + _YEAR
    elif not (short & (days > _END_OF_1999) & (days < _END_OF_2000)).any():
        unknown |= days == _END_OF_1999  # Among later dates, `31/12/99` is how many systems say "never".
    unknown &= short
    return unknown


def _move_to_utc(micros: Vector, local: Vector, timezone: str) -> dict[Reason, Vector]:
    """Change the `local` rows in place, and give those that are no one instant."""
    instants = to_instants(micros[local], timezone)
    skipped, repeated = np.zeros((2, len(micros)), bool)
    micros[local], skipped[local], repeated[local] = instants
    return {
        Reason(
            f"did not exist in {timezone}, as the clocks went forward", f"Check `timezone`. {_CLOCK_CHANGE}"
        ): skipped,
        Reason(f"came twice in {timezone}, as the clocks went back", _CLOCK_CHANGE): repeated,
    }


def read_iso_dates(cells: pa.Array, family: Family) -> ColumnReading | None:
    """The reading of cells that are all real ISO dates or timestamps, or else None."""
    data, offsets = spans(cells)
    starts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
    if family == "time" or not len(data) or (cells.null_count and lengths[~present(cells)].any()):
        return None
    timed = lengths > 10
    clock = bool(timed.any())
    # Arrow also takes an hour without minutes.
    if clock and (timed & (data.take(starts + 13, mode="clip") != ord(":"))).any():
        return None
    arrow = SCALARS["timestamptz" if family == "zoned" else "timestamp" if clock else "date"]
    try:
        cells[:8].cast(arrow)  # A cast that fails on every row is slow
        values = cells.cast(arrow)
    except pa.ArrowInvalid:
        return None
    numbers, unit = np.frombuffer(values.buffers()[1], f"i{arrow.byte_width}", len(values)), DAY_MICROS if clock else 1
    if numbers.min() <= (FIRST_DAY + 1) * unit or numbers.max() >= (LAST_DAY + 1) * unit:
        return None
    return ColumnReading(family, values, signs=Sign.CLOCK if clock else Sign.NONE)

"""What a column's own dates show about the order of day, month and year."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from forebay.arrays.buffers import Vector
from forebay.schema.zones import DAY_MICROS

Order = bool | str  # Whether the day comes before the month, or else YEAR_FIRST
YEAR_FIRST = "year"
ORDERS: tuple[Order, ...] = (True, False, YEAR_FIRST)
_MONTH, _YEAR, _DECADE = 31, 365, 3652
_SEVERAL = 3
_DAYS_BEFORE_NAME, _DAYS_AFTER_NAME = 92, 31  # A name that gives only a month stands for its first day.
# The letters for day, month and year in English, German, French and the Romance languages.
_IN_NAMES: dict[Order, str] = {
    True: "(dd|tt|jj|gg)_?mm_?(yy|jj|aa)+",
    False: "mm_?dd_?(yy|aa)+",
    YEAR_FIRST: "(yy|jj|aa)_?mm_?(dd|tt)",
}


def order_named(column: str) -> Order | None:
    """The order that a column's name spells out, as that of `Date (MM/DD/YYYY)` does."""
    orders = [order for order, letters in _IN_NAMES.items() if re.search(f"(^|_){letters}($|_)", column)]
    return orders[0] if len(orders) == 1 else None


def only_swapped_fit(read: tuple[int, int], swapped: tuple[int, int], name_date: str) -> bool:
    """Whether only the `swapped` range of days leads up to the date in the file's name."""
    named = date.fromisoformat(name_date[:10])
    day = (named - date(1970, 1, 1)).days

    def leads_up(earliest: int, latest: int) -> bool:
        if earliest == latest:  # One date falls into a whole month too easily.
            return day - 1 <= earliest <= day
        return day - _MONTH <= earliest and latest <= day + (_MONTH if named.day == 1 else 0)

    return leads_up(*swapped) and not leads_up(*read)


class Times(NamedTuple):
    """How a column's timestamps run, when they are read in one order. Times are in microseconds."""

    steady: bool  # Whether they step over a midnight
    earliest: int
    least_clock: int  # The earliest time of any day

    @classmethod
    def of(cls, micros: Vector) -> Times:
        return cls(_steps_over_midnight(micros), int(micros.min()), int((micros % DAY_MICROS).min()))

    def with_more(self, later: Times) -> Times:
        earliest, least_clock = min(self.earliest, later.earliest), min(self.least_clock, later.least_clock)
        return Times(self.steady or later.steady, earliest, least_clock)

    @property
    def start_late(self) -> bool:
        """Whether the first day lacks hours that others have, unlike in a table of one whole day for each month."""
        return self.earliest % DAY_MICROS - self.least_clock >= DAY_MICROS // 8


def _steps_over_midnight(micros: Vector) -> bool:
    """Whether the times go into the next day in the short step that they have before and after, as a logger's do."""
    micros = micros[np.append(True, np.diff(micros) != 0)]  # Each channel may have a row of its own.
    steps = np.diff(micros)
    at = np.flatnonzero(np.diff(micros // DAY_MICROS)[1:-1]) + 1
    even = (steps[at] == steps[at - 1]) & (steps[at] == steps[at + 1])
    return bool((even & (np.abs(steps[at]) <= DAY_MICROS // 4)).any())


def _are_monthly(days: Vector) -> bool:
    """Whether the distinct days are a series of months or quarters that goes on into another year."""
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    steps = np.diff(months).astype(int)
    if len(days) <= _SEVERAL or np.ptp(days - months.astype("datetime64[D]").astype(int)):
        return False
    years = months.astype("datetime64[Y]")
    return bool(years[0] < years[-1] and steps.min() < 12 and (steps == steps.min()).mean() >= 0.9)


@dataclass(slots=True)
class Spread:
    """How the dates with two-digit years lie in time, when they are read in one order. Dates are days from 1970."""

    count: int
    earliest: int
    latest: int
    first: int
    last: int
    travel: int  # The days from each row to the next, added up
    some: set[int]  # A few of the distinct dates
    month_starts: bool  # Whether each is the first day of its month
    month_edges: bool  # Whether each is the first or the last

    @classmethod
    def of(cls, days: Vector) -> Spread:
        distinct = np.unique(days)
        starts = _starts_a_month(distinct)
        edges = starts | _starts_a_month(distinct + 1)
        ends = int(distinct[0]), int(distinct[-1]), int(days[0]), int(days[-1])
        travel, some = int(np.abs(np.diff(days)).sum()), set(distinct[:_SEVERAL].tolist())
        return cls(len(days), *ends, travel, some, bool(starts.all()), bool(edges.all()))

    def lies_within(self, first: int, last: int) -> bool:
        return first <= self.earliest and self.latest <= last

    def are_year_ends(self) -> bool:
        ends = (date(1970, 1, 1) + timedelta(day) for day in (*self.some, self.latest))
        return self.month_edges and all((end.month, end.day) == (12, 31) for end in ends)

    def extend(self, later: Spread) -> None:
        self.count += later.count
        self.earliest, self.latest = min(self.earliest, later.earliest), max(self.latest, later.latest)
        self.travel += abs(later.first - self.last) + later.travel
        self.last = later.last
        self.some = set(sorted(self.some | later.some)[:_SEVERAL])
        self.month_starts &= later.month_starts
        self.month_edges &= later.month_edges


def _starts_a_month(days: Vector) -> Vector:
    dates = days.astype("datetime64[D]")
    starts: Vector = dates == dates.astype("datetime64[M]")
    return starts


@dataclass(slots=True)
class OrderEvidence:
    """What a column shows about its order of day, month and year. It does not depend on where the batches end."""

    fits: list[frozenset[Order]] = field(default_factory=list)  # The orders that a cell allows, as they first appear
    spreads: dict[Order, Spread] = field(default_factory=dict)
    days: dict[Order, Vector] = field(default_factory=dict)  # Distinct, and whole only while day and month could swap
    times: dict[Order, Times] = field(default_factory=dict)  # As `days`, if it has times of day
    twins: dict[str, set[Order]] = field(default_factory=dict)  # The orders that give it another column's dates
    marks: set[str] = field(default_factory=set)  # What stands between the numbers
    like_codes: bool = False  # Whether some are spelt `20-11-45`, as sort codes and part numbers are too

    def extend(self, later: OrderEvidence) -> None:
        self.fits += [orders for orders in later.fits if orders not in self.fits]
        self.marks |= later.marks
        self.like_codes |= later.like_codes
        self.see_times(later.times)
        for order, days in later.days.items():
            self.days[order] = np.union1d(self.days.get(order, days), days)
        for order, spread in later.spreads.items():
            if order in self.spreads:
                self.spreads[order].extend(spread)
            else:
                self.spreads[order] = spread

    def see_times(self, later: dict[Order, Times]) -> None:
        for order, times in later.items():
            self.times[order] = self.times.get(order, times).with_more(times)

    def of_a_twin(self) -> Order | None:
        """The one order in which every date is the same as that of another column in its row."""
        orders = set().union(*self.twins.values()) & self.possible()
        return orders.pop() if len(orders) == 1 else None

    def possible(self) -> set[Order]:
        """The orders that are still possible. Where cells contradict each other, the earlier ones win."""
        orders = set(ORDERS)
        # One impossible date, such as 31/04/20, must not turn a column whose years plainly come last.
        if self._is_scattered(YEAR_FIRST, self._nearly_fitting()):
            orders.remove(YEAR_FIRST)
        for allowed in self.fits:
            orders = orders & allowed or orders
        if YEAR_FIRST in orders:
            orders -= {order for order in (True, False) if self._is_scattered(order, [YEAR_FIRST])}
        return orders

    def proven(self) -> Order | None:
        """The one order that is left, if there is one."""
        order, *others = self.possible()
        if others:
            return None
        spread = self.spreads.get(order)
        needs_several = order == YEAR_FIRST or self.like_codes
        return None if needs_several and spread and len(spread.some) < _SEVERAL else order

    def contradicts(self, order: Order) -> bool:
        """Whether the dates are scattered in that order, and not with the year at the other end."""
        rivals: list[Order] = [True, False] if order == YEAR_FIRST else [YEAR_FIRST]
        return self._is_scattered(order, [each for each in rivals if all(each in allowed for allowed in self.fits)])

    def may_swap(self) -> bool:
        """Whether every date could have its day and month the other way round."""
        return bool(self.fits) and all({True, False} <= orders for orders in self.fits)

    def is_swapped(self, order: Order, name_date: str) -> bool:
        """Whether the dates lead up to the date in the file's name only with their day and month swapped."""
        if order == YEAR_FIRST or not name_date or not self.may_swap():
            return False
        read, swapped = ((int(self.days[each][0]), int(self.days[each][-1])) for each in (order, not order))
        return only_swapped_fit(read, swapped, name_date)

    def of_a_series(self, name_date: str) -> Order | None:
        """The order in which the dates follow each other, or lead up to the date in the file's name."""
        if self.possible() != {True, False} or not self.may_swap():
            return None
        for order in (True, False):
            if _are_monthly(self.days[order]):
                return order
        steady = [order for order, times in self.times.items() if times.steady]
        if len(steady) == 1 and self.times[steady[0]].start_late:
            return steady[0]
        for order in (True, False):
            # The first days of some months are as ordinary as the first days of January.
            rival_is_likely = _starts_a_month(self.days[not order]).all()
            if not rival_is_likely and (steady == [order] or self.is_swapped(not order, name_date)):
                return order
        return None

    def spans_a_decade(self, order: Order) -> bool:
        spread = self.spreads.get(order)
        return spread is not None and spread.latest - spread.earliest >= _DECADE

    def near(self, name_date: str) -> Order | None:
        """The order that puts every date shortly before the date in the file's name, if the others are years off."""
        named = (date.fromisoformat(name_date[:10]) - date(1970, 1, 1)).days
        spreads = {order: self.spreads[order] for order in self.possible() if order in self.spreads}
        close = [order for order, each in spreads.items() if each.lies_within(named - _YEAR, named + _YEAR)]
        if len(close) == 1 and spreads[close[0]].lies_within(named - _DAYS_BEFORE_NAME, named + _DAYS_AFTER_NAME):
            return close[0]
        return None

    def _nearly_fitting(self) -> list[Order]:
        most = max((spread.count for spread in self.spreads.values()), default=0)
        return [order for order, spread in self.spreads.items() if spread.count >= 0.9 * most]

    def _is_scattered(self, order: Order, rivals: list[Order]) -> bool:
        """Whether this order strews over decades the dates that one of its rivals keeps close together.

        A series of month ends or year ends does span decades, and only looks close in the wrong order. Years come first
        in few countries, so that order needs the stronger case.
        """
        spread, year_first = self.spreads.get(order), order == YEAR_FIRST
        if not spread or not self.spans_a_decade(order):
            return False
        if (spread.month_starts or spread.are_year_ends()) if year_first else spread.month_edges:
            return False
        times = 3 if year_first else 10
        return any(spread.travel > times * self.spreads[each].travel for each in rivals if each in self.spreads)

"""The grammar of dates and times. `read_dates` defines it; `read_iso_dates` is a short cut that must agree.

The patterns are for shapes, in which every digit is a 9. The digits of all the cells of a shape are read by position.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forebay.buffers import Vector, present, shapes_of, spans
from forebay.schema.reading import Family, Reading, Sign, Style, in_order
from forebay.types import SCALARS

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_NAMES.split(), 1) for size in (3, 9)} | {"sept": 9}
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})\.?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th|\.)?"
_CLOCK = (
    r"(?P<hour>99?)(?::(?P<minute>99)(?::(?P<second>99)(?:[.,](?P<micro>9{1,6})(?P<finer>9{0,6}))?)?|(?=\s?[ap]))"
    r"(?:\s?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)| ?(?:utc|gmt)?(?P<sign>[-+])(?P<zone_hour>99)(?::?(?P<zone_minute>99))?)?"
_DATES = (
    r"(?P<year>9999)(?P<mark>[-/])(?P<month>99?)(?P=mark)(?P<day>99?)",
    r"(?P<year>9999)\.(?P<month>99)\.(?P<day>99)",
    r"(?P<year>9999)[年년] ?(?P<month>99?)[月월] ?(?P<day>99?)[日일]",
    rf"(?P<year>9999)(?P<mark>[-/ ]){_MONTH}(?P=mark)(?P<day>99?)",
    r"(?P<first>99?)(?P<mark>[-/]|\. ?)(?P<next>99?)(?P=mark)(?P<year>9999)",
    r"(?P<first>99?)(?P<mark>[-/])(?P<next>99?)(?P=mark)(?P<year>99)",
    r"(?P<first>99)(?P<mark>\.)(?P<next>99)\.(?P<year>99)",  # `1.2.10` is a version
    rf"{_WEEKDAY}{_DAY}(?P<mark>[-/ ]?){_MONTH},?(?P=mark)(?P<year>9999|99)",
    rf"{_WEEKDAY}{_MONTH}[-/ ] ?{_DAY}(?:, ?|[-/ ])(?P<year>9999|99)",
)
_LONGEST = 80
_DAY_MICROS = 86_400_000_000
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # 0001-01-01 and 9999-12-31
_PIVOT = 69  # As in POSIX: 68 is 2068, and 69 is 1969


@lru_cache(maxsize=1)
def _patterns() -> list[re.Pattern[str]]:
    dated = (rf"{date}(?:(?:t|,? +|:| at ){_CLOCK}{_ZONE})?" for date in _DATES)
    return [re.compile(pattern, re.IGNORECASE) for pattern in (*dated, _CLOCK)]


class _Shape(NamedTuple):
    family: Family
    digits: dict[str, range]  # The bytes of each numeric part
    words: dict[str, str]


@lru_cache(maxsize=4096)
def _shape(text: str) -> _Shape | None:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in _patterns())), None)
    if not found:
        return None
    words = {name: part.casefold() for name, part in found.groupdict().items() if part}
    if ("name" in words and words["name"] not in _MONTHS) or not words.keys() & {"year", "minute", "half"}:
        return None
    starts = {name: len(text[: found.start(name)].encode()) for name, part in words.items() if part.isdigit()}
    digits = {name: range(start, start + len(words[name])) for name, start in starts.items()}
    return _Shape("zoned" if "zone" in words else "local" if "year" in words else "time", digits, words)


def date_family(cell: str) -> Family | None:
    """The family that the shape of one cell belongs to."""
    shape = _shape(re.sub("[0-8]", "9", cell)) if len(cell) <= _LONGEST else None
    return shape.family if shape else None


class _Digits:
    """The numeric parts of cells that have one shape."""

    def __init__(self, shape: _Shape, data: Vector, starts: Vector) -> None:
        self.shape, self.data, self.starts = shape, data, starts

    def __getitem__(self, part: str) -> Vector:
        number = np.zeros(len(self.starts), np.int64)
        for position in self.shape.digits.get(part, ()):
            number *= 10
            number += self.data[position:].take(self.starts) & 15
        return number


def _clock(parts: _Digits) -> tuple[Vector, Vector]:
    """Microseconds from midnight UTC, and which cells are real times."""
    words = parts.shape.words
    hour, minute, second = parts["hour"], parts["minute"], parts["second"]
    real = (hour < 24) & (minute < 60) & (second < 60) & (parts["finer"] == 0)
    if "half" in words:
        real &= (hour >= 1) & (hour <= 12)
        hour = hour % 12 + (12 if words["half"] == "p" else 0)
    if "sign" in words:
        hours, minutes = parts["zone_hour"], parts["zone_minute"]
        real &= (hours < 24) & (minutes < 60)
        minute = minute + (hours * 60 + minutes) * (1 if words["sign"] == "-" else -1)
    micros = parts["micro"] * 10 ** (6 - len(words.get("micro", "")))
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + micros, real


@lru_cache(maxsize=1)
def _month_starts() -> Vector:
    """The first day of each month from the year 0, in days from 1970."""
    return (np.arange(12 * 10_000 + 1) - 12 * 1970).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)


def _days(year: Vector, month: Vector | int, day: Vector) -> tuple[Vector, Vector]:
    """Days from 1970, and which cells are real dates."""
    index = year * 12 + month - 1
    days = _month_starts().take(index, mode="clip") + day - 1
    real = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    return days, real & (days < _month_starts().take(index + 1, mode="clip"))


def _calendars(parts: _Digits) -> dict[Style, tuple[Vector, Vector]]:
    """The result of `_days` with the day first and with the month first."""
    words, year = parts.shape.words, parts["year"]
    if len(words["year"]) == 2:
        year += np.where(year < _PIVOT, 2000, 1900)
    if "first" in words:
        first, second = parts["first"], parts["next"]
        return {True: _days(year, second, first), False: _days(year, first, second)}
    month = _MONTHS[words["name"]] if "name" in words else parts["month"]
    return dict.fromkeys((True, False), _days(year, month, parts["day"]))


def _by_shape(cells: pa.Array) -> list[tuple[_Digits, Vector]]:
    data, offsets = spans(cells)
    texts, numbers = shapes_of(cells)
    numbers = numbers.astype(np.min_scalar_type(len(texts)))  # Narrow integers sort in linear time
    groups = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers, minlength=len(texts))))
    shapes = (_shape(text) if len(text) <= _LONGEST else None for text in texts)
    return [(_Digits(shape, data, offsets[rows]), rows) for shape, rows in zip(shapes, groups, strict=False) if shape]


def read_dates(cells: pa.Array, family: Family, day_first: Style) -> Reading:
    size, signs, styled = len(cells), Sign.NONE, False
    micros: dict[Style, Vector] = {order: np.zeros(size, np.int64) for order in (True, False)}
    fits: dict[Style, Vector] = {order: np.zeros(size, bool) for order in (True, False)}
    doubtful = np.zeros(size, bool)
    for parts, rows in _by_shape(cells):
        words = parts.shape.words
        if parts.shape.family != family:
            continue
        clock, real = _clock(parts) if "hour" in words else (0, True)
        calendars = _calendars(parts) if "year" in words else dict.fromkeys(fits, (0, True))
        for order, (days, dated) in calendars.items():
            micros[order][rows], fits[order][rows] = days * _DAY_MICROS + clock, dated & real
        if not (fits[True][rows] | fits[False][rows]).any():
            continue
        short = len(words.get("year", "")) == 2
        signs |= (Sign.CLOCK if "hour" in words else Sign.NONE) | (Sign.SHORT_YEAR if short else Sign.NONE)
        styled |= "first" in words
        if short and "first" in words and words["mark"] == "-":
            doubtful[rows] = True  # `31-03-04` may as well start with its year
    if day_first is None:
        values = np.where(fits[True], micros[True], micros[False])
        read = (fits[True] | fits[False]) & ~doubtful & ~(fits[True] & fits[False] & (micros[True] != micros[False]))
    else:
        values, read = micros[day_first], fits[day_first]
    in_range = (values >= _FIRST_DAY * _DAY_MICROS) & (values < (_LAST_DAY + 1) * _DAY_MICROS)
    read, filled = read & in_range, present(cells)
    if family == "local" and Sign.CLOCK not in signs:
        typed = pa.array((values // _DAY_MICROS).astype(np.int32), pa.date32(), mask=~read)
    else:
        typed = pa.array(
            values, SCALARS[{"local": "timestamp", "zoned": "timestamptz"}.get(family, "time")], mask=~read
        )
    proofs = in_order({order: fits[order] & ~fits[not order] & ~doubtful for order in fits})
    misfits = np.flatnonzero(filled & ~((fits[True] | fits[False]) & in_range))
    return Reading(family, typed, day_first, styled, proofs, np.flatnonzero(filled & ~read), misfits, signs=signs)


def read_iso_dates(cells: pa.Array, family: Family) -> Reading | None:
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
    numbers, unit = np.frombuffer(values.buffers()[1], f"i{arrow.byte_width}", len(values)), _DAY_MICROS if clock else 1
    if numbers.min() <= (_FIRST_DAY + 1) * unit or numbers.max() >= (_LAST_DAY + 1) * unit:
        return None
    return Reading(family, values, signs=Sign.CLOCK if clock else Sign.NONE)

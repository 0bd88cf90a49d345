"""What a cell's format makes of its number: a date, a time, a duration or a code. Other formats change no value."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np

from forebay.arrays.buffers import Vector
from forebay.formats.excel.sheets import Book, CellKind, Sheet

DAY = 86_400_000  # Milliseconds
_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]?|[\\_*].?|general|e[-+]|.', re.IGNORECASE | re.DOTALL)
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=|>=|<|>)(\d+)\]")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_LONGEST_DURATION = 366  # Days. A larger number that is shown as a time is a timestamp whose date is not shown
_LONGEST_UNIT = 20
_LEAP_DAY = 60  # The 29 February 1900 that Excel counts, though 1900 had none
_LAST_DAY = (date.max - date(1970, 1, 1)).days
# The formats that a file names by number alone. Those from 27 to 36 and from 50 on are East Asian and Thai.
_BUILT_IN = {
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), 34, 35, 36, *range(50, 59), *range(71, 75), 77, 81), "d"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80), "h"),
    **dict.fromkeys((46, 79), "[h]"),
}


@dataclass(frozen=True)
class NumberFormat:
    shows: Literal["number", "date", "time", "duration", "code"] = "number"
    # For a code: each section's condition, if any, and its layout, in which None is a digit
    layouts: tuple[tuple[tuple[str, int] | None, tuple[str | None, ...]], ...] = ()
    unit: str = ""  # The word that follows a number, as in `0.0" kg"`

    def padded(self, number: int) -> str:
        """The digits fill the layout from the right, and the first place takes any that are left over."""
        fitting = (layout for when, layout in self.layouts if not when or _COMPARISONS[when[0]](number, when[1]))
        layout = next(fitting, (None,))
        places = layout.count(None)
        digits = f"{number:0{places}}"
        spare = len(digits) - places + 1
        pieces = iter([digits[:spare], *digits[spare:]])
        return "".join(next(pieces) if part is None else part for part in layout)


PLAIN = NumberFormat()


def formats_of_styles(numbers: Sequence[int], custom: Mapping[int, str]) -> list[NumberFormat]:
    """The format of each cell style, from the number of its format and the formats that the workbook defines."""
    parsed = {number: parse_format(custom.get(number) or _BUILT_IN.get(number, "")) for number in set(numbers)}
    return [parsed[number] for number in numbers]


def parse_format(code: str) -> NumberFormat:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        sections.append([]) if token == ";" else sections[-1].append(token)
    signs = {token.lower() for token in sections[0]}
    if any(map(_ELAPSED.fullmatch, signs)):
        return NumberFormat("duration")
    # Some programs leave a unit unquoted, as in `0.0 days`. A date's format has digits only after its seconds.
    if not signs & {"#", "?"} and ("0" not in signs or "s.0" in "".join(sections[0]).lower()):
        if signs & {"d", "y"} or ("m" in signs and not signs & {"h", "s"}):
            return NumberFormat("date")
        if signs & {"h", "s"}:
            return NumberFormat("time")
    layouts = []
    for section in sections:
        if not (layout := _code_layout(section)):
            return NumberFormat(unit=_unit_of(sections[0]))
        condition = next(filter(None, map(_CONDITION.fullmatch, section)), None)
        layouts.append((condition and (condition[1], int(condition[2])), layout))
        if not condition:
            break
    return NumberFormat("code", tuple(layouts))


def _unit_of(section: list[str]) -> str:
    digits = [at for at, token in enumerate(section) if token.lower() in ("0", "#", "?", "general")]
    words = (token.strip('"\\') for token in section[max(digits, default=len(section)) :] if token[0] in '"\\')
    unit = "".join(words).strip()
    return unit[:_LONGEST_UNIT] if any(map(str.isalpha, unit)) else ""


def _code_layout(section: list[str]) -> tuple[str | None, ...]:
    """Two or more zeros, with perhaps a prefix and separators, as in `00000-0000`. Otherwise empty."""
    layout: list[str | None] = []
    for token in section:
        if token in ("#", "?", ".", ",", "%", "/") or token.lower() in ("e+", "e-"):
            return ()
        if token[0] not in "[_*":
            layout.append(None if token == "0" else token.strip('"').removeprefix("\\"))
    while layout and layout[-1] is not None and not layout[-1].strip():
        layout.pop()
    # What follows the digits is a unit, so the number is a quantity.
    return tuple(layout) if layout.count(None) > 1 and layout[-1] is None else ()


def apply_formats(cells: Vector, styles: Vector, formats: Sequence[NumberFormat], sheet: Sheet) -> None:
    """Give each number in `cells` the kind that the format of its style calls for."""
    numbers = cells["kind"] == CellKind.NUMBER
    by_format: dict[NumberFormat, list[int]] = {}
    for style in np.unique(styles[numbers]).tolist():
        if 0 <= style < len(formats) and formats[style] != PLAIN:
            by_format.setdefault(formats[style], []).append(style)
    for each, its_styles in by_format.items():
        chosen = np.flatnonzero(numbers & np.isin(styles, its_styles) & np.isfinite(cells["value"]))
        if each.shows == "code":
            _make_codes(cells, chosen, each, sheet.book)
        elif each.unit:
            columns, firsts = np.unique(cells["column"][chosen], return_index=True)
            for column, row in zip(columns.tolist(), cells["row"][chosen[firsts]].tolist(), strict=True):
                sheet.units.setdefault(column, {}).setdefault(each.unit, row + 1)
        else:
            _make_times(cells, chosen, each, sheet.book)


def _make_codes(cells: Vector, chosen: Vector, number_format: NumberFormat, book: Book) -> None:
    """A negative number or a fraction is no code, and padding would hide part of it."""
    values = cells["value"][chosen]
    whole = (values >= 0) & (values < 2**53) & (values == np.floor(values))
    numbers = values[whole].astype(np.int64).tolist()
    texts = [text for number in numbers for text in (number_format.padded(number), str(number))]
    _set(cells, chosen[whole], CellKind.CODE, book.strings.add(texts)[::2])


def _make_times(cells: Vector, chosen: Vector, number_format: NumberFormat, book: Book) -> None:
    serials = cells["value"][chosen]
    epoch = 24_107 if book.from_1904 else np.where(serials < _LEAP_DAY, 25_568, 25_569)  # The serial of 1970-01-01
    length = np.rint(np.clip(serials, -1e7, 1e7) * DAY)
    moment = length - np.multiply(epoch, DAY, dtype=np.float64)
    under_a_day = (length >= 0) & (length < DAY)
    if number_format.shows == "date":
        # Day 0 of the 1900 system is "0 January". With a fraction, it is how a time without a date is stored.
        time = under_a_day & (length > 0) & (not book.from_1904)
        duration = np.zeros_like(time)
    else:
        time = under_a_day & (number_format.shows == "time")
        longest = _LONGEST_DURATION if number_format.shows == "time" else 1e7
        duration = ~time & (np.abs(serials) < longest)
    leap_day = (length // DAY == _LEAP_DAY) & (not book.from_1904)
    on_calendar = (serials >= (0 if book.from_1904 else 1)) & (moment // DAY <= _LAST_DAY) & ~leap_day
    dated, lost = ~time & ~duration & on_calendar, ~time & ~duration & ~on_calendar
    if (zero := lost & (serials == 0)).any():  # It is what a formula makes of an empty cell, and is a placeholder.
        _set(cells, chosen[zero], CellKind.TEXT, book.strings.add(["1900-01-00"] * int(zero.sum())))
        lost &= ~zero
    _set(cells, chosen[time], CellKind.TIME, length[time])
    _set(cells, chosen[dated], np.where(moment[dated] % DAY, CellKind.TIMESTAMP, CellKind.DATE), moment[dated])
    _set(cells, chosen[duration], CellKind.TEXT, book.strings.add(list(map(duration_text, length[duration].tolist()))))
    texts = [_no_date_text(serial, leap) for serial, leap in zip(serials[lost], leap_day[lost], strict=True)]
    _set(cells, chosen[lost], CellKind.NO_DATE, book.strings.add(texts))


def _set(cells: Vector, chosen: Vector, kind: CellKind | Vector, values: Vector) -> None:
    cells["kind"][chosen], cells["value"][chosen] = kind, values


def duration_text(milliseconds: float) -> str:
    hours, rest = divmod(timedelta(milliseconds=abs(milliseconds)), timedelta(hours=1))
    return f"{'-' * (milliseconds < 0)}{hours:02}{str(rest)[1:]}"


def _no_date_text(serial: float, leap_day: bool) -> str:
    """What Excel shows for its leap day. It shows no date for the others, so they stay the number that is stored."""
    if not leap_day:
        return f"{serial:.15g}"
    time = round(serial * DAY) % DAY
    return f"1900-02-29 {duration_text(time)}" if time else "1900-02-29"

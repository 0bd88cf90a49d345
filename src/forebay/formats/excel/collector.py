"""Gathers cells one at a time, for the readers that cannot make whole arrays of them."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta

import numpy as np

from forebay.formats.excel.number_formats import DAY, NumberFormat, apply_formats
from forebay.formats.excel.sheets import CELL, CellKind, Sheet

ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}  # By code
OTHER_ERROR = "#ERROR!"
Value = tuple[CellKind, float | str]
_AT_ONCE = 50_000


class Collector:
    """Gathers the cells of one sheet. Call `flush` after the last."""

    def __init__(self, sheet: Sheet, formats: Sequence[NumberFormat]) -> None:
        self._sheet, self._formats = sheet, formats
        self._cells: list[tuple[int, int, int, float]] = []
        self._styles: list[int] = []
        self._texts: list[str] = []
        self._text_size = 0

    def add(self, row: int, column: int, kind: CellKind, value: float | str, style: int = 0) -> None:
        """For the kinds that are strings, `value` is the string, or its position among the workbook's."""
        if isinstance(value, str):
            self._texts.append(value)
            self._text_size += len(value)
            value = -len(self._texts)  # Its position is not known before `flush`
        self._cells.append((row, column, kind, value))
        self._styles.append(style)
        if len(self._cells) + self._text_size // 100 >= _AT_ONCE:
            self.flush()

    def flush(self) -> None:
        cells, book = np.array(self._cells, CELL), self._sheet.book
        own = (cells["kind"] >= CellKind.TEXT) & (cells["value"] < 0)
        cells["value"][own] = book.strings.add(self._texts)
        apply_formats(cells, np.array(self._styles, np.int64), self._formats, self._sheet)
        self._sheet.add(cells)
        self._cells, self._styles, self._texts, self._text_size = [], [], [], 0


def written_number(text: str) -> Value:
    """A number as XML spells it. Anything else stays text."""
    try:
        number = float(text)
    except ValueError:
        return CellKind.TEXT, text
    if abs(number) >= 2**53 and text.removeprefix("-").isdecimal():
        return CellKind.DIGITS, text
    return (CellKind.TEXT, text) if "_" in text else (CellKind.NUMBER, number)


def written_date(text: str) -> Value:
    """An ISO date or time. One with an offset stays text, which the table's contract then reads."""
    try:
        moment = datetime.fromisoformat(text) if "-" in text else datetime.combine(date.min, time.fromisoformat(text))
    except ValueError:
        return CellKind.TEXT, text
    # Microseconds are meant, but Excel writes the noise of its floating point with many more digits.
    if moment.tzinfo or (moment.microsecond % 1000 and len(text.partition(".")[2]) <= 9):
        return CellKind.TEXT, text
    milliseconds = round((moment - datetime(1970, 1, 1)) / timedelta(milliseconds=1))
    if "-" not in text:
        return CellKind.TIME, milliseconds % DAY
    return CellKind.TIMESTAMP if milliseconds % DAY else CellKind.DATE, milliseconds

"""The type that a sheet gives each column. Where it gives none, the column is cells, and the contract decides."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, empty_as_null, flags, matches, only, present
from forebay.arrays.placeholders import bare
from forebay.formats.dash_legend import DASHES
from forebay.formats.excel.cells import as_text
from forebay.formats.excel.number_formats import DAY
from forebay.formats.excel.sheets import CellKind, Strings
from forebay.formats.values import exact_numbers, own_field
from forebay.model.options import FormatOptions
from forebay.model.types import text_field
from forebay.text.wording import counted

_PLAIN_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
_DECIMAL_COMMA = "-?[0-9]+(?:[. \u00a0][0-9]{3})*,[0-9]{2}"
_QUOTED = 40  # Characters of a cell in a note
_NUMBERS = {CellKind.NUMBER, CellKind.DIGITS}


class SheetColumn:
    """One column of a sheet. Show it every cell with `look`, and only then `convert` them."""

    def __init__(self, name: str, strings: Strings, options: FormatOptions) -> None:
        self.name, self._strings, self._options = name, strings, options
        self.kinds: set[CellKind] = set()
        self.verbatim = False  # Whether it is text, whatever its cells are
        self.dash_is_zero = False  # By the sheet's legend
        self._has_fractions = False
        self._has_zero_dashes = False
        self._like_thousands = False  # Whether it has a number such as 1.234
        self._first_word = ""  # The first text that is neither a plain number nor a way to write NULL, and its line
        self._has_commas = False  # Whether its first texts are numbers such as `12,50`
        self._placeholders, self._first_placeholder = 0, ""
        self._unpadded = False
        self._first_no_date: int | None = None

    @property
    def is_blank(self) -> bool:
        return self.kinds <= {CellKind.SPACE}

    def look(self, cells: Vector, lines: Vector) -> None:
        kinds = cells["kind"]
        here = set(map(CellKind, np.flatnonzero(np.bincount(kinds)).tolist())) - {CellKind.EMPTY}
        self.kinds |= here
        if CellKind.NUMBER in here:
            numbers = cells["value"][kinds == CellKind.NUMBER]
            self._has_fractions |= not (numbers == np.floor(numbers)).all()
            self._like_thousands |= self._has_fractions and _any_like_thousands(numbers)
        if not self._first_word and here - _NUMBERS:
            self._look_at_text(as_text(cells[kinds != CellKind.NUMBER], self._strings), lines[kinds != CellKind.NUMBER])
        if CellKind.NO_DATE in here and self._first_no_date is None:
            self._first_no_date = int(lines[kinds == CellKind.NO_DATE][0])

    def _look_at_text(self, text: pa.Array, lines: Vector) -> None:
        def first(rows: Vector) -> str:
            return f'"{text[rows[0]].as_py()[:_QUOTED]}" on line {lines[rows[0]]}' if len(rows) else ""

        zeroed = self._with_zeros(text)
        self._has_zero_dashes |= not zeroed.equals(text)
        values, placeholders = bare(zeroed, self._options)
        words = np.flatnonzero(present(values) > matches(values, _PLAIN_NUMBER))
        self._first_word = first(words)
        self._has_commas = bool(len(words) and matches(values.take(words), _DECIMAL_COMMA).all())
        self._first_placeholder = self._first_placeholder or first(placeholders)
        self._placeholders += len(placeholders)

    def _with_zeros(self, text: pa.Array) -> pa.Array:
        if not self.dash_is_zero or self._options.nulls is not None:
            return text
        return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), pa.array(list(DASHES))), "0", text)

    def unpad(self) -> list[str]:
        """From now on, give a padded number as the number that it is. Returns a note if there are any."""
        if CellKind.CODE not in self.kinds:
            return []
        self.kinds, self._unpadded = self.kinds - {CellKind.CODE} | {CellKind.DIGITS}, True
        return [f'Column "{self.name}" is a number in the table, so the zeros that its format shows are not stored.']

    def convert(self, cells: Vector) -> tuple[pa.Field, pa.Array]:
        if self.verbatim:
            return self._as_written(as_text(cells, self._strings))
        if self._unpadded:
            cells = cells.copy()
            cells["value"] += cells["kind"] == CellKind.CODE
        kinds = self.kinds - {CellKind.SPACE, CellKind.UNCALCULATED}  # A row with such a formula is never loaded.
        if (typed := _times_and_truths(kinds, cells)) is not None:
            return pa.field(self.name, typed.type), typed
        text = as_text(cells, self._strings)
        if kinds & {CellKind.CODE, CellKind.NO_DATE}:
            return self._as_written(text)
        if self._has_commas:  # The stored numbers are spelt as the text is, so that the column has one mark.
            text = pc.if_else(cells["kind"] == CellKind.NUMBER, pc.replace_substring(text, ".", ","), text)
        if not kinds & _NUMBERS or self._has_commas:
            return pa.field(self.name, pa.string()), text
        if kinds <= _NUMBERS and CellKind.SPACE not in self.kinds:
            return self._as_numbers(empty_as_null(text))
        # As cells, fractions would be read by the decimal mark of the file's text, which may be a comma.
        if self._has_fractions and not self._first_word:
            return self._as_numbers(bare(self._with_zeros(text), self._options)[0])
        return self._as_written(text) if self._like_thousands else (pa.field(self.name, pa.string()), text)

    def _as_numbers(self, text: pa.Array) -> tuple[pa.Field, pa.Array]:
        numbers = exact_numbers(text)
        return own_field(self.name, numbers.type), numbers

    def _as_written(self, text: pa.Array) -> tuple[pa.Field, pa.Array]:
        nulls = pa.array(["", *(self._options.nulls or ())])
        return text_field(self.name), only(text, ~flags(pc.is_in(text, nulls)))

    def notes(self) -> list[str]:
        if self._first_no_date is not None:
            what = f"line {self._first_no_date} is formatted as a date, but is not a real one"
            return [f'Column "{self.name}" is read as text: {what}. Such a cell keeps its number, or is 1900-02-29.']
        if CellKind.CODE in self.kinds:
            return []
        if self._like_thousands and self._first_word and not self._has_commas:
            return [f'Column "{self.name}" is read as text: it has {self._first_word} among numbers.']
        if not self._has_fractions or self._first_word:
            return []
        notes = [f'Column "{self.name}" has 0 for a dash, as the legend says.'] if self._has_zero_dashes else []
        if self._placeholders:
            count = counted(self._placeholders, "placeholder")
            notes.append(f'Column "{self.name}" has NULL for {count}, starting with {self._first_placeholder}.')
        return notes


def _any_like_thousands(numbers: Vector) -> bool:
    """Whether any has up to three digits before its point and exactly three after it."""
    thousandths = np.abs(numbers[(np.abs(numbers) >= 1) & (np.abs(numbers) < 1000)]) * 1000
    nearest = np.rint(thousandths)
    return bool(((np.abs(thousandths - nearest) < 1e-6) & (nearest % 10 != 0)).any())


def _times_and_truths(kinds: set[CellKind], cells: Vector) -> pa.Array | None:
    absent = (cells["kind"] == CellKind.EMPTY) | (cells["kind"] == CellKind.SPACE)
    if kinds == {CellKind.DATE}:
        return pa.array((cells["value"] // DAY).astype(np.int32), pa.date32(), mask=absent)
    if kinds and kinds <= {CellKind.DATE, CellKind.TIMESTAMP}:
        return pa.array(cells["value"].astype(np.int64) * 1000, pa.timestamp("us"), mask=absent)
    if kinds == {CellKind.TIME}:
        return pa.array(cells["value"].astype(np.int64) * 1000, pa.time64("us"), mask=absent)
    return pa.array(cells["value"] != 0, mask=absent) if kinds == {CellKind.BOOLEAN} else None

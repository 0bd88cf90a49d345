"""What a file has shown of one column so far, and the type that follows from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa

from forebay.model import Column
from forebay.numerals import MAX_DIGITS, room
from forebay.schema.digits import decimal_for, has_room
from forebay.schema.grammars import Given
from forebay.schema.holding import quoted, texts_at
from forebay.schema.nested import is_exact, merged, storable
from forebay.schema.reading import EITHER, Family, Reading, Sign, Style, Way, family_of
from forebay.types import from_arrow, to_arrow

_STRUCTURED = ("nested", "json")
_STYLE_KEYS = {"number": "decimal", "local": "day_first", "zoned": "day_first"}
_PLURALS = {
    "number": "numbers",
    "boolean": "booleans",
    "local": "dates",
    "zoned": "timestamps with an offset",
    "time": "times",
}


@dataclass(slots=True)
class Extent:
    """What the values need of a type, when read in one style."""

    whole: int = 0
    scale: int = 0
    bits: int = 0
    signs: Sign = Sign.NONE
    unread: str | None = None  # The first cell that has no reading

    def add(self, reading: Reading) -> None:
        self.whole, self.scale = max(self.whole, reading.whole), max(self.scale, reading.scale)
        self.bits, self.signs = max(self.bits, reading.bits), self.signs | reading.signs


class Tally:
    """An open column takes whatever type its values need. A fixed one keeps its type, and any other may widen."""

    def __init__(self, before: Column, fixed: bool) -> None:
        self.before, self.fixed, self.open = before, fixed, before.empty and not fixed
        self.arrow = to_arrow(before.type)
        self.family: Family | None = None if self.open else family_of(self.arrow)
        self.type = before.type
        self.style: Style = None
        self.styled = False
        self.proofs: list[Style] = []
        self.extent = Extent()
        self.filled = False  # Whether it has had a value
        self.inexact = False  # Whether a number would not survive as a double
        self._nested = pa.null() if self.open else self.arrow
        self._own_types: set[pa.DataType] = set()
        self._fitting = 0
        self._stray: str | None = None

    @property
    def way(self) -> Way:
        return Way(self.family, self.style, self.inexact or (not self.open and is_exact(self.arrow)))

    @property
    def style_key(self) -> str | None:
        return _STYLE_KEYS.get(self.family or "")

    @property
    def known_style(self) -> Style:
        style: Style = self.before.formats.get(self.style_key or "")
        return style

    def meet(self, column: Given, reading: Reading) -> None:
        """Settle the family that this batch is to be read in."""
        array = column.array
        if array.null_count == len(array):
            return
        self.filled = True
        own = None if column.cells else family_of(array.type)
        if self.open and self.family is None:
            self.family = own or reading.family
        elif own != self.family and self.family == "nested" and not self.fixed:
            self.family = "json"
        elif self.open and own and own != self.family:
            self.family = "json" if own in _STRUCTURED or self.family in _STRUCTURED else "text"
        if self.open:
            self._own_types.add(array.type)
        if own == self.family == "nested" and not self.fixed:
            self._nested = merged(self._nested, array.type)
            self.family = family_of(self._nested)

    def witness(self, column: Given, reading: Reading, lines: pa.Array) -> None:
        """Take in what holds in every style."""
        self.proofs += [style for style in reading.proofs if style not in self.proofs]
        if not self.open or self.family not in _PLURALS:
            return
        self._fitting += len(reading.values) - reading.values.null_count + len(reading.unread) - len(reading.misfits)
        if strays := len(reading.misfits):
            if self._fitting >= 2 * strays and strays <= 1 + self._fitting // 100 and not len(reading.codes):
                (value,), line = texts_at(column.array, reading.misfits[:1]), lines[reading.misfits[0]].as_py()
                self._stray = f"line {line} has {quoted(value)} among {_PLURALS[self.family]}"
            self.family = "text"

    def restyle(self, style: Style) -> bool:
        """Returns whether what was read so far has to be read again."""
        spoilt = self.styled and style != self.style
        self.style = style
        if spoilt:
            self.extent = Extent()
        return spoilt

    def add(self, column: Given, reading: Reading) -> None:
        self.styled |= reading.styled
        self.extent.add(reading)
        if len(reading.unread) and self.extent.unread is None:
            (self.extent.unread,) = texts_at(column.array, reading.unread[:1])

    def decide(self) -> bool:
        """Choose the type. Returns whether values that are held in the last one can follow without being read again."""
        old, self.type = self.type, self._choose()
        if old == self.type:
            return True
        held, wanted, extent = to_arrow(old), to_arrow(self.type), self.extent
        if is_exact(held) and is_exact(wanted):
            return has_room(wanted, extent.whole, extent.scale, extent.bits)
        if pa.types.is_nested(held):
            return "json" not in old + self.type
        return (old, self.type) == ("date", "timestamp")

    def _choose(self) -> str:
        if self.fixed:
            return self.before.type
        if self.family is None or (self.open and self.extent.unread is not None and self.family in _PLURALS):
            return "text"
        if self.family == "number":
            return self._new_number_type() if self.open else self._wider_number_type()
        if self.family == "local":
            return "timestamp" if Sign.CLOCK in self.extent.signs or self.before.type == "timestamp" else "date"
        if self.family == "nested":
            return from_arrow(storable(self._nested))
        return "timestamptz" if self.family == "zoned" else self.family

    def _new_number_type(self) -> str:
        extent, signs = self.extent, self.extent.signs
        if len(self._own_types) == 1 and (own := next(iter(self._own_types))) != pa.string():
            return from_arrow(own)
        too_long = Sign.HUGE in signs or extent.whole + extent.scale > MAX_DIGITS
        if (too_long or Sign.EXPONENT in signs) and not self.inexact:
            return "double"
        if too_long or Sign.NOT_FINITE in signs:
            return "text"
        if extent.scale or Sign.EXPONENT in signs or (extent.bits > 64 and pa.string() not in self._own_types):
            return decimal_for(extent.whole, extent.scale)
        return "text" if extent.bits > 64 or Sign.SPACED in signs else "bigint"

    def _wider_number_type(self) -> str:
        arrow, extent = self.arrow, self.extent
        if pa.types.is_integer(arrow) and Sign.CODE in extent.signs:
            return "text"
        if not is_exact(arrow) or has_room(arrow, extent.whole, extent.scale, extent.bits):
            return self.before.type
        if pa.types.is_integer(arrow) and has_room(pa.int64(), extent.whole, extent.scale, extent.bits):
            return "bigint"
        whole, scale = room(arrow)
        return decimal_for(extent.whole, min(max(scale, extent.scale), MAX_DIGITS - whole), whole)

    def column(self) -> Column:
        """The column of the resulting contract."""
        before, formats, key = self.before, self.before.formats, self.style_key
        if self.type == "text":
            formats = {name: value for name, value in formats.items() if name != key}
        elif key and self.styled and (style := self._style_to_keep()) is not None:
            formats = formats | {key: style}
        empty = before.empty and not self.filled
        if (self.type, empty, formats) == (before.type, before.empty, before.formats):
            return before
        return replace(before, type=self.type, empty=empty, formats=formats)

    def _style_to_keep(self) -> Style:
        if self.family != "number":
            return self.style
        mark = self.style or ("." if self.extent.scale else None)
        return mark if self.known_style in (None, mark) else EITHER

    def notes(self, guessed: bool) -> list[str]:
        """`guessed` is whether the style was left to the file."""
        told, signs = f'Column "{self.before.name}"', self.extent.signs
        if self.open and self.type == "text":
            return [f"{told} is text, because {cause}" for cause in filter(None, [self._why_text()])]
        notes = []
        if guessed and self.family == "number" and self.styled and self.style != (self.known_style or "."):
            marks = {",": "a decimal comma", ".": "a decimal point"}
            if self.style in marks:
                notes.append(f"{told} was read with {marks[str(self.style)]}. Set `decimal` if that is wrong.")
        if self.open and self.family == "number":
            notes += [f"{told} {doubt}" for doubt in self._doubts()]
        if self.open and Sign.SHORT_YEAR in signs:
            notes.append(f"{told} has two-digit years, which were read as 1969 to 2068.")
        return notes

    def _doubts(self) -> Iterator[str]:
        """How a new column's numbers were read, where the sender may have meant something else."""
        otherwise = "If that is wrong, declare it as `text` in `schema.columns`."
        if self.styled and self.style is None and self.extent.scale:
            yield "was read with a decimal point, as in 1.250. If that is a thousands mark, set `decimal` to `,`."
        if Sign.BRACKETS in self.extent.signs:
            yield f"has numbers in brackets, which were read as negative. {otherwise}"
        if Sign.EXPONENT in self.extent.signs and pa.string() in self._own_types:
            yield f"has values such as 12E3, which were read as numbers with an exponent. {otherwise}"

    def _why_text(self) -> str | None:
        declare = "Declare its type in `schema.columns` to have such rows rejected, or list the value in `nulls`."
        if self.family == "text":
            return f"{self._stray}. {declare}" if self._stray else None
        if self.extent.unread is None:
            signs = self.extent.signs
            if Sign.NOT_FINITE in signs and (self.extent.whole or self.extent.scale) and not self.inexact:
                return "it has NaN or infinity among exact numbers. Declare it as `double`, or list those in `nulls`."
            if self.inexact:
                return "neither a double nor a decimal of 38 digits holds all of its numbers unchanged."
            return "its digits have spaces. Set `thousands` if they are numbers." if Sign.SPACED in signs else None
        value = quoted(self.extent.unread)
        if self.family == "number":
            if self.style in (".", ",") or self.extent.unread.count(".") > 1:
                return f'{value} is not a number with the decimal mark "{self.style or "."}".'
            return f"{value} may have a decimal mark or a thousands mark. Set `decimal` to `.` or `,`."
        if self.style is None:
            return f"{value} may have the day or the month first. Say which with --day-first or --month-first."
        return f"{value} does not have the {'day' if self.style else 'month'} first, as the column's dates must."

"""What a file has shown of one column so far, and the type that follows from it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from forebay.arrays.buffers import Vector
from forebay.arrays.numerals import MAX_DIGITS, room
from forebay.model import Column
from forebay.model.types import from_arrow, to_arrow
from forebay.schema.amounts import BACKSLASH
from forebay.schema.casting import FINER_THAN_MICROSECONDS, quoted, texts_at, why_unread
from forebay.schema.codes import Twins
from forebay.schema.date_orders import YEAR_FIRST, OrderEvidence
from forebay.schema.declarations import declaration_of
from forebay.schema.digits import decimal_for, has_room
from forebay.schema.grammars import Given
from forebay.schema.look_alikes import fields_of_zoned_dates, why_look_alikes
from forebay.schema.nested import is_exact, merged, storable
from forebay.schema.numbers import are_addresses
from forebay.schema.personal import kind_named
from forebay.schema.quoted_leaves import QuotedLeaves
from forebay.schema.quoted_values import QuotedNumbers
from forebay.schema.reading import EITHER, Clues, ColumnReading, Family, Sign, Style, Way, family_of
from forebay.schema.units import KEYS, Units

_CENTS = 2
_DIGITS_OF_A_PHONE = 7
_PLACES_OF_AN_ID = 5  # With more, the point of an `id` joins two numbers. With fewer, a program wrote 12 as 12.0
_LONG_IDENTIFIER = re.compile(
    r"(?:.*_)?(?:(?:account|acct|card|customer|invoice|order|phone|policy|reference|serial|tracking|transaction)"
    r"_?(?:number|num|no|nr)|barcode|ean|gtin|iban|imei|isbn|kontonummer|sku|upc)|account"
)
_WITH_YEN_OR_WON = ("cp932", "shift_jis", "euc_jp", "euc_jis_2004", "cp949", "euc_kr")
_STRUCTURED = ("nested", "json")
_STYLE_KEYS = {"number": "decimal", "local": "day_first", "zoned": "day_first"}
_PLURALS = {
    "number": "numbers",
    "boolean": "booleans",
    "local": "dates",
    "zoned": "timestamps with an offset",
    "time": "times",
}


class Cell(NamedTuple):
    line: int
    value: str


@dataclass(slots=True)
class Extent:
    """What the values need of a type, when read in one style."""

    whole: int = 0
    scale: int = 0
    bits: int = 0
    signs: Sign = Sign.NONE
    unread: str | None = None  # Why the first cell that has no reading has none

    def add(self, reading: ColumnReading) -> None:
        self.whole, self.scale = max(self.whole, reading.whole), max(self.scale, reading.scale)
        self.bits, self.signs = max(self.bits, reading.bits), self.signs | reading.signs


class ColumnEvidence:
    """What one column's values have shown so far.

    An open column takes whatever type its values need. A fixed one keeps its type, and any other may widen.
    """

    def __init__(self, before: Column, fixed: bool, declared: bool, dialect: Mapping[str, Any]) -> None:
        self.before, self.fixed, self.open = before, fixed, before.empty and not fixed
        self.arrow = to_arrow(before.type)
        self.family: Family | None = None if self.open else family_of(self.arrow)
        self.type = before.type
        self.style: Style = None
        self.styled = False
        self.proofs: list[Style] = []
        self.declaration = declaration_of(before, declared, dialect.get("type") == "xml")
        self.clues, self.orders = Clues(), OrderEvidence()
        self.units, self.twins = Units(before.formats, self.open, declared), Twins()
        self._quoted = QuotedNumbers()
        self._has_yen = dialect.get("encoding") in _WITH_YEN_OR_WON
        self.extent = Extent()
        self.placeholders = 0
        self.first_placeholder: Cell | None = None
        self.stray: str | None = None  # How a few cells made text of a column that has a type otherwise
        self.zoned_fields: list[str] = []  # Those inside it that are text, because their dates have a zone
        self.filled = False  # Whether it has had a value
        self.has_gaps = False  # Whether it has had an empty cell
        self.skipped_blanks = False  # Whether cells of spaces were taken for NULL before that
        self.has_addresses = False  # Whether what looked like numbers are IP addresses
        self.inexact = False  # Whether a number would not survive as a double
        self._nested = pa.null() if self.open else self.arrow
        self.leaves = QuotedLeaves(before.name, self._nested)
        self._own_types: set[pa.DataType] = set()
        self._fitting = 0

    @property
    def way(self) -> Way:
        exact = self.inexact or (not self.open and is_exact(self.arrow))
        exponents = self.declaration.stated or not (self.open or pa.types.is_integer(self.arrow))
        return Way(self.family, self.style, exact, exponents, self.declaration, not self.open)

    @property
    def style_key(self) -> str | None:
        return _STYLE_KEYS.get(self.family or "")

    @property
    def known_style(self) -> Style:
        if self.style_key == "day_first" and self.before.formats.get("year_first"):
            return YEAR_FIRST
        style: Style = self.before.formats.get(self.style_key or "")
        return style

    def meet(self, column: Given, reading: ColumnReading) -> None:
        """Settle the family that this batch is to be read in."""
        array = column.array
        self.has_gaps |= array.null_count > 0
        if array.null_count == len(array):
            return
        own = None if column.cells or self._reads_as_cells(column) else family_of(array.type)
        if self.open and (column.wrapped or (own and self.family is None and self.filled)):
            self.family = "text"  # The second case is a typed value after words such as "NA".
        self.filled = True
        if self.open and self.family is None:
            self.family = own or reading.family
            if self.family == "text":
                self.stray = why_look_alikes(array, self.declaration.in_xml)
            elif self.family == "nested":
                self.zoned_fields = list(fields_of_zoned_dates(array, self.before.name))
        elif own != self.family and self.family == "nested" and not self.fixed:
            self.family = "json"
        elif self.open and own and own != self.family:
            self.family = "json" if own in _STRUCTURED or self.family in _STRUCTURED else "text"
        if self.open:
            self._own_types.add(array.type)
        if own == self.family == "nested" and not self.fixed:
            self._nested = merged(self._nested, array.type, to_text=column.inferred)
            self.family = family_of(self._nested)

    def _reads_as_cells(self, column: Given) -> bool:
        """Whether these are JSON strings that may yet be typed. Among true numbers, that takes a quantity's name."""
        if not (column.strings and self.open):
            return False
        if self.family == "number":
            return column.meaning == "quantity" or self._own_types == {pa.string()}
        return self.family in (None, "local", "zoned")

    def witness(self, column: Given, reading: ColumnReading, lines: pa.Array) -> None:
        """Take in what holds in every style."""
        self.proofs += [style for style in reading.proofs if style not in self.proofs]
        if reading.clues:
            self.clues = self.clues.with_more(reading.clues)
        if reading.orders:
            self.orders.extend(reading.orders)
        if len(reading.placeholders):
            self.placeholders += len(reading.placeholders)
            self.first_placeholder = self.first_placeholder or _first_cell(column, reading.placeholders, lines)
        self.units.see(reading)
        if not self.open or self.family not in _PLURALS:
            return
        if self.family == "number" and column.cells:
            self.twins.see(column.array, reading)
        elif self.family == "number" and column.strings and column.meaning != "quantity":
            self._quoted.see(column.array)
        self._fitting += len(reading.values) - reading.values.null_count + len(reading.unread) - len(reading.misfits)
        if len(reading.misfits):
            self.stray, self.family = self._stray_in(column, reading, lines), "text"

    def _stray_in(self, column: Given, reading: ColumnReading, lines: pa.Array) -> str | None:
        """Nothing needs saying about a column that is plainly text, or that has zero-padded codes."""
        line, value = _first_cell(column, reading.misfits, lines)
        if Sign.EXPONENT_CODE in reading.signs and len(reading.codes) == len(reading.misfits):
            return f"{quoted(value)} may be a code. If it is a number, declare its type in `schema.columns`."
        if self.family in ("local", "zoned") and FINER_THAN_MICROSECONDS.search(value):
            return f"{quoted(value)} on line {line} is finer than the microseconds that a timestamp holds."
        if not len(reading.codes) and (cause := why_look_alikes(column.array, self.declaration.in_xml)):
            return cause
        if len(reading.codes) or self._fitting < 2 * len(reading.misfits):
            return None
        return (
            f"line {line} has {quoted(value)} among {_PLURALS[self.family or '']}. Declare its type in "
            "`schema.columns` to have such rows rejected, or list the value in `nulls`."
        )

    def start_again(self) -> None:
        self.placeholders, self.first_placeholder = 0, None

    def restyle(self, style: Style) -> bool:
        """Returns whether what was read so far has to be read again."""
        spoilt = self.styled and style != self.style
        self.style = style
        if spoilt:
            self.extent = Extent()
        return spoilt

    def add(self, column: Given, reading: ColumnReading) -> None:
        self.styled |= reading.styled
        self.extent.add(reading)
        if self.family == "number":
            self.units.see_values(reading)
        if self.open and len(reading.unread) and self.extent.unread is None:
            self.extent.unread = why_unread(column.array, reading)
            self.has_addresses = self.family == "number" and are_addresses(column.array)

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

    def takes_back(self) -> bool:
        """Whether cells were read in a way that has just turned out to be wrong, since they are text."""
        blanks = self.skipped_blanks and self.filled and self.type == "text"
        self.skipped_blanks &= not blanks
        return self.leaves.takes_back(self.family == "nested") or blanks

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
        if self.units.mixed or self.twins.found or (Sign.LETTERS_FIRST in signs and extent.scale < _CENTS):
            return "text"
        if self.may_be_quoted_codes or (self.units.currency == BACKSLASH and not self._may_be_yen):
            return "text"
        if self._is_named_as_a_code:
            return "text"
        too_long = Sign.HUGE in signs or extent.whole + extent.scale > MAX_DIGITS
        if (too_long or Sign.EXPONENT in signs) and not self.inexact:
            return "double"
        if too_long or Sign.NOT_FINITE in signs:
            return "text"
        if self.units.currency and extent.whole + _CENTS <= MAX_DIGITS:
            return decimal_for(extent.whole, max(extent.scale, _CENTS))
        if extent.scale or Sign.EXPONENT in signs or (extent.bits > 64 and pa.string() not in self._own_types):
            return decimal_for(extent.whole, extent.scale)
        return "text" if extent.bits > 64 or (Sign.SPACED in signs and Sign.GROUPED not in signs) else "bigint"

    @property
    def _is_named_as_a_code(self) -> bool:
        """An identifier that is no integer, or a phone number, whose next may start with a zero or a plus."""
        name, extent = self.before.name, self.extent
        if name.rpartition("_")[2] == "id":
            return extent.scale > _PLACES_OF_AN_ID or Sign.EXPONENT in extent.signs
        if Sign.EXPONENT in extent.signs and _LONG_IDENTIFIER.fullmatch(name):
            return True  # A spreadsheet has rounded it, and only text shows that.
        are_digits = extent.whole >= _DIGITS_OF_A_PHONE and not (self.styled or self.units.seen)
        return are_digits and kind_named(name) == "phone numbers"

    @property
    def may_be_quoted_codes(self) -> bool:
        return not self.units.seen and self._quoted.may_be_codes(self.extent.whole, self.extent.scale)

    @property
    def _may_be_yen(self) -> bool:
        """Outside its code pages, a backslash is a currency only before whole numbers with a thousands mark."""
        return self._has_yen or (self.styled and not self.extent.scale)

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
        before, formats = self.before, self._formats()
        empty = before.empty and not self.filled
        if (self.type, empty, formats) == (before.type, before.empty, before.formats):
            return before
        return replace(before, type=self.type, empty=empty, formats=formats)

    def _formats(self) -> dict[str, Any]:
        formats, key, style = self.before.formats, self.style_key, self.style
        if self.type == "text":
            return {name: value for name, value in formats.items() if name not in (key, *KEYS)}
        formats = self.units.kept_in(formats)
        if not key or not self.styled or style is None:
            return formats
        if self.family == "number":
            return formats | {key: style if self.known_style in (None, style) else EITHER}
        return formats | ({"year_first": True} if style == YEAR_FIRST else {key: style})


def _first_cell(column: Given, rows: Vector, lines: pa.Array) -> Cell:
    return Cell(lines[rows[0]].as_py(), texts_at(column.array, rows[:1])[0])

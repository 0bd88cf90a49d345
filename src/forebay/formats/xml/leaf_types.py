"""The type of a value inside a struct or a list, where the table's grammars do not reach.

Only XML's own spellings of numbers, dates and truth are typed, and the rest is text.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import empty_as_null, shapes_of
from forebay.arrays.numerals import MAX_DIGITS

_DATE = "9999-99-99"
_TIME = r"[T ]99:99(?::99(?:\.9{1,6})?)?"
# Each matches the shapes of values, in which every digit is a 9.
_FAMILIES = {
    "number": re.compile(r"-?(9+)(?:\.(9+))?"),
    "date": re.compile(_DATE),
    "timestamp": re.compile(_DATE + _TIME),
    "timestamptz": re.compile(_DATE + _TIME + "(?:Z| ?[-+]99:?99)"),
    "boolean": re.compile("true|True|TRUE|false|False|FALSE"),
}
_PADDED = re.compile("-?0[09]")
_TYPES = {
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "boolean": pa.bool_(),
    "text": pa.string(),
}
_INTEGER_DIGITS = 18
_CODE_DIGITS, _CODE_PLACES, _MOST_CODES = 4, 3, 20_000


@dataclass
class LeafType:
    """Infers the type of one nested field. Show it every value with `see`. Until the first, `family` is None."""

    family: str | None = None
    whole: int = 0
    scale: int = 0
    is_partial: bool = False  # Whether some values were not shown to it
    _spellings: set[str] | None = field(default_factory=set)  # Of short decimals, while they may all be codes

    def see(self, text: pa.Array) -> None:
        values = empty_as_null(text).drop_null()
        if self.family == "text" or not len(values):
            return
        # The first value alone usually shows a column of words, whose shapes would be costly.
        self._see_shapes(values[:1])
        if self.family != "text":
            self._see_shapes(values)
        if self.family == "number":
            self._see_spellings(values)
        elif self.family not in ("text", "boolean"):
            try:
                typed(values, self.arrow())
            except pa.ArrowInvalid:  # Such as 30 February
                self.family = "text"

    def _see_shapes(self, values: pa.Array) -> None:
        for shape in shapes_of(values, leading_zeros=True)[0]:
            family, found = _family_of(shape)
            self.family = common_family(self.family, family)
            if self.family == "text":
                return
            if found and family == "number":
                self.whole, self.scale = max(self.whole, len(found[1])), max(self.scale, len(found[2] or ""))

    def _see_spellings(self, values: pa.Array) -> None:
        if self.whole > _CODE_DIGITS or self.scale > _CODE_PLACES or len(self._spellings or ()) > _MOST_CODES:
            self._spellings = None
        if self.scale and self._spellings is not None:
            self._spellings.update(each for each in pc.unique(values).to_pylist() if "." in each and each.strip("0."))

    def settled_family(self, is_new: bool) -> str | None:
        """Text for numbers that no type holds, and in a new field for codes such as 250.1 beside 250.10."""
        if self.is_partial:
            raise TypeWanted
        if self.family != "number":
            return self.family
        spellings = self._spellings or ()
        has_twins = len({each.rstrip("0") for each in spellings}) < len(spellings)
        too_long = self.whole + self.scale > (MAX_DIGITS if self.scale else _INTEGER_DIGITS)
        return "text" if (has_twins and is_new) or too_long else "number"

    def arrow(self, family: str | None = None) -> pa.DataType:
        if (family := family or self.family or "text") != "number":
            return _TYPES[family]
        digits = _INTEGER_DIGITS if self.whole + self.scale <= _INTEGER_DIGITS else MAX_DIGITS
        return pa.decimal128(digits, self.scale) if self.scale else pa.int64()


def _family_of(shape: str) -> tuple[str, re.Match[str] | None]:
    if not _PADDED.match(shape):
        for family, pattern in _FAMILIES.items():
            if found := pattern.fullmatch(shape.replace("0", "9")):
                return family, found
    return "text", None


class TypeWanted(Exception):
    """The type of a path is needed, and the survey did not look at all of its values."""


def common_family(one: str | None, other: str | None) -> str | None:
    if one is None or other is None or one == other:
        return one or other
    return "timestamp" if {one, other} == {"date", "timestamp"} else "text"


def typed(text: pa.Array, arrow: pa.DataType) -> pa.Array:
    """Convert text to the type that a LeafType chose for these values."""
    if arrow == pa.string():
        return text
    values = empty_as_null(text)
    try:
        values[:8].cast(arrow)  # A cast that fails on every row is slow
        return values.cast(arrow)
    except pa.ArrowInvalid:  # Arrow takes no space before an offset.
        return pc.replace_substring_regex(values, " ([-+])", r"\1").cast(arrow)

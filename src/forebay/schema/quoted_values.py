"""Which JSON strings are numbers or dates. Quotes say that a value is text, so it takes more evidence than a cell."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

import pyarrow as pa

from forebay.arrays.buffers import shapes_of
from forebay.schema.amounts import has_unit
from forebay.schema.date_shapes import date_family
from forebay.text.naming import snake_case

_QUANTITIES = frozenset(
    """
    amount amt balance budget charge clicks commission conversions cost count cpc cpm credit ctr debit discount fee
    fees gross impressions latitude longitude net percent percentage price proceeds profit qty quantity rate reach
    revenue shares spend subtotal tax total volume weight betrag preis montant prix importe precio valor
    ask bid close diff distance duration high humidity kw kwh lat lng lon low mw mwh nominal open pressure temperature
    """.split()  # noqa: SIM905
)
_CODES = frozenset(
    """
    account api build card chapter class code firmware hash icd id ids index key label name no nr number os phone ref
    reference release rev revision section serial sku tag title token ts ver version zip
    """.split()  # noqa: SIM905
)
_WITH_A_POINT = re.compile(r"-?[0-9][0-9,]*\.[0-9]+")
_LIKE_A_VERSION = re.compile(r"[0-9]{1,2}([.-])[0-9]{1,2}\1[0-9]{1,2}\.?")
_ISO_DATE = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}(?:$|[T ])")
_MOST_PLACES, _MOST_DIGITS = 3, 4  # Of a code with a point, such as `250.10`
Meaning = Literal["quantity", "code"]


@lru_cache(maxsize=4096)
def meaning_of(name: str) -> Meaning | None:
    """What a column's name says of its values. The last telling word decides: `tax_id` is a code, `card_fee` is not."""
    words = snake_case(name).split("_")
    if words[-1] in _QUANTITIES:
        return "quantity"
    return "code" if _CODES.intersection(words) else "quantity" if _QUANTITIES.intersection(words) else None


def may_be_typed(string: str, meaning: Meaning | None) -> bool:
    """Whether a column that starts with this string is worth reading as cells. Digits alone are usually an id."""
    if _ISO_DATE.match(string):
        return True
    if meaning == "code" or not any(map(str.isdigit, string[:20])) or _LIKE_A_VERSION.fullmatch(string):
        return False
    if date_family(string) in ("local", "zoned"):
        return True
    return meaning == "quantity" or _WITH_A_POINT.fullmatch(string) is not None or has_unit(string)


class QuotedNumbers:
    """Remembers how many decimal places a new column's strings have."""

    def __init__(self) -> None:
        self._places: set[int] = set()
        self._has_minus = False

    def see(self, strings: pa.Array) -> None:
        shapes = [shape for shape in shapes_of(strings)[0] if "9" in shape]
        self._places |= {len(shape.partition(".")[2]) for shape in shapes}
        self._has_minus |= any(shape.startswith("-9") and "." in shape for shape in shapes)

    def may_be_codes(self, whole: int, scale: int) -> bool:
        """Whether one scale for all would respell short values, as it would make `1.90` of `1.9` beside `1.10`.

        Values that all look like `2.0` are versions as often as not. No code has a minus and a point.
        """
        respelt = len(self._places) > 1 and scale <= _MOST_PLACES and whole <= _MOST_DIGITS
        return not self._has_minus and (respelt or (self._places == {1} and whole < 2))

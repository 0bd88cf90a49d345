"""What stands around a number's digits: a currency, a percent sign, or another way to write a minus."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, cut, present, replaced, shapes_of, spans
from forebay.schema.reading import Way

PERCENT = "%"
BACKSLASH = "\\"  # Japanese and Korean code pages have the yen or won sign in its place
# Codes that are also everyday words or abbreviations, such as ALL, TOP and CUP, are left out.
_CODES = (
    "AED ARS AUD BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW MXN MYR NGN NOK "
    "NZD PHP PKR PLN RMB RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR BDT BHD BYN GHS HRK KWD KZT LKR QAR UGX "
    "BTC ETH USDC USDT"
)
_WORDS = "kr Kr zł Kč Ft lei лв руб р грн S/ Rs Rp RM Fr TL 円 元 원"
_LETTERED = {*_CODES.split(), *_WORDS.split()}
_SAME_CURRENCY = {"EUR": "€", "GBP": "£"}
_PARTS = re.compile(r"(\D*?)((?:(?<![^\W\d])[.,])?9(?:[9.,'’\s]*9)?)(\D*)")
_SIGNS = re.compile(r"[-+−–()]")
_NEGATIVE = {"9": False, "+9": False, "9+": False, "-9": True, "−9": True, "–9": True, "9-": True, "(9)": True}
_BRACKETED = re.compile(r"\(9+\)")
_WITH_A_PLUS = re.compile(r"\+9{1,6}")  # More digits may be a telephone number
_PADDED = re.compile(r"(?:[-+]99+|9{6,})[.,]9+|99+[.,]9{5,}")  # A code with a point has no sign, and is shorter
_GUARDED = ("'-", "'+")  # The apostrophe keeps a spreadsheet from seeing a formula
_NO_CENTS = re.compile(r"^[.,][-–]{1,2}")  # `12,-`
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e]")
_LONGEST = 80
_PREFIXES = pa.array(["", "-", "0", "-0"])


class Affixes(NamedTuple):
    """What the cells of one shape have around their digits."""

    before: int  # In bytes
    after: int
    negative: bool
    unit: str  # A currency, PERCENT, or "" for neither
    letters_first: bool = False  # As in `PHP 7.4`, which need not be money


class Stripped(NamedTuple):
    numbers: pa.Array  # With nothing but a minus around the digits. Cells of other shapes are as they were
    units: dict[str, Vector]  # Which rows had each unit, in order of appearance
    letters_first: bool


def unit_named(text: str) -> str | None:
    """The one spelling of a currency or the percent sign, or None if the text is neither."""
    text = text.removesuffix(".")
    has_sign = re.fullmatch("[A-Z]{0,3}.", text) and unicodedata.category(text[-1]) == "Sc"  # Such as $ and HK$
    return _SAME_CURRENCY.get(text, text) if has_sign or text in (PERCENT, BACKSLASH) or text in _LETTERED else None


def currency_in_name(name: str) -> str | None:
    """The currency of a column such as `amount_eur`."""
    code = name.rpartition("_")[2].upper()
    return unit_named(code) if _is_code(code) else None


def may_be_one_currency(one: str, other: str) -> bool:
    """`$` or `kr` may stand for one of several codes. `€` and `£` are the spelling of theirs."""
    return one == other or (_is_code(one) != _is_code(other) and not {one, other} & {*_SAME_CURRENCY.values()})


def _is_code(text: str) -> bool:
    return len(text) > 2 and text.isascii() and text in _LETTERED


@lru_cache(maxsize=4096)
def affixes_of(shape: str, declared: bool) -> Affixes | None:
    """The affixes of a cell's shape, in which every digit is a 9. None if it is not the shape of an amount."""
    found = _PARTS.fullmatch(shape) if len(shape) <= _LONGEST else None
    if not found:
        return None
    before, digits, after = found.groups()
    sides = _DIRECTION_MARKS.sub("", before), _NO_CENTS.sub("", _DIRECTION_MARKS.sub("", after))
    if sides[0].startswith(_GUARDED):
        sides = sides[0][1:], sides[1].removesuffix("'")
    first, last = (_SIGNS.sub(" ", side).strip() for side in sides)
    unit, has_mark = _unit_between(first, last), re.search("[.,]", digits) is not None
    signs = "9".join("".join(_SIGNS.findall(side)) for side in sides)
    if unit is None or signs not in _NEGATIVE or (first == PERCENT and not has_mark):
        return None
    if not unit and not declared:
        # Without a mark, `(12)`, `12-`, `+12` and `- 12` are seldom amounts.
        is_plain = signs in ("9", "-9", "−9") and not re.search(r"\s", "".join(sides))
        if not is_plain and not has_mark:
            return None
    if signs == "+9" and not unit and digits.count(".") > 1 and "," not in digits:  # `+1.555.123.456`
        return None
    if signs == "9+" and not digits.endswith((".99", ",99")):  # `1,000+` is a class of sizes.
        return None
    letters_first = first[-1:].isalpha()
    return Affixes(len(before.encode()), len(after.encode()), _NEGATIVE[signs], unit, letters_first)


def _unit_between(first: str, last: str) -> str | None:
    """The unit that stands before the digits or after them. `$4.50 USD` and `4,50 $ CA` say which dollars they are."""
    if first in ("$", "€", "£", "¥") and last in _LETTERED:
        return unit_named(last)
    if not first and (dollars := re.fullmatch(r"\$\s?([A-Z]{2})", last)):
        return f"{dollars[1]}$"
    return None if first and last else unit_named(first or last) if first or last else ""


def _zero_unit(shape: str) -> str | None:
    """The currency of `$ -`, which is how the accounting format of a spreadsheet shows zero."""
    unit = unit_named(shape.strip("- \u00a0")) if shape.count("-") == 1 and len(shape) <= _LONGEST else None
    return None if unit in (PERCENT, BACKSLASH) else unit


def is_amount(cell: str) -> bool:
    shape = re.sub("[0-8]", "9", cell)
    return bool(affixes_of(shape, False) or _zero_unit(cell) or _WITH_A_PLUS.fullmatch(shape))


def has_unit(cell: str) -> bool:
    """Whether the cell is a number with a currency or a percent sign."""
    affixes = affixes_of(re.sub("[0-8]", "9", cell), False)
    return bool(affixes and affixes.unit)


def _are_amounts(shapes: list[str]) -> bool:
    """Whether `(500)` among these is negative: some have a mark or a currency, and none writes a minus instead."""
    found = [(shape, affixes) for shape in shapes if (affixes := affixes_of(shape, False))]
    marked = any(affixes.unit or "." in shape or "," in shape for shape, affixes in found)
    return marked and all("(" in shape for shape, affixes in found if affixes.negative)


def _signed_integers(shapes: list[str], way: Way) -> set[str]:
    """The shapes such as `(500)` and `+500`, where the rest of the column shows that they are numbers."""
    bracketed, with_a_plus = (set(filter(pattern.fullmatch, shapes)) for pattern in (_BRACKETED, _WITH_A_PLUS))
    if bracketed and not (way.exponents or _are_amounts(shapes)):
        bracketed.clear()
    if not way.settled and not any(shape.startswith(("-9", "−9")) for shape in shapes):
        with_a_plus.clear()
    return bracketed | with_a_plus


def stripped(cells: pa.Array, way: Way) -> Stripped:
    """Take the affixes off the cells. A declared column also loses its leading zeros."""
    (shapes, shape_of), declared = shapes_of(cells), way.declaration.stated
    signed, padded = _signed_integers(shapes, way), [_PADDED.fullmatch(shape) is not None for shape in shapes]
    zeros = [_zero_unit(shape) for shape in shapes]
    found = [
        affixes_of(shape, declared or shape in signed) or Affixes(0, 0, False, zero or "")
        for shape, zero in zip(shapes, zeros, strict=True)
    ]
    is_plain = all(not each.unit and each.before <= 1 and not each.after for each in found)
    if is_plain and not (declared or any(padded) or any(shape.startswith("+") for shape in shapes)):
        return Stripped(cells, {}, False)
    found.append(Affixes(0, 0, False, ""))  # For NULL
    before, after, negative = (np.array(column).take(shape_of) for column in list(zip(*found, strict=True))[:3])
    (data, offsets), filled = spans(cells), present(cells)
    numbers = cut(data, (offsets[:-1] + before)[filled], (offsets[1:] - after)[filled], filled)
    if any(zeros):
        rows = np.array([*map(bool, zeros), False]).take(shape_of)
        numbers = replaced(numbers, rows, pa.repeat("0", int(rows.sum())))
    prefixes = negative.view(np.int8)
    if declared or any(padded):
        numbers, needs_zero = _without_leading_zeros(numbers, np.array([*padded, False]).take(shape_of) | declared)
        prefixes = prefixes + 2 * needs_zero.view(np.int8)
    if prefixes.any():
        numbers = pc.binary_join_element_wise(_PREFIXES.take(prefixes), numbers, "")
    named = dict.fromkeys(each.unit for each in found if each.unit)
    units = {unit: np.array([each.unit == unit for each in found]).take(shape_of) for unit in named}
    return Stripped(numbers, units, any(each.letters_first for each in found))


def _without_leading_zeros(numbers: pa.Array, rows: Vector) -> tuple[pa.Array, Vector]:
    """Also gives the rows that need one zero back, as no digit came after theirs."""
    trimmed = pc.ascii_ltrim(numbers, "0")
    if not rows.all():
        trimmed = pc.if_else(rows, trimmed, numbers)
    data, offsets = spans(trimmed)
    lengths = np.diff(offsets)
    first = data.take(offsets[:-1], mode="clip") if len(data) else np.zeros(len(lengths), np.uint8)
    starts_with_digit = (lengths > 0) & (first >= ord("1")) & (first <= ord("9"))
    return trimmed, (lengths < np.diff(spans(numbers)[1])) & ~starts_with_digit

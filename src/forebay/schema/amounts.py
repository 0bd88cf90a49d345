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

PERCENT = "%"
BACKSLASH = "\\"  # Japanese and Korean code pages have the yen or won sign in its place
# Codes that are also everyday words or abbreviations, such as ALL, TOP and CUP, are left out.
_CODES = (
    "AED ARS AUD BGN BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR ISK JPY KES KRW MXN MYR NGN NOK "
    "NZD PHP PKR PLN RMB RON RSD RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR"
)
_WORDS = "kr Kr zł Kč Ft lei лв руб грн Rs Rp RM Fr TL 円 元 원"
_LETTERED = {*_CODES.split(), *_WORDS.split()}
_SAME_CURRENCY = {"EUR": "€", "GBP": "£"}
_PARTS = re.compile(r"(\D*?)((?:(?<![^\W\d])[.,])?9(?:[9.,'’\s]*9)?)(\D*)")
_SIGNS = re.compile(r"[-+−–()]")
_NEGATIVE = {"9": False, "+9": False, "-9": True, "−9": True, "–9": True, "9-": True, "(9)": True}
_BRACKETED = re.compile(r"\(9+\)")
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


@lru_cache(maxsize=4096)
def affixes_of(shape: str, declared: bool) -> Affixes | None:
    """The affixes of a cell's shape, in which every digit is a 9. None if it is not the shape of an amount."""
    found = _PARTS.fullmatch(shape) if len(shape) <= _LONGEST else None
    if not found:
        return None
    before, digits, after = found.groups()
    first, last = (_SIGNS.sub(" ", side).strip() for side in (before, after))
    unit = unit_named(first or last) if first or last else ""
    signs = "9".join("".join(_SIGNS.findall(side)) for side in (before, after))
    if unit is None or (first and last) or first == PERCENT or signs not in _NEGATIVE:
        return None
    if not unit and not declared:
        # Without a mark, `(12)` and `12-` are seldom amounts. A plus is left to the grammar of numbers.
        needs_mark = signs in ("(9)", "9-", "–9")
        if signs == "+9" or (needs_mark and not re.search("[.,]", digits)) or re.search(r"\s", before + after):
            return None
    return Affixes(len(before.encode()), len(after.encode()), _NEGATIVE[signs], unit, first[-1:].isalpha())


def _zero_unit(shape: str) -> str | None:
    """The currency of `$ -`, which is how the accounting format of a spreadsheet shows zero."""
    unit = unit_named(shape.strip("- \u00a0")) if shape.count("-") == 1 and len(shape) <= _LONGEST else None
    return None if unit in (PERCENT, BACKSLASH) else unit


def is_amount(cell: str) -> bool:
    return bool(affixes_of(re.sub("[0-8]", "9", cell), False) or _zero_unit(cell))


def has_unit(cell: str) -> bool:
    """Whether the cell is a number with a currency or a percent sign."""
    affixes = affixes_of(re.sub("[0-8]", "9", cell), False)
    return bool(affixes and affixes.unit)


def _are_amounts(shapes: list[str]) -> bool:
    """Whether `(500)` among these is negative: some have a mark or a currency, and none writes a minus instead."""
    found = [(shape, affixes) for shape in shapes if (affixes := affixes_of(shape, False))]
    marked = any(affixes.unit or "." in shape or "," in shape for shape, affixes in found)
    return marked and all("(" in shape for shape, affixes in found if affixes.negative)


def stripped(cells: pa.Array, declared: bool, fractional: bool = False) -> Stripped:
    """Take the affixes off the cells. A declared column also loses its leading zeros.

    A `fractional` column is known to hold more than whole numbers.
    """
    shapes, shape_of = shapes_of(cells)
    bracketed = {shape for shape in shapes if _BRACKETED.fullmatch(shape)}
    if bracketed and not (fractional or _are_amounts(shapes)):
        bracketed.clear()
    zeros = [_zero_unit(shape) for shape in shapes]
    found = [
        affixes_of(shape, declared or shape in bracketed) or Affixes(0, 0, False, zero or "")
        for shape, zero in zip(shapes, zeros, strict=True)
    ]
    if not declared and all(not each.unit and each.before <= 1 and not each.after for each in found):
        return Stripped(cells, {}, False)
    found.append(Affixes(0, 0, False, ""))  # For NULL
    before, after, negative = (np.array(column).take(shape_of) for column in list(zip(*found, strict=True))[:3])
    (data, offsets), filled = spans(cells), present(cells)
    numbers = cut(data, (offsets[:-1] + before)[filled], (offsets[1:] - after)[filled], filled)
    if any(zeros):
        rows = np.array([*map(bool, zeros), False]).take(shape_of)
        numbers = replaced(numbers, rows, pa.repeat("0", int(rows.sum())))
    prefixes = negative.view(np.int8)
    if declared:
        numbers, needs_zero = _without_leading_zeros(numbers)
        prefixes = prefixes + 2 * needs_zero.view(np.int8)
    if prefixes.any():
        numbers = pc.binary_join_element_wise(_PREFIXES.take(prefixes), numbers, "")
    named = dict.fromkeys(each.unit for each in found if each.unit)
    units = {unit: np.array([each.unit == unit for each in found]).take(shape_of) for unit in named}
    return Stripped(numbers, units, any(each.letters_first for each in found))


def _without_leading_zeros(numbers: pa.Array) -> tuple[pa.Array, Vector]:
    """Also gives the rows that need one zero back, as no digit came after theirs."""
    trimmed = pc.ascii_ltrim(numbers, "0")
    data, offsets = spans(trimmed)
    lengths = np.diff(offsets)
    first = data.take(offsets[:-1], mode="clip") if len(data) else np.zeros(len(lengths), np.uint8)
    starts_with_digit = (lengths > 0) & (first >= ord("1")) & (first <= ord("9"))
    return trimmed, (lengths < np.diff(spans(numbers)[1])) & ~starts_with_digit

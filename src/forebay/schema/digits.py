"""How many digits a column's numbers have, and the type that has room for them."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.numerals import MAX_DIGITS, QUICK_DIGITS, Numerals
from forebay.schema.reading import ColumnReading, Sign

NOT_FINITE = "NaN|nan|NAN|[-+]?(?:Infinity|Inf|inf|INF)"


def measure(text: pa.Array) -> ColumnReading:
    """Count the digits of numbers that are in the plain spelling of `forebay.arrays.numerals`."""
    numerals = Numerals(text)
    wholes, scales = numerals.wholes, numerals.scales
    signs = Sign.EXPONENT if numerals.raised.any() else Sign.NONE
    signs |= Sign.NOT_FINITE if (numerals.present > numerals.finite).any() else Sign.NONE
    usual = wholes + scales <= MAX_DIGITS
    whole, scale = int(wholes[usual].max(initial=0)), int(scales[usual].max(initial=0))
    signs |= Sign.NONE if usual.all() else Sign.HUGE
    if signs or whole + scale > MAX_DIGITS:
        return ColumnReading("number", text, signs=signs, whole=whole, scale=scale, bits=(10**whole).bit_length() + 1)
    return measure_typed(text.cast(pa.decimal128(MAX_DIGITS, scale)))


def measure_typed(values: pa.Array) -> ColumnReading:
    """Count the digits of typed integers and decimals."""
    ends = pc.min_max(values)
    low, high = int(ends[0].as_py() or 0), int(ends[1].as_py() or 0)
    whole = len(str(max(high, -low))) if low or high else 0
    bits = max(high, -low - 1).bit_length() + 1
    return ColumnReading("number", values, whole=whole, scale=getattr(values.type, "scale", 0), bits=bits)


def has_room(arrow: pa.DataType, whole: int, scale: int, bits: int) -> bool:
    if pa.types.is_integer(arrow):
        return not scale and bits <= arrow.bit_width
    return bool(scale <= arrow.scale and whole <= arrow.precision - arrow.scale)


def decimal_for(whole: int, scale: int, held: int = 0) -> str:
    """A decimal type for such numbers. `held` is how many whole digits the column already has room for.

    Few precisions are used, so that the files of a feed agree. They stop short of 38 where they can, because a
    decimal(38,s) has no wider type left for the day that a value with more places arrives.
    """
    if not held and whole + scale <= QUICK_DIGITS:
        return f"decimal({QUICK_DIGITS},{scale})"
    if whole > held or not held:
        whole = next(step for step in (10, QUICK_DIGITS, 28, MAX_DIGITS) if step >= whole)
    return f"decimal({min(max(whole, held) + scale, MAX_DIGITS)},{scale})"

"""What a grammar finds in one column of one batch."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from typing import Literal, NamedTuple

import pyarrow as pa

from forebay.buffers import NO_ROWS, Vector

# No cell belongs to two families, text aside. A column moves between types of one family as values arrive.
Family = Literal["text", "boolean", "number", "local", "zoned", "time", "binary", "nested", "json"]
# What settles a cell that has two readings: a decimal mark, or whether the day comes first. None is undecided.
Style = str | bool | None
EITHER = "either"  # Both decimal marks are in use, so not even `1.250` has a usual reading


class Sign(Flag):
    """Something seen in a column that bears on its type."""

    NONE = 0
    EXPONENT = auto()
    HUGE = auto()  # More than 38 digits
    NOT_FINITE = auto()
    SPACED = auto()  # `555 123 456`, which may as well be a telephone number
    CODE = auto()  # `00501`
    BRACKETS = auto()  # `(12.50)`, read as negative
    CLOCK = auto()
    SHORT_YEAR = auto()


class Way(NamedTuple):
    """How to read a column."""

    family: Family | None  # None takes the family of its first values
    style: Style = None
    exact: bool = False  # Whether the digits of a double matter


@dataclass(slots=True)
class Reading:
    family: Family | None  # None when there is nothing to tell it by
    values: pa.Array  # NULL where unread. Numbers that no one exact type holds are in plain spelling, as strings
    style: Style = None
    styled: bool = False  # Whether another style would have given another result
    proofs: tuple[Style, ...] = ()  # The styles that some cell needs, in order of appearance
    unread: Vector = field(default_factory=lambda: NO_ROWS)  # The rows that have no reading in this style
    misfits: Vector = field(default_factory=lambda: NO_ROWS)  # Those of them that have none in any
    codes: Vector = field(default_factory=lambda: NO_ROWS)  # Those of the misfits that are zero-padded digits
    signs: Sign = Sign.NONE
    whole: int = 0  # Digits before the decimal mark
    scale: int = 0  # Digits after it
    bits: int = 0  # The width of a signed integer that holds the whole parts
    plain: pa.Array | None = None  # Decimals in plain spelling, which is the quickest way to doubles


@lru_cache(maxsize=1024)
def family_of(arrow: pa.DataType) -> Family:
    """The family of one of the types in `forebay.types`."""
    if isinstance(arrow, pa.JsonType):
        return "json"
    if pa.types.is_nested(arrow):
        return "nested"
    if pa.types.is_integer(arrow) or pa.types.is_floating(arrow) or pa.types.is_decimal(arrow):
        return "number"
    if pa.types.is_timestamp(arrow):
        return "zoned" if arrow.tz else "local"
    families: dict[pa.DataType, Family] = {
        pa.date32(): "local",
        pa.bool_(): "boolean",
        pa.time64("us"): "time",
        pa.binary(): "binary",
    }
    return families.get(arrow, "text")


def in_order(needs: dict[Style, Vector]) -> tuple[Style, ...]:
    """The styles that any row needs, by the first such row."""
    firsts = {style: int(rows.argmax()) for style, rows in needs.items() if rows.any()}
    return tuple(sorted(firsts, key=firsts.__getitem__))

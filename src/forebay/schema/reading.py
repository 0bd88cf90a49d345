"""What a grammar finds in one column of one batch."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Flag, auto
from functools import lru_cache
from typing import Literal, NamedTuple

import pyarrow as pa

from forebay.arrays.buffers import NO_ROWS, Vector
from forebay.schema.date_orders import OrderEvidence

# No cell belongs to two families, text aside. A column moves between types of one family as values arrive.
Family = Literal["text", "boolean", "number", "local", "zoned", "time", "binary", "nested", "json"]
# What settles a cell that has two readings: a decimal mark, or an `Order` of dates. None is undecided.
Style = str | bool | None
EITHER = "either"  # Both decimal marks are in use, so `1.250` has no reading whatever the other cells prove


class Sign(Flag):
    """Something seen in a column that bears on its type."""

    NONE = 0
    EXPONENT = auto()
    HUGE = auto()  # More than 38 digits
    NOT_FINITE = auto()
    SPACED = auto()  # `555 123 456`, which may as well be a telephone number
    GROUPED = auto()  # `5 123` or `-555 123`, which shows that such spaces part thousands
    CODE = auto()  # `00501`
    EXPONENT_CODE = auto()  # `32E0134`
    LETTERS_FIRST = auto()  # `PHP 7.4`, which may as well be a name
    CLOCK = auto()


class Declaration(NamedTuple):
    """How a person said that a column's cells are to be read. See `DeclaredColumn`."""

    stated: bool = False  # Whether its type is declared, so that `007` is a number and `20310304` a date
    format: str | None = None
    century: str | None = None
    language: str | None = None
    timezone: str | None = None
    implied_decimals: int | None = None
    named_date: bool = False  # Whether its name says that it holds dates, so that `20310304` may be one
    in_xml: bool = False  # Whether the file is XML, where `2031-03-04+02:00` may be declared a date


UNDECLARED = Declaration()


class Reason(NamedTuple):
    """Why a cell has no reading."""

    cause: str  # The rest of a sentence that starts with the cell
    remedy: str


class Clues(NamedTuple):
    """What a column shows of its decimal mark, short of a proof."""

    bare_digits: int = 0  # Of the longest number that has no mark
    marks: frozenset[str] = frozenset()  # Of the numbers that have two readings
    ends_in_zero: bool = False  # Whether one of those does
    like_lists: bool = False  # Whether its commas stand between two numbers like the column's others

    def with_more(self, more: Clues) -> Clues:
        bare_digits = max(self.bare_digits, more.bare_digits)
        ends_in_zero, like_lists = self.ends_in_zero or more.ends_in_zero, self.like_lists or more.like_lists
        return Clues(bare_digits, self.marks | more.marks, ends_in_zero, like_lists)


class Way(NamedTuple):
    """How to read a column."""

    family: Family | None  # None takes the family of its first values
    style: Style = None
    exact: bool = False  # Whether the digits of a double matter
    exponents: bool = False  # Whether `12E3` is a number, and not a code
    declaration: Declaration = UNDECLARED
    settled: bool = False  # Whether the column has its family from a contract or a declaration


@dataclass(slots=True)
class ColumnReading:
    family: Family | None  # None when there is nothing to tell it by
    values: pa.Array  # NULL where unread. Numbers that no one exact type holds are in plain spelling, as strings
    style: Style = None
    styled: bool = False  # Whether another style would have given another result
    proofs: tuple[Style, ...] = ()  # The decimal marks that some cell needs, in order of appearance
    unread: Vector = field(default_factory=lambda: NO_ROWS)  # The rows that have no reading in this style
    misfits: Vector = field(default_factory=lambda: NO_ROWS)  # Those of them that have none in any
    codes: Vector = field(default_factory=lambda: NO_ROWS)  # Those of the misfits that are codes, such as `00501`
    signs: Sign = Sign.NONE
    whole: int = 0  # Digits before the decimal mark
    scale: int = 0  # Digits after it
    bits: int = 0  # The width of a signed integer that holds the whole parts
    plain: pa.Array | None = None  # Decimals in plain spelling, which is the quickest way to doubles
    reasons: dict[Reason, Vector] = field(default_factory=dict)  # The unread rows that have a cause of their own
    placeholders: Vector = field(default_factory=lambda: NO_ROWS)  # The rows that are NULL for `-`, `#N/A` and the like
    units: dict[str, Vector] = field(default_factory=dict)  # Whether each row has that currency, or a percent sign
    clues: Clues | None = None
    orders: OrderEvidence | None = None


@lru_cache(maxsize=1024)
def family_of(arrow: pa.DataType) -> Family:
    """The family of one of the types in `forebay.model.types`."""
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

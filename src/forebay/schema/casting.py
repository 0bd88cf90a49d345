"""Puts what was read into a column's type, and says why a value does not go in."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import NO_ROWS, Vector, flags, only, present, spans
from forebay.arrays.numerals import as_exact, as_floating
from forebay.model import Column, Traits
from forebay.model.content import FaultKind
from forebay.model.types import to_arrow
from forebay.schema.date_orders import YEAR_FIRST
from forebay.schema.date_shapes import date_family
from forebay.schema.digits import has_room
from forebay.schema.nested import JSON, merged, widen
from forebay.schema.numbers import CODE, EXPONENT_CODE
from forebay.schema.reading import ColumnReading, Reason, family_of
from forebay.schema.rendering import items_of, to_json, to_text

_SHOWN = 60
_NOUNS = {
    "boolean": "true or false",
    "date": "a date",
    "time": "a time of day",
    "timestamp": "a date or a timestamp",
    "timestamptz": "a timestamp with an offset",
    "text": "UTF-8 text",
}
FINER_THAN_MICROSECONDS = re.compile(":[0-9]{2}[.,][0-9]{6}0*[1-9]")
CORRECT = "Send a corrected file."
_SET_ORDER = "Say which with --day-first or --month-first (`day_first`)"


class BadValues(NamedTuple):
    """Rows of one column that are bad for one reason."""

    column: str | None  # None for a rule on several columns, which are then `involved`
    rows: Vector
    cause: Callable[[str], str]  # Of the value's text
    remedy: str = CORRECT
    kind: FaultKind = "type"
    expected: str = ""  # As in `CellFault`
    involved: tuple[str, ...] = ()
    detail: Callable[[int], str] | None = None  # What follows the cause, for one of `rows`

    def reason(self, value: str, row: int) -> str:
        return self.cause(value) + (self.detail(row) if self.detail else "")


def fault_for(column: str, rows: Vector, reason: Reason) -> BadValues:
    return BadValues(column, rows, lambda value: f"{quoted(value)} {reason.cause}.", reason.remedy)


def quoted(value: str) -> str:
    shown = "".join(char if char.isprintable() else repr(char)[1:-1] for char in value[:_SHOWN])
    return f'"{shown}{"…" if len(value) > _SHOWN else ""}"'


def texts_at(array: pa.Array, rows: Vector) -> list[str]:
    picked = array.take(rows)
    if pa.types.is_binary(array.type):
        return [(value or b"").decode(errors="backslashreplace") for value in picked.to_pylist()]
    return [value or "" for value in to_text(picked).to_pylist()]


def hold(reading: ColumnReading, arrow: pa.DataType) -> tuple[pa.Array, Vector]:
    """The values in that type, and the rows that were read but would not survive in it."""
    values = reading.values
    if values.type == arrow or values.null_count == len(values):
        return widen(values, arrow), NO_ROWS
    if reading.family == "number":
        held = _hold_numbers(reading, arrow)
    elif arrow == pa.date32():
        days = values.cast(arrow, safe=False)
        held = only(days, flags(pc.equal(days.cast(values.type), values)))
    elif reading.family == "nested" and merged(arrow, values.type) != arrow:
        held = pa.nulls(len(values), arrow)
    else:
        held = widen(values, arrow)
    return held, NO_ROWS if held.null_count == values.null_count else np.flatnonzero(present(values) & ~present(held))


def _hold_numbers(reading: ColumnReading, arrow: pa.DataType) -> pa.Array:
    values = reading.values
    spelt = pa.types.is_string(values.type) or pa.types.is_floating(values.type)
    if not pa.types.is_floating(arrow):
        if not spelt and has_room(arrow, reading.whole, reading.scale, reading.bits):
            return widen(values, arrow)
        return as_exact(values.cast(pa.string()), arrow)
    held = as_floating(values.cast(pa.string()) if reading.plain is None else reading.plain, arrow)
    if pa.types.is_floating(values.type):  # A float that came as a double has more digits than it needs
        narrow = values.cast(arrow)
        return pc.if_else(pc.equal(narrow.cast(values.type), values), narrow, held)
    return held


def type_faults(column: Column, reading: ColumnReading, lost: Vector, change: str) -> Iterator[BadValues]:
    """The rows whose values do not fit the column's type. A row with several faults gets the most helpful first.

    `change` is the advice on how to change the type.
    """
    name, remedy = column.name, f"Send a corrected file, or {change}."
    for reason, rows in reading.reasons.items():
        if len(rows):
            yield fault_for(name, rows, reason)
    if len(reading.misfits):
        or_null = "" if len(reading.codes) else " If it stands for no value, list it in `format.nulls`."
        yield BadValues(
            name, reading.misfits, lambda value: f"{quoted(value)} {_why_not(value, column)}.", remedy + or_null
        )
    if len(reading.unread) > len(reading.misfits):
        yield fault_for(name, np.setdiff1d(reading.unread, reading.misfits), _style_reason(reading))
    if len(lost):
        yield BadValues(name, lost, lambda value: f"{quoted(value)} does not fit {column.type} unchanged.", remedy)


def why_unread(array: pa.Array, reading: ColumnReading) -> str:
    """The cause and the remedy for the first cell that has no reading, where its style or a `Reason` is to blame."""
    (value,), first = texts_at(array, reading.unread[:1]), reading.unread[0]
    reason = next((reason for reason, rows in reading.reasons.items() if first in rows[:1]), _style_reason(reading))
    return f"{quoted(value)} {reason.cause}. {reason.remedy}"


def _why_not(value: str, column: Column) -> str:
    arrow, value = to_arrow(column.type), value.strip()
    family, shape = family_of(arrow), date_family(value)
    if family == "number":
        if CODE.fullmatch(value):
            return "would lose its leading zeros as a number"
        if EXPONENT_CODE.fullmatch(value):
            return "may be a code, rather than a number with an exponent"
        return "is not an integer" if pa.types.is_integer(arrow) else "is not a number"
    if "format" in column.formats:
        return f"is not a date of the form {column.formats['format']}"
    if shape == family and FINER_THAN_MICROSECONDS.search(value):
        return "is finer than the microseconds that the column holds"
    if (shape, family) == ("zoned", "local"):
        return "has an offset, and the column has none"
    if (shape, family) == ("local", "zoned") and "timezone" not in column.formats:
        return "has no offset, and the column has no `timezone`"
    return f"is not {_NOUNS.get(column.type, f'a {column.type}')}"


def _style_reason(reading: ColumnReading) -> Reason:
    style = reading.style
    if reading.family == "number":
        if style in (".", ","):
            remedy = "Send a corrected file, or set `decimal` if the mark is the other one."
            return Reason(f'is not a number with the decimal mark "{style}"', remedy)
        return Reason("may have a decimal mark or a thousands mark", "Set `decimal` to `.` or `,`.")
    if style is not None:
        first = "year" if style == YEAR_FIRST else "day" if style else "month"
        remedy = "Send a corrected file, or give the column its `format` in `schema.columns`."
        return Reason(f"is not a date with the {first} first", remedy)
    if reading.orders and reading.orders.spreads:
        remedy = f"{_SET_ORDER}, or give the column a `format` such as yy/MM/dd in `schema.columns`."
        return Reason("has a two-digit year, and nothing shows the order of day, month and year", remedy)
    return Reason("may have the day or the month first", f"{_SET_ORDER}.")


def limit_faults(column: Column, values: pa.Array, traits: Traits) -> Iterator[BadValues]:
    """The values that fit the type, but exceed a limit of the column or the target."""
    name, limit = column.name, column.max_length
    if column.required and values.null_count:
        rows = np.flatnonzero(~present(values))
        yield BadValues(name, rows, lambda _: "The table requires a value.", kind="required", expected="a value")
    if limit is not None and values.type == pa.string():
        rows = np.flatnonzero(flags(pc.greater(pc.utf8_length(values), limit)))
        fault = BadValues(name, rows, lambda value: f"{quoted(value)} is longer than the column's {limit} characters.")
        yield fault._replace(kind="length", expected=f"at most {limit} characters")
    if not traits.holds_nul and _may_hold_nul(values):
        if values.type == pa.string():
            found = pc.match_substring(values, "\0")
        else:
            found = pc.match_substring_regex(to_json(values).storage, r"(?:^|[^\\])(?:\\\\)*\\u0000")
        cause = "has a NUL character, which the target cannot hold."
        fault = BadValues(name, np.flatnonzero(flags(found)), lambda value: f"{quoted(value)} {cause}")
        yield fault._replace(expected="text without a NUL character")


def _may_hold_nul(values: pa.Array) -> bool:
    arrow = values.type
    if arrow == pa.string():
        return bool(len(values)) and not spans(values)[0].min(initial=1)
    if arrow == JSON:
        return bool(flags(pc.match_substring(values.storage, r"\u0000")).any())
    if pa.types.is_struct(arrow):
        return any(map(_may_hold_nul, values.flatten()))
    return bool(pa.types.is_nested(arrow)) and _may_hold_nul(items_of(values)[1])

"""Reads cells as numbers: takes off what stands around the digits, reads those, and moves the point if need be."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, matches, only, present, shapes_of
from forebay.arrays.numerals import MAX_DIGITS
from forebay.schema.amounts import PERCENT, stripped
from forebay.schema.decimal_marks import clues_in
from forebay.schema.digits import measure, measure_typed
from forebay.schema.numbers import read_numbers, read_plain_numbers
from forebay.schema.reading import ColumnReading, Reason, Sign, Way

_NO_TELEPHONE = re.compile("99? 999|-9+ [9 ]+")
_NOT_DIGITS = Reason(
    "is not plain digits, which `implied_decimals` requires",
    "Send a corrected file, or remove `implied_decimals` from `schema.columns`.",
)


def read_plain_cells(cells: pa.Array, way: Way, thousands: str | None) -> ColumnReading | None:
    """A short cut for `read_number_cells`, where the cells have nothing around their digits but a minus."""
    if way.declaration.implied_decimals:
        return None
    reading = read_plain_numbers(cells, way.style, thousands)
    if reading is None or (way.declaration.stated and len(reading.codes)):
        return None
    reading.clues = clues_in(cells, reading)
    reading.signs |= _spacing(cells, reading)
    return reading


def read_number_cells(cells: pa.Array, way: Way, thousands: str | None) -> ColumnReading:
    numbers, units, letters_first = stripped(cells, way)
    reasons = {}
    if places := way.declaration.implied_decimals:
        digits = matches(numbers, "-?[0-9]+") & ~units.get(PERCENT, np.False_)
        reasons[_NOT_DIGITS] = np.flatnonzero(present(numbers) & ~digits)
        numbers = only(numbers, digits)
    reading = read_plain_numbers(numbers, way.style, thousands) if numbers is not cells else None
    reading = reading or read_numbers(numbers, way.style, thousands, way.exponents)
    reading.clues, reading.units = clues_in(numbers, reading), units
    reading.signs |= _spacing(numbers, reading) | (Sign.LETTERS_FIRST if letters_first else Sign.NONE)
    if places:
        reading.reasons, reading.unread, reading.misfits = reasons, reasons[_NOT_DIGITS], reasons[_NOT_DIGITS]
        _move_point(reading, present(numbers), places)
    elif PERCENT in units:
        _move_point(reading, units[PERCENT], 2)
    return reading


def _spacing(numbers: pa.Array, reading: ColumnReading) -> Sign:
    is_grouped = Sign.SPACED in reading.signs and any(map(_NO_TELEPHONE.fullmatch, shapes_of(numbers)[0]))
    return Sign.GROUPED if is_grouped else Sign.NONE


def _move_point(reading: ColumnReading, rows: Vector, places: int) -> None:
    """Divide those rows by a power of ten, exactly."""
    values = reading.values
    every_row = not (present(values) & ~rows).any()
    if every_row and values.type != pa.string() and max(reading.whole, 1) + reading.scale + places <= MAX_DIGITS:
        decimals = values.cast(pa.decimal128(MAX_DIGITS, reading.scale))
        moved = measure_typed(decimals.view(pa.decimal128(MAX_DIGITS, reading.scale + places)))
    else:
        text = values.cast(pa.string()) if reading.plain is None else reading.plain
        moved = measure(pc.if_else(rows, _with_lower_exponent(text, places), text))
        moved.signs &= ~Sign.EXPONENT  # That exponent is not the file's
    reading.values, reading.plain, reading.signs = moved.values, None, reading.signs | moved.signs
    reading.whole, reading.scale, reading.bits = moved.whole, moved.scale, moved.bits


def _with_lower_exponent(text: pa.Array, places: int) -> pa.Array:
    """An amount has no exponent of its own, but Arrow spells a small decimal with one."""
    parts = pc.extract_regex(text, r"^(?P<digits>[^E]*)(?:E\+?(?P<power>.*))?$")
    digits, power = parts.flatten()
    lower = pc.subtract(pc.if_else(pc.equal(power, ""), "0", power).cast(pa.int64()), places)
    return pc.binary_join_element_wise(digits, lower.cast(pa.string()), "e")

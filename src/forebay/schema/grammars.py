"""Reads one column of one batch, whether cells or typed values, as a family of types."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, empty_as_null, flags, matches, only, present, spans
from forebay.arrays.placeholders import bare, unwrapped
from forebay.model.options import FormatOptions
from forebay.model.types import has_inferred_leaves, holds_cells, holds_strings
from forebay.schema.amounts import is_amount
from forebay.schema.date_shapes import date_family, is_a_span_of_hours
from forebay.schema.dates import read_dates, read_iso_dates
from forebay.schema.digits import measure, measure_typed
from forebay.schema.nested import JSON
from forebay.schema.number_cells import read_number_cells, read_plain_cells
from forebay.schema.numbers import CODE, number_pattern
from forebay.schema.quoted_values import Meaning, may_be_typed, meaning_of
from forebay.schema.reading import ColumnReading, Family, Sign, Way, family_of
from forebay.schema.rendering import as_json, to_json, to_text
from forebay.schema.typed import normalise

_BOOLEANS = ["false", "False", "FALSE", "true", "True", "TRUE"]
_BOOLEAN_CELLS, _FIRST_TRUE = pa.array(_BOOLEANS), pa.scalar(_BOOLEANS.index("true"), pa.int32())
_NANS = pa.array(["NaN", "nan", "NAN"])
_SAMPLE = 3
Written = Callable[[pa.DataType], pa.Array]  # See `Batch`


class Given(NamedTuple):
    """A column as the file has it."""

    array: pa.Array  # In one of the types of `forebay.model.types`
    cells: bool
    as_written: Written | None = None
    wrapped: bool = False  # Whether some cell was written `="00501"`, which says that the column is text
    strings: bool = False  # Whether it is text, unless it shows that it holds dates or numbers
    inferred: bool = False  # Whether it is nested, and the types of its leaves were inferred from text
    meaning: Meaning | None = None  # What the column's name says of its strings


def given(field: pa.Field, array: pa.Array, options: FormatOptions, as_written: Written | None = None) -> Given:
    if holds_strings(field):
        return Given(array, False, as_written, strings=True, meaning=meaning_of(field.name))
    if not holds_cells(field):
        return Given(normalise(array), False, as_written, inferred=has_inferred_leaves(field))
    inner = unwrapped(array)
    array = array if inner is None else inner
    if options.nulls:
        array = only(array, ~flags(pc.is_in(array, pa.array(options.nulls, pa.string()))))
    return Given(empty_as_null(array), True, wrapped=inner is not None)


def read(column: Given, way: Way, options: FormatOptions) -> ColumnReading:
    array = column.array
    if array.null_count == len(array):
        return ColumnReading(None, array)
    own = None if column.cells else family_of(array.type)
    family = way.family or (_guess_family(column, way, options) if column.cells or column.strings else own)
    if family is None:
        return ColumnReading(None, pa.nulls(len(array)))
    if family == own and not (family == "number" and way.declaration.implied_decimals):
        return _read_typed(array, family, way.exact)
    if column.as_written and family in ("text", "json"):  # Its type has evened out 1.1 and 1.25, or 1 and "1".
        array = column.as_written(JSON)
    if family == "json":
        return ColumnReading(family, to_json(array))
    if family == "nested":
        return _partly(family, array, pa.nulls(len(array)))
    text = array if column.cells else to_text(array)
    if family in ("text", "binary"):
        return _partly(family, array, text if family == "text" else text.cast(pa.binary()))
    if own is None or own == "text":
        reading = _read_cells(text if column.cells else empty_as_null(text), family, way, options)
        if column.cells and _has_missing_numbers(reading, way, options):
            return _read_without_nan(text, way, options)
        if column.as_written and reading.style == ",":
            return _read_among_commas(text, column.as_written(JSON).storage, way, options)
        return reading
    if own == "binary":
        return _partly(family, array, pa.nulls(len(array)))
    # What was typed is spelt here in one way, whatever the style of the column's cells.
    declaration = way.declaration if own == "number" else way.declaration._replace(format=None)
    way = way._replace(family=family, style="." if family == "number" else None, declaration=declaration)
    reading = _read_cells(empty_as_null(text), family, way, options)
    reading.styled, reading.proofs, reading.misfits = False, (), reading.unread
    return reading


def _has_missing_numbers(reading: ColumnReading, way: Way, options: FormatOptions) -> bool:
    """Whether the cells may have `NaN` where the column is no double. Programs write that for a missing number."""
    if Sign.NOT_FINITE not in reading.signs or options.nulls is not None:
        return False
    return way.exact if way.exponents else not reading.signs & (Sign.EXPONENT | Sign.HUGE)


def _read_without_nan(cells: pa.Array, way: Way, options: FormatOptions) -> ColumnReading:
    missing = flags(pc.is_in(pc.utf8_trim_whitespace(cells), _NANS))
    reading = _read_cells(only(cells, ~missing), "number", way, options)
    reading.placeholders = np.union1d(reading.placeholders, np.flatnonzero(missing))
    return reading


def _read_among_commas(text: pa.Array, written: pa.Array, way: Way, options: FormatOptions) -> ColumnReading:
    """True numbers among strings with a decimal comma. They have a point whatever the style, and so prove nothing."""
    quoted, way = pc.starts_with(written, '"'), way._replace(family="number", style=",")
    cells = empty_as_null(pc.if_else(quoted, text, pc.replace_substring(text, ".", ",")))
    reading = _read_cells(cells, "number", way, options)
    reading.proofs = _read_cells(only(cells, flags(quoted)), "number", way, options).proofs
    return reading


def read_documents(cells: pa.Array) -> ColumnReading:
    """Read cells for a json column. A cell that is not a JSON document becomes a JSON string."""
    whole = pa.array([cell is not None and _is_document(cell) for cell in cells.to_pylist()], pa.bool_())
    return ColumnReading("json", as_json(pc.if_else(whole, cells, to_json(cells).storage)))


def _is_document(cell: str) -> bool:
    try:
        msgspec.json.decode(cell, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _partly(family: Family, array: pa.Array, values: pa.Array) -> ColumnReading:
    if values.null_count == array.null_count:
        return ColumnReading(family, values)
    unread = np.flatnonzero(present(array) & ~present(values))
    return ColumnReading(family, values, unread=unread, misfits=unread)


def _read_typed(array: pa.Array, family: Family, exact: bool) -> ColumnReading:
    if pa.types.is_floating(array.type):
        return measure(to_text(array)) if exact else ColumnReading(family, array, signs=Sign.EXPONENT)
    if family == "number":
        return measure_typed(array)
    return ColumnReading(family, array, signs=Sign.CLOCK if pa.types.is_timestamp(array.type) else Sign.NONE)


def _guess_family(column: Given, way: Way, options: FormatOptions) -> Family | None:
    """Several cells are asked, so that a stray word at the top can be named as what made the column text."""
    if column.wrapped:
        return "text"
    sample = _bare(column.array[:16], options)[0].drop_null() or _bare(column.array, options)[0].drop_null()
    if way.declaration.named_date and _are_compact_dates(sample[:1], way) and _are_compact_dates(column.array, way):
        return "local"
    for cell in sample[:_SAMPLE].to_pylist():
        if column.strings and not may_be_typed(cell, column.meaning):
            continue
        if cell in _BOOLEANS:
            return "boolean"
        if any(number_pattern(mark, options.thousands).fullmatch(cell) for mark in ".,"):
            return "number"
        if is_a_span_of_hours(cell):
            break
        if (family := date_family(cell)) in ("local", "zoned"):
            return family
        if is_amount(cell) and not CODE.fullmatch(cell):
            return "number"
    return "text" if len(sample) else None


def _are_compact_dates(cells: pa.Array, way: Way) -> bool:
    """Whether all are dates such as `20310304`. Beside a `0` for no date, they stay numbers."""
    cells = cells.drop_null()
    if not len(cells) or not matches(cells, "(?:19|20)[0-9]{6}(?:[0-9]{4}|[0-9]{6})?").all():
        return False
    return not len(read_dates(cells, "local", None, way.declaration).unread)


def _read_cells(cells: pa.Array, family: Family, way: Way, options: FormatOptions) -> ColumnReading:
    if reading := _read_quickly(cells, family, way, options):
        return reading
    values, placeholders = _bare(cells, options)
    if values.null_count == len(values):
        return ColumnReading(None, values, placeholders=placeholders)
    reading = None if values.equals(cells) else _read_quickly(values, family, way, options)
    reading = reading or _read_strictly(values, family, way, options)
    reading.placeholders = placeholders
    return reading


def _bare(cells: pa.Array, options: FormatOptions) -> tuple[pa.Array, Vector]:
    """Some devices pad a value with NUL characters in place of spaces."""
    has_nul = not spans(cells)[0].min(initial=1)
    return bare(pc.replace_substring_regex(cells, r"([^\x00])\x00+$", r"\1") if has_nul else cells, options)


def _read_quickly(cells: pa.Array, family: Family, way: Way, options: FormatOptions) -> ColumnReading | None:
    if family == "boolean":
        reading = _read_booleans(cells)
        return None if len(reading.unread) else reading
    if family == "number":
        return read_plain_cells(cells, way, options.thousands)
    return None if way.declaration.format else read_iso_dates(cells, family)


def _read_strictly(cells: pa.Array, family: Family, way: Way, options: FormatOptions) -> ColumnReading:
    if family == "boolean":
        return _read_booleans(cells)
    if family == "number":
        return read_number_cells(cells, way, options.thousands)
    return read_dates(cells, family, way.style, way.declaration)


def _read_booleans(cells: pa.Array) -> ColumnReading:
    return _partly("boolean", cells, pc.greater_equal(pc.index_in(cells, _BOOLEAN_CELLS), _FIRST_TRUE))

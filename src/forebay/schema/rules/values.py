"""The rules on one column's values: `required`, `one_of`, `min`, `max` and `pattern`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, flags, integers, matches, present, spans
from forebay.model.bounds import Bound, comparable, family_of_bound, parse_bound, takes_bound
from forebay.model.content import FaultKind
from forebay.model.options import DeclaredColumn
from forebay.model.types import from_arrow
from forebay.schema.casting import BadValues, quoted
from forebay.schema.numbers import CODE
from forebay.schema.rendering import to_text
from forebay.text.patterns import compile_regex

Side = Literal["min", "max"]
_DAY = 86_400_000_000  # Microseconds
_LISTED = 12
_EXACT = Context(prec=2000)
_COUNT = "(?:0|[1-9][0-9]*)"
_SHARED_SYNTAX = re.compile(rf"(?:\\[dDsSwW\W]|\{{{_COUNT}(?:,{_COUNT}?)?\}}|\(\?:|(?!\(\?|\[:)[^\\{{])*+", re.ASCII)
_DECLARE = "Send a corrected file, or say how to read the column with its `type` in `schema.columns`."


def expectations(rule: DeclaredColumn) -> dict[FaultKind, str]:
    """What each of the column's rules expects, in words that come from the settings alone."""
    expected: dict[FaultKind, str] = {}
    if rule.one_of is not None:
        more = len(rule.one_of) - _LISTED
        expected["one_of"] = f"one of: {', '.join(rule.one_of[:_LISTED])}{f' and {more:,} more' if more > 0 else ''}"
    if rule.pattern is not None:
        expected["pattern"] = f"text that matches {rule.pattern}"
    for side, bound in _bounds(rule):
        words = ("at least", "at most") if isinstance(bound, Decimal) else ("on or after", "on or before")
        expected[side] = f"{words[side == 'max']} {getattr(rule, side)}"
    return expected


def missing_value(column: str, rows: Vector, why: str = "") -> BadValues:
    return BadValues(column, rows, lambda _: f"A value is required{why}.", kind="required", expected="a value")


def is_blank(values: pa.Array) -> Vector:
    """JSON's `""` and a cell of spaces say no more than an empty cell does."""
    if values.type != pa.string():
        return ~present(values)
    is_empty: Vector = np.diff(spans(values)[1]) == 0
    return ~present(values) | is_empty | flags(pc.utf8_is_space(values))


def value_faults(column: str, rule: DeclaredColumn, given: pa.Array, values: pa.Array) -> Iterator[BadValues]:
    """`given` is the column as the file has it, and `values` is typed. NULL breaks none of these rules."""
    if values.null_count == len(values):
        return
    expected, filled = expectations(rule), present(values)

    def fault(kind: FaultKind, failed: Vector, wanted: str = "") -> BadValues:
        wanted = wanted or expected[kind]
        rows = np.flatnonzero(failed & filled)
        return BadValues(column, rows, lambda value: f"{quoted(value)} is not {wanted}.", kind=kind, expected=wanted)

    if rule.one_of is not None:
        yield fault("one_of", ~_is_one_of(rule.one_of, given, values))
    if rule.pattern is not None:
        yield fault("pattern", ~_is_match(rule.pattern, _as_written(given, values)))
    told = False
    for side, bound in _bounds(rule):
        if values.type != pa.string() and takes_bound(from_arrow(values.type), bound):
            yield fault(side, _is_beyond(values, comparable(bound, side == "max"), side))
            continue
        unread, beyond = _text_beyond(_as_written(given, values), bound, side)
        yield fault(side, beyond)
        if not told:
            told, example = True, getattr(rule, side)
            yield fault(side, unread, f"a {family_of_bound(bound)} such as {example}")._replace(remedy=_DECLARE)


def _bounds(rule: DeclaredColumn) -> Iterator[tuple[Side, Bound]]:
    if rule.min is not None:
        yield "min", parse_bound(rule.min)
    if rule.max is not None:
        yield "max", parse_bound(rule.max)


def _as_written(given: pa.Array, values: pa.Array) -> pa.Array:
    """Spaces around a number or a date are no part of it. Text keeps them."""
    if values.type == pa.string():
        return values
    return pc.utf8_trim_whitespace(given) if given.type == pa.string() else to_text(given)


def _is_one_of(choices: tuple[str, ...], given: pa.Array, values: pa.Array) -> Vector:
    """A typed cell may be spelt in another way than the choice that it equals, as `1.50` is beside `1.5`."""
    found = np.zeros(len(values), bool)
    if values.type != pa.string() and len(typed := typed_choices(choices, values.type)):
        found = flags(pc.is_in(values, typed))
        if (found | ~present(values)).all():
            return found
    return found | flags(pc.is_in(_as_written(given, values), typed_choices(choices, pa.string())))


@lru_cache(maxsize=256)
def typed_choices(choices: tuple[str, ...], arrow: pa.DataType) -> pa.Array:
    if arrow == pa.string():
        return pa.array(choices, arrow)
    typed = []
    for choice in () if isinstance(arrow, pa.JsonType) else choices:
        if not CODE.fullmatch(choice):  # `007` is not the number 7.
            with suppress(pa.ArrowException):
                typed.append(pa.array([choice]).cast(arrow))
    return pa.concat_arrays(typed) if typed else pa.nulls(0)


def _is_match(pattern: str, text: pa.Array) -> Vector:
    """Python's regexes define the rule. Arrow's are much faster, and are believed where both mean the same."""
    found, data = np.zeros(len(text), bool), spans(text)[0]
    if _SHARED_SYNTAX.fullmatch(pattern):
        with suppress(pa.ArrowInvalid):
            found = matches(text, pattern)
        if len(data) and (data.min() < ord(" ") or data.max() > ord("~")):  # They differ on what a space or letter is.
            found = found & flags(pc.ascii_is_printable(text))
    if (doubtful := ~found & present(text)).any():
        regex: re.Pattern[str] = compile_regex(pattern)
        found[doubtful] = _for_each_distinct(text.filter(doubtful), lambda cell: regex.fullmatch(cell) is not None)
    return found


def _for_each_distinct(text: pa.Array, judge: Callable[[str], int]) -> Vector:
    """The result for each cell, and 0 for NULL."""
    encoded = text.dictionary_encode()
    results = np.array([*map(judge, encoded.dictionary.to_pylist()), 0], np.int8)
    judged: Vector = results[encoded.indices.fill_null(len(results) - 1).to_numpy()]
    return judged


def _is_beyond(values: pa.Array, limit: Decimal, side: Side) -> Vector:
    """The limit is rounded inwards to what the type can hold, which keeps the comparison exact."""
    arrow, rounding = values.type, ROUND_CEILING if side == "min" else ROUND_FLOOR
    is_within = pc.greater_equal if side == "min" else pc.less_equal
    if pa.types.is_floating(arrow):
        return ~flags(is_within(values, pa.scalar(float(limit), arrow)))  # NaN is within no limit.
    if pa.types.is_decimal(arrow):
        if abs(limit) >= 10 ** (38 - arrow.scale) - 1:
            return np.full(len(values), (limit > 0) == (side == "min"))
        held = limit.quantize(Decimal(1).scaleb(-arrow.scale), rounding, _EXACT)
        return ~flags(is_within(values, pa.scalar(held, pa.decimal128(38, arrow.scale))))
    numbers = integers(values.cast(pa.int32())) * _DAY if arrow == pa.date32() else integers(values.cast(pa.int64()))
    whole = int(limit.to_integral_value(rounding))
    return numbers < whole if side == "min" else numbers > whole


def _text_beyond(text: pa.Array, bound: Bound, side: Side) -> tuple[Vector, Vector]:
    """For a column such as `007`, which is text: the cells that cannot be read as the bound is, and those beyond it."""
    fine, unread, beyond = range(3)
    limit = comparable(bound, side == "max")

    def judge(cell: str) -> int:
        try:
            value = parse_bound(cell)
        except ValueError:
            return unread
        if family_of_bound(value) != family_of_bound(bound):
            return unread
        number = comparable(value, upper=False)
        return beyond if (number < limit if side == "min" else number > limit) else fine

    results = _for_each_distinct(text, judge)
    return results == unread, results == beyond

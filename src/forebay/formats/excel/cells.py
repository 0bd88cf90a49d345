"""A sheet's values as text, and as columns."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from forebay.formats.values import exact_numbers, own_field
from forebay.types import text_field

NULL_WORDS = ("NA", "N/A", "NULL", "\\N")
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class ErrorCell(str):
    """Such as #DIV/0!."""

    __slots__ = ()


def shown(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, timedelta):
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value.days < 0)}{hours:02}{str(rest)[1:]}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _number(value: float) -> str:
    """At the 15 digits that a spreadsheet shows, unless it is a whole number that a double holds exactly."""
    if value.is_integer() and abs(value) <= 2**53:
        return str(int(value))
    digits = f"{value:.15g}"
    return f"{Decimal(digits):f}" if "e" in digits and 1e-20 < abs(value) < 1e20 else digits


def column(name: str, values: Sequence[Any], cells: pa.Array, nulls: Collection[str]) -> tuple[pa.Field, pa.Array]:
    """The column in the type that the sheet gave it, or as `cells`, its text, where that is left to the contract."""
    kinds = {type(value) for value in values if value != ""}
    if kinds and (kinds <= {date, datetime} or kinds in ({time}, {bool})):
        typed = pa.array([None if value == "" else _as_datetime(value, datetime in kinds) for value in values])
        return pa.field(name, typed.type), typed
    if not kinds & {int, float}:
        return pa.field(name, pa.string()), cells
    texts = cells.to_pylist()
    real = [text for text, value in zip(texts, values, strict=True) if type(value) in (int, float)]
    others = {text for text, value in zip(texts, values, strict=True) if type(value) not in (int, float)} - {""}
    # As cells, real numbers would be read by the decimal mark of the file's text, which may be a comma.
    fractions = any("." in text for text in real)
    if not others or (fractions and all(text in nulls or _PLAIN_NUMBER.fullmatch(text) for text in others)):
        numbers = exact_numbers(pa.array([None if not text or text in nulls else text for text in texts], pa.string()))
        return own_field(name, numbers.type), numbers
    if any(map(_LIKE_THOUSANDS.fullmatch, real)):
        return text_field(name), pa.array([text or None for text in texts], pa.string())
    return pa.field(name, pa.string()), cells


def _as_datetime(value: Any, wanted: bool) -> Any:
    return datetime.combine(value, time()) if wanted and type(value) is date else value

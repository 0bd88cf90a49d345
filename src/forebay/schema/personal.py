"""Recognises card numbers, e-mail addresses and phone numbers, by a cell's shape or by a column's name."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

import pyarrow as pa

from forebay.schema.rendering import to_text
from forebay.text.naming import snake_case

Kind = Literal["card numbers", "e-mail addresses", "phone numbers"]

# Each of these is read alike by Python and by Arrow.
SHAPES: dict[Kind, str] = {
    "card numbers": r"[2-6][0-9]{3}(?:[ -]?[0-9]{4}){3}|3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5}",
    "e-mail addresses": r"[^@\s,;|]+@[^@\s,;|]+\.[A-Za-z]{2,24}",
    "phone numbers": r"\+[0-9]{1,3}(?:[ .()/-]{0,2}[0-9]){7,13}|(?:\([0-9]{3}\) ?|[0-9]{3}[ .-])[0-9]{3}[ .-][0-9]{4}",
}
_WORDS: dict[Kind, re.Pattern[str]] = {
    "card numbers": re.compile(r"(?:credit_?|debit_?)?card(?:_?(?:number|num|no|nr))?|pan|cc_?(?:number|num|no)"),
    "e-mail addresses": re.compile(r"(?:e_?mail|mail|courriel|correo)(?:_?address)?"),
    "phone numbers": re.compile(
        r"(?:(?:t[eé]l[eé]|cell_?)?phone|tel|tel[eé]fon[eo]?|mobile?|fax|msisdn)(?:_?(?:number|nummer|no|nr))?"
    ),
}
_LOCAL_PHONE = r"[+(]?[0-9](?:[ .()/-]{0,2}[0-9]){6,14}"
_NO_NAME = re.compile(r"@[^@\s]+\.|(?:[0-9][ _.()/-]{0,2}){7}")
_DATE = re.compile(r"(?:19|20)[0-9]{2}[ _./-]?[01][0-9][ _./-]?[0-3][0-9]|(?:[0-3]?[0-9][_./-]){2}(?:19|20)[0-9]{2}")
_ENOUGH = 0.6  # The share of a column's values that must have the shape


@lru_cache(maxsize=4096)
def kind_named(name: str) -> Kind | None:
    """The kind of personal data that a name suggests.

    `Email 2` and `billing_phone` suggest one, and `card_type` none.
    """
    words = snake_case(name).rstrip("_0123456789")
    return next((kind for kind, named in _WORDS.items() if re.fullmatch(f"(?:.*_)?(?:{named.pattern})", words)), None)


def kind_of(name: str, values: pa.Array) -> Kind | None:
    """What a sample of a column's values looks like. Bare digits need a check digit or the name to speak for them."""
    if not (values.type == pa.string() or pa.types.is_integer(values.type)):
        return None
    cells = [cell for each in to_text(values).drop_null().to_pylist() if (cell := each.strip())]
    if not cells:
        return None
    named = kind_named(name)
    for kind, shape in SHAPES.items():
        found = filter(re.compile(_LOCAL_PHONE if kind == named == "phone numbers" else shape).fullmatch, cells)
        if kind == "card numbers" and kind != named:
            found = filter(_has_check_digit, found)
        if len(list(found)) >= _ENOUGH * len(cells):
            return kind
    return None


def _has_check_digit(cell: str) -> bool:
    digits = [int(char) for char in reversed(cell) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def is_no_name(heading: str) -> bool:
    """Whether a heading holds an e-mail address or a long number, and so is likely a value. A date is a name."""
    return bool(_NO_NAME.search(_DATE.sub("", heading, count=1)))

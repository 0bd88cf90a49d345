"""What the lines around a table, such as its titles and balances, show about the order of day and month."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import date

from forebay.schema.date_orders import OrderEvidence

_YEAR_LAST = r"(?<![\w./-])([0-3]?[0-9])([-./])([0-3]?[0-9])\2((?:19|20)[0-9]{2})(?![\w/]|[-.][0-9])"
_ISO = r"(?<![0-9])[0-9]{4}-[0-9]{2}-[0-9]{2}(?![0-9])"


def order_shown_around(evidence: OrderEvidence, lines: Collection[str]) -> bool | None:
    """Whether the day comes first, if all that the lines show agrees."""
    if not lines or evidence.possible() != {True, False} or not evidence.may_swap():
        return None
    orders = {order for line in lines for rule in (_by_spelling, _by_period) for order in rule(evidence, line)}
    return orders.pop() if len(orders) == 1 else None


def _by_spelling(evidence: OrderEvidence, line: str) -> Iterator[bool]:
    """A date that is spelt like the column's, and has only one reading."""
    if evidence.spreads:  # The column's years have two digits.
        return
    for first, mark, second, _ in re.findall(_YEAR_LAST, line):
        low, high = sorted((int(first), int(second)))
        if mark in evidence.marks and 0 < low <= 12 < high <= 31:
            yield int(first) == high


def _by_period(evidence: OrderEvidence, line: str) -> Iterator[bool]:
    """Two ISO dates in one line, between which the column's dates lie in only one order."""
    with suppress(ValueError):
        start, end = ((date.fromisoformat(each) - date(1970, 1, 1)).days for each in re.findall(_ISO, line))
        days = evidence.days
        inside = [order for order in (True, False) if start <= days[order][0] and days[order][-1] <= end]
        if len(inside) == 1:
            yield inside[0]

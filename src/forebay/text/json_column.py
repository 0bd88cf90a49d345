"""A column of small values as JSON text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any


def each_as_json(values: Iterable[Any], empty: str, encode: Callable[[Any], str]) -> list[str]:
    """Encode each value as JSON.

    A run of equal values is encoded once, as a batch's files mostly have equal details.
    """
    texts: list[str] = []
    for value, run in groupby(values):
        texts += [encode(value) if value else empty] * len(list(run))
    return texts

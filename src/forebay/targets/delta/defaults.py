"""The default values of Delta columns, which the schema holds as expressions in Spark's SQL."""

from __future__ import annotations

import re
from datetime import UTC, datetime

import pyarrow as pa

KEY = "CURRENT_DEFAULT"
_NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?:bd|[lsydf])?", re.IGNORECASE)
_TEXT = re.compile(r"""(?:(?:date|timestamp(?:_ntz)?)\s*)?(?:'([^'\\]*)'|"([^"\\]*)")""", re.IGNORECASE)
_NOW = re.compile(r"current_timestamp(\(\))?|now\(\)", re.IGNORECASE)
_TODAY = re.compile(r"current_date(\(\))?", re.IGNORECASE)


def evaluate(expression: str, kind: pa.DataType) -> pa.Scalar:
    """Evaluate a constant, or the present time or date in UTC. Raises ValueError for any other expression."""
    text, now = expression.strip(), datetime.now(UTC)
    if text.lower() == "null":
        return pa.scalar(None, kind)
    if _NOW.fullmatch(text) or _TODAY.fullmatch(text):
        return pa.scalar(now if _NOW.fullmatch(text) else now.date()).cast(kind)
    if text.lower() in ("true", "false"):
        return pa.scalar(text.lower() == "true").cast(kind)
    if constant := _NUMBER.fullmatch(text) or _TEXT.fullmatch(text):
        return pa.scalar(constant[constant.lastindex or 0]).cast(kind)
    raise ValueError(expression)

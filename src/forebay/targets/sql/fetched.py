"""Query results for drivers that give rows as tuples, and the check that a user's SQL is a query."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from forebay.errors import Misconfigured

_GROUP_ROWS, _GROUP_BYTES = 10_000, 16 << 20
_QUERY = re.compile(
    r"(?:\s|\(|--[^\n\r]*+|/\*(?!M?!)(?>.*?\*/))*+(select|with|show|desc|describe|explain|table|values)\b",
    re.IGNORECASE | re.DOTALL,
)
Row = Sequence[Any]


def check_is_query(sql: str, forbidden: re.Pattern[str]) -> None:
    """Refuse SQL that is not a query. `forbidden` matches what lets an apparent query write, in this database."""
    if not _QUERY.match(sql) or forbidden.search(sql):
        raise Misconfigured("A query must be one statement that only reads, such as SELECT.")


def in_groups(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Groups that are small in memory, even if the rows are long."""
    group: list[Row] = []
    size = 0
    for row in rows:
        group.append(row)
        size += sum(len(value) for value in row if isinstance(value, str | bytes | bytearray))
        if len(group) == _GROUP_ROWS or size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def as_batch(rows: Sequence[Row], schema: pa.Schema, convert: Callable[[Row, pa.DataType], pa.Array]) -> pa.RecordBatch:
    """`convert` makes an array of one column's values, and raises if one of them would change."""
    arrays = []
    for values, field in zip(zip(*rows, strict=True), schema, strict=True):
        try:
            arrays.append(convert(values, field.type))
        except (ValueError, TypeError, OverflowError) as error:
            raise Misconfigured(
                f'Column "{field.name}" holds a value that is not a valid {field.type}: {error}'
            ) from error
    return pa.RecordBatch.from_arrays(arrays, schema=schema)

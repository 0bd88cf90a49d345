"""A MySQL query's rows as an Arrow stream, in bounded memory."""

from __future__ import annotations

import re
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pymysql.constants import FIELD_TYPE, FLAG
from pymysql.cursors import SSCursor

from forebay.model.types import FILE_TYPE
from forebay.targets.mysql.connection import INTEGERS, Connection
from forebay.targets.sql import fetched, nested

WRITES_A_FILE = re.compile(r"\binto\s+(outfile|dumpfile)\s*['\"]", re.IGNORECASE)
_BINARY = 63  # The number of the character set of bytes
_TYPES = {
    **dict.fromkeys((*INTEGERS, FIELD_TYPE.YEAR), pa.int64()),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), pa.float64()),
    **dict.fromkeys((FIELD_TYPE.NULL, FIELD_TYPE.JSON), pa.string()),
    FIELD_TYPE.DATE: pa.date32(),
    FIELD_TYPE.TIME: pa.time64("us"),
    FIELD_TYPE.DATETIME: pa.timestamp("us"),
    FIELD_TYPE.TIMESTAMP: pa.timestamp("us", "UTC"),
}


def stream(
    connection: Connection, sql: str, schema: pa.Schema | None, translated: Callable[[], AbstractContextManager[None]]
) -> pa.RecordBatchReader:
    """Stream a query's rows. The stream takes ownership of `connection`."""
    connection.decoders = {}  # Arrow reads text faster than Python does.
    try:
        with translated():
            cursor = connection.cursor(SSCursor)
            cursor.execute(sql)
            fields, groups = connection.result_fields(), fetched.in_groups(cursor.fetchall_unbuffered())
            ahead = [group for group in (next(groups, None), next(groups, None)) if group]
        first = ahead[0] if ahead else []
        shape = schema or pa.schema(
            (each.name, _type(each, [row[n] for row in first])) for n, each in enumerate(fields)
        )
    except BaseException:
        connection.discard()
        raise

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            with translated():
                for group in chain(ahead, groups):
                    yield fetched.as_batch(group, shape, _array)
        finally:
            finish()

    unread = batches()
    finish = weakref.finalize(unread, connection.discard)
    if len(ahead) < 2:
        finish()  # Until it ends, the transaction keeps every commit from altering the table.
    return pa.RecordBatchReader.from_batches(shape, unread)


def _type(field: Any, first: list[Any]) -> pa.DataType:
    """Text where the first values do not fit the usual type, as a zero date or a TIME of 30 hours does not."""
    if field.type_code == FIELD_TYPE.NEWDECIMAL:
        kind = pa.decimal128(38, min(field.scale, 38))
    elif field.type_code == FIELD_TYPE.LONGLONG and field.flags & FLAG.UNSIGNED:
        kind = pa.uint64()
    else:
        kind = _TYPES.get(field.type_code, pa.binary() if field.charsetnr == _BINARY else pa.string())
    try:
        _array(first, kind)
    except ValueError:
        return pa.string()
    return kind


def _array(values: fetched.Row, kind: pa.DataType) -> pa.Array:
    if nested.is_json(kind):
        return nested.from_json(values, kind)
    if kind == pa.binary():
        return pa.array(values, kind)
    text = pa.array(values, pa.string())
    if kind == FILE_TYPE:
        return text.dictionary_encode()
    if pa.types.is_time(kind):
        return pc.binary_join_element_wise("1970-01-01", text, " ").cast(pa.timestamp("us")).cast(kind)
    if pa.types.is_timestamp(kind):
        return text.cast(pa.timestamp("us")).view(kind)
    if pa.types.is_decimal(kind):  # MySQL's have up to 65 digits.
        return text.cast(pa.decimal256(76, kind.scale)).cast(kind)
    return text.cast(kind)

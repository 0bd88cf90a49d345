"""Whether `1.080` and `6,718` have a decimal mark or a thousands mark, where no number proves it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import shapes_of, spans
from forebay.schema.amounts import BACKSLASH
from forebay.schema.numbers import OTHER_MARK
from forebay.schema.reading import Clues, ColumnReading

# Spreadsheets separate cells with semicolons just where the comma is the decimal mark.
_MARK_BY_DELIMITER = {",": ".", ";": ","}
_WRITTEN_BY_PROGRAMS = ("apache_log", "avro", "excel", "hive_text", "json", "orc", "parquet", "xml")
_WITH_COMMAS_FOR_THOUSANDS = {"$", "£", "¥", "￥", "円", "₩", "원", "₹", BACKSLASH}
_DIGITS_OF_AN_ID = 4
_TWO_WAYS = re.compile("-?9{1,3}([.,])999")
_WITH_BOTH_MARKS = re.compile(
    r"(?<![0-9.,])[1-9][0-9]{0,2}([.,])[0-9]{3}(?:\1[0-9]{3})*(?!\1)([.,])[0-9]{2}(?![.,]?[0-9])"
)


def clues_in(cells: pa.Array, reading: ColumnReading) -> Clues:
    if reading.proofs:
        may_be_lists = reading.proofs == (",",) and min(reading.whole, reading.scale) >= _DIGITS_OF_AN_ID
        return Clues(like_lists=may_be_lists and _are_ids(shapes_of(cells)[0]))  # Any other proof needs no clues.
    if not reading.styled:
        return Clues(bare_digits=reading.whole)
    shapes, shape_of = shapes_of(cells)
    marked = [_TWO_WAYS.fullmatch(shape) for shape in shapes]
    bare = [len(shape.lstrip("-")) for shape in shapes if re.fullmatch("-?9+", shape)]
    data, offsets = spans(cells)
    last_bytes = data.take(offsets[1:][np.array([*map(bool, marked), False]).take(shape_of)] - 1)
    marks = frozenset(each[1] for each in marked if each)
    return Clues(max(bare, default=0), marks, bool((last_bytes == ord("0")).any()))


def _are_ids(shapes: list[str]) -> bool:
    """Whether there are long whole numbers, and each cell with a comma is two such: `245008,676004`."""
    bare = {shape for shape in shapes if "," not in shape}
    return all(set(shape.split(",")) <= bare for shape in shapes)


def delimiter_mark(dialect: Mapping[str, Any]) -> str | None:
    """The decimal mark that usually goes with the file's delimiter."""
    return _MARK_BY_DELIMITER.get(dialect.get("delimiter") or "")


def mark_shown_around(lines: Collection[str]) -> str | None:
    """The decimal mark of amounts such as `3.600,00` in a table's titles and balances, if they all agree."""
    marks = {mark for line in lines for _, mark in _WITH_BOTH_MARKS.findall(line)}
    return marks.pop() if len(marks) == 1 else None


def likely_mark(clues: Clues, currency: str | None, dialect: Mapping[str, Any]) -> str | None:
    """The decimal mark that the column's other values and the delimiter point to, unless they disagree."""
    usual = delimiter_mark(dialect)
    if len(clues.marks) != 1:
        return "." if usual == "." else None
    (written,) = clues.marks
    if written == "." and dialect.get("type") in _WRITTEN_BY_PROGRAMS:
        usual = "."
    if looks_grouped(clues, usual) or (written == "," and currency in _WITH_COMMAS_FOR_THOUSANDS):
        return None if usual == written else OTHER_MARK[written]
    # Plenty of programs write points between semicolons, so a semicolon alone does not make a thousand of `1.250`.
    return usual if usual in (".", written) else None


def looks_grouped(clues: Clues, usual: str | None) -> bool:
    """Whether the column's whole numbers, such as 740 beside `1,110`, show that its mark is for thousands.

    Whatever writes 740 and not 740.000 would write 1.08 and not 1.080. And among measurements with three places, a
    whole number is one in a thousand.
    """
    if len(clues.marks) != 1 or clues.bare_digits not in (2, 3):
        return False
    (written,) = clues.marks
    hundreds = clues.bare_digits == 3
    if usual == OTHER_MARK[written]:
        return hundreds or clues.ends_in_zero
    if written == ",":
        return hundreds or (usual is not None and clues.ends_in_zero)
    return clues.ends_in_zero and (hundreds or usual is not None)

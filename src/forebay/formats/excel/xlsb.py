"""Reads xlsb, whose parts are runs of binary records. Their numbers and layouts are those of [MS-XLSB]."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import IO

from forebay.formats.excel.collector import ERRORS, OTHER_ERROR, Collector, Value
from forebay.formats.excel.number_formats import NumberFormat, formats_of_styles
from forebay.formats.excel.package import Package
from forebay.formats.excel.sheets import Book, CellKind, Sheet

_ROW, _SHARED_STRING, _FORMAT, _STYLE, _RICH_CELL = 0, 19, 44, 47, 62
_END_OF_CELLS, _BOOK_PROPERTIES, _SHEET, _MERGE, _CELL_STYLES = 146, 153, 156, 176, 617
_SHORT = range(12, 19)  # The cells 1 to 7 without their column, which is the next one
_STRINGS_AT_ONCE = 2_000
_LONGEST_RECORD = (1 << 28) - 1  # A size has at most four bytes


def read_xlsb(package: Package, book: Book) -> None:
    formats = _formats(package)
    shared = _read_shared_strings(package, book)
    links = []
    for record, data in _records(package.open(package.main)):
        if record == _BOOK_PROPERTIES:
            book.from_1904 = bool(data[0] & 1)
        elif record == _SHEET:
            link = _string(data, 8)
            book.add_sheet(_string(data, 12 + 2 * len(link)), hidden=bool(data[0]))
            links.append(link)
    for sheet, link in zip(book.sheets, links, strict=True):
        if sheet.wanted and (part := package.worksheet(link)):
            _read_sheet(package.open(part), sheet, formats, shared)


def _records(part: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    read = io.BufferedReader(part).read  # type: ignore[type-var]

    def number(byte: bytes) -> int:
        """Read a number that has seven bits in each byte, the lowest first."""
        return byte[0] if byte[0] < 128 else byte[0] - 128 + (number(read(1)) << 7)

    while byte := read(1):
        record = number(byte)
        if (size := number(read(1))) > _LONGEST_RECORD or len(data := read(size)) < size:
            raise ValueError("a record runs past the end of its part")
        yield record, data


def _string(data: bytes, start: int) -> str:
    (length,) = struct.unpack_from("<i", data, start)  # -1 for no string
    if start + 4 + 2 * length > len(data):
        raise ValueError("a string runs past the end of its record")
    return data[start + 4 : start + 4 + 2 * max(length, 0)].decode("utf-16-le")


def _formats(package: Package) -> list[NumberFormat]:
    part = package.shared("styles")
    custom, numbers = {}, []
    for record, data in _records(package.open(part)) if part else ():
        if record == _FORMAT:
            custom[int.from_bytes(data[:2], "little")] = _string(data, 2)
        elif record == _STYLE:
            numbers.append(int.from_bytes(data[2:4], "little"))
        elif record == _CELL_STYLES:
            numbers.clear()  # Those so far were named styles, to which no cell refers.
    return formats_of_styles(numbers, custom)


def _read_shared_strings(package: Package, book: Book) -> int:
    part = package.shared("sharedStrings")
    texts: list[str] = []
    for record, data in _records(package.open(part)) if part else ():
        if record == _SHARED_STRING:
            texts.append(_string(data, 1))
        if len(texts) == _STRINGS_AT_ONCE:
            book.strings.add(texts)
            texts.clear()
    book.strings.add(texts)
    return len(book.strings)


def _read_sheet(part: IO[bytes], sheet: Sheet, formats: list[NumberFormat], shared: int) -> None:
    collector, row, column, ended = Collector(sheet, formats), 0, -1, False
    for record, data in _records(part):
        if record == _MERGE:
            first_row, last_row, first_column, last_column = struct.unpack_from("<4i", data)
            sheet.merges.append((first_row, first_column, last_row, last_column))
        elif ended or record == _END_OF_CELLS:
            ended = True
        elif record == _ROW:
            row, column = int.from_bytes(data[:4], "little"), -1
        elif record < _SHORT.stop or record == _RICH_CELL:
            if record in _SHORT:
                record, column = record - 11, column + 1
            else:
                column, data = int.from_bytes(data[:4], "little"), data[4:]
            if value := _value(record, data[4:], shared):
                collector.add(row, column, *value, int.from_bytes(data[:3], "little"))
    if not ended:
        raise ValueError("a sheet has no end")
    collector.flush()


def _value(record: int, data: bytes, shared: int) -> Value | None:
    """From 8 to 11 they are formulas, which start with their result."""
    match record:
        case 2:
            return CellKind.NUMBER, _packed_number(data)
        case 3 | 11:
            return CellKind.ERROR, ERRORS.get(data[0], OTHER_ERROR)
        case 4 | 10:
            return CellKind.BOOLEAN, data[0]
        case 5 | 9:
            return CellKind.NUMBER, struct.unpack_from("<d", data)[0]
        case 6 | 8:
            return CellKind.TEXT, _string(data, 0)
        case 7:
            if (index := int.from_bytes(data[:4], "little")) >= shared:
                raise ValueError(f"there is no shared string {index}")
            return CellKind.TEXT, index
    return (CellKind.TEXT, _string(data, 1)) if record == _RICH_CELL else None


def _packed_number(data: bytes) -> float:
    """30 bits that are an integer or the top of a double, and two flags: which of those, and whether it is in cents."""
    (bits,) = struct.unpack_from("<i", data)
    number: float = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<ii", 0, bits & ~3))[0]
    return number / 100 if bits & 1 else number

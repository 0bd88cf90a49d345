"""A workbook's cells in memory. Only cells with a value take room, and a shared string is held once."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, flags, spans
from forebay.errors import BadFile
from forebay.formats.faults import SEND_AGAIN, check_expansion, past_limit
from forebay.formats.parser import Document

CELL = np.dtype([("row", "i4"), ("column", "i2"), ("kind", "u1"), ("value", "f8")])  # Rows and columns count from 0
Merge = tuple[int, int, int, int]  # The first row and column, then the last


class CellKind(IntEnum):
    """What a cell's `value` stands for. From TEXT on, it is a position in the workbook's strings."""

    EMPTY = 0
    NUMBER = 1
    BOOLEAN = 2
    DATE = 3  # Milliseconds since 1970
    TIMESTAMP = 4  # Milliseconds since 1970
    TIME = 5  # Milliseconds since midnight
    UNCALCULATED = 6  # A formula that was saved without its result
    TEXT = 7
    SPACE = 8  # Text that is nothing but white space
    ERROR = 9  # Such as #DIV/0!
    DIGITS = 10  # A whole number that is too long for a double
    CODE = 11  # A number that its format pads with zeros. The next string is the plain number
    NO_DATE = 12  # A number that is formatted as a date, but is no day of the calendar


class Strings:
    """The strings of all sheets, end to end. Nothing can be added once `array` has been used."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._offsets = array("q", [0])
        self._blank = bytearray()

    def __len__(self) -> int:
        return len(self._blank)

    def add(self, texts: pa.Array | Sequence[str]) -> Vector:
        """Add strings, and return their positions."""
        texts = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.string())
        first = len(self)
        if len(texts):
            data, offsets = spans(texts)
            self._offsets.frombytes((offsets[1:].astype(np.int64) + len(self._data)).tobytes())
            self._data += data.data
            self._blank += (flags(pc.utf8_is_space(texts)) | (np.diff(offsets) == 0)).tobytes()
        return np.arange(first, len(self))

    def are_blank(self, positions: Vector) -> Vector:
        blank: Vector = np.frombuffer(self._blank, bool)[positions]
        return blank

    def sizes(self, cells: Vector) -> Vector:
        """The bytes of each cell's string, or 0 if it has none."""
        offsets, sizes = np.frombuffer(self._offsets, np.int64), np.zeros(cells.shape, np.int64)
        chosen = cells["kind"] >= CellKind.TEXT
        positions = cells["value"][chosen].astype(np.int64)
        sizes[chosen] = offsets[positions + 1] - offsets[positions]
        return sizes

    @cached_property
    def array(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._data)]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)


class Book:
    """What a format's reader fills in. `wanted` says, from a sheet's number and name, whether to read its cells."""

    def __init__(self, document: Document, wanted: Callable[[int, str], bool]) -> None:
        self.document, self._wanted = document, wanted
        self.strings = Strings()
        self.sheets: list[Sheet] = []
        self.from_1904 = False  # Whether day 0 is 1 January 1904
        self._size = 0

    def add_sheet(self, name: str, hidden: bool) -> Sheet:
        number = len(self.sheets) + 1
        self.sheets.append(Sheet(self, name, hidden, self._wanted(number, name)))
        return self.sheets[-1]

    def charge(self, size: int) -> None:
        """Count bytes of cells. Shared strings and repeated cells let a tiny file stand for a huge table."""
        self._size += size
        check_expansion("The workbook's cells", self._size, self.document.content.size, self.document.limits)


class Sheet:
    def __init__(self, book: Book, name: str, hidden: bool, wanted: bool) -> None:
        self.book, self.name, self.hidden, self.wanted = book, name, hidden, wanted
        self.merges: list[Merge] = []
        self.bold: set[int] = set()  # The lines that have text in bold type in their first columns, if that is known
        self.units: dict[int, dict[str, int]] = {}  # By column: the units that formats show, and the first line of each
        self._stored = bytearray()
        self._last_place = -1
        self._in_order = True

    def add(self, cells: Vector) -> None:
        """Take an array of CELL. Those that hold an empty string are dropped."""
        strings, limits = self.book.strings, self.book.document.limits
        texts = np.flatnonzero(cells["kind"] == CellKind.TEXT)
        cells["kind"][texts[strings.are_blank(cells["value"][texts].astype(np.int64))]] = CellKind.SPACE
        sizes = strings.sizes(cells)
        self.book.charge(cells.nbytes + int(sizes.sum()))
        if (empty := (cells["kind"] == CellKind.SPACE) & (sizes == 0)).any():
            cells = cells[~empty]
        if len(cells):
            if (places := _places(cells)).min() < 0:
                raise BadFile("The workbook has a cell above its first row.", remedy=SEND_AGAIN)
            self._in_order &= bool(places[0] > self._last_place and (np.diff(places) > 0).all())
            self._last_place = int(places[-1])
            self._stored += cells.tobytes()
        if len(self._stored) // CELL.itemsize > limits.sheet_cells:
            raise past_limit(limits, "sheet_cells")

    @cached_property
    def cells(self) -> Vector:
        """Row by row, from left to right. Nothing can be added once this has been used."""
        cells = np.frombuffer(self._stored, CELL)
        if self._in_order:
            return cells
        # A cell that is written twice has its last value, as in a spreadsheet program.
        backwards = cells[::-1]
        ordered: Vector = backwards[np.unique(_places(backwards), return_index=True)[1]]
        return ordered


def _places(cells: Vector) -> Vector:
    places: Vector = (cells["row"].astype(np.int64) << 16) + cells["column"]
    return places

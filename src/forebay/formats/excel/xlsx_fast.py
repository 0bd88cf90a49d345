"""Reads xlsx rows and shared strings as whole arrays, if they are written as usual. The XML parser reads the others."""

from __future__ import annotations

import re
import string
from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import fromstring

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, cut, flags, integers, matches, rewrite
from forebay.formats.excel.sheets import CELL, CellKind
from forebay.formats.excel.spelling import XML_SPACE, column_number, unescaped

_ATTRIBUTES = re.compile(r'"(?: (?:s="(?P<style>\d+)"|t="(?P<type>\w+)"|(?![st]=|xmlns)\w+="\w*"))* ?/?')
_NUMBERED_ROW = re.compile(rb'<row r="(\d+)"')
_SHARED = 255  # Stands in for Kind.TEXT while the value is still an index that has to be checked
_KINDS = {
    "n": CellKind.NUMBER,
    "b": CellKind.BOOLEAN,
    "s": _SHARED,
    "str": CellKind.TEXT,
    "inlineStr": CellKind.TEXT,
    "e": CellKind.ERROR,
}
# Each tag that is understood, and those that may follow it. Rich text, comments and prefixed names are not among them.
_FOLLOWERS = {
    **dict.fromkeys(("row", "/c", "c/"), ("c", "c/", "/row")),
    **dict.fromkeys(("/row", "row/"), ("row", "row/")),
    **dict.fromkeys(("/f", "f/"), ("v", "v/")),  # A formula must have a result.
    **dict.fromkeys(("/v", "v/", "/is"), ("/c",)),
    **dict.fromkeys(("/t", "t/"), ("/is",)),
    **{name: (f"/{name}",) for name in "fvt"},
    "c": ("f", "f/", "v", "v/", "is", "/c"),
    "is": ("t", "t/"),
}
_EMPTY = 16  # Added to the number of a tag that closes itself. The number 0 is for a tag that is not understood
_TAGS = {name: number for number, name in enumerate((name for name in _FOLLOWERS if name[-1] != "/"), 1)}
_BY_FIRST_BYTES = np.zeros(1 << 16, np.uint16)
for _name, _number in list(_TAGS.items()):
    _BY_FIRST_BYTES[[int.from_bytes(f"{_name}{end}"[:2].encode()) for end in " >/"]] = _number
    _TAGS[f"{_name}/"] = _number + _EMPTY
_MAY_FOLLOW = np.zeros(1 << 10, bool)
_MAY_FOLLOW[[_TAGS[name] << 5 | _TAGS[each] for name, followers in _FOLLOWERS.items() for each in followers]] = True
_IS_VALUE = np.isin(np.arange(2 * _EMPTY), [_TAGS[name] for name in ("v", "v/", "t", "t/")])
_PRESERVING = pa.array(['<t xml:space="preserve"', '<v xml:space="preserve"'])
_PLAIN_STRINGS = r'^(?:\s*<si>\s*<t(?: xml:space="preserve")?>[^<>\x00-\x08\x0b\x0c\x0e-\x1f]*</t>\s*</si>)+$'
_UNUSUAL = (ValueError, KeyError, IndexError, SyntaxError)  # Arrow's and XML's errors are among these.


class ScannedRows(NamedTuple):
    cells: Vector  # Those that have a value
    styles: Vector
    last_row: int
    has_text: Vector  # The cells that bring their own string. Their value is not set yet
    texts: pa.Array


def scan_rows(block: bytes, shared: int) -> ScannedRows | None:
    """None if anything in the block is unusual. It may run on any thread."""
    try:
        return _scan(block, shared)
    except _UNUSUAL:
        return None


def scan_strings(block: bytes) -> pa.Array | None:
    """The texts of a run of shared strings. None unless each is one piece of plain text."""
    if not pc.match_substring_regex(pa.scalar(block, pa.binary()), _PLAIN_STRINGS).as_py():
        return None
    data = np.frombuffer(block, np.uint8)
    starts, ends = np.flatnonzero(data == ord("<")), np.flatnonzero(data == ord(">"))
    texts = cut(data, ends[1::4] + 1, starts[2::4])
    unsure = texts.filter(ends[1::4] - starts[1::4] == len("<t"))
    try:
        _require(pc.ascii_trim(unsure, XML_SPACE).equals(unsure) and not flags(pc.match_substring(unsure, "&#")).any())
        return _decoded(texts)
    except _UNUSUAL:
        return None


def _scan(block: bytes, shared: int) -> ScannedRows:
    data = np.frombuffer(block, np.uint8)
    starts, ends = np.flatnonzero(data == ord("<")), np.flatnonzero(data == ord(">"))
    if len(ends) != len(starts):  # Text may hold a bare ">".
        ends = ends[np.searchsorted(ends, starts)]
    tags = _BY_FIRST_BYTES[(data[starts + 1].astype(np.uint16) << 8) | data[starts + 2]]
    tags[data[ends - 1] == ord("/")] += _EMPTY
    _require(tags[0] % _EMPTY == _TAGS["row"] and _MAY_FOLLOW[tags[:-1] << 5 | tags[1:]].all())
    # A value belongs to the last cell that began before it.
    is_cell, values = tags == _TAGS["c"], np.flatnonzero(_IS_VALUE[tags])
    owners = np.flatnonzero(is_cell)[np.cumsum(is_cell)[values] - 1]
    cells, styles = _cells(data, starts[owners], ends[owners])
    closed = tags[values] > _EMPTY
    texts = cut(data, ends[values] + 1, np.where(closed, ends[values] + 1, starts[values + 1]))
    inline, errors = data[starts[values] + 1] == ord("t"), cells["kind"] == CellKind.ERROR
    is_text = (cells["kind"] == CellKind.TEXT) | errors
    _require((cells["kind"][inline] == CellKind.TEXT).all())
    preserving = ~closed & (ends[values] - starts[values] > len("<v "))
    _require(flags(pc.is_in(cut(data, starts[values[preserving]], ends[values[preserving]]), _PRESERVING)).all())
    unsure = texts.filter(inline & ~preserving)
    _require(pc.ascii_trim(unsure, XML_SPACE).equals(unsure))
    for chosen, usual in ((errors, "#[^_]+|#[A-Z_]+"), (cells["kind"] == CellKind.BOOLEAN, "[01]")):
        _require(not chosen.any() or matches(texts.filter(chosen), usual).all())
    numbers = texts.filter(~is_text).cast(pa.float64()).to_numpy()
    indices = numbers[cells["kind"][~is_text] == _SHARED]
    _require(((indices >= 0) & (indices < shared)).all() and not (np.abs(numbers) >= 2**53).any())
    last_row = _NUMBERED_ROW.match(block, block.rfind(b"<row"))
    if not last_row:
        raise ValueError
    cells["value"][~is_text] = numbers
    cells["kind"][cells["kind"] == _SHARED] = CellKind.TEXT
    return ScannedRows(cells, styles, int(last_row[1]) - 1, is_text, _decoded(texts.filter(is_text)))


def _require(holds: object) -> None:
    if not holds:
        raise ValueError


def _cells(data: Vector, starts: Vector, ends: Vector) -> tuple[Vector, Vector]:
    """The place, kind and style that each tag such as `<c r="B7" s="2" t="s">` gives."""
    _require(all((data[starts + at] == byte).all() for at, byte in enumerate(b'r="', 3)))
    quotes = np.flatnonzero(data == ord('"'))
    closing = quotes[np.searchsorted(quotes, starts + 6)]
    _require((closing < ends).all())
    references = cut(data, starts + 6, closing)
    letters = pc.ascii_rtrim(references, string.digits).dictionary_encode()
    rest = cut(data, closing, ends).dictionary_encode()
    columns = np.array([column_number(each) for each in letters.dictionary.to_pylist()], np.int16)
    about = np.array([_kind_and_style(each) for each in rest.dictionary.to_pylist()], np.int64).reshape(-1, 2)
    cells = np.zeros(len(starts), CELL)
    cells["row"] = integers(pc.ascii_ltrim(references, string.ascii_uppercase).cast(pa.int32())) - 1
    cells["column"] = columns[integers(letters.indices)]
    cells["kind"] = about[:, 0][integers(rest.indices)]
    return cells, about[:, 1][integers(rest.indices)]


@lru_cache(maxsize=4096)
def _kind_and_style(attributes: str) -> tuple[int, int]:
    if not (found := _ATTRIBUTES.fullmatch(attributes)):
        raise ValueError
    return _KINDS[found["type"] or "n"], int(found["style"] or 0)


def _decoded(texts: pa.Array) -> pa.Array:
    texts.validate(full=True)  # A sheet in another encoding than UTF-8 fails here.
    escaped = flags(pc.match_substring_regex(texts, r"[&\r]|_x"))
    return rewrite(texts, escaped, lambda text: unescaped(fromstring(f"<t>{text}</t>").text or ""))

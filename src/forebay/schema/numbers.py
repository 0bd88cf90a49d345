"""The grammar of numbers. `read_numbers` defines it; `read_plain_numbers` is a short cut that must agree."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, matches, only, present, shapes_of, spans, strings
from forebay.arrays.numerals import MAX_DIGITS, to_decimals
from forebay.schema.digits import NOT_FINITE, measure, measure_typed
from forebay.schema.reading import ColumnReading, Sign, Style, in_order

OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f\u2009"
_ZERO, _NINE, _MINUS, _POINT, _COMMA = b"09-.,"
CODE = re.compile("0[0-9]+")
_TWO_WAYS = re.compile("-?[1-9][0-9]{0,2}[.,][0-9]{3}")
_OCTET = r"(?:1[0-9][0-9]|2[0-4][0-9]|25[0-5]|[0-9][0-9]?)"
_ADDRESS = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
# Programs write an exponent with a point or a sign, or at least as `1e5`. Batch numbers and hashes do not.
EXPONENT_CODE = re.compile("[0-9]+E[0-9]+|[0-9]{2,}e[0-9]+|[0-9]e[0-9]{3,}")


def _group_marks(mark: str, thousands: str | None) -> list[str]:
    if thousands is None:
        return [OTHER_MARK[mark], "'", "’", *_SPACES]
    return list(_SPACES) if thousands == " " else [thousands] if thousands not in ("", mark) else []


@lru_cache
def number_pattern(mark: str, thousands: str | None) -> re.Pattern[str]:
    groups = _group_marks(mark, thousands)
    wholes = ["0", "[1-9][0-9]*", *(f"[1-9][0-9]{{0,2}}(?:{re.escape(group)}[0-9]{{3}})+" for group in groups)]
    if "," in groups:
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores
    whole, point, exponent = f"(?:{'|'.join(wholes)})", re.escape(mark), "[eE][-+]?[0-9]{1,4}"
    # A plus before bare digits marks a telephone number.
    fraction = f"(?:{whole}{point}[0-9]*|{point}[0-9]+)"
    return re.compile(f"-?{whole}|[-+]?{fraction}(?:{exponent})?|[-+]?(?:0|[1-9][0-9]*){exponent}|{NOT_FINITE}")


def read_numbers(cells: pa.Array, style: Style, thousands: str | None, exponents: bool = False) -> ColumnReading:
    """Read cells as numbers. Without a `style`, use the first that the cells prove.

    With `exponents`, `12E3` is a number rather than a code.
    """
    shapes, shape_of = shapes_of(cells, leading_zeros=True)

    def having(pattern: re.Pattern[str]) -> Vector:
        return np.array([*(pattern.fullmatch(shape) is not None for shape in shapes), False]).take(shape_of)

    filled = present(cells)
    padded, lettered = having(CODE), np.zeros(len(cells), bool) if exponents else having(EXPONENT_CODE)
    fits = {each: having(number_pattern(each, thousands)) & ~lettered for each in OTHER_MARK}
    two_ways = fits["."] & fits[","] & having(_TWO_WAYS)
    needs: dict[Style, Vector] = {each: fits[each] & ~fits[other] for each, other in OTHER_MARK.items()}
    styled = bool((two_ways | needs["."] | needs[","]).any())
    if any(shape.count(".") == 3 for shape in shapes):
        needs[","] &= ~matches(cells, _ADDRESS)
    proofs = in_order(needs)
    style = style or next(iter(proofs), None)
    mark = "," if style == "," else "."
    read = fits[mark] if style in OTHER_MARK else fits[mark] & ~two_ways
    numbers = "".join(filter(number_pattern(mark, thousands).fullmatch, shapes))
    groups = [group for group in _group_marks(mark, thousands) if group in numbers]
    reading = measure(_plain_spelling(only(cells, read), mark, groups))
    reading.style, reading.styled, reading.proofs = style, styled, proofs
    reading.unread, reading.codes = np.flatnonzero(filled & ~read), np.flatnonzero(padded | lettered)
    reading.misfits = np.flatnonzero(filled & ~fits["."] & ~fits[","])
    reading.signs |= Sign.CODE if len(reading.codes) else Sign.NONE
    reading.signs |= Sign.EXPONENT_CODE if lettered.any() else Sign.NONE
    # People type plain spaces into telephone numbers. The other kinds come from programs that format numbers.
    reading.signs |= Sign.SPACED if thousands is None and " " in groups else Sign.NONE
    return reading


def are_addresses(cells: pa.Array) -> bool:
    """Whether all are IP addresses, some of which look like numbers with thousands marks."""
    return cells.type == pa.string() and bool(matches(cells.drop_null(), _ADDRESS).all())


def _plain_spelling(text: pa.Array, mark: str, groups: list[str]) -> pa.Array:
    for group in groups:
        text = pc.replace_substring(text, group, "")
    return pc.replace_substring(text, ",", ".") if mark == "," else text


def read_plain_numbers(cells: pa.Array, style: Style, thousands: str | None) -> ColumnReading | None:
    """The reading of cells that are all integers or decimals in one style, or else None.

    Arrow's casts check the order of signs, digits and points;
    what they let through (`007`, `0x10`, `+1`, `1e1`) is ruled out on the bytes.
    """
    data, offsets = spans(cells)
    lengths = offsets[1:] - offsets[:-1]
    if not len(data) or data.max() > _NINE or len(cells) - np.count_nonzero(lengths > 0) != cells.null_count:
        return None
    try:
        if data.min() >= _ZERO:
            return _read_digits(cells, (data.take(offsets[:-1], mode="clip") == _ZERO) & (lengths > 1))
        if isinstance(style, str) and style in OTHER_MARK:
            return _read_marked(data, offsets, lengths, style, thousands)
        for mark in () if style else OTHER_MARK:
            reading = _read_marked(data, offsets, lengths, mark, thousands)
            if reading and (reading.proofs or not reading.styled):
                return reading
    except pa.ArrowInvalid:
        pass
    return None


def _read_digits(cells: pa.Array, padded: Vector) -> ColumnReading:
    if not padded.any():
        return measure_typed(cells.cast(pa.int64()))
    reading = measure_typed(only(cells, ~padded).cast(pa.int64()))
    reading.unread = reading.misfits = reading.codes = np.flatnonzero(padded)
    reading.signs = Sign.CODE
    return reading


def _read_marked(
    data: Vector, offsets: Vector, lengths: Vector, mark: str, thousands: str | None
) -> ColumnReading | None:
    starts, lowest = offsets[:-1], int(data.min())
    filled = None if lengths.all() else lengths > 0
    point = pc.find_substring(strings(data, offsets), mark).to_numpy()
    pointed = point >= 0
    whole = np.where(pointed, point, lengths)
    places = lengths - whole - pointed
    first = data.take(starts, mode="clip")
    negative = (first == _MINUS) & (lengths > 0)
    if negative.any():
        starts, whole = starts + negative, whole - negative
        first = data.take(starts, mode="clip")
    if ((first == _ZERO) & (whole > 1)).any():
        return None

    group = chr(lowest) if lowest < _COMMA else OTHER_MARK[mark]
    allowed = _group_marks(mark, thousands)
    is_group = data == ord(group)
    marked, signs = pointed, Sign.NONE
    two_ways = (places == 3) & (whole > 0) & (whole < 4) & (first != _ZERO) if thousands is None else False
    if total := int(np.count_nonzero(is_group)):
        counts = _count_groups(is_group, starts + whole, whole, total) if group in allowed else None
        if counts is None or (thousands is not None and group in OTHER_MARK):
            return None
        if group in OTHER_MARK:
            if group == "." and ((counts == 3) & ~pointed).any():  # Perhaps an IP address
                return None
            marked, two_ways = pointed | (counts > 0), two_ways | ((counts == 1) & ~pointed)
        signs = Sign.SPACED if group == " " and thousands is None else Sign.NONE
        data, whole = data[~is_group], whole - counts
        offsets = offsets - np.concatenate(([0], np.cumsum(counts)))
    if mark == ",":
        if (data == _POINT).any():
            return None
        data = data + (data == _COMMA).view(np.uint8) * np.uint8(_POINT - _COMMA)
    scale, digits = int(places.max()), int(whole.max())
    if digits <= 1:
        digits = int(((whole == 1) & (first != _ZERO)).any())
    if data.min() < _MINUS or digits + scale > MAX_DIGITS or (not scale and pointed.any()):
        return None
    text = strings(data, offsets, filled)
    if scale:
        reading = ColumnReading("number", to_decimals(text, digits, scale), whole=digits, scale=scale, plain=text)
    else:
        reading = measure_typed(text.cast(pa.int64()))
    reading.style, reading.styled, reading.signs = mark, bool(marked.any()), signs
    reading.proofs = (mark,) if (marked > two_ways).any() else ()
    return reading


def _count_groups(is_group: Vector, ends: Vector, whole: Vector, total: int) -> Vector | None:
    """How many thousands marks each cell has, if every one is in its place."""
    grouped = (whole > 4) & is_group.take(ends - 4, mode="clip")
    counts: Vector = np.where(grouped, whole >> 2, 0)
    if counts.sum() != total or counts.max() > MAX_DIGITS or (grouped & (whole & 3 == 0)).any():
        return None
    for nth in range(2, int(counts.max()) + 1):
        if not is_group[ends[counts >= nth] - 4 * nth].all():
            return None
    return counts

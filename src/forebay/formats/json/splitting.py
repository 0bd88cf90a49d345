"""Find where JSON records start and end, without parsing them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forebay.errors import BadFile
from forebay.formats import text
from forebay.formats.faults import SEND_AGAIN, past_limit
from forebay.model.options import Limits

Places = NDArray[np.int64]
Codes = NDArray[np.uint8]
Bits = NDArray[np.uint64]  # One for each byte of a block, from the lowest bit of the first word on
QUOTE, BACKSLASH, COMMA, COLON, OPEN, CLOSE, SPACE = b'"\\,:{} '
BETWEEN_VALUES = b" \t\r\n,\x00\x1a\x1e\xef\xbb\xbf"  # With a record separator, a final Ctrl-Z and a byte order mark


@dataclass(frozen=True, slots=True)
class RecordRun:
    """Consecutive records. Between them `data` holds only white space."""

    data: bytes
    starts: Places
    ends: Places
    lines: Places
    by_line: bool = False  # Each is a line, so a broken one leaves the others readable
    numbers: Places | None = None  # In envelopes: how many records came before each, the rejected ones included

    def __len__(self) -> int:
        return len(self.starts)

    def first(self, size: int) -> RecordRun:
        """Those that start in the first `size` bytes, and at least one."""
        return self.part(0, max(1, int(np.searchsorted(self.starts, size))))

    def part(self, first: int, stop: int) -> RecordRun:
        """The records from number `first` up to number `stop`."""
        if not first and stop >= len(self):
            return self
        offset, rows = int(self.starts[first]) if first else 0, slice(first, stop)
        data = self.data[offset : self.starts[stop] if stop < len(self) else None]
        numbers = None if self.numbers is None else self.numbers[rows]
        starts, ends = self.starts[rows] - offset, self.ends[rows] - offset
        return RecordRun(data, starts, ends, self.lines[rows], self.by_line, numbers)

    def texts(self) -> list[bytes]:
        return [self.data[start:end] for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]


def records_of(texts: Sequence[bytes], lines: Places) -> RecordRun:
    lengths = np.fromiter(map(len, texts), np.int64)
    ends = np.cumsum(lengths + 1) - 1
    return RecordRun(b"\n".join([*texts, b""]), ends - lengths, ends, lines)


def cut_off(line: int | None = None) -> BadFile:
    return BadFile("The JSON is cut off, or a bracket or quote is left open.", line, remedy=SEND_AGAIN)


def split_lines(data: bytes, first_line: int) -> RecordRun:
    ends = np.append(np.flatnonzero(text.line_end_mask(data)), len(data))
    starts, ends = trimmed(data, np.append(0, ends[:-1] + 1), ends)
    filled = np.flatnonzero(starts < ends)
    return RecordRun(data, starts[filled], ends[filled], filled + first_line, by_line=True)


def trimmed(data: bytes, starts: Places, ends: Places) -> tuple[Places, Places]:
    """The spans without white space at either end. A blank one comes back with its start at or past its end."""
    codes = np.frombuffer(data or b" ", np.uint8)
    for _ in range(3):  # Enough for CRLF and ", ", and far cheaper than the search below
        filled = starts < ends
        ahead, behind = filled & _blank(codes.take(starts, mode="clip")), filled & _blank(codes[ends - 1])
        if not (ahead.any() or behind.any()):
            return starts, ends
        starts, ends = starts + ahead, ends - behind
    solid = np.concatenate(([-1], np.flatnonzero(~_blank(codes)), [len(data)]))
    return solid[np.searchsorted(solid, np.minimum(starts, len(data)))], solid[
        np.searchsorted(solid, ends.clip(0)) - 1
    ] + 1


def _blank(codes: Codes) -> NDArray[np.bool_]:
    blank: NDArray[np.bool_] = (codes == SPACE) | (codes == text.LF) | (codes == text.CR) | (codes == 9)
    return blank


class Marks(NamedTuple):
    """Punctuation that is outside strings."""

    places: Places
    codes: Codes
    steps: NDArray[np.int8]  # 1 opens, and -1 closes
    depths: NDArray[np.int32]  # After each


class Scanner:
    """Follows nesting through consecutive blocks."""

    def __init__(self, colons: bool = False) -> None:
        self.depth, self._in_string, self._escaped, self._colons = 0, False, False, colons

    def marks(self, block: bytes) -> Marks:
        if self._escaped and block.startswith((b'"', b"\\")):
            block = b"_" + block[1:]
        codes, inside = np.frombuffer(block, np.uint8), self._inside_strings(block)
        folded = codes | 0x20  # "[" becomes "{", and "]" becomes "}"
        found = _bits(codes == COMMA)
        for sought, mark in [(folded, OPEN), (folded, CLOSE), *[(codes, COLON)] * self._colons]:
            found |= _bits(sought == mark)
        places = np.flatnonzero(np.unpackbits((found & ~inside).view(np.uint8), bitorder="little").view(np.bool_))
        kinds = (marks := codes.take(places)) | 0x20
        steps = (kinds == OPEN).view(np.int8) - (kinds == CLOSE).view(np.int8)
        depths = np.cumsum(steps, dtype=np.int32) + self.depth
        self.depth = int(depths[-1]) if len(depths) else self.depth
        return Marks(places, marks, steps, depths)

    def _inside_strings(self, block: bytes) -> Bits:
        """Set for each byte that has an odd number of true quotes at or before it."""
        codes = np.frombuffer(block, np.uint8)
        inside, self._escaped = _bits(codes == QUOTE), False
        if BACKSLASH in block:
            slashes = _bits(codes == BACKSLASH)
            if (slashes & _next(slashes)).any():
                block = block.replace(b"\\\\", b"__")
                slashes = _bits(np.frombuffer(block, np.uint8) == BACKSLASH)
            inside &= ~_next(slashes)
            self._escaped = block.endswith(b"\\")
        for shift in (1, 2, 4, 8, 16, 32):
            inside ^= inside << shift
        # Each word's top bit now says whether it has an odd number of quotes, which turns the later words around.
        odd = np.logical_xor.accumulate(np.append(self._in_string, inside >= 1 << 63))
        self._in_string = bool(odd[-1])
        inside ^= -odd[:-1].astype(np.uint64)
        return inside

    def outer_marks(self, block: bytes) -> tuple[Places, Codes, NDArray[np.int32]]:
        """The brackets of top-level values and the commas directly inside: place, byte, and the depth after it."""
        places, codes, steps, depths = self.marks(block)
        outer = np.flatnonzero(np.where(steps < 0, depths <= 0, depths == 1))
        return places[outer], codes[outer], depths[outer]


def _bits(flags: NDArray[np.bool_]) -> Bits:
    words = np.zeros((len(flags) + 63) // 64, "<u8")
    words.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return words


def _next(bits: Bits) -> Bits:
    """Set for the byte after each that is set."""
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> np.uint64(63)
    return moved


def split_values(
    blocks: Iterable[bytes], limits: Limits, *, elements: bool, line: int = 1, only_first: bool = False
) -> Iterator[RecordRun]:
    """The top-level values as records or, with `elements`, what the top-level arrays hold."""
    scanner, rest, last = Scanner(), b"", ord("]")
    for block in blocks:
        places, marks, depths = scanner.outer_marks(block)
        done = only_first and bool((depths <= 0).any())
        wanted = np.ones(len(places), np.bool_) if elements else marks != COMMA
        if done:
            wanted[int(np.argmax(depths <= 0)) + 1 :] = False
        places, marks, data = places[wanted] + len(rest), marks[wanted], rest + block
        if len(places):
            # The cut falls after the last mark, but a value's own opening bracket stays with it.
            unclosed = not elements and depths[wanted][-1] > 0
            cut = int(places[-1]) + (not unclosed)
            piece = _WholeRecords(data[:cut], line)
            if elements:
                records = piece.elements(np.append(-1, places), np.append(last, marks))
            elif len(unopened := places[depths[wanted] < 0]):
                raise piece.out_of_place(int(unopened[0]))
            else:
                records = piece.values(np.append(0, places) if last in b"[{" else places)
            too_long = np.flatnonzero(records.ends - records.starts > limits.record_bytes)
            if len(too_long):
                raise past_limit(limits, "record_bytes", int(records.lines[too_long[0]]))
            if len(records):
                yield records
            data, last, line = data[cut:], int(marks[-1]), piece.line_at(cut)
        if done:
            return
        if len(rest := data) > limits.record_bytes:
            raise past_limit(limits, "record_bytes", _WholeRecords(rest, line).first_filled_line())
    tail = _WholeRecords(rest, line)
    if scanner.depth > 0:
        raise cut_off(tail.first_filled_line())
    tail.refuse_unless_blank(0, len(rest))


class _WholeRecords:
    """Bytes that begin and end between records."""

    def __init__(self, data: bytes, line: int) -> None:
        self._data, self._line = data, line
        self._line_ends = np.flatnonzero(text.line_end_mask(data))

    def line_at(self, place: int) -> int:
        return self._line + int(np.searchsorted(self._line_ends, place))

    def first_filled_line(self) -> int:
        return self.line_at(len(self._data) - len(self._data.lstrip()))

    def out_of_place(self, place: int) -> BadFile:
        return BadFile(f'This is not valid JSON: "{chr(self._data[place])}" is out of place.', self.line_at(place))

    def elements(self, places: Places, marks: Places) -> RecordRun:
        """`places` are those of the brackets and commas, the first of which came just before this piece."""
        before, after = marks[:-1], marks[1:]
        starts, ends = trimmed(self._data, places[:-1] + 1, places[1:])
        outside, empty = before == ord("]"), starts >= ends
        wrong = np.where(outside, after != ord("["), (after != COMMA) & (after != ord("]")))
        wrong |= empty & ~outside & ((before == COMMA) | (after == COMMA))
        if wrong.any():
            raise self.out_of_place(int(places[wrong.argmax() + 1]))
        return self._records(starts, ends, ~outside & ~empty, outside & ~empty, places[1:])

    def values(self, places: Places) -> RecordRun:
        """`places` are those of opening and closing brackets in turn."""
        bounds = places[: len(places) // 2 * 2] + np.arange(len(places) // 2 * 2) % 2
        starts, ends = trimmed(self._data, np.append(0, bounds), np.append(bounds, len(self._data)))
        inside = np.arange(len(starts)) % 2 == 1
        return self._records(starts, ends, inside, ~inside & (starts < ends), places[:0])

    def _records(
        self, starts: Places, ends: Places, kept: NDArray[np.bool_], gaps: NDArray[np.bool_], marks: Places
    ) -> RecordRun:
        codes = np.frombuffer(self._data, np.uint8).copy()
        codes[marks] = SPACE
        for start, end in zip(starts[gaps].tolist(), ends[gaps].tolist(), strict=True):
            self.refuse_unless_blank(start, end)
            codes[start:end] = SPACE
        lines = np.searchsorted(self._line_ends, starts[kept]) + self._line
        return RecordRun(codes.tobytes(), starts[kept], ends[kept], lines)

    def refuse_unless_blank(self, start: int, end: int) -> None:
        if stray := self._data[start:end].lstrip(BETWEEN_VALUES):
            shown = stray.splitlines()[0][:40].decode(errors="replace")
            raise BadFile(f"This is not valid JSON: {shown} is outside any record.", self.line_at(end - len(stray)))

"""Which JSON records are sound as they stand. The others are looked at one by one, and mended or rejected."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from forebay.errors import BadFile
from forebay.formats import text
from forebay.formats.faults import past_limit
from forebay.formats.json.splitting import OPEN, Places, RecordRun, records_of
from forebay.model import Reject
from forebay.model.options import Limits

_PADDING = re.compile(r"[ \t\r\n,\x00\x1a\x1e\ufeff]*")
_SYNTAX = msgspec.json.Decoder(msgspec.Raw)
_UNSOUND = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)


class _Unloadable(Exception):
    """A record that is valid JSON, but cannot be a row."""


def suspects(records: RecordRun, objects: bool) -> list[int]:
    """The records that may not be exactly one valid value, or with `objects` one object."""
    wrong = (np.frombuffer(records.data, np.uint8).take(records.starts) != OPEN) & objects
    if not _all_valid(data := _without_constants(records.data), records):
        spans = zip(records.starts.tolist(), records.ends.tolist(), strict=True)
        wrong |= np.array([not _is_valid(data[start:end]) for start, end in spans], bool)
    return np.flatnonzero(wrong).tolist()


def _without_constants(data: bytes) -> bytes:
    """msgspec knows no NaN or Infinity. An empty array of the same length is valid in just the same places."""
    for word in (b"-Infinity", b"Infinity", b"NaN"):
        if len(starts := _places_of(word, data)):
            codes, blank = np.frombuffer(data, np.uint8).copy(), b"[" + b"]".rjust(len(word) - 1)
            for offset, byte in enumerate(blank):
                codes[starts + offset] = byte
            data = codes.tobytes()
    return data


def _places_of(word: bytes, data: bytes) -> Places:
    """The bytes' own search is several times slower, and holds the GIL."""
    codes, room = np.frombuffer(data, np.uint8), len(data) - len(word) + 1
    if room <= 0 or any(byte not in data for byte in word):
        return np.empty(0, np.int64)
    starts = np.flatnonzero((codes[:room] == word[0]) & (codes[1 : room + 1] == word[1]))
    for offset in range(2, len(word)):
        starts = starts[codes.take(starts + offset) == word[offset]]
    return starts


def _all_valid(data: bytes, records: RecordRun) -> bool:
    try:
        lengths = np.fromiter(map(len, _SYNTAX.decode_lines(data)), np.int64)
    except _UNSOUND:
        return False
    return np.array_equal(lengths, records.ends - records.starts) and text.is_utf8(data)


def _is_valid(record: bytes) -> bool:
    try:
        return len(_SYNTAX.decode(record.decode())) == len(record)
    except _UNSOUND:
        return False


def mended(records: RecordRun, numbers: Sequence[int], limits: Limits, objects: bool) -> tuple[RecordRun, list[Reject]]:
    """Those records are written afresh, as the values that they hold, or else become rejects."""
    data, rejects = records.data, []
    values = [[written] for written in records.texts()]
    for number in numbers:
        line = int(records.lines[number])
        written = _decoded(values[number].pop(), line)
        try:
            values[number] = _values(written, records.by_line, objects)
        except json.JSONDecodeError as error:
            reason = f"This is not valid JSON: {error.msg.removesuffix(' at').lower()} at character {error.colno}."
            if not records.by_line:
                raise BadFile(reason, line + error.lineno - 1) from None
            rejects.append(Reject(line, written, reason, unfinished=not _ends_line(data, int(records.ends[number]))))
        except _Unloadable as error:
            rejects.append(Reject(line, written, str(error)))
        except RecursionError:
            raise past_limit(limits, "json_depth", line) from None
    return _rewritten(records, values), rejects


def without(records: RecordRun, reasons: Mapping[int, str]) -> tuple[RecordRun, list[Reject]]:
    """The records with those numbers become rejects."""
    values = [[written] for written in records.texts()]
    rejects = [Reject(int(records.lines[at]), values[at].pop().decode(), reason) for at, reason in reasons.items()]
    return _rewritten(records, values), rejects


def _rewritten(records: RecordRun, values: list[list[bytes]]) -> RecordRun:
    """Each record is replaced by any number of values, which take its line."""
    counts = list(map(len, values))
    kept = records_of([value for each in values for value in each], np.repeat(records.lines, counts))
    numbers = None if records.numbers is None else np.repeat(records.numbers, counts)
    return replace(kept, by_line=records.by_line, numbers=numbers)


def _ends_line(data: bytes, place: int) -> bool:
    return data.find(b"\n", place) >= 0 or data.find(b"\r", place) >= 0


def _decoded(data: bytes, line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line += data.count(b"\n", 0, error.start)
        remedy = "Send the file in one encoding, or set format.encoding."
        raise BadFile("This line has bytes that are not valid utf-8.", line, remedy=remedy) from None


def _values(written: str, several: bool, objects: bool) -> list[bytes]:
    try:
        values = _run_of_values(written) if several else [_DECODER.decode(written)]
        encoded = list(map(msgspec.json.encode, values))
    except UnicodeEncodeError:
        raise _Unloadable("A string has half of a surrogate pair, which is no character.") from None
    if objects and not all(type(value) is dict for value in values):
        raise _Unloadable("The record is not a JSON object, as the others are.")
    return encoded


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for key, value in pairs:
            if value is not members[key] and msgspec.json.encode(value) != msgspec.json.encode(members[key]):
                raise _Unloadable(f"The key {json.dumps(key)} occurs twice in one object, with different values.")
    return members


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=msgspec.Raw
)


def _run_of_values(written: str) -> list[Any]:
    """A line's value, or its objects where a writer forgot the line end between them."""
    values: list[Any] = []
    place = 0 if written[0] == "{" else _after_padding(written, 0)
    while place < len(written):
        if values and not (written[place] == "{" and type(values[-1]) is dict):
            raise json.JSONDecodeError("extra data", written, place)
        value, place = _DECODER.raw_decode(written, place)
        values.append(value)
        if place < len(written):
            place = _after_padding(written, place)
    return values


def _after_padding(written: str, place: int) -> int:
    padding = _PADDING.match(written, place)
    return padding.end() if padding else place

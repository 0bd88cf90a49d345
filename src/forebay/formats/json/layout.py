"""How a JSON document holds its records, and the records that it holds."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from forebay.errors import BadFile
from forebay.formats import text
from forebay.formats.faults import SEND_AGAIN
from forebay.formats.json.splitting import BETWEEN_VALUES, Records, Scanner, split_lines, split_values
from forebay.formats.parser import Document

SNIFF_BYTES = 1 << 15
_MEMBER_BYTES = 4096
_NAMED_LINES = re.compile(r"\.(?:ndjson|ldjson|jsonl|jsonlines)(?:\.\w+)?$", re.IGNORECASE)
_MEMBER = re.compile(rb'\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_ARRAY_OF_OBJECTS = re.compile(rb"\s*(?:\[\s*\]\s*)*\[\s*(?:null\s*,\s*)*\{")
_EMPTY_ARRAY = re.compile(rb"\[\s*\]")
_USUAL_WRAPPERS = ("data", "records", "rows", "results", "items", "value", "features")


@dataclass(frozen=True)
class Layout:
    kind: Literal["lines", "values", "array"]
    key: str | None = None  # Of the array, where an object wraps it
    offset: int = 0  # Of that array, in UTF-8
    left_out: tuple[str, ...] = ()  # The wrapper's other members


@dataclass(frozen=True)
class _Member:
    key: str
    offset: int  # Of its value
    start: bytes  # The first bytes of its value

    def shown(self) -> str:
        value = " ".join(self.start.decode(errors="replace").split())
        return f"{json.dumps(self.key, ensure_ascii=False)}: {value if len(value) <= 60 else value[:60] + '…'}"


def sniff(document: Document, encoding: str) -> Layout:
    head = _head(document, encoding)
    lines = [line for line in map(bytes.strip, head.splitlines()) if line]
    if not lines:
        return Layout("lines")
    if lines[0].startswith(b"["):
        a_row_each = len(lines) > 1 and lines[1].startswith(b"[") and _is_whole(lines[0])
        if a_row_each and not any(map(_ARRAY_OF_OBJECTS.match, lines)):
            return Layout("lines")
        if not _is_log_line(lines):
            return Layout("array")
    whole_lines = sum(line.startswith(b"{") and line.endswith(b"}") for line in lines)
    by_line = _is_whole(lines[0]) or (len(lines) > 1 and whole_lines * 2 > len(lines))
    if lines[0].startswith(b"{") and not (by_line and len(lines) > 1) and (wrapper := _wrapper(document, encoding)):
        return wrapper
    # A lone line that is not whole yet may be a log's first record, caught as it is written.
    unfinished = len(lines) == 1 and _NAMED_LINES.search(document.name) and len(head) < SNIFF_BYTES
    return Layout("lines" if by_line or unfinished or lines[0][:1] not in b"{\x1e" else "values")


def records(document: Document, encoding: str, layout: Layout, size: int | None = None) -> Iterator[Records]:
    if layout.kind == "lines":
        pieces = (split_lines(chunk.data, chunk.first_line) for chunk in text.chunks(document, encoding, size))
        yield from filter(len, pieces)
        return
    blocks, line, skip = _blocks(document, encoding, size), 1, layout.offset
    while skip:
        block = next(blocks)
        line += text.count_line_ends(block[:skip])
        if len(block) > skip:
            blocks = chain([block[skip:]], blocks)
        skip = max(skip - len(block), 0)
    wrapped = layout.key is not None
    yield from split_values(blocks, document.limits, elements=layout.kind == "array", line=line, only_first=wrapped)


def _blocks(document: Document, encoding: str, size: int | None) -> Iterator[bytes]:
    try:
        yield from text.utf8_blocks(document, encoding, size or text.CHUNK_BYTES)
    except UnicodeError:
        remedy = "Send the file in one encoding, or set format.encoding."
        raise BadFile(f"The file has bytes that are not valid {encoding}.", remedy=remedy) from None


def _head(document: Document, encoding: str) -> bytes:
    """The first bytes, and for an object as many more as reach into the next line."""
    head = bytearray()
    for block in _blocks(document, encoding, SNIFF_BYTES):
        head += block
        opening = head[:SNIFF_BYTES].lstrip()[:1]
        if opening not in b"{" or (opening and b"\n" in block[:-1]) or len(head) > document.limits.record_bytes:
            break
    return bytes(head)


def _is_whole(line: bytes) -> bool:
    if len(line) > SNIFF_BYTES:  # Cheaper than parsing, and a run of values on one line must not pass
        scanner, closings = Scanner(), 0
        for start in range(0, len(line), SNIFF_BYTES):
            closings += int((scanner.outer_marks(line[start : start + SNIFF_BYTES])[2] <= 0).sum())
        return closings == 1 and scanner.depth == 0
    try:
        json.loads(line.decode(errors="replace"), parse_int=str, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def _is_log_line(lines: list[bytes]) -> bool:
    """Whether the bracket opens a remark such as `[INFO] started`, above lines of objects."""
    return len(lines) > 1 and re.match(rb"\[[^{\[\"]*\]", lines[0]) is not None and lines[1].startswith(b"{")


def may_wrap(document: Document, members: Mapping[str, object]) -> bool:
    """False if a small document that is this one object is surely a record. It is far cheaper than `sniff`."""
    wanted, usual = _wrapper_keys(document)
    return bool(wanted or usual or (list in map(type, members.values()) and not _is_record(members, usual)))


def _wrapper_keys(document: Document) -> tuple[str | None, str | None]:
    """The key of the records by the settings, and by the contract. "" stands for no wrapper."""
    return document.options.options.get("records"), document.usual.get("options", {}).get("records")


def _is_record(keys: Collection[str], usual: str | None) -> bool:
    """An object with an id is a record itself, such as an order with its items."""
    return any(key.lower() in ("id", "_id") for key in keys) or (usual == "" and len(keys) > 1)


def _wrapper(document: Document, encoding: str) -> Layout | None:
    """The layout of a document that is one object around one array of records."""
    wanted, usual = _wrapper_keys(document)
    if wanted == "" or (wanted is None and _NAMED_LINES.search(document.name)):
        return None
    members = _members(document, encoding)
    arrays = [member for member in members if member.start.startswith(b"[")]
    chosen = [member for member in arrays if member.key == (wanted or usual)]
    if wanted and members and not chosen:
        raise BadFile(f'The object has no array called "{wanted}".', remedy="Check format.options.records.")
    is_record = _is_record([member.key for member in members], usual)
    if not chosen and not (is_record and document.content.size <= document.limits.record_bytes):
        empty = [member for member in arrays if _EMPTY_ARRAY.match(member.start)]
        chosen = [member for member in arrays if _ARRAY_OF_OBJECTS.match(member.start)] or [
            member for member in empty if len(members) == 1 or member.key in _USUAL_WRAPPERS
        ]
    if len(chosen) != 1:
        return None
    others = tuple(member.shown() for member in members if member is not chosen[0])
    return Layout("array", chosen[0].key, chosen[0].offset, others)


def _members(document: Document, encoding: str) -> list[_Member]:
    """The members of the object that is the whole document. There are none if it is anything else."""
    scanner, passed, closed = Scanner(), 0, False
    found: list[tuple[int, bytearray]] = []
    for block in _blocks(document, encoding, None):
        start = 0
        if not closed:
            places, _, depths = scanner.outer_marks(block)
            for place, depth in zip(places.tolist(), depths.tolist(), strict=True):
                if found:
                    found[-1][1].extend(block[start:place][: _MEMBER_BYTES - len(found[-1][1])])
                start, closed = place + 1, depth <= 0
                if closed or len(found) > document.limits.columns:
                    break
                found.append((passed + start, bytearray()))
        if len(found) > document.limits.columns or (closed and block[start:].strip(BETWEEN_VALUES)):
            return []
        if found and not closed:
            found[-1][1].extend(block[start : start + _MEMBER_BYTES - len(found[-1][1])])
        passed += len(block)
    if not closed and passed > document.limits.record_bytes:
        raise BadFile("The JSON is cut off, or a bracket or quote is left open.", remedy=SEND_AGAIN)
    members = [_member(offset, bytes(start)) for offset, start in found]
    return [member for member in members if member] if closed and all(members) else []


def _member(offset: int, start: bytes) -> _Member | None:
    with suppress(ValueError):
        if match := _MEMBER.match(start):
            return _Member(json.loads(match[1]), offset + match.end(), start[match.end() :])
    return None

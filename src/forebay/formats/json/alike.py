"""Small JSON files that are like a known one, as one run of records."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forebay.formats.json import layout
from forebay.formats.json.layout import Layout
from forebay.formats.json.splitting import Records, split_lines
from forebay.formats.parser import Document
from forebay.model import Content


def joined(files: Sequence[bytes], like: Document, shape: Layout, names: list[str]) -> tuple[Records, list[int]] | None:
    """With how many records each file has. Each must have that layout, and those keys in its first record."""
    if shape.key is not None or max(map(len, files)) > like.limits.record_bytes:
        return None
    return _lines(files, like, names) if shape.kind == "lines" else _documents(files, like, shape, names)


def _lines(files: Sequence[bytes], like: Document, names: list[str]) -> tuple[Records, list[int]] | None:
    for file in files:
        line, _, rest = file.partition(b"\n")
        if (record := _object(line, names)) is None:
            return None
        may_wrap = not rest.strip() and list in map(type, record.values())
        if may_wrap and layout.sniff(_document(file, like), "utf-8") != Layout("lines"):
            return None
    records = split_lines(b"\n".join(files), 1)
    firsts = np.searchsorted(records.starts, np.cumsum([0, *(len(file) + 1 for file in files)]))
    counts = np.diff(firsts)
    return replace(records, lines=records.lines - np.repeat(records.lines[firsts[:-1]] - 1, counts)), counts.tolist()


def _documents(
    files: Sequence[bytes], like: Document, shape: Layout, names: list[str]
) -> tuple[Records, list[int]] | None:
    parts = []
    for file in files:
        document = _document(file, like)
        if layout.sniff(document, "utf-8") != shape:
            return None
        own = list(layout.records(document, "utf-8", shape))
        if len(own) != 1 or _object(own[0].data[own[0].starts[0] : own[0].ends[0]], names) is None:
            return None
        parts += own
    counts = list(map(len, parts))
    shifts = np.repeat(np.cumsum([0, *(len(part.data) for part in parts[:-1])]), counts)
    starts, ends, lines = map(np.concatenate, zip(*((p.starts, p.ends, p.lines) for p in parts), strict=True))
    return Records(b"".join(part.data for part in parts), starts + shifts, ends + shifts, lines), counts


def _document(file: bytes, like: Document) -> Document:
    """Without a name, which could only make it less likely to be taken for a wrapper."""
    return replace(like, name="", content=Content.of(file))


def _object(written: bytes, names: list[str]) -> dict[str, object] | None:
    try:
        record = json.loads(written, parse_int=str) if written.startswith(b"{") else None
    except (ValueError, RecursionError):
        return None
    return record if record is not None and list(record) == names else None

"""Small JSON files that are like a known one, as one run of records."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forebay.formats.json import layout
from forebay.formats.json.splitting import Records, split_lines
from forebay.formats.parser import Document
from forebay.model import Content

Joined = tuple[Records, list[int]]  # With how many records each file has


class Likeness:
    """A file is like the document if it has that layout, and those keys in its first record."""

    def __init__(self, document: Document, shape: layout.Layout, names: list[str]) -> None:
        self._document, self._shape, self._names = document, shape, names

    def joined(self, files: Sequence[bytes]) -> Joined | None:
        if self._shape.key is not None or max(map(len, files)) > self._document.limits.record_bytes:
            return None
        return {"lines": self._lines, "values": self._objects, "array": self._arrays}[self._shape.kind](files)

    def _lines(self, files: Sequence[bytes]) -> Joined | None:
        for file in files:
            line, _, rest = file.partition(b"\n")
            if not (self._members(line) if rest.strip() else self._is_one_record(file)):
                return None
        records = split_lines(b"\n".join(files), 1)
        firsts = np.searchsorted(records.starts, np.cumsum([0, *(len(file) + 1 for file in files)]))
        counts = np.diff(firsts)
        lines = records.lines - np.repeat(records.lines[firsts[:-1]] - 1, counts)
        return replace(records, lines=lines), counts.tolist()

    def _objects(self, files: Sequence[bytes]) -> Joined | None:
        if not all(map(self._is_one_record, files)):
            return None
        objects = [file.rstrip() for file in files]
        bounds = np.cumsum([0, *map(len, objects)])
        return Records(b"".join(objects), bounds[:-1], bounds[1:], np.ones(len(files), np.int64)), [1] * len(files)

    def _arrays(self, files: Sequence[bytes]) -> Joined | None:
        parts = []
        for document in map(self._nameless, files):
            if layout.sniff(document, "utf-8") != self._shape:
                return None
            own = list(layout.records(document, "utf-8", self._shape))
            if len(own) != 1 or not self._members(own[0].data[own[0].starts[0] : own[0].ends[0]]):
                return None
            parts += own
        counts = list(map(len, parts))
        shifts = np.repeat(np.cumsum([0, *(len(part.data) for part in parts[:-1])]), counts)
        starts, ends, lines = map(np.concatenate, zip(*((p.starts, p.ends, p.lines) for p in parts), strict=True))
        return Records(b"".join(part.data for part in parts), starts + shifts, ends + shifts, lines), counts

    def _is_one_record(self, file: bytes) -> bool:
        if not (members := self._members(file)):
            return False
        return not layout.may_wrap(self._document, members) or layout.sniff(self._nameless(file), "utf-8").key is None

    def _members(self, record: bytes) -> dict[str, object]:
        """There are none unless it is an object with the right keys."""
        try:
            members: dict[str, object] = json.loads(record.decode(), parse_int=str) if record.startswith(b"{") else {}
        except (ValueError, RecursionError):
            return {}
        return members if list(members) == self._names else {}

    def _nameless(self, file: bytes) -> Document:
        """A name could only make it less likely to be taken for a wrapper."""
        return replace(self._document, name="", content=Content.of(file))

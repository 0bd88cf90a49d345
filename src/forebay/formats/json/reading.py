"""Read a JSON document on every core: quickly where its records are regular, and exactly everywhere."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa

from forebay.formats.faults import past_limit
from forebay.formats.json import layout
from forebay.formats.json.exact import read_exactly
from forebay.formats.json.fast import FastReader
from forebay.formats.json.splitting import Records, split_lines
from forebay.formats.parser import Document
from forebay.model import Batch
from forebay.parallel import ordered_map


class Reading:
    def __init__(self, document: Document, encoding: str) -> None:
        self._document, self._encoding = document, encoding
        self.layout = layout.sniff(document, encoding)
        self._objects, self._fast = True, FastReader()
        self.names: list[str] = []
        first = next(layout.records(document, encoding, self.layout, layout.SNIFF_BYTES), None)
        if first is not None:
            self._learn(first.first(layout.SNIFF_BYTES))

    def _learn(self, sample: Records) -> None:
        openings = {sample.data[start] for start in sample.starts}
        self._objects = bool(openings & set(b"{\x1e\xef"))
        for batch in read_exactly(sample, self._document.limits, self._objects):
            self._fast = self._fast.having_seen(batch.data.schema)
            self._name(batch)

    def _name(self, batch: Batch) -> None:
        self.names[:] = dict.fromkeys((*self.names, *batch.data.schema.names))
        if len(self.names) > self._document.limits.columns:
            raise past_limit(self._document.limits, "columns")

    def batches(self) -> Iterator[Batch]:
        fast = self._fast
        # `fast` is looked up as each piece is handed out, so what one piece teaches serves those after it.
        jobs = ((records, fast) for records in layout.records(self._document, self._encoding, self.layout))
        for batches, regular in ordered_map(self._read, jobs):
            for batch in batches:
                if not regular:
                    fast = fast.having_seen(batch.data.schema)
                    self._name(batch)
                yield batch

    def _read(self, job: tuple[Records, FastReader]) -> tuple[Iterable[Batch], bool]:
        records, fast = job
        if self._objects and (batch := fast.read(records)):
            return [batch], True
        batches = read_exactly(records, self._document.limits, self._objects)
        return chain([next(batches)], batches), False  # Any others are wide, so each is made only when it is wanted.

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        if self.layout.kind != "lines" or self._encoding != "utf-8" or not self._objects or not files:
            return None
        if not all(map(self._starts_alike, files)):
            return None
        data = b"\n".join(files)
        records = split_lines(data, 1)
        batch = self._fast.read(records)
        if batch is None:
            return None
        offsets = np.cumsum([0, *(len(file) + 1 for file in files)])
        firsts = np.searchsorted(records.starts, offsets)
        counts = np.diff(firsts)
        lines = records.lines - np.repeat(records.lines[firsts[:-1]] - 1, counts)
        return replace(batch, lines=pa.array(lines)), counts.tolist()

    def _starts_alike(self, file: bytes) -> bool:
        """Whether its first line is an object with this document's keys, and cannot be a wrapper."""
        line, _, rest = file.partition(b"\n")
        if not line.startswith(b"{") or len(file) > self._document.limits.record_bytes:
            return False
        try:
            record = json.loads(line, parse_int=str)
        except (ValueError, RecursionError):
            return False
        may_wrap = not rest.strip() and list in map(type, record.values())
        return list(record) == self.names and not may_wrap

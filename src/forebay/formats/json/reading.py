"""Read a JSON document on every core: quickly where its records are regular, and exactly everywhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from forebay.errors import BadFile
from forebay.formats.faults import past_limit
from forebay.formats.json import layout
from forebay.formats.json.alike import Likeness
from forebay.formats.json.exact import read_exactly, with_written
from forebay.formats.json.fast import FastReader
from forebay.formats.json.splitting import Records
from forebay.formats.parser import Document
from forebay.model import Batch
from forebay.parallel import ordered_map


class Reading:
    def __init__(self, document: Document, encoding: str) -> None:
        self._document, self._encoding = document, encoding
        self.layout = layout.sniff(document, encoding)
        self._objects, self._fast = True, FastReader()
        self._known: dict[tuple[bytes, int], list[Batch]] = {}  # The sample of a small document is all of it
        self.names: list[str] = []
        first = next(layout.records(document, encoding, self.layout, layout.SNIFF_BYTES), None)
        if first is not None:
            self._learn(first.first(layout.SNIFF_BYTES))

    def _learn(self, sample: Records) -> None:
        openings = {sample.data[start] for start in sample.starts}
        self._objects = bool(openings & set(b"{\x1e\xef"))
        batches = list(read_exactly(sample, self._document.limits, self._objects))
        for batch in batches:
            self._fast = self._fast.having_seen(batch.data.schema)
            self._name(batch)
        if self._document.content.size <= layout.SNIFF_BYTES:
            self._known[sample.data, int(sample.lines[0])] = batches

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

    def _read(self, job: tuple[Records, FastReader], apart: bool = False) -> tuple[Iterable[Batch], bool]:
        (records, fast), limits = job, self._document.limits
        if self._known and (known := self._known.get((records.data, int(records.lines[0])))):
            return known, True
        if self._objects and (batch := fast.read(records)):
            return [with_written(batch, records, limits)], True
        batches = read_exactly(records, limits, self._objects, apart)
        return chain([next(batches)], batches), False  # Any others are wide, so each is made only when it is wanted.

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        if self._encoding != "utf-8" or not self._objects or not files:
            return None
        try:
            if not (together := Likeness(self._document, self.layout, self.names).joined(files)):
                return None
            records, counts = together
            batch = next(iter(self._read((records, self._fast), apart=True)[0]))
        except BadFile:
            return None
        # A line that gave no row, or several, would be counted for the wrong file.
        whole = not batch.rejects and np.array_equal(batch.lines, records.lines)
        return (batch, counts) if whole and batch.data.schema.names == self.names else None

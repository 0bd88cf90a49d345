"""Read a JSON document on every core: quickly where its records are regular, and exactly everywhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from forebay.errors import BadFile
from forebay.formats.faults import past_limit
from forebay.formats.json import layout
from forebay.formats.json.beside import Beside
from forebay.formats.json.exact import ParsedRecords, with_written
from forebay.formats.json.fast import FastReader
from forebay.formats.json.keys import Keys
from forebay.formats.json.locating import Location, locate
from forebay.formats.json.member_columns import MemberColumns
from forebay.formats.json.pages import Page, Pages
from forebay.formats.json.small_files import Likeness
from forebay.formats.json.splitting import RecordRun
from forebay.formats.parser import Document
from forebay.model import Batch
from forebay.system.parallel import ordered_map

_TRIAL_RECORDS = 200


class _Read(NamedTuple):
    page: Page  # With only the records that became rows
    batches: Iterable[Batch]
    regular: bool  # Whether they show no key or type that is new


class JsonReading:
    def __init__(self, document: Document, encoding: str) -> None:
        self._document, self._encoding = document, encoding
        self.layout = layout.sniff(document, encoding)
        self.location = locate(document, encoding, self.layout)
        self.members = MemberColumns(document, self.location.path or "")
        self.keys = Keys(document.columns)
        self.names: list[str] = []
        self._pages = Pages(document, encoding, self.layout, self.location, self.members)
        self._objects, self._fast = True, FastReader()
        self._was_regular = True  # Of the last piece that was read. It only says what is worth trying
        self._known: dict[tuple[bytes, int], list[Batch]] = {}  # The sample of a small document is all of it
        pages = self._pages.read(layout.SNIFF_BYTES)
        if first := next((page for page in pages if len(page.records) or page.header), None):
            self._learn(replace(first, records=first.records.first(layout.SNIFF_BYTES)))

    def _learn(self, sample: Page) -> None:
        records = sample.records
        openings = {records.data[start] for start in records.starts}
        self._objects = bool(openings & set(b"{\x1e\xef"))
        parsed = ParsedRecords(records, self._document.limits, self._objects, sample.header)
        self.keys.take_common(parsed.members)
        batches = list(parsed.batches(self.keys))
        for batch in batches:
            self._fast = self._fast.having_seen(batch.data.schema)
            self._name(self.members.for_records(batch.data.schema.names))
        if sample.header:  # It may have one name twice.
            self.names[:] = self.members.for_records(sample.header)
        if sample.beside:
            self._name(self.members.for_members(sample.beside))
        elif self._document.content.size <= layout.SNIFF_BYTES and len(records):
            self._known[records.data, int(records.lines[0])] = batches

    def _name(self, names: Iterable[str]) -> None:
        known = set(self.names)
        self.names += [name for name in names if name not in known]
        if len(self.names) > self._document.limits.columns:
            raise past_limit(self._document.limits, "columns")

    def batches(self) -> Iterator[Batch]:
        fast = self._fast
        # `fast` is looked up as each piece is handed out, so what one piece teaches serves those after it.
        jobs = ((page, fast) for page in self._pages.read())
        for page, batches, regular in ordered_map(self._read, jobs):
            done, self._was_regular = 0, regular
            for batch in batches:
                if not regular:
                    fast = fast.having_seen(batch.data.schema)
                if page.beside and len(batch.lines):
                    batch = self._with_members(batch, page.beside, page.records, done)
                if page.beside or not regular:
                    self._name(batch.data.schema.names)
                done += len(batch.lines)
                yield replace(batch, rejects=page.rejects) if page.rejects else batch

    def _with_members(self, batch: Batch, beside: Beside, records: RecordRun, done: int) -> Batch:
        assert records.numbers is not None
        data = batch.data.rename_columns(self.members.for_records(batch.data.schema.names))
        numbers = records.numbers[done : done + len(batch.lines)]
        return beside.joined(replace(batch, data=data), numbers, self.members.for_members(beside))

    def _read(self, job: tuple[Page, FastReader], apart: bool = False) -> _Read:
        (page, fast), limits = job, self._document.limits
        records = page.records
        if self._known and len(records) and (known := self._known.get((records.data, int(records.lines[0])))):
            return _Read(page, known, True)
        may_be_regular = self._objects and not page.header
        if may_be_regular and not self._was_regular and len(records) > 4 * _TRIAL_RECORDS:
            may_be_regular = fast.read(records.part(0, _TRIAL_RECORDS)) is not None
        if may_be_regular and (batch := fast.read(records)):
            return _Read(page, [with_written(batch, records, limits)], True)
        parsed = ParsedRecords(records, limits, self._objects, page.header)
        batches = parsed.batches(self.keys, apart)
        if self.keys.are_settled(parsed.members.names):
            batches = chain([next(batches)], batches)  # Any others are wide, so each is made only when it is wanted.
        return _Read(replace(page, records=parsed.records), batches, False)

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        if self._encoding != "utf-8" or not self._objects or not files or self.location != Location():
            return None
        try:
            if not (together := Likeness(self._document, self.layout, self.names).joined(files)):
                return None
            records, counts = together
            batch = next(iter(self._read((Page(records), self._fast), apart=True).batches))
        except BadFile:
            return None
        # A line that gave no row, or several, would be counted for the wrong file.
        whole = not batch.rejects and np.array_equal(batch.lines, records.lines)
        return (batch, counts) if whole and batch.data.schema.names == self.names and not self.keys.overflowed else None

"""Reads the new records of a log, and describes the stream for their receipt."""

from __future__ import annotations

import os
import tempfile
from dataclasses import asdict, replace
from functools import partial

from forebay.config.model import Pipeline
from forebay.engine.read.builder import ResultBuilder
from forebay.engine.read.rows import RowReader
from forebay.engine.read.tail import checksums
from forebay.engine.read.tail.log import NULS, Log
from forebay.engine.read.tail.marks import ENDING_LINES, StreamSummary, opening_of, start_keys
from forebay.engine.read.tail.position import Resume
from forebay.errors import BadFile
from forebay.formats import Parser
from forebay.model import Content, Member
from forebay.model.details import ReceiptDetail
from forebay.model.options import FormatOptions
from forebay.rows.censor import Censor


class NewRecords:
    def __init__(self, log: Log, builder: ResultBuilder, reader: RowReader, settings: Pipeline, folder: str) -> None:
        """Sniffs the log's first lines."""
        self._log, self._builder, self._reader, self._folder = log, builder, reader, folder
        self._options, self._censor = settings.format, Censor(settings)
        text, gap, _ = log.sample.partition(b"\n" + NULS)  # A gap of NULs would make the sample look binary.
        parser = reader.open(builder, Member("", Content.of(text + gap[:1]), ""))[0]
        if parser.records_start is None:
            raise BadFile("This kind of file does not grow by lines.", remedy="Use another `on_change` for it.")
        self.start, self._dialect = parser.records_start, parser.dialect

    def read(self, resume: Resume) -> ReceiptDetail | None:
        """Read the header and the lines from `resume` on, as if they were one file. Returns None if there is no row."""
        log, builder = self._log, self._builder
        head = log.read(0, min(self.start, resume.offset))
        pinned = {key: value for key, value in self._dialect.items() if key != "encoding"} if resume.offset else {}
        options = replace(self._options, **pinned)
        start, end = log.after_nuls(resume.offset), log.size
        parser, member = self._header_and_lines(head, start, end, options)
        with self._censor.guarding():
            open_line = next((r.line for batch in parser.batches() for r in batch.rejects if r.unfinished), None)
        if open_line:  # A quoted cell is still being written.
            end = start + _offset_of_line(member.content, open_line) - len(head)
            parser, member = self._header_and_lines(head, start, end, options)
        if end <= start:
            return None
        builder.version = builder.version._replace(digest=log.digest(end), size=end)
        detail = self._detail(resume, end, _count_lines(member.content) - head.count(b"\n"))
        log.confirm()
        self._reader.read_table(builder, member, parser, resume.lines - head.count(b"\n"))
        for part in builder.parts.values():
            part.digests = [resume.stream]
        return detail if any(part.rows for part in builder.parts.values()) else None

    def _header_and_lines(self, head: bytes, start: int, end: int, options: FormatOptions) -> tuple[Parser, Member]:
        """The log may grow or be rotated meanwhile, so the parser reads a private copy of the lines."""
        descriptor, path = tempfile.mkstemp(dir=self._folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(head)
            file.writelines(self._log.blocks(start, end))
        self._log.confirm()
        member = Member("", Content.at(path), "")
        return self._reader.open(self._builder, member, options)[0], member

    def _detail(self, resume: Resume, end: int, new_lines: int) -> ReceiptDetail:
        log, follows = self._log, resume.follows
        # Where no earlier receipt of the stream has checksums, this one has them from the log's start.
        earlier = follows.summary if follows else None
        runs = checksums.runs_of(log, resume.offset if earlier else 0, end)
        ending = (earlier.ending if earlier and len(runs) == 1 else "") + runs[-1][1]
        summary = StreamSummary(
            self._builder.candidate.key.path,
            resume.lines + new_lines,
            opening_of(log, end),
            "".join(checksums.split(ending)[-ENDING_LINES:]),
            resume.parent,
            resume.parent_lines,
        )
        # The key covers no more than the first record, so that every copy that holds a record finds the mark.
        keys = start_keys(log.sample)
        start_key = (follows and follows.start_key) or keys[-1 if b"\n" in log.sample[: self.start] else 0]
        number = follows.number if follows else 0
        return {"tail": start_key, "follows": number, "log": asdict(summary), "prints": runs}


def _count_lines(content: Content) -> int:
    with content.open() as stream:
        return sum(block.count(b"\n") for block in iter(partial(stream.read, 1 << 20), b""))


def _offset_of_line(content: Content, line: int) -> int:
    with content.open() as stream:
        return sum(len(stream.readline()) for _ in range(line - 1))

"""`on_change: tail`: finds how much of a growing file is loaded, under any name, and reads the complete rest.

`LogReader` opens the file as a `Log`, looks up the streams that it may belong to, compares it with them to find
where loading goes on, and reads the records from there. `marks.py` says what a stream is.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import BinaryIO

from forebay.engine.read.builder import ResultBuilder
from forebay.engine.read.rows import RowReader
from forebay.engine.read.tail.log import NULS, Log, open_unbuffered
from forebay.engine.read.tail.lookup import Lookup
from forebay.engine.read.tail.position import LogComparison, Resume
from forebay.engine.read.tail.records import NewRecords
from forebay.engine.read.unpacking import unpacked
from forebay.engine.values.candidates import Candidate
from forebay.engine.values.requests import LogHistory
from forebay.engine.values.results import Fault, NewLines, Unavailable
from forebay.engine.workspace.feed import Feed
from forebay.errors import BadFile, ConnectionError, FileChanged
from forebay.model import Content, Member, Receipt
from forebay.unpack import CutOff, is_plain

COMPRESSOR_PATIENCE = 300.0  # Seconds for which a compressed file may stand cut off before it counts as damaged
_FIRST_BYTES = 64 << 10


@dataclass(frozen=True)
class LogReader:
    builder: ResultBuilder
    history: LogHistory
    feed: Feed
    rows: RowReader
    folder: str

    def read(self, content: Content) -> NewLines | Unavailable:
        try:
            member = self._only_member(content)
        except CutOff:
            if not _may_be_unfinished(self.builder.candidate):
                raise
            fault = Fault("It ends too soon, so it is probably still being compressed.", moving=True)
            return Unavailable(self.builder.request, fault)
        # Nobody writes to a log once it is compressed, so its last line is complete even without a line end.
        lines = _with_line_end(member.content) if member.wrappers else member.content
        with open_unbuffered(lines) as file:
            return self._new_lines(file, end_added=lines.size > member.content.size)

    def read_at_source(self) -> NewLines | Unavailable:
        """Fetch only the parts that matter. The log is copied whole if it is compressed, or if that fails."""
        builder, candidate = self.builder, self.builder.candidate
        source = self.feed.sources[candidate.key.connection]
        try:
            if file := source.call(lambda connection: connection.open_in_place(candidate.entry)):
                with file:
                    if self._is_plain(Content.of(file.read(_FIRST_BYTES))):
                        return self._new_lines(file, end_added=False)
        except FileChanged:
            raise
        except ConnectionError:  # Some servers cannot seek. All of the reading comes before the first row is kept.
            builder.notes.clear()
        builder.copy = self.feed.download(candidate, self.folder)
        return self.read(Content.at(builder.copy))

    def _new_lines(self, file: BinaryIO, end_added: bool) -> NewLines:
        builder, candidate, settings = self.builder, self.builder.candidate, self.feed.settings
        log = Log(file, settings.limits.record_bytes)
        replaces: list[Receipt] = []
        mark = None
        builder.version = builder.version._replace(digest=log.whole_digest, size=log.size)
        if log.has_unended_line:
            builder.notes.append("The last line has no line end yet, so it waits.")
        if log.size:
            known = Lookup(self.history, log, candidate.again, settings.limits.record_bytes).known()
            records = NewRecords(log, builder, self.rows, settings, self.folder)
            try:
                comparison = LogComparison(log, known, candidate.key.path, records.start, candidate.again, end_added)
                position = comparison.position()
            finally:
                log.confirm()
            builder.notes += [position.note] if position.note else []
            if isinstance(position, Resume):
                replaces, mark = list(position.replaces), records.read(position)
        elif b"\r" in log.unended_start(_FIRST_BYTES).rstrip(b"\r"):
            raise BadFile("Lines that end with a bare CR cannot be followed.", remedy="Use another `on_change`.")
        rows = builder.rows()
        return NewLines(rows.request, rows.version, rows.copy, rows.parts, rows.notes, rows.rejects, replaces, mark)

    def _is_plain(self, content: Content) -> bool:
        settings, candidate = self.feed.settings, self.builder.candidate
        # A log that starts with NULs could be taken for Hadoop blocks, and be read whole to find out.
        start = Content.of(b"\n") if content.read(len(NULS)) == NULS else content
        compression = settings.format.compression
        return is_plain(start, candidate.key.path, compression, settings.pgp) and not candidate.match.problem

    def _only_member(self, content: Content) -> Member:
        """The log's content, unpacked if need be. A plain log is not hashed, which would mean reading all of it."""
        if self._is_plain(content):
            return Member("", content, "")
        members = unpacked(self.builder, content, self.feed, self.folder)
        if len(members) != 1 or members[0].name:
            raise BadFile("An archive cannot be followed as it grows.", remedy="Use another `on_change` for it.")
        return members[0]


def _may_be_unfinished(candidate: Candidate) -> bool:
    """This goes by how long the file was seen unchanged, since a copier may give it an old time from the start."""
    known = candidate.known
    since = known.arrived_at if known and known.stamp == candidate.entry.stamp else candidate.seen_at
    return not candidate.again and candidate.seen_at - since < COMPRESSOR_PATIENCE


def _with_line_end(unpacked: Content) -> Content:
    """The content, which must be a private copy, with its last line ended as its first one is."""
    last = unpacked.read(1, max(unpacked.size - 1, 0))
    if last in (b"", b"\n", b"\0"):
        return unpacked
    uses_crlf = unpacked.read(_FIRST_BYTES).partition(b"\n")[0].endswith(b"\r")
    line_end = b"\r\n" if uses_crlf and last != b"\r" else b"\n"
    if isinstance(unpacked.source, bytes):
        return Content.of(unpacked.source + line_end)
    with open(unpacked.source, "ab") as file:
        file.write(line_end)
    return Content.at(unpacked.source)

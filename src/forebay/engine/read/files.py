"""Reads the files of one job: fetch, unpack, hash, parse and check."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from forebay.engine.read.builder import ResultBuilder
from forebay.engine.read.fetch import SMALL, Fetches, is_read_at_source
from forebay.engine.read.unpacking import unpacked
from forebay.engine.values.candidates import SavedRows
from forebay.engine.values.requests import Job, LogHistory
from forebay.engine.values.results import KnownContent, RawFile, Result, Unavailable
from forebay.engine.workspace.digests import starts_with
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped
from forebay.errors import BadFile
from forebay.model import Content, Member

if TYPE_CHECKING:
    from forebay.engine.read.rows import RowReader

_JOINED_BYTES = 8 << 20


class JobReader:
    def __init__(self, feed: Feed, job: Job, fetches: Fetches, folder: str, on_rows: Callable[[int], None]) -> None:
        self._feed, self._job, self._fetches, self._folder, self._on_rows = feed, job, fetches, folder, on_rows
        self._ended: dict[ResultBuilder, Result] = {}  # The files whose result is not the rows in their builder
        self._small: dict[str, list[tuple[ResultBuilder, Member]]] = {}
        self._small_bytes = 0

    @cached_property
    def _rows(self) -> RowReader:
        from forebay.engine.read.rows import RowReader  # Arrow is not needed to copy files or to find them unchanged.

        return RowReader(self._feed, self._job, self._folder, self._on_rows)

    def read(self) -> list[Result]:
        """One result for each request. Whatever goes wrong with a file is in its result."""
        builders = [ResultBuilder(request) for request in self._job.requests]
        for index, builder in enumerate(builders):
            if self._feed.stop.is_set():
                raise Stopped
            with self._guarded(builder):
                self._read(builder, index)
            if not self._fetches.is_confirmed(index) and self._may_have_moved(builder):
                with self._guarded(builder):
                    self._fetches.confirm(index)
        self._read_small()
        return [self._ended.get(builder) or builder.rows() for builder in builders]

    @contextmanager
    def _guarded(self, builder: ResultBuilder) -> Iterator[None]:
        try:
            yield
        except BadFile as error:
            self._ended[builder] = builder.refused(error)
        except Exception as error:
            self._ended[builder] = Unavailable(builder.request, self._feed.fault_of(error, builder.candidate))

    def _may_have_moved(self, builder: ResultBuilder) -> bool:
        """A file that is read in place can look broken or unreadable only because it was changing."""
        if builder.request.log:
            return False  # It is expected to.
        ended = self._ended.get(builder)
        return not (isinstance(ended, Unavailable) and (builder.copy or ended.fault.moving or ended.fault.outage))

    def _read(self, builder: ResultBuilder, index: int) -> None:
        request = builder.request
        if isinstance(saved := request.candidate.stand_in, SavedRows):
            from forebay.engine.read.saved_rows import restore

            self._read_small()
            return restore(builder, saved, self._feed, self._job, self._folder)
        if request.log:
            return self._read_log(builder, index, request.log)
        content, builder.copy = self._fetches.content(index)
        members = unpacked(builder, content, self._feed, self._folder)
        only = members[0] if len(members) == 1 and not members[0].name else None
        self._compare(builder, content, only)
        if builder.version.digest == request.known_digest and not self._feed.rules.copies_only:
            self._ended[builder] = KnownContent(request, builder.version, builder.copy)
        elif self._feed.rules.controlled:
            self._read_verified(builder, content, members)
        else:
            self._read_members(builder, members)
        return None

    def _read_log(self, builder: ResultBuilder, index: int, history: LogHistory) -> None:
        from forebay.engine.read.tail import LogReader

        reader = LogReader(builder, history, self._feed, self._rows, self._folder)
        if is_read_at_source(self._feed, builder.request):
            self._ended[builder] = reader.read_at_source()
        else:
            content, builder.copy = self._fetches.content(index)
            self._ended[builder] = reader.read(content)

    def _read_verified(self, builder: ResultBuilder, content: Content, members: list[Member]) -> None:
        from forebay.engine.read.verifying import Verifier

        verifier = Verifier(builder, self._feed)
        data = verifier.data_members(members)
        verifier.check_bytes(content, members)
        builder.summed = verifier.summed_columns
        self._read_members(builder, data)
        verifier.check_rows()

    def _read_members(self, builder: ResultBuilder, members: list[Member]) -> None:
        request = builder.request
        is_small = len(members) == 1 and not members[0].name and members[0].content.size <= SMALL
        if self._feed.rules.copies_only:
            self._ended[builder] = RawFile(request, builder.version, builder.copy, checked=builder.checked)
        elif is_small and not request.text_because and builder.summed is None:
            self._put_off(builder, members[0])
        else:
            self._read_small()
            self._rows.read(builder, members)

    def _compare(self, builder: ResultBuilder, content: Content, only: Member | None) -> None:
        """Notes whether the file has only grown, and whether it may grow further."""
        candidate, earlier, rules = builder.candidate, builder.request.earlier, self._feed.rules
        if only and earlier and earlier[1] != builder.version.digest and starts_with(only.content, *earlier):
            builder.version = builder.version._replace(extends=earlier[1])
        # A file that stays at its source, and whose growth replaces its rows, needs no special care.
        needs_care = rules.clears or rules.on_change in ("append", "ignore")
        if (
            needs_care
            and not (candidate.marker or candidate.control or candidate.stand_in)
            and _ends_in_mid_line(content)
        ):
            builder.version = builder.version._replace(may_grow=True)

    def _put_off(self, builder: ResultBuilder, member: Member) -> None:
        """Small files are parsed together."""
        if not isinstance(member.content.source, bytes):
            member = Member("", Content.of(member.content.read(SMALL)), member.digest)
        self._small.setdefault(builder.candidate.match.table, []).append((builder, member))
        self._small_bytes += member.content.size
        if self._small_bytes > _JOINED_BYTES:
            self._read_small()

    def _read_small(self) -> None:
        """One file is read in full, and then as many as are like it at once, with a window that adapts."""
        tables, self._small, self._small_bytes = self._small, {}, 0
        for files in tables.values():
            files = [(builder, member) for builder, member in files if builder not in self._ended]
            parser, done, window = None, 0, len(files)
            while done < len(files):
                some = files[done : done + window]
                if parser and len(some) > 1 and self._rows.read_alike(parser, some):
                    done, window = done + len(some), window * 2
                elif parser and len(some) > 4:
                    window = max(len(some) // 4, 4)
                else:
                    builder, member = files[done]
                    with self._guarded(builder):
                        parser = self._rows.read(builder, [member])
                    done += 1


def _ends_in_mid_line(content: Content) -> bool:
    """As a text file does while its writer pauses."""
    start, end = content.read(1024), content.read(4, max(content.size - 4, 0)).rstrip(b"\0")
    is_text = b"\0" not in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_json_array = start.lstrip().startswith(b"[") and end.endswith(b"]")
    return is_text and not is_json_array and not end.endswith((b"\n", b"\r", b"\x1a"))

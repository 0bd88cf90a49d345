"""Sends each file, archive member and sheet down the row path, and spools its rows for the right table."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate

from forebay import schema
from forebay.config.remembered import source_name
from forebay.control.totals import RowTotals
from forebay.engine.read.builder import PartBuilder, ResultBuilder
from forebay.engine.read.sink import SpoolSink
from forebay.engine.values.requests import Job
from forebay.engine.values.results import Piece
from forebay.engine.values.spool import Spool
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.retries import Stopped
from forebay.errors import BadFile
from forebay.formats import Parser
from forebay.model import Batch, Member
from forebay.model.options import FormatOptions
from forebay.paths.names import date_in
from forebay.paths.partitions import partitions_in
from forebay.rows import sheets
from forebay.rows.origin import RowOrigin
from forebay.rows.path import RowPath
from forebay.schema.erased import erasures_of, newest


class RowReader:
    """Reads the files of one job in order, each under the contract that those before it left."""

    def __init__(self, feed: Feed, job: Job, folder: str, on_rows: Callable[[int], None]) -> None:
        self._feed, self._folder, self._on_rows = feed, folder, on_rows
        self._contracts, self._erased = dict(job.contracts), job.erased or {}
        self._path = RowPath(feed.settings, job.traits, self._until_stopped)
        self._terms = schema.Terms(feed.settings.schema_rules, feed.settings.format, job.traits)
        self._totals: RowTotals | None = None  # Of the parser that is being read, if a manifest states them
        self._scopes: dict[int, schema.FileScope] = {}  # Of the member that is being read, by the id of each part
        self._by_sheet = sheets.are_named_tables(feed.settings)
        self._sources = {name: source_name(each.config.url, feed.project.folder) for name, each in feed.sources.items()}

    def read(self, builder: ResultBuilder, members: Sequence[Member]) -> Parser | None:
        """Fill in `builder`, or raise BadFile. Returns the last parser, if it may be of use for `read_alike`."""
        parsers: Sequence[Parser] = ()
        for member in members:
            before = _rows_in(builder)
            try:
                parsers = self.open(builder, member)
                builder.notes += _about(member, [note for parser in parsers for note in parser.workbook_notes])
                if sheets.is_workbook(parsers) and not self._by_sheet:
                    self._read_workbook(builder, member, parsers)
                else:
                    for parser in parsers:
                        self.read_table(builder, member, parser)
                self._require_rows(builder, _rows_in(builder) - before)
            except BadFile as error:
                error.member = error.member or member.name or None
                raise
            finally:
                while self._scopes:
                    self._scopes.popitem()[1].close()
        self._contracts |= {table: part.contract for table, part in builder.parts.items()}
        return parsers[-1] if parsers and not sheets.is_workbook(parsers) else None

    def read_alike(self, parser: Parser, files: Sequence[tuple[ResultBuilder, Member]]) -> bool:
        """Take small files of one table as one batch, if they are as clean as the one that `parser` read."""
        table = files[0][0].candidate.match.table
        origins = [self._origin(builder, member) for builder, member in files]
        contents = [member.content.read(member.content.size) for _, member in files]
        contract = self._contracts.get(table)
        if (
            contract
            and table in self._erased
            and newest(self._erased[table], stored := erasures_of(contract)) != stored
        ):
            return False  # Only the ledger knows of some erased values, and this short cut goes by the contract.
        if not (joined := contract and self._path.read_alike(parser, origins, contents, contract)):
            return False
        spool = Spool.of(joined.batch, self._folder)
        self._on_rows(joined.batch.num_rows)
        starts = accumulate(joined.counts, initial=0)
        for (builder, member), rows, start in zip(files, joined.counts, starts, strict=False):
            piece = Piece(builder.candidate.entry.path, spool, rows, start)
            name_date = builder.candidate.match.name_date
            builder.parts[table] = PartBuilder(contract, contract, [piece], [member.digest], rows, 0, name_date)
            builder.notes += joined.notes
        return True

    def open(self, builder: ResultBuilder, member: Member, options: FormatOptions | None = None) -> Sequence[Parser]:
        table = self._table(builder, member)
        contract = builder.parts[table].contract if table in builder.parts else self._contracts.get(table)
        return self._path.open(self._origin(builder, member), member.content, contract, options)

    def read_table(self, builder: ResultBuilder, member: Member, parser: Parser, line_shift: int = 0) -> None:
        sheet = (parser.sheet or "") if self._by_sheet else ""
        part = self._part(builder, self._table(builder, member, sheet))
        if self._spool(builder, member, parser, part, line_shift):
            part.digests.append(_digest(member) + sheet)

    def _read_workbook(self, builder: ResultBuilder, member: Member, workbook: Sequence[Parser]) -> None:
        table, origin = self._table(builder, member), self._origin(builder, member)
        main, own = self._part(builder, table), sheets.own_tables(workbook, table)

        def has_table(sheet: Parser) -> bool:
            return self._part(builder, own[sheet]).contract is not None

        joining = self._path.joining_sheets(workbook, origin, main.contract, has_table)
        if main.contract is None:
            main.contract, notes = self._path.contract_for_sheets(joining, origin, bool(builder.request.text_because))
            builder.notes += _about(member, notes)
        fed = set()
        for sheet in workbook:
            name = table if sheet in joining else own[sheet]
            if self._spool(builder, member, sheet, self._part(builder, name)):
                fed.add(name)
                if name != table:
                    builder.notes += _about(member, [f'Sheet "{sheet.sheet}" goes to the table "{name}".'])
            elif len(workbook) > 1:
                builder.notes += _about(member, [f'Sheet "{sheet.sheet}" has no rows.'])
        for name in fed:
            builder.parts[name].digests.append(_digest(member))

    def _spool(self, builder: ResultBuilder, member: Member, parser: Parser, part: PartBuilder, shift: int = 0) -> bool:
        """Add the parser's rows to `part`, and return whether there were any."""
        self._totals = None if builder.summed is None else RowTotals(parser, builder.summed, part.contract, self._terms)
        if self._totals:
            builder.totals.setdefault(member.name, []).append(self._totals)
        done = self._conform(builder, self._origin(builder, member, shift), parser, part)
        builder.notes += _about(member, done.notes)
        part.rejected += done.rejected
        part.erased += done.erased
        if done.rows:
            part.contract = done.contract
            part.rows += done.rows
            part.name_date = builder.candidate.match.name_date or max(part.name_date, date_in(member.name))
        return done.rows > 0

    def _conform(
        self, builder: ResultBuilder, origin: RowOrigin, parser: Parser, part: PartBuilder
    ) -> schema.Conformed:
        """Send the rows down the row path and into a spool. A check sends them elsewhere."""
        with closing(SpoolSink(builder, origin.file, parser.sheet, self._folder, self._on_rows)) as sink:
            done = self._read_into(sink, builder, origin, parser, part)
        if done.rows:
            part.pieces.append(Piece(origin.file, sink.spool, done.rows))
        return done

    def _read_into(
        self, sink: schema.Sink, builder: ResultBuilder, origin: RowOrigin, parser: Parser, part: PartBuilder
    ) -> schema.Conformed:
        erased = next((self._erased.get(table) for table, each in builder.parts.items() if each is part), None)
        all_text = bool(builder.request.text_because)
        return self._path.read(parser, origin, part.contract, sink, all_text, self._scope(part), erased)

    def _scope(self, part: PartBuilder) -> schema.FileScope:
        """`unique` holds across the sheets that go to one table."""
        return self._scopes.setdefault(id(part), schema.FileScope(self._folder))

    def _require_rows(self, builder: ResultBuilder, rows: int) -> None:
        self._path.require_rows(rows)

    def _until_stopped(self, parser: Parser) -> Iterator[Batch]:
        for batch in self._totals.batches() if self._totals and self._totals.parser is parser else parser.batches():
            if self._feed.stop.is_set():
                raise Stopped
            yield batch

    def _origin(self, builder: ResultBuilder, member: Member, line_shift: int = 0) -> RowOrigin:
        file = builder.candidate
        source = self._sources.get(file.key.connection, "")
        return RowOrigin(source, file.entry.path, file.match.groups, member.name, line_shift)

    def _table(self, builder: ResultBuilder, member: Member, sheet: str = "") -> str:
        file = builder.candidate
        if not (member.name or sheet):
            return file.match.table
        return self._feed.selector.table(file.key.connection, file.entry.path, file.match.groups, member.name, sheet)

    def _part(self, builder: ResultBuilder, table: str) -> PartBuilder:
        """A part is kept even if it gets no rows, so that the file is read again if that table's contract changes."""
        return builder.parts.setdefault(table, PartBuilder(self._contracts.get(table), self._contracts.get(table)))


def _rows_in(builder: ResultBuilder) -> int:
    return sum(part.rows + part.erased for part in builder.parts.values())


def _digest(member: Member) -> str:
    """An archive's members with equal bytes give different rows if they lie in different `key=value` folders."""
    partitions = partitions_in(member.name)
    return member.digest + json.dumps(partitions) if partitions else member.digest


def _about(member: Member, notes: list[str]) -> list[str]:
    return [f"{member.name}: {note}" for note in notes] if member.name else notes

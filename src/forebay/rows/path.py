"""The one path that rows take, whether they are loaded or only previewed. Each batch goes through these steps:

1. Parse: a `Parser` splits the file into rows of cells.
2. Select: `RowPath._select` adds the columns that do not come from the file's cells.
3. Type: `schema.conform` gives each cell its column's type.
4. Check: it then applies the rules, parts the good rows from the bad, and refuses a file that has too many bad ones.
5. Deliver: good rows, with their masks and without the columns that are left out, go to the caller's `Sink`.

Rejects, notes and errors leave through a `Censor`, which keeps values out of them if the pipeline protects any.

Nothing here touches a source, a ledger or a target. All that it knows of a table is the contract that it is given.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import pyarrow as pa

from forebay import registry, schema
from forebay.config.model import Pipeline
from forebay.control.totals import open_with_records
from forebay.errors import BadFile
from forebay.formats import Document, Parser
from forebay.formats.parser import in_sheet, naming_sheet
from forebay.model import Batch, Content, Contract, Traits
from forebay.model.options import FormatOptions
from forebay.model.types import SHEET_FIELD, text_field
from forebay.rows import sheets
from forebay.rows.censor import Censor
from forebay.rows.empty_snapshot import check_header
from forebay.rows.origin import RowOrigin
from forebay.rows.path_columns import PartitionColumns, with_column
from forebay.rows.transforms import transformed
from forebay.schema.erased import Erasures


class JoinedRows(NamedTuple):
    """The checked rows of several small files."""

    batch: pa.RecordBatch
    counts: list[int]  # How many rows each file gave
    notes: list[str]  # Which hold for each of the files


class RowPath:
    def __init__(self, settings: Pipeline, traits: Traits, parse: Callable[[Parser], Iterable[Batch]]) -> None:
        """`parse` yields a parser's batches. It lets a load stop when it is told to, and a preview stop early."""
        self._settings, self._traits, self._parse = settings, traits, parse
        self._transforms = [(name, registry.transforms.get(name)) for name in settings.transforms]

    def open(
        self, origin: RowOrigin, content: Content, contract: Contract | None, options: FormatOptions | None = None
    ) -> Sequence[Parser]:
        """A parser for each table in the content. How the table's earlier files were written settles close calls."""
        settings = self._settings
        document = Document(origin.member or origin.path, content, options or settings.format, settings.limits)
        terms = schema.Terms(settings.schema_rules, settings.format, self._traits)
        if contract:
            columns = frozenset(column.name for column in contract.columns)
            strict = terms.strict or terms.protects(contract)
            document = replace(document, usual=contract.dialect, columns=columns, strict=strict)
        censor = self._censor(contract)
        with censor.guarding():
            parsers = open_with_records(document, contract, terms)
        censor.allow(parser.sheet for parser in parsers)
        for parser in parsers:
            parser.workbook_notes = censor.notes(parser.workbook_notes)
        return parsers

    def read(
        self,
        parser: Parser,
        origin: RowOrigin,
        contract: Contract | None,
        sink: schema.Sink,
        all_text: bool = False,
        scope: schema.FileScope | None = None,
        erased: Erasures | None = None,
    ) -> schema.Conformed:
        """Send the parser's rows and rejects to `sink`, or raise BadFile. Without a contract, this draws one.

        The sheets that go to one table share a `scope`, and whoever gives it calls `require_rows` for the whole file.
        Rows with a value that is `erased`, or that the contract lists as erased, are left out.
        """
        terms, censor = replace(self._terms(parser, origin.name_date), erased=erased or {}), self._censor(contract)
        partitions = PartitionColumns([origin.partitions], contract, terms)
        if parser.sheet_columns and contract:
            parser.keep_numbers(sheets.stored_as_numbers(parser, contract, terms))
        batches = partial(self._batches, parser, origin, partitions, censor)
        with naming_sheet(parser.sheet), censor.guarding():
            done = schema.conform(batches, contract, terms, censor.sink(sink), all_text, scope)
        if scope is None:
            self.require_rows(done.rows + done.erased)
        if not done.rows and self._settings.write.mode == "snapshot" and not parser.sheet:
            check_header(parser.names or (), contract, self._settings, terms)
        notes = censor.notes([*parser.notes, *partitions.notes, *done.notes])
        notes = [in_sheet(parser.sheet, note) for note in notes]
        dialect = contract.dialect | censor.dialect(parser.settled) if contract else censor.dialect(parser.dialect)
        if done.rows and done.contract and done.contract.dialect != dialect:
            done = replace(done, contract=replace(done.contract, dialect=dialect))
        return replace(done, notes=notes)

    def read_alike(
        self, parser: Parser, origins: Sequence[RowOrigin], files: Sequence[bytes], contract: Contract
    ) -> JoinedRows | None:
        """Take small files through the same steps as one batch, if they are like the one that `parser` read.

        Returns None if any of them has a bad row or would change the contract. Each must then be `read` alone.
        """
        folders = [origin.partitions for origin in origins]
        is_read_alone = self._transforms or self._settings.format.sheet or self._settings.format.header_record
        if is_read_alone or any(each.keys() != folders[0].keys() for each in folders):
            return None
        censor = self._censor(contract)
        with censor.guarding():
            if not (parsed := parser.read_alike(files)):
                return None
            (batch, counts), terms = parsed, self._terms(parser)
            partitions = PartitionColumns(folders, contract, terms)
            batch = self._select(batch, parser, origins, counts, partitions)
            if (checked := schema.fit(batch, contract, terms, counts)) is None:
                return None
        censor.meet(batch.data.schema.names)
        if schema.has_swapped_dates(checked, counts, contract, lambda at: origins[at].name_date):
            return None
        notes = [*parser.alike_notes, *partitions.notes, *schema.fit_notes(batch.data.schema.names, contract, terms)]
        return JoinedRows(checked, counts, censor.notes(notes))

    def require_rows(self, rows: int) -> None:
        """Raises BadFile if that many good rows are too few for a whole file."""
        schema.require_rows(rows, self._settings.schema_rules)

    def _censor(self, contract: Contract | None) -> Censor:
        return Censor(self._settings, contract)

    def _batches(
        self, parser: Parser, origin: RowOrigin, partitions: PartitionColumns, censor: Censor
    ) -> Iterator[Batch]:
        for parsed in self._parse(parser):
            batch = self._select(_shifted(parsed, origin.line_shift), parser, [origin], [len(parsed.data)], partitions)
            censor.meet(batch.data.schema.names)
            yield batch

    def _select(
        self,
        batch: Batch,
        parser: Parser,
        origins: Sequence[RowOrigin],
        counts: list[int],
        partitions: PartitionColumns,
    ) -> Batch:
        """The batch with the columns that are to be loaded. It has `counts` rows from each of `origins`."""
        for name, value in parser.document.header_fields.items():
            batch = with_column(batch, pa.field(name, pa.string()), [value], counts)
        for name in self._settings.group_columns:
            batch = with_column(batch, text_field(name), [origin.groups[name] for origin in origins], counts)
        batch = transformed(batch, self._transforms)
        if len(origins) == 1:
            counts = [len(batch.data)]  # A transform may add or drop rows, which is why it never sees joined files.
        batch = partitions.added_to(batch, counts)
        return with_column(batch, SHEET_FIELD, [parser.sheet], [len(batch.data)]) if parser.sheet else batch

    def joining_sheets(
        self,
        workbook: Sequence[Parser],
        origin: RowOrigin,
        contract: Contract | None,
        has_table: Callable[[Parser], bool],
    ) -> list[Parser]:
        """The sheets that go to the file's own table. `has_table` says whether a sheet has a table to itself."""
        if self._settings.format.sheet:
            return list(workbook)
        from_path = [*self._settings.group_columns, *origin.partitions]
        return sheets.joining(workbook, contract, self._terms(workbook[0]), from_path, has_table)

    def contract_for_sheets(
        self, joining: Sequence[Parser], origin: RowOrigin, all_text: bool = False
    ) -> tuple[Contract | None, list[str]]:
        """A new table's contract, and notes on it, from all of its sheets. The first one's types might refuse another.

        There is none if the table has one sheet, since `read` then draws the contract by itself.
        """
        if len(joining) < 2:
            return None, []
        terms = self._terms(joining[0], origin.name_date)
        terms = replace(terms, rules=replace(terms.rules, max_bad_rows="100%"))
        partitions, censor = PartitionColumns([origin.partitions], None, terms), self._censor(None)

        def batches() -> Iterator[Batch]:
            return chain.from_iterable(self._batches(sheet, origin, partitions, censor) for sheet in joining)

        try:
            with censor.guarding():
                done = schema.conform(batches, None, terms, schema.NoSink(), all_text)
        except BadFile:
            return None, []  # It comes up again when the sheets are read one by one, and then names its sheet.
        dialect = joining[0].dialect | {"sheets": [sheet.sheet for sheet in joining]}
        return done.contract and replace(done.contract, dialect=dialect), censor.notes(done.notes)

    def _terms(self, parser: Parser, name_date: str = "") -> schema.Terms:
        rules, options = self._settings.schema_rules, self._settings.format
        key = self._settings.row_key
        terms = schema.Terms(rules, options, self._traits, parser.max_bad_rows, parser.dialect, name_date, key)
        return replace(terms, text_around=parser.text_around)


def _shifted(batch: Batch, lines: int) -> Batch:
    if not lines:
        return batch
    rejects = [replace(reject, line=reject.line + lines) for reject in batch.rejects]
    return replace(batch, lines=pa.array(batch.lines.to_numpy() + lines), rejects=rejects)

"""`sniff` and `preview`: what a file is, read the way a load would read it."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from heapq import merge
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

from forebay import schema
from forebay.api.protection import protection_for
from forebay.config.model import Pipeline, scheme
from forebay.config.project import Project
from forebay.config.remembered import source_name
from forebay.config.stage_settings import CODECS
from forebay.control.listed_names import tidy
from forebay.errors import BadFile
from forebay.formats import Parser
from forebay.model import Batch, Column, Content, Reject, Traits
from forebay.model.types import SHEET
from forebay.paths.selection import Selector
from forebay.rows import sheets
from forebay.rows.censor import Censor
from forebay.rows.origin import RowOrigin
from forebay.rows.path import RowPath
from forebay.rows.unpacking import unpack_with
from forebay.schema.key_hints import likely_key
from forebay.schema.personal import kind_of
from forebay.unpack import Unpacked

if TYPE_CHECKING:
    from forebay.engine.workspace.feed import Feed
    from forebay.engine.workspace.source import Source

SAMPLE_ROWS = 20_000
_PERSONAL_SAMPLE = 200
FileOrUrl = str | os.PathLike[str] | Mapping[str, Any]
_PIPELINE_KEYS = ("pattern", "members", "pgp", "archive_password", "limits", "schema", "transforms")


@dataclass
class Sniffed:
    """Types come from the first rows. A load takes them from the whole file."""

    file: str
    format: str
    compression: str | None
    encoding: str | None
    delimiter: str | None
    quote: str | None
    header: bool
    columns: list[Column]
    notes: list[str]
    dialect: dict[str, Any]  # The `format` settings that pin every guess
    wrappers: tuple[str, ...] = ()  # Encryption, archives and codecs, outermost first
    members: list[str] = field(default_factory=list)  # Of an archive. The rest is about the first
    sheets: list[str] = field(default_factory=list)  # Those of a workbook that hold a table. The same goes for them
    personal: dict[str, str] = field(default_factory=dict)  # The columns that look like personal data, and like what
    key: list[str] = field(default_factory=list)  # The columns that look like its key


@dataclass
class Preview:
    file: str
    header: list[str] | None  # As written if `raw`, and otherwise the table's names
    rows: list[list[Any]]
    bad_rows: list[Reject]
    notes: list[str]
    types: list[str] | None = None  # Unless `raw`


class OpenedFile:
    """A file that is unpacked, with the parser of its first table. It is read as the first file of a new table."""

    def __init__(self, settings: Pipeline, origin: RowOrigin, inside: Unpacked, file: str = "") -> None:
        """`file` is what the results call it, if not by its path."""
        self.settings, self.file, self._members = settings, file or origin.path, inside.members
        first = inside.members[0]
        self._origin, self._notes = origin._replace(member=first.name), list(inside.notes)
        if (count := len(inside.members)) > 1:
            self._notes.append(f"This is {first.name}, the first of {count:,} files in it. `members` picks others.")
        path = _row_path(settings, 0)
        parsers = path.open(self._origin, first.content, None)
        self.parser, self._sheets = parsers[0], [parser.sheet for parser in parsers if parser.sheet]
        self._joining: list[Parser] = []
        if sheets.is_workbook(parsers) and not sheets.are_named_tables(settings):
            self._joining = path.joining_sheets(parsers, self._origin, None, lambda _: False)
        self._notes += [*self._other_sheets(), *self.parser.workbook_notes]

    def sniff(self) -> Sniffed:
        try:
            columns, sink, notes = self._typed(SAMPLE_ROWS, self.settings)
            personal = _personal(columns, sink.batches)
            key = likely_key(columns, pa.Table.from_batches(sink.batches[:1])) if sink.batches else []
        except BadFile as error:
            columns, personal, key = [], {}, []
            notes = [*Censor(self.settings).notes(self.parser.notes), f"It would be quarantined: {error}"]
        dialect, wrappers = Censor(self.settings).dialect(_as_settings(self.parser)), self._members[0].wrappers
        return Sniffed(
            self.file,
            dialect.get("type") or self.settings.format.type or "custom",
            next((wrapper for wrapper in reversed(wrappers) if wrapper in CODECS), None),
            encoding=dialect.get("encoding"),
            delimiter=dialect.get("delimiter"),
            quote=dialect.get("quote"),
            header=bool(dialect.get("header", self.parser.names is not None)),
            columns=columns,
            notes=[*self._notes, *notes],
            dialect=dialect,
            wrappers=wrappers,
            members=[member.name for member in self._members if member.name],
            sheets=self._sheets,
            personal=personal,
            key=key,
        )

    def preview(self, limit: int, settings: Pipeline | None = None) -> Preview:
        """The first rows as they would be loaded. `settings` may have other `schema` rules to try."""
        columns, sink, notes = self._typed(limit and max(limit, SAMPLE_ROWS), settings or self.settings)
        names, types = [column.name for column in columns], [column.type for column in columns]
        rows = list(islice((row for batch in sink.batches for row in rows_of(batch.select(names))), limit or None))
        return Preview(self.file, names, rows, sink.rejects, [*self._notes, *notes], types)

    def raw_preview(self, limit: int) -> Preview:
        """The first rows as they are parsed, before any later step. Protected columns are left out or masked."""
        if self.settings.schema_rules.protects_values:
            return self._protected_cells(limit)
        batches = list(_first(self.parser, limit))
        bad = [reject for batch in batches for reject in batch.rejects]
        rows = [cells for _, cells in islice(numbered_cells(batches), limit or None)]
        return Preview(self.file, self.parser.names, rows, bad, [*self._notes, *self.parser.notes])

    def _protected_cells(self, limit: int) -> Preview:
        """A bad row's cells may have shifted, so these are the rows that a load would take, as text."""
        columns, sink, notes = self._typed(limit and max(limit, SAMPLE_ROWS), self.settings)
        names = [column.name for column in columns]
        rows = islice((row for batch in sink.batches for row in _cells(batch.select(names))), limit or None)
        return Preview(self.file, names, list(rows), sink.rejects, [*self._notes, *notes])

    def _typed(self, limit: int, settings: Pipeline) -> tuple[list[Column], schema.MemorySink, list[str]]:
        """The columns without those of lineage, the rows in the columns' types, and the notes."""
        path, sink = _row_path(settings, limit), schema.MemorySink()
        contract, notes = path.contract_for_sheets(self._joining, self._origin)
        done = path.read(self.parser, self._origin, contract, sink)
        if not done.contract:
            # A file's only line may be a row of values.
            names = () if settings.schema_rules.protects_values else self.parser.names or ()
            return [Column(name, "text", empty=True) for name in names], sink, done.notes
        sink.batches = [schema.align(batch, done.contract) for batch in sink.batches]
        return [column for column in done.contract.columns if column.name != SHEET], sink, [*notes, *done.notes]

    def _other_sheets(self) -> Iterator[str]:
        """What a first load would do with the sheets that are not shown."""
        if (count := len(self._sheets)) > 1:
            yield f'This is "{self.parser.sheet}", the first of {count:,} sheets of data. `sheet` picks others.'
        if joining := [sheet.sheet for sheet in self._joining if not self.settings.format.sheet]:
            if same := ", ".join(f'"{name}"' for name in joining[1:]):
                yield f"With the same columns, and so in the same table: {same}."
            if others := ", ".join(f'"{name}"' for name in self._sheets if name not in joining):
                yield f"Each in a table of its own: {others}."


def _as_settings(parser: Parser) -> dict[str, Any]:
    """XML's dialect also has the form of each element, which the contract keeps and no setting can give."""
    dialect = dict(parser.dialect)
    if elements := dialect.pop("elements", None):
        dialect["options"] = {"records": elements["records"].rstrip("/")}
    return dialect


def _personal(columns: Sequence[Column], batches: Sequence[pa.RecordBatch]) -> dict[str, str]:
    if not batches:
        return {}
    samples = {each.name: batches[0].column(each.name).drop_null()[:_PERSONAL_SAMPLE] for each in columns}
    return {name: kind for name, values in samples.items() if (kind := kind_of(name, values))}


def _row_path(settings: Pipeline, limit: int) -> RowPath:
    """One that reads only about `limit` rows, and that lists every bad row instead of refusing the file."""
    rules = replace(settings.schema_rules, max_bad_rows="100%", min_rows=None)
    lenient = settings.model_copy(update={"schema_rules": rules})
    return RowPath(lenient, Traits(), partial(_first, rows=limit))


def sniff(file: FileOrUrl, **settings: Any) -> Sniffed:
    """What a file is. Raises BadFile or OSError, and ConnectionError for a URL.

    `file` may be a URL, or a mapping with `url` and a connection's settings. Of several files there, it reads the
    newest that fits `pattern`.

    `settings` are `format` keys, `members`, `pgp`, `archive_password`, `limits`, `schema`, `transforms` or `plugins`.
    """
    with _opened(file, settings) as opened:
        return opened.sniff()


def preview(file: FileOrUrl, *, limit: int = 20, raw: bool = False, **settings: Any) -> Preview:
    """A file's first rows, or all with `limit=0`: typed as a load would, or as `raw` cells."""
    with _opened(file, settings) as opened:
        return opened.raw_preview(limit) if raw else opened.preview(limit)


@contextmanager
def _opened(file: FileOrUrl, settings: dict[str, Any]) -> Iterator[OpenedFile]:
    given = {key: value for key, value in settings.items() if value is not None}
    pipeline: dict[str, Any] = {key: given.pop(key) for key in _PIPELINE_KEYS if key in given}
    path = file["url"] if isinstance(file, Mapping) else os.fspath(file)
    if "schema" not in pipeline and (protection := protection_for(path)):
        pipeline["schema"] = protection
    plugins = given.pop("plugins", [])
    connection = (dict(file) if isinstance(file, Mapping) else path) if scheme(path) else "."
    pipeline |= {"connections": [connection], "format": {**given.pop("format", {}), **given}}
    project = Project.from_data({"plugins": plugins, "pipelines": {"file": pipeline}}, ".")
    chosen = project.config.pipelines["file"]
    if scheme(path):
        from forebay.api.remote_files import newest_file

        with newest_file(project) as remote, unpacked(project, chosen, remote.origin.path, remote.local_path) as inside:
            yield OpenedFile(chosen, remote.origin, replace(inside, notes=[*remote.notes, *inside.notes]))
        return
    if os.path.isdir(path):
        raise BadFile("It is a folder.", remedy=f"Name its files, as in {os.path.join(path, '*')}")
    with ExitStack() as stack:
        local = path
        if os.path.exists(path) and not os.path.isfile(path):  # A pipe can be read only once, and has no size.
            local = os.path.join(stack.enter_context(tempfile.TemporaryDirectory(prefix="forebay-")), "piped")
            with open(path, "rb") as pipe, open(local, "wb") as copy:
                shutil.copyfileobj(pipe, copy)
        origin = RowOrigin(path.replace(os.sep, "/"), os.path.basename(path), {})
        inside = stack.enter_context(unpacked(project, chosen, path, local))
        yield OpenedFile(chosen, origin, inside, path)


@contextmanager
def unpacked(project: Project, settings: Pipeline, name: str, local_path: str) -> Iterator[Unpacked]:
    """Without the checksum files and manifests inside it, which are never data, unless it holds nothing else."""
    manifest = settings.control.manifest
    selector = Selector(checksum=settings.control.checksum, manifest=manifest.pattern if manifest else None)
    with tempfile.TemporaryDirectory(prefix="forebay-") as scratch:
        inside = unpack_with(settings, project.folder, Content.at(local_path), name, scratch)
        data = [member for member in inside.members if not (member.name and selector.is_control(tidy(member.name)))]
        yield replace(inside, members=data or inside.members)


def origin_at(feed: Feed, source: Source, path: str) -> RowOrigin:
    """Of a file that the pipeline takes."""
    match = feed.match(source.name, path)
    return RowOrigin(source_name(source.config.url, feed.project.folder), path, match.groups if match else {})


def _first(parser: Parser, rows: int) -> Iterator[Batch]:
    """The batches that hold the first `rows` rows, or all for 0."""
    seen = 0
    for batch in parser.batches():
        if rows and seen >= rows:
            return
        yield batch
        seen += batch.data.num_rows + len(batch.rejects)


def rows_of(batch: pa.RecordBatch) -> Iterator[list[Any]]:
    for start in range(0, batch.num_rows, 1024):
        yield from map(list, zip(*map(_values, batch.slice(start, 1024).columns), strict=True))


def _values(column: pa.Array) -> Sequence[Any]:
    try:
        values: list[Any] = column.to_pylist()
    except (OverflowError, ValueError):  # Python's dates end at the year 9999, and at microseconds.
        values = column.cast(pa.string()).to_pylist()
    return values


def numbered_cells(batches: Iterable[Batch]) -> Iterator[tuple[int, list[str]]]:
    """Each record's line and its cells as text. Bad records are among them, where they could be split."""
    for batch in batches:
        good = zip(batch.lines.to_pylist(), _cells(batch.data), strict=True)
        bad = ((reject.line, list(reject.cells)) for reject in batch.rejects if reject.cells is not None)
        yield from merge(good, bad, key=lambda pair: pair[0])


def _cells(rows: pa.RecordBatch) -> Iterator[list[Any]]:
    for row in rows_of(rows):
        yield [cell if isinstance(cell, str) else _as_text(cell) for cell in row]


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        return msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value).decode()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return "" if value is None else str(value)

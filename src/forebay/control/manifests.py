"""Reads a manifest: a table in any format that forebay knows, with a row for each file of a delivery."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from forebay.config.control import Manifest
from forebay.control.checksums import checksum_in
from forebay.errors import BadFile
from forebay.formats import Document, Parser, open_document
from forebay.model import Content
from forebay.model.options import FormatOptions, Limits
from forebay.model.statements import Statement
from forebay.text.naming import snake_case

LARGEST = 64 << 20  # Bytes, which is room for about half a million files
_COUNT = re.compile(r"([0-9]+|[0-9]{1,3}(?:[,.' \u00a0\u202f][0-9]{3})+)(?:[.,]00?)?")
_TOTAL_LABEL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class ManifestLine(NamedTuple):
    name: str  # As written
    statement: Statement


def read_manifest(content: Content, path: str, settings: Manifest, limits: Limits) -> list[ManifestLine]:
    """The manifest's rows. Raises BadFile if any cannot be read, because skipping a row would hide a missing file."""
    if content.size > LARGEST:
        raise BadFile("The manifest is over 64 MiB.", remedy="Check that `control.manifest.pattern` fits no data file.")
    is_numbered = bool(re.fullmatch(r"column_[0-9]+", settings.file))
    # Every row counts here, even one that a data file would have as a total or a footnote.
    options = FormatOptions(header=not is_numbered, totals="keep", skip_footer=0)
    lines = []
    for parser in open_document(Document(path, content, options, limits))[:1]:
        rows = list(_rows(parser, settings))
        if not rows and parser.names is None:
            raise BadFile("The manifest is empty.", remedy="Have it sent again.")
        for line, cells in rows:
            if not (name := cells[settings.file]) and line != rows[-1][0]:  # The last may hold the totals.
                raise BadFile("This row of the manifest names no file.", line, remedy="Have the manifest corrected.")
            if name and not _TOTAL_LABEL.fullmatch(name):
                lines.append(ManifestLine(name, _statement(cells, settings, path, line)))
    return lines


def _rows(parser: Parser, settings: Manifest) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line, and its cells by the names that the settings give their columns."""
    wanted = filter(None, (settings.file, settings.rows, settings.checksum, settings.size, *settings.sums.values()))
    columns = list(dict.fromkeys(wanted))
    for batch in parser.batches():
        for reject in batch.rejects:
            raise BadFile(reject.reason, reject.line, remedy="Have the manifest sent again.")
        names = batch.data.schema.names
        cells = [batch.data.column(_position(column, names)).to_pylist() for column in columns]
        for line, row in zip(batch.lines.to_pylist(), zip(*cells, strict=True), strict=True):
            yield line, {key: "" if cell is None else str(cell).strip() for key, cell in zip(columns, row, strict=True)}
    for column in columns if parser.names else ():  # A manifest without a header would otherwise lose its only row.
        _position(column, parser.names or [])


def _position(column: str, names: list[str]) -> int:
    for spellings, wanted in ((names, column), ([snake_case(name) for name in names], snake_case(column))):
        if wanted in spellings:
            return spellings.index(wanted)
    raise BadFile(
        f'The manifest has no column "{column}". It has: {", ".join(names[:12])}.',
        remedy="Name its columns in `control.manifest`. Without a header, they are `column_1`, `column_2` and so on.",
    )


def _statement(cells: Mapping[str, str], settings: Manifest, path: str, line: int) -> Statement:
    """A cell that cannot be understood is a fault only if its file is checked. A listed PDF has no count of rows."""

    def fault(column: str, expected: str) -> Statement:
        return Statement(
            path, fault=f'Line {line} of {path} has "{cells[column][:80]}" for {column}, which is not a {expected}.'
        )

    counts: list[int | None] = []
    for column in (settings.size, settings.rows):
        found = _COUNT.fullmatch(cells[column]) if column else None
        if column and not found:
            return fault(column, "whole number")
        counts.append(int(re.sub("[^0-9]", "", found[1])) if found else None)
    checksum = checksum_in(cells[settings.checksum], settings.checksum) if settings.checksum else ("", "")
    if not checksum:
        return fault(settings.checksum or "", "checksum")
    # Files for different tables may each have their own column for one total of the manifest.
    sums = [
        ([column for column, its_total in settings.sums.items() if its_total == total], cells[total])
        for total in dict.fromkeys(settings.sums.values())
        if cells[total]
    ]
    return Statement(path, *checksum, counts[0], counts[1], sums, settings.count == "lines")

"""The reader of record: slow, exact, and able to say what is wrong with a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from forebay.formats.delimited.layout import RowLayout
from forebay.formats.delimited.records import AFTER_QUOTE, SPACES, STRAY, UNCLOSED, Record, scan, with_paired_quotes
from forebay.formats.left_out import Lines
from forebay.formats.table.cells import are_names, extent
from forebay.formats.text import Chunk, count_line_ends
from forebay.model import Batch, Reject


@dataclass(slots=True)
class ChunkReading:
    """What a chunk held."""

    batch: Batch
    blank: Lines = field(default_factory=list)  # Lines
    headers: Sequence[int] = field(default_factory=list)  # Lines that repeat the header
    rest: Chunk | None = None  # What was not read


def read_strictly(chunk: Chunk, layout: RowLayout, limit: int, last: bool = False, one: bool = False) -> ChunkReading:
    """Unless the chunk is the `last`, a record that is still open and within `limit` is handed back.

    With `one`, so is everything after the first record.
    """
    text = chunk.data.decode()
    rows: list[Sequence[str | None]] = []
    lines, rejects, blank, headers, rest = [], [], [], [], None
    for record in scan(text, layout.dialect, chunk.first_line):
        size, enough = record.end - record.start, one and record.start
        if enough or (not last and _is_open(record, text, layout)):
            tail = text[record.start :].encode()
            if enough or (size := len(tail)) <= limit:
                rest = Chunk(tail, record.line, count_line_ends(tail))
                break
        at_end = text[record.end - 1] not in "\r\n"
        if record.blank or (layout.width > 1 and len(record.cells) == 1 and record.cells[0].isspace()):
            blank.append(record.line)
        elif _repeats_header(record, layout):
            headers.append(record.line)
        elif reason := _too_long(size, limit) or _fault(record := _mended(record, text, layout), layout, at_end):
            written = text[record.start : record.end].rstrip("\r\n")
            unfinished = last and record.fault == UNCLOSED
            rejects.append(Reject(record.line, written, reason, cells=tuple(record.cells), unfinished=unfinished))
        else:
            rows.append([*record.cells[: layout.width], *[None] * (layout.width - len(record.cells))])
            lines.append(record.line)
    columns = zip(*rows, strict=True) if rows else [()] * layout.width
    data = pa.RecordBatch.from_arrays([pa.array(column, pa.string()) for column in columns], layout.columns)
    return ChunkReading(Batch(data, pa.array(lines, pa.int64()), rejects), blank, headers, rest)


def _is_open(record: Record, text: str, layout: RowLayout) -> bool:
    if record.fault == UNCLOSED:
        return True
    escape = layout.dialect.escape
    return (
        bool(escape)
        and record.end == len(text)
        and record.cells[-1].endswith(("\r", "\n"))
        and (len(record.cells) - 1 not in record.quoted)
    )


def _too_long(size: int, limit: int) -> str | None:
    if size <= limit:
        return None
    return f"A quote is not closed within the limit of {limit:,} bytes for one record (limits.record_bytes)."


def _repeats_header(record: Record, layout: RowLayout) -> bool:
    """In a single column, a value that equals the name is as likely, so it is kept."""
    names, cells = layout.names, record.cells
    if (
        not names
        or layout.width < 2
        or cells[1 : layout.width] != names[1:]
        or "".join(cells[layout.width :]).strip(SPACES)
    ):
        return False
    # Files that were joined end to end bring their byte order marks along.
    return cells[0] in (names[0], f"\ufeff{names[0]}", f'\ufeff"{names[0]}"')


def _mended(record: Record, text: str, layout: RowLayout) -> Record:
    if record.fault in (STRAY, AFTER_QUOTE):
        written = text[record.start : record.end].rstrip("\r\n")
        cells = with_paired_quotes(written, layout.dialect) or []
        # The count of its cells proves the reading, unless quotes on both sides of each delimiter do.
        is_plain = written.count(f'"{layout.dialect.delimiter}"') >= max(extent(cells) - 1, 2)
        proof = replace(layout, pad=layout.pad and is_plain, short=None)
        if cells and not _fault(mended := replace(record, cells=cells, fault=None), proof):
            return mended
    return _without_spaces(record, text, layout)


def _without_spaces(record: Record, text: str, layout: RowLayout) -> Record:
    """A row that lacks the space after some of its delimiters, read without it, if that gives a sound row."""
    delimiter = layout.dialect.delimiter
    if delimiter.strip(" ") in ("", delimiter) or not (record.fault or len(record.cells) < layout.width):
        return record
    written = text[record.start : record.end]
    again, *more = scan(written, replace(layout.dialect, delimiter=delimiter.strip(" ")), record.line)
    if more or _fault(again, replace(layout, short=None)):
        return record
    cells = [cell if at in again.quoted else cell.strip(" ") for at, cell in enumerate(again.cells)]
    return replace(record, cells=cells, fault=None)


def _fault(record: Record, layout: RowLayout, at_end: bool = False) -> str | None:
    if record.fault:
        return record.fault
    count, width = len(record.cells), layout.width
    if layout.remarks and count == width - 1 and not record.cells[-1].isalpha():
        return None
    if count == width or (count < width and layout.pad):
        return None
    if layout.short and not at_end and layout.short.fit(record.cells):
        return None
    if width < count <= width + layout.spare and not "".join(record.cells[width:]).strip(SPACES):
        return None
    others = "the header has" if layout.names else "the other rows have"
    more = "over " * (count > layout.dialect.most_cells)
    cause = f"The row has {more}{count - bool(more):,} {'cell' if count == 1 else 'cells'}, but {others} {width:,}."
    return f"{cause} {_advice(record, layout, at_end)}"


def _advice(record: Record, layout: RowLayout, at_end: bool) -> str:
    """The setting that fits a row of the wrong width, or the likely cause where none does."""
    count = len(record.cells)
    if count > 1 and are_names(record.cells) and record.line > layout.skipped + 1 and count > layout.width + 1:
        return f"If this is the header, set format.skip_rows: {record.line - 1}."
    if count == layout.usual_cells > layout.width and layout.names:
        settings = f"format.skip_rows: {layout.skipped + 1} and format.header: false"
        return f"So do most rows. If the header lacks names, set {settings}. Otherwise a cell needs quotes."
    if count > layout.width:
        return "A cell that holds the delimiter needs quotes."
    if at_end:
        return "It has no line end, so the file may be cut off."
    if record.line <= layout.labels_end[0]:
        return f"If the header runs to line {layout.labels_end[0]}, set format.header_rows: {layout.labels_end[1]}."
    if count == 1 and " " in record.cells[0]:
        return "If it is a remark at the end, set format.skip_footer."
    if count * 3 < layout.width and count != layout.usual_cells:
        return "If such lines are no data, set schema.max_bad_rows. If they are, set format.short_rows: pad."
    return "If short rows are meant to end in empty cells, set format.short_rows: pad."

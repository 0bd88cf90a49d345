"""Where the rows of a delimited file start, and how many cells each may have."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forebay.formats.delimited.records import AFTER_QUOTE, Record, TextDialect, scan, with_paired_quotes
from forebay.formats.delimited.short_rows import ShortRows, label_rows, short_rows_of
from forebay.formats.delimited.sniff import COMMON, TextSample
from forebay.formats.left_out import ABOVE, RULE, Kind, LeftOut
from forebay.formats.table import Row, find_top
from forebay.formats.table.cells import extent, is_rule, kind
from forebay.formats.table.rows import usual_width
from forebay.formats.table.stacked import refuse_a_block_with_other_names, refuse_a_table_of_another_width_below
from forebay.model import Reject
from forebay.model.options import FormatOptions


@dataclass(frozen=True)
class RowLayout:
    dialect: TextDialect
    names: list[str] | None = None
    width: int = 0
    spare: int = 0  # Empty cells that a row may have past `width`
    cells: int = 0  # How many cells most rows have
    pad: bool = False  # Short rows are filled up
    skipped: int = 0  # Lines above the header, or above the first row
    start: int = 0  # Where the rows begin in the sample
    multiline: bool = False  # The sample has cells with line ends in them
    bad_header: Reject | None = None
    under_header: Sequence[tuple[Kind, int]] = ()  # Units and ruled lines, each with its line
    repeats: Sequence[Sequence[str]] = ()  # The rows of a header that has several, as they would come again
    framed: bool = False  # The header is underlined, and cells are filled up with spaces
    margin: int = 0  # 1 if each line of a frame starts with a bar
    titles: Sequence[Row] = ()  # As in `Top`
    above: Sequence[Row] = ()  # Likewise
    usual_cells: int = 0  # As `cells`, but even if the header does not allow that many
    remarks: bool = False  # The last column has no name, and holds a word that only some rows have
    nul_padded: bool = False  # Cells are filled up with NUL
    short: ShortRows | None = None  # The short rows that are filled up without `pad`
    labels_end: tuple[int, int] = (0, 0)  # The last line that may be more of the header, and its `header_rows` then

    @property
    def columns(self) -> list[str]:
        return self.names or [f"column_{number}" for number in range(1, self.width + 1)]

    @property
    def table_names(self) -> list[str] | None:
        """The names without the frame."""
        return [name.strip(" ") for name in self.names[self.margin :]] if self.names and self.framed else self.names

    def leave_out(self, left_out: LeftOut) -> LeftOut:
        """Add the lines that come before the rows, but for the header."""
        broken = self.bad_header
        left_out.add(ABOVE, [line for line in range(1, self.skipped + 1) if not broken or line != broken.line])
        left_out.keep_text(row.cells for row in self.above)
        for what, line in self.under_header:
            left_out.add(what, [line])
        return left_out


def lay_out(
    sample: TextSample,
    dialect: TextDialect,
    records: list[Record],
    options: FormatOptions,
    usual: Mapping[str, Any],
    tail: str = "",
) -> RowLayout:
    """`tail` has the last lines of the file, if runs of spaces part its cells."""
    if not records:
        return RowLayout(dialect, skipped=sample.line - 1, start=sample.start)
    table = [Row(record.line, _cells_of(record, sample, dialect), record.quoted) for record in records]
    if nul_padded := _is_padded_with_nul(table):
        table = [Row(row.line, [cell.rstrip("\0") for cell in row.cells], row.quoted) for row in table]
    top = find_top(table, options, usual)
    at = next(at for at, record in enumerate(records) if record.line > top.skipped)
    first, rows, names = records[at], table[top.first_row :], top.names
    cells = usual_width(rows or [table[at]], len(first.cells))
    whole = sample.whole and not sample.text[records[-1].end :].strip(f"\r\n {dialect.delimiter}")
    width, spare = _widths(Row(first.line, names, first.quoted), rows, cells, whole) if names else (cells, 0)
    pad = options.short_rows == "pad"
    if names and options.header_rows is None:
        refuse_a_block_with_other_names(top.repeats, rows)
        refuse_a_table_of_another_width_below(rows, range(width, width + spare + 1))
    if remarks := bool(dialect.aligned and names and not pad and _has_remarks(f"{sample.text}\n{tail}", rows, width)):
        names, width = [*(names or ()), ""], width + 1
    if pad and not names:
        width = max(len(row.cells) for row in rows)
    fault = next((record for record in records[at : top.first_row] if record.fault), None)
    if not names and at and options.header is None and _is_header_in_another_dialect(records[at - 1], cells):
        fault = records[at - 1]
    framed = any(what == RULE for what, _ in top.under_header)
    margin = int(framed and width > 1 and dialect.delimiter in ("|", "│") and _has_margin([table[at], *rows]))
    repeats = [row.cells for row in top.repeats if not is_rule(row.cells)]
    labels = label_rows(rows) if names else 0
    return RowLayout(
        dialect,
        names=names[:width] if names else None,
        width=width,
        spare=spare,
        cells=cells if width <= cells <= width + spare else width,
        pad=pad,
        skipped=top.skipped,
        start=records[top.first_row - 1].end if names else first.start,
        multiline=any("\n" in row.cells[at] or "\r" in row.cells[at] for row in rows for at in row.quoted),
        bad_header=_header_reject(sample, fault) if fault else None,
        under_header=top.under_header,
        repeats=repeats if len(repeats) > 1 else (),
        framed=framed,
        margin=margin,
        titles=top.titles,
        above=top.above,
        usual_cells=cells if len(rows) > 2 else 0,
        remarks=remarks,
        nul_padded=nul_padded,
        short=short_rows_of(rows, width) if names and not options.short_rows and not dialect.aligned else None,
        labels_end=(rows[labels - 1].line, len(top.repeats) + labels) if labels > 1 else (0, 0),
    )


def _is_padded_with_nul(rows: list[Row]) -> bool:
    """Some loggers give each cell a fixed size. In a damaged file, NUL is in few rows or inside the cells."""
    padded = [row.cells for row in rows if "\0" in "".join(row.cells)]
    return len(padded) * 2 > len(rows) and not any("\0" in cell.rstrip("\0") for cells in padded for cell in cells)


def _has_remarks(text: str, rows: list[Row], width: int) -> bool:
    """Whether some lines of a table of figures end in a further word, such as `Provisional`."""
    figures = [cell for row in rows for cell in row.cells[:width]]
    if width < 3 or any(cell[:1].isalpha() and kind(cell) == "word" for cell in figures):
        return False
    return re.search(rf"(?m)^ *+(?:[-\d.]\S*+ ++){{{width}}}[^\W\d_]++ *+\r?$", text) is not None


def _cells_of(record: Record, sample: TextSample, dialect: TextDialect) -> list[str]:
    """With the quotes left in its cells, a row that can be mended would pass for a row of names."""
    if record.fault != AFTER_QUOTE:
        return record.cells
    return with_paired_quotes(sample.text[record.start : record.end].rstrip("\r\n"), dialect) or record.cells


def _has_margin(rows: list[Row]) -> bool:
    return not any(row.cells[0].strip() for row in rows if len(row.cells) > 1 and not is_rule(row.cells))


def _header_reject(sample: TextSample, record: Record) -> Reject:
    reason = record.fault if record.fault and len(record.cells) > 1 else "It has another delimiter than the rows."
    return Reject(record.line, sample.text[record.start : record.end].rstrip("\r\n"), f"The header is broken. {reason}")


def _is_header_in_another_dialect(title: Record, width: int) -> bool:
    if width < 3 or len(title.cells) > 1 or title.cells[0].startswith("#"):
        return False
    # A title of three or four words is too common to be taken for a header with spaces.
    marks = COMMON + " " if width > 5 else COMMON
    return any(len(row.cells) == width for mark in marks for row in scan(title.cells[0], TextDialect(mark)))


def _widths(header: Row, rows: list[Row], cells: int, whole: bool) -> tuple[int, int]:
    """The number of columns, and of the empty cells that may follow them."""
    named, rows = len(header.cells), [row for row in rows if not is_rule(row.cells)]
    used = max([extent(header.cells), *(extent(row.cells) for row in rows if len(row.cells) <= named)])
    # Several columns without names may yet have values further down. One is a delimiter that ends each line.
    width = used if (whole or named - used == 1 or cells <= used) and used else named
    trailing = sum(len(row.cells) == cells and extent(row.cells) <= width for row in rows) * 2 > len(rows)
    if cells > named and trailing and not _has_slipped(header, rows):
        return width, cells - width
    return width, named - width


def _has_slipped(header: Row, rows: list[Row]) -> bool:
    """Whether the header is quoted like the rows, but one cell early: it lost a delimiter, and the rows gained none."""
    always = set.intersection(*(set(row.quoted) for row in rows))
    return bool(always) and 0 < len(header.quoted) < len(header.cells) and header.quoted[-1] + 1 == max(always)

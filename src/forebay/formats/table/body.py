"""The rows below the header, without those that are no data."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.arrays.buffers import flags
from forebay.formats.left_out import FOOTNOTE, HEADER_AGAIN, PAGE, ROW_COUNT, RULE, UNITS, LeftOut
from forebay.formats.parser import Document
from forebay.formats.table.balances import Balances
from forebay.formats.table.cells import ROWS_COMPARED, extent, filled, is_rule, kind, kind_of_column
from forebay.formats.table.edges import Edges
from forebay.formats.table.footnotes import first_note, may_be_a_note
from forebay.formats.table.note_words import PAGE_NUMBER, stated_count
from forebay.formats.table.pages import without_titles
from forebay.formats.table.pairs import first_of_a_legend, first_of_a_summary, first_pair, is_pair
from forebay.formats.table.row_counts import RowCounts
from forebay.formats.table.rows import Row, concatenated, empty_cells, rows_at, rows_of, without_lines
from forebay.formats.table.sections import SECTION, bare_rows, with_sections
from forebay.formats.table.stacked import (
    refuse_a_second_table,
    refuse_a_title_above_the_header,
    refuse_a_title_in_another_unit,
)
from forebay.formats.table.strangers import without_strangers
from forebay.formats.table.totals import without_totals
from forebay.formats.table.undated import undated_last_lines
from forebay.formats.table.units import is_unit
from forebay.model import Batch, Reject
from forebay.model.options import FormatOptions

_MOST_NOTES = 500
_SMALL_BYTES = 256 << 10
_NUMBERED_TEXT = re.compile(r'(\d\d?)[,;\t]"((?:(?!"[,;\t]").)*\.)"')
_MOST_CELLS = 200_000


def data_only(
    batches: Iterable[Batch],
    again: Callable[[], Iterable[Batch]],
    document: Document,
    left_out: LeftOut,
    bold: Container[int] = (),
    titles: Sequence[Row] = (),
) -> Iterator[Batch]:
    """The batches without totals, balances, ruled lines and notes, be they rows or rejects. Columns must be strings.

    Rows can go from anywhere, so `lines` says which are left. `again` gives the same batches once more, and is called
    only when a row is labelled as a total. A doubt, such as a last total that does not add up, raises BadFile.
    If the table has headings, every batch gains a last column, `SECTION`. `bold` are the lines that start in bold,
    and `titles` are as in `Top`. In a table's first file, a row that is unlike all records becomes a reject.
    """
    options, totals = document.options, list[int]()
    table = _table(batches, titles, options, left_out)
    data = without_totals(table, lambda: _table(again(), titles, options, LeftOut()), options, left_out, totals)
    may_gain_a_column = not document.strict or not document.columns or SECTION in document.columns
    if may_gain_a_column and options.header_rows is None and options.trailer is None:
        data = with_sections(data, totals, left_out, bold, titles[-1] if titles else None)
    if options.header_rows is None and options.trailer is None and options.totals != "keep":
        data = without_strangers(data, left_out, is_first_file=not document.columns)
        edges = Edges(options, left_out, is_first_file=not document.columns)
        data = (edges.checked(batch, last) for batch, last in _with_last(data))
    for batch in data:
        if options.header_rows is None:
            refuse_a_title_above_the_header(batch, left_out.first_lines(HEADER_AGAIN))
        if batch.data.num_rows or batch.rejects:
            yield batch


def _table(
    batches: Iterable[Batch], titles: Sequence[Row], options: FormatOptions, left_out: LeftOut
) -> Iterator[tuple[Batch, bool]]:
    records, counts, balances = 0, RowCounts(left_out), Balances(options.totals == "drop", left_out)
    for batch, last in _with_last(batches):
        if titles and options.header_rows is None:
            batch = without_titles(batch, titles, left_out)
        if last and options.skip_footer is None:
            batch, count = _without_notes(batch, left_out)
        else:
            count = None
        refuse_a_title_in_another_unit(batch, titles)
        batch = _without_rules(batch, left_out)
        if len(bare := bare_rows(batch.data)):
            batch = _without_page_numbers_and_units(batch, bare, left_out)
        batch, at_top = counts.taken_from(batch), not records
        if options.header_rows is None:
            refuse_a_second_table(batch, at_top)
        records += batch.data.num_rows + len(batch.rejects)
        if count and not batch.rejects:
            counts.check_the_last(count)
        if options.totals != "keep" and options.trailer is None:  # A trailer's control totals count every row.
            batch = balances.taken_from(batch, at_top, last)
            if last and options.skip_footer is None and (lines := undated_last_lines(batch)):
                left_out.add(FOOTNOTE, lines)
                batch = without_lines(batch, lines)
        yield batch, last


def _with_last(batches: Iterable[Batch]) -> Iterator[tuple[Batch, bool]]:
    """Each batch, and whether it is the last. A small one joins the one before, so that the last has all the notes."""
    held = None
    for batch in batches:
        if held and batch.data.num_rows + len(batch.rejects) < _MOST_NOTES and _size(batch) < _SMALL_BYTES:
            batch = concatenated([held, batch])
        elif held:
            yield held, False
        held = batch
    if held:
        yield held, True


def _size(batch: Batch) -> int:
    return int(batch.data.nbytes) + sum(len(reject.text) for reject in batch.rejects)


def _without_notes(batch: Batch, left_out: LeftOut) -> tuple[Batch, Row | None]:
    """Also gives the note that states how many rows there are."""
    width = batch.data.num_columns
    if any(reject.unfinished for reject in batch.rejects[-1:]):
        return batch, None
    if not any(_may_follow_the_table(row, width) for row in _last_rows(batch, 1)):
        return batch, None
    rows = _last_rows(batch, min(_MOST_NOTES + ROWS_COMPARED, _MOST_CELLS // (width + 1)))
    if width > 2 and _has_a_margin(rows):
        rows, width = [Row(row.line, [" ".join(row.cells[:2]).strip(), *row.cells[2:]]) for row in rows], width - 1
    before_notes = rows[
        : first_note(rows[: min(first_of_a_summary(rows), first_of_a_legend(rows))], width, batch.data.schema.names)
    ]
    notes, count = rows[first_pair(before_notes, width) :], None
    left_out.keep_legend(row.cells for row in notes)
    for row in notes:
        is_count = stated_count(row.cells) is not None
        count = count or (row if is_count else None)
        left_out.add(ROW_COUNT if is_count else RULE if is_rule(row.cells) else FOOTNOTE, [row.line])
    return without_lines(batch, [row.line for row in notes]) if notes else batch, count


def _may_follow_the_table(row: Row, width: int) -> bool:
    indented = width > 2 and len(row.cells) > 1 and not row.cells[0].strip()
    narrow = extent(row.cells) * 2 < width and (kind(row.cells[0]) == "word" or len(row.cells) < width)
    return narrow or may_be_a_note(row, width) or is_pair(Row(row.line, row.cells[1:]) if indented else row)


def _has_a_margin(rows: Sequence[Row]) -> bool:
    """Whether the table starts in the second column, and the first holds at most the marks of its footnotes."""
    marks = [row.cells[0].strip() for row in rows if row.cells[0].strip()]
    return not rows[0].cells[0].strip() and len(marks) * 4 < len(rows) and all(len(mark) < 4 for mark in marks)


def _last_rows(batch: Batch, most: int) -> list[Row]:
    """Rows and rejects alike."""
    count = batch.data.num_rows
    rejects = [Row(reject.line, _cells_of(reject)) for reject in batch.rejects[-most:]]
    return sorted([*rows_of(batch, count - most, count), *rejects], key=lambda row: row.line)[-most:]


def _cells_of(reject: Reject) -> list[str]:
    """A numbered footnote is one text, even if it has quotes in it that are not doubled."""
    numbered = _NUMBERED_TEXT.fullmatch(reject.text)
    return list(numbered.groups() if numbered else reject.cells or [reject.text])


def _without_rules(batch: Batch, left_out: LeftOut) -> Batch:
    """Reports draw lines between their groups and pages, and above their totals."""
    lines = [reject.line for reject in batch.rejects if is_rule([reject.text])]
    if batch.data.num_columns > 1:
        drawn = np.union1d(_drawn(batch.data.column(0)), _drawn(batch.data.column(batch.data.num_columns - 1)))
        if len(drawn):
            lines += [row.line for row in rows_at(batch, drawn) if is_rule(row.cells)]
    left_out.add(RULE, sorted(lines))
    return without_lines(batch, lines) if lines else batch


def _without_page_numbers_and_units(batch: Batch, bare: NDArray[np.intp], left_out: LeftOut) -> Batch:
    """`bare` are the positions of the rows that have at most a label."""
    pages, units = _page_numbers(batch, bare), _units_among_rows(batch, bare)
    left_out.add(PAGE, pages)
    left_out.add(UNITS, units)
    return without_lines(batch, pages + units) if pages or units else batch


def _page_numbers(batch: Batch, bare: NDArray[np.intp]) -> list[int]:
    """`Page 2 of 7`, alone in its row."""
    numbered = pc.match_substring_regex(batch.data.column(0).take(bare), PAGE_NUMBER, ignore_case=True)
    if not numbered.true_count:
        return []
    return [row.line for row in rows_at(batch, bare[flags(numbered.fill_null(False))]) if filled(row.cells) == 1]


def _units_among_rows(batch: Batch, bare: NDArray[np.intp]) -> list[int]:
    """Where the unit changes, statistics offices put the new one alone in the first column of figures."""
    nameless = bare[empty_cells(batch.data.column(0))[bare]]
    if not len(nameless) or kind_of_column([row.cells[1] for row in rows_of(batch, 0, ROWS_COMPARED)]) != "number":
        return []
    return [row.line for row in rows_at(batch, nameless) if len(row.cells[1]) > 1 and is_unit(row.cells[1])]


def _drawn(cells: pa.Array) -> NDArray[np.intp]:
    """The positions of the cells that end like a ruled line. Three dashes may be a placeholder."""
    values = cells.buffers()[2]
    if not values or not _has_runs(np.frombuffer(values, np.uint8)):
        return np.empty(0, np.intp)
    return np.flatnonzero(flags(pc.match_substring_regex(cells, "(----|===) *$").fill_null(False)))


def _has_runs(codes: NDArray[np.uint8]) -> bool:
    """Whether a dash or an equals sign follows another, which rules out most columns at little cost."""
    strokes = (codes | 0x10) == ord("=")
    return bool((strokes[1:] & strokes[:-1]).any())

"""The headings of a report's sections are no records, but they say what the records are. They become a column."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from forebay.formats.left_out import EMPTY_SECTION, HEADING, LeftOut
from forebay.formats.table.cells import (
    ROWS_COMPARED,
    column_of,
    extent,
    filled,
    is_year,
    kind,
    kind_of_column,
    typed_columns,
)
from forebay.formats.table.rows import Row, cells_of, concatenated, empty_cells, lines_between, rows_of
from forebay.model import Batch

SECTION = "section"
_LABEL_COLUMNS = 2
_FIRST_HEADING_WITHIN = 3  # Rows. A table that does not open with a heading has no sections
_ROWS_SEARCHED = 5000  # For a second heading, where the first proves nothing alone
_MOST_LEVELS = 8
Depth = tuple[int, int]  # The column in which a row starts, and the spaces before its text


def bare_rows(data: pa.RecordBatch) -> NDArray[np.intp]:
    """The positions of the rows that have at most a label. The last columns rule out most batches at once."""
    labels = min(_LABEL_COLUMNS, data.num_columns - 1)
    bare = np.full(data.num_rows, labels > 0)
    for at in range(data.num_columns - 1, labels - 1, -1):
        if not bare.any():
            break
        bare &= empty_cells(data.column(at))
    return np.flatnonzero(bare)


@dataclass(frozen=True)
class _Report:
    """A table that has headings."""

    records: Sequence[Sequence[str]]  # Its first
    bold: Container[int]  # The lines that start in bold type, unless most records do
    titled: bool  # Whether its first heading stood above its header


@dataclass(frozen=True)
class _BareRow:
    """A row that has at most a label, and what the rules ask about it."""

    row: Row
    above: Row | None
    below: Row
    records: Sequence[Sequence[str]]  # The table's first
    bold: bool
    titled: bool

    @property
    def labels(self) -> list[tuple[Depth, str]]:
        return [(_depth_of(at, cell), cell.strip()) for at, cell in enumerate(self.row.cells) if cell.strip()]

    @property
    def text(self) -> str:
        return self.labels[-1][1]

    @property
    def column(self) -> list[str]:
        return column_of(self.records, self.labels[-1][0][0])


def _bare_row(rows: Sequence[Row], at: int, above: Row | None, report: _Report) -> _BareRow:
    return _BareRow(rows[at], above, rows[at + 1], report.records, rows[at].line in report.bold, report.titled)


def _has_indented_rows(candidate: _BareRow) -> bool:
    """The row below starts further right, and so do most records."""
    depth = candidate.labels[-1][0]
    deeper = sum(_depth(cells) > depth for cells in candidate.records)
    below = _depth(candidate.below.cells)
    return below > depth and (below[0] == depth[0] or deeper * 2 > len(candidate.records))


def _ends_with_a_colon(candidate: _BareRow) -> bool:
    return candidate.text.endswith(":") and not any(cell.rstrip().endswith(":") for cell in candidate.column)


def _is_unlike_its_column(candidate: _BareRow) -> bool:
    """In the first column, a word above dates or numbers, or a year above words."""
    if any(cells[0].strip() for cells in candidate.records) and not candidate.row.cells[0].strip():
        return False
    usual = kind_of_column(candidate.column)
    return usual is None and any(candidate.column) if is_year(candidate.text) else usual is not None


def _is_alone_in_capitals(candidate: _BareRow) -> bool:
    """A short word in capitals is more likely an abbreviation."""
    return candidate.text.isupper() and len(candidate.text) > 4 and not any(map(str.isupper, candidate.column))


def _is_set_off(candidate: _BareRow) -> bool:
    """A blank row or a total lies above it, and none below."""
    row, above = candidate.row, candidate.above
    return above is not None and lines_between(above, row) > 0 and not lines_between(row, candidate.below)


def _stands_above_a_header(candidate: _BareRow) -> bool:
    """Left-out lines lie on both sides of it, in a table whose first heading stood above its header."""
    row, above = candidate.row, candidate.above
    return (
        candidate.titled
        and above is not None
        and min(lines_between(above, row), lines_between(row, candidate.below)) > 0
    )


def _is_alone_in_bold(candidate: _BareRow) -> bool:
    return candidate.bold


_SIGNS: tuple[Callable[[_BareRow], bool], ...] = (
    _is_alone_in_bold,
    _ends_with_a_colon,
    _is_unlike_its_column,
    _is_alone_in_capitals,
    _is_set_off,
    _stands_above_a_header,
)


def _is_heading(candidate: _BareRow) -> bool:
    """Without a sign, such a row is a record whose values are missing."""
    if not _has_label(candidate.row):
        if len(candidate.labels) != 1 or kind(candidate.text) != "date":
            return False
        above_words = any(candidate.column) and all(kind(cell) == "word" for cell in candidate.column)
        return above_words or _has_indented_rows(candidate)
    return _has_indented_rows(candidate) or (len(candidate.labels) == 1 and any(sign(candidate) for sign in _SIGNS))


def _has_label(row: Row) -> bool:
    return bool(filled(row.cells)) and all(kind(cell) == "word" or is_year(cell) for cell in row.cells if cell.strip())


def _depth_of(at: int, cell: str) -> Depth:
    return at, len(cell) - len(cell.lstrip())


def _depth(cells: Sequence[str]) -> Depth:
    return next((_depth_of(at, cell) for at, cell in enumerate(cells) if cell.strip()), (len(cells), 0))


def with_sections(
    batches: Iterable[Batch], totals: Sequence[int], left_out: LeftOut, bold: Container[int], title: Row | None
) -> Iterator[Batch]:
    """`totals` are the lines of the totals that were left out. They are known by the time that their batch comes."""
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        return
    report = _as_a_report(first, bold)
    if not report and title and _has_more_titles(first):
        report = _as_a_report(titled := _below(title, first), bold, titled=True)
        first = titled if report else first
    if not report:
        yield first
        del first  # It may be large, and this generator lives as long as the file is read.
        yield from rest
        return
    outline, held = _OpenSections(report, totals, left_out), first
    for batch in chain(rest, [None]):
        # A heading is judged by the row below it, so the last rows of a batch wait for the next.
        ready = held.data.num_rows if batch is None else max(held.data.num_rows - _MOST_LEVELS, 0)
        yield outline.labelled(held, ready)
        if batch is not None:
            held = concatenated([Batch(held.data[ready:], held.lines[ready:]), batch])


def _has_more_titles(batch: Batch) -> bool:
    """Whether the first row that has only a label has left-out lines on both sides: a gap, and the header again."""
    at = next(iter(bare_rows(batch.data[:_ROWS_SEARCHED]).tolist()), 0)
    rows = rows_of(batch, at - 1, at + 2) if at else []
    return len(rows) == 3 and extent(rows[1].cells) == 1 and all(map(lines_between, rows, rows[1:]))


def _below(title: Row, batch: Batch) -> Batch:
    cells = [pa.array([cell]) for cell in [title.cells[0], *[""] * (batch.data.num_columns - 1)]]
    data = pa.RecordBatch.from_arrays(cells, schema=batch.data.schema)
    return concatenated([Batch(data, pa.array([title.line], pa.int64())), batch])


def _as_a_report(batch: Batch, bold: Container[int], titled: bool = False) -> _Report | None:
    """None unless the table opens with a heading."""
    if not len(bare_rows(batch.data[:_FIRST_HEADING_WITHIN])):
        return None
    bare = bare_rows(batch.data[:_ROWS_SEARCHED]).tolist()
    bare = bare[:ROWS_COMPARED]
    rows = rows_of(batch, 0, max(bare[:3][-1] + 2, 2 * ROWS_COMPARED))
    records = cells_of([row for at, row in enumerate(rows) if at not in bare])[:ROWS_COMPARED]
    if not typed_columns(records):
        return None
    plain = [row.line not in bold for at, row in enumerate(rows) if at not in bare]
    report = _Report(records, bold if sum(plain) * 2 > len(plain) else (), titled)
    candidates = {at: _bare_row(rows, at, rows[at - 1] if at else None, report) for at in bare if at + 1 < len(rows)}
    headings = [at for at, each in candidates.items() if _is_heading(each) or (at == 0 and _has_label(each.row))]
    if not headings or headings[0] >= _FIRST_HEADING_WITHIN:
        return None
    # One such row alone may well be a record, unless its form rules that out.
    first = candidates[headings[0]]
    return report if len(headings) > 1 or first.bold or _has_indented_rows(first) or _ends_with_a_colon(first) else None


class _OpenSections:
    """The headings that are in force, from the outermost, as the rows go by."""

    def __init__(self, report: _Report, totals: Sequence[int], left_out: LeftOut) -> None:
        self._report, self._totals, self._left_out = report, totals, left_out
        self._open: list[tuple[Depth, str, bool]] = []  # Each with whether its rows are indented
        self._above: Row | None = None
        self._after_heading = False
        self._sections = 0
        self._totals_close = True  # Unless the first section goes on after a total

    def labelled(self, batch: Batch, count: int) -> Batch:
        """The first `count` rows without their headings, and with the column of sections."""
        labels = Batch(batch.data.select(range(min(_LABEL_COLUMNS, batch.data.num_columns - 1))), batch.lines)
        rows, bare = rows_of(labels, 0, batch.data.num_rows), set(bare_rows(batch.data).tolist())
        kept, sections = [], []
        for at, row in enumerate(rows[:count]):
            # A heading that no record follows stays a row, since its text would be lost.
            leads = at in bare and any(each not in bare for each in range(at + 1, min(at + _MOST_LEVELS, len(rows))))
            candidate = _bare_row(rows, at, self._above, self._report) if leads else None
            if at in bare and _has_label(row) and self._has_no_records(row):
                self._left_out.add(EMPTY_SECTION, [row.line])
            elif candidate and self._takes(candidate):
                self._enter(candidate)
            else:
                kept.append(at)
                sections.append(self._section_of(row))
            self._above = row
        positions = pa.array(kept, pa.int64())
        data = batch.data.take(positions).append_column(SECTION, pa.array(sections, pa.string()))
        return Batch(data, batch.lines.take(positions), batch.rejects)

    def _has_no_records(self, heading: Row) -> bool:
        """Whether it follows a gap or a total, and its own total stands right under it."""
        closed = bisect(self._totals, heading.line + 1) > bisect(self._totals, heading.line)
        return closed and self._above is not None and lines_between(self._above, heading) > 0

    def _takes(self, candidate: _BareRow) -> bool:
        if self._after_heading and self._totals_above(candidate.row):
            return False
        return _is_heading(candidate) or (self._above is None and _has_label(candidate.row))

    def _enter(self, heading: _BareRow) -> None:
        if not self._after_heading:
            self._close_by_totals(heading.row)
            self._open = [each for each in self._open if each[0] < _depth(heading.row.cells)]
            self._sections += 1
        indented = _has_indented_rows(heading)
        self._open += [(depth, text.rstrip(": ") or text, indented) for depth, text in heading.labels]
        self._after_heading = True
        self._left_out.add(HEADING, [heading.row.line])

    def _section_of(self, record: Row) -> str:
        if not self._after_heading:
            self._totals_close &= self._sections > 1 or not self._totals_above(record)
            self._close_by_totals(record)
            self._open = [each for each in self._open if not each[2] or each[0] < _depth(record.cells)]
        self._after_heading = False
        return " / ".join(text for _, text, _ in self._open)

    def _close_by_totals(self, row: Row) -> None:
        if self._totals_close and (count := self._totals_above(row)):
            del self._open[-count:]

    def _totals_above(self, row: Row) -> int:
        return bisect(self._totals, row.line) - bisect(self._totals, self._above.line) if self._above else 0

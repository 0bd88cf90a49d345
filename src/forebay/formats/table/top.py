"""Where a table starts, and what its columns are called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forebay.formats.left_out import ABOVE, RULE, Kind, LeftOut
from forebay.formats.table.cells import ROWS_COMPARED, column_of, extent, is_rule
from forebay.formats.table.header import starts_with_header
from forebay.formats.table.joined_names import groups_above, joined_names, with_date_and_time_apart
from forebay.formats.table.rows import Row, cells_of
from forebay.formats.table.stacked import refuse_a_table_above, refuse_tables_side_by_side
from forebay.formats.table.subheaders import NAMES, kinds_under
from forebay.formats.table.titles import rows_above
from forebay.model.options import FormatOptions

SAMPLE_ROWS = 150


@dataclass(frozen=True)
class Top:
    """What comes before the data."""

    first_row: int  # The position of the first row of data, among the rows that were given
    skipped: int = 0  # How many lines lie above the header, or above the data if there is no header
    names: list[str] | None = None  # Joined, if the header has several rows
    header_rows: Sequence[Row] = ()  # As written. A later row with the same cells is a repeated header
    repeats: Sequence[Row] = ()  # Every row from the header's first to the data, which a new page may bring again
    under_header: Sequence[tuple[Kind, int]] = ()  # Units and ruled lines, each with its line
    titles: Sequence[Row] = ()  # Rows of one cell above the header. The last may be the heading of the first section
    above: Sequence[Row] = ()  # All rows above the table

    def leave_out(self, left_out: LeftOut) -> None:
        """Account for every line before the data, but for the header and the blank lines under it."""
        left_out.add(ABOVE, range(1, self.skipped + 1))
        left_out.keep_text(cells_of(self.above))
        for kind, line in self.under_header:
            left_out.add(kind, [line])


def find_top(rows: Sequence[Row], options: FormatOptions, usual: Mapping[str, Any]) -> Top:
    """`rows` are the first `SAMPLE_ROWS` or so that are not blank, from below `skip_rows`. There is at least one.

    `usual` is the dialect of the table's first file. Raises BadFile if the rows leave a doubt that a setting must end.
    """
    first = rows_above(rows, options.header) if options.skip_rows is None else 0
    refuse_a_table_above(rows, first)
    header = True if options.header_rows and options.header is None else options.header
    if not (starts_with_header(rows[first:], usual.get("header")) if header is None else header):
        return Top(first, rows[first].line - 1, above=rows[:first])
    if options.header_rows:
        first -= min(groups_above(rows, first), options.header_rows - 1)
        kinds = [RULE if is_rule(row.cells) else NAMES for row in rows[first + 1 : first + options.header_rows]]
    else:
        groups = groups_above(rows, first)
        kinds = [NAMES] * groups + kinds_under(rows[first:])
        first -= groups
    under = list(zip(kinds, rows[first + 1 :], strict=False))
    header_rows = [rows[first], *(row for kind, row in under if kind == NAMES)]
    names, body = joined_names(cells_of(header_rows)), rows[first + 1 + len(under) :]
    names = with_date_and_time_apart(names, cells_of(body[:ROWS_COMPARED]))
    if options.header_rows is None and "" in names[1:-1]:
        refuse_tables_side_by_side(Row(rows[first].line, names), body, _after_empty_columns(names, body))
    return Top(
        first + 1 + len(under),
        rows[first].line - 1,
        names,
        header_rows,
        rows[first : first + 1 + len(under)],
        [(kind, row.line) for kind, row in under if kind != NAMES],
        [row for row in rows[:first] if extent(row.cells) == 1],
        rows[:first],
    )


def _after_empty_columns(names: list[str], rows: Sequence[Row]) -> list[int]:
    empty = [not name and not any(column_of(cells_of(rows), at)) for at, name in enumerate(names)]
    return [at for at in range(1, len(names)) if empty[at - 1] and not empty[at]]

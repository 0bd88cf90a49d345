"""Labels and their values under a table, such as an instrument's settings or a statement's turnover."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forebay.errors import BadFile
from forebay.formats.table.balance_labels import balance_label_of
from forebay.formats.table.cells import (
    ROWS_COMPARED,
    Cells,
    are_names,
    column_of,
    extent,
    filled,
    is_value,
    kind,
    kind_of_column,
    typed_columns,
)
from forebay.formats.table.header import is_plain_word
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import Row, cells_of, has_gap_above

_SUMMARY = re.compile(r"(?i)^\W*(?:\w+ ){0,2}(?:summary|zusammenfassung|resumen|resumo|récapitulatif)\W*$")
_FULL_RECORD = 4  # Cells. Beside records with fewer, a pair may well be a record that lacks a value


def is_pair(row: Row) -> bool:
    """Whether the row has only a label and one more cell. A total is none, since its sum is to be checked."""
    cells = _without_joints(row.cells)
    return (
        filled(cells) == 2 and kind(cells[0]) == "word" and label_of(cells[0].rstrip(": ")) in (None, Label.STATISTIC)
    )


def _without_joints(cells: Cells) -> Cells:
    """`Credit,=,6321.50` has a cell of its own between the label and the value."""
    return [cells[0], *cells[2:], ""] if len(cells) > 2 and cells[1].strip() in ("=", ":") else cells


def _is_a_turnover(pairs: Sequence[Cells], above: Sequence[Cells]) -> bool:
    """A statement's summary needs no gap above it. It has a balance among its labels, where the records have dates."""
    if len(pairs) < 2 or not above or min(map(filled, above)) < _FULL_RECORD:
        return False
    is_dated = all(any(map(str.isdigit, cells[0])) for cells in above)
    labels = [balance_label_of(cells[0]) for cells in pairs]
    return is_dated and any(labels) and not all(labels)


def first_of_a_summary(rows: Sequence[Row]) -> int:
    """Where a heading such as `Statement summary` follows the last dated row, or the number of rows if none does."""
    lone = ((at, "".join(row.cells)) for at, row in enumerate(rows) if filled(row.cells) == 1)
    at = next((at for at, text in lone if _SUMMARY.search(text[:80])), len(rows) - 2 if _ends_in_a_box(rows) else 0)
    dates = [column for column, usual in typed_columns(cells_of(rows[:at])).items() if usual == "date"]
    if not dates or len(rows) - at > ROWS_COMPARED:
        return len(rows)
    is_dated = any(kind(cell) == "date" for row in rows[at:] for cell in row.cells[dates[0] :][:1])
    return len(rows) if is_dated else at


def _ends_in_a_box(rows: Sequence[Row]) -> bool:
    """A few names over one row of figures, set off and far narrower than the table, need no heading."""
    if not has_gap_above(rows, len(rows) - 2):
        return False
    record, names, figures = cells_of(rows[-3:])
    is_narrow = 1 < len(names) == len(figures) < len(record) / 2
    return is_narrow and are_names(names) and all(kind(cell) == "number" for cell in figures)


def first_of_a_legend(rows: Sequence[Row]) -> int:
    """Where narrow rows without dates start, set off below the total of a series, or the number of rows if none do."""
    at = next((at for at in range(len(rows), 0, -1) if kind(rows[at - 1].cells[0]) == "date"), 0)
    if at < 3 or not 1 < len(rows) - at <= ROWS_COMPARED or not has_gap_above(rows, at + 1):
        return len(rows)
    total, legend = rows[at].cells, cells_of(rows[at + 1 :])
    if label_of(total[0]) not in (Label.SURE, Label.BARE) or any(
        kind(row.cells[0]) != "date" for row in rows[at - 3 : at]
    ):
        return len(rows)
    are_narrow = all(extent(cells) * 2 < filled(total) and "date" not in map(kind, cells) for cells in legend)
    return at + 1 if are_narrow and any(filled(cells) > 2 for cells in legend) else len(rows)


def first_pair(rows: Sequence[Row], width: int) -> int:
    """Where the pairs start that a blank row sets off at the end of `rows`, or the number of rows if there are none."""
    start = len(rows)
    while start and is_pair(rows[start - 1]):
        start -= 1
    pairs = cells_of(rows[start:])
    if pairs and start and not has_gap_above(rows, start) and extent(rows[start - 1].cells) == 1:
        start -= 1  # The block has a heading.
    above = cells_of(rows[:start][-ROWS_COMPARED:])
    if _is_a_turnover(pairs, above):
        return start
    spaced = start > 2 and has_gap_above(rows, start - 1) and has_gap_above(rows, start - 2)
    if pairs and not any(map(is_value, pairs[0])) and extent(pairs[0]) > 2:
        return len(rows)  # It may be the header of another table.
    if not has_gap_above(rows, start) or spaced or any(filled(cells) <= 2 for cells in above):
        return len(rows)
    if all(cells[0].rstrip().endswith(":") for cells in pairs) and not any(":" in cells[0][-1:] for cells in above):
        return start
    records_are_full = min(map(filled, above)) >= _FULL_RECORD
    lack_keys = kind_of_column(column_of(above, 0)) is not None and is_plain_word(pairs[0][0])
    # `Unassigned,42` above a column of numbers may be the record of what has no key.
    places = [(cells, extent(cells) - 1) for cells in pairs]
    fit_column = all(kind(cells[at]) == kind_of_column(column_of(above, at)) for cells, at in places)
    if lack_keys and records_are_full and not fit_column:
        return start
    side_by_side = all(at == 1 for _, at in places)
    if (lack_keys or (records_are_full and side_by_side)) and len(pairs[0]) >= width:  # A shorter one is a bad row.
        raise BadFile(
            "The last rows are set off from the table and have two cells filled, so they may be notes or data.",
            rows[start].line,
            remedy="Set format.skip_footer to leave out the lines from this one on, or to 0 if they are data.",
        )
    return len(rows)

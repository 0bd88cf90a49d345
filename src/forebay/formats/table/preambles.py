"""Headers below lines that could pass for a table's own. Each rule gives the header's position, or None."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from forebay.formats.table.cells import ROWS_COMPARED, are_names, extent, filled, is_rule, is_value, kind
from forebay.formats.table.header import Verdict, judge
from forebay.formats.table.rows import Row, cells_of, has_gap_above

MOST_TITLES = 100
_SERIES = 12  # Rows


def verdict_on(rows: Sequence[Row], at: int) -> Verdict:
    return judge(rows[at].cells, cells_of(rows[at + 1 : at + 1 + ROWS_COMPARED]))


def header_below_a_run_of_keys(rows: Sequence[Row], width: int) -> int | None:
    """A description without a colon may stand above the settings, which are as wide as the table."""
    keyed = [row.cells[0].rstrip().endswith(":") for row in rows[:MOST_TITLES]]
    at = next((at for at in range(3, len(keyed) - 1) if keyed[at - 2 : at + 1] == [True, True, False]), None)
    if at is None or any(is_value(row.cells[0]) for row in rows[:at]) or not is_value(rows[at + 1].cells[0]):
        return None
    names = rows[at].cells
    return at if filled(names) == width and not any(map(is_value, names)) and verdict_on(rows, at) == "header" else None


def header_below_sentences(rows: Sequence[Row], width: int) -> int | None:
    """Where spaces part the cells, a sentence looks like a row of names, but for its width and its full stop."""
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if len(row.cells) == width), 0)
    if not any(len(row.cells) > width and _is_a_sentence(row) for row in rows[:at]):
        return None
    return at if are_names(rows[at].cells) and verdict_on(rows, at) == "header" else None


def _is_a_sentence(row: Row) -> bool:
    are_words = not any(" " in cell for cell in row.cells) and sum(map(str.islower, row.cells)) * 2 > len(row.cells)
    return are_words and row.cells[-1].endswith(".")


def header_below_a_calibration(rows: Sequence[Row], width: int) -> int | None:
    """Settings that end in a table of one row, then a gap, and then a long series by date with other columns."""
    at = max((at for at in range(len(rows)) if has_gap_above(rows, at)), default=0)
    at -= has_gap_above(rows, at - 1) and any(map(is_value, rows[at].cells))  # A header may have a gap under it too.
    if not 2 < at <= min(_SERIES, len(rows) - _SERIES) or any(is_value(row.cells[0]) for row in rows[:at]):
        return None
    labels, record, names = (row.cells[: extent(row.cells)] for row in rows[at - 2 : at + 1])
    if not are_names(labels) or not any(map(is_value, record)) or len(names) == len(labels) or not are_names(names):
        return None
    series = cells_of(rows[at + 1 : at + _SERIES])
    is_a_series = all("date" in map(kind, cells[:2]) and extent(cells) <= len(names) for cells in series)
    are_settings = all(filled(row.cells) < 3 or row.cells[0].rstrip().endswith(":") for row in rows[: at - 2])
    return at if is_a_series and are_settings and width - len(names) in (0, 1) else None


def header_below_ruled_titles(rows: Sequence[Row], width: int) -> int | None:
    """Each block of a report has its own titles between ruled lines, so only its own rows can prove its header."""
    wide = (at for at, row in enumerate(rows[:MOST_TITLES]) if len(row.cells) > 2 and not is_a_listing(rows, at))
    at = next(wide, 0)
    if not at or not is_rule(rows[at - 1].cells) or not are_names(rows[at].cells):
        return None
    own = list(takewhile(lambda cells: len(cells) >= width, cells_of(rows[at + 1 : at + ROWS_COMPARED])))
    return at if judge(rows[at].cells, own) == "header" else None


def header_below_ruled_settings(rows: Sequence[Row], width: int) -> int | None:
    """Labels and values in blocks between ruled lines, and then a series that may be no wider than they are."""
    if not is_rule(rows[0].cells):
        return None
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if is_value(row.cells[0])), 0) - 1
    if at < 3 or not is_rule(rows[at - 1].cells) or any(filled(row.cells) > 2 for row in rows[1 : at - 1]):
        return None
    return at if len(rows[at].cells) == width and verdict_on(rows, at) == "header" else None


def records_below_a_balance(rows: Sequence[Row], width: int) -> int | None:
    """An account's name with a date and an amount is no header, least of all for dated rows of another width."""
    first, below = rows[0].cells, cells_of(rows[1 : 1 + ROWS_COMPARED])
    if len(first) == width or len(below) < 2 or kind(first[0]) != "word" or "date" not in map(kind, first):
        return None
    has_an_amount = any(kind(cell) == "number" and re.search(r"[.,]\d\d$", cell) for cell in first)
    return 1 if has_an_amount and all(len(cells) == width and kind(cells[0]) == "date" for cells in below) else None


def has_made_up_names(row: Row) -> bool:
    """Power Query writes `Column1`, `Column2` and so on above whatever it has read."""
    return len(row.cells) > 1 and all(cell == f"Column{number}" for number, cell in enumerate(row.cells, 1))


def is_a_listing(rows: Sequence[Row], at: int) -> bool:
    """`Readings: gas, water, power` is one setting, as the lone cells under it confirm."""
    is_keyed = re.search(r"\w: \S", rows[at].cells[0]) is not None
    return is_keyed and all(len(row.cells) == 1 for row in rows[at + 1 : at + 3])

"""A header in several rows: which rows above it name groups of columns, and the one name that each column gets."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forebay.formats.table.cells import Cells, column_of, extent, is_caption, is_rule, is_year, kind
from forebay.formats.table.rows import Row, has_gap_above

MOST_ROWS = 12
_DATE_AND_TIME = re.compile(r"(?i)\s*(date|datum)(?: and | und | ?[&/+] ?|[ _]?)(time|zeit|uhrzeit)\s*")
_TIME = re.compile(r"(?i)\s*\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?\s*")


def groups_above(rows: Sequence[Row], at: int) -> int:
    """How many of the rows right above the header at `at` name groups of its columns."""
    count, names = 0, rows[at].cells
    while count < min(at, MOST_ROWS) and not has_gap_above(rows, at - count):
        upper = rows[at - count - 1].cells
        if not _names_groups(upper, names):
            break
        count, names = count + 1, joined_names([upper, names])
    return count


def _names_groups(upper: Cells, names: Cells) -> bool:
    """A title or a setting starts in the table's first column. Groups start later, or tell equal names apart."""
    first = next((at for at, name in enumerate(names) if name.strip()), 0)
    labels = [at for at, cell in enumerate(upper) if cell.strip()]
    if not labels or extent(upper) > len(names) or len(upper) < extent(names) - 1 or is_rule(upper):
        return False
    if any(upper[at].rstrip().endswith(":") for at in labels) or is_caption(upper):
        return False
    if any(kind(upper[at]) == "number" and not is_year(upper[at]) for at in labels):
        return False
    written = [name.strip() for name in names if name.strip()]
    repeats = len(set(written)) < len(written)
    if len(labels) == 1:
        return labels[0] > first and repeats
    spans = labels[-1] - labels[0] >= len(labels)
    return labels[0] > first or any(not names[at].strip() for at in labels) or (repeats and (spans or len(labels) > 2))


def with_date_and_time_apart(names: list[str], rows: Sequence[Cells]) -> list[str]:
    """One name may cover a column of dates and one of times, which leaves the last column without any."""
    named = extent(names)
    for at, name in enumerate(names):
        if (both := _DATE_AND_TIME.fullmatch(name)) and rows and all(extent(cells) == named + 1 for cells in rows):
            days, times = column_of(rows, at), column_of(rows, at + 1)
            are_days = all(kind(cell) == "date" and ":" not in cell for cell in days)
            if are_days and all(map(_TIME.fullmatch, times)):
                return [*names[:at], *both.groups(), *names[at + 1 : named], *names[named + 1 :]]
    return names


def joined_names(header: Sequence[Cells]) -> list[str]:
    """One name for each column. An empty cell takes the name on its left, as long as rows below name both columns."""
    if len(header) == 1:
        return list(header[0])
    width = max(map(len, header))
    grid = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for cells in header]
    firsts = [level for level, cells in enumerate(grid) if cells[0]]
    if len(firsts) > 1 and firsts[-1] - firsts[-2] > 2:  # What stands far above the first column's name is a title.
        for level in firsts[:-1]:
            grid[level][0] = ""
    names: list[list[str]] = [[] for _ in range(width)]
    starts = {0}  # The columns at which a group of a higher row begins
    for level, cells in enumerate(grid):
        group = ""
        for at, cell in enumerate(cells):
            goes_on = at not in starts and any(lower[at] for lower in grid[level + 1 :])
            if (name := cell or (group if goes_on else "")) and name not in names[at][-1:]:
                names[at].append(name)
            group = name if any(lower[at] for lower in grid[level + 1 :]) else ""
        starts |= {at for at, cell in enumerate(cells) if cell and cell not in cells[max(at - 1, 0) : at]}
    return [" ".join(parts) for parts in names]

"""How many rows lie above a table: comments, titles and blocks of metadata."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from forebay.formats.table.cells import (
    ROWS_COMPARED,
    are_names,
    extent,
    filled,
    is_bare_comment,
    is_caption,
    is_rule,
    is_value,
    is_year,
    kind,
    typed_columns,
)
from forebay.formats.table.header import Verdict, judge
from forebay.formats.table.preambles import (
    MOST_TITLES,
    has_made_up_names,
    header_below_a_calibration,
    header_below_a_run_of_keys,
    header_below_ruled_settings,
    header_below_ruled_titles,
    header_below_sentences,
    is_a_listing,
    records_below_a_balance,
    verdict_on,
)
from forebay.formats.table.rows import Row, cells_of, has_gap_above, usual_width
from forebay.formats.table.units import announces_units, is_unit

_SMALL_TABLE = 4  # Rows, with its header
_BRACKETED = re.compile(r"\[[\w ]+\]")
_DATE_NAME = re.compile(r"(?i)\s*(?:date|time|day|week|month|datum|fecha|data)\s*")


def rows_above(rows: Sequence[Row], header: bool | None) -> int:
    """`header` is the setting. Each rule gives the position of the header, or None if it does not apply."""
    if header is not False and len(rows) > 2 and has_made_up_names(rows[0]) and not has_made_up_names(rows[1]):
        below = 1 + rows_above(rows[1:], header)
        return below if are_names(rows[below].cells) and verdict_on(rows, below) == "header" else 0
    comments = next((at for at, row in enumerate(rows) if not _is_comment(row)), 0)
    rest = rows[comments:]
    width = usual_width([row for row in rest if len(row.cells) > 1] or rest)
    end = next((at for at in range(comments, 0, -1) if not is_bare_comment(rows[at - 1].cells)), 0)
    if end and len(rows[end - 1].cells) == width and _starts_with_a_hash([*rows[:end], *rest], end, header):
        return next(at for at in range(end) if all(len(row.cells) == width for row in rows[at:end]))
    if width == 1:
        return comments + _drawn_above(rest)
    for rule in _HEADER_RULES if header is not False else ():
        if (found := rule(rest, width)) is not None:
            return comments + found
    return comments + _lone_cells(rest)


def _header_over_a_rule(rows: Sequence[Row], width: int) -> int | None:
    """A shell underlines its header, column by column."""
    for at, (row, under) in enumerate(pairwise(rows[:MOST_TITLES])):
        if len(row.cells) == width and not is_rule(row.cells) and extent(row.cells) > 1:
            wide = len(under.cells) == width == filled(under.cells) or "+" in under.cells[0]
            return at if wide and is_rule(under.cells) and filled(row.cells) > 1 else None
    return None


def _header_over_units(rows: Sequence[Row], width: int) -> int | None:
    """A row that starts with the word `Unit` may be fuller than its header, whose first cell is empty."""
    for at, (row, under) in enumerate(pairwise(rows[:MOST_TITLES])):
        if filled(row.cells) * 2 > width:
            return at if not row.cells[0].strip() and announces_units(under.cells[0]) else None
    return None


def _header_below_one_record(rows: Sequence[Row], width: int) -> int | None:
    """Metadata in the form of a table with one row: `Site,Height`, `Ayr,12`, and then the header."""
    names = next((at for at, row in enumerate(rows[:MOST_TITLES]) if filled(row.cells) > 1), len(rows))
    if len(rows) < names + 4:
        return None
    labels, record, header = (row.cells[: extent(row.cells)] for row in rows[names : names + 3])
    if (
        not are_names(header)
        or header[1:] == labels[1:]
        or any(map(is_value, labels))
        or not any(map(is_value, record))
    ):
        return None
    typed = typed_columns(cells_of(rows[names + 3 :]))
    misfit = any(kind(cell) not in (typed[at], "empty") for at, cell in enumerate(record) if at in typed)
    signs = misfit + has_gap_above(rows, names + 2) + (len(labels) != len(header)) + (0 in typed and len(typed) > 2)
    return names + 2 if typed and max(typed) < len(header) and signs + (len(typed) > 1) > 1 else None


def _header_below_a_row_of_facts(rows: Sequence[Row], width: int) -> int | None:
    """A logger describes itself in one row, which may be as wide as the table: `TOA5,Ayr,CR1000,29517`."""
    if len(rows) < 3:
        return None
    facts, header = rows[0].cells, rows[1].cells
    values = [cell for cell in facts if is_value(cell) and not is_year(cell)]
    if not values or len(values) * 2 >= filled(facts) or len(header) != width or not are_names(header):
        return None
    typed = typed_columns([row.cells for row in rows[2:] if any(map(is_value, row.cells))])
    return 1 if 0 in typed and len(typed) > 1 and not is_value(facts[0]) else None


def _header_wider_than_all_above(rows: Sequence[Row], width: int) -> int | None:
    """A bank's account details may have more lines than its statement has rows."""
    if all(len(row.cells) <= width for row in rows):
        return None
    widest = 0
    for at, row in enumerate(rows[:MOST_TITLES]):
        names = row.cells[: extent(row.cells)]
        if at and len(names) > max(widest, 2) and len(row.cells) > width and are_names(names):
            under = rows[at + 1 : at + 2]
            fits = all(abs(len(each.cells) - len(row.cells)) < 2 for each in under)
            clear = verdict_on(rows, at) == "header" or (has_gap_above(rows, at) and not is_caption(names))
            return at if fits and clear and not _is_a_table_itself(rows[:at], len(row.cells)) else None
        widest = max(widest, extent(row.cells))
    return None


def _header_below_bracketed_settings(rows: Sequence[Row], width: int) -> int | None:
    """An instrument puts its settings under headings such as `[Header]`, and its table under the last of them."""
    headings = [at for at, row in enumerate(rows[:-2]) if filled(row.cells) == 1 and _BRACKETED.fullmatch(row.cells[0])]
    if len(headings) < 2 or headings[0]:
        return None
    at = headings[-1] + 1
    return at if are_names(rows[at].cells[: extent(rows[at].cells)]) and verdict_on(rows, at) == "header" else None


def _header_below_small_tables(rows: Sequence[Row], width: int) -> int | None:
    """A weather service describes its station in two or more tables of a row or two, with a blank row after each."""
    starts = [0, *(at for at in range(min(len(rows), MOST_TITLES)) if has_gap_above(rows, at))]
    sizes = [after - at for at, after in pairwise([*starts, len(rows)])]
    if len(sizes) < 3 or max(sizes[:-1]) > _SMALL_TABLE:
        return None
    is_a_series = set(sizes[:-1]) == {2} and sizes[-1] > 2 and kind(rows[starts[-1] + 1].cells[0]) == "date"
    if sizes[-1] < 3 * _SMALL_TABLE and not is_a_series:
        return None
    headers = [tuple(filter(None, rows[at].cells)) for at in starts]
    are_headers = len(set(headers)) == len(headers) and all(len(each) > 1 and are_names(each) for each in headers)
    return starts[-1] if are_headers and verdict_on(rows, starts[-1]) == "header" else None


def _header_on_top(rows: Sequence[Row], width: int) -> int | None:
    """Nothing is a title if the file opens with names as wide as the table, or with a table of another width."""
    first = rows[0].cells
    plain = len(first) == width and are_names(first) and not is_caption(first)
    return 0 if plain or _is_a_table_itself(rows, width) else None


def _header_below_titles(rows: Sequence[Row], width: int) -> int | None:
    """The first row that is fuller than all above it, and stands out from the rows below."""
    used = max(extent(row.cells) for row in rows if len(row.cells) == width)
    # A caption may have as many cells as the table by chance. Only a clear header below it proves it one.
    captioned = is_caption(rows[0].cells) and all(
        are_names(row.cells) and not is_caption(row.cells) for row in rows[1:2]
    )
    fullest = 0
    for at, row in enumerate(rows[:MOST_TITLES]):
        if is_a_listing(rows, at):
            continue
        full, count = filled(row.cells), len(row.cells)
        if at and (count >= used or count == width) and full > fullest and full * 2 > used:
            verdict = verdict_on(rows, at)
            apart = has_gap_above(rows, at) and not has_gap_above(rows, at + 1)
            apart &= not captioned or len(rows[0].cells) != width
            if verdict == "header" or (verdict != "data" and _are_set_apart(rows, at, width, apart, verdict)):
                return at
        if (count == width or (abs(count - width) == 1 and full > 3)) and (at or not captioned):
            fullest = max(fullest, full)
        if fullest >= used:
            break
    return None


def _header_below_lone_titles(rows: Sequence[Row], width: int) -> int | None:
    """A header may name only a few of its columns, as a journal's does. Titles above it fill just one cell."""
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if filled(row.cells) > 1), 0)
    names = [cell for cell in rows[at].cells if cell.strip()]
    titled = at and all(kind(row.cells[0]) == "word" for row in rows[:at]) and len(rows[at].cells) == width
    return at if titled and are_names(names) and verdict_on(rows, at) == "header" else None


def _header_below_a_gap(rows: Sequence[Row], width: int) -> int | None:
    """Settings or a line of account details, with a blank row between them and a clear header."""
    at = next((at for at in range(min(len(rows) - 1, MOST_TITLES)) if has_gap_above(rows, at)), None)
    if at is None or len(rows[at].cells) != width or not are_names(rows[at].cells) or verdict_on(rows, at) != "header":
        return None
    above = [row.cells for row in rows[:at] if kind(row.cells[0]) not in ("word", "empty") or filled(row.cells) > 2]
    return at if all(len(cells) != width for cells in above) and len(above) < 2 else None


def _header_below_a_line_of_pairs(rows: Sequence[Row], width: int) -> int | None:
    """`Site,Ayr,Month,2031-03`, with a blank row between it and names for all the columns."""
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if filled(row.cells) > 1), len(rows)) + 1
    if at + 1 >= len(rows) or not has_gap_above(rows, at):
        return None
    pairs, names = (row.cells[: extent(row.cells)] for row in rows[at - 1 : at + 1])
    used = max(extent(row.cells) for row in rows[at + 1 : at + ROWS_COMPARED])
    if len(pairs) % 2 or not are_names(pairs[::2]) or not are_names(names) or used > len(names):
        return None
    are_facts = len(pairs) > len(names) or any(is_value(cell) and not is_year(cell) for cell in pairs)
    return at if are_facts and not any(map(is_unit, names[1:])) and verdict_on(rows, at) == "header" else None


def _records_below_settings(rows: Sequence[Row], width: int) -> int | None:
    """A logger may follow its settings with figures, and no header. Colons or a ruled line give the settings away."""
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if is_value(row.cells[0])), 0)
    keyed = [row.cells[0].rstrip().endswith(":") for row in rows[:at]]
    if at < 3 or not all(key or extent(row.cells) == 1 for key, row in zip(keyed, rows, strict=False)):
        return None
    last = rows[at - 1].cells
    return at if is_rule(last) or (sum(keyed) > 2 and has_gap_above(rows, at) and not are_names(last)) else None


def _header_below_keys(rows: Sequence[Row], width: int) -> int | None:
    """Settings that a colon after each key gives away, however wide they are: `Account:,4711,EUR`."""
    keyed = [row.cells[0].rstrip().endswith(":") for row in rows[:MOST_TITLES]]
    at = next((at for at, key in enumerate(keyed) if not key and filled(rows[at].cells) > 1), 0)
    names = rows[at].cells[: extent(rows[at].cells)]
    return at if any(keyed[:at]) and are_names(names) and verdict_on(rows, at) == "header" else None


def _header_that_names_the_dates(rows: Sequence[Row], width: int) -> int | None:
    """Pairs of words above `Date,Price`, where the first column holds dates."""
    at = next((at for at, row in enumerate(rows[:MOST_TITLES]) if kind(row.cells[0]) != "word"), 0) - 1
    if at < 1 or width != 2 or kind(rows[at + 1].cells[0]) != "date" or not are_names(rows[at].cells):
        return None
    named = [_DATE_NAME.fullmatch(row.cells[0]) is not None for row in rows[: at + 1]]
    return at if named.count(True) == 1 and named[at] and not is_unit(rows[at].cells[-1]) else None


_HEADER_RULES = (
    header_below_ruled_settings,
    _header_over_a_rule,
    _header_over_units,
    header_below_sentences,
    header_below_a_calibration,
    _header_below_bracketed_settings,
    _header_below_small_tables,
    _header_below_one_record,
    _header_below_a_row_of_facts,
    _header_wider_than_all_above,
    _records_below_settings,
    records_below_a_balance,
    _header_below_a_line_of_pairs,
    _header_below_keys,
    _header_that_names_the_dates,
    _header_on_top,
    header_below_a_run_of_keys,
    _header_below_titles,
    _header_below_a_gap,
    _header_below_lone_titles,
    header_below_ruled_titles,
)


def _lone_cells(rows: Sequence[Row]) -> int:
    """With no header to mark the top of the table, only what cannot be a row is left out."""
    lone = next((at for at, row in enumerate(rows[:MOST_TITLES]) if extent(row.cells) > 1), 0)
    # A block of titles ends at its first gap. Lone cells below that may be headings.
    titles = next((at for at in range(1, lone + 1) if has_gap_above(rows, at)), 0)
    for at, row in enumerate(rows[:-1]):
        alone = len(row.cells) == 1 or at < titles or (extent(row.cells) == 1 and has_gap_above(rows, at + 1))
        if not alone or is_value(row.cells[0]) or kind(row.cells[0]) == "code":
            return at
    return len(rows) - 1


def _drawn_above(rows: Sequence[Row]) -> int:
    """In a table of one column, only the top of a box can be told from a value."""
    return int(len(rows) > 2 and is_rule(rows[0].cells) and is_rule(rows[2].cells))


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#") and 0 not in row.quoted


def _starts_with_a_hash(rows: Sequence[Row], comments: int, header: bool | None) -> bool:
    """Whether the last line that looks like a comment is the header (`#id,name`) or a row (`#12,Ayr`)."""
    last = rows[comments - 1].cells
    if len(last) == 1:
        return " " not in last[0]
    below = verdict_on(rows, comments)
    prose = last[0].startswith("# ") and all(cell.startswith(" ") for cell in last[1:])
    prose = prose and not (len(last) > 2 and all(" " not in cell.strip("# ").partition(" (")[0] for cell in last))
    if below == "header" and header is not False:
        return False
    return not prose and not (below == "words" and last[0].startswith("# ") and filled(last) < len(last))


def _are_set_apart(rows: Sequence[Row], at: int, width: int, apart: bool, verdict: Verdict) -> bool:
    """Whether the rows above one that only may be a header are surely no data."""
    if verdict == "unsure":
        return all(extent(row.cells) == 1 and kind(row.cells[0]) == "word" for row in rows[:at]) and apart
    return apart or all(extent(row.cells) == 1 or len(row.cells) * 2 <= width for row in rows[:at])


def _is_a_table_itself(rows: Sequence[Row], width: int) -> bool:
    """Whether the file opens with a header and rows of another width. Those are no titles, whatever follows."""
    first = rows[0].cells
    below = [row.cells for row in rows[1:3] if len(row.cells) == len(first)]
    if len(first) in (1, width) or not below or first[0].rstrip().endswith(":"):
        return False
    return are_names(first) and judge(first, below) == "header" and (len(first) > 2 or kind(below[0][0]) != "word")

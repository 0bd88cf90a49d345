"""Which tables of a page hold data, and the sheet that each of those becomes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from forebay.errors import BadFile
from forebay.formats.excel.sheets import Book
from forebay.formats.html.page import Page
from forebay.formats.html.tables import FEW_ROWS, HtmlTable
from forebay.formats.table.cells import is_value, is_year
from forebay.text.naming import snake_case

_LOGIN = re.compile(r"(?i)(?:.*[-|:–] *)?(?:please )?(?:log|sign) ?(?:in|on)(?: required| to .*| *[-|:–].*)?")
_ERROR = re.compile(
    r"(?i)^(?:error|oops|[45]\d\d)\W*$|\b(?:error|status|http)\W+[45]\d\d\b|\b[45]\d\d\W+error\b|\bnot found\b"
    r"|\b(?:server|runtime|application|database|fatal|proxy|unexpected|detailed) error\b|\berror (?:has )?occurred"
    r"|\b(?:forbidden|unauthori[sz]ed|access denied|bad (?:gateway|request)|gateway time-?out|too many requests)\b"
    r"|\b(?:(?:service|temporarily) unavailable|session (?:has )?(?:expired|timed out)|(?:for|under) maintenance)\b"
)
_FETCH_AGAIN = "Whatever fetched it saved this in place of the data. Have it fetched again."
_FEW_PAIRS = 15
_SHOWN = 10
Run = list[HtmlTable]  # Tables that are parts of one


class Arranged(NamedTuple):
    notes: list[str]
    has_headers: bool  # Whether the page itself marks the header of every table that is loaded


def arrange(book: Book, pages: Sequence[Page]) -> Arranged:
    """Add a sheet for each table of data. Raises BadFile if there is none.

    The main table is the one that has the columns of the pipeline's table, or else the largest. Tables that are unlike
    it are marked as hidden, so that they come after it and their layout cannot stop the file.
    """
    runs = [run for page in pages for run in _runs(page.tables)]
    chosen = book.document.options.sheet is not None
    data = runs if chosen else [run for run in runs if _is_data(run)] or (runs if _is_bare_table(runs) else [])
    _refuse_other_pages(pages, data, chosen)

    def standing(run: Run) -> tuple[int, bool, int]:
        known = sum(snake_case(name) in book.document.columns for name in run[0].header)
        return known, not _is_facts(run), sum(table.cells for table in run)

    main = max(data, key=standing)
    if not chosen:
        above = [run for run in data if run[0].number < main[0].number and _is_facts(run)]
        data = [run for run in data if run is main or not (run in above or _is_labelled(run))]
    names: set[str] = set()
    for run in data:
        is_like_main = run[0].header == main[0].header
        name = run[0].title[:100] if is_like_main and run[0].title else f"Table {run[0].number}"
        name = f"{name} ({run[0].number})" if name in names else name
        names.add(name)
        sheet, row = book.add_sheet(name, hidden=not is_like_main), 0
        for table in run if sheet.wanted else ():
            table.copy_to(sheet, row)
            row += table.rows
    loaded = {run[0] for run in data}
    left_out = [f"Table {run[0].number}" for run in runs if run[0] not in loaded]
    more = f" and {len(left_out) - _SHOWN:,} more" if len(left_out) > _SHOWN else ""
    listed = ", ".join(f'"{name}"' for name in left_out[:_SHOWN]) + more
    note = f"Left out, as they hold only layout or labels: {listed}. To load one, set format.sheet."
    return Arranged([note] if left_out else [], all(_is_headed(run[0]) for run in data))


def _runs(tables: Sequence[HtmlTable]) -> list[Run]:
    """A scrolling grid has its header in one table and its rows in the next, and a paged report has one a page."""
    runs: list[Run] = []
    for table in tables:
        last = runs[-1] if runs else None
        if last and last[-1].width == table.width > 1 and not table.has_headings and _goes_on(last, table):
            last.append(table)
        else:
            runs.append([table])
    return runs


def _goes_on(run: Run, table: HtmlTable) -> bool:
    first = run[0]
    if len(run) == 1 and first.filled_rows <= 3 and not any(map(_has_values, _rows(first))):
        is_header = first.has_headings or (first.filled_rows == 1 and len(first.header) == first.width)
        if is_header and (first.filled_rows == 1 or all(cell.is_heading for row in first.first_rows for cell in row)):
            return first.has_headings or _has_values(table.first_texts)
    if table.title or _is_labelled([table]) or _is_facts(run) or table.header == first.header:
        return False
    if not _has_values(table.first_texts) and not (first.has_headings and table.full_rows > 1):
        return False
    return any(_are_alike(row, table.first_texts) for part in run[:2] for row in _rows(part))


def _are_alike(one: list[str], other: list[str]) -> bool:
    """Whether two rows have their numbers and dates in the same columns."""
    return len(one) == len(other) and all(
        is_value(a) == is_value(b) for a, b in zip(one, other, strict=True) if a and b
    )


def _rows(table: HtmlTable) -> list[list[str]]:
    return [[cell.text for cell in row] for row in table.first_rows]


def _has_values(row: list[str]) -> bool:
    return any(is_value(cell) and not is_year(cell) for cell in row)


def _is_data(run: Run) -> bool:
    first, filled_rows = run[0], sum(table.filled_rows for table in run)
    if first.has_headings and (first.width > 1 or filled_rows > 1):
        return True
    if first.has_fields and filled_rows < 5:
        return False
    return sum(table.full_rows for table in run) > 1 or filled_rows >= FEW_ROWS


def _is_bare_table(runs: Sequence[Run]) -> bool:
    """Whether the page is one table and no form. That may be a list of one column, or a header with no rows yet."""
    if len(runs) != 1 or runs[0][0].has_fields:
        return False
    texts = [cell for row in _rows(runs[0][0]) for cell in row]
    return runs[0][0].cells > 1 and not any(_ERROR.search(text) for text in texts) and len(texts[0].split()) < 6


def _is_facts(run: Run) -> bool:
    """Whether it looks like a few labels, each with its value, such as the account and the period of a statement."""
    return _is_labelled(run) or (_is_small(run) and run[0].width == 2 and _has_values(run[0].header))


def _is_labelled(run: Run) -> bool:
    """Whether most rows start with what is plainly a label: it ends with a colon, or is the heading of a pair."""
    rows = [[cell for cell in row if cell.text] for row in run[0].first_rows]
    labels = sum(row[0].text.endswith(":") or (len(row) == 2 and row[0].is_heading > row[1].is_heading) for row in rows)
    return _is_small(run) and 2 * labels >= len(rows)


def _is_small(run: Run) -> bool:
    return len(run) == 1 and run[0].filled_rows <= _FEW_PAIRS and not _is_headed(run[0])


def _is_headed(table: HtmlTable) -> bool:
    return any(sum(cell.is_heading for cell in row) == len(row) > 1 for row in table.first_rows[:3])


def _refuse_other_pages(pages: Sequence[Page], data: Sequence[Run], chosen: bool) -> None:
    """A page that looks like a login or an error is still loaded if it has what is plainly a table of data."""
    titles = [title for page in pages for title in page.titles]
    has_table = bool(data) and (chosen or any(_is_plainly_data(run) for run in data))
    if not has_table and (any(page.asks_for_password for page in pages) or any(map(_LOGIN.fullmatch, titles))):
        raise BadFile("The content is a login page in HTML, and not the data.", remedy=_FETCH_AGAIN)
    if not has_table and any(map(_ERROR.search, titles)):
        raise BadFile("The content is an error page in HTML, and not the data.", remedy=_FETCH_AGAIN)
    if any(page.is_cut_off for page in pages):
        raise BadFile("The HTML page is cut off before its end.", remedy="Have it sent again.")
    if not data and any(page.has_frames for page in pages):
        remedy = "If Excel saved it, save it again as xlsx, or as a single file web page."
        raise BadFile("The HTML page has no table, only frames whose content is in other files.", remedy=remedy)
    if not data:
        remedy = "If it is a login or an error page, have the data fetched again. Or keep it out with `pattern`."
        raise BadFile("The content is an HTML page with no table of data.", remedy=remedy)


def _is_plainly_data(run: Run) -> bool:
    first, full_rows = run[0], sum(table.full_rows for table in run)
    if first.has_fields or _is_facts(run) or full_rows < 2:
        return False
    return full_rows >= FEW_ROWS or (any(map(_has_values, _rows(first))) and (_is_headed(first) or first.width > 2))

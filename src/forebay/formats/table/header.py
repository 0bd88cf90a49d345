"""Whether a row holds column names, going by what its cells and the cells below it look like."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Literal

from forebay.errors import BadFile
from forebay.formats.table.cells import (
    ROWS_COMPARED,
    Cells,
    are_names,
    column_of,
    extent,
    filled,
    is_rule,
    is_value,
    is_year,
    kind,
    kind_of_column,
    typed_columns,
)
from forebay.formats.table.rows import Row
from forebay.formats.table.units import is_unit
from forebay.formats.table.words import first_row_of_words

Verdict = Literal["header", "words", "unsure", "data"]

USUAL_NAMES = (
    *("id", "name", "code", "date", "time", "year", "month", "day", "country", "region", "area", "state", "city"),
    *("unit", "units", "item", "product", "type", "category", "account", "description", "indicator", "series"),
    *("label", "land", "jahr", "datum", "pays", "nom", "país", "nombre"),
)
_SCALE = 8  # Fewer figures may have even steps by chance
_MONTH = re.compile(r"((?:19|20)\d\d)\.?(0[1-9]|1[0-2])")
_USUAL_NAME = re.compile(rf"(?i)\W*(?:\w+[ _])?(?:{'|'.join(USUAL_NAMES)})\W*")


def judge(row: Cells, below: Sequence[Cells]) -> Verdict:
    """`header` if the row stands out from typed columns; `words` if it only looks like names."""
    kinds = [kind(cell) for cell in row]
    labels = _counts_columns(row, kinds)
    unlike = alike = 0
    for at, own in enumerate(kinds):
        column = column_of(below, at)
        usual = kind_of_column(column) if row[at].strip() else None
        if usual is None:
            continue
        if own == "empty":  # A placeholder, which stands for a value
            alike += 1
        elif own != usual:
            unlike += own in ("word", "date", "code")
        elif not is_year(row[at]) or any(map(is_year, column)):
            alike += 1
        else:
            unlike += labels or _is_year_a_name(row, column, below)
    if unlike > alike or (labels and (unlike or not row[0].strip())) or _counts_months(row, kinds):
        return "header"
    if unlike and _ends_with_a_scale(row):
        return "header"
    words = [cell for cell, own in zip(row, kinds, strict=True) if own == "word"]
    if not alike and words and len(words) + kinds.count("empty") == len(row):
        return "words" if len(set(words)) == len(words) or not _recurs(row, below) else "data"
    return "unsure" if unlike or (not alike and words and below) else "data"


def starts_with_header(rows: Sequence[Row], usual: object) -> bool:
    """`usual` is what the table's first file had, if anything is known. Without it, a close call raises BadFile."""
    first, below = rows[0].cells, [row.cells for row in rows[1 : ROWS_COMPARED + 1]]
    repeated = usual is not True and _recurs(first, below) and not has_usual_name(first, below)
    repeated = repeated and not any(is_value(cell) for cells in below for cell in cells)
    if usual is not False and not repeated and are_names(first):
        words = first_row_of_words(first, below) if usual is None and not has_usual_name(first, below) else "header"
        if words == "unsure":
            raise _header_or_data(rows[0])
        return words == "header"
    if usual is not True and _is_a_heading(rows):
        return False
    if usual is None and _is_a_lone_title(rows[0], below):
        raise _no_header_below(rows[0])
    verdict = "header" if _is_above_units(first, below) else judge(first, below)
    if verdict == "header" or (usual is not False and below and is_rule(below[0]) and verdict != "data"):
        return True
    if verdict == "data":
        if usual is not False and len(usual_names(first, below)) > 1:  # Its other names are numbers.
            return True
        if usual is not False and _has_a_blank_corner(first, below):
            if usual is None and not _has_other_places(first, below):
                raise _header_or_data(rows[0])
            return True
        if usual is None and _has_a_date_of_another_form(first, below):
            raise _header_or_data(rows[0])
        return False
    if usual is not None:
        return bool(usual)
    if has_usual_name(first, below):
        return True
    if verdict == "words" and (repeated or filled(first) * 2 > len(first) or len(first) < 3):
        return not repeated
    if verdict == "unsure" and not any(is_plain_word(first[at]) for at in typed_columns(below) if at < len(first)):
        return False
    if filled(first) * 4 <= len(first):
        raise _no_header_below(rows[0])
    raise _header_or_data(rows[0])


def _has_a_blank_corner(row: Cells, below: Sequence[Cells]) -> bool:
    """Figures may name the columns, such as wavelengths, where an axis of dates or ordered numbers has no name."""
    if len(below) < 3 or row[0].strip() or {kind(cell) for cell in row[1 : extent(row)]} != {"number"}:
        return False
    axis = column_of(below, 0)
    if all(kind(cell) == "date" for cell in axis):
        return True
    try:
        steps = [right - left for left, right in pairwise(float(cell.replace(",", ".")) for cell in axis)]
    except ValueError:
        return False
    return min(steps) > 0 or max(steps) < 0


def _has_other_places(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether each figure has a number of decimal places that none of the many under it has."""
    columns = ((_places(row[at]), map(_places, column_of(below, at))) for at in range(1, extent(row)))
    return len(below) >= ROWS_COMPARED // 3 and all(own not in others for own, others in columns)


def _places(cell: str) -> int:
    return len(found[1]) if (found := re.search(r"[.,](\d+)\D*$", cell)) else 0


def _has_a_date_of_another_form(row: Cells, below: Sequence[Cells]) -> bool:
    """A bank's line about the whole statement may start with the year where all its transactions start with the day."""
    if len(below) < ROWS_COMPARED // 3 or kind(row[0]) != "date":
        return False
    forms = {cell[:4].isdecimal() if kind(cell) == "date" else None for cell in column_of(below, 0)}
    return forms == {not row[0][:4].isdecimal()}


def _is_above_units(row: Cells, below: Sequence[Cells]) -> bool:
    """An oscilloscope names its columns by the numbers of its channels: `x-axis,1,2` above `second,Volt,Volt`."""
    if len(below) < 2 or kind(row[0]) != "word" or not all(map(is_value, below[1])):
        return False
    return len(below[0]) == len(row) > 1 and all(len(cell) > 1 and is_unit(cell) for cell in below[0])


def _is_a_heading(rows: Sequence[Row]) -> bool:
    """A statement of accounts has no header. It opens with a lone label above figures, and has more such further on."""
    labels = [at for at, row in enumerate(rows[:-1]) if extent(row.cells) == 1 and kind(row.cells[0]) == "word"]
    headings = [at for at in labels if any(kind(cell) == "number" for cell in rows[at + 1].cells)]
    items = all(kind(row.cells[0]) == "word" and any(map(is_value, row.cells)) for row in rows if extent(row.cells) > 1)
    return items and len(headings) > 1 and labels[: headings[0] + 1] == list(range(headings[0] + 1))


def _is_a_lone_title(row: Row, below: Sequence[Cells]) -> bool:
    """One cell names no wide table. On the first line, a lone date or number may be a record that lacks its values."""
    wide = any(filled(cells) > 3 for cells in below)
    return extent(row.cells) == 1 and wide and (row.line > 1 or kind(row.cells[0]) == "word")


def _no_header_below(row: Row) -> BadFile:
    return BadFile(
        "This row reads as a title or a setting, and no header was found in the rows below it.",
        row.line,
        remedy="Set format.skip_rows to the number of lines above the header, or format.header if there are none.",
    )


def _header_or_data(row: Row) -> BadFile:
    remedy = "Set format.header to say which, or format.skip_rows if it is neither."
    return BadFile("This row may be the header or the first row of data.", row.line, remedy=remedy)


def is_plain_word(cell: str) -> bool:
    """A cell with digits is more likely a value in a form that `kind` does not know."""
    return kind(cell) == "word" and not any(map(str.isdigit, cell))


def _recurs(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a cell comes again in its column, other than in a repeated header."""
    others = (cells for cells in below[:ROWS_COMPARED] if cells[1:] != row[1:] or cells[0].lstrip("\ufeff") != row[0])
    return any(cell == under and cell.strip() for cells in others for cell, under in zip(row, cells, strict=False))


def has_usual_name(row: Cells, below: Sequence[Cells]) -> bool:
    return bool(usual_names(row, below))


def usual_names(row: Cells, below: Sequence[Cells]) -> list[str]:
    """The cells that are a word such as `Country`, where the cells under them are not."""
    return [
        cell
        for at, cell in enumerate(row)
        if len(cell) < 40 and _USUAL_NAME.fullmatch(cell) and not any(map(_USUAL_NAME.fullmatch, column_of(below, at)))
    ]


def _is_year_a_name(row: Cells, column: Cells, below: Sequence[Cells]) -> bool:
    """Whether a year stands among words, above numbers that all have decimals."""
    numbers = [cell for cell in column if kind(cell) == "number"]
    among_words = all(is_year(cell) or kind(cell) in ("word", "empty") for cell in row) and not _recurs(row, below)
    padded = any(re.search(r"[.,]\d?0$", cell) for cell in numbers)
    return among_words and padded and all(re.search(r"[.,]\d\d?$", cell) for cell in numbers)


def _counts_months(row: Cells, kinds: list[str]) -> bool:
    """Whether the numbers in the row are months that follow each other, such as `2030.12`, `2031.01` or `203101`."""
    months = [_MONTH.fullmatch(cell.strip()) for cell, own in zip(row, kinds, strict=True) if own == "number"]
    if len(months) < 3 or not all(months) or kinds[0] == "number":
        return False
    counted = [int(month[1]) * 12 + int(month[2]) for month in months if month]
    return {right - left for left, right in pairwise(counted)} in ({1}, {-1})


def _ends_with_a_scale(row: Cells) -> bool:
    """A spectrum's columns are named by numbers in even steps: `220.0,220.5,221.0`."""
    cells = [cell.strip().replace(",", ".") for cell in row[: extent(row)][-_SCALE:]]
    if len(cells) < _SCALE or not all(re.fullmatch(r"\d{1,9}(?:\.\d{1,9})?", cell) for cell in cells):
        return False
    steps = {Decimal(right) - Decimal(left) for left, right in pairwise(cells)}
    return len(steps) == 1 and 0 not in steps


def _counts_columns(row: Cells, kinds: list[str]) -> bool:
    """Whether the numbers in the row rise or fall in even steps, as years and column numbers do."""
    cells = [cell.strip() for cell, own in zip(row, kinds, strict=True) if own == "number"]
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 5 for cell in cells):
        return False
    years = all(map(is_year, cells)) or (len(cells) > 4 and all(1700 <= int(cell) <= 2200 for cell in cells))
    steps = {int(right) - int(left) for left, right in pairwise(dict.fromkeys(cells) if years else cells)}
    if years:
        return len(steps) == 1 or (len(steps) > 1 and (min(steps) > 0 or max(steps) < 0))
    return steps == {1} and int(cells[0]) < 2

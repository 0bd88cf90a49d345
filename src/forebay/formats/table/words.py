"""Whether the first row of a table without figures is a record. Only its spelling and its words can tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from forebay.formats.table.cells import Cells, column_of, kind

_FEWEST_ROWS, _MANY_ROWS = 3, 8
_NAMES = frozenset(
    """
    abbreviation account action address answer area author brand capital category city class client code color colour
    column comment company contact continent country county currency customer date day department description district
    division email employee entry field file first firstname gender group id item job key kind label language last
    lastname level location manager member month name note notes number office organisation organization owner parent
    party person phone place player position product province question region result role school sector sex site size
    source state status street student subject supplier surname symbol tag target task team term text time title topic
    town type unit user username value vendor word year
    abteilung art bezeichnung firma gruppe kategorie kunde land nachname ort stadt typ vorname wert
    catégorie libellé nom pays prénom région ville apellido apellidos categoría ciudad cliente descripción estado nombre
    país provincia tipo cidade nome città cognome naam plaats namn navn nazwa miasto imię název jméno
    имя фамилия название наименование город страна
    """.split()  # noqa: SIM905
)


def first_row_of_words(row: Cells, below: Sequence[Cells]) -> Literal["header", "unsure", "data"]:
    """A row that is spelt like the rows under it, and has no word that headers use, may be a record.

    Programs write their headers in lower case, above values in any. So lower case needs a further sign.
    """
    if len(below) < _FEWEST_ROWS or not all(_is_spelt_like(cell, _column(below, at)) for at, cell in enumerate(row)):
        return "header"
    firsts = _column(below, 0)
    is_sorted = _opens_a_sorted_list(row[0], firsts)
    if is_sorted and row[0].isupper() and set(map(len, firsts)) == {len(row[0])}:
        return "data"  # It is the first of a list of codes.
    if any(_NAMES.intersection(re.findall(r"[^\W\d_]+", cell.lower())) for cell in row):
        return "header"
    return "unsure" if is_sorted or any(cell != cell.lower() for cell in row) else "header"


def _column(rows: Sequence[Cells], at: int) -> list[str]:
    return [cell for cell in column_of(rows, at) if cell.strip()]


def _is_spelt_like(cell: str, column: Cells) -> bool:
    return sum(_spelling(each) == _spelling(cell) for each in column) * 2 > len(column)


def _spelling(cell: str) -> tuple[str, bool, bool, bool]:
    return kind(cell), cell[:1].isupper(), cell.isupper(), any(map(str.isdigit, cell))


def _opens_a_sorted_list(cell: str, column: Cells) -> bool:
    cells = [cell, *column]
    return len(set(column)) >= _MANY_ROWS and cells == sorted(cells) and not any(map(str.isdigit, "".join(cells)))

"""Whether the first row of a table without figures is a record. Only its spelling and its words can tell."""

from __future__ import annotations

import re
from collections.abc import Sequence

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


def may_be_a_record(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether no cell has a word that headers use, and each is spelt like the cells under it.

    Programs write their headers in lower case, above values in any. So lower case needs a further sign.
    """
    if len(below) < _FEWEST_ROWS or any(_NAMES.intersection(re.findall(r"[^\W\d_]+", cell.lower())) for cell in row):
        return False
    columns = [[cell for cell in column_of(below, at) if cell.strip()] for at in range(len(row))]
    if not all(_is_spelt_like(cell, column) for cell, column in zip(row, columns, strict=True)):
        return False
    return any(cell != cell.lower() for cell in row) or _opens_a_sorted_list(row[0], columns[0])


def _is_spelt_like(cell: str, column: Cells) -> bool:
    return sum(_spelling(each) == _spelling(cell) for each in column) * 2 > len(column)


def _spelling(cell: str) -> tuple[str, bool, bool, bool]:
    return kind(cell), cell[:1].isupper(), cell.isupper(), any(map(str.isdigit, cell))


def _opens_a_sorted_list(cell: str, column: Cells) -> bool:
    cells = [cell, *column]
    return len(set(column)) >= _MANY_ROWS and cells == sorted(cells) and not any(map(str.isdigit, "".join(cells)))

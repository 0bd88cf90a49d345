"""Rows with too few cells: those that only lack empty cells at their end, and those that belong to the header."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from forebay.formats.table.cells import Cells, filled, is_value, kind
from forebay.formats.table.rows import Row, cells_of, usual_width

_FEWEST = 5  # Of short rows, and of full ones. Fewer may be damage
_MOST_LABELS = 12  # Rows


@dataclass(frozen=True)
class ShortRows:
    """A second shape of row, such as the details under a booking."""

    kinds: Sequence[frozenset[str]]  # For each of its cells, what the full rows have there. Empty allows anything

    def fit(self, cells: Cells) -> bool:
        if len(cells) != len(self.kinds):
            return False
        pairs = zip(map(_kind, cells), self.kinds, strict=True)
        return all(own == "empty" or own in usual or not usual or "text" in usual for own, usual in pairs)


def short_rows_of(rows: Sequence[Row], width: int) -> ShortRows | None:
    """Many short rows of one length, whose cells stand where the full rows have the same kinds of value.

    They must have empty cells too. A program that drops all empty cells moves the others from under their names.
    """
    shorter = [row for row in rows if len(row.cells) < width]
    if len(shorter) < _FEWEST:
        return None
    count = usual_width(shorter)
    short, full = ([cells for cells in cells_of(rows) if len(cells) == each] for each in (count, width))
    if min(len(short), len(full)) < _FEWEST or len(short) * _FEWEST < max(len(rows), len(shorter) * (_FEWEST - 1)):
        return None
    kinds = [frozenset(map(_kind, cells)) - {"empty"} for cells in zip(*full, strict=True)]
    typed = [at for at, usual in enumerate(kinds) if usual and "text" not in usual]
    shape = ShortRows(kinds[:count])
    lack_only_the_end = any(not cells[-1] for cells in short) or not any(any(cells[count:]) for cells in full)
    keep_their_places = lack_only_the_end and all(filled(cells) < count for cells in short)
    return shape if keep_their_places and sum(at < count for at in typed) > 1 and all(map(shape.fit, short)) else None


def _kind(cell: str) -> str:
    return own if (own := kind(cell)) in ("empty", "number", "date") else "text"


def label_rows(rows: Sequence[Row]) -> int:
    """How many rows start with a label, such as `Serial` or `[nm]`, above a series. The first is a full row."""
    at = next((at for at, row in enumerate(rows[:_MOST_LABELS]) if is_value(row.cells[0])), 0)
    series = rows[at : at + _MOST_LABELS]
    is_a_series = at and len(series) == _MOST_LABELS and all(is_value(row.cells[0]) for row in series)
    are_labels = all(kind(row.cells[0]) == "word" for row in rows[:at])
    return at if is_a_series and are_labels and len(rows[0].cells) >= len(series[0].cells) else 0

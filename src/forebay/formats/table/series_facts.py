"""The facts that stand between a time series' header and its first period."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forebay.formats.table.cells import Cells, filled, kind
from forebay.formats.table.joined_names import MOST_ROWS

PERIOD = re.compile(r"(?:1[89]|20)\d\d(?:[- ]?[MQTSWB]\d\d?|-\d\d| [A-Z]{3})?")  # `2031`, `2031-03`, `2031-Q1`
_FACT = (
    r"(?i)\b(?:units?|source|frequency|identifier|id|multiplier|currency|release|publication|updated?|decimals"
    r"|einheit|quelle|dezimalstellen|dimension|stand|unité|mise à jour|unidad(?:es)?|fuente|frecuencia)\b"
)


def facts_above_periods(rows: Sequence[Cells]) -> int:
    """Statistics offices and central banks list a series' code, unit and so on, in the column of its periods."""
    count = next((at for at, cells in enumerate(rows[: MOST_ROWS + 1]) if _is_period(cells[0])), 0)
    facts, series = rows[:count], rows[count:]
    if count < 2 or any(kind(cells[0]) not in ("word", "empty") for cells in facts):
        return 0
    names_periods = filled(facts[-1]) == 1 and PERIOD.fullmatch(series[0][0]) and all(cells[0] for cells in facts)
    if not names_periods and sum(bool(re.search(_FACT, cells[0])) for cells in facts) < 2:
        return 0
    return count if len(series) > 2 and all(_is_period(cells[0]) for cells in series[:3]) else 0


def _is_period(cell: str) -> bool:
    return PERIOD.fullmatch(cell) is not None or kind(cell) == "date"

"""The lines of a file that are neither rows nor rejects, and the notes that account for them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from forebay.formats.dash_legend import ZERO_DASH, defines_dash_as_zero

_LISTED = 5
_MOST_TEXTS, _LONGEST_TEXT = 200, 500
Lines = Sequence[int] | NDArray[np.intp]
# What is left out, as one and as many.
Kind = tuple[str, str]
ABOVE: Kind = ("a line above the table", "lines above the table")
BLANK: Kind = ("a blank row", "blank rows")
HEADER_AGAIN: Kind = ("a repeated header", "repeated headers")
TITLE_AGAIN: Kind = ("a repeated title", "repeated titles")
UNITS: Kind = ("a row of units", "rows of units")
DESCRIPTIONS: Kind = ("a row that describes the columns", "rows that describe the columns")
RULE: Kind = ("a ruled line", "ruled lines")
PAGE: Kind = ("a page number", "page numbers")
FOOTER: Kind = ("a footer line", "footer lines")
FOOTNOTE: Kind = ("a note below the table", "notes below the table")
ROW_COUNT: Kind = ("a count of the rows", "counts of the rows")
TOTALS: Kind = ("a totals row", "totals rows")
BALANCE: Kind = ("an opening or closing balance", "opening or closing balances")
HEADING: Kind = ('a heading, now in the column "section"', 'headings, now in the column "section"')
EMPTY_SECTION: Kind = ("the heading of an empty section", "headings of empty sections")
REMARK: Kind = ("a remark among the rows", "remarks among the rows")
OUTSIDE: Kind = ("a row that fills no column of the records", "rows that fill no column of the records")
TRAILER: Kind = ("the trailer", "trailers")
END_MARK: Kind = ("a Ctrl-Z at the end", "Ctrl-Z marks")
END_NUL: Kind = ("a NUL character at the end", "NUL characters")


class LeftOut:
    """Counts every line, and remembers the first few of each kind."""

    def __init__(self, texts: set[str] | None = None) -> None:
        self.texts = set() if texts is None else texts  # See `Parser.text_around`
        self._first: dict[Kind, list[int]] = {}
        self._counts: Counter[Kind] = Counter()
        self.remarks: list[str] = []  # On what those lines said

    def add(self, kind: Kind, lines: Lines) -> None:
        if len(lines):
            first = self._first.setdefault(kind, [])
            first += map(int, lines[: _LISTED - len(first)])
            self._counts[kind] += len(lines)

    def first_lines(self, kind: Kind) -> Sequence[int]:
        return self._first.get(kind, ())

    def keep_text(self, rows: Iterable[Sequence[str]]) -> None:
        for cells in rows:
            if len(self.texts) < _MOST_TEXTS:
                self.texts.add(" ".join(cells)[:_LONGEST_TEXT])
                self.keep_legend([cells])

    def keep_legend(self, rows: Iterable[Sequence[str]]) -> None:
        if any(defines_dash_as_zero(" ".join(cells)[:_LONGEST_TEXT]) for cells in rows):
            self.texts.add(ZERO_DASH)

    def notes(self) -> list[str]:
        in_order = sorted(self._first.items(), key=lambda item: item[1])
        return [*(self._note(kind, lines) for kind, lines in in_order), *self.remarks]

    def _note(self, kind: Kind, lines: list[int]) -> str:
        count = self._counts[kind]
        if count == 1:
            return f"Left out {kind[0]}: line {lines[0]}."
        *first, last = [*map(str, sorted(lines)), *([f"{count - len(lines):,} more"] if count > len(lines) else [])]
        return f"Left out {count:,} {kind[1]}: lines {', '.join(first)} and {last}."

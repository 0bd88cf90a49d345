"""Tells the sheets that are written for people, such as covers and notes, from those that hold a table."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

import numpy as np

from forebay.formats.excel.cells import as_text
from forebay.formats.excel.grid import Grid
from forebay.formats.excel.sheets import CellKind
from forebay.formats.table.cells import kind

_COVER_NAME = re.compile(
    r"\W*(?:(?:cover|title|front)(?:.?(?:page|sheet))?|read.?me|about|info|(?:explanatory )?notes|instructions|index"
    r"|(?:table of )?contents|metadata|[ie]nquiries|disclaimer"
    r"|deckblatt|hinweise|inhalt|page de garde|sommaire|portada)\W*",
    re.IGNORECASE,
)
_VALUES_NAME = re.compile(r"(?i)\W*(?:values?|wert|valeur|valore?|waarde)\W*")
_MOST_LINES = 500  # A longer sheet is data, however it reads
_FEW_LINES, _FEW_PAIRS = 20, 5
_MOST_SETTINGS = 60
_WIDE = 4  # Cells in a row
# Between the workbook's data and prose there are two kinds. A `cover` has a small table, such as a list of contents.
# `lines` is a cover whose cells are scattered, so that they make no one table.
SheetKind = Literal["table", "cover", "lines", "prose"]


def sheet_kind(name: str, grid: Grid) -> SheetKind:
    """Classify a sheet. In doubt it is never `prose`, because that is the only kind that is not loaded."""
    if len(grid.lines) > _MOST_LINES:
        return "table"
    outline = _Outline(name, grid)
    if outline.with_several < 2 and outline.widths[0] == 1 and outline.widest < _WIDE:
        return _of_one_column(outline)
    if _lists_settings(outline, grid):
        return "lines"
    mostly_lone = sum(outline.sentences) > outline.with_several and outline.figures < 2 and outline.widest < _WIDE
    if outline.named and outline.has_gaps:
        return "prose" if mostly_lone and outline.with_several <= _FEW_PAIRS else "lines"
    if outline.named:
        return "cover" if outline.widest < _WIDE or outline.widths[0] == 1 else "table"
    return "cover" if mostly_lone and outline.has_gaps else "table"


def _lists_settings(outline: _Outline, grid: Grid) -> bool:
    """Labels with their values beside them: most labels end with a colon, or the values are of all kinds."""
    if outline.widest != 2 or len(grid.columns) != 2 or len(grid.lines) > _MOST_SETTINGS:
        return False
    rows = [(labels, values) for _, (labels, values) in grid.windows(np.arange(len(grid.lines)))]
    labels, values = (as_text(np.concatenate(column), grid.strings).to_pylist() for column in zip(*rows, strict=True))
    pairs = [(label.strip(), kind(value)) for label, value in zip(labels, values, strict=True) if value.strip()]
    if sum(label.endswith(":") for label, _ in pairs) * 2 > len(pairs):
        return True
    if _VALUES_NAME.fullmatch(values[0]):
        return False  # It has a header, so it is a table like any other.
    distinct = len({label for label, _ in pairs if kind(label) == "word"}) == len(pairs)
    kinds = Counter(what for _, what in pairs[1:] if what != "empty")
    return distinct and len(kinds) > 2 and "date" in kinds and kinds["number"] * 3 < kinds.total() * 2


class _Outline:
    """What the rules ask about a short sheet."""

    def __init__(self, name: str, grid: Grid) -> None:
        self.named = _COVER_NAME.fullmatch(name.strip()) is not None
        self.widths: list[int] = []  # How many cells each row has
        self.sentences: list[bool] = []  # For each row of one cell, whether it reads as a sentence
        self.introduces = False  # Whether such a row ends with a colon, as `Links to data:` does
        self.figures = 0  # Numbers and dates
        for _, cells in grid.windows(np.arange(len(grid.lines))):
            kinds = cells["kind"].T
            solid = (kinds != CellKind.EMPTY) & (kinds != CellKind.SPACE)
            self.widths += solid.sum(axis=1).tolist()
            self.figures += int((solid & (kinds != CellKind.TEXT) & (kinds != CellKind.UNCALCULATED)).sum())
            if len(lone := cells.T[solid & (solid.sum(axis=1, keepdims=True) == 1)]):
                texts = as_text(lone, grid.strings).to_pylist()
                self.sentences += map(_is_sentence, texts)
                self.introduces |= any(text.rstrip().endswith(":") for text in texts)
        self.widest, self.with_several = max(self.widths), len(self.widths) - len(self.sentences)
        self.has_gaps = int(grid.lines[-1] - grid.lines[0]) >= len(self.widths)


def _is_sentence(text: str) -> bool:
    """Several words are not enough: `Acme Trading Ltd` and `Red wool scarf` are items of a list."""
    words = text[:500].split()
    if text.rstrip().endswith("。") or (len(words) > 2 and words[-1].endswith((".", "!", "?", ":"))):
        return True
    return len(words) > 6 or (len(words) > 3 and sum(word.islower() for word in words) > 1)


def _of_one_column(outline: _Outline) -> SheetKind:
    """A list has a short heading and no gaps, even if its items are sentences."""
    count = len(outline.widths)
    if count == 1:
        return "lines" if outline.figures else "prose"
    wordy = outline.figures < 2 and sum(outline.sentences) * 2 >= count
    if outline.has_gaps and outline.figures < 2 and (wordy or outline.named):
        return "prose"
    if wordy and count <= _FEW_LINES and (outline.named or outline.sentences[0]):
        return "prose"
    if outline.has_gaps and outline.introduces and outline.figures < 2 and count <= _FEW_LINES:
        return "lines"
    return "cover" if outline.named or wordy else "table"

"""Running sums of a table's columns, and how a row's figures compare with them.

Each column is added up under both decimal marks, since its type is not known yet.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.formats.table.sums import approximate, approximate_cell

Floats = NDArray[np.float64]  # By column, and then by decimal mark
_RATE = re.compile(r"(?i)[/%]|\b(?:avg|average|mean|rate|ratio|per|share|price|balance|ctr|cp[acmv]|roas|unique)\b")


@dataclass(frozen=True, slots=True)
class RunningSums:
    """Some rows, added up. A sum is NaN if a cell has digits but is no number under that mark."""

    rows: int
    sums: Floats
    least: Floats
    most: Floats

    def __add__(self, other: RunningSums) -> RunningSums:
        if not self.rows or not other.rows:
            return self if self.rows else other
        least, most = np.fmin(self.least, other.least), np.fmax(self.most, other.most)
        return RunningSums(self.rows + other.rows, self.sums + other.sums, least, most)


NOTHING = RunningSums(0, np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0)))


class Numbers:
    """The cells of a batch as numbers, from which any stretch of rows can be tallied."""

    def __init__(self, data: pa.RecordBatch, marks: str) -> None:
        self._values = np.full((data.num_columns, len(marks), data.num_rows), np.nan)
        self._terms = np.zeros_like(self._values)
        for at, column in enumerate(data.columns):
            if pc.match_substring_regex(column[:200], r"^[^A-Za-z]*\w{0,3}[^A-Za-z]*$").true_count:
                for reading, mark in enumerate(marks):
                    self._values[at, reading], spoiled = approximate(column, mark)
                    self._terms[at, reading] = np.where(spoiled, np.nan, np.nan_to_num(self._values[at, reading]))

    def tally(self, start: int, stop: int) -> RunningSums:
        if start >= stop:
            return NOTHING
        values = self._values[:, :, start:stop]
        sums = self._terms[:, :, start:stop].sum(axis=2)
        return RunningSums(stop - start, sums, np.fmin.reduce(values, axis=2), np.fmax.reduce(values, axis=2))


class Fit(Enum):
    """How one figure relates to the cells of its column, from the best."""

    SUM = auto()
    ZERO = auto()  # A sum too, but one that proves nothing
    NO_SUM = auto()  # An average, a rate, a count, or a sum of cells that were rounded afterwards
    WRONG = auto()


def fit(figure: str, at: int, name: str, tally: RunningSums, marks: str) -> Fit:
    """How the `figure` in column `at` fits, under the decimal mark that suits it best."""
    fits = [_fit(figure, mark, tally, at, reading) for reading, mark in enumerate(marks)]
    best = min(fits, key=lambda each: each.value)
    return Fit.NO_SUM if best is Fit.WRONG and (_RATE.search(name.replace("_", " ")) or "%" in figure) else best


def _fit(figure: str, mark: str, tally: RunningSums, at: int, reading: int) -> Fit:
    stated = approximate_cell(figure, mark)
    if stated is None or not tally.rows:
        return Fit.WRONG
    total, least, most = (float(each[at, reading]) for each in (tally.sums, tally.least, tally.most))
    if np.isnan(least):
        return Fit.SUM if stated == tally.rows else Fit.NO_SUM if stated else Fit.ZERO
    places = sum(map(str.isdigit, figure.partition(mark)[2]))
    rounding = 0.5 * 10.0**-places if places else 0
    noise = 1e-14 * max(abs(total), abs(least), abs(most)) * (1 + tally.rows**0.5 / 100)
    # A card statement lists charges as negative, and their total as what is owed.
    if abs(abs(stated) - abs(total)) <= rounding + noise and (stated * total >= 0 or least * most > 0):
        return Fit.SUM if stated else Fit.ZERO
    rounded = abs(stated - total) <= max(rounding * tally.rows**0.5, 0 if places else 0.5)
    return Fit.NO_SUM if rounded or least <= stated <= most or stated == tally.rows else Fit.WRONG


def sum_of(figure: str, at: int, tally: RunningSums, marks: str) -> str | None:
    """The column's sum for a message, with as many decimals as the figure has. None if it has no sum."""
    for reading, mark in enumerate(marks):
        total = tally.sums[at, reading] if tally.rows and not np.isnan(tally.least[at, reading]) else np.nan
        if approximate_cell(figure, mark) is not None and not np.isnan(total):
            if ":" in figure:
                return f"{int(total) // 3600}:{int(total) // 60 % 60:02}:{int(total) % 60:02}"
            places = sum(map(str.isdigit, figure.partition(mark)[2]))
            return (f"{total:.{places}f}" if places else f"{total:.15g}").replace(".", mark)
    return None


def exceeds_the_sums(figures: dict[int, str], tally: RunningSums, marks: Sequence[str]) -> bool:
    """Whether most of the figures that are too large for averages or rates are larger than their columns' sums."""
    larger = [
        stated > tally.sums[at, reading] > 0
        for at, figure in figures.items()
        for reading, mark in enumerate(marks)
        if (stated := approximate_cell(figure, mark)) is not None and stated > tally.most[at, reading]
    ]
    return bool(larger) and sum(larger) * 2 > len(larger)


def reaches_a_sum(figures: dict[int, str], tally: RunningSums, marks: Sequence[str]) -> bool:
    """Whether a figure is at least its column's sum, and no one cell makes up that sum."""
    return any(
        (approximate_cell(figure, mark) or 0) * 1.001 >= tally.sums[at, reading] > tally.most[at, reading] > 0
        for at, figure in figures.items()
        for reading, mark in enumerate(marks)
    )


def may_reach_a_sum(figures: dict[int, str], data: pa.RecordBatch, marks: Sequence[str]) -> bool:
    """For a few rows, and far quicker than `Numbers`: False if plain numbers show that no figure reaches its sum."""
    for at, figure in figures.items():
        cells = list(filter(None, data.column(at).to_pylist()))
        for mark in marks:
            is_plain = re.compile(rf"[0-9]{{1,40}}(?:\{mark}[0-9]+)?").fullmatch
            plain = [float(cell.replace(mark, ".")) for cell in cells if is_plain(cell)]
            least = sum(plain) if len(plain) == len(cells) else max(plain, default=0)  # The others may be negative.
            if (approximate_cell(figure, mark) or 0) * 1.002 > least:
                return True
    return False


def exceeds(figures: dict[int, str], tally: RunningSums, marks: Sequence[str]) -> bool:
    """Whether a figure is larger than every cell of its column, as a sum would be."""
    return any(
        (stated := approximate_cell(figure, mark)) is not None
        and abs(stated) > max(abs(tally.most[at, reading]), abs(tally.least[at, reading]))
        for at, figure in figures.items()
        for reading, mark in enumerate(marks)
    )

"""A row that claims to be a total: its label, its figures, and the signs that it is an ordinary record after all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from forebay.formats.table.cells import Cells, is_value, kind
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import Row, lines_between
from forebay.formats.table.sums import DURATION

_DURATION = re.compile(r"[\d:. ]*:[\d:. ]*")
_STARS = re.compile(r" *\*{1,4} *")


@dataclass(frozen=True, slots=True)
class Claim:
    line: int
    label: Label
    column: int  # The label's
    text: str
    figures: dict[int, str]  # By column
    hollow: bool  # It leaves a text or date empty that its neighbours have, or a blank row sets it off
    keyed: bool  # It has a number, a code or a date that the row above has not
    described: bool  # It has a date, or other words than its neighbours

    @property
    def is_record_like(self) -> bool:
        """Whether it reads as a purchase from a firm called Total. Only exact sums outweigh that."""
        return self.label is not Label.SURE and (self.keyed or self.described)

    @property
    def is_explicit(self) -> bool:
        """Whether its label or its shape rules out that the label is just a name."""
        shaped = self.hollow and self.label in (Label.BARE, Label.PHRASE) and not self.is_record_like
        return self.label is Label.SURE or shaped


def are_telling(figures: Iterable[str]) -> bool:
    """Whether the figures have too many digits to equal sums by chance, as `All,3` under 1 and 2 does."""
    return sum(map(str.isdigit, "".join(figures))) > 2


def claim_of(row: Row, near: Sequence[Row]) -> Claim | None:
    """`near` are up to two rows above, the nearest last, or else the row below."""
    if not _STARS.fullmatch(row.cells[0]) and not any(map(label_of, row.cells)):
        return None
    kinds = [kind(cell) for cell in row.cells]
    if "number" not in kinds:  # The total of a timesheet has only durations.
        kinds = ["number" if re.match(DURATION, cell) else what for cell, what in zip(row.cells, kinds, strict=True)]
    if (labelled := _label(row.cells, kinds, near[-1].cells if near else ())) is None:
        return None
    column, label = labelled
    figures = {at: cell.strip() for at, cell in enumerate(row.cells) if kinds[at] == "number"}
    if label is Label.HINT and not _STARS.fullmatch(row.cells[0]) and not are_telling(figures.values()):
        return None
    other = near[-1].cells if near else row.cells
    # Each other cell's kind, with the cell and the neighbour's cell in the same column
    pairs = [each for at, each in enumerate(zip(kinds, row.cells, other, strict=False)) if at != column]
    hollow = any(what == "empty" and kind(theirs) not in ("empty", "number") for what, _, theirs in pairs)
    hollow |= kinds[0] == "empty" and kind(other[0]) != "empty"
    changed = {what for what, own, theirs in pairs if own.strip() != theirs.strip() and not label_of(own)}
    counter = len(near) == 2 and _counts_on(near[0].cells[0], other[0], row.cells[0])
    keyed = not hollow and (counter or bool(changed & {"code", "address", "date"}))
    apart = bool(near) and lines_between(near[-1], row) > 0 and not (len(near) == 2 and lines_between(*near))
    dated = any(what == "date" and not _DURATION.fullmatch(own) for what, own, _ in pairs)
    described = dated or (not hollow and "word" in changed)
    return Claim(row.line, label, column, row.cells[column].strip(), figures, hollow or apart, keyed, described)


def unlabelled_claim(row: Row, above: Sequence[Row], blanks: Sequence[int] = ()) -> Claim | None:
    """A row that lacks a name or date which the rows above have. It has only figures, and the names of its group.

    `blanks` are the columns that the table's subtotals leave empty. With them, the rows above may be subtotals too.
    """
    if len(above) < 2:
        return None
    columns = list(zip(row.cells, *(each.cells for each in above), strict=False))
    lacks = [not own.strip() and all(map(str.strip, others)) for own, *others in columns]
    if blanks and not any(row.cells[at].strip() for at in blanks):
        group = [
            at for at, (own, *_, last) in enumerate(columns) if own == last and (at < blanks[0] or not is_value(own))
        ]
    elif lacks[0] or any(lack and kind(columns[at][-1]) != "number" for at, lack in enumerate(lacks)):
        group = [at for at in range(lacks.index(True)) if len(set(columns[at])) == 1]
    else:
        return None
    figures = {at: cell.strip() for at, cell in enumerate(row.cells) if kind(cell) != "empty" and at not in group}
    if not figures or any(kind(cell) != "number" for cell in figures.values()):
        return None
    return Claim(row.line, Label.HINT, 0, "", figures, hollow=True, keyed=False, described=False)


def keyless_claim(row: Row, near: Sequence[Row]) -> Claim | None:
    """A row of figures with one word of its own, and without the date or number that the `near` rows start with."""
    keys = {kind(each.cells[0]) for each in near}
    if len(near) < 2 or keys not in ({"date"}, {"number"}) or kind(row.cells[0]) not in ("word", "empty"):
        return None
    kinds = {at: kind(cell) for at, cell in enumerate(row.cells) if cell != near[-1].cells[at] or is_value(cell)}
    words = [at for at, own in kinds.items() if own not in ("number", "empty")]
    figures = {at: row.cells[at].strip() for at, own in kinds.items() if own == "number"}
    if len(words) != 1 or kinds[words[0]] != "word" or not are_telling(figures.values()):
        return None
    text = row.cells[words[0]].strip()
    return Claim(row.line, Label.HINT, words[0], text, figures, hollow=True, keyed=False, described=False)


def _label(cells: Cells, kinds: list[str], other: Cells) -> tuple[int, Label] | None:
    """The label is among the first three words, or is the first to differ from the `other` row. A figure follows."""
    if _STARS.fullmatch(cells[0]):
        return 0, Label.HINT
    words = [at for at, what in enumerate(kinds) if what == "word"]
    own = [at for at in words if at >= len(other) or cells[at] != other[at]]
    for at in sorted({*words[:3], *own[:1]}):
        if (label := label_of(cells[at])) and ("number" in kinds[at:] or not any(map(str.strip, cells[at + 1 :]))):
            return at, label
    return None


def _counts_on(*cells: str) -> bool:
    """Whether three cells are consecutive whole numbers, as the first column of many tables has."""
    if not all(cell.strip().isdecimal() and len(cell) < 20 for cell in cells):
        return False
    first, second, third = map(int, cells)
    return third - second == second - first != 0

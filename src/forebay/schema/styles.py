"""Chooses each column's decimal mark, or its order of day, month and year."""

from __future__ import annotations

from collections.abc import Collection

from forebay.model import Contract
from forebay.schema.date_orders import YEAR_FIRST, order_named
from forebay.schema.date_surroundings import order_shown_around
from forebay.schema.decimal_marks import delimiter_mark, likely_mark, looks_grouped, mark_shown_around
from forebay.schema.numbers import OTHER_MARK
from forebay.schema.reading import EITHER, Style
from forebay.schema.tally import ColumnEvidence
from forebay.schema.terms import Terms


def set_style(tally: ColumnEvidence, terms: Terms) -> Style:
    """The style that the settings or the contract lay down, if there is one."""
    if tally.family == "number":
        return terms.decimal_mark
    known = tally.known_style
    if terms.options.day_first is not None and known != YEAR_FIRST:
        return terms.options.day_first
    if known is None or tally.orders.contradicts(known) or tally.orders.is_swapped(known, terms.name_date):
        return None
    return known


def new_delimiter_mark(contract: Contract | None, terms: Terms) -> str | None:
    """The decimal mark that goes with the file's delimiter, if that is not the delimiter of the table's first file."""
    usual = contract and contract.dialect.get("delimiter")
    return delimiter_mark(terms.dialect) if usual and usual != terms.dialect.get("delimiter") else None


class Styles:
    """Chooses the style of each column in one file. A setting always comes first.

    For dates, the contract comes next, then the column's own cells, and last the other columns.

    A file may change its decimal mark, so numbers have another order. After a setting come: proof in the column itself,
    a change of mark in the other columns, the column's mark in the contract, the rest of the file, the rest of the
    contract, and last the clues from the column, the delimiter and the lines around the table.
    """

    def __init__(
        self, tallies: Collection[ColumnEvidence], contract: Contract | None, terms: Terms, width: int = 0
    ) -> None:
        self._tallies, self._terms = tallies, terms
        # A file with one column has no delimiter, whatever its parser was ready for.
        self._dialect = {"type": terms.dialect.get("type")} if width == 1 else terms.dialect
        self._moves = {(each.known_style, each.proofs[0]) for each in tallies if _proves_a_mark(each)}
        self._in_file = {proof for _, proof in self._moves}
        columns = contract.columns if contract else ()
        self._in_contract = {column.formats["decimal"] for column in columns if "decimal" in column.formats}
        self._new_delimiter_mark = new_delimiter_mark(contract, terms)
        self._orders_by_marks: dict[frozenset[str], set[Style]] = {}

    def of(self, tally: ColumnEvidence) -> Style:
        if not tally.style_key:
            return None
        if (style := set_style(tally, self._terms)) is not None:
            return None if self._is_swapped_beside(tally, style) else style
        return self._mark(tally) if tally.family == "number" else self._order(tally)

    def _is_swapped_beside(self, tally: ColumnEvidence, order: Style) -> bool:
        """Whether a new column with dates of the same spelling proves the opposite of this column's contract."""
        if self._terms.options.day_first is not None or not isinstance(order, bool) or not tally.orders.may_swap():
            return False
        new = (each for each in self._tallies if each.known_style is None and each.orders.marks & tally.orders.marks)
        return any(each.style_key == "day_first" and each.orders.proven() is (not order) for each in new)

    def _mark(self, tally: ColumnEvidence) -> Style:
        known = tally.known_style
        if self._may_hold_lists(tally):
            return "."
        if tally.proofs:
            return known if known in tally.proofs else tally.proofs[0]
        if isinstance(known, str) and known in OTHER_MARK:
            if (known, OTHER_MARK[known]) in self._moves:
                return EITHER if (known, known) in self._moves else OTHER_MARK[known]
            return self._unless_saved_again(known)
        marks = self._in_file or self._in_contract
        if not marks:
            return self._mark_by_clues(tally)
        if len(marks) > 1:
            return EITHER
        (mark,) = marks
        usual = delimiter_mark(self._terms.dialect)
        if usual not in (None, mark) and tally.clues.marks == {mark} and looks_grouped(tally.clues, usual):
            return EITHER  # The other column may hold versions or times of day, which have a point in any country.
        return self._unless_saved_again(mark)

    def _mark_by_clues(self, tally: ColumnEvidence) -> Style:
        clues = tally.clues
        likely = likely_mark(clues, tally.units.currency, self._dialect)
        around = mark_shown_around(self._terms.text_around) if len(clues.marks) == 1 else None
        if around is None or around == likely:
            return likely
        is_contradicted = likely or (clues.marks == {around} and looks_grouped(clues, delimiter_mark(self._dialect)))
        return None if is_contradicted else around

    def _may_hold_lists(self, tally: ColumnEvidence) -> bool:
        """Between commas, and beside columns with decimal points, `1,5` is as likely to be a list as a number."""
        new_with_commas = tally.open and tally.proofs == [","] and not tally.units.seen
        beside_points = delimiter_mark(self._dialect) == "." and "." in self._in_file
        return new_with_commas and (beside_points or tally.clues.like_lists)

    def _unless_saved_again(self, mark: Style) -> Style:
        """A file that was saved again in another country has a new delimiter, and then most likely a new mark too."""
        return mark if self._new_delimiter_mark in (None, mark) or mark in self._in_file else EITHER

    def _order(self, tally: ColumnEvidence) -> Style:
        if not tally.orders.marks or tally.known_style is not None:  # The file then contradicts its contract.
            return None
        if (order := self._own_order(tally)) is not None:
            return order
        # Dates that are spelt in another way may have come from another system.
        marks = frozenset(tally.orders.marks)
        if marks not in self._orders_by_marks:
            alike = (each for each in self._tallies if each.style_key == "day_first" and each.orders.marks & marks)
            self._orders_by_marks[marks] = {self._own_order(each) for each in alike} - {None}
        shown = self._orders_by_marks[marks]
        if not shown and (order := order_shown_around(tally.orders, self._terms.text_around)) is not None:
            return order
        if not shown and self._is_continental(tally):
            return True
        return next(iter(shown)) if len(shown) == 1 and shown <= tally.orders.possible() else None

    def _is_continental(self, tally: ColumnEvidence) -> bool:
        """No country that has decimal commas, or semicolons between cells, writes `03.04.2031` for 4 March."""
        if tally.orders.marks != {"."} or tally.orders.possible() != {True, False}:
            return False
        has_semicolons = delimiter_mark(self._dialect) == ","
        if "," in self._in_file or (has_semicolons and not self._in_file):
            return True
        # Beside decimal points, as in Switzerland, it takes a whole year, and no month first in any other spelling.
        dated = (each for each in self._tallies if each.style_key == "day_first" and each.orders.marks)
        return has_semicolons and not tally.orders.spreads and all(self._own_order(each) is not False for each in dated)

    def _own_order(self, tally: ColumnEvidence) -> Style:
        """The order that a column has without regard to the others."""
        evidence, name_date = tally.orders, self._terms.name_date
        for order in (tally.known_style, evidence.proven()):
            if order is not None:
                return order
        if (order := order_named(tally.before.name)) in evidence.possible():
            return order
        if (order := evidence.of_a_twin()) is not None:
            return order
        if name_date and (order := evidence.near(name_date)) is not None:
            return order
        return evidence.of_a_series(name_date)


def _proves_a_mark(tally: ColumnEvidence) -> bool:
    return tally.family == "number" and len(tally.proofs) == 1

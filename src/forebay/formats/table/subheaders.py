"""The rows between a header's first row and the data: more names, units, descriptions and ruled lines."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import dropwhile, takewhile

from forebay.errors import BadFile
from forebay.formats.left_out import BLANK, DESCRIPTIONS, RULE, UNITS, Kind
from forebay.formats.table.cells import (
    ROWS_COMPARED,
    Cells,
    are_names,
    column_of,
    filled,
    is_bare_comment,
    is_caption,
    is_rule,
    is_value,
    is_year,
    kind,
    kind_of_column,
    typed_columns,
)
from forebay.formats.table.joined_names import MOST_ROWS, joined_names
from forebay.formats.table.rows import Row, cells_of, has_gap_above
from forebay.formats.table.series_facts import PERIOD, facts_above_periods
from forebay.formats.table.units import announces_units, is_unit

NAMES: Kind = ("a row of the header", "rows of the header")
_PHRASE = 15  # Characters. No record has a different text of this length in place of each of its numbers
_PERIODS_NAME = r"(?i)\s*(?:time|time period|period|year|jahr|année|año)\s*"
_TAG = re.compile(r"#[a-z]\w*(?: ?\+\w+)*")
NO_VALUE = re.compile(r"(?i)\W*(?:blank|empty|missing|none|null|unknown|pending|tb[acd]|n\W?[ad]|not .*|x|error)\W*")


class _Subheader:
    """A row under the header, and what the rules ask about it."""

    def __init__(self, header: Cells, cells: Cells, below: Sequence[Cells], earlier: Sequence[Kind]) -> None:
        self.header, self.cells, self.earlier, self._below = header, cells, earlier, below

    @cached_property
    def data(self) -> Sequence[Cells]:
        """The rows below, from the first that has a value."""
        rows = [cells for cells in self._below if not is_rule(cells)]
        return list(dropwhile(lambda cells: not any(map(is_value, cells)), rows)) or rows

    @cached_property
    def typed(self) -> dict[int, str]:
        return typed_columns(self.data)

    @cached_property
    def texts(self) -> dict[int, str]:
        """The cells that are neither empty nor placeholders."""
        return {at: cell.strip() for at, cell in enumerate(self.cells) if kind(cell) != "empty"}

    @cached_property
    def strangers(self) -> dict[int, str]:
        """The words that stand above numbers or dates, and that are no way of saying that a value is missing."""
        return {
            at: text
            for at, text in self.texts.items()
            if at in self.typed and not NO_VALUE.fullmatch(text) and self.cells[at] not in column_of(self.data, at)
        }

    @cached_property
    def lone_words(self) -> list[str]:
        """The strangers that alone would turn their columns to text. `12 kg` and `<LOD` are values of a sort."""
        return [
            text
            for at, text in self.strangers.items()
            if kind(text) == "word"
            and not (text[0].isdigit() or text[0] in "<>")
            and not any(kind(cell) == "word" for cell in column_of(self.data, at))
        ]

    def has_value(self) -> bool:
        """Whether a cell is a number or a date. A year or a date above other numbers is a name."""
        return any(is_value(cell) and not self._is_a_period(at, cell) for at, cell in enumerate(self.cells))

    def _is_a_period(self, at: int, cell: str) -> bool:
        column = column_of(self._below, at)
        if kind(cell) == "date":
            return at > 0 and {kind(each) for each in column} - {"empty"} == {"number"}
        return is_year(cell) and not any(map(is_year, column))

    def has_no_identity(self) -> bool:
        """Whether nothing could say which record this is: it has a word for its number or date, or no text at all."""
        first = next((at for at in range(len(self.cells)) if any(map(str.strip, column_of(self.data, at)))), 0)
        keys = [at for at, usual in self.typed.items() if at == first or usual == "date"]
        return any(at in self.strangers for at in keys) or all(at in self.typed for at in self.texts)

    def fills_holes(self) -> int:
        """How many of its cells lie under an empty or repeated name."""
        names = [name.strip() for name in self.header]
        return sum(at >= len(names) or not names[at] or names[at] in names[max(at - 1, 0) : at] for at in self.texts)


def _completes_the_names(row: _Subheader) -> bool:
    """`Count,Share` under `2030,`: the header's first row has merged cells."""
    if not row.fills_holes() or UNITS in row.earlier or announces_units(row.cells[0]):
        return False
    hangs = 0 not in row.texts and bool(row.header[0].strip()) and all(column_of(row.data, 0)) and len(row.texts) > 1
    return len(row.strangers) > 1 or hangs or (bool(row.strangers) and row.has_no_identity() and len(row.texts) > 1)


def _repeats_the_first_name(row: _Subheader) -> bool:
    """A name that spans the header's rows is written in each of them, and the other cells differ."""
    first = row.header[0].strip()
    return bool(first) and row.cells[0].strip() == first and bool(row.strangers) and not _is_repeated(row)


def _is_repeated(row: _Subheader) -> bool:
    return list(row.cells) == list(row.header) or row.cells[0] in column_of(row.data, 0)


def _names_the_first_column(row: _Subheader) -> bool:
    """pandas writes the name of its index on a row of its own."""
    lone = list(row.texts) == list(row.strangers) == [0]
    return lone and (NAMES in row.earlier or not row.header[0].strip())


def _names_the_rows_of_a_cross_table(row: _Subheader) -> bool:
    """The header's first cell says what its columns are (`Year`), and the cell under that says what the rows are."""
    years = [name for name in row.header[1:] if PERIOD.fullmatch(name.strip())]
    return list(row.texts) == [0] and len(years) > 1 and re.fullmatch(_PERIODS_NAME, row.header[0]) is not None


def _holds_units(row: _Subheader) -> bool:
    """Most of its words above numbers are units. One letter alone may as well be a value."""
    if announces_units(row.cells[0]) and row.strangers:
        return True
    if not row.texts:  # A dash for each column of numbers that has no unit
        return not row.cells[0] and all(cell == "-" and at in row.typed for at, cell in enumerate(row.cells) if cell)
    units = [text for text in row.strangers.values() if is_unit(text)]
    if not units or len(units) * 2 <= len(row.strangers):
        return False
    others = [text for at, text in row.texts.items() if at not in row.typed]
    if others and not row.has_no_identity():
        return len(units) > 1 and all(map(is_unit, others))
    return len(row.texts) > 1 or len(units[0]) > 1 or not units[0].isalpha()


def _holds_one_unit(row: _Subheader) -> bool:
    """A unit for the whole table stands alone in the first column of figures, which may happen to have none."""
    if len(row.texts) != 1 or 0 in row.texts or not row.typed or not all(column_of(row.data, 0)):
        return False
    ((at, text),) = row.texts.items()
    lone = is_unit(text) or (len(row.typed) > 2 and at in row.strangers and not text[0].isdigit())
    return len(text) > 1 and lone and not any(kind(cell) == "word" for cell in column_of(row.data, at))


def _holds_only_units(row: _Subheader) -> bool:
    """Units above columns of any kind, in a row without the date that every record has."""
    is_undated = row.typed.get(0) == "date" and 0 not in row.texts and all(column_of(row.data, 0))
    return is_undated and bool(row.texts) and all(len(text) > 1 and is_unit(text) for text in row.texts.values())


def _has_units_for_some_columns(row: _Subheader) -> bool:
    """Where spaces part the cells, a column without a unit leaves no trace in the row of units."""
    is_short = 1 < len(row.cells) < len(row.header) - 1 and all(len(cell) > 1 and is_unit(cell) for cell in row.cells)
    return is_short and bool(row.data) and len(row.data[0]) == len(row.header) and len(row.typed) >= len(row.cells)


def _goes_on_under_units(row: _Subheader) -> bool:
    """Loggers add a row that says how each column was sampled."""
    return (
        UNITS in row.earlier and bool(row.strangers) and (row.has_no_identity() or len(set(row.strangers.values())) > 2)
    )


def _describes_the_columns(row: _Subheader) -> bool:
    """Survey tools repeat each question under its short name, and may add a row of codes. A census does likewise."""
    wordy = DESCRIPTIONS in row.earlier or (is_caption(row.cells) and not is_caption(row.header))
    phrases = {text for text in row.strangers.values() if len(text) >= _PHRASE}
    return (wordy and len(row.strangers) > 1 and row.has_no_identity()) or len(phrases) == len(row.typed) > 1


def _states_conditions(row: _Subheader) -> bool:
    """`24.8 °C` above each column of bare numbers, in a row without the first cell that every record has."""
    hangs = 0 not in row.texts and all(map(str.strip, column_of(row.data, 0)))
    measured = all(text[0].isdigit() and is_unit(text.lstrip("0123456789.,")) for text in row.texts.values())
    return hangs and measured and len(row.strangers) == len(row.typed) > 1


def _names_the_columns_again(row: _Subheader) -> bool:
    """No record has words in place of all its numbers and of its date."""
    return len(row.strangers) == len(row.typed) > 2 and row.has_no_identity()


def _finishes_long_names(row: _Subheader) -> bool:
    """`cells` under `Total`, and `(%)` under `Viability`: words and units, without the first cell of every record."""
    hangs = 0 not in row.texts and all(map(str.strip, column_of(row.data, 0)))
    return hangs and _spoils_several_columns(row) and len({text for text in row.lone_words if is_unit(text)}) > 1


def _adds_to_the_names_of_figures(row: _Subheader) -> bool:
    """`Inwards Qty` under `Debit Amount`: words above figures, and none of the cells that say which record it is."""
    keys = [at for at in range(len(row.cells)) if row.typed.get(at) != "number" and all(column_of(row.data, at))]
    figures = all(at in row.strangers or not any(column_of(row.data, at)) for at in row.texts)
    hangs = 0 in keys and len(keys) > 1 and len(row.data) > 2
    return hangs and figures and bool(row.lone_words) and len(set(row.texts.values())) > 1


def _has_words_and_no_date(row: _Subheader) -> bool:
    """Different words without any figure, and without the date with which every record starts."""
    is_undated = row.typed.get(0) == "date" and 0 not in row.texts and all(column_of(row.data, 0))
    return is_undated and len(row.typed) > 1 and len(row.data) > 2 and len(set(row.texts.values())) > 1


def _has_words_and_no_key(row: _Subheader) -> bool:
    """Words that alone would turn figures to text, without the number or date with which every record starts."""
    lacks_key = 0 in row.typed and 0 not in row.texts and all(map(str.strip, column_of(row.data, 0)))
    return lacks_key and len(row.data) > 2 and len(row.typed) > 2 and bool(row.lone_words)


def _has_tags(row: _Subheader) -> bool:
    """Humanitarian data tags its columns in a row of its own: `#adm1+name`."""
    return bool(row.strangers) and len(row.texts) > 1 and all(_TAG.fullmatch(text) for text in row.texts.values())


def _numbers_the_columns(row: _Subheader) -> bool:
    """`1,2,3,4` or `A,B,(1),(2)`, as forms and statistics offices have, unless a record could be so."""
    cells = [cell.strip().strip("()") for cell in row.cells]
    letters = sum(1 for _ in takewhile(lambda cell: len(cell) == 1 and cell.isupper(), cells))
    if cells[letters:] != [str(number) for number in range(1, len(cells) - letters + 1)] or len(cells) - letters < 2:
        return False
    columns = [column_of(row.data, at) for at in range(len(cells))]
    over_text = any(all(len(cell) > 2 and kind(cell) in ("word", "date") for cell in column) for column in columns)
    return over_text and len(row.data) > 2 and len(cells) > (3 if letters else 2)


def _spoils_several_columns(row: _Subheader) -> bool:
    """A record whose values are missing says so with the same word throughout, or has values for the most part."""
    values = sum(map(is_value, row.cells))
    if sum(kind(cell) == "word" for cell in row.cells) <= values:  # Spares most tables a look at their columns.
        return False
    words, different = len(row.lone_words), len(set(row.lone_words))
    if len(row.data) < 2 or words <= values:
        return False
    return different > 2 or (different == 2 and words * 2 > len(row.typed))


def _states_a_fact(row: _Subheader) -> bool:
    """Under their units, time series list `Frequency`, `Series Start` and so on in the unnamed column of dates."""
    listed = UNITS in row.earlier and not row.header[0].strip() and kind(row.cells[0]) == "word"
    return listed and kind_of_column(column_of(row.data[-ROWS_COMPARED // 2 :], 0)) == "date"


def _is_in_doubt(row: _Subheader) -> bool:
    if not row.typed:
        return row.fills_holes() > 1 and are_names(row.cells) and filled(row.header) * 2 <= len(row.cells)
    distinct = len(set(row.strangers.values())) == len(row.strangers)
    return len(row.strangers) == len(row.typed) > 1 and (row.has_no_identity() or distinct)


_RULES: tuple[tuple[Callable[[_Subheader], bool], Kind], ...] = (
    (_completes_the_names, NAMES),
    (_repeats_the_first_name, NAMES),
    (_names_the_first_column, NAMES),
    (_names_the_rows_of_a_cross_table, NAMES),
    (_holds_units, UNITS),
    (_holds_one_unit, UNITS),
    (_holds_only_units, UNITS),
    (_goes_on_under_units, UNITS),
    (_describes_the_columns, DESCRIPTIONS),
    (_states_conditions, DESCRIPTIONS),
    (_names_the_columns_again, NAMES),
    (_finishes_long_names, NAMES),
    (_adds_to_the_names_of_figures, DESCRIPTIONS),
    (_has_words_and_no_date, DESCRIPTIONS),
    (_has_words_and_no_key, DESCRIPTIONS),
    (_has_tags, DESCRIPTIONS),
)


def kinds_under(rows: Sequence[Row]) -> list[Kind]:
    """What each row is, from the second up to the data. The first row is the header's."""
    if facts := facts_above_periods(cells_of(rows[1:])):
        return [DESCRIPTIONS] * facts
    kinds: list[Kind] = []
    header = rows[0].cells
    for at, row in enumerate(rows[1 : MOST_ROWS + 1], 1):
        if is_bare_comment(row.cells) and header[0].startswith("#"):
            kinds.append(BLANK)
            continue
        underlines = row.cells == ["-" * len(name) for name in header] and len(row.cells[0]) > 1
        if underlines or (is_rule(row.cells) and not _are_dashes_usual(rows[at:])):
            kinds.append(RULE)
            continue
        under = _Subheader(header, row.cells, _up_to_a_gap(rows[at + 1 : at + MOST_ROWS + ROWS_COMPARED]), kinds)
        if not kinds and _has_units_for_some_columns(under):
            kinds.append(UNITS)
            continue
        fits = 1 < len(header) <= len(row.cells) or abs(len(header) - len(row.cells)) == 1
        if not fits or len(header) < 2 or RULE in kinds or at + 1 == len(rows):
            break
        if _states_a_fact(under) or _numbers_the_columns(under):
            kinds.append(DESCRIPTIONS)
            continue
        has_value = under.has_value()
        found = None if has_value else next((what for rule, what in _RULES if rule(under)), None)
        if found is None and all(len(cells) + 1 < len(row.cells) for cells in under.data[-ROWS_COMPARED // 3 :]):
            break  # The rows below belong to another table, or are bad.
        if found is None and (_spoils_several_columns(under) or (not has_value and _is_in_doubt(under))):
            raise _data_or_header(rows, at)
        if found is None:
            break
        kinds.append(found)
        header = joined_names([header, row.cells]) if found == NAMES else header
    return kinds


def _data_or_header(rows: Sequence[Row], at: int) -> BadFile:
    """The setting loads all that follows, so it must reach past any further rows without figures."""
    further = (each for each in range(at + 1, min(len(rows), MOST_ROWS)) if any(map(is_value, rows[each].cells)))
    remedy = f"Set format.header_rows: {next(further, at + 1)} if it is part of the header, or {at} if it is data."
    return BadFile("This row may be data, or a further row of the header.", rows[at].line, remedy=remedy)


def _up_to_a_gap(rows: Sequence[Row]) -> list[list[str]]:
    """The notes under a short table say nothing about its columns."""
    gaps = (at for at in range(3, len(rows)) if has_gap_above(rows, at) and any(map(is_value, rows[at - 1].cells)))
    return cells_of(rows[: next(gaps, None)])


def _are_dashes_usual(rows: Sequence[Row]) -> bool:
    """Whether `---` is this table's placeholder, as a row that mixes it with values shows."""
    others = (row.cells for row in rows[1:] if not is_rule(row.cells))
    return set(rows[0].cells) == {"---"} and any("---" in cells for cells in others)

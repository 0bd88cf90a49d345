"""What follows a table's last row: a shell's count of the rows, ruled lines, and notes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from forebay.errors import BadFile
from forebay.formats.table.cells import (
    ROWS_COMPARED,
    are_names,
    column_of,
    extent,
    filled,
    is_rule,
    is_value,
    kind,
    kind_of_column,
    typed_columns,
)
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.note_words import FAILURE, LONGEST, PAGE_NUMBER, SUMMARY, is_note, stated_count
from forebay.formats.table.rows import Row, cells_of, lines_between

_MANY_RECORDS = 10  # Fewer names may all be single words by chance
_SENTENCE = 24  # Characters


class _PossibleEnd:
    """A row that may be the first below the table, and what the rules ask about it."""

    def __init__(self, row: Row, above: Sequence[Row], below: Sequence[Row], width: int) -> None:
        self.row, self.above, self.below, self.width = row, above, below, width
        self.text = next((cell for cell in row.cells if cell.strip()), "")[:LONGEST].strip()

    @cached_property
    def set_off(self) -> bool:
        """Whether a blank row or a total lies right above it. Blank rows throughout say nothing."""
        if not self.above:
            return False
        spaced = len(self.above) > 2 and all(map(lines_between, self.above[-3:-1], self.above[-2:]))
        total = any(label_of(cell) in (Label.SURE, Label.BARE) for cell in self.above[-1].cells[:3])
        return total or (lines_between(self.above[-1], self.row) > 0 and not spaced)

    @cached_property
    def lacks_key(self) -> bool:
        """Whether it starts with words where the table has numbers, dates or codes, so that it is no cut-off row."""
        usual = kind_of_column(self.first_cells)
        return usual is not None and kind(self.row.cells[0]) == "word" and not self.text[0].isdigit()

    @cached_property
    def lacks_digits(self) -> bool:
        """Whether all keys above have digits, as periods such as `2031Q1` do, and its text has none."""
        has_digits = [any(map(str.isdigit, cell)) for cell in (*self.first_cells, self.text)]
        return len(has_digits) > 3 and all(has_digits[:-1]) and not has_digits[-1]

    @cached_property
    def has_words_for_figures(self) -> bool:
        typed = typed_columns(cells_of(self.above))
        return any(at in typed and kind(cell) == "word" for at, cell in enumerate(self.row.cells) if at)

    @cached_property
    def first_cells(self) -> list[str]:
        """Those of the rows above, but for the headings of sections."""
        return [row.cells[0] for row in self.above if self.width > 1 and not _is_one_text(row)]

    @cached_property
    def words(self) -> list[str]:
        return " ".join(self.row.cells)[:LONGEST].split()

    @cached_property
    def is_longer(self) -> bool:
        """Whether it has more words than any cell of the first column."""
        return all(len(cell[:LONGEST].split()) < len(self.words) for cell in self.first_cells)

    @cached_property
    def is_lone(self) -> bool:
        """Whether it is one piece of text, as no row above is. Prose may have been split at its commas."""
        return _is_one_text(self.row) and not any(_is_one_text(row) for row in self.above)


def _is_a_count(ending: _PossibleEnd) -> bool:
    return stated_count(ending.row.cells) is not None


def _is_a_ruled_line(ending: _PossibleEnd) -> bool:
    return ending.width > 1 and is_rule(ending.row.cells)


def _calls_itself_a_note(ending: _PossibleEnd) -> bool:
    """`Source: Statistics Office`, or `Source:` and its text in the next cell."""
    if not is_note(ending.text) or any(is_note(row.cells[0]) for row in ending.above):
        return False
    if ending.width == 1:
        return ending.set_off and ":" in ending.text
    is_no_key = ending.lacks_key or ending.lacks_digits
    if ending.text.replace(" ", "").isalpha() and not ending.set_off and not is_no_key:
        return False  # `Notes` alone may as well be a row's name
    is_a_label = (ending.set_off and ending.text.endswith(":")) or (is_no_key and ending.has_words_for_figures)
    return _is_one_text(ending.row) or (is_a_label and filled(ending.row.cells) < 3)


def _is_text_under_keys(ending: _PossibleEnd) -> bool:
    """Words under a column of dates or numbers, with nothing beside them."""
    # A word or two, such as `EOF`, may be a key in a column that has others like it, or beside just one more column.
    keys_agree = len(ending.first_cells) > 2 and all(map(is_value, ending.first_cells)) and ending.width > 2
    is_no_key = len(ending.words) > 3 or keys_agree
    apart = ending.set_off or (len(ending.row.cells) == ending.width and is_no_key and ending.is_lone)
    return ending.lacks_key and _is_one_text(ending.row) and ending.width > 1 and apart


def _is_a_remark_under_keys(ending: _PossibleEnd) -> bool:
    """`Showing top 500 results`, under full records whose first cells have no space. A cut-off row has none either."""
    if len(ending.first_cells) < 3 or not ending.is_lone or any(" " in cell.strip() for cell in ending.first_cells):
        return False
    if ending.lacks_key and ending.text.endswith((".", "。")) and (len(ending.words) > 3 or "。" in ending.text):
        return True
    are_full = len(ending.row.cells) == ending.width and all(filled(row.cells) > 2 for row in ending.above)
    return are_full and len(ending.above) >= _MANY_RECORDS and len(ending.words) > 2 and _is_prose(ending.text)


def _is_prose_set_off(ending: _PossibleEnd) -> bool:
    """A sentence or `Key: value`, unlike anything in the first column."""
    if not ending.set_off or not _is_one_text(ending.row) or not ending.first_cells:
        return False
    firsts = ending.first_cells
    keyed = re.search(r":( |$)|：", ending.text) and not any(": " in cell for cell in firsts)
    prose = _is_prose(" ".join(ending.words)) and not any(map(_is_prose, firsts))
    sentence = len(ending.words) > 4 and ending.words[-1].endswith((".", "!"))
    return bool(keyed) or ending.text.startswith(("# ", "*")) or (ending.is_longer and (prose or sentence))


def _is_long_text_set_off(ending: _PossibleEnd) -> bool:
    """Some scripts have no spaces, so only its length shows a sentence under the short keys of rows with figures."""
    if not ending.set_off or not ending.is_lone or len(ending.first_cells) < 3 or kind(ending.text) != "word":
        return False
    is_long = len(ending.text) >= max(_SENTENCE, 3 * max(map(len, ending.first_cells)))
    return is_long and all(any(map(is_value, row.cells)) for row in ending.above)


def _is_a_paragraph(ending: _PossibleEnd) -> bool:
    """A long sentence needs no gap above it. With all its empty cells or its full stop, it was not cut off."""
    if not ending.first_cells or len(ending.words) < 7 or not _is_one_text(ending.row) or not _is_prose(ending.text):
        return False
    whole = len(ending.row.cells) == ending.width or ending.words[-1].endswith(".")
    return whole and all(len(cell[:LONGEST].split()) * 2 < len(ending.words) for cell in ending.first_cells)


def _are_remarks_on_columns(ending: _PossibleEnd) -> bool:
    """Prose under columns of numbers, in a row that lacks the first cell which every other row has."""
    remarks = {at: cell for at, cell in enumerate(ending.row.cells) if cell.strip()}
    if 0 in remarks or not any(map(_is_prose, remarks.values())) or not all(map(str.strip, ending.first_cells)):
        return False
    return remarks.keys() <= typed_columns(cells_of(ending.above)).keys()


def _is_a_setting(ending: _PossibleEnd) -> bool:
    """`Key: value` in one cell needs no gap above it. With all its empty cells, it was not cut off."""
    keyed = re.search(r"\w: \S", ending.text) and not any(": " in cell for cell in ending.first_cells)
    lone = ending.is_lone and len(ending.first_cells) > 2 and len(ending.row.cells) == ending.width
    return bool(keyed) and lone and (ending.lacks_key or sum(map(_is_one_text, ending.below)) > 1)


def _heads_a_legend(ending: _PossibleEnd) -> bool:
    """A heading over marks and their meanings, which stand where the table has figures: `e,estimated`."""
    if not ending.set_off or not _is_one_text(ending.row) or not ending.below:
        return False
    entry = ending.below[0].cells
    is_entry = extent(entry) == filled(entry) == 2 and len(entry[0].strip()) < 4 and kind(entry[1]) == "word"
    return is_entry and 1 in typed_columns(cells_of(ending.above))


def _is_a_legend(ending: _PossibleEnd) -> bool:
    """A sign and its meaning, set off: `..,not available`."""
    return ending.set_off and _is_a_sign_with_words(ending.row) and ending.width > 2


def _is_a_sign_with_words(row: Row) -> bool:
    is_sign = 0 < len(row.cells[0].strip()) < 4 and not any(map(str.isalnum, row.cells[0]))
    return is_sign and extent(row.cells) == 2 and kind(row.cells[1]) == "word"


def _goes_on(ending: _PossibleEnd, below: Sequence[Row]) -> bool:
    """Under `*,denotes a forecast`, other signs are the rest of the legend, even in a table of words."""
    explains = _is_a_legend(ending) and re.match(r"(?i)\s*(?:denotes|indicates|means) ", ending.row.cells[1])
    others = (row for row in below if not (explains and _is_a_sign_with_words(row)))
    return any(_is_data(row, ending.above, ending.width) for row in others)


def _is_a_stamp(ending: _PossibleEnd) -> bool:
    """The time of printing or a link, alone and set off under names, or anything beside a page number."""
    is_other = kind(ending.text) in ("date", "address") and all(kind(cell) == "word" for cell in ending.first_cells)
    is_alone = ending.is_lone and len(ending.first_cells) > 2
    return ending.set_off and ((is_alone and is_other) or _has_a_page_number(ending.row))


def _has_a_page_number(row: Row) -> bool:
    return filled(row.cells) < 4 and any(re.match(PAGE_NUMBER, cell, re.IGNORECASE) for cell in row.cells)


def _has_labels_in_its_cells(ending: _PossibleEnd) -> bool:
    """`Sum: 40.00` or `Approved by: Ann` under a column of figures, and nothing else in the row."""
    cells = {at: cell for at, cell in enumerate(ending.row.cells) if cell.strip()}
    if not all(re.match(r"[^\W\d][^\d:=]{1,30}[:=] ", cell) for cell in cells.values()):
        return False
    return bool(cells.keys() & typed_columns(cells_of(ending.above)).keys() - {0}) and len(ending.above) > 1


def _is_prose(cell: str) -> bool:
    return sum(word.islower() for word in cell[:LONGEST].split()) > 1


def _is_a_summary(ending: _PossibleEnd) -> bool:
    """`Closing balance` and a figure, set off under a column of dates."""
    brief = filled(ending.row.cells) < ending.width or ending.text.endswith(":")
    apart = ending.set_off or ending.text.lower().startswith("number of ")
    return brief and SUMMARY.fullmatch(ending.text) is not None and apart and ending.lacks_key


_FIRST_NOTE: tuple[Callable[[_PossibleEnd], bool], ...] = (
    _is_a_count,
    _is_a_ruled_line,
    _calls_itself_a_note,
    _is_text_under_keys,
    _is_a_remark_under_keys,
    _is_prose_set_off,
    _is_long_text_set_off,
    _is_a_paragraph,
    _are_remarks_on_columns,
    _is_a_summary,
    _is_a_setting,
    _heads_a_legend,
    _is_a_legend,
    _is_a_stamp,
    _has_labels_in_its_cells,
)


def first_note(rows: Sequence[Row], width: int, names: Sequence[str]) -> int:
    """Where the notes start among a file's last rows and rejects, or their number if there are none."""
    start = len(rows)
    while start and may_be_a_note(rows[start - 1], width):
        start -= 1
    data = [row for row in rows[:start] if len(row.cells) >= width][-ROWS_COMPARED:]
    paragraph = None  # Where lines of text began after a gap. A note among them makes notes of them all
    for at in range(start, len(rows)):
        ending = _PossibleEnd(rows[at], data, rows[at + 1 : at + 1 + ROWS_COMPARED], width)
        if any(rule(ending) for rule in _FIRST_NOTE) and not _goes_on(ending, rows[at + 1 :]):
            _refuse_a_failure(rows[at:])
            _refuse_a_table(rows[at:], names)
            return at if paragraph is None or (ending.set_off and paragraph == at - 1) else paragraph
        if not _is_one_text(ending.row) or (len(ending.words) < 2 and len(ending.row.cells) >= width):
            paragraph = None
        elif ending.set_off and paragraph is None:
            paragraph = at
        if at == len(rows) - 1 and ending.set_off and ending.is_lone and len(rows[at].cells) == width > 1:
            _refuse_a_doubt(ending)
        data = [*data[1 - ROWS_COMPARED :], rows[at]]
    return len(rows)


def may_be_a_note(row: Row, width: int) -> bool:
    """A note has no number or date, or little beside one."""
    cells = row.cells
    if width == 1 or _is_one_text(row) or is_rule(cells) or stated_count(cells) is not None:
        return True
    kinds = list(map(kind, cells))
    summary = kinds.count("number") < 2 and SUMMARY.fullmatch(cells[0][:LONGEST]) is not None
    return summary or not {"number", "date"} & set(kinds) or _is_numbered(row) or _has_a_page_number(row)


def _is_numbered(row: Row) -> bool:
    """Whether it is a footnote's number or a correction's date, and a sentence."""
    if filled(row.cells) != 2:
        return False
    if len(row.cells[0]) > 2:
        is_sentence = len(row.cells) == 2 and row.cells[1].count(" ") > 8 and row.cells[1].endswith(".")
        return is_sentence and kind(row.cells[0]) == "date"
    words = row.cells[1].split(None, 7)
    return len(words) > 6 or (len(words) > 1 and row.cells[1].rstrip('" ').endswith("."))


def _is_data(row: Row, above: Sequence[Row], width: int) -> bool:
    """Whether a row that follows a note shows that the table goes on."""
    if is_rule(row.cells) or is_note(row.cells[0]) or _is_numbered(row) or not above:
        return False
    if _is_one_text(row):
        usual = kind_of_column(column_of(cells_of(above), 0))
        return width == 1 or (usual is not None and kind(row.cells[0]) == usual)
    has_values = any(is_value(cell) for each in above for cell in each.cells)
    return not has_values and len(row.cells) == width and not row.cells[0].rstrip().endswith(":")


def _is_one_text(row: Row) -> bool:
    rest = [cell for cell in row.cells[1:] if cell.strip()]
    prose = bool(rest) and " " in row.cells[0].strip() and all(re.match(r" \S", cell) for cell in rest)
    return prose or (not rest if row.cells[0].strip() else len(rest) == 1 and len(rest[0].split(None, 5)) > 4)


def _refuse_a_failure(notes: Sequence[Row]) -> None:
    for row in notes:
        if FAILURE.match(row.cells[0][:LONGEST]):
            cause = "The table is followed by an error message, so rows may be missing."
            raise BadFile(cause, row.line, remedy="Have it sent again. If it is whole, set format.skip_footer.")


def _refuse_a_table(notes: Sequence[Row], names: Sequence[str]) -> None:
    """A legend has two columns, or explains the table's `names`. Other wide rows are a table of their own."""
    explained = set(map(_letters_of, names)) - {""}
    notes = [row for row in notes if _letters_of(row.cells[0]) not in explained]
    wide = [row for row in notes if filled(row.cells) > 2 and are_names(row.cells[:3]) and not _is_one_text(row)]
    if len(wide) > 2:
        cause = "Another table seems to start here, below the notes, and a file can hold only one."
        raise BadFile(cause, wide[0].line, remedy="Set format.skip_footer to leave it out.")


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:LONGEST]).casefold()


def _refuse_a_doubt(ending: _PossibleEnd) -> None:
    if (ending.is_longer or ending.lacks_digits) and kind(ending.text) == "word" and len(ending.above) > 1:
        raise BadFile(
            "This row is set off from the table and has one cell filled, so it may be a note or data.",
            ending.row.line,
            remedy="Set format.skip_footer to 1 if it is a note, or to 0 if it is data.",
        )

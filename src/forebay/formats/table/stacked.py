"""Notice a second table under, beside or above the first, whose rows would otherwise be mixed with it or be lost."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import flags, spans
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
from forebay.formats.table.header import USUAL_NAMES, has_usual_name, is_plain_word, usual_names
from forebay.formats.table.labels import Label, label_of
from forebay.formats.table.rows import Row, cells_of, lines_between, rows_at, rows_of
from forebay.formats.table.subheaders import NO_VALUE
from forebay.model import Batch

_GAPS = 10  # In each batch. A file with more has them for another reason
_ROWS_AT_TOP = 8
_COLUMNS_TRIED = 8
_ROWS_OF_A_TABLE = 10
_USUAL_NAMES = pa.array([spell(name) for name in USUAL_NAMES for spell in (str.lower, str.title, str.upper)])
_TITLE_WITH_UNIT = re.compile(r"([^\[]+\[)[^\]]+\]")
_NUMBERED_TITLE = re.compile(r"(?i)\s*(?:table|tabelle|tableau|tabla|tabela|tabella|tabel) [a-z]?\d")


class SeveralTables(BadFile):
    """The cells make more than one table."""


def refuse_a_second_table(batch: Batch, at_top: bool) -> None:
    """Looks under each blank row, past a title or two, at the first rows of the file, and at words among numbers."""
    count = batch.data.num_rows
    if batch.rejects:
        _refuse_a_table_of_another_width(batch)
    if count < 3 or batch.data.num_columns < 2:
        return
    gaps = (np.flatnonzero(np.diff(batch.lines.to_numpy()) > 1) + 1)[:_GAPS].tolist()
    places = {gap + step: gap for gap in gaps for step in range(3)}
    wordy = _words_among_numbers(batch)
    named = rows_of_usual_names(batch.data) if wordy is None and at_top else []
    suspects = {*places, *range(1, _ROWS_AT_TOP * at_top), *(wordy or ()), *named}
    positions = sorted(at for at in suspects if 0 < at < count - 1)
    for at, row in zip(positions, rows_at(batch, np.array(positions, np.intp)), strict=True):
        names = [cell for cell in row.cells if cell.strip()]
        titled = len(names) == 1 and at in gaps and _NUMBERED_TITLE.match(names[0]) is not None
        if not titled and (len(names) < 2 or not are_names(names)):
            continue
        apart = at in places and lines_between(*rows_of(batch, places[at] - 1, places[at] + 1)) > 0
        below = rows_of(batch, at + 1, at + 1 + ROWS_COMPARED)
        if (titled and typed_columns(cells_of(below))) or _is_a_header(row.cells, below, apart):
            raise another_table(row)
        if at in named and _heads_words_directly(row.cells, rows_of(batch, at - ROWS_COMPARED, at), below):
            raise another_table(row)
        if apart and _heads_words(row.cells, rows_of(batch, places[at] - ROWS_COMPARED, places[at]), below):
            raise another_table(row)
    if gaps and count - gaps[-1] <= ROWS_COMPARED:
        _refuse_a_summary(rows_of(batch, gaps[-1] - ROWS_COMPARED, gaps[-1]), rows_of(batch, gaps[-1], count))


def _refuse_a_table_of_another_width(batch: Batch) -> None:
    """Its rows are all bad, and the advice to pad them would mix the two tables."""
    rejects = [Row(each.line, list(each.cells or ())) for each in batch.rejects[:ROWS_COMPARED]]
    for number, header in enumerate(rejects):
        at, names = int(np.searchsorted(batch.lines.to_numpy(), header.line)), header.cells[: extent(header.cells)]
        if not at or len(names) < 2 or not are_names(names):
            continue
        below = rejects[number + 1 :]
        misfits = (at for at, row in enumerate(below) if not extent(row.cells) <= len(names) <= len(row.cells))
        below = [Row(row.line, row.cells[: len(names)]) for row in below[: next(misfits, None)]]
        if lines_between(rows_of(batch, at - 1, at)[0], header) and _is_a_header(names, below, apart=True):
            raise another_table(header)


def _refuse_a_summary(above: list[Row], below: list[Row]) -> None:
    """Figures with words where the table has its dates or numbers, set off at its end. Totals are checked later."""
    keys = {kind(row.cells[0]) for row in above}
    if len(above) < 3 or len(keys) > 1 or keys & {"word", "empty"} or not lines_between(above[-1], below[0]):
        return
    figures = [row for row in below if any(map(is_value, row.cells))]
    totals = any(label_of(cell) not in (None, Label.STATISTIC) for row in figures[:1] for cell in row.cells)
    if len(figures) > 1 and not totals and all(is_plain_word(row.cells[0]) for row in below):
        cause = "These rows are set off from the table and seem to sum it up, so they may be no data."
        remedy = "Set format.skip_footer to leave them out, or format.header_rows to load them."
        raise BadFile(cause, below[0].line, remedy=remedy)


def _words_among_numbers(batch: Batch) -> list[int] | None:
    """The first rows that have a word in a column which opens with a number, or None if no column does.

    One column is enough to find a header.
    """
    for at in range(min(batch.data.num_columns, _COLUMNS_TRIED)):
        cells = batch.data.column(at)
        if kind(cells[0].as_py() or "") == "number":
            if spans(cells)[0].max(initial=0) < ord("A"):
                return []
            words = flags(pc.match_substring_regex(cells, r"^\pL{2}").fill_null(False))
            return list(np.flatnonzero(words)[:_GAPS].tolist())
    return None


def rows_of_usual_names(data: pa.RecordBatch) -> list[int]:
    """The first rows that start with a word such as `Name`, which is all that marks a header in a table of words."""
    return list(np.flatnonzero(flags(pc.is_in(data.column(0), _USUAL_NAMES)))[:_GAPS].tolist())


def _heads_words_directly(names: list[str], above: list[Row], below: list[Row]) -> bool:
    """With no gap above it, it takes two usual names that no row around them has."""
    others = [*cells_of(above)[-ROWS_COMPARED // 2 :], *cells_of(below)]
    return len(usual_names(names, others)) > 1 and len(above) > 1


def _is_a_header(names: list[str], below: list[Row], apart: bool) -> bool:
    typed = typed_columns(cells_of(below))
    named = [at for at in typed if names[at].strip()]
    if not named or any(row.cells[at] == names[at] for row in below for at in named):
        return False
    if len(named) < len(typed):  # Further down, a third table may have more columns.
        return apart and len(named) > 1 and all(not below[0].cells[at].strip() for at in typed if at not in named)
    plain = len(below) > 1 and not any(NO_VALUE.fullmatch(names[at]) for at in typed)
    return apart or (plain and len(typed) > (1 if 0 in typed else 2))


def _heads_words(names: list[str], above: list[Row], below: list[Row]) -> bool:
    """Whether a row under a gap opens a table without figures, in which no column can set a header apart."""
    if len(below) < 2 or not all(is_plain_word(name) for name in names if name.strip()):
        return False
    rest = cells_of(below)
    if any(is_value(cell) for cells in rest for cell in cells):
        return False
    typed = [at for at in typed_columns(cells_of(above)) if names[at].strip() and not NO_VALUE.fullmatch(names[at])]
    if any(len({cells[at] for cells in rest if kind(cells[at]) == "word"}) > 1 for at in typed):
        return True
    return has_usual_name(names, [*cells_of(above)[-ROWS_COMPARED // 2 :], *rest])


def refuse_tables_side_by_side(header: Row, rows: Sequence[Row], starts: Sequence[int]) -> None:
    """`starts` are the positions of the columns that have an empty column on their left."""
    sides = [range(*ends) for ends in pairwise([0, *starts, len(header.cells)])]
    for left, right in pairwise(sides):
        names = [{header.cells[at].strip() for at in side} - {""} for side in (left, right)]
        if min(map(len, names)) < 2 or kind_of_column(column_of(cells_of(rows), right[0])) == "number":
            continue  # Reports part their groups of figures in this way.
        lengths = [_length(rows, side) for side in (left, right)]
        if all(lengths) and (names[0] & names[1] or lengths[0] != lengths[1]):
            name = next(header.cells[at].strip() for at in right if header.cells[at].strip())
            raise SeveralTables(
                f'Another table seems to stand beside the first, with the column "{name}".',
                header.line,
                remedy="Have each sent on its own. If they are one table, set format.header_rows.",
            )


def _length(rows: Sequence[Row], side: range) -> int:
    """How many rows these columns have, or 0 if there are holes among them, as remarks on some rows would leave."""
    full = [filled(row.cells[side.start : side.stop]) > 1 for row in rows]
    length = max((at + 1 for at, is_full in enumerate(full) if is_full), default=0)
    return length if length > 1 and sum(full) * 5 >= length * 4 else 0


def refuse_a_table_of_another_width_below(rows: Sequence[Row], widths: range) -> None:
    """`rows` follow the header, which allows `widths`. If they end in a long run of another, the top was metadata."""
    if len(rows) <= _ROWS_OF_A_TABLE or (width := len(rows[-1].cells)) in widths or width < 2:
        return
    start = next((at for at in range(len(rows), 0, -1) if len(rows[at - 1].cells) != width), 0)
    if not start or len(rows) - start < _ROWS_OF_A_TABLE:
        return
    typed = typed_columns(cells_of(rows[start + 1 :]))
    for row in rows[start - 1 : start + 1]:
        if extent(row.cells) == width and are_names(row.cells[:width]) and len(typed) > 1:
            raise another_table(row)
    if 0 in typed and all(kind(row.cells[0]) == "word" for row in rows[:start]):
        raise another_table(rows[start])


def refuse_a_block_with_other_names(header: Sequence[Row], rows: Sequence[Row]) -> None:
    """Under a ruled line, a row starts as the header does, and goes on with other names."""
    for above, row in pairwise(rows):
        is_other = row.cells[0] == header[0].cells[0] and all(row.cells != each.cells for each in header)
        if is_other and len(row.cells) > 2 and is_rule(above.cells) and are_names(row.cells):
            raise another_table(row)


def refuse_a_table_above(rows: Sequence[Row], header: int) -> None:
    """Metadata may be a short table or a list of pairs. Rows by date, or many wider rows, are data."""
    for at, row in enumerate(rows[:header]):
        names = row.cells[: extent(row.cells)]
        if len(names) < 2 or not are_names(names):
            continue
        alike = takewhile(lambda each: any(map(is_value, each.cells)), rows[at + 1 : header])
        body = [each.cells for each in alike if extent(each.cells) <= len(names) <= len(each.cells)]
        typed = typed_columns(body)
        many = len(body) >= _ROWS_OF_A_TABLE and len(typed) > 1 and len(names) > 2
        if many or (len(body) > 2 and typed.get(0) == "date"):
            raise another_table(rows[header])


def refuse_a_title_in_another_unit(batch: Batch, titles: Sequence[Row]) -> None:
    """`Flow [l/s]` opens another table than `Flow [m3/h]`, even if the same header follows it."""
    for title in titles:
        if not (stem := _TITLE_WITH_UNIT.fullmatch(own := title.cells[0].strip())):
            continue
        alike = np.flatnonzero(flags(pc.starts_with(batch.data.column(0), stem[1]).fill_null(False)))
        rejects = (Row(each.line, list(each.cells)) for each in batch.rejects if each.cells)
        for row in [*rows_at(batch, alike[:_GAPS]), *rejects]:
            if filled(row.cells) == 1 and row.cells[0].startswith(stem[1]) and row.cells[0].strip() != own:
                cause = "Another table starts here, in another unit, and a file can hold only one."
                remedy = "Set format.skip_footer to load the first, or format.skip_rows to the lines above its header."
                raise SeveralTables(cause, row.line, remedy=remedy)


def refuse_a_title_above_the_header(batch: Batch, headers: Sequence[int]) -> None:
    """`headers` are lines that repeat the header. Under a gap and a title of its own, one opens another table."""
    for title in (each for each in batch.rejects if each.line + 1 in headers):
        cells, at = title.cells or (), int(np.searchsorted(batch.lines.to_numpy(), title.line))
        is_a_title = len(cells) == 1 and kind(cells[0]) == "word"
        if is_a_title and at and lines_between(rows_of(batch, at - 1, at)[0], Row(title.line, [])):
            raise SeveralTables(
                "Another table starts here, with a title of its own, and a file can hold only one.",
                title.line,
                remedy=f"Set format.skip_rows: {title.line} to load that one, or format.skip_footer to load the first.",
            )


def another_table(start: Row, footers: tuple[int, int] | None = None) -> BadFile:
    """`footers` are the numbers of lines below the first table and below this one, if they are known."""
    first = f": {footers[0]}" if footers else ""
    own = f" and format.skip_footer: {footers[1]}" if footers and footers[1] else ""
    return SeveralTables(
        "Another table seems to start here, and a file can hold only one.",
        start.line,
        remedy=f"Set format.skip_rows: {start.line - 1}{own} to load that one, "
        f"or format.skip_footer{first} to load the first. If this row is data, set format.header_rows.",
    )

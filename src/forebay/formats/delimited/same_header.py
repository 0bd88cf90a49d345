"""Many small files with the same header line, parsed as one buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.arrays.buffers import flags
from forebay.formats.delimited.fast import read_fast
from forebay.formats.delimited.layout import RowLayout
from forebay.formats.table.aggregates import aggregate_line, rows_that_hold_half
from forebay.formats.table.balance_labels import columns_with_balances, rows_with_balances
from forebay.formats.table.cells import VALUE
from forebay.formats.table.edges import KEY_COLUMNS, has_misfits
from forebay.formats.table.labels import WHOLE, has_label, label_of, labelled_rows
from forebay.formats.table.nested_totals import FEWEST_GROUPS, nested_total_lines, rows_that_sum_the_next
from forebay.formats.table.note_words import is_note
from forebay.formats.table.rows import empty_cells
from forebay.formats.table.stacked import rows_of_usual_names
from forebay.formats.table.unlabelled import lack_a_name, nameless_rows, opening_claim
from forebay.formats.text import Chunk, is_utf8, line_end_mask
from forebay.model import Batch


def read_together(files: Sequence[bytes], header: bytes, layout: RowLayout) -> tuple[Batch, list[int]] | None:
    """`header` is a line, with its end, that leaves the sniffer no choice as long as the rows under it are sound."""
    skip = len(header)
    if not files or not all(len(file) > skip and file.startswith(header) for file in files):
        return None
    bodies = [memoryview(file if file[-1] == 10 else file + b"\n")[skip:] for file in files]
    data = b"".join(bodies)
    if b"\0" in data or b"\x1a" in data or not is_utf8(data):
        return None
    ends = np.flatnonzero(line_end_mask(data))
    sound = replace(layout, dialect=replace(layout.dialect, quoting=True), cells=layout.width, spare=0)
    reading = read_fast(Chunk(data, 0, len(ends)), sound)
    if reading is None or len(reading.blank) or reading.headers:
        return None
    table, lines = reading.batch.data, reading.batch.lines.to_numpy()
    first_lines = np.searchsorted(ends, np.cumsum([0, *map(len, bodies)]))
    first_rows = np.searchsorted(lines, first_lines)
    # A quote that one file leaves open and the next closes would hide the start of a file inside a record.
    if first_rows[-2] == len(lines) or (lines[first_rows[:-1]] != first_lines[:-1]).any():
        return None
    if _may_end_with_no_data(table.take(first_rows[1:] - 1)) or (b"'" in data and _may_quote_singly(table)):
        return None
    if len(labelled_rows(table)) or len(nameless_rows(table)) or _may_have_wordy_rows(table):
        return None
    if len(rows_with_balances(table, columns_with_balances(table))):
        return None
    counts = np.diff(first_rows)
    if _may_open_with_a_total(reading.batch, first_rows) or _may_have_an_aggregate(reading.batch, first_rows):
        return None
    if _may_have_odd_ends(reading.batch, first_rows) or _has_nested_totals(reading.batch, first_rows):
        return None
    return Batch(table, pa.array(lines - np.repeat(first_lines[:-1], counts) + 2, pa.int64())), counts.tolist()


def _files(batch: Batch, first_rows: NDArray[np.intp], numbers: NDArray[np.intp]) -> Iterator[Batch]:
    """Some of the files, counted from 0. `first_rows` has the position at which each starts, and then the row count."""
    for at in numbers.tolist():
        rows = slice(first_rows[at], first_rows[at + 1])
        yield Batch(batch.data[rows], batch.lines[rows])


def _may_open_with_a_total(batch: Batch, first_rows: NDArray[np.intp]) -> bool:
    starts = first_rows[:-1]
    whole = pc.match_substring_regex(batch.data.column(0).take(starts), f"^(?:{WHOLE})$", ignore_case=True)
    suspects = np.union1d(starts[flags(whole)], lack_a_name(batch.data, starts))
    return any(opening_claim(file, ".,") for file in _files(batch, first_rows, np.searchsorted(starts, suspects)))


def _may_have_odd_ends(batch: Batch, first_rows: NDArray[np.intp]) -> bool:
    """Only a file whose first or last rows lack a key that all the rows between have is worth a look."""
    starts, stops = first_rows[:-1], first_rows[1:]
    suspects, keyed = np.zeros((2, len(starts)), np.bool_)
    for cells in batch.data.columns[:KEY_COLUMNS]:
        empty = empty_cells(cells)
        changes = np.diff(empty, prepend=False)
        changes[starts] = False
        ends = empty[starts].astype(np.intp) + empty[stops - 1]
        suspects |= ~keyed & (ends > 0) & (np.add.reduceat(changes, starts, dtype=np.intp) == ends)
        samples = cells.take(np.concatenate((starts, (starts + stops) // 2, stops - 1)))
        has_values = flags(pc.match_substring_regex(samples, VALUE, ignore_case=True)).reshape(3, -1).all(axis=0)
        keyed |= has_values & ~np.logical_or.reduceat(empty, starts)
        if keyed.all():
            break
    return any(map(has_misfits, _files(batch, first_rows, np.flatnonzero(suspects))))


def _may_have_an_aggregate(batch: Batch, first_rows: NDArray[np.intp]) -> bool:
    suspects = list(rows_that_hold_half(batch.data, first_rows[:-1], ".,"))
    files = _files(batch, first_rows, np.unique(np.searchsorted(first_rows, suspects, "right")) - 1)
    return any(aggregate_line(file, ".,", drop=True) is not None for file in files)


def _has_nested_totals(batch: Batch, first_rows: NDArray[np.intp]) -> bool:
    suspects = np.bincount(np.searchsorted(first_rows, rows_that_sum_the_next(batch.data, ".,"), "right"))
    files = _files(batch, first_rows, np.flatnonzero(suspects >= FEWEST_GROUPS) - 1)
    return any(nested_total_lines(file, ".,", drop=True) for file in files)


def _may_end_with_no_data(last_rows: pa.RecordBatch) -> bool:
    """Whether a last row has a label, or lacks its first cell, or may be a note."""
    first, *others = last_rows.columns
    if has_label(pa.concat_arrays(last_rows.columns)) or pc.equal(pc.ascii_ltrim(first, " "), "").true_count:
        return True
    wordy = last_rows.filter(pc.invert(pc.match_substring_regex(first, VALUE, ignore_case=True)))
    if not wordy.num_rows:
        return False
    lone = ~np.any([pc.match_substring_regex(column, r"^\S").to_numpy(False) for column in wordy.columns[1:]], axis=0)
    texts = set(wordy.column(0).to_pylist())
    return bool(others) and bool(lone.any() or any(is_note(text) or label_of(text) for text in texts))


def _may_have_wordy_rows(table: pa.RecordBatch) -> bool:
    """Whether a file may have units, a ruled line, a second header or no header, which only its own reading shows."""
    wordy = table
    for at in range(table.num_columns):
        cells = wordy.column(at)
        values = pc.and_not(pc.match_substring_regex(cells, VALUE, ignore_case=True), _is_year(cells))
        if not (wordy := wordy.filter(pc.invert(values))).num_rows:
            return False
    if rows_of_usual_names(wordy) or any(
        pc.match_substring_regex(column, r"^[-=_]{3}").true_count for column in table.columns
    ):
        return True
    typed = any(pc.match_substring_regex(column, VALUE, ignore_case=True).true_count for column in table.columns)
    return typed or any(pc.equal(table.column(at), name).true_count for at, name in enumerate(table.schema.names))


def _is_year(cells: pa.Array) -> pa.Array:
    return pc.and_(
        pc.equal(pc.binary_length(cells), 4), pc.or_(pc.starts_with(cells, "19"), pc.starts_with(cells, "20"))
    )


def _may_quote_singly(table: pa.RecordBatch) -> bool:
    return any(pc.starts_with(pc.ascii_ltrim(column, " "), "'").true_count for column in table.columns)

"""Holds a file to its table's contract and its pipeline's rules, or draws the contract from the file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pyarrow as pa

from forebay.errors import BadFile, Misconfigured
from forebay.model import Batch, Column, Contract, Reject
from forebay.schema.bad_rows import BadRows, first_bad, rejects_for
from forebay.schema.casting import limit_faults
from forebay.schema.column_changes import (
    absence_notes,
    check_columns,
    expected_of,
    left_out_notes,
    misspelt_rules,
    refuse_other_tables_file,
    unused_settings,
)
from forebay.schema.erased_rows import ErasedRows
from forebay.schema.head_start import HeadStart
from forebay.schema.names import Names
from forebay.schema.nulls import NULLS, stated_nulls
from forebay.schema.numbers import OTHER_MARK
from forebay.schema.reading import EITHER
from forebay.schema.rules.file_rules import FileRules
from forebay.schema.rules.scope import FileScope
from forebay.schema.selection import Selection
from forebay.schema.sinks import MemorySink, Sink
from forebay.schema.styles import new_delimiter_mark
from forebay.schema.survey import BatchColumn, ColumnJob, Converted, FileColumns
from forebay.schema.terms import Terms
from forebay.system.parallel import ordered_map

_HUGE_BATCH_BYTES = 20 << 20


@dataclass(frozen=True)
class Conformed:
    contract: Contract | None
    rows: int
    rejected: int
    notes: list[str]
    erased: int = 0  # Rows that were left out for an erased value


class _StartOver(Exception):
    """The file is read again at once, with a `HeadStart`."""


def conform(
    read: Callable[[], Iterable[Batch]],
    contract: Contract | None,
    terms: Terms,
    sink: Sink,
    all_text: bool = False,
    scope: FileScope | None = None,
) -> Conformed:
    """Send one file's rows and rejects to `sink`. Without a contract the file is the prototype.

    Raises BadFile for the first bad row once there are too many, and Misconfigured for a declared type that the table
    cannot take. `all_text` makes text of every column that has no type yet. `scope` has the file's earlier
    sheets.
    """
    head_start = HeadStart()
    while True:
        try:
            return _conform(read, FileColumns(contract, terms, all_text, head_start), sink, scope)
        except _StartOver:
            sink.reset()


def _conform(
    read: Callable[[], Iterable[Batch]], survey: FileColumns, sink: Sink, scope: FileScope | None
) -> Conformed:
    contract, terms = survey.contract, survey.terms
    erased = ErasedRows(contract, terms)
    with closing(FileScope()) as own_scope, closing(FileRules(survey, scope or own_scope)) as rules:
        while (counts := _read_with_rules(read(), survey, rules, erased, sink)) is None:
            sink.reset()
            erased.count = 0
            rules.start(same_values=not survey.spoilt)
            survey.start_again()
        rows, rejected = counts
        columns = survey.file_columns()
        if rows or (rejected and columns):
            check_columns(columns, survey)
        rules.finish()
    if not rows:
        return Conformed(contract, 0, rejected, erased.notes, erased.count)
    notes = survey.names.notes + survey.value_notes() + _column_notes(columns, contract, survey.selection, terms)
    notes += unused_settings(survey) if contract is None else misspelt_rules(survey)
    return Conformed(erased.noted_in(_evolved(contract, columns)), rows, rejected, notes + erased.notes, erased.count)


def _column_notes(names: Iterable[str], contract: Contract | None, selection: Selection, terms: Terms) -> list[str]:
    absent = absence_notes(dict.fromkeys(names), expected_of(contract, selection), terms.key.merges)
    return absent + left_out_notes(contract, selection)


def _read_with_rules(
    batches: Iterable[Batch], survey: FileColumns, rules: FileRules, erased: ErasedRows, sink: Sink
) -> tuple[int, int] | None:
    """As `_read_through`, but also None for faults that show only once the rows are read, such as repeats."""
    try:
        counts = _read_through(batches, survey, rules, erased, sink)
    except BadFile:
        if not survey.spoilt and rules.finds_late_faults():  # One of them may be the file's first fault.
            return None
        raise
    return None if counts is None or rules.finds_late_faults() else counts


def _read_through(
    batches: Iterable[Batch], survey: FileColumns, rules: FileRules, erased: ErasedRows, sink: Sink
) -> tuple[int, int] | None:
    """Type, check and deliver each batch. Returns the counts of rows and rejects.

    Returns None if the file has to be read again, because a later value has changed how earlier ones are to be read.
    """
    bad, rows, malformed = BadRows(survey.terms), 0, 0
    broken: list[BadFile] = []

    def jobs() -> Iterator[ColumnJob]:
        try:
            yield from map(survey.plan, batches)
        except BadFile as error:  # It is raised later, as a batch that is under way may have an earlier fault.
            broken.append(error)

    for done, (batch, looks) in enumerate(_look_at_each(jobs(), survey), 1):
        typed = survey.take(looks, batch.lines)
        if survey.spoilt and not survey.settled and survey.head_start.learns(survey.tallies, done):
            raise _StartOver
        malformed += len(batch.rejects)
        if not survey.spoilt:
            good, rejects = _check_rows(*erased.left_out_of(batch, typed), survey, rules, bad)
            _deliver(good, rejects, sink)
            rows += len(good)
        elif malformed > bad.most:
            return None
    if survey.spoilt:
        return None
    if broken:
        raise broken[0]
    bad.close(rows)
    return rows, bad.count


def _look_at_each(jobs: Iterable[ColumnJob], survey: FileColumns) -> Iterator[tuple[Batch, list[BatchColumn]]]:
    """In parallel, but huge batches are taken one at a time, or memory would grow with the number of cores."""
    for is_huge, run in groupby(jobs, lambda job: job.batch.data.get_total_buffer_size() > _HUGE_BATCH_BYTES):
        yield from (map if is_huge else ordered_map)(survey.look, run)


def _check_rows(
    batch: Batch, typed: Converted, survey: FileColumns, rules: FileRules, bad: BadRows
) -> tuple[pa.RecordBatch, list[Reject]]:
    """The good rows, masked, and the rejects in the order of their lines. Raises BadFile once those are too many."""
    stored = survey.hidden.stored(typed.values, typed.texts)
    for name in sorted(survey.hidden.masks.keys() & survey.known.keys() & stored.keys()):
        typed.faults += limit_faults(survey.known[name], stored[name], survey.terms.traits)
    faults = rules.faults(typed, batch.lines)
    if typed.absent:
        stored[NULLS] = stated_nulls(stored, typed.absent, len(batch.lines))
    rows = pa.RecordBatch.from_arrays([*stored.values(), batch.lines], [*stored, "_line"])
    if not (faults or batch.rejects):
        return rows, []
    good = np.ones(len(rows), bool)
    for fault in faults:
        good[fault.rows] = False
    faulty = np.flatnonzero(~good)
    if faults and bad.count + len(faulty) + len(batch.rejects) > bad.most:
        # That is the likelier cause of a bad value.
        refuse_other_tables_file(survey.file_columns(), expected_of(survey.contract, survey.selection))
    bad.add(len(faulty) + len(batch.rejects), first_bad(batch.rejects, faults, typed.given, batch.lines))
    types = {name: tally.type for name, tally in survey.tallies.items()}
    rejects = [*batch.rejects, *rejects_for(faulty, faults, typed.given, types, batch.lines, _delimiter(survey))]
    return rows.filter(good) if faults else rows, sorted(rejects, key=lambda each: each.line)


def _deliver(good: pa.RecordBatch, rejects: Sequence[Reject], sink: Sink) -> None:
    """Every row and every reject leaves the row path here."""
    for reject in rejects:
        sink.reject(reject)
    if len(good):
        sink.write(good)


def _delimiter(survey: FileColumns) -> str:
    delimiter = survey.terms.options.delimiter or (survey.contract and survey.contract.dialect.get("delimiter")) or ","
    return delimiter if len(delimiter) == 1 and delimiter not in '"\r\n' else ","


def _evolved(contract: Contract | None, columns: dict[str, Column]) -> Contract:
    if contract is None:
        return Contract(tuple(columns.values()))
    evolved = tuple(({column.name: column for column in contract.columns} | columns).values())
    return contract if evolved == contract.columns else replace(contract, columns=evolved)


def fit(batch: Batch, contract: Contract, terms: Terms, counts: Sequence[int] = ()) -> pa.RecordBatch | None:
    """The rows of many small files as `conform` would write them, if it would find nothing to change or to reject.

    Each file has `counts` rows.
    """
    if batch.rejects or not len(batch.data) or min(counts or [len(batch.data)]) < (terms.rules.min_rows or 0):
        return None
    survey, sink = FileColumns(contract, replace(terms, rules=replace(terms.rules, max_bad_rows=0))), MemorySink()
    try:
        with closing(FileScope()) as scope, closing(FileRules(survey, scope, counts)) as rules:
            erased = ErasedRows(contract, terms)
            if _read_with_rules([batch], survey, rules, erased, sink) is None or erased.count:
                return None
            check_columns(columns := survey.file_columns(), survey)
            rules.finish()
    except (BadFile, Misconfigured):
        return None
    if _evolved(contract, columns) is not contract or survey.value_notes():
        return None
    # One file's proof of its decimal mark says nothing about the next file.
    open_to_proof = (EITHER, OTHER_MARK.get(new_delimiter_mark(contract, terms) or "", EITHER))
    tallies = survey.tallies.values()
    if not terms.decimal_mark and any(each.styled and each.known_style in open_to_proof for each in tallies):
        return None
    # Among the others, one file whose years have moved to the other end would not stand out.
    if any(each.style is not None and each.orders.spans_a_decade(each.style) for each in tallies):
        return None
    # No contract says how a hidden column is read, so one file's values must not settle that for another.
    if any(each.open and (each.styled or each.stray) for name, each in survey.tallies.items() if name in survey.hidden):
        return None
    return sink.batches[0]


def fit_notes(names: Sequence[str], contract: Contract, terms: Terms) -> list[str]:
    """The notes of each file that `fit` took, from the column names as they wrote them."""
    naming = Names(contract.columns, terms)
    given = dict.fromkeys(name for name in naming.of(names) if name not in naming.unnamed)
    selection = Selection(naming, [column.name for column in contract.columns], terms)
    loaded = [name for name in given if not selection.is_left_out(name)]
    return naming.notes + _column_notes(loaded, contract, selection, terms)

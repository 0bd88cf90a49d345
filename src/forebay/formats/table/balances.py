"""The balances of a statement, which would double its sums if they were loaded as transactions."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from forebay.errors import BadFile
from forebay.formats.left_out import BALANCE, LeftOut
from forebay.formats.table.balance_labels import (
    BALANCE_WORD,
    BalanceLabel,
    balance_label_of,
    columns_for_balances,
    columns_with_balances,
    rows_with_balances,
)
from forebay.formats.table.cells import ROWS_COMPARED, Cells, column_of, filled, kind, typed_columns
from forebay.formats.table.labels import label_of
from forebay.formats.table.rows import Row, cells_of, empty_cells, rows_at, rows_of, without_lines
from forebay.model import Batch

_DATE_NAME = r"(?i)\b(?:date|datum|data|fecha|buchungstag|дата)\b"
_BALANCE_NAME = rf"{BALANCE_WORD}|\bbal\b"
_BOTH_ENDS = {BalanceLabel.OPENING, BalanceLabel.CLOSING}
_ROWS_AT_AN_END = 12
_ROWS_SEARCHED = 2000  # At each end, for the columns that have labels. Clean files must not pay for more
_REMEDY = "Set format.totals to keep to load such rows, or to drop to leave them out."


@dataclass(frozen=True)
class _Balance:
    """A row with a balance's label."""

    row: Row
    column: int  # The label's
    label: BalanceLabel


class Balances:
    """Give it a table's batches in order. A doubt raises BadFile, unless `drop` settles it."""

    def __init__(self, drop: bool, left_out: LeftOut) -> None:
        self._drop, self._left_out = drop, left_out
        self._columns: set[int] = set()
        self._own_columns: list[int] = []

    def taken_from(self, batch: Batch, first: bool, last: bool) -> Batch:
        """The batch without its balances. It may be the table's `first` and its `last`."""
        data, count = batch.data, batch.data.num_rows
        if last and batch.rejects:
            batch = self._without_a_short_balance(batch)
        if first:
            self._columns.update(columns_with_balances(data[:_ROWS_SEARCHED]))
            self._own_columns = columns_for_balances(data.schema.names)
        if self._own_columns:
            batch = self._without_balances_in_own_columns(batch)
            data, count = batch.data, batch.data.num_rows
        if last and (not first or count > _ROWS_SEARCHED):
            self._columns.update(columns_with_balances(data[max(count - _ROWS_SEARCHED, 0) :]))
        if not self._columns or not len(positions := rows_with_balances(data, sorted(self._columns))):
            return batch
        statement = _Statement(batch)
        if not statement.dates:
            return batch  # It is no list of transactions. A table of line items has such rows as data.
        ends = [rows_of(batch, 0, _ROWS_AT_AN_END)] * first + [
            rows_of(batch, count - _ROWS_AT_AN_END, count)[::-1]
        ] * last
        outer = {row.line for rows in ends for row in takewhile(lambda row: not _is_a_record(row), rows)}
        balances = list(filter(None, map(_balance_in, rows_at(batch, positions))))
        if not any(each.label is BalanceLabel.CLOSING for each in balances):
            balances = [each for each in balances if each.label is not BalanceLabel.TURNOVER]
        # A ledger books its opening entry, but never a closing one.
        frame = [each for each in balances if each.row.line in outer and not statement.is_an_entry(each)]
        labels = {each.label for each in frame} - {BalanceLabel.TURNOVER}
        frame = frame if statement.records and labels == _BOTH_ENDS else []
        lines = [
            each.row.line
            for each in balances
            if each in frame or self._is_left_out(each, statement, each.row.line in outer)
        ]
        self._left_out.add(BALANCE, lines)
        gone = set(lines)
        self._left_out.keep_text(each.row.cells for each in balances if each.row.line in gone)
        return without_lines(batch, lines) if lines else batch

    def _without_balances_in_own_columns(self, batch: Batch) -> Batch:
        """A statement may have a column `Opening Balance`, which only a row without a date fills."""
        has_one = np.any([~empty_cells(batch.data.column(at)) for at in self._own_columns], axis=0)
        if not 0 < has_one.sum() <= 2 * len(self._own_columns):
            return batch
        statement = _Statement(without_lines(batch, batch.lines.filter(has_one).to_numpy()))
        rows = rows_at(batch, np.flatnonzero(has_one)) if statement.dates else []
        lines = [row.line for row in rows if statement.has_no_date(_Balance(row, -1, BalanceLabel.CARRIED))]
        self._left_out.add(BALANCE, lines)
        return without_lines(batch, lines)

    def _without_a_short_balance(self, batch: Batch) -> Batch:
        """Banks write the closing balance with fewer cells than a transaction, and its label in place of a date."""
        reject = batch.rejects[-1]
        balance = None if reject.unfinished else _balance_in(Row(reject.line, list(reject.cells or ())))
        if not balance or not _has_figure(balance.row) or balance.column not in _Statement(batch).dates:
            return batch
        self._left_out.add(BALANCE, [reject.line])
        return without_lines(batch, [reject.line])

    def _is_left_out(self, balance: _Balance, statement: _Statement, at_an_end: bool) -> bool:
        label, undated = balance.label, statement.has_no_date(balance)
        if not statement.records and not undated:
            return False  # The table is one of balances.
        is_telling = label is not BalanceLabel.BARE or _has_figure(balance.row)
        if statement.records and is_telling and statement.fills_only_the_balance(balance):
            return True
        if not _has_figure(balance.row):
            return False
        if undated and (label is not BalanceLabel.BARE or (at_an_end and balance.column in statement.dates)):
            return True
        if label is BalanceLabel.BARE and (not at_an_end or (not undated and statement.fills_its_cells(balance))):
            return False
        is_an_entry = statement.is_an_entry(balance)
        if label is BalanceLabel.TURNOVER and is_an_entry and not at_an_end:
            return False
        frames = at_an_end and label is not BalanceLabel.BARE and statement.lacks_a_date(balance)
        if self._drop or frames or (label is BalanceLabel.CARRIED and not is_an_entry):
            return True
        if label is BalanceLabel.OPENING and is_an_entry:
            return False  # A ledger opens an account with a real entry.
        text = balance.row.cells[balance.column].strip()
        raise BadFile(f'The row "{text}" may be a balance or a transaction.', balance.row.line, remedy=_REMEDY)


def _is_a_record(row: Row) -> bool:
    """Whether the row is neither a balance, nor a total, nor a heading."""
    return filled(row.cells) > 1 and not _balance_in(row) and not any(map(label_of, row.cells[:3]))


def _has_figure(row: Row) -> bool:
    return any(kind(cell) == "number" for cell in row.cells)


def _balance_in(row: Row) -> _Balance | None:
    for at, cell in enumerate(row.cells):
        if label := balance_label_of(cell):
            return _Balance(row, at, label)
    return None


class _Statement:
    """The first records of a batch, and how a balance compares with them."""

    def __init__(self, batch: Batch) -> None:
        names = batch.data.schema.names
        self.records = cells_of(list(filter(_is_a_record, rows_of(batch, 0, 2 * ROWS_COMPARED))))[:ROWS_COMPARED]
        self._typed = typed_columns(self.records)
        self.dates = [at for at, usual in self._typed.items() if usual == "date"] or [
            at for at, name in enumerate(names) if re.search(_DATE_NAME, name.replace("_", " "))
        ]
        self._amounts = [at for at, name in enumerate(names) if not re.search(_BALANCE_NAME, name.lower())]
        self._are_dated = all(any(kind(cells[at]) != "empty" for at in self.dates) for cells in self.records)
        self._have_amounts = all(map(self._has_amount, self.records))

    def has_no_date(self, balance: _Balance) -> bool:
        """Whether it has no date, while each of the records has one."""
        undated = all(at == balance.column or kind(balance.row.cells[at]) == "empty" for at in self.dates)
        return balance.column in self.dates or (self._are_dated and undated)

    def lacks_a_date(self, balance: _Balance) -> bool:
        """Whether it lacks a second date, such as the value date, which each of the records has."""
        empty = (at for at in self.dates if not balance.row.cells[at].strip())
        return any(all(map(str.strip, column_of(self.records, at))) for at in empty)

    def fills_only_the_balance(self, balance: _Balance) -> bool:
        """Whether its figures all stand in the column of the running balance, while the records have an amount too."""
        return self._have_amounts and not self._has_amount(balance.row.cells)

    def _has_amount(self, cells: Cells) -> bool:
        return any(kind(cells[at]) == "number" for at in self._amounts)

    def fills_its_cells(self, balance: _Balance) -> bool:
        """Whether it has every cell that all the records have."""
        lacking = [at for at, cell in enumerate(balance.row.cells) if not cell.strip()]
        usual = [at for at in lacking if all(map(str.strip, column_of(self.records, at)))]
        # Among a few records, all may happen to be debits, and this one a credit.
        own = [at for at, cell in enumerate(balance.row.cells) if kind(cell) == "number"]
        other_side = any(not any(map(str.strip, column_of(self.records, at))) for at in own)
        return not usual or (other_side and len(usual) == 1 and self._typed.get(usual[0]) == "number")

    def is_an_entry(self, balance: _Balance) -> bool:
        return self.fills_its_cells(balance) and self._has_details(balance)

    def _has_details(self, balance: _Balance) -> bool:
        """Whether it has a reference, an account or the like, in a column where the records differ."""
        texts = (at for at, cell in enumerate(balance.row.cells) if kind(cell) in ("word", "code"))
        return any(at != balance.column and len(set(column_of(self.records, at))) > 1 for at in texts)

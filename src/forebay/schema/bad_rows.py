"""Counts a file's bad rows against what it is allowed."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector
from forebay.errors import BadFile, Misconfigured
from forebay.model import Reject
from forebay.model.content import CellFault
from forebay.schema.casting import BadValues, texts_at
from forebay.schema.terms import Terms

_ALLOW = "Send a corrected file, or allow bad rows with `schema.max_bad_rows`."


class BadRows:
    def __init__(self, terms: Terms) -> None:
        self.allowed = terms.max_bad_rows if terms.rules.max_bad_rows is None else terms.rules.max_bad_rows
        text = str(self.allowed).strip()
        try:
            self._share = Fraction(text[:-1].strip()) / 100 if text.endswith("%") else None
            self.most = int(text) if self._share is None else float("inf") if self._share else 0
        except ValueError:
            raise Misconfigured(f'`schema.max_bad_rows` is "{text}". Use a count, or a share such as 2%.') from None
        self.count = 0
        self._first: BadFile | None = None

    def add(self, count: int, first: BadFile) -> None:
        self.count += count
        self._first = self._first or first
        if self.count > self.most:
            raise self._refusal(f"More than {self.allowed} of the rows are bad")

    def close(self, rows: int) -> None:
        """Raise BadFile if the share of bad rows is too high.

        That is known only once all the good `rows` are counted.
        """
        if self._share is not None and self.count > self._share * (rows + self.count):
            raise self._refusal(f"{self.count:,} of {rows + self.count:,} rows are bad, which is over {self.allowed}")

    def _refusal(self, excess: str) -> BadFile:
        assert self._first
        if self.most:
            self._first.remedy = f"{excess} (`schema.max_bad_rows`). {self._first.remedy}"
        return self._first


def first_bad(
    rejects: Sequence[Reject], faults: Sequence[BadValues], columns: dict[str, pa.Array], lines: pa.Array
) -> BadFile:
    found = [BadFile(each.reason, each.line, each.column, _ALLOW) for each in rejects]
    for fault in faults:
        (value,) = texts_at(columns[fault.column], fault.rows[:1]) if fault.column in columns else [""]
        row = int(fault.rows[0])
        found.append(BadFile(fault.reason(value, row), lines[row].as_py(), fault.column, fault.remedy))
    return min(found, key=lambda bad: bad.line or 0)


def rejects_for(
    rows: Vector,
    faults: Sequence[BadValues],
    columns: dict[str, pa.Array],
    types: Mapping[str, str],
    lines: pa.Array,
    delimiter: str,
) -> list[Reject]:
    """Each of `rows` with all of its faults. The first is its reason, and its text is made anew from its cells."""
    texts = {name: texts_at(array, rows) for name, array in columns.items()}
    found: list[list[CellFault]] = [[] for _ in rows]
    for fault in faults:
        column, kind = fault.column, fault.kind
        values, wanted = texts.get(column or ""), types.get(column or "", "") if kind == "type" else ""
        for index, row in zip(np.searchsorted(rows, fault.rows).tolist(), fault.rows.tolist(), strict=True):
            # A cell that has several reasons not to be of its type has the best one first.
            if kind != "type" or not any(each.column == column for each in found[index]):
                reason = fault.reason(values[index] if values else "", row)
                found[index].append(CellFault(column, kind, fault.expected, reason, fault.involved, wanted))
    rejects, names = [], tuple(texts)
    for index, (line, own) in enumerate(zip(lines.take(rows).to_pylist(), found, strict=True)):
        cells, text = tuple(values[index] for values in texts.values()), io.StringIO()
        csv.writer(text, delimiter=delimiter).writerow(cells)
        written = text.getvalue().removesuffix("\r\n")
        rejects.append(Reject(line, written, own[0].reason, own[0].column, cells, faults=tuple(own), names=names))
    return rejects

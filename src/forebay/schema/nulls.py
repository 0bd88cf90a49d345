"""Tells a NULL that a record states from a member that it lacks, which a merge leaves as it was.

Rows from a format whose records may lack members have the column `_nulls` on their way to a merge, and among its
versions. It lists the columns that the record sets to NULL, as in `,city,zip,`. Any other NULL of the row was absent.
Where `_nulls` is NULL, the row has every column of its file.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, present
from forebay.model import Column, Contract

NULLS = "_nulls"


def with_nulls(contract: Contract) -> Contract:
    """The contract of a keyed table's rows as the engine passes them."""
    return replace(contract, columns=(*contract.columns, Column(NULLS, "text")))


def entry(name: str) -> str:
    """What `_nulls` contains if it lists that column."""
    return f",{quote(name)},"


def stated_nulls(values: Mapping[str, pa.Array], absent: Mapping[str, Vector], rows: int) -> pa.Array:
    """The column `_nulls`. `absent` flags the rows that lack a member."""
    return _extended(pa.repeat(",", rows), {name: _stated(each, absent.get(name)) for name, each in values.items()})


def edited_nulls(
    nulls: pa.Array, renames: Mapping[str, str], before: Mapping[str, pa.Array], after: Mapping[str, pa.Array]
) -> pa.Array:
    """`_nulls` once columns are renamed and retyped. A value that has become NULL, such as "", was not absent."""

    def renamed(listed: str) -> str:
        names = (unquote(name) for name in listed.split(",")[1:-1])
        kept = (renames.get(name, name) for name in names if name in renames or name not in renames.values())
        return "," + "".join(entry(name)[1:] for name in kept)

    if nulls.null_count == len(nulls):
        return nulls
    distinct = nulls.dictionary_encode()
    nulls = pa.array(map(renamed, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)
    return _extended(nulls, {name: _stated(after[name], ~present(before[name])) for name in after if name in before})


def _stated(values: pa.Array, absent: Vector | None) -> Vector:
    return ~present(values) if absent is None else ~(present(values) | absent)


def _extended(nulls: pa.Array, flagged: Mapping[str, Vector]) -> pa.Array:
    entries = [pc.if_else(rows, entry(name)[1:], "") for name, rows in flagged.items() if rows.any()]
    return pc.binary_join_element_wise(nulls, *entries, "")

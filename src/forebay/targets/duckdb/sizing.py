"""How DuckDB is set for one commit, so that its memory depends on neither the number nor the length of the rows."""

from __future__ import annotations

from typing import NamedTuple

from forebay.system.parallel import CORES
from forebay.targets.duckdb.database_file import ROW_GROUP
from forebay.targets.target import Commit

GROUP_BYTES = 32 << 20  # Of input. DuckDB holds each group whole, and several copies of the last ones.
_VECTOR = 2048  # A group is a multiple of this many rows
_WIDE = 200  # Columns
MANY_RECEIPTS = 8192


class Sizing(NamedTuple):
    row_group: int
    ordered: bool
    megabytes: int


def plan_for(commit: Commit) -> Sizing:
    rows = sum(receipt.rows for receipt in commit.receipts)
    # A growing file's receipt has the size of all of it, and not of the rows that it adds.
    size = sum(receipt.size for receipt in commit.receipts if receipt.rows and "tail" not in receipt.detail)
    size = max(size, commit.size)  # A workbook or a Parquet file stores a repeated value only once.
    fitting = rows * GROUP_BYTES // size if size > 2 * GROUP_BYTES else ROW_GROUP
    row_group = min(max(fitting // _VECTOR, 1) * _VECTOR, ROW_GROUP)
    # Keeping the order of many rows takes twice the time and more memory. `_load` and `_line` still tell it.
    ordered = rows <= 2 * row_group
    columns = len(commit.contract.columns)
    if columns > _WIDE:
        # DuckDB gives every cell room, NULL or not. In the smallest groups a column needs far less than a block.
        return Sizing(_VECTOR, rows <= 2 * _VECTOR, 72 + CORES * max(48, columns // 16))
    # Each thread fills one row group, and holds a few blocks of 256 KB open for every column.
    return Sizing(row_group, ordered, 72 + CORES * max(24, columns))


def megabytes_for_closing(commit: Commit) -> int:
    """0 for no special limit. Closing merges small groups of receipts, and would keep every block that it touches."""
    return 24 + CORES * max(12, len(commit.contract.columns)) if len(commit.receipts) >= MANY_RECEIPTS else 0


def megabytes_for_deleting(rows: int) -> int:
    """From a table of so many rows. Until the commit, DuckDB holds 16 kB for each vector that loses one."""
    return rows // _VECTOR * 18 // 1000


def megabytes_for_reading(columns: int, keys: int) -> int:
    return 96 + CORES * max(24, columns) + keys // 8000

"""Tables that a database shell drew with bars and dashes, as psql, mysql and SAP do, and other padded cells."""

from __future__ import annotations

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from forebay.formats.delimited.records import TextDialect
from forebay.formats.table.cells import is_rule
from forebay.model import Batch

_LOOK_AHEAD = 64 << 10
_MOST_TITLES = 30
_JOINT = re.compile("[-─:][+|┼][-─:]|[-:] [|] [-:]")


def framed_dialect(text: str, start: int) -> TextDialect | None:
    """The dialect, if a line with bars has a ruled line under it. Shells quote nothing."""
    lines = text[start : start + _LOOK_AHEAD].splitlines()[:_MOST_TITLES]
    for at, header in enumerate(lines):
        if bar := next((bar for bar in "|│" if bar in header and not is_rule([header])), None):
            boxed = header.lstrip().startswith(bar) and header.rstrip().endswith(bar)
            # DuckDB's boxes have a row of types between the names and the line.
            under = lines[at + 1 : at + 2 + (bar == "│")]
            if any(is_rule([line]) and (boxed or _JOINT.search(line)) for line in under):
                return TextDialect(bar, quote="", quoting=False)
    return None


def unframed(batch: Batch, margin: int, names: list[str]) -> Batch:
    """Without the spaces that fill each cell up, and without the `margin` of columns left of the first bar."""
    columns = [pc.ascii_trim(column, " ") for column in batch.data.columns[margin:]]
    rejects = [replace(each, cells=each.cells and _unframed_cells(each.cells, margin)) for each in batch.rejects]
    return Batch(pa.RecordBatch.from_arrays(columns, names), batch.lines, rejects)


def without_nul_padding(batch: Batch) -> Batch:
    columns = [pc.ascii_rtrim(column, "\0") for column in batch.data.columns]
    return replace(batch, data=pa.RecordBatch.from_arrays(columns, batch.data.schema.names))


def _unframed_cells(cells: tuple[str, ...], margin: int) -> tuple[str, ...]:
    return tuple(cell.strip(" ") for cell in cells[0 if cells[0].strip() or len(cells) == 1 else margin :])

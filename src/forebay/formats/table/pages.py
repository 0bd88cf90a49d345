"""What a report prints again on each of its pages: the rows of its header, and its titles."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import flags
from forebay.formats.left_out import HEADER_AGAIN, TITLE_AGAIN, LeftOut
from forebay.formats.table.cells import filled
from forebay.formats.table.rows import Row, rows_at, without_lines
from forebay.formats.table.sections import bare_rows
from forebay.model import Batch


def without_repeats(batch: Batch, repeats: Sequence[Sequence[str]], left_out: LeftOut) -> Batch:
    """Without the rows that repeat one of a header's several rows, or its units."""
    lines: list[int] = []
    for cells in repeats:
        rows = pa.RecordBatch.from_arrays([*batch.data.columns, batch.lines], [""] * (batch.data.num_columns + 1))
        for at, cell in enumerate([*cells, *[""] * batch.data.num_columns][: batch.data.num_columns]):
            rows = rows.filter(pc.equal(rows.column(at), cell)) if rows.num_rows else rows
        lines += rows.columns[-1].to_pylist()
    left_out.add(HEADER_AGAIN, sorted(lines))
    return without_lines(batch, lines) if lines else batch


def without_titles(batch: Batch, titles: Sequence[Row], left_out: LeftOut) -> Batch:
    """Without the rows and rejects that have only the text of one of the `titles`."""
    texts = {row.cells[0] for row in titles if row.cells[0].strip()}
    lines = [reject.line for reject in batch.rejects if reject.cells and set(reject.cells) - {""} <= texts]
    if len(bare := bare_rows(batch.data)):
        bare = bare[flags(pc.is_in(batch.data.column(0).take(bare), pa.array(texts, pa.string())))]
        lines += [row.line for row in rows_at(batch, bare) if filled(row.cells) == 1]
    left_out.add(TITLE_AGAIN, sorted(lines))
    return without_lines(batch, lines) if lines else batch

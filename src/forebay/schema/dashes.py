"""A dash among numbers, where the file's legend says that it stands for zero."""

from __future__ import annotations

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

DASHES_ARE_ZERO = "A dash among numbers loads as 0, as the file's legend says. To have NULL, list it in `nulls`."
_DASHES = "-–—−"


def defines_dash_as_zero(lines: Collection[str]) -> bool:
    """Parsers put every such legend into this one spelling."""
    return "- = 0" in lines


def with_zeros(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(list(_DASHES))), "0", cells)

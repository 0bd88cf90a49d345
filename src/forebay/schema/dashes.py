"""A dash among numbers, where the file's legend says that it stands for zero."""

from __future__ import annotations

import re
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

DASHES_ARE_ZERO = "A dash among numbers loads as 0, as the file's legend says. To have NULL, list it in `nulls`."
_DASHES = "-–—−"
_ZERO = "z[eé]ro|cero|nil|noll|nul|néant|nichts vorhanden|genau null"
# The meaning must end there: `- nil or not available` and `- Zero rated goods are left out` define no zero.
_LEGEND = (
    rf"""(?i)(?:^|[:;.] )\s*["'(“]?[{_DASHES}]["')”]?[\s:=]+(?:(?:means|denotes|represents|indicates|is) )?"""
    rf"(?:(?:exactly|absolute|magnitude|dato numérico igual a) )?(?:{_ZERO})(?: absoluto| or (?:rounded to )?zero)?"
    r"\s*(?:$|[.;]|\((?:genau null|including null cells)\)|, (?:não|no) resultante)"
)


def defines_dash_as_zero(lines: Iterable[str]) -> bool:
    return any(re.search(_LEGEND, line) for line in lines)


def with_zeros(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(list(_DASHES))), "0", cells)

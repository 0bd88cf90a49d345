"""A legend that defines the dash as zero, as those of statistics offices often do."""

from __future__ import annotations

import re

ZERO_DASH = "- = 0"  # How `Parser.text_around` has such a legend, whatever its words
DASHES = "-–—−"
_ZERO = "z[eé]ro|cero|nil|noll|nul|néant|nichts vorhanden|genau null"
# The meaning must end there: `- nil or not available` and `- Zero rated goods are left out` define no zero.
_LEGEND = (
    rf"""(?i)(?:^|[:;.] )\s*["'(“]?[{DASHES}]["')”]?[\s:=]+(?:(?:means|denotes|represents|indicates|is) )?"""
    rf"(?:(?:exactly|absolute|magnitude|dato numérico igual a) )?(?:{_ZERO})(?: absoluto| or (?:rounded to )?zero)?"
    r"\s*(?:$|[.;]|\((?:genau null|including null cells)\)|, (?:não|no) resultante)"
)


def defines_dash_as_zero(line: str) -> bool:
    return re.search(_LEGEND, line) is not None

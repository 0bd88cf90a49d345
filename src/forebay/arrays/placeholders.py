"""Cells that stand for no value, and what spreadsheets wrap around a value."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import NO_ROWS, Vector, flags, integers, matches, only, spans
from forebay.model.options import FormatOptions

_NULL_WORDS = ["", "NA", "N/A", "NULL", "\\N", "n/a", "null"]
_SIGNS = "- -- --- ---- – –– — − . .. ... … * ** *** **** ***** : ? n.a. N.A. n.a N/D n/d"
# A lone `x` is not among them, since it is a value beside 1 and 2 in a football pool or a list of chromosomes.
_ABBREVIATIONS = (
    "None NaT Null N/a (null) (NULL) <NA> (NA) ND nd n.d. N.D. NC n/c NR NM N/M s/d S/D k.A. k.a. n.v.t. / -% --% "
    "[x] [c] [z] [u] (D) (S) (X)"
)
_PHRASES = [
    spell(phrase)
    for phrase in ("not available", "not applicable", "no data", "missing", "pending", "undetermined", "(not set)")
    for spell in (str.lower, str.capitalize, str.title, str.upper)
]
_ZERO_DATES = ["0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000"]  # From MySQL and SAP
_ZERO_DATES += ["1900-01-00", "00.01.1900", "00/01/1900", "1/0/1900"]  # From Excel
_SPREADSHEET_ERRORS = (
    "#N/A #DIV/0! #VALUE! #REF! #NAME? #NUM! #NULL! #SPILL! #CALC! #FIELD! #BLOCKED! #CONNECT! #UNKNOWN! #ERROR! "
    "#NV #WERT! #BEZUG! #ZAHL! #VALEUR! #NOM? #NOMBRE! #N/D #¡VALOR! #¡DIV/0! #¡REF! #¿NOMBRE? #VALOR! #VALORE! "
    "#N/B #WAARDE! #DEEL/0! #Н/Д #ЗНАЧ! #ДЕЛ/0!"
)
_NO_VALUES = pa.array(
    [*_NULL_WORDS, *_PHRASES, *_ZERO_DATES, *f"{_SIGNS} {_ABBREVIATIONS} {_SPREADSHEET_ERRORS}".split()]
)
_WRAPPED = r'="(?:[^"]|"")*"'


def bare(cells: pa.Array, options: FormatOptions) -> tuple[pa.Array, Vector]:
    """The cells without padding, and without what means NULL among numbers, dates and booleans.

    Also gives the rows that had a placeholder, such as `-` or `#N/A`. Those are reported, unlike the usual words.
    """
    cells = pc.utf8_trim_whitespace(cells)
    if options.nulls is not None:
        return only(cells, ~flags(pc.is_in(cells, pa.array(["", *options.nulls])))), NO_ROWS
    found = pc.index_in(cells, _NO_VALUES)
    if found.null_count == len(found):
        return cells, NO_ROWS
    return only(cells, flags(found.is_null())), np.flatnonzero(integers(found) >= len(_NULL_WORDS))


def unwrapped(cells: pa.Array) -> pa.Array | None:
    """With `00501` for `="00501"`, which makes a spreadsheet keep a cell as text. None if no cell is written so."""
    data, offsets = spans(cells)
    if data.max(initial=0) < ord("=") or not (data.take(offsets[:-1], mode="clip") == ord("=")).any():
        return None
    wrapped = matches(cells, _WRAPPED)
    if not wrapped.any():
        return None
    return pc.if_else(wrapped, pc.replace_substring(pc.utf8_slice_codeunits(cells, 2, -1), '""', '"'), cells)

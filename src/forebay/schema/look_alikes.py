"""Text that looks like dates or amounts, and what a person can do to have it typed."""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa

from forebay.arrays.buffers import matches
from forebay.schema.casting import quoted

_DECLARE = "declare it in `schema.columns` as"
_SAMPLE = 64
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_FIGURE = "-?[$€£]?[0-9]*[.,]?[0-9]+"
_ZONED_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}(?:Z|[-+][0-9]{2}:[0-9]{2})"
_YEAR_DAY_MONTH = "[0-9]{4}-(?:0[1-9]|[12][0-9]|3[01])-(?:0[1-9]|1[0-2])"
_DAY_IN_THE_MIDDLE = "[0-9]{4}-(?:1[3-9]|[23][0-9])-[0-9]{2}"
# What every cell matches, what one of them must match, and the rest of a sentence that starts with that one.
_KINDS = (
    (
        f"{_MONTH}-[0-9]{{2}}",
        ".*",
        f"may end in a day or a year. If it is a year, {_DECLARE} `{{type: date, format: MMM-yy}}`.",
    ),
    (
        _YEAR_DAY_MONTH,
        _DAY_IN_THE_MIDDLE,
        f"may have its day before its month. If so, {_DECLARE} `{{type: date, format: yyyy-dd-MM}}`.",
    ),
    (
        f"{_FIGURE}[kKMB]?",
        f"{_FIGURE}[kKM]",
        "has a letter. If that stands for thousands or millions, convert it in `transforms`.",
    ),
)
_IN_XML = (_ZONED_DATE, ".*", f"has a zone, which a date cannot hold. To keep only the day, {_DECLARE} `date`.")
_MAY_BE_ONE = re.compile(f"{_FIGURE}[kKMB]?|{_MONTH}-[0-9]{{2}}|[0-9]{{4}}-[0-9]{{2}}-.{{2,8}}")


def fields_of_zoned_dates(array: pa.Array, path: str) -> Iterator[str]:
    """The paths of the nested strings whose first values are dates with a zone."""
    array = array[:_SAMPLE]
    if pa.types.is_struct(array.type):
        for name, field in zip(array.type.names, array.flatten(), strict=True):
            yield from fields_of_zoned_dates(field, f"{path}.{name}")
    elif pa.types.is_list(array.type):
        yield from fields_of_zoned_dates(array.flatten(), path)
    elif array.type == pa.string():
        cells = array.drop_null()
        if len(cells) and all(re.fullmatch(_ZONED_DATE, each.as_py()) for each in cells):
            yield path


def why_look_alikes(cells: pa.Array, in_xml: bool) -> str | None:
    """Why these cells are text, if all are of one kind that a person may take for dates or amounts."""
    first = cells[:_SAMPLE].drop_null()
    if cells.type != pa.string() or not len(first) or not _MAY_BE_ONE.fullmatch(first[0].as_py()):
        return None
    cells = cells.drop_null()
    for every, one, cause in (*_KINDS, _IN_XML) if in_xml else _KINDS:
        if matches(first, every).all() and matches(cells, every).all() and (rows := matches(cells, one)).any():
            return f"{quoted(cells[int(rows.argmax())].as_py())} {cause}"
    return None

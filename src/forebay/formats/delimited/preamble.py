"""Lines above a table that outnumber those from which its dialect is found."""

from __future__ import annotations

import re
from collections import Counter

from forebay.errors import BadFile
from forebay.formats.delimited.sniff import COMMON, TextSample
from forebay.formats.opening import Opening
from forebay.formats.table.cells import are_names
from forebay.formats.table.header import judge
from forebay.formats.table.rows import Row
from forebay.formats.table.stacked import another_table

_MANY = 20  # Fewer are found to be titles, and the last of them may be the header
_COMMENTS = re.compile(r"(?:(?://|/\*|[%!*])[^\r\n]*+(?:\r\n?|\n))++(?=[^\r\n]*\w)")
_COMMENTED_TABLE = re.compile(
    r"(?:#.*\s*)++(?P<first>[^\r\n]+)\r?\n(?:[^#\s].*\n)*+\s++(?:#.*\s*)++(?P<second>[^\r\n]+)"
)
_COMMENT_UNDER_A_GAP = re.compile(r"\n[ \t\r]*\n#")
_ROWS_OF_A_TABLE = 10


def comment_lines(text: str) -> int:
    """How many lines at the top start with a mark such as `//`, if they are many and are not split like the next."""
    comments = _COMMENTS.match(text)
    lines = re.split(r"\r\n?|\n", comments[0])[:-1] if comments else []
    if not comments or len(lines) < _MANY:
        return 0
    below = re.split(r"[\r\n]", text[comments.end() :], maxsplit=1)[0]
    mark = max(COMMON, key=below.count)
    are_rows = sum(mark in line for line in lines) * 2 > len(lines) or lines[-1].count(mark) == below.count(mark)
    return len(lines) if mark in below and not are_rows else 0


def refuse_tables_under_comments(sample: TextSample, opening: Opening) -> None:
    """Analytics tools put several tables in a file, each below a blank line and comments of its own."""
    found = _COMMENTED_TABLE.match(sample.text, sample.start)
    if not found or found["first"] == found["second"]:
        return
    if "," in found["first"] and len(names := found["second"].split(",")) > 1 and are_names(names):
        line = sample.line + sample.text.count("\n", sample.start, found.start("second"))
        text = opening.whole_text()
        footers = (_lines_below(text, found.end("first")), _lines_below(text, found.end("second"))) if text else None
        raise another_table(Row(line, names), footers)


def _lines_below(text: str, start: int) -> int:
    """How many lines that are not blank there are from the next comment under a gap on."""
    gap = _COMMENT_UNDER_A_GAP.search(text, start)
    return sum(bool(line.strip()) for line in text[gap.start() :].split("\n")) if gap else 0


def refuse_a_table_below(sample: TextSample) -> None:
    """For a file whose first lines have one column. They may be a long description of the table that follows."""
    lines = re.split(r"\r\n?|\n", sample.text[sample.start :].rstrip())
    for mark in COMMON:
        count, alike = Counter(line.count(mark) for line in lines[-_ROWS_OF_A_TABLE:]).most_common(1)[0]
        if not count or alike < _ROWS_OF_A_TABLE:
            continue
        at = max((at + 1 for at, line in enumerate(lines) if line.count(mark) != count), default=0)
        rows = [line.split(mark) for line in lines[at : at + _ROWS_OF_A_TABLE]]
        if at and rows and judge(rows[0], rows[1:]) == "header":
            raise BadFile(
                "A table seems to start here, below many lines of one cell.",
                sample.line + at,
                remedy=f"Set format.skip_rows: {sample.line + at - 1} to load it, or format.delimiter to load all.",
            )

"""What a cell or a column looks like. These are hints for finding the table, and never decide a column's type."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

Cells = Sequence[str]
ROWS_COMPARED = 30

# Both Python and Arrow match with the patterns that have public names, whatever the case.
CURRENCY = (
    r"(?:(?:US|[ACR])?\$|[€£¥￥₹₽₩₺₪元円]|zł|Kč|kr\.?|руб\.?|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|SEK|NOK|DKK|PLN|INR)"
)
_SPACE = "[ \u00a0\u202f]?"
_DIGITS = "(?:\\d{1,3}(?:,\\d\\d)*(?:[,.'’ \u00a0\u202f]\\d{3})+(?:[.,]\\d+)?|\\d+(?:[.,]\\d*)?|[.,]\\d+)"
_NUMBER = rf"[-−+(<>]?=?(?: ?{CURRENCY})?{_SPACE}[-(]?{_DIGITS}(?:e[-+]?\d+)?{_SPACE}(?:%|{CURRENCY})?[)-]?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"
_DAY = (
    rf"\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}\.?|\d{{4}}-\d\d|(?:\d\d?[- /])?{_MONTH}[- /]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = rf"(?:{_DAY})(?:[t ]{_TIME})?|{_TIME}"
VALUE = rf"^ *(?:{_NUMBER}|{_DATE}) *$"

_KINDS = re.compile(
    r"(?P<empty>[-–—]+|\.{1,3}|\*{3,}|n/?a|nan|null|none|\\N|#n/a|#[a-z/0]+[!?]|\?)"
    rf"|(?P<number>{_NUMBER})"
    rf"|(?P<date>{_DATE})"
    r"|(?P<truth>true|false)"
    r"|(?P<address>[a-z]+://\S+|[\w.+-]+@[\w-]+\.[\w.-]+|\d+(?:\.\d+){3})"
    r"|(?P<code>(?-i:[A-Z]{1,5}[-_]?\d{3,})|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    re.IGNORECASE,
)
_LONGEST = 2000  # A longer cell is text, and is not worth the time that a match takes
_YEAR = re.compile(r"\s*(?:19|20)\d\d\s*")
_STROKES = "-=_+:|~* ,;\t─═│┌┬┐├┼┤└┴┘"
_RUNS = ("---", "===", "___", "******", "───", "═══")


def kind(cell: str) -> str:
    """`empty`, `number`, `date`, `truth`, `address`, `code` or `word`. A placeholder such as `n/a` is empty."""
    if not (cell := cell.strip()):
        return "empty"
    if cell.isdecimal():
        return "number"
    match = len(cell) < _LONGEST and _KINDS.fullmatch(cell)
    return (match and match.lastgroup) or "word"


def is_value(cell: str) -> bool:
    return kind(cell) in ("number", "date")


def is_year(cell: str) -> bool:
    return _YEAR.fullmatch(cell) is not None


def column_of(rows: Sequence[Cells], at: int) -> list[str]:
    """The first cells of one column."""
    return [cells[at] for cells in rows[:ROWS_COMPARED] if at < len(cells)]


def kind_of_column(cells: Cells) -> str | None:
    """The kind that two thirds of the filled cells have, unless they are words."""
    kinds = Counter(map(kind, cells))
    del kinds["empty"]
    for usual, count in kinds.most_common(1):
        if usual != "word" and count * 3 >= kinds.total() * 2:
            return usual
    return None


def typed_columns(rows: Sequence[Cells]) -> dict[int, str]:
    """The columns that hold numbers or dates, and which of the two."""
    width = max(map(len, rows[:ROWS_COMPARED]), default=0)
    kinds = (kind_of_column(column_of(rows, at)) for at in range(width))
    return {at: usual for at, usual in enumerate(kinds) if usual in ("number", "date")}


def filled(cells: Cells) -> int:
    return sum(1 for cell in cells if cell.strip())


def extent(cells: Cells) -> int:
    """How many cells there are, up to the last that is not empty."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def is_caption(cells: Cells) -> bool:
    """Whether the row reads like prose: it holds a sentence, or has a space after each delimiter."""
    spaced = len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:])
    return spaced or any(cell.count(" ") >= 6 and len(cell.split(maxsplit=7)) > 6 for cell in cells)


def is_bare_comment(cells: Cells) -> bool:
    return len(cells) == 1 and cells[0].strip() == "#"


def are_names(cells: Cells) -> bool:
    """Whether every cell is a different word."""
    return len(set(cells)) == len(cells) and all(kind(cell) == "word" for cell in cells)


def is_rule(cells: Cells) -> bool:
    """Whether the row is a line of dashes, as database shells draw them. `--,--` is a row of placeholders."""
    line = ",".join(cells)
    return not line.strip(_STROKES) and any(run in line for run in _RUNS)

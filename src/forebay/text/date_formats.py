"""Turns the `format` of a declared column into a pattern for the shapes of its cells, in which every digit is a 9."""

from __future__ import annotations

import re
from functools import lru_cache

WORD = r"[^\W\d_]{3,}"  # A month or a weekday, in any language
# Hours from UTC. Abbreviations that several large countries use, such as CST and IST, are left out.
ZONE_HOURS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "eet": 2,
    "eest": 3,
    "brt": -3,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
    "sast": 2,
    "hkt": 8,
    "sgt": 8,
    "jst": 9,
    "kst": 9,
    "awst": 8,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
}
# Only with minutes may another name stand before an offset, since `EST+5` is how POSIX writes five hours west.
_NAME_BEFORE_OFFSET = r"(?:(?:utc|gmt) ?|(?:[a-z]{2,3}t|mes?z) ?(?=[-+]99:?99))?"
_OFFSET = (
    rf"(?P<opened>\((?=.*99:?99\)|utc|gmt))?{_NAME_BEFORE_OFFSET}"
    r"(?P<sign>[-+])(?P<zone_hour>99|(?<=[ct][-+])9)(?::?(?P<zone_minute>99))?(?(opened)\))"
)
_NAME_AFTER_OFFSET = r"(?: utc| [a-z]{2,3}t| \([a-z ]+\)|\[[\w/]+\])?"
_ZONE_NAME = rf"(?P<bracket>\()?(?P<zone_name>{'|'.join(ZONE_HOURS)})(?(bracket)\))"
ZONE = f"(?P<zone> ?(?:{_ZONE_NAME}|{_OFFSET}{_NAME_AFTER_OFFSET}))"
FRACTION = r"(?P<micro>9{1,6})(?P<finer>9{0,6})"
HALF = r"(?P<half>[ap])(?:\.\s?)?m\.?"

# Each part of a format, by its spellings in Java's style and in strftime's.
_SPELLINGS = {
    "year": "yyyy YYYY uuuu %Y",
    "short_year": "yy YY uu %y",
    "name": "MMM MMMM mmm mmmm %b %B",
    "month": "M MM %m %-m",
    "day": "d dd D DD %d %-d %e",
    "day_of_year": "DDD %j",
    "weekday": "E EEE EEEE %a %A",
    "hour": "H HH h hh %H %-H %I %-I",
    "minute": "m mm %M",
    "second": "s ss %S",
    "fraction": " ".join("S" * size for size in range(1, 10)) + " %f",
    "half": "a %p",
    "zone": "X XX XXX x xx xxx Z %z",
}
_PARTS = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_SHORT_NUMBERS = ("month", "day", "hour", "minute", "second")
_NUMBERS = (*_SHORT_NUMBERS, "year", "short_year", "day_of_year", "fraction")
_PATTERNS = {
    "year": "(?P<year>9999)",
    "short_year": "(?P<year>99)",
    "name": rf"(?P<name>{WORD})\.?",
    "day_of_year": "(?P<day_of_year>999)",
    "weekday": r"[^\W\d_]+\.?",
    "fraction": FRACTION,
    "half": HALF,
    "zone": ZONE,
}
_JAVA_TOKEN = re.compile(r"'[^']*'|([A-Za-z])\1*|.", re.DOTALL)
_STRFTIME_TOKEN = re.compile(r"%-?.?|.", re.DOTALL)


@lru_cache(maxsize=256)
def shape_pattern(date_format: str) -> re.Pattern[str]:
    """Raises ValueError, with a message for the user, if the format cannot describe a date."""
    tokens = _tokens(date_format)
    parts = [part for part, _ in tokens]
    _check(date_format, [part for part in parts if part])
    pieces = []
    for before, (part, text), after in zip([None, *parts], tokens, [*parts[1:], None], strict=False):
        if part in _SHORT_NUMBERS:
            # A leading zero may be left out only where a separator shows where the number ends.
            needs_both = before in _NUMBERS or after in _NUMBERS
            pieces.append(f"(?P<{part}>99{'' if needs_both else '?'})")
        else:
            pieces.append(_PATTERNS[part] if part else " +" if text == " " else re.escape(text))
    return re.compile("".join(pieces), re.IGNORECASE)


def _tokens(date_format: str) -> list[tuple[str | None, str]]:
    """Each part with its spelling. Literal text has None for its part."""
    strftime = "%" in date_format
    expanded = date_format.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    tokens: list[tuple[str | None, str]] = []
    for found in (_STRFTIME_TOKEN if strftime else _JAVA_TOKEN).finditer(expanded):
        text, part = found[0], _PARTS.get(found[0])
        is_code = text.startswith("%") if strftime else bool(found[1]) and text != "T"
        if is_code and part is None:
            raise ValueError(f'"{text}" means nothing in a date format. Try yyyy, MM, dd, HH, mm and ss')
        if not is_code and re.search("[0-9]", text):
            raise ValueError("A date format cannot hold digits. Write dd/MM/yyyy rather than an example")
        if part == "minute" and not strftime and not any(each == "hour" for each, _ in tokens):
            part = "month"  # As spreadsheets write it: dd/mm/yyyy
        tokens.append((part, text) if is_code else (None, text if strftime else text.strip("'") or "'"))
    return tokens


def _check(date_format: str, parts: list[str]) -> None:
    kinds = [{"short_year": "year", "name": "month"}.get(part, part) for part in parts]
    if len(set(kinds)) < len(kinds):
        raise ValueError(f'The format "{date_format}" has a part twice. MM is the month, and mm the minute')
    if "year" not in kinds:
        raise ValueError(f'The format "{date_format}" has no year')
    if "day" in kinds and "month" not in kinds:
        raise ValueError(f'The format "{date_format}" has a day and no month')
    if "day_of_year" in kinds and "month" in kinds:
        raise ValueError(f'The format "{date_format}" has both a month and DDD, which is the day of the year')
    if "hour" not in kinds and {"minute", "second", "fraction", "half", "zone"} & set(kinds):
        raise ValueError(f'The format "{date_format}" has a part of a time of day, and no hour')

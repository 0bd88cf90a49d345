"""What a file's name says with no settings: its table, and its date."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from functools import cache
from typing import NamedTuple

from forebay.text.naming import snake_case

_EXTENSIONS = re.compile(
    r"(?:\.(?:csv|tsv|psv|tab|txt|text|dat|data|log|out|prn|json|jsonl|ndjson|parquet|parq|pq|avro|orc|xls[xmb]?|ods"
    r"|xml|html?|mht|mhtml"
    r"|gz|gzip|tgz|bz2|tbz2?|xz|txz|zst|zstd|lz4|snappy|sz|deflate|zip|7z|tar|pgp|gpg|asc|\d+))+$",
    re.IGNORECASE,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?a:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_VARYING = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:[-.]c\d{3})?"  # A UUID, as Spark and others write
    r"|(?<![^\W_])(?=[a-f]*\d)[0-9a-f]{16,}(?![^\W_])"
    rf"|(?<![^\W\d_])(?:\d+(?:st|nd|rd|th)?[-_ .]?{_MONTH}(?![^\W_\d])\d*|{_MONTH}[-_ .]?\d+)"
    r"|(?<![^\W_])(?:[qwh]\d\d?(?=[-_ ](?:19|20)\d\d)|(?:19|20)\d\d[-_ ]?[qwh]\d\d?)(?![^\W_])"
    r"|\d{4}-?\d\d-?\d\dT[\d:.-]+Z?"
    r"|\d{4}[年년] ?\d\d?[月월](?: ?\d\d?[日일])?"
    r"|(?<![^\W_])(?:\d\d?h(?:\d\d(?:m(?:\d\ds?)?)?)(?![^\W_])|(?:at )?\d\d?(?:[-_.:]\d\d){1,2}\s[ap]m(?![^\W_]))"
    r"|(?<![^\W_])(?:v|part)?\d+(?![^\W_])"
    r"|\d{4,}|(?<=[^\W\d_]{3})\d+(?![^\W_])"  # `orders20310304` and `orders2`, but not `s3` or `b2b`
    r"|(?<=[ -]) ?copy(?: \(?\d+\)?)?$"
)
_WRITERS_OWN = re.compile(r"(?:part|part_[mr]|dt|date|day|month|year|hour)?")
_YEAR = r"(?:19|20|21)\d\d"
_DATES = (
    rf"(?<!\d)(?P<y>{_YEAR})(?P<m>\d\d)(?P<d>\d\d)(?:\d\d){{0,3}}(?!\d)",
    rf"(?<!\d)(?P<y>{_YEAR})[-_./ ](?:month=)?(?P<m>\d\d?)[-_./ ](?:day=)?(?P<d>\d\d?)(?!\d)",
    rf"(?<!\d)(?P<y>{_YEAR})[年년] ?(?P<m>\d\d?)[月월](?: ?(?P<d>\d\d?)[日일])?",
    rf"(?<!\d)(?P<m>\d\d?)[-_. ](?P<d>\d\d?)[-_. ](?P<y>{_YEAR})(?!\d)",
    rf"(?<!\d)(?P<d>\d\d?)[-_. ](?P<m>\d\d?)[-_. ](?P<y>{_YEAR})(?!\d)",
    rf"(?<!\d)(?P<m>\d\d)(?P<d>\d\d)(?P<y>{_YEAR})(?!\d)",
    rf"(?<!\d)(?P<d>\d\d)(?P<m>\d\d)(?P<y>{_YEAR})(?!\d)",
    rf"(?<!\d)(?P<d>\d\d?)[-_. ]?(?P<m>{_MONTH})[-_. ]?(?P<y>{_YEAR})(?!\d)",
    rf"(?<![a-z])(?P<m>{_MONTH})[-_. ]?(?:(?P<d>\d\d?)[-_., ]+)?(?P<y>{_YEAR})(?!\d)",
    rf"(?<!\d)(?P<y>{_YEAR})[-_./ ]?(?P<m>\d\d|{_MONTH})(?P<d>)(?![^\W_])",
)
_PARTS = rf"(?P<id>[0-9a-f-]{{36}}|[0-9a-f]{{16,}})|(?P<number>[0-9]+)|(?P<month>{_MONTH})|."
_ANY = {"id": "[0-9A-Fa-f-]{16,}", "number": "[0-9]+", "month": f"(?i:{'|'.join(_MONTHS)})[A-Za-z]*"}
_HAS_YEAR = re.compile(_YEAR)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """When it is first used, because compiling them all would add 15 ms to every command."""
    return re.compile(pattern, re.IGNORECASE)


def stem(name: str) -> str:
    """A name less its extensions: every one that names a format or a codec, or else the last."""
    known = _EXTENSIONS.search(name)
    return name[: known.start()] if known and known.start() else name.rpartition(".")[0] or name


def table_for(path: str, source: str) -> str:
    """The name less its dates and counters. Where nothing is left, the nearest folder's, and at last the source's."""
    *folders, name = path.split("/")
    # Rotated logs put the date last: `access.log-20310304`.
    name = stem(re.sub(r"(?<=\.log)[-_.][\d_-]+", "", name))
    for part in (name, *(stem(folder) for folder in reversed(folders))):
        table = snake_case(_compiled(_VARYING).sub(" ", part))
        if not _WRITERS_OWN.fullmatch(table):
            return table
    return snake_case(source) or "data"


def fixed_start(path: str) -> str:
    """What comes before the first date or counter."""
    return path[: found.start()] if (found := _compiled(_VARYING).search(path)) else path


def shape(path: str) -> str:
    """A regex for this path with any other dates and counters in it."""
    pieces, end = [], 0
    for found in _compiled(_VARYING).finditer(path):
        pieces += [re.escape(path[end : found.start()]), _compiled(_PARTS).sub(_any_such, found[0])]
        end = found.end()
    return "".join(pieces) + re.escape(path[end:])


def _any_such(part: re.Match[str]) -> str:
    return _ANY[part.lastgroup] if part.lastgroup else re.escape(part[0])


class DateReading(NamedTuple):
    iso: str
    start: int  # In the path
    end: int
    day_first: bool | None  # None unless day and month are both numbers, and come before the year


def date_in(path: str) -> str:
    """The last date in a path, in ISO form, or "". It only tells days apart: `03-04-2031` may be either of two."""
    return next((reading.iso for reading in _readings(path)), "") if _HAS_YEAR.search(path) else ""


def dates_in(path: str) -> list[DateReading]:
    """The reading of `date_in`, and then any other reading of the same characters."""
    readings = list(_readings(path))
    return [each for each in readings if each[1:3] == readings[0][1:3]]


def _readings(path: str) -> Iterator[DateReading]:
    for offset in (path.rfind("/") + 1, 0):
        for pattern in map(_compiled, _DATES):
            for found in reversed(list(pattern.finditer(path, offset))):
                month = int(found["m"]) if found["m"].isdigit() else _MONTHS.index(found["m"][:3].lower()) + 1
                try:
                    iso = date(int(found["y"]), month, int(found["d"] or 1)).isoformat()
                except ValueError:
                    continue
                ends_with_year = found["m"].isdigit() and found.start("m") < found.start("y")
                day_first = found.start("d") < found.start("m") if ends_with_year else None
                yield DateReading(iso, found.start(), max(map(found.end, "ymd")), day_first)

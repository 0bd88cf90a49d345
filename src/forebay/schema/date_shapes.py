"""The spellings of dates and times. The patterns are for shapes, in which every digit is a 9."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from forebay.schema.months import is_weekday, months_named
from forebay.schema.reading import UNDECLARED, Declaration, Family
from forebay.text.date_formats import FRACTION, HALF, WORD, ZONE, shape_pattern

_MONTH = rf"(?P<name>{WORD})\.?"
_WEEKDAY = r"(?:(?P<weekday>[^\W\d_]{2,}(?:-feira)?)\.?,? )?"
_DAY = r"(?P<day>99?)(?:st|nd|rd|th|er|\.)?"
_CLOCK = rf"(?P<hour>99?)(?::(?P<minute>99)(?::(?P<second>99)(?:[.,]{FRACTION})?)?|(?=\s?[ap]))(?:\s?{HALF})?"
AFTERNOON = ("p", "오후", "下午", "午後")
# Beside a date, a time may be spelt in ways that would be a number or a code alone.
_CLOCK_OF_DATE = (
    r"(?:(?P<half_first>오전|오후|上午|下午|午前|午後) ?)?(?P<hour>99?)"
    r"(?:(?:[:h時时]|(?<=99)\.|[-.](?=99[-.]99))(?P<minute>99)分?"
    rf"(?:(?:[:.分]|-(?<=-99-)|(?<=分))(?P<second>99)秒?(?:(?:[.,]|:(?=999)){FRACTION})?)?|(?=\s?[ap]))"
    rf"(?:\s?{HALF}| ?(?:h|hs\.?|uhr))?"
)
_UNPADDED_CLOCK = r"(?P<hour>99?):(?P<minute>99?):(?P<second>99?)"  # With two parts, `5:8` may be a score
_BEFORE_TIME = r"(?:t|,?\s+|[:_]|-(?=99[-.:]99[-.:]99)| - | (?:at|um|à|às|a las|alle|kl\.?|klo) )"
_TIME_OF_DATE = rf"(?:{_BEFORE_TIME}{_CLOCK_OF_DATE}{ZONE}?)?"
_WEEKDAY_AFTER = r"(?: ?\([月火水木金土日월화수목금토일]\))?"
_YEAR_WORD = r"(?:\.|\s?(?:г|р|r)\.)?"  # What Slavic languages put after the year
_ISO = r"(?P<year>9999)(?P<mark>[-/])(?P<month>99?)(?P=mark)(?P<day>99?)"
_DATES = (
    _ISO + _WEEKDAY_AFTER,
    r"(?P<year>9999)\.(?P<month>99)\.(?P<day>99)\.?",
    r"(?P<year>9999)\.(?P<month>99?)\.(?P<day>99?)(?= 99?:)",  # Without a time, `2031.1.2` is a version
    r"(?P<year>9999):(?P<month>99):(?P<day>99)",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)(?=[t ]99?:)",
    r"(?P<year>9999)\. (?P<month>99?)\. (?P<day>99?)\.?",
    r"(?P<year>9999)[年년] ?(?P<month>99?)[月월] ?(?P<day>99?)[日일]" + _WEEKDAY_AFTER,
    rf"(?P<year>9999)(?P<mark>[-/ ]){_MONTH}(?P=mark)(?P<day>99?)",
    rf"(?P<year>9999)\. {_MONTH} (?P<day>99?)\.",
    rf"{_WEEKDAY}(?P<first>99?)(?P<mark>[-/]|\. ?)(?P<next>99?)(?P=mark)(?P<year>9999){_YEAR_WORD}",
    r"(?P<first>99?)(?P<mark>[-/])(?P<next>99?)(?P=mark)(?P<year>99)",
    r"(?P<first>99)(?P<mark>\.)(?P<next>99)\.(?P<year>99)",  # Without a time, `1.2.10` is a version
    r"(?P<first>99?)(?P<mark>\.)(?P<next>99?)\.(?P<year>99)(?=,? 99?:)",
    rf"{_WEEKDAY}{_DAY}(?P<mark>[-/ ]?){_MONTH},?(?P=mark)'?(?P<year>9999|99){_YEAR_WORD}",
    rf"{_WEEKDAY}(?P<day>99?) de {_MONTH} del? (?P<year>9999)",
    rf"{_WEEKDAY}{_MONTH}[-/ ] ?{_DAY}(?:, ?|[-/ ])(?P<year>9999|99)",
)
# These have their time of day in a place of its own.
_WITH_TIMES = (
    rf"{_WEEKDAY}{_MONTH} +(?P<day>99?) (?=99:){_CLOCK}{ZONE}? (?P<year>9999)",
    rf"{_ISO} {_UNPADDED_CLOCK}",
    rf"(?P<first>99?)(?P<mark>[-/.])(?P<next>99?)(?P=mark)(?P<year>9999) {_UNPADDED_CLOCK}",
    rf"(?=99?:){_CLOCK},? (?P<first>99?)(?P<mark>[-/.])(?P<next>99?)(?P=mark)(?P<year>9999)",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)[t;:]"
    rf"(?P<hour>99)(?P<minute>99)(?:(?P<second>99)(?:\.{FRACTION})?)?{ZONE}?",
    r"(?P<year>9999)-(?P<month>99)-(?P<day>99)t(?P<hour>99)(?:(?=z|[-+]99:99$|\+99$)" + ZONE + ")?",
    # .NET and OData count milliseconds from 1970 in UTC. An offset after them only says where the writer was.
    r"/date\((?P<before_1970>-)?(?P<kiloseconds>9{0,9}?)(?P<milliseconds>9{1,6})(?:[-+]9999)?\)/",
)
# A date has no room for the zone, so this takes a declaration. Outside XML, what follows may be a time of day.
_XML_DATE = r"(?P<year>9999)-(?P<month>99)-(?P<day>99)(?:z|[-+]99:99)"
# Bare digits are a date only in a column that is declared or named as one.
_COMPACT = (
    r"(?P<year>9999)(?P<month>99)(?P<day>99)"
    rf"(?:[t _:-]?(?P<hour>99):?(?P<minute>99)(?::?(?P<second>99)(?:\.{FRACTION})?)?{ZONE}?)?"
)
_BARE_DIGITS = ("9" * 8, "9" * 12, "9" * 14)  # Ten or thirteen may count the time since 1970.
_MAY_BE_DATE = re.compile("9[^9]+9")  # Each has two numbers.
_MAY_HAVE_TIME = re.compile(r"9:99.* 99| 99?:(?:9:99?|99:9)$|^9{8}[tT;:]9999|^9999-99-99T99(?!:)|^/Date\(")
_HOURS_FROM_TO = re.compile(r" (\d\d?:\d\d)-(\d\d:\d\d)$")
_LONGEST = 80


class DateShape(NamedTuple):
    family: Family
    digits: dict[str, range]  # The bytes of each numeric part
    words: dict[str, str]
    months: set[int]  # Those that its month's name may stand for

    @property
    def ordered(self) -> bool:
        """Whether its reading depends on the order of day, month and year."""
        return "first" in self.words

    @property
    def short_year(self) -> bool:
        return len(self.words.get("year", "")) == 2


@lru_cache(maxsize=32)
def _compiled(date: str) -> re.Pattern[str]:
    is_whole = date in (_CLOCK, _COMPACT, _XML_DATE, *_WITH_TIMES)
    return re.compile(date if is_whole else date + _TIME_OF_DATE, re.IGNORECASE)


def _patterns(text: str, declaration: Declaration) -> Iterator[re.Pattern[str]]:
    if declaration.format:
        return iter((shape_pattern(declaration.format), _compiled(_ISO)))
    # Compiling is slow, above all for the time of day, so each is compiled only for text that starts with its date.
    dates = (date for date in _DATES if re.match(date, text, re.IGNORECASE)) if _MAY_BE_DATE.search(text) else ()
    compact = [_COMPACT] if declaration.stated or (declaration.named_date and text in _BARE_DIGITS) else []
    with_times = _WITH_TIMES if _MAY_HAVE_TIME.search(text) else ()
    with_zones = [_XML_DATE] if declaration.in_xml and declaration.stated else []
    return map(_compiled, chain(dates, with_times, [_CLOCK], compact, with_zones))


@lru_cache(maxsize=4096)
def shape_of(text: str, declaration: Declaration) -> DateShape | None:
    if len(text) > _LONGEST or "9" not in text:
        return None
    matches = filter(None, (pattern.fullmatch(text) for pattern in _patterns(text, declaration)))
    return next(filter(None, (_shape(found, declaration.language) for found in matches)), None)


def _shape(found: re.Match[str], language: str | None) -> DateShape | None:
    words = {name: part for name, part in found.groupdict().items() if part}
    months = months_named(words["name"], language) if "name" in words else set()
    if ("name" in words and not months) or ("weekday" in words and not is_weekday(words["weekday"], language)):
        return None
    if "half_first" in words:
        words["half"] = words.pop("half_first")
    if not words.keys() & {"year", "minute", "half", "milliseconds"}:
        return None
    starts = {name: len(found.string[: found.start(name)].encode()) for name, part in words.items() if part.isdigit()}
    digits = {name: range(start, start + len(words[name])) for name, start in starts.items()}
    is_instant = "zone" in words or "milliseconds" in words
    return DateShape("zoned" if is_instant else "local" if "year" in words else "time", digits, words, months)


def date_family(cell: str, declaration: Declaration = UNDECLARED) -> Family | None:
    """The family that the shape of one cell belongs to."""
    shape = shape_of(re.sub("[0-8]", "9", cell), declaration) if len(cell) <= _LONGEST else None
    return shape.family if shape else None


def is_a_span_of_hours(cell: str) -> bool:
    """Whether the cell ends like `10:00-11:00`, which would otherwise be read as a time and its offset."""
    hours = _HOURS_FROM_TO.search(cell)
    return hours is not None and hours[1].zfill(5) < hours[2]

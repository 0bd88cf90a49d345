"""The date in a file's name, by a pipeline's `date` rule, and windows of such dates."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from forebay.model.options import DateRule
from forebay.text.patterns import compile_regex

_JAVA = {
    **dict.fromkeys(("yyyy", "YYYY", "uuuu"), "%Y"),
    **dict.fromkeys(("yy", "YY"), "%y"),
    **dict.fromkeys(("dd", "DD"), "%d"),
    **dict.fromkeys(("HH", "hh"), "%H"),
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "d": "%-d",
    "DDD": "%j",
    "H": "%-H",
    "ss": "%S",
    "T": "T",
}
_SHAPES = {
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), "[0-9]{2}"),
    **dict.fromkeys(("%-m", "%-d", "%-H"), "[0-9]{1,2}"),
    "%Y": "[0-9]{4}",
    "%j": "[0-9]{3}",
    "%b": "[A-Za-z]{3}",
    "%B": "[A-Za-z]{3,9}",
    "%%": "%",
}
_SEPARATORS = "-_./ :"
_LIKELY_YEARS = range(1700, 2200)

Span = tuple[int, int]


@dataclass(frozen=True)
class NameDate:
    """A date that was read from a name. Spans are half-open, in the file's relative path."""

    when: datetime
    hourly: bool
    span: Span
    hour_span: Span | None = None

    @property
    def iso(self) -> str:
        return self.when.isoformat(timespec="hours") if self.hourly else self.when.date().isoformat()


class DateReader:
    """Reads dates from paths by one rule. Raises ValueError, with a message for the user, if the rule cannot work."""

    def __init__(self, rule: DateRule, pipeline_regex: str | None = None) -> None:
        self._rule = rule
        pieces = _pieces(rule.pattern)
        if not {"%Y", "%y"} & set(pieces):
            raise ValueError(f'The date pattern "{rule.pattern}" has no year')
        if {"%d", "%-d"} & set(pieces) and not {"%m", "%-m", "%b", "%B"} & set(pieces):
            raise ValueError(f'The date pattern "{rule.pattern}" has a day and no month')
        self._format = "".join(pieces).replace("%-", "%")
        shape = "".join(_SHAPES.get(piece) or re.escape(piece) for piece in pieces)
        self._shape, self._anywhere = re.compile(shape), re.compile(f"(?<![0-9]){shape}(?![0-9])")
        self.hourly = "%H" in self._format or rule.hour_index is not None or rule.hour_group is not None
        self._regex = self._compile(rule, pipeline_regex)
        selecting = compile_regex(pipeline_regex or "")
        self._with_date_group = selecting if "date" in selecting.groupindex else None

    @staticmethod
    def _compile(rule: DateRule, pipeline_regex: str | None) -> re.Pattern[str] | None:
        groups = [group for group in (rule.group, rule.hour_group) if group is not None]
        for span in (rule.index, rule.hour_index):
            if span and not 0 <= span[0] <= span[1]:
                raise ValueError(f"{list(span)} is not a first and a last position, counted from 0")
        if rule.index and (rule.regex or groups):
            raise ValueError("Give `index` or `regex`, not both")
        if not rule.regex and not groups:
            return None
        if not (text := rule.regex or pipeline_regex):
            raise ValueError("`group` needs a `regex`, here or in the pipeline")
        regex = compile_regex(text)
        for group in groups:
            if group not in (*regex.groupindex, *range(regex.groups + 1)):
                raise ValueError(f"The regex has no group {group}")
        return regex

    def read(self, path: str) -> NameDate:
        """Raises ValueError if the name holds no such date."""
        span, hour_span = self.locate(path)
        text = path[slice(*span)]
        if not (when := self._parse(text)):
            raise ValueError(f'"{text}" in its name is not a date of the form {self._rule.pattern}.')
        if hour_span:
            hour = path[slice(*hour_span)]
            if not re.fullmatch("[01]?[0-9]|2[0-3]", hour):
                raise ValueError(f'"{hour}" in its name is not an hour from 00 to 23.')
            when = when.replace(hour=int(hour))
        return NameDate(when, self.hourly, span, hour_span)

    def _parse(self, text: str) -> datetime | None:
        try:
            when = datetime.strptime(text, self._format)
        except ValueError:
            return None
        # strptime takes day 366 of a short year for the next year's first.
        overflows = "%j" in self._format and when.strftime("%j") not in text
        return when.replace(minute=0, second=0) if self._shape.fullmatch(text) and not overflows else None

    def _search(self, path: str, name_start: int) -> Span:
        """The pipeline's group `date`, or else the first date in the name, or else in its folders."""
        if regex := self._with_date_group:
            offset = 0 if reads_path(regex) else name_start
            if (group := regex.fullmatch(path[offset:])) and self._shape.fullmatch(group["date"] or ""):
                return group.start("date") + offset, group.end("date") + offset
        for candidates in (self._anywhere.finditer(path, name_start), self._anywhere.finditer(path)):
            found = list(candidates)
            for each in found:
                # An account's number may have a date's shape, but seldom a likely year too.
                if (when := self._parse(each[0])) and when.year in _LIKELY_YEARS:
                    return each.span()
            if found:
                raise ValueError(f'"{found[0][0]}" in its name is not a date of the form {self._rule.pattern}.')
        raise ValueError(f"Its name holds no date of the form {self._rule.pattern}.")

    def locate(self, path: str) -> tuple[Span, Span | None]:
        """Where the date and the hour should be, whatever stands there. Raises ValueError."""
        rule, name_start = self._rule, path.rfind("/") + 1
        hour_span = rule.hour_index and _trimmed(path, name_start, rule.hour_index)
        if rule.index:
            return _trimmed(path, name_start, rule.index), hour_span
        if not self._regex:
            return self._search(path, name_start), hour_span
        offset = 0 if reads_path(self._regex) else name_start
        found = (self._regex.search if rule.regex else self._regex.fullmatch)(path[offset:])
        if not found:
            raise ValueError(f"Its name does not match the date's regex, `{self._regex.pattern}`.")
        usual = "date" if "date" in self._regex.groupindex else min(self._regex.groups, 1)
        start, end = found.span(usual if rule.group is None else rule.group)
        if rule.hour_group is not None:
            hour_span = (found.start(rule.hour_group) + offset, found.end(rule.hour_group) + offset)
        return (start + offset, end + offset), hour_span

    def value(self, found: NameDate) -> date | datetime:
        """What goes into `_date`. Raises ValueError."""
        try:
            shifted = found.when + timedelta(days=self._rule.shift_days)
        except OverflowError:
            raise ValueError(f"A shift of {self._rule.shift_days:,} days takes its date off the calendar.") from None
        return shifted if self.hourly else shifted.date()


def reads_path(regex: re.Pattern[str]) -> bool:
    """Whether a regex is meant for the relative path: it has a `/` that is not in a class such as `[^/]`."""
    return "/" in re.sub(r"\[\^[^\]]*\]", "", regex.pattern)


def _trimmed(path: str, offset: int, index: Span) -> Span:
    text = path[offset + index[0] : offset + index[1] + 1]
    start = offset + index[0] + len(text) - len(text.lstrip(_SEPARATORS))
    return start, start + len(text.strip(_SEPARATORS))


def _pieces(pattern: str) -> list[str]:
    """The pattern as strftime directives and literal text."""
    if "%" in pattern:
        pieces: list[str] = re.findall(r"%-?.?|[^%]+", pattern.replace("%F", "%Y-%m-%d"), re.DOTALL)
    else:
        pieces = []
        for found in re.finditer(r"'([^']*)'|([A-Za-z])\2*|.", pattern, re.DOTALL):
            if found[0] == "mm":
                before = [piece for piece in pieces if piece in _SHAPES][-1:]
                pieces.append("%M" if before in (["%H"], ["%-H"]) else "%m")
            elif found[2]:
                pieces.append(_JAVA.get(found[0], f"%?{found[0]}"))
            else:
                pieces.append(found[0] if found[1] is None else found[1])
    directives = [piece.replace("-", "") for piece in pieces if piece.startswith("%") and piece != "%%"]
    for piece in pieces:
        if piece.startswith("%") and piece not in _SHAPES:
            raise ValueError(f'"{piece.removeprefix("%?")}" means nothing in a date pattern. Try yyyy, MM, dd and HH')
    if len(set(directives)) < len(directives):
        raise ValueError(f'The date pattern "{pattern}" has a part twice. MM is the month, and mm the minute')
    return pieces


@dataclass(frozen=True)
class Window:
    """From `start` up to, and not including, `end`."""

    start: datetime = datetime.min
    end: datetime = datetime.max

    @classmethod
    def parse(cls, first: str | date | None, last: str | date | None, today: date) -> Window:
        """`first` and `last` are included. Raises ValueError."""
        window = cls(
            _period(first, today)[0] if first else datetime.min, _period(last, today)[1] if last else datetime.max
        )
        if window.start >= window.end:
            raise ValueError(f"The window is empty: {first} is after {last}.")
        return window

    def holds(self, found: NameDate) -> bool:
        """A daily file is in the window if any hour of its day is."""
        start = self.start if found.hourly else self.start.replace(hour=0)
        return start <= found.when < self.end


def _period(bound: str | date, today: date) -> tuple[datetime, datetime]:
    text = bound.isoformat(timespec="hours")[:13] if isinstance(bound, datetime) else str(bound)
    text = {"today": str(today), "yesterday": str(today - timedelta(days=1))}.get(text.lower(), text)
    for form, length in (("%Y-%m-%d", timedelta(days=1)), ("%Y-%m-%dT%H", timedelta(hours=1))):
        try:
            start = datetime.strptime(text, form)
        except ValueError:
            continue
        return start, start + min(length, datetime.max - start)
    raise ValueError(f'"{bound}" is not a date. Write 2031-03-04, 2031-03-04T10, today or yesterday.')

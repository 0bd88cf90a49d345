"""Turn the lines of a log into typed columns, by its `LogFormat` or by a regex."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import flags, rewrite
from forebay.errors import BadFile, Misconfigured
from forebay.formats.apache_log.detection import NAMED_FORMATS, detect_format
from forebay.formats.apache_log.layout import LogField, layout_of
from forebay.formats.apache_log.spans import Places, Text, locate
from forebay.formats.apache_log.times import read_times
from forebay.formats.line_records import Mask, ParsedLines, match_lines, null_where
from forebay.model.options import FormatOptions
from forebay.model.types import text_field
from forebay.text.patterns import compile_regex

_REQUEST_PARTS = ("method", "path", "protocol")
_TIME = re.compile(r"\d\d/[A-Za-z]{3}/\d{4}(?::\d\d){3} [-+]\d{4}")
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\bnrtv]))')
_ESCAPED = dict(zip(b'"\\bnrtv', b'"\\\b\n\r\t\v', strict=True))
_CONTROL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]")
_MOST_DIGITS = 18


def reader_for(options: FormatOptions, sample: Sequence[str]) -> FormatReader | RegexReader:
    if options.regex and options.log_format:
        raise Misconfigured("Set `format.log_format` or `format.regex`, not both.")
    nulls = ("-",) if options.nulls is None else options.nulls
    if options.regex:
        return RegexReader(options.regex, nulls, sample)
    if options.log_format:
        return FormatReader(options.log_format, nulls)
    written = detect_format(sample)
    if not written and any(not line.startswith("#") for line in sample):
        remedy = "Set `format.log_format` to the server's LogFormat, or `format.regex`."
        raise BadFile("The first lines are in none of the standard log formats.", remedy=remedy)
    names = {string: name for name, string in NAMED_FORMATS.items()}
    reader = FormatReader(names.get(written, written) if written else "combined", nulls)
    if extras := [name for name in reader.names if name.startswith("extra_")]:
        reader.notes.append(f"Fields after the standard ones are {', '.join(extras)}. `format.log_format` names them.")
    return reader


class FormatReader:
    def __init__(self, log_format: str, nulls: Sequence[str]) -> None:
        self._layout, self._nulls = layout_of(log_format), nulls
        self._misfit = f"The line does not fit the log format `{log_format}`."
        taken = {field.name for field in self._layout.fields}
        self._parts = [part for part in _REQUEST_PARTS if part not in taken]
        self.settings = {"log_format": log_format}
        self.names = [
            name for field in self._layout.fields for name in (field.name, *self._parts * (field.kind == "request"))
        ]
        self.notes: list[str] = []

    def fits(self, line: str) -> bool:
        return self._layout.regex.fullmatch(line.encode()) is not None

    def parse(self, lines: pa.Array) -> ParsedLines:
        parsed, text = ParsedLines(), Text(lines)
        spans, fits = locate(self._layout, text)
        parsed.reject(~fits, self._misfit)
        for field, (starts, ends) in zip(self._layout.fields, spans, strict=True):
            self._add(parsed, field, text, starts, ends, fits)
            if field.kind == "request":
                for name, span in _request_parts(text, starts, ends, fits).items():
                    if name in self._parts:
                        self._add(parsed, LogField(name, "text"), text, *span)
        return parsed

    def _add(
        self, parsed: ParsedLines, field: LogField, text: Text, starts: Places, ends: Places, present: Mask
    ) -> None:
        def spelled(spelling: str) -> Mask:
            code = spelling.encode()
            found: Mask = (ends - starts == len(code)) & text.holds(code, starts)
            return found

        for spelling in ("-", "", *self._nulls) if field.kind in ("integer", "time") else self._nulls:
            present = present & ~spelled(spelling)
        if field.kind == "user":  # Apache's spelling of an empty name
            ends = ends - 2 * spelled('""')
        cells = text.cut(starts, ends, present)
        if field.kind == "time":
            _add_times(parsed, field.name, cells)
        elif field.kind == "integer":
            _add_integers(parsed, field.name, cells)
        else:
            cells = rewrite(cells, present & (text.find(b"\\", starts) < ends), unescape)
            own = pa.field(field.name, pa.string()) if field.kind == "cell" else text_field(field.name)
            parsed.columns.append((own, cells))


class RegexReader:
    """Reads lines by a regex. Its groups become untyped cells, except those that hold Apache's form of time."""

    def __init__(self, regex: str, nulls: Sequence[str], sample: Sequence[str]) -> None:
        try:
            self._pattern, self._nulls = compile_regex(regex), nulls
        except ValueError as error:
            raise Misconfigured(f"`format.regex`: {error}.") from None
        self.settings = {"regex": regex}
        self.names = list(self._pattern.groupindex)
        self.notes: list[str] = []
        if not self.names:
            raise Misconfigured("`format.regex` has no named group, such as `(?<level>\\w+)`, to make a column of.")
        matches = [match for line in sample if (match := self._pattern.fullmatch(line))]
        self._times = set()
        for name in self.names:
            values = [match[name] for match in matches if match[name] and match[name] not in nulls]
            if 2 * sum(_TIME.fullmatch(value) is not None for value in values) > len(values):
                self._times.add(name)

    def fits(self, line: str) -> bool:
        return self._pattern.fullmatch(line) is not None

    def parse(self, lines: pa.Array) -> ParsedLines:
        parsed = ParsedLines()
        groups = match_lines(self._pattern, lines, parsed)
        for name, number in self._pattern.groupindex.items():
            cells = null_where(groups[number - 1], self._nulls)
            if name in self._times:
                _add_times(parsed, name, null_where(cells, [""]))
            else:
                parsed.columns.append((pa.field(name, pa.string()), cells))
        return parsed


def _request_parts(text: Text, starts: Places, ends: Places, fits: Mask) -> dict[str, tuple[Places, Places, Mask]]:
    """The spans in `GET /path HTTP/1.1` or `GET /path`. Anything else that a client sent has no parts."""
    first, last = text.find(b" ", starts), text.find_last(b" ", ends)
    spaced = fits & (first < ends)
    versioned = spaced & (first < last) & (last + len(" HTTP/") < ends) & text.holds(b" HTTP/", last)
    bare = spaced & (first == last) & (first + 1 < ends) & text.holds(b" /", first)
    present = (versioned | bare) & (text.find(b"\\", starts) > first) & (first > starts)
    path_ends = last + (ends - last) * bare
    spans = (starts, first, present), (first + 1, path_ends, present), (last + 1, ends, present & versioned)
    return dict(zip(_REQUEST_PARTS, spans, strict=True))


def _add_times(parsed: ParsedLines, name: str, cells: pa.Array) -> None:
    times, bad = read_times(cells)
    parsed.reject_cells(bad, cells, name, "a time such as 04/Mar/2031:09:00:00 +0000")
    parsed.columns.append((pa.field(name, times.type), times))


def _add_integers(parsed: ParsedLines, name: str, cells: pa.Array) -> None:
    good = pc.and_(pc.ascii_is_decimal(cells), pc.less_equal(pc.binary_length(cells), _MOST_DIGITS))
    if good.false_count:
        parsed.reject_cells(flags(pc.invert(good)), cells, name, "an integer")
        cells = pc.if_else(good, cells, None)
    parsed.columns.append((pa.field(name, pa.int64()), cells.cast(pa.int64())))


def unescape(written: str) -> str:
    """Undo the server's escapes. Binary data, such as a TLS handshake sent to a plain port, stays as written."""
    data = _ESCAPE.sub(lambda m: bytes([int(m[1], 16) if m[1] else _ESCAPED[m[2][0]]]), written.encode())
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return written
    return written if _CONTROL.search(text) else text

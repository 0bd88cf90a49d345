"""A parser for each SerDe."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from forebay.errors import BadFile, Misconfigured
from forebay.formats.hive.cells import Syntax, by_position
from forebay.formats.hive.properties import Properties, wrong
from forebay.formats.line_records import LineRecords, ParsedLines, is_blank, match_lines
from forebay.formats.opening import check_width
from forebay.formats.parser import Document, Parser
from forebay.formats.values import own_field
from forebay.model import Batch, Reject
from forebay.model.types import from_arrow
from forebay.registry import parsers
from forebay.text.patterns import compile_regex

# Hive leaves out the control characters that text is likely to hold.
_DEEPER_SEPARATORS = [chr(code) for code in (*range(4, 9), 11, *range(14, 27), *range(28, 32))]
_NAME = re.compile(r"[^\W\d][\w .()/%#-]*")
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,:/ TZ+]*")


class _SerDe(Parser):
    name = ""

    def __init__(self, document: Document) -> None:
        self._properties = properties = Properties(document.options.serde_properties)
        options = document.options
        from_properties: dict[str, Any] = {
            "encoding": properties.get("serialization.encoding"),
            "skip_footer": properties.count("skip.footer.line.count"),
        }
        if (above := properties.count("skip.header.line.count")) is not None:
            # The last of those lines names the columns, unless `columns` does.
            header = above > 0 and not properties.names and self.name not in ("RegexSerDe", "JsonSerDe")
            header = header if options.header is None else options.header
            from_properties |= {"skip_rows": max(0, above - header), "header": header}
        unset = {key: value for key, value in from_properties.items() if getattr(options, key) is None}
        super().__init__(replace(document, options=replace(options, **unset)))
        if properties.text("line.delim") not in (None, "\n", "\\n", "10"):
            raise wrong("line.delim", "can only be a newline, as in Hive")
        self.dialect = {"type": "hive_text", "serde": self.name}
        if options.serde_properties:
            self.dialect["serde_properties"] = dict(options.serde_properties)
        self.names = properties.names
        self._syntax = Syntax()

    def _refuse_nesting(self) -> None:
        if any(pa.types.is_nested(kind) for kind in self._properties.types or ()):
            raise wrong("columns.types", f"has an array, map or struct, which {self.name} does not read")

    def _column_names(self, width: int) -> list[str]:
        return self.names or [f"column_{number}" for number in range(1, width + 1)]

    def _add_columns(self, parsed: ParsedLines, columns: Sequence[pa.Array]) -> ParsedLines:
        types = self._properties.types
        for at, (name, cells) in enumerate(zip(self._column_names(len(columns)), columns, strict=True)):
            kind = types[at] if types else pa.string()
            values, bad = self._syntax.read(cells, kind)
            if bad.any():
                parsed.reject_cells(bad, cells, name, f"of the type {from_arrow(kind)}")
            parsed.columns.append((own_field(name, kind) if types else pa.field(name, kind), values))
        return parsed


class _ByLine(_SerDe):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._records = LineRecords(self.document)
        self.notes += self._records.guesses
        self._width = 0
        self._sniff()
        self.dialect["encoding"] = self._records.encoding
        self.records_start = self._records.records_start

    def _sniff(self) -> None:
        raise NotImplementedError

    def _parse(self, lines: pa.Array) -> ParsedLines:
        raise NotImplementedError

    def batches(self) -> Iterator[Batch]:
        return self._records.batches(self._parse, self._column_names(self._width), self.notes)


class LazySimple(_ByLine):
    name = "LazySimpleSerDe"

    def _delimiter(self) -> str:
        return self._properties.mark("field.delim", "serialization.format") or "\x01"

    def _sniff(self) -> None:
        self._syntax = self._read_syntax()
        lines = self._records.sample
        filled = [line for line in lines if not is_blank(line)]
        rows = self._syntax.split(pa.array(filled, pa.string()), 0).to_pylist()
        header = self.document.options.header
        if header is None and (header := self._starts_with_names(rows)):
            self.notes.append("The first line was taken for the column names. If it is data, set `format.header`.")
        self.dialect["header"] = header
        if header and rows:
            self._records.start_at(lines.index(filled[0]) + 1, header=True)
            self.names = self.names or rows[0]
        widths = Counter(map(len, rows)) or Counter([1])
        usual = max(widths) if self._syntax.pad else max(widths, key=lambda width: (widths[width], width))
        self._width = self._properties.width or len(self.names or ()) or usual
        check_width(self.document, self._width, 1)
        if self.names and len(self.names) != self._width:
            raise BadFile(f"The header has {len(self.names)} names, and `columns.types` has {self._width} types.")
        if not self._properties.types and any("\x02" in line or "\x03" in line for line in filled):
            self.notes.append("Arrays, maps and structs stay text until `columns.types` declares them.")

    def _read_syntax(self) -> Syntax:
        properties, options = self._properties, self.document.options
        separators = [
            options.delimiter or self._delimiter(),
            properties.mark("collection.delim", "colelction.delim") or "\x02",  # Hive misspelt it up to version 2
            properties.mark("mapkey.delim") or "\x03",
            *_DEEPER_SEPARATORS,
        ]
        if any(_levels(kind) >= len(separators) for kind in properties.types or ()):
            raise wrong("columns.types", f"is nested more than {len(separators) - 1} levels deep")
        null = properties.text("serialization.null.format")
        nulls = options.nulls if options.nulls is not None else ["\\N" if null is None else null]
        escape = None if properties.get("escape.delim") is None else properties.mark("escape.delim") or "\\"
        return Syntax(separators, nulls, options.escape or escape, options.short_rows == "pad")

    def _starts_with_names(self, rows: list[list[str]]) -> bool:
        """Hive writes no header, so it takes the declared names, or a word above numbers, to show that there is one."""
        if not rows:
            return False
        first, others = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
        if self.names:
            return _same_names(first, self.names)
        if len(set(first)) < len(first) or not all(_NAME.fullmatch(cell) and cell != "NaN" for cell in first):
            return False
        if set(first) & {*self._syntax.nulls, "NULL", "null", "NA", "N/A", "Infinity"}:
            return False
        for name, *cells in zip(first, *others, strict=True):
            values = [cell for cell in cells if cell not in ("", name, *self._syntax.nulls)]
            if values and all(map(_NUMBER_OR_DATE.fullmatch, values)):
                return True
        return not others and bool(self.document.usual.get("header"))

    def _parse(self, lines: pa.Array) -> ParsedLines:
        most = self._width if self._properties.flag("serialization.last.column.takes.rest") else None
        columns, counts = by_position(self._syntax.split(lines, 0, most), self._width)
        parsed = ParsedLines()
        for count in np.unique(counts[self._syntax.miscounted(counts, self._width)]).tolist():
            parsed.reject(counts == count, f"The row has {count} field{'s' * (count != 1)}, not {self._width}.")
        return self._add_columns(parsed, columns)


class MultiDelimit(LazySimple):
    name = "MultiDelimitSerDe"

    def _delimiter(self) -> str:
        if not (delimiter := self._properties.text("field.delim")):
            raise wrong("field.delim", f"is needed by {self.name}")
        return delimiter


class Regex(_ByLine):
    name = "RegexSerDe"

    def _sniff(self) -> None:
        self._refuse_nesting()
        if not (regex := self._properties.get("input.regex")):
            raise wrong("input.regex", f"is needed by {self.name}")
        # In Java, `\w`, `\d` and `\s` know only ASCII.
        flags = "(?as" + "i" * self._properties.flag("input.regex.case.insensitive") + ")"
        try:
            self._pattern = compile_regex(flags + regex)
        except ValueError as error:
            raise wrong("input.regex", f"cannot be used: {error}") from None
        groups, width = self._pattern.groups, self._properties.width
        if not groups or groups != (width or groups):
            raise wrong("input.regex", f"has {groups} groups, and needs one for each column")
        if not self.names and len(self._pattern.groupindex) == groups:
            self.names = list(self._pattern.groupindex)
        self._syntax = Syntax(nulls=self.document.options.nulls or ())
        self._width = groups
        self._records.start_at(1 if self.document.options.header else 0)

    def _parse(self, lines: pa.Array) -> ParsedLines:
        parsed = ParsedLines()
        return self._add_columns(parsed, match_lines(self._pattern, lines, parsed))


class _Borrowed(_SerDe):
    """A SerDe whose files another parser reads."""

    def _borrow(self, kind: str, **settings: Any) -> None:
        options = self.document.options
        unset = {key: value for key, value in settings.items() if getattr(options, key) is None}
        options = replace(options, type=kind, serde=None, serde_properties={}, **unset)
        self._parser: Parser = parsers.get(kind)(replace(self.document, options=options))
        own = {key: value for key, value in self.dialect.items() if key in ("type", "serde", "serde_properties")}
        self.dialect = self._parser.dialect | own
        self.notes, self.records_start = self._parser.notes, self._parser.records_start


class OpenCsv(_Borrowed):
    name = "OpenCSVSerde"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._refuse_nesting()
        delimiter, quote, escape = (self._properties.text(f"{key}Char") for key in ("separator", "quote", "escape"))
        # By default Hive doubles quotes when it writes, and takes a backslash too when it reads: either may be there.
        marks = {"delimiter": delimiter or ",", "quote": quote or '"', "escape": None if escape == '"' else escape}
        # Hive writes nothing but rows, so none is taken for a total or a note.
        plain = {"totals": "keep", "skip_footer": 0}
        self._borrow("delimited", **marks, **plain)
        if self.names and self._parser.names and not _same_names(self.names, self._parser.names):
            # With `columns` given, a first row of other words is data.
            self._borrow("delimited", **marks, **plain, header=False)
        self.names = self.names or self._parser.names
        self._syntax = Syntax(nulls=document.options.nulls or ())

    def batches(self) -> Iterator[Batch]:
        width = self._properties.width
        for batch in self._parser.batches():
            if width and batch.data.num_rows and batch.data.num_columns != width:
                raise BadFile(f"The file has {batch.data.num_columns} columns, and `serde_properties` lists {width}.")
            yield self._declared(batch) if width and batch.data.num_columns == width else batch
        self.notes = self._parser.notes

    def _declared(self, batch: Batch) -> Batch:
        parsed = self._add_columns(ParsedLines(), batch.data.columns)
        data, good = parsed.without_faults()
        rejects = list(batch.rejects)
        for row, (reason, column) in parsed.faults.items():
            cells = tuple(cells[row].as_py() or "" for cells in batch.data.columns)
            rejects.append(
                Reject(batch.lines[row].as_py(), self.dialect["delimiter"].join(cells), reason, column, cells)
            )
        return Batch(data, batch.lines.filter(pa.array(good)), sorted(rejects, key=lambda reject: reject.line))


class JsonSerde(_Borrowed):
    """JSON has names and types of its own, and every key is kept."""

    name = "JsonSerDe"

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._borrow("json")
        self.names = self._parser.names

    def batches(self) -> Iterator[Batch]:
        yield from self._parser.batches()
        self.names, self.notes = self._parser.names, self._parser.notes


_SERDES = (LazySimple, OpenCsv, Regex, MultiDelimit, JsonSerde)


def parser_for(document: Document) -> Parser:
    """The parser for the document's SerDe, which may be given by its short or full class name."""
    named = document.options.serde or LazySimple.name
    for serde in _SERDES:
        if serde.name.lower() == named.strip().rpartition(".")[2].lower():
            return serde(document)
    known = ", ".join(serde.name for serde in _SERDES)
    raise Misconfigured(f'The SerDe "{named}" is not read. `format.serde` can be {known}.')


def _same_names(first: Sequence[str], second: Sequence[str]) -> bool:
    """But for letter case and punctuation."""
    return len({tuple(re.sub(r"[\W_]", "", name).lower() for name in names) for names in (first, second)}) == 1


def _levels(kind: pa.DataType) -> int:
    """How many separators a value needs. A map, being a list of pairs, takes two."""
    return max((1 + _levels(kind.field(at).type) for at in range(kind.num_fields)), default=0)

"""The grammar of delimited text: how characters become records and cells, one record at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

UNCLOSED = 'A quote opens a cell and is never closed. If quotes are part of the values, set format.quote: "".'
AFTER_QUOTE = (
    "A quoted cell is not closed properly, or has a quote in it that is not doubled. "
    "If the sender writes quotes that way, set format.escape or format.quote."
)
STRAY = "A cell that is not quoted has a quote in it, in a file that quotes its cells."
MOST_CELLS = 20_000  # Spreadsheets pad a row with up to 16,384 empty cells
SPACES = " \t"
_TEXT_FORMULA = re.compile(r'="(?:[^"]|"")*+"')  # How a file keeps Excel from dropping leading zeros
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)?")


@dataclass(frozen=True, slots=True)
class TextDialect:
    delimiter: str
    quote: str = '"'
    escape: str = ""
    quoting: bool = True  # The file quotes its cells: spaces round the quotes are padding, and a stray quote is a fault
    aligned: bool = False  # A run of spaces is one delimiter
    wrapped: bool = False  # A spreadsheet has taken each line for one cell, and put it in quotes
    most_cells: int = MOST_CELLS  # The rest of a longer line is left in one cell, which bounds time and memory


@dataclass(slots=True)
class Record:
    line: int
    start: int
    end: int  # Past its line end
    cells: list[str]
    quoted: tuple[int, ...] = ()  # The positions of the cells that were in quotes
    fault: str | None = None

    @property
    def blank(self) -> bool:
        return not self.fault and not "".join(self.cells).strip(SPACES)


def scan(text: str, dialect: TextDialect, line: int = 1, start: int = 0) -> Iterator[Record]:
    """Every record from `start` on. One with a broken quote ends with the line on which that quote opened."""
    grammar = _grammar(dialect)
    quote, escape, delimiter = dialect.quote or "\n", dialect.escape or "\n", dialect.delimiter
    most = dialect.most_cells
    while start < len(text):
        match = _LINE.match(text, start)
        assert match
        first = match[1]
        if quote in first or escape in first:
            record = grammar.record(text, start, line)
            if record.end > match.end():
                line += len(_LINE.findall(text, start, record.end)) - 2
        else:
            cells = re.split(" +", first.strip(" "), maxsplit=most) if dialect.aligned else first.split(delimiter, most)
            record = Record(line, start, match.end(), cells)
        is_wrapped = dialect.wrapped and len(record.cells) == len(record.quoted) == 1
        yield _unwrapped(record, grammar) if is_wrapped else record
        line, start = line + 1, record.end


def _unwrapped(record: Record, grammar: _Grammar) -> Record:
    (text,) = record.cells
    inner = grammar.record(text, 0, record.line)
    return record if inner.fault or inner.end < len(text) else replace(record, cells=inner.cells, quoted=inner.quoted)


def with_paired_quotes(written: str, dialect: TextDialect) -> list[str] | None:
    """The cells of a record whose writer does not double the quotes around a word: `"The "Crown" Inn"`.

    None unless each such pair is whole and holds no delimiter, which leaves the record one reading.
    """
    if dialect.quote != '"' or dialect.escape or dialect.aligned or len(dialect.delimiter) > 1:
        return None
    mark = re.escape(dialect.delimiter)
    pair = rf'"[^"{mark}\s](?:[^"{mark}\r\n]*[^"{mark}\s])?"'
    inside = rf'(?:[^"]|(?<!{mark}){pair}(?!{mark}))*?'
    cell = re.compile(rf'(?:"({inside})"|(?!\s*")((?:[^"{mark}\r\n]|{pair})*+))(?:({mark})|\Z)')
    cells, at = list[str](), 0
    while len(cells) < dialect.most_cells and (match := cell.match(written, at)):
        cells.append(match[2] if match[1] is None else match[1])
        if not match[3]:
            return cells
        at = match.end()
    return None


def line_end(text: str, start: int) -> int:
    """Where the line after the one at `start` begins."""
    match = _LINE.match(text, start)
    assert match
    return match.end()


class _Grammar:
    def __init__(self, dialect: TextDialect) -> None:
        self._dialect = dialect
        quote, escape, delimiter = map(re.escape, (dialect.quote, dialect.escape, dialect.delimiter))
        spaces = "".join(space for space in SPACES if space != dialect.delimiter and dialect.delimiter != " ")
        padding = f"[{spaces}]*?" if dialect.quoting and spaces else ""
        # An escape before anything else is an ordinary character, so that `\N` and `C:\temp` stay as they are.
        special = "|".join(filter(None, (escape, quote, delimiter, r"\r\n?|\n")))
        escaped = f"{escape}(?:{special})?|" if escape else ""
        more = r" +(?![ \r\n]|\Z)" if dialect.aligned else delimiter
        ending = rf"(?:(?P<more>{more})|{' *' if dialect.aligned else ''}(?:\r\n?|\n|\Z))"
        first = re.escape(dialect.delimiter[0])
        partial = f"|(?!{delimiter}){first}" if len(dialect.delimiter) > 1 else ""
        plain = rf"(?P<plain>(?:{escaped}[^{first}{escape}\r\n]++{partial})*+)"
        opening = f"{padding}{quote}" if quote else "(?!)"
        inside = f"(?:{escaped}[^{quote}{escape}]++|{quote}{quote})*+" if quote else ""
        self._cell = re.compile(f"(?:{opening}(?P<quoted>{inside}){quote}{padding}|(?!{opening}){plain}){ending}")
        self._open = re.compile(opening + inside)
        self._escapes = re.compile(f"{escape}({special})" + (f"|{quote}({quote})" if quote else "|(?!)()"))
        self._plain_escapes = re.compile(f"{escape}({special})")
        self._stray = dialect.quoting and dialect.quote == '"'

    def record(self, text: str, start: int, line: int) -> Record:
        quote, escape = self._dialect.quote, self._dialect.escape
        cells: list[str] = []
        quoted: list[int] = []
        at, fault = start, None
        while self._dialect.aligned and text.startswith(" ", at):
            at += 1
        while len(cells) < self._dialect.most_cells and (match := self._cell.match(text, at)):
            inside, cell, more = match.groups()
            if inside is not None:
                quoted.append(len(cells))
                cell = self._escapes.sub(r"\1\2", inside) if escape else inside.replace(quote * 2, quote)
            else:
                if self._stray and quote in cell and quote in (self._plain_escapes.sub("", cell) if escape else cell):
                    fault = fault if _TEXT_FORMULA.fullmatch(cell) else STRAY
                if escape:
                    cell = self._plain_escapes.sub(r"\1", cell)
            cells.append(cell)
            at = match.end()
            if more is None:
                return Record(line, start, at, cells, tuple(quoted), fault)
        opened = self._open.match(text, at)
        end = line_end(text, at)
        cells += text[at:end].rstrip("\r\n").split(self._dialect.delimiter, self._dialect.most_cells - len(cells))
        fault = UNCLOSED if opened and opened.end() == len(text) else AFTER_QUOTE
        return Record(line, start, end, cells, tuple(quoted), fault)


_grammar = lru_cache(maxsize=256)(_Grammar)

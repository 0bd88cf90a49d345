"""Text whose columns have the widths that `format.widths` gives, or that a ruled line under the header shows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.errors import Misconfigured
from forebay.formats.left_out import BLANK, HEADER_AGAIN, RULE, Kind, LeftOut, Lines
from forebay.formats.not_tables import refuse_other_text
from forebay.formats.opening import NO_HEADER, Opening, check_width
from forebay.formats.parser import Document, Parser
from forebay.formats.ruler import Ruler, find_ruler
from forebay.formats.table import SECTION, Row, Top, data_only, find_top, without_repeats
from forebay.formats.table.cells import kind
from forebay.formats.table.header import judge
from forebay.formats.table.note_words import is_note
from forebay.formats.text import Chunk, lines_of
from forebay.formats.trailer import Ending
from forebay.model import Batch, Reject
from forebay.system.parallel import ordered_map

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_RULE = r"^[-=+ ]*(---|===)[-=+ ]*$"
_FILL = " \u00a0"
_SAMPLE_LINES = 120
_MOST_TITLES = 20


class _FixedLine(NamedTuple):
    number: int
    start: int
    end: int
    text: str


class FixedWidthParser(Parser):
    """Gives every cell as a string, without the spaces that fill it up."""

    @classmethod
    def recognises(cls, document: Document, head: bytes) -> bool:
        if document.options.delimiter or (b"--" not in head and b"-\0-" not in head):
            return False
        start = head.replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xff\xfe")
        return find_ruler(start, document.options.skip_rows or 0) is not None

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        options = document.options
        self._opening = opening = Opening(document)
        self._ruler = ruler = None if options.widths else find_ruler(opening.text, options.skip_rows or 0)
        self._spans = _spans(document, ruler)
        skipped = ruler.header_line - 1 if ruler else options.skip_rows or 0
        lines = list(islice(_filled_lines(opening.text, skipped, bool(ruler)), _SAMPLE_LINES))
        if ruler:
            ruler.refuse_wrapping(opening.text)
            options = replace(options, header=True)
        elif lines:
            refuse_other_text(opening.text, lines[0].start, options)
            lines = lines[self._titles(lines) if options.skip_rows is None else 0 :]
        rows = [Row(line.number, self._cells(line.text)) for line in lines]
        top = find_top(rows, replace(options, skip_rows=0), document.usual) if rows else Top(0)
        self._top = top if rows else Top(0, min(skipped, len(opening.text.splitlines())))
        self.names, header = top.names, top.names is not None
        self._header = lines[0].text.rstrip(_FILL) if header else None
        self._columns = self.names or [f"column_{number}" for number in range(1, len(self._spans) + 1)]
        self._start = (lines[top.first_row - 1].end if header else lines[0].start) if lines else len(opening.text)
        self._shortest = 0 if options.short_rows == "pad" else self._shortest_line(lines, top.first_row)
        self.records_start = opening.offset(self._start)
        self.dialect = {
            "type": "fixed_width",
            "encoding": opening.encoding,
            **({} if ruler else {"widths": list(options.widths or ())}),
            "header": header,
            "skip_rows": self._top.skipped,
        }
        self._guesses = opening.notes() + [NO_HEADER] * (bool(lines) and not header and options.header is None)
        self.notes = list(self._guesses)

    def _cells(self, text: str) -> list[str]:
        return [text[start:end].strip(_FILL) for start, end in self._spans]

    def _titles(self, lines: list[_FixedLine]) -> int:
        """How many lines at the top cannot be rows, and have a header or a gap below them."""
        rows = [self._cells(line.text) for line in lines]
        wanted = self.document.options.header is not False
        for at in range(1, min(len(rows), _MOST_TITLES)):
            if kind(rows[at - 1][0]) not in ("word", "empty"):
                break
            if not all(rows[at]):
                continue
            apart = lines[at].number > lines[at - 1].number + 1
            loose = all(self._is_loose(line.text, lines[at].text) for line in lines[:at])
            verdict = judge(rows[at], rows[at + 1 :])
            if (apart and loose) or (wanted and verdict == "header" and (apart or loose)):
                return at
            if verdict == "data":
                break
        return 0

    def _is_loose(self, title: str, row: str) -> bool:
        """Whether a line ignores the columns: it leaves one empty, or has a word across an edge that `row` keeps."""
        edges = [end for _, end in self._spans if " " in row[end - 1 : end + 1] or end >= len(row)]
        across = any(len(title[end - 1 : end + 1].strip()) == 2 for end in edges)
        return across or title.startswith("# ") or not all(self._cells(title))

    def _shortest_line(self, lines: list[_FixedLine], header_rows: int) -> int:
        """Editors drop the spaces that end a line. Where nothing shows that they did, a short line was cut off."""
        if self._ruler:
            return 0
        last_start, total = self._spans[-1]
        rows = [line.text for line in lines[header_rows:]]
        short = sum(len(line.text) < total for line in lines)
        if any(len(row) == total and row.endswith(" ") for row in rows):
            return total if short * 2 <= len(lines) else 0
        if short > 1:
            return 0
        return (
            total if any(kind(row[last_start:]) == "number" and len(row) == total for row in rows) else last_start + 1
        )

    def batches(self) -> Iterator[Batch]:
        left_out = LeftOut(self.text_around)
        self._top.leave_out(left_out)
        ending = Ending(self.document.options, left_out)
        batches = data_only(self._read(ending, left_out), self._read_again, self.document, left_out)
        for batch in ending.checked(batches, self._columns, self.names is not None):
            if self.names and batch.data.num_columns > len(self.names):
                self.names = [*self.names, SECTION]
            yield batch
        self.notes = [*self._guesses, *left_out.notes()]

    def _read_again(self) -> Iterator[Batch]:
        return self._read(Ending(self.document.options, LeftOut()), LeftOut())

    def _read(self, ending: Ending, left_out: LeftOut) -> Iterator[Batch]:
        for batch, others in ordered_map(self._split, ending.body(self._opening.chunks_from(self._start))):
            for what, lines in others.items():
                left_out.add(what, lines)
            if batch.data.num_rows or batch.rejects:
                repeats = [row.cells for row in self._top.repeats[1:]]
                yield without_repeats(batch, repeats, left_out) if repeats else batch

    def _split(self, chunk: Chunk) -> tuple[Batch, dict[Kind, Lines]]:
        lines = lines_of(chunk)
        if self._ruler and b"\t" in chunk.data:  # SQL*Plus saves spaces by writing tabs
            lines = pa.array([line.expandtabs() for line in lines.to_pylist()], pa.string())
        numbers = np.arange(chunk.first_line, chunk.first_line + len(lines))
        trimmed = pc.utf8_rtrim(lines, _FILL)
        masks = {BLANK: pc.equal(pc.ascii_ltrim(trimmed, "\t\f"), "")}
        if self._header:
            masks |= {HEADER_AGAIN: pc.equal(trimmed, self._header), RULE: pc.match_substring_regex(trimmed, _RULE)}
        others = {what: mask.to_numpy(zero_copy_only=False) for what, mask in masks.items()}
        records = ~np.logical_or.reduce(list(others.values()))
        fits = pc.utf8_length(trimmed).to_numpy() <= self._spans[-1][1]
        fits &= pc.utf8_length(lines).to_numpy() >= self._shortest
        if self._ruler:
            fits &= self._ruler.keeps_gaps(lines)
            fits[-1] &= chunk.data.endswith((b"\n", b"\r")) or len(lines[-1].as_py()) > self._spans[-1][0]
        fits[_notes(lines, others[BLANK])] = False
        bad, good = records & ~fits, records & fits
        rejects = list(map(self._reject, numbers[bad].tolist(), lines.filter(bad).to_pylist()))
        data = pa.RecordBatch.from_arrays(self._sliced(lines.filter(good), chunk.data.isascii()), self._columns)
        batch = Batch(data, pa.array(numbers[good], pa.int64()), rejects)
        return batch, {what: numbers[mask] for what, mask in others.items()}

    def _sliced(self, lines: pa.Array, ascii_only: bool) -> list[pa.Array]:
        # Slicing by bytes need not count the characters before each column.
        lines, cut = (lines.view(pa.binary()), pc.binary_slice) if ascii_only else (lines, pc.utf8_slice_codeunits)
        return [pc.utf8_trim(cut(lines, start, end).view(pa.string()), _FILL) for start, end in self._spans]

    def _reject(self, line: int, text: str) -> Reject:
        if is_note(text):
            return Reject(line, text, "The line is a remark, and no row.", cells=(text,))
        if self._ruler:
            return Reject(line, text, "The line does not keep to the columns of the ruled line.", cells=(text,))
        reason = f"The line has {len(text)} characters, but format.widths adds up to {self._spans[-1][1]}."
        return Reject(line, text, reason, cells=tuple(self._cells(text)))


def _spans(document: Document, ruler: Ruler | None) -> list[tuple[int, int]]:
    widths = document.options.widths
    if not ruler and (not widths or min(widths) < 1):
        raise Misconfigured("A fixed-width file needs format.widths, such as [6, 20, 8], each of 1 or more.")
    spans = ruler.spans if ruler else list(pairwise(accumulate(widths or (), initial=0)))
    check_width(document, len(spans), 1)
    return spans


def _notes(lines: pa.Array, blank: NDArray[np.bool_]) -> list[int]:
    """The remarks among the lines that follow blank ones. Cut into cells, they would pass for rows."""
    after_blanks = np.flatnonzero(blank[:-1] & ~blank[1:]) + 1
    counts = after_blanks[pc.starts_with(lines.take(after_blanks), "(").to_numpy(zero_copy_only=False)]
    return [at for at in np.union1d(counts, after_blanks[-_MOST_TITLES:]).tolist() if is_note(lines[at].as_py())]


def _filled_lines(text: str, skipped: int, tabs: bool) -> Iterator[_FixedLine]:
    for number, match in enumerate(_LINE.finditer(text), 1):
        if number > skipped and match[1].strip() and not re.match(_RULE, match[1]):
            yield _FixedLine(number, match.start(), match.end(), match[1].expandtabs() if tabs else match[1])

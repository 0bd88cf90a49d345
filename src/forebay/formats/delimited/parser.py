"""The parser for delimited text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forebay.errors import Misconfigured
from forebay.formats.delimited.frames import unframed, without_nul_padding
from forebay.formats.delimited.layout import lay_out
from forebay.formats.delimited.preamble import comment_lines, refuse_a_table_below, refuse_tables_under_comments
from forebay.formats.delimited.reader import read_batches
from forebay.formats.delimited.records import MOST_CELLS, line_end
from forebay.formats.delimited.same_header import read_together
from forebay.formats.delimited.sniff import COMMON, TextSample, plain_delimiter, sniff
from forebay.formats.faults import past_limit
from forebay.formats.left_out import LeftOut
from forebay.formats.not_tables import refuse_other_text
from forebay.formats.opening import NO_HEADER, Opening, check_width
from forebay.formats.parser import Document, Parser
from forebay.formats.table import SECTION, data_only, without_repeats
from forebay.formats.trailer import Ending
from forebay.model import Batch
from forebay.model.options import FormatOptions

_TAIL_BYTES = 8 << 10
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?:\r\n?|\n|\Z)', re.IGNORECASE)


class DelimitedParser(Parser):
    """Gives every cell as a string."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        _check_marks(document.options)
        self._opening = opening = Opening(document)
        sample, options = _below_skipped_lines(opening, document)
        refuse_other_text(sample.text, sample.start, options)
        if options.header_rows is None:
            refuse_tables_under_comments(sample, opening)
        dialect, records = sniff(sample, options, document.usual)
        dialect = replace(dialect, most_cells=sample.most_cells)
        if records and len(records[0].cells) > sample.most_cells:
            raise past_limit(document.limits, "columns", records[0].line)
        if not options.delimiter and all(len(record.cells) == 1 for record in records):
            refuse_a_table_below(sample)
        tail = (
            document.content.read(_TAIL_BYTES, max(document.content.size - _TAIL_BYTES, 0)) if dialect.aligned else b""
        )
        self._layout = layout = lay_out(sample, dialect, records, options, document.usual, tail.decode("latin-1"))
        check_width(document, layout.width, layout.skipped + 1)
        self.names = layout.table_names
        self.records_start = opening.offset(layout.start)
        self.dialect = {
            "type": "delimited",
            "encoding": opening.encoding,
            "delimiter": dialect.delimiter,
            "quote": dialect.quote,
            "escape": dialect.escape,
            "header": layout.names is not None,
            "skip_rows": layout.skipped,
        }
        self._guesses = [*opening.notes(), *self._unusual_guesses()]
        self.notes = [*self._guesses, *layout.leave_out(LeftOut()).notes()]

    def _unusual_guesses(self) -> Iterator[str]:
        options, layout = self.document.options, self._layout
        dialect = layout.dialect
        if not options.delimiter and dialect.delimiter not in tuple(COMMON) and layout.width > 1:
            yield f"Cells are separated by {'runs of spaces' if dialect.aligned else repr(dialect.delimiter)}."
        if options.quote is None and dialect.quote != '"' and not layout.framed:
            yield "Cells are in single quotes." if dialect.quote else "Quotes are read as part of the values."
        if options.escape is None and dialect.escape:
            yield "A backslash escapes quotes and delimiters."
        if layout.short:
            yield f"Many rows end after {len(layout.short.kinds)} of the {layout.width} cells. The others are NULL."
        if layout.nul_padded:
            yield "Cells are filled up with NUL characters, which are dropped."
        if options.header is None and layout.width and layout.names is None:
            yield NO_HEADER

    def batches(self) -> Iterator[Batch]:
        left_out = self._layout.leave_out(LeftOut(self.text_around))
        options = self.document.options
        ending, titles = Ending(options, left_out), self._layout.titles
        batches = data_only(self._read(ending, left_out), self._read_again, self.document, left_out, titles=titles)
        names = self._layout.table_names
        for batch in ending.checked(batches, names or self._layout.columns, names is not None):
            if names and batch.data.num_columns > len(names):
                self.names = [*names, SECTION]
            yield batch
        self.notes = [*self._guesses, *left_out.notes()]

    def _read_again(self) -> Iterator[Batch]:
        return self._read(Ending(self.document.options, LeftOut()), LeftOut())

    def _read(self, ending: Ending, left_out: LeftOut) -> Iterator[Batch]:
        layout = self._layout
        chunks = ending.body(self._opening.chunks_from(layout.start))
        batches = read_batches(chunks, layout, self.document.limits.record_bytes, left_out)
        if layout.nul_padded:
            batches = map(without_nul_padding, batches)
        if layout.repeats:
            batches = (without_repeats(batch, layout.repeats, left_out) for batch in batches)
        if layout.framed and (names := layout.table_names):
            batches = (unframed(batch, layout.margin, names) for batch in batches)
        if layout.bad_header and (first := next(batches, None)):
            yield replace(first, rejects=[layout.bad_header, *first.rejects])
        yield from batches

    def read_alike(self, files: Sequence[bytes]) -> tuple[Batch, list[int]] | None:
        document, layout, dialect = self.document, self._layout, self._layout.dialect
        options, line = document.options, self._opening.text[: layout.start]
        header = document.content.read(self.records_start or 0)
        predictable = (
            self.dialect["encoding"] == "utf-8"
            and (dialect.quote, dialect.escape, layout.skipped) == ('"', "", 0)
            and not (options.trailer or options.skip_footer or options.header_rows or layout.repeats or layout.framed)
            and (options.header or document.usual.get("header") is not False)
            and line.endswith("\n")
            and line_end(line, 0) == len(line)
            and "'" not in line.replace("'s", "")
            and plain_delimiter(line.rstrip("\r\n")) == dialect.delimiter
            and max(map(len, files), default=0) <= document.limits.record_bytes
        )
        return read_together(files, header, layout) if predictable else None


def _check_marks(options: FormatOptions) -> None:
    for name, mark in (("quote", options.quote), ("escape", options.escape)):
        if mark and (len(mark) > 1 or mark in "\r\n" or mark in (options.delimiter or "")):
            raise Misconfigured(f"format.{name} must be one character, and neither a line end nor in the delimiter.")
    if options.delimiter is not None and not re.fullmatch(r"[^\r\n]+", options.delimiter):
        raise Misconfigured("format.delimiter must be one or more characters, and no line end.")


def _below_skipped_lines(opening: Opening, document: Document) -> tuple[TextSample, FormatOptions]:
    """The sample after `skip_rows` or a `sep=` line, and the options with the delimiter that such a line names."""
    text, options, start, lines = opening.text, document.options, 0, 0
    if named := _SEP_LINE.match(text):
        options = replace(options, delimiter=options.delimiter or named[1])
    wanted = (1 if named else comment_lines(text)) if options.skip_rows is None else options.skip_rows
    while lines < wanted and start < len(text):
        start, lines = line_end(text, start), lines + 1
    return TextSample(text, opening.whole, start, lines + 1, max(document.limits.columns + 1, MOST_CELLS)), options

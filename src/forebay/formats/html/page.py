"""Reads the tables of a web page, and what shows it to be something else: a login, an error or a cut-off download."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from lxml import etree

from forebay.formats.excel.sheets import Book
from forebay.formats.html.cells import BREAK, Cell, cell_of, shown
from forebay.formats.html.tables import FEW_ROWS, HtmlTable

_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BLOCKS = frozenset({"br", "p", "div", "li", "dt", "dd", "hr", "blockquote", "pre", *_HEADINGS})
_SECTIONS = frozenset({"thead", "tbody", "tfoot"})
_UNSEEN = frozenset({"script", "style", "template", "noscript", "svg", "xml", "rt", "rp"})
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_END_MARK = "forebay-end"
_CLOSED_PAGE = re.compile(rb"(?i)</(?:body|html)\s*>")
_LAST_TAG = re.compile(rb"(?i)(?:</[\w:]+\s*|<(?:br|hr)[\s/]*|--)>[\s\0\x1a]*\Z")
_TAIL_BYTES = 4096


class _OpenTable:
    def __init__(self, table: HtmlTable) -> None:
        self.table = table
        self.row: list[Cell] | None = None
        self.cell: list[str] | None = None  # The pieces of its text
        self.attributes: Mapping[str, str] = {}
        self.is_heading = False
        self.section = ""
        self.footer: list[list[Cell]] = []  # `tfoot` may be written above the rows that it is shown below

    def end_cell(self) -> None:
        if self.cell is not None and self.row is not None:
            self.row.append(cell_of(self.cell, self.attributes, self.is_heading or self.section == "thead"))
        self.cell = None

    def end_row(self) -> None:
        self.end_cell()
        if self.row is not None:
            self.footer.append(self.row) if self.section == "tfoot" else self.table.add_row(self.row)
        self.row = None

    def end_section(self, following: str = "") -> None:
        self.end_row()
        self.table.end_section()
        self.section = following


class Page:
    """Collects a page's tables as lxml calls `start`, `end` and `data`. No tree is built, and nothing is fetched."""

    def __init__(self, book: Book, blocks: Iterable[bytes], tables_before: int = 0) -> None:
        self.tables: list[HtmlTable] = []  # In the order in which they start
        self.titles: list[str] = []  # The page's own, and its first heading
        self.asks_for_password = self.has_frames = False
        self._book, self._count = book, tables_before
        self._open: list[_OpenTable] = []
        self._text: list[str] | None = None  # Where text goes for now: a cell, a caption or a heading
        self._heading = ""
        self._unseen = 0  # How deep the parser is inside something that a browser does not show
        self._raised = self._has_ended = self._ends_in_table = False
        parser, head, tail = etree.HTMLParser(target=self, encoding="utf-8", no_network=True, huge_tree=True), b"", b""
        for block in blocks:
            parser.feed(block)
            head, tail = head or block[:_TAIL_BYTES], (tail + block)[-_TAIL_BYTES:]
        # The parser forgives a cut. A mark after the content shows what was still open, or is lost in a cut-off tag.
        parser.feed(f"<{_END_MARK}>".encode())
        parser.close()
        is_whole_page = re.search(rb"(?i)<(?:html|body)[\s>]", head)
        looks_cut = self._ends_in_table or not self._has_ended or (is_whole_page and not _LAST_TAG.search(tail))
        self.is_cut_off = bool(looks_cut) and not _CLOSED_PAGE.search(tail, max(tail.lower().rfind(b"<t"), 0))
        self.tables.sort(key=lambda table: table.number)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == _END_MARK:
            self._has_ended, self._ends_in_table = True, bool(self._open)
        elif self._unseen:
            self._unseen += 1
        elif tag == "td" or tag == "th":
            self._start_cell(tag, attributes)
        elif tag == "tr" and self._open:
            self._open[-1].end_row()
            self._open[-1].row, self._text = [], None
        elif tag == "table":
            self._start_table()
        elif tag in _SECTIONS and self._open:
            self._open[-1].end_section(tag)
        elif tag in _UNSEEN or (tag == "option" and "selected" not in attributes) or self._is_hidden(tag, attributes):
            self._unseen = 1
        else:
            self._start_other(tag, attributes)

    def _is_hidden(self, tag: str, attributes: Mapping[str, str]) -> bool:
        """Pages hide keys to sort by inside their cells. A hidden table, row or column is still data."""
        return tag == "span" and self._text is not None and _HIDDEN.search(attributes.get("style", "")) is not None

    def _start_cell(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._open:
            current = self._open[-1]
            current.end_cell()
            current.row = [] if current.row is None else current.row
            current.cell = self._text = []
            current.attributes, current.is_heading = attributes, tag == "th"

    def _start_table(self) -> None:
        if self._open and self._open[-1].cell is None:  # Outside a cell, a new table ends the last one.
            self._end_table()
        self._count += 1
        self._open.append(_OpenTable(HtmlTable(self._book, self._count, self._heading)))
        self._text, self._heading = None, ""

    def _start_other(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "input":
            self._take_input(attributes)
        elif self._text is None:
            self._text = [] if tag in _HEADINGS or tag in ("title", "caption") else None
            self.has_frames |= tag in ("frame", "iframe")
        elif tag in _BLOCKS:
            self._text.append(BREAK)
        self._raised |= tag == "sup"

    def _take_input(self, attributes: Mapping[str, str]) -> None:
        kind = attributes.get("type", "text").lower()
        self.asks_for_password |= kind == "password"
        if kind in ("text", "password", "email", "search") and self._open:
            self._open[-1].table.has_fields = True
        if self._text is not None and kind in ("text", "number", "date"):
            self._text.append(attributes.get("value", ""))
        elif self._text is not None and kind == "checkbox" and "disabled" in attributes:  # How grids show a truth
            self._text.append("true" if "checked" in attributes else "false")

    def data(self, text: str) -> None:
        if self._text is not None and not self._unseen:
            # Or a footnote's mark would become a digit of the number before it.
            self._text.append(text.translate(_RAISED) if self._raised else text)

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= tag != _END_MARK
        elif tag == "td" or tag == "th":
            if self._open:
                self._open[-1].end_cell()
            self._text, self._raised = None, False
        elif tag == "tr" and self._open:
            self._open[-1].end_row()
        elif tag == "table" and self._open:
            self._end_table()
        elif tag in _SECTIONS and self._open:
            self._open[-1].end_section()
        elif tag == "sup":
            self._raised = False
        elif self._text is not None:
            self._end_text(tag, self._text)

    def _end_text(self, tag: str, pieces: list[str]) -> None:
        if self._open and pieces is self._open[-1].cell:
            pieces += [BREAK] * (tag in _BLOCKS)
        elif tag in _HEADINGS or tag in ("title", "caption"):
            text, self._text = " ".join(shown(pieces).split()), None
            if tag == "caption" and self._open:
                self._open[-1].table.title = text
            elif len(self.titles) < 2:
                self.titles.append(text)
            self._heading = text if tag in _HEADINGS else self._heading

    def _end_table(self) -> None:
        ended = self._open.pop()
        ended.end_section()
        for row in ended.footer:
            ended.table.add_row(row)
        ended.end_section()
        table, self._text = ended.table, self._open[-1].cell if self._open else None
        is_a_grid = table.full_rows > 1 or table.filled_rows >= FEW_ROWS or table.has_headings or table.cells > 3
        if self._text is not None and not is_a_grid:  # It only lays out the text of one cell.
            self._text += (" ".join(cell.text for cell in row) + BREAK for row in table.first_rows)
        elif table.cells:
            self.tables.append(table)

    def close(self) -> None:
        while self._open:
            self._end_table()

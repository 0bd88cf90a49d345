"""Reads xlsx and xlsm. The XML parser here defines the result, and `xlsx_fast` takes the rows that it can."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element

import numpy as np

from forebay.formats.excel.collector import Collector, Value, written_date, written_number
from forebay.formats.excel.markup import Markup, attributes, local_name, root_of
from forebay.formats.excel.number_formats import NumberFormat, apply_formats, formats_of_styles
from forebay.formats.excel.package import Package
from forebay.formats.excel.sheets import Book, CellKind, Sheet
from forebay.formats.excel.spelling import XML_SPACE, place, unescaped
from forebay.formats.excel.xlsx_fast import ScannedRows, scan_rows, scan_strings
from forebay.system.parallel import ordered_map

BLOCK_BYTES = 1 << 20
_ROW_END, _STRING_END = b"</row>", b"</si>"
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_TRUE = ("1", "true")
_LABEL_COLUMNS = 3
_TEXT = r'"((?:[^"]|"")*)"'
_LINK = re.compile(rf"(?i)=?HYPERLINK\(\s*{_TEXT}\s*(?:[,;]\s*{_TEXT}\s*)?\)")
_XLSXWRITER = "124519"  # The `calcId` of XlsxWriter, and so of pandas and Polars, which save 0 for every result


def read_xlsx(package: Package, book: Book) -> None:
    root = root_of(package.open(package.main))
    settings = {name: value for child in root if "Pr" in child.tag for name, value in child.items()}
    book.from_1904 = settings.get("date1904") in _TRUE
    false_zeros = settings.get("fullCalcOnLoad") in _TRUE and settings.get("calcId") == _XLSXWRITER
    formats, bold = _styles(package)
    shared = _read_shared_strings(package, book)
    for about in map(attributes, root.iterfind("{*}sheets/{*}sheet")):
        sheet = book.add_sheet(unescaped(about["name"]), about.get("state", "visible") != "visible")
        if sheet.wanted and (part := package.worksheet(about.get("id", ""))):
            _XlsxSheetReader(sheet, formats, bold, shared, false_zeros).read(package.open(part))


def _styles(package: Package) -> tuple[list[NumberFormat], list[int]]:
    """The number format of each cell style, and which of the styles have bold type."""
    if not (part := package.shared("styles")):
        return [], []
    root = root_of(package.open(part))
    defined = root.iterfind("{*}numFmts/{*}numFmt")
    custom = {int(each.get("numFmtId", 0)): each.get("formatCode", "") for each in defined}
    styles, weights = (
        root.findall("{*}cellXfs/{*}xf"),
        (font.find("{*}b") for font in root.iterfind("{*}fonts/{*}font")),
    )
    fonts = {str(at) for at, weight in enumerate(weights) if weight is not None and weight.get("val", "1") in _TRUE}
    bold = [at for at, style in enumerate(styles) if style.get("fontId") in fonts]
    return formats_of_styles([int(style.get("numFmtId") or 0) for style in styles], custom), bold


def _link_text(formula: str) -> Value | None:
    """What `HYPERLINK("address", "text")` shows, which takes no calculation."""
    link = _LINK.fullmatch(formula)
    return link and (CellKind.TEXT, (link[1] if link[2] is None else link[2]).replace('""', '"'))


def _read_shared_strings(package: Package, book: Book) -> int:
    """They come first among the book's strings, so that a cell's index is its position. Returns how many there are."""
    if not (part := package.shared("sharedStrings")):
        return 0
    markup, root, is_between_items = Markup("start", "end"), None, False
    for block, whole_items in _blocks(package.open(part), _STRING_END, b"</sst>"):
        if whole_items and is_between_items and (scanned := scan_strings(block)) is not None:
            book.strings.add(scanned)
            continue
        texts = []
        for event, element in markup.feed(block):
            root = element if root is None else root
            if event == "end" and element.tag == root.tag.removesuffix("sst") + "si":
                texts.append(_rich_text(element))
                markup.discard(element, root)
        book.strings.add(texts)
        is_between_items = block.endswith(_STRING_END) and block.count(_STRING_END) == len(texts)
    markup.close()
    return len(book.strings)


def _rich_text(element: Element) -> str:
    """The text and its runs, without the phonetic guides beside them."""
    pieces = []
    for child in element:
        for part in child if local_name(child.tag) == "r" else (child,):
            if part.text and local_name(part.tag) == "t":
                pieces.append(part.text if part.get(_SPACE) == "preserve" else part.text.strip(XML_SPACE))
    return unescaped("".join(pieces))


def _blocks(part: IO[bytes], item_end: bytes, list_end: bytes) -> Iterator[tuple[bytes, bool]]:
    """A part's XML in pieces, and for each whether it is a run of whole items: rows, or shared strings."""
    rest, after_an_item = b"", False
    while data := part.read(BLOCK_BYTES):
        rest += data
        if not after_an_item and (first := rest.find(item_end)) >= 0:
            yield rest[: first + len(item_end)], False
            rest, after_an_item = rest[first + len(item_end) :], True
        items, found, _ = rest.rpartition(item_end)
        after_an_item = bool(found) and list_end not in items
        end = len(items) + len(found) if after_an_item else len(rest)
        yield rest[:end], after_an_item
        rest = rest[end:]
    yield rest, False


class _XlsxSheetReader:
    def __init__(
        self, sheet: Sheet, formats: list[NumberFormat], bold: list[int], shared: int, false_zeros: bool
    ) -> None:
        self._bold = bold
        self._sheet, self._formats, self._shared, self._false_zeros = sheet, formats, shared, false_zeros
        self._collector = Collector(sheet, formats)
        self._row = -1
        self._zeros: list[tuple[int, int, int]] = []  # The place and style of formulas whose 0 may be no result
        self._has_results = False

    def read(self, part: IO[bytes]) -> None:
        """The parser is never shown the rows that were scanned, and what is left is still well-formed."""
        markup = Markup("end")
        for block, scanned in ordered_map(self._scan, _blocks(part, _ROW_END, b"</sheetData>")):
            if scanned:
                self._take_scanned(scanned)
                continue
            for _, element in markup.feed(block):
                if element.tag.endswith("row"):
                    self._take_row(element)
                    markup.discard(element)
                elif element.tag.endswith("mergeCell"):
                    first, _, last = element.get("ref", "A1").partition(":")
                    self._sheet.merges.append((*place(first), *place(last or first)))
                    markup.discard(element)
        markup.close()
        for row, column, style in self._zeros:
            self._collector.add(row, column, CellKind.NUMBER if self._has_results else CellKind.UNCALCULATED, 0, style)
        self._collector.flush()

    def _scan(self, piece: tuple[bytes, bool]) -> tuple[bytes, ScannedRows | None]:
        block, whole_rows = piece
        is_usual = whole_rows and not (self._false_zeros and b"<f" in block)
        return block, scan_rows(block, self._shared) if is_usual else None

    def _take_scanned(self, scanned: ScannedRows) -> None:
        cells, styles, self._row, has_text, texts = scanned
        cells["value"][has_text] = self._sheet.book.strings.add(texts)
        self._collector.flush()
        labels = (cells["column"] < _LABEL_COLUMNS) & (cells["kind"] == CellKind.TEXT)
        self._sheet.bold.update((cells["row"][labels][np.isin(styles[labels], self._bold)] + 1).tolist())
        apply_formats(cells, styles, self._formats, self._sheet)
        self._sheet.add(cells)

    def _take_row(self, row: Element) -> None:
        """A row or a cell that states no place follows the one before."""
        space, column = row.tag.removesuffix("row"), -1
        self._row = int(row.get("r") or self._row + 2) - 1
        for cell in row.iterfind(f"{space}c"):
            reference = cell.get("r")
            self._row, column = place(reference) if reference else (self._row, column + 1)
            if not len(cell):
                continue
            value, style = self._value(cell, space), int(cell.get("s") or 0)
            if (formula := cell.findtext(f"{space}f")) is not None:
                may_be_false = self._false_zeros and value == (CellKind.NUMBER, 0)
                link = _link_text(formula) if may_be_false or not value else None
                if may_be_false and not link:
                    self._zeros.append((self._row, column, style))
                    continue
                self._has_results |= value is not None and not link
                value = link or value or (CellKind.UNCALCULATED, 0)
            if value:
                if column < _LABEL_COLUMNS and value[0] == CellKind.TEXT and style in self._bold:
                    self._sheet.bold.add(self._row + 1)
                self._collector.add(self._row, column, *value, style)

    def _value(self, cell: Element, space: str) -> Value | None:
        kind, text = cell.get("t"), cell.findtext(f"{space}v")
        if (inline := cell.find(f"{space}is")) is not None:
            return CellKind.TEXT, _rich_text(inline)
        if text is not None and kind in ("str", "inlineStr"):
            return CellKind.TEXT, unescaped(text)
        if not text:
            return None
        match kind:
            case "s" if 0 <= int(text) < self._shared:
                return CellKind.TEXT, int(text)
            case "s":
                raise ValueError(f"there is no shared string {text}")
            case "b":
                return CellKind.BOOLEAN, text.strip().lower() not in ("0", "false")
            case "e":
                return CellKind.ERROR, text
            case "d":
                return written_date(text)
        return written_number(text)

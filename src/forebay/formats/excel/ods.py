"""Reads OpenDocument spreadsheets."""

from __future__ import annotations

import re
from bisect import bisect_right
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from forebay.formats.excel.collector import OTHER_ERROR, Collector, Value, written_date, written_number
from forebay.formats.excel.markup import Markup, attributes, local_name, root_of
from forebay.formats.excel.number_formats import DAY, PLAIN, NumberFormat, duration_text, parse_format
from forebay.formats.excel.sheets import CELL, Book, CellKind, Sheet

_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_SPACES = {"s": " ", "tab": "\t", "line-break": "\n"}
_LONGEST_RUN = 32_767  # Of spaces, which is as much as a cell of Excel's holds


def read_ods(archive: ZipFile, book: Book) -> None:
    styles = _CellStyles()
    if "styles.xml" in archive.namelist():
        styles.learn(root_of(archive.open("styles.xml")))
    reader, depth = None, 0  # A table inside a cell or a drawing is no sheet.
    markup = Markup("start", "end")
    for event, element in markup.read(archive.open("content.xml")):
        name = local_name(element.tag)
        if name == "table":
            depth += 1 if event == "start" else -1
            if event == "start" and depth == 1:
                about = attributes(element)
                sheet = book.add_sheet(about.get("name", ""), about.get("style-name") in styles.hidden)
                reader = _OdsSheetReader(sheet, styles) if sheet.wanted else None
            elif reader and not depth:
                reader.collector.flush()
        elif event == "start" or depth > 1:
            continue
        elif name == "automatic-styles":
            styles.learn(element)
        elif name == "table-column" and reader:
            reader.take_column(element)
        elif name == "table-row":
            if reader:
                reader.take_row(element)
            markup.discard(element)


class _CellStyles:
    """The cell styles that pad numbers with zeros, and the table styles that hide a sheet."""

    def __init__(self) -> None:
        self.formats: list[NumberFormat] = [PLAIN]
        self.positions: dict[str, int] = {}  # In `formats`, by the name of a cell style
        self.hidden: set[str] = set()
        self._number_styles: dict[str, int] = {}

    def learn(self, root: Element) -> None:
        for style in root.iterfind(".//{*}number-style"):
            self._number_styles[attributes(style).get("name", "")] = len(self.formats)
            self.formats.append(parse_format("".join(map(_format_code, style))))
        for style in root.iterfind(".//{*}style"):
            about = attributes(style)
            if "data-style-name" in about:
                self.positions[about.get("name", "")] = self._number_styles.get(about["data-style-name"], 0)
            else:
                self.positions[about.get("name", "")] = self.positions.get(about.get("parent-style-name", ""), 0)
            if any(attributes(each).get("display") == "false" for each in style.iterfind("{*}table-properties")):
                self.hidden.add(about.get("name", ""))


def _format_code(part: Element) -> str:
    """One part of a number style in Excel's notation, as far as that tells a code from a quantity."""
    name, about = local_name(part.tag), attributes(part)
    if name == "text":
        return f'"{part.text or ""}"'
    if name != "number":
        return "#" if name in ("scientific-number", "fraction") else ""
    if about.get("grouping") == "true" or about.get("decimal-places", "0") != "0":
        return "#"
    places = ["0"] * min(int(about.get("min-integer-digits", 0)), 64)
    for embedded in part:
        if 0 < (position := int(attributes(embedded).get("position", 0))) < len(places):
            places[-position] = f'"{embedded.text or ""}"0'
    return "".join(places)


class _OdsSheetReader:
    def __init__(self, sheet: Sheet, styles: _CellStyles) -> None:
        self._sheet, self._styles = sheet, styles
        self.collector = Collector(sheet, styles.formats)
        self._row = 0
        self._column_starts, self._column_styles = [0], [""]

    def take_column(self, element: Element) -> None:
        about = attributes(element)
        self._column_styles[-1:] = about.get("default-cell-style-name", ""), ""
        self._column_starts.append(self._column_starts[-1] + _repeats(about, "columns"))

    def take_row(self, element: Element) -> None:
        of_row = attributes(element)
        height, column = _repeats(of_row, "rows"), 0
        filled: list[tuple[int, int, Value, str | None]] = []
        for cell in element:
            if not cell.tag.endswith("table-cell"):
                continue
            about = attributes(cell)
            width = _repeats(about, "columns")
            if value := _value(cell, about):
                filled.append((column, width, value, about.get("style-name", of_row.get("default-cell-style-name"))))
                down, across = int(about.get("number-rows-spanned", 1)), int(about.get("number-columns-spanned", 1))
                if down > 1 or across > 1:
                    self._sheet.merges.append((self._row, column, self._row + down - 1, column + across - 1))
            column += width
        # Repeats are counted before they are made, so that a few bytes cannot keep the reader busy for long.
        self._sheet.book.charge(CELL.itemsize * (height * sum(each[1] for each in filled) - len(filled)))
        for row in range(self._row, self._row + height) if filled else ():
            for first, width, value, style in filled:
                for column in range(first, first + width):
                    name = style or self._column_styles[bisect_right(self._column_starts, column) - 1]
                    self.collector.add(row, column, *value, self._styles.positions.get(name, 0))
        self._row += height


def _repeats(about: dict[str, str], what: str) -> int:
    """Less than one would lose a value, or put it in the place of another."""
    if (count := int(about.get(f"number-{what}-repeated", 1))) < 1:
        raise ValueError(f"{what} are repeated {count} times")
    return count


def _value(cell: Element, about: dict[str, str]) -> Value | None:
    kinds = [value for name, value in cell.items() if name.endswith("}value-type")]  # LibreOffice adds its own.
    if "error" in kinds:
        return CellKind.ERROR, _shown(cell) or OTHER_ERROR
    if "string" not in kinds:
        if "value" in about:
            return written_number(about["value"])
        if "date-value" in about:
            return written_date(about["date-value"])
        if "time-value" in about:
            return _time(about["time-value"])
        if "boolean-value" in about:
            return CellKind.BOOLEAN, about["boolean-value"].lower() in ("true", "1")
    if text := about.get("string-value") or _shown(cell):
        return CellKind.TEXT, text
    return (CellKind.UNCALCULATED, 0) if "formula" in about and not kinds and not len(cell) else None


def _time(text: str) -> Value:
    if not (found := _DURATION.fullmatch(text)):
        return CellKind.TEXT, text
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    length = round((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1000) * (-1 if found[1] else 1)
    return (CellKind.TIME, length) if 0 <= length < DAY else (CellKind.TEXT, duration_text(length))


def _shown(cell: Element) -> str:
    """The cell's paragraphs. A comment or a drawing has its own, which lie deeper."""
    return "\n".join(_text(child) for child in cell if local_name(child.tag) in ("p", "h"))


def _text(element: Element) -> str:
    name = local_name(element.tag)
    if name in _SPACES:
        return _SPACES[name] * min(int(attributes(element).get("c", 1)), _LONGEST_RUN)
    if name in ("annotation", "ruby-text"):
        return ""
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)

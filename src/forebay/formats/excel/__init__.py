"""Workbooks: xlsx, xlsm, xlsb, xls and ods."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from forebay.errors import BadFile
from forebay.formats.parser import Document, Parser, naming_sheet
from forebay.model import Batch

if TYPE_CHECKING:
    from forebay.formats.excel.sheets import Sheet
    from forebay.formats.excel.table import SheetTable


class ExcelParser(Parser):
    """One sheet. Use `open`, which reads the workbook once for all of them."""

    sheet: str

    @classmethod
    def recognises(cls, document: Document, head: bytes) -> bool:
        # Archives are unpacked before this stage, so a zip that gets here is a workbook, or is refused as not one.
        return head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"))

    @classmethod
    def open(cls, document: Document) -> Sequence[Parser]:
        from forebay.formats.excel.workbook import read_sheets

        return cls.for_sheets(document, read_sheets(document))

    @classmethod
    def for_sheets(cls, document: Document, sheets: list[Sheet]) -> Sequence[Parser]:
        """Each sheet that holds a table, and at least one. Hidden sheets and covers come after the others."""
        from forebay.formats.excel.beside import first_column_past_labels
        from forebay.formats.excel.grid import Grid
        from forebay.formats.excel.prose import sheet_kind
        from forebay.formats.excel.side_sheets import side_table, table_or_lines
        from forebay.formats.excel.summing import doubling_sheets
        from forebay.formats.excel.table import SheetTable

        if not sheets:
            raise BadFile("The workbook has no sheets.", remedy="Have it sent again.")
        grids, kinds, beside = {}, {}, {}
        for sheet in sheets:
            with naming_sheet(sheet.name):
                grids[sheet] = grid = Grid(sheet)
                if document.options.header_rows is None and (first := first_column_past_labels(sheet, grid)):
                    grids[sheet] = grid = Grid(sheet, first)
                    beside[sheet] = f"Left out labels and their values beside the table: the first {first} columns."
                if len(grid.lines):
                    kinds[sheet] = "table" if document.options.sheet else sheet_kind(sheet.name, grid)
        # With no table anywhere, what looks like prose is the data: a list of comments, say.
        tables = [sheet for sheet, kind in kinds.items() if kind != "prose"] or list(kinds) or sheets[:1]
        tables.sort(key=lambda sheet: (sheet.hidden, kinds.get(sheet) != "table"))
        # How the table's first file was laid out says nothing about the sheets that go to other tables.
        usual = document.usual.get("sheets") or [document.usual.get("sheet")]
        of_the_table = [sheet for sheet in tables if sheet.name in usual] or tables[:1]
        parsers = []
        for sheet in tables:
            apart = sheet is not tables[0] and (sheet.hidden or kinds[sheet] != "table")
            with naming_sheet(sheet.name), _suggesting_one_sheet(sheet, tables):
                if sheet in of_the_table:
                    table = SheetTable(grids[sheet], document)
                elif apart and not document.options.sheet:
                    table = table_or_lines(grids[sheet], replace(document, usual={}), kinds[sheet] == "lines")
                elif document.options.sheet:
                    table = SheetTable(grids[sheet], replace(document, usual={}))
                else:
                    others = [grids[each] for each in (*of_the_table, *tables) if each is not sheet]
                    table = side_table(sheet, grids[sheet], others, replace(document, usual={}))
                    apart = table.verbatim
            parsers.append(cls(document, sheet.name, table, apart))
            parsers[-1].notes += [beside[sheet]] if sheet in beside else []
        for names, note in doubling_sheets({each.sheet: each._table for each in parsers if not each.apart}, usual):
            for parser in parsers:
                parser.apart |= parser.sheet in names
            parsers.sort(key=lambda parser: parser.apart)
            parsers[0].workbook_notes.append(note)
        if prose := ", ".join(f'"{sheet.name}"' for sheet in kinds if sheet not in tables):
            parsers[0].workbook_notes.append(f"Left out as prose, not a table: {prose}. To load one, set format.sheet.")
        return parsers

    def __init__(self, document: Document, sheet: str, table: SheetTable, apart: bool) -> None:
        super().__init__(document)
        self._table = table
        self.sheet, self.names, self.notes = sheet, table.names, list(table.notes)
        self.dialect = {"type": "excel", "sheet": sheet, "header": bool(table.names), "skip_rows": table.skipped}
        self.sheet_columns = table.columns
        self.apart, self.text_around = apart, table.text_around

    def keep_numbers(self, chosen: Sequence[bool]) -> None:
        self.notes += self._table.keep_numbers(chosen)

    def batches(self) -> Iterator[Batch]:
        return self._table.batches()


@contextmanager
def _suggesting_one_sheet(sheet: Sheet, tables: Sequence[Sheet]) -> Iterator[None]:
    """A setting applies to every sheet, and one that mends this sheet could cut rows from the others."""
    try:
        yield
    except BadFile as error:
        if len(tables) > 1 and "format." in (error.remedy or ""):
            other = max((each for each in tables if each is not sheet), key=lambda each: len(each.cells)).name
            error.remedy = (
                f'Set format.sheet: "{other}" to load only that sheet. Other settings apply to every sheet, '
                f'so load this one apart, with format.sheet: "{sheet.name}". Then: {error.remedy}'
            )
        raise

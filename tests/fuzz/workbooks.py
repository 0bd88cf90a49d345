"""Workbooks of each format. The first byte picks the part inside one that the rest replaces."""

import io
import zipfile
from unittest.mock import patch
from xml.sax.saxutils import quoteattr

import olefile

from forebay.errors import BadFile
from forebay.formats import Document, open_document
from forebay.formats.excel import xlsx as xlsx_reader
from forebay.model import Content
from forebay.model.options import FormatOptions, Limits
from tests.formats.excel.test_xlsx_fast import UNUSUAL, USUAL, cells_of
from tests.formats.workbooks import MAIN, ods, raw_xlsx, xls, xlsb, zipped
from tests.fuzz.outcome import outcome_of, refusal

LIMITS = Limits(record_bytes=4096, columns=100, sheet_cells=10_000, expanded_bytes=1 << 20)
TABLE = {"S": [["id", "day"], [(7, "00000"), (47911.5, "d/m/y")], ["é", "#DIV/0!"]], "merges": [(1, 0, 2, 0)]}
FIRST_ROW = '<row r="1"><c r="A1" t="s"><v>0</v></c></row>'  # The XML parser always reads the first row
NUMBERS = (0, 0.75, 7, 60, 47911.5, -1, 1e15)


def replacing(workbook, part):
    """How to make the workbook with other bytes as that part, and the part's own bytes."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return lambda data: zipped(parts | {part: data}), parts[part]


def rows(cells):
    return "".join(f'<row r="{n}">{cell.format(f"A{n}")}</row>' for n, cell in enumerate(cells, 2))


def with_rows(data):
    return raw_xlsx(FIRST_ROW + data.decode(errors="replace"), ["x", "y"])


XLSX = raw_xlsx(FIRST_ROW + rows(USUAL[:4]), ["x", "y"], '<workbookPr date1904="1"/>')
with_string_part, _ = replacing(XLSX, "xl/sharedStrings.xml")
with_numbers, _ = replacing(with_rows(rows(f'<c s="0"><v>{n}</v></c>' for n in NUMBERS).encode()), "xl/styles.xml")


def with_strings(data):
    return with_string_part(f'<sst xmlns="{MAIN}"><si><t>x</t></si>'.encode() + data + b"</sst>")


def with_number_format(data):
    code = f'<numFmts><numFmt numFmtId="164" formatCode={quoteattr(data.decode(errors="replace"))}/></numFmts>'
    return with_numbers(f'<styleSheet>{code}<cellXfs><xf numFmtId="164"/></cellXfs></styleSheet>')


def with_ods_cells(data):
    with_content, content = ODS
    return with_content(content.replace(b"</t:table>", data + b"</t:table>"))


def as_excel_2003(data):
    return b'<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">%b</Workbook>' % data


ODS = replacing(ods(**TABLE), "content.xml")
SHEET = f'<worksheet xmlns="{MAIN}"><sheetData>{FIRST_ROW}{rows(USUAL[:2])}</sheetData><mergeCell ref="A2:A3"/>'
PARTS = [
    (with_rows, *(rows(cells[at : at + 2]).encode() for cells in (USUAL, UNUSUAL) for at in range(0, len(cells), 2))),
    (replacing(XLSX, "xl/sheet.xml")[0], f"{SHEET}</worksheet>".encode()),
    *(replacing(XLSX, f"xl/{part}") for part in ("workbook.xml", "_rels/workbook.xml.rels", "styles.xml")),
    (with_strings, b"<si><t>a &amp; _x000D_</t></si>", b'<si><t xml:space="preserve"> b</t></si>\n<si><t>c</t></si>'),
    (with_number_format, b"[$-409]d/mmm/yy h:mm:ss.00", b"[h]:mm", b'[<=9999]000\\-0;"No. "00000_)', b"#,##0.0E+0"),
    ODS,
    (
        with_ods_cells,
        b'<t:table-row t:number-rows-repeated="2"><t:table-cell t:number-columns-repeated="2"'
        b' o:time-value="PT9H5M1.5S"/><t:table-cell o:date-value="2031-03-04T10:00:00"/></t:table-row>',
        b'<t:table-row><t:table-cell t:number-rows-spanned="2"><x:p>a<x:s x:c="2"/></x:p></t:table-cell></t:table-row>',
    ),
    *(replacing(xlsb(**TABLE), f"xl/{part}.bin") for part in ("0", "workbook", "styles")),
    (bytes, olefile.OleFileIO(xls(**TABLE)).openstream("Workbook").read().rstrip(b"\0") + bytes(3)),
    (
        as_excel_2003,
        b'<Style ID="t"><NumberFormat Format="[h]:mm"/></Style><Worksheet Name="A"><Table><Column Span="1"/><Row>'
        b'<Cell MergeAcross="1"><Data>a</Data></Cell></Row><Row Index="3"><Cell StyleID="t"><Data Type="DateTime">'
        b'1900-01-01T10:00:00</Data></Cell><Cell Index="2"><Data Type="Number">1.5</Data></Cell></Row>'
        b"</Table></Worksheet>",
    ),
]
SEEDS = [bytes([number]) + seed for number, (_, *seeds) in enumerate(PARTS) for seed in seeds]


def check_both_readers(workbook):
    """The scanners do not look for faults in the XML, so they only have to agree where the parser gives a result."""
    try:
        with patch.multiple(xlsx_reader, scan_rows=lambda *_: None, scan_strings=lambda _: None):
            plain = cells_of(workbook)
    except BadFile:
        return
    assert cells_of(workbook) == plain


def check(data):
    make = PARTS[data[0] % len(PARTS) if data else 0][0]
    workbook = make(data[1:])
    try:
        parsers = open_document(Document("file", Content.of(workbook), FormatOptions(type="excel"), LIMITS))
    except BadFile as error:
        return refusal(error)
    if make in (with_rows, with_strings):
        check_both_readers(workbook)
    found = list(filter(None, map(outcome_of, parsers)))
    assert all(line > 0 for each in found for line in each.lines)
    return bool(found)

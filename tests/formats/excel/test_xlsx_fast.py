"""The array scanner gives what the XML parser gives, or declines."""

import random

import pytest

from forebay.errors import BadFile
from forebay.formats import Document
from forebay.formats.excel import xlsx
from forebay.formats.excel.cells import as_text
from forebay.formats.excel.workbook import read_sheets
from forebay.model import Content
from tests.formats.workbooks import raw_xlsx

USUAL = [
    '<c r="{}"><v>1.5</v></c>',
    '<c r="{}" s="1"><v>47911</v></c>',
    '<c r="{}" s="0" t="n"><v>-1E-3</v></c>',
    '<c r="{}" t="s" s="1"><v>1</v></c>',
    '<c r="{}" t="b"><v>1</v></c>',
    '<c r="{}" t="e"><f>1/0</f><v>#DIV/0!</v></c>',
    '<c r="{}" s="1"/>',
    '<c r="{}" t="str" cm="1"><f t="shared" si="0"/><v>a &amp; "b" > é_x000D_\r\n</v></c>',
    '<c r="{}" t="str"><f>""</f><v/></c>',
    '<c r="{}" t="inlineStr"><is><t xml:space="preserve"> a </t></is></c>',
    '<c r="{}" t="inlineStr"><is><t></t></is></c>',
]
UNUSUAL = [
    "<c><v>2</v></c>",
    "<c r='{}'><v>2</v></c>",
    '<c t="s" r="{}"><v>0</v></c>',
    '<c r="{}"><f>A1</f></c>',
    '<c r="{}"><f>A1</f><v></v></c>',
    '<c r="{}"><v>1234567890123456789</v></c>',
    '<c r="{}"><v>word</v></c>',
    '<c r="{}" t="b"><v>true</v></c>',
    '<c r="{}" t="d"><v>2031-03-04T05:00:00</v></c>',
    '<c r="{}" t="inlineStr"><is><t> a </t></is></c>',
    '<c r="{}" t="inlineStr"><is><r><t>a</t></r><r><t>b</t></r><rPh><t>c</t></rPh></is></c>',
    '<c r="{}" t="str"><v><![CDATA[<c r="A1">]]></v></c>',
    '<c r="{}" t="e"><v></v></c>',
    '<c r="{}" t="b"><v>0.0</v></c>',
    '<c r="{}"/><v>3</v>',
    '<c r="{}" t="str"><v a=">">b</v></c>',
    '<c r="{}" t="inlineStr"><is><t xml:space="default" > a </t></is></c>',
    '<!-- <c r="{}"><v>2</v></c> -->',
]


def cells_of(data):
    (sheet,) = read_sheets(Document("x", Content.of(data)))
    texts = as_text(sheet.cells, sheet.book.strings).to_pylist()
    return list(zip(sheet.cells[["row", "column", "kind"]].tolist(), texts, strict=True))


@pytest.mark.parametrize("seed", range(20))
def test_both_readers_agree(seed, monkeypatch):
    choose, rows = random.Random(seed), ""
    for row in range(1, 30):
        cells = (choose.choice(UNUSUAL if choose.random() < 0.04 else USUAL).format(f"{at}{row}") for at in "ABD")
        rows += f'<row r="{row}">{"".join(cells)}</row>' + choose.choice(["", "\n"])
    data, scan, taken = raw_xlsx(rows, ["x", "y"]), xlsx.scan_rows, []
    monkeypatch.setattr(xlsx, "BLOCK_BYTES", choose.randint(200, 600))
    monkeypatch.setattr(xlsx, "scan_rows", lambda *given: taken.append(scan(*given)) or taken[-1])
    fast = cells_of(data)
    monkeypatch.setattr(xlsx, "scan_rows", lambda *_: None)
    assert fast == cells_of(data) and any(taken)


@pytest.mark.parametrize("cell", [*USUAL, *UNUSUAL])
def test_the_scanner_takes_the_usual_cells_and_no_others(cell):
    block = f'<row r="2">{cell.format("A2")}</row>'.encode()
    assert bool(xlsx.scan_rows(block, 2)) == (cell in USUAL)


def test_cells_out_of_order_are_sorted_and_the_last_of_two_counts():
    rows = "".join(f'<row r="{n}"><c r="A{n}"><v>{v}</v></c></row>' for n, v in ((2, 5), (3, 6), (1, 7), (3, 8)))
    assert [text for _, text in cells_of(raw_xlsx(rows))] == ["7", "5", "8"]


def test_a_missing_shared_string_is_damage():
    rows = "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>{n - 1}</v></c></row>' for n in (1, 2))
    with pytest.raises(BadFile, match="no shared string 1"):
        cells_of(raw_xlsx(rows, ["x"]))


USUAL_STRINGS = ["a", "", "é &amp; &lt;b", "a\r\nb", "_x0020_a_x000D_", '</t></si><si><t xml:space="preserve"> &#32;b ']
UNUSUAL_STRINGS = [
    " a ",
    "&#32;a",
    "a > b",
    "a</t><rPh><t>guide</t></rPh><t>",
    "</t><r><t>run</t></r><t>",
    "<![CDATA[<b>]]>",
    "a</t></si><!--" + "<si><t>remark</t></si>" * 20 + "--><si><t>b",
]


@pytest.mark.parametrize("seed", range(20))
def test_both_readers_agree_on_shared_strings(seed, monkeypatch):
    def strings():
        (sheet,) = read_sheets(Document("x", Content.of(data)))
        return sheet.book.strings.array.to_pylist()

    choose, scan, taken = random.Random(seed), xlsx.scan_strings, []
    data = raw_xlsx("", [choose.choice(UNUSUAL_STRINGS if choose.random() < 0.1 else USUAL_STRINGS) for _ in range(99)])
    monkeypatch.setattr(xlsx, "BLOCK_BYTES", choose.randint(60, 200))
    monkeypatch.setattr(xlsx, "scan_strings", lambda block: taken.append(scan(block)) or taken[-1])
    fast = strings()
    monkeypatch.setattr(xlsx, "scan_strings", lambda _: None)
    assert fast == strings() and any(taken)

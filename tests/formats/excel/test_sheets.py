"""Which sheets are read, and where their tables are."""

import io
import zipfile

import pytest

from forebay.errors import BadFile
from forebay.formats.excel import grid, markup
from tests.formats.typed_files import Read, parsers
from tests.formats.workbooks import ods, raw_ods, raw_xlsx, xls, xlsb, xlsx, zipped

TABLE = [["id", "qty"], [1, 5], [2, 6]]
every_format = pytest.mark.parametrize("workbook", [xlsx, xls, xlsb, ods])


@every_format
def test_the_table_is_found_among_titles_gaps_and_totals(workbook):
    head = [None, "item", None, "qty"]
    rows = [[], ["Report"], [], head, [None, "a", None, 1], [], head, [None, "b", None, 2], [None, "Total", None, 3]]
    read = Read(workbook(Empty=[], Data=rows))
    assert (read.rows, read.lines) == ([{"item": "a", "qty": 1}, {"item": "b", "qty": 2}], [5, 8])
    assert all(word in read.notes for word in ("total", "repeated header", "blank"))


def test_a_row_of_units_is_left_out():
    assert Read(xlsx(S=[TABLE[0], [None, "kg"], *TABLE[1:]])).column("qty") == [5, 6]


@every_format
def test_every_table_is_opened_and_hidden_ones_come_last(workbook):
    opened = parsers(workbook(Old=TABLE, Remarks=[["hello"]], A=TABLE, B=TABLE, hidden=["Old"]))
    assert [(each.sheet, each.apart) for each in opened] == [("A", False), ("B", False), ("Old", True)]
    assert '"Remarks"' in opened[0].workbook_notes[0]


@pytest.mark.parametrize(
    ("name", "rows", "opened"),
    [
        ("Cover", [["Sales report"], [], ["Prepared by", "Accounts"]], ["Data"]),
        ("Sheet1", [["Exported from the ledger"], ["Exported on 2031-03-04"]], ["Data"]),
        ("Method", [["Method"], [], *[["Figures are rounded to tens."]] * 40], ["Data"]),
        ("Contents", [["Sheet", "Title"], ["Data", "Orders by day"]], ["Data", "Contents"]),
        ("Notes", [["note"], *[["The customer rang back."]] * 40], ["Data", "Notes"]),
        ("Sheet1", [["Name of the firm"], ["Acme Trading Ltd"], ["Red Wool Company"]], ["Sheet1", "Data"]),
        ("Sheet1", [["id", "qty"]], ["Sheet1", "Data"]),
        ("Sheet1", [["Customer account number"], ["A1"], ["A2"]], ["Sheet1", "Data"]),
        ("Notes", [["id", "by", "day", "text"], [1, "a", "b", "c"]], ["Notes", "Data"]),
    ],
)
def test_prose_is_left_out_and_a_cover_never_comes_first(name, rows, opened):
    assert [parser.sheet for parser in parsers(xlsx(**{name: rows}, Data=TABLE))] == opened


def test_sentences_are_data_when_there_is_nothing_else():
    assert Read(xlsx(Notes=[["What was said"], ["It came late again."]]), header=True).lines == [2]


@every_format
def test_settings(workbook):
    data = workbook(A=[["x"], [1]], B=[["skip"], [1], [2], ["end"]])
    assert [parser.sheet for parser in parsers(data, sheet="*")] == ["A", "B"]
    assert Read(data, sheet=2, skip_rows=1, skip_footer=1, header=False).column("column_1") == [1, 2]
    assert Read(data, sheet=" a").column("x") == [1]
    with pytest.raises(BadFile, match='has "A", "B"'):
        Read(data, sheet="C")


@every_format
@pytest.mark.parametrize("window", [3, 1000])
def test_a_cell_merged_down_the_rows_is_in_each_of_them(workbook, window, monkeypatch):
    monkeypatch.setattr(grid, "WINDOW_CELLS", window)
    rows = [["region", "item", "qty"], ["north", "a", 1], [None, "b", 2], [], [None, "c", 3], [None, "d", 4]]
    read = Read(workbook(S=rows, merges=[(1, 0, 4, 0)]))
    assert (read.column("region"), read.lines) == (["north", "north", "north", ""], [2, 3, 5, 6])


def test_an_amount_merged_down_the_rows_counts_once():
    rows = [["batch", "order no", "item", "freight"], [1, 7, "a", 20], [None, None, "b", None], [2, 8, "c", 5]]
    read = Read(xlsx(S=rows, merges=[(1, 0, 2, 0), (1, 1, 2, 1), (1, 3, 2, 3)]))
    assert [read.column(name) for name in ("batch", "order no", "freight")] == [[1, 1, 2], [7, 7, 8], [20, None, 5]]


def test_notes_under_a_table_that_starts_in_the_second_column():
    rows = [[None, "item", "meaning"], *([None, f"item {each}", "a code"] for each in "abcd"), [], [None, "Notes:"]]
    assert Read(xlsx(S=[*rows, [1, "Department of Health, Guidance on the form"]])).lines == [2, 3, 4, 5]


def test_a_stray_cell_costs_nothing_for_the_gap():
    rows = "".join(f'<row r="{n}"><c r="A{n}"><v>{n}</v></c><c r="B{n}"><v>1</v></c></row>' for n in (1, 2, 3))
    data = raw_xlsx(rows + '<row r="1048576"><c r="AW1048576"><v>9</v></c></row>')
    read = Read(data, limits={"sheet_cells": 100}, header=False)
    assert (read.lines, read.column("column_49")) == ([1, 2, 3, 1_048_576], [None, None, None, 9])


def test_a_long_shared_string_is_read_in_bounded_batches(monkeypatch):
    monkeypatch.setattr(grid, "WINDOW_BYTES", 100_000)
    data = raw_xlsx('<row><c t="s"><v>0</v></c></row>' * 100, ["x" * 30_000])
    read = Read(data, header=False)
    assert len(read.lines) == 100 and max(batch.data.nbytes for batch in read.batches) < 200_000
    with pytest.raises(BadFile, match=r"limits\.expansion_ratio"):
        Read(data, limits={"expansion_ratio": 2})


def test_repeats_are_refused_before_they_are_made():
    cell = '<t:table-cell t:number-columns-repeated="16000" o:value-type="float" o:value="1"/>'
    with pytest.raises(BadFile, match=r"limits\.expansion_ratio"):
        Read(raw_ods(f'<t:table><t:table-row t:number-rows-repeated="1000000">{cell}</t:table-row></t:table>'))


@every_format
def test_a_damaged_or_oversized_workbook_is_refused(workbook):
    data = workbook(S=TABLE)
    with pytest.raises(BadFile, match=r"limits\.sheet_cells"):
        Read(data, limits={"sheet_cells": 5})
    with pytest.raises(BadFile, match="damaged or cut off"):
        Read(data[: len(data) // 4])


def test_other_refusals_name_their_cause():
    with pytest.raises(BadFile, match="password"):
        Read(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600) + "EncryptedPackage".encode("utf-16-le"))
    with pytest.raises(BadFile, match="not a workbook"):
        Read(zipped({"[Content_Types].xml": "<a/>", "word/document.xml": "<a/>"}))


def test_markup_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr(markup, "_MOST", 100_000)
    with pytest.raises(BadFile, match="far more markup"):
        Read(raw_xlsx(f"<row>{'<c/>' * 1000}</row>"))


@pytest.mark.parametrize("workbook", [xlsx, xls, xlsb])
@pytest.mark.parametrize(
    ("header", "merges", "names"),
    [
        (
            [["Code", "Address", None, "Phone"], [None, "Street", "Town", None]],
            [(0, 0, 1, 0), (0, 1, 0, 2), (0, 3, 1, 3)],
            ["Code", "Address Street", "Address Town", "Phone"],
        ),
        (
            [[None, "Send to", None, None], ["Code", "Street", "Town", "Phone"]],
            [(0, 1, 0, 2)],
            ["Code", "Send to Street", "Send to Town", "Phone"],
        ),
        ([["Customers"], ["Code", "Street", "Town", "Phone"]], [(0, 0, 0, 3)], ["Code", "Street", "Town", "Phone"]),
    ],
)
def test_merged_cells_prove_the_rows_of_a_header(workbook, header, merges, names):
    rows = [["ab", "High Street", "Ayr", "none"], ["cd", "Mill Lane", "Ely", "none"], ["ef", "Quay", "Rye", "none"]]
    read = Read(workbook(S=header + rows, merges=merges), header=True)
    assert (read.parser.names, read.lines) == (names, [3, 4, 5])


def test_a_scattered_cover_and_a_doubtful_hidden_sheet_are_loaded_line_by_line():
    cover = [["Sheet", "Rows", "Title", "Since"], ["Data", 2, "Orders", 2030], [], ["Released:", "Monday"]]
    stacked = [*TABLE, [3, 7], [], ["code", "rate"], [1, 1.5], [2, 2.5]]
    _, contents, lists = parsers(xlsx(Contents=cover, Data=TABLE, Lists=stacked, hidden=["Lists"]))
    firsts = [[cell for each in sheet.batches() for cell in each.data[0].to_pylist()] for sheet in (contents, lists)]
    assert firsts == [["Sheet", "Data", "Released:"], ["id", "1", "2", "3", "code", "1", "2"]]
    with pytest.raises(BadFile, match=r'Sheet "Lists".*format\.sheet: "Data" to load only'):
        parsers(xlsx(Data=TABLE, Lists=stacked))


def test_impossible_places():
    rows = "".join(f'<row r="{n}"><c r="A{n}"><v>{n}</v></c></row>' for n in (1, 2))
    assert Read(raw_xlsx(f'{rows}<mergeCell ref="B1:B{10**30}"/>')).lines == [1, 2]
    with pytest.raises(BadFile, match="above its first row"):
        Read(raw_xlsx('<row r="-3"><c><v>1</v></c></row>'))
    cell = '<t:table-cell t:number-columns-repeated="0" o:value="1"/>'
    with pytest.raises(BadFile, match="repeated 0 times"):
        Read(raw_ods(f"<t:table><t:table-row>{cell}</t:table-row></t:table>"))


def test_a_tag_that_runs_into_the_next_is_damage():
    rows = '<row r="1"></row><row r="2"><c r="A2"><v>1</v></c><c r="B2"><v 2</v></c></row>'
    with pytest.raises(BadFile, match="damaged"):
        Read(raw_xlsx(rows))


@pytest.mark.parametrize("record", [b"\6" + b"\xff" * 7 + b"\1", b"\6\x7f", b"\6\x0e" + bytes(8) + b"\2\0\0\0a\0"])
def test_a_length_that_runs_past_the_end_is_damage(record):
    archive = zipfile.ZipFile(io.BytesIO(xlsb(S=[["a"]])))
    parts = {name: archive.read(name) for name in archive.namelist()}
    with pytest.raises(BadFile, match="runs past the end"):
        Read(zipped(parts | {"xl/0.bin": record + parts["xl/0.bin"]}))

"""Whatever the layout, a table's first and last rows are records, or are accounted for, or stop the file."""

import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read
from tests.formats.typed_files import Read
from tests.formats.workbooks import xlsx

PAYMENTS = ["date,text,ref,sum,fees", *(f"2031-03-0{day},Shop {day},r{day}x,{day}.10," for day in range(1, 6))]
READINGS = ["day,kwh", *(f"2031-03-{day},{day % 7}.5" for day in range(10, 20))]
ITEMS = ["no,name,qty,price", *(f"{number},Item {number},{number % 3},{number}.25" for number in range(1, 6))]
YEARS = ["year,a,b", *(f"{year},{year % 7}.5,{year % 5}.25" for year in range(2020, 2026))]
ADVERTS = ["advert,state,clicks,cost,day", *(f"Ad {day},on,{day},2.25,2031-03-0{day}" for day in range(1, 6))]


def text(*lines):
    return "\n".join(lines) + "\n"


def on_top(table, row):
    return text(table[0], row, *table[1:])


ODD = [
    (PAYMENTS, "Year 2031,17.25,3.5,4.5,"),
    (READINGS, "Consumed,1.25"),
    (READINGS, "% change,3"),
    (READINGS, ",1.25"),
    (ITEMS, ",,Fees,1.25"),
    (ITEMS, "Serial,4711,1,2"),
    (YEARS, "Growth,3,4"),
    (ADVERTS, "Funds,17.25,,,"),
    (["no,time,lux", *(f"{number},10:0{number},{number}.5" for number in range(1, 6))], "Const,433,1"),
]


@pytest.mark.parametrize(("table", "row"), ODD)
def test_an_odd_last_row_stops_the_file_and_the_setting_ends_the_doubt(table, row):
    content = text(*table, row)
    with pytest.raises(BadFile, match=rf"line {len(table) + 1}\b.*skip_footer"):
        read(content)
    assert read(content, skip_footer=1).rows == read(text(*table)).rows
    assert read(content, skip_footer=0).rows[-1] == row.split(",")


@pytest.mark.parametrize(("table", "row"), ODD)
def test_an_odd_first_row_stops_the_file_and_the_setting_ends_the_doubt(table, row):
    with pytest.raises(BadFile, match=r"line 2\b.*header_rows"):
        read(on_top(table, row))
    assert read(on_top(table, row), header_rows=2).rows == read(text(*table)).rows
    assert read(on_top(table, row), header_rows=1).rows[0] == row.split(",")


def test_a_sheet_is_checked_too():
    with pytest.raises(BadFile, match="unlike all above"):
        Read(xlsx(S=[line.split(",") for line in (*YEARS, "Growth,3,4")]))


@pytest.mark.parametrize(
    ("table", "row"),
    [
        (PAYMENTS, "Reserved,Bakery,r9x,4.00,"),
        (PAYMENTS, ",Bakery,r9x,4.00,"),
        (PAYMENTS, "2031-03-09,,,,"),
        (READINGS, "2031-03-21,"),
        (ITEMS, "Unassigned,Item 9,1,1.25"),
        (ITEMS, "9,,,"),
    ],
)
def test_a_record_with_a_cell_missing_loads_at_either_end(table, row):
    assert read(text(*table, row)).rows[-1] == read(on_top(table, row)).rows[0] == row.split(",")


def test_rows_that_fill_no_column_of_the_records_are_left_out():
    found = read(text(*PAYMENTS, ",,,,0.30", ",,,,0.90"))
    assert found.lines == [2, 3, 4, 5, 6]
    assert "Left out 2 rows that fill no column of the records: lines 7 and 8." in found.parser.notes


def test_small_files_with_an_odd_first_row_are_not_read_together():
    clean = text(*READINGS).encode()
    parser = read(clean).parser
    assert parser.read_alike([clean, clean])
    assert parser.read_alike([clean, on_top(READINGS, ",1.25").encode(), clean]) is None

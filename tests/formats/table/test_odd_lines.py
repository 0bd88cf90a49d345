"""Layouts of exports in which one odd line or sheet must neither stop the records nor join them."""

import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read
from tests.formats.typed_files import parsers
from tests.formats.workbooks import xlsx

DAYS = "".join(f"2031-03-{day:02},{day % 7}.5\n" for day in range(1, 16))
BOOKINGS = "day,text,sum,tax,balance\n" + "".join(
    f"2031-03-0{n},Rent,{n}.50,,9{n}.00\n,Flat {n},0.25,\n" for n in range(1, 10)
)
SPECTRUM = "Time,left,right\nIndex,7,8\nName,,\n[nm],\n" + "".join(f"{300 + n}.5,1.{n},2.{n}\n" for n in range(20))
MAIN = [["id", "town", "crop", "kg", "boxes"], *([n, "Ayr", "Oats", n * 7, 3] for n in range(1, 40))]
SERIES = [["day", "cases"], *([f"2031-03-{day:02}", day % 5] for day in range(1, 16))]


@pytest.mark.parametrize("order", [1, -1])
def test_nameless_subtotals_on_several_levels(order):
    stock = [("P1", {90: [311, 422], 70: [135, 246, 357]}), ("P2", {90: [518], 50: [629]}), ("P3", {60: [731, 842]})]
    lines, kept = ["item,text,width,lot,rolls,kg"], []
    for item, groups in [*stock[::order], ("P4", {90: [953], 80: [164]}), ("P5", {40: [275]})]:
        for width, rolls in groups.items():
            lines += [f"{item},Paper,{width},L{kg},1,{kg}" for kg in rolls]
            lines.append(f"{item},,{width},,{len(rolls)},{sum(rolls)}")
        rolls = [kg for each in groups.values() for kg in each]
        lines.append(f"{item},,,,{len(rolls)},{sum(rolls)}")
        kept += rolls
    outcome = read("\n".join([*lines, f",,,,{len(kept)},{sum(kept)}\n"]))
    assert [int(row[-1]) for row in outcome.rows] == kept


def test_a_nameless_subtotal_that_is_too_large_stops_the_file():
    groups = [f"P{n},Paper,{n}11\nP{n},Card,{n}22\nP{n},,{2 * n}33\n" for n in range(1, 8)]
    text = "item,text,kg\n" + "".join(groups).replace(",,833", ",,999")
    with pytest.raises(BadFile, match="999"):
        read(text)
    assert len(read(text, totals="drop").rows) == 14


def test_a_source_in_two_cells_under_periods():
    outcome = read("Period;Loans\n" + "".join(f"0{n}/2031;{n}17\n" for n in range(1, 7)) + "Source;Mint\n")
    assert outcome.lines == [2, 3, 4, 5, 6, 7]


def test_a_series_may_end_with_what_has_no_date():
    assert read(f"day,cases\n{DAYS}Not stated,4\n").rows[-1] == ["Not stated", "4"]


def test_a_balance_above_records_is_no_header():
    outcome = read("Loan;Home;****77;18/03/2031;-1 200,50\n05/01/2031;Rate;;7,25\n05/02/2031;Rate;;7,35\n")
    assert (outcome.parser.names, outcome.lines, outcome.rejects) == (None, [2, 3], [])


def test_a_card_under_the_header_is_left_out_but_a_second_is_not():
    text = f"day,sum\n5500XXXXXXXX1234\n{DAYS}"
    assert (read(text).bad_lines, read(f"{text}5500XXXXXXXX9876\n{DAYS}").bad_lines) == ([], [18])


def test_settings_between_ruled_lines():
    rule = "--------,-----\n"
    outcome = read(f"{rule}maker, Acme\n{rule}version, 2.1\nmode, manual\n{rule}lat, 55.5\n{rule}time,temp\n{DAYS}")
    assert (outcome.parser.names, len(outcome.rows)) == (["time", "temp"], 15)


def test_a_table_in_another_unit_stops_the_file_even_if_rows_are_padded():
    for settings in ({}, {"short_rows": "pad"}, {"header_rows": 4}):
        with pytest.raises(BadFile, match="another unit"):
            read(f"Light [W],\n{SPECTRUM}\n\nLight [lx],\n{SPECTRUM}", **settings)


def test_a_short_row_among_labels_is_advised_as_part_of_the_header():
    assert "format.header_rows: 4" in read(SPECTRUM).rejects[0].reason
    assert read(SPECTRUM, header_rows=4).lines == list(range(5, 25))


def test_many_short_rows_that_keep_their_places_are_filled_up():
    outcome = read(f"{BOOKINGS}2031-03-09,Rent,1.50,,80.00\n\nOpening,Closing\n91.00,80.00\n")
    assert (outcome.rows[1], len(outcome.rows), outcome.rejects) == (["", "Flat 1", "0.25", "", None], 19, [])
    assert read(BOOKINGS, short_rows="reject").bad_lines[0] == 3


@pytest.mark.parametrize("last", ["2031-03-09,Rent,1.50,", "2031-03-09,Rent,1.5\n", "2031-03-09,1.50,Rent,\n"])
def test_other_short_rows_stay_bad(last):
    assert 20 in read(BOOKINGS + last).bad_lines


def test_short_rows_that_may_have_closed_a_gap_stay_bad():
    rows = "".join(f"{n},2031-03-01,4.50,1.00,9.00\n{n},2031-03-02,2.50,7.00\n" for n in range(1, 8))
    assert len(read(f"id,day,sum,tax,balance\n{rows}").rejects) == 7


def test_tables_side_by_side_on_a_side_sheet_are_kept_as_lines():
    tops = [["post", "likes", None, "post", "views"], ["a", 5, None, "b", 70], ["b", 4, None, "a", 60]]
    main, side = parsers(xlsx(Main=MAIN, Tops=tops))
    assert (main.apart, side.apart, sum(batch.data.num_rows for batch in side.batches())) == (False, True, 3)


@pytest.mark.parametrize(
    "side", [[*SERIES, ["Annual", 3]], [[*row, None, *row[1:4]] for row in MAIN[:5]]], ids=["a table", "more records"]
)
def test_a_doubt_about_records_on_a_side_sheet_stops_the_workbook(side):
    with pytest.raises(BadFile):
        parsers(xlsx(Main=MAIN, Side=side))

"""The tops and ends that loggers, instruments, grid operators and banks write."""

import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read

DAYS = "".join(f"2031-03-{day},{day}.5,{day % 3}\n" for day in range(10, 22))
SCALE = ",".join(f"{220 + step / 2}" for step in range(9))

TOPS = {
    "kinds above units": (f",a,b\n,Analog,Analog\nDD.MM.YYYY,[Wh],[Wh]\n{DAYS}", ["a Analog [Wh]", "b Analog [Wh]"], 4),
    "full-width units": (f"day,a,b\n-,ｋＷｈ,ｋＷｈ\n{DAYS}", ["a", "b"], 3),
    "a line of pairs": (f"site,Ayr,month,2031-03\n\nday,a,b,\n{DAYS.replace(chr(10), ',' + chr(10))}", ["a", "b"], 4),
    "a bare comment under the header": (f"# Source: a mast\n#\n# day,a,b\n#\n{DAYS}", ["a", "b"], 5),
    "remarks under the header": (f"day,a,b\nNothing is pending.\nPosted items\n{DAYS}", ["a", "b"], 4),
    "one name for a date and a time": (
        "no,Date and Time,lux,\n1,2031-03-01,10:00,5\n2,2031-03-01,10:15,6\n",
        ["Date", "Time", "lux"],
        2,
    ),
    "settings above a spectrum": (
        f"Mode:,dsDNA\nUser:,Ann\nname,ratio,{SCALE}\n" + f"a b,1.5{',0.25' * 9}\n" * 4,
        ["ratio", *SCALE.split(",")],
        4,
    ),
    "tables of one row above a short series": (
        "station,no\nAyr,1\n\nwhat,unit\nrain,mm\n\nday,a,b\n2031-03-01,1.5,2\n2031-03-02,2.5,3\n",
        ["a", "b"],
        8,
    ),
    "dates above figures": (
        "tag,hour,first,second\ntag,ending,03/01/2031,03/02/2031\nD,1,5,6\nD,2,7,8\nD,3,9,4\nT,3 lines",
        ["hour ending", "first 03/01/2031", "second 03/02/2031"],
        3,
    ),
}


@pytest.mark.parametrize(("content", "names", "line"), TOPS.values(), ids=TOPS)
def test_the_header_and_the_first_record_are_found(content, names, line):
    found = read(content)
    assert (found.parser.names[1:], found.lines[0], found.rejects) == (names, line, [])


@pytest.mark.parametrize("settings", ["Logger 7,,\nSerial: 12,,\n--------,,\n", "Rate:,1,1\nBits:,8,8\nBins:,0,0\n\n"])
def test_settings_may_stand_above_a_table_without_a_header(settings):
    found = read(settings + DAYS)
    assert (found.parser.names, len(found.rows)) == (None, 12)


def test_a_day_spelt_out_above_its_records_is_no_record():
    assert read(f'day,a,b\n"March 10, 2031",,\n{DAYS}').lines == list(range(3, 15))


def test_a_tagged_count_is_checked():
    with pytest.raises(BadFile, match="states 13 rows"):
        read(f"day,a,b\n{DAYS}T,13 lines\n")


def test_a_table_below_wider_metadata_is_named_with_its_line():
    content = f"path,file,by,at,misc\nc,run.d,Ann,2031-03-01,x\nScan of run.d\n{DAYS}"
    with pytest.raises(BadFile, match="skip_rows: 3"):
        read(content)
    assert len(read(content, skip_rows=3).rows) == 12


def test_turnovers_go_with_the_closing_balance():
    rows = [
        '"Date","Details","Sum","Side","Ref","Code","Payer","Payee"',
        '"2031-03-01","Opening balance","9.00","C","","AS"',
        '"2031-03-02","Inn "Crown"","4.00","D","71","K"',
        '"2031-03-03","Wages","7.00","C","72","MK"',
        '"2031-03-31","Turnover","4.00","D","","K2"',
        '"2031-03-31","Turnover","7.00","C","","K2"',
        '"2031-03-31","Closing balance","12.00","C","","LS"',
    ]
    found = read("\n".join(rows) + "\n", short_rows="pad")
    assert ([row[1] for row in found.rows], found.rejects) == (['Inn "Crown"', "Wages"], [])


def test_a_turnover_without_a_closing_balance_is_a_record():
    assert len(read("date,item,sum\n2031-03-31,Costs,4.00\n2031-03-31,Turnover,7.00\n").rows) == 2


def test_figures_beside_a_blank_corner_name_the_columns():
    readings = "".join(f"{step / 4:.3f},-{step}.125\n" for step in range(12))
    found = read(f",254.0\n{readings}")
    assert (found.parser.names, len(found.rows)) == (["", "254.0"], 12)
    with pytest.raises(BadFile, match="header or the first row"):
        read(f",3.250\n{readings}")
    assert len(read(",3\n5,4\n2,6\n7,1\n").rows) == 4


def test_a_station_above_readings_that_end_in_a_delimiter():
    top = "Period:,2031-03-01,to:,2031-03-31\nLevel:,sea\n\nwell,x,y,from,to\nW1,52,4,2031-03-10,2031-03-21,\n\n"
    readings = "".join(f"W1,2031-03-{day},{day},,\n" for day in range(10, 24))
    found = read(f"{top}well,day,level,remark\n\n{readings}")
    assert (found.parser.names, len(found.rows), found.rejects) == (["well", "day", "level", "remark"], 14, [])


def test_one_nul_after_the_last_line_is_no_row():
    found = read(f"day,a,b\n{DAYS}\0")
    assert (len(found.rows), found.rejects) == (12, [])
    assert found.parser.notes == ["Left out a NUL character at the end: line 14."]
    assert read(f"day,a,b\n{DAYS}\0\0\0\0").bad_lines == [14]


def test_rows_may_lack_a_last_column_that_is_always_empty():
    full, short = (f"2031-03-01,4,,7{end}\n" * 6 for end in (",", ""))
    found = read(f"day,a,b,c,d\n{full}{short}")
    assert (found.rows[-1], found.rejects) == (["2031-03-01", "4", "", "7", None], [])
    assert len(read(f"day,a,b,c,d\n2031-03-01,4,,7,9\n{full}{short}").rejects) == 6

"""What lies around a table and between its parts, and rows that only look out of place."""

import pytest

from forebay.errors import BadFile
from forebay.formats.excel.number_formats import parse_format
from forebay.formats.fixed_width import FixedWidthParser
from tests.formats.delimited.reading import read
from tests.formats.typed_files import Read, parsers
from tests.formats.workbooks import xlsx

DAYS = "".join(f"2031-03-{day:02},{day % 7}.5\n" for day in range(1, 16))
GROUPS = """crop,tonnes,farms
Fruit,3579,357
Apples,1234,123
Pears,2345,234
Grain,9753,975
Oats,4321,432
Rye,5432,543
Hops,77,12
"""


@pytest.mark.parametrize(
    "above",
    [
        "About,Mean level of the river at the old mill weir\nUnit:,Metres\nFactor:,1\nGauge: ,W/7\n",
        "Column1,Column2\nRiver levels,\n",
        "Made,today\nProbe,Low,High,Salt\nP one,1.5,9.5,0\n\n",
    ],
)
def test_the_header_is_found_below_lines_that_could_pass_for_one(above):
    outcome = read(f"{above}Period,Level\n{DAYS}")
    assert (outcome.parser.names, len(outcome.rows)) == (["Period", "Level"], 15)


def test_made_up_names_stay_the_header_of_plain_rows():
    assert read(f"Column1,Column2\n{DAYS}").parser.names == ["Column1", "Column2"]


def test_a_sentence_without_spaces_is_a_note_and_a_short_text_is_in_doubt():
    table = "key,a,b\n" + "".join(f"K7.{at},{at}.5,2.5\n" for at in range(1, 6)) + ",,\n"
    assert len(read(f"{table}{'ขอมูล' * 6},,\n").rows) == 5
    with pytest.raises(BadFile, match="skip_footer"):
        read(f"{table}ขอมูล,,\n")


def test_a_wide_legend_that_explains_the_columns_is_no_second_table():
    rows = "".join(f"2031-0{at},{at}.5,7\n" for at in range(1, 7))
    legend = ",,\nSeries,,\nRV.A,River,Mean\nRV.B,Lake,Last\nRV.A,Maker,Board\n"
    assert len(read(f"Month,RV A,RV B\n{rows}{legend}").rows) == 6
    with pytest.raises(BadFile, match="Another table"):
        read(f"Month,Low,High\n{rows}{legend}")


def test_a_legend_with_figures_may_follow_the_total_of_a_series():
    rows = "".join(f"2031-03-0{at},1,2,3,4,5,6\n" for at in range(1, 5))
    outcome = read(f"day,a,b,c,d,e,f\n{rows}Totals,4,8,12,16,20,24\n\nCalm,0,2,,,,\nWindy,2,9,,,,\n")
    assert outcome.lines == [2, 3, 4, 5]


def test_records_without_an_optional_key_may_come_first():
    rows = "".join(f"{at},Fund {at}x,Plain,No,No\n" for at in range(100, 112))
    assert len(read(f"code,name,tax,shown,paid\n,5501,Plain,No,No\n,5502,Plain,No,No\n{rows}").rows) == 14


def test_aligned_figures_under_prose_keep_their_remarks():
    prose = "Ayr\nA value that was estimated has a star after it.\nAll the others were read by hand.\n"
    rows = "".join(f"  {year}  1  8.5  3.5  12\n" for year in range(1, 3000))
    outcome = read(f"{prose}  year  mm  high  low  rain\n        degC  degC  mm\n{rows}  3000  1  7.5  2.5  9  Draft\n")
    assert (outcome.parser.names, outcome.rejects) == (["year", "mm", "high", "low", "rain", ""], [])
    assert outcome.rows[-2:] == [["2999", "1", "8.5", "3.5", "12", None], ["3000", "1", "7.5", "2.5", "9", "Draft"]]


def test_nul_is_dropped_only_where_it_pads_most_rows():
    assert read("id,speed\n1\0\0,20\0\n12\0,7\0\0\n").rows == [["1", "20"], ["12", "7"]]
    assert read("id,speed\n1,20\n2,30\n3,4\0\n").rows[-1] == ["3", "4\0"]


def result(count=1, header="id                   town"):
    return f"{header}\n-------------------- -----\n                   7 Ayr\n\n({count} row affected)\n"


def test_results_with_one_header_are_one_table():
    outcome = read(result() * 30, FixedWidthParser)
    assert (outcome.rows, outcome.rejects) == ([["7", "Ayr"]] * 30, [])


@pytest.mark.parametrize("text", [result(2) + result(), result() + result(header="age                  name")])
def test_a_wrong_count_or_another_header_stays_a_bad_row(text):
    assert read(text, FixedWidthParser, header_rows=1).bad_lines == [5]


def test_rows_that_sum_the_rows_below_them_are_in_doubt():
    with pytest.raises(BadFile, match='"Fruit" and 1 more'):
        read(GROUPS)
    assert read(GROUPS, totals="drop").lines == [3, 4, 6, 7, 8]
    assert len(read(GROUPS, totals="keep").rows) == 7


def test_sums_in_one_of_several_columns_are_chance():
    assert len(read(GROUPS.replace(",357\n", ",41\n").replace(",975\n", ",52\n")).rows) == 7


def test_a_header_with_too_few_names_is_named_as_the_cause():
    assert "format.header: false" in read("a,b\n" + "1,2,3,4\n" * 5).rejects[0].reason


def test_a_block_with_other_names_is_another_table():
    block = "=====\nReads: gas, water, power\n=====\nUse\n=====\nday,{},events\n2031-03-01,1.5,0\n2031-03-02,2.5,0\n\n"
    with pytest.raises(BadFile, match="line 15: Another table"):
        read(block.format("kWh") + block.format("kW"))


def test_labels_and_values_beside_a_sheets_table_are_left_out():
    pairs = [["Name", "Ann"], ["Sex", "female"], ["Club", "Ayr"], ["Age", 41], *[[None, None]] * 5]
    table = [["step", "pulse", "pace"], *([at, 90 + at, 7] for at in range(8))]
    sheet = Read(xlsx(S=[[*pair, None, *row] for pair, row in zip(pairs, table, strict=True)]))
    assert (sheet.parser.names, len(sheet.rows)) == (table[0], 8)
    assert "beside the table" in sheet.notes


def test_a_copy_of_a_sheet_with_dates_is_kept_apart():
    rows = [["day", "sum"], *([f"2031-03-0{at}", at] for at in range(1, 7))]
    opened = parsers(xlsx(A=rows, B=rows, C=[*rows[:-1], ["2031-03-09", 6]]))
    assert [(each.sheet, each.apart) for each in opened] == [("A", False), ("C", False), ("B", True)]


@pytest.mark.parametrize(("code", "unit"), [('0.00" Mtr"', "Mtr"), ("0\\ \\k\\g", "kg"), ('"$"0.00', ""), ("0.00", "")])
def test_a_number_format_may_hold_a_unit(code, unit):
    assert parse_format(code).unit == unit


def test_a_side_sheet_of_labels_and_values_is_loaded_as_lines():
    main = [["id", "a", "b", "c", "d"], [1, 2, 3, 4, 5], [2, 7, 1, 8, 2]]
    facts = [["Subject", "Q7X"], ["Age", 41], ["Sex", "female"], ["Hand", "left"], ["Height", 170], ["Weight", 61]]
    assert [each.names for each in parsers(xlsx(Data=main, Person=facts))] == [main[0], None]

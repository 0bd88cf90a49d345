import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read
from tests.formats.typed_files import Read
from tests.formats.workbooks import xlsx

DAYS = "".join(f"2031-03-0{day},{day}\n" for day in range(1, 6))
WIDER = "".join(f"2031-03-0{day},{day},7,8\n" for day in range(1, 9))
ROWS = "".join(f"{number},{number}.5\n" for number in range(12))
TWO_TABLES = {
    "with no gap": (f"id,cost\n{ROWS}code,rate\n1,2\n3,4\n", 14),
    "a numbered title": (f"id,cost\n{ROWS}\nTable 2 - Last year,\nid,cost\n1,2\n3,4\n", 15),
    "a narrower one above": (f"Body\nDate,Weight\n{DAYS}\nSport\nDate,Steps,Floors,Miles\n{WIDER}", 10),
    "words under figures": (f"id,cost\n{ROWS}\ntree,soil\noak,clay\nash,loam\n", 15),
    "words under words": ("tree,soil\noak,clay\nash,loam\n\nName,Town\nAnn,Ayr\nBo,Ely\n", 5),
    "side by side": ("town,n,,town,n\nAyr,1,,Ely,3\nOban,2,,Rye,4\n", 1),
    "a shorter one beside": ("town,n,,code,rate\nAyr,1,,a,3\nOban,2,,b,4\nEly,5,,,\nRye,6,,,\n", 1),
}


@pytest.mark.parametrize("content, line", TWO_TABLES.values(), ids=TWO_TABLES)
def test_a_second_table_stops_the_file(content, line):
    with pytest.raises(BadFile, match="Another table") as refusal:
        read(content)
    assert refusal.value.line == line


def test_groups_of_figures_that_an_empty_column_parts_are_one_table():
    assert len(read("age,men,women,,men,women\nyoung,1,2,,3,4\nold,5,6,,7,8\n").rows) == 2


def test_tables_side_by_side_in_a_sheet():
    data = xlsx(S=[["town", "n", None, "town", "n"], ["Ayr", 1, None, "Ely", 3], ["Oban", 2, None, "Rye", 4]])
    with pytest.raises(BadFile, match="beside the first"):
        Read(data)
    assert Read(data, header_rows=1).lines == [2, 3]


def test_a_block_that_sums_the_table_up_stops_the_file():
    content = f"id,cost\n{ROWS}\nSummary,\nOrders,12\nMean,6\n"
    with pytest.raises(BadFile, match="skip_footer"):
        read(content)
    assert len(read(content, skip_footer=3).rows) == 12


def test_a_list_of_pairs_above_the_header_is_metadata():
    assert len(read(f"Site: Ayr\nmonth,year\n{ROWS}Date,Steps,Floors,Miles\n{WIDER * 3}").rows) == 24


def test_a_gap_among_rows_of_words_starts_no_table():
    assert len(read("tree,soil\noak,clay\nash,loam\n\nelm,sand\nfir,peat\nyew,chalk\n").rows) == 5


def test_the_header_under_another_title_starts_another_table():
    content = f"Visits\nday,n\n{DAYS}\nShop visits\nday,n\n{DAYS}"
    with pytest.raises(BadFile, match="skip_rows: 9") as refusal:
        read(content)
    assert refusal.value.line == 9
    assert read(content, skip_rows=9).lines == [11, 12, 13, 14, 15]
    assert read(content, skip_footer=7).lines == [3, 4, 5, 6, 7]


def test_the_advice_on_tables_under_comments_gives_one_whole_table():
    content = f"# One\nday,n\n{DAYS}\n# Two\nday,a,b,c\n{WIDER}\n# Three\n\nid,cost\n{ROWS.rstrip()}"
    with pytest.raises(BadFile, match=r"skip_rows: 9 and format.skip_footer: 14 to .* format.skip_footer: 24 to"):
        read(content)
    second, first = read(content, skip_rows=9, skip_footer=14), read(content, skip_footer=24)
    assert (second.lines, second.rejects) == (list(range(11, 19)), [])
    assert (first.lines, first.rejects) == (list(range(3, 8)), [])


def test_a_narrower_table_with_spare_delimiters_is_no_short_row():
    top = "well,x,y,top,foot,depth,bore\nA,1,2,3,4,5,6\nB,1,2,3,4,5,6\n"
    with pytest.raises(BadFile, match="line 5: Another table"):
        read(top + "\nwell,day,level,,\n" + "A,2031-03-04,7,,,\n" * 3)

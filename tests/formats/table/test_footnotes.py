import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read
from tests.formats.typed_files import Read
from tests.formats.workbooks import xlsx

LANDS = "land,qty\nAland,1\nBland,2\n"
DAYS = "day,text,amount\n2031-03-01,Fee,1.00\n2031-03-02,Pay,2.00\n"


@pytest.mark.parametrize(
    "content",
    [
        LANDS + "\nSource: Statistics Office, 2031\n",
        LANDS + "Source: Statistics Office,\n",
        LANDS + "\n* Provisional.\nAll rights reserved\n",
        LANDS + ",\nAll figures in thousands of tonnes,\n",
        LANDS + "__________\n© Statistics Office\n",
        LANDS + "\n(2 rows affected)\n\nCompletion time: 10:00\n",
        DAYS + ',,\n"For information only, not advice.",,\nDownloaded,,\n',
        DAYS + "\nOpening balance,,5.00\nClosing balance,,8.00\n",
        LANDS + "1 The figures for the year before are not counted in the same way,\n* Less than one,\n",
        DAYS + ",,as of the first day\n",
        LANDS + ",\np Preliminary,\nNote: rounded,\n",
        "tree,soil\noak,clay\nash,loam\n\nNote: none\n",
        "id\n1\n2\n(2 rows)\n",
    ],
)
def test_notes_are_left_out_and_reported(content):
    found = read(content)
    assert (found.lines, found.rejects) == ([2, 3], [])
    assert any("below the table" in note or "count of the rows" in note for note in found.parser.notes)


@pytest.mark.parametrize("table", ["kind,n,sum\nFees:,1,2\nPay:,3,4\n", "who,town,land\nAnn,Ayr,UK\nBo,Ely,UK\n"])
def test_a_table_below_the_notes_is_no_note(table):
    with pytest.raises(BadFile, match="line 7: Another table"):
        read(DAYS + "\nSource: the bank,,\n\n" + table)


def test_notes_are_found_under_a_table_with_section_headings():
    assert read("land,qty\nNorth,\nAland,1\nSouth,\nBland,2\n,\n(a) Estimated,\np Preliminary,\n").lines == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "content, rows, bad",
    [
        (LANDS + "\nCland,\n", [5], []),
        (LANDS + "United States of America,\n", [4], []),
        (LANDS + "Notes,\n", [4], []),
        (DAYS + "\nPending,Tea,3.50\n", [5], []),
        (LANDS + "\nClan", [], [5]),
        (DAYS + "\n2031-03-0", [], [5]),
        (DAYS + '\n"Source: an open quote\n', [], [5]),
        (DAYS + "\nSource: the bank\n2031-03-03,Fee,1.00\n", [6], [5]),
    ],
)
def test_rows_and_cut_off_rows_are_no_notes(content, rows, bad):
    found = read(content)
    assert (found.lines, found.bad_lines) == ([2, 3, *rows], bad)


@pytest.mark.parametrize(
    "content, cause",
    [
        (LANDS + "\nUnited States of America,\n", "a note or data"),
        (DAYS + "\nORA-01555: snapshot too old\n", "an error message"),
        (DAYS + "\n(3 rows affected)\n", "states 3 rows, but the table has 2"),
    ],
)
def test_an_ending_that_leaves_a_doubt_stops_the_file(content, cause):
    with pytest.raises(BadFile, match=rf"line 5: .*{cause}.*format\.skip_footer"):
        read(content)
    assert read(content, skip_footer=1).lines == [2, 3]


def test_a_legend_under_a_table_of_words_is_left_out():
    table = "name,soil,source\noak,clay,survey\nash,loam,survey\nelm,sand,map\n"
    assert read(table + "\n*,denotes a guess,\n**,Ash replaces yew,\n").lines == [2, 3, 4]


def test_a_dash_among_the_fractions_of_a_sheet_is_zero_by_its_legend():
    rows = [["land", "v", "w"], ["Ayr", "-", 1], ["Ely", 4.5, 2], ["Rye", "..", 3], [], ["-", "Nil"]]
    assert [row["v"] for row in Read(xlsx(S=rows)).rows] == [0, 4.5, None]

"""Rows at the edge of a table or between its parts, which look like records only by their width."""

import pytest

from forebay.errors import BadFile
from tests.formats.delimited.reading import read
from tests.formats.typed_files import Read
from tests.formats.workbooks import xlsx

FEES = "".join(f"2031-03-0{day},Fee,a{day},4.00\n" for day in range(1, 6))
STATEMENT = f"date,text,ref,sum\n{FEES}"
VIDEOS = "video,title,views\n" + "".join(f"v{n}x,Clip {n},{n}\n" for n in range(10))
LANDS = "Aland,1204,31\nBland,877,12\nCland,3310,40\nDland,95,7\nEland,412,9\n"
WARD = "Ward {},,\nprecinct,voters,ballots\n1,808,248\n2,809,187\n3,831,270\n"
DAYS = "day,clicks,cost\n" + "".join(f"2031-03-0{day},{day},{day}.5\n" for day in range(1, 9))
ROWS = [2, 3, 4, 5, 6]

TABLES = {
    "a remark under dates": (f"{STATEMENT}Pending payments,,,\n{FEES}", [*ROWS, 8, 9, 10, 11, 12]),
    "a remark under keys": (VIDEOS + "Showing top 10 results,,\n", list(range(2, 12))),
    "a sentence without spaces": (STATEMENT + '"この資料の転載を禁じます。"\n', ROWS),
    "a no-break space": (STATEMENT + "\u00a0\n", ROWS),
    "a turnover without a gap": (STATEMENT + "Starting Balance,=,9,\nDebit,=,20,\nEnding Balance,=,-11,\n", ROWS),
    "words under the names of figures": (
        f"date,text,ref,sum,other\n,,,Qty in,Qty out\n{FEES.replace('00', '00,')}",
        [3, 4, 5, 6, 7],
    ),
    "a balance in a column of its own": ("date,sum,Opening Balance\n,,9.00\n2031-03-01,4.00,\n", [3]),
    "a running balance called Bal.": (
        "date,text,sum,Running Bal.\n2031-03-01,Beginning balance,,9\n2031-03-02,Fee,4,5\n",
        [3],
    ),
    "a closing balance with no value date": (
        "booked,value,sum,text\n2031-03-01,2031-03-01,4.00,Fee\n2031-03-31,,5.00,|CLOSING BALANCE\n",
        [2],
    ),
    "small tables above a long one": (
        "station,height\nAyr,2\n\nfrom,to\n2030-01-01,2030-05-01\n2030-05-02,2031-01-01\n\n"
        "day,rain\n" + "".join(f"2031-03-{day},1.5\n" for day in range(10, 22)),
        list(range(9, 21)),
    ),
    "many comments": ("//setting; x\n" * 130 + "a\tb\tc\n1\t2\t3\n4\t5\t6\n", [132, 133]),
    "months in the header": ("code,name,2030.11,2030.12,2031.01\n7,Ayr,1.5,1.6,1.7\n", [2]),
    "years in uneven steps": ("model,unit,2005,2010,2020,2050,2100\nA,K,1.5,1.6,1.7,1.8,1.9\n", [2]),
    "numbers beside usual names": ("Region,Unit,10,25\nAyr,kg,15,16\nEly,kg,17,18\n", [2, 3]),
    "a list of codes": (
        "".join(f"A{letter},Land\n" for letter in "BCDEFGHIJ").replace("Land", "Ayr", 1),
        list(range(1, 10)),
    ),
    "settings under bracketed headings": (
        "[Setup]\nAnode,Cu\nVolts,45\nSlit,1\n[Scan]\nAngle,Count\n5.1,17\n5.2,18\n",
        [7, 8],
    ),
    "a unit above words": (f"date,text,ref,sum\n,,mm,\n{FEES}", [3, 4, 5, 6, 7]),
    "a total under any word for its date": (DAYS + "YTD,36,40.0\n", list(range(2, 10))),
    "such a total on top": (DAYS.replace("\n", "\nSummary,36,40.0\n", 1), list(range(3, 11))),
    "a total under any word with no date": (STATEMENT + ",Turnover,,20.00\n", ROWS),
    "statistics under dates": (DAYS + "Max,8,8.5\nMin,1,1.5\n", list(range(2, 10))),
    "a label with no date": (STATEMENT + ",Carried over,,\n", ROWS),
    "a summary under its heading": (
        STATEMENT + "\nStatement summary,,,\nIn,Out,Net,\n0.00,20.00,-20.00,\nEnd of report,,,\n",
        ROWS,
    ),
    "balances at both ends": (
        "date,text,sum\n2031-03-01,Opening balance,9\n2031-03-02,Fee,4\n2031-03-31,Closing balance,13\n",
        [3],
    ),
    "a title above the notes": (STATEMENT + "\nPipeline\nCopyright Acme\n", ROWS),
    "dated corrections": (
        STATEMENT
        + "\nTable Corrections:\nDate,Note\n2031-04-01,The figures for the first few days have now been corrected.\n",
        ROWS,
    ),
    "two readings that failed": ("well,od,ct\nA1,1.5,2.5\nA2,1.5,2.5\nA3,1.5,2.5\nA4,Overflow,Low\n", [2, 3, 4, 5]),
    "numbered columns": (f"land,n,m\n(1),(2),(3)\n{LANDS}", [3, 4, 5, 6, 7]),
    "a record that counts": ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n7,8,9\n", [2, 3, 4, 5]),
    "tags": (f"land,n,m\n#country+name,#affected,#inneed\n{LANDS}", [3, 4, 5, 6, 7]),
    "words with no date under the header": (f"date,text,ref,sum\n,Inwards,Outwards,\n{FEES}", [3, 4, 5, 6, 7]),
    "channels above units": ("x-axis,1,2,4\nsecond,Volt,Volt,Volt\n1.5,2.5,3.5,4.5\n1.6,2.5,3.5,4.5\n", [3, 4]),
    "a title on each page": (f"Stock,,\nland,n,m\n{LANDS}" * 2, [3, 4, 5, 6, 7, 10, 11, 12, 13, 14]),
    "a short title on each page": (f"Stock\nland,n,m\n{LANDS}" * 2, [3, 4, 5, 6, 7, 10, 11, 12, 13, 14]),
    "dates as headings": ("text,ref,sum\n2031-03-01,,\nTea,a,1.50\n2031-03-02,,\nJam,b,2.50\n", [3, 5]),
    "a total above a ranking": ("page,by,n\nTotal,,99\na,x,9\nb,x,8\nc,x,7\nd,x,6\ne,x,5\nf,x,\n", [3, 4, 5, 6, 7, 8]),
    "labels in cells": (f"land,n,m\n{LANDS}Count: 5,Sum: 5898,\n", ROWS),
    "a legend": (f"land,n,m\n{LANDS}\n..,not known,\n", ROWS),
    "a time of printing": (f"land,n,m\n{LANDS}\n2031-03-31 10:00,,\n", ROWS),
    "a date beside a page number": (STATEMENT + "\n2031-03-31,,,Page 1 of 1\n", ROWS),
    "a source in Japanese": (f"land,n,m\n{LANDS}※速報値,,\n", ROWS),
    "a comment at the end": (f"land,n,m\n{LANDS}# made by hand\n", ROWS),
    "an empty statement": ("date,text,sum\nNo transactions for this period,,\n", []),
    "the world": ("land,n\nAland,10\nWorld,30\nZland,20\n", [2, 4]),
    "a world of more than these": (f"land,n,m\n{LANDS}World,9000,200\n", [*ROWS, 7]),
    "a country above its regions": (f"land,n,m\nUtopia,5898,99\n{LANDS}", [3, 4, 5, 6, 7]),
    "a round figure that is half of all": (
        "item,n\nRent,500\nCar,100\nTea,100\nGas,100\nTax,100\nFun,100\n",
        [*ROWS, 7],
    ),
    "a record without a key": ("code,name,n,m\n1,a,5,6\n2,b,5,6\nUnknown,,,\n3,c,5,6\n", [2, 3, 4, 5]),
    "names above words": ("Player,Club\nAnn,Ayr\nBob,Ely\nCy,Rye\n", [2, 3, 4]),
    "lower case above words": ("tree,soil\noak,clay\nash,loam\nelm,sand\n", [2, 3, 4]),
}


@pytest.mark.parametrize(("content", "lines"), TABLES.values(), ids=TABLES)
def test_only_the_records_are_rows(content, lines):
    found = read(content)
    assert (found.lines, found.rejects) == (lines, [])


@pytest.mark.parametrize("header", ["day,text,sum", '"day,text,sum"'])
def test_lines_that_are_quoted_whole(header):
    found = read(f'{header}\n"2031-03-01,Fee,""1,200.50"""\n2031-03-02,Tax,4.00\n')
    assert found.table == (["day", "text", "sum"], [["2031-03-01", "Fee", "1,200.50"], ["2031-03-02", "Tax", "4.00"]])
    assert read('address\n"1 High St, Ayr, UK"\n"2 Low St, Ely, UK"\n').rows[0] == ["1 High St, Ayr, UK"]


def test_a_title_above_each_header_is_a_section():
    found = read("\n".join(WARD.format(number) for number in (1, 2)))
    assert [row[-1] for row in found.rows] == ["Ward 1"] * 3 + ["Ward 2"] * 3


def test_the_heading_of_an_empty_section_goes_with_its_total():
    found = read("item,sum\nIncome,\n Tea,70\n Jam,30\nTotal for Income,100\n\nOther,\nTotal for Other,0\n")
    assert found.lines == [3, 4]


@pytest.mark.parametrize("row", ["Opened,Kind,Kind,Price", "Available funds,25.84,,", ",Account: 2 Sales,,"])
def test_a_row_that_is_unlike_all_records_is_bad(row):
    content = f"{STATEMENT}{FEES}{row}\n{FEES}"
    (reject,) = read(content).rejects
    assert reject.line == 12 and "format.header_rows" in reject.reason
    assert len(read(content, header_rows=1).rows) == 16
    with pytest.raises(BadFile, match=r"line 12.*unlike the others"):
        Read(xlsx(S=[line.split(",") for line in content.splitlines()]))


def test_a_row_of_a_series_with_a_word_for_its_date_is_bad():
    assert read(DAYS + "Yearly,4.5,5.0\n").bad_lines == [10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,n\nTea,12.04\nPay,58.98\nJam,8.77\nGas,33.10\nTax,0.95\nFun,4.12\n", r"line 3.*Pay.*format\.totals"),
        (
            STATEMENT.replace(",4.00", ",x,4.00").replace("sum", "by,sum") + ",Fees so far,,,7.00\n",
            r"line 7.*no date.*skip_footer",
        ),
        ("# Start: 1\nday,revenue\n\n# Start: 1\nday,buyers\n", "line 5: Another table"),
        ("Ann,Ayr\nBob,Ely\nCy,Rye\nDi,Oban\n", "header or the first row"),
        ("AD,Andorra\nFR,France\nBE,Belgium\nIT,Italy\n", "header or the first row"),
        ("\n".join("ash beech cedar elm fir larch oak pine yew".split()), "header or the first row"),  # noqa: SIM905
        ("2031-03-31,605,1.00\n" + "24-03-2031,1,4.00\n" * 10, "header or the first row"),
        ("a setting\n" * 130 + "a\tb\n" + "1\t2\n" * 10, "skip_rows: 130"),
        (STATEMENT + "\n# Start: 1\n# End: 2\nday,n\n2031-03-01,4\n2031-03-02,5\n", "line 10: Another table"),
    ],
)
def test_a_doubt_stops_the_file(content, message):
    with pytest.raises(BadFile, match=message):
        read(content)


def test_small_files_with_an_aggregate_are_not_read_together():
    clean, other = (f"land,n,m\n{each}".encode() for each in (LANDS, f"{LANDS}World,5898,99\n"))
    parser = read(clean).parser
    assert parser.read_alike([clean, clean]) and parser.read_alike([clean, other, clean]) is None


@pytest.mark.parametrize(
    ("written", "cell"),
    [
        ('"The "Crown" Inn"', 'The "Crown" Inn'),
        ('"Inn "Crown""', 'Inn "Crown"'),
        ('The "Crown" Inn', 'The "Crown" Inn'),
    ],
)
def test_quotes_in_pairs_need_no_doubling(written, cell):
    assert read(f'id,name,town\n1,"Ann","Ayr, N"\n2,{written},"Ely, S"\n').rows[1] == ["2", cell, "Ely, S"]


@pytest.mark.parametrize(
    "written", ['"The "Crown Inn"', 'The "Crown, Inn"', '"The "Crown", Inn"', '"The "Crown" Inn",x']
)
def test_other_quotes_make_a_bad_row(written):
    assert read(f'id,name,town\n1,"Ann","Ayr, N"\n2,{written},"Ely, S"\n').bad_lines == [3]

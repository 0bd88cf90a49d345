import pytest

from forebay.errors import BadFile, Misconfigured
from forebay.model.options import Limits
from tests.formats.delimited.reading import read

CLEAN = "id,name,amount\n1,Müller,12.50\n2,José,1250.75\n3,Françoise,3.00\n"
HEADER, BODY = CLEAN.split("\n", 1)
TABLE = (["id", "name", "amount"], [line.split(",") for line in BODY.splitlines()])

SAME_TABLE = {
    **{
        f"delimiter {mark!r}": CLEAN.replace(",", mark)
        for mark in (*";\t|: ^~#§", ", ", " | ", "||", "~|~", "::", "|~|")
    },
    "aligned": "id name        amount\n 1 Müller       12.50\n 2 José       1250.75\n 3 Françoise     3.00\n",
    "byte order mark": "\ufeff" + CLEAN.replace("id", '"id"', 1),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()),
    "spaces round quotes": CLEAN.replace("José", ' "José" '),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Sales report\nPrinted 4 March 2031\n\n" + CLEAN,
    "title with a comma": "Sales, March\n" + CLEAN,
    "title with commas": "Sales for March, by customer, in euros\n\n" + CLEAN,
    "title in another dialect": "Sales, March, north\n" + CLEAN.replace(",", ";"),
    "padded title": "Sales report,,\n,,\n" + CLEAN + ",,\n,,\n",
    "settings above": "Report,Sales\nDate,2031-03-04\nRows,3\nBy,Ann\n\n" + CLEAN,
    "padded settings above": "Report,Sales,\nDate,2031-03-04,\n,,\n" + CLEAN,
    "comments": '# made by "export\n# one, two, three\n' + CLEAN,
    "many comments": "# licence\n" * 5000 + CLEAN,
    "totals": CLEAN + "Total,,1266.25\n",
    "totals after a gap": CLEAN + '\n,Grand total:,"1,266.25"\n\n',
    "header again": CLEAN.replace("3,F", HEADER + "\n3,F"),
    "joined files": "\ufeff" + CLEAN.replace("3,F", "\ufeff" + HEADER + "\n3,F"),
    "rows end with a delimiter": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header ends with a delimiter": HEADER + ",\n" + BODY,
    "all end with delimiters": CLEAN.replace("\n", ",,\n"),
    "units": HEADER + "\n,,[EUR]\n" + BODY,
    "units with a dash": HEADER + "\n-,,$\n" + BODY,
    "ruled": HEADER + "\n--,----,------\n" + BODY,
    "ctrl-z": CLEAN + "\x1a",
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_same_table_as_the_clean_file(content):
    found = read(content)
    assert (found.table, found.rejects) == (TABLE, [])
    pinned = read(content, **found.parser.dialect)
    assert (pinned.table, pinned.lines, pinned.parser.dialect) == (TABLE, found.lines, found.parser.dialect)


OTHER_TABLES = {
    "": (None, []),
    "\n\n": (None, []),
    "id,v\n": (["id", "v"], []),
    "id,v": (["id", "v"], []),
    "id\n1\n": (["id"], [["1"]]),
    "id,amt\n1,12": (["id", "amt"], [["1", "12"]]),
    "7\n8\n": (None, [["7"], ["8"]]),
    "note\nplum\npear\nfig;lime\n": (["note"], [["plum"], ["pear"], ["fig;lime"]]),
    "full name\nAnn Lee\nBob Ray\n": (["full name"], [["Ann Lee"], ["Bob Ray"]]),
    "home town name\nSt Ives Bay\nEly\n": (["home town name"], [["St Ives Bay"], ["Ely"]]),
    "name\nLee, Ann\nRay, Bob\n": (["name"], [["Lee, Ann"], ["Ray, Bob"]]),
    'name\n"Lee, Ann"\nBob\n': (["name"], [["Lee, Ann"], ["Bob"]]),
    "price\n1,5\n2,75\n3\n": (["price"], [["1,5"], ["2,75"], ["3"]]),
    "tags\na;b\nc;d\ne\n": (["tags"], [["a;b"], ["c;d"], ["e"]]),
    "tags\na|b\nc|d\n": (["tags"], [["a|b"], ["c|d"]]),
    "seen\n2031-03-04 10:00:00\n2031-03-05 11:00:00\n": (["seen"], [["2031-03-04 10:00:00"], ["2031-03-05 11:00:00"]]),
    "10:00:00\n11:30:00\n": (None, [["10:00:00"], ["11:30:00"]]),
    'id, name, n\n1,"Lee, Ann", 2\n3, Bo, 4\n': (["id", "name", "n"], [["1", "Lee, Ann", "2"], ["3", "Bo", "4"]]),
    'sku, size\nA, 9"\n': (["sku", "size"], [["A", '9"']]),
    " \n,\n": (None, []),
    "1;;3\n2;;4\n": (None, [["1", "", "3"], ["2", "", "4"]]),
    "size,n\ns,\nm,2\nl,3\n": (["size", "n"], [["s", ""], ["m", "2"], ["l", "3"]]),
    "1;2,5\n2;3,5\n": (None, [["1", "2,5"], ["2", "3,5"]]),
    "1,5;2,5\n2,5;3,5\n": (None, [["1,5", "2,5"], ["2,5", "3,5"]]),
    "id,tags\n1,a;b;c\n2,d;e;f\n": (["id", "tags"], [["1", "a;b;c"], ["2", "d;e;f"]]),
    'sku,size\nA,9"\nB,wide\nC,4"\n': (["sku", "size"], [["A", '9"'], ["B", "wide"], ["C", '4"']]),
    'id\ttitle\n1\t"Blue" Train\n': (["id", "title"], [["1", '"Blue" Train']]),
    "id,say\n1,'tis\n2,'so'\n3,no\n": (["id", "say"], [["1", "'tis"], ["2", "'so'"], ["3", "no"]]),
    "id,say\n1,'so'\n": (["id", "say"], [["1", "'so'"]]),
    'id,say\n1,"a \\"b\\", c"\n2,"C:\\temp"\n': (["id", "say"], [["1", 'a "b", c'], ["2", "C:\\temp"]]),
    'id,dir\n1,"C:\\"\n2,\\\\nas\n': (["id", "dir"], [["1", "C:\\"], ["2", "\\\\nas"]]),
    "id,say\n1,a\\,b\n2,c\n": (["id", "say"], [["1", "a,b"], ["2", "c"]]),
    "a, b, c\n1, 2,\n3, , 4\n": (["a", "b", "c"], [["1", "2", ""], ["3", "", "4"]]),
    "tree,soil\noak,clay\nash,loam\n": (["tree", "soil"], [["oak", "clay"], ["ash", "loam"]]),
    "Trees\ntree,soil\noak,clay\n": (["tree", "soil"], [["oak", "clay"]]),
    "1,2031-03-04\n2,2031-03-05\n": (None, [["1", "2031-03-04"], ["2", "2031-03-05"]]),
    "1,,\n2,3,4\n5,6,7\n": (None, [["1", "", ""], ["2", "3", "4"], ["5", "6", "7"]]),
    "ann@example.com,Ann\nbo@example.com,Bo\n": (None, [["ann@example.com", "Ann"], ["bo@example.com", "Bo"]]),
    "land,2030,2031\nUK,1,2\n": (["land", "2030", "2031"], [["UK", "1", "2"]]),
    ",0,1\n0,5,6\n1,7,9\n": (["", "0", "1"], [["0", "5", "6"], ["1", "7", "9"]]),
    ",value\n0,5\n1,6\n": (["", "value"], [["0", "5"], ["1", "6"]]),
    "tel,tel,,fee $\n1,2,3,4\n": (["tel", "tel", "", "fee $"], [["1", "2", "3", "4"]]),
    "#id,name\n1,Ann\n": (["#id", "name"], [["1", "Ann"]]),
    "#,name\n1,Ann\n#2,Bo\n": (["#", "name"], [["1", "Ann"], ["#2", "Bo"]]),
    "name,town\nAnn,Ayr\n#2,Ely\n": (["name", "town"], [["Ann", "Ayr"], ["#2", "Ely"]]),
    "firm,sales\nAcme,5\nTotal Energies,5\n": (["firm", "sales"], [["Acme", "5"], ["Total Energies", "5"]]),
    'town,zip\n"Ayr",="01234"\n': (["town", "zip"], [["Ayr", '="01234"']]),
    "id,v\n1,a\0b\n": (["id", "v"], [["1", "a\0b"]]),
}


@pytest.mark.parametrize("content", OTHER_TABLES)
def test_awkward_tables(content):
    found = read(content)
    assert (found.table, found.rejects) == (OTHER_TABLES[content], [])
    assert read(content, **found.parser.dialect).table == found.table


def test_a_plain_file_has_no_notes():
    parser = read(CLEAN).parser
    assert parser.notes == []
    assert parser.dialect == {
        "type": "delimited",
        "encoding": "utf-8",
        "delimiter": ",",
        "quote": '"',
        "escape": "",
        "header": True,
        "skip_rows": 0,
    }


def test_a_space_inside_quotes_is_no_part_of_the_delimiter():
    assert read('"Lee, Ann","1"\n"Ray, Bo","2"\n').parser.dialect["delimiter"] == ","


def test_every_left_out_line_is_named():
    found = read("Report\n\nid,n\n1,2\n" + "\n" * 7 + "id,n\n2,3\nTotal,5\n\x1a")
    assert found.lines == [4, 13]
    assert found.parser.notes == [
        "Left out 2 lines above the table: lines 1 and 2.",
        "Left out 7 blank rows: lines 5, 6, 7, 8, 9 and 2 more.",
        "Left out a repeated header: line 12.",
        "Left out a totals row: line 14.",
        "Left out a Ctrl-Z at the end: line 15.",
    ]


def test_the_usual_dialect_settles_close_calls_only():
    headless = {"header": False, "delimiter": ";"}
    assert read("oak;clay\n", usual=headless).table == (None, [["oak", "clay"]])
    assert read("tree,age\noak,7\n", usual=headless).table == (["tree", "age"], [["oak", "7"]])
    assert read("3,4\n", usual={"header": True}).table == (None, [["3", "4"]])
    assert read("oak clay\n", usual={"header": False, "delimiter": " "}).rows == [["oak", "clay"]]
    assert read("price\n1\n", usual=headless).parser.dialect["delimiter"] == ";"
    assert read("1,5\n2,5\n", usual=headless).rows == [["1", "5"], ["2", "5"]]


@pytest.mark.parametrize(
    ("content", "options"), [(b"a\0b\n1\x002\n", {"delimiter": "\0"}), (b"a,b\n1,2\n", {"escape": "\0"})]
)
def test_nul_can_be_a_mark(content, options):
    assert read(content, encoding="utf-8", **options).rows == [["1", "2"]]


def test_options_override_each_guess():
    assert read("a,b\n1,2\n", header=False).table == (None, [["a", "b"], ["1", "2"]])
    assert read("1,2\n3,4\n", header=True).table == (["1", "2"], [["3", "4"]])
    assert read('a,b\n"1",2\n', quote="").rows == [['"1"', "2"]]
    assert read("a,b;c\n1,2;3\n", delimiter=";").rows == [["1,2", "3"]]
    assert read("x,y\na,b\n1,2\nend\n\nof it\n", skip_rows=1, skip_footer=2).table == (["a", "b"], [["1", "2"]])
    assert read("a,b,c\n1\n2,3,4\n", short_rows="pad").rows == [["1", None, None], ["2", "3", "4"]]
    assert read("a,b\nx,1\ny\n,kg\nz,2\n", short_rows="pad").rows[:2] == [["x", "1"], ["y", None]]


@pytest.mark.parametrize("options", [{"quote": "<>"}, {"delimiter": "\n"}, {"delimiter": ""}, {"encoding": "klingon"}])
def test_unusable_options_are_named(options):
    with pytest.raises(Misconfigured, match=next(iter(options))):
        read(CLEAN, **options)


@pytest.mark.parametrize(
    "content, start",
    [
        (b"\xef\xbb\xbf\xc3\xa9t\xc3\xa9\r\nid,v\r\n1,2\r\n", 16),
        (b"caf\xe9,v\n1,2\n", 7),
        (b"1,2\n", 0),
        (CLEAN.encode("utf-16"), None),
    ],
)
def test_records_start_is_a_byte_offset(content, start):
    assert read(content).parser.records_start == start


def test_too_many_columns():
    with pytest.raises(BadFile, match=r"limits\.columns"):
        read(CLEAN, limits=Limits(columns=2))


@pytest.mark.parametrize("row", [",m,", "(blank),(null),(none)", ",(12 EUR),(1.5k)", "m,kg,", ",(1),(2)", "-,-,-"])
def test_a_first_row_that_may_be_data_is_not_taken_for_units(row):
    assert read(f"name,size,price\n{row}\na,38,1.5\nb,40,2.5\nc,42,3.5\n").rows[0] == row.split(",")


@pytest.mark.parametrize("ending", [",6\n", "Total,6\nPrinted on Monday,\n", "Sum,6\nd,1\n", "Source: the office,\n"])
def test_a_small_file_with_a_total_or_a_note_is_read_alone(ending):
    clean = "name,qty\na,1\nb,2\nc,3\n"
    found = read(clean + ending)
    assert 5 not in found.lines
    assert found.parser.read_alike([clean.encode(), (clean + ending).encode()]) is None
    assert found.parser.read_alike([clean.encode(), clean.encode()])[1] == [3, 3]


def test_a_name_under_zeros_is_no_total():
    assert len(read("name,qty\nShell,0\nEni,0\nTotal Energies,0\n").rows) == 3

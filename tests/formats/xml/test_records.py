import random
from decimal import Decimal

import pytest

from forebay.errors import BadFile
from forebay.formats.xml import source
from tests.formats.xml.loading import Table

ONE, TWO = "<id>1</id><name>a</name>", "<id>2</id><name>b</name>"
LINES = "<line><sku>x</sku><qty>1</qty></line><line><sku>y</sku><qty>2</qty></line>"
SCHEMA = (
    '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">' + '<xs:element name="a" type="b"/>' * 9 + "</xs:schema>"
)


def statement(number, *amounts):
    balances = '<Bal><Tp>x</Tp><Amt Ccy="EUR">1.00</Amt></Bal>' * 3
    entries = "".join(f'<Ntry><Amt Ccy="EUR">{amount}</Amt></Ntry>' for amount in amounts)
    return f"<Stmt><Id>S{number}</Id>{balances}{entries}</Stmt>"


def camt(*statements, version="02"):
    start = f'<Document xmlns="urn:iso:std:iso:20022:tech:xsd:camt.053.001.{version}"><BkToCstmrStmt>'
    return f"{start}<GrpHdr><MsgId>M</MsgId></GrpHdr>{''.join(statements)}</BkToCstmrStmt></Document>"


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (f"<x><y>{ONE}{LINES}</y><y>{TWO}</y></x>", "x/y"),
        (f"<orders><order>{ONE}{LINES}</order></orders>", "orders/order"),
        (f"<export><sent>1</sent><order>{ONE}</order></export>", "export/order"),
        (f"<order>{ONE}<tag>a</tag><tag>b</tag><to><city>x</city></to></order>", "order"),
        (f"<Envelope><Body><Reply><n>2</n><c>{ONE}</c><c>{TWO}</c></Reply></Body></Envelope>", "Envelope/Body/Reply/c"),
        (f'<rss><channel><link a="1"/><link a="2"/><item>{ONE}</item></channel></rss>', "rss/channel/item"),
        (f"<NewDataSet>{SCHEMA}<Table>{ONE}</Table><Table>{TWO}</Table></NewDataSet>", "NewDataSet/Table"),
        ('<rates on="x"><r c="a">1</r><r c="b">2</r></rates>', "rates/r"),
        (f"<event>{ONE}</event>\n<event>{TWO}</event>", "event"),
        (
            f'<m><Header>{ONE}<to>x</to></Header><DataSet><Series f="M"><Obs t="1" v="2"/></Series></DataSet></m>',
            "m/DataSet/Series/Obs",
        ),
        (camt(statement(1, "5.00")), "Document/BkToCstmrStmt/Stmt/Ntry"),
    ],
)
def test_the_records_are_found(text, path):
    assert f'The records are the elements "{path}".' in Table(text).notes


def test_each_entry_has_its_own_statement_and_a_day_without_entries_is_no_fault():
    table = Table(camt(statement(0)), camt(statement(1, "5.00", "6.50"), statement(2), statement(3, "7.00")))
    assert 'hold no "Ntry": 1' in table.notes
    table.load(camt(statement(4)))
    table.load(camt(statement(5, "8.00"), version="08"))
    assert list(table.types) == ["amt", "amt_ccy", "id", "bal", "grp_hdr"]
    assert table.column("id") == ["S1", "S1", "S3", "S5"] and sum(table.column("amt")) == Decimal("26.5")


@pytest.mark.parametrize("records", ["g", "x/g", "/x/g", "//p:g", "x.g"])
def test_equal_lists_need_the_setting(records):
    text = f"<x><u>{ONE}</u><u>{TWO}</u><g>{TWO}</g><g>{ONE}</g></x>"
    with pytest.raises(BadFile, match=r'"x/u" \(2\), "x/g" \(2\).*format.options.records'):
        Table(text)
    assert Table(text, records=records, envelope="drop").rows == [{"id": 2, "name": "b"}, {"id": 1, "name": "a"}]
    assert len(Table(text, records="").rows) == 1


@pytest.mark.parametrize(
    ("files", "told"),
    [
        (["<Error><Code>AccessDenied</Code><Message>No</Message></Error>"], "error reply"),
        (["<Envelope><Body><Fault><faultcode>1</faultcode></Fault></Body></Envelope>"], "error reply"),
        (["<orders><count>0</count></orders>"], "is not clear"),
        ([f"<x><y>{ONE}</y><y>{TWO}</y></x>", f"<x><z>{ONE}</z></x>"], 'no element "x/y"'),
        ([f"<x><y>{ONE}</y><y>{TWO}</y></x>", "<x><error>Denied</error></x>"], 'no element "x/y"'),
        ([f"<x><o>{ONE}{LINES}</o></x>", f"<x><o>{ONE}{LINES}</o><o>{TWO}</o></x>"], '1 of them have no "line"'),
        ([f"<x><y>{ONE}</y><y>{TWO}</y></x>", "<denied/>"], 'no element "x/y"'),
        (["<x>\n<y>\n<id>1"], "cut off"),
        (["<x><sent>1</sent></x>", f"<x><y>{ONE}</y><y>{TWO}</y></x>"], 'list of "y"'),
    ],
)
def test_a_file_that_would_lose_or_invent_rows_stops(files, told):
    with pytest.raises(BadFile, match=told):
        Table(*files)


def test_empty_feeds_and_single_records_follow_the_first_file():
    first = f"<x><sent>1</sent><y>{ONE}</y><y>{TWO}</y></x>"
    table = Table("<x/>", first, "<x><sent>2</sent></x>", "<x/>", f"<x><y>{ONE}{LINES * 3}</y></x>")
    assert table.column("id") == [1, 2, 1]


def grouped(rng):
    """A document whose groups have members before, between and after their records, and the rows that it holds."""
    parts, rows = [], []
    for group in range(rng.randint(1, 4)):
        inside = [
            f"<row n='{rng.random():.3f}'><v>{'<w>1</w>' * rng.randint(1, 9)}</v></row>\n"
            for _ in range(rng.randint(1, 30))
        ]
        rows += [(f"g{group}", {"a": group}, "end")] * len(inside)
        for member in (f"<head><a>{group}</a></head>", "<!-- <row> -->"):
            inside.insert(rng.randint(0, len(inside)), member)
        parts.append(f'<group key="g{group}">{"".join(inside)}</group>')
    return f"<x>{''.join(parts)}<last>end</last></x>", rows


@pytest.mark.parametrize("seed", range(12))
def test_the_envelope_reaches_every_row_however_the_file_is_cut(seed, monkeypatch):
    text, expected = grouped(rng := random.Random(seed))
    whole = Table(text, records="row")
    monkeypatch.setattr(source, "BLOCK_BYTES", rng.randint(40, 700))
    table = Table(text, records="row")
    assert list(zip(*map(table.column, ("key", "head", "last")), strict=True)) == expected
    assert (table.rows, table.column("_line")) == (whole.rows, whole.column("_line"))


@pytest.mark.parametrize("block", [300, 1 << 20])
def test_a_long_member_is_only_in_the_first_row(block, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", block)
    group = "<g>" + f"<row>{ONE}</row>" * 40 + f"<logo>{'x' * 5000}</logo></g>"
    assert Table(f"<x>{group * 2}</x>", records="row").column("logo") == ["x" * 5000, *[None] * 39] * 2


def test_a_child_that_repeats_only_at_the_end_is_a_list_throughout(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)
    table = Table("<x>" + "<y><v>1</v></y>" * 60 + "<y><v>007</v><v>2</v></y></x>")
    assert table.column("v") == [["1"]] * 60 + [["007", "2"]]


def section(name, count, width):
    attributes = " ".join(f'a{number}="1"' for number in range(width))
    return f"<{name}s>{f'<{name} {attributes}/>' * count}</{name}s>"


def report(*sections, key="accountId"):
    return f'<Reports><Report {key}="7">{"".join(sections)}</Report></Reports>'


def test_a_frame_around_one_list_is_no_record_unless_it_has_its_own_id():
    assert len(Table(report(section("Trade", 3, 15))).rows) == 3
    assert len(Table(report(section("Trade", 3, 15), key="reportId")).rows) == 1


@pytest.mark.parametrize(
    "text",
    [
        report(section("Trade", 9, 15), "<Loans>\n</Loans>", section("Fee", 2, 15)),
        report(section("Trade", 1, 15), section("Rate", 90, 3)),
        report(section("Trade", 1, 15), section("Balance", 3, 60)),
        f"<Day>{''.join(section(name, 4, 2) for name in ('Trade', 'Fee', 'Rate', 'Loan'))}</Day>",
    ],
)
def test_a_document_of_several_tables_needs_the_setting(text):
    with pytest.raises(BadFile, match=r"Trades/Trade.*format.options.records"):
        Table(text)
    assert len(Table(text, records="Trade").rows) == text.count("<Trade ")


def test_an_order_with_several_short_lists_is_one_row():
    lists = "".join(section(name, 2, 2) for name in ("Line", "Fee", "Payment", "Note"))
    assert len(Table(f"<order><id>1</id>{lists}</order>").rows) == 1

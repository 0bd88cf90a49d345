from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from forebay.errors import BadFile
from forebay.formats.xml import source
from tests.formats.typed_files import Read
from tests.formats.xml.loading import Table


def rows(*records):
    return "<rows>" + "".join(f"<row>{record}</row>" for record in records) + "</rows>"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("00<!-- <x> -->501", "00501"),
        ("<![CDATA[a <b> &amp; ]]]]><![CDATA[>]]>", "a <b> &amp; ]]>"),
        ("\n  <![CDATA[ é\n]]>\n", " é\n"),
        ("&amp;lt; &quot;&apos;&gt;", "&lt; \"'>"),
        ("&#233;&#x1F600;&#38;amp;", "é😀&amp;"),
        ("\r\n    one\r\n    two\r\n  ", "one\n    two"),
        ("  padded ", "  padded "),
        ("a<?note x?>b", "ab"),
        ("H<sub>2</sub>O &amp; ice", "H<sub>2</sub>O &amp; ice"),
    ],
)
def test_the_text_of_an_element(written, value):
    assert Table(rows(f"<v>{written}</v>", "<v>x</v>")).column("v") == [value, "x"]


def test_attributes_in_every_spelling():
    table = Table("""<r><a x="1 > 0" y='say "hi"'/><a\n x = 'it&apos;s'\n y="o'clock&#10;a\nb" /><a x="/"></a></r>""")
    assert table.rows == [{"x": "1 > 0", "y": 'say "hi"'}, {"x": "it's", "y": "o'clock\na b"}, {"x": "/", "y": None}]
    assert table.column("_line") == [1, 1, 4]


def test_columns_are_typed_as_in_csv_and_an_attribute_stands_beside_its_value():
    record = '<zip>00501</zip><on>4 March 2031</on><fee cur="EUR">1.080</fee><ok>true</ok><none/>'
    expected = {"zip": "00501", "on": date(2031, 3, 4), "fee": Decimal("1.08"), "fee_cur": "EUR", "ok": True}
    assert Table(rows(record, record)).rows == [expected | {"none": None}] * 2


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-20", ""], [1, -20, None]),
        (["1", "0.10"], [Decimal(1), Decimal("0.1")]),
        (["2031-03-04", "2031-03-04T05:06:07"], [datetime(2031, 3, 4), datetime(2031, 3, 4, 5, 6, 7)]),
        (["2031-03-04T05:06:07+01:00", ""], [datetime(2031, 3, 4, 4, 6, 7, tzinfo=UTC), None]),
        (["true", "False"], [True, False]),
        *((same, same) for same in (["1", "007"], ["250.1", "250.10"], ["2031-03-04", "2031-02-30"], ["1", "9" * 20])),
        *((same, same) for same in (["1", "a"], ["", ""], ["1", "-01"], ["true", "trUe"], ["1", "9e9"])),
    ],
)
def test_nested_values(cells, values):
    assert Table(rows(*(f"<a><v>{cell}</v></a>" for cell in cells))).column("a") == [{"v": each} for each in values]


def test_lists_structs_and_nil():
    nil = '<n xmlns:i="http://www.w3.org/2001/XMLSchema-instance" i:nil="true"/>'
    table = Table(rows('<tel k="h">a</tel><tel>b</tel><to><n>x</n></to><tags><tag>1</tag></tags>', f"<to>{nil}</to>"))
    assert table.rows == [
        {"tel": [{"value": "a", "k": "h"}, {"value": "b", "k": None}], "to": {"n": "x"}, "tags": {"tag": [1]}},
        {"tel": None, "to": {"n": None}, "tags": None},
    ]


def test_names_that_clash_stay_apart():
    record = '<row id="a"><m:id>b</m:id><id>c</id><ID>d</ID></row>'
    (first, _) = Table(f'<rows id="e" xmlns:m="urn:m">{record * 2}</rows>').rows
    assert first == {"row_id_2": "a", "m_id": "b", "id": "c", "row_id": "d", "envelope_id": "e"}


def test_a_database_dump_names_its_cells_by_an_attribute():
    dump = rows('<field name="id">1</field><field name="Full name">Ann</field>', '<field name="id">2</field>')
    assert Table(dump).rows == [{"id": 1, "full_name": "Ann"}, {"id": 2, "full_name": None}]


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("ISO-8859-1", "cp1252", "5 €"),
        ("ISO-8859-2", "iso8859-2", "Łódź"),
        ("Shift_JIS", "cp932", "東京"),
        ("UTF-16", "utf-16", "é"),
        ("UTF-16", "utf-8", "é"),
        ("ISO-8859-1", "utf-8-sig", "é"),
    ],
)
def test_encodings(declared, encoding, word):
    text = f'\n<?xml version="1.0" encoding="{declared}"?>' + rows(f"<v>{word}</v>", "<v>x</v>")
    assert Table(text.encode(encoding)).column("v") == [word, "x"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_lines_are_exact_in_a_long_file(end, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1 << 14)
    text = f"<!-- a{end}b -->{end}<r>" + f'<a{end}x="1"/>{end * 99}' * 700 + "</r>"
    assert Read(text).lines == list(range(3, 70_003, 100))


@pytest.mark.parametrize(
    "doctype",
    ['[<!ENTITY x SYSTEM "{}">]', '[<!ENTITY x "inner">]', 'SYSTEM "{}"', '[<!ENTITY % p SYSTEM "{}"> %p;]'],
)
def test_no_entity_is_resolved(doctype, tmp_path):
    (tmp_path / "mine").write_text('<!ENTITY x "private">')
    prolog = f"<!DOCTYPE r {doctype.format((tmp_path / 'mine').as_uri())}>\n"
    with pytest.raises(BadFile, match=r"line 2: .*never resolved"):
        Read(prolog + rows("<v>&x;</v>"))
    assert Table(prolog + rows("<v>1</v>")).column("v") == [1]


def test_every_cut_is_refused():
    text = '<?xml version="1.0"?>' + rows('<a b="c">1</a><!-- d -->', "<a><![CDATA[e]]></a>")
    for size in range(6, len(text)):
        with pytest.raises(BadFile, match="cut off"):
            Read(text[:size])


@pytest.mark.parametrize(
    ("text", "told", "limits"),
    [
        ("<r>\n<a>R&D</a></r>", "line 2: .*bare &", {}),
        ("<r>\n\n<a></b></r>", "line 3: .*does not match", {}),
        (rows("<a>1</a>") + "\nFatal error", "line 2: .*outside", {}),
        (rows("<a><b><c>1</c></b></a>"), "limits.json_depth", {"json_depth": 4}),
        (rows("<a/><b/><c/>"), "limits.columns", {"columns": 4}),
        (rows("<a>" + "x" * 900 + "</a>"), "limits.record_bytes", {"record_bytes": 100}),
        (rows(*["<a>x</a>" * 200] * 2), "limits.record_bytes", {"record_bytes": 100}),
    ],
)
def test_refusals(text, told, limits, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 64)
    with pytest.raises(BadFile, match=told):
        Read(text, limits=limits)


def test_a_nested_date_with_a_zone_stays_as_written():
    record = "<a><on>2031-03-04+02:00</on><at>2031-03-04 10:00:00 -0700</at></a>"
    expected = {"on": "2031-03-04+02:00", "at": datetime(2031, 3, 4, 17, tzinfo=UTC)}
    assert Table(rows(record, record)).column("a") == [expected] * 2


def test_a_page_with_one_record_is_not_the_record():
    page = '<Reply><Page maxResults="1" totalCount="1"><Bill><Id>7</Id><Sum>2</Sum></Bill></Page></Reply>'
    assert Table(page).column("id") == [7]

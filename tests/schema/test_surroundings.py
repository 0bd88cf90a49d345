"""Whole files, whose names and left-out lines are evidence on their values."""

from datetime import date
from decimal import Decimal

import pytest

from forebay.config.model import Pipeline
from forebay.model import Content, Traits
from forebay.rows.origin import RowOrigin
from forebay.rows.path import RowPath
from forebay.schema import MemorySink, align


def read(text, name="a.csv"):
    """The values of the column `v`, and the notes."""
    path = RowPath(Pipeline.model_validate({"connections": ["."]}), Traits(), lambda parser: parser.batches())
    origin, sink = RowOrigin("in", name, {}), MemorySink()
    (parser,) = path.open(origin, Content.of(text.encode()), None)
    done = path.read(parser, origin, None, sink)
    return [value for each in sink.batches for value in align(each, done.contract).column("v").to_pylist()], done.notes


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scan_20310506101112345.csv", date(2031, 5, 6)),
        ("scan_20310605101112345.csv", date(2031, 6, 5)),
        ("scan_20310708101112345.csv", "5/6/2031"),
        ("scan_05-06-2031.csv", "5/6/2031"),
    ],
)
def test_the_date_in_a_name_counts_if_it_has_one_reading(name, value):
    assert read("id,v\n1,5/6/2031\n", name)[0] == [value]


@pytest.mark.parametrize(
    ("title", "delimiter", "values"),
    [
        ("Stand: 4.200,00 €", ";", [2000, -1250]),
        ("Stand: 4,200.00", ";", [2, Decimal("-1.25")]),
        ("Stand: 4.200,00 / 4,200.00", ";", ["2.000", "-1.250"]),
        ("Stand: 4.200", ";", ["2.000", "-1.250"]),
        ("Stand: 4.200,00 €", ",", ["2.000", "-1.250"]),
    ],
)
def test_an_amount_above_the_table_shows_the_decimal_mark(title, delimiter, values):
    table = "id;name;v\n1;Miete;2.000\n2;Strom;-1.250\n".replace(";", delimiter)
    assert read(f'"{title}"\n\n{table}')[0] == values


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"v": [{"day": "2031-03-04+02:00", "n": 1}, {"day": "2031-03-05Z", "n": 2}]}]'),
        ("a.xml", "<r>" + "<o><id>1</id><v><day>2031-03-04+02:00</day><n>1</n></v></o>" * 2 + "</r>"),
    ],
)
def test_a_nested_date_with_a_zone_has_a_note(name, text):
    assert any("with a zone" in note and '"v.day"' in note for note in read(text, name)[1])


@pytest.mark.parametrize(
    ("legend", "dash"),
    [
        ("-,Exactly zero", 0),
        ("- nil or rounded to zero,", 0),
        ("Symbols: - = zero; .. = not available,", 0),
        ("- nil or not available,", None),
        ("- Zero rated goods are left out,", None),
        ("-,not available", None),
    ],
)
def test_a_dash_is_zero_if_the_legend_says_so(legend, dash):
    values, notes = read(f"land,v,w\nAyr,-,1\nEly,4,2\nRye,..,3\nUig,5,4\n\nSource: the office,,\n{legend},\n")
    assert values == [dash, 4, None, 5]
    assert any("loads as 0" in note for note in notes) == (dash == 0)

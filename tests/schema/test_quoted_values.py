from datetime import date
from decimal import Decimal

import pytest

from forebay.model.types import string_field
from tests.schema.loading import COMMAS, batch, load


def quoted(name, strings, **settings):
    return load(batch([(string_field(name), strings)]), dialect={"type": "json"}, **settings)


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("name", "strings", "values"),
    [
        ("v", ["$1,985.74", "-$3.00", ""], [Decimal("1985.74"), Decimal(-3), None]),
        ("v", ["12.5%", "3%"], [Decimal("0.125"), Decimal("0.03")]),
        ("v", ["45.00", "0.03"], [Decimal(45), Decimal("0.03")]),
        ("v", ["50.775", "6.08333"], [Decimal("50.775"), Decimal("6.08333")]),
        ("unitPrice", ["2", "0.5", "0.25"], [2, Decimal("0.5"), Decimal("0.25")]),
        ("v", ["18.5", "0", "-4.25"], [Decimal("18.5"), 0, Decimal("-4.25")]),
        ("impressions", ["1200", "7"], [1200, 7]),
        ("v", ["07/28/2020", "07/03/2020"], [date(2020, 7, 28), date(2020, 7, 3)]),
        ("v", ["4 March 2031"], [date(2031, 3, 4)]),
    ],
)
def test_strings_are_typed_where_the_evidence_settles_it(name, strings, values, size):
    loaded = quoted(name, strings, size=size)
    assert loaded.values(loaded.contract.columns[0].name) == values


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("name", "strings"),
    [
        ("v", ["12", "13"]),
        ("v", ["1,2", "3,4"]),
        ("v", ["1.9", "1.10"]),
        ("v", ["01.50", "02.50"]),
        ("v", ["1.13.10", "1.14.11", "2.20.12"]),
        ("v", ["1.5", "1.5.1"]),
        ("v", ["true"]),
        ("v", ["03/04/2031"]),
        ("amount", ["12", "007"]),
        ("version", ["1.0"]),
        ("tax_id", ["123456"]),
        ("reference", ["2016.10000"]),
    ],
)
def test_codes_and_doubtful_strings_stay_as_written(name, strings, size):
    assert quoted(name, strings, size=size).values(name) == strings


def test_a_doubt_names_the_column_and_the_setting():
    (note,) = quoted("v", ["1.9", "1.10"]).notes
    assert '"v"' in note and "schema.columns" in note


def test_a_text_column_that_exists_stays_text():
    assert quoted("price", ["4.50"], contract=quoted("price", ["free"]).contract).values("price") == ["4.50"]


def test_a_backslash_is_a_currency_only_before_grouped_digits_or_in_its_code_pages():
    assert load({"v": ["\\7,000", "\\400", "-\\1,200"]}, dialect=COMMAS).values() == [7000, 400, -1200]
    assert load({"v": ["\\1", "\\2"]}, dialect=COMMAS).values() == ["\\1", "\\2"]

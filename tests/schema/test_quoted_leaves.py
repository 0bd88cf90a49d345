from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.schema.loading import load


def nested(name, strings, **settings):
    array = pa.array([{"lines": [{name: each, "note": "x"}]} for each in strings])
    return load({"v": array}, dialect={"type": "json"}, **settings)


def leaves(loaded, name):
    return [row["lines"][0][name] for row in loaded.values()]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("name", "strings", "values"),
    [
        ("v", [None, "0.6125", "10.00975"], [None, Decimal("0.6125"), Decimal("10.00975")]),
        ("v", ["100.50", "-0.25"], [Decimal("100.5"), Decimal("-0.25")]),
        ("price", ["20", "4.5"], [20, Decimal("4.5")]),
        ("day", ["2031-03-04", None], [date(2031, 3, 4), None]),
        ("at", ["2031-03-04T10:00:00.000+0100"], [datetime(2031, 3, 4, 9, tzinfo=UTC)]),
    ],
)
def test_iso_dates_and_plain_amounts_are_typed(name, strings, values, size):
    assert leaves(nested(name, strings, size=size), name) == values


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    ("name", "strings"),
    [
        ("v", ["12", "13"]),
        ("v", ["1.10", "1.9"]),
        ("version", ["1.10"]),
        ("price", ["4.50", "4.125", "007"]),
        ("price", ["4.50", ""]),
        ("at", ["2031-03-04T10:00:00+01:00", "2031-03-04T10:00:00"]),
        ("at", ["2031-03-04T10:00:00Z", "2031-03-04T10:00:00.1234567Z"]),
        ("day", ["2031-02-28", "2031-02-30"]),
    ],
)
def test_anything_else_stays_as_written(name, strings, size):
    assert leaves(nested(name, strings, size=size), name) == strings


def test_a_later_file_follows_the_table():
    words, amounts = nested("price", ["free"]).contract, nested("price", ["4.50"]).contract
    assert leaves(nested("price", ["4.50"], contract=words), "price") == ["4.50"]
    assert leaves(nested("price", ["7", ""], contract=amounts), "price") == [7, None]
    assert leaves(nested("price", ["7", "free"], contract=amounts, size=1), "price") == ["7", "free"]


def test_other_formats_keep_their_nested_strings():
    assert load({"v": pa.array([{"price": "4.50"}])}, dialect={"type": "parquet"}).values() == [{"price": "4.50"}]

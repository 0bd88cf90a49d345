import pytest

from forebay.engine.plan.equal_content import PathMeaning, relation
from forebay.engine.values.rules import Rules
from forebay.paths.names import date_in


def name(path, connection="inbox", **groups):
    return PathMeaning.of(connection, path, date_in(path), groups)


BY_NAME = [
    ("sales_20310304.csv", "sales_20310305.csv", "new"),
    ("sales_20310304_0900.csv", "sales_20310304_1000.csv", "new"),
    ("sales_2031-03-04T09.csv", "sales_2031-03-04T10.csv", "new"),
    ("sales_20310304090000.csv", "sales_20310304090500.csv", "new"),
    ("branch01/sales.csv", "branch02/sales.csv", "new"),
    ("eu/7/sales.csv", "eu/8/day.csv", "new"),
    ("region=north/part-0.csv", "region=south/part-0.csv", "new"),
    ("a.csv", "a (1).csv", "duplicate"),
    ("a (1).csv", "a (2).csv", "duplicate"),
    ("till_1.csv", "till_1 - Copy.csv", "duplicate"),
    ("a.csv", "a.csv.gz", "duplicate"),
    ("branch01/a.csv", "branch01/a_resent.csv", "duplicate"),
    ("sales_20310304.csv", "sales_20310304_2.csv", "duplicate"),
    ("sales.csv", "sales_20310304.csv", "duplicate"),
    ("up_0b1c2d3e4f5a6b7c8d9e.csv", "up_ffe1d2c3b4a596877869.csv", "duplicate"),
    ("sales_north.csv", "sales_south.csv", "doubtful"),
    ("SalesNorth.csv", "SalesSouth (1).csv", "doubtful"),
    ("north.csv", "south.csv", "doubtful"),
    ("till_1_north.csv", "till_2.csv", "doubtful"),
    ("till_1.csv", "till_2.csv", "doubtful"),
    ("till9.csv", "TILL10.csv.gz", "doubtful"),
    ("sales_20310304_0001.csv", "sales_20310304_0002.csv", "doubtful"),
    ("north/sales.csv", "south/sales.csv", "doubtful"),
    ("sales.csv", "old/sales.csv", "doubtful"),
]


@pytest.mark.parametrize(("first", "second", "expected"), BY_NAME)
def test_the_names_decide(first, second, expected):
    assert relation(name(second), name(first), "there", False, Rules()) == expected
    with_window = "duplicate" if expected == "doubtful" else expected
    assert relation(name(second), name(first), "there", False, Rules(duplicate_window=300)) == with_window


def test_a_regex_group_tells_deliveries_apart():
    assert relation(name("b.csv", shop="b"), name("a.csv", shop="a"), "there", False, Rules()) == "new"


@pytest.mark.parametrize(("path", "expected"), [("a.csv", "duplicate"), ("b.csv", "doubtful")])
def test_on_another_connection(path, expected):
    assert relation(name(path, "mirror"), name("a.csv"), "unknown", False, Rules()) == expected


@pytest.mark.parametrize(
    ("whereabouts", "same_stamp", "mode", "expected"),
    [
        ("gone", True, "ask", "moved"),
        ("gone", False, "ask", "doubtful"),
        ("unknown", True, "append", "doubtful"),
        ("changed", True, "ask", "renamed"),
        ("changed", True, "replace", "renamed"),
        ("changed", True, "append", "moved"),
        ("changed", False, "replace", "doubtful"),
    ],
)
def test_what_became_of_the_original(whereabouts, same_stamp, mode, expected):
    assert relation(name("old/a.csv"), name("a.csv"), whereabouts, same_stamp, Rules(mode)) == expected

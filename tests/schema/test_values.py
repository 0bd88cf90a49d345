"""What the cells of a prototype become."""

from datetime import UTC, date, datetime
from decimal import Decimal as D

import pytest

from tests.schema.loading import load

JUNE_23, MARCH_4 = date(2031, 6, 23), date(2031, 3, 4)
TYPED = [
    (["42", "-7", "", "0", "-0"], "bigint", [42, -7, None, 0, 0]),
    ([" 42 ", "\t7", "  ", "1."], "bigint", [42, 7, None, 1]),
    (["NA", "N/A", "NULL", "\\N", "4"], "bigint", [None, None, None, None, 4]),
    (["9223372036854775807", "-9223372036854775808"], "bigint", [2**63 - 1, -(2**63)]),
    (["1,250", "1,234,567"], "bigint", [1250, 1234567]),
    (["1.250", "1.234.567"], "bigint", [1250, 1234567]),
    (["6", "0.10", ".5", "-.5", "+1.5"], "decimal(18,2)", [6, D("0.1"), D("0.5"), D("-0.5"), D("1.5")]),
    (["1234567890123456.78"], "decimal(18,2)", [D("1234567890123456.78")]),
    (["12345678901234567.891"], "decimal(21,3)", [D("12345678901234567.891")]),
    (["1.250", "0.953"], "decimal(18,3)", [D("1.25"), D("0.953")]),
    (["1.250", "1.234,56", "-3,5"], "decimal(18,2)", [1250, D("1234.56"), D("-3.5")]),
    (["1,250", "1,234.56", "12,34,567.5"], "decimal(18,2)", [1250, D("1234.56"), D("1234567.5")]),
    (["1,250", "0,125"], "decimal(18,3)", [D("1.25"), D("0.125")]),
    (["2 000", "1 234,56", "1\u202f000,5"], "decimal(18,2)", [2000, D("1234.56"), D("1000.5")]),
    (["1\u00a0080", "950", "6\u202f718"], "bigint", [1080, 950, 6718]),
    (["1'234.56", "1’000"], "decimal(18,2)", [D("1234.56"), 1000]),
    (["2", "0.1", "1e5", "-1.5E-7", "inf"], "double", [2, 0.1, 1e5, -1.5e-7, float("inf")]),
    (["1,5E3"], "double", [1500]),
    (["9007199254740993", "1e2"], "decimal(18,0)", [9007199254740993, 100]),
    (["0." + "0" * 40 + "1"], "double", [1e-41]),
    (["true", "FALSE", " True", "NA"], "boolean", [True, False, True, None]),
    (["05/06/2031", "23/06/2031", "2031-03-04"], "date", [date(2031, 6, 5), JUNE_23, MARCH_4]),
    (["05/06/2031", "6/23/31"], "date", [date(2031, 5, 6), JUNE_23]),
    (["23.06.2031", "23. 6. 2031", "23-06-2031", "2031/06/23", "2031.06.23", "2031年6月23日"], "date", [JUNE_23] * 6),
    (["4 Mar 2031", "04-Mar-31", "March 4, 2031", "04MAR2031", "Tue, 4th March 2031"], "date", [MARCH_4] * 5),
    (["31/12/00", "31/12/69"], "date", [date(2000, 12, 31), date(1969, 12, 31)]),
    (["0001-01-01", "9999-12-31"], "date", [date.min, date.max]),
    (["2031-03-04", "2031-03-04T18:30"], "timestamp", [datetime(2031, 3, 4), datetime(2031, 3, 4, 18, 30)]),
    (
        ["1/22/20 17:00", "1/22/20 12:05 AM", "1/22/2020 12:05:01 pm", "Jan 22, 2020 5 PM"],
        "timestamp",
        [datetime(2020, 1, 22, *clock) for clock in [(17,), (0, 5), (12, 5, 1), (17,)]],
    ),
    (["2031-03-04 10:00:00.1234560"], "timestamp", [datetime(2031, 3, 4, 10, 0, 0, 123456)]),
    (
        ["2031-03-04T10:00:00+02:00", "2031-03-04 08:00Z", "04/Mar/2031:02:30:00 -0530", "2031-03-04 08:00:00 UTC"],
        "timestamptz",
        [datetime(2031, 3, 4, 8, tzinfo=UTC)] * 4,
    ),
]
TEXT = [
    ["815", "00501"],
    ["+4915112345"],
    ["1", "9223372036854775808"],
    ["0x1F", "7"],
    ["7", "1_000"],
    ["7", "١٢"],
    ["1.5", "01.5"],
    ["1.5", "2,5"],
    ["1.5", "inf"],
    ["1,250", "7"],
    ["12,34.5"],
    ["555 123 456"],
    ["192.168.100.200"],
    ["1e400"],
    ["0." + "123456789" * 5],
    ["NA", "None", "NULL", " "],
    ["NA"],
    ["true", "1"],
    ["05/06/2031", "07/08/2031"],
    ["23/06/2031", "06/23/2031"],
    ["31-03-04"],
    ["1.13.10"],
    ["2031-03-04", "2031-02-30"],
    ["0000-01-01"],
    ["2031-03-04 24:00:00"],
    ["2031-03-04T1"],
    ["2031-03-04 13:00 PM"],
    ["2031-03-04 10:00:00", "2031-03-04 10:00:00Z"],
    ["2031-03-04 10:00:00.123456789"],
    ["10:30"],
]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("cells, kind, values", TYPED, ids=[case[0][0] for case in TYPED])
def test_typed_columns(cells, kind, values, size):
    loaded = load({"v": cells}, size=size)
    assert (loaded.types["v"], loaded.values()) == (kind, values)
    assert loaded.reads <= 2
    again = load({"v": cells}, size=size, contract=loaded.contract)
    assert (again.contract, again.values(), again.notes) == (loaded.contract, values, [])


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("cells", TEXT, ids=" ".join)
def test_what_fits_no_type_is_kept_as_written(cells, size):
    loaded = load({"v": [*cells, ""]}, size=size)
    assert (loaded.types["v"], loaded.values()) == ("text", [*cells, None])
    assert not loaded.contract.columns[0].empty


@pytest.mark.parametrize(
    "cells, words",
    [
        (["05/06/2031"], ["--day-first", "--month-first"]),
        (["1,250"], ["1,250", "`decimal`"]),
        (["1,5"], ["decimal comma"]),
        (["23/06/30"], ["two-digit", "`format`"]),
        (["1.5", "inf"], ["double"]),
        (["6"] * 50 + ["six"], ["line 52", '"six"']),
        (["six"] + ["6"] * 50, ["line 2", '"six"']),
    ],
)
def test_notes_name_the_cause(cells, words):
    (note,) = load({"v": cells}).notes
    assert all(word in note for word in words)


def test_ordinary_columns_get_no_note():
    assert load({"a": ["x", "y", "1"], "b": ["1", "2", "007"], "c": ["1.5", "", "2"], "d": ["nan"] * 3}).notes == []


@pytest.mark.parametrize(
    "settings, cell, value",
    [
        ({"day_first": True}, "05/06/2031", date(2031, 6, 5)),
        ({"day_first": False}, "05/06/2031", date(2031, 5, 6)),
        ({"day_first": False}, "23/06/2031", "23/06/2031"),
        ({"decimal": ","}, "1,250", D("1.25")),
        ({"decimal": ","}, "1.250", 1250),
        ({"decimal": "."}, "1,250", 1250),
        ({"thousands": "."}, "1.250", 1250),
        ({"thousands": " "}, "555 123", 555123),
        ({"thousands": "_"}, "1_000", 1000),
        ({"thousands": ""}, "1,250", D("1.25")),
        ({"thousands": ""}, "1,234.5", "1,234.5"),
    ],
)
def test_settings_decide(settings, cell, value):
    assert load({"v": [cell]}, **settings).values() == [value]


def test_nulls_replace_the_usual_words_in_every_column():
    loaded = load({"a": ["-", "x"], "b": ["-", "1"], "c": ["NA", "1"]}, nulls=("-",))
    assert [loaded.values(name) for name in "abc"] == [[None, "x"], [None, 1], ["NA", "1"]]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    "other, cell, value",
    [("12,50", "1.250", 1250), ("12,50", "1,250", D("1.25")), ("12.50", "1,250", 1250), ("12.50", "1.250", D("1.25"))],
)
def test_other_columns_show_the_decimal_mark(other, cell, value, size):
    assert load({"v": [cell, "1"], "w": ["1", other]}, size=size).values() == [value, 1]


def test_a_file_with_both_marks_decides_nothing():
    assert load({"v": ["1.250"], "a": ["1.5"], "b": ["1,5"]}).values() == ["1.250"]


@pytest.mark.parametrize("cells", [["6", "6.7", "6.789"], ["2031-03-04", "2031-03-04 18:30"], ["", "1"], ["6", "1,5"]])
def test_late_widening_needs_no_second_read(cells):
    assert load({"v": cells}, size=1).reads == 1


def test_files_of_one_feed_give_one_contract():
    first = load({"id": ["1"], "fee": ["0.10"], "day": ["2031-03-04"]})
    assert first.contract == load({"id": ["123456789012"], "fee": ["-98765.43"], "day": ["4 Mar 1999"]}).contract


def test_the_fallback_keeps_declared_types():
    loaded = load({"a": ["1"], "b": ["2"]}, all_text=True, columns={"B": "bigint"})
    assert (loaded.values("a"), loaded.values("b")) == (["1"], [2])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1,200.50)", "3.00"], ["-1200.50", "3.00"]),
        (["1.200,50-", "0,25-", "3"], ["-1200.50", "-0.25", "3.00"]),
        (["\u22125", "3"], ["-5", "3"]),
    ],
)
def test_other_spellings_of_minus(cells, values):
    assert list(map(str, load({"v": cells}).values())) == values


@pytest.mark.parametrize("cell", ["12-", "(-1.5)", "-1.5-", "(01.5)", "1.5--", "(1.5", "\u2212007", "\u2212-5"])
def test_what_only_looks_negative_is_text(cell):
    assert load({"v": ["1.5", cell]}).values() == ["1.5", cell]

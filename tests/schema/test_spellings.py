"""The rarer ways in which programs spell numbers and dates, and the look-alikes that must stay text."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from tests.schema.loading import COMMAS, SEMICOLONS, contract_of, load

AFTERNOON = datetime(2031, 3, 24, 15, 4, 5)


@pytest.mark.parametrize(
    "cell",
    [
        *("Mon Mar 24 15:04:05 2031", "2031-03-24 15.04.05", "2031-03-24-15.04.05.000000", "2031-03-24_15-04-05"),
        *("24-MAR-31 03.04.05.000000 PM", "20310324;150405", "20310324 15:04:05", "2031:03:24 15:04:05"),
        *("24/03/2031 - 15:04:05", "24/03/2031 às 15:04:05", "Mo. 24.03.2031 15:04:05 Uhr", "15:04:05 24/03/2031"),
        *(
            "2031年3月24日(月) 15時04分05秒",
            "2031. 3. 24. 오후 3:04:05",
            "2031/3/24 下午 03:04:05",
            "2031.3.24 15:04:05",
        ),
        *("24/03/2031 3:04:05 p. m.", "24/03/2031\u00a015:04:05", "2031-03-24 15:04:05:000"),
    ],
)
def test_local_times(cell):
    assert load({"v": [cell]}).values() == [AFTERNOON]


@pytest.mark.parametrize(
    "cell",
    [
        *("Mar 24, 2031 8:04:05 AM PDT", "2031-03-24 16:04:05 CET", "24 Mar 2031 16:04:05 GMT+1", "20310324T150405Z"),
        *("Mon Mar 24 15:04:05 +0000 2031", "Mon Mar 24 2031 16:04:05 GMT+0100 (Central European Time)"),
        *("2031-03-24T16:04:05+01:00[Europe/Paris]", "2031-03-24 15:04:05 +0000 UTC", "2031-03-24 15:04:05 (UTC)"),
    ],
)
def test_instants(cell):
    assert load({"v": [cell]}).values() == [AFTERNOON.replace(tzinfo=UTC)]


@pytest.mark.parametrize(
    "cells, numbers",
    [
        (["- 12,50", "+ 3,00", "4,10+", "7,-"], "-12.5 3 4.1 7"),
        (["+5", "-3"], "5 -3"),
        (["+1,000", "-3", "950"], "1000 -3 950"),
        (["'-1.7'", "'-2", "3"], "-1.7 -2 3"),
        (["1 234", "950", "123 456"], "1234 950 123456"),
        (["+000012.50", "-000000.30", "000003.00"], "12.5 -0.3 3"),
        (["-0.00048", "00.00451"], "-0.00048 0.00451"),
        (["$12.50 USD", "$3.00 USD"], "12.5 3"),
        (["12,50 $ CA"], "12.5"),
        (["%12,5"], "0.125"),
        (["\u202a-12.50\u202c"], "-12.5"),
    ],
)
def test_numbers(cells, numbers):
    assert load({"v": cells}, dialect=COMMAS).values() == list(map(Decimal, numbers.split()))


def test_a_column_of_numbers_takes_a_plus():
    assert load({"v": ["+5"]}, contract=contract_of(v="3")).values() == [5]


@pytest.mark.parametrize("word", ["None", "ND", "Not Available", "[c]", "(D)", "k.A.", "--%", "1900-01-00"])
def test_a_word_for_no_value_is_null_and_reported(word):
    loaded = load({"v": ["15", word]})
    assert loaded.values() == [15, None] and word in loaded.notes[0]


@pytest.mark.parametrize(
    "cells",
    [
        *(
            ["+44", "+1"],
            ["+1.555.123.456"],
            ["1,000+"],
            ["245008", "245008,676004"],
            ["110 001", "400 001"],
            ["001.10", "250.00"],
            ["1", "X", "2"],
        ),
        *(["$4.50 USD", "$4.50 CAD"], ["2031-03-24 10:00-11:00"], ["2031-03-24 15:04 CST"], ["20310324-150405"]),
    ],
)
def test_look_alikes_stay_text(cells):
    assert load({"v": cells}).values() == cells


@pytest.mark.parametrize(
    "name, cells, kind",
    [
        ("Trade Date", ["20310324", ""], "date"),
        ("YYYYMMDD", ["20310324"], "date"),
        ("Date", ["20310324", "0"], "bigint"),
        ("Date", ["20311324"], "bigint"),
        ("date_key", ["20310324"], "bigint"),
        ("App ID", ["729222800.1684694000"], "text"),
    ],
)
def test_a_name_says_what_digits_are(name, cells, kind):
    first = load({name: cells})
    assert list(first.types.values()) == [kind]
    assert load({name: cells[:1]}, contract=first.contract).table()[0][0] == first.table()[0][0]


def test_dots_have_the_day_first_where_numbers_have_a_decimal_comma():
    assert load({"v": ["03.04.2031"], "n": ["1"]}, dialect=SEMICOLONS).values() == [date(2031, 4, 3)]
    assert load({"v": ["03.04.2031"], "n": ["1,50"]}).values() == [date(2031, 4, 3)]
    assert load({"v": ["03.04.2031"], "n": ["1.50"]}, dialect=SEMICOLONS).types["v"] == "text"
    assert load({"v": ["03/04/2031"], "n": ["1,50"]}, dialect=SEMICOLONS).types["v"] == "text"


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_a_series_shows_its_order(spelling):
    def read(moments, **settings):
        return load({"v": [each.strftime(spelling) for each in moments]}, **settings)

    months = [datetime(2030 + month // 12, month % 12 + 1, 1) for month in range(14)]
    hours = [datetime(2031, 3, 4, 20) + timedelta(hours=hour) for hour in range(8)]
    days = [datetime(2031, 3, day) for day in (4, 5, 6)]
    assert read(months, size=5).values() == months and read(hours).values() == hours
    assert read(days, name_date="2031-03-07").values() == days
    assert read(months[:12]).types == read(days).types == {"v": "text"}

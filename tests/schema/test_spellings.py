"""The rarer ways in which programs spell numbers and dates, and the look-alikes that must stay text."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from forebay.model.options import DeclaredColumn
from tests.schema.loading import COMMAS, SEMICOLONS, contract_of, load, refusal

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
        ("Order ID", ["1.25431E+13"], "text"),
        ("DT_SETTLED", ["20310324"], "date"),
        ("dt_key", ["20310324"], "bigint"),
        ("Billing Phone", ["2025550101", ""], "text"),
        ("Teléfono", ["915550101"], "text"),
        ("Mobile", ["5120", "87"], "bigint"),
        ("phone_calls", ["2025550"], "bigint"),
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
    swiss = load({"v": ["03.04.2031"], "n": ["1.50"]}, dialect=SEMICOLONS)
    assert swiss.values() == [date(2031, 4, 3)]
    assert len(load({"v": ["04.23.2031"]}, contract=swiss.contract, dialect=SEMICOLONS, max_bad_rows=1).rejects) == 1
    assert load({"v": ["03.04.2031", "03.14.2031"], "n": ["1.50"] * 2}, dialect=SEMICOLONS).values()[0].month == 3
    assert load({"v": ["03.04.2031"], "n": ["1.50"], "us": ["3/14/2031"]}, dialect=SEMICOLONS).types["v"] == "text"
    assert load({"v": ["03.04.2031"], "n": ["1.50"]}, dialect={"delimiter": ","}).types["v"] == "text"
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


@pytest.mark.parametrize(
    "cell",
    [
        *("2031-03-24 17:00:00 CEST+0200", "2031-03-24 23:00 CST +08:00", "03/24/2031 08:00:00 AM(-07:00)"),
        *("2031-03-24 16:00 (UTC+01:00)", "2031-03-24 16:00 (GMT+1)", "2031-03-24T15Z", "2031-03-24T10-05:00"),
        *("/Date(1932130800000)/", "/Date(1932130800000+1300)/"),
    ],
)
def test_more_spellings_of_an_instant(cell):
    assert load({"v": [cell]}).values() == [datetime(2031, 3, 24, 15, tzinfo=UTC)]


def test_milliseconds_count_in_both_directions():
    start = datetime(1970, 1, 1, tzinfo=UTC)
    assert load({"v": ["/Date(0)/", "/Date(-86400000)/"]}).values() == [start, start - timedelta(1)]


def test_a_timestamp_may_end_at_the_hour():
    assert load({"v": ["2031-03-24T06"]}).values() == [datetime(2031, 3, 24, 6)]


@pytest.mark.parametrize(
    "cell",
    ["2031-03-24T24", "2031-03-24 06", "2031-03-24T06-30", "2031-03-24 10:00 EST+5", "2031-03-24 10:00 (+01)"],
)
def test_look_alikes_of_times_stay_text(cell):
    assert load({"v": [cell]}).values() == [cell]


def test_a_date_loses_its_zone_only_in_xml_and_if_declared():
    cells = ["2031-03-24+02:00", "2031-03-25Z", "2031-03-26-05:00"]
    xml, declared = {"type": "xml"}, {"v": "date"}
    kept = load({"v": cells}, dialect=xml)
    assert kept.values() == cells and '"v"' in kept.notes[0] and "as `date`" in kept.notes[0]
    assert load({"v": cells}, dialect=xml, columns=declared).values() == [date(2031, 3, day) for day in (24, 25, 26)]
    assert refusal({"v": cells}, dialect=xml, contract=contract_of(v="2031-03-04"))
    assert load({"v": cells[:1]}).values() == cells[:1]


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("记账日", "20310324", date(2031, 3, 24)),
        ("post_dt", "20310324", date(2031, 3, 24)),
        ("timestamp", "20310324150405", AFTERNOON),
        ("timestamp", "2031032415", 2031032415),
        ("invoice", "20310324150405", 20310324150405),
    ],
)
def test_bare_digits_are_a_date_only_under_its_name(name, cell, value):
    assert load({name: [cell]}).values(name) == [value]


@pytest.mark.parametrize("spelling", ["%d-%m-%Y", "%m-%d-%Y"])
def test_hours_in_the_next_column_show_the_order(spelling):
    def days(first, count):
        hours = [first + timedelta(hours=row // 2) for row in range(2 * count)]
        cells = {"v": [each.strftime(spelling) for each in hours], "t": [f"{each:%H:%M}" for each in hours]}
        return load(cells).values(), [each.date() for each in hours], cells["v"]

    read, dates, _ = days(datetime(2031, 1, 10, 6), 30)
    assert read == dates
    read, _, written = days(datetime(2031, 1, 10), 48)  # These may be one whole day for October and one for November.
    assert read == written


@pytest.mark.parametrize("size", [None, 1])
def test_the_same_dates_in_another_column_show_the_order(size):
    cells = ["03/04/2031", "05/06/2031"]
    twins = load({"v": cells, "iso": ["2031-03-04 10:00", "2031-05-06 10:00"]}, size=size)
    assert twins.values() == [date(2031, 3, 4), date(2031, 5, 6)]
    assert load({"v": cells, "iso": ["2031-03-04", "2031-05-07"]}, size=size).values() == cells


@pytest.mark.parametrize("size", [None, 1])
def test_a_column_of_spaces_is_empty_and_text_keeps_them(size):
    first = load({"v": ["   ", "", " "]}, size=size)
    assert first.values() == [None] * 3
    assert load({"v": ["  ", " 12"]}, contract=first.contract, size=size).values() == [None, 12]
    assert load({"v": ["  ", "word"]}, size=size).values() == ["  ", "word"]
    assert load({"v": ["  ", "12", "word"]}, size=size).values() == ["  ", "12", "word"]


def test_a_note_says_why_fine_times_are_text():
    (note,) = load({"v": ["2031-03-24T15:04:05.1234567Z"]}).notes
    assert '"v"' in note and "microseconds" in note


@pytest.mark.parametrize("size", [None, 1])
def test_spaces_are_null_only_in_an_empty_column_and_with_a_note(size):
    spaces = {"v": ["  ", " "]}
    assert "only spaces" in load(spaces, size=size).notes[0]
    for settings in ({"contract": contract_of(v="word")}, {"columns": {"v": "text"}}, {"all_text": True}):
        assert load(spaces, size=size, **settings).values() == spaces["v"]
    assert load({"v": ["  ", "word"]}, contract=load(spaces).contract, size=size).values() == ["  ", "word"]


def test_the_contract_keeps_a_coin_as_it_does_any_currency():
    contract = contract_of(v="10.00000000 USDT")
    assert contract.columns[0].formats["currency"] == "USDT"
    later = load({"v": ["2.50 USDT", "2.50 USDC", "2.50 SOL"]}, contract=contract, max_bad_rows=2)
    assert later.values() == [Decimal("2.5")] and len(later.rejects) == 2


def test_a_time_may_lack_its_leading_zeros():
    cells = ["2031-03-24 15:04:05", "2031-03-24 15:4:5", "2031-3-24 15:04:5", "24/03/2031 15:4:05"]
    assert load({"v": cells}).values() == [AFTERNOON] * 4
    assert load({"v": ["2031-03-24 3:1"]}).types == {"v": "text"}


def test_nul_characters_after_a_number_are_padding():
    assert load({"v": ["7\0\0", "812", "1.5\0"]}).values() == [7, 812, Decimal("1.5")]
    for cells in (["7\0", "word\0"], ["7\x001"], ["\0", "\0\0"]):
        assert load({"v": cells}).values() == cells


@pytest.mark.parametrize(
    ("cells", "form", "last"),
    [
        (["Oct-25", "Jan-26"], "MMM-yy", date(2026, 1, 1)),
        (["2031-12-08", "2031-13-08", "2031-01-09"], "yyyy-dd-MM", date(2031, 9, 1)),
    ],
)
def test_a_note_gives_the_format_of_what_may_be_dates(cells, form, last):
    loaded = load({"v": cells})
    assert loaded.values() == cells and f"format: {form}" in loaded.notes[0]
    assert load({"v": cells}, columns={"v": DeclaredColumn("date", format=form)}).values()[-1] == last


@pytest.mark.parametrize("cells", [["25K", "0", "2.5M"], ["0", "0", "25K"]])
def test_a_note_names_amounts_with_a_letter(cells):
    loaded = load({"v": cells})
    assert loaded.values() == cells and '"25K" has a letter' in loaded.notes[0]


def test_addresses_are_text_without_a_note():
    loaded = load({"v": ["192.168.100.200", "172.116.100.201"]})
    assert loaded.types == {"v": "text"} and not loaded.notes

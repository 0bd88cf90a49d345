"""The order of day, month and year, centuries, month names, declared formats and time zones."""

import random
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from forebay.model.options import DeclaredColumn
from forebay.model.types import string_field, text_field
from forebay.schema import fit
from forebay.schema.swaps import has_swapped_dates
from tests.schema.loading import batch, contract_of, load, refusal, terms

sizes = pytest.mark.parametrize("size", [None, 1])
TOO_FAR = date.today().year + 11


def series(start, count, step):
    return [start + timedelta(days=step * index) for index in range(count)]


def spelt(days, spelling):
    return [day.strftime(spelling) for day in days]


@pytest.mark.parametrize("size", [None, 7])
@pytest.mark.parametrize(
    "days, spelling",
    [
        (series(date(2024, 7, 20), 40, 1), "%y/%m/%d"),
        (series(date(2024, 7, 1), 25, 1), "%y-%m-%d"),
        (series(date(2024, 7, 1), 25, 1), "%d/%m/%y"),
        (series(date(2024, 7, 1), 25, 1), "%d-%m-%y"),
        (series(date(2005, 1, 3), 150, 41), "%d.%m.%y"),
        (series(date(1995, 1, 3), 5, 41), "%y/%m/%d"),
        (series(date(2024, 7, 1), 25, 1), "%m/%d/%y"),
    ],
)
def test_two_digit_years_are_read_in_the_one_order_that_is_left(days, spelling, size):
    first = load({"v": spelt(days, spelling)}, size=size)
    assert first.values() == days
    later = load({"v": spelt([date(2012, 11, 10)], spelling)}, contract=first.contract)
    assert later.values() == [date(2012, 11, 10)]


@pytest.mark.parametrize("spelling", ["%y/%m/%d", "%d/%m/%y", "%m/%d/%y"])
def test_a_series_with_two_digit_years_is_right_or_as_written(spelling):
    rng = random.Random(3)
    months = [date(year, month, 1) for year in range(2002, 2026) for month in range(1, 13)]
    month_ends = [day - timedelta(days=1) for day in months]
    columns = [months, month_ends, months[::12], month_ends[::12], month_ends[::3], [d.replace(day=15) for d in months]]
    if spelling.startswith("%y"):  # With years first, its year ends look just like the days of one month.
        columns.remove(month_ends[::12])
    for _ in range(60):
        start = date(2010, 1, 1) + timedelta(days=rng.randrange(3000))
        columns.append(series(start, rng.choice([1, 2, 5, 40]), rng.choice([1, 7, 30])))
    for days in columns:
        assert load({"v": spelt(days, spelling)}).values() in (days, spelt(days, spelling))


@pytest.mark.parametrize(
    "cells",
    [
        ["24/07/20"],
        ["24/07/20", "24/07/21"],
        ["30-12-80"] * 3,
        [*spelt(series(date(2020, 4, 1), 30, 1), "%d/%m/%y"), "31/04/20"],
        ["30/11/88", f"23/06/{TOO_FAR % 100}"],
        [f"04-Mar-{TOO_FAR % 100}"],
        ["4 listopada 2031"],
    ],
)
@sizes
def test_a_doubtful_date_stays_as_written_and_names_the_setting(cells, size):
    loaded = load({"v": cells}, size=size)
    assert loaded.values() == cells and "`schema.columns`" in loaded.notes[0]


@pytest.mark.parametrize("before, after", [("%d/%m/%y", "%y/%m/%d"), ("%y/%m/%d", "%d/%m/%y")])
def test_a_later_file_whose_years_have_moved_is_not_read_in_the_old_order(before, after):
    days = series(date(2024, 7, 2), 26, 1)
    contract = load({"v": spelt(days, before)}).contract
    assert "`format`" in refusal({"v": spelt(days, after)}, contract=contract, size=5).remedy
    assert fit(batch({"v": spelt(days, before) * 20 + spelt(days, after)}), contract, terms()) is None


def test_a_year_is_in_this_century_up_to_ten_years_ahead():
    cells = ["04-Mar-69", f"04-Mar-{(TOO_FAR - 1) % 100}"]
    assert [load({"v": [cell]}, day_first=True).values()[0].year for cell in cells] == [1969, TOO_FAR - 1]
    bad = refusal({"v": [f"04-Mar-{TOO_FAR % 100}"]}, contract=contract_of(v="2031-03-04"))
    assert "century" in bad.cause and "`century: past`" in bad.remedy


@sizes
def test_a_neighbour_that_is_spelt_alike_proves_the_order(size):
    cells = {"v": ["01.07.2031", "02.07.2031"], "booked": ["01.07.2031", "28.06.2031"], "other": ["01/07/2031"] * 2}
    loaded = load(cells, size=size)
    assert (loaded.values(), loaded.types["other"]) == ([date(2031, 7, 1), date(2031, 7, 2)], "text")
    assert load({**cells, "us": ["06.28.2031"] * 2}, size=size).types["v"] == "text"


@pytest.mark.parametrize(
    "header, cell", [("Date (MM/DD/YYYY)", "03/04/2031"), ("Tag TT.MM.JJ", "04.03.31"), ("yy/mm/dd", "31/03/04")]
)
def test_a_header_may_spell_out_the_order(header, cell):
    assert load({header: [cell]}).table()[0].to_pylist() == [date(2031, 3, 4)]


@pytest.mark.parametrize(
    "name_date, value",
    [("2018-02-26", date(2018, 2, 22)), ("2022-02-18", date(2022, 2, 18)), ("2020-01-01", "22.02.18")],
)
def test_the_date_in_a_files_name_tells_the_year_from_the_day(name_date, value):
    assert load({"v": ["22.02.18"]}, name_date=name_date).values() == [value]


@pytest.mark.parametrize(
    "cell",
    [
        *("4. März 2031", "Dienstag, 4. März 2031", "04-Mrz-31", "4 mars 2031", "4 de marzo de 2031", "4 MAART 2031"),
        *("4 марта 2031 г.", "4 marca 2031", "2031. március 4.", "2031.03.04.", "2031. 3. 4.", "4 Mart 2031"),
    ],
)
def test_dates_in_other_languages(cell):
    assert load({"v": [cell]}).values() == [date(2031, 3, 4)]


def test_a_word_for_two_months_follows_the_language():
    assert load({"v": ["4 listopada 2031", "4 grudnia 2031"]}).values()[0] == date(2031, 11, 4)
    assert load({"v": ["4. listopada 2031.", "4. rujna 2031."]}).values()[0] == date(2031, 10, 4)
    declared = {"v": DeclaredColumn("date", language="pl")}
    assert load({"v": ["4 listopada 2031"]}, columns=declared).values() == [date(2031, 11, 4)]


@pytest.mark.parametrize("cell", ["12 Main 2031", "Room 4 March 2031", "20310304", "2031.1.2"])
def test_what_only_looks_like_a_date_is_none(cell):
    assert load({"v": [cell]}).types["v"] != "date"


@pytest.mark.parametrize(
    "declared, cell, value",
    [
        (DeclaredColumn("date"), "20310304", date(2031, 3, 4)),
        (DeclaredColumn("date"), 20310304, date(2031, 3, 4)),
        (DeclaredColumn("timestamp"), "20310304T183005", datetime(2031, 3, 4, 18, 30, 5)),
        (DeclaredColumn("date", "yy/MM/dd"), "24/7/20", date(2024, 7, 20)),
        (DeclaredColumn("date", "yy/MM/dd"), "2024-07-20", date(2024, 7, 20)),
        (DeclaredColumn("date", "yyyy-dd-MM"), date(2031, 3, 4), date(2031, 3, 4)),
        (DeclaredColumn("date", "dd/mm/yyyy"), "04/03/2031", date(2031, 3, 4)),
        (DeclaredColumn("date", "%d%m%Y"), "04032031", date(2031, 3, 4)),
        (DeclaredColumn("date", "MMM-yy"), "May-87", date(1987, 5, 1)),
        (DeclaredColumn("date", "yyyyDDD"), "2024366", date(2024, 12, 31)),
        (DeclaredColumn("date", "dd/MM/yy", "past"), "15/06/55", date(1955, 6, 15)),
        (DeclaredColumn("date", "dd/MM/yy", "past"), "15/06/05", date(2005, 6, 15)),
        (DeclaredColumn("date", century="future"), "31-Dec-99", date(2099, 12, 31)),
        (DeclaredColumn("timestamp", "d.M.yyyy 'kl' h.mm a"), "4.3.2031 kl 6.30 PM", datetime(2031, 3, 4, 18, 30)),
        (DeclaredColumn("timestamptz", "yyyyMMddHHZ"), "2031030410+0200", datetime(2031, 3, 4, 8, tzinfo=UTC)),
    ],
)
def test_declared_dates(declared, cell, value):
    first = load({"v": pa.array([cell])}, columns={"v": declared})
    assert first.values() == load({"v": pa.array([cell])}, contract=first.contract).values() == [value]


@pytest.mark.parametrize("form, cell", [("dd/MM/yyyy", "06/23/2031"), ("ddMMyyyy", "4032031"), ("yyyyDDD", "2031366")])
def test_a_date_of_another_form_is_a_bad_row(form, cell):
    assert form in refusal({"v": [cell]}, columns={"v": DeclaredColumn("date", form)}).cause


BERLIN = {"v": DeclaredColumn("timestamptz", timezone="Europe/Berlin")}


def test_local_times_are_in_the_declared_zone():
    cells = ["2031-01-01 12:00", "2031-03-30 01:59", "2031-03-30 03:00", "2055-07-01 12:00", "2031-07-01 12:00Z", ""]
    wanted = [(2031, 1, 1, 11), (2031, 3, 30, 0, 59), (2031, 3, 30, 1), (2055, 7, 1, 10), (2031, 7, 1, 12)]
    assert load({"v": cells}, columns=BERLIN).values() == [*(datetime(*each, tzinfo=UTC) for each in wanted), None]
    typed = pa.array([datetime(2031, 7, 1, 12)])
    assert load({"v": typed}, columns=BERLIN).values() == [datetime(2031, 7, 1, 10, tzinfo=UTC)]


@pytest.mark.parametrize(
    "day, times, cause",
    [
        ("2031-03-30", "01:30 02:30", "did not exist"),
        ("2031-10-26", "01:30 02:30 03:30", "came twice"),
        ("2031-10-26", "01:07 02:30 02:30 05:12", "came twice"),
        ("2031-10-26", "01:30 02:40 02:10 03:30 01:00", "came twice"),
    ],
)
def test_a_time_that_is_no_one_instant_is_a_bad_row(day, times, cause):
    bad = refusal({"v": [f"{day} {time}" for time in times.split()]}, columns=BERLIN)
    assert bad.line == 3 and cause in bad.cause


@pytest.mark.parametrize(
    "times, minutes", [("01:00 02:00 02:00 03:00", 60), ("01:30 02:00 02:30 02:00 02:30 03:00", 30)]
)
def test_a_series_shows_which_repeated_hour_is_which(times, minutes):
    values = load({"v": [f"2031-10-26 {time}" for time in times.split()]}, columns=BERLIN).values()
    last = datetime(2031, 10, 26, 2, tzinfo=UTC)
    assert values[::-1] == [last - timedelta(minutes=minutes * index) for index in range(len(values))]


@sizes
@pytest.mark.parametrize(
    "cells, values",
    [
        (["", "2031-03-04", None], [None, date(2031, 3, 4), None]),
        (["2031-03-04T10:00:00+02:00"], [datetime(2031, 3, 4, 8, tzinfo=UTC)]),
        *((cells, cells) for cells in (["", "2031-03-04", "soon"], ["12", ""], ["true"], ["", "NA"])),
    ],
)
def test_json_strings_are_typed_as_iso_dates(cells, values, size):
    assert load([(string_field("v"), cells)], size=size).values() == values
    assert load([(text_field("v"), cells)], size=size).values() == cells
    assert load([(string_field("v"), cells)], contract=contract_of(v="x"), size=size).values() == cells


def test_the_end_of_99_among_later_dates_has_no_century():
    assert load({"v": ["24/03/21", "31/12/99"]}, day_first=True).types == {"v": "text"}
    assert load({"v": ["30/11/99", "31/12/99"]}, day_first=True).values()[1] == date(1999, 12, 31)


def test_a_year_ahead_beside_the_last_century_has_no_century():
    ahead = f"23/06/{(date.today().year + 5) % 100}"
    assert load({"v": ["23/06/85", ahead]}, day_first=True).types == {"v": "text"}


@sizes
def test_a_later_file_whose_name_shows_the_other_order_stops(size):
    contract, cells = contract_of(v="23/02/2031"), {"v": ["03/04/2031", "03/05/2031"]}
    assert "day or the month" in str(refusal(cells, contract=contract, name_date="2031-03-05", size=size))
    assert load(cells, contract=contract, name_date="2031-05-04", size=size).values()[0] == date(2031, 4, 3)
    assert load(cells, contract=contract, name_date="2031-03-05", day_first=False).values()[0] == date(2031, 3, 4)


def test_a_later_file_whose_new_column_shows_the_other_order_stops():
    cells = {"v": ["03/04/2031"], "due": ["03/24/2031"]}
    assert "day or the month" in str(refusal(cells, contract=contract_of(v="23/02/2031")))


def test_a_swap_is_seen_among_small_files_that_are_typed_together():
    contract = contract_of(v="23/02/2031")
    rows = fit(batch({"v": ["24/02/2031", "", "03/05/2031", ""]}), contract, terms())
    assert has_swapped_dates(rows, [1, 1, 2], contract, ["2031-02-24", "2031-02-25", "2031-03-05"].__getitem__)
    assert not has_swapped_dates(rows, [1, 1, 2], contract, ["2031-02-24", "", "2031-05-03"].__getitem__)


def test_year_ends_with_the_year_first_are_no_days_of_one_month():
    assert load({"v": [f"{year}/12/31" for year in range(10, 25)]}).types == {"v": "text"}

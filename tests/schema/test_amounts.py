"""Money, percentages, placeholders and codes."""

from dataclasses import replace
from datetime import date
from decimal import Decimal as D

import pyarrow as pa
import pytest

from forebay.model.options import DeclaredColumn
from forebay.schema import fit
from tests.schema.loading import COMMAS, batch, contract_of, load, refusal, terms

sizes = pytest.mark.parametrize("size", [None, 1])
AMOUNTS = [
    (["$4.50", "-$3.00", "$-3", "$1,200.10", "($30.00)", " $ (30) ", "+ $5"], "4.5 -3 -3 1200.1 -30 -30 5", "$"),
    (["4,50 €", "-1.203,00\u00a0€", "3,00- €", "1 200 €", "7 EUR"], "4.5 -1203 -3 1200 7", "€"),
    ([" $-   ", " $1,200 ", "15"], "0 1200 15", "$"),
    (["R$ 1.234,56", "R$ 0,10"], "1234.56 0.1", "R$"),
    (["CHF 1'200.00", "CHF 5"], "1200 5", "CHF"),
    (["Rs.100.50", "Rs. 1,00,000"], "100.5 100000", "Rs"),
    (["12 zł", "−3,5 zł"], "12 -3.5", "zł"),
    (["12.5%", "7%", "-0.3 %", "+120%", "(2%)", "0"], "0.125 0.07 -0.003 1.2 -0.02 0", None),
    (["12,5 %", "0,0000001 %"], "0.125 0.000000001", None),
]


@sizes
@pytest.mark.parametrize("cells, values, currency", AMOUNTS, ids=[case[0][0] for case in AMOUNTS])
def test_amounts_are_decimals_and_the_contract_keeps_their_unit(cells, values, currency, size):
    loaded = load({"v": cells}, size=size)
    formats = loaded.contract.columns[0].formats
    assert loaded.types["v"].startswith("decimal") and loaded.values() == list(map(D, values.split()))
    assert (formats.get("currency"), formats.get("percent", False)) == (currency, currency is None)
    again = load({"v": cells}, contract=loaded.contract, size=size)
    assert (again.contract, again.values()) == (loaded.contract, loaded.values())


@sizes
@pytest.mark.parametrize(
    "cells, words",
    [
        (["$4.50", "£3.00"], "in $ and in £"),
        (["$4.50", "CA$3.00"], "in $ and in CA$"),
        (["12.5%", "7"], "percentages"),
        (["7", "12.5%"], "percentages"),
        (["$5", "5%"], "percentages"),
        (["PHP 7.4", "PHP 8.1"], "may not be a currency"),
        (["250.1", "401.9", "250.10"], '"250.1" and "250.10"'),
        (["3.10", "3.9", " 3.1"], '"3.1" and "3.10"'),
        (["32E0134", "45E0021"], "may be a code"),
        (["17", "12e45"], "may be a code"),
    ],
)
def test_a_doubt_keeps_the_text_and_names_the_setting(cells, words, size):
    loaded = load({"v": cells}, size=size)
    (note,) = loaded.notes
    assert loaded.values() == cells and words in note and '"v"' in note and "`schema.columns`" in note
    assert load({"v": ["$1.50", "-"]}, contract=loaded.contract).values() == ["$1.50", "-"]


@pytest.mark.parametrize("cell", ["$5k", "$5-$9", "$$5", "$5€", "-$-5", "$05.00", "%5", "TOP 10", "$", "5 kg", "$1e5"])
def test_what_only_looks_like_an_amount_is_text(cell):
    assert load({"v": ["$1.50", cell]}).values() == ["$1.50", cell]


@sizes
@pytest.mark.parametrize("other", ["-3.5", "1,200.5", "0.12345", "123456", "$2"])
def test_a_quantity_may_spell_one_number_in_two_ways(other, size):
    assert load({"v": ["4.5", "4.50", other]}, size=size).values()[:2] == [D("4.5")] * 2


def test_only_a_first_file_can_show_that_decimals_are_codes():
    assert load({"v": ["4.5", "4.50"]}, contract=contract_of(v="1.5")).values() == [D("4.5")] * 2


def test_a_code_with_an_e_is_never_a_power_of_ten_among_integers():
    assert load({"v": ["12E3"]}, contract=contract_of(v="17")).values() == ["12E3"]
    assert "may be a code" in refusal({"v": ["12E3"]}, contract=contract_of(v="17"), mode="strict").cause
    assert load({"v": ["12E3"]}, contract=contract_of(v="1.5e-7")).values() == [12000]


@pytest.mark.parametrize(
    "first, later, cause",
    [
        ("$4.50", "€4.50", "is in €, and the column holds amounts in $"),
        ("$4.50", "4.5%", "is a percentage"),
        ("4.5", "4.5%", "is a percentage"),
        ("4.5%", "4.5", "has no percent sign"),
        ("4.5%", "$4.5", "holds percentages"),
    ],
)
def test_another_unit_in_a_later_file_is_a_bad_row(first, later, cause):
    contract = contract_of(v=first)
    bad = refusal({"v": ["0", later]}, contract=contract)
    assert bad.line == 3 and cause in bad.cause and "`schema.columns`" in bad.remedy
    assert fit(batch({"v": [later]}), contract, terms()) is None


def test_a_column_keeps_the_first_currency_that_it_meets():
    second = load({"v": ["£2.50"]}, contract=contract_of(v="1.50"))
    third = load({"v": ["3.50", "GBP 1"]}, contract=second.contract)
    assert third.values() == [D("3.5"), 1] and "in £" in refusal({"v": ["$1"]}, contract=third.contract).cause


def test_a_workbooks_share_joins_percentages():
    assert load({"v": pa.array([D("0.125")])}, contract=contract_of(v="4.5%")).values() == [D("0.125")]


@sizes
@pytest.mark.parametrize("cell, value", [("5", 5), ("2031-03-04", date(2031, 3, 4)), ("$5", 5)])
def test_placeholders_are_null_and_reported_in_every_file(cell, value, size):
    cells = {"v": ["-", " -- ", "–", "..", cell, "***", "#N/A", "#DIV/0!", "NA"]}
    first = load(cells, size=size)
    assert first.values() == [None] * 4 + [value] + [None] * 4
    assert first.notes[:1] == ['Column "v" has NULL for 7 placeholders, starting with "-" on line 2.']
    assert load(cells, contract=first.contract, size=size).notes == first.notes[:1]
    assert fit(batch(cells), first.contract, terms()) is None


@pytest.mark.parametrize("cells, settings", [(["-", "x"], {}), (["-", "#N/A"], {}), (["-", "5"], {"nulls": ("x",)})])
def test_placeholders_stay_among_text_and_under_nulls(cells, settings):
    assert load({"v": cells}, **settings).values() == cells


@sizes
def test_a_spreadsheets_text_wrapper_is_taken_off_and_keeps_the_column_text(size):
    cells = {"zip": ["12345", '="90210"', '=""'], "say": ['="a ""b"""', '="x"&"y"', "=1+2"]}
    loaded = load(cells, size=size)
    assert (loaded.values("zip"), loaded.values("say")) == (["12345", "90210", None], ['a "b"', '="x"&"y"', "=1+2"])


@sizes
def test_a_declared_number_takes_zeros_and_signs(size):
    cells = ["007", "-000.50", "000", "+5", "$4.50", "(12)", "0012-", "12.5%", "0.0000001%", "12E3"]
    loaded = load({"v": cells}, columns={"v": "decimal(20,9)"}, size=size, dialect=COMMAS)
    assert loaded.values() == list(map(D, ["7", "-0.5", "0", "5", "4.5", "-12", "-12", "0.125", "1e-9", "12000"]))
    assert "amounts in $" in refusal({"v": ["€1"]}, contract=loaded.contract).cause


def test_a_column_may_be_declared_to_take_any_currency():
    declared = {"v": DeclaredColumn("double", currency="any")}
    assert load({"v": ["$1.5", "€2", "50%"]}, columns=declared).values() == [1.5, 2, 0.5]


@pytest.mark.parametrize("cells", [["00001250", "0000005-"], pa.array([1250, -5])])
def test_implied_decimals_stay_with_the_contract_until_the_declaration_drops_them(cells):
    first = load({"v": cells}, columns={"v": DeclaredColumn("decimal(12,2)", implied_decimals=2)})
    assert first.values() == load({"v": cells}, contract=first.contract).values() == [D("12.5"), D("-0.05")]
    assert "`implied_decimals`" in refusal({"v": ["1250.0"]}, contract=first.contract).cause
    assert load({"v": cells}, contract=first.contract, columns={"v": "decimal(12,2)"}).values() == [1250, -5]


@pytest.mark.parametrize(
    "settings, wanted, unwanted",
    [
        ({"columns": {"v": "bigint"}}, "`schema.columns`", "schema apply"),
        ({"contract": contract_of(v="1")}, "declare another type", "owner"),
        ({"contract": contract_of(v="1"), "columns": {"v": "bigint"}}, "type in `schema.columns`", "owner"),
        ({"contract": replace(contract_of(v="1"), adopted=True)}, "owner", "schema apply"),
    ],
)
def test_the_remedy_for_a_bad_value_fits_the_table(settings, wanted, unwanted):
    remedy = refusal({"v": ["x"]}, **settings).remedy
    assert wanted in remedy and unwanted not in remedy


def test_a_whole_number_in_brackets_is_negative_among_amounts():
    assert load({"v": ["(500)", "1,200.00", "(1,500.00)"]}).values() == [-500, 1200, -1500]
    assert load({"v": ["(500)"]}, contract=contract_of(v="1.50")).values() == [-500]
    assert load({"v": ["(3)", "-1.5"]}).types == {"v": "text"}


def test_nan_among_decimals_is_a_missing_value():
    loaded = load({"v": ["NaN", "1.5"]})
    assert (loaded.values(), loaded.types) == ([None, 1.5], {"v": "decimal(18,1)"})
    assert "NaN" in loaded.notes[0]
    assert load({"v": ["nan"]}, contract=loaded.contract).values() == [None]


def test_a_note_names_the_currency_that_columns_gain():
    cells = {"net": ["$4.50"], "tax": ["$0.90"]}
    first = load(cells)
    assert first.notes == ['Amounts in $ load as numbers, and the contract keeps their currency: "net", "tax".']
    assert load(cells, contract=first.contract).notes == []


@sizes
@pytest.mark.parametrize(
    "others, name, cells",
    [
        ({"Amount (EUR)": ["8.00", "2.50"]}, "abroad", ["91.20 SEK", None]),
        ({"amount": ["£8.00", "£2.50"]}, "abroad", [None, "$3.10"]),
        ({"amount": ["8.00", "2.50"]}, "foreign_amount", ["91.20 SEK", None]),
        ({"amount": ["£8.00", "£2.50"]}, "original_amount", ["91.20 SEK", "28.50 SEK"]),
    ],
)
def test_foreign_amounts_keep_their_currency(others, name, cells, size):
    loaded = load(others | {name: cells}, size=size)
    assert loaded.values(name) == cells and any("may vary" in note for note in loaded.notes)
    assert list(loaded.types.values()) == ["decimal(18,2)", "text"]
    assert load(others | {name: cells}, columns={name: "decimal(9,2)"}).types[name] == "decimal(9,2)"


@sizes
@pytest.mark.parametrize(
    "cells",
    [
        {"price": ["$8.00", "$2.50"], "original_price": ["$9.00", None]},
        {"amount_usd": ["8.00", "2.50"], "fee": ["$0.30", None]},
        {"price": ["$8.00", "$2.50"], "price_eur": ["€7.00", None]},
        {"here": ["$8.00", "$2.50"], "there": ["€7.00", "€2.10"]},
        {"debit": ["€8.00", None], "credit": [None, "€2.10"]},
    ],
)
def test_other_amounts_with_gaps_or_two_currencies_are_numbers(cells, size):
    assert set(load(cells, size=size).types.values()) == {"decimal(18,2)"}


@pytest.mark.parametrize("name, kind", [("Account Number", "text"), ("EAN", "text"), ("Reynolds number", "double")])
def test_an_identifier_that_a_spreadsheet_rounded_stays_text(name, kind):
    assert load({name: ["4.20017E+11", "5.1E+11"]}).contract.columns[0].type == kind

"""Later files under a contract."""

import pickle
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal as D

import pyarrow as pa
import pytest

from forebay.errors import BadFile, Misconfigured
from forebay.model import Column, Contract, Reject, Traits
from forebay.model.types import SHEET_FIELD
from forebay.schema import changes, conform, fit, fit_notes
from forebay.schema.evolution import widens
from tests.schema.loading import COMMAS, Loaded, batch, contract_of, load, refusal, terms

EVOLUTIONS = [
    ("6", ["7", "1.5"], "decimal(20,1)", [6, 7, D("1.5")]),
    ("6", ["1" * 20], "decimal(28,0)", [6, int("1" * 20)]),
    ("6", ["7", "00501"], "text", ["6", "7", "00501"]),
    ("1.5", ["1e-05"], "decimal(22,5)", [D("1.5"), D("0.00001")]),
    ("1.5", ["1" * 18], "decimal(19,1)", [D("1.5"), int("1" * 18)]),
    ("2031-03-04", ["2031-03-04 10:00"], "timestamp", [datetime(2031, 3, 4), datetime(2031, 3, 4, 10)]),
    ("", ["NA", "4"], "bigint", [None, None, 4]),
    ("", ["x"], "text", [None, "x"]),
]


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize("first, later, kind, values", EVOLUTIONS)
def test_evolution_loses_nothing(first, later, kind, values, size):
    one = load({"v": [first]})
    two = load({"v": later}, contract=one.contract, size=size)
    assert two.types["v"] == kind and widens(one.contract.columns[0], kind)
    assert one.table(two.contract)["v"].to_pylist() + two.values() == values
    (told,) = changes(one.contract, two.contract)
    assert kind in told


@pytest.mark.parametrize("first, later", [case[:2] for case in EVOLUTIONS[:-1]])
def test_strict_refuses_evolution(first, later):
    remedy = refusal({"v": later}, contract=contract_of(v=first), mode="strict").remedy
    assert ("`schema.columns`" if "00501" in later else "schema apply") in remedy


@pytest.mark.parametrize("size", [None, 1])
@pytest.mark.parametrize(
    "first, later, line, cause",
    [
        ("1", ["2", "twelve", "x"], 3, '"twelve" is not an integer.'),
        ("1", ["007", "twelve"], 3, '"twelve" is not an integer.'),
        ("1", ["x" * 99], 2, f'"{"x" * 60}…" is not an integer.'),
        ("1", ["1,250", "x"], 2, '"1,250" may have a decimal mark or a thousands mark.'),
        ("1", ["1,250", "x", "1,5"], 3, '"x" is not a number.'),
        ("1.5", ["007"], 2, '"007" would lose its leading zeros as a number.'),
        ("1.5", ["1,5", "2.5"], 2, '"1,5" is not a number with the decimal mark ".".'),
        ("1.5", ["1.25", "1e300"], 3, '"1e300" does not fit decimal(19,2) unchanged.'),
        ("1e5", ["9007199254740993"], 2, '"9007199254740993" does not fit double unchanged.'),
        ("true", ["yes"], 2, '"yes" is not true or false.'),
        ("2031-03-04", ["2031-02-30"], 2, '"2031-02-30" is not a date.'),
        ("2031-03-04", ["05/06/2031"], 2, '"05/06/2031" may have the day or the month first.'),
        ("23/06/2031", ["06/23/2031"], 2, '"06/23/2031" is not a date with the day first.'),
        ("2031-03-04", ["2031-03-04 10:00Z"], 2, '"2031-03-04 10:00Z" has an offset, and the column has none.'),
        (
            "2031-03-04 10:00Z",
            ["2031-03-04 10:00"],
            2,
            '"2031-03-04 10:00" has no offset, and the column has no `timezone`.',
        ),
    ],
)
def test_the_first_bad_row_is_named(first, later, line, cause, size):
    bad = refusal({"v": later}, contract=contract_of(v=first), size=size)
    assert (bad.line, bad.column, bad.cause) == (line, "v", cause) and bad.remedy


def test_the_order_of_day_and_month_is_learnt_once():
    learnt = load({"v": ["05/06/2031", "23/06/2031"]}, contract=contract_of(v="2031-03-04"), size=1)
    assert learnt.values() == [date(2031, 6, 5), date(2031, 6, 23)]
    assert load({"v": ["07/08/2031"]}, contract=learnt.contract).values() == [date(2031, 8, 7)]


def test_a_feed_may_change_its_decimal_mark():
    before = contract_of(v="1.5", w="2.5")
    assert load({"v": ["1,250"], "w": ["1"]}, contract=before).values() == [1250]
    moved = load({"v": ["1,250"], "w": ["2,5"]}, contract=before)
    assert moved.values() == [D("1.25")] and "decimal comma" in moved.notes[0]
    assert "`decimal`" in refusal({"v": ["1.250"], "w": ["1"]}, contract=moved.contract).remedy


def test_an_unchanged_contract_keeps_its_dialect_and_date():
    before = replace(contract_of(a="1", b="x"), dialect={"delimiter": ";"}, date="date")
    assert load({"B": ["y"], "A": ["2"]}, contract=before, mode="strict").contract == before
    after = load({"a": ["2"], "c": ["y"]}, contract=before)
    assert (after.contract.dialect, after.contract.date) == (before.dialect, "date")
    assert after.table().to_pylist() == [{"a": 2, "b": None, "c": "y", "_line": 2}]
    assert '"b"' in after.notes[0] and "rename: {c: b}" in after.notes[1]
    assert pickle.loads(pickle.dumps((after.contract, terms()))) == (after.contract, terms())


@pytest.mark.parametrize("columns", [{"a": ["1"]}, {"a": ["1"], "b": ["2"], "memo": [""]}])
def test_strict_refuses_other_columns(columns):
    assert "strict" in refusal(columns, contract=contract_of(a="1", b="2"), mode="strict").cause


def test_a_stranger_is_refused_before_its_values():
    contract = contract_of(id="1", a="1", b="1")
    assert "another table" in refusal({"id": ["x"], "c": ["1"], "d": ["1"]}, contract=contract).cause
    assert load({"id": ["1"], "c": ["1"]}, contract=contract).values("c") == [1]


def test_a_file_without_rows_decides_nothing():
    contract = contract_of(a="1")
    assert load({"x": []}).contract is load().contract is None
    assert load({"x": []}, contract=contract, mode="strict").contract is contract


def test_declared_columns_never_change():
    declared = {"fee": "DECIMAL(5, 2)", "Zip Code": "text", "day": "date", "nothing": "double"}
    loaded = load(
        {"fee": ["1.230"], "zip_code": ["501"], "day": ["2031-03-04 00:00"]}, columns=declared, dialect=COMMAS
    )
    assert loaded.table().to_pylist() == [{"fee": D("1.23"), "zip_code": "501", "day": date(2031, 3, 4), "_line": 2}]
    assert "nothing" in loaded.notes[0]
    for cells in ({"fee": ["1.239"]}, {"fee": ["1000"]}, {"day": ["2031-03-04 00:01"]}):
        assert "does not fit" in refusal(cells, contract=loaded.contract).cause


def test_a_declaration_may_widen_a_table_but_not_narrow_it():
    assert load({"v": ["1"]}, contract=contract_of(v="1"), columns={"v": "text"}).values() == ["1"]
    with pytest.raises(Misconfigured, match="schema apply"):
        load({"v": ["1"]}, contract=contract_of(v="x"), columns={"v": "bigint"})
    with pytest.raises(Misconfigured, match="not a type"):
        load({"v": ["1"]}, columns={"v": "number"})


def test_bad_rows_within_the_budget_are_kept_in_order():
    rows = batch({"id": ["1", "2,5", "3"], "v": ["5", "five", "6"]}, 3, [Reject(2, "x", "Too few cells.")])
    loaded = load(rows, columns={"v": "bigint", "id": "text"}, max_bad_rows=2)
    assert loaded.table().to_pydict() == {"id": ["1", "3"], "v": [5, 6], "_line": [3, 5]}
    (reject,) = loaded.rejects[1:]
    assert (reject.line, reject.text, reject.reason) == (4, '"2,5",five', '"five" is not an integer.')
    assert (reject.column, reject.cells, reject.names) == ("v", ("2,5", "five"), ("id", "v"))
    bad = refusal(rows, columns={"v": "bigint"}, max_bad_rows=1)
    assert (bad.line, bad.cause) == (2, "Too few cells.")


def test_a_share_of_bad_rows_is_of_the_whole_file():
    cells, settings = {"v": ["x"] + ["1"] * 49}, {"columns": {"v": "bigint"}, "size": 10}
    assert len(load(cells, max_bad_rows="2%", **settings).rejects) == 1
    assert "1 of 50" in refusal(cells, max_bad_rows="1.9%", **settings).remedy


def test_the_parsers_budget_applies_unless_the_rules_name_one():
    rows = [batch({"v": ["1"]}, rejects=[Reject(3, "x", "Bad.")])]
    assert conform(lambda: rows, None, replace(terms(), max_bad_rows=1), Loaded()).rejected == 1
    with pytest.raises(BadFile):
        conform(lambda: rows, None, replace(terms(max_bad_rows=0), max_bad_rows=1), Loaded())


def test_a_bad_row_ends_the_read_and_comes_before_a_later_break():
    taken = []

    def read(count):
        for line in range(count):
            taken.append(line)
            yield batch({"v": ["x"]}, line + 2)
        raise BadFile("The file is cut off.")

    for count in (1, 10_000):
        with pytest.raises(BadFile, match="line 2"):
            conform(lambda count=count: read(count), contract_of(v="1"), terms(), Loaded())
    assert len(taken) < 1000
    with pytest.raises(BadFile, match="cut off"):
        conform(lambda: read(2), None, terms(), Loaded())


ADOPTED = Contract(
    (
        Column("OrderID", "smallint", required=True),
        Column("Ship Town", "text", max_length=3),
        Column("weight", "float"),
        Column("serial", "integer", native="serial"),
        Column("doc", "json"),
        Column("opens", "time"),
    ),
    adopted=True,
)


def test_an_adopted_table_keeps_its_names_and_types():
    cells = {"order_id": ["1"], "ShipTown": ["Äyr"], "WEIGHT": ["0.5"], "doc": ['{"a": 1}'], "opens": ["9:30 PM"]}
    loaded = load(cells, contract=ADOPTED)
    assert changes(ADOPTED, loaded.contract) == [] and loaded.table().schema.field("OrderID").type == pa.int16()
    assert (loaded.values("doc"), str(loaded.values("opens")[0])) == (['{"a": 1}'], "21:30:00")
    assert loaded.contract.adopted


def test_an_adopted_table_changes_only_if_evolve_is_set():
    wider, longer = {"orderid": ["70000"]}, {"orderid": ["1"], "memo": ["x"]}
    assert "does not fit smallint" in refusal(wider, contract=ADOPTED).cause
    assert '"memo", which the table lacks' in refusal(longer, contract=ADOPTED).cause
    assert fit(batch(longer), ADOPTED, terms()) is None
    with pytest.raises(Misconfigured, match="did not make"):
        load(wider, contract=ADOPTED, columns={"OrderID": "bigint"})
    evolved = load({**longer, **wider}, contract=ADOPTED, mode="evolve")
    assert (evolved.types["OrderID"], evolved.types["memo"], evolved.contract.adopted) == ("bigint", "text", True)


@pytest.mark.parametrize("mode", [None, "strict"])
def test_a_column_with_a_default_may_be_absent_and_stays_so(mode):
    columns = (Column("id", "bigint"), Column("state", "text", required=True, has_default=True))
    contract = Contract(columns, adopted=True)
    loaded = load({"id": ["1"]}, contract=contract, mode=mode)
    assert (loaded.written[0].schema.names, loaded.notes) == (["id", "_line"], [])
    assert [fit(batch({"id": ["1"]}), contract, terms(mode=mode))] == loaded.written
    assert "requires" in refusal({"id": ["1"], "state": [""]}, contract=contract).cause


def test_the_sheet_column_is_text_and_no_header_is_taken_for_it():
    cells = [("_sheet", ["own"]), (SHEET_FIELD, ["2031"])]
    first = load(cells)
    assert first.table().to_pylist() == [{"sheet": "own", "_sheet": "2031", "_line": 2}]
    later = load({"_sheet": ["x"]}, contract=first.contract, mode="strict")
    assert (later.table().to_pylist(), later.notes) == ([{"sheet": "x", "_sheet": None, "_line": 2}], [])
    assert "another table" in refusal([("b", ["1"]), (SHEET_FIELD, ["A"])], contract=first.contract).cause


def test_the_sheet_column_is_left_out_of_a_table_that_may_not_gain_it():
    cells, contract = [("a", ["1"]), (SHEET_FIELD, ["North"])], contract_of(a="1")
    assert load(cells, contract=contract).values("_sheet") == ["North"]
    assert load(cells, contract=contract, mode="strict").written[0].schema.names == ["a", "_line"]
    assert load(cells, contract=replace(contract, adopted=True)).written[0].schema.names == ["a", "_line"]


@pytest.mark.parametrize(
    "cells, column",
    [
        ({"order_id": [""]}, "OrderID"),
        ({"weight": ["1"]}, "OrderID"),
        ({"order_id": ["1"], "ship_town": ["Perth"]}, "Ship Town"),
        ({"order_id": ["1"], "weight": ["0.123456789"]}, "weight"),
        ({"order_id": ["1"], "serial": ["2147483648"]}, "serial"),
    ],
)
def test_an_adopted_tables_limits_make_bad_rows(cells, column):
    bad = refusal(cells, contract=ADOPTED)
    assert (bad.line, bad.column) == (2, column)


@pytest.mark.parametrize(
    "values",
    [
        ["\\u0000", "a\0"],
        pa.array([[{"k": "\\u0000"}], [{"k": "a\0"}]]),
        pa.array(['"\\\\u0000"', '"\\u0000"'], pa.json_()),
    ],
)
def test_nul_is_a_bad_row_where_the_target_cannot_hold_it(values):
    assert refusal({"v": values}, traits=Traits(holds_nul=False)).line == 3
    assert len(load({"v": values}).values()) == 2


def test_too_many_columns_for_the_target():
    assert "allows 1" in refusal({"a": ["1"], "b": ["1"]}, traits=Traits(max_columns=1)).cause


def test_fit_gives_what_conform_would():
    contract, cells = contract_of(a="1", b="1.50", c="x"), {"A": ["2", "NA"], "b": ["1,250", "3"]}
    loaded = load(cells, contract=contract)
    assert [fit(batch(cells), contract, terms())] == loaded.written
    assert fit_notes(list(cells), contract, terms()) == loaded.notes != []
    assert fit(batch(cells), contract, terms(mode="strict")) is None


@pytest.mark.parametrize(
    "cells",
    [
        {"a": ["x"]},
        {"a": ["1.5"]},
        {"a": ["1"], "new": [""]},
        {"b": ["1,250", "1,5"]},
        {"day": ["05/06/2031", "23/06/2031"]},
        {"blank": ["1"]},
    ],
)
def test_fit_leaves_every_decision_to_conform(cells):
    assert fit(batch(cells), contract_of(a="1", b="0.500", day="2031-03-04", blank=""), terms()) is None

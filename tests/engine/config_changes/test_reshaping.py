"""A change of `schema.rename` or of a declared type never splits a column."""

import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import forebay
from forebay.ledger.sql import SqlLedger
from forebay.schema.names import Names
from tests.targets.by_hand import sql_in


def run(user, schema="{}", status=0, *more):
    user.pipeline("table: t", f"schema: {schema}", *more)
    return user.call("run", status).output


def table(user):
    rows = forebay.query("SELECT * EXCLUDE (_file, _line, _load) FROM t ORDER BY _load, _line")
    return rows.to_pydict()


def by_hand(sql):
    with duckdb.connect("forebay.duckdb") as connection:
        connection.execute(sql)


def test_a_plan_tells_of_a_change_of_type_and_of_one_that_would_stop_the_pass(user):
    user.drop("1.csv", "id,code\n1,A\n")
    run(user)
    user.pipeline("table: t", "schema: {columns: {id: text}}")
    [note] = forebay.plan().notes
    assert '"id"' in note and "text" in note
    user.pipeline("table: t", "schema: {columns: {code: bigint}}")
    assert "The pass would stop." in user.call("plan", 1).output
    assert table(user) == {"id": [1], "code": ["A"]}


def test_a_rename_is_added_changed_and_removed(user):
    steps = {
        "{}": "full_name",
        "{rename: {Full Name: customer}}": "customer",
        "{rename: {full_name: client}}": "client",
        "{rename: {}}": "full_name",
    }
    for number, (schema, name) in enumerate(steps.items()):
        user.drop(f"{number}.csv", f"id,Full Name\n{number},n{number}\n")
        run(user, schema)
        assert table(user) == {"id": [*range(number + 1)], name: [f"n{n}" for n in range(number + 1)]}


def test_a_rename_from_the_first_load_on_is_removed(user):
    user.drop("a.csv", "id,full_name\n1,Ann\n")
    run(user, "{rename: {full_name: customer}}")
    user.drop("b.csv", "id,full_name\n2,Bo\n")
    run(user)
    assert table(user) == {"id": [1, 2], "full_name": ["Ann", "Bo"]}


@pytest.mark.parametrize("crash", [False, True])
def test_a_second_name_is_removed_and_the_column_keeps_its_own(user, monkeypatch, crash):
    user.drop("a.csv", "id,lat\n1,10\n")
    run(user)
    user.drop("b.csv", "id,latitude\n2,20\n")
    run(user, "{rename: {latitude: lat}}")
    if crash:
        with monkeypatch.context() as patch:
            patch.setattr(SqlLedger, "set_value", lambda *_: None)
            run(user)
    user.drop("c.csv", "id,latitude\n3,30\n")
    run(user)
    assert table(user) == {"id": [1, 2, 3], "lat": [10, 20, 30]}


@pytest.mark.parametrize(
    ("rename", "names"), [("{a: b, b: a}", ("b", "a")), ("{a: b, b: c}", ("b", "c"))], ids=["swap", "chain"]
)
def test_swaps_and_chains_are_made_once_even_if_the_ledger_is_lost(user, rename, names):
    user.drop("1.csv", "a,b\n1,x\n")
    run(user)
    user.drop("2.csv", "a,b\n2,y\n")
    run(user, f"{{rename: {rename}}}")
    lose_the_ledger()
    user.drop("3.csv", "a,b\n3,z\n")
    run(user, f"{{rename: {rename}}}")
    assert table(user) == dict(zip(names, ([1, 2, 3], ["x", "y", "z"]), strict=True))
    run(user)
    assert table(user) == {"a": [1, 2, 3], "b": ["x", "y", "z"]}


def lose_the_ledger():
    for file in Path(".forebay").glob("ledger.db*"):
        file.unlink()


def test_a_swap_that_is_added_as_the_ledger_is_lost_stops_the_pass(user):
    user.drop("1.csv", "a,b\nfirst a,first b\n")
    run(user)
    lose_the_ledger()
    user.drop("2.csv", "a,b\nsecond a,second b\n")
    assert "If the swap is new" in run(user, "{rename: {a: b, b: a}}", 2)
    assert table(user) == {"a": ["first a"], "b": ["first b"]}
    run(user)
    run(user, "{rename: {a: b, b: a}}")
    assert table(user) == {"b": ["first a", "second a"], "a": ["first b", "second b"]}


@pytest.mark.parametrize("remembered", [True, False], ids=["today", "as 0.1 wrote it"])
def test_a_swap_from_the_first_load_on_is_not_made_again(user, monkeypatch, remembered):
    user.drop("1.csv", "a,b\nfirst a,first b\n")
    with monkeypatch.context() as patch:
        if not remembered:
            patch.setattr(Names, "origin_of", lambda *_: {})
        run(user, "{rename: {a: b, b: a}}")
    lose_the_ledger()
    user.drop("2.csv", "a,b\nsecond a,second b\n")
    if not remembered:
        assert '`was: a` to column "b"' in " ".join(run(user, "{rename: {a: b, b: a}}", 2).split())
        edit = forebay.schema_show("t")
        edit["columns"] = {"b": {"type": "text", "was": "a"}, "a": {"type": "text", "was": "b"}}
        forebay.schema_apply(edit)
    run(user, "{rename: {a: b, b: a}}")
    assert table(user) == {"b": ["first a", "second a"], "a": ["first b", "second b"]}


def test_with_both_names_there_the_pass_gives_the_command(user):
    user.drop("a.csv", "id,day,name\n1,x,Ann\n")
    user.drop("b.csv", "id,day,customer\n2,x,Bo\n")
    run(user)
    user.drop("c.csv", "id,day,name\n3,x,Cy\n")
    said = run(user, "{rename: {name: customer}}", 2)
    assert table(user)["id"] == [1, 2]
    by_hand(sql_in(said))
    run(user, "{rename: {name: customer}}")
    assert table(user)["customer"] == ["Ann", "Bo", "Cy"]


def test_another_pipelines_column_is_no_clash(user):
    user.write("one/a.csv", "id,day,name\n1,x,Ann\n")
    user.write("two/a.csv", "id,day,name\n2,x,Bo\n")
    user.configure("""
        pipelines:
          one: {connections: [one], table: t}
          two: {connections: [two], table: t, schema: {rename: {name: customer}}}
        """)
    user.call("run")
    for file in Path(".forebay").glob("ledger.db*"):
        file.unlink()
    user.call("run")
    assert (table(user)["name"], table(user)["customer"]) == (["Ann", None], [None, "Bo"])


def test_declared_types_are_applied_with_a_rename(user):
    user.drop("a.csv", "fee,day\n1.50,05/06/2031\n")
    run(user)
    user.drop("b.csv", "fee,day\n2.25,07/06/2031\n")
    said = run(user, "{rename: {day: due}, columns: {day: date, fee: 'decimal(6,2)'}}", 0, "format: {day_first: true}")
    assert table(user) == {"fee": [Decimal("1.50"), Decimal("2.25")], "due": [date(2031, 6, 5), date(2031, 6, 7)]}
    assert forebay.schema_show("t")["columns"]["fee"]["type"] == "decimal(6,2)"
    assert '"due" changed from text to date' in said


def test_a_declared_name_means_the_column_that_gets_it(user):
    user.drop("a.csv", "id,order_no\nA1,7\n")
    run(user)
    user.drop("b.csv", "id,order_no\nB2,8\n")
    run(user, "{rename: {id: legacy_id, order_no: id}, columns: {id: 'decimal(5,1)'}}")
    assert table(user) == {"legacy_id": ["A1", "B2"], "id": [Decimal("7.0"), Decimal("8.0")]}


def test_declared_mappings_apply_to_the_stored_values(user):
    user.drop("a.csv", "cents,at,day\n1250,2031-01-04 10:00,04|03|2031\n")
    run(user)
    user.drop("b.csv", "cents,at,day\n99,2031-01-05 10:00,05|03|2031\n")
    cents = "cents: {type: 'decimal(20,2)', implied_decimals: 2}"
    at, day = "at: {type: timestamptz, timezone: Europe/Berlin}", "day: {type: date, format: '%d|%m|%Y'}"
    run(user, f"{{columns: {{{cents}, {at}, {day}}}}}")
    assert table(user) == {
        "cents": [Decimal("12.50"), Decimal("0.99")],
        "at": [datetime(2031, 1, day, 9, tzinfo=UTC) for day in (4, 5)],
        "day": [date(2031, 3, 4), date(2031, 3, 5)],
    }


def test_a_stored_value_that_would_not_survive_stops_the_pass(user):
    user.drop("a.csv", "id,qty\n1,2\n2,many\n")
    run(user)
    user.drop("b.csv", "id,qty\n3,4\n")
    for _ in range(2):
        assert 'a.csv, line 3, column "qty"' in run(user, "{columns: {qty: bigint}}", 2)
    assert table(user)["qty"] == ["2", "many"]
    user.call("undo a.csv")
    run(user, "{columns: {qty: bigint}}")
    assert table(user)["qty"] == [4]


@pytest.mark.parametrize("schema", ["{rename: {name: customer}}", "{columns: {id: bigint}}"])
def test_their_table_is_not_changed_for_a_setting(user, schema):
    by_hand("CREATE TABLE t (id integer, name text)")
    user.drop("a.csv", "id,name\n1,Ann\n")
    run(user)
    before = forebay.schema_show("t")
    assert "forebay schema apply" in run(user, schema, 2)
    assert forebay.schema_show("t") == before


def test_a_rename_may_lead_to_one_of_their_columns(user):
    by_hand("CREATE TABLE t (id integer, name text, customer text)")
    user.drop("a.csv", "id\n1\n")
    run(user)
    user.drop("b.csv", "id,name\n2,Bo\n")
    run(user, "{rename: {name: customer}}")
    assert table(user) == {"id": [1, 2], "name": [None, None], "customer": [None, "Bo"]}


def test_settings_that_stay_cost_no_pyarrow(user):
    user.drop("a.csv", "id,name\n1,Ann\n")
    run(user, "{rename: {name: customer}, columns: {id: text}}")
    code = "import sys, forebay; forebay.run(); print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"

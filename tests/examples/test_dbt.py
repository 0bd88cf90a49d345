"""Types the commands of docs/recipes/dbt.md in a copy of its example, with real dbt on DuckDB.

dbt is slow, so there is one test. A few more tables go along in it, which have every kind of key and rule.
"""

import json
import os
import subprocess
from pathlib import Path

import duckdb
import pytest

from tests.docs.pages import blocks
from tests.docs.reader import fits
from tests.examples.terminal import copy_example
from tests.examples.tools import tool_python

MORE_PIPELINES = """
  ruled:
    connections: [ruled]
    table: fin.ruled
    into: warehouse.duckdb
    schema:
      rename: {Sent: shipped}
      columns:
        Order: {required: true, unique: true}
        "no": {one_of: ["it's", "{{ 1 }}"]}
        sku: {pattern: '\\w[0-9]{2}'}
        ordered: {max: 2031-03-04}
      checks: {ships_later: Sent >= ordered}
  stock:
    connections: [stock]
    table: stock
    into: warehouse.duckdb
    expect: {schedule: "@hourly"}
    write: {mode: merge, key: [shop, item], history: true}
"""
RULED = "Order,no,sku,ordered,Sent\n1,it's,é12,2031-03-04 23:59:59,2031-03-05\n2,{{ 1 }},a12,,\n"
BREAK_BY_HAND = """
    insert into fin.ruled by name select * replace ('1' as "no", 'a123' as sku, date '2031-03-05' as ordered,
        date '2031-03-01' as shipped) from fin.ruled where "order" = 1;
    update fin.ruled set "order" = null where "order" = 2;
    insert into stock select * from stock limit 1;
    insert into stock_history select * from stock_history where _valid_to is null limit 1;
    update _forebay_receipts set committed_at = now() - interval 90 minute where pipeline = 'stock';
"""
BROKEN = {
    *(f"forebay_fin_ruled__{label}" for label in ("order_not_null", "order_unique_in_file", "no_one_of")),
    *(f"forebay_fin_ruled__{label}" for label in ("sku_pattern", "ordered_max", "check_ships_later")),
    "forebay_stock__key_unique",
    "forebay_stock_history__key_and_version_unique",
    "forebay_stock_history__one_current_version",
}


@pytest.fixture
def dbt(user):
    """Runs a command, and gives the status of each test, model or source."""
    quiet = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_VERSION_CHECK": "false"}
    command = [tool_python("dbt"), "-P", Path(__file__).with_name("dbt_process.py")]
    copy_example("dbt", user.folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | quiet, text=True, **pipes) as process:

        def call(arguments):
            print(arguments, file=process.stdin, flush=True)
            results = json.loads(process.stdout.readline())
            print(results)  # pytest shows dbt's messages if the test fails.
            return {name: status for name, (status, _) in results.items()}

        yield call


def type_in(user, dbt, script):
    """What each command gave, by the command."""
    given = {}
    for line in script.splitlines():
        program, _, arguments = line.partition(" ")
        arguments, _, file = arguments.partition(" > ")
        if program == "dbt":
            given[line] = dbt(arguments)
        elif program == "forebay":
            given[line] = user.call(arguments).stdout
        else:
            given[line] = subprocess.check_output(["sh", "-c", f"{program} {arguments}"])
        if file:
            user.write(file, given[line])
    return given


def test_the_recipe_works_and_dbt_finds_just_the_rows_that_break_a_key_or_a_rule(user, dbt):
    first, second = (block.text for block in blocks("sh", pages=["docs/recipes/dbt.md"]))
    [shown] = blocks("text", pages=["docs/recipes/dbt.md"])
    user.write("forebay.yaml", (user.folder / "forebay.yaml").read_text() + MORE_PIPELINES)
    user.write("ruled/a.csv", RULED)
    user.write("ruled/b.csv", RULED.replace("a12", "b34"))  # `unique` holds only within a file.
    user.write("stock/stock_1.csv", "shop,item,qty\na|b,c,1\na,b|c,2\n")
    user.write("stock/stock_2.csv", "shop,item,qty\na,b|c,3\n")

    *first, freshness = first.splitlines()
    built = type_in(user, dbt, "\n".join(first))["dbt build"]
    assert built.keys() > BROKEN and set(built.values()) == {"pass", "success"}
    assert user.rows("select sum(amount) from analytics.revenue") == [(68.5,)]

    with duckdb.connect(user.folder / "warehouse.duckdb") as database:
        database.execute(BREAK_BY_HAND)
        # The model keeps the earlier price only if it does not build this row again.
        database.execute("update sales set price = 99 where id = 1")
    assert type_in(user, dbt, freshness)[freshness] == {"sales": "pass", "stock": "warn", "stock_history": "warn"}

    given = type_in(user, dbt, second)
    assert fits([*given.values()][-1], shown.text)
    failed = {name: status for name, status in given["dbt build"].items() if status not in ("pass", "success")}
    assert failed == dict.fromkeys(BROKEN, "fail")

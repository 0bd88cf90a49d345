import json
import signal
import subprocess
import sys
import time
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

import forebay
from tests.formats.workbooks import xlsx


def test_load_tells_what_it_did(user):
    user.drop("orders_1.csv", "id,qty\n1,5\n2,6\n")
    user.drop("orders_1 (1).csv", "id,qty\n1,5\n2,6\n")
    user.drop("orders_3.csv", "id,qty\n3,twelve\n")
    result = user.call("load inbox", 1)
    assert result.stdout.startswith("Loaded 2 rows from 1 file and skipped 1 duplicate in ")
    assert 'orders_3.csv, line 2, column "qty": "twelve"' in result.stdout
    assert result.stderr == ""
    again = user.call("load inbox").stdout
    assert "Nothing new: 2 files as before." in again and "Still unresolved" in again


def test_a_file_that_feeds_two_tables_counts_once(user):
    book = xlsx(Orders=[["id", "qty"], [1, 5], [2, 6]], Towns=[["town", "size"], ["Ayr", 3], ["Ely", 4]])
    user.drop("shop.xlsx", book)
    assert user.call("load inbox").stdout.startswith("Loaded 4 rows from 1 file in ")
    user.drop("more.xlsx", book)
    report = user.json("load inbox")
    assert (report["files"], [table["files"] for table in report["tables"]]) == (1, [1, 1])


def test_load_as_json(user):
    user.drop("a.csv", "n\n1\n")
    user.drop("b.csv.gz", b"\x1f\x8b\x08cut")
    report = user.json("load inbox", 1)
    assert (report["ok"], report["files"], report["rows"], report["tables"][0]["table"]) == (False, 1, 1, "a")
    assert [(file["path"], file["status"]) for file in report["attention"]] == [("b.csv.gz", "quarantined")]


def test_flags_become_settings(user):
    user.drop("east_20310304.txt", "title\n05/06/2031\t1,5\t7\t-\nbad\n")
    user.call(
        r"load inbox --regex '(?<site>[a-z]+)_.*' --table 'sales_${site}' --group-column site --date yyyyMMdd"
        r" --delimiter '\t' --no-header --skip-rows 1 --day-first --decimal , --null - --max-bad-rows 1"
        " --rename column_1=day --column column_3=text --schema-mode strict --move-to done --into w.duckdb"
    )
    assert user.rows("SELECT day, column_2::text, column_3, column_4, site, _date FROM sales_east") == [
        (date(2031, 6, 5), "1.5", "7", None, "east", date(2031, 3, 4))
    ]
    assert (user.folder / "inbox/done/east_20310304.txt").exists() and (user.folder / "w.duckdb").exists()


def test_copying_only(user):
    user.drop("a.bin", b"\0\1")
    assert user.call("load inbox --copy-to out").stdout.startswith("Copied 1 file")
    assert (user.folder / "out/a.bin").read_bytes() == b"\0\1"
    assert "Files: 1 copied" in user.call("status").stdout
    assert "Add `into`" in user.call("query 'SELECT 1'", 2).stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("load a.csv b.csv", "a quoted --pattern"),
        ("load inbox --column zip", "NAME=TYPE"),
        ("load inbox --move-to done --after-load delete", "not both"),
        ("run q", "There are: p."),
        ("run --from today", "no `date` rule"),
        ("watch --metrics 99999", "HOST:PORT"),
        ("ui --port 99999", "--port"),
    ],
)
def test_a_wrong_call(user, line, words):
    user.pipeline()
    result = user.call(line, 2)
    assert words in result.stderr and result.stdout == ""


def test_a_source_that_is_gone_is_status_1(user):
    user.configure("pipelines: {p: {connections: gone, attempts: 1}}")
    assert "gone" in user.call("run", 1).stdout
    assert user.json("plan", 1) == []
    assert not user.json("status --check", 1)[0]["ok"]


def test_plan_is_in_order_and_changes_nothing(user):
    user.pipeline("done_marker: ${name}.done")
    for name in ("b.csv", "b.csv.done", "a.csv", "a.csv.done", "c.csv"):
        user.drop(name, f"n\n{ord(name[0])}\n")
    before = user.snapshot()
    planned = user.json("plan")
    assert [(file["path"], file["action"]) for file in planned] == [
        *(("b.csv", "fetch"), ("a.csv", "fetch"), ("c.csv", "wait"))
    ]
    assert {"pipeline", "connection", "table", "status", "rows", "rejected", "reason"} < planned[0].keys()
    assert [line.split()[0] for line in user.call("plan").stdout.splitlines()] == ["would", "load", "load", "wait"]
    assert user.snapshot() == before
    user.call("run")
    (user.folder / "inbox/c.csv").unlink()
    assert user.call("plan").stdout == "Nothing to do.\n"
    user.drop("a.csv", "n\n97\n")
    assert user.call("plan").stdout.splitlines()[1].startswith("check")


def test_a_window_and_reloading_it(user):
    user.pipeline("date: {pattern: yyyyMMdd}")
    for day in (3, 4, 5):
        user.drop(f"a_2031030{day}.csv", f"n\n{day}\n")
    assert user.json("run --from 2031-03-04")["rows"] == 2
    assert "No new or changed file has a date from 2031-04-01 in" in user.call("run --from 2031-04-01").stdout
    user.drop("a_20310304.csv", "n\n40\n")
    assert "needs a window" in user.call("run --reload", 2).stderr
    assert "not a date" in user.call("run --to soon", 2).stderr
    assert user.json("run --from 2031-03-04 --to 2031-03-04 --reload")["rows"] == 1
    assert user.rows("SELECT n FROM a ORDER BY _date") == [(40,), (5,)]


def test_today_is_in_the_configs_zone(user):
    zones = ("Pacific/Kiritimati", "Pacific/Pago_Pago")  # 25 hours apart, so never on the same day
    for zone in zones:
        user.configure(f"timezone: {zone}\npipelines: {{p: {{connections: inbox, date: {{}}}}}}")
        today = datetime.now(ZoneInfo(zone)).date()
        for day in range(-2, 3):
            user.drop(f"a_{date.fromordinal(today.toordinal() + day):%Y%m%d}.csv", "n\n1\n")
        (file,) = user.json("plan --from today --to today")
        assert file["date"] in (str(today), str(datetime.now(ZoneInfo(zone)).date()))


@pytest.mark.parametrize(
    ("arguments", "stop"),
    [("watch --json", signal.SIGTERM), ("load inbox --watch --debounce 0 --json", signal.SIGINT)],
)
def test_watching_until_a_signal(user, arguments, stop):
    user.pipeline("debounce: 0")
    user.drop("a.csv", "n\n1\n")
    command = [sys.executable, "-m", "forebay", *arguments.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + 120
            while not any(forebay.files(status="loaded")):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            process.send_signal(stop)
            output, log = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, output) == (0, "")
    assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}

"""`control.manifest`: the files that a manifest lists wait for each other, and load all or none."""

import hashlib
import io
import itertools
import zipfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import forebay
from forebay.engine.loader import planner, read_ahead
from tests.engine.stand_ins import Crash
from tests.site import BAD, csv, until

MANIFEST = {"pattern": "manifest*.csv", "rows": "rows", "sums": {"id": "total"}}
ORDERS = list(itertools.permutations(["a.csv", "b.csv", "manifest.csv"]))


@pytest.fixture
def site(site):
    return site.configure(control={"manifest": MANIFEST})


@pytest.fixture
def small_batches(monkeypatch):
    """Each file is read alone, and would be committed alone."""
    monkeypatch.setattr(read_ahead, "JOB_FILES", 1)
    monkeypatch.setattr(planner, "BATCH_FILES", 1)


def listing(**files):
    return "file,rows,total\n" + "".join(f"{name}.csv,{len(ids)},{sum(ids)}\n" for name, ids in files.items())


def send(site, manifest="manifest.csv", **files):
    for name, ids in files.items():
        site.drop(f"{name}.csv", csv(*ids))
    site.drop(manifest, listing(**files))


def archive(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("order", ORDERS)
def test_files_wait_for_each_other_in_any_order(site, warehouse, steps, small_batches, order):
    content = {"a.csv": csv(1, 2), "b.csv": csv(3), "manifest.csv": listing(a=[1, 2], b=[3])}
    for name in order:
        assert not warehouse
        site.drop(name, content[name])
        assert site.run().ok
    assert sorted(warehouse.ids()) == [1, 2, 3] and site.statuses() == {"a.csv": "loaded", "b.csv": "loaded"}
    ((commit,),) = steps.made("commit")
    assert len({receipt.detail["set"] for receipt in commit.receipts}) == 1
    assert site.why("a.csv").file.detail["checked"] == ["manifest.csv lists it with 2 rows, a total of 3 for id."]
    fetched = len(steps.made("copy"))
    assert site.run().unchanged == 2 and len(steps.made("copy")) == fetched


@pytest.mark.parametrize("after_load", ["keep", "delete"])
@pytest.mark.parametrize("fault", [BAD, csv(2, 9), csv(2)], ids=["bad row", "sum", "count"])
def test_one_bad_file_stops_its_set_until_it_is_corrected(site, warehouse, steps, small_batches, fault, after_load):
    site.configure(after_load=after_load)
    send(site, a=[1], b=[2, 3], c=[4])
    site.drop("b.csv", fault)
    send(site, "manifest_2.csv", d=[5])
    assert not site.run().ok and warehouse.ids() == [5]
    assert site.statuses() == {"a.csv": "waiting", "b.csv": "quarantined", "c.csv": "waiting", "d.csv": "loaded"}
    fetched = len(steps.made("copy"))
    site.run()
    assert len(steps.made("copy")) == fetched and "b.csv, which is quarantined" in site.reason("a.csv")
    site.retry("a.csv")
    assert warehouse.ids() == [5]
    site.drop("b.csv", csv(2, 3))
    assert site.run().ok and sorted(warehouse.ids()) == [1, 2, 3, 4, 5] and site.status().ok
    assert len(site.listing()) == (0 if after_load == "delete" else 6)


@pytest.mark.parametrize("name", ["manifest.csv", "manifest_corrected.csv"])
def test_a_corrected_manifest(site, warehouse, name):
    site.configure(after_load={"move_to": "done"})
    send(site, a=[1], b=[2])
    site.drop("manifest.csv", listing(a=[1], b=[2, 3]))
    site.run()
    assert "manifest.csv states 2 rows, but the file has 1." in site.reason("b.csv")
    site.drop(name, listing(a=[1], b=[2]))
    assert site.run().ok and warehouse.ids() == [1, 2]
    assert site.statuses() == {"a.csv": "loaded", "b.csv": "loaded"}
    assert all(path.startswith("done/") for path in site.listing())


@pytest.mark.parametrize("on_change", ["replace", "append"])
@pytest.mark.parametrize("order", ORDERS)
def test_the_next_set_under_the_same_names(site, warehouse, on_change, order):
    site.configure(on_change=on_change)
    send(site, a=[1], b=[2])
    site.run()
    content = {"a.csv": csv(3), "b.csv": csv(4), "manifest.csv": listing(a=[3], b=[4])}
    for name in order:
        assert warehouse.ids() == [1, 2]
        site.drop(name, content[name])
        assert site.run().ok
    assert sorted(warehouse.ids()) == ([3, 4] if on_change == "replace" else [1, 2, 3, 4])
    assert site.statuses() == {"a.csv": "loaded", "b.csv": "loaded"}


def test_a_correction_brings_the_whole_set_under_its_manifest(site, warehouse):
    send(site, a=[1], b=[2])
    site.run()
    site.drop("b.csv", csv(3))
    site.drop("manifest.csv", listing(a=[1], b=[3]))
    site.run()
    assert site.statuses()["b.csv"] == "held" and warehouse.ids() == [1, 2]
    assert site.retry("b.csv").ok and sorted(warehouse.ids()) == [1, 3]
    assert len({state.detail["set"] for state in site.files()}) == 1


def test_a_file_that_changes_the_table_is_forgotten_with_its_set(site, warehouse):
    site.drop("a.csv", "id,extra\n1,x\n")
    site.drop("b.csv", csv(9))
    site.drop("manifest_1.csv", listing(a=[1], b=[2]))
    send(site, "manifest_2.csv", c=[3])
    site.run()
    assert [column.name for column in warehouse["t"].contract.columns] == ["id", "note"]


def test_equal_files_of_one_manifest_are_both_loaded(site, warehouse):
    send(site, north=[1], south=[1], empty=[])
    assert site.run().ok and warehouse.ids() == [1, 1] and set(site.statuses().values()) == {"loaded"}


@pytest.mark.parametrize("after_load", ["keep", "delete", {"move_to": "done"}])
@pytest.mark.parametrize("load", [None, 1])
def test_undo_and_retry_take_the_whole_set(site, warehouse, after_load, load):
    site.configure(table="${stem}", after_load=after_load)
    send(site, "manifest_1.csv", a=[1], b=[2])
    send(site, "manifest_2.csv", c=[3])
    site.run()
    assert "b.csv" in site.undo("a.csv", load=load).notes[0].text
    site.run()
    assert [warehouse.ids(table) for table in "abc"] == [[], [], [3]]
    assert site.retry("b.csv").ok
    assert [warehouse.ids(table) for table in "abc"] == [[1], [2], [3]]
    site.undo("b.csv")
    assert warehouse.ids("a") == []


def test_retry_leaves_another_set_undone_after_the_ledger_is_lost(site, warehouse):
    send(site, "manifest_1.csv", a=[1], b=[2])
    send(site, "manifest_2.csv", c=[3])
    site.run()
    site.undo("a.csv")
    site.lose_ledger()
    assert site.retry("c.csv").ok
    site.run()
    assert warehouse.ids() == [3]


@pytest.mark.parametrize("table, after_load", [("t", "keep"), ("${stem}", "delete")])
def test_a_crash_at_every_step(site, warehouse, steps, table, after_load):
    site.configure(table=table, after_load=after_load)
    steps_that_matter = ["before commit", "after commit", "after record", "before delete"]
    for step in steps_that_matter:
        for skip in itertools.count():
            site.lose_ledger()
            warehouse.clear()
            send(site, a=[1], b=[2])
            steps.at(step, Crash(), skip=skip)
            survived = steps.survives(site.run)
            steps.mend()
            assert table != "t" or warehouse.ids() in ([], [1, 2])
            assert site.run().ok
            assert sorted(id for name in warehouse for id in warehouse.ids(name)) == [1, 2]
            assert site.statuses() == {"a.csv": "loaded", "b.csv": "loaded"}
            assert len(site.listing()) == (0 if after_load == "delete" else 3)
            if survived:
                break


def test_a_table_that_is_down_gets_its_part_later(site, warehouse, steps):
    site.configure(table="${stem}", after_load="delete")
    send(site, a=[1], b=[2])
    steps.always("before commit", forebay.Transient("Down."), when=lambda commit: commit.table == "b")
    assert not site.run().ok
    steps.mend()
    assert site.run().ok and (warehouse.ids("a"), warehouse.ids("b"), site.listing()) == ([1], [2], [])


def test_a_row_that_the_table_refuses_stops_its_set_alone(site, warehouse, steps):
    send(site, "manifest_0.csv", z=[0])
    site.run()
    send(site, "manifest_1.csv", a=[1], b=[2], c=[3])
    send(site, "manifest_2.csv", d=[4])
    refusal = forebay.BadFile("A check failed.")
    steps.always("before commit", refusal, when=lambda commit: "c.csv" in [r.path for r in commit.receipts])
    site.run()
    assert warehouse.ids() == [0, 4]


def test_a_file_that_cannot_be_fetched_stops_its_set_for_one_pass(site, warehouse, steps):
    send(site, a=[1], b=[2])
    steps.always("before copy", OSError("Refused."), when=lambda entry, *_: "b.csv" in str(entry))
    site.run()
    assert site.statuses() == {"a.csv": "waiting", "b.csv": "failed"}
    steps.mend()
    assert site.run().ok and warehouse.ids() == [1, 2]


def test_a_table_that_was_lost_gets_the_set_again(site, warehouse):
    site.configure(after_load={"move_to": "done"})
    send(site, a=[1], b=[2])
    site.run()
    warehouse.clear()
    assert site.run().ok and warehouse.ids() == [1, 2]


def test_watch_loads_a_set_for_several_tables_together(site, warehouse):
    site.configure(table="${stem}", poll_interval=0.02, debounce=0, after_load="delete")
    with site.watching():
        site.drop("a.csv", csv(1))
        site.drop("b.csv", csv(9))
        site.drop("manifest.csv", listing(a=[1], b=[2]))
        until(lambda: site.statuses() == {"a.csv": "waiting", "b.csv": "quarantined"})
        assert not warehouse
        site.drop("b.csv", csv(2))
        until(lambda: not site.listing())
    assert (warehouse.ids("a"), warehouse.ids("b")) == ([1], [2])


def test_a_manifest_has_a_status_only_while_nothing_else_can_tell(site, warehouse, clock):
    site.drop("manifest_1.csv", listing(a=[1]))
    site.drop("manifest_2.csv", "name,rows\nb.csv,1\n")
    site.drop("b.csv", csv(2))
    assert not site.run().ok
    assert site.statuses() == {"manifest_1.csv": "waiting", "manifest_2.csv": "failed", "b.csv": "waiting"}
    assert site.reason("b.csv") == "No manifest lists it yet, unless it is manifest_2.csv, which cannot be read."
    site.drop("manifest_2.csv", listing(b=[2]))
    site.run()
    clock(7200)
    (problem,) = site.status().problems
    assert problem.message == "manifest_1.csv has waited for 2 hours. It lists a.csv, which has not arrived."
    forebay.dismiss("manifest_1.csv", config=site.folder, reason="It was cancelled.")
    site.run()
    assert site.status().ok and site.statuses() == {"manifest_1.csv": "ignored", "b.csv": "loaded"}


def test_a_listed_file_that_is_no_data_has_only_to_arrive(site, warehouse):
    site.configure(pattern="*.csv")
    site.drop("a.csv", csv(1))
    site.drop("manifest.csv", listing(a=[1]) + "letter.pdf,,\nmanifest.csv,,\n")
    site.run()
    assert "letter.pdf, which has not arrived" in site.reason("a.csv")
    site.drop("letter.pdf", "%PDF")
    site.run()
    assert warehouse.ids() == [1]


def test_totals_count_what_was_sent_in_any_format(site):
    manifest = MANIFEST | {"sums": {"Net Amount": "total", "cents": "total"}, "checksum": "md5", "size": "bytes"}
    cents = {"type": "decimal(9,2)", "implied_decimals": 2}
    site.configure(
        control={"manifest": manifest}, table="${stem}", schema={"columns": {"cents": cents}, "max_bad_rows": 1}
    )
    pq.write_table(pa.table({"net_amount": [0.1, 0.2, 1e-7, None]}), parquet := io.BytesIO())
    files = {
        "a.parquet": (parquet.getvalue(), 4, "0.3000001"),
        "b.csv": (b"id;NET AMOUNT\n1;1.234,50\n2;0,25\n3;1,00;too many\n", 3, "1235.75"),
        "c.jsonl": (b'{"cents": "0001050"}\n{"cents": "25"}\n', 2, "10,75"),
    }
    lines = ["file;rows;total;md5;bytes"]
    for name, (content, rows, total) in files.items():
        site.drop(name, content)
        lines.append(f"{name};{rows};{total};{hashlib.md5(content).hexdigest().upper()};{len(content)}")
    site.drop("manifest.csv", "\n".join(lines))
    site.run()
    assert {state.path: state.reason for state in site.files() if state.status != "loaded"} == {}
    assert site.files()[1].rejected == 1


@pytest.mark.parametrize(
    "members, message",
    [
        ({"manifest.csv": listing(a=[1], b=[3])}, 'drop.zip/b.csv, column "id": manifest.csv states a total of 3'),
        ({"manifest.csv": listing(a=[1], b=[2], c=[3])}, "lists c.csv, which the archive does not hold"),
        ({"manifest.csv": listing(a=[1])}, "holds b.csv, which its manifest does not list"),
        ({"manifest.csv": "name\na.csv\n"}, 'drop.zip/manifest.csv: The manifest has no column "file"'),
        ({}, "It holds no manifest"),
    ],
)
def test_an_archive_that_does_not_meet_its_manifest(site, warehouse, members, message):
    site.drop("drop.zip", archive({"a.csv": csv(1), "b.csv": csv(2), **members}))
    site.run()
    assert site.statuses() == {"drop.zip": "quarantined"} and message in site.reason("drop.zip") and not warehouse


def test_an_archives_manifest_is_read_whatever_members_says(site, warehouse):
    site.configure(members="a*.csv", table=None)
    members = {"x/a.csv": csv(1), "x/b.csv": csv(2), "x/manifest.csv": listing(a=[1], b=[2])}
    site.drop("drop.zip", archive(members))
    assert site.run().ok and [id for table in warehouse for id in warehouse.ids(table)] == [1]
    assert site.why("drop.zip").file.detail["checked"] == [
        "x/manifest.csv lists x/a.csv with 1 row, a total of 1 for id."
    ]


def test_archives_that_a_manifest_beside_them_lists(site, warehouse):
    for day in (1, 2):
        site.drop(f"drop_{day}.zip", archive({"a.csv": csv(day), "b.csv": csv(10)}))
        site.run()
        assert site.statuses()[f"drop_{day}.zip"] == ("quarantined" if day == 1 else "waiting")
        site.drop(f"manifest_{day}.csv", f"file,rows,total\ndrop_{day}.zip,2,{10 + day}\n")
        assert site.run().ok
    assert warehouse.ids() == [1, 10, 2, 10]


def test_two_pipelines_share_a_manifest(site, warehouse):
    site.configure(pattern="a*", after_load="delete")
    site.configure({"pipelines": {"feed": site.pipeline, "other": site.pipeline | {"pattern": "b*", "table": "u"}}})
    send(site, a=[1], b=[2])
    assert site.run().ok and site.run().ok
    assert (warehouse.ids(), warehouse.ids("u"), site.statuses()) == ([1], [2], {"a.csv": "loaded", "b.csv": "loaded"})


def test_a_protected_pipeline_tells_no_total(site):
    site.configure(schema={"mask": {"id": "redact"}})
    send(site, "manifest_1.csv", a=[41112222])
    site.drop("b.csv", csv(41113333))
    site.drop("manifest_2.csv", listing(b=[41114444]))
    site.run()
    assert site.statuses() == {"a.csv": "loaded", "b.csv": "quarantined"}
    assert "4111" not in site.reason("b.csv") + str(site.why("a.csv").file.detail["checked"])


@pytest.mark.parametrize("after_load, resent", [("keep", False), ("delete", True)])
def test_an_unchanged_file_is_part_of_the_next_snapshot(duck, after_load, resent):
    duck.configure(control={"manifest": MANIFEST}, write={"mode": "snapshot", "key": ["id"]}, after_load=after_load)
    send(duck, a=[1], b=[2])
    assert duck.run().ok and sorted(duck.ids()) == [1, 2]
    if resent:
        duck.drop("a.csv", csv(1))
    duck.drop("b.csv", csv(3))
    duck.drop("manifest.csv", listing(a=[1], b=[3]))
    assert duck.run().ok and sorted(duck.ids()) == [1, 3]
    assert duck.run().ok and sorted(duck.ids()) == [1, 3]


def test_a_snapshot_that_shrinks_too_much_holds_its_set(duck):
    duck.configure(control={"manifest": MANIFEST}, write={"mode": "snapshot", "key": ["id"]})
    send(duck, "manifest_20310304.csv", a_20310304=range(20), b_20310304=range(20, 40))
    duck.run()
    send(duck, "manifest_20310305.csv", a_20310305=[1], b_20310305=[2])
    assert not duck.run().ok and len(duck.ids()) == 40
    assert duck.retry("a_20310305.csv").ok and sorted(duck.ids()) == [1, 2]


@pytest.mark.parametrize("total, stays", [(2, True), (3, False)], ids=["same manifest", "corrected manifest"])
def test_a_correction_of_one_file_keeps_its_snapshot_whole(duck, total, stays):
    duck.configure(control={"manifest": MANIFEST}, write={"mode": "snapshot", "key": ["id"]}, on_change="replace")
    send(duck, "manifest_20310304.csv", a_20310304=[1], b_20310304=[2])
    duck.run()
    duck.drop("b_20310304.csv", f"id,note\n{total},mended\n")
    if not stays:
        duck.drop("manifest_20310304.csv", listing(a_20310304=[1], b_20310304=[total]))
    assert duck.run().ok and sorted(duck.rows("id, note")) == [(1, "n1"), (total, "mended")]


@pytest.mark.parametrize("static", ["rates", "rates_20310101"])
def test_a_file_that_every_snapshot_lists(duck, static):
    duck.configure(control={"manifest": MANIFEST}, write={"mode": "snapshot", "key": ["id"]}, on_change="replace")
    duck.drop(f"{static}.csv", csv(9))
    for name, id in [("a_20310304", 1), ("a_20310305", 2), ("a_20310305", 3)]:  # The last is a correction.
        duck.drop(f"{name}.csv", csv(id))
        duck.drop("manifest.csv", listing(**{static: [9], name: [id]}))
        assert duck.run().ok and sorted(duck.ids()) == [id, 9]


def test_a_row_that_one_table_refuses_keeps_the_set_out_of_the_others(duck):
    with duckdb.connect(duck.folder / "forebay.duckdb") as database:
        database.execute("CREATE TABLE b (id BIGINT CHECK (id < 5), note TEXT)")
    duck.configure(control={"manifest": MANIFEST}, table="${stem}")
    send(duck, a=[1], b=[7])
    assert not duck.run().ok and duck.ids("a") == []
    duck.drop("b.csv", csv(2))
    duck.drop("manifest.csv", listing(a=[1], b=[2]))
    assert duck.run().ok and (duck.ids("a"), duck.ids("b")) == ([1], [2])

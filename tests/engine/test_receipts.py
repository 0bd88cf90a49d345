"""The target is the authority, and the ledger catches up from it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import forebay
from tests.engine.stand_ins import remote
from tests.site import BAD, PATIENCE, Site, csv


def test_a_deleted_ledger_is_rebuilt_without_reading_a_loaded_file(site, steps):
    for path, content in {"a.csv": csv(1), "copy.csv": csv(1), "undone.csv": csv(2), "bad.csv": BAD}.items():
        site.drop(path, content)
    site.run()
    site.undo("undone.csv")
    before = [(state.path, state.status, state.rows, state.reason) for state in site.files()]
    site.lose_ledger()
    assert [state.path for state in site.plan().files] == ["bad.csv"]
    assert not (site.folder / ".forebay").exists()
    steps.calls.clear()
    site.run()
    assert [(state.path, state.status, state.rows, state.reason) for state in site.files()] == before
    assert (steps.made("copy"), steps.made("commit")) == ([("bad.csv",)], [])


def test_a_dropped_table_gets_all_but_what_was_undone(duck):
    for id in (1, 2, 3):
        duck.drop(f"{id}.csv", csv(id))
    duck.drop("empty.csv", "")
    duck.run()
    duck.undo("2.csv")
    with duckdb.connect(duck.folder / "forebay.duckdb") as database:
        database.execute("DROP TABLE t")
    assert [state.path for state in duck.plan().files] == ["1.csv", "3.csv"]
    assert 'The table "t" is gone' in duck.run().notes[0].text
    assert (duck.ids(), duck.statuses()["2.csv"]) == ([1, 3], "undone")


@pytest.mark.parametrize("moved_on", [0, 1, 2])
def test_a_restored_table_gets_what_it_lacks(site, warehouse, tmp_path_factory, moved_on):
    site.drop("1.csv", csv(1))
    site.run()
    backup = dict(warehouse)
    site.drop("2.csv", csv(2))
    site.run()
    warehouse.update(backup)
    other = Site(tmp_path_factory.mktemp("other")).configure(into="memory://", connections=["elsewhere"])
    for id in range(moved_on):
        other.drop(f"other{id}.csv", csv(10 + id), into="elsewhere")
        other.run()
    report = site.run()
    assert ("has gone back to an earlier state" in report.notes[0].text, report.files) == (True, 1)
    assert warehouse.ids() == [1, *range(10, 10 + moved_on), 2]


def test_a_plan_tells_of_moved_files_that_a_restored_table_lacks(site, warehouse):
    site.configure(after_load={"move_to": "done"}).drop("1.csv", csv(1))
    site.run()
    backup = dict(warehouse)
    site.drop("2.csv", csv(2))
    site.run()
    assert site.plan().notes == []
    warehouse.update(backup)
    assert "The target lacks 1 file" in site.plan().notes[0]


def test_rows_that_cannot_be_brought_back_need_a_person(site, warehouse):
    site.configure(after_load="delete").drop("a.csv", csv(1))
    site.run()
    warehouse.clear()
    assert [(state.path, state.status) for state in site.run().attention] == [("a.csv", "failed")]
    assert "Deliver it again, or run: forebay dismiss --reason REASON a.csv" in site.reason("a.csv")
    assert site.events("a.csv") == ["loaded", "failed"]
    site.undo("a.csv")
    assert site.status().ok


def test_a_new_target_gets_every_file_and_the_old_one_only_what_it_lacks(duck):
    for id, into in enumerate(["one.duckdb", "two.duckdb", "one.duckdb"]):
        duck.configure(into=into).drop(f"{id}.csv", csv(id))
        duck.run()
        assert duck.ids() == list(range(id + 1))


def test_someone_elses_table_is_adopted(duck):
    with duckdb.connect(duck.folder / "forebay.duckdb") as database:
        database.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT); INSERT INTO t VALUES (2, 'theirs')")
    for id in (1, 2, 3):
        duck.drop(f"{id}.csv", csv(id))
    assert [state.path for state in duck.run().attention] == ["2.csv"]
    duck.undo("1.csv")
    assert duck.query("SELECT id, note FROM t ORDER BY id") == [(2, "theirs"), (3, "n3")]


def test_a_lost_reply_means_reading_the_head(site, steps, warehouse):
    site.configure(attempts=1, after_load="delete").drop("a.csv", "Sales report\n\n" + csv(1, 2))
    steps.at("after commit", forebay.Transient("Timed out."))
    report = site.run()
    assert (report.ok, report.files, report.unchanged, len(report.notes)) == (True, 1, 0, 1)
    assert (warehouse.ids(), len(steps.made("commit")), site.listing()) == ([1, 2], 1, [])


def test_a_reply_that_is_lost_in_an_outage_is_found_by_the_next_pass(site, steps, warehouse):
    site.configure(after_load="delete", duplicate_window=0).drop("a.csv", csv(1))
    down = forebay.Transient("The target is down.")
    steps.at("after commit", lambda: steps.always(None, down, when=lambda *arguments: not arguments))
    steps.at("after commit", down)
    assert (site.run().ok, site.statuses(), site.listing()) == (False, {"a.csv": "failed"}, ["a.csv"])
    steps.mend()
    assert (site.run().ok, site.statuses(), warehouse.ids()) == (True, {"a.csv": "loaded"}, [1])


def test_a_commit_that_lands_late_is_not_made_twice(site, steps, warehouse):
    site.configure(duplicate_window=0).drop("a.csv", csv(1))
    target = forebay.targets.get("memory")({}, {})
    steps.at("before commit", forebay.Transient("Timed out."))
    steps.at("before commit", lambda: target.commit(*steps.made("commit")[0]))
    report = site.run()
    assert (report.ok, report.rows, warehouse.ids()) == (True, 1, [1])


@pytest.fixture
def rival(site, tmp_path_factory):
    """The same pipeline on another machine, with a ledger of its own, so that no lease keeps the two apart."""
    site.configure(connections=[remote(str(site.inbox))], on_change="replace", duplicate_window=0)
    return Site(tmp_path_factory.mktemp("rival")).configure(**site.pipeline)


def test_the_loser_of_a_race_commits_only_what_is_left(site, rival, steps, warehouse):
    site.drop("a.csv", csv(1))
    site.drop("b.csv", csv(2))
    steps.at("before commit", rival.configure(pattern="a.csv").run)
    report = site.run()
    assert (report.ok, report.files, warehouse.ids()) == (True, 1, [1, 2])
    assert set(site.statuses().values()) == {"loaded"}


def test_a_stale_writer_does_not_overwrite_a_newer_version(site, rival, steps, warehouse):
    site.drop("a.csv", csv(1))
    steps.at("before commit", lambda: (site.drop("a.csv", csv(2)), rival.run()))
    assert site.run().ok
    assert (warehouse.ids(), site.run().files, site.statuses()) == ([2], 0, {"a.csv": "loaded"})


def test_the_loser_reads_its_files_again_under_the_winners_contract(site, rival, steps, warehouse):
    site.configure(pattern="a.csv").drop("a.csv", csv(1))
    site.drop("b.csv", csv("007"))
    steps.at("before commit", rival.configure(pattern="b.csv").run)
    assert (site.run().ok, warehouse.ids()) == (True, ["007", "1"])


def test_a_loss_that_two_passes_find_is_acted_on_once(site, steps, warehouse):
    site.configure(duplicate_window=0).drop("a.csv", csv(1))
    site.run()
    warehouse.clear()
    steps.at("after heads", site.run)
    site.run()
    assert (warehouse.ids(), len(steps.made("forget_table"))) == ([1], 1)


def test_a_pass_waits_for_a_table_that_another_is_loading(site, steps, warehouse, caplog):
    site.configure(duplicate_window=0).drop("a.csv", csv(1))
    asked_again, second = threading.Event(), []
    steps.at("after claim", asked_again.set, skip=2, when=lambda names, *_: any("table" in name for name in names))
    with ThreadPoolExecutor(1) as pool:
        steps.at("before commit", lambda: (second.append(pool.submit(site.run)), asked_again.wait(PATIENCE)))
        assert (site.run().files, second[0].result().files) == (1, 0)
    assert (warehouse.ids(), len(steps.made("copy"))) == ([1], 1)
    assert 'is loading "t". Waiting for it.' in caplog.text


def test_a_file_that_one_process_queues_as_another_takes_it_is_not_forgotten(site, steps):
    site.configure(after_load="delete", done_marker="go").drop("a.csv", csv(1))
    steps.at("before record", lambda: (site.drop("go", ""), site.run()), when=lambda update: update.states)
    site.run()
    site.run()
    assert [(state.status, state.rows) for state in site.files()] == [("loaded", 1)]

"""`watch`. Where a test needs time to pass, it counts polls or sets the clock forward."""

import logging
import threading

import pytest

import forebay
from tests.engine.stand_ins import remote
from tests.site import BAD, PATIENCE, csv, until


@pytest.fixture(autouse=True)
def quick(site):
    site.configure(poll_interval=0.02, debounce=0)


@pytest.fixture
def polls(steps):
    """Waits until a listing that began after the call has been acted on."""

    def wait(count=3):
        before = len(steps.made("list"))
        until(lambda: len(steps.made("list")) >= before + count)

    return wait


def test_a_burst_queues_until_it_is_quiet_then_commits_and_fires_once(site, steps, warehouse, receiver, polls, clock):
    site.configure(debounce="10m", max_wait="10h", on_drained={"webhook": receiver.url})
    with site.watching():
        for id in (1, 2, 3):
            site.drop(f"{id}.csv", csv(id))
            polls()
            clock(400)
        polls()
        queue = [(state.path, state.table, state.arrived_at > 0) for state in site.status().queue]
        assert (queue, warehouse.ids()) == ([(f"{id}.csv", "t", True) for id in (1, 2, 3)], [])
        clock(400)
        until(lambda: receiver.posts)
        polls()
    assert (warehouse.ids(), len(steps.made("commit")), len(receiver.posts)) == ([1, 2, 3], 1, 1)


def test_a_burst_that_never_ends_is_loaded_after_max_wait(site, warehouse, polls, clock):
    site.configure(debounce="10h", max_wait="1h").drop("a.csv", csv(1))
    with site.watching():
        polls()
        assert warehouse.ids() == []
        clock(3600)
        until(warehouse.ids)


def test_one_tables_burst_delays_no_other(site, warehouse, polls, clock):
    site.configure(table=None, debounce="10m", max_wait="10h").drop("calm.csv", csv(1))
    with site.watching():
        for id in (2, 3):
            site.drop(f"busy_{id}.csv", csv(id))
            polls()
            clock(400)
        until(lambda: warehouse.ids("calm"))
        assert warehouse.ids("busy") == []


def test_one_tables_slow_commit_delays_no_other(site, steps, warehouse):
    released = threading.Event()
    steps.at("before commit", lambda: released.wait(PATIENCE), when=lambda commit: commit.table == "slow")
    site.configure(table=None).drop("slow.csv", csv(1))
    with site.watching():
        until(lambda: steps.made("commit"))
        site.drop("quick.csv", csv(2))
        site.drop("slow_2.csv", csv(3))
        until(lambda: warehouse.ids("quick"))
        assert warehouse.ids("slow") == []
        released.set()
        until(lambda: warehouse.ids("slow") == [1, 3])


@pytest.mark.parametrize("fault", ["refuses", "hangs"])
def test_a_dead_source_delays_no_other_and_is_taken_up_again(site, steps, warehouse, caplog, fault):
    site.configure(connections=[remote("dead"), remote("inbox")]).drop("a.csv", csv(1))
    site.drop("b.csv", csv(2), into="dead")
    released = threading.Event()
    action = forebay.ConnectionError("No route.") if fault == "refuses" else lambda: released.wait(PATIENCE)
    steps.always("before list", action, when=lambda folder: folder == "dead")
    with site.watching():
        until(lambda: warehouse.ids() == [1])
        until(lambda: fault == "hangs" or site.status().unreachable)
        steps.mend()
        released.set()
        until(lambda: warehouse.ids() == [1, 2])
    assert (caplog.text.count("No route."), site.status().ok) == (fault == "refuses", True)


def test_a_slow_earlier_connection_is_waited_for_when_they_are_ordered(site, steps, warehouse, polls):
    site.configure(connections=[remote("first"), remote("inbox")], process_ordered_connections=True)
    site.drop("b.csv", csv(2))
    site.drop("a.csv", csv(1), into="first")
    released = threading.Event()
    steps.at("before list", lambda: released.wait(PATIENCE), when=lambda folder: folder == "first")
    with site.watching():
        polls(5)
        released.set()
        until(lambda: len(warehouse.ids()) == 2)
    assert warehouse.ids() == [1, 2]


def test_an_idle_watcher_reads_no_files_of_the_ledger_and_leaves_the_target_alone(site, steps, polls):
    for path, content in {"a.csv": csv(1), "bad.csv": BAD, "notes.tmp": ""}.items():
        site.drop(path, content)
    site.run()
    with site.watching():
        polls()
        steps.calls.clear()
        polls(10)
        called = {name for name, *_ in list(steps.calls)}
    housekeeping = {"ledger.value", "ledger.values"}
    assert called - housekeeping == {"list"}


def test_a_failed_file_is_tried_again_after_a_pause(site, steps, warehouse, polls, clock):
    site.configure(attempts=1).drop("a.csv", csv(1))
    steps.always("before copy", forebay.ConnectionError("Reset."))
    for _ in range(8):
        site.run()
    steps.mend()
    with site.watching():
        polls()
        assert site.statuses() == {"a.csv": "failed"}
        clock(128)
        until(warehouse.ids)


def test_a_trigger_that_fails_is_tried_again_with_no_new_file(site, receiver, clock):
    site.configure(attempts=1, on_drained={"webhook": receiver.url}).drop("a.csv", csv(1))
    receiver.statuses = [500]
    with site.watching():
        until(lambda: clock(0.5) or len(receiver.posts) == 2)


def test_a_version_that_comes_back_with_its_old_stamp_is_seen(site, steps, warehouse, polls):
    site.configure(on_change="replace").drop("a.csv", csv(1), mtime=5)
    site.run()
    steps.at("after commit", lambda: site.drop("a.csv", csv(1), mtime=5))
    with site.watching():
        polls()
        site.drop("a.csv", csv(2))
        until(lambda: warehouse["t"].head.seq == 3)
    assert warehouse.ids() == [1]


def test_a_loss_that_one_pipeline_finds_is_made_good_by_the_other(site, warehouse, polls):
    site.config["pipelines"]["other"] = site.pipeline | {"connections": ["elsewhere"], "table": "u"}
    site.configure().drop("u.csv", csv(1), into="elsewhere")
    site.run()
    with site.watching():
        polls(5)
        warehouse.clear()
        site.drop("t.csv", csv(2))
        until(lambda: warehouse.ids("u") and warehouse.ids("t"))


def test_a_loss_is_made_good_within_an_hour_although_no_file_comes(site, warehouse, polls, clock):
    site.drop("a.csv", csv(1))
    site.run()
    with site.watching():
        polls()
        warehouse.clear()
        clock(3600)
        until(warehouse.ids)
    assert warehouse.ids() == [1]


def test_a_ledger_that_is_deleted_under_it_is_rebuilt(site, warehouse, polls):
    site.configure(duplicate_window=0).drop("a.csv", csv(7))
    site.drop("bad.csv", BAD)
    site.run()
    with site.watching():
        polls()
        (site.folder / ".forebay").rename(site.folder / ".gone")
        until(lambda: site.statuses() == {"a.csv": "loaded", "bad.csv": "quarantined"})
    assert warehouse.ids() == [7]


def test_two_watchers_on_one_ledger_share_the_work(site, steps, warehouse):
    site.configure(table=None, after_load="delete", duplicate_window=0)
    with site.watching(), site.watching():
        for id in range(24):
            site.drop(f"{'xyz'[id % 3]}_{id}.csv", csv(id))
            if id % 6 == 0:
                until(lambda: not site.listing())
        until(lambda: not site.listing() and list(site.statuses().values()) == ["loaded"] * 24)
    assert [sorted(warehouse.ids(table)) for table in "xyz"] == [list(range(first, 24, 3)) for first in range(3)]
    assert len(steps.made("commit")) == len({r.token for table in warehouse.values() for r in table.receipts})


def test_it_tells_the_log_and_the_alerts(site, receiver, caplog):
    caplog.set_level(logging.INFO, "forebay")
    site.configure({"notify": [{"webhook": receiver.url}]})
    for path, content in {"a.csv": csv(7, 8), "copy.csv": csv(7, 8), "bad.csv": BAD}.items():
        site.drop(path, content)
    with site.watching():
        until(lambda: len(receiver.posts) == 2)
    assert "t: loaded 2 rows from 1 file, skipped 1 duplicate." in caplog.messages
    assert any(message.startswith("quarantined: bad.csv, line 3") for message in caplog.messages)
    assert caplog.messages[-1] == "Stopped."

"""Faults of sources, targets, disks and the process itself. None quarantines a file, and none loses one."""

import errno
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import forebay
from forebay.engine.workspace import keys, retries
from tests.engine.stand_ins import Crash
from tests.site import BAD, PATIENCE, csv, until

FULL = OSError(errno.ENOSPC, "No space left on device")


def test_each_attempt_starts_with_an_empty_file_after_a_longer_pause(site, warehouse, monkeypatch):
    kind, sizes, pauses = forebay.receivers.get("remote").connection_class, [], []

    def copy(self, entry, local_path):
        sizes.append(os.path.getsize(local_path))
        with open(local_path, "a") as file:
            file.write(csv(1, 2)[: 10 * len(sizes)])
        if len(sizes) < 3:
            raise forebay.ConnectionError("Reset.")

    monkeypatch.setattr(kind, "copy", copy)
    monkeypatch.setattr(retries, "pause", lambda attempt, stop: pauses.append(attempt))
    site.drop("a.csv", csv(1, 2))
    assert (site.run().ok, warehouse.ids(), sizes, pauses) == (True, [1, 2], [0, 0, 0], [1, 2])


@pytest.mark.parametrize(
    "error", [forebay.ConnectionError("Denied."), PermissionError(13, "Denied"), KeyError("Denied")]
)
def test_an_unreadable_file_fails_with_its_trace_and_stops_no_other(site, steps, warehouse, error):
    site.configure(attempts=2).drop("a.csv", csv(1))
    site.drop("b.csv", csv(2))
    steps.always("before copy", error, when=lambda path: path == "a.csv")
    (state,) = site.run().attention
    assert (state.status, steps.made("copy").count(("a.csv",)), warehouse.ids()) == ("failed", 2, [2])
    assert state.reason.startswith('Connection "inbox"')
    assert "Denied" in state.reason
    assert "Traceback" in site.why("a.csv").trace
    assert not site.run().ok
    steps.mend()
    assert (site.run().ok, warehouse.ids(), site.events("a.csv")) == (True, [2, 1], ["failed", "loaded"])


def test_a_local_file_that_cannot_be_opened_is_named(site, warehouse, monkeypatch):
    locked = str(site.configure(connections=["inbox"]).drop("locked.csv", csv(1)))
    site.drop("open.csv", csv(2))

    def refusing(opener):
        def refuse(path, *arguments, **options):
            if path == locked:  # Permissions would not stop root.
                raise PermissionError(errno.EACCES, "Permission denied", path)
            return opener(path, *arguments, **options)

        return refuse

    monkeypatch.setattr(os, "open", refusing(os.open))
    monkeypatch.setattr("builtins.open", refusing(open))
    (state,) = site.run().attention
    assert (state.status, warehouse.ids()) == ("failed", [2])
    assert state.reason == f"Permission denied: {locked}. Give this user access to it."


def test_a_source_that_goes_down_is_not_asked_for_every_file(site, steps):
    for id in range(30):
        site.drop(f"{id}.csv", csv(id))
    steps.always("before copy", forebay.ConnectionError("No route."))
    steps.always("before list", forebay.ConnectionError("No route."), skip=1)
    assert [state.status for state in site.run().attention] == ["failed"] * 30
    assert len(steps.made("copy")) < 30


def test_a_listing_that_fails_is_not_an_empty_one(site, steps):
    site.configure(done_marker="go").drop("a.csv", csv(1))
    site.run()
    steps.always("after list", forebay.ConnectionError("It broke off."))
    assert site.run().problems == ['Connection "inbox": It broke off.']
    assert (site.statuses(), list(site.status().unreachable)) == ({"a.csv": "waiting"}, ["inbox"])


@pytest.mark.parametrize("step", ["heads", "read", "commit"])
def test_a_target_gets_its_attempts_and_then_the_files_fail(site, steps, warehouse, step):
    site.drop("a.csv", csv(1))
    steps.at(f"before {step}", forebay.Transient("The target is down."), times=2)
    assert site.run().ok
    site.drop("b.csv", csv(2))
    steps.always(f"before {step}", forebay.Transient("The target is down."))
    assert [(state.status, state.reason) for state in site.run().attention] == [("failed", "The target is down.")]
    steps.mend()
    assert (site.run().ok, warehouse.ids()) == (True, [1, 2])


def test_a_table_whose_commits_fail_stops_no_other(site, steps, warehouse):
    site.configure(table=None).drop("t.csv", csv(1))
    site.drop("u.csv", csv(2))
    steps.always("before commit", forebay.Transient("It is locked."), when=lambda commit: commit.table == "t")
    site.run()
    assert (site.statuses(), warehouse.ids("u")) == ({"t.csv": "failed", "u.csv": "loaded"}, [2])


@pytest.mark.parametrize("where", ["scratch", "before copy", "before commit"])
def test_a_full_disk_gives_a_plain_message_and_loses_nothing(site, steps, warehouse, monkeypatch, where):
    def full(*arguments, **options):
        raise FULL

    site.configure(after_load="delete").drop("a.csv", csv(1))
    with monkeypatch.context() as patch:
        if where == "scratch":
            patch.setattr(tempfile, "mkstemp", full)
        steps.always(where, FULL)
        (state,) = site.run().attention
    assert (state.status, "The disk is full" in state.reason, site.listing()) == ("failed", True, ["a.csv"])
    steps.mend()
    assert (site.run().ok, warehouse.ids(), site.listing(".forebay/work")) == (True, [1], [])


def test_a_ledger_that_cannot_be_written_takes_no_file_away(site, steps, warehouse):
    site.configure(after_load="delete", duplicate_window=0).drop("a.csv", csv(1))
    full = forebay.Transient("The ledger cannot be used: the disk is full.")
    steps.at("after commit", lambda: [steps.always(f"before {write}", full) for write in ("record", "set_value")])
    assert (site.run().problems, site.listing()) == ([str(full)], ["a.csv"])
    steps.mend()
    assert (site.run().ok, warehouse.ids(), site.listing()) == (True, [1], [])


def test_a_watcher_keeps_no_scratch_folder_of_a_job_that_could_not_start(site, steps, warehouse):
    steps.at("before set_value", forebay.Transient("Full."), when=lambda key, value: key.startswith(keys.WORKING))
    site.drop("a.csv", csv(1))
    with site.watching():
        until(lambda: warehouse.ids() == [1])
        until(lambda: not any(path.is_dir() for path in site.folder.glob(".forebay/work/*/*")))


def test_a_pipeline_that_turns_out_to_be_misconfigured_stops_no_other(site, steps, warehouse):
    site.config["pipelines"]["later"] = site.pipeline | {"table": "u"}
    site.configure().drop("a.csv", csv(1))
    steps.always("before commit", forebay.Misconfigured("No permission."), when=lambda commit: commit.table == "t")
    with pytest.raises(forebay.Misconfigured, match='Pipeline "feed": No permission') as refusal:
        site.run()
    assert (refusal.value.report.rows, warehouse.ids("u")) == (1, [1])
    assert [(state.pipeline, state.reason) for state in site.files(status="failed")] == [("feed", "No permission.")]


def test_a_busy_duckdb_is_waited_for(duck, caplog):
    duck.drop("a.csv", csv(1))
    duck.run()
    duck.drop("b.csv", csv(2))
    script = "import duckdb; held = duckdb.connect('forebay.duckdb', read_only=True); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([sys.executable, "-c", script], cwd=duck.folder, **pipes) as reader,
    ):
        reader.stdout.readline()
        (state,) = duck.configure(into={"url": "forebay.duckdb", "busy_timeout": 0}, attempts=1).run().attention
        assert (state.status, "another program has it open" in state.reason) == ("failed", True)
        caplog.clear()
        patient = pool.submit(duck.configure(into=None).run)
        until(lambda: "is busy" in caplog.text)
        reader.communicate(b"\n")
        assert patient.result(PATIENCE).ok
    assert duck.ids() == [1, 2]


def test_a_file_that_kills_the_process_is_set_aside_and_tried_last(site, steps, warehouse):
    for id in (1, 2, 3):
        site.drop(f"{id}.csv", csv(id))
    steps.always("before copy", Crash(), when=lambda path: path == "2.csv")
    for _ in range(5):
        assert not steps.survives(site.run)
    assert (site.statuses(), warehouse.ids()) == ({"1.csv": "loaded", "2.csv": "failed", "3.csv": "loaded"}, [1, 3])
    assert "The process died" in site.reason("2.csv")
    steps.mend()
    site.drop("4.csv", csv(4))
    assert (site.run().ok, warehouse.ids()) == (True, [1, 3, 4, 2])


def test_crashes_that_are_no_files_fault_cost_no_file_its_place(site, steps, warehouse):
    for id in (1, 2):
        site.drop(f"{id}.csv", csv(id))
    steps.crash("before copy", site.run)
    for _ in range(5):
        steps.crash("before commit", site.run)
    assert (site.run().ok, warehouse.ids(), site.events("1.csv")) == (True, [1, 2], ["loaded"])


def test_a_file_that_needs_a_change_which_the_target_refuses_fails_alone(site, steps, warehouse):
    site.drop("1.csv", csv(1))
    site.run()
    site.drop("2.csv", "id,note,extra\n2,n,x\n")
    site.drop("3.csv", csv(3))
    refusal = forebay.Misconfigured("Only its owner may alter the table.")
    steps.always("before commit", refusal, when=lambda commit: commit.contract != commit.before)
    (failed,) = site.run().attention
    assert (failed.path, "extra" in failed.reason, warehouse.ids(), site.status().ok) == ("2.csv", True, [1, 3], False)


@pytest.mark.parametrize("owner, name", [(Path, "write_text"), (shutil, "move")])
def test_a_disk_that_fills_as_a_copy_is_kept_stops_no_later_pass(site, warehouse, monkeypatch, owner, name):
    real = getattr(owner, name)

    def full_in_quarantine(*given, **more):
        if "quarantine" in str(given):
            raise FULL
        return real(*given, **more)

    site.drop("a.csv", BAD)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, full_in_quarantine)
        site.run()
    assert site.statuses() == {"a.csv": "failed"}
    assert not list(site.folder.rglob("content"))
    site.drop("b.csv", csv(5))
    site.run()
    assert (site.statuses(), warehouse.ids()) == ({"a.csv": "quarantined", "b.csv": "loaded"}, [5])

"""Done markers and `after_load`."""

import errno
import os
import shutil
from pathlib import Path

import pytest

import forebay
from forebay.sources.claims import claim_name
from tests.site import BAD, csv


def test_only_loaded_and_duplicate_files_go_and_their_markers_with_them(site):
    site.configure(after_load="delete", done_marker="${name}.done")
    for path, content in {
        "a.csv": csv(1),
        "copy.csv": csv(1),
        "empty.csv": "",
        "sub/b.csv": csv(2),
        "bad.csv": BAD,
    }.items():
        site.drop(path, content)
        site.drop(f"{path}.done", "")
    site.drop("unmarked.csv", csv(3))
    site.run()
    assert site.listing() == ["bad.csv", "bad.csv.done", "unmarked.csv"]
    assert "unmarked.csv.done" in site.reason("unmarked.csv")


def test_a_name_that_comes_again_is_appended_and_moved_beside_the_first(site, warehouse):
    site.configure(after_load={"move_to": "done"})
    for id in (1, 2):
        site.drop("sub/a.csv.txt", csv(id), mtime=5)
        site.run()
    assert site.run().files == 0
    assert (warehouse.ids(), site.listing()) == ([1, 2], ["done/sub/a.csv.txt", "done/sub/a_2.csv.txt"])


@pytest.mark.parametrize(("folder", "moved"), [("done/${kind}", "done/x"), ("done/of_${kind}", "done/of_x")])
def test_moved_files_are_not_read_again(site, folder, moved):
    site.configure(regex=r"(?<kind>.)\.csv", after_load={"move_to": folder}).drop("x.csv", csv(1))
    site.run()
    site.run()
    assert (site.listing(), site.statuses()) == ([f"{moved}/x.csv"], {"x.csv": "loaded"})


def test_a_newer_version_is_not_taken_away(site, steps, warehouse):
    site.configure(after_load="delete").drop("a.csv", csv(1))
    steps.at("after commit", lambda: site.drop("a.csv", csv(2)))
    site.run()
    assert (site.listing(), steps.made("delete")) == (["a.csv"], [])
    site.run()
    assert (site.listing(), warehouse.ids()) == ([], [1, 2])


@pytest.mark.parametrize("step", ["before commit", "after commit", "before delete", "after delete"])
def test_a_crash_leaves_no_marker_without_its_file(site, steps, warehouse, step):
    site.configure(after_load="delete", done_marker="${name}.done", duplicate_window=0).drop("a.csv", csv(1))
    site.drop("a.csv.done", "")
    steps.crash(step, site.run)
    assert "a.csv" in site.listing()
    site.run()
    assert (site.listing(), warehouse.ids()) == ([], [1])


@pytest.mark.parametrize(
    ("error", "words"), [(forebay.ConnectionError("Denied."), "Denied."), (NotImplementedError(), "`after_load: keep`")]
)
def test_a_file_that_cannot_be_taken_away_is_reported_and_taken_later(site, steps, warehouse, error, words):
    site.configure(after_load="delete", duplicate_window=0).drop("a.csv", csv(1))
    steps.always("before delete", error)
    (problem,) = site.run().problems
    assert words in problem
    assert '"inbox"' in problem
    steps.mend()
    assert site.run().ok
    assert (site.listing(), warehouse.ids()) == ([], [1])


@pytest.mark.parametrize("marker", ["batch.done", "${day}.done"])
def test_a_shared_marker_stays_until_the_last_of_its_files_has_gone(site, marker):
    site.configure(after_load="delete", regex=r"(?<day>batch)_.\.csv", done_marker=marker)
    files = {"batch_a.csv": csv(7), "batch_b.csv": BAD, "batch_c.csv": BAD + "4,fine\n", "batch.done": ""}
    for path, content in files.items():
        site.drop(path, content)
    site.run()
    site.configure(schema={"max_bad_rows": 1}).retry("batch_b.csv")
    assert site.listing() == ["batch.done", "batch_c.csv"]
    site.retry("batch_c.csv")
    assert site.listing() == []


@pytest.mark.parametrize("start", ["id\n100\n12", "i", ""])
def test_a_file_that_ends_in_mid_line_stays_and_grows_as_one_delivery(site, warehouse, start):
    site.configure(after_load="delete", settle=2).drop("a.csv", start, age=3)
    assert (site.run().ok, site.run().ok, site.listing()) == (True, True, ["a.csv"])
    site.drop("a.csv", "id\n100\n12345\n", age=3)
    site.run()
    assert (warehouse.ids(), site.listing()) == ([100, 12345], [])


def test_a_file_without_a_last_line_end_goes_after_thirty_times_settle(site, warehouse, clock):
    site.configure(after_load="delete", settle=2).drop("a.csv", "id\n1", age=3)
    site.run()
    clock(60)
    site.run()
    assert site.listing() == []
    site.drop("a.csv", "id\n12\n", age=3)
    site.run()
    assert warehouse.ids() == [1, 12]


def test_a_file_that_grows_just_before_it_is_deleted_is_not_doubled(site, steps, warehouse):
    site.configure(after_load="delete").drop("a.csv", csv(1))
    steps.at("after commit", lambda: site.append("a.csv", "2,n2\n"))
    site.run()
    site.run()
    assert (warehouse.ids(), site.listing()) == ([1, 2], [])


@pytest.mark.parametrize("after_load", ["delete", {"move_to": "done"}])
def test_a_version_that_arrives_between_the_check_and_the_removal_is_loaded(duck, monkeypatch, after_load):
    duck.configure(after_load=after_load).drop("a.csv", csv(1))

    def rename(source, destination, rename=os.rename):
        monkeypatch.undo()
        duck.drop("a.csv", csv(2))
        rename(source, destination)

    monkeypatch.setattr(os, "rename", rename)
    duck.run()
    duck.run()
    assert duck.ids() == [1, 2]


@pytest.mark.parametrize(("content", "ids"), [(None, [1]), (csv(2), [1, 2])])
def test_a_crash_after_the_claim_is_mended(duck, content, ids):
    path = duck.drop("a.csv", csv(1))
    duck.run()
    claim = path.with_name(claim_name("a.csv", forebay.FileEntry("a.csv", path.stat().st_size, path.stat().st_mtime)))
    if content:
        duck.drop("a.csv", content)
    path.rename(claim)
    duck.configure(after_load="delete").run()
    duck.run()
    assert (duck.ids(), duck.listing()) == (ids, [])


def test_a_move_onto_a_full_disk_is_reported_and_leaves_no_copy(duck, monkeypatch):
    def across_disks(source, destination):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    def half_copy(source, destination):
        Path(destination).write_text("id,no")
        raise OSError(errno.ENOSPC, "No space left on device")

    duck.configure(after_load={"move_to": "done"}).drop("a.csv", csv(1))
    monkeypatch.setattr(os, "rename", across_disks)
    monkeypatch.setattr(shutil, "copy2", half_copy)
    assert ("No space left" in duck.run().problems[0], duck.listing()) == (True, ["a.csv"])


def test_a_plugin_that_leaves_half_a_move_is_not_tried_under_every_name(site, steps):
    site.configure(after_load={"move_to": "done"}).drop("a.csv", csv(1))

    def leave_half():
        site.drop("done/a.csv", "id,no")
        raise forebay.ConnectionError("No space left.")

    steps.at("before move", leave_half)
    assert ("No space left" in site.run().problems[0], site.listing()) == (True, ["a.csv", "done/a.csv"])


def test_a_marker_vouches_only_for_what_came_before_it(duck):
    duck.configure(after_load="delete", done_marker="${name}.done")
    duck.drop("a.csv", BAD)
    duck.drop("a.csv.done", "")
    duck.run()
    duck.drop("a.csv", csv(2))
    duck.run()  # Half of the corrected file. Its marker is not sent yet
    assert duck.listing() == ["a.csv", "a.csv.done"]


def test_a_writer_that_pauses_after_the_header(duck):
    duck.configure(after_load="delete", settle="1s")
    duck.drop("h.csv", "id,note\n", age=3)
    duck.run()
    assert duck.listing() == ["h.csv"]


def test_a_folders_marker_that_stayed_for_a_bad_file_does_not_vouch_for_the_next_batch(duck):
    duck.configure(after_load="delete", done_marker="batch.done")
    for name, content in (("a.csv", BAD), ("batch.done", ""), ("b.csv", csv(2))):
        duck.drop(name, content)
        duck.run()
    assert duck.statuses() == {"a.csv": "quarantined", "b.csv": "waiting"}
    duck.drop("batch.done", "")
    duck.run()
    assert duck.ids() == [2]

"""A file's life: new, touched, duplicate, grown, changed and settling."""

import gzip
import time

import pytest

import forebay
from tests.site import BAD, csv


def test_a_second_pass_reads_and_commits_nothing(site, steps):
    site.drop("a.csv", csv(1, 2))
    assert (site.run().rows, site.run().unchanged) == (2, 1)
    assert (len(steps.made("copy")), len(steps.made("commit"))) == (1, 1)


def test_the_same_content_in_another_wrapping_stays_loaded_and_is_read_once(site, steps):
    site.drop("a.csv.gz", gzip.compress(csv(1).encode(), mtime=1))
    site.run()
    site.drop("a.csv.gz", gzip.compress(csv(1).encode(), mtime=2), mtime=5)
    assert site.run().unchanged == site.run().unchanged == 1
    assert (len(steps.made("copy")), len(steps.made("commit")), site.events("a.csv.gz")) == (2, 1, ["loaded"])


@pytest.mark.parametrize(
    ("mode", "ids", "status"),
    [("ask", [1], "held"), ("replace", [2], "loaded"), ("append", [1, 2], "loaded"), ("ignore", [1], "ignored")],
)
def test_new_content_at_a_known_path(site, warehouse, mode, ids, status):
    site.configure(on_change=mode).drop("a.csv", csv(1))
    site.run()
    site.drop("a.csv", csv(2), mtime=1)
    assert site.run().ok == (status != "held")
    assert (warehouse.ids(), site.statuses(), site.run().ok) == (ids, {"a.csv": status}, True)


@pytest.mark.parametrize(("mode", "ids"), [("replace", [2]), ("append", [1, 2])])
def test_a_held_file_offers_both_modes_and_loads_under_either(site, warehouse, mode, ids):
    site.drop("a.csv", csv(1))
    site.run()
    site.drop("a.csv", csv(2))
    (held,) = site.run().attention
    assert all(words in held.reason for words in ("`replace`", "`append`", "forebay retry a.csv"))
    assert site.run().unresolved == 1
    site.configure(on_change=mode).run()
    assert warehouse.ids() == ids


def test_a_file_that_only_grew_is_brought_up_to_date_with_its_last_row(site, warehouse):
    site.drop("a.csv", "id,note\n1,whole\n2,cut sh")
    site.run()
    site.append("a.csv", "ort\n3,more\n")
    assert site.run().ok
    assert [row["note"] for row in warehouse.rows()] == ["whole", "cut short", "more"]


@pytest.mark.parametrize("content", ["", csv(), BAD])
def test_an_empty_or_bad_replacement_leaves_the_rows(site, warehouse, content):
    site.configure(on_change="replace").drop("a.csv", csv(7))
    site.run()
    site.drop("a.csv", content)
    (state,) = site.run().attention
    assert (state.status, state.rows, warehouse.ids()) == ("quarantined", 1, [7])


def test_empty_files_are_loaded_decide_no_types_and_are_no_duplicates(site, warehouse):
    for path, content in {"a.csv": "", "b.csv": "x,y\n", "c.csv": "x,y\n", "d.csv": csv(1)}.items():
        site.drop(path, content)
    assert site.run().files == 4
    assert set(site.statuses().values()) == {"loaded"}
    assert [column.name for column in warehouse["t"].contract.columns] == ["id", "note"]
    site.drop("a.csv", csv(2))
    assert site.run().ok
    assert warehouse.ids() == [1, 2]


def test_a_duplicate_names_its_original_but_another_day_or_table_has_none(site, warehouse):
    site.configure(table=None)
    for path in ("x_20310304.csv", "x_20310304_2.csv", "x_20310305.csv", "y_20310304.csv"):
        site.drop(path, csv(1))
    assert site.run().ok
    assert [path for path, status in site.statuses().items() if status == "duplicate"] == ["x_20310304_2.csv"]
    assert "x_20310304.csv" in site.reason("x_20310304_2.csv")
    assert (warehouse.ids("x"), warehouse.ids("y")) == ([1, 1], [1])


@pytest.mark.parametrize("again", ["a.csv", "b.csv"])
def test_equal_content_is_rejected_only_within_the_window(site, warehouse, clock, again):
    site.configure(on_change="append", duplicate_window="5m").drop("a.csv", csv(1))
    site.run()
    site.drop(again, csv(1))
    site.run()
    assert site.events(again)[-1] == "duplicate"
    clock(301)
    site.lose_ledger()
    site.run()
    assert warehouse.ids() == [1]
    site.drop(again, csv(1))
    site.run()
    assert warehouse.ids() == [1, 1]


@pytest.mark.parametrize("undo", [False, True])
def test_a_duplicate_is_told_when_its_original_goes(site, warehouse, undo):
    site.configure(on_change="replace").drop("a.csv", csv(1))
    site.drop("a_2.csv", csv(1))
    site.run()
    site.drop("a.csv", csv(1 if undo else 2))
    report = site.undo("a.csv") if undo else site.run()
    assert [note.path for note in report.notes] == ["a_2.csv"]
    site.lose_ledger()
    site.run()
    assert site.reason("a_2.csv").endswith("no longer in the table. To load them, run: forebay retry a_2.csv")
    site.retry("a_2.csv")
    assert warehouse.ids() == ([1] if undo else [2, 1])


def test_a_duplicate_whose_rows_are_still_there_is_left_in_peace(site):
    site.configure(on_change="replace")
    for path, id in {"grows.csv": 1, "grows_copy.csv": 1, "moves.csv": 2, "moves_copy.csv": 2}.items():
        site.drop(path, csv(id))
    site.run()
    for path, ids in {"grows.csv": (1, 3), "moves.csv": (4,), "moved.csv": (2,)}.items():
        site.drop(path, csv(*ids))
    assert site.run().notes == site.retry("moved.csv").notes == []


def test_a_changed_file_cools_down(site, warehouse, clock):
    site.configure(on_change="replace", cooldown="1h").drop("a.csv", csv(1))
    site.run()
    site.drop("a.csv", csv(2))
    site.drop("b.csv", csv(3))
    assert [state.path for state in site.run().waiting] == ["a.csv"]
    assert warehouse.ids() == [1, 3]
    clock(3600)
    site.run()
    assert warehouse.ids() == [3, 2]


def test_a_pass_waits_once_and_leaves_what_still_moves(site, steps, warehouse):
    site.configure(settle=0.1)
    ahead = time.time() + 3600
    site.drop("still.csv", csv(1), mtime=ahead)
    site.drop("moving.csv", csv(2), mtime=ahead)
    steps.at("before list", lambda: site.drop("moving.csv", csv(2, 3), mtime=ahead), skip=1)
    report = site.run()
    assert (report.ok, [state.path for state in report.waiting], warehouse.ids()) == (True, ["moving.csv"], [1])
    site.run()
    assert warehouse.ids() == [1, 2, 3]


@pytest.mark.parametrize("step", ["before copy", "after copy"])
def test_a_file_that_changes_around_its_copy_waits(site, steps, warehouse, step):
    site.drop("a.csv", csv(1))
    steps.at(step, lambda: site.drop("a.csv", csv(2)))
    assert (site.run().ok, site.statuses(), warehouse.ids()) == (True, {"a.csv": "waiting"}, [])
    site.run()
    assert warehouse.ids() == [2]


def test_a_version_that_leaves_while_it_waits_leaves_no_trace(site):
    site.configure(done_marker="${name}.done").drop("a.csv", csv(1))
    marker = site.drop("a.csv.done", "")
    site.run()
    marker.unlink()
    passing = [site.drop("a.csv", csv(2)), site.drop("b.csv", csv(3))]
    assert len(site.run().waiting) == 2
    for file in passing:
        file.unlink()
    site.run()
    assert site.statuses() == {"a.csv": "loaded"}


def test_a_listing_that_names_a_file_twice_loads_it_once(site, warehouse, monkeypatch):
    kind = forebay.receivers.get("remote").connection_class
    monkeypatch.setattr(kind, "list", lambda self, once=kind.list: once(self) * 2)
    site.configure(duplicate_window=0).drop("a.csv", csv(1))
    site.run()
    assert warehouse.ids() == [1]


def test_what_is_never_data(duck):
    duck.configure(connections=["."], error_to="errors", copy_to="raw", into="w.duckdb")
    for path in (".a.csv", "b.csv.part", "c.tmp", "~$d.csv", "_SUCCESS", "__MACOSX/e.csv", "README.md"):
        duck.drop(path, csv(2))
    duck.drop("good.csv", csv(1))
    duck.drop("bad.csv", BAD)
    duck.run()
    assert duck.run().ok
    assert duck.statuses() == {"inbox/bad.csv": "quarantined", "inbox/good.csv": "loaded"}


def test_a_rewrite_that_keeps_size_and_time_is_seen(duck):
    duck.configure(on_change="replace").drop("a.csv", csv(1), mtime=1_600_000_000)
    duck.run()
    duck.drop("a.csv", csv(2), mtime=1_600_000_000)
    duck.run()
    assert duck.ids() == [2]


def test_a_change_of_permissions_is_no_delivery(site, warehouse):
    path = site.configure(on_change="append", duplicate_window=0).drop("a.csv", csv(1))
    site.run()
    path.chmod(0o600)
    assert (site.run().unchanged, warehouse.ids(), site.events("a.csv")) == (1, [1], ["loaded"])


@pytest.mark.parametrize("cooldown", [0, "5m"])
def test_a_clock_that_steps_back_holds_nothing_up(site, warehouse, clock, cooldown):
    site.configure(on_change="replace", cooldown=cooldown).drop("a.csv", csv(1))
    site.run()
    clock(-3600)
    site.drop("a.csv", csv(2))
    assert (site.run().waiting, warehouse.ids()) == ([], [2])


def test_a_pass_tells_of_the_files_that_no_pipeline_takes(site):
    site.config["pipelines"]["logs"] = site.pipeline | {"pattern": "*.log", "table": "u"}
    site.configure(pattern="orders*", done_marker="${name}.done")
    for name in ("oders_1.csv", "a.log", "orders.csv.done", ".hidden"):
        site.drop(name, csv(1))
    assert [(note.path, "No pipeline takes" in note.text) for note in site.run("feed").notes] == [("oders_1.csv", True)]

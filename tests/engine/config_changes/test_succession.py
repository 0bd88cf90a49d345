"""A change of a pipeline's or a connection's name neither doubles files nor brings undone ones back."""

import pytest

import forebay
from tests.site import BAD, Site, csv


@pytest.fixture
def fed(site):
    site.configure(connections=["inbox"], on_change="replace", duplicate_window=0, schema={"max_bad_rows": 1})
    for id in (1, 2):
        site.drop(f"{id}.csv", csv(id))
    site.drop("rejects.csv", BAD.replace("1,", "7,").replace("3,", "8,"))
    site.run()
    site.undo("2.csv")
    return site


def move(site, folder):
    site.inbox = site.inbox.rename(site.folder / folder)
    site.configure(connections=[folder])


def rename_in_config(site):
    site.configure({"pipelines": {"orders": site.pipeline}})


@pytest.mark.parametrize("change", [lambda site: move(site, "moved"), rename_in_config])
def test_the_same_files_under_a_new_name_are_taken_over(fed, warehouse, change):
    change(fed)
    fed.drop("1.csv", csv(10), into=fed.inbox.name)
    plan = fed.plan()
    assert ([file.path for file in plan.files], "would take over" in plan.notes[0]) == (["1.csv"], True)
    assert "has taken over" in fed.run().notes[0].text
    assert (len(list(forebay.rejects(config=fed.folder))), fed.events("2.csv")) == (1, ["loaded", "undone"])
    for _ in range(2):
        assert (fed.run().files, warehouse.ids()) == (0, [7, 8, 10])
        assert [(state.path, state.status) for state in fed.files()] == [
            ("1.csv", "loaded"),
            ("2.csv", "undone"),
            ("rejects.csv", "loaded"),
        ]
        fed.lose_ledger()


@pytest.mark.parametrize(("unrelated", "ids"), [(False, [7, 8, 10]), (True, [1, 7, 8, 10, 2])])
def test_a_source_that_may_be_the_same_stops_the_pass(fed, warehouse, unrelated, ids):
    fed.configure(connections=["copy"])
    fed.drop("1.csv", csv(10), into="copy")
    fed.drop("2.csv", csv(2), into="copy")
    for command in (fed.plan, fed.run):
        with pytest.raises(forebay.Misconfigured, match="forebay rename connection inbox copy\n"):
            command()
    assert (warehouse.ids(), fed.status().ok) == ([1, 7, 8], False)
    forebay.rename("connection", "inbox", "copy", config=fed.folder, unrelated=unrelated)
    assert (fed.run().ok, warehouse.ids()) == (True, ids)


def test_a_pipeline_that_is_split_hands_each_part_its_own_files(fed, warehouse):
    fed.configure({"pipelines": {name: fed.pipeline | {"pattern": f"{name}*"} for name in ("1", "2", "rejects")}})
    assert (fed.run().files, warehouse.ids()) == (0, [1, 7, 8])
    assert all(state.path.startswith(state.pipeline) for state in fed.files())


def test_a_second_source_beside_the_first_is_no_successor(fed, warehouse):
    fed.configure(connections=["inbox", "other"]).drop("1.csv", csv(10), into="other")
    assert (fed.run().ok, warehouse.ids()) == (True, [1, 7, 8, 10])


def test_another_project_may_share_the_table(fed, warehouse, tmp_path_factory):
    other = Site(tmp_path_factory.mktemp("other")).configure(into="memory://", connections=["theirs"])
    other.drop("3.csv", csv(3), into="theirs")
    assert (other.run().ok, fed.run().ok, warehouse.ids()) == (True, True, [1, 7, 8, 3])


def test_load_follows_a_moved_folder_and_takes_an_unrelated_one_as_new(duck):
    (duck.folder / "forebay.yaml").unlink()
    duck.drop("a.csv", csv(1))
    forebay.load(duck.inbox, folder=duck.folder, table="t")
    duck.undo("a.csv")
    moved = duck.inbox.rename(duck.folder / "moved")
    assert forebay.load(moved, folder=duck.folder, table="t").files == 0
    moved.rename(duck.folder / "gone")
    duck.drop("a.csv", csv(2), into="february")
    assert (forebay.load(duck.folder / "february", folder=duck.folder, table="t").ok, duck.ids()) == (True, [2])


@pytest.mark.parametrize(
    ("kind", "old", "new", "told"),
    [
        ("pipeline", "feed", "feed", "still has"),
        ("pipeline", "nobody", "feed", "knows no files"),
        ("connection", "inbox", "elsewhere", "Change the config first"),
    ],
)
def test_a_wrong_rename_is_refused(fed, kind, old, new, told):
    with pytest.raises(forebay.Misconfigured, match=told):
        forebay.rename(kind, old, new, config=fed.folder)

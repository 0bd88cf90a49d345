import io
import zipfile

import pytest

import forebay
from tests.keyed.tables import counts, current, history, loaded


def rows(*ids, v="x"):
    return "id,v\n" + "".join(f"{id},{v}\n" for id in ids)


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return packed.getvalue()


def test_counts_and_lineage(snapshots):
    report = loaded(snapshots, c_20310301=rows(1, 2, 3), c_20310303="id,v\n1,x\n2,y\n4,x\n")
    assert counts(report) == (1, 1, 1, 1)
    assert current(snapshots, "id, _file") == [(1, "c_20310301.csv"), (2, "c_20310303.csv"), (4, "c_20310303.csv")]
    assert counts(loaded(snapshots, c_20310302=rows(1, 9))) == (0, 0, 0, 2)
    assert [step.effect for step in forebay.why_row("t", 9, config=snapshots.folder).steps] == ["inserted", "deleted"]


@pytest.mark.parametrize("on_change", [None, "ask", "replace"])
def test_a_reused_name_is_the_next_snapshot_unless_it_has_a_date(snapshots, on_change):
    snapshots.configure(**({"on_change": on_change} if on_change else {}))
    for v in "aba":
        loaded(snapshots, c_20310301=rows(1, v=v)) if v == "b" else loaded(snapshots, products=rows(1, v=v))
    assert current(snapshots) == [(1, "b")]  # The last repeats the content that its name had.
    loaded(snapshots, products=rows(1, v="c"))
    loaded(snapshots, c_20310301=rows(1, v="fixed"))
    assert snapshots.statuses()["c_20310301.csv"] == ("loaded" if on_change == "replace" else "held")
    assert history(snapshots, "v") == [("a", False), ("fixed" if on_change == "replace" else "b", False), ("c", True)]


@pytest.mark.parametrize("write", [{"key": "id"}, {}])
@pytest.mark.parametrize("cut", [rows(1), "id,v\n"])
def test_a_snapshot_that_removes_too_much_is_held_until_it_is_retried(site, write, cut):
    site.configure(write={"mode": "snapshot", **write}, after_load="delete")
    loaded(site, c_1=rows(*range(40)))
    site.drop("c_2.csv", rows(*range(30)))
    site.drop("c_3.csv", cut)
    assert [state.path for state in site.run().attention] == ["c_3.csv"]
    assert "max_shrink" in site.reason("c_3.csv") and site.listing() == ["c_3.csv"]
    site.touch("c_3.csv")
    site.run()
    assert len(current(site)) == 30
    assert site.retry("c_3.csv").ok and len(current(site)) == cut.count("x")
    site.undo("c_3.csv")
    assert len(current(site)) == 30


def test_a_branch_that_sends_only_a_header_has_no_rows(site):
    site.configure(regex=r"(?<branch>[a-z]+)_\d+\.csv", group_columns=["branch"])
    site.configure(write={"mode": "snapshot", "per": "branch", "key": "id"})
    loaded(site, north_2="id,v\n", north_1=rows(1), south_1=rows(1, 2), east_1=rows(3), east_2="id,v\n")
    assert current(site, "branch, id") == [("south", 1), ("south", 2)]


def test_a_partition_is_the_same_after_its_column_is_widened(site):
    site.configure(write={"mode": "snapshot", "per": "rate"})
    loaded(site, a="rate,v\n1,a\n2,a\n", b="rate,v\n1,b\n2.5,b\n")
    assert current(site, "rate::TEXT, v") == [("1.0", "b"), ("2.0", "a"), ("2.5", "b")]


def test_an_archive_is_one_snapshot(snapshots):
    snapshots.drop("c_1.zip", zipped(a=rows(1, 2), b=rows(3)))
    snapshots.drop("c_2.zip", zipped(a=rows(1), b=rows(3, 4)))
    snapshots.drop("c_3.zip", zipped(a=rows(1, 5), b=rows(5)))
    snapshots.run()
    assert current(snapshots, "id") == [(1,), (3,), (4,)]
    assert "b.csv, line 2 has the same key as c_3.zip/a.csv, line 3" in snapshots.reason("c_3.zip")


@pytest.mark.parametrize("names", [("a_{}.csv", "b_{}.csv"), ("a.csv", "b.csv")], ids=["numbered", "reused"])
def test_the_files_of_a_manifest_are_one_snapshot(snapshots, names):
    snapshots.configure(control={"manifest": {"pattern": "manifest*.csv", "file": "file", "rows": "rows"}})
    for day, parts in enumerate([[(1, 2), (3,)], [(1, 2), (4, 5)]]):
        listed = "file,rows\n"
        for name, ids in zip(names, parts, strict=True):
            snapshots.drop(name.format(day), rows(*ids))
            listed += f"{name.format(day)},{len(ids)}\n"
        snapshots.drop(f"manifest_{day}.csv" if "{" in names[0] else "manifest.csv", listed)
        assert snapshots.run().ok
    assert history(snapshots, "id") == [(1, True), (2, True), (3, False), (4, True), (5, True)]


def test_old_snapshots_are_folded_to_what_changed(snapshots):
    snapshots.configure(write={"mode": "snapshot", "key": "id", "history": True, "keep_versions": "2d"})
    for day in range(2, 8):
        loaded(snapshots, **{f"c_2031030{day}": rows(*range(day, day + 20))})
    assert snapshots.query("SELECT count(*) FROM _forebay_versions_t") == [(2 * 20 + 20 + 3 * 2,)]
    (problem,) = snapshots.undo("c_20310305.csv").problems
    assert "c_20310305.csv" in problem and "keep_versions" in problem
    loaded(snapshots, c_20310301=rows(1))
    assert "before c_20310305.csv" in snapshots.reason("c_20310301.csv")
    assert snapshots.undo("c_20310306.csv", "c_20310307.csv").ok
    assert current(snapshots, "id") == [(id,) for id in range(5, 25)]


def test_by_default_an_archive_of_old_files_can_be_loaded_in_any_order(snapshots):
    loaded(snapshots, c_20200301=rows(2), c_20220301=rows(3), c_20190301=rows(1))
    assert history(snapshots, "id") == [(1, False), (2, False), (3, True)]


def test_a_date_that_could_be_either_of_two_needs_evidence(snapshots):
    loaded(snapshots, **{"c_01-03-2031": rows(1)})
    assert "may be 2031-01-03 or 2031-03-01" in snapshots.reason("c_01-03-2031.csv")
    loaded(snapshots, **{"c_13-03-2031": rows(2), "c_12-03-2031": rows(3), "c_01-04-2031": rows(4)})
    assert snapshots.query("SELECT id FROM t_history ORDER BY _valid_from") == [(3,), (2,), (4,)]


def test_a_number_that_may_be_a_date_does_not_put_a_file_back_in_silence(snapshots):
    loaded(snapshots, c_310331=rows(1), c_010431=rows(2))
    assert snapshots.statuses()["c_010431.csv"] == "held"


@pytest.mark.parametrize(
    "first, second",
    [
        ("c_Q4_2030", "c_Q1_2031"),
        ("c_28-Feb-31", "c_01-Mar-31"),
        ("dt=2031-03-01/hour=09/c1", "dt=2031-03-01/hour=10/c0"),
        ("run_41/c1", "run_42/c0"),
        ("c_2031-10-26T02.30.00+0200", "c_2031-10-26T02.10.00+0100"),
        ("c_1900000000", "c_1900086400"),
    ],
)
def test_a_late_file_is_known_by_any_usual_name(snapshots, first, second):
    assert loaded(snapshots, **{second: rows(1, v="second"), first: rows(1, v="first")}).ok
    assert history(snapshots, "v") == [("first", False), ("second", True)]


@pytest.mark.parametrize("names", [("c_83749", "c_12093", "c_5"), ("c_28.2.31", "c_1.3.31", "c_1.2.31")])
def test_a_number_that_may_be_no_counter_is_held_once(snapshots, names):
    loaded(snapshots, **{names[0]: rows(1, v="a"), names[1]: rows(1, v="b")})
    assert "may be no counter" in snapshots.reason(f"{names[1]}.csv")
    assert snapshots.retry(f"{names[1]}.csv").ok and loaded(snapshots, **{names[2]: rows(1, v="c")}).ok
    assert history(snapshots, "v") == [("a", False), ("b", False), ("c", True)]


@pytest.mark.parametrize("write", [{"key": "id"}, {}])
@pytest.mark.parametrize(
    "name", ["dt=2031-03-0{}/part-0000{}", "c_2031030{}_part{}", "c_2031030{}_{}of2", "run_{}/000{}_part_00"]
)
def test_parts_are_one_snapshot(site, write, name):
    site.configure(write={"mode": "snapshot", **write})
    site.drop(name.format(1, 1) + ".csv", rows(1, 2))
    loaded(site, **{name.format(1, 2): rows(3)})
    assert current(site, "id") == [(1,), (2,), (3,)]
    assert loaded(site, **{name.format(2, 2): rows(4), name.format(2, 1): rows(1, 2)}).ok
    assert current(site, "id") == [(1,), (2,), (4,)]


def test_what_may_be_a_part_is_held(snapshots):
    loaded(snapshots, c_20310301_a=rows(1, 2), c_20310301_b=rows(3))
    assert "may be parts of one snapshot" in snapshots.reason("c_20310301_b.csv")


def test_a_message_is_no_empty_snapshot(snapshots):
    loaded(snapshots, c_1=rows(1), c_2="No data found\n")
    assert snapshots.statuses()["c_2.csv"] == "quarantined" and current(snapshots) == [(1, "x")]


def test_deliveries_of_one_name_come_back_in_their_places(snapshots):
    snapshots.configure(after_load="delete")
    for v in "aba":
        loaded(snapshots, c=rows(1, v=v))
    before = history(snapshots, "v, _valid_from")
    assert snapshots.undo(pattern="c.csv").ok and current(snapshots) == [] and snapshots.retry("c.csv").ok
    assert history(snapshots, "v, _valid_from") == before and len(before) == 3


def test_undo_asks_which_of_a_names_snapshots_is_meant(snapshots):
    for v in "ab":
        loaded(snapshots, c=rows(1, v=v))
    with pytest.raises(forebay.Misconfigured, match=r"(?s)2 snapshots.*forebay undo c.csv --load 2 --table t\n"):
        snapshots.undo("c.csv")
    assert snapshots.undo("c.csv", load=2, table="t").ok and current(snapshots) == [(1, "a")]


def test_a_mistyped_year_is_held(snapshots):
    loaded(snapshots, c_20210303=rows(1), c_21210304=rows(2), c_20210305=rows(3))
    assert snapshots.statuses()["c_21210304.csv"] == "held" and current(snapshots, "id") == [(3,)]


def test_a_manifests_date_places_its_files(snapshots):
    snapshots.configure(control={"manifest": {"pattern": "manifest*.csv", "file": "file", "rows": "rows"}})
    for name, day in (("x", 2), ("y", 1)):
        loaded(snapshots, **{name: rows(1, v=name), f"manifest_2031030{day}": f"file,rows\n{name}.csv,1\n"})
    assert history(snapshots, "v, day(_valid_from)") == [("y", 1, False), ("x", 2, True)]


def test_folded_files_stay_loaded_through_a_reload_and_a_rare_branch_stays_whole(site):
    site.configure(write={"mode": "snapshot", "key": "id", "per": "v", "keep_versions": "2d"})
    for name in ("n_20310301", "n_20310306", "s_20310302"):
        loaded(site, **{name: rows(name[-1], v=name[0])})
    report = site.run(reload=True)
    assert report.ok and set(site.statuses().values()) == {"loaded"}
    assert [note.path for note in report.notes if "keep_versions" in note.text] == ["n_20310301.csv"]
    assert site.undo("s_20310302.csv").ok and current(site) == [(6, "n")]


def test_a_folded_partition_is_the_same_after_its_column_is_retyped(site):
    site.configure(write={"mode": "snapshot", "key": "id", "per": "b", "keep_versions": "0s"})
    loaded(site, c_20310301="b,id,v\n1,1,a\n2,1,a\n", c_20310305="b,id,v\n1,1,b\n")
    site.configure(schema={"columns": {"b": "decimal(10,2)"}})
    assert loaded(site, c_20310306="b,id,v\n2,2,z\n").ok and site.undo("c_20310306.csv").ok
    assert current(site, "b::INT, id, v") == [(1, 1, "b"), (2, 1, "a")]


def test_an_export_that_is_run_again_is_the_next_snapshot(site):
    site.configure(write="snapshot")
    for job, ids in (("0a1b2c3d", (1, 2)), ("4e5f6a7b", (3, 4))):
        loaded(site, **{f"dt=2031-03-01/part-{n}-{job}": rows(id) for n, id in enumerate(ids)})
    assert current(site, "id") == [(3,), (4,)]


def test_a_snapshot_that_a_restore_lost_is_not_missed_once_its_correction_is_loaded(snapshots):
    snapshots.configure(on_change="replace")
    loaded(snapshots, c_20310301=rows(1))
    [database] = snapshots.folder.glob("*.duckdb")
    backup = database.read_bytes()
    loaded(snapshots, c_20310302=rows(1, v="wrong"))
    database.write_bytes(backup)
    loaded(snapshots, c_20310302=rows(1, v="right"))
    assert current(snapshots) == [(1, "right")]
    assert snapshots.statuses() == {"c_20310301.csv": "loaded", "c_20310302.csv": "loaded"}

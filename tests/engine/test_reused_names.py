"""Several deliveries under one name, through `undo`, `retry`, restores and changes of the settings."""

import shutil

import duckdb
import pytest

from tests.site import BAD, csv, zipped


def appended_by_hand(duck):
    duck.drop("a.csv", csv(1))
    duck.run()
    duck.drop("a.csv", csv(2))
    duck.run()
    duck.retry("a.csv", on_change="append")


def test_turning_on_after_load_does_not_append_a_held_correction(duck):
    duck.drop("a.csv", csv(1, 2))
    duck.run()
    duck.drop("a.csv", csv(1, 3))
    duck.run()
    duck.configure(after_load={"move_to": "done"}).run()
    assert duck.ids() == [1, 2]


def test_a_dated_correction_under_move_to(duck):
    duck.configure(after_load={"move_to": "done"})
    duck.drop("s_2031-01-01.csv", csv(1, 2))
    duck.run()
    duck.drop("s_2031-01-01.csv", csv(1, 3))
    duck.run()
    assert (duck.ids(), duck.statuses()) == ([1, 2], {"s_2031-01-01.csv": "held"})
    duck.retry("s_2031-01-01.csv")
    assert duck.ids() == [1, 3]


def test_retry_after_undo_with_the_next_delivery_at_the_source(duck):
    duck.configure(after_load="delete")
    for i in (1, 2):
        duck.drop("s.csv", csv(i))
        duck.run()
    duck.undo("s.csv")
    duck.drop("s.csv", csv(3))
    duck.retry("s.csv")
    duck.run()
    assert sorted(duck.ids()) == [1, 2, 3]


def test_undo_and_retry_of_one_load(duck):
    appended_by_hand(duck)
    duck.undo(load=1)
    duck.retry("a.csv", load=1)
    assert sorted(duck.ids()) == [1, 2]


def test_undo_and_retry_of_the_name(duck):
    appended_by_hand(duck)
    duck.undo("a.csv")
    duck.retry("a.csv")
    assert sorted(duck.ids()) == [1, 2]


def test_a_restore(duck):
    duck.drop("z.csv", csv(9))
    duck.run()
    shutil.copy(duck.folder / "forebay.duckdb", duck.folder / "bak")
    appended_by_hand(duck)
    shutil.copy(duck.folder / "bak", duck.folder / "forebay.duckdb")
    duck.run()
    assert (duck.ids(), sorted(duck.statuses().values())) == ([9, 2], ["failed", "loaded", "loaded"])


def test_a_restore_keeps_a_duplicate_that_was_retried(duck):
    duck.drop("z.csv", csv(9))
    duck.run()
    shutil.copy(duck.folder / "forebay.duckdb", duck.folder / "bak")
    duck.drop("north.csv", csv(5))
    duck.drop("north_east.csv", csv(5))
    duck.run()
    duck.retry("north_east.csv")
    shutil.copy(duck.folder / "bak", duck.folder / "forebay.duckdb")
    duck.run()
    assert duck.ids() == [9, 5, 5]


def test_a_load_undone_a_second_time(duck):
    duck.configure(after_load={"move_to": "done"})
    for i in (1, 2, 3):
        duck.drop("s.csv", csv(i))
        duck.run()
    for _ in range(2):
        load = dict(duck.rows("id,_load"))[2]
        duck.undo(load=load)
        duck.retry("s.csv", load=load)
    assert sorted(duck.ids()) == [1, 2, 3]


def test_a_vanished_target_and_a_reused_name(duck):
    duck.configure(after_load="delete")
    duck.drop("a.csv", csv(1))
    duck.run()
    (duck.folder / "forebay.duckdb").rename(duck.folder / "unmounted")
    duck.drop("a.csv", csv(2))
    duck.run()
    assert duck.listing() == ["a.csv"]


def test_undo_and_retry_after_a_table_was_dropped(duck):

    duck.configure(table=None, after_load={"move_to": "done"})
    for tables in ({"a": [1], "b": [2]}, {"a": [3], "b": [4]}):
        duck.drop("d.zip", zipped(**tables))
        duck.run()
    with duckdb.connect(str(duck.folder / "forebay.duckdb")) as db:
        db.execute("drop table b")
    duck.run()
    duck.undo("d.zip")
    duck.retry("d.zip")
    assert (sorted(duck.ids("a")), sorted(duck.ids("b"))) == ([1, 3], [2, 4])


def test_retry_does_not_hide_an_earlier_bad_delivery(duck):
    duck.configure(after_load="delete")
    duck.drop("s.csv", BAD)
    duck.run()
    duck.drop("s.csv", csv(2))
    duck.retry(all=True)
    assert "quarantined" in duck.statuses().values()


@pytest.mark.parametrize("after_load", ["delete", {"move_to": "done"}])
def test_a_repeat_can_be_added_once(duck, after_load):
    duck.configure(after_load=after_load)
    for _ in range(2):
        duck.drop("s.csv", csv(1))
        report = duck.run()
    assert (duck.ids(), "forebay retry --on-change append s.csv" in report.notes[0].text) == ([1], True)
    for _ in range(2):
        duck.retry("s.csv", on_change="append")
        assert duck.ids() == [1, 1]


def test_deliveries_with_a_fixed_time_all_come_back(duck):
    duck.configure(after_load={"move_to": "done"})
    for id in (1, 2, 1):
        duck.drop("s.csv", csv(id), mtime=1_600_000_000)
        duck.run()
    duck.undo("s.csv")
    duck.retry("s.csv")
    assert sorted(duck.ids()) == [1, 1, 2]


def test_a_held_file_can_be_loaded_after_it_has_left_its_source(duck):
    for id in (1, 2):
        path = duck.drop("s.csv", csv(id))
        duck.run()
    path.unlink()
    assert (duck.retry("s.csv").ok, duck.ids()) == (True, [2])


def test_a_restore_that_brings_back_undone_rows_says_so(duck):
    duck.drop("s.csv", csv(1))
    duck.run()
    shutil.copy(duck.folder / "forebay.duckdb", duck.folder / "bak")
    duck.undo("s.csv")
    shutil.copy(duck.folder / "bak", duck.folder / "forebay.duckdb")
    assert any("forebay undo s.csv" in note.text for note in duck.run().notes)


def test_a_restore_does_not_turn_a_value_that_went_back_into_a_repeat(duck):
    duck.configure(after_load={"move_to": "done"}).drop("s.csv", csv(1))
    duck.run()
    shutil.copy(duck.folder / "forebay.duckdb", duck.folder / "bak")
    for id in (2, 1):
        duck.drop("s.csv", csv(id))
        duck.run()
    shutil.copy(duck.folder / "bak", duck.folder / "forebay.duckdb")
    assert (duck.run().ok, duck.ids()) == (True, [1, 2, 1])


def test_a_dated_file_that_comes_again_unchanged_is_a_reported_repeat(duck):
    duck.configure(after_load="delete")
    for _ in range(2):
        duck.drop("s_2031-01-01.csv", csv(1))
        report = duck.run()
    assert (report.duplicates, duck.ids(), duck.listing()) == (1, [1], [])

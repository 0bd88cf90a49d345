"""`on_change: tail`."""

import gzip

import pytest

import forebay
from forebay.ledger import open_ledger
from tests.site import csv, zipped


@pytest.fixture(autouse=True)
def tailing(site):
    site.configure(on_change="tail", settle="1h")


def test_only_whole_new_records_load_and_keep_their_lines(site, warehouse):
    site.drop("app.csv", "id,no")
    for text, rows in [("te\n1,a\n2,", 1), ('"b\n', 0), ('c"\n3,d', 1), ("\n", 1)]:
        site.append("app.csv", text)
        assert site.run().rows == rows
    assert [(row["note"], row["_line"]) for row in warehouse.rows()] == [("a", 2), ("b\nc", 3), ("d", 5)]
    assert site.why("app.csv").file.rows == 3


@pytest.mark.parametrize(("name", "pack"), [("app.csv.1", bytes), ("app.csv.1.gz", gzip.compress)])
def test_a_rotated_file_adds_only_what_was_not_loaded(site, warehouse, name, pack):
    site.drop("app.csv", csv(1, 2))
    site.run()
    site.drop(name, pack(csv(1, 2, 3).encode()))
    site.drop("app.csv", csv(4))
    site.lose_ledger()
    assert site.run().ok
    assert [(row["_file"], row["id"]) for row in warehouse.rows()][2:] == [(name, 3), ("app.csv", 4)]
    assert warehouse.ids() == [1, 2, 3, 4]


def test_a_new_log_that_starts_like_the_old_one_loads_whole(site, warehouse):
    for ids in ((1, 2, 3), (1, 4)):
        site.drop("app.csv", csv(*ids))
        site.run()
    assert warehouse.ids() == [1, 2, 3, 1, 4]


def test_an_earlier_copy_adds_nothing(site, warehouse):
    for ids in ((1,), (1, 2, 3)):
        site.drop("app.csv", csv(*ids))
        site.run()
    site.drop("backup.csv", csv(1, 2))
    assert "earlier copy of app.csv" in site.run().notes[0].text
    assert warehouse.ids() == [1, 2, 3]


def test_a_bad_record_stops_the_file_where_it_stood(site, warehouse):
    site.drop("app.csv", csv(1))
    site.run()
    site.append("app.csv", "2,b\n3\n4,d\n")
    (state,) = site.run().attention
    assert "line 4" in state.reason
    assert "Its earlier rows stay" in state.reason
    site.configure(schema={"max_bad_rows": 1}).retry("app.csv")
    site.append("app.csv", "5,e\n")
    site.run()
    assert warehouse.ids() == [1, 2, 4, 5]


def test_a_file_may_change_to_tail_and_back(site, warehouse):
    site.drop("app.csv", csv())
    for id, mode in enumerate(["ask", "tail", "tail", "ask", "tail", "tail"]):
        site.append("app.csv", f"{id},n\n")
        assert site.configure(on_change=mode).run().ok
        assert warehouse.ids() == list(range(id + 1))


def test_a_dropped_table_gets_the_whole_log_again(site, warehouse):
    site.drop("app.csv", csv(1))
    site.run()
    warehouse.clear()
    site.append("app.csv", "2,n\n")
    site.run()
    assert warehouse.ids() == [1, 2]


def test_a_lost_reply_doubles_nothing(site, steps, warehouse):
    site.drop("app.csv", csv(1))
    site.run()
    site.append("app.csv", "2,n\n")
    steps.at("after commit", forebay.Transient("Timed out."))
    assert (site.run().ok, warehouse.ids()) == (True, [1, 2])


def test_a_slower_process_that_catches_up_cannot_set_a_log_back(site, steps, warehouse):
    site.drop("app.csv", csv(1))
    site.run()
    (stale,) = [update for (update,) in steps.made("record") if update.receipts]
    site.append("app.csv", "2,n\n")
    site.run()
    site.drop("other.csv", csv(3))
    ledger = open_ledger(None, str(site.folder))
    steps.at("before commit", lambda: ledger.record(stale))
    site.run()
    ledger.close()
    site.append("app.csv", "4,n\n")
    site.run()
    assert warehouse.ids() == [1, 2, 3, 4]


def test_an_archive_cannot_be_followed(site):
    site.drop("a.zip", zipped(x=[1]))
    assert "Use another `on_change`" in site.run().attention[0].reason


def test_rejects_add_up_as_the_file_grows(site, warehouse):
    site.configure(format={"type": "json"}, schema={"max_bad_rows": 5})
    site.drop("a.jsonl", "")
    steps = [("bad\n", [1]), ('{"id":1}\n', [1]), ('bad\n{"id":2}\n', [1, 3]), ('{"id":3}\n', [1, 3])]
    steps += [("bad\n", [1, 3, 6]), ("bad\n", [1, 3, 6, 7]), ('{"id":4}\n', [1, 3, 6, 7])]

    def assert_rejects(lines):
        assert [reject.line for reject in forebay.rejects(config=site.folder)] == lines
        assert site.why("a.jsonl").file.rejected == len(lines)

    for text, lines in steps:
        site.append("a.jsonl", text)
        site.run()
        assert_rejects(lines)
    site.retry("a.jsonl")
    assert_rejects([1, 3, 6, 7])
    assert warehouse.ids() == [1, 2, 3, 4]

"""Passes over listings that count as very large, because the limits are made tiny."""

import random

import pytest

from forebay.engine.discover import backlog, packed_listing
from forebay.engine.loader import loop
from forebay.engine.receipts.synced_target import SyncedTarget
from forebay.errors import Transient
from tests.site import BAD, LONG_AGO, csv, until


@pytest.fixture(autouse=True)
def slices(monkeypatch):
    """The number of files in each call of `load`."""
    sizes, load = [], loop._load_now  # A module that is first imported meanwhile would keep a patched `load`.
    monkeypatch.setattr(packed_listing, "MANY", 2)
    monkeypatch.setattr(packed_listing, "PAGE", 3)
    monkeypatch.setattr(backlog, "PAGE", 5)
    monkeypatch.setattr(backlog, "SLICE", 4)
    monkeypatch.setattr(backlog, "_UNPACKED_AT_ONCE", 2)
    monkeypatch.setattr(loop, "_load_now", lambda *given, last: sizes.append(len(given[2])) or load(*given, last))
    return sizes


def drop_shuffled(site, ids, into="inbox"):
    for id, name in zip(ids, random.Random(1).sample(range(100), len(ids)), strict=True):
        site.drop(f"{name}_{id}.csv", csv(id), into=into, mtime=LONG_AGO + 100 + id)


def test_files_of_two_sources_load_in_order_a_slice_at_a_time(duck, slices):
    duck.configure(connections=["inbox", "other"])
    drop_shuffled(duck, range(0, 14, 2))
    drop_shuffled(duck, range(1, 14, 2), into="other")
    assert duck.run().files == 14
    assert (duck.ids(), slices) == (list(range(14)), [4, 4, 4, 2])
    report = duck.run()
    assert (report.files, report.unchanged) == (0, 14)


def test_a_file_that_waited_takes_its_place_among_new_ones(duck, slices):
    duck.configure(settle="1h")
    duck.drop("slow.csv", csv(5), age=0)
    with duck.watching():
        until(lambda: duck.statuses() == {"slow.csv": "waiting"})
    duck.touch("slow.csv", LONG_AGO + 105)
    drop_shuffled(duck, [0, 1, 2, 3, 4, 6, 7])
    duck.run()
    assert (duck.ids(), slices) == (list(range(8)), [4, 4])


def test_a_renamed_file_keeps_its_rows_when_its_old_name_is_used_again(duck):
    duck.drop("a.csv", csv(0))
    duck.run()
    (duck.inbox / "a.csv").rename(duck.inbox / "z.csv")
    duck.drop("a.csv", csv(1), mtime=LONG_AGO - 1)
    drop_shuffled(duck, range(2, 9))
    assert duck.run().ok
    assert sorted(duck.ids()) == list(range(9))


def test_a_bad_file_blocks_the_later_slices_until_it_is_corrected(duck):
    duck.configure(on_error="block")
    drop_shuffled(duck, [0, *range(2, 10)])
    duck.drop("bad.csv", BAD, mtime=LONG_AGO + 101)
    assert len(duck.run().waiting) == 8
    assert duck.ids() == [0]
    duck.drop("bad.csv", csv(1), mtime=LONG_AGO + 500)
    duck.run()
    assert duck.ids() == list(range(10))


def test_no_later_slice_overtakes_one_that_met_an_outage(duck, slices, monkeypatch):
    drop_shuffled(duck, range(10))

    def down_for_the_second(synced, catch_up=SyncedTarget.catch_up):
        if len(slices) == 2:
            raise Transient("The target is down.")
        return catch_up(synced)

    with monkeypatch.context() as patch:
        patch.setattr(SyncedTarget, "catch_up", down_for_the_second)
        assert duck.run().problems
    assert duck.ids() == list(range(4))
    duck.run()
    assert duck.ids() == list(range(10))

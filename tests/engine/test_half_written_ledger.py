"""A ledger whose receipts are ahead of its cursor, as a crash or a slow process leaves it."""

from contextlib import closing

import pytest

from forebay.ledger import Update, open_ledger
from tests.site import csv


@pytest.fixture(params=[[], [1]], ids=["first commit", "later commit"])
def earlier(request, site):
    for id in request.param:
        site.drop(f"{id}.csv", csv(id))
    site.run()
    return request.param


def load_without_moving_the_cursor(site):
    with closing(open_ledger(None, site.folder)) as ledger:
        before = ledger.values_under("head|")
        site.drop("2.csv", csv(2))
        site.run()
        moved = ledger.values_under("head|")
        assert moved != before
        ledger.record(Update(values=dict.fromkeys(moved) | before))


@pytest.mark.parametrize("after_load", ["keep", "delete"])
def test_a_restore_to_the_cursor_is_noticed(site, warehouse, earlier, after_load):
    backup = dict(warehouse)
    load_without_moving_the_cursor(site)
    warehouse.clear()
    warehouse.update(backup)
    site.configure(after_load=after_load).run()
    assert warehouse.ids() == [*earlier, 2]


def test_without_a_restore_nothing_is_taken_for_lost(site, warehouse, earlier):
    load_without_moving_the_cursor(site)
    report = site.run()
    assert (report.files, report.notes, warehouse.ids()) == (0, [], [*earlier, 2])

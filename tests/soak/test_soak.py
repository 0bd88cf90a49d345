"""A short soak. `python -m tests.soak` runs long ones."""

import itertools
import sys
from contextlib import closing

import pytest

from tests.servers.control import Servers
from tests.soak import setups
from tests.soak.faults import BACK_UP, LOSE_LEDGER, RESTORE
from tests.soak.ledgers import SqliteLedger
from tests.soak.planted import PLANTS
from tests.soak.processes import SOURCE, Version
from tests.soak.run import Soak
from tests.soak.sources import Sftp
from tests.soak.targets import Postgres


@pytest.mark.skipif(sys.platform != "linux", reason="the servers and the full disk need Linux")
def test_the_tables_equal_the_model_after_every_kind_of_fault(tmp_path):
    # The servers are its own, because it kills them.
    with Servers() as servers, closing(Version(SOURCE)) as version:
        soak = Soak(servers, tmp_path, setups.Setup(Postgres, SqliteLedger, Sftp, setups.FEEDS), seed=1)
        with soak.rig:
            soak.rig.install(version, soak.feeds)
            for feed in soak.feeds:
                feed.deliver()
            soak.round([[fault] for fault in (*soak.faults, LOSE_LEDGER)], audit=False)
            soak.round([[BACK_UP], [RESTORE]], audit=True)
            soak.finish()
    assert soak.figures["work", "rows in the tables at the end"] > 100


def test_thirty_seeds_have_every_ledger_and_every_feed_on_every_target():
    chosen = [setups.setup_of(seed) for seed in range(1, 31)]
    found = {(setup.target, part) for setup in chosen for part in (setup.ledger, *setup.feeds)}
    assert found == set(itertools.product(setups.TARGETS, setups.LEDGERS + setups.FEEDS))
    assert {setup.source for setup in chosen} == set(setups.SOURCES)


@pytest.mark.parametrize("name", PLANTS)
def test_each_planted_fault_still_fits_the_code(name):
    assert compile(PLANTS[name].applied(), name, "exec")

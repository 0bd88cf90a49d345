"""Whatever happens to the files and to the process, the tables end up as the model's. FOREBAY_SEEDS=N tries more."""

import copy
import itertools
import os
import shutil
from contextlib import contextmanager

import pytest

import forebay.notify
from forebay.engine.loader import read_ahead
from tests.engine.histories import Archives, Deliveries, Tails
from tests.engine.operations import Rotations, Senders
from tests.engine.stand_ins import Crash

SEEDS = int(os.environ.get("FOREBAY_SEEDS", 8))
KINDS = [Deliveries, Archives, Tails]


@pytest.fixture
def begin(steps, monkeypatch):
    @contextmanager
    def begin(kind, seed, site, warehouse):
        history = kind(seed, site, steps, warehouse)

        def fire(command, webhook, payload, *more):
            steps.call("trigger", history.trigger, payload["table"])

        monkeypatch.setattr(forebay.notify, "fire", fire)
        monkeypatch.setattr(read_ahead, "JOB_FILES", history.random.choice([1, 2, 512]))
        monkeypatch.setattr(forebay.Target, "batch_bytes", history.random.choice([1, 50, 1 << 20]))
        try:
            yield history
        except BaseException as error:
            error.add_note("\n".join(map(str, [site.pipeline, *history.log])))
            raise

    return begin


@pytest.mark.parametrize(
    ("kind", "seed"), [(kind, seed) for kind in KINDS for seed in range(SEEDS * (3 if kind is Deliveries else 1))]
)
def test_a_random_history(begin, site, warehouse, kind, seed):
    with begin(kind, seed, site, warehouse) as history:
        history.play(12)


@pytest.mark.parametrize("kind", [Senders, Rotations])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_ordinary_operation(begin, site, warehouse, kind, seed):
    with begin(kind, seed, site, warehouse) as history:
        history.play(8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(1000, 1000 + max(SEEDS // 12, 1)))
def test_a_random_history_on_duckdb(begin, duck, kind, seed):
    with begin(kind, seed, duck, None) as history:
        history.play(5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2000, 2000 + max(SEEDS // 12, 1)))
def test_a_crash_at_every_step(begin, site, steps, warehouse, tmp_path_factory, kind, seed):
    with begin(kind, seed, site, warehouse) as history:
        history.play(2)
        for _ in range(2):
            history.change()
        backup = shutil.copytree(site.folder, tmp_path_factory.mktemp("backup") / "site")
        shared = {id(each): each for each in (site, steps, warehouse)}
        tables, model = dict(warehouse), copy.deepcopy(vars(history), dict(shared))
        for step in itertools.count():
            if not history.run(Crash(), step):
                break
            history.run()
            shutil.rmtree(site.folder)
            shutil.copytree(backup, site.folder)
            warehouse.clear()
            warehouse.update(tables)
            vars(history).update(copy.deepcopy(model, dict(shared)))
        assert step > 20

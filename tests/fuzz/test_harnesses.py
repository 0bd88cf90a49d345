"""Each harness on its seeds and on seeded mutations of them, so that it keeps working where atheris is absent."""

import importlib
import random
from pathlib import Path

import pytest

HARNESSES = sorted({each.stem for each in Path(__file__).parent.glob("[a-z]*.py")} - {"outcome", "test_harnesses"})


def mutated(rng, seeds):
    data = bytearray(rng.choice(seeds))
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(data) + 1), rng.choice(seeds)
        start = rng.randrange(len(other))
        data[at : at + rng.randrange(3)] = rng.choice([rng.randbytes(1), other[start : start + rng.randrange(6)]])
    return bytes(data)


@pytest.mark.parametrize("name", HARNESSES)
def test_every_input_gives_a_result_or_a_refusal(name):
    harness, rng = importlib.import_module(f"tests.fuzz.{name}"), random.Random(1)
    assert all(map(harness.check, harness.SEEDS))
    results = [harness.check(mutated(rng, harness.SEEDS)) for _ in range(100)]
    assert any(results) and not all(results)

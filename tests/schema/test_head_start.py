import random
from functools import partial

from forebay.schema import conform
from forebay.schema.head_start import HeadStart
from tests.schema.loading import Loaded, batch, load, terms

CELLS = ["1", "0.25", "-0.0", "0.8414709848078965", "1e-7", "2.5E+30", ""]
ODD_CELLS = ["NaN", "0.12345678901234567891", "1,5", "1,234", "1,5e3", "007", "12E3", "n/a", "word", "5%", "1e999"]


def test_an_early_exponent_does_not_have_the_whole_file_read_twice():
    served = []

    def batches():
        for number in range(200):
            served.append(number)
            yield batch({"v": ["1e-7" if number == 3 else "0.8414709848078965"]}, number + 2)

    sink = Loaded()
    sink.contract = conform(batches, None, terms(), sink).contract
    assert sink.types == {"v": "double"} and sink.values()[2:5] == [0.8414709848078965, 1e-7, 0.8414709848078965]
    assert len(sink.values()) == 200 and len(served) < 300


def test_it_gives_what_two_whole_readings_give(monkeypatch):
    def outcome(columns):
        done = load(columns, size=2)
        return done.contract, done.notes, done.rejects, repr(done.table().to_pylist())

    rng = random.Random(0)
    for _ in range(80):
        columns = {name: rng.choices(CELLS * 3 + rng.sample(ODD_CELLS, 2), k=8) for name in "ab"}
        with monkeypatch.context() as patch:
            patch.setattr("forebay.schema.conforming.HeadStart", partial(HeadStart, batches=0))
            expected = outcome(columns)
        assert outcome(columns) == expected, columns

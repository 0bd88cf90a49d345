"""The grammars against Python's own numbers and dates, and the short cuts against the grammars."""

import random
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.errors import BadFile
from forebay.schema import fit
from forebay.schema.dates import read_dates, read_iso_dates
from forebay.schema.evolution import widens
from forebay.schema.number_cells import read_number_cells, read_plain_cells
from forebay.schema.numbers import read_numbers, read_plain_numbers
from forebay.schema.reading import Declaration, Way
from tests.schema.loading import COMMAS, SEMICOLONS, TABS, batch, load, terms


def mutated(rng, text, alphabet):
    while rng.random() < 0.3:
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *alphabet]) + text[at + rng.randrange(2) :]
    return text or None


def spelt(number, mark, group):
    return f"{number:,f}".translate({ord("."): mark, ord(","): group})


def facts(reading):
    needs = (reading.whole, reading.scale, reading.signs, reading.proofs, reading.styled)
    return reading.values.to_pylist(), needs, reading.misfits.tolist(), reading.unread.tolist(), reading.codes.tolist()


@pytest.mark.parametrize("thousands", [None, "", " ", ","])
def test_the_short_cut_for_numbers_agrees_with_the_grammar(thousands):
    rng, taken = random.Random(1), 0
    for _ in range(5000):
        mark, group, scale = rng.choice(".,"), rng.choice(["", "", ".", ",", " ", "'"]), rng.choice([0, 0, 1, 3, 9])
        numbers = [Decimal(rng.randrange(-(size := 10 ** rng.randrange(22)), size)).scaleb(-scale) for _ in range(3)]
        texts = [mutated(rng, spelt(number, mark, group), "0011.,-+/ 'ex") for number in numbers]
        cells = pa.array(["9", *texts[: rng.randrange(1, 4)], *[None] * rng.randrange(2)], pa.string())[1:]
        style = "." if thousands == "," else rng.choice([None, mark, "either"])
        if quick := read_plain_numbers(cells, style, thousands):
            taken += 1
            assert facts(quick) == facts(read_numbers(cells, quick.style or style, thousands)), cells
    assert taken > 300


@pytest.mark.parametrize("declared", [False, True])
def test_the_short_cut_for_cells_agrees_with_the_grammar_of_amounts(declared):
    rng, taken = random.Random(4), 0
    for _ in range(1500):
        mark, group, scale = rng.choice(".,"), rng.choice(["", "", ".", ","]), rng.choice([0, 1, 3])
        numbers = [Decimal(rng.randrange(-(size := 10 ** rng.randrange(8)), size)).scaleb(-scale) for _ in range(2)]
        cells = pa.array([mutated(rng, spelt(number, mark, group), "00.,-+$%() ") for number in numbers], pa.string())
        way = Way("number", mark, declaration=Declaration(declared))
        if quick := read_plain_cells(cells, way, None):
            taken += 1
            strict = read_number_cells(cells, way, None)
            assert (facts(quick), quick.clues, quick.units) == (facts(strict), strict.clues, strict.units), cells
    assert taken > 300


@pytest.mark.parametrize("family", ["local", "zoned"])
def test_the_short_cut_for_dates_agrees_with_the_grammar(family):
    rng, taken = random.Random(2), 0
    for _ in range(6000):
        moment = datetime.min + timedelta(microseconds=rng.randrange(10 ** rng.choice([11, 17, 17])))
        text = moment.isoformat(rng.choice("T "), "microseconds")[: rng.choice([10, 13, 16, 19, 21, 26])]
        zone = rng.choice(["Z", "+02", "-0530", "+23:59"]) if family == "zoned" else ""
        cells = pa.array([mutated(rng, text + zone, "0123469-:. TZ+"), None], pa.string())
        if quick := read_iso_dates(cells, family):
            taken += 1
            assert facts(quick) == facts(read_dates(cells, family, None)), cells
    assert taken > 1000


exact_numbers = st.builds(
    lambda units, scale: Decimal(f"{units}e-{scale}"), st.integers(-(10**17), 10**17), st.integers(0, 18)
)
sizes = st.sampled_from([None, 1, 2])


@given(st.lists(st.integers(-(10**15) + 1, 10**15 - 1), min_size=1), st.integers(1, 15))
def test_decimals_of_fifteen_digits_are_exact(units, scale):
    numbers = [Decimal(each).scaleb(-scale) for each in [*units, 10**15 - 1]]
    assert load({"v": [f"{number:f}" for number in numbers]}).values() == numbers


@given(
    st.lists(st.lists(exact_numbers, min_size=1, max_size=4), min_size=1, max_size=3),
    st.sampled_from([(".", ""), (".", ","), (",", "."), (",", " "), (".", "'")]),
    sizes,
)
def test_numbers_survive_any_spelling_and_evolution(files, marks, size):
    files[0].append(Decimal("0.5"))
    loads, contract = [], None
    for numbers in files:
        loads.append(load({"v": [spelt(number, *marks) for number in numbers]}, contract=contract, size=size))
        assert contract is None or widens(contract.columns[0], loads[-1].types["v"])
        contract = loads[-1].contract
    assert [each.table(contract)["v"].to_pylist() for each in loads] == files


@given(
    st.lists(exact_numbers, min_size=1, max_size=4),
    st.sampled_from([(".", ""), (".", ","), (",", "."), (",", " ")]),
    st.sampled_from([("${}", "-${}"), ("{} €", "-{} €"), ("£ {}", "(£{})"), ("{} kr", "{}- kr"), ("{}%", "−{} %")]),
    sizes,
)
def test_amounts_survive_any_spelling(numbers, marks, forms, size):
    numbers = [*numbers, Decimal("0.5")]
    cells = [forms[number < 0].format(spelt(abs(number), *marks)) for number in numbers]
    places = 2 if "%" in forms[0] else 0
    assert load({"v": cells}, size=size).values() == [number.scaleb(-places) for number in numbers]


@given(st.lists(st.floats(allow_nan=False), max_size=5), sizes)
def test_doubles_survive(numbers, size):
    assert load({"v": [*map(repr, numbers), "1e5"]}, size=size, decimal=".").values() == [*numbers, 1e5]


@given(st.permutations(["0.5", "1e5", "0.12345678901234567891", "2.50"]), sizes)
def test_a_number_that_no_double_holds_is_found_wherever_it_is(cells, size):
    assert load({"v": cells}, size=size).values() == list(map(Decimal, cells))


@given(exact_numbers, st.integers(-25, 25), st.integers(0, 20), st.integers(0, 18))
def test_a_declared_decimal_takes_just_what_it_holds(number, power, whole, scale):
    cell, kind = f"{number:f}e{power}", f"decimal({max(whole + scale, 1)},{scale})"
    numerator, denominator = Decimal(cell).as_integer_ratio()
    units, rest = divmod(abs(numerator) * 10**scale, denominator)
    loaded = load({"v": ["0", cell]}, columns={"v": kind}, max_bad_rows=1)
    assert loaded.values()[1:] == ([] if rest or units >= 10 ** max(whole + scale, 1) else [Decimal(cell)])


SPELLINGS = [
    "%d/%m/%Y %H:%M:%S",
    "%m-%d-%Y %I:%M:%S %p",
    "%d.%m.%Y %H:%M:%S",
    "%B %d, %Y %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S",
]
moments = st.datetimes(datetime(1001, 1, 1), datetime(9998, 1, 1)).map(lambda moment: moment.replace(microsecond=0))


@given(st.lists(moments, max_size=5), st.sampled_from(SPELLINGS), st.none() | st.integers(-1439, 1439), sizes)
def test_timestamps_survive_any_spelling(values, spelling, minutes, size):
    zone = None if minutes is None else timezone(timedelta(minutes=minutes))
    values = [moment.replace(tzinfo=zone) for moment in [*values, datetime(2031, 6, 23)]]
    loaded = load({"v": [moment.strftime(f"{spelling}%z") for moment in values]}, size=size)
    assert loaded.values() == [moment.astimezone(UTC) if zone else moment for moment in values]


KINDS = [
    ["", "NA", "7", "-12", "1.5", "1.250", "1,250", "2,5", "1.234,5", "007", "1e3", "9007199254740993", "x"],
    ["", "-", "#N/A", "0", "950", "1.080", "1,080", "$5", "€1,5", "($1,200)", "5%", "2.5", "2.50", "12E3", '="7"'],
    ["", "NA", "2031-03-04", "05/06/2031", "23/06/2031", "06/23/2031", "2031-03-04 10:00", "2031-03-04 10:00Z"],
    ["", "-", "24/07/20", "24/08/01", "24/07/21", "03/07/20", "31/04/20", "23/06/55", "23/06/2031", "4. März 2031"],
]


@st.composite
def feeds(draw, count):
    kinds = [draw(st.sampled_from(choice)) for choice in (KINDS[:2], KINDS, KINDS[2:])]
    pools = [draw(st.lists(st.sampled_from(kind), min_size=1, max_size=4)) for kind in kinds]
    rows = st.lists(st.tuples(*map(st.sampled_from, pools)), min_size=1, max_size=4)
    return [dict(zip("abc", map(list, zip(*draw(rows), strict=True)), strict=True)) for _ in range(count)]


def outcome(cells, **settings):
    try:
        loaded = load(cells, **settings)
    except BadFile as bad:
        return bad.line, bad.column
    return loaded.contract, loaded.written and loaded.table().to_pylist(), [each.line for each in loaded.rejects]


@settings(max_examples=250)
@given(feeds(2), st.sampled_from([0, 9]), st.sampled_from([COMMAS, SEMICOLONS, TABS]))
def test_where_batches_end_makes_no_difference(files, budget, dialect):
    whole = outcome(files[0], dialect=dialect)
    assert outcome(files[0], size=1, dialect=dialect) == whole
    later = {"contract": whole[0], "max_bad_rows": budget, "dialect": dialect}
    assert outcome(files[1], size=1, **later) == outcome(files[1], **later)


@settings(max_examples=200)
@given(feeds(4))
def test_fit_agrees_with_each_file_alone(files):
    contract = load(files[1], contract=load(files[0]).contract, max_bad_rows=9).contract
    joined = fit(batch({name: files[2][name] + files[3][name] for name in "abc"}), contract, terms())
    if joined is not None:
        alone = [load(cells, contract=contract) for cells in files[2:]]
        assert all(each.contract == contract and not each.notes for each in alone)
        assert all(joined[name].to_pylist() == alone[0].values(name) + alone[1].values(name) for name in "abc")

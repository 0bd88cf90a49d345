"""JSON values as they reach a table, whichever records happen to share a chunk."""

import json
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from forebay.formats import text
from forebay.schema import conform
from tests.formats.typed_files import parsers
from tests.schema.loading import Loaded, terms

pytestmark = pytest.mark.usefixtures("chunks")


@pytest.fixture(params=[1, 40, 1 << 20])
def chunks(request, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", request.param)


def load(values, after=None, **settings):
    """A file with each value under the key `v`."""
    (parser,) = parsers("".join(f'{{"v":{value}}}\n' for value in values), "x.jsonl")
    loaded = Loaded()
    loaded.contract = conform(parser.batches, after and after.contract, terms(**settings), loaded).contract
    return loaded


@pytest.mark.parametrize(
    "values",
    [["1", '"1"', "true"], ["1.1", "1.25", "1e2"], ['{"a":1}', '{"b":0.5}', '{"b":0.25,"a":2}'], ["[1.5,2]", "[]"]],
)
def test_a_json_column_takes_values_as_written(values):
    assert load(values, after=load(['[1,"a"]'])).values() == values
    assert load([*values, '[1,"a"]']).values() == [*values, '[1,"a"]']


def test_a_text_column_takes_numbers_as_written():
    versions = ["1.1", "1.10", "1.25", "2", "1e2"]
    assert load(["1", "-0"], columns={"v": "text"}).values() == ["1", "-0"]
    assert load(versions, after=load(['"beta"'])).values() == versions
    assert load(versions, columns={"v": "text"}).values() == versions
    assert load([*versions, '"beta"']).values() == [*versions, "beta"]


def test_a_json_part_of_a_struct_takes_values_as_written():
    first = load(['{"id":1,"Parts":[{}]}'])
    assert first.types["v"] == 'struct<"id":bigint,"Parts":list<json>>'
    parts = [["1", '"1"'], ["1.1", "1.25"], ['{"a":1}', '{"b":2}']]
    later = load([f'{{"id":2,"parts":[{",".join(each)}]}}' for each in parts], after=first)
    assert later.values() == [{"id": 2, "Parts": each} for each in parts]


@pytest.mark.parametrize("settings", [{"decimal": ","}, {}])
def test_true_numbers_keep_their_point_among_strings_with_a_decimal_comma(settings):
    loaded = load(['"2,5"', "1.250", '"1.250,5"'], columns={"v": "decimal(18,3)"}, **settings)
    assert loaded.values() == [Decimal("2.5"), Decimal("1.25"), Decimal("1250.5")]


def test_a_true_number_is_no_proof_of_a_decimal_comma():
    declared = {"columns": {"v": "decimal(18,2)"}}
    later = load(["1.5", '"2.75"'], after=load(['"2,50"'], **declared), **declared)
    assert later.values() == [Decimal("1.5"), Decimal("2.75")]


POWERS = ["e-99999999", "e+-99999999", "e0xF0000000", "\\u0065-99999999", "e\\u002B-99999999"]


@pytest.mark.parametrize("tiny", ["1e-40", "-2E-55", "1.5e-0040", "1e-99999999", *(f'"1{each}"' for each in POWERS)])
def test_a_tiny_number_is_not_taken_for_zero(tiny):
    loaded = load(["1.5", tiny], after=load(["1.5"]), mode="strict", max_bad_rows=1)
    assert (loaded.values(), [bad.line for bad in loaded.rejects]) == ([Decimal("1.5")], [2])


def test_an_empty_object_fits_any_struct():
    assert load(["{}"], after=load(['{"a":1}']), mode="strict").values() == [{"a": None}]
    assert load(["{}", '{"a":1}']).values() == [{"a": None}, {"a": 1}]
    assert load(["{}", "{}"]).values() == ["{}", "{}"]


def test_a_list_of_nulls_beside_a_decimal():
    loaded = load(['{"a":[null,null],"b":0.5}'] * 3)
    assert loaded.values() == [{"a": [None, None], "b": Decimal("0.5")}] * 3


class Number(str):
    pass


NUMBERS = ["0", "-7", "1.50", "0.001", "1e2", "-1.5E+3", str(2**63), "1e300", "NaN", "-Infinity", "0." + "1" * 19]
STRINGS = ['""', '"a"', '"é\\u00e9"', '"\\\\"', '"a\\\\\\"b"', '"\\/\\n"', '"{[,: ]}"', '"NaN"', '"\\ud83d\\ude00"']
KEYS = ['"a"', '"\\u0062"', '"x:y"', '"\\""', '"é"']


def maker(chance, depth=0):
    """A function that writes values of one shape, with now and then a null or another shape."""
    kind = chance.choice(["number", "string", "boolean", *["array", "object", "object"] * (depth < 3)])
    scalars = {"number": chance.sample(NUMBERS, 2), "string": STRINGS, "boolean": ["true", "false"]}
    inner = {} if kind in scalars else {key: maker(chance, depth + 1) for key in chance.sample(KEYS, 3)}

    def make():
        gap = chance.choice(["", "", " ", "\t    "])
        if (roll := chance.random()) < 0.15:
            return "null" if roll < 0.1 else maker(chance, depth + 1)()
        if kind in scalars:
            return chance.choice(scalars[kind])
        if kind == "array":
            return f"[{gap}{f'{gap},'.join(next(iter(inner.values()))() for _ in range(chance.randrange(3)))}]"
        members = [f"{key}{gap}:{gap}{inner[key]()}" for key in chance.sample(list(inner), chance.randrange(4))]
        return f"{{{f',{gap}'.join(members)}{gap}}}"

    return make


def parsed(written):
    return json.loads(written, parse_int=Number, parse_float=Number, parse_constant=Number)


def spelt(value):
    """Tells a number from a string of its digits. In a json column, NaN is a string."""
    if isinstance(value, dict):
        return [(key, spelt(item)) for key, item in value.items()]
    if isinstance(value, list):
        return tuple(map(spelt, value))
    return ("number", value) if type(value) is Number and value[-1].isdigit() else value


def is_intact(held, kind, value):
    if value is None or held is None:
        return held is value
    if kind == pa.json_():
        return spelt(parsed(held)) == spelt(value)
    if pa.types.is_struct(kind):
        return set(value) <= set(held) and all(is_intact(held[f.name], f.type, value.get(f.name)) for f in kind)
    if pa.types.is_list(kind):
        return len(held) == len(value) and all(map(is_intact, held, [kind.value_type] * len(held), value))
    if kind in (pa.string(), pa.bool_()):
        return held == (json.dumps(value) if type(value) is bool and kind == pa.string() else value)
    return type(value) is Number and (Decimal(str(held)) == Decimal(value) or (held != held and value == "NaN"))


def test_any_values_are_intact():
    for seed in range(120):
        make = maker(random.Random(seed))
        values = [make() for _ in range(6)]
        column = load(values).table().column("v")
        assert all(map(is_intact, column.to_pylist(), [column.type] * 6, map(parsed, values))), seed


def test_a_stray_quote_before_arrays_costs_only_its_line():
    (parser,) = parsers('{"a"b":[1]}\n{"a":[1,2]}\n{"a":[3]}\n', "x.jsonl")
    batches = list(parser.batches())
    assert [reject.line for batch in batches for reject in batch.rejects] == [1]
    assert [line for batch in batches for line in batch.lines.to_pylist()] == [2, 3]

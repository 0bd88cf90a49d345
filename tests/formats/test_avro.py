import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from forebay.errors import BadFile
from tests.formats.typed_files import Read

FEE = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
MOMENT = datetime(9999, 1, 2, tzinfo=UTC)


def avro(schema, records, **settings):
    fastavro.writer(out := io.BytesIO(), schema, records, **settings)
    return out.getvalue()


def record(**fields):
    return {"type": "record", "name": "r", "fields": [{"name": name, "type": of} for name, of in fields.items()]}


@pytest.mark.parametrize(
    ("kind", "written", "expected"),
    [
        ({"type": "int", "logicalType": "date"}, [date(2031, 3, 4)], None),
        ({"type": "long", "logicalType": "timestamp-millis"}, [MOMENT], None),
        (["null", FEE], [Decimal("-0.10"), None], None),
        ({"type": "array", "items": FEE}, [[Decimal("1.50")], []], None),
        ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, ["B"], None),
        ({"type": "fixed", "name": "f", "size": 2}, [b"ab"], None),
        ({"type": "map", "values": "long"}, [{"k": 1}], [[("k", 1)]]),
        (["int", "long"], [1, 2**40], None),
        (
            ["null", "long", "string"],
            [1, "1", None],
            [{"long": 1, "string": None}, {"long": None, "string": "1"}, None],
        ),
    ],
)
def test_types(kind, written, expected):
    assert Read(avro(record(v=kind), [{"v": value} for value in written])).column("v") == (expected or written)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz", "zstandard"])
def test_codecs_and_cut_off_files(codec):
    data = avro("long", range(500), codec=codec, sync_interval=100)
    read = Read(data)
    assert read.column("value") == list(range(500)) and read.lines == list(range(1, 501))
    with pytest.raises(BadFile, match="cut off"):
        Read(data[:-3])


def test_a_type_that_contains_itself_is_json():
    leaf = {"fee": Decimal("0.10"), "kids": []}
    data = avro(record(fee=FEE, kids={"type": "array", "items": "r"}), [{"fee": Decimal(1), "kids": [leaf]}])
    assert json.loads(Read(data).column("kids")[0][0], parse_float=Decimal) == leaf


@pytest.mark.parametrize(("items", "item"), [("null", None), (record(a="null") | {"name": "e"}, {"a": None})])
def test_items_that_take_no_room_count_against_the_limit(items, item):
    schema = record(v={"type": "array", "items": items})
    data = avro(schema, [{"v": [item] * 10}] * 9)
    assert Read(data, limits={"record_bytes": 1000}).column("v") == [[item] * 10] * 9
    with pytest.raises(BadFile, match=r"limits\.record_bytes"):
        Read(avro(schema, [{"v": [item] * 2000}]), limits={"record_bytes": 1000})


def test_records_that_take_no_room_count_against_the_limit():
    with pytest.raises(BadFile, match=r"limits\.expanded_bytes"):
        Read(avro(record(v="null"), [{"v": None}] * 2000), limits={"expanded_bytes": 1000})

"""Avro, against fastavro. An input is a whole file, or a schema on one line and then a block without its size."""

import io
import json

import fastavro

from forebay.errors import BadFile
from forebay.formats import Document
from forebay.formats.avro import AvroParser
from forebay.model import Content
from forebay.model.options import Limits
from tests.formats.test_avro import FEE, avro, record
from tests.fuzz.outcome import outcome_of, refusal

LIMITS = Limits(record_bytes=4096, columns=100, expanded_bytes=4096)
SYNC = b"0123456789abcdef"
PLAIN = record(a="long", b=["null", "string"], c="boolean")
FILES = [
    avro(PLAIN, [{"a": 1, "b": "é", "c": True}, {"a": -2, "b": None, "c": False}], codec=codec, sync_marker=SYNC)
    for codec in ("null", "deflate", "snappy", "bzip2", "xz", "zstandard")
]
BLOCKS = [
    (record(a=FEE, b={"type": "int", "logicalType": "date"}), b"\2\2\x7f\x08"),
    (record(a={"type": "array", "items": ["int", "string"]}), b"\2\4\0\2\2\2x\0"),
    (record(a={"type": "map", "values": {"type": "enum", "name": "e", "symbols": ["A"]}}), b"\2\2\2k\0\0"),
    (record(a={"type": "long", "logicalType": "timestamp-nanos"}, b=["null", "r"]), b"\2\2\2\4\0"),
    ({"type": "fixed", "name": "f", "size": 12, "logicalType": "duration"}, b"\2" + bytes(12)),
    ({"type": "bytes", "logicalType": "big-decimal"}, b"\2\6\2\x7f\4"),
    (record(a="null", b={"type": "array", "items": "null"}), b"\2\4\0"),
    (record(a="null"), b"\4"),
]
SEEDS = [*FILES, *(json.dumps(schema, separators=(",", ":")).encode() + b"\n" + block for schema, block in BLOCKS)]


def contained(schema, block):
    """The block starts with its count of records, whose last byte is the first one under 128."""
    end = next((at + 1 for at, byte in enumerate(block) if byte < 128), 0)
    (out := io.BytesIO()).write(b"Obj\1")
    fastavro.schemaless_writer(out, {"type": "map", "values": "bytes"}, {"avro.schema": schema})
    out.write(SYNC + block[:end])
    fastavro.schemaless_writer(out, "bytes", block[end:])
    return out.getvalue() + SYNC


def check_plain_values(file, found):
    try:
        reader = fastavro.reader(io.BytesIO(file))
        records = list(reader)
    except Exception:  # It refuses some names that forebay takes.
        return
    assert len(records) == len(found.rows)
    for at, name in enumerate(found.parser.names):
        for theirs, ours in zip(records, found.rows, strict=True):
            value = theirs.get(name) if isinstance(theirs, dict) else theirs
            assert type(value) is not type(ours[at]) or type(value) not in (int, bool, bytes) or value == ours[at]


def check(data):
    file = data if data.startswith(b"Obj") else contained(*data.partition(b"\n")[::2])
    try:
        found = outcome_of(AvroParser(Document("file", Content.of(file), limits=LIMITS)))
    except BadFile as error:
        return refusal(error)
    if found:
        assert found.lines == list(range(1, len(found.rows) + 1))
        check_plain_values(file, found)
    return bool(found)

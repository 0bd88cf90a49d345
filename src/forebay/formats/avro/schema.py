"""How each Avro type is decoded, and the Arrow type that it gets."""

from __future__ import annotations

import base64
import io
import json
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count
from typing import Any
from uuid import UUID

import fastavro
import pyarrow as pa

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_LOGICAL = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time32("ms"),
    ("long", "time-micros"): pa.time64("us"),
    **{("long", f"timestamp-{word}"): pa.timestamp(unit, "UTC") for word, unit in _UNITS.items()},
    **{("long", f"local-timestamp-{word}"): pa.timestamp(unit) for word, unit in _UNITS.items()},
}
_DURATION = ("months", "days", "milliseconds")
_MOST_ZEROS = 1000  # A decimal with a greater scale is written with an exponent
_WIDENINGS = ({"int", "long"}, {"float", "double"})


@dataclass
class AvroShape:
    """One Avro type. fastavro is given `wire`, which has no logical types: its own conversions round and overflow."""

    label: str
    wire: Any
    arrow: pa.DataType
    convert: Callable[[Any], Any] | None = None  # From a decoded value, never None, to one that Arrow takes
    fields: dict[str, AvroShape] | None = None  # Of a record, or the branches of a union
    item: AvroShape | None = None  # Of an array or a map
    is_record: bool = False
    takes_room: bool = True  # False if its values have no bytes in the file, as with `null`
    whole: AvroShape | None = field(default=None, repr=False)  # The record that a recursive reference stands for
    counted: AvroShape | None = None  # The item inside a wrapper from `Schema._counted`

    def prepared(self, value: Any) -> Any:
        return value if value is None or self.convert is None else self.convert(value)


class Schema:
    def __init__(self, text: bytes) -> None:
        self._named: dict[str, AvroShape] = {}
        self._numbers = count()
        self.is_recursive = self.has_counted_items = False
        self.longest_symbol = 0  # Of any enum
        self.root = self._shape(json.loads(text), "")

    def _shape(self, schema: Any, space: str) -> AvroShape:
        if isinstance(schema, list):
            return self._union([self._shape(branch, space) for branch in schema])
        if isinstance(schema, str):
            if schema not in _PRIMITIVES:
                return self._known(schema, space)
            return AvroShape(schema, schema, _PRIMITIVES[schema], takes_room=schema != "null")
        kind = schema["type"]
        if kind in ("record", "error", "enum", "fixed"):
            return self._define(schema, space)
        if kind in ("array", "map"):
            item = self._shape(schema["items" if kind == "array" else "values"], space)
            return _collection(kind, item if item.takes_room or kind == "map" else self._counted(item))
        return _logical(schema, self._shape(kind, space))

    def _known(self, name: str, space: str) -> AvroShape:
        shape = self._named.get(f"{space}.{name}") or self._named.get(name) or self._named.get(f".{name}")
        if shape is None:
            raise ValueError(f'its schema uses the unknown type "{name}"')
        if shape.arrow is not None:
            return AvroShape(**{**vars(shape), "wire": shape.wire["name"]})
        self.is_recursive = True
        return AvroShape(shape.label, shape.wire["name"], pa.json_(), lambda value: _json(shape, value), whole=shape)

    def _define(self, schema: dict[str, Any], space: str) -> AvroShape:
        stated, _, label = schema["name"].rpartition(".")
        space = stated or schema.get("namespace", space) or ""
        name, wire = f"{space}.{label}", {"type": schema["type"], "name": self._new_name()}
        if schema["type"] == "enum":
            # fastavro refuses symbols that other writers allow, so it gets numbers.
            symbols = {f"s{number}": symbol for number, symbol in enumerate(schema["symbols"])}
            self.longest_symbol = max([self.longest_symbol, *map(len, symbols.values())])
            self._named[name] = AvroShape(label, wire | {"symbols": list(symbols)}, pa.string(), symbols.__getitem__)
        elif schema["type"] == "fixed":
            if (size := schema["size"]) < 0:
                raise ValueError(f'its type "{label}" has a negative size')
            self._named[name] = _logical(schema, AvroShape(label, wire | {"size": size}, pa.binary()))
            self._named[name].takes_room = size >= 1
        else:
            shape = self._named[name] = AvroShape(label, wire, None, is_record=True)
            fields = {member["name"]: self._shape(member["type"], space) for member in schema["fields"]}
            if len(fields) < len(schema["fields"]):
                raise ValueError(f'its record "{label}" has two fields of one name')
            shape.wire = _wire_record(wire["name"], fields)
            shape.takes_room = any(member.takes_room for member in fields.values())
            _fill(shape, fields)
        return self._named[name]

    def _union(self, branches: list[AvroShape]) -> AvroShape:
        present = [branch for branch in branches if branch.wire != "null"]
        if len(present) < 2 or {branch.label for branch in present} in _WIDENINGS:
            widest = max(present or branches, key=lambda branch: branch.label in ("long", "double"))
            return AvroShape(**{**vars(widest), "wire": [branch.wire for branch in branches], "takes_room": True})
        # A record of one field is encoded as the field is. Wrapped so, each value comes back named by its branch.
        fields: dict[str, AvroShape] = {}
        wire: list[Any] = []
        for number, branch in enumerate(branches):
            if branch.wire == "null":
                wire.append("null")
                continue
            label = f"{branch.label}_{number}" if branch.label in fields else branch.label
            fields[label] = branch
            wire.append(_wire_record(self._new_name(), {label: branch}))
        return _fill(AvroShape("union", wire, None), fields)

    def _counted(self, item: AvroShape) -> AvroShape:
        """An array may claim any number of items that take no room. Each gets a field that is read as 0 bytes.

        The stream can count those reads, and stop the decoder before the items fill the memory.
        """
        self.has_counted_items = True
        mark = AvroShape("mark", {"type": "fixed", "name": self._new_name(), "size": 0}, None)
        wire = _wire_record(self._new_name(), {"mark": mark, "item": item})
        return AvroShape(item.label, wire, item.arrow, lambda value: item.prepared(value["item"]), counted=item)

    def _new_name(self) -> str:
        return f"t{next(self._numbers)}"


def _wire_record(name: str, fields: dict[str, AvroShape]) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": key, "type": of.wire} for key, of in fields.items()]}


def _fill(shape: AvroShape, fields: dict[str, AvroShape]) -> AvroShape:
    shape.fields = fields
    shape.arrow = pa.struct({name: member.arrow for name, member in fields.items()})
    if not fields:
        shape.arrow, shape.convert = pa.json_(), json.dumps
    elif any(member.convert for member in fields.values()):
        shape.convert = lambda record: {name: fields[name].prepared(value) for name, value in record.items()}
    return shape


def _collection(kind: str, item: AvroShape) -> AvroShape:
    if kind == "array":
        shape = AvroShape(kind, {"type": kind, "items": item.wire}, pa.list_(item.arrow), item=item)
        shape.convert = item.convert and (lambda values: [item.prepared(value) for value in values])
    else:
        shape = AvroShape(kind, {"type": kind, "values": item.wire}, pa.map_(pa.string(), item.arrow), item=item)
        shape.convert = item.convert and (lambda values: {key: item.prepared(value) for key, value in values.items()})
    return shape


def _logical(schema: dict[str, Any], plain: AvroShape) -> AvroShape:
    """As the specification asks, a logical type that is unknown or invalid leaves the plain one."""
    logical, kind = str(schema.get("logicalType")), str(schema["type"])
    label = logical.replace("-", "_")
    if (kind, logical) in _LOGICAL:
        return AvroShape(label, plain.wire, _LOGICAL[kind, logical])
    if logical == "decimal" and kind in ("bytes", "fixed"):
        precision, scale = int(schema.get("precision", 0)), int(schema.get("scale", 0))
        if precision > 38:
            style = "f" if abs(scale) <= _MOST_ZEROS else ""
            return AvroShape(label, plain.wire, pa.string(), lambda raw: format(_decimal(raw, scale), style))
        if precision and 0 <= scale <= precision:
            return AvroShape(label, plain.wire, pa.decimal128(precision, scale), lambda raw: _decimal(raw, scale))
    if (logical, kind) == ("big-decimal", "bytes"):
        return AvroShape(label, plain.wire, pa.string(), _big_decimal)
    if (logical, schema.get("size")) == ("uuid", 16):
        return AvroShape(label, plain.wire, pa.string(), lambda raw: str(UUID(bytes=raw)))
    if (logical, schema.get("size")) == ("duration", 12):
        arrow = pa.struct(dict.fromkeys(_DURATION, pa.int64()))
        return AvroShape(
            label, plain.wire, arrow, lambda raw: dict(zip(_DURATION, struct.unpack("<3I", raw), strict=True))
        )
    return plain


def _decimal(unscaled: bytes, scale: int) -> Decimal:
    return Decimal(f"{int.from_bytes(unscaled, 'big', signed=True)}e{-scale}")


def _big_decimal(raw: bytes) -> str:
    stream = io.BytesIO(raw)
    parts: list[Any] = [fastavro.schemaless_reader(stream, kind) for kind in ("bytes", "int")]
    return str(_decimal(*parts))


def _json(shape: AvroShape, value: Any) -> str:
    """A decoded value as JSON text, for types that contain themselves and so have no Arrow form."""
    shape = shape.whole or shape
    if shape.counted:
        return _json(shape.counted, value["item"])
    if value is None:
        return "null"
    if shape.item and isinstance(value, list):
        return f"[{','.join(_json(shape.item, item) for item in value)}]"
    if shape.item or shape.fields is not None:
        inner = dict.fromkeys(value, shape.item) if shape.item else shape.fields or {}
        return "{" + ",".join(f"{json.dumps(key)}:{_json(inner[key], item)}" for key, item in value.items()) + "}"
    value = shape.prepared(value)
    if pa.types.is_temporal(shape.arrow):
        value = pa.array([value], shape.arrow).cast(pa.string())[0].as_py()
    elif isinstance(value, bytes):
        value = base64.b64encode(value).decode()
    elif isinstance(value, float) and not math.isfinite(value):
        value = json.dumps(value)
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)

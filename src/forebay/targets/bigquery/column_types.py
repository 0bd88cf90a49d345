"""A contract's columns in BigQuery: their types, their way in through Parquet, and their way out."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from forebay.model import Column
from forebay.targets.sql.columns import CatalogColumn

_TYPES = {
    "text": "STRING",
    "bigint": "INT64",
    "double": "FLOAT64",
    "boolean": "BOOL",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "DATETIME",
    "timestamptz": "TIMESTAMP",
    "binary": "BYTES",
    "decimal(38,9)": "NUMERIC",
}
_NAMES = {sql: name for name, sql in _TYPES.items()}
_API_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL", "STRUCT": "RECORD"}
# ARRAY turns NULL into [] and refuses NULL elements and lists of lists, and JSON rounds numbers. Text loses nothing.
_WIDER = {"smallint": "bigint", "integer": "bigint", "float": "double", "json": "text"}
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")
# What Parquet carries in place of a type that BigQuery would misread from it, and how SQL gets the value back
_CARRIED = {
    "time": ("bigint", "TIME(TIMESTAMP_MICROS({}))"),
    "timestamp": ("bigint", "DATETIME(TIMESTAMP_MICROS({}))"),
    "timestamptz": ("bigint", "TIMESTAMP_MICROS({})"),
}
_PARSED = {"JSON": "PARSE_JSON({})", "GEOGRAPHY": "ST_GEOGFROMTEXT({})"}


def held_as(kind: str) -> str:
    if decimal := _DECIMAL.fullmatch(kind):
        precision, scale = map(int, decimal.groups())
        return "decimal(38,9)" if scale <= 9 and precision - scale <= 29 else kind
    return "text" if kind.endswith(">") else _WIDER.get(kind, kind)


def sql_type(kind: str) -> str:
    held = held_as(kind)
    return _TYPES.get(held) or held.replace("decimal", "BIGNUMERIC")


def declared_type(field: Mapping[str, Any]) -> str:
    """The SQL type of a field that is given in the API's form."""
    sizes = [field[key] for key in ("maxLength", "precision", "scale") if key in field]
    bare = _API_NAMES.get(field["type"], field["type"])
    sql = f"{bare}({','.join(map(str, sizes))})" if sizes else str(bare)
    return f"ARRAY<{sql}>" if field.get("mode") == "REPEATED" else sql


def stored(field: Mapping[str, Any]) -> CatalogColumn:
    sql = declared_type(field)
    bare = sql.partition("(")[0]
    kind, native = _NAMES.get(bare), None
    if bare.endswith("NUMERIC") and bare[0] != "A" and 0 < int(field.get("precision", 0)) <= 38:
        kind = f"decimal({field['precision']},{field.get('scale', 0)})"
    elif bare == "BIGNUMERIC":
        kind, native = f"decimal(38,{field.get('scale', 0 if 'precision' in field else 9)})", sql
    elif kind is None:
        kind, native = "text" if sql == "GEOGRAPHY" else "json", sql
    required, has_default = field.get("mode") == "REQUIRED", bool(field.get("defaultValueExpression"))
    max_length = int(field["maxLength"]) if bare == "STRING" and "maxLength" in field else None
    return CatalogColumn(
        Column(field["name"], kind, required=required, max_length=max_length, native=native, has_default=has_default)
    )


def is_writable(column: Column) -> bool:
    return not column.native or column.native in _PARSED or column.native.startswith("BIGNUMERIC")


def carried_as(kind: str) -> str:
    return _CARRIED[kind][0] if kind in _CARRIED else held_as(kind)


def from_carried(column: Column, name: str) -> str:
    """SQL for the value of `column`, from the staging table's column `name`."""
    if column.native in _PARSED:
        return _PARSED[column.native].format(name)
    return _CARRIED[column.type][1].format(name) if column.type in _CARRIED else name


def widens_in_place(field: Mapping[str, Any], new: Column) -> bool:
    """Whether forebay makes this change with ALTER COLUMN SET DATA TYPE."""
    before, after = declared_type(field).partition("(")[0], sql_type(new.type)
    return (before, after) in (("INT64", "NUMERIC"), ("NUMERIC", "NUMERIC"), ("STRING", "STRING"))


def quoted(text: str, mark: str) -> str:
    """GoogleSQL escapes names and strings alike, with backslashes."""
    escaped = text.replace("\\", "\\\\").replace(mark, "\\" + mark)
    return mark + re.sub(r"[\x00-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", escaped) + mark

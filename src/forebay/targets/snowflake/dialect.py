"""Snowflake's names and types, and a table's columns as DESCRIBE TABLE gives them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import xxhash

from forebay.model import Column
from forebay.targets.snowflake.settings import UNQUOTED, as_stored
from forebay.targets.sql.columns import CatalogColumn
from forebay.targets.sql.dialect import Dialect

MAX_TEXT_BYTES = 16 << 20  # Of a VARCHAR without a length. A BINARY has half as many.
EXACT_TEXT = "DEFAULT_DDL_COLLATION = ''"  # Without this, text columns would get any collation that the schema has.
_SQL_TYPES = {
    "text": "VARCHAR",
    "bigint": "NUMBER(38,0)",
    "double": "FLOAT",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME(6)",
    "timestamp": "TIMESTAMP_NTZ(6)",
    "timestamptz": "TIMESTAMP_TZ(6)",
    "binary": "BINARY",
}
_NAMES = {sql.partition("(")[0]: name for name, sql in _SQL_TYPES.items()} | {"TIMESTAMP_LTZ": "timestamptz"}
# VARIANT rounds a number of more than 38 digits, and tells no NULL of SQL from one of JSON inside. Text loses nothing.
_HELD_AS = {"smallint": "bigint", "integer": "bigint", "decimal(38,0)": "bigint", "float": "double", "json": "text"}


@dataclass(frozen=True)
class SnowflakeColumn(CatalogColumn):
    sql_type: str = ""  # With any collation
    in_key: bool = False
    comment: str = ""


@dataclass(frozen=True)
class SnowflakeDialect(Dialect):
    """`database` and `schema` are as the catalog spells them."""

    database: str
    # Of each table as it was last seen: the columns that a failed commit has left under a helper's name
    unnamed: dict[str, dict[str, str]] = field(default_factory=dict)

    def name(self, text: str) -> str:
        return quoted(other_case(text))

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def split(self, table: str) -> tuple[str, str]:
        """As the catalog spells them."""
        schema, dot, name = table.partition(".")
        return (as_stored(schema), as_stored(name)) if dot else (self.schema, as_stored(table))

    def table(self, table: str) -> str:
        return ".".join(map(quoted, (self.database, *self.split(table))))

    def source(self, table: str) -> str:
        named = [
            f"{self.name(helper)} AS {self.name(column)}" for column, helper in self.unnamed.get(table, {}).items()
        ]
        return f"(SELECT *, {', '.join(named)} FROM {self.table(table)})" if named else self.table(table)

    def information(self, view: str) -> str:
        return f"{quoted(self.database)}.information_schema.{view}"

    def held_as(self, kind: str) -> str:
        return "text" if kind.endswith(">") or kind == "decimal(38,38)" else _HELD_AS.get(kind, kind)

    def type(self, kind: str) -> str:
        held = self.held_as(kind)
        return _SQL_TYPES.get(held) or held.replace("decimal", "NUMBER")

    def selected(self, column: Column) -> str:
        """Timestamps come as numbers, which are quicker to read."""
        name = self.name(column.name)
        if column.type.startswith("timestamp"):
            return f"DATE_PART(EPOCH_MICROSECOND, {name})"
        return f"ST_ASEWKT({name})" if column.native in ("GEOGRAPHY", "GEOMETRY") else name

    def same_key(self, key: Sequence[Column], one: str, other: str) -> str:
        """The empty collation is the exact one."""
        sides = ([f"{side}.{self.name(each.name)}" for side in (one, other)] for each in key)
        return " AND ".join(
            " = ".join(f"COLLATE({side}, '')" if column.type == "text" else side for side in pair)
            for column, pair in zip(key, sides, strict=True)
        )

    def delete_by_key(self, table: str, key: Sequence[Column], staged: str) -> str:
        """Snowflake documents no alias for the table of a DELETE."""
        same = self.same_key(key, quoted(self.split(table)[1]), "_forebay_gone")
        return f"DELETE FROM {self.table(table)} USING {staged} AS _forebay_gone WHERE {same}"

    def draft_prefix(self, table: str) -> str:
        """How the names of the table's drafts start."""
        return f"_FOREBAY_DRAFT_{xxhash.xxh3_64_hexdigest(self.table(table).encode()).upper()}_"

    def draft(self, table: str, claim: str) -> str:
        """The name of a draft. It lies in the table's schema, so that it gets that schema's future grants."""
        schema, dot, _ = table.partition(".")
        return f"{schema + dot if dot else ''}{self.draft_prefix(table)}{claim[-8:].upper()}"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def other_case(name: str) -> str:
    """Turns a column's name in the contract into that in the catalog, and back.

    Unquoted SQL finds only upper-case names, so the contract's `amount` is AMOUNT. A column that someone else made as
    "amount" is then AMOUNT in the contract, and no two columns get the same name.
    """
    return name.swapcase() if UNQUOTED.fullmatch(name) and (name.islower() or name.isupper()) else name


def stored(described: Mapping[str, Any]) -> SnowflakeColumn:
    sql = described["type"].partition(" COLLATE ")[0]
    family, sizes = sql.partition("(")[0], [int(size) for size in re.findall(r"(?<=[(,])\d+(?=[,)])", sql)]
    kind, native, max_length, second_digits = _NAMES.get(family), None, None, 6
    if family == "NUMBER" and sizes != [38, 0]:
        kind = f"decimal({sizes[0]},{sizes[1]})"
    elif family == "VARCHAR" and sizes[0] < MAX_TEXT_BYTES:
        max_length = sizes[0]
    elif family == "BINARY" and sizes[0] < MAX_TEXT_BYTES // 2:
        native = sql
    elif family.startswith("TIME") and sizes[0] < 6:
        native, second_digits = sql, sizes[0]
    elif kind is None:
        kind, native = "json" if family in ("VARIANT", "OBJECT", "ARRAY", "MAP", "VECTOR") else "text", sql
    generated = bool(described["expression"]) or described["kind"] == "VIRTUAL"
    column = Column(
        other_case(described["name"]),
        kind or "text",
        required=described["null?"] == "N",
        max_length=max_length,
        native=native,
        has_default=generated or described["default"] not in (None, "NULL"),
    )
    in_key = "Y" in (described["primary key"], described["unique key"])
    return SnowflakeColumn(column, generated, second_digits, described["type"], in_key, described["comment"] or "")

"""MySQL's names and types, and a table's columns as its catalog has them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import xxhash

from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.targets.sql.columns import CatalogColumn
from forebay.targets.sql.dialect import Dialect
from forebay.targets.sql.state import HEAD_COLUMNS, HEADS, RECEIPTS, receipt_columns

MAX_NAME = 64
# For servers that refuse a table without a primary key
ROW_KEY = "_forebay_row bigint unsigned NOT NULL AUTO_INCREMENT INVISIBLE PRIMARY KEY"
_MAX_SCALE = 30
_SQL_TYPES = {
    "text": "longtext",
    "smallint": "smallint",
    "integer": "int",
    "bigint": "bigint",
    "float": "float",
    "double": "double",
    "boolean": "tinyint(1)",
    "date": "date",
    "time": "time(6)",
    "timestamp": "datetime(6)",
    "binary": "longblob",
}
# The stored types that hold just what a contract's type does, or refuse a value that is too long
_PLAIN = {
    **{sql: name for name, sql in _SQL_TYPES.items()},
    **dict.fromkeys(("tinytext", "text", "mediumtext"), "text"),
    **dict.fromkeys(("tinyblob", "blob", "mediumblob"), "binary"),
}
# What stands in for each other type. Any that is not here is taken as text.
_STAND_INS = {
    **dict.fromkeys(("tinyint", "year"), "smallint"),
    **dict.fromkeys(("smallint", "mediumint"), "integer"),
    **dict.fromkeys(("binary", "varbinary", "vector", "geometry", "point", "linestring", "polygon"), "binary"),
    **dict.fromkeys(("multipoint", "multilinestring", "multipolygon", "geomcollection"), "binary"),
    **{name: name for name in ("float", "double", "time", "json")},
    "geometrycollection": "binary",
    "int": "bigint",
    "bigint": "decimal(20,0)",
    "datetime": "timestamp",
    "timestamp": "timestamptz",
}
_DISPLAY_WIDTH = re.compile(r"(?<=int)(?<!tinyint)\(\d+\)")
# The last arguments of `stored`
COLUMN_FACTS = "column_name, column_type, is_nullable, column_default, extra, column_key"


@dataclass(frozen=True)
class MysqlColumn(CatalogColumn):
    sql_type: str = ""
    indexed: bool = False

    @property
    def family(self) -> str:
        """The type without its sizes, such as `enum`."""
        return re.split(r"\W", self.sql_type)[0]


@dataclass(frozen=True)
class MysqlDialect(Dialect):
    is_mariadb: bool = False
    folds_case: bool = False  # Whether the server takes `Orders` and `orders` for one table

    def name(self, text: str) -> str:
        if len(text) > MAX_NAME:
            raise Misconfigured(f'The name "{text}" is longer than the 64 characters that MySQL takes. Shorten it.')
        return "`" + text.replace("`", "``") + "`"

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def fold(self, table: str) -> str:
        return table.lower() if self.folds_case else table

    def held_as(self, kind: str) -> str:
        """The type that a column is stored as.

        MySQL's JSON is avoided as it rounds numbers, and TIMESTAMP as it ends in 2038.
        """
        if kind.startswith("decimal"):
            return kind if int(kind[:-1].partition(",")[2]) <= _MAX_SCALE else "text"
        return "text" if kind == "json" or kind.endswith(">") else "timestamp" if kind == "timestamptz" else kind

    def type(self, kind: str) -> str:
        held = self.held_as(kind)
        return f"longtext {self.exact_text}" if held == "text" else _SQL_TYPES.get(held, held)

    @property
    def exact_text(self) -> str:
        """The text type with an exact collation.

        All others treat some texts as equal: utf8mb4_bin ignores trailing spaces.
        """
        return f"CHARACTER SET utf8mb4 COLLATE utf8mb4_{'nopad' if self.is_mariadb else '0900'}_bin"

    def selected(self, column: Column) -> str:
        """The expression that reads a column exactly.

        A bare FLOAT would come with only six digits, and a BIT as bytes.
        """
        name = self.name(column.name)
        if column.type == "float":
            return f"{name} + 0e0"
        return f"CAST({name} AS UNSIGNED)" if (column.native or "").startswith("bit") else name

    def same_key(self, key: Sequence[Column], one: str, other: str) -> str:
        """The plain comparison can use an index, and that of the bytes is exact under any collation."""
        texts = [self.name(column.name) for column in key if column.type == "text"]
        exact = (f"CAST({one}.{each} AS BINARY) = CAST({other}.{each} AS BINARY)" for each in texts)
        return " AND ".join([super().same_key(key, one, other), *exact])

    def delete_by_key(self, table: str, key: Sequence[Column], staged: str) -> str:
        name = self.table(table)  # With an alias, the statement would need a current database.
        return f"DELETE {name} FROM {name} JOIN {staged} ON {self.same_key(key, name, staged)}"

    def update_by_key(
        self, table: str, key: Sequence[Column], changing: Sequence[str], staged: str, defaults: Collection[str] = ()
    ) -> str:
        name = self.table(table)
        sources = {column: "DEFAULT" if column in defaults else f"{staged}.{self.name(column)}" for column in changing}
        values = ", ".join(f"{name}.{self.name(column)} = {source}" for column, source in sources.items())
        return f"UPDATE {name} JOIN {staged} ON {self.same_key(key, name, staged)} SET {values}"

    def reset_by_key(self, table: str, key: Sequence[Column], columns: Collection[str], staged: str) -> str:
        """With a join, MySQL would take a default that is an expression for NULL. The LIMIT rules a join out."""
        name, values = self.table(table), ", ".join(f"{self.name(column)} = DEFAULT" for column in columns)
        found = f"EXISTS (SELECT 1 FROM {staged} WHERE {self.same_key(key, name, staged)})"
        return f"UPDATE {name} SET {values} WHERE {found} LIMIT {2**63 - 1}"

    def index_parts(self, key: Sequence[Column]) -> str:
        """The key's columns as parts of an index.

        That has at most 16 columns and 3,072 bytes, so it holds only a text's start.
        """
        parts = []
        for column in key[:16]:
            is_long = self.held_as(column.type) in ("text", "binary")
            length = min(700 // len(key[:16]), 191, column.max_length or 191)
            if not (is_long and column.native):
                parts.append(f"{self.name(column.name)}({length})" if is_long else self.name(column.name))
        return ", ".join(parts)

    def own_name(self, table: str) -> str:
        """The name of the table's lock, and the start of the names of its working tables."""
        return f"_forebay_work_{xxhash.xxh3_64_hexdigest(self.table(table).lower().encode())}"

    def create_own_table(self, table: str) -> str:
        columns, key = {
            HEADS: (HEAD_COLUMNS, ("table_name", "claim")),
            RECEIPTS: (receipt_columns(), ("table_name", "incarnation", "number")),
        }[table]
        short = {column.name for column in columns if column.name in key and column.type == "text"}
        defined = ", ".join(
            f"{column.name} varchar(160) {self.exact_text}" if column.name in short else self.definitions([column])
            for column in columns
        )
        keyed = f"{defined}, PRIMARY KEY ({', '.join(key)})"
        return f"CREATE TABLE IF NOT EXISTS {self.table(table)} ({keyed}) ENGINE = InnoDB ROW_FORMAT = DYNAMIC"


def stored(is_mariadb: bool, name: str, sql: str, nullable: str, default: Any, extra: str, key: str) -> MysqlColumn:
    sql = sql if sql.startswith(("enum", "set")) else _DISPLAY_WIDTH.sub("", sql.partition(" /*")[0])
    family, sizes = re.split(r"\W", sql)[0], [int(size) for size in re.findall(r"(?<=[(,])\d+(?=[,)])", sql)]
    kind, native, max_length = _PLAIN.get(sql), None, None
    if family in ("char", "varchar"):
        kind, max_length = "text", sizes[0]
    elif family == "decimal" and sizes[0] <= 38:
        kind, native = f"decimal({sizes[0]},{sizes[1]})", sql if "unsigned" in sql else None
    elif family == "decimal":
        kind, native = f"decimal(38,{min(sizes[1], max(38 - sizes[0] + sizes[1], 9))})", sql
    elif family == "bit":
        kind, native = "boolean" if sizes == [1] else "bigint" if sizes[0] < 64 else "decimal(20,0)", sql
    elif kind is None:
        kind, native = _STAND_INS.get(family, "text"), sql
    generated = bool(re.search(r"(VIRTUAL|STORED) GENERATED|ROW (START|END)", extra))
    has_default = default is not None and not (is_mariadb and default == "NULL")  # MariaDB quotes a text default.
    column = Column(
        name,
        kind,
        required=nullable == "NO",
        max_length=max_length,
        native=native,
        has_default=has_default or generated or "auto_increment" in extra,
    )
    second_digits = sum(sizes) if family in ("time", "datetime", "timestamp") else 6
    return MysqlColumn(column, generated, second_digits, sql, bool(key))

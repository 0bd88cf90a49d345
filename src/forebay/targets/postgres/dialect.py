"""PostgreSQL's names and types, and a table's columns as its catalog has them."""

from __future__ import annotations

import re

from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.targets.sql.columns import Alterations, CatalogColumn
from forebay.targets.sql.dialect import Dialect

MAX_NAME_BYTES = 63
TABLES = "pg_class c JOIN pg_namespace n ON n.oid = relnamespace AND relkind IN ('r', 'p', 'f', 'v', 'm')"
_SQL_TYPES = {
    **{name: name for name in ("text", "smallint", "integer", "bigint", "boolean", "date")},
    "float": "real",
    "double": "double precision",
    "time": "time without time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
    "binary": "bytea",
    "json": "jsonb",
}
_NAMES = {sql: name for name, sql in _SQL_TYPES.items()}

# Gives the arguments of `stored` for each column of {table}. Domains and arrays may lie inside one another to any
# depth, so each is followed down to the type that really holds the values.
COLUMNS = """
WITH RECURSIVE layers (place, name, type, modifier, not_null, has_default, generated, in_array, depth) AS (
    SELECT attnum, attname, atttypid, atttypmod, attnotnull, atthasdef OR attidentity <> '',
        attgenerated <> '', false, 0
    FROM pg_attribute WHERE attrelid = {table}::regclass AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT place, name,
        CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END,
        not_null OR (typnotnull AND NOT in_array), has_default OR (typdefault IS NOT NULL AND NOT in_array),
        generated, in_array OR typtype <> 'd', depth + 1
    FROM layers JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd' OR typinput = 'array_in'::regproc
)
SELECT DISTINCT ON (place) name, format_type(type, modifier) || CASE WHEN in_array THEN '[]' ELSE '' END,
    not_null, has_default, generated, scale(0::money::numeric)
FROM layers ORDER BY place, depth DESC
"""


class PostgresDialect(Dialect):
    def name(self, text: str) -> str:
        if len(text.encode()) > MAX_NAME_BYTES:
            raise Misconfigured(f'The name "{text}" is longer than the 63 bytes that PostgreSQL keeps. Shorten it.')
        return super().name(text)

    def literal(self, text: str) -> str:
        return "E" + super().literal(text.replace("\\", "\\\\"))

    def type(self, kind: str) -> str:
        return _SQL_TYPES.get(self.held_as(kind)) or kind

    def held_as(self, kind: str) -> str:
        return "json" if kind.endswith(">") else kind

    def selected(self, column: Column) -> str:
        """The expression that reads a column.

        Times are read as numbers, because Python's cover only the years 1 to 9999.
        """
        name = self.name(column.name)
        if column.type == "date":
            return f"{name} - DATE '1970-01-01'"
        if column.type.startswith("timestamp"):
            return f"(extract(epoch FROM {name}) * 1000000)::bigint"
        if column.native == "money":
            return f"{name}::numeric"
        return f"{name}::text" if column.type == "text" else name

    def in_catalog(self, table: str) -> str:
        """The end of a query for the table's row of pg_class, which needs no right to the table or its schema."""
        schema, name = map(self.literal, self.split(table))
        return f"FROM {TABLES} WHERE nspname = {schema} AND relname = {name}"

    def oid(self, table: str) -> str:
        return f"(SELECT c.oid {self.in_catalog(table)})"

    def alter_clauses(self, changes: Alterations, empty: set[str]) -> list[str]:
        """Types change in one statement, so the table is rewritten once however many they are."""
        clauses = super().alter_clauses(changes, empty)
        retyped = ", ".join(clause for clause in clauses if clause.startswith("ALTER"))
        return [clause for clause in clauses if not clause.startswith("ALTER")] + ([retyped] if retyped else [])


def stored(name: str, sql: str, not_null: bool, has_default: bool, generated: bool, money_places: int) -> CatalogColumn:
    sizes = [int(size) for size in re.findall(r"(?<=[(,])-?\d+", sql)]
    bare = re.sub(r"\(.*\)", "", sql)
    kind, native, max_length, digits = _NAMES.get(bare), None, None, 6
    if bare in ("character varying", "character"):
        kind, max_length = "text", sizes[0] if sizes else None
    elif bare == "numeric" and sizes and 0 <= sizes[1] <= sizes[0] <= 38:
        kind = f"decimal({sizes[0]},{sizes[1]})"
    elif bare == "numeric":
        kind, native = f"decimal(38,{min(max(sizes[1], 0), 38) if sizes else 9})", sql
    elif bare == "money":
        kind, native = f"decimal(19,{money_places})", sql
    elif kind is None:
        kind, native = "json" if bare == "json" else "text", sql
    elif sizes:
        native, digits = sql, sizes[0]
    column = Column(name, kind, required=not_null, max_length=max_length, native=native, has_default=has_default)
    return CatalogColumn(column, generated, digits)

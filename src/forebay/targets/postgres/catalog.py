"""What PostgreSQL's catalog says of a table: its mark, its columns, and what this user may do with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import xxhash

from forebay.errors import Misconfigured
from forebay.model import Contract
from forebay.targets.postgres.dialect import COLUMNS, TABLES, PostgresDialect, stored
from forebay.targets.sql.columns import CatalogColumn, with_lineage
from forebay.targets.sql.state import HEADS, RECEIPTS
from forebay.targets.sql.transactional import MARK, TransactionalSession

# Only a table's owner may comment on its columns. The marks of other people's tables are kept here instead. A
# `regclass` stands for one table and not for its name, and still does after a dump and a restore.
MARKS = "_forebay_marks"


class PostgresCatalog(TransactionalSession):
    """The half of the PostgreSQL session that needs nothing but `execute`."""

    dialect: PostgresDialect

    def columns(self, table: str) -> list[CatalogColumn]:
        found = self.execute(COLUMNS.format(table=self.dialect.literal(self.dialect.table(table))))
        return [stored(*each) for each in found]

    def marks(self, table: str | None) -> dict[str, str]:
        found = self._comments([HEADS, RECEIPTS, MARKS, *([table] if table else [])])
        if table is None and HEADS in found:
            named = self.execute(f"SELECT table_name FROM {self.dialect.table(HEADS)}")
            found |= self._comments([name for (name,) in named])
        kept = {}
        if MARKS in found:
            kept = dict(self.execute(f"SELECT marked::oid, incarnation FROM {self.dialect.table(MARKS)}"))
        return {name: kept.get(oid) or comment or "" for name, (oid, comment) in found.items()}

    def _comments(self, tables: Sequence[str]) -> dict[str, tuple[int, str | None]]:
        """The identifier of each table that exists, and the mark in its comments."""
        if not tables:
            return {}
        literal, split = self.dialect.literal, self.dialect.split
        wanted = ", ".join(f"({', '.join(map(literal, (table, *split(table))))})" for table in tables)
        found = self.execute(
            f"SELECT wanted.name, c.oid, (SELECT max(substr(description, {len(MARK) + 1})) FROM pg_description "
            f"WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND starts_with(description, '{MARK}')) "
            f"FROM {TABLES} JOIN (VALUES {wanted}) AS wanted (name, schema, relation) "
            "ON nspname = wanted.schema::name AND relname = wanted.relation::name"
        )
        return {name: (oid, comment) for name, oid, comment in found}

    def mark(self, table: str, incarnation: str) -> None:
        regclass, marks = f"{self.dialect.literal(self.dialect.table(table))}::regclass", self.dialect.table(MARKS)
        [(owned,)] = self.execute(f"SELECT pg_has_role(relowner, 'USAGE') {self.dialect.in_catalog(table)}")
        if MARKS in self._comments([MARKS]):
            self.execute(f"DELETE FROM {marks} WHERE marked = {regclass}")
        elif not owned:
            self._lock(HEADS)
            self.execute(f"CREATE TABLE IF NOT EXISTS {marks} (marked regclass PRIMARY KEY, incarnation text)")
        if owned:
            super().mark(table, incarnation)
        else:
            self.execute(f"INSERT INTO {marks} VALUES ({regclass}, {self.dialect.literal(incarnation)})")

    def schemas_with_heads(self) -> list[str]:
        readable = "has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')"
        found = self.execute(f"SELECT nspname FROM {TABLES} WHERE relname = '{HEADS}' AND {readable}")
        return [name for (name,) in found]

    def _lock(self, table: str) -> None:
        """Wait for the table's other writers, and keep them out until the transaction ends."""
        key = xxhash.xxh3_64_intdigest(f"forebay {self.dialect.table(table)}".encode()) >> 1
        self.execute(f"SELECT pg_advisory_xact_lock({key})")

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        [(user,)] = self.execute("SELECT quote_ident(current_user)")
        needs = []
        if self._comments([table]):
            if statements := self._missing_on_table(table, date, user):
                needs.append(f'Table "{table}" is not ready for the user {user}. Have its owner run:\n  {statements}')
        elif grant := self._missing_to_make(table, user):
            needs.append(f'The user {user} may not make the table "{table}". Have an owner run:\n  {grant}')
        if not self._comments([HEADS]) and (grant := self._missing_to_make(HEADS, user)) and grant not in str(needs):
            needs.append(
                f'forebay keeps its receipts in the schema "{self.dialect.schema}", where the user {user} may make '
                f"no table. Set `schema` in `into` to one where it may, or have an owner run:\n  {grant}"
            )
        if needs:
            raise Misconfigured("\n".join([*needs, "Then try again."]))

    def _missing_on_table(self, table: str, date: Literal["date", "timestamp"] | None, user: str) -> str:
        [(owned, reached, writable, columns)] = self.execute(
            "SELECT pg_has_role(relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'), "
            "has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT'), "
            "ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped) "
            + self.dialect.in_catalog(table)
        )
        statements = []
        absent = [column for column in with_lineage(Contract((), date=date)) if column.name not in columns]
        if absent and not owned:
            added = ", ".join(f"ADD COLUMN {column.name} {column.type}" for column in absent)
            statements.append(f"ALTER TABLE {self.dialect.table(table)} {added};")
        if not reached:
            statements.append(f"GRANT USAGE ON SCHEMA {self.dialect.name(self.dialect.split(table)[0])} TO {user};")
        if not writable:
            statements.append(f"GRANT SELECT, INSERT, DELETE ON {self.dialect.table(table)} TO {user};")
        if sequences := self._unusable_sequences(table):
            statements.append(f"GRANT USAGE ON SEQUENCE {', '.join(sequences)} TO {user};")
        return "\n  ".join(statements)

    def _unusable_sequences(self, table: str) -> list[str]:
        """Those that the table's defaults draw on, as a `serial` column's does."""
        found = self.execute(
            "SELECT DISTINCT refobjid::regclass::text FROM pg_attrdef JOIN pg_depend "
            "ON classid = 'pg_attrdef'::regclass AND objid = pg_attrdef.oid AND refclassid = 'pg_class'::regclass "
            f"JOIN pg_class drawn ON drawn.oid = refobjid WHERE adrelid = {self.dialect.oid(table)} "
            "AND CASE drawn.relkind WHEN 'S' THEN NOT has_sequence_privilege(drawn.oid, 'USAGE, UPDATE') END"
        )
        return sorted(name for (name,) in found)

    def _missing_to_make(self, table: str, user: str) -> str:
        schema = self.dialect.split(table)[0]
        in_schema = self.execute(
            "SELECT has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE') "
            f"FROM pg_namespace WHERE nspname = {self.dialect.literal(schema)}"
        )
        if in_schema:
            return "" if in_schema[0][0] else f"GRANT USAGE, CREATE ON SCHEMA {self.dialect.name(schema)} TO {user};"
        [(allowed,)] = self.execute("SELECT has_database_privilege(current_database(), 'CREATE')")
        return "" if allowed else f"CREATE SCHEMA {self.dialect.name(schema)} AUTHORIZATION {user};"

    def judges_rows_together(self, table: str) -> bool:
        """Whether a row may need a later one to be accepted: under a foreign key to its own table, or a constraint
        trigger.
        """
        constraints = f"SELECT 1 FROM pg_constraint WHERE conrelid = {self.dialect.oid(table)}"
        return bool(self.execute(f"{constraints} AND (confrelid = conrelid OR contype = 't')"))

"""What MySQL's catalog says of a table: its mark, its columns, and what this user may do with it."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

import pymysql

from forebay.errors import Misconfigured
from forebay.model import Contract
from forebay.targets.mysql import faults
from forebay.targets.mysql.dialect import COLUMN_FACTS, MysqlColumn, MysqlDialect, stored
from forebay.targets.sql.claiming import BUILT_BY, MARK, ClaimingSession
from forebay.targets.sql.columns import with_lineage
from forebay.targets.sql.state import HEADS, CatalogState, HeadRow

_ABSENT = "_forebay_no_such_column"


class MysqlCatalog(ClaimingSession):
    """The half of the MySQL session that needs nothing but `execute`."""

    dialect: MysqlDialect

    def columns(self, table: str) -> list[MysqlColumn]:  # type: ignore[override]
        """The table's columns, except for the invisible key that some servers add to every table."""
        found = self.execute(
            f"SELECT {COLUMN_FACTS} FROM information_schema.columns WHERE {self._is(table)} "
            "AND NOT (extra LIKE '%auto_increment%' AND extra LIKE '%INVISIBLE%') ORDER BY ordinal_position"
        )
        return [stored(self.dialect.is_mariadb, *each) for each in found]

    def _is(self, table: str, schema_column: str = "table_schema", name_column: str = "table_name") -> str:
        schema, name = map(self.dialect.literal, self.dialect.split(table))
        return f"{schema_column} = {schema} AND {name_column} = {name}"

    def existing(self, tables: Iterable[str]) -> dict[str, tuple[str, str | None]]:
        """The kind and the storage engine of each of these tables that exists."""
        rows = self._about("tables", "table_type, engine", tables)
        return {table: (kind, engine) for table, kind, engine in rows}

    def _about(self, view: str, selected: str, tables: Iterable[str], condition: str = "TRUE") -> list[list[str]]:
        """The view's rows for these tables, each led by the table's name. The view itself may ignore case."""
        dialect, found = self.dialect, []
        for schema, group in groupby(sorted(tables, key=dialect.split), lambda table: dialect.split(table)[0]):
            wanted = {dialect.fold(dialect.split(table)[1]): table for table in group}
            rows = self.execute(
                f"SELECT table_name, {selected} FROM information_schema.{view} WHERE {condition} AND table_schema = "
                f"{dialect.literal(schema)} AND table_name IN ({', '.join(map(dialect.literal, wanted))})"
            )
            found += [[wanted[key], *rest] for name, *rest in rows if (key := dialect.fold(name)) in wanted]
        return found

    def catalog(self, table: str | None, with_heads: Iterable[str] = ()) -> CatalogState:
        fold, existing = self.dialect.fold, self.existing([table] if table else with_heads)
        if table in existing and existing[table][1] != "InnoDB":
            kind, engine = existing[table]
            what = "a view" if kind == "VIEW" else f"stored by {engine}, which cannot roll a failed load back"
            remedy = "Choose another `table`." if kind == "VIEW" else f"Run: ALTER TABLE {table} ENGINE = InnoDB;"
            raise Misconfigured(f'"{table}" is {what}. {remedy}')
        marks, built_by = dict.fromkeys(map(fold, existing), ""), {}
        for name, comment in self._about("columns", "column_comment", existing, "column_name IN ('_load', '_line')"):
            if comment.startswith(MARK):
                marks[fold(name)] = comment.removeprefix(MARK)
            elif comment.startswith(BUILT_BY):
                built_by[fold(name)] = comment.removeprefix(BUILT_BY)
        return CatalogState(marks, columns=self.columns(table) if table in existing else (), built_by=built_by)

    def head_rows(self, table: str | None, catalog: CatalogState) -> list[HeadRow]:
        return self.stored_heads(table) if self.existing([HEADS]) else []

    def schemas_with_heads(self) -> list[str]:
        chosen = f"table_name = '{HEADS}' AND column_name = 'incarnation' AND INSTR(privileges, 'select')"
        return [name for (name,) in self.execute(f"SELECT table_schema FROM information_schema.columns WHERE {chosen}")]

    def definitions(self, table: str) -> list[str]:
        """The lines of the statement that would make the table."""
        [(_, text)] = self.execute(f"SHOW CREATE TABLE {self.dialect.table(table)}")
        return [line.strip().removesuffix(",") for line in text.split("\n")]

    def working_tables(self, table: str) -> list[str]:
        """The drafts and replaced tables that this table's commits have left."""
        literal, start = self.dialect.literal, self.dialect.own_name(table)
        chosen = f"table_schema = {literal(self.dialect.schema)} AND INSTR(table_name, {literal(start)}) = 1"
        return [name for (name,) in self.execute(f"SELECT table_name FROM information_schema.tables WHERE {chosen}")]

    def indexed_by(self, table: str, index: str) -> list[str]:
        """The index's columns, or nothing if the table has no such index."""
        chosen = f"{self._is(table)} AND index_name = {self.dialect.literal(index)}"
        found = self.execute(
            f"SELECT column_name FROM information_schema.statistics WHERE {chosen} ORDER BY seq_in_index"
        )
        return [name for (name,) in found]

    def requires_primary_key(self) -> bool:
        variable = "innodb_force_primary_key" if self.dialect.is_mariadb else "sql_require_primary_key"
        return bool(self.execute(f"SELECT @@{variable}")[0][0])

    def check_rewritable(self, table: str, replaces: bool) -> None:
        """Refuse a rewrite that would do harm.

        A rewrite deletes every row. If it `replaces` the table, the triggers and foreign keys stay with the old one.
        """

        def any_of(view: str, *columns: str) -> bool:
            return bool(self.execute(f"SELECT 1 FROM information_schema.{view} WHERE {self._is(table, *columns)}"))

        obstacles = {
            "another table's foreign key points at it": any_of(
                "referential_constraints", "unique_constraint_schema", "referenced_table_name"
            ),
            "it has foreign keys": replaces and any_of("referential_constraints", "constraint_schema"),
            "it has triggers": replaces and any_of("triggers", "event_object_schema", "event_object_table"),
        }
        if reason := next((reason for reason, applies in obstacles.items() if applies), None):
            raise Misconfigured(f'forebay cannot rewrite table "{table}", because {reason}. Make the change by hand.')
        name = self.dialect.table(table)
        trigger = f"{self.dialect.name(self.dialect.split(table)[0])}._forebay_probe"
        if replaces and self._denies(f"CREATE TRIGGER {trigger} AFTER DELETE ON {name} FOR EACH ROW DO OLD.{_ABSENT}"):
            raise Misconfigured(
                f'Replacing table "{table}" would drop any triggers, and this user cannot see if it has some. '
                f"Have an administrator run:\n  GRANT TRIGGER ON {name} TO {self._user()};\nThen try again."
            )

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        dialect, grants = self.dialect, []
        name, existing = dialect.table(table), self.existing([table, HEADS])
        if table in existing:
            lineage = {column.name for column in with_lineage(Contract((), date=date))}
            found = self.catalog(table)
            is_ready = found.marks.get(dialect.fold(table)) and lineage <= {each.name for each in found.columns}
            needs = {f"SELECT {_ABSENT} FROM {name}": "SELECT", f"INSERT INTO {name} () VALUES ({_ABSENT})": "INSERT"}
            needs |= {} if is_ready else {f"ALTER TABLE {name} DROP COLUMN {_ABSENT}": "ALTER"}
            if any(map(self._denies, needs)):
                grants.append(f"GRANT {', '.join(needs.values())}, DELETE ON {name}")
        for absent in (each for each in (table, HEADS) if each not in existing):
            if self._denies(f"CREATE TABLE {dialect.table(absent)} ({_ABSENT} int, {_ABSENT} int)"):
                database = dialect.name(dialect.split(absent)[0])
                grants.append(f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON {database}.*")
        if grants:
            user = self._user()
            statements = "".join(f"\n  {grant} TO {user};" for grant in dict.fromkeys(grants))
            raise Misconfigured(
                f'The user {user} may not load into table "{table}". Have an administrator run:{statements}\n'
                "Then try again."
            )

    def _denies(self, statement: str) -> bool:
        """The catalog does not show the rights that come from roles, so this tries a statement that cannot succeed.

        The server checks the rights before it finds what else is wrong.
        """
        try:
            self.execute(statement)
        except pymysql.Error as error:
            if not getattr(error, "sqlstate", None):  # It is the connection that failed.
                raise
            return faults.code_of(error) in faults.DENIED
        return False

    def _user(self) -> str:
        name, _, host = self.execute("SELECT CURRENT_USER()")[0][0].rpartition("@")
        return f"{self.dialect.literal(name)}@{self.dialect.literal(host)}"

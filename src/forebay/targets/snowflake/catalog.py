"""What Snowflake's catalog says of a table: whether it exists, its mark and its columns.

A table is known by the moment of its creation, which renaming does not change. The marks table says what incarnation
each such table is, and which commit built it. Unlike a comment, a row there needs no right to the table, and is written
in the same transaction as the head. A clone or a replica has a new moment, so `_load` has the mark in its comment too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple

from forebay.errors import Misconfigured
from forebay.model import Column, Contract, Head
from forebay.targets.snowflake import widening
from forebay.targets.snowflake.dialect import EXACT_TEXT, SnowflakeColumn, SnowflakeDialect, quoted, stored
from forebay.targets.sql.claiming import MARK, ClaimingSession
from forebay.targets.sql.columns import with_lineage
from forebay.targets.sql.state import HEAD_COLUMNS, HEADS, RECEIPTS, CatalogState, HeadRow, receipt_columns

MARKS = "_forebay_marks"
_MARK_COLUMNS = [
    Column("table_name", "text"),
    Column("created", "bigint"),
    Column("incarnation", "text"),
    Column("token", "text"),
]
_POLICY = re.compile(r"\bWITH (MASKING|ROW ACCESS|AGGREGATION|PROJECTION|JOIN) POLICY\b", re.IGNORECASE)
_CREATED = "DATE_PART(EPOCH_MILLISECOND, t.created)"


class TableFacts(NamedTuple):
    kind: str
    created: int
    owner: str | None
    clustering_key: str | None
    is_transient: str
    load_column: str | None  # Its name, if the table has `_load`
    load_comment: str | None


@dataclass(frozen=True)
class Definition:
    """`CatalogState.definition`"""

    has_heads: bool
    facts: TableFacts | None = None
    drafts: Sequence[str] = ()  # The quoted names of those that the table's commits have made and not dropped


class SnowflakeCatalog(ClaimingSession):
    """The half of the Snowflake session that needs nothing but statements."""

    dialect: SnowflakeDialect

    def described(self, table: str) -> list[dict[str, Any]]:
        """The rows of DESCRIBE TABLE, or none if there is no such table."""
        raise NotImplementedError

    def execute_or(self, sql: str, *on_emulator: str) -> list[Any]:
        """`on_emulator` runs in place of `sql` on an emulator that does not know its syntax."""
        raise NotImplementedError

    def columns(self, table: str) -> list[SnowflakeColumn]:  # type: ignore[override]
        return widening.without_helpers([stored(each) for each in self.described(table)])

    def facts(self, tables: Iterable[str], drafts_of: str | None = None) -> dict[str, TableFacts]:
        """The facts about each of these tables that exists.

        The drafts of `drafts_of` are included, under their quoted names.
        """
        dialect, literal, found = self.dialect, self.dialect.literal, {}
        prefix = drafts_of and dialect.draft_prefix(drafts_of)
        for schema, group in groupby(sorted(tables, key=dialect.split), lambda table: dialect.split(table)[0]):
            wanted = {dialect.split(table)[1]: table for table in group}
            named = f"table_name IN ({', '.join(map(literal, wanted))})"
            or_draft = f" OR STARTSWITH(t.table_name, '{prefix}')" if prefix else ""
            rows = self.execute(
                f"SELECT t.table_name, t.table_type, {_CREATED}, t.table_owner, t.clustering_key, t.is_transient, "
                f"c.column_name, c.comment FROM {dialect.information('tables')} t LEFT JOIN ("
                f"SELECT table_name, column_name, comment FROM {dialect.information('columns')} "
                f"WHERE table_schema = {literal(schema)} AND {named} AND column_name = '_LOAD') c "
                f"ON c.table_name = t.table_name WHERE t.table_schema = {literal(schema)} AND (t.{named}{or_draft})"
            )
            for name, *rest in rows:
                found[wanted.get(name) or ".".join(map(quoted, (dialect.database, schema, name)))] = TableFacts(*rest)
        return found

    def catalog(self, table: str | None, with_heads: Iterable[str] = ()) -> CatalogState:
        dialect, tables = self.dialect, [table] if table else list(with_heads)
        found = self.facts([*tables, HEADS], drafts_of=table)
        drafts, has_heads = [name for name in found if name not in (*tables, HEADS)], HEADS in found
        existing = {name: found[name] for name in tables if name in found}
        if table in existing and (kind := existing[table].kind) != "BASE TABLE":
            raise Misconfigured(f'"{table}" is of type {kind} in Snowflake. Choose another `table`.')
        kept = {}
        if existing and has_heads:
            chosen = f" WHERE created = {existing[table].created}" if table else ""
            rows = self.execute(f"SELECT table_name, created, incarnation, token FROM {dialect.table(MARKS)}{chosen}")
            kept = {(dialect.table(name), created): (incarnation, token) for name, created, incarnation, token in rows}
        marks, built_by = {}, {}
        for name, facts in existing.items():
            in_comment = (facts.load_comment or "").partition(MARK)[2], ""
            mark = kept.get((dialect.table(name), facts.created), in_comment)
            marks[name], built_by[name] = mark if facts.load_column else ("", "")
        physical = [stored(each) for each in self.described(table)] if table in existing else []
        if table:
            dialect.unnamed[table] = {name: old.name for name, old in widening.unnamed(physical).items()}
        return CatalogState(
            marks,
            columns=widening.without_helpers(physical),
            built_by=built_by,
            repairs=widening.finish(dialect, table, physical) if table else (),
            definition=Definition(has_heads, existing.get(table or ""), drafts),
        )

    def head_rows(self, table: str | None, catalog: CatalogState) -> list[HeadRow]:
        return self.stored_heads(table) if catalog.definition.has_heads else []

    def schemas_with_heads(self) -> list[str]:
        find = f"SELECT table_schema FROM {self.dialect.information('tables')} WHERE table_name = '{HEADS.upper()}'"
        return [name for (name,) in self.execute(find)]

    def marking(self, table: str, marked: str, head: Head, keep: TableFacts | None) -> list[str]:
        """The statements that mark the table which is called `marked` now. The mark of `keep` stays beside it."""
        literal, marks = self.dialect.literal, self.dialect.table(MARKS)
        schema, name = map(literal, self.dialect.split(marked))
        token = "''" if marked == table else literal(head.token)
        return [
            f"DELETE FROM {marks} WHERE table_name = {literal(table)} AND created != {keep.created if keep else -1}",
            f"INSERT INTO {marks} SELECT {literal(table)}, {_CREATED}, {literal(head.incarnation)}, {token} "
            f"FROM {self.dialect.information('tables')} t WHERE t.table_schema = {schema} AND t.table_name = {name}",
        ]

    def create_own_tables(self, table: str) -> None:
        """Make forebay's own tables. The heads table comes last, so if it exists, the rest do too.

        Its row without a name serves as the writers' lock.
        """
        dialect, existing = self.dialect, self.facts([HEADS, table])
        for schema in dict.fromkeys(dialect.split(each)[0] for each in (HEADS, table) if each not in existing):
            find = f"SELECT 1 FROM {dialect.information('schemata')} WHERE schema_name = {dialect.literal(schema)}"
            if not self.execute(find):  # Even IF NOT EXISTS would need the right to make schemas.
                self.execute(f"CREATE SCHEMA IF NOT EXISTS {quoted(dialect.database)}.{quoted(schema)}")
        self.execute(f"USE SCHEMA {quoted(dialect.database)}.{quoted(dialect.schema)}")  # Temporary tables go there.
        if HEADS not in existing:
            for own, columns in ((RECEIPTS, receipt_columns()), (MARKS, _MARK_COLUMNS), (HEADS, HEAD_COLUMNS)):
                create = (
                    f"CREATE TABLE IF NOT EXISTS {dialect.table(own)} ({dialect.definitions(columns)}) {EXACT_TEXT}"
                )
                self.execute(f"{create} AS SELECT '', 1, '', 0, '', '', ''" if own == HEADS else create)

    def has_policies(self, table: str) -> bool:
        """Masking and row access policies change what forebay reads of a table, so it must not write that back.

        The table's DDL shows them to every role, where POLICY_REFERENCES takes a right to the policy.
        """
        found = self.execute_or(f"SELECT GET_DDL('TABLE', {self.dialect.literal(self.dialect.table(table))})")
        masked = any(each.get("policy name") for each in self.described(table))
        return masked or any(_POLICY.search(ddl) for (ddl,) in found)

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        """Only a table's owner may add columns to it."""
        dialect, facts = self.dialect, self.facts([table]).get(table)
        present = {each.name for each in self.columns(table)} if facts else ()
        absent = [column for column in with_lineage(Contract((), date=date)) if column.name not in present]
        if not (facts and absent):
            return
        found = self.execute_or(f"SELECT IS_ROLE_IN_SESSION({dialect.literal(facts.owner or '')}), CURRENT_ROLE()")
        if found and not found[0][0]:
            name, role = dialect.table(table), found[0][1]
            raise Misconfigured(
                f'Table "{table}" is not ready for the role {role}. Have its owner run:\n'
                f"  ALTER TABLE {name} ADD COLUMN {dialect.definitions(absent)};\n"
                f"  GRANT SELECT, INSERT, UPDATE, DELETE ON TABLE {name} TO ROLE {quoted(role)};\nThen try again."
            )

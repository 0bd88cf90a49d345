"""GoogleSQL's names and types, and forebay's own tables in a dataset."""

from __future__ import annotations

from dataclasses import dataclass

import xxhash

from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.targets.bigquery import column_types, ddl
from forebay.targets.sql.dialect import Dialect
from forebay.targets.sql.state import HEAD_COLUMNS, HEADS, RECEIPTS, HeadRow, receipt_columns
from forebay.targets.versions import FORMAT

OWN_PREFIX, STAGE_PREFIX = "_forebay_head_", "_forebay_stage_"
_MAX_UNIONS = 500  # BigQuery allows 1,000 tables in a query.
_NAMES = ", ".join(map(ddl.name, HeadRow._fields))


@dataclass(frozen=True)
class BigQueryDialect(Dialect):
    project: str

    name = staticmethod(ddl.name)
    literal = staticmethod(ddl.literal)
    type = staticmethod(column_types.sql_type)
    held_as = staticmethod(column_types.held_as)

    def split(self, table: str) -> tuple[str, str]:
        dataset, _, name = table.rpartition(".")
        if dataset == self.schema:
            raise Misconfigured(f'The dataset "{dataset}" is the target\'s own. Write `table: {name}`.')
        return dataset or self.schema, name

    def table(self, table: str) -> str:
        return f"{self.name(self.project)}.{super().table(table)}"

    def source(self, table: str) -> str:
        return ddl.for_reading(self.table(table))

    def mark_of(self, text: str) -> str:
        return label(text)

    def selected(self, column: Column) -> str:
        name = self.name(column.name)
        if column.native == "GEOGRAPHY":
            return f"ST_ASTEXT({name})"
        return f"IF({name} IS NULL, NULL, TO_JSON_STRING({name}))" if column.native and column.type == "json" else name

    def heads_table(self, table: str) -> str:
        """BigQuery cancels a transaction that updates a table which another one is updating, whichever rows they touch.

        So every table has its head in a small table of its own. The shared heads table holds the heads from stored
        format 1, until each table's next commit, and a row with each table's format.
        """
        return self.table(own_table(table))

    def create_own_tables(self, table: str, collated: bool) -> list[str]:
        """The statements that make forebay's own tables. The heads table comes last, so if it exists, the rest do too.

        The row with the format stops an earlier release, which would otherwise take the table for someone else's.
        """
        shared, columns = self.table(HEADS), ddl.definitions(HEAD_COLUMNS, collated)
        nameless, stamp = "'', 1, '', 0, '', '', ''", f"{self.literal(table)}, {FORMAT}, '', 0, '', '', ''"
        earlier = f"table_name = '' OR (table_name = {self.literal(table)} AND incarnation != '')"
        return [
            f"CREATE TABLE IF NOT EXISTS {self.table(RECEIPTS)} ({ddl.definitions(receipt_columns(), collated)}) "
            "CLUSTER BY table_name, number",
            f"CREATE TABLE IF NOT EXISTS {shared} ({columns}) AS SELECT {nameless}",
            f"INSERT INTO {shared} ({_NAMES}) VALUES ({stamp})",
            f"CREATE TABLE IF NOT EXISTS {self.heads_table(table)} ({columns}) "
            f"AS SELECT {_NAMES} FROM {shared} WHERE {earlier}",
        ]

    def select_heads(self, heads_tables: list[str], table: str | None) -> list[str]:
        """The queries that together give the heads and claims of one table, or with None of all."""
        chosen = "table_name != ''" if table is None else f"table_name = {self.literal(table)}"
        each = [f"SELECT {_NAMES} FROM {self.table(one)} WHERE {chosen} AND incarnation != ''" for one in heads_tables]
        return [" UNION ALL ".join(each[at : at + _MAX_UNIONS]) for at in range(0, len(each), _MAX_UNIONS)]


def label(text: str) -> str:
    """The text in a form that a label can hold: a limited set of characters, and 63 at most."""
    return xxhash.xxh3_128_hexdigest(text.encode())


def own_table(table: str) -> str:
    """The name of the table that holds this table's head."""
    return OWN_PREFIX + label(table)

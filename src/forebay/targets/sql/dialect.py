"""How a database spells SQL."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from forebay.model import Column
from forebay.targets.sql.columns import Alterations
from forebay.targets.sql.state import HEADS


@dataclass(frozen=True)
class Dialect:
    """Makes SQL text, and never reaches the database. The defaults are standard SQL.

    Values are written as literals, since drivers that take parameters give `%` and `?` in users' names a meaning.
    An argument called `table` is a name as the user wrote it, such as `orders` or `fin.payments`.
    """

    schema: str  # Holds forebay's own tables, and every table whose name has no schema

    def name(self, text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def value(self, value: object) -> str:
        return self.literal(value) if isinstance(value, str) else str(value)

    def split(self, table: str) -> tuple[str, str]:
        """The schema, and the table's name in it."""
        schema, dot, name = table.partition(".")
        return (schema, name) if dot else (self.schema, table)

    def table(self, table: str) -> str:
        """The whole name, quoted."""
        return ".".join(map(self.name, self.split(table)))

    def source(self, table: str) -> str:
        """The table as it is written after FROM in a query."""
        return self.table(table)

    def heads_table(self, table: str) -> str:
        """The quoted name of the table that holds this table's head."""
        return self.table(HEADS)

    def fold(self, table: str) -> str:
        """A canonical form of the name, which is equal for all spellings that the database takes for this table."""
        return table

    def mark_of(self, text: str) -> str:
        """The form in which the catalog holds an incarnation or a token."""
        return text

    def type(self, kind: str) -> str:
        """The database's name for a contract's type."""
        raise NotImplementedError

    def held_as(self, kind: str) -> str:
        """The type that `Session.columns` reports for a column that was made for this type of a contract."""
        return kind

    def selected(self, column: Column) -> str:
        """The expression that reads a stored column for `Session.stream`."""
        return self.name(column.name)

    def recast(self, old: Column, new: Column, empty: bool) -> str:
        """A column's values in its new type. If it is `empty`, the database may have no cast between the types."""
        return "NULL" if empty else f"CAST({self.name(old.name)} AS {self.type(new.type)})"

    def definitions(self, columns: Iterable[Column]) -> str:
        return ", ".join(f"{self.name(column.name)} {self.type(column.type)}" for column in columns)

    def alter_clauses(self, changes: Alterations, empty: set[str]) -> list[str]:
        """What follows the table's name in each ALTER TABLE statement. The `empty` columns hold no values."""
        name = self.name
        clauses = [f"DROP COLUMN {name(column)}" for column in changes.dropped]
        # Renaming takes two steps, because columns may swap names.
        clauses += [f"RENAME COLUMN {name(old)} TO _forebay_{n}" for n, old in enumerate(changes.renamed)]
        clauses += [f"RENAME COLUMN _forebay_{n} TO {name(new)}" for n, new in enumerate(changes.renamed.values())]
        for old, new in changes.retyped:
            value = self.recast(old, new, old.name in empty)
            clauses.append(f"ALTER COLUMN {name(new.name)} TYPE {self.type(new.type)} USING {value}")
        return clauses + [f"ADD COLUMN {self.definitions([column])}" for column in changes.added]

    def delete_loads(self, table: str, loads: Sequence[int]) -> str:
        return f"DELETE FROM {self.table(table)} WHERE {among(loads)}"

    def same_key(self, key: Sequence[Column], one: str, other: str) -> str:
        """The condition that the rows which are called `one` and `other` have exactly the same key."""
        return " AND ".join(f"{one}.{self.name(each.name)} = {other}.{self.name(each.name)}" for each in key)

    def delete_by_key(self, table: str, key: Sequence[Column], staged: str) -> str:
        """The statement that deletes rows by key. `staged` is the SQL to put after FROM to read the keys."""
        same = self.same_key(key, "stored", "staged")
        return f"DELETE FROM {self.table(table)} AS stored WHERE EXISTS (SELECT 1 FROM {staged} AS staged WHERE {same})"

    def update_by_key(
        self, table: str, key: Sequence[Column], changing: Sequence[str], staged: str, defaults: Collection[str] = ()
    ) -> str:
        """The statement that updates the `changing` columns by key.

        Those that are also in `defaults` get their defaults.
        """
        sources = {column: "DEFAULT" if column in defaults else f"staged.{self.name(column)}" for column in changing}
        values = ", ".join(f"{self.name(column)} = {source}" for column, source in sources.items())
        same = self.same_key(key, "stored", "staged")
        return f"UPDATE {self.table(table)} AS stored SET {values} FROM {staged} AS staged WHERE {same}"


def among(loads: Sequence[int]) -> str:
    """The condition for rows of these loads. The range lets a database skip whole blocks, which a list does not."""
    listed = ", ".join(str(int(number)) for number in loads)
    return f"_load BETWEEN {min(loads)} AND {max(loads)} AND _load IN ({listed})"

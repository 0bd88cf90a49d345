"""Gives a column a type that ALTER COLUMN cannot, and keeps the table with all that others write to it meanwhile.

A new column is filled and takes the old one's name. Three helper columns serve for that:

- `new` holds the widened values until it takes the name.
- `old` is the original column after it has given up its name.
- `seen` holds what the original had when it was copied. Where the two differ, someone wrote meanwhile.

A commit that stops on the way leaves helper columns behind, and the next one finishes or undoes the work. As `new` is
added before the claim, that also stops a writer that was only slow: it has no column left to give the name to.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forebay.model import Column
from forebay.targets.snowflake.dialect import SnowflakeColumn, SnowflakeDialect, other_case

_HELPER = re.compile(r"_forebay_(new|old|seen)_([0-9a-f]{8})_(.+)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Swap:
    dialect: SnowflakeDialect
    table: str
    column: str
    tag: str  # Tells the helper columns of one commit from those of another

    def helper(self, role: str) -> str:
        """The name of a helper column. In the catalog, it ends with the name of the column that is widened."""
        return other_case(f"_FOREBAY_{role.upper()}_{self.tag.upper()}_{other_case(self.column)}")

    def alter(self, clause: str, *columns: str) -> str:
        return f"ALTER TABLE {self.dialect.table(self.table)} {clause.format(*map(self.dialect.name, columns))}"

    def add_helpers(self, old: SnowflakeColumn, new: Column) -> list[str]:
        kinds = {"seen": old.sql_type, "new": self.dialect.type(new.type)}
        return [f"{self.alter('ADD COLUMN {}', self.helper(role))} {kind}" for role, kind in kinds.items()]

    def swap(self, old: SnowflakeColumn, new: Column) -> list[str]:
        name, kind = self.dialect.name, self.dialect.type(new.type)
        own, seen, filled = name(self.column), name(self.helper("seen")), name(self.helper("new"))
        return [
            f"UPDATE {self.dialect.table(self.table)} SET {seen} = {own}, {filled} = CAST({own} AS {kind}) "
            f"WHERE {own} IS NOT NULL",
            self.alter("RENAME COLUMN {} TO {}", self.column, self.helper("old")),
            self.alter("RENAME COLUMN {} TO {}", self.helper("new"), self.column),
            *self.catch_up(old, kind),
            self.alter("DROP COLUMN {}", self.helper("seen")),
        ]

    def catch_up(self, old: SnowflakeColumn, kind: str) -> list[str]:
        """Bring over what others wrote between the copy and the swap. To do it twice changes nothing."""
        own, was, seen = map(self.dialect.name, (self.column, self.helper("old"), self.helper("seen")))
        described = f"{self.alter('ALTER COLUMN {} COMMENT', self.column)} {self.dialect.literal(old.comment)}"
        return [
            f"UPDATE {self.dialect.table(self.table)} SET {own} = CAST({was} AS {kind}), {seen} = {was} "
            f"WHERE {was} IS DISTINCT FROM {seen}",
            *([self.alter("ALTER COLUMN {} SET NOT NULL", self.column)] if old.column.required else []),
            *([described] if old.comment else []),
            self.alter("DROP COLUMN {}", self.helper("old")),
        ]


def _helpers(columns: Sequence[SnowflakeColumn]) -> dict[tuple[str, str], dict[str, SnowflakeColumn]]:
    """The helper columns by their roles, for each column and tag."""
    found: dict[tuple[str, str], dict[str, SnowflakeColumn]] = {}
    for each in columns:
        if parts := _HELPER.fullmatch(other_case(each.name)):
            found.setdefault((other_case(parts[3]), parts[2]), {})[parts[1].lower()] = each
    return found


def unnamed(columns: Sequence[SnowflakeColumn]) -> dict[str, SnowflakeColumn]:
    """For each name that no column has just now, the one that gave it up last."""
    names = {each.name for each in columns}
    # An `old` that has lost its `seen` was renamed by a writer that had been overtaken, after all the others.
    in_order = sorted(_helpers(columns).items(), key=lambda item: "seen" not in item[1])
    return {name: roles["old"] for (name, _), roles in in_order if "old" in roles and name not in names}


def without_helpers(columns: Sequence[SnowflakeColumn]) -> list[SnowflakeColumn]:
    """The columns as they will be after `finish`."""
    named = [each for each in columns if not _HELPER.fullmatch(each.name)]
    for name, old in unnamed(columns).items():
        named.append(replace(old, column=replace(old.column, name=name)))
    return named


def finish(dialect: SnowflakeDialect, table: str, columns: Sequence[SnowflakeColumn]) -> list[str]:
    """What is left to do for the helper columns. Each statement fails if another writer has been there first."""
    given_up, kinds = unnamed(columns), {each.name: each.sql_type for each in without_helpers(columns)}
    fencing, naming, rest = [], [], []
    for (name, tag), roles in _helpers(columns).items():
        swap = Swap(dialect, table, name, tag)
        fencing += [swap.alter("DROP COLUMN {}", roles["new"].name)] if "new" in roles else []
        if "old" in roles and given_up.get(name) == roles["old"]:
            naming.append(swap.alter("RENAME COLUMN {} TO {}", roles["old"].name, name))
        elif "old" in roles:
            rest += swap.catch_up(roles["old"], kinds[name].partition(" COLLATE ")[0])
        rest += [swap.alter("DROP COLUMN {}", roles["seen"].name)] if "seen" in roles else []
    return [*fencing, *naming, *rest]

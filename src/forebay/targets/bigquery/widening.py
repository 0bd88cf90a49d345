"""Give a column a type that ALTER COLUMN cannot, without replacing the table.

BigQuery cannot lock a table, so to copy and replace it would erase whatever other programs wrote in between. Instead a
new column is filled and takes the old one's name. Three helper columns serve for that:

- `new` holds the widened values until the names are swapped.
- `old` is the original column after the swap.
- `seen` holds what the original had when it was last copied. Where the two differ, someone wrote meanwhile.

A script that fails on the way leaves helper columns behind, and the next commit finishes with them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from forebay.model import Column
from forebay.targets.bigquery import column_types, ddl
from forebay.targets.bigquery.ddl import Resource, literal, name

_HELPER = re.compile(r"_forebay_(new|old|seen)_([0-9a-f]{8})_(.+)", re.DOTALL)
_NUMBERS = ("INT64", "NUMERIC", "BIGNUMERIC")


class Swap(NamedTuple):
    column: str
    tag: str  # Tells the helper columns of one script from those of another
    before: str  # The two types, in SQL
    after: str

    def helper(self, role: str) -> str:
        return name(f"_forebay_{role}_{self.tag}_{self.column}")

    def widened(self, value: str) -> str:
        """Numbers widen by themselves, and CAST takes no precision."""
        before, after = (kind.partition("(")[0] for kind in (self.before, self.after))
        return value if before in _NUMBERS and after in _NUMBERS else f"CAST({value} AS {after})"


def is_helper(column: str) -> bool:
    return bool(_HELPER.fullmatch(column))


def obstacle(resource: Resource, column: str, hides_rows: bool) -> str | None:
    """Why a new column could not take this one's place, if there is a reason."""
    field = ddl.fields(resource)[column]
    reasons = {
        "the table is partitioned or clustered by it": column in ddl.layout_columns(resource),
        "it is NOT NULL": field.get("mode") == "REQUIRED",
        "it has a default": field.get("defaultValueExpression"),
        "it has policy tags": field.get("policyTags", {}).get("names") or field.get("dataPolicies"),
        "it is part of a key": column in ddl.key_columns(resource),
        "the table has row access policies": hides_rows,
        "the table has rows in the streaming buffer": resource.get("streamingBuffer"),
        "the table requires a partition filter": resource.get("requirePartitionFilter"),
        "its type cannot be cast": column_types.stored(field).column.native,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def widen(table: str, resource: Resource, columns: Sequence[Column], tag: str, renames_singly: bool) -> list[str]:
    """The statements that widen `columns`, which are given with their new types."""
    if not columns:
        return []
    fields, added, copied, renamed, swaps = ddl.fields(resource), [], [], [], []
    for column in columns:
        field, own = fields[column.name], name(column.name)
        swaps.append(
            swap := Swap(column.name, tag, column_types.declared_type(field), column_types.sql_type(column.type))
        )
        described = f" OPTIONS (description = {literal(field['description'])})" if field.get("description") else ""
        added += [f"{swap.helper('seen')} {swap.before}", f"{swap.helper('new')} {swap.after}{described}"]
        copied += [f"{swap.helper('seen')} = {own}", f"{swap.helper('new')} = {swap.widened(own)}"]
        renamed += [f"RENAME COLUMN {own} TO {swap.helper('old')}", f"RENAME COLUMN {swap.helper('new')} TO {own}"]
    return [
        f"ALTER TABLE {table} {', '.join(f'ADD COLUMN {each}' for each in added)}",
        f"UPDATE {ddl.for_reading(table)} SET {', '.join(copied)} WHERE TRUE",
        *(f"ALTER TABLE {table} {each}" for each in (renamed if renames_singly else [", ".join(renamed)])),
        *(_catch_up(table, swap) for swap in swaps),
        _drop(table, [swap.helper(role) for swap in swaps for role in ("old", "seen")]),
    ]


def finish(table: str, resource: Resource) -> list[str]:
    """What is left to do for the helper columns of a script that failed."""
    fields = ddl.fields(resource)
    helpers = [found for found in map(_HELPER.fullmatch, fields) if found]
    swaps = [
        Swap(column, tag, column_types.declared_type(fields[found[0]]), column_types.declared_type(fields[column]))
        for found in helpers
        for role, tag, column in [found.groups()]
        if role == "old" and column in fields
    ]
    dropping = [_drop(table, [name(found[0]) for found in helpers])] if helpers else []
    return [*(_catch_up(table, swap) for swap in swaps), *dropping]


def _catch_up(table: str, swap: Swap) -> str:
    """Bring over what others wrote between the copy and the swap. To do it twice changes nothing."""
    old, seen = swap.helper("old"), swap.helper("seen")
    values = f"{name(swap.column)} = {swap.widened(old)}, {seen} = {old}"
    return f"UPDATE {table} SET {values} WHERE {old} IS DISTINCT FROM {seen}"


def _drop(table: str, columns: Sequence[str]) -> str:
    return f"ALTER TABLE {table} {', '.join(f'DROP COLUMN IF EXISTS {column}' for column in columns)}"

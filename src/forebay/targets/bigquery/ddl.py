"""The statements that make, fill, alter and replace a BigQuery table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.targets.bigquery import column_types
from forebay.targets.bigquery.column_types import quoted, sql_type
from forebay.targets.sql.columns import Alterations

Resource = Mapping[str, Any]  # A table as the API gives it
_CLUSTERABLE = ("STRING", "INT64", "NUMERIC", "BIGNUMERIC", "BOOL", "DATE", "DATETIME", "TIMESTAMP")


def name(text: str) -> str:
    return quoted(text, "`")


def literal(text: str) -> str:
    """Raw where that is possible and of use, so that JSON stays readable in the job's history."""
    if "\\" in text and text.isprintable() and "'''" not in text and text[-1] not in "'\\":
        return f"r'''{text}'''"
    return quoted(text, "'")


def for_reading(table: str) -> str:
    """Without an alias, a column that has its table's name would stand for the whole row."""
    return f"{table} AS _forebay_row"


def layout_columns(resource: Resource) -> set[str]:
    """Those that it is partitioned or clustered by."""
    partitioning = resource.get("rangePartitioning") or resource.get("timePartitioning") or {}
    return {*resource.get("clustering", {}).get("fields", ()), partitioning.get("field", "")} - {""}


def key_columns(resource: Resource) -> set[str]:
    keys = resource.get("tableConstraints") or {}
    foreign = (pair["referencingColumn"] for key in keys.get("foreignKeys", ()) for pair in key["columnReferences"])
    return {*keys.get("primaryKey", {}).get("columns", ()), *foreign}


def check_writable(table: str, resource: Resource) -> None:
    if (kind := resource.get("type", "TABLE")) != "TABLE":
        raise Misconfigured(f'"{table}" is of type {kind} in BigQuery, so it takes no rows. Choose another `table`.')


def fields(resource: Resource) -> dict[str, Any]:
    return {field["name"]: field for field in resource.get("schema", {}).get("fields", ())}


def definitions(columns: Sequence[Column], collated: bool = False) -> str:
    """With `collated`, text opts out of the dataset's default collation, which clustering and some functions refuse."""
    kinds = {column.name: sql_type(column.type) for column in columns}
    exact = " COLLATE ''" if collated else ""
    return ", ".join(f"{name(column)} {kind}{exact if kind == 'STRING' else ''}" for column, kind in kinds.items())


def new_fields(
    old: Resource, columns: Sequence[Column], changes: Alterations
) -> Iterator[tuple[Column, Resource, str]]:
    """Each column with its earlier field, if any, and its type. One that stays keeps the very type that it has."""
    before = {changes.renamed.get(key, key): field for key, field in fields(old).items() if key not in changes.dropped}
    retyped = {column.name for _, column in changes.retyped}
    for column in columns:
        field = before.get(column.name, {})
        if field and column.name not in retyped:
            yield column, field, column_types.declared_type(field)
        else:
            yield column, {**field, "defaultValueExpression": None}, sql_type(column.type)


def insert(table: str, columns: Sequence[Column], values: Sequence[str], source: str) -> str:
    names = ", ".join(name(column.name) for column in columns)
    return f"INSERT INTO {table} ({names}) SELECT {', '.join(values)} FROM {source}"


def alter(table: str, changes: Alterations) -> list[str]:
    """Few statements, since a table takes five changes of its metadata in ten seconds."""
    retyped = [f"ALTER COLUMN {name(new.name)} SET DATA TYPE {sql_type(new.type)}" for _, new in changes.retyped]
    added = [f"ADD COLUMN IF NOT EXISTS {name(column.name)} {sql_type(column.type)}" for column in changes.added]
    return [f"ALTER TABLE {table} {', '.join(clauses)}" for clauses in (retyped, added) if clauses]


def create(table: str, columns: Sequence[Column], labels: str, by_date: bool) -> str:
    partition = _partition({"timePartitioning": {"field": "_date"}}, columns) if by_date else ""
    return f"CREATE TABLE {table} ({definitions(columns)}) {partition} CLUSTER BY _load OPTIONS ({labels})"


def replace(table: str, old: Resource, columns: Sequence[Column], changes: Alterations, labels: str) -> str:
    """With all that the old table's owner had set on it."""
    defined = ", ".join(_definition(*each) for each in new_fields(old, columns, changes))
    options = [labels]
    for option, text in {
        "description": old.get("description"),
        "friendly_name": old.get("friendlyName"),
        "kms_key_name": old.get("encryptionConfiguration", {}).get("kmsKeyName"),
    }.items():
        options += [f"{option} = {literal(text)}"] if text else []
    if ends := old.get("expirationTime"):
        options.append(f"expiration_timestamp = TIMESTAMP_MILLIS({int(ends)})")
    if lifetime := old.get("timePartitioning", {}).get("expirationMs"):
        options.append(f"partition_expiration_days = {int(lifetime) / 86_400_000}")
    layout = _partition(old, columns) + _clustering(old, columns)
    return f"CREATE OR REPLACE TABLE {table} ({defined}) {layout} OPTIONS ({', '.join(options)})"


def check_replaceable(table: str, old: Resource, hides_rows: bool, gains_expiry: bool) -> None:
    """Refuse to replace a table that would lose something by it."""
    columns = fields(old).values()
    losses = {
        "row access policies": hides_rows,
        "policy tags": any(field.get("policyTags", {}).get("names") or field.get("dataPolicies") for field in columns),
        "keys": old.get("tableConstraints"),
        "collation": old.get("defaultCollation") or any(field.get("collation") for field in columns),
        "partitioning by ingestion time": "timePartitioning" in old and "field" not in old["timePartitioning"],
        "RECORD, ARRAY, INTERVAL or RANGE columns": not all(
            column_types.is_writable(column_types.stored(field).column) for field in columns
        ),
        "old partitions, to the dataset's default expiry": gains_expiry,
        "rows in the streaming buffer": old.get("streamingBuffer"),
    }
    if lost := [what for what, present in losses.items() if present]:
        raise Misconfigured(
            f'BigQuery can make this change of columns only by replacing table "{table}", which would lose its '
            f"{' and '.join(lost)}. Change the columns by hand, and run again."
        )


def _definition(column: Column, field: Resource, kind: str) -> str:
    parts = [name(column.name), kind]
    if field.get("defaultValueExpression"):
        parts.append(f"DEFAULT {field['defaultValueExpression']}")
    if field.get("mode") == "REQUIRED":
        parts.append("NOT NULL")
    if field.get("description"):
        parts.append(f"OPTIONS (description = {literal(field['description'])})")
    return " ".join(parts)


def _partition(resource: Resource, columns: Sequence[Column]) -> str:
    if ranged := resource.get("rangePartitioning"):
        _kind_in_layout(ranged["field"], columns, "partitioned", ("INT64",))
        bounds = ", ".join(str(int(ranged["range"][key])) for key in ("start", "end", "interval"))
        return f"PARTITION BY RANGE_BUCKET({name(ranged['field'])}, GENERATE_ARRAY({bounds}))"
    if not (timed := resource.get("timePartitioning")):
        return ""
    field, unit = timed["field"], timed.get("type", "DAY")
    kind = _kind_in_layout(field, columns, "partitioned", ("DATE", "DATETIME", "TIMESTAMP"))
    return f"PARTITION BY {name(field) if (kind, unit) == ('DATE', 'DAY') else f'{kind}_TRUNC({name(field)}, {unit})'}"


def _clustering(resource: Resource, columns: Sequence[Column]) -> str:
    clustered = resource.get("clustering", {}).get("fields", ())
    for field in clustered:
        _kind_in_layout(field, columns, "clustered", _CLUSTERABLE)
    return f" CLUSTER BY {', '.join(map(name, clustered))}" if clustered else ""


def _kind_in_layout(field: str, columns: Sequence[Column], role: str, allowed: Sequence[str]) -> str:
    """BigQuery replaces a table only by one that is partitioned and clustered alike."""
    kind = next((sql_type(column.type).partition("(")[0] for column in columns if column.name == field), "")
    if kind not in allowed:
        raise Misconfigured(
            f'The table is {role} by "{field}", so that column must keep its name and be {" or ".join(allowed)}.'
        )
    return kind

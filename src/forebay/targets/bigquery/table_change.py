"""Chooses how a commit changes a table's columns: in place, by swapping columns, or by replacing the table."""

from __future__ import annotations

from dataclasses import replace

from forebay.errors import BadFile
from forebay.model import Column
from forebay.targets.bigquery import column_types, ddl, widening
from forebay.targets.bigquery.ddl import Resource, literal, name
from forebay.targets.bigquery.dialect import label
from forebay.targets.bigquery.service import Service
from forebay.targets.by_key import key_columns
from forebay.targets.sql.claim_steps import CommitAttempt, TableChange
from forebay.targets.sql.columns import with_lineage
from forebay.targets.sql.dialect import among
from forebay.targets.target import Commit

INCARNATION_LABEL, TOKEN_LABEL = "forebay_incarnation", "forebay_token"
_DRAFT = "forebay_draft"


class ChangePlanner:
    def __init__(self, service: Service, attempt: CommitAttempt) -> None:
        self.service, self.commit, self.state, self.changes = service, attempt.commit, attempt.state, attempt.changes
        self.rows, self.removes, self.tag = attempt.staged.rows, attempt.staged.removes, attempt.claim[-8:]
        self.resource: Resource = attempt.snapshot.definition
        self.table = attempt.dialect.table(self.commit.table)
        self.source = ddl.for_reading(self.table)
        # Whether row access policies apply takes a query to find out, so it is asked only where a column changes.
        changes = attempt.changes.retyped or attempt.changes.dropped or attempt.changes.renamed
        self.hides_rows = bool(changes) and service.hides_rows(self.source)

    def plan(self) -> TableChange:
        commit, changes = self.commit, self.changes
        if changes.dropped or changes.renamed or (commit.rewrite and changes.retyped) or self._obstacles():
            self._check_others_are_safe()
            ddl.check_replaceable(commit.table, self.resource, self.hides_rows, self._would_gain_expiry())
        elif self.state.contract is not None:
            columns = [*filter(column_types.is_writable, with_lineage(commit.contract))]
            rows = [*self._delete_by_key(self.table), *self._insert_new_rows(self.table, columns)]
            return TableChange(self._alter_in_place(), rows)
        return TableChange(self._build(), builds=True)

    def _would_gain_expiry(self) -> bool:
        partitioning = self.resource.get("timePartitioning")
        return bool(partitioning and "expirationMs" not in partitioning) and self._expires_partitions()

    def _expires_partitions(self) -> bool:
        return self.service.expires_partitions(self.commit.table)

    def _check_others_are_safe(self) -> None:
        """Replacing a table erases what other programs write meanwhile, so a file may not cause it where they do."""
        foreign_rows = f"SELECT 1 FROM {self.source} WHERE _load IS NULL LIMIT 1"
        if not self.commit.rewrite and (self.commit.contract.adopted or list(self.service.rows(foreign_rows))):
            column, reason = next(iter(self._obstacles().items()))
            raise BadFile(
                f"The column needs a wider type. As {reason}, BigQuery would have to replace the table, which would "
                "erase what other programs write to it meanwhile.",
                column=column,
                remedy="Stop those programs, and give the column its type with `forebay schema apply`.",
            )

    def _to_swap(self) -> list[Column]:
        """The retyped columns that ALTER COLUMN cannot change."""
        fields, in_layout = ddl.fields(self.resource), ddl.layout_columns(self.resource)
        return [
            new
            for _, new in self.changes.retyped
            if new.name in in_layout or not column_types.widens_in_place(fields[new.name], new)
        ]

    def _obstacles(self) -> dict[str, str]:
        found = {each.name: widening.obstacle(self.resource, each.name, self.hides_rows) for each in self._to_swap()}
        return {column: reason for column, reason in found.items() if reason}

    def _alter_in_place(self) -> list[str]:
        # The emulator, which is what an anonymous client talks to, takes only one RENAME COLUMN in a statement.
        swapped, renames_singly = self._to_swap(), self.service.settings.anonymous
        others = replace(self.changes, retyped=[pair for pair in self.changes.retyped if pair[1] not in swapped])
        return [
            *widening.widen(self.table, self.resource, swapped, self.tag, renames_singly),
            *ddl.alter(self.table, others),
            *([] if self.state.marked else [f"ALTER TABLE {self.table} SET OPTIONS ({self._labels()})"]),
        ]

    def _labels(self, **more: str) -> str:
        labels = {**self.resource.get("labels", {}), INCARNATION_LABEL: label(self.commit.head.incarnation), **more}
        return f"labels = [{', '.join(f'({literal(key)}, {literal(value)})' for key, value in labels.items())}]"

    def _build(self) -> list[str]:
        commit, columns = self.commit, with_lineage(self.commit.contract)
        labels = self._labels(**{TOKEN_LABEL: label(commit.head.token)})
        if self.state.contract is None:
            # Under a default partition expiry, BigQuery would delete the rows of an old file as soon as they landed.
            by_date = columns[-1].name == "_date" and not self._expires_partitions()
            create = ddl.create(self.table, columns, labels, by_date)
            return [f"{create} AS SELECT {', '.join(self._new_values())} FROM {self.rows}" if self.rows else create]
        fields = ddl.new_fields(self.resource, columns, self.changes)
        return [
            f"CREATE TEMP TABLE {_DRAFT} ({', '.join(f'{name(column.name)} {kind}' for column, _, kind in fields)})",
            *([] if commit.rewrite else [self._keep_old_rows(), *self._delete_by_key(_DRAFT)]),
            *self._insert_new_rows(_DRAFT, columns),
            f"{ddl.replace(self.table, self.resource, columns, self.changes, labels)} AS SELECT * FROM {_DRAFT}",
            f"DROP TABLE {_DRAFT}",
        ]

    def _delete_by_key(self, table: str) -> list[str]:
        """Under a collation, such as `und:ci`, different texts are equal. Their bytes are not."""
        if not self.removes:
            return []
        fields, same = ddl.fields(self.resource), []
        for column in key_columns(self.commit):
            is_collated = column.type == "text" and fields.get(column.name, {}).get("collation")
            exact = "CAST({} AS BYTES)" if is_collated else "{}"
            same.append(" = ".join(exact.format(f"{side}.{name(column.name)}") for side in ("_forebay_row", "_gone")))
        matched = f"SELECT 1 FROM {self.removes} AS _gone WHERE {' AND '.join(same)}"
        return [f"DELETE FROM {ddl.for_reading(table)} WHERE EXISTS ({matched})"]

    def _insert_new_rows(self, table: str, columns: list[Column]) -> list[str]:
        return [ddl.insert(table, columns, self._new_values(), self.rows)] if self.rows else []

    def _new_values(self) -> list[str]:
        """The value of each writable column, from the staging table's columns c0, c1..."""
        columns, fields = with_lineage(self.commit.contract), ddl.fields(self.resource)
        flags = {column: f"c{n}" for n, column in enumerate(lacked_columns(self.commit), len(columns))}
        values = []
        for n, column in enumerate(columns):
            field, value = fields.get(column.name, {}), column_types.from_carried(column, f"c{n}")
            if column.name in flags and (default := field.get("defaultValueExpression")):
                kind = column_types.declared_type(field).partition("(")[0]
                value = f"IF({flags[column.name]}, CAST({default} AS {kind}), {value})"
            if column_types.is_writable(column):
                values.append(value)
        return values

    def _keep_old_rows(self) -> str:
        commit = self.commit
        retyped = {new.name for _, new in self.changes.retyped}
        valueless = (self.state.empty_columns & retyped) | {column.name for column in self.changes.added}
        kept = [column for column in with_lineage(commit.contract) if column.name not in valueless]
        values = [
            f"CAST({name(each.name)} AS {column_types.sql_type(each.type)})"
            if each.name in retyped and not each.type.startswith("decimal")  # Numbers widen by themselves.
            else name(each.name)
            for each in kept
        ]
        staying = f" WHERE _load IS NULL OR NOT ({among(commit.drops)})" if commit.drops else ""
        return ddl.insert(_DRAFT, kept, values, self.source + staying)


def lacked_columns(commit: Commit) -> list[str]:
    """Those that some file lacks, so that their defaults are needed. Each has a flag after the staged columns."""
    return sorted({column for stretch in commit.lacking for column in stretch.columns})

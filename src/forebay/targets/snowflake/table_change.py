"""Chooses how a commit changes a table: in place, or by filling a draft that then takes the table's name.

A draft is made before the claim. So whoever takes a claim over can drop the draft, and be sure that it stays out.
"""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from forebay.errors import BadFile, Misconfigured
from forebay.model import Column
from forebay.targets.by_key import key_columns
from forebay.targets.snowflake.catalog import SnowflakeCatalog, TableFacts
from forebay.targets.snowflake.dialect import EXACT_TEXT, SnowflakeColumn
from forebay.targets.snowflake.widening import Swap
from forebay.targets.sql.claim_steps import CommitAttempt, Statement, TableChange
from forebay.targets.sql.claiming import MARK
from forebay.targets.sql.columns import with_lineage

if TYPE_CHECKING:
    from forebay.targets.snowflake.staging import StagedCommit


class ChangePlanner:
    def __init__(self, catalog: SnowflakeCatalog, attempt: CommitAttempt, staged: StagedCommit) -> None:
        self.catalog, self.dialect, self.staged, self.tag = catalog, catalog.dialect, staged, attempt.claim[-8:]
        self.commit, self.state, self.changes = attempt.commit, attempt.state, attempt.changes
        self.facts: TableFacts = attempt.snapshot.definition.facts
        self.table, self.draft = self.dialect.table(self.commit.table), self.dialect.draft(self.commit.table, self.tag)
        self.comment = self.dialect.literal(MARK + self.commit.head.incarnation)
        old_names = {new: old for old, new in self.changes.renamed.items()}
        self.stored = {each.name: each for each in self.state.columns if isinstance(each, SnowflakeColumn)}
        retyped = [(self.stored[old_names.get(new.name, new.name)], new) for _, new in self.changes.retyped]
        # The columns whose type ALTER COLUMN can change, and those that it takes another column to change
        self.widened = [(old, new) for old, new in retyped if self._widens_in_place(old.column, new)]
        self.swapped = [pair for pair in retyped if pair not in self.widened]

    def plan(self) -> TableChange:
        commit, changes = self.commit, self.changes
        if self.state.contract is None:
            return self._build(
                [self._create_draft()], [f"ALTER TABLE {self.dialect.table(self.draft)} RENAME TO {self.table}"]
            )
        self._check_nothing_is_lost()
        if commit.rewrite and (changes.dropped or changes.renamed or self.swapped):
            return self._replace()
        swaps = [(Swap(self.dialect, commit.table, new.name, self.tag), old, new) for old, new in self.swapped]
        clauses = [*self._widening(), *self._adding()]
        swapping = [each for swap, old, new in swaps for each in swap.swap(old, new)]
        marking = [] if self.state.marked else self.catalog.marking(commit.table, commit.table, commit.head, None)
        return TableChange(
            [*(f"ALTER TABLE {self.table} {each}" for each in clauses), *swapping],
            [*marking, *self._by_key(), *self.staged.insert_rows(commit.table)],
            prepare=[each for swap, old, new in swaps for each in swap.add_helpers(old, new)],
        )

    def _widens_in_place(self, old: Column, new: Column) -> bool:
        """A text can get longer, and a number can get more digits before the point."""
        before, after = (re.sub(r"\(\d+,", "(", self.dialect.type(each.type)) for each in (old, new))
        return before == after

    def _widening(self) -> list[str]:
        """A collation has to be repeated."""
        return [
            f"ALTER COLUMN {self.dialect.name(new.name)} SET DATA TYPE {self.dialect.type(new.type)}"
            + "".join(old.sql_type.partition(" COLLATE ")[1:])
            for old, new in self.widened
        ]

    def _adding(self) -> list[str]:
        added = self.changes.added
        clauses = [f"ADD COLUMN {self.dialect.definitions(added)}"] if added else []
        return clauses + [f'ALTER COLUMN "_LOAD" COMMENT {self.comment}' for each in added if each.name == "_load"]

    def _by_key(self) -> list[str]:
        commit, dialect, staged = self.commit, self.dialect, self.staged
        if not commit.by_key:
            return []
        key = key_columns(commit)
        changing = [
            name for name in commit.by_key.changing if not (name in self.stored and self.stored[name].generated)
        ]
        return [
            *([dialect.delete_by_key(commit.table, key, staged.removes)] if staged.removes else []),
            *([dialect.update_by_key(commit.table, key, changing, staged.updates)] if staged.updates else []),
        ]

    def _create_draft(self) -> str:
        defined = (
            self.dialect.definitions([each]) + (f" COMMENT {self.comment}" if each.name == "_load" else "")
            for each in with_lineage(self.commit.contract)
        )
        return f"CREATE TABLE {self.dialect.table(self.draft)} ({', '.join(defined)}) {EXACT_TEXT}"

    def _build(self, making: list[Statement], naming: list[Statement]) -> TableChange:
        marking = self.catalog.marking(self.commit.table, self.draft, self.commit.head, self.facts)
        return TableChange(naming, marking, builds=True, prepare=[*making, *self.staged.insert_rows(self.draft)])

    def _replace(self) -> TableChange:
        """A clone has the table's grants, constraints, clustering and counters."""
        table, draft, name = self.table, self.dialect.table(self.draft), self.dialect.name
        transient = "TRANSIENT " if self.facts.is_transient == "YES" else ""
        clone = f"CREATE {transient}TABLE {draft} CLONE {table}"
        gone = [*self.changes.dropped, *(old.name for old, _ in self.swapped)]
        renamed = {old: new for old, new in self.changes.renamed.items() if old not in gone}
        # Renaming takes two steps, because columns may swap names.
        clauses = [f"DROP COLUMN {name(column)}" for column in gone]
        clauses += [f"RENAME COLUMN {name(old)} TO _FOREBAY_{n}" for n, old in enumerate(renamed)]
        clauses += [f"RENAME COLUMN _FOREBAY_{n} TO {name(new)}" for n, new in enumerate(renamed.values())]
        for old, new in self.swapped:
            clauses.append(f"ADD COLUMN {self.dialect.definitions([new])}")
            clauses += [f"ALTER COLUMN {name(new.name)} SET NOT NULL"] if old.column.required else []
            clauses += [f"ALTER COLUMN {name(new.name)} COMMENT {self.dialect.literal(old.comment)}"] * bool(
                old.comment
            )
        altering = [f"ALTER TABLE {draft} {each}" for each in (*clauses, *self._widening(), *self._adding())]
        making: list[Statement] = [
            partial(self._or, f"{clone} COPY GRANTS", clone),
            f"TRUNCATE TABLE {draft}",
            *altering,
        ]
        aside = self.dialect.table(f"{self.draft}_OLD")
        in_turn = (f"ALTER TABLE {a} RENAME TO {b}" for a, b in ((table, aside), (draft, table), (aside, draft)))
        return self._build(
            making,
            [partial(self._or, f"ALTER TABLE {draft} SWAP WITH {table}", *in_turn), f"DROP TABLE IF EXISTS {draft}"],
        )

    def _or(self, sql: str, *on_emulator: str) -> None:
        self.catalog.execute_or(sql, *on_emulator)

    def _check_nothing_is_lost(self) -> None:
        commit = self.commit
        if (commit.rewrite or self.swapped) and self.catalog.has_policies(commit.table):
            self._refuse(self.swapped[0][1].name if self.swapped else None, "the table has a masking or access policy")
        for old, new in self.swapped:
            clustered = re.search(rf"\b{re.escape(old.name)}\b", self.facts.clustering_key or "", re.IGNORECASE)
            reasons = {
                "has a default": old.column.has_default,
                "is in a key": old.in_key,
                "is in the clustering key": clustered,
            }
            if reason := next((reason for reason, applies in reasons.items() if applies), None):
                self._refuse(new.name, f"the column {reason}")
        for each in self.stored.values() if commit.rewrite and commit.contract.adopted else ():
            finer = (
                f"SELECT 1 FROM {self.table} WHERE DATE_PART(NANOSECOND, {self.dialect.name(each.name)}) % 1000 != 0"
            )
            if re.fullmatch(r"TIMESTAMP\w*\([789]\)", each.sql_type) and self.catalog.execute(f"{finer} LIMIT 1"):
                self._refuse(each.name, "the column has nanoseconds, which forebay does not keep")

    def _refuse(self, column: str | None, reason: str) -> None:
        if self.commit.rewrite or not any(receipt.kind == "loaded" for receipt in self.commit.receipts):
            about = f' for the column "{column}"' if column else ""
            raise Misconfigured(
                f'forebay cannot rewrite table "{self.commit.table}"{about}, as {reason}. Make the change by hand.'
            )
        raise BadFile(
            f"This file needs another type for the column. Snowflake cannot change it, because {reason}.",
            column=column,
            remedy="Send a corrected file. Or change the column by hand, and retry.",
        )

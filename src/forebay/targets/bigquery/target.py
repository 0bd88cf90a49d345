"""A dataset in BigQuery. A commit's steps run as one script, which goes on at Google even if this process dies."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from forebay.errors import ForebayError, Misconfigured
from forebay.model import LINEAGE, Traits
from forebay.targets.bigquery import column_types, ddl, faults, widening
from forebay.targets.bigquery.dialect import OWN_PREFIX, STAGE_PREFIX, BigQueryDialect, own_table
from forebay.targets.bigquery.service import JOB_SECONDS, BigQuerySettings, Service
from forebay.targets.bigquery.table_change import INCARNATION_LABEL, TOKEN_LABEL, ChangePlanner
from forebay.targets.sql.claim_steps import CommitAttempt, Staged, Step, StepGuard, TableChange
from forebay.targets.sql.claiming import ClaimingSession, ClaimingTarget, new_claim
from forebay.targets.sql.columns import CatalogColumn
from forebay.targets.sql.state import HEADS, RECEIPTS, CatalogState, HeadRow
from forebay.targets.target import Commit

if TYPE_CHECKING:
    import pyarrow as pa

    from forebay.targets.sql.incoming import Incoming

_RESERVED = "_table_ _file_ _partition _row_timestamp __root__ _colidentifier _change_"


class BigQuerySession(ClaimingSession):
    dialect: BigQueryDialect
    driver_errors = faults.ERRORS

    def __init__(self, settings: BigQuerySettings, folder: str) -> None:
        self.service = Service(settings, folder)
        self.dialect, self.retry_timeout = self.service.dialect, settings.retry_timeout

    def close(self) -> None:
        self.service.close()

    def classify(self, error: Exception, users_sql: bool = False) -> ForebayError:
        return faults.fault_of(error, f"{self.service.project}/{self.service.dataset}", users_sql)

    def execute(self, sql: str) -> list[Any]:
        return [row.values() for row in self.service.rows(sql)]

    def stream(self, sql: str, schema: pa.Schema | None) -> pa.RecordBatchReader:
        import pyarrow as pa

        from forebay.targets.sql.batches import conformed

        with self.translated(users_sql=True):
            if schema is None and self.service.statement_type(sql) != "SELECT":
                raise Misconfigured("A query must be one SELECT statement.")
            result = self.service.rows(sql)
            pages = result.to_arrow_iterable()
            first = next(pages, None)
        shape = pa.schema((field.name, pa.null()) for field in result.schema) if first is None else first.schema
        rest = () if first is None else chain([first], pages)
        return conformed(rest, schema or shape, self.driver_errors, partial(self.classify, users_sql=True))

    def columns(self, table: str) -> list[CatalogColumn]:
        found = self.service.table(table)
        return _columns(found.to_api_repr() if found else {})

    def catalog(self, table: str | None, with_heads: Iterable[str] = ()) -> CatalogState:
        resource: ddl.Resource = {}
        if table is None:
            labels = {name: each for name, each in self.service.labels().items() if not name.startswith(STAGE_PREFIX)}
            labels |= {name: found.labels for name in with_heads if "." in name and (found := self.service.table(name))}
        elif found := self.service.table(table):
            labels, resource = {table: found.labels}, found.to_api_repr()
            ddl.check_writable(table, resource)
        else:
            labels = {}
        return CatalogState(
            marks={name: each.get(INCARNATION_LABEL, "") for name, each in labels.items()},
            columns=_columns(resource),
            built_by={name: each.get(TOKEN_LABEL, "") for name, each in labels.items()},
            repairs=widening.finish(self.dialect.table(table), resource) if table else (),
            definition=resource,
        )

    def head_rows(self, table: str | None, catalog: CatalogState) -> list[HeadRow]:
        """A table's rows in the shared heads table count only until it has a heads table of its own."""

        def read(heads_tables: list[str]) -> list[HeadRow]:
            return [
                HeadRow(*row) for sql in self.dialect.select_heads(heads_tables, table) for row in self.execute(sql)
            ]

        if table is None:
            own = sorted(each for each in catalog.marks if each.startswith(OWN_PREFIX))
        else:
            own = [own_table(table)] if self.service.table(own_table(table)) else []
        shared = [HEADS] if not (table and own) and self.service.table(HEADS) else []
        return [*read(own), *(row for row in read(shared) if own_table(row.table_name) not in own)]

    def is_live(self, claim: str) -> bool:
        """Whether the claim's script may still be running. A claim has the id of that script's job."""
        return time.time() < int(claim.split("_")[1]) + 2 * JOB_SECONDS and self.service.is_running(claim)

    def create_own_tables(self, table: str) -> None:
        if (found := self.service.table(own_table(table))) is None or found.expires:
            self.service.make_datasets(table)
            self.run(new_claim(), self.dialect.create_own_tables(table, self.service.is_collated))
            for own in (RECEIPTS, HEADS, own_table(table)):  # Were they to expire, every file would load again.
                self.service.remove_expiry(own)

    def stage(self, commit: Commit, incoming: Incoming) -> AbstractContextManager[Staged]:
        from forebay.targets.bigquery.staging import staged

        return staged(self.service, commit, incoming)

    def plan_change(self, attempt: CommitAttempt) -> TableChange:
        return ChangePlanner(self.service, attempt).plan()

    def run(self, claim: str, steps: Sequence[Step]) -> None:
        self.service.script(claim, [*_statements(steps)])


class BigQueryTarget(ClaimingTarget):
    schema = BigQuerySettings
    session = BigQuerySession
    traits = Traits(reserved_prefixes=tuple(_RESERVED.split()), max_columns=10_000 - len(LINEAGE))
    batch_bytes = 1 << 30
    recheck_seconds = None  # Each look is billed.
    batch_seconds = 60.0  # A commit takes a load job and a script, whatever its size


def _columns(resource: ddl.Resource) -> list[CatalogColumn]:
    return [column_types.stored(field) for key, field in ddl.fields(resource).items() if not widening.is_helper(key)]


def _statements(steps: Sequence[Step | StepGuard]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, str):
            yield step
        elif isinstance(step, StepGuard):
            if step.is_update:
                yield step.sql
            unmoved = "@@row_count = 1" if step.is_update else step.sql
            yield f"IF NOT ({unmoved}) THEN RAISE USING MESSAGE = 'forebay: the head moved'; END IF"
        else:
            assert isinstance(step, list), "A script holds nothing but SQL."
            yield from ("BEGIN TRANSACTION", *_statements(step), "COMMIT TRANSACTION")

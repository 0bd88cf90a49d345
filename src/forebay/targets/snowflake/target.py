"""A schema in Snowflake: its target and its session.

Nothing tells whether another client is still alive, so a claim is not waited out. It is given a moment, and is then
revoked in a way that is safe even if its writer was only slow: see `table_change` and `widening`.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from forebay.errors import BadFile, Conflict, ForebayError, Misconfigured, Transient
from forebay.model import LINEAGE, Traits
from forebay.targets.by_key import without_resets
from forebay.targets.snowflake import faults
from forebay.targets.snowflake.catalog import MARKS, SnowflakeCatalog
from forebay.targets.snowflake.connection import ERRORS, Connection
from forebay.targets.snowflake.dialect import SnowflakeDialect
from forebay.targets.snowflake.settings import SnowflakeSettings
from forebay.targets.snowflake.table_change import ChangePlanner
from forebay.targets.sql.claim_steps import CommitAttempt, Staged, Statement, Step, StepGuard, TableChange, Transaction
from forebay.targets.sql.claiming import ClaimingTarget, Retryable
from forebay.targets.sql.state import HEADS
from forebay.targets.target import Commit
from forebay.text import redaction

if TYPE_CHECKING:
    import pyarrow as pa

    from forebay.targets.sql.incoming import Incoming

GRACE_SECONDS = 15.0  # How long another writer's claim is left alone
_MOST_OVERTAKEN = 6


class SnowflakeSession(SnowflakeCatalog):
    driver_errors = ERRORS
    takes_turns = True
    settings: SnowflakeSettings
    _connection: Connection | None = None

    def __init__(self, settings: SnowflakeSettings, folder: str) -> None:
        super().__init__(settings, folder)
        self.dialect = SnowflakeDialect(settings.address.schema, settings.address.database)
        self.retry_timeout = settings.lock_timeout
        self._failed_claims: set[str] = set()  # Of the commit that is under way
        self._overtaken = 0  # How often it has met the signs of another writer
        self._own_drafts: set[str] = set()
        self._left_drafts: set[str] = set()  # By earlier commits

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    @property
    def _connected(self) -> Connection:
        if self._connection is None:
            self._connection = Connection(self.settings, self.folder)
        return self._connection

    def classify(self, error: Exception, users_sql: bool = False) -> ForebayError:
        fault = faults.fault_of(error, self.settings.url, users_sql)
        if isinstance(fault, Retryable):
            self._overtaken += 1
            if self._overtaken > _MOST_OVERTAKEN:  # It is no other writer then, but a table that the role cannot see.
                fault, self._overtaken = Misconfigured(str(fault)), 0
        if type(fault) is Transient:
            self.close()  # The session may have expired, or may still be running the statement.
        return fault

    def execute(self, sql: str) -> list[Any]:
        return list(self._connected.run(sql).fetchall())

    def execute_or(self, sql: str, *on_emulator: str) -> list[Any]:
        try:
            return self.execute(sql)
        except ERRORS as error:
            is_emulator = (self.settings.endpoint or "").startswith("http://")  # Snowflake itself speaks only HTTPS.
            if not is_emulator or faults.code_of(error) not in (faults.SYNTAX_ERROR, faults.NOT_FOUND):
                raise
            if faults.code_of(error) == faults.NOT_FOUND and on_emulator:
                raise
        return [row for each in on_emulator for row in self.execute(each)]

    def described(self, table: str) -> list[dict[str, Any]]:
        try:
            cursor = self._connected.run(f"DESCRIBE TABLE {self.dialect.table(table)}")
        except ERRORS as error:
            if faults.code_of(error) != faults.NOT_FOUND:
                raise
            return []
        return [dict(zip((each.name for each in cursor.description), row, strict=True)) for row in cursor.fetchall()]

    def stream(self, sql: str, schema: pa.Schema | None) -> pa.RecordBatchReader:
        from forebay.targets.snowflake import results
        from forebay.targets.sql.fetched import check_is_query

        translated = partial(self.translated, users_sql=schema is None)
        if schema is None:
            check_is_query(sql, results.CAN_WRITE)
        with translated():
            cursor = self._connected.run(sql)
            if schema is None:
                self.execute("ROLLBACK")
        return results.stream(cursor, schema, translated)

    def adapted(self, commit: Commit) -> Commit:
        """Remove and add each row in which a column gets its default. Snowflake documents no UPDATE for that."""
        return without_resets(commit)

    @contextmanager
    def stage(self, commit: Commit, incoming: Incoming) -> Iterator[Staged]:
        from forebay.targets.snowflake.staging import staged

        stored = self.columns(commit.table) if commit.before else []
        self._failed_claims, self._overtaken, self._own_drafts, self._left_drafts = set(), 0, set(), set()
        with staged(self._connected, self.dialect, commit, incoming, stored) as rows:
            try:
                yield rows
            except (BadFile, Conflict, Misconfigured):
                self._drop(self._own_drafts)
                raise
            self._drop(self._left_drafts)

    def _drop(self, drafts: set[str]) -> None:
        while drafts:
            with suppress(*ERRORS):  # The table's next commit tries again.
                self.execute(f"DROP TABLE IF EXISTS {drafts.pop()}")

    def plan_change(self, attempt: CommitAttempt) -> TableChange:
        from forebay.targets.snowflake.staging import StagedCommit

        assert isinstance(attempt.staged, StagedCommit)
        self._left_drafts.update(attempt.snapshot.definition.drafts)
        if "_load" in {column.name for column in attempt.changes.added}:
            self.check_rights(attempt.commit.table, attempt.commit.contract.date)
        change = ChangePlanner(self, attempt, attempt.staged).plan()
        if change.builds:
            self._own_drafts.add(self.dialect.table(self.dialect.draft(attempt.commit.table, attempt.claim)))
        return change

    def revoke(self, table: str, claim: str) -> None:
        """A writer that has just lost its own claim knows that its rival is alive, and lets it finish."""
        age = max(time.time() - int(claim.split("_")[1]), 0)
        patience = self.retry_timeout if self._failed_claims else GRACE_SECONDS - age
        deadline = time.monotonic() + (0 if claim in self._failed_claims else patience)
        while time.monotonic() < deadline and any(row.claim == claim for row in self.stored_heads(table)):
            time.sleep(1)
        self.execute(f"DROP TABLE IF EXISTS {self.dialect.table(self.dialect.draft(table, claim))}")

    def run(self, claim: str, steps: Sequence[Step]) -> None:
        connection, has_claimed = self._connected, False
        connection.watch(True)
        try:
            for step in steps:
                if isinstance(step, list):
                    self._transact(step)
                    has_claimed = True
                elif isinstance(step, str) or callable(step):
                    self._run_statement(step)
                    if not (isinstance(step, str) and step.startswith(("ALTER", "CREATE", "DROP"))):
                        self._run_statement("COMMIT")
        except BaseException as error:
            self._failed_claims |= {claim} if has_claimed else set()
            self._roll_back(error)
            raise
        finally:
            if self._connection is connection:
                connection.watch(False)

    def _roll_back(self, error: BaseException) -> None:
        """The next DDL would commit an open transaction. If in any doubt, the session is ended."""
        is_open = True
        try:
            if isinstance(error, (*ERRORS, ForebayError)) and not isinstance(error, faults.Unanswered):
                self.execute("ROLLBACK")
                is_open = False
        finally:
            if is_open:
                self.close()

    def _transact(self, transaction: Transaction) -> None:
        """Updating the nameless row keeps all other writers waiting, and shows at the end that nothing was aborted."""
        heads, token = self.dialect.table(HEADS), f"'{os.urandom(8).hex()}'"
        self.execute("BEGIN")
        try:
            locked = self._connected.run(f"UPDATE {heads} SET token = {token} WHERE table_name = ''").rowcount
        except faults.Unanswered as error:  # This one statement does no harm if it runs after all.
            raise Retryable(str(faults.fault_of(error, self.settings.url, False))) from error
        if not locked:
            raise Misconfigured(f"{heads} has lost its row with an empty TABLE_NAME. Insert one, and try again.")
        intact = StepGuard(f"SELECT COUNT(*) > 0 FROM {heads} WHERE table_name = '' AND token = {token}")
        for each in (*transaction, intact):
            if not isinstance(each, StepGuard):
                self._run_statement(each)
            elif (done := self._connected.run(each.sql)).rowcount != 1 or not done.fetchone()[0]:
                raise Retryable("The head moved.")
        self._run_statement("COMMIT")

    def _run_statement(self, statement: Statement) -> None:
        if isinstance(statement, str):
            self.execute(statement)
        else:
            statement()


class SnowflakeTarget(ClaimingTarget):
    schema = SnowflakeSettings
    session = SnowflakeSession
    address_keys = ("endpoint",)  # Another `warehouse` reaches the same tables.
    # A helper column's name is 23 characters longer than its column's, and names have at most 255.
    traits = Traits(max_name_bytes=232, reserved_prefixes=("_forebay_",), max_columns=10_000 - len(LINEAGE))
    batch_bytes = 1 << 30
    recheck_seconds = None  # A look would wake the warehouse, which is billed.
    batch_seconds = 60.0  # A commit takes about twenty statements, whatever its size.

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        redaction.protect_url(str(config["url"]))
        for secret in ("password", "passphrase"):
            redaction.protect(config.get(secret))

    def own_tables(self) -> list[str]:
        own = super().own_tables()
        return [*own, MARKS] if HEADS in own else own

    def check_rights(self, table: str, date: Literal["date", "timestamp"] | None) -> None:
        assert isinstance(self._session, SnowflakeSession)
        with self._session.reading():
            self._session.check_rights(table, date)

"""PostgreSQL under the SQL ledger."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from forebay.errors import ForebayError, Misconfigured, Transient
from forebay.ledger.database import Database, Row
from forebay.ledger.stored import place_of
from forebay.text.redaction import protect, redact

T = TypeVar("T")

LONGEST_SILENCE = 150.0  # Seconds
# The URL may set any of these otherwise.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "forebay",
}
_SETTINGS = {
    "statement_timeout": "120s",
    "lock_timeout": "60s",
    "idle_in_transaction_session_timeout": "45s",  # So a frozen writer loses the lock before the others give up
}
_WRITERS = 0x666C6467  # The class of our advisory lock

# A B-tree entry holds about 2,700 bytes, and a path may be longer. Such text is indexed by its hash.
_KEY_FUNCTION = r"""
CREATE OR REPLACE FUNCTION forebay_ledger_key(text) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$ SELECT sha256(decode(replace($1, E'\\', E'\\\\'), 'escape')) $$
"""


class PostgresLedgerSession(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        """Wait with a time-out of our own.

        A frozen server or a dead-end proxy keeps the socket alive, and enforces none.
        """
        start = time.monotonic()
        try:
            return super().wait(gen, interval, timeout or LONGEST_SILENCE)
        except psycopg.Error:
            if time.monotonic() - start < LONGEST_SILENCE:
                raise
            self.close()
            raise psycopg.OperationalError(f"it did not answer within {LONGEST_SILENCE:g} s") from None


class Postgres(Database):
    faults = (psycopg.Error,)
    now = "extract(epoch FROM statement_timestamp())::float8"
    like = "ILIKE"
    preparations = (_KEY_FUNCTION,)
    words: ClassVar[dict[str, str]] = {
        "text": 'text COLLATE "C"',
        "real": "double precision",
        "serial": "bigint GENERATED ALWAYS AS IDENTITY",
        "filtered_by": "",  # A path may not fit in an index.
        "files_end": "); CREATE UNIQUE INDEX forebay_ledger_files_key "
        "ON forebay_ledger_files (pipeline, forebay_ledger_key(path), connection)",
    }

    def __init__(self, url: str, create: bool) -> None:
        super().__init__(place_of(url), create)
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:
            given = None
        # libpq would quote the piece of a password that it took for a host or a port.
        if given is None or any("@" in str(given.get(part, "")) for part in ("host", "port", "dbname")):
            raise Misconfigured(
                "`ledger` is not a valid PostgreSQL URL. Check its parameters, and percent-encode the password."
            )
        protect(given.get("password"))
        self._parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}

    def connect(self) -> PostgresLedgerSession:
        # Statements are not prepared: a plan made while the tables were empty would scan them for ever after.
        connection = PostgresLedgerSession.connect(**self._parameters, autocommit=True, prepare_threshold=None)
        try:
            connection.execute(
                "SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS s (name, value) "
                "WHERE current_setting(name) = '0'",
                (list(_SETTINGS), list(_SETTINGS.values())),
            )
        except BaseException:
            connection.close()
            raise
        return connection

    def usable(self, connection: PostgresLedgerSession) -> bool:
        try:
            connection.execute("")
        except psycopg.Error:
            return False
        return True

    def has_tables(self, connection: PostgresLedgerSession) -> bool:
        # Not to_regclass, whose cache does not see what another process made while we waited for the lock.
        query = "SELECT FROM pg_tables WHERE tablename = 'forebay_ledger_format' AND schemaname = current_schema()"
        return connection.execute(query).rowcount > 0

    def prepare(self, connection: PostgresLedgerSession) -> None:
        """Give published tables a replica identity, without which they refuse UPDATE and DELETE."""
        keyless = connection.execute(
            "SELECT oid::regclass::text FROM pg_class c WHERE starts_with(relname, 'forebay_ledger_') "
            "AND relkind = 'r' AND relnamespace = quote_ident(current_schema())::regnamespace AND relreplident = 'd' "
            "AND pg_has_role(relowner, 'USAGE') AND EXISTS (SELECT FROM pg_publication) "
            "AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"
        ).fetchall()
        for (table,) in keyless:
            connection.execute(f"ALTER TABLE {table} REPLICA IDENTITY FULL".encode())

    def begin(self, connection: PostgresLedgerSession) -> None:
        # One writer at a time, as in SQLite: writes are short, and then they can neither race nor deadlock.
        lock = f"SELECT pg_advisory_xact_lock({_WRITERS}, hashtext(current_schema()))"
        connection.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; {lock}")

    def key(self, text: str) -> str:
        return f"forebay_ledger_key({text})"

    def among(self, column: str, texts: Collection[str]) -> tuple[str, Any]:
        return f"{self.key(column)} = ANY(ARRAY(SELECT {self.key('t')} FROM unnest(?::text[]) t))", list(texts)

    def run(self, connection: PostgresLedgerSession, statement: str, parameters: Row = ()) -> Any:
        return connection.execute(statement.replace("?", "%s"), parameters or None)

    def run_many(self, connection: PostgresLedgerSession, statement: str, rows: Sequence[Row]) -> None:
        with connection.cursor() as cursor:
            cursor.executemany(statement.replace("?", "%s"), rows)

    def cursor(self, connection: PostgresLedgerSession, statement: str, parameters: Row) -> Any:
        cursor = connection.cursor(f"forebay_{os.urandom(4).hex()}", withhold=True)
        return cursor.execute(statement.replace("?", "%s"), parameters)

    def explain(self, fault: Exception) -> ForebayError:
        cause = str(fault).strip().partition("\n")[0].rstrip(".")
        return Transient(redact(f"The ledger {self.place} cannot be used: {' '.join(cause.split())}."))

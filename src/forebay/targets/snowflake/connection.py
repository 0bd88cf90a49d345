"""A session at Snowflake: signing in, and running statements."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import IO, Any
from urllib.parse import urlsplit

# The connector reads these when it is imported. Otherwise it asks the clouds' metadata addresses where it is running,
# and loads a library whose only use is to be reported on.
os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
os.environ.setdefault("SNOWFLAKE_DISABLE_MINICORE", "true")

import snowflake.connector
from cryptography.hazmat.primitives import serialization

from forebay.errors import Misconfigured
from forebay.targets.snowflake import faults
from forebay.targets.snowflake.dialect import quoted
from forebay.targets.snowflake.settings import UNQUOTED, SnowflakeSettings
from forebay.targets.snowflake.watchdog import Watchdog

ERRORS = (snowflake.connector.Error, faults.Unanswered)
PAUSES = (0, 1, 2, 4)  # In seconds, before each repeat of a request that failed on its way
# An account may have other defaults for these, under which names, values or results would differ.
_PARAMETERS = {
    "TIMEZONE": "UTC",
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "ROWS_PER_RESULTSET": 0,
    "MULTI_STATEMENT_COUNT": 1,
    "ABORT_DETACHED_QUERY": True,
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_RESULT_CHUNK_SIZE": 48,  # In MB. It is the least.
    "QUERY_TAG": "forebay",
    **{f"{kind}_INPUT_FORMAT": "AUTO" for kind in ("DATE", "TIME", "TIMESTAMP")},
}


class Connection:
    """A Snowflake session. Autocommit is off, or a statement could commit alone after its transaction was aborted."""

    def __init__(self, settings: SnowflakeSettings, folder: str) -> None:
        at, endpoint = settings.address, urlsplit(settings.endpoint or "")
        reach: dict[str, Any] = {"account": at.account, "user": at.user, "platform_detection_timeout_seconds": 0.0}
        reach |= {"log_imported_packages_in_telemetry": False, "login_timeout": 30}
        if endpoint.hostname:
            port = endpoint.port or {"http": 80, "https": 443}[endpoint.scheme]
            reach |= {"host": endpoint.hostname, "port": port, "protocol": endpoint.scheme}
        if settings.key_file:
            login: dict[str, Any] = {"private_key": _private_key(settings, folder)}
        else:
            login = {"password": settings.password or at.password}
        self._driver: Any = snowflake.connector.connect(
            **reach,
            **login,
            database=_in_sql(at.database),
            schema=_in_sql(at.schema),
            warehouse=settings.warehouse,
            role=settings.role,
            autocommit=False,
            session_parameters=_PARAMETERS | {"LOCK_TIMEOUT": max(round(settings.lock_timeout), 1)},
            client_prefetch_threads=1,
            backoff_policy=_pauses,
        )
        self._driver.telemetry_enabled = False
        self._watchdog, self._holds_locks, self._is_closed = Watchdog(reach), False, False

    def run(self, sql: str, upload: IO[bytes] | None = None) -> Any:
        """The cursor, with the statement's rows and counts. `upload` is the content for a PUT."""
        if self._is_closed:  # The session may have outlived `close`, and DDL would commit its open transaction.
            raise faults.Unanswered("the connection is closed")
        return self._driver.cursor().execute(sql, file_stream=upload)

    @cached_property
    def stage(self) -> str:
        """The name of a stage in the current schema, which only this session sees."""
        name = f"_FOREBAY_STAGE_{os.urandom(8).hex().upper()}"
        self.run(f"CREATE TEMPORARY STAGE {name}")
        return name

    def watch(self, holds_locks: bool) -> None:
        """Have the watchdog end the session if this process dies, for as long as it `holds_locks`."""
        self._holds_locks, rest = holds_locks, self._driver.rest
        tokens = {"session_token": rest.token, "master_token": rest.master_token or rest.token}
        self._watchdog.tell(tokens if holds_locks else None)

    def close(self) -> None:
        """Snowflake then drops the session's temporary tables and files."""
        self._is_closed = True
        if self._holds_locks:
            with suppress(*ERRORS):  # Ending the session rolls back too, but the connector does not say if that failed.
                self._driver.rollback()
        self._driver.close(retry=False)
        self._watchdog.close()


def _pauses() -> Iterator[int]:
    """The connector would repeat a request for ever, and its own time limit would also end each long statement."""
    yield from PAUSES
    raise faults.Unanswered("it cannot be reached, or answers with a server's error")


def _in_sql(name: str) -> str:
    return name if UNQUOTED.fullmatch(name) and name == name.upper() else quoted(name)


def _private_key(settings: SnowflakeSettings, folder: str) -> Any:
    path = os.path.join(folder, os.path.expanduser(settings.key_file or ""))
    try:
        with open(path, "rb") as file:
            return serialization.load_pem_private_key(file.read(), (settings.passphrase or "").encode() or None)
    except (OSError, ValueError, TypeError):
        raise Misconfigured(
            f"key_file: {path} is missing, is not a private key in PEM, or does not match `passphrase`."
        ) from None

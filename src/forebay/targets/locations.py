"""Where other programs find a target's tables."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from forebay.targets.sql.target import SqlTarget
from forebay.targets.target import Target

_SYSTEMS = {"": "duckdb", "postgresql": "postgres", "mariadb": "mysql"}
_PORTS = {"postgres": 5432, "mysql": 3306}


class TableLocation(NamedTuple):
    """A table in a SQL database. Names are as its catalog spells them."""

    system: str  # duckdb, postgres, mysql, snowflake, bigquery, or a plugin's scheme
    server: str  # A host and port, an account, or the path of a DuckDB file. "" for BigQuery
    database: str  # "" where nothing stands above a schema
    schema: str
    name: str


def locate(target: Target, table: str) -> TableLocation | None:
    """Where a table is, or would be. None unless the target is a SQL database. It may connect, and raise Transient."""
    if not isinstance(target, SqlTarget):
        return None
    url, dialect = target.config["url"], target.dialect()
    scheme = url.partition("://")[0].lower() if "://" in url else ""
    system = _SYSTEMS.get(scheme, scheme)
    if system == "duckdb":
        written = url.partition("://")[2].removeprefix("/") if scheme else url
        file = Path(os.path.abspath(Path(target.root_config.get("folder", ""), os.path.expanduser(written))))
        return TableLocation(system, file.as_posix(), file.stem, *dialect.split(table))
    if system == "bigquery":
        return TableLocation(system, "", getattr(dialect, "project", ""), *dialect.split(table))
    if system == "postgres":
        return TableLocation(system, *_postgres_address(url), *dialect.split(table))
    server = _host(url)
    if system in _PORTS and not server.rpartition(":")[2].isdecimal():
        server += f":{_PORTS[system]}"
    return TableLocation(system, server, getattr(dialect, "database", ""), *dialect.split(table))


def _host(url: str) -> str:
    """With any port, and without the user and the password."""
    return urlsplit("//" + url.partition("://")[2].partition("?")[0].rpartition("@")[2]).netloc


def _postgres_address(url: str) -> tuple[str, str]:
    """The server and the database. libpq takes each from a parameter, else the URL, else the environment."""
    from psycopg.conninfo import conninfo_to_dict

    base, _, query = url.partition("?")
    given = conninfo_to_dict(base) | dict(parse_qsl(query))

    def setting(key: str, variable: str, default: object) -> str:
        return str(given.get(key) or os.environ.get(variable) or default)

    server = f"{setting('host', 'PGHOST', 'localhost')}:{setting('port', 'PGPORT', _PORTS['postgres'])}"
    return server, setting("dbname", "PGDATABASE", setting("user", "PGUSER", os.environ.get("USER", "")))

"""The targets, as their own clients read them, back them up and restore them."""

import shutil
import time
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import deltalake
import duckdb
import psycopg
import pymysql
from psycopg.rows import dict_row
from pyiceberg.catalog.sql import SqlCatalog

from tests.soak.processes import PATIENCE


class InFolder:
    """A target in `folder/target`."""

    server = port = None

    def __init__(self, servers, folder):
        self.folder, self._backup = folder / "target", folder / "backup"
        self.folder.mkdir()

    def back_up(self):
        shutil.rmtree(self._backup, ignore_errors=True)
        shutil.copytree(self.folder, self._backup)

    def restore(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self._backup, self.folder)

    @contextmanager
    def unmounted(self):
        away = self.folder.rename(self.folder.with_name("away"))
        yield
        away.rename(self.folder)


class DuckDb(InFolder):
    def into(self, port):
        return "target/soak.duckdb"

    def signs_of_a_commit(self, table):
        return [self.folder, self.folder, self.folder / "soak.duckdb"]  # The folder changes as the log is begun.

    def read(self, tables):
        if not (self.folder / "soak.duckdb").exists():
            return {table: [] for table in tables}
        with self._connect() as database:
            there = {name for (name,) in database.execute("SHOW TABLES").fetchall()}
            return {t: database.sql(f"FROM {t}").to_arrow_table().to_pylist() if t in there else [] for t in tables}

    def _connect(self):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return duckdb.connect(self.folder / "soak.duckdb", read_only=True, config={"threads": 1})
            except duckdb.IOException as error:
                assert "lock" in str(error) and time.monotonic() < deadline, error
                time.sleep(0.05)


class Delta(InFolder):
    def into(self, port):
        return "delta://target/lake"

    def signs_of_a_commit(self, table):
        return [self.folder / "lake" / table / part for part in ("", "_delta_log/.forebay", "_delta_log")]

    def read(self, tables):
        return {table: self._rows(self.folder / "lake" / table) for table in tables}

    def _rows(self, folder):
        if not any(folder.glob("_delta_log/*.json")):
            return []
        return deltalake.DeltaTable(folder).to_pyarrow_dataset().to_table(use_threads=False).to_pylist()


class Iceberg(InFolder):
    def into(self, port):
        return "iceberg://target/lake"

    def signs_of_a_commit(self, table):
        lake = self.folder / "lake"
        return [lake / "default" / table / "metadata", lake / "default/_forebay" / table, lake / "catalog.db"]

    def read(self, tables):
        found = {table: [] for table in tables}
        if (path := self.folder / "lake/catalog.db").exists():
            with SqlCatalog("default", uri=f"sqlite:///{path}?timeout={PATIENCE}") as catalog:
                for table in tables:
                    if catalog.table_exists(f"default.{table}"):
                        found[table] = catalog.load_table(f"default.{table}").scan().to_arrow().to_pylist()
        return found


class Postgres:
    """A database of its own."""

    server = "postgres"

    def __init__(self, servers, folder):
        self._url, self._name = urlsplit(servers("postgres")["POSTGRES_URL"]), f"soak_{uuid.uuid4().hex}"
        self.port = self._url.port
        self.remake(self._name, "template0")

    def into(self, port):
        return f"postgresql://test:{self._url.password}@127.0.0.1:{port}/{self._name}?sslmode=disable"

    def read(self, tables):
        found = {table: [] for table in tables}
        with psycopg.connect(self.into(self.port), autocommit=True, row_factory=dict_row) as database:
            for table in tables:
                with suppress(psycopg.errors.UndefinedTable):
                    found[table] = database.execute(f"TABLE {table}").fetchall()
        return found

    def back_up(self):
        self.remake(f"{self._name}_backup", self._name)

    def restore(self):
        self.remake(self._name, f"{self._name}_backup")

    def remake(self, name, template):
        with psycopg.connect(self._url.geturl(), autocommit=True) as server:
            server.execute(
                f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{template}'"
            )
            server.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            server.execute(f"CREATE DATABASE {name} TEMPLATE {template}")


class MariaDb:
    server = "mariadb"

    def __init__(self, servers, folder):
        self._url, self._name = urlsplit(servers("mariadb")["MARIADB_URL"]), f"soak_{uuid.uuid4().hex}"
        self.port = self._url.port
        with self._cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {self._name}")

    def into(self, port):
        return f"mysql://test:{self._url.password}@127.0.0.1:{port}/{self._name}?ssl-mode=DISABLED"

    def read(self, tables):
        found = {table: [] for table in tables}
        with self._cursor() as cursor:
            for table in self._tables(cursor, self._name) & found.keys():
                cursor.execute(f"SELECT * FROM {self._name}.{table}")
                found[table] = list(cursor.fetchall())
        return found

    def back_up(self):
        self._copy(self._name, f"{self._name}_backup")

    def restore(self):
        self._copy(f"{self._name}_backup", self._name)

    def _copy(self, old, new):
        with self._cursor() as cursor:
            while cursor.execute("SELECT 1 FROM information_schema.processlist WHERE info LIKE %s", "%soak\\_%") > 1:
                time.sleep(0.05)  # The server is finishing a statement of a process that was killed.
            cursor.execute(f"CREATE OR REPLACE DATABASE {new}")
            for table in self._tables(cursor, old):
                cursor.execute(f"CREATE TABLE {new}.{table} LIKE {old}.{table}")
                cursor.execute(f"INSERT INTO {new}.{table} SELECT * FROM {old}.{table}")

    def _tables(self, cursor, database):
        cursor.execute(f"SHOW TABLES FROM {database}")
        return {name for row in cursor.fetchall() for name in row.values()}

    @contextmanager
    def _cursor(self):
        login = {"host": "127.0.0.1", "port": self.port, "user": "test", "password": self._url.password}
        with pymysql.connect(**login, autocommit=True, ssl_disabled=True) as connection:
            yield connection.cursor(pymysql.cursors.DictCursor)

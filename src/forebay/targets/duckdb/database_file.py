"""This process's one way into a DuckDB file.

DuckDB's lock belongs to the process, and is lost when any other handle on the file is closed. So all targets on one
path share one opening, which is read-only until one of them writes.
"""

from __future__ import annotations

import logging
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import duckdb

from forebay.errors import Transient
from forebay.targets.duckdb.torn_block import mend_torn_block

if TYPE_CHECKING:
    import pyarrow as pa

CATALOG = "forebay_target"  # Left to itself, DuckDB takes the file's name, which may be a schema's too.
# Half of DuckDB's usual. A thread compresses only the groups that it fills, so middling commits now use every core.
ROW_GROUP = 61_440
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "write_buffer_row_group_count": 1,
}
_BUSY = ("Could not set lock", "used by another process", "already open in", "file handle conflict")
_log = logging.getLogger("forebay")
_files: weakref.WeakValueDictionary[str, DatabaseFile] = weakref.WeakValueDictionary()
_files_lock = threading.Lock()


def shared(path: str) -> DatabaseFile:
    path = os.path.realpath(path)
    with _files_lock:
        return _files.setdefault(os.path.normcase(path), DatabaseFile(path))


class DatabaseFile:
    """Open from the first `use` until every holder has called `release` and every result is read or dropped."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.write_lock = threading.Lock()
        self._changed = threading.Condition()
        self._database: duckdb.DuckDBPyConnection | None = None
        self._row_group = 0
        self._identity: tuple[int, int] | None = None
        self._holders: weakref.WeakSet[object] = weakref.WeakSet()
        self._results: weakref.WeakSet[Result] = weakref.WeakSet()
        self._users: list[int] = []  # A thread's id for each `use` in progress
        self._asides = 0
        self._memory = ""  # The limit that it was opened with
        self.closing_megabytes = 0  # If set, the checkpoint at its next closing is first tried with so little memory

    @contextmanager
    def use(self, holder: object, row_group: int, patience: float, memory: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """A connection for this thread alone, which writes groups of `row_group` rows, or with 0 only reads.

        For a reader, a file that does not exist is an empty database.
        """
        with self._changed:
            database = self._ready(row_group, patience, memory)
            self._holders.add(holder)
            self._users.append(threading.get_ident())
        try:
            connection = database.cursor()
            if self._identity:
                connection.execute(f"USE {CATALOG}")
            yield connection
        finally:
            with self._changed:
                self._users.remove(threading.get_ident())
                self._changed.notify_all()

    def result(self, connection: duckdb.DuckDBPyConnection, rows: pa.RecordBatchReader) -> Result:
        result = Result(connection, rows)
        with self._changed:
            self._results.add(result)
        weakref.finalize(result, self._close_if_unused).atexit = False
        return result

    def release(self, holder: object) -> None:
        with self._changed:
            self._holders.discard(holder)
            self._close_if_unused()

    def check_folder(self) -> None:
        """The folder is never made. If a disk is not mounted, a new file in its place would look like a lost table."""
        folder = os.path.dirname(self.path)
        if not os.path.lexists(folder):
            raise Transient(
                f"The folder of {self.path} does not exist. If it is on a disk that is not mounted, mount that. "
                "If the database is to be a new one, make the folder."
            )

    def discard(self) -> None:
        """After a fatal error DuckDB refuses everything, until the file is opened again."""
        with self._changed:
            self._identity = (-1, -1)

    @contextmanager
    def aside(self) -> Iterator[None]:
        with self._changed:
            self._asides += 1
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._users)
                self._close()
            yield
        finally:
            with self._changed:
                self._asides -= 1
                self._changed.notify_all()

    def _ready(self, row_group: int, patience: float, memory: str) -> duckdb.DuckDBPyConnection:
        began, warned = time.monotonic(), False
        while True:
            if self._database is not None and threading.get_ident() in self._users:
                return self._database
            if not self._asides:
                # Another size of group is worth opening the file again, but not waiting for others to let go of it.
                in_use = self._row_group and (self._users or any(result.live for result in self._results))
                fit = self._identity == self._file_id() and (in_use or row_group in (0, self._row_group))
                if self._database is not None and fit:
                    return self._database
                if not self._users:
                    self._close()
                    if (database := self._open(row_group, memory)) is not None:
                        return database
                    if not warned:
                        _log.warning("%s is busy: another program has it open. Waiting for it.", self.path)
                        warned = True
            waited = time.monotonic() - began
            if waited >= patience:
                raise Transient(
                    f"{self.path} is still busy after {patience:g} s: another program has it open. "
                    "Close that program, or raise busy_timeout."
                )
            self._changed.wait(min(0.02 + waited / 10, 0.5))

    def _file_id(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return None
        return status.st_dev, status.st_ino

    def _open(self, row_group: int, memory: str) -> duckdb.DuckDBPyConnection | None:
        """None while another program holds the file."""
        self.check_folder()
        mend_torn_block(self.path)
        database = duckdb.connect(config={**_SETTINGS, "memory_limit": memory, "temp_directory": self.path + ".tmp"})
        try:
            if row_group and not self._file_id():
                self._create(database)
            if row_group or self._file_id():
                _attach(database, self.path, row_group)
            database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false")
        except BaseException as error:
            database.close()
            if isinstance(error, duckdb.Error) and any(words in str(error) for words in _BUSY):
                return None
            raise
        attached = database.execute(f"FROM duckdb_databases() WHERE database_name = '{CATALOG}'").fetchall()
        self._database, self._row_group, self._identity = database, row_group, self._file_id() if attached else None
        self._memory = memory
        return database

    def _create(self, database: duckdb.DuckDBPyConnection) -> None:
        """Under another name first, as DuckDB can never again open a file whose making was cut short."""
        folder, name = os.path.split(self.path)
        draft = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.tmp")
        try:
            _attach(database, draft, ROW_GROUP)
            database.execute(f"DETACH {CATALOG}")
            with suppress(OSError):  # Another process was first, or there are no links here and ATTACH will make it.
                os.link(draft, self.path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)

    def _close_if_unused(self) -> None:
        with self._changed:
            if not (self._holders or self._users or any(result.live for result in self._results)):
                self._close()

    def _close(self) -> None:
        database, self._database = self._database, None
        megabytes, self.closing_megabytes = self.closing_megabytes, 0
        if database is None:
            return
        for result in list(self._results):
            result.park()
        has_failed = megabytes and not _checkpoint(database, megabytes)
        database.close()
        if has_failed and self._identity == self._file_id():
            # The commits are safe in the log beside the file. Closing once more moves them in, with the usual memory.
            with suppress(duckdb.Error, OSError, Transient):
                self._open(self._row_group, self._memory)
                self._close()


class Result:
    """A query's batches. If the file must be closed before they are read, the rest wait on disk."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, rows: pa.RecordBatchReader) -> None:
        self._connection, self._rows = connection, rows
        self._lock = threading.Lock()
        self._failure: Exception | None = None
        self.live = True

    def __iter__(self) -> Result:
        return self

    def __next__(self) -> pa.RecordBatch:
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                return self._rows.read_next_batch()
            except StopIteration:
                self.live = False
                raise

    def park(self) -> None:
        from forebay.targets.sql.batches import spool

        with self._lock:
            try:
                if self.live:
                    self._rows = spool(self._rows)
            except Exception as error:  # It is raised to whoever reads the result, not to whoever closes the file.
                self._failure = error
            self.live = False
            self._connection.close()


def _attach(database: duckdb.DuckDBPyConnection, path: str, row_group: int) -> None:
    quoted = path.replace("'", "''")
    mode = f"ROW_GROUP_SIZE {row_group}" if row_group else "READ_ONLY"
    database.execute(f"ATTACH '{quoted}' AS {CATALOG} (TYPE duckdb, {mode})")


def _checkpoint(database: duckdb.DuckDBPyConnection, megabytes: int) -> bool:
    try:
        database.execute(f"SET memory_limit = '{megabytes}MB'; CHECKPOINT {CATALOG}")
    except duckdb.Error:
        return False
    return True

"""What the SQL ledger needs of a database, and the pool of connections to it."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, ClassVar

from forebay.errors import ForebayError
from forebay.ledger import stored, tables

Row = Sequence[Any]
_MOST_IDLE = 4
_ROWS_AT_ONCE = 50


def marks(count: int) -> str:
    return ", ".join("?" * count)


class Database(ABC):
    """A pool of connections to one database.

    Statements have `?` for each parameter. Connections commit each statement unless `begin` was called.
    """

    faults: ClassVar[tuple[type[Exception], ...]]
    words: ClassVar[dict[str, str]]  # How this database spells the placeholders in `tables`
    preparations: ClassVar[tuple[str, ...]] = ()  # Statements that must come before the tables are made
    now: ClassVar[str]  # Seconds since the epoch, on the one clock that all users of the ledger share
    like: ClassVar[str]  # LIKE, ignoring the case of ASCII letters

    def __init__(self, place: str, create: bool) -> None:
        self.place, self.create = place, create
        self._idle: list[Any] = []
        self._lock = threading.Lock()
        self._era = 0  # Rises with `close`, so that connections in use at that moment are not kept

    @abstractmethod
    def connect(self) -> Any:
        """A new connection, or None if there is nothing to connect to and `create` is off."""

    @abstractmethod
    def usable(self, connection: Any) -> bool:
        """Whether a connection that lay idle still leads to the ledger."""

    @abstractmethod
    def has_tables(self, connection: Any) -> bool: ...

    @abstractmethod
    def begin(self, connection: Any) -> None:
        """Start a transaction, and wait until it is the only one that writes."""

    @abstractmethod
    def explain(self, fault: Exception) -> ForebayError: ...

    @abstractmethod
    def key(self, text: str) -> str:
        """The expression by which the `text` expression is indexed, however long it is."""

    @abstractmethod
    def among(self, column: str, texts: Collection[str]) -> tuple[str, Any]:
        """A condition that uses the index on `key(column)`, and its one parameter."""

    def equals(self, column: str) -> str:
        """A condition that uses the index on `key(column)`, with one text as its parameter."""
        return f"{self.key(column)} = {self.key('?')}"

    def through(self, index: str) -> str:
        """The SQL hint that picks an index of the files table: key, tally or newest.

        It helps a planner without statistics.
        """
        return ""

    def run(self, connection: Any, statement: str, parameters: Row = ()) -> Any:
        return connection.execute(statement, parameters)

    def run_many(self, connection: Any, statement: str, rows: Sequence[Row]) -> None:
        connection.executemany(statement, rows)

    def cursor(self, connection: Any, statement: str, parameters: Row) -> Any:
        """Like `run`, for a result that may not fit in memory."""
        return self.run(connection, statement, parameters)

    def prepare(self, connection: Any) -> None:  # noqa: B027
        """Bring the tables of a ledger that may be written to into working order."""

    def wipe(self, connection: Any) -> None:  # noqa: B027
        """Leave no trace of overwritten rows on the disk. A server sees to that in its own time."""

    def insert(self, connection: Any, into: str, columns: Sequence[Iterable[Any]], on_conflict: str) -> None:
        """Insert many rows with each statement, because every statement waits for Python's lock or for the network."""
        cells, width = list(chain.from_iterable(zip(*columns, strict=False))), len(columns)
        for start in range(0, len(cells), width * _ROWS_AT_ONCE):
            some = cells[start : start + width * _ROWS_AT_ONCE]
            rows = ", ".join([f"({marks(width)})"] * (len(some) // width))
            self.run(connection, f"INSERT INTO forebay_ledger_{into} VALUES {rows} ON CONFLICT {on_conflict}", some)

    @contextmanager
    def reading(self) -> Iterator[Any]:
        """A connection for this caller alone, or None if there is no ledger."""
        connection, era = None, self._era
        try:
            connection = self._take()
            yield connection
            with self._lock:
                if connection and era == self._era and len(self._idle) < _MOST_IDLE:
                    self._idle.append(connection)
                    connection = None
        except self.faults as fault:
            raise self.explain(fault) from None
        finally:
            self._drop(connection)  # Which also rolls back whatever it had begun

    @contextmanager
    def writing(self) -> Iterator[Any]:
        with self.reading() as connection:
            if connection is None:
                raise stored.absent(self.place)
            self.begin(connection)
            yield connection
            self.run(connection, "COMMIT")

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
            self._era += 1
        for connection in idle:
            self._drop(connection)

    def _take(self) -> Any:
        while True:
            with self._lock:
                connection = self._idle.pop() if self._idle else None
            if connection is None:
                return self._open()
            if self.usable(connection):
                return connection
            self._drop(connection)

    def _open(self) -> Any:
        connection = self.connect()
        try:
            if connection and (self.has_tables(connection) or self._make_tables(connection)):
                (version,) = self.run(connection, "SELECT version FROM forebay_ledger_format").fetchone()
                stored.check_version(version, self.place)
                if self.create:
                    self.prepare(connection)
                return connection
        except BaseException:
            self._drop(connection)
            raise
        self._drop(connection)
        return None

    def _make_tables(self, connection: Any) -> bool:
        if self.create:
            self.begin(connection)
            if not self.has_tables(connection):  # Another process may have made them while we waited.
                for statement in (*self.preparations, *tables.definitions(self.words, self.key)):
                    self.run(connection, statement)
            self.run(connection, "COMMIT")
        return self.create

    def _drop(self, connection: Any) -> None:
        if connection:
            with suppress(*self.faults):
                connection.close()

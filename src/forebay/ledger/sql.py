"""The ledger in SQL, for SQLite and PostgreSQL alike."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import repeat
from typing import Any, Literal

from forebay.ledger import file_queries
from forebay.ledger.database import Database, Row
from forebay.ledger.ledger import Day, FileFilter, Ledger, Tally, Update
from forebay.ledger.stored import AFTER_ALL, MARK, as_lost, day_of, escape, fold, unescape
from forebay.ledger.tables import EVENTS, RECEIPTS, STATES, escaped
from forebay.model import UNRESOLVED, Event, FileKey, FileState, Origin, Receipt
from forebay.system.owner import live_leases

_PAGE = 5000


class SqlLedger(Ledger):
    def __init__(self, database: Database) -> None:
        self._db = database

    def record(self, update: Update) -> None:
        with self._db.writing() as connection:
            self._put_receipts(connection, escape(update.target), update.receipts)
            self._put_events(connection, update.events)
            self._put_states(connection, update.states)
            self._put_values(connection, update.values)

    def stamp_pages(self, pipeline: str, connection: str) -> Iterator[dict[str, str]]:
        unresolved = ", ".join(f"'{status}'" for status in UNRESOLVED)
        query = (
            "SELECT path, stamp FROM forebay_ledger_files WHERE pipeline = ? AND connection = ? "
            f"AND (status = 'loaded' OR status NOT IN ({unresolved}))"  # The first test is the quicker, and nearly all.
        )
        for rows in self._pages(query, (escape(pipeline), escape(connection))):
            page = dict(rows)
            if MARK in "".join(page) or MARK in "".join(page.values()):
                page = {unescape(path): unescape(stamp) for path, stamp in rows}
            yield page

    def states(self, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, FileState]:
        with self._db.reading() as connection:
            return self._states(connection, pipeline, keys) if connection else {}

    def discard(self, pipeline: str, keys: Collection[FileKey]) -> None:
        with self._db.writing() as connection:
            self._db.run_many(
                connection,
                f"DELETE FROM forebay_ledger_files WHERE pipeline = ? AND connection = ? AND {self._db.equals('path')} "
                "AND status || '' = 'waiting'",  # Not a bare column, or the planner might walk all waiting files.
                [(escape(pipeline), *map(escape, key)) for key in keys],
            )

    def files(
        self, which: FileFilter, order: Literal["path", "newest"] = "path", limit: int | None = None, offset: int = 0
    ) -> Iterator[FileState]:
        for rows in self._pages(*file_queries.listing(self._db, which, order, limit, offset)):
            yield from STATES.read(rows)

    def count(self, which: FileFilter) -> int:
        return sum(number for (number,) in self._rows(*file_queries.count(self._db, which)))

    def tallies(self) -> list[Tally]:
        rows = self._rows(
            'SELECT pipeline, "table", status, count(*), sum("rows"), sum(rejected), max(arrived_at) '
            'FROM forebay_ledger_files GROUP BY status, pipeline, "table"'
        )
        return sorted(
            Tally(unescape(pipeline), unescape(table), status, files, int(total), int(rejected), last)
            for pipeline, table, status, files, total, rejected, last in rows
        )

    def days(self, pipeline: str, since: str) -> list[Day]:
        rows = self._rows(
            'SELECT day, count(*), sum("rows") FROM forebay_ledger_files '
            "WHERE pipeline = ? AND day >= ? AND day > '' GROUP BY day ORDER BY day",
            (escape(pipeline), since),
        )
        return [Day(day, files, int(total)) for day, files, total in rows]

    def receipts_of(self, target: str, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, list[Receipt]]:
        found: dict[FileKey, list[Receipt]] = {}
        if receipts := self._live_receipts(target, "path", [path for _, path in keys]):
            wanted = set(keys)
            for receipt in receipts:
                if receipt.pipeline == pipeline and (key := FileKey(receipt.connection, receipt.path)) in wanted:
                    found.setdefault(key, []).append(receipt)
        return found

    def receipts_with(self, target: str, rows_digests: Collection[str]) -> list[Receipt]:
        return [r for r in self._live_receipts(target, "rows_digest", list(rows_digests)) if r.kind == "loaded"]

    def receipts_in(self, target: str, table: str) -> Iterator[Receipt]:
        query = (
            f'SELECT {RECEIPTS.listed} FROM forebay_ledger_receipts WHERE target = ? AND "table" = ? '
            "AND dropped = 0 AND path <> '' ORDER BY number"
        )
        for rows in self._pages(query, escaped((target, table))):
            yield from RECEIPTS.read(rows)

    def last_receipts(self, target: str) -> dict[str, tuple[int, str]]:
        # It steps from each table to the next in the primary key, where GROUP BY would read every receipt.
        receipts = "forebay_ledger_receipts WHERE target = ?"
        last = f'FROM {receipts} AND "table" = name ORDER BY number DESC LIMIT 1'
        query = (
            f'WITH RECURSIVE tables (name) AS (SELECT min("table") FROM {receipts} UNION ALL '
            f'SELECT (SELECT min("table") FROM {receipts} AND "table" > name) FROM tables WHERE name IS NOT NULL) '
            f"SELECT name, (SELECT number {last}), (SELECT token {last}) FROM tables WHERE name IS NOT NULL"
        )
        found = self._rows(query, (escape(target),) * 4)
        return {unescape(table): (number, unescape(token)) for table, number, token in found}

    def feeders(self, target: str) -> dict[Origin, set[str]]:
        query = (
            'SELECT DISTINCT pipeline, connection, "table" FROM forebay_ledger_receipts '
            "WHERE target = ? AND dropped = 0 AND path <> ''"
        )
        found: dict[Origin, set[str]] = {}
        for pipeline, connection, table in self._rows(query, (escape(target),)):
            found.setdefault(Origin(unescape(pipeline), unescape(connection)), set()).add(unescape(table))
        return found

    def rename(self, target: str, table: str, old: Origin, new: Origin, paths: Collection[str]) -> None:
        among, texts = self._among("path", paths)
        theirs, which = f"WHERE pipeline = ? AND connection = ? AND {among}", (*escaped(old), texts)
        change = f"SET pipeline = ?, connection = ? {theirs}"
        in_table = """AND dropped = 0 AND target || '' = ? AND "table" = ?"""
        with self._db.writing() as connection:
            self._db.run(
                connection,
                f"UPDATE forebay_ledger_receipts {change} {in_table}",
                (*escaped(new), *which, *escaped((target, table))),
            )
            self._db.run(connection, f"UPDATE forebay_ledger_events {change}", (*escaped(new), *which))
            self._db.run(connection, f"DELETE FROM forebay_ledger_files {theirs}", which)

    def forget_table(self, target: str, table: str) -> dict[str, set[FileKey]]:
        receipts, parameters = 'forebay_ledger_receipts WHERE target = ? AND "table" = ?', escaped((target, table))
        named: dict[str, set[FileKey]] = defaultdict(set)
        with self._db.writing() as connection:
            query = f"SELECT pipeline, connection, path FROM {receipts} AND path <> '' AND dropped = 0"
            for pipeline, name, path in self._db.run(connection, query, parameters):
                named[unescape(pipeline)].add(FileKey(unescape(name), unescape(path)))
            for pipeline, keys in named.items():
                ordered = sorted(keys)
                for start in range(0, len(ordered), _PAGE):
                    page = ordered[start : start + _PAGE]
                    known = self._states(connection, pipeline, page)
                    self._put_states(connection, as_lost(pipeline, page, known, table))
            self._db.run(connection, f"DELETE FROM {receipts}", parameters)
        return dict(named)

    def events(
        self,
        pipeline: str | None = None,
        key: FileKey | None = None,
        table: str | None = None,
        event: str | None = None,
        limit: int = 1000,
    ) -> list[Event]:
        # Without statistics, a planner would take the index on event and table even where another is far better.
        kind = "event" if key is None and table is not None else "event || ''"
        asked = {"pipeline = ?": pipeline, '"table" = ?': table, f"{kind} = ?": event}
        if key is not None:
            asked |= {"connection = ?": key[0], self._db.equals("path"): key[1]}
        tests = {test: escape(value) for test, value in asked.items() if value is not None}
        newest = f"WHERE {' AND '.join(tests) or '1 = 1'} ORDER BY at DESC, seq DESC LIMIT ?"
        return self._events(f"SELECT seq FROM forebay_ledger_events {newest}", (*tests.values(), limit))

    def untold(self, channel: str, limit: int) -> list[Event]:
        oldest = "SELECT seq FROM forebay_ledger_untold WHERE channel = ? ORDER BY at, seq LIMIT ?"
        return self._events(oldest, (escape(channel), limit))

    def told(self, channel: str, ids: Collection[str]) -> None:
        among, texts = self._among("id", ids)
        with self._db.writing() as connection:
            self._db.run(
                connection,
                "DELETE FROM forebay_ledger_untold "
                f"WHERE channel || '' = ? AND seq IN (SELECT seq FROM forebay_ledger_events WHERE {among})",
                (escape(channel), texts),
            )

    def reword(self, reasons: Mapping[str, str]) -> None:
        with self._db.writing() as connection:
            statement = f"UPDATE forebay_ledger_events SET reason = ? WHERE {self._db.equals('id')}"
            self._db.run_many(connection, statement, [(escape(text), escape(id)) for id, text in reasons.items()])
        with self._db.reading() as connection:
            self._db.wipe(connection)

    def values(self, keys: Collection[str]) -> dict[str, Any]:
        return self._values(*self._among("name", keys))

    def values_under(self, prefix: str) -> dict[str, Any]:
        return self._values("name >= ? AND name < ?", escape(prefix), escape(prefix) + AFTER_ALL)

    def claim(self, names: Sequence[str], owner: str, seconds: float) -> list[str]:
        among, texts = self._among("name", names)
        with self._db.writing() as connection:
            rows = self._db.run(connection, self._leases_query(among), (texts,)).fetchall()
            holders = _holders(rows)
            won = [name for name in dict.fromkeys(names) if holders.get(name, owner) == owner]
            # What crashed workers left would otherwise stay for ever.
            self._db.run(connection, f"DELETE FROM forebay_ledger_leases WHERE expires_at <= (SELECT {self._db.now})")
            self._db.run_many(
                connection,
                f"INSERT INTO forebay_ledger_leases VALUES (?, ?, {self._db.now} + ?) "
                f"ON CONFLICT ({self._db.key('name')}) "
                "DO UPDATE SET owner = excluded.owner, expires_at = excluded.expires_at",
                [(escape(name), escape(owner), float(seconds)) for name in won],
            )
        return won

    def release(self, names: Collection[str], owner: str) -> None:
        among, texts = self._among("name", names)
        with self._db.writing() as connection:
            statement = f"DELETE FROM forebay_ledger_leases WHERE owner = ? AND {among}"
            self._db.run(connection, statement, (escape(owner), texts))

    def leases(self, prefix: str = "") -> Mapping[str, str]:
        query = self._leases_query("name >= ? AND name < ?")
        return _holders(self._rows(query, (escape(prefix), escape(prefix) + AFTER_ALL)))

    def close(self) -> None:
        self._db.close()

    def _rows(self, query: str, parameters: Row = ()) -> list[Any]:
        with self._db.reading() as connection:
            return self._db.run(connection, query, parameters).fetchall() if connection else []

    def _pages(self, query: str, parameters: Row) -> Iterator[list[Any]]:
        with self._db.reading() as connection:
            if connection:
                with closing(self._db.cursor(connection, query, parameters)) as cursor:
                    yield from iter(lambda: cursor.fetchmany(_PAGE), [])

    def _among(self, column: str, texts: Collection[str]) -> tuple[str, Any]:
        return self._db.among(column, escaped(list(texts)))

    def _states(self, connection: Any, pipeline: str, keys: Collection[FileKey]) -> dict[FileKey, FileState]:
        among, texts = self._among("path", [path for _, path in keys])
        query = f"SELECT {STATES.listed} FROM forebay_ledger_files WHERE pipeline = ? AND {among}"
        states = STATES.read(self._db.run(connection, query, (escape(pipeline), texts)).fetchall())
        wanted = set(keys) if states else ()
        return {key: state for state in states if (key := state.key) in wanted}

    def _live_receipts(self, target: str, column: str, texts: Sequence[str]) -> list[Receipt]:
        among, parameter = self._among(column, texts)
        # A bare `target` would tempt the planner to walk all of that target's receipts.
        query = f"SELECT {RECEIPTS.listed} FROM forebay_ledger_receipts WHERE target || '' = ? AND dropped = 0"
        receipts = RECEIPTS.read(self._rows(f"{query} AND {among}", (escape(target), parameter)))
        return sorted(receipts, key=lambda receipt: (receipt.table, receipt.number))

    def _events(self, chosen: str, parameters: Row) -> list[Event]:
        columns = ", ".join(f"e.{name}" for name in EVENTS.names)
        rows = self._rows(
            f"SELECT {columns}, u.channel FROM forebay_ledger_events e LEFT JOIN forebay_ledger_untold u "
            f"ON u.seq = e.seq WHERE e.seq IN ({chosen}) ORDER BY e.at, e.seq, u.place",
            parameters,
        )
        events: dict[str, Event] = {}
        for event, row in zip(EVENTS.read(rows), rows, strict=True):
            events.setdefault(event.id, event).channels += () if row[-1] is None else (unescape(row[-1]),)
        return list(events.values())

    def _values(self, where: str, *parameters: Any) -> dict[str, Any]:
        rows = self._rows(f"SELECT name, value FROM forebay_ledger_values WHERE {where}", parameters)
        return {unescape(name): json.loads(value) for name, value in rows}

    def _leases_query(self, where: str) -> str:
        return f"SELECT name, owner, expires_at, (SELECT {self._db.now}) FROM forebay_ledger_leases WHERE {where}"

    def _put_receipts(self, connection: Any, target: str, receipts: Sequence[Receipt]) -> None:
        columns = [repeat(target), *RECEIPTS.columns(receipts)]
        self._db.insert(connection, f"receipts (target, {RECEIPTS.listed})", columns, "DO NOTHING")
        # A dropped receipt keeps its row, or gets one, so that a slower process cannot bring it back.
        if drops := {(target, escape(r.table), number, 1) for r in receipts for number in r.drops}:
            self._db.insert(
                connection,
                'receipts (target, "table", number, dropped)',
                list(zip(*drops, strict=True)),
                '(target, "table", number) DO UPDATE SET dropped = 1',
            )

    def _put_events(self, connection: Any, events: Sequence[Event]) -> None:
        untold = {}
        if any(event.channels for event in events):
            untold = {escape(event.id): event.channels for event in reversed(events)}
            among, texts = self._db.among("id", untold)
            for (known,) in self._db.run(connection, f"SELECT id FROM forebay_ledger_events WHERE {among}", (texts,)):
                del untold[known]
        self._db.insert(connection, f"events ({EVENTS.listed})", EVENTS.columns(events), "DO NOTHING")
        if rows := [(escape(c), n, id) for id, channels in untold.items() for n, c in enumerate(channels)]:
            self._db.run_many(
                connection,
                f"INSERT INTO forebay_ledger_untold SELECT seq, ?, at, ? FROM forebay_ledger_events "
                f"WHERE {self._db.equals('id')} ON CONFLICT DO NOTHING",
                rows,
            )

    def _put_states(self, connection: Any, states: Sequence[FileState]) -> None:
        # PostgreSQL refuses a statement that changes one row twice.
        states = list({(state.pipeline, state.connection, state.path): state for state in states}.values())
        # LIKE folds only ASCII letters, so other paths carry a folded copy.
        folded = escaped(["" if state.path.isascii() else fold(state.path) for state in states])
        names = [*STATES.names, "day", "folded"]
        self._db.insert(
            connection,
            f"files ({', '.join(names)})",
            [*STATES.columns(states), escaped(list(map(day_of, states))), folded],
            f"(pipeline, {self._db.key('path')}, connection) DO UPDATE SET "
            + ", ".join(f"{name} = excluded.{name}" for name in names[3:]),
        )

    def _put_values(self, connection: Any, values: Mapping[str, Any]) -> None:
        kept = {escape(name): json.dumps(value) for name, value in values.items() if value is not None}
        on_conflict = f"({self._db.key('name')}) DO UPDATE SET value = excluded.value"
        self._db.insert(connection, "values", [kept, kept.values()], on_conflict)
        if gone := [name for name, value in values.items() if value is None]:
            among, texts = self._among("name", gone)
            self._db.run(connection, f"DELETE FROM forebay_ledger_values WHERE {among}", (texts,))


def _holders(leases: Sequence[Row]) -> dict[str, str]:
    return live_leases((unescape(name), unescape(owner), expires_at > now) for name, owner, expires_at, now in leases)

"""From a key's versions to its story. This is the definition of a keyed table, in SQL.

An event is a row of a file, a row that the table's owner made, or a snapshot that lacks the key. A step is an event
with the row as it stands after it. Only events that change something are versions in the history.
"""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from itertools import compress

from forebay.keyed.catalog import Catalog, LoadedFile
from forebay.keyed.layout import time_column
from forebay.keyed.snapshots import snapshots_of
from forebay.keyed.workbench import LINEAGE, SQL, Workbench, listed
from forebay.schema.nulls import entry

# Rows in the versions that are no file's:
OWNERS_LOAD = 0  # The `_load` of a row as the table's owner had it, before a file changed it
DELETION_LINE = 0  # The `_line` of a row that says that a folded snapshot lacked the key
_TRUTH = {"true": "1", "false": "0"}
_EVENTS_AT_ONCE = 400_000  # Windows need more memory than any other query, so many keys are taken in turns.


class Events:
    """Makes the tables `loads`, `members` and, for snapshots, `snapshots`, which its queries read."""

    def __init__(self, bench: Workbench, catalog: Catalog, new: Iterable[int] = ()) -> None:
        self.bench, self._catalog = bench, catalog
        self.is_snapshot = bench.keying.mode == "snapshot"
        columns = bench.contract.columns
        # No file has ever had these. Their values are the table's own, so they are never changed.
        self.owners = bench.own(column.name for column in columns if column.name not in catalog.sent)
        self.defaulted = bench.own(column.name for column in columns if column.has_default)
        self._carried: set[str] = set()
        is_sparse = not self.is_snapshot and any(load.is_sparse for load in catalog.loads.values())
        self._entries = {column: entry(name) for name, column in bench.names.items() if is_sparse}
        self._describe_loads(sorted(catalog.loads.values(), key=lambda load: load.place), set(new))

    def lacked(self, load: LoadedFile, catalog: Catalog) -> dict[str, list[str]]:
        """The columns that a load leaves as they were, by `_file`. A snapshot leaves only the table's own."""
        names = self.bench.names
        kept = {*self.owners, *self.defaulted} if self.is_snapshot else set(names.values())
        return {
            file: sorted(kept.intersection(names[name] for name in lacked if name in names))
            for file, lacked in catalog.lacks(load).items()
        }

    def _describe_loads(self, loads: list[LoadedFile], new: set[int]) -> None:
        bench, firsts = self.bench, dict[int, LoadedFile]()
        places = [(load.place, load.number, "") for load in loads]
        places += [(load.member_place(file), load.number, file) for load in loads for file in load.members]
        ranks = {(number, file): rank for rank, (_, number, file) in enumerate(sorted(places), 1)}
        rows, files = [], []
        for load in loads:
            first = firsts.setdefault(load.delivery, load) if self.is_snapshot else load
            lacked = self.lacked(load, self._catalog)
            rows.append((load.number, ranks[first.number, ""], first.time, load.number in new, lacked.get("", [])))
            for file in {*lacked, *load.members} - {""}:
                files.append(
                    (load.number, file, ranks.get((load.number, file)), load.members.get(file), lacked.get(file))
                )
            self._carried.update(*lacked.values())
        kinds = {"load": "BIGINT", "rank": "BIGINT", "time": "TIMESTAMP", "is_new": "BOOLEAN", "lacks": "VARCHAR[]"}
        bench.constants("loads", kinds, rows)
        own = {"file_rank": "BIGINT", "file_time": "TIMESTAMP", "file_lacks": "VARCHAR[]"}
        bench.constants("members", {"load": "BIGINT", "file": "VARCHAR", **own}, files)
        if self.is_snapshot:
            each = (snapshot for some in snapshots_of(loads).values() for snapshot in some)
            whole = [(*snapshot.partition, snapshot.numbers[0]) for snapshot in each if not snapshot.is_folded]
            bench.constants("snapshots", {**self.partition_types, "load": "BIGINT"}, whole)

    @property
    def partition_types(self) -> dict[str, str]:
        return {column: SQL.type(self.bench.types[column]) for column in self.bench.per}

    @property
    def is_deletion(self) -> str:
        """The condition for a file's row that deletes its key. Letter case and spaces around a mark do not count."""
        if self.is_snapshot:
            return f"line IS NOT DISTINCT FROM {DELETION_LINE}"
        conditions = [self._has(name, values) for name, values in self.bench.keying.delete_when.items()]
        return f"coalesce({' AND '.join(conditions) or 'false'}, false)"

    def _has(self, name: str, values: list[str]) -> str:
        if not (column := self.bench.names.get(name)):
            return "false"
        kind = self.bench.types[column]
        if kind == "text" or kind == "json" or kind.endswith(">"):
            return (
                f"lower(trim(CAST({column} AS VARCHAR))) IN ({listed(SQL.literal(v.strip().lower()) for v in values)})"
            )
        if kind in ("boolean", "date", "time") or kind.startswith("timestamp"):
            return f"{column} IN ({listed(f'TRY_CAST({SQL.literal(value)} AS {SQL.type(kind)})' for value in values)})"
        return f"{column} IN ({listed(_number(_TRUTH.get(value.lower(), value)) for value in values)})"

    def _leaves(self, column: str) -> str:
        """The condition that an event leaves a column as it was: its file lacks the column, or its own record did."""
        of_file = f"list_contains(lacks, '{column}')"
        if not self._entries:
            return of_file
        is_stated = f"coalesce(contains(nulls_stated, {SQL.literal(self._entries[column])}), true)"
        return f"({of_file} OR ({column} IS NULL AND NOT {is_stated}))"

    def of_files(self, rows: str) -> str:
        """The events of the rows in a relation, as far as their loads stand."""
        clock = time_column(self.bench.contract)
        time = f"CAST({self.bench.names[clock.name]} AS TIMESTAMP)" if clock else "coalesce(file_time, time)"
        return (
            f"SELECT stored.*, coalesce(file_rank, rank) AS rank, {time} AS time, is_new, "
            f"coalesce(file_lacks, lacks) AS lacks, {self.is_deletion} AS is_deletion, false AS is_start "
            f"FROM {rows} AS stored JOIN loads USING (load) LEFT JOIN members USING (load, file)"
        )

    def of_owner(self, rows: str) -> str:
        """The events for rows that the table's owner made. They come before every file, and have no lineage."""
        clock = time_column(self.bench.contract)
        time = f"CAST({self.bench.names[clock.name] if clock else 'NULL'} AS TIMESTAMP)"
        return (
            f"SELECT {listed(self.bench.columns)}, {time} AS time, 0 AS rank, {_NO_FILE}, false AS is_start FROM {rows}"
        )

    def of_start(self, rows: str) -> str:
        """The events for rows of the user's table, each of which stands for all that came before."""
        rank = "0"
        if self.is_snapshot:
            same = "".join(f" AND snapshots.{column} = start.{column}" for column in self.bench.per)
            rank = f"(SELECT coalesce(max(rank), 0) FROM snapshots JOIN loads USING (load) WHERE NOT is_new{same})"
        return f"SELECT *, {rank} AS rank, {_NO_FILE}, true AS is_start FROM {rows} AS start"

    def absences(self, events: str) -> str:
        """The events for each snapshot that lacks a key which the one before it had. They have only these columns.

        A row from the start, or from a folded snapshot, stands until its next event or the first whole snapshot.
        """
        key, per = listed(self.bench.key), self.bench.per
        next_rank = f"lead(rank) OVER (PARTITION BY {key} ORDER BY rank, is_start) AS next_rank"
        ranked = f"SELECT {key}, rank, is_deletion, load, {next_rank} FROM {events}"
        later = " AND ".join([*(f"had.{column} = later.{column}" for column in per), "had.rank < later.rank"])
        return (
            f"SELECT {listed(f'had.{column}' for column in self.bench.key)}, later.load, later.rank, later.time, "
            f"later.is_new, {DELETION_LINE} AS line, true AS is_deletion, false AS is_start "
            f"FROM (SELECT * FROM ({ranked}) WHERE NOT is_deletion AND load IS NOT NULL) AS had "
            f"ASOF JOIN (SELECT * FROM snapshots JOIN loads USING (load)) AS later ON {later} "
            "WHERE next_rank IS NULL OR next_rank > later.rank"
        )

    def make_steps(self, events: Iterable[str], only_changes: bool = True) -> None:
        """Make the table `steps` from queries for events. Each has an `effect`, and a `step` that orders a key's.

        `unset` lists the columns with a default that no file has set by the end. A step `is_overruled` if
        a file that was loaded earlier has a later event for its key.
        """
        bench = self.bench
        count = bench.make("events", " UNION ALL BY NAME ".join(f"({query})" for query in events))
        if self._entries:
            [lacked] = bench.run(f"SELECT {listed(f'bool_or({self._leaves(c)})' for c in bench.columns)} FROM events")
            self._carried.update(compress(bench.columns, lacked))
        turns = count // _EVENTS_AT_ONCE + 1
        for turn in range(turns):
            some = f"(SELECT * FROM events WHERE hash({listed(bench.key)}) % {turns} = {turn})"
            if self.is_snapshot:
                some = f"(FROM {some} UNION ALL BY NAME {self.absences(some)})"
            query = f"FROM ({self._steps(some)}) {'''WHERE effect <> 'unchanged' ''' if only_changes else ''}"
            bench.run(f"{'INSERT INTO steps' if turn else 'CREATE OR REPLACE TABLE steps AS'} {query}")
        bench.run("DROP TABLE events")

    def _steps(self, events: str) -> str:
        bench, key = self.bench, listed(self.bench.key)
        order = [f"{column} NULLS FIRST" for column in bench.own(bench.keying.order_by)]
        window = f"PARTITION BY {key} ORDER BY {listed('is_start DESC', order, 'rank', 'position')}"
        carried = [column for column in bench.columns if column in self._carried and column not in bench.key]
        # A deletion forgets the row, so a later file that lacks a column finds nothing to leave as it was.
        given = (
            f"last_value(CASE WHEN is_deletion THEN {{'value': NULL, 'is_set': false}} "
            f"WHEN NOT {self._leaves(column)} THEN {{'value': {column}, 'is_set': true}} END IGNORE NULLS) "
            f"OVER (story ROWS UNBOUNDED PRECEDING) AS given_{column}"
            for column in carried
        )
        values = (f"given_{c}.value AS {c}" if c in carried else c for c in bench.columns)
        unset = (f"CASE WHEN given_{c}.is_set IS NOT TRUE THEN '{c}' END" for c in carried if c in self.defaulted)
        row = f"row({listed(map(bench.comparable, bench.stored_columns))})"
        return f"""
            WITH carried AS (
                SELECT {listed("*", given)}, row_number() OVER story AS step FROM {events} WINDOW story AS ({window})
            ), stood AS (
                SELECT {listed(values, LINEAGE)}, step, time, is_new, is_start, is_deletion,
                    concat_ws(' ', {listed("NULL", unset)}) AS unset_so_far
                FROM carried
            )
            SELECT *,
                CASE WHEN lag(is_deletion, 1, true) OVER story THEN if(is_deletion, 'unchanged', 'inserted')
                    WHEN is_deletion THEN 'deleted'
                    WHEN {row} IS DISTINCT FROM lag({row}) OVER story THEN 'updated'
                    ELSE 'unchanged' END AS effect,
                coalesce(step < max(step) FILTER (NOT is_new) OVER (PARTITION BY {key}), false) AS is_overruled,
                last_value(unset_so_far) OVER (story ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS unset,
                count(load) OVER (PARTITION BY {key}) > 0 AS has_files
            FROM stood WINDOW story AS (PARTITION BY {key} ORDER BY step)
        """

    def first_steps(self, events: str) -> str:
        """The steps of events that are the only ones for their keys, and no deletions. This needs no window."""
        unset = (f"CASE WHEN {self._leaves(column)} THEN '{column}' END" for column in self.defaulted)
        return f"(SELECT *, concat_ws(' ', {listed('NULL', unset)}) AS unset FROM {events})"


_NO_FILE = "false AS is_new, CAST([] AS VARCHAR[]) AS lacks, false AS is_deletion"


def _number(text: str) -> str:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return "NULL"
    return f"{number:f}" if number.is_finite() else "NULL"

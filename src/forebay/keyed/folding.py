"""Folds the files that are older than `keep_versions`: of their rows, only those that changed something stay.

The user's table and its history are the same afterwards. What goes is the means to undo such a file.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from forebay.keyed.catalog import Catalog, LoadedFile, Partition
from forebay.keyed.events import Events
from forebay.keyed.layout import versions_contract
from forebay.keyed.snapshots import snapshots_of
from forebay.keyed.stored import RowChanges, StoredTable
from forebay.keyed.workbench import Workbench, among, listed
from forebay.model.types import table_schema

DEFAULT_SECONDS = 90 * 86400


def due(catalog: Catalog, keep_versions: float | None, now: float) -> list[LoadedFile]:
    """The oldest files that are not folded yet, as far as they are old enough. The last file never is.

    A date in a name is counted back from the latest such date, so that it does not matter when an archive is loaded.
    """
    loads = sorted(catalog.loads.values(), key=lambda load: load.place)
    latest = max((load.time for load in loads if load.place.is_dated), default=None)
    keep = DEFAULT_SECONDS if keep_versions is None else keep_versions

    def is_old(load: LoadedFile) -> bool:
        was_loaded_long_ago = now - load.loaded_at >= keep
        if not (latest and load.place.is_dated):
            return was_loaded_long_ago
        return (latest - load.time) / timedelta(seconds=1) >= keep and (
            was_loaded_long_ago or keep_versions is not None
        )

    # A partition that sends seldom has its latest snapshot whole for a while, however old its date is.
    latest_of = {partition: load for load in loads for partition in load.partitions}
    fresh = {load.number for load in latest_of.values() if now - load.loaded_at < keep}
    old, waiting = [], set[Partition]()  # Once a partition has a file that stays whole, so do its later ones.
    for load in takewhile(lambda load: load.is_folded or is_old(load), loads[:-1]):
        if not load.is_folded and (load.number in fresh or waiting.intersection(load.partitions)):
            waiting.update(load.partitions)
        else:
            old.append(load)
    while old and _is_entangled(old, loads):
        old.pop()
    return [load for load in old if not load.is_folded]


def _is_entangled(old: Sequence[LoadedFile], loads: Sequence[LoadedFile]) -> bool:
    """Whether a snapshot has files on both sides, or an archive that stays has a member among the old files."""
    numbers, deliveries = {load.number for load in old}, {load.delivery for load in old}
    staying = (load for load in loads if load.number not in numbers)
    return any(load.delivery in deliveries or (load.members and load.first_place < old[-1].place) for load in staying)


def fold(bench: Workbench, versions: StoredTable, catalog: Catalog, loads: list[LoadedFile]) -> RowChanges:
    """The change to the versions that folds these loads."""
    numbers = [load.number for load in loads]
    folded = [number for number, load in catalog.loads.items() if load.is_folded]
    if not bench.key:
        return _without_key(catalog, {*folded, *numbers})
    events, key = Events(bench, catalog), listed(bench.key)
    order = [f"{column} NULLS FIRST" for column in bench.own(bench.keying.order_by)]
    hashed = f"{bench.row_hash(bench.columns, 'CAST(lacks AS VARCHAR)', 'nulls_stated')} AS hash"
    narrow = listed(
        dict.fromkeys([*bench.key, *bench.own(bench.keying.order_by)]),
        "load, position, rank, is_deletion, is_start",
        hashed,
    )
    bench.make("narrow", f"SELECT {narrow} FROM ({events.of_files(versions.of_loads(bench, numbers))})")
    keys = f"(SELECT DISTINCT {key} FROM narrow)"
    earlier = versions.of_loads(bench, folded) if events.is_snapshot else versions.with_keys(bench, keys)
    bench.make("earlier", f"SELECT {narrow} FROM ({events.of_files(earlier)}) WHERE {among(folded)}")
    story = "(FROM narrow UNION ALL FROM earlier)"
    absent = f"FROM ({events.absences(story)}) WHERE {among(numbers)}" if events.is_snapshot else "FROM narrow LIMIT 0"
    bench.make("absent", absent)
    window = f"PARTITION BY {key} ORDER BY {listed(order, 'rank', 'position')}"
    repeats = f"hash = lag(hash) OVER ({window}) AND NOT lag(is_deletion) OVER ({window})"
    story = f"(FROM {story} UNION ALL BY NAME FROM absent)"
    marked = f"SELECT load, position, coalesce({repeats}, false) AS repeats FROM {story}"
    bench.make("marked", f"FROM ({marked}) WHERE {among(numbers)} AND position IS NOT NULL")
    shrinking = sorted(load for (load,) in bench.run("SELECT DISTINCT load FROM marked WHERE repeats"))
    staying = (
        f"FROM {versions.of_loads(bench, shrinking)} SEMI JOIN (FROM marked WHERE NOT repeats) USING (load, position)"
    )
    deletions = f"SELECT {key}, load, {'line' if events.is_snapshot else 'NULL AS line'} FROM absent"
    count = bench.make("staying", f"({staying}) UNION ALL BY NAME ({deletions})")
    rows = bench.output("staying", table_schema(versions_contract(bench.contract)), clause="ORDER BY load, position")
    return RowChanges(rows if count else None, drops=shrinking)


def _without_key(catalog: Catalog, folded: set[int]) -> RowChanges:
    """Only the last folded snapshot of each partition can still become the table."""
    snapshots = snapshots_of(catalog.loads[number] for number in folded)
    return RowChanges(drops=sorted(folded.difference(*(each[-1].numbers for each in snapshots.values()))))

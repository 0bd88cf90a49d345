"""The keys of the `detail` of receipts and of files' states. They are part of the stored format."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Status = Literal["waiting", "loaded", "duplicate", "held", "quarantined", "failed", "undone", "ignored"]


class RawCopy(TypedDict):
    """Where `copy_to` put one version of a file."""

    url: str
    at: float
    digest: str
    size: int
    stamp: str


class RowCounts(TypedDict):
    """What a file did to the rows of a keyed table."""

    inserted: int
    updated: int
    deleted: int
    unchanged: int


class KeyedDetail(TypedDict, total=False):
    """What a receipt of a keyed table says of its file, or of the table."""

    place: list[Any]  # Its sort key among the table's files
    members: dict[str, str]  # By `_file`, the dates that place an archive's members in a merge
    whole: str  # If its name calls it a part of a snapshot: what the parts' paths have in common
    ends_counting: bool  # From this file on, numbers in names are not taken for counters
    notes: list[str]  # For the pass that loads it
    time: str  # From when its rows are valid, in UTC
    day_first: bool  # What its name proves of the order of day and month
    lacks: dict[
        str, list[str]
    ]  # The table's columns that it lacks: by `_file`, or under "" if that makes no difference
    is_sparse: bool  # Its records may each lack further columns, as the versions' `_nulls` tells
    partitions: list[list[str]]  # The values of the `per` columns that it is a snapshot for
    delivery: int  # If it is one of a snapshot's several files: the first load of these
    is_overdue: bool  # It had been quarantined, held or failed, so later files may have been loaded before it
    accepted: bool  # A person has said to load it, after it was held

    columns: list[str]  # The table's columns from here on, if they changed
    renames: dict[str, str]
    rewritten: bool  # Every version was written anew
    all_partitions: dict[str, list[list[str]]]  # By load, in the place of what earlier receipts say
    folded: list[int]  # Loads that now keep only the rows that changed something


class RowsDetail(TypedDict, total=False):
    """What a state takes over from a receipt, and keeps when its status changes."""

    notes: list[str]
    rejects: str  # The digest under which its rejects are kept
    trailing_rejects: int  # Of a growing file: those after its last receipt, which are read again
    copy: RawCopy
    may_grow: bool  # It ended in mid-line, or could not be taken away. If it grows, it is the same delivery
    repeated: bool  # Its last delivery was skipped, because it was equal to the one before
    of: str  # For an earlier delivery under a reused name: that name
    set: str  # The name that the files of one manifest share
    checked: list[str]  # What a checksum file, a manifest or a trailer stated, and the file met


class ReceiptDetail(RowsDetail, total=False):
    told: str  # For its event
    reason: str  # For its state
    waited: int  # Seconds since the file arrived
    changes: list[str]  # Of the contract

    # These speak for the whole file, where that is more than this receipt.
    status: Status
    table: str
    tables: list[str]  # All that are to get a receipt for this version
    rows: int
    rejected: int
    loaded_at: float
    silent: bool  # It only restates those, and is no event

    # What it did to other deliveries.
    replaces: bool
    grew: bool  # What it replaces is its own start
    removed: int  # Rows
    instead_of: str  # The digest of the version at the source, which a person put this one in the place of
    moved_from: str  # It is a duplicate of the file that was at this path
    renamed_from: str  # It took over the rows of the file that was at this path

    # For keyed tables.
    keyed: KeyedDetail
    counts: RowCounts

    # For growing files.
    tail: str  # The key of its stream's first lines
    follows: int  # The number of the stream's previous receipt
    log: dict[str, Any]  # A description of the stream
    prints: list[Any]  # Checksums of its lines
    ends: list[list[str]]  # The marks of the streams that it replaces

    # For receipts of the kind `schema`.
    rename: dict[str, str]  # The `schema.rename` that the table was brought to
    renamed: dict[str, Any]  # A pipeline or a connection that has a new name
    erased: dict[str, Any]  # The `column` whose erased values changed, and the `rows` that went, by load


class EarlierState(TypedDict):
    status: Status
    reason: str
    stamp: str
    detail: StateDetail


class EarlierVersion(EarlierState):
    digest: str
    size: int
    arrived_at: float
    updated_at: float


class StateDetail(RowsDetail, total=False):
    # While it is waiting or failed.
    was: EarlierState  # What it goes back to if this version turns out to be the same, or goes away
    unlanded: EarlierVersion  # The version before this one, if that never reached the table
    behind: bool  # It waits for another file or connection
    trace: str
    failures: int

    # Until it has loaded, in a pipeline with `control`.
    control: dict[str, Any]  # What its control files stated when it was last read
    awaits: bool  # It waits for a control file, or for the other files of its set

    # While it needs a person.
    place: float  # The time that orders it under `on_error: block`
    kept: str  # The folder of its kept copy
    member: str
    line: int
    column: str
    misnamed: bool  # Its name, and not its content, is at fault
    changed: bool  # It is held because it changed
    doubtful: bool  # It is held because of what it would do to a keyed table
    equal_to: str  # It is held because it has the content of the file at this path

    # After a table lost its rows.
    lost: str  # The table
    lost_stamp: str
    lost_at: float
    lost_rows: int

    action: Literal["fetch", "wait"]  # Only in what `plan` returns

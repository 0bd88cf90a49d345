"""What the engine adds for a keyed table: facts about each file for its receipt, and folding after the last file."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from forebay.engine.receipts.synced_target import SyncedTarget, commit_on
from forebay.engine.values import states
from forebay.engine.values.candidates import Candidate
from forebay.engine.values.results import Part, Piece
from forebay.engine.values.spool import Spool
from forebay.keyed.target import KeyedTarget
from forebay.model import NEEDS_A_PERSON, Column, Contract, Receipt, Traits, version_of
from forebay.model.details import KeyedDetail
from forebay.model.options import RowKey
from forebay.paths.series import place_in
from forebay.schema.declarations import key_of
from forebay.schema.nulls import NULLS, with_nulls


def describe_files(
    entries: Sequence[tuple[Receipt, Candidate, Part | None]], contract: Contract, is_merge: bool
) -> None:
    """Say in each receipt which columns its file lacks, its members' dates, and whether a person has accepted it."""

    @cache
    def lacked_by(spool: Spool) -> frozenset[str]:
        return spool.absent_among(frozenset(column.name for column in with_nulls(contract).columns))

    for receipt, candidate, part in (entry for entry in entries if entry[0].kind == "loaded"):
        detail, lacks = KeyedDetail(), dict[str, frozenset[str]]()
        for piece in part.pieces if part else ():
            lacks[piece.file] = lacked_by(piece.spool) & lacks.get(piece.file, lacked_by(piece.spool))
        if any(NULLS not in names for names in lacks.values()):
            detail["is_sparse"] = True
        lacks = {file: names - {NULLS} for file, names in lacks.items()}
        if len(set(lacks.values())) > 1:
            detail["lacks"] = {file: sorted(names) for file, names in lacks.items()}
        elif lacked := next(iter(lacks.values()), [column.name for column in contract.columns]):
            detail["lacks"] = {"": sorted(lacked)}
        dates = {file: place_in(file).when for file in lacks}
        if is_merge and len(set(dates.values())) > 1 and all(dates.values()) and not candidate.match.name_date:
            detail["members"] = dates
        if known := candidate.known:
            before = states.restored(known, 0)
            if candidate.again and "doubtful" in before.detail:
                detail["accepted"] = True
            is_same_version = version_of(known.stamp) == version_of(receipt.stamp)
            if is_same_version and {known.status, before.status}.intersection(NEEDS_A_PERSON):
                detail["is_overdue"] = True
        receipt.detail["keyed"] = detail


def by_place(pieces: Sequence[Piece]) -> Sequence[Piece]:
    """An archive's members, in the order of the dates and counters in their names."""
    return sorted(pieces, key=lambda piece: place_in(piece.file)[:2]) if len(pieces) > 1 else pieces


def first_contract(key: RowKey, traits: Traits) -> Contract:
    """For a table whose first snapshot has no rows."""
    return Contract(tuple(Column(key_of(name, traits), "text", empty=True) for name in key.columns))


def fold_old_files(synced: SyncedTarget, table: str) -> None:
    """This waits for the last file of a pass, because an older one may yet have come."""
    target = synced.target
    assert isinstance(target, KeyedTarget)

    def fold() -> None:
        before = synced.table(table)
        if before.contract and (loads := target.due_for_folding(table, before.head)):
            detail = KeyedDetail(folded=[load.number for load in loads])
            receipt = Receipt(table, 0, "", "schema", 0, detail={"keyed": detail})
            synced.commit(commit_on(table, before, before.contract, [receipt]))

    if target.due_for_folding(table, synced.table(table).head):
        synced.retry_on_conflict(fold)

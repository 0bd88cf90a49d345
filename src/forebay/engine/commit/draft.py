"""The next commit to one table, as it grows file by file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from forebay.engine.receipts.synced_target import SyncedTable, commit_on
from forebay.engine.values.candidates import Candidate
from forebay.engine.values.results import Fetched, Part, Rows
from forebay.engine.workspace.feed import Feed
from forebay.model import Receipt, Traits
from forebay.targets.target import Commit


class DraftEntry(NamedTuple):
    receipt: Receipt
    candidate: Candidate
    part: Part | None  # The rows that come with it


class TableDraft:
    def __init__(self, name: str, before: SyncedTable, feed: Feed) -> None:
        self.name, self.before, self.contract, self._dates = name, before, before.contract, feed.selector.dates
        self._write = feed.settings.write
        self.entries: list[DraftEntry] = []
        self.drops: set[int] = set()  # The loads whose rows go
        self.replaced: list[Receipt] = []  # Those of them whose rows no file has any more
        self.loaded: dict[str, list[Receipt]] = {}  # By `rows_digest`

    def add(self, receipt: Receipt, file: Fetched, going: Sequence[Receipt] = ()) -> None:
        if going:
            self.drops.update(each.number for each in going)
            held_by_it = file.version.digest, file.version.extends
            if not file.request.log:
                self.replaced += [each for each in going if each.digest not in held_by_it]
        part = file.parts[self.name] if isinstance(file, Rows) and receipt.rows else None
        self.entries.append(DraftEntry(receipt, file.request.candidate, part))
        if part:
            self.loaded.setdefault(receipt.rows_digest, []).append(receipt)
            self._evolve(part, receipt)

    def _evolve(self, part: Part, receipt: Receipt) -> None:
        assert part.contract
        contract = self.contract or part.contract
        if contract.columns is not part.contract.columns:
            if contract.columns != part.contract.columns:
                from forebay.schema import changes

                receipt.detail["changes"] = changes(contract, part.contract)
            # Equal ones too: the files that follow share these very objects, which then compare at once.
            contract = replace(contract, columns=part.contract.columns)
        if part.base and part.contract.dialect != part.base.dialect:  # The file has settled something new.
            contract = replace(contract, dialect=part.contract.dialect)
        if self._dates and contract.date != "timestamp":
            contract = replace(contract, date="timestamp" if self._dates.hourly else "date")
        self.contract = contract

    def as_commit(self, traits: Traits) -> Commit:
        from forebay.engine.commit.rows import Placed, lacking, stream

        contract, entries = self.contract, self.entries
        passed = contract
        if self._write.is_keyed:
            from forebay.engine.commit import keyed
            from forebay.schema.nulls import with_nulls

            contract = contract or keyed.first_contract(self._write.row_key, traits)
            passed = with_nulls(contract)
            keyed.describe_files(entries, contract, self._write.mode == "merge")
            entries = [
                e._replace(part=e.part and e.part._replace(pieces=keyed.by_place(e.part.pieces))) for e in entries
            ]
        assert contract and passed

        def placed() -> list[Placed]:
            return [
                Placed(piece, receipt.number, candidate.match.date_value)
                for receipt, candidate, part in entries
                for piece in (part.pieces if part else ())
            ]

        pieces, rows = placed(), (lambda: stream(placed(), passed)) if self.loaded else None
        size = sum(spool.size for spool in {each.piece.spool for each in pieces})
        more = {"drops": sorted(self.drops), "lacking": lacking(pieces, contract), "size": size}
        return commit_on(self.name, self.before, contract, [entry.receipt for entry in self.entries], rows, **more)

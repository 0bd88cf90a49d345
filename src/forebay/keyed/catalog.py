"""What a keyed table's receipts say of its loads: which ones stand, in what order, and which columns they have."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from forebay.model import Receipt, version_of
from forebay.model.details import KeyedDetail

Partition = tuple[str, ...]  # The values of the `per` columns, as text


class Place(NamedTuple):
    """Files are in the order of their places. What a file's name does not say, it takes from the last file so far."""

    when: str
    within_date: tuple[int, ...]  # The counters in a name that has a date
    counters: tuple[int, ...]  # Those in a name that has none
    turn: int  # 0 for a file that its name places
    number: int

    @property
    def is_dated(self) -> bool:
        return bool(self.when) and not (self.counters or self.turn)

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> Place:
        return cls(stored[0], tuple(stored[1]), tuple(stored[2]), *stored[3:])


@dataclass(frozen=True, slots=True)
class LoadedFile:
    number: int  # Its `_load`
    path: str
    digest: str
    place: Place
    time: datetime  # In UTC, without a zone
    loaded_at: float
    lacks: Mapping[str, frozenset[str]]  # By `_file`, or under "" for all. Columns that came later are not listed
    partitions: tuple[Partition, ...]
    delivery: int  # The files of one manifest share the number of the first, and are one snapshot
    accepted: bool
    stamp: str = ""
    whole: str = ""  # If its name calls it a part: what it is a part of
    members: Mapping[str, str] = field(default_factory=dict)  # The date of each member, if these place its rows
    is_sparse: bool = False  # Its records may each lack further columns
    is_folded: bool = False

    def member_place(self, file: str) -> Place:
        return self.place._replace(when=self.members[file])

    @property
    def first_place(self) -> Place:
        return min(map(self.member_place, self.members), default=self.place)

    @property
    def first_time(self) -> datetime:
        return min(map(datetime.fromisoformat, self.members.values()), default=self.time)


class Catalog:
    def __init__(self) -> None:
        self.loads: dict[int, LoadedFile] = {}  # Those that stand
        self.columns: dict[str, int] = {}  # Each with the number of the first receipt whose file could have it
        self.sent: set[str] = set()  # The columns that any file has ever had
        self.paths: set[str] = set()  # That any load has ever had
        self.first = 0  # The number of the first receipt. Rows with a lower `_load` are not forebay's
        self.day_first: bool | None = None  # What the files' names have proved
        self._undone: dict[int, LoadedFile] = {}  # By the number of the receipt that undid it
        self._undone_versions: dict[tuple[str, str, str], LoadedFile] = {}  # By path, stamp and digest
        self.has_counters = True  # False once a person has said that the numbers in the names count nothing

    def copy(self) -> Catalog:
        twin = copy(self)
        vars(twin).update((name, copy(value)) for name, value in vars(self).items())
        return twin

    def replaced_by(self, receipt: Receipt) -> LoadedFile | None:
        """The load that the receipt's file takes the place of, even if that one was undone in between."""
        version = receipt.detail.get("of", receipt.path), version_of(receipt.stamp), receipt.digest
        if not self.loads.keys() & set(receipt.drops) and version in self._undone_versions:
            return self._undone_versions[version]  # A name may have had several deliveries.
        found = (self.loads.get(number) or self._undone.get(number) for number in receipt.drops)
        return max(filter(None, found), key=lambda load: load.place, default=None)

    def lacks(self, load: LoadedFile) -> dict[str, frozenset[str]]:
        later = frozenset(name for name, since in self.columns.items() if since > load.number)
        return {file: names | later for file, names in load.lacks.items()}

    def add(self, receipts: Iterable[Receipt]) -> None:
        for receipt in receipts:
            detail = receipt.detail.get("keyed", KeyedDetail())
            self.first = self.first or receipt.number
            self._follow_table(detail, receipt.number)
            going = [self.loads.pop(number) for number in receipt.drops if number in self.loads]
            for number in receipt.drops:
                self._undone.pop(number, None)
            for load in sorted(going, key=lambda load: load.place) if receipt.kind != "loaded" else ():
                undone = replace(load, lacks=self.lacks(load))
                self._undone[receipt.number] = self._undone_versions[load.path, load.stamp, load.digest] = undone
            if "place" in detail:
                self._add_load(receipt, detail)

    def _add_load(self, receipt: Receipt, detail: KeyedDetail) -> None:
        lacks = {file: frozenset(names) for file, names in detail.get("lacks", {"": []}).items()}
        self.loads[receipt.number] = LoadedFile(
            receipt.number,
            path := receipt.detail.get("of", receipt.path),
            receipt.digest,
            Place.from_json(detail["place"]),
            datetime.fromisoformat(detail["time"]),
            receipt.at,
            lacks,
            tuple(map(tuple, detail.get("partitions", [[]]))),
            detail.get("delivery", receipt.number),
            detail.get("accepted", False),
            version_of(receipt.stamp),
            detail.get("whole", ""),
            detail.get("members", {}),
            detail.get("is_sparse", False),
        )
        self._undone_versions.pop((path, version_of(receipt.stamp), receipt.digest), None)
        self.has_counters &= not detail.get("ends_counting")
        self.sent |= self.columns.keys() - frozenset.intersection(*lacks.values())
        self.paths.add(path)
        self.day_first = detail.get("day_first", self.day_first)

    def _follow_table(self, detail: KeyedDetail, number: int) -> None:
        if renames := detail.get("renames"):
            self._rename(renames)
        if "columns" in detail:
            self.columns = {name: self.columns.get(name, number) for name in detail["columns"]}
            self.sent &= self.columns.keys()
        for load, partitions in detail.get("all_partitions", {}).items():
            self.loads[int(load)] = replace(self.loads[int(load)], partitions=tuple(map(tuple, partitions)))
        for folded in detail.get("folded", ()):
            self.loads[folded] = replace(self.loads[folded], is_folded=True)

    def _rename(self, renames: Mapping[str, str]) -> None:
        def renamed(names: Iterable[str]) -> dict[str, str]:
            """A column whose name another one takes is gone."""
            return {old: renames.get(old, old) for old in names if old in renames or old not in renames.values()}

        self.columns = {new: self.columns[old] for old, new in renamed(self.columns).items()}
        self.sent = set(renamed(self.sent).values())
        every: list[dict[Any, LoadedFile]] = [self.loads, self._undone, self._undone_versions]
        for loads in every:
            for number, load in loads.items():
                lacks = {file: frozenset(renamed(names).values()) for file, names in load.lacks.items()}
                loads[number] = replace(load, lacks=lacks)

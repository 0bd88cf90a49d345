"""A table's contract, its head, and the receipts that record each change to it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from forebay.model.details import ReceiptDetail

LINEAGE = ("_file", "_line", "_load", "_date")


@dataclass(frozen=True, slots=True)
class Column:
    """One column of a contract."""

    name: str
    type: str  # See `types`
    empty: bool = False  # No value so far: it is stored as text, and may still take any type
    declared: bool = False  # A person chose the type
    formats: dict[str, Any] = field(default_factory=dict)  # How its cells are read, as JSON: day_first, decimal...
    # What a table that someone else made may add:
    required: bool = False
    max_length: int | None = None
    native: str | None = None  # The target's own type, where `type` only stands in for it
    has_default: bool = False  # The table fills it in for a file that lacks it


@dataclass(frozen=True, slots=True)
class Keying:
    """The `write` settings by which a keyed table is derived. Columns are named as in the table."""

    table: str  # The user's table. Its versions and its history carry the same Keying
    mode: Literal["merge", "snapshot"]
    key: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()
    delete_when: dict[str, list[str]] = field(default_factory=dict)
    history: bool = False
    beside: tuple[str, ...] = ()  # The columns of `delete_when` that only the versions have

    @property
    def identity(self) -> tuple[str, ...]:
        """The columns that tell one row of the table from another. Empty for snapshots without a key."""
        return tuple(dict.fromkeys([*self.key, *self.per])) if self.key else ()


@dataclass(frozen=True, slots=True)
class Contract:
    """A table's columns, apart from the lineage columns, and how its files are read."""

    columns: tuple[Column, ...]
    dialect: dict[str, Any] = field(default_factory=dict)  # The `Parser.dialect` of the table's first file
    date: Literal["date", "timestamp"] | None = None  # The type of `_date`, if the table has it
    adopted: bool = False  # Someone else made the table, so files may not change its columns
    keying: Keying | None = None  # None for a table that is appended to


@dataclass(frozen=True, slots=True)
class Traits:
    """A target's limits. Files are checked against them before the commit, so that a message can name the line."""

    max_name_bytes: int = 255
    reserved_prefixes: tuple[str, ...] = ()  # Lower case
    ascii_names: bool = False
    max_columns: int | None = None
    holds_nul: bool = True


@dataclass(frozen=True, slots=True)
class Head:
    """Identifies a table's latest commit. `Head()` stands for a table that forebay has never written.

    A commit succeeds only if the head is still the one that its writer read.
    """

    incarnation: str = ""  # New whenever the table is made or adopted
    seq: int = 0  # The number of the last receipt
    token: str = ""  # Random for each commit, so a restored table differs even where `seq` is the same


@dataclass(slots=True)
class Receipt:
    """One change to a table, committed with its rows."""

    table: str
    number: int  # Rises by one within the table. The rows that came with it have this as `_load`
    token: str  # The `Head.token` of its commit
    kind: Literal["loaded", "duplicate", "undone", "schema"]
    at: float
    pipeline: str = ""
    connection: str = ""
    path: str = ""
    stamp: str = ""
    digest: str = ""  # Of the whole file's content; under `tail`, of the part that is loaded so far
    rows_digest: str = ""  # Of the content that went to this table
    size: int = 0  # The bytes that `digest` covers
    rows: int = 0
    rejected: int = 0
    name_date: str = ""  # The date in the file's name, in ISO form
    drops: tuple[int, ...] = ()  # The receipts whose rows this one removed
    detail: ReceiptDetail = field(default_factory=ReceiptDetail)

"""A table's real columns beside its contract: what the contract is now, and what a commit must alter."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from forebay.errors import BadFile, Misconfigured
from forebay.model import LINEAGE, Column, Contract
from forebay.targets.target import Commit

HeldAs = Callable[[str], str]  # From a contract's type to the type that such a column shows in the target's catalog
_LINEAGE_TYPES = {
    "_file": ("text",),
    "_line": ("bigint", "integer"),
    "_load": ("bigint", "integer"),
    "_date": ("date", "timestamp"),
}


@dataclass(frozen=True)
class CatalogColumn:
    """A column as the target's catalog has it."""

    column: Column
    generated: bool = False  # The table computes it, so nothing can be put in it
    second_digits: int = 6  # Fewer where the target would round a time

    @property
    def name(self) -> str:
        return self.column.name


@dataclass(frozen=True)
class Alterations:
    """The changes to a table's columns, in the order in which they are applied."""

    dropped: list[str]
    renamed: dict[str, str]
    retyped: list[tuple[Column, Column]]  # From and to, both under the new name
    added: list[Column]


def with_lineage(contract: Contract) -> list[Column]:
    columns = [*contract.columns, Column("_file", "text"), Column("_line", "bigint"), Column("_load", "bigint")]
    return [*columns, Column("_date", contract.date)] if contract.date else columns


def check_lineage(table: str, stored: Sequence[CatalogColumn]) -> None:
    for column in (each.column for each in stored):
        if column.type not in _LINEAGE_TYPES.get(column.name, (column.type,)):
            raise Misconfigured(
                f'Table "{table}" has a column "{column.name}" of type {column.native or column.type}, '
                "and forebay needs that name for lineage. Rename the column, or choose another table."
            )


def reconcile(stored: Sequence[CatalogColumn], contracts: Sequence[Contract], held_as: HeldAs) -> Contract:
    """The contract of the table as it is. Each column comes from the first of `contracts` that still describes it.

    Without any, the table is someone else's.
    """
    real = {each.name: each.column for each in stored}
    known: dict[str, Column] = {}
    for contract in contracts:
        for column in contract.columns:
            if column.name not in known and (found := real.get(column.name)) and _fits(found, column, held_as):
                known[column.name] = replace(
                    column,
                    required=found.required,
                    max_length=found.max_length,
                    native=found.native,
                    has_default=found.has_default,
                )
    names = [*(column.name for contract in contracts for column in contract.columns), *real]
    own = real.keys() - LINEAGE
    columns = tuple(known.get(name, real[name]) for name in dict.fromkeys(names) if name in own)
    latest = contracts[0] if contracts else Contract((), adopted=True)
    if "_date" not in real:
        return replace(latest, columns=columns, date=None)
    return replace(latest, columns=columns, date="date" if real["_date"].type == "date" else "timestamp")


def alterations(
    stored: Sequence[CatalogColumn], contract: Contract, held_as: HeldAs, rewrite: bool, renames: Mapping[str, str]
) -> Alterations:
    wanted = {column.name: column for column in with_lineage(contract)}
    renamed = {old: new for old, new in renames.items() if old != new}
    taken = set(renamed.values())
    dropped = [
        each.name
        for each in stored
        if rewrite and each.name not in renamed and (each.name not in wanted or each.name in taken)
    ]
    real = {renamed.get(each.name, each.name): each.column for each in stored if each.name not in dropped}
    retyped = [
        (replace(old, name=name), column)
        for name, column in wanted.items()
        if (old := real.get(name)) and (not _fits(old, column, held_as) or (old.max_length and not column.max_length))
    ]
    return Alterations(dropped, renamed, retyped, [column for name, column in wanted.items() if name not in real])


def blame_the_file(commit: Commit, changes: Alterations, cause: str) -> None:
    """Raises BadFile if the database refused a change that a file needs. Files that need none can then still load."""
    needs = {new.name: f"would have to change from {old.type} to {new.type}" for old, new in changes.retyped}
    needs |= {column.name: "would have to be added" for column in changes.added}
    names = [name for name in needs if name not in LINEAGE]
    if names and any(receipt.kind == "loaded" for receipt in commit.receipts):
        name = next((name for name in names if f'"{name}"' in cause.replace("'", '"')), names[0])
        raise BadFile(
            f"For this file the column {needs[name]}, and the database refused that: {cause}.",
            column=name,
            remedy="Send a corrected file. Or change the column by hand, along with what depends on it, and retry.",
        )


def _fits(real: Column, column: Column, held_as: HeldAs) -> bool:
    if real.native in ("numeric", "BIGNUMERIC") and column.type.startswith("decimal"):
        return True  # It holds every decimal, so any alteration would narrow it.
    return real.type in (column.type, held_as(column.type))

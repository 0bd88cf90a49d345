"""The three tables that make up a keyed table: their names, their contracts, and the settings that they keep."""

from __future__ import annotations

from dataclasses import replace

from forebay.config.model import Pipeline
from forebay.errors import Misconfigured
from forebay.model import Column, Contract, Keying, Traits
from forebay.paths.selection import table_beside
from forebay.schema import Terms
from forebay.schema.declarations import key_of
from forebay.schema.names import Names
from forebay.schema.nulls import NULLS, with_nulls
from forebay.text.config_errors import suggest

POSITION = "_position"  # In the versions: the order of a file's rows, since several may be on one line
VALID_FROM, VALID_TO, VERSION = "_valid_from", "_valid_to", "_version"  # In the history
_TIMES = ("date", "timestamp", "timestamptz")


def history_table(table: str) -> str:
    return table_beside(table, "history")


def versions_contract(contract: Contract) -> Contract:
    return _own(with_nulls(contract), Column(POSITION, "bigint"))


def with_marks(contract: Contract, settings: Pipeline, traits: Traits) -> Contract:
    """Files may not add a column to someone else's table. But they may have the one that marks deletions."""
    if not (contract.adopted and settings.schema_rules.mode != "evolve"):
        return contract
    names = Names(contract.columns, Terms(settings.schema_rules, settings.format, traits))
    known = {column.name for column in contract.columns}
    marks = [name for name in names.of(list(settings.write.delete_when)) if name not in known]
    return replace(contract, columns=(*contract.columns, *(Column(name, "text") for name in marks)))


def table_contract(contract: Contract) -> Contract:
    beside = contract.keying.beside if contract.keying else ()
    return replace(contract, columns=tuple(column for column in contract.columns if column.name not in beside))


def history_contract(contract: Contract) -> Contract:
    kind = "timestamptz" if (clock := time_column(contract)) and clock.type == "timestamptz" else "timestamp"
    return _own(contract, Column(VALID_FROM, kind), Column(VALID_TO, kind), Column(VERSION, "bigint"))


def _own(contract: Contract, *more: Column) -> Contract:
    """These tables are forebay's, so they have none of the limits and defaults that the user's table may have."""
    plain = (Column(c.name, c.type, c.empty, c.declared, c.formats) for c in contract.columns)
    return replace(contract, columns=(*plain, *more), adopted=False)


def from_versions(versions: Contract, table: Contract | None, with_own_columns: bool) -> Contract:
    """The contract that the user's table should have. It keeps what the table's owner has added, and their limits."""
    known = {column.name: column for column in table.columns} if table else {}
    columns = []
    for column in (column for column in versions.columns if column.name not in (POSITION, NULLS)):
        stored = known.pop(column.name, None)
        columns.append(stored if stored and (stored.type, stored.empty) == (column.type, column.empty) else column)
    columns += known.values() if with_own_columns else ()
    return replace(versions, columns=tuple(columns), adopted=bool(table and table.adopted))


def time_column(contract: Contract) -> Column | None:
    """The column that says from when a row is valid, if there is one."""
    first = contract.keying.order_by[:1] if contract.keying else ()
    return next((column for column in contract.columns if column.name in first and column.type in _TIMES), None)


def keying_for(
    table: str, contract: Contract, settings: Pipeline, traits: Traits, stored: Contract | None = None
) -> Keying:
    """The `write` settings in the names of the table's columns. Raises Misconfigured if they do not suit those.

    `stored` is the contract that the user's table has so far, if that is not `contract`.
    """
    stored = stored or contract
    write, columns = settings.write, {column.name: column for column in contract.columns}
    terms = Terms(settings.schema_rules, settings.format, traits)

    def named(name: str) -> str:
        own = next((each for each in (name, key_of(name, traits)) if each in columns), None)
        return own or Names(contract.columns, terms).of([name])[0]

    def existing(setting: str) -> tuple[str, ...]:
        for name in getattr(write, setting):
            if not (column := columns.get(named(name))):
                hint = suggest(name, columns) or f" It has: {', '.join(columns)}."
                raise Misconfigured(f'`write.{setting}` names "{name}", which is no column of table "{table}".{hint}')
            _check_type(setting, column)
        return tuple(map(named, getattr(write, setting)))

    assert write.mode != "append"
    # A first file with all the rows often lacks the column that marks deletions, so that one need not exist yet.
    delete_when = {named(name): values for name, values in write.delete_when.items()}
    key, per, order_by = map(existing, ("key", "per", "order_by"))
    beside = with_marks(stored, settings, traits).columns[len(stored.columns) :]
    return Keying(table, write.mode, key, per, order_by, delete_when, write.history, tuple(c.name for c in beside))


def _check_type(setting: str, column: Column) -> None:
    if column.type == "json" or column.type.endswith(">"):
        raise Misconfigured(f'`write.{setting}` names "{column.name}", which holds nested values. Name a plain column.')
    if setting == "order_by" and column.type == "text" and not (column.declared or column.empty):
        raise Misconfigured(
            f'`write.order_by` names "{column.name}", which is read as text, and as text 10 comes before 9. '
            "Declare its type in `schema.columns`: "
            "a number, `time`, a date with its `format`, or `text` if that is right."
        )

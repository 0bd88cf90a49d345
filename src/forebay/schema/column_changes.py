"""Holds a file's set of columns against its table's: which differences refuse the file, and which get a note."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from forebay.errors import BadFile
from forebay.model import Column, Contract
from forebay.model.types import SHEET
from forebay.schema.selection import Selection
from forebay.schema.survey import FileColumns
from forebay.schema.unprotected import refuse_unprotected
from forebay.text.config_errors import suggest
from forebay.text.naming import snake_case

_LISTED = 8
_COMPARED = 100


def expected_of(contract: Contract | None, selection: Selection) -> Contract | None:
    """The contract without the columns that the settings leave out, which no file is expected to fill."""
    if contract is None or not selection.leaves_out_any:
        return contract
    return replace(contract, columns=tuple(each for each in contract.columns if not selection.is_left_out(each.name)))


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(f'"{name}"' for name in names[:_LISTED])
    return f"{shown} and {len(names) - _LISTED} more" if len(names) > _LISTED else shown


def _differences(names: Collection[str], contract: Contract) -> tuple[list[str], list[str]]:
    """The columns that only the file has, and those that only the table has and cannot fill in by itself."""
    known = {column.name: column for column in contract.columns}
    added = [name for name in names if name not in known and name != SHEET]
    missing = [name for name, each in known.items() if name not in names and name != SHEET and not each.has_default]
    return added, missing


def refuse_other_tables_file(names: Collection[str], contract: Contract | None) -> None:
    """A file probably belongs elsewhere if it shares under half of its columns, and under half of the table's."""
    if contract is None:
        return
    added, _ = _differences(names, contract)
    in_file, in_table = len(names) - (SHEET in names), sum(column.name != SHEET for column in contract.columns)
    shared = in_file - len(added)
    if 2 * shared < in_file and 2 * shared < in_table:
        raise BadFile(
            f"This looks like another table's file: {shared} of its {in_file} columns are among the table's "
            f"{in_table}, and it has {listed(added)}.",
            remedy="Send it to another table, or match its columns with `schema.rename`.",
        )


def check_columns(columns: dict[str, Column], survey: FileColumns) -> None:
    """Raises BadFile if the table may not have these columns."""
    contract, most = expected_of(survey.contract, survey.selection), survey.terms.traits.max_columns
    if survey.terms.rules.protects_values:
        refuse_unprotected(columns, survey.known, survey.selection, survey.terms.rules)
    refuse_other_tables_file(columns, contract)
    total = len(columns.keys() | survey.known.keys())
    if most is not None and total > len(survey.known) and total > most:
        cause = f"The table would have {total:,} columns, and the target allows {most:,}."
        raise BadFile(cause, remedy="Split the file, or load it into another target.")
    if not total:
        raise BadFile("The records have no columns.", remedy="Send a corrected file.")
    if contract is None:
        return
    added, missing = _differences(columns, contract)
    if added and survey.protected:
        cause = f"This file has {listed(added)}, which the table lacks, and forebay did not make the table."
        remedy = "Have the table's owner add what it lacks, or set `schema.mode: evolve` to let forebay do so."
        raise BadFile(cause, remedy=" ".join([remedy, *_rename_hint(added, missing)]))
    if not survey.terms.strict:
        return
    opened = [name for name, each in survey.tallies.items() if each.open and each.type != "text"]
    typed = [name for name in opened if name not in added and name not in survey.hidden]
    kinds = {"adds": added, "lacks": missing, "gives a type to the empty": typed}
    if found := [f"{verb} {listed(names)}" for verb, names in kinds.items() if names]:
        remedy = "Change the table with `forebay schema apply`, or set `schema.mode: evolve`."
        cause = f"The contract is strict, and this file {' and '.join(found)}."
        raise BadFile(cause, remedy=" ".join([remedy, *_rename_hint(added, missing)]))


def absence_notes(names: Collection[str], contract: Contract | None, merges: bool) -> list[str]:
    added, missing = _differences(names, contract) if contract else ([], [])
    note = f"Missing from this file, and so {'left as they were' if merges else 'NULL'}: {listed(missing)}."
    return [note, *_rename_hint(added, missing)] if missing else []


def _rename_hint(added: list[str], missing: list[str]) -> list[str]:
    candidates = product(added[:_COMPARED], missing[:_COMPARED])
    pairs = [(new, old) for new, old in candidates if len(added) == len(missing) == 1 or _alike(new, old)]
    return [
        f'If "{new}" is "{old}" under a new name, set `schema.rename: {{{new}: {old}}}`.'
        for new, old in pairs[:_LISTED]
    ]


def _alike(new: str, old: str) -> bool:
    """Whether one name is the start or the end of the other."""
    short, long = sorted((new.lower(), old.lower()), key=len)
    return len(short) > 1 and (long.startswith(short) or long.endswith(f"_{short}"))


def left_out_notes(contract: Contract | None, selection: Selection) -> list[str]:
    if contract is None or contract.adopted or not selection.leaves_out_any:
        return []
    names = [each.name for each in contract.columns if not each.empty and selection.is_left_out(each.name)]
    note = f"No longer loaded, though the table's earlier rows may still have values: {listed(names)}."
    return [note] if names else []


def misspelt_rules(survey: FileColumns) -> list[str]:
    """Notes for a table's later files. A rule that resembles no column may be meant for another table."""
    ruled = [name for name, each in survey.terms.rules.columns.items() if getattr(each, "has_rules", False)]
    return [
        f'`schema.columns` has rules for "{name}", but there is no such column, so they check nothing.{hint}'
        for name in survey.selection.unknown(ruled)
        if (hint := suggest(snake_case(name), survey.known))
    ]


def unused_settings(survey: FileColumns) -> list[str]:
    """Notes for a table's first file, on the names in the settings that match none of its columns."""
    rules, used = survey.terms.rules, set(map(survey.declaration_for, survey.names.given.values()))
    used |= survey.tallies.keys() & {SHEET}
    untyped = [name for name, each in rules.columns.items() if not getattr(each, "type", each)]
    unused = {
        "`schema.columns` declares": [name for name in survey.declared if name not in used],
        "`schema.columns` has rules for": survey.selection.unknown(untyped),
        "`schema.only` names": survey.selection.unknown(rules.only or ()),
    }
    return [f"{what} {listed(names)}, which this file does not have." for what, names in unused.items() if names]

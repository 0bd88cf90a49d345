"""A contract as a document that a person can edit, and the stored rows under the edit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from forebay.buffers import empty_as_null
from forebay.errors import Misconfigured
from forebay.model import LINEAGE, Column, Contract
from forebay.naming import snake_case
from forebay.schema.bad_rows import first_bad
from forebay.schema.evolution import change, widens
from forebay.schema.grammars import Given, read, read_documents
from forebay.schema.holding import Fault, hold, limit_faults, type_faults
from forebay.schema.nested import widen
from forebay.schema.reading import EITHER
from forebay.schema.styles import Styles
from forebay.schema.tally import Tally
from forebay.schema.terms import Terms, type_named
from forebay.schema.typed import normalise
from forebay.types import table_schema, to_arrow

_CHOICES: dict[str, tuple[Any, ...]] = {
    "day_first": (True, False),
    "decimal": (".", ",", EITHER),
    "declared": (True, False),
}
_FORMATS = ("day_first", "decimal", "header", "was")
_FACTS = ("empty", "required", "max_length", "native")


@dataclass(frozen=True)
class Edit:
    contract: Contract
    renames: dict[str, str]  # Old name to new
    changes: list[str]
    rewrite: bool  # Whether the stored rows must pass through `retype`


def describe(contract: Contract) -> dict[str, Any]:
    details = {column.name: _details(column) for column in contract.columns}
    return {"columns": {name: each if len(each) > 1 else each["type"] for name, each in details.items()}}


def _details(column: Column) -> dict[str, Any]:
    formats = {key: value for key, value in column.formats.items() if (key, value) != ("decimal", ".")}
    facts = {key: value for key in ("declared", *_FACTS) if (value := getattr(column, key))}
    return {"type": column.type, **formats, **facts}


def edited(contract: Contract, document: dict[str, Any]) -> Edit:
    """Raises Misconfigured for a mistake in `document`, which is an edited `describe(contract)`."""
    if not isinstance(document, Mapping) or not isinstance(document.get("columns"), Mapping):
        raise Misconfigured("The file needs `columns`, with a type for each name, as `forebay schema show` prints it.")
    _refuse_unknown(document, ("table", "columns", "rename"), "The file")
    entries = {str(name): entry for name, entry in document["columns"].items()}
    renames = _renames(document.get("rename") or {}, contract)
    listed = _listed_as(entries, renames, contract)
    columns, told, rewrite = [], [f'Renamed column "{old}" to "{new}".' for old, new in renames.items()], bool(renames)
    for old in contract.columns:
        new = _column(replace(old, name=renames.get(old.name, old.name)), entries.pop(listed[old.name]))
        told += _differences(old, new)
        if old.name in renames:  # The files go on using the old name
            new = replace(new, formats={"was": snake_case(old.name)} | new.formats)
        columns.append(new)
        rewrite |= not widens(old, new.type)
    for name, entry in entries.items():
        columns.append(_column(Column(_new_name(name), "text", empty=True), entry, adding=True))
        told += filter(None, [change(None, columns[-1])])
    folded = [column.name.lower() for column in columns]
    if len(set(folded)) < len(folded):
        raise Misconfigured(f'Two columns would be named "{max(folded, key=folded.count)}". Give each its own name.')
    return Edit(replace(contract, columns=tuple(columns)), renames, told, rewrite)


def _refuse_unknown(mapping: Mapping[Any, Any], keys: tuple[str, ...], place: str) -> None:
    for key in mapping:
        if key not in keys:
            raise Misconfigured(f'{place} has "{key}", which is none of {", ".join(keys)}.')


def _new_name(name: str) -> str:
    if name in LINEAGE or not name or snake_case(name) != name:
        hint = f' Use "{snake_case(name)}".' if snake_case(name) else ""
        raise Misconfigured(f'"{name}" cannot name a column: names are snake_case.{hint}')
    return name


def _renames(wanted: object, contract: Contract) -> dict[str, str]:
    if not isinstance(wanted, Mapping):
        raise Misconfigured("`rename` maps each old name to its new one, as in `rename: {latitude: lat}`.")
    known = {column.name for column in contract.columns}
    for old in wanted:
        if str(old) not in known:
            raise Misconfigured(f'`rename` names "{old}", which is not a column of the table.')
    return {str(old): _new_name(str(new or "")) for old, new in wanted.items() if old != new}


def _listed_as(entries: dict[str, Any], renames: dict[str, str], contract: Contract) -> dict[str, str]:
    """The entry of each stored column. Renamed ones may be listed under their old names or their new ones."""
    names = [column.name for column in contract.columns]
    if all(name in entries for name in names) and not (set(renames.values()) - set(names)) & entries.keys():
        return {name: name for name in names}
    listed: dict[str, str] = {}
    for name in names:
        listed[name] = renames[name] if renames.get(name) in entries else name
        if listed[name] not in entries:
            raise Misconfigured(
                f'Column "{name}" is left out, and forebay drops no column. Put it back, or give it a new name '
                f"with `rename: {{{name}: new_name}}`."
            )
    if len(set(listed.values())) < len(listed):
        raise Misconfigured("`rename` gives a column the name of another. Give each its own name.")
    return listed


def _column(old: Column, entry: object, adding: bool = False) -> Column:
    place = f'Column "{old.name}"'
    details: dict[str, Any] = dict(entry) if isinstance(entry, Mapping) else {"type": entry}
    _refuse_unknown(details, ("type", *_FORMATS, "declared", *_FACTS), place)
    if details.get("type") is None:
        raise Misconfigured(f"{place} needs a type.")
    for key, choices in _CHOICES.items():
        if key in details and details[key] not in choices:
            raise Misconfigured(f"{place}: `{key}` is one of {', '.join(f'`{each}`'.lower() for each in choices)}.")
    for key in _FACTS:
        if details.get(key) and details[key] != getattr(old, key):
            raise Misconfigured(f"{place}: `{key}` describes the table, and cannot be set here.")
    kind = type_named(details["type"], old.name)
    retyped = kind != old.type
    if retyped and old.native:
        raise Misconfigured(f"{place} has the target's own type {old.native}. Change it in the target.")
    formats = {key: str(details[key]) if key not in _CHOICES else details[key] for key in _FORMATS if key in details}
    if old.formats.get("decimal") == "." and kind != "text":
        formats.setdefault("decimal", ".")
    declared = bool(details.get("declared", retyped or (adding and not details.get("empty"))))
    limit = None if retyped else details.get("max_length") or None
    empty = old.empty and not retyped and not declared
    return replace(old, type=kind, empty=empty, declared=declared, formats=formats, max_length=limit)


def _differences(old: Column, new: Column) -> list[str]:
    if retyped := change(old, new):
        return [retyped]
    before, after = _details(old), _details(new)
    return [
        f'Column "{new.name}": `{key}` is {f"now `{after[key]}`" if key in after else "no longer set"}.'
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def retype(batch: pa.RecordBatch, before: Contract, edit: Edit, terms: Terms) -> pa.RecordBatch:
    """Stored rows under the edit. Raises BadFile for the first value that would not survive."""
    stored = {edit.renames.get(column.name, column.name): batch.column(column.name) for column in before.columns}
    schema, styles = table_schema(edit.contract), Styles((), edit.contract.columns, terms)
    arrays: list[pa.Array] = []
    faults: list[Fault] = []
    for column in edit.contract.columns:
        values, found = _retyped(stored.get(column.name, pa.nulls(len(batch))), column, styles, terms)
        arrays.append(values)
        faults += (fault for fault in found if len(fault.rows))
    if faults:
        fault = min(faults, key=lambda each: each.rows[0])
        bad = first_bad((), [fault], stored, batch.column("_line"))
        bad.member = batch.column("_file")[fault.rows[0]].as_py()
        bad.remedy = "Choose a type that holds it, or set `day_first` or `decimal` on the column if it needs one."
        raise bad
    lineage = [batch.column(name) for name in schema.names[len(arrays) :]]
    return pa.RecordBatch.from_arrays(arrays + lineage, schema=schema)


def _retyped(array: pa.Array, column: Column, styles: Styles, terms: Terms) -> tuple[pa.Array, list[Fault]]:
    arrow = to_arrow(column.type)
    if array.type == arrow or array.null_count == len(array):
        return widen(array, arrow), []
    tally = Tally(column, fixed=True)
    # Stored rows are from many files, so the mark that one of them proves says nothing about the others.
    tally.style = (styles.of(tally) or EITHER) if tally.family == "number" else styles.of(tally)
    if array.type == pa.string() and column.type == "json":
        reading = read_documents(empty_as_null(array))
    else:
        reading = read(Given(normalise(array), False), tally.way, terms.options)
    values, lost = hold(reading, arrow)
    return values, [*type_faults(column, reading, lost), *limit_faults(column, values, terms.traits)]

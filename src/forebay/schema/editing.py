"""A contract as a document that a person can edit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from forebay.errors import Misconfigured
from forebay.model import LINEAGE, Column, Contract
from forebay.model.declared_columns import READING_CHECKS, clashes
from forebay.schema.evolution import change, widens
from forebay.schema.masks import mask_of, needs_masking
from forebay.schema.reading import EITHER
from forebay.schema.terms import type_named
from forebay.text.naming import snake_case

_CHOICES: dict[str, tuple[Any, ...]] = {
    "day_first": (True, False),
    "decimal": (".", ",", EITHER),
    "declared": (True, False),
    "mask": ("last4", "hash", "redact"),
    "percent": (True, False),
    "year_first": (True, False),
}
_FORMATS = ("day_first", "year_first", "decimal", "percent", "header", "was", "mask", "key_id")
_FACTS = ("empty", "required", "max_length", "native", "has_default")


@dataclass(frozen=True)
class Edit:
    contract: Contract
    renames: dict[str, str]  # Old name to new
    changes: list[str]
    rewrite: bool  # Whether the stored rows must pass through `retype`
    proposals: list[str]  # The `changes`, told as something that has not happened yet


def describe(contract: Contract) -> dict[str, Any]:
    details = {column.name: _details(column) for column in contract.columns}
    return {"columns": {name: each if len(each) > 1 else each["type"] for name, each in details.items()}}


def _details(column: Column) -> dict[str, Any]:
    formats = {key: value for key, value in column.formats.items() if (key, value) != ("decimal", ".")}
    formats.pop("erased", None)  # Only `erase` changes that.
    facts = {key: value for key in ("declared", *_FACTS) if (value := getattr(column, key))}
    return {"type": column.type, **formats, **facts}


def edited(contract: Contract, document: dict[str, Any]) -> Edit:
    """The edit that `document`, a changed `describe(contract)`, asks for. Raises Misconfigured for a mistake in it."""
    if not isinstance(document, Mapping) or not isinstance(document.get("columns"), Mapping):
        raise Misconfigured("The file needs `columns`, with a type for each name, as `forebay schema show` prints it.")
    _refuse_unknown(document, ("table", "columns", "rename"), "The file")
    entries = {str(name): entry for name, entry in document["columns"].items()}
    renames = _renames(document.get("rename") or {}, contract)
    listed = _listed_as(entries, renames, contract)
    columns, told, rewrite = [], [f'Renamed column "{old}" to "{new}".' for old, new in renames.items()], bool(renames)
    proposals = [f'Would rename column "{old}" to "{new}".' for old, new in renames.items()]
    for old in contract.columns:
        new = _column(replace(old, name=renames.get(old.name, old.name)), entries.pop(listed[old.name]))
        told += _differences(old, new)
        proposals += _proposals(old, new)
        if old.name in renames:  # The files go on using the old name
            new = replace(new, formats={"was": snake_case(old.name)} | new.formats)
        columns.append(new)
        rewrite |= not widens(old, new.type) or needs_masking(old, new)
    for name, entry in entries.items():
        columns.append(_column(Column(_new_name(name), "text", empty=True), entry, adding=True))
        told += filter(None, [change(None, columns[-1])])
        proposals.append(f'Would add column "{name}" ({columns[-1].type}).')
    folded = [column.name.lower() for column in columns]
    if len(set(folded)) < len(folded):
        raise Misconfigured(f'Two columns would be named "{max(folded, key=folded.count)}". Give each its own name.')
    return Edit(replace(contract, columns=tuple(columns)), renames, told, rewrite, proposals)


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
    _refuse_unknown(details, ("type", *_FORMATS, *READING_CHECKS, "declared", *_FACTS), place)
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
    if "mask" in formats and kind != "text":
        raise Misconfigured(f"{place}: masked values are text, so `mask` needs `type: text`.")
    if formats.get("mask") != "hash":
        formats.pop("key_id", None)
    formats |= _reading_keys(details, kind, old, place)
    formats |= {"erased": old.formats["erased"]} if "erased" in old.formats else {}
    if old.formats.get("decimal") == "." and kind != "text":
        formats.setdefault("decimal", ".")
    declared = bool(details.get("declared", retyped or (adding and not details.get("empty"))))
    limit = None if retyped else details.get("max_length") or None
    empty = old.empty and not retyped and not declared
    return replace(old, type=kind, empty=empty, declared=declared, formats=formats, max_length=limit)


def _reading_keys(details: dict[str, Any], kind: str, old: Column, place: str) -> dict[str, Any]:
    """The keys that a declared column may have in the settings too."""
    keys: dict[str, Any] = {}
    for key, check in READING_CHECKS.items():
        try:
            keys |= {} if details.get(key) is None else {key: check(details[key])}
        except ValueError as error:
            stop = "" if str(error).endswith((".", "?")) else "."
            raise Misconfigured(f"{place}, `{key}`: {error}{stop}") from None
    for key, clash in clashes({"type": kind, **keys}):
        if keys[key] != old.formats.get(key):
            raise Misconfigured(f"{place}: {clash}.")
        if kind != old.type:  # It was only left over from the old type.
            del keys[key]
    return keys


def _differences(old: Column, new: Column) -> list[str]:
    if needs_masking(old, new):
        return [f'Masked the stored values of column "{new.name}" with `{mask_of(new)}`.']
    if retyped := change(old, new):
        return [retyped]
    before, after = _details(old), _details(new)
    return [
        f'Column "{new.name}": `{key}` is {f"now `{after[key]}`" if key in after else "no longer set"}.'
        for key in before | after
        if before.get(key) != after.get(key)
    ]


def _proposals(old: Column, new: Column) -> list[str]:
    column = f'column "{new.name}"'
    if needs_masking(old, new):
        return [f"Would mask the stored values of {column} with `{mask_of(new)}`, which cannot be undone."]
    if change(old, new):
        return [f"Would change {column} from {'empty' if old.empty else old.type} to {new.type}."]
    before, after = _details(old), _details(new)
    return [
        f"Would set `{key}` of {column} to `{after[key]}`." if key in after else f"Would unset `{key}` of {column}."
        for key in before | after
        if before.get(key) != after.get(key)
    ]

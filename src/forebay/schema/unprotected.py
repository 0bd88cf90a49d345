"""Refuses a file in which a protected column may have escaped the settings.

That happens when the column has a new name, when a setting is misspelt, when a row was taken for the header, and when
a nested value repeats the column as a field.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Mapping

from forebay.errors import BadFile
from forebay.model import Column
from forebay.model.options import SchemaRules
from forebay.model.types import SHEET
from forebay.schema.names import run_together
from forebay.schema.personal import is_no_name
from forebay.schema.selection import Selection
from forebay.text.config_errors import suggest
from forebay.text.naming import snake_case

_CHECK_HEADER = "Check the spelling of the settings, and that the file has its header."
_ALLOW = "If the file does not have it, allow the other columns by declaring them in `schema.columns`."
_FIELD = re.compile(r'"((?:[^"\\]|\\.)*)":')  # A field's name in a nested type


def refuse_unprotected(
    loaded: Mapping[str, Column], known: Collection[str], selection: Selection, rules: SchemaRules
) -> None:
    """Raise BadFile if a protected column may be about to load unprotected.

    `loaded` are the file's columns that the table is to get, and `known` are those that it has.
    """
    if rules.only and not loaded.keys() - {SHEET}:
        raise BadFile("It has none of the columns in `schema.only`.", remedy=_CHECK_HEADER)
    named = {SHEET, *map(selection.find, (*rules.columns, *rules.mask, *(rules.only or ())))}
    unnamed = {name: column for name, column in loaded.items() if name not in named}
    new = [name for name in unnamed if name not in known]
    for setting, names in (("schema.mask", rules.mask), ("schema.drop", rules.drop)):
        for written in names:
            found = selection.find(written)
            if found == SHEET:
                continue
            if selection.heading(found) is not None:
                _refuse_as_field(written, setting, unnamed)
                continue
            lacks = f'It lacks the column "{written}", which `{setting}` names'
            if holder := _holder_of(written, unnamed):
                raise BadFile(
                    f'{lacks}. That may be a field inside "{holder}", and only whole columns can be protected.',
                    remedy=f'Protect "{holder}" itself, or move the field to a column with a transform.',
                )
            if new:
                raise BadFile(
                    f"{lacks}, and it has columns that the table lacks. One of those may be the same column under "
                    "another name.",
                    remedy=f"{_CHECK_HEADER} If the column has a new name, add that to `schema.rename`. {_ALLOW}",
                )
            # No table has a dropped column, so its absence alone shows no mistake.
            if not found and unnamed and (written in rules.mask or _resembles_one(written, unnamed)):
                hint = suggest(snake_case(written), unnamed)
                raise BadFile(f"{lacks}, and so does the table.{hint}", remedy=f"{_CHECK_HEADER} {_ALLOW}")
    if any(is_no_name(selection.heading(name) or "") for name in new):
        raise BadFile(
            "The name of a new column holds an e-mail address or a long number, so a row may have been taken for the "
            "header.",
            remedy=f"{_CHECK_HEADER} If the name is right, declare the column in `schema.columns`.",
        )


def _refuse_as_field(written: str, setting: str, columns: Mapping[str, Column]) -> None:
    """An order often has its `email` once more inside `customer`. But a product's `name` is not the buyer's."""
    if holder := next((each.name for each in columns.values() if _has_field(each, written)), None):
        raise BadFile(
            f'The column "{written}", which `{setting}` names, is also a field inside "{holder}", and only whole '
            "columns can be protected.",
            remedy=f'Name "{holder}" too, or take the field out with a transform. If the field holds something else, '
            "allow it by declaring its column in `schema.columns`.",
        )


def _has_field(column: Column, written: str) -> bool:
    return run_together(written) in map(run_together, _FIELD.findall(column.type))


def _holder_of(written: str, columns: Mapping[str, Column]) -> str | None:
    """The nested column that has a field of this name, or with which a name such as `customer.email` starts."""
    start = snake_case(written.partition(".")[0])
    nested = (each for each in columns.values() if each.type == "json" or "<" in each.type)
    return next((each.name for each in nested if each.name == start or _has_field(each, written)), None)


def _resembles_one(written: str, names: Collection[str]) -> bool:
    return bool(difflib.get_close_matches(snake_case(written), names, 1, 0.75))

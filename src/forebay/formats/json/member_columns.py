"""Which members of an envelope are loaded, and under which names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from forebay.errors import Misconfigured
from forebay.formats.json.beside import LONGEST_REPEATED, Beside
from forebay.formats.json.outline import Path
from forebay.formats.json.replies import shown
from forebay.formats.parser import Document
from forebay.text.naming import snake_case

_SHOWN = 20


class MemberColumns:
    """Names the column of each member. The contract keeps the names, so that no column ever changes its meaning.

    A member has its own key for a name. If the records have that key too, or the table uses it for something else, the
    name says where the member lies: `result_id`, or at the top level `envelope_id`.
    """

    def __init__(self, document: Document, records: str) -> None:
        usual, options = document.usual.get("options", {}), document.options.options
        if options.get("envelope", "keep") not in ("keep", "drop"):
            raise Misconfigured("format.options.envelope must be `keep` or `drop`.")
        self.names: dict[str, str] = dict(usual.get("members", {}))  # By the member's path
        self.record_keys: set[str] = set()  # In snake case, as far as they are known
        self.notes: dict[str, str] = {}
        self._records, self._table, self.dropped = records, document.columns, options.get("envelope") == "drop"
        # A table that can take no new column, and was made without those of an envelope, keeps its shape.
        self._closed = document.strict and not usual.get("enveloped")
        self._adopted = not document.usual
        self._paths: dict[str, Path] = {}

    def wanted(self, members: Mapping[Path, Any]) -> dict[str, Any]:
        """Those that are to be loaded, each under its path as one string."""
        kept, left_out = {}, []
        for path, value in members.items():
            key = ".".join(part.replace(".", "\\.") for part in path)
            self._paths[key] = path
            if self.dropped or (self._closed and not self._has_column(key)):
                left_out.append((key, value))
            else:
                kept[key] = value
        if left_out and "left out" not in self.notes:
            why = "as format.options.envelope says" if self.dropped else "as the table takes no new columns"
            self.notes["left out"] = f"Left out, {why}: {_shown(left_out)}."
        return kept

    def report_without_rows(self, members: Mapping[str, Any]) -> None:
        if members and "empty" not in self.notes:
            self.notes["empty"] = (
                f"An envelope has no records, so these values are not loaded: {_shown(members.items())}."
            )

    def for_members(self, beside: Beside) -> list[str]:
        for key in beside.keys:
            if key not in self.names:
                self.names[key] = self._choose(key)
            if self.names[key] != self._paths[key][-1]:
                self.notes[f"name {key}"] = f'"{key}" is loaded as "{self.names[key]}", because its name is taken.'
        for key in beside.long_keys:
            self.notes[f"long {key}"] = (
                f'"{key}" is longer than {LONGEST_REPEATED:,} bytes, so only the first row of its envelope has it.'
            )
        return [self.names[key] for key in beside.keys]

    def for_records(self, keys: Iterable[str]) -> list[str]:
        """The column name for each key of the records. One whose name a member has taken is named like `data_id`."""
        taken, names = set(map(snake_case, self.names.values())), []
        for key in keys:
            name = key
            while snake_case(name) in taken:
                name = f"{snake_case(self._records.rpartition('.')[2]) or 'record'}_{name}"
                self.notes[f"key {key}"] = (
                    f'The records\' "{key}" is loaded as "{name}", as the envelope has that key too.'
                )
            self.record_keys.add(snake_case(name))
            names.append(name)
        return names

    def _choices(self, key: str) -> list[str]:
        path = self._paths[key]
        return [path[-1], *(["_".join(path)] if len(path) > 1 else []), "_".join(("envelope", *path))]

    def _has_column(self, key: str) -> bool:
        free = self._table - self.record_keys - set(map(snake_case, self.names.values()))
        return key in self.names or any(snake_case(name) in free for name in self._choices(key))

    def _choose(self, key: str) -> str:
        choices, taken = self._choices(key), self.record_keys | set(map(snake_case, self.names.values()))
        if self._closed or self._adopted:  # Someone has made a column for it, if one has its name.
            choices = [name for name in choices[::-1] if snake_case(name) in self._table] + choices
        else:
            taken |= self._table
        while all(snake_case(name) in taken for name in choices):
            choices.append(f"envelope_{choices[-1]}")
        return next(name for name in choices if snake_case(name) not in taken)


def _shown(members: Iterable[tuple[str, Any]]) -> str:
    members = list(members)
    more = f" and {len(members) - _SHOWN:,} more" if len(members) > _SHOWN else ""
    return ", ".join(shown(key, value) for key, value in members[:_SHOWN]) + more

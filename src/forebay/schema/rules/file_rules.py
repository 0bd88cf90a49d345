"""Holds the typed rows of one file to all of a pipeline's rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector, present
from forebay.errors import BadFile, BadSetting
from forebay.model.options import DeclaredColumn
from forebay.model.types import to_arrow
from forebay.schema.casting import BadValues, quoted
from forebay.schema.rendering import to_text
from forebay.schema.rules.checks import Check, WrongTypes
from forebay.schema.rules.deletions import deleting_rows, sparing
from forebay.schema.rules.misplaced import misplaced
from forebay.schema.rules.repeats import ELSEWHERE, Keys
from forebay.schema.rules.scope import FileScope
from forebay.schema.rules.values import is_blank, missing_value, value_faults
from forebay.schema.survey import Converted, FileColumns
from forebay.text.config_errors import suggest
from forebay.text.naming import snake_case


class TypedRows(NamedTuple):
    columns: Converted
    lines: pa.Array
    untyped: dict[str, Vector]  # By column, the rows whose cell is already at fault. No rule is applied to those
    deleting: Vector  # Whether each row deletes its key, and so has to keep only the rules of the key

    def skipped(self, names: Sequence[str]) -> Vector:
        rows = np.zeros(len(self.lines), bool)
        for name in self.untyped.keys() & set(names):
            rows |= self.untyped[name]
        return rows


class FileRules:
    """Call `faults` for each batch, `start` before each further reading of the file, and `finish` after the last."""

    def __init__(self, survey: FileColumns, scope: FileScope, counts: Sequence[int] = ()) -> None:
        """With `counts`, the one batch holds several files, and each has so many rows."""
        self._survey, self._scope, self._key = survey, scope, survey.terms.key
        rules = survey.terms.rules
        self._columns = {name: each for name, each in rules.columns.items() if isinstance(each, DeclaredColumn)}
        self._checks = [Check(name, sql) for name, sql in rules.checks.items()]
        self._unique: list[tuple[str, ...]] = [(name,) for name, rule in self._columns.items() if rule.unique]
        if self._key.unique and self._key.columns and self._key.columns not in self._unique:
            self._unique.append(self._key.columns)
        self._files = [pa.array(np.repeat(np.arange(len(counts)), counts))] if counts and self._unique else []
        self._keys = {names: Keys(scope.folder) for names in self._unique}
        self._repeats: dict[tuple[str, ...], Vector] = {}
        self._rows = 0
        self._lacked: set[str] = set()  # The columns whose rules were passed over, as the file had not had them so far
        self._wrong_types: BadFile | None = None

    def start(self, same_values: bool) -> None:
        """With `same_values`, this reading will give the values that the last one gave, so its repeats are known."""
        self._rows, self._lacked, self._wrong_types = 0, set(), None
        if not (same_values and self._repeats):
            self.close()
            self._keys, self._repeats = {names: Keys(self._scope.folder) for names in self._unique}, {}

    def finds_late_faults(self) -> bool:
        """Whether the rows so far have faults that later rows have shown, so that they have to be read again."""
        return self._finds_repeats() or not self._lacked.isdisjoint(self._survey.tallies)

    def _finds_repeats(self) -> bool:
        if self._repeats:
            return False
        found = {names: keys.repeats(self._scope.keys[names]) for names, keys in self._keys.items()}
        self._repeats = {names: firsts for names, firsts in found.items() if firsts is not None}
        return bool(self._repeats)

    def finish(self) -> None:
        """Raises for a check that could not be applied. A later batch might have brought a column or changed a type."""
        rules = self._survey.terms.rules
        vouched = {snake_case(name) for name in (*rules.columns, *rules.mask, *rules.drop, *(rules.only or ()))}
        for check in self._checks if self._survey.tallies else ():
            for name in self._survey.selection.unknown(check.names):
                if snake_case(name) not in vouched:  # Otherwise it is no typing mistake, and this file just lacks it.
                    raise self._no_such_column(check, name)
        if self._wrong_types:
            raise self._wrong_types
        for names in list(self._keys):
            self._scope.keys[names].append(self._keys.pop(names))

    def close(self) -> None:
        for keys in self._keys.values():
            keys.close()

    def faults(self, typed: Converted, lines: pa.Array) -> list[BadValues]:
        """The faults that `typed` has, and then each rule that the rows break."""
        if not len(lines):
            return []
        deleting = deleting_rows(typed, self._survey, len(lines))
        found = [fault for fault in typed.faults if fault.kind != "required" and len(fault.rows)]
        for fault in (fault for fault in typed.faults if fault.kind == "required"):
            found += sparing([fault], deleting | self._keeping(fault.column or "", typed))
        untyped: dict[str, Vector] = {}
        for fault in found:
            untyped.setdefault(fault.column or "", np.zeros(len(lines), bool))[fault.rows] = True
        rows = TypedRows(typed, lines, untyped, deleting)
        found += self._missing(rows)
        found += sparing([*self._of_columns(rows), *self._repeated(rows), *self._of_checks(rows)], deleting)
        if self._survey.terms.rules.protects_values:
            found += misplaced(typed, self._survey)
        self._rows += len(lines)
        return [fault for fault in found if len(fault.rows)]

    def _name(self, written: str) -> str:
        return self._survey.selection.find(written) or snake_case(written)

    def _missing(self, rows: TypedRows) -> Iterator[BadValues]:
        why = dict.fromkeys(map(self._name, self._key.not_null), ", because it orders the rows")
        why |= dict.fromkeys(map(self._name, self._key.columns), ", because it is the row's key")
        required = dict.fromkeys((self._name(name) for name, rule in self._columns.items() if rule.required), "")
        for name, reason in (required | why).items():
            held = ~rows.skipped([name])
            if name not in why:
                held &= ~(rows.deleting | self._keeping(name, rows.columns))
            if (values := rows.columns.values.get(name)) is not None:
                missing = is_blank(values) if name in required else ~present(values)
                yield missing_value(name, np.flatnonzero(missing & held), reason)
            elif name in why or rows.columns.absent or not self._may_lack(name):
                yield missing_value(name, np.flatnonzero(held), ", and the row has no such column")

    def _keeping(self, name: str, typed: Converted) -> Vector | bool:
        """In a merge, the records that lack the member, and so leave the table's column as it was."""
        return bool(typed.absent) and name in self._survey.known and typed.absent.get(name, name not in typed.values)

    def _may_lack(self, name: str) -> bool:
        """In a merge, a column of the table that the whole file lacks keeps its values."""
        if may_lack := self._key.merges and name in self._survey.known and name not in self._survey.tallies:
            self._lacked.add(name)
        return may_lack

    def _of_columns(self, rows: TypedRows) -> Iterator[BadValues]:
        for written, rule in self._columns.items():
            if rule.has_rules and (name := self._name(written)) in rows.columns.values:
                for fault in value_faults(name, rule, rows.columns.given[name], rows.columns.values[name]):
                    yield fault._replace(rows=fault.rows[~rows.skipped([name])[fault.rows]])

    def _repeated(self, rows: TypedRows) -> Iterator[BadValues]:
        for written, keys in self._keys.items():
            names = tuple(map(self._name, written))
            if not self._repeats:
                parts = [self._key_part(name, rows) for name in names]
                counted = np.logical_and.reduce([~rows.skipped(names), ~rows.deleting, *map(present, parts)])
                keys.add([*parts, *self._files], rows.lines, counted)
            elif written in self._repeats:
                firsts = np.array(self._repeats[written][self._rows : self._rows + len(rows.lines)])
                yield _repeat_fault(names, firsts)

    def _key_part(self, name: str, rows: TypedRows) -> pa.Array:
        """A column that the contract does not type may get another type in the next sheet, so its text is compared."""
        values = rows.columns.texts.get(name, rows.columns.values.get(name))
        if values is None:
            return pa.nulls(len(rows.lines))
        return to_text(values) if pa.types.is_nested(values.type) or isinstance(values.type, pa.JsonType) else values

    def _of_checks(self, rows: TypedRows) -> Iterator[BadValues]:
        for check in self._checks:
            names = tuple(map(self._name, check.names))
            if any(map(self._may_lack, names)):
                continue
            values = {written: self._typed(name, rows) for written, name in zip(check.names, names, strict=True)}
            try:
                yield from check.faults(values, names, rows.skipped(names))
            except WrongTypes as error:
                self._wrong_types = self._wrong_types or self._cannot_apply(check, names, error)

    def _typed(self, name: str, rows: TypedRows) -> pa.Array:
        """A column without values has the table's type, or else none. Its stand-in, text, would not compare."""
        values, known = rows.columns.values.get(name), self._survey.known.get(name)
        if values is not None and (values.null_count < len(values) or values.type != pa.string()):
            return values
        is_typed = known and known.type != "text"
        return pa.nulls(len(rows.lines), to_arrow(known.type) if known and is_typed else pa.null())

    def _cannot_apply(self, check: Check, names: Sequence[str], error: WrongTypes) -> BadFile:
        tallies = [self._survey.tallies[name] for name in names if name in self._survey.tallies]
        types = ", and ".join(f'"{tally.before.name}" is {tally.type}' for tally in tallies)
        strays = [f'In "{tally.before.name}", {tally.stray}' for tally in tallies if tally.stray]
        return BadFile(
            f'The check "{check.name}" cannot be applied where {types}: {error}.',
            remedy=" ".join(strays) or "Declare the columns' types in `schema.columns`, or cast them in the check.",
        )

    def _no_such_column(self, check: Check, name: str) -> BadSetting:
        hint = suggest(snake_case(name), [*self._survey.known, *self._survey.names.given.values()])
        hint = hint or " If only some files have it, declare it in `schema.columns`."
        return BadSetting(f'{check.place}: Neither the file nor its table has a column "{name}".{hint}')


def _repeat_fault(names: tuple[str, ...], firsts: Vector) -> BadValues:
    rows = np.flatnonzero(firsts)

    def where(row: int) -> str:
        line = firsts[row]
        return " It is first in an earlier sheet." if line == ELSEWHERE else f" It is first on line {line}."

    if len(names) == 1:
        fault = BadValues(names[0], rows, lambda value: f"{quoted(value)} is repeated, and must be unique.")
        return fault._replace(kind="unique", expected="a value that no other row has", detail=where)
    listed = ", ".join(names)
    fault = BadValues(None, rows, lambda _: f"The key ({listed}) is repeated, and must be unique.", involved=names)
    return fault._replace(kind="unique", expected=f"a combination of {listed} that no other row has", detail=where)

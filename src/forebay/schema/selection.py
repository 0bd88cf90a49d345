"""Finds the columns that the settings name, and says which of a file's columns are left out or masked."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from forebay.model.options import DeclaredColumn, Mask
from forebay.model.types import SHEET
from forebay.schema.names import Names, has_symbol, run_together
from forebay.schema.rules.sql import columns_read_by
from forebay.schema.terms import Terms
from forebay.text.naming import snake_case

_STRONGEST_FIRST: tuple[Mask, ...] = ("redact", "hash", "last4")


class Selection:
    """Matches the names in the settings to a file's columns.

    A setting names a column as the table does, or as the file does, in any letter case or spelling.
    """

    def __init__(self, names: Names, known: Collection[str], terms: Terms) -> None:
        """`known` are the table's columns. `names` learns of the file's as it is read."""
        self._names, self._known, self._rules, self._key = names, known, terms.rules, terms.key
        self._found: dict[str, str | None] = {}
        self._headings: dict[str, str] = {}  # The file's spelling of each of its columns
        self._is_xml = terms.dialect.get("type") == "xml"
        self.has_sheet = False
        self.leaves_out_any = bool(terms.rules.only or terms.rules.drop)

    def find(self, written: str) -> str | None:
        """The one column of the file or the table that a rule means."""
        if written == SHEET:
            return SHEET if self.has_sheet or SHEET in self._known else None
        self._catch_up()
        if written not in self._found:
            self._found[written] = self._find(written)
        return self._found[written]

    def _catch_up(self) -> None:
        if len(self._headings) != len(self._names.given):
            self._headings, self._found = {name: text for (text, _), name in self._names.given.items()}, {}

    def _find(self, written: str) -> str | None:
        columns = [*self._headings, *self._known]
        renamed = self._names.renames.get(snake_case(written))
        if written in columns:
            return written
        if not self._is_given_away(written):
            for name, heading in self._headings.items():
                if heading == written:
                    return name
        for spelling in (snake_case, run_together):
            by_name = {spelling(name): name for name in reversed(columns)}
            by_heading = {spelling(heading): name for name, heading in reversed(self._headings.items())}
            key = spelling(written)
            if found := by_name.get(key) or by_heading.get(key) or by_name.get(spelling(renamed or "")):
                return found
        return None

    def _is_given_away(self, written: str) -> bool:
        """A name that a rename gives to a column means that column, and not the file's own of that name."""
        return snake_case(written) in map(snake_case, self._rules.rename.values())

    def _covers(self, written: str, name: str) -> bool:
        """Protection also takes in each further column with that heading, such as a second `email`."""
        if self.find(written) == name:
            return True
        # A file may have the column under both its old name and the one that `schema.rename` gives it.
        renamed = None if self._is_given_away(written) else self._names.renames.get(snake_case(written))
        if renamed and run_together(renamed) == run_together(name):
            return True
        heading = self._headings.get(name)
        if heading is None or has_symbol(written):
            return False
        meant = self._headings.get(self.find(written) or "", written)
        return run_together(meant) in (run_together(heading), run_together(self._repeated_by(heading)))

    def _repeated_by(self, heading: str) -> str:
        """In XML, `email_all` has every `email` of a record, once that has come to repeat."""
        return re.sub(r"_all(?:_[0-9]+)?$", "", heading) if self._is_xml else heading

    def is_left_out(self, name: str) -> bool:
        if self._rules.only:
            wanted = set(map(self.find, self._rules.only))
            repeated = self.find(self._repeated_by(self._headings.get(name, name))) if self._is_xml else name
            return name != SHEET and name not in wanted and (repeated or name) not in wanted
        return any(self._covers(written, name) for written in self._rules.drop)

    def mask(self, name: str) -> Mask | None:
        masks = [mask for written, mask in self._rules.mask.items() if self._covers(written, name)]
        return min(masks, key=_STRONGEST_FIRST.index) if masks else None

    def rule(self, name: str) -> DeclaredColumn | None:
        return next((rule for written, rule in self._column_rules.items() if self.find(written) == name), None)

    def is_checked(self, name: str) -> bool:
        """Whether one of `schema.checks` reads the column."""
        return any(self.find(each) == name for sql in self._rules.checks.values() for each in columns_read_by(sql))

    def is_in_key(self, name: str) -> bool:
        return name in map(self.find, (*self._key.columns, *self._key.not_null))

    def unknown(self, names: Iterable[str]) -> list[str]:
        """Those of these names from the settings that neither the file nor the table has."""
        return [written for written in names if not self.find(written)]

    @cached_property
    def _column_rules(self) -> dict[str, DeclaredColumn]:
        entries = self._rules.columns.items()
        return {name: each for name, each in entries if isinstance(each, DeclaredColumn) and each.has_rules}

    def heading(self, name: str | None) -> str | None:
        """How the file spells a column, or None if it lacks that."""
        self._catch_up()
        return self._headings.get(name or "")

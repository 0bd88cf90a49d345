"""Writes names and values as SQL that dbt passes on unchanged."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from forebay.model import Column
from forebay.targets.sql.dialect import Dialect

_JINJA = re.compile(r"\{[{%#]|[}%#]\}")
_INSIDE_JINJA_MARK = re.compile(r"(?<=\{)(?=[{%#])|(?<=[}%#])(?=\})")


def has_jinja(text: str) -> bool:
    """Whether dbt would run the text as a template."""
    return bool(_JINJA.search(text))


@dataclass(frozen=True)
class Spelling:
    system: str  # As in `TableLocation`. "" for a lake, whose engine is unknown
    dialect: Dialect

    def name(self, column: str) -> str:
        """The column's name, quoted. For a lake it is not quoted, because engines differ in their quotes."""
        return self.dialect.name(column) if self.system else column

    def stored_name(self, column: str) -> str:
        """As the catalog spells it, which in Snowflake is in upper case."""
        return self.dialect.name(column)[1:-1]

    def can_name(self, column: str) -> bool:
        """Whether dbt can name this column. It puts quotes around a name, but escapes nothing inside."""
        return not has_jinja(column) and self.stored_name(column).lower() == column.lower()

    def type(self, column: Column) -> str:
        return (column.native or self.dialect.type(column.type)) if self.system else column.type

    def text(self, value: str) -> str:
        """A string literal, cut wherever it would look like a template."""
        parts = [self.dialect.literal(part) for part in _INSIDE_JINJA_MARK.split(value)]
        return parts[0] if len(parts) == 1 else f"concat({', '.join(parts)})"

    def combination(self, columns: Sequence[Column]) -> str:
        """One value that is equal in two rows only if all these columns are. Text has its length before it."""
        if len(columns) == 1:
            return self.name(columns[0].name)
        parts = []
        for column in columns:
            name = self.name(column.name)
            parts.append(f"length({name}), ':', {name}" if column.type == "text" else name)
        return "concat(" + ", '|', ".join(parts) + ")"

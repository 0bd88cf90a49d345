"""Everything besides the contract that decides how a file is read."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from forebay.errors import Misconfigured
from forebay.model import Contract, Traits
from forebay.model.options import FormatOptions, RowKey, SchemaRules
from forebay.model.types import from_arrow, to_arrow


@dataclass(frozen=True)
class Terms:
    rules: SchemaRules
    options: FormatOptions
    traits: Traits
    max_bad_rows: int | str = 0  # The parser's default, for when the rules name none
    dialect: Mapping[str, Any] = field(default_factory=dict)  # The parser's, whose delimiter is evidence on numbers
    name_date: str = ""  # The date in the file's name, in ISO form, which is evidence on the order of dates
    key: RowKey = field(default_factory=RowKey)
    erased: Mapping[str, Any] = field(default_factory=dict)  # The ledger's copy of the table's erased values
    text_around: Collection[str] = ()  # The parser's, which is evidence on dates, decimal marks and dashes

    @property
    def strict(self) -> bool:
        return self.rules.mode == "strict"

    def protects(self, contract: Contract | None) -> bool:
        """Whether the table is someone else's, and the settings do not allow files to change it."""
        return bool(contract and contract.adopted and self.rules.mode != "evolve")

    @property
    def decimal_mark(self) -> str | None:
        """The mark that the settings name, or imply by giving the other one to thousands."""
        return self.options.decimal or {",": ".", ".": ","}.get(self.options.thousands or "")


def type_named(name: object, column: str) -> str:
    """The one spelling of a type that a person wrote for `column`."""
    try:
        return from_arrow(to_arrow(str(name)))
    except ValueError:
        raise Misconfigured(
            f'Column "{column}": "{name}" is not a type. Use text, bigint, decimal(p,s) with p up to 38, double, '
            "boolean, date, timestamp or timestamptz."
        ) from None

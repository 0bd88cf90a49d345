"""What a person has said about a column, in the settings or in its contract."""

from __future__ import annotations

import re
from dataclasses import replace

from forebay.model import Column, Traits
from forebay.model.options import DeclaredColumn
from forebay.schema.names import table_name
from forebay.schema.reading import Declaration
from forebay.schema.terms import Terms, type_named
from forebay.text.naming import snake_case

# The keys of a declared column that say how to read its cells. The contract keeps them among the column's formats.
READING_KEYS = ("format", "century", "language", "timezone", "implied_decimals")
_DATE_NAME = re.compile(
    r"(?:^|_)(?:date|day|dt|dato|tarihi?|tanggal|pvm|\w*(?:datum|päivä)|buchungstag|дата|date_?time|time_?stamp)$"
    r"|(?:^|_)(?:yyyymmdd|jjjjmmtt|aaaammjj)(?:_?hhmm(?:ss)?)?$|^(?:trade|trans|post|value|start|end|due|birth)date$"
    r"|(?:^|_)dt_(?!(?:id|key)$)"
    r"|^(?:fecha|datum_|дата_)|^date_(?:of|de)_|(?:日期|日付|日|日時|时间|時間|일자|일시|일|날짜)$"
)


def key_of(name: str, traits: Traits) -> str:
    return table_name(snake_case(name), traits)


def declared_columns(terms: Terms) -> dict[str, DeclaredColumn]:
    """The entries of `schema.columns` that give a type, by `key_of` each name, with the one spelling of each type."""
    declared = {}
    for name, entry in terms.rules.columns.items():
        column = entry if isinstance(entry, DeclaredColumn) else DeclaredColumn(entry)
        if column.type is not None:
            declared[key_of(name, terms.traits)] = replace(column, type=type_named(column.type, name))
    return declared


def with_settings(column: Column, declared: DeclaredColumn) -> Column:
    """The column with the formats from its settings. A format that has been removed from the settings is dropped."""
    formats = {key: value for key, value in column.formats.items() if key not in READING_KEYS}
    formats |= {key: value for key in (*READING_KEYS, "currency") if (value := getattr(declared, key)) is not None}
    return column if formats == column.formats else replace(column, formats=formats)


def declaration_of(column: Column, stated: bool, in_xml: bool = False) -> Declaration:
    settings = {key: column.formats.get(key) for key in READING_KEYS}
    return Declaration(stated, **settings, named_date=_DATE_NAME.search(column.name) is not None, in_xml=in_xml)

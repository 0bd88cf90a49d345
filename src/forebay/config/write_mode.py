"""The `write` section of a pipeline: appending, merging by key, or snapshots."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from forebay.config.section import Section
from forebay.model.options import RowKey, SchemaRules
from forebay.text.naming import snake_case
from forebay.text.units import Lifetime

_MODES_OF = {
    "key": ("merge", "snapshot"),
    "order_by": ("merge",),
    "delete_when": ("merge",),
    "per": ("snapshot",),
    "history": ("merge", "snapshot"),
}
_SPELLINGS = {"true": ["true", "t", "yes", "y", "1"], "false": ["false", "f", "no", "n", "0"]}


def _texts(value: Any) -> Any:
    """One value or a list of them, each as it was written."""
    values = value if isinstance(value, list | tuple) else [value]
    if any(each is None or isinstance(each, list | dict) for each in values):
        raise ValueError("This should be a value, or a list of values")
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in values]


OneOrMore = Annotated[list[str], BeforeValidator(_texts, str | int | bool | list[str | int | bool])]


class Write(Section):
    """How a file's rows change its table."""

    mode: Literal["append", "merge", "snapshot"] = Field(
        default="append",
        description="`merge` keeps the last row of each key, and `snapshot` the latest file. A `key` implies `merge`.",
    )
    key: OneOrMore = Field(default=[], description="The columns that identify a row.")
    order_by: OneOrMore = Field(default=[], description="`merge`: the columns that say which row of a key is the last.")
    delete_when: dict[str, OneOrMore] = Field(
        default={},
        description="`merge`: a row with these values deletes its key, as in `{op: D}`. A list means any of them.",
    )
    per: OneOrMore = Field(default=[], description="`snapshot`: keep the latest file for each value of these columns.")
    history: bool = Field(default=False, description="Keep every version of each row in `<table>_history`.")
    max_shrink: str = Field(default="50%", description="Hold a snapshot that would remove a larger share of the rows.")
    keep_versions: Lifetime | None = Field(
        default=None,
        description="How long files can be undone. Older ones are folded together. May be `forever`. Default: 90 days, "
        "and for at least that long after a file was loaded.",
    )

    @property
    def is_keyed(self) -> bool:
        return self.mode != "append"

    @property
    def row_key(self) -> RowKey:
        is_unique = self.mode == "snapshot" and bool(self.key)
        columns = tuple(dict.fromkeys([*self.per, *self.key]))
        marks = tuple((name, tuple(values)) for name, values in self.delete_when.items())
        return RowKey(columns, is_unique, tuple(self.order_by), self.mode == "merge", marks)

    @model_validator(mode="before")
    @classmethod
    def _key_means_merge(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"mode": value}
        return {"mode": "merge", **value} if isinstance(value, dict) and value.get("key") else value

    @field_validator("key", "order_by", "per")
    @classmethod
    def _columns(cls, names: list[str]) -> list[str]:
        spelt = [snake_case(name) for name in names]
        if "" in spelt or len(set(spelt)) < len(spelt):
            raise ValueError("This should be a list of different column names, as in [region, id]")
        return names

    @field_validator("delete_when")
    @classmethod
    def _has_values(cls, condition: dict[str, list[str]]) -> dict[str, list[str]]:
        if not all(condition.values()):
            raise ValueError("Each column needs a value, as in {op: D}")
        return {
            name: [each for value in values for each in _SPELLINGS.get(value, [value])]
            for name, values in condition.items()
        }

    @field_validator("max_shrink")
    @classmethod
    def _share(cls, share: str) -> str:
        if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?%", share)) or float(found[1]) > 100:
            raise ValueError("This should be a share such as 50%. With 100%, no snapshot is held")
        return share

    @model_validator(mode="after")
    def _suits_its_mode(self) -> Self:
        for name, modes in _MODES_OF.items():
            if getattr(self, name) and self.mode not in modes:
                raise ValueError(f"`{name}` needs `mode: {'` or `mode: '.join(modes)}`")
        if not self.key and (self.mode == "merge" or self.history):
            raise ValueError(f"`{'history' if self.history else 'merge'}` needs a `key`, as in `key: [id]`")
        return self

    def check_columns_are_loaded(self, rules: SchemaRules) -> None:
        """Raises ValueError if `schema` leaves out or hides a column that the table is kept by."""
        renamed = {snake_case(old): snake_case(new) for old, new in rules.rename.items()}

        def spelt(name: str) -> str:
            return renamed.get(snake_case(name), snake_case(name))

        masks = {spelt(name): mask for name, mask in rules.mask.items()}
        for name in (*self.key, *self.per, *self.order_by, *self.delete_when):
            column = spelt(name)
            if column in map(spelt, rules.drop) or (rules.only and column not in map(spelt, rules.only)):
                raise ValueError(f'"{name}" is needed here, but `schema.only` or `schema.drop` leaves it out')
            is_compared_by_value = name in (*self.order_by, *self.delete_when)
            if column in masks and (masks[column] != "hash" or is_compared_by_value):
                raise ValueError(f'"{name}" is needed here, but its mask hides it. Only a key can be masked, by `hash`')

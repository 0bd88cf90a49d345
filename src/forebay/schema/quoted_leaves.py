"""Types the strings inside JSON objects and arrays, where they are ISO dates or plain numbers."""

from __future__ import annotations

import re
from functools import lru_cache

import pyarrow as pa

from forebay.arrays.buffers import empty_as_null, shapes_of
from forebay.model.types import to_arrow
from forebay.schema.dates import read_iso_dates
from forebay.schema.digits import decimal_for, measure
from forebay.schema.quoted_values import meaning_of
from forebay.schema.reading import Family, family_of
from forebay.schema.rendering import items_of
from forebay.schema.typed import nulls_of

Leaf = tuple[str, ...]  # The names that lead to it, from the column's own

# Each matches the shapes of values, in which every digit is a 9, except for zeros at the start of a number.
_TIME = r"[T ]99:99(?::99(?:\.9{1,9})?)?"
_SHAPES: dict[Family, re.Pattern[str]] = {
    "number": re.compile(r"-?(?:0|9[09]{0,17})(?:\.9{1,18})?"),
    "local": re.compile(f"9999-99-99(?:{_TIME})?"),
    "zoned": re.compile(f"9999-99-99{_TIME}(?:Z|[-+]99:?99)"),
}
_CENTS, _PLACES_OF_A_CODE = 2, 3


class QuotedLeaves:
    """The nested strings of one column. A field that the table has keeps its type, while its strings fit that."""

    def __init__(self, name: str, held: pa.DataType) -> None:
        self._name, self._held = name, held
        self._families: dict[Leaf, Family] = {}
        self._places: dict[Leaf, set[int]] = {}
        self._typed: set[Leaf] = set()  # Those that have been given a type in this file
        self._to_text = False

    def typed(self, array: pa.Array) -> tuple[pa.Array, bool]:
        """Also gives whether a field that had a type has to become text."""
        self._to_text = False
        return self._within(array, self._held, (self._name,)), self._to_text

    def takes_back(self, is_nested: bool) -> bool:
        """Whether strings that were typed have since turned out to be text, or part of a json value."""
        wrong = {leaf for leaf in self._typed if not is_nested or self._families[leaf] == "text"}
        self._typed -= wrong
        return bool(wrong)

    def _within(self, array: pa.Array, held: pa.DataType, leaf: Leaf) -> pa.Array:
        arrow = array.type
        if arrow == held or not _has_strings(arrow):
            return array
        if arrow == pa.string():
            return self._strings(array, held, leaf)
        is_new = pa.types.is_null(held)
        if pa.types.is_list(arrow) and (is_new or pa.types.is_list(held)):
            offsets, items = items_of(array)
            typed = self._within(items, held if is_new else held.value_type, leaf)
            return array if typed is items else pa.ListArray.from_arrays(offsets, typed, mask=nulls_of(array))
        if pa.types.is_struct(arrow) and (is_new or pa.types.is_struct(held)):
            known = {} if is_new else {field.name.lower(): field.type for field in held}
            given = array.flatten()
            fields = [
                self._within(each, known.get(name.lower(), pa.null()), (*leaf, name))
                for name, each in zip(arrow.names, given, strict=True)
            ]
            if any(new is not old for new, old in zip(fields, given, strict=True)):
                return pa.StructArray.from_arrays(fields, arrow.names, mask=nulls_of(array))
        return array

    def _strings(self, strings: pa.Array, held: pa.DataType, leaf: Leaf) -> pa.Array:
        if strings.null_count == len(strings):
            return pa.nulls(len(strings))
        is_new, key = pa.types.is_null(held), tuple(map(str.lower, leaf))
        family = self._families.get(key) or (_first_family(strings) if is_new else family_of(held))
        values = self._read(strings if is_new else empty_as_null(strings), family, held, leaf)
        if values is not None:
            self._families[key] = family
            self._typed.add(key)
            return values
        self._families[key] = "text"
        self._to_text |= key in self._typed or pa.types.is_temporal(held) or pa.types.is_decimal(held)
        return strings

    def _read(self, strings: pa.Array, family: Family, held: pa.DataType, leaf: Leaf) -> pa.Array | None:
        if family not in _SHAPES or pa.types.is_floating(held):
            return None
        if strings.null_count == len(strings):
            return pa.nulls(len(strings))
        shapes = shapes_of(strings, leading_zeros=family == "number")[0]
        if not all(map(_SHAPES[family].fullmatch, shapes)):
            return None
        if family != "number":
            dates = read_iso_dates(strings, family)
            return dates and dates.values
        if not self._are_quantities(shapes, held, leaf):
            return None
        numbers = measure(strings)
        return numbers.values.cast(_number_type(numbers.whole, numbers.scale))

    def _are_quantities(self, shapes: list[str], held: pa.DataType, leaf: Leaf) -> bool:
        """Under a name that says nothing, it takes two places in each, or more places than codes have."""
        if meaning := meaning_of(leaf[-1]):
            return meaning == "quantity"
        if not pa.types.is_null(held):
            return bool(pa.types.is_decimal(held))
        places = self._places.setdefault(leaf, set())
        places.update(len(shape.partition(".")[2]) for shape in shapes)
        return min(places) > _PLACES_OF_A_CODE or (len(places) == 1 and min(places) >= _CENTS)


def _number_type(whole: int, scale: int) -> pa.DataType:
    return to_arrow(decimal_for(whole, scale) if scale else "bigint")


def _first_family(strings: pa.Array) -> Family:
    """The first value alone usually shows a field of words, whose shapes would be costly."""
    shape = "".join(re.sub("[0-9]", "9", each[:40]) for each in strings.drop_null()[:1].to_pylist())
    return next((family for family, pattern in _SHAPES.items() if pattern.fullmatch(shape)), "text")


@lru_cache(maxsize=4096)
def _has_strings(arrow: pa.DataType) -> bool:
    if pa.types.is_struct(arrow):
        return any(_has_strings(field.type) for field in arrow)
    return _has_strings(arrow.value_type) if pa.types.is_list(arrow) else bool(arrow == pa.string())

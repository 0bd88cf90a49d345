"""One field of the set-up form: how it shows a setting's value, and how its text is read."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

When = Mapping[str, tuple[str, ...]]  # Shown while each of these fields has one of those values
Control = Literal[
    "text", "mark", "number", "secret", "select", "choice", "switch",
    "numbers", "list", "span",  # Several values on one line
    "properties", "named", "named_lists",  # A mapping, with one line for each key
]  # fmt: skip

_NAMED_MARKS = {"none": "", "space": " ", "tab": "\t"}


@dataclass(frozen=True)
class Input:
    """One field. Most are named after the setting that they edit, and the rest only steer the form."""

    name: str
    label: str
    control: Control = "text"
    hint: str = ""
    example: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    suggestions: tuple[str, ...] = ()
    when: When = field(default_factory=dict)

    def applies(self, values: Mapping[str, str]) -> bool:
        return all(values.get(name, "") in allowed for name, allowed in self.when.items())

    def written(self, value: Any) -> str:
        """A setting's value as the field shows it."""
        if value is None:
            return ""
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, list | tuple):
            return ("-" if self.control == "span" else ", ").join(_item(self.written(each)) for each in value)
        if isinstance(value, dict):
            sign = " = " if self.control == "properties" else ": "
            values = {
                key: [each] if self.control == "named_lists" and isinstance(each, str) else each
                for key, each in value.items()
            }
            return "\n".join(f"{key}{sign}{_visible(self.written(each))}" for key, each in values.items())
        if self.control == "mark":
            return next((name for name, mark in _NAMED_MARKS.items() if mark == value), _visible(str(value)))
        return str(value)

    def read(self, text: str) -> Any:
        """The value of the field's text, or None if it is empty. Raises ValueError, with a message for the user."""
        text = text if self.control in ("mark", "secret") else text.strip()
        if not text:
            return None
        match self.control:
            case "mark":
                return _NAMED_MARKS.get(text, _invisible(text))
            case "span":
                return _span(text)
            case "numbers":
                return [_number(each) for each in text.replace(",", " ").split()]
            case "list":
                return _items(text)
            case "properties":
                return _pairs(text, "=", "name = value")
            case "named":
                return {name: _invisible(value) for name, value in _pairs(text, ":", self.example).items()}
            case "named_lists":
                return {name: _items(value) for name, value in _pairs(text, ":", self.example).items()}
            case "select" | "switch":
                return {"true": True, "false": False}.get(text, text)
            case "number":
                return _number(text)
        return text


def by_name(*fields: Input) -> dict[str, Input]:
    return {each.name: each for each in fields}


def _item(text: str) -> str:
    """Of a list. It is quoted as in CSV where it would otherwise be read differently."""
    is_plain = text and text == text.strip() and not re.search('[,"]', text)
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _items(text: str) -> list[str]:
    return next(csv.reader([" ".join(text.rstrip(", ").splitlines())], skipinitialspace=True))


def _span(text: str) -> list[int]:
    found = re.fullmatch(r"([0-9]{1,4}) *[-–, ] *([0-9]{1,4})", text)
    if not found or int(found[1]) > int(found[2]):
        raise ValueError("Give the first and the last position, as in 5-12.")
    return [int(found[1]), int(found[2])]


def _pairs(text: str, sign: str, example: str) -> dict[str, str]:
    pairs = [line.partition(sign) for line in text.splitlines() if line.strip()]
    if not all(found and name.strip() for name, found, _ in pairs):
        raise ValueError(f"Write one on each line, as in {example}")
    named = {name.strip(): value.strip() for name, _, value in pairs}
    if len(named) < len(pairs):
        raise ValueError("Two lines have the same name.")
    return named


def _number(text: str) -> int | str:
    """Other text is left for the config's own check, since `2%` or a sheet's name may be right."""
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else text


def _visible(text: str) -> str:
    return re.sub(r"[\x00-\x1f]", lambda found: "\\t" if found[0] == "\t" else f"\\u{ord(found[0]):04x}", text)


def _invisible(text: str) -> str:
    return re.sub(r"\\t|\\(?:u00|x)([01][0-9a-fA-F])", lambda found: chr(int(found[1] or "9", 16)), text)

"""Writes the commented config that `init` proposes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forebay.config.model import DEFAULT_TARGET
from forebay.config.stage_settings import can_be_declared

_ABOUT = {
    "pattern": "Which files belong to this feed.",
    "regex": "Which files belong to this feed.",
    "date": "Fills `_date`, and lets `run --from … --to …` select by it.",
    "format": "Remove a key to have it detected for each file.",
}
_USUAL = {"encoding": "utf-8", "quote": '"', "escape": "", "skip_rows": 0, "options": {"records": ""}}


@dataclass
class Drafted:
    """A pipeline that was made by looking at files."""

    name: str
    settings: dict[str, Any]
    paths: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)  # Of the newest file
    guesses: dict[str, Any] = field(default_factory=dict)  # Its `format` keys that are not pinned in `settings`
    notes: list[str] = field(default_factory=list)
    personal: dict[str, str] = field(default_factory=dict)  # The columns that look like personal data, and like what
    key: list[str] = field(default_factory=list)  # The columns that tell the rows apart in each file that was read
    variables: list[str] = field(
        default_factory=list
    )  # Of the environment, which stand for the secrets that were given


def write_config(drafts: Sequence[Drafted]) -> str:
    lines = [
        "# Check it with `forebay validate`, see what it would do with `forebay plan`, then `forebay run` or `watch`.",
        "# Write a secret as ${env:NAME}, in quotes.",
        "pipelines:",
    ]
    for draft in drafts:
        lines += [f"  {line}".rstrip() for line in _pipeline(draft)]
    return "\n".join(lines).rstrip() + "\n"


def _pipeline(draft: Drafted) -> Iterator[str]:
    yield f"{_flow(draft.name)}:"
    if draft.paths:
        yield f"  {_comment(f'Matching files: {len(draft.paths):,}, such as {draft.paths[-1]}')}"
    yield from (f"  {_comment(note)}" for note in draft.notes)
    for key, value in draft.settings.items():
        if key in _ABOUT:
            yield f"  # {_ABOUT[key]}"
        yield f"  {key}: {_flow(value)}"
        if key == "format" and (unusual := {k: v for k, v in draft.guesses.items() if v != _USUAL.get(k)}):
            yield f"  {_comment('Also detected, and left to detection: ' + _flow(unusual))}"
    if "into" not in draft.settings:
        yield f"  # into: {DEFAULT_TARGET}    # or postgresql://…, bigquery://…, delta:///…, iceberg:///…"
    if "on_change" not in draft.settings:
        yield "  # on_change: ask          # or replace, append, tail, ignore"
    if draft.key and "write" not in draft.settings:
        yield "  # Rows are appended. To keep only the last row of each key instead, use this likely key."
        yield f"  # write: {{mode: merge, key: {_flow(draft.key)}}}    # or `snapshot`, if each file has all the rows"
    if draft.columns and "schema" not in draft.settings:
        yield "  # The types that were detected. A column may widen later, unless you declare it here."
        yield from ("  # schema:", "  #   columns:")
        for name, kind in draft.columns.items():
            yield f"  #     {'' if can_be_declared(kind) else '# '}{_flow(name)}: {_flow(kind)}"
    if draft.personal:
        yield from (f"  # {line}" for line in _masks(draft.personal))
    yield ""


def _masks(personal: Mapping[str, str]) -> Iterator[str]:
    yield "  # These look like personal data. Under `schema`, `mask` disguises a column and `drop` leaves it out."
    yield "  mask:"
    for name, kind in personal.items():
        yield f"    {_flow(name)}: {'last4' if kind == 'card numbers' else 'hash'}    # {kind}"
    if set(personal.values()) != {"card numbers"}:
        yield "  mask_key: '${env:MASK_KEY}'"


def _comment(text: str) -> str:
    return "# " + "".join(char if char.isprintable() else " " for char in text)


def _flow(value: Any) -> str:
    """YAML on one line. JSON is YAML, so whatever is not a plain word is written as JSON."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value, re.ASCII)
    if word and value.lower() not in ("true", "false", "null", "yes", "no", "on", "off"):
        return str(value)
    return "".join(map(_escaped, json.dumps(value, ensure_ascii=False)))


def _escaped(char: str) -> str:
    return char if char.isprintable() else f"\\U{ord(char):08x}"

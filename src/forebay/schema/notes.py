"""What a person should be told about how a column's values were read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from forebay.schema.amounts import PERCENT
from forebay.schema.casting import quoted
from forebay.schema.reading import Sign
from forebay.schema.tally import ColumnEvidence
from forebay.text.wording import counted

_MARKS = {",": "a decimal comma", ".": "a decimal point"}
_DECLARE = "declare its type in `schema.columns`"


def notes_on(tally: ColumnEvidence, mark_is_set: bool) -> Iterator[str]:
    column = f'Column "{tally.before.name}"'
    if tally.type == "text":
        if tally.open and not tally.has_addresses and (cause := _why_text(tally)):
            yield f"{column} is text, because {cause}"
        return
    if tally.family == "nested" and (fields := ", ".join(f'"{each}"' for each in tally.zoned_fields)):
        yield f"{column} has dates with a zone, which a date cannot hold, so these fields are text: {fields}."
    unusual = tally.styled and tally.style in _MARKS and tally.style != (tally.known_style or ".")
    if unusual and not mark_is_set:
        yield f"{column} has {_MARKS[str(tally.style)]}."
    if first := tally.first_placeholder:
        count, place = counted(tally.placeholders, "placeholder"), f"{quoted(first.value)} on line {first.line}"
        yield f"{column} has NULL for {count}{', starting with' if tally.placeholders > 1 else ':'} {place}."


def note_on_spaces(tallies: Iterable[ColumnEvidence]) -> Iterator[str]:
    if names := ", ".join(f'"{each.before.name}"' for each in tallies if each.skipped_blanks and not each.filled):
        yield f"Columns with only spaces are NULL: {names}. To keep the spaces, declare `text` in `schema.columns`."


def notes_on_currencies(tallies: Iterable[ColumnEvidence]) -> Iterator[str]:
    """No cell shows a currency once it is loaded, so the file that gives a column its currency says which."""
    columns: dict[str, list[str]] = {}
    for each in tallies:
        if (currency := each.units.currency) and each.type != "text" and "currency" not in each.before.formats:
            columns.setdefault(currency, []).append(f'"{each.before.name}"')
    for currency, names in columns.items():
        yield f"Amounts in {currency} load as numbers, and the contract keeps their currency: {', '.join(names)}."


def _why_text(tally: ColumnEvidence) -> str | None:
    if tally.family == "text":
        return tally.stray
    if tally.units.foreign and len(tally.units.seen) == 1:
        return f"its currency may vary from row to row. If it is always {tally.units.currency}, {_DECLARE}."
    if tally.units.mixed:
        return _mixed_units(tally.units.seen)
    if tally.extent.unread:
        return tally.extent.unread
    signs = tally.extent.signs
    if tally.twins.found:
        short, long = sorted(tally.twins.found, key=len)
        return f'"{short}" and "{long}" may be different codes. If they are one number, {_DECLARE}.'
    if tally.may_be_quoted_codes:
        return f"its numbers are in quotes, and may be versions or codes. If they are quantities, {_DECLARE}."
    if tally.inexact:
        return "neither a double nor a decimal of 38 digits holds all of its numbers unchanged."
    if Sign.NOT_FINITE in signs and (tally.extent.whole or tally.extent.scale):
        return "it has NaN or infinity among exact numbers. Declare it as `double`, or list those in `nulls`."
    if Sign.LETTERS_FIRST in signs:
        return f"{quoted(tally.units.seen[0])} before its numbers may not be a currency. If it is, {_DECLARE}."
    return "its digits have spaces. Set `thousands` if they are numbers." if Sign.SPACED in signs else None


def _mixed_units(units: list[str]) -> str:
    if PERCENT in units:
        return f"only some of its numbers are percentages. To load 12.5% as 0.125 all the same, {_DECLARE}."
    return f"it has amounts in {units[0]} and in {units[1]}. To drop the signs, {_DECLARE} with `currency: any`."

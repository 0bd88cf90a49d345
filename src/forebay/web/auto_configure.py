"""Which of the settings that the files suggest go into the form at once, and which are only offered.

What a person has chosen is never overwritten. Nor is a saved pipeline's choice of files, table or dates, where even an
empty field is a choice that loaded rows depend on.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from forebay.web.fields import FIELDS
from forebay.web.form import Values, values_of

# Fields that only make sense together
_SELECTION = ("match", "pattern", "regex")
_DATE = (
    *("incremental", "frequency", "extraction"),
    *(name for name in FIELDS if name.startswith("date.") and name != "date.shift_days"),
)
_DECIDING = (_SELECTION, ("table",), _DATE)
_GROUPS = (*_DECIDING, *((name,) for name in FIELDS if name.startswith(("file_type", "event_format", "format."))))


class Change(NamedTuple):
    values: Values
    told: str


class Outcome(NamedTuple):
    filled: list[Change]
    offered: list[Change]


def sort_suggestions(
    suggested: Values, now: Mapping[str, str], filled_before: Mapping[str, str], is_saved: bool, selection_fits: bool
) -> Outcome:
    """Sort suggested settings into those to fill in and those only to offer.

    `filled_before` is what earlier suggestions filled in. Until it is saved, such a value may be overwritten.
    """
    outcome, blank = Outcome([], []), values_of({})
    for group in _GROUPS:
        present, wanted = _in_use(group, now), _in_use(group, suggested)
        if present == wanted:
            continue
        is_chosen = present not in (_in_use(group, blank), filled_before and _in_use(group, {**blank, **filled_before}))
        if group is _SELECTION and not selection_fits:
            is_chosen = False
        change = Change({name: suggested[name] for name in group}, ", ".join(_told(wanted, present)))
        if not is_chosen and not (is_saved and group in _DECIDING):
            outcome.filled.append(change)
        elif wanted != _in_use(group, blank):
            outcome.offered.append(change)
    return outcome


def merging_by(key: list[str]) -> Change:
    """The offer to merge by `key`. It is never applied unasked, as files cannot show whether rows update each other."""
    text = FIELDS["write.key"].written(key)
    return Change({"write.mode": "merge", "write.key": text}, f"Merge by {text}, if later rows update earlier ones")


def _in_use(group: tuple[str, ...], values: Mapping[str, str]) -> Values:
    """A field that is hidden may still hold some text."""
    steering = {**values, "format": ""}
    shown = (name for name in group if len(group) == 1 or FIELDS[name].applies(steering))
    return {name: values.get(name, "") for name in shown}


def _told(wanted: Values, present: Values) -> Iterator[str]:
    for name, text in wanted.items():
        field = FIELDS[name]
        if text != present.get(name, "") and (field.control != "choice" or name in present):
            words = {"true": "on", "false": "off", "": "off"} if field.control == "switch" else field.options
            yield f"{field.label}: {words.get(text, text) or 'empty'}"

"""What a person can do about a file, and exactly what each choice will do to the table."""

from __future__ import annotations

from dataclasses import dataclass, replace

from forebay.api.browsing import manifest_of
from forebay.api.history import History
from forebay.config.model import Pipeline
from forebay.model import FileState
from forebay.text.wording import counted


@dataclass(frozen=True)
class Action:
    label: str
    route: str
    question: str = ""  # Without one, the button acts at once. That is for what can neither remove nor double a row
    consequence: str = ""
    on_change: str = ""
    style: str = ""


def actions_for(history: History, settings: Pipeline, last_rows: int) -> list[Action]:
    """The buttons to offer for a file. `last_rows` is how many of its rows came with its last delivery."""
    file = history.file
    if "awaits" in file.detail and not file.table:
        return []  # A manifest is never loaded.
    # Undo also takes the earlier deliveries under this name that have a status of their own.
    undo = _undo(file, file.rows + sum(each.rows for each in history.earlier if each.status == "loaded"))
    if file.status == "held" and file.detail.get("changed"):
        actions = [*_settling(file), undo]
    else:
        actions = [_retry(file, settings, last_rows), *([undo] if file.status != "undone" else [])]
    if settings.write.is_keyed:
        actions = [_for_keyed_table(each, file) for each in actions]
    manifest = manifest_of(file)
    return [_for_its_set(each, manifest) for each in actions] if manifest else actions


def _for_keyed_table(action: Action, file: FileState) -> Action:
    """There, a file's rows may update and delete others, and taking them out brings those back."""
    if action.label == "Undo" and file.rows:
        consequence = (
            f"{file.table} and its history become what they would be without this file: the rows that it inserted go, "
            "and those that it updated or deleted are as the other files have them. Retry brings it back."
        )
        return replace(action, consequence=consequence)
    if action.label == "Retry" and file.detail.get("doubtful"):
        return Action(
            "Accept", action.route, "Load this file after all?", file.reason.partition("\n")[0], style="danger"
        )
    if action.label in ("Undo", "Ignore"):
        return action
    consequence = f"{action.consequence} The table then follows the file, which may update or delete rows of others."
    return replace(action, question=action.question or "Load this file?", consequence=consequence.strip())


def _for_its_set(action: Action, manifest: str) -> Action:
    others = "are undone with it" if action.label == "Undo" else "that are not in the table are tried with it"
    consequence = f"{action.consequence} The files of {manifest} load all or none, so its other files {others}."
    return replace(action, question=action.question or "Try the whole set again?", consequence=consequence.strip())


def _settling(file: FileState) -> list[Action]:
    rows = counted(file.rows, "row")
    choices = [
        ("replace", "Is it a correction?", f"What the file holds now takes the place of its {rows}."),
        ("append", "Is it a new delivery?", f"What the file holds now is added beside its {rows}."),
        ("ignore", "Leave this change out?", f"The table stays as it is, with this file's {rows}."),
    ]
    return [
        Action(way.capitalize(), "/file/retry", question, consequence, way, "primary" if way == "replace" else "")
        for way, question, consequence in choices
    ]


def _retry(file: FileState, settings: Pipeline, last_rows: int) -> Action:
    if file.status == "duplicate" or file.detail.get("equal_to"):
        question = "Load the same content again?"
        consequence = "Another file has the same content. If its rows are in the table, each will be there twice."
    elif file.status == "waiting" and "awaits" in file.detail:
        question = "Look for its control files again?"
        consequence = f"It is loaded only if they have come, and it fits them. {_replacing(file, settings, last_rows)}"
    elif file.status == "waiting":
        question = "Load this file without waiting?"
        risk = "ahead of the files before it" if "behind" in file.detail else "as it is, even if it is not yet whole"
        consequence = f"It is loaded now, {risk}. {_replacing(file, settings, last_rows)}"
    elif file.status in ("undone", "ignored"):
        question = "Load this file after all?"
        consequence = f"It was left out on purpose, and is now loaded. {_replacing(file, settings, last_rows)}"
    elif file.rows:
        question, consequence = "Load this file again?", _replacing(file, settings, last_rows)
    else:
        return Action("Retry", "/file/retry", style="primary")
    return Action("Retry", "/file/retry", question, consequence.strip())


def _replacing(file: FileState, settings: Pipeline, last_rows: int) -> str:
    rows, last = counted(file.rows, "row"), counted(last_rows, "row")
    if not file.rows:
        return ""
    if settings.change_mode == "append" and file.status != "loaded":
        return f"What the file holds now is added beside the {rows} that came under this name before."
    if last_rows < file.rows and (file.status == "loaded" or settings.change_mode == "tail"):
        earlier = counted(file.rows - last_rows, "row")
        return f"It takes the place of the {last} of its last delivery. The {earlier} of earlier ones will stay."
    return f"What the file holds now takes the place of its {rows}."


def _undo(file: FileState, rows: int) -> Action:
    if not rows:
        consequence = "It has no rows in the table. It stays out until it changes or you retry it."
    else:
        consequence = (
            f"This removes its {counted(rows, 'row')} from {file.table}. It stays out until it changes. "
            "Retry brings it back from its source or, if it has left there, for as long as `keep_copies` says."
        )
    return Action("Undo", "/file/undo", "Undo this file?", consequence, style="danger")

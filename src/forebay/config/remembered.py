"""The pipelines that `load` made from flags, kept so that other commands need no arguments."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from forebay.config.model import scheme
from forebay.config.project import STATE_FOLDER
from forebay.config.storing import without_secrets
from forebay.errors import Misconfigured
from forebay.system.private import make_private_folder, write_private
from forebay.text import redaction

FORMAT = 1


def _file(folder: Path) -> Path:
    return folder / STATE_FOLDER / "pipelines.json"


def recall(folder: Path) -> dict[str, dict[str, Any]]:
    try:
        stored = json.loads(_file(folder).read_text("utf-8"))
        if stored["format"] > FORMAT:
            raise Misconfigured(f"{_file(folder)} was written by a newer forebay. Upgrade forebay to use it.")
        pipelines = {name: dict(settings) for name, settings in stored["pipelines"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise Misconfigured(f"{_file(folder)} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        remedy = "Delete it, and run `load` again with its flags: nothing is loaded twice."
        raise Misconfigured(f"{_file(folder)} is damaged. {remedy}") from None
    return pipelines


def remember(folder: Path, name: str, settings: dict[str, Any] | None) -> None:
    """Store a pipeline's settings, without their secrets. If `settings` is None, forget the pipeline."""
    before = recall(folder)
    after = {key: value for key, value in (before | {name: without_secrets(settings or {})}).items() if value}
    if json.dumps(after) != json.dumps(before):
        file = _file(folder)
        make_private_folder(file.parent)
        draft = file.with_name(f"{file.name}.{os.getpid()}.tmp")
        write_private(draft, json.dumps({"format": FORMAT, "pipelines": after}, indent=2))
        draft.replace(file)


def overlay(earlier: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`given` on top of `earlier`, key by key within the sections that flags fill."""
    merged = earlier | given
    for section in ("format", "schema", "limits"):
        if isinstance(earlier.get(section), dict) and isinstance(given.get(section), dict):
            merged[section] = earlier[section] | given[section]
    if isinstance(earlier.get("schema"), dict) and isinstance(given.get("schema"), dict):
        for key in ("columns", "rename"):
            if isinstance(given["schema"].get(key), dict):
                merged["schema"][key] = earlier["schema"].get(key, {}) | given["schema"][key]
    return merged


def source_name(source: str, folder: Path) -> str:
    """One name for each spelling of a source. A path inside `folder` is relative, so that the folder can move."""
    if scheme(source) or source.startswith("${env:"):
        return redaction.name_of(source)
    path = Path(os.path.abspath(folder / os.path.expanduser(source)))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()

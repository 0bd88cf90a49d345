"""Finds the `only`, `drop` and `mask` that hold for a file, for commands that are given no pipeline."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forebay.api.projects import CONFIG
from forebay.config.model import scheme
from forebay.config.remembered import recall
from forebay.config.values import resolve
from forebay.errors import Misconfigured
from forebay.model.options import FORGOTTEN_KEY
from forebay.paths.selection import Selector

_PROTECTING = ("only", "drop", "mask")
_NEEDED = (*_PROTECTING, "mask_key", "rename", "columns")


def protection_for(file: str) -> dict[str, Any] | None:
    """The `schema` settings of a pipeline in the working folder that takes this file and protects values."""
    for _, pipeline in _protecting_pipelines(Path()):
        if _takes(pipeline, file, Path()):
            return _usable(pipeline["schema"])
    return None


def refuse_unprotected_load(name: str, pipeline: dict[str, Any], folder: Path) -> None:
    """`load` does not follow the folder's other pipelines, so it would store the values that one of them keeps out."""
    if _protects(pipeline):
        return
    others = list(_protecting_pipelines(folder, replaced=name))
    for file in _files_of(resolve(pipeline, (), {}), folder) if others else ():
        for other in (other for other, settings in others if _takes(settings, file, folder)):
            raise Misconfigured(
                f'The pipeline "{other}" masks or leaves out columns of these files, and `load` would store them raw. '
                f"Run: forebay run {shlex.quote(other)}\nIf you do want the raw values, run `load` in another folder."
            )


def _protecting_pipelines(folder: Path, replaced: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """The config is only read as data. No plugin is imported, and no other secret needs to be set."""
    configured = None
    if (folder / CONFIG).is_file():
        from forebay.config.file import parse_yaml, read_text

        text = read_text(folder / CONFIG)
        data = parse_yaml(text, CONFIG) if re.search(r"\b(?:only|drop|mask)\W?\s*:", text) else None
        configured = data.get("pipelines") if isinstance(data, dict) else None
    remembered = {name: pipeline for name, pipeline in recall(folder).items() if name != replaced}
    for name, pipeline in (*(configured.items() if isinstance(configured, dict) else ()), *remembered.items()):
        if _protects(pipeline):
            yield str(name), resolve(pipeline, (), {})


def _protects(pipeline: Any) -> bool:
    schema = pipeline.get("schema") if isinstance(pipeline, dict) else None
    return isinstance(schema, dict) and any(map(schema.get, _PROTECTING))


def _urls(pipeline: dict[str, Any]) -> Iterator[str]:
    connections = pipeline.get("connections")
    for connection in connections if isinstance(connections, list) else [connections]:
        if url := connection.get("url") if isinstance(connection, dict) else connection:
            yield str(url).removeprefix("file://")


def _files_of(pipeline: dict[str, Any], folder: Path) -> Iterator[str]:
    """A remote source is not listed: its URL stands for all of its files."""
    for url in _urls(pipeline):
        root = folder / os.path.expanduser(url)
        if scheme(url) or not root.is_dir():
            yield url
        else:
            files = (os.path.join(parent, name) for parent, _, names in os.walk(root) for name in names)
            yield from (file for file in files if _takes(pipeline, file, folder))


def _takes(pipeline: dict[str, Any], file: str, folder: Path) -> bool:
    for url in _urls(pipeline):
        if scheme(file):  # A URL may name many files, so any overlap with the pipeline's source counts.
            one, other = (re.sub(r"^.*?://(?:[^/]*@)?|\?.*", "", each).rstrip("/") + "/" for each in (url, file))
            if scheme(url) and (one.startswith(other) or other.startswith(one)):
                return True
            continue
        root, path = (Path(os.path.realpath(folder / os.path.expanduser(each))) for each in (url, file))
        if not scheme(url) and path.is_relative_to(root):
            inner = path.name if path == root else path.relative_to(root).as_posix()
            if Selector(pipeline.get("pattern"), pipeline.get("regex"), "t", None, None).match(url, inner):
                return True
    return False


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    """Without the key, a column that would be hashed is redacted."""
    usable = {key: value for key, value in schema.items() if key in _NEEDED}
    key = str(usable.get("mask_key", ""))
    if (key == FORGOTTEN_KEY or "${env:" in key) and isinstance(masks := usable.get("mask"), dict):
        usable["mask"] = {name: "redact" if mask == "hash" else mask for name, mask in masks.items()}
        del usable["mask_key"]
    return usable

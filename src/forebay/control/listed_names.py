"""Finds the file that a line of a control file means."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from forebay.unpack.signatures import inner_names

_NAMED = 5


class Paths:
    """The paths of the files that have arrived: in a source, or in an archive."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = dict.fromkeys(paths)

    @cached_property
    def _by_loose_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self._paths:
            for spelling in inner_names(_loose(tidy(path))):
                found.setdefault(spelling, []).append(path)
        return found

    def meant_by(self, name: str, control_file: str) -> str:
        """The path of the file that `control_file` lists as `name`, or the path at which it is expected.

        A name starts at the control file's folder. Senders also write their own folders in front of it, spell it in
        another letter case, and compress the file after they have listed it.
        """
        folder, parts = posixpath.dirname(tidy(control_file)), tidy(name).split("/")
        is_the_senders_path = bool(re.match(r"[/\\~]|[A-Za-z]:", name)) or ".." in parts
        whole = posixpath.join(folder, *parts)
        # A relative name keeps its folders: `south/a.csv` must not be met by the `a.csv` that is listed beside it.
        starts = range(len(parts)) if is_the_senders_path else range(1)
        choices = [posixpath.join(folder, *parts[start:]) for start in starts]
        if folder and tidy(name).startswith(f"{folder}/"):
            choices.append(tidy(name))
        for path in choices:
            if path in self._paths:
                return path
        for path in choices:
            if len(alike := self._by_loose_spelling.get(_loose(path), [])) == 1:
                return alike[0]
        return posixpath.join(folder, parts[-1]) if is_the_senders_path else whole


def tidy(path: str) -> str:
    """The path with `/` between its folders, and without any `./`."""
    return "/".join(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def some_of(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _loose(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()

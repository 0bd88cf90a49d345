"""Which members of an archive are wanted, and an account of the others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from forebay.errors import BadFile
from forebay.model import Member
from forebay.text.patterns import compile_glob, is_data
from forebay.unpack.signatures import inner_names

Reason = Literal["not data", "unmatched", "special"]
_NAMES_SHOWN = 5


class Selection:
    """Chooses the members to load.

    A member's `path` leads through any nested archives, and its `name` starts at the innermost one.
    """

    def __init__(self, glob: str | None, is_control: Callable[[str], bool] | None = None) -> None:
        self._glob, self._is_control = glob, is_control
        self._match = compile_glob(glob) if glob else None
        self._left_out: dict[Reason, list[str]] = {}

    def matches(self, path: str, name: str) -> bool:
        """Whether `members` matches. `*.csv` also matches `a.csv.gz`."""
        if self._match is None or (self._is_control and self._is_control(_tidy(path))):
            return True
        return any(self._match(spelling) for whole in (path, name) for spelling in inner_names(_tidy(whole)))

    def may_hold_data(self, path: str, name: str) -> bool:
        """Whether the member may hold data. If not, it is recorded as left out."""
        if is_data(_tidy(name), asked_for=self._match is not None and self.matches(path, name)):
            return True
        self.leave_out(path, "not data")
        return False

    def leave_out(self, path: str, reason: Reason) -> None:
        self._left_out.setdefault(reason, []).append(path)

    def notes(self, members: Sequence[Member]) -> list[str]:
        why = {"not data": "not data", "unmatched": "not matched by `members`", "special": "links or devices"}
        notes = [f"Left out of the archive as {why[key]}: {_listed(paths)}." for key, paths in self._left_out.items()]
        if repeated := [name for name, count in Counter(member.name for member in members).items() if count > 1]:
            notes.append(f"The archive has several members with one name, and all are read: {_listed(repeated)}.")
        return notes

    def nothing_found(self) -> BadFile:
        if unmatched := self._left_out.get("unmatched"):
            cause = f'Nothing in the archive matches `members: "{self._glob}"`. It holds {_listed(unmatched)}.'
            return BadFile(cause, remedy="Change `members`, or have the right files sent.")
        others = [path for paths in self._left_out.values() for path in paths]
        cause = f"The archive holds no data files, only {_listed(others)}." if others else "The archive holds no files."
        return BadFile(cause, remedy="Have it sent again with the data.")


def _tidy(path: str) -> str:
    """Some Windows tools put backslashes between folders, and `tar -c .` puts `./` in front."""
    return "/".join(part for part in path.replace("\\", "/").split("/") if part not in ("", "."))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(name if name.isprintable() else repr(name) for name in names[:_NAMES_SHOWN]) + more

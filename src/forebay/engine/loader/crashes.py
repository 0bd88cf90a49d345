"""Finds the file that keeps killing the process, without blaming those that were merely in flight."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence

from forebay.engine.values.candidates import Candidate
from forebay.engine.workspace import keys
from forebay.ledger import Ledger, Update
from forebay.system.owner import has_ended

KILLS_ALONE = 3  # Then it is set aside
KILLER = (
    f"The process died at least {KILLS_ALONE} times while it read this file alone, perhaps for lack of memory. It is "
    "now tried alone and last."
)
_FORGET_AFTER = 30 * 86_400
_as_json = json.JSONEncoder().encode


class Crashes:
    """Counts, for each version of a file that was being read when a process died, how often it was read alone."""

    def __init__(self, ledger: Ledger, pipeline: str, owner: str) -> None:
        self._ledger, self._pipeline, self._owner = ledger, pipeline, owner
        self._key = keys.crashes(pipeline)
        self._suspects: dict[str, int] = ledger.value(self._key) or {}
        traces: dict[str, None] = {}
        for key, mark in ledger.values_under(keys.WORKING).items():
            if mark["pipeline"] == pipeline and (has_ended(mark["owner"]) or time.time() - mark["at"] > _FORGET_AFTER):
                traces[key] = None
                for file in mark["files"]:
                    self._suspects[file] = self._suspects.get(file, 0) + mark["alone"]
        if traces:
            ledger.record(Update(values={self._key: self._suspects, **traces}))

    def is_suspect(self, candidate: Candidate) -> bool:
        return bool(self._suspects) and _name(candidate) in self._suspects

    def is_killer(self, candidate: Candidate) -> bool:
        return bool(self._suspects) and self._suspects.get(_name(candidate), 0) >= KILLS_ALONE

    def reading(self, job: str, candidates: Sequence[Candidate], alone: bool) -> None:
        mark = {"owner": self._owner, "pipeline": self._pipeline, "at": time.time(), "alone": alone}
        self._ledger.set_value(keys.WORKING + job, mark | {"files": [_name(candidate) for candidate in candidates]})

    def survived(self, job: str, candidates: Sequence[Candidate] = ()) -> None:
        self._ledger.set_value(keys.WORKING + job, None)
        for candidate in candidates if self._suspects else ():
            self._suspects.pop(_name(candidate), None)

    def save(self) -> None:
        if self._suspects != (self._ledger.value(self._key) or {}):
            self._ledger.set_value(self._key, self._suspects or None)


def _name(candidate: Candidate) -> str:
    """As a JSON array. Encoding one as a whole takes several times as long."""
    return f"[{_as_json(candidate.key.connection)}, {_as_json(candidate.key.path)}, {_as_json(candidate.entry.stamp)}]"

"""What a self-test found, and how one check becomes a finding."""

from __future__ import annotations

import inspect
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from forebay.errors import ForebayError
from forebay.text.redaction import redact

Outcome = Literal["held", "denied", "failed", "skipped"]
# How servers word a missing right. A refused login is none: no check can run without one.
_DENIED = re.compile(
    r"permission|privilege|command denied|access ?denied(?! for user \S+ \(using)|not (?:authorized|permitted|allowed)"
    r"|forbidden|must be owner|read-only|may not|\bgrant\b|\b403\b|\"55[03] ",
    re.IGNORECASE,
)
_NAMED = re.compile(
    r"\b([A-Z]+) command denied|\bGRANT ([A-Z, ]+) ON|\b(s3:[A-Z]\w+|bigquery\.\w+\.\w+|storage\.objects\.\w+)"
)


@dataclass(frozen=True)
class Finding:
    check: str
    outcome: Outcome
    reason: str = ""  # The server's own words, or why the check was skipped
    right: str = ""  # For `denied`: the permission that is missing, and what forebay needs it for


@dataclass
class SelfTest:
    """The findings for one target or source."""

    place: str  # Its URL, without credentials
    role: Literal["target", "source"]
    findings: list[Finding] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)  # What could not be cleaned up
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.left_behind and all(each.outcome in ("held", "skipped") for each in self.findings)


class Checks:
    """Runs checks one by one, and tells of each as it ends."""

    def __init__(self, result: SelfTest, tell: Callable[[SelfTest, Finding], None]) -> None:
        self.result, self._tell = result, tell

    def run(self, check: str, work: Callable[[], object], right: str = "") -> bool:
        """Run one check, and return whether it passed. `right` is the permission that it is the first to need."""
        try:
            work()
        except Exception as error:
            reason = reason_of(error)
            if isinstance(error, ForebayError | OSError) and _DENIED.search(reason):
                self._add(Finding(check, "denied", reason, _named_right(reason, check) or right))
            else:
                self._add(Finding(check, "failed", reason))
            return False
        self._add(Finding(check, "held"))
        return True

    def skip(self, check: str, reason: str) -> None:
        self._add(Finding(check, "skipped", reason))

    def _add(self, finding: Finding) -> None:
        self.result.findings.append(finding)
        self._tell(self.result, finding)


def _named_right(reason: str, check: str) -> str:
    """The server knows best: MySQL, for one, needs ALTER and DROP to create a table."""
    named = next(filter(None, found.groups())) if (found := _NAMED.search(reason)) else None
    return f"use {named}: to {check[0].lower()}{check[1:]}" if named else ""


def reason_of(error: Exception) -> str:
    if isinstance(error, AssertionError):
        line = traceback.extract_tb(error.__traceback__)[-1].line or ""
        told = str(error) or line.removeprefix("assert ")
        return redact(f"It did not behave as forebay needs: {told}")[:600]
    return redact(str(error) if isinstance(error, ForebayError) else f"{type(error).__name__}: {error}")


def cases_of(cases: object) -> Iterator[tuple[str, str]]:
    """The name of each case's method, and that name as words, in the order in which they are written."""
    names = dict.fromkeys(name for kind in reversed(type(cases).__mro__) for name in vars(kind))
    for name in (name for name in names if name.startswith("test_")):
        yield name, name.removeprefix("test_").replace("_", " ").capitalize()


def call_with(case: Callable[..., None], fixtures: Mapping[str, Callable[[], Any]]) -> None:
    """Give a case the arguments that it names, as pytest would."""
    case(**{name: fixtures[name]() for name in inspect.signature(case).parameters})

"""The few words in which the console names a problem, and sums up a pipeline. They only restate its status."""

from __future__ import annotations

from typing import NamedTuple

from forebay.api.status import PipelineStatus, Problem
from forebay.model import NEEDS_A_PERSON
from forebay.text.wording import counted


class Badge(NamedTuple):
    text: str
    tone: str  # A class of the style sheet


_BY_KIND = {
    "unreachable": Badge("Unreachable", "failed"),
    "pass_failed": Badge("Pass failed", "failed"),
    "no_pass": Badge("Not run", "held"),
    "failed": Badge("Failed", "failed"),
    "quarantined": Badge("Quarantined", "failed"),
    "held": Badge("Held", "held"),
    "stuck": Badge("Still waiting", "held"),
    "missing": Badge("Missing", "failed"),
    "late": Badge("Late", "failed"),
    "unusual_gap": Badge("Unusual gap", "held"),
    "removed": Badge("No longer in the config", ""),
}


def problem_badge(problem: Problem) -> Badge:
    return _BY_KIND[problem.kind]


def to_act_on(status: PipelineStatus) -> list[Problem]:
    """The problems to list. Files that no pipeline takes are left out, since a source may always hold some."""
    return [each for each in (*status.problems, *status.warnings) if each.kind != "untaken"]


def pipeline_badges(status: PipelineStatus) -> list[Badge]:
    problems = to_act_on(status)
    badges = list(dict.fromkeys(problem_badge(each) for each in problems if each.kind not in NEEDS_A_PERSON))
    if files := sum(each.count for each in problems if each.kind in NEEDS_A_PERSON):
        badges.append(Badge(f"{counted(files, 'file')} {'needs' if files == 1 else 'need'} attention", "failed"))
    return badges or [Badge("Healthy", "loaded") if status.files else Badge("No files yet", "")]

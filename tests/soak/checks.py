"""Holds the tables, the source and `status --check` against the model."""

import json
import signal
import time
from collections import Counter
from contextlib import nullcontext

from tests.soak.model.feed import counted

_FILE_PROBLEMS = ("quarantined", "held", "failed", "stuck")


class WrongResult(AssertionError):
    """A table, a source or `status` differs from the model."""


def read_sound_tables(rig, feed):
    """At any moment, a reader must find no row twice or changed, and no part of a delivery without the rest."""
    tables = rig.read(feed)
    _refuse([fault for table, rows in tables.items() for fault in feed.impossible(table, rows)])
    feed.seen(tables)
    return tables


def await_model(rig, patience):
    """With no help and no restart, the watchers must bring all to what the model says. Returns the problems."""
    deadline, feeds = time.monotonic() + patience, rig.feeds
    while True:
        rig.keep_watching()
        found = {feed: _at_source(rig, feed) or _in_tables(rig, feed) for feed in feeds}
        if not any(found.values()):
            problems = _problems(rig)
            found = {feed: _in_status(feed, problems[feed.name]) for feed in rig.feeds}
            if not any(found.values()):
                return problems
        feeds, differences = [feed for feed in found if found[feed]], [text for own in found.values() for text in own]
        if time.monotonic() > deadline:
            _refuse(differences)
        rig.note(f"Waiting, because {differences[0]}")
        time.sleep(0.8)


def await_tables(rig, patience):
    deadline = time.monotonic() + patience
    while differences := [text for feed in rig.feeds for text in _in_tables(rig, feed)]:
        if time.monotonic() > deadline:
            _refuse(differences)
        time.sleep(1)


def audit(rig, outage=None):
    """Kill everything, and make one pass. Each pipeline that `status --check` then passes must be right.

    With an `outage` of the source or the target, each pipeline has a new file that the pass cannot load. Returns how
    many pipelines passed, and how many failed.
    """
    rig.kill_all()
    for feed in rig.feeds if outage else ():
        feed.deliver()
    with rig.proxies[outage].down() if outage in rig.proxies else rig.target.unmounted() if outage else nullcontext():
        rig.run("run")
    problems, verdicts = _problems(rig), Counter()
    for feed in rig.feeds:
        hidden, known = _in_tables(rig, feed), Counter(file.name for file in feed.troubled())
        # A file that the model knows to be bad or lost excuses nothing else.
        if passed := Counter(map(_name, problems[feed.name])) <= known:
            hidden += _in_status(feed, problems[feed.name])
            _refuse([f"`status --check` passes, but {text}" for text in hidden])
        verdicts["passed" if passed else "failed"] += 1
    return verdicts


def end_well(rig):
    """SIGTERM ends the watchers cleanly, a last pass finds nothing to mend, and `status --check` passes."""
    for watcher in rig.watchers:
        watcher.send(signal.SIGTERM)
    assert [watcher.wait() for watcher in rig.watchers] == [0, 0], "`watch` did not end with status 0."
    for command in (["run"], ["status", "--check"]):
        assert not (done := rig.run(*command)).status, "".join(done.lines)
    _refuse([text for feed in rig.feeds for text in _in_tables(rig, feed)])


def check_log(text, secret):
    unfit = [line for line in text.splitlines() if any(word in line for word in ("Traceback", "Unexpected", secret))]
    assert not unfit, "The log has lines that no user should see:\n" + "\n".join(unfit[:20])


def _refuse(differences):
    if differences:
        raise WrongResult("\n".join(differences))


def _problems(rig):
    status = rig.run("status", "--check", "--json")
    assert status.lines and status.lines[0].startswith("["), "".join(status.lines)
    problems = {each["pipeline"]: each["problems"] for each in json.loads("".join(status.lines))}
    assert status.status == any(problems.values()), f"`status --check` ended with {status.status}, given {problems}."
    return problems


def _at_source(rig, feed):
    wrong = rig.source.names(feed.name) ^ set(feed.at_source())
    return [f"{feed.name}/{name} is wrongly there or gone." for name in wrong]


def _in_tables(rig, feed):
    tables = read_sound_tables(rig, feed)
    differences, expected = [], feed.expected()
    for table, rows in tables.items():
        found, wanted = counted(rows, feed.unchecked), counted(expected[table], feed.unchecked)
        for verb, odd in (("lacks", wanted - found), ("should not have", found - wanted)):
            if odd:
                differences.append(f"{table} {verb} {odd.total()} rows, such as {dict(sorted(next(iter(odd))))}.")
    return differences


def _in_status(feed, problems):
    named = Counter(_name(problem) for problem in problems if problem["kind"] in _FILE_PROBLEMS)
    wanted = Counter(file.name for file in feed.troubled())
    differences = [f"`status` does not name {feed.name}/{name}." for name in wanted - named]
    return differences + [f"`status` has {problem}." for problem in problems if _name(problem) in named - wanted]


def _name(problem):
    return problem["subject"].partition("#")[0]

"""`status`, and `dismiss`, which accepts what it reports."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

import forebay
from forebay.api import views
from forebay.cli import command as shared
from forebay.cli.command import command, options
from forebay.cli.output import Number, filled, moment, print_json_array, say, table
from forebay.cli.summary import SHOWN
from forebay.model import NEEDS_A_PERSON

if TYPE_CHECKING:
    from forebay.api.status import PipelineStatus, Problem

_DISMISSALS_SHOWN = 5
_INTRODUCTIONS = {"dismiss": "To accept it", "validate": "To see what is taken"}


@command()
@shared.config
@click.option("--check", is_flag=True, help="Exit with status 1 if anything needs attention.")
@shared.as_json
def status(config: str | None, check: bool, as_json: bool) -> bool:
    """Show the pipelines at a glance."""
    pipelines = forebay.status(config=config)
    if as_json:
        print_json_array(map(views.pipeline, pipelines))
    for index, pipeline in enumerate(() if as_json else pipelines):
        if index:
            say()
        _show_status(pipeline)
    return not check or all(pipeline.ok for pipeline in pipelines)


def _show_status(found: PipelineStatus) -> None:
    into = f" → {found.target}" if found.target else ""
    verdict = "no longer in the config" if not found.configured else "ok" if found.ok else "needs attention"
    say(f"{found.pipeline}{into}: {verdict}", bold=True, fg=None if found.ok else "red")
    if any(each.table for each in found.tables):
        rows = [
            [
                each.table,
                Number.of(each.rows),
                Number.of(each.rejected, blank_zero=True),
                *(Number.of(each.files.get(key, 0), blank_zero=True) for key in found.files),
            ]
            for each in found.tables
        ]
        table(*filled(["table", "rows", "rejected rows", *found.files], rows), 2)
    elif found.files:
        counts = (f"{n:,} {'copied' if key == 'loaded' else key}" for key, n in found.files.items())
        say(f"Files: {', '.join(counts)}", 2)
    say(f"Last arrival: {moment(found.last_arrival) or 'none yet'}", 2)
    if found.next_expected:
        say(f"Next expected: {moment(found.next_expected)}", 2)
    if found.watched or found.last_pass:
        say("A watcher is running." if found.watched else f"Last pass: {moment(found.last_pass)}", 2)
    if found.queue:
        say()
        rows = [[each.path, moment(each.arrived_at), each.table, each.reason] for each in found.queue]
        table(["in the queue", "arrived", "for table", "because"], rows, 2)
    _show_problems("Needs attention", found.problems, "red")
    _show_problems("Worth a look", found.warnings, "yellow")
    if found.dismissed:
        say()
        say("Dismissed", 2, bold=True)
        table([], [[moment(each.at), each.describe()] for each in found.dismissed[-_DISMISSALS_SHOWN:]], 4)
        _more(len(found.dismissed) - _DISMISSALS_SHOWN)


def _show_problems(title: str, problems: list[Problem], colour: str) -> None:
    if problems:
        say()
        say(title, 2, bold=True)
    # A few of each kind, so that many bad files cannot push a missing day out of sight.
    for kind in dict.fromkeys(problem.kind for problem in problems):
        own = [problem for problem in problems if problem.kind == kind]
        for problem in own[:SHOWN]:
            say(f"{kind.replace('_', ' ')}:", 4, fg=colour)
            say(problem.message, 6)
            if _adds_to(problem.message, problem.command):
                say(f"{_INTRODUCTIONS.get(problem.command.split()[1], 'Once it is put right')}: {problem.command}", 6)
            if _adds_to(problem.message, problem.give_up):
                say(f"To give it up: {problem.give_up}", 6)
        _more(sum(problem.count if kind in NEEDS_A_PERSON else 1 for problem in own[SHOWN:]))


def _adds_to(message: str, command: str) -> bool:
    """A file's own message may already give the command, perhaps with its words in another order."""
    return not set(command.split()) <= set(message.split())


def _more(count: int) -> None:
    if count > 0:
        say(f"And {count:,} more: see `forebay status --json` and `forebay files`.", 4, dim=True)


@command()
@click.argument("subjects", nargs=-1, metavar="[PATH | DATE | NUMBER]...")
@click.option("--reason", metavar="TEXT", required=True, help="Why. It is kept, and `status` and `why` show it.")
@options(shared.config, shared.pipeline, shared.connection)
@click.option("--each", metavar="VALUE", help="Only this value of `expect.each`. Alone, it is no longer expected.")
@click.option("--pattern", metavar="GLOB", help="The quarantined, held or failed files whose names match.")
@click.option("--gaps", is_flag=True, help="Every gap that there is now.")
@shared.as_json
def dismiss(subjects: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Accept a known gap or loss, so that it no longer needs attention.

    Give a file's path, a date, a counter, or a range such as 17..19.

    No row is added or removed. A dismissed file stays out until it changes or is retried. With --pipeline alone, a
    pipeline that is no longer in the config leaves `status`.

    \b
      forebay dismiss 2031-12-25..2031-12-26 --reason "Holidays"
      forebay dismiss orders_0304.csv --reason "Sent again as orders_0304b.csv"
      forebay dismiss --each north --reason "The branch has closed"
    """
    dismissed = forebay.dismiss(subjects, **arguments)
    if as_json:
        return print_json_array(map(views.dismissal, dismissed))
    for each in dismissed:
        say(f"Dismissed {each.describe()}")
    return None if dismissed else say("There was nothing to dismiss.")


COMMANDS = (status, dismiss)

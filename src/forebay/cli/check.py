"""`check`, and how its result is shown. `run --dry-run` shows the same."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

import click

import forebay
from forebay.cli import command as shared
from forebay.cli.command import command, options
from forebay.cli.output import plain, print_json_array, say
from forebay.text.wording import counted

if TYPE_CHECKING:
    from forebay.reports.checks import Check, FileCheck
    from forebay.reports.faults import Fault

_SHOWN = 30  # Files without a fault
_OUTCOMES = {
    "load": ("would load", "green"),
    "copy": ("would be copied", "green"),
    "skip": ("would be skipped", None),
    "wait": ("would wait", "cyan"),
    "hold": ("would be held", "yellow"),
    "quarantine": ("would be quarantined", "red"),
    "fail": ("could not be read", "red"),
}
report_option = click.option("--report", metavar="FILE", help="Write a report for the sender, as .html or .csv.")


@command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@options(shared.config, shared.pipeline, report_option, shared.as_json)
@click.option("--offline", is_flag=True, help="Reach no target, and need no secrets. The first file gives the types.")
def check(files: tuple[str, ...], as_json: bool, report: str | None, **arguments: Any) -> bool:
    """List every fault of some files. Changes nothing.

    Each FILE is read as a pass would read it, against its table's contract and its pipeline's rules.

    \b
      forebay check inbox/orders.csv
      forebay check orders.csv --pipeline orders --report faults.html
    """
    found = forebay.check(files, report=report, **arguments)
    show_check(found, as_json, report)
    return found.ok


def show_check(found: Check, as_json: bool, report: str | None) -> None:
    if as_json:
        print_json_array(map(_as_data, found.faults()))
        for file in found.files:
            if file.outcome in ("fail", "hold"):
                say(f"{file.file}: {file.reason}", error=True)
    else:
        _show_files(found, lists_faults=not report)
        if report:
            say(f"Wrote {report}.")
    for problem in found.problems:
        say(problem, error=True, fg="red")


def _as_data(fault: Fault) -> dict[str, Any]:
    return {
        **{key: getattr(fault, key) for key in ("file", "sheet", "line", "column", "reason", "value")},
        "kind": fault.problem.kind,
        "expected": fault.problem.expected or None,
    }


def _show_files(found: Check, lists_faults: bool) -> None:
    several_pipelines = len({file.pipeline for file in found.files}) > 1
    quiet, told = 0, set[str]()
    for file in found.files:
        notes = [note for note in file.notes if note not in told]
        is_quiet = not (file.faults or notes) and file.outcome not in ("hold", "fail")
        if (quiet := quiet + is_quiet) > _SHOWN and is_quiet:
            continue
        words, colour = _OUTCOMES[file.outcome]
        name = f"{file.file} ({file.pipeline})" if several_pipelines else file.file
        say(f"{name} {words}{_figures(file)}.", fg=colour)
        for line in filter(None, (file.reason, *notes)):
            say(line, 2, dim=True)
        told.update(notes)
        _show_faults(file, lists_faults)
    if quiet > _SHOWN:
        say(f"{counted(quiet - _SHOWN, 'more file')} without a fault.")
    if len(found.files) > 1:
        faulty = [len(file.faults) for file in found.files if file.faults]
        say(f"\n{counted(sum(faulty), 'fault')}, in {len(faulty):,} of {len(found.files):,} files.", bold=True)
    elif not (found.files or found.problems):
        say("Nothing to do.")


def _figures(file: FileCheck) -> str:
    faults = counted(len(file.faults), "fault")
    if file.outcome != "load":
        return f": {faults}" if file.faults else ""
    rows = f" {counted(file.good_rows, 'row')}"
    return f"{rows}, and leave out {file.bad_rows:,} with {faults}" if file.faults else rows


def _show_faults(file: FileCheck, each: bool) -> None:
    if each:
        lines = (f"  {plain(_described(fault, file))}" for fault in file.faults)
        while some := list(islice(lines, 1000)):
            click.echo("\n".join(some))
    else:
        for problem, count in file.faults.problems():
            where = f' in "{problem.heading}"' if problem.heading else ""
            say(f"{count:,} × {problem.title}{where}", 2)
    if not file.complete:
        say("Reading ended there, so later rows may have more faults.", 2, dim=True)


def _described(fault: Fault, file: FileCheck) -> str:
    place = [
        fault.file.removeprefix(file.file).removeprefix("/"),
        fault.sheet and f'sheet "{fault.sheet}"',
        f"line {fault.line}" if fault.line else "",
        fault.column and f'column "{fault.column}"',
    ]
    return ": ".join(filter(None, (", ".join(filter(None, place)), fault.reason)))


COMMANDS = (check,)

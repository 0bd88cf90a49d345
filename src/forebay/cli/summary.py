"""Shows a pass: a progress bar while it is long, and a summary at its end."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence

from forebay.api import views
from forebay.cli.output import COLOURS, Number, heading, print_json, say, table
from forebay.model import FileState
from forebay.model.report import Progress, Report, TableReport
from forebay.text.wording import counted

SHOWN = 15
_BAR_AFTER = 1.0
_EXTRAS = ("rejected", "duplicates", "undone", "removed")


def show_pass(work: Callable[[Progress], Report], as_json: bool) -> bool:
    progress, done = Progress(), threading.Event()
    bar = threading.Thread(target=_bar, args=(progress, done), daemon=True)
    if sys.stderr.isatty():
        bar.start()
    try:
        report = work(progress)
    finally:
        done.set()
        if bar.is_alive():
            bar.join()
    if as_json:
        print_json(views.report(report))
    else:
        _summarise(report)
    return report.ok


def _bar(progress: Progress, done: threading.Event) -> None:
    if done.wait(_BAR_AFTER):
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TextColumn("{task.fields[count]}")
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None, count="")
        while not done.wait(0.1):
            count = (
                f"{progress.files_done:,} of {counted(progress.files, 'file')}, {counted(progress.rows_read, 'row')}"
            )
            total = progress.bytes if progress.files > 1 else None  # One file's end is not known in advance.
            bar.update(task, description=progress.doing, total=total, completed=progress.bytes_done, count=count)


def _summarise(report: Report) -> None:
    say(_headline(report), bold=True)
    if tables := [each for each in report.tables if each.table and _has_figures(each)]:
        extras = [key for key in _EXTRAS if any(getattr(each, key) for each in tables)]
        keys = ["files", "rows", *extras] if report.files or not extras else extras
        say()
        header = ["table", *("rows removed" if key == "removed" else key for key in keys)]
        rows = [[each.table, *(Number.of(getattr(each, key)) for key in keys)] for each in tables]
        effects = next((list(each.counts) for each in tables if each.counts), [])
        for row, each in zip(rows, tables, strict=True):
            row += [Number.of(each.counts[effect]) if each.counts else "" for effect in effects]
        table([*header, *effects], rows, 2)
    notes = [f"{each.table}: {change}" for each in report.tables for change in each.changes]
    notes += [note.describe() for note in report.notes]
    if notes:
        heading("Noted")
        for note in notes[: 2 * SHOWN]:
            say(note, 2)
        _more(len(notes) - 2 * SHOWN, "`forebay why PATH` has each file's notes")
    if report.waiting:
        heading("Waiting")
        show_files(report.waiting, labelled=False)
    if report.attention or report.problems:
        heading("Needs attention")
        for problem in report.problems:
            say(problem, 2, fg="red")
        show_files([state for state in report.attention if state.reason not in report.problems])
        if failed := sum(state.reason in report.problems for state in report.attention):
            say(f"{counted(failed, 'file')} failed because of that. The next pass tries again.", 2)
    if any(each.rejected for each in report.tables):
        say("\nSee the rejected rows with: forebay rejects")
    if report.unresolved:
        say(f"\nStill unresolved from earlier passes: {counted(report.unresolved, 'file')}. See `forebay status`.")


def _has_figures(table: TableReport) -> bool:
    return bool(table.files or table.rows or table.counts or any(getattr(table, key) for key in _EXTRAS))


def _headline(report: Report) -> str:
    copied = sum(each.files for each in report.tables if not each.table)
    loaded = report.files - copied
    parts = [f"loaded {counted(report.rows, 'row')} from {counted(loaded, 'file')}"] if loaded else []
    others = ("copied", copied, "file"), ("skipped", report.duplicates, "duplicate"), ("undid", report.undone, "file")
    parts += [f"{verb} {counted(count, noun)}" for verb, count, noun in others if count]
    if parts:
        text = f"{' and '.join(parts)} in {report.seconds:.1f} s."
        return text[0].upper() + text[1:]
    if report.attention or report.problems or report.waiting:
        return "Nothing was loaded."
    if report.unchanged:
        return f"Nothing new: {counted(report.unchanged, 'file')} as before."
    return "Nothing new." if report.unresolved else "No files to load."


def show_files(states: Sequence[FileState], labelled: bool = True, total: int | None = None) -> None:
    for state in states[:SHOWN]:
        if labelled:
            say(f"{state.status}:", 2, fg=COLOURS.get(state.status))
        say(state.told, 4 if labelled else 2)
    _more((total or len(states)) - min(len(states), SHOWN), "see `forebay files`")


def _more(count: int, where: str) -> None:
    if count > 0:
        say(f"And {count:,} more: {where}.", 2, dim=True)

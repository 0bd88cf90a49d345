"""The commands about files: `files`, `why`, `rejects`, `retry`, `undo` and `rename`."""

from __future__ import annotations

import re
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

import click

import forebay
from forebay.api import views
from forebay.cli import command as shared
from forebay.cli.cells import export_csv
from forebay.cli.command import command, options
from forebay.cli.output import COLOURS, Number, filled, heading, moment, print_json_array, say, table
from forebay.cli.summary import show_pass
from forebay.model import STATUSES, Event, FileState
from forebay.text.wording import counted, row_counts

if TYPE_CHECKING:
    from forebay.api.history import History

_where = options(shared.config, shared.pipeline, shared.connection)
_paths = click.argument("paths", nargs=-1, metavar="[PATH]...")
_LOADS = {
    "loaded": "in the table",
    "undone": "undone; `retry --load` brings it back",
    "replaced": "replaced; `retry --load` brings it back",
    "deleted": "deleted from the source; a copy is kept",
}


@command()
@click.argument("search", required=False)
@options(shared.config, shared.pipeline)
@click.option("--status", multiple=True, type=click.Choice(STATUSES), help="Only files with this status.")
@click.option("--table", "table_name", metavar="NAME", help="Only the files of this table.")
@click.option("--newest", is_flag=True, help="Newest first, instead of by path.")
@click.option("--limit", metavar="N", type=click.IntRange(1), help="At most this many.")
@shared.as_json
def files(table_name: str | None, newest: bool, as_json: bool, **arguments: Any) -> None:
    """List every file and its status.

    SEARCH is any part of a path.
    """
    found = forebay.files(table=table_name, order="newest" if newest else "path", **arguments)
    if as_json:
        return print_json_array(map(views.file, found))
    rows = [[f.pipeline, f.connection, f.path, f.status, f.table, Number.of(f.rows), _brief(f)] for f in found]
    header = ["pipeline", "connection", "path", "status", "table", "rows", "reason"]
    return table(*filled(header, rows, "pipeline", "connection")) if rows else say("No files.")


def _brief(told: FileState | Event) -> str:
    """The first line of a reason, for beside the path."""
    return re.sub(f"^{re.escape(told.path)}[,:] ", "", told.reason.partition("\n")[0])


@command()
@click.argument("path", required=False)
@click.option("--table", "table_name", metavar="NAME", help="With --key: a keyed table.")
@click.option("--key", metavar="[COLUMN=]VALUE", multiple=True, help="Show the history of the row with this key.")
@options(_where, shared.as_json)
def why(path: str | None, table_name: str | None, key: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Tell one file's history, or one row's.

    PATH is relative to its source. For a row of a keyed table, give --table and --key instead.
    """
    if bool(path) == bool(key) or (table_name and not key):
        raise click.UsageError("Give a PATH, or --table and --key.")
    if not path:
        from forebay.cli.row_story import show_story

        story = forebay.why_row(table_name or "", key, config=arguments["config"], pipeline=arguments["pipeline"])
        show_story(story, as_json)
        return
    found = forebay.why(path, **arguments)
    if as_json:
        print_json_array(map(views.history, found))
    for index, history in enumerate(() if as_json else found):
        if index:
            say()
        _show_history(history, shared.debugging())


def _show_history(found: History, debug: bool) -> None:
    file = found.file
    say(f"{file.path}: {file.status}", bold=True, fg=COLOURS.get(file.status))
    if file.reason:
        say(file.reason, 2)
    facts = {
        "pipeline": file.pipeline,
        "connection": file.connection,
        "table": file.table and f"{file.table}, which has {counted(file.rows, 'row')} from this file",
        "rows": found.loads and (counts := found.loads[-1].counts) and row_counts(counts),
        "date in name": file.name_date,
        "arrived": moment(file.arrived_at),
        "copied to": file.detail.get("copy", {}).get("url"),
        "kept copy": found.kept_copy,
        "report": found.report,
    }
    say()
    table([], [[key, value] for key, value in facts.items() if value], 2)
    if found.events:
        heading("History")
        rows = [[moment(e.at), e.event, counted(e.rows, "row") if e.rows else "", _brief(e)] for e in found.events]
        table([], rows, 2)
    if len(found.loads) > 1 or any(each.status != "loaded" for each in found.loads):
        heading("Loads")
        rows = [
            [Number(e.load), e.table, moment(e.loaded_at), Number.of(e.rows), _LOADS[e.status]] for e in found.loads
        ]
        table(["load", "table", "at", "rows", ""], rows, 2)
    if found.earlier:
        heading("Earlier deliveries under this name")
        table([], [[each.path, each.status, moment(each.arrived_at), _brief(each)] for each in found.earlier], 2)
    if file.status in ("loaded", "duplicate") and file.detail.get("checked"):
        heading("Checked")
        say("\n".join(file.detail["checked"]), 2)
    if found.notes:
        heading("Noted")
        say("\n".join(found.notes), 2)
    if found.rejects:
        heading(f"Rejects: {file.rejected:,}")
        table(
            ["line", "column", "reason", "text"],
            [[Number(r.line), r.column or "", r.reason, r.text] for r in found.rejects],
            2,
            100,
        )
    if found.trace:
        heading("Stack trace")
        say(found.trace if debug else "It is kept. Add --debug to see it.", 2)


@command()
@click.argument("path", required=False)
@_where
@click.option(
    "--export", metavar="FILE", help="Write them to this CSV file, safe to open in a spreadsheet. `-` is stdout."
)
@shared.as_json
def rejects(export: str | None, as_json: bool, **arguments: Any) -> None:
    """List the bad rows that loads left out.

    These are the rows that `max_bad_rows` allowed: of the file at PATH, or of all.
    """
    found, header = forebay.rejects(**arguments), ["file", "line", "column", "reason", "text"]
    if export:
        count = export_csv(header, map(astuple, found), export)
        say(f"Wrote {counted(count, 'reject')} to {'stdout' if export == '-' else export}.", error=True)
    elif as_json:
        print_json_array(map(asdict, found))
    elif rows := [[each.file, Number(each.line), each.column or "", each.reason, each.text] for each in found]:
        table(header, rows, widest=100)
    else:
        say("No rejects.")


@command()
@options(_paths, _where)
@click.option("--all", is_flag=True, help="Every file that is quarantined, held or failed.")
@click.option("--pattern", metavar="GLOB", help="The loaded, quarantined, held or failed files whose names match.")
@click.option("--load", metavar="N", type=click.IntRange(0), help="Bring back this earlier load, as `why` lists it.")
@click.option(
    "--on-change", type=click.Choice(["replace", "append", "ignore"]), help="What to do with a held file's new content."
)
@shared.as_json
def retry(paths: tuple[str, ...], as_json: bool, **arguments: Any) -> bool:
    """Load files again, replacing any rows from them.

    A file that has left its source is loaded from `move_to`, from a kept copy, or from the rows that `undo` kept.
    """
    return show_pass(lambda progress: forebay.retry(paths, progress=progress, **arguments), as_json)


@command()
@options(_paths, _where)
@click.option("--pattern", metavar="GLOB", help="Every file whose name matches.")
@click.option("--load", metavar="N", type=click.IntRange(1), help="Only the delivery whose rows have this `_load`.")
@click.option("--table", metavar="NAME", help="The table in which `--load` counts.")
@shared.as_json
def undo(paths: tuple[str, ...], as_json: bool, **arguments: Any) -> bool:
    """Remove the rows that came from some files.

    The files stay out until they change or you retry them. A quarantined file then no longer needs attention.
    """
    return show_pass(lambda progress: forebay.undo(paths, **arguments), as_json)


@command()
@click.argument("kind", type=click.Choice(["pipeline", "connection"]))
@click.argument("old")
@click.argument("new")
@options(shared.config, shared.pipeline)
@click.option("--unrelated", is_flag=True, help="NEW is another source, whose files are all to be loaded.")
def rename(**arguments: Any) -> bool:
    """Tell forebay that a pipeline or a connection has a new name.

    Change the config first. NEW then takes over the files of OLD, so that none is loaded twice or comes back.
    """
    report = forebay.rename(**arguments)
    for line in (*(note.describe() for note in report.notes), *report.problems):
        say(line)
    return report.ok


COMMANDS = (files, why, rejects, retry, undo, rename)

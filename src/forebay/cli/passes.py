"""`load`, `run`, `watch` and `plan`."""

from __future__ import annotations

import signal
import threading
from contextlib import ExitStack
from typing import Any

import click

import forebay
from forebay.api import views
from forebay.cli import command as shared
from forebay.cli.check import report_option, show_check
from forebay.cli.command import command, options
from forebay.cli.format_flags import as_settings, format_flags, pairs
from forebay.cli.output import filled, print_json_array, say, table
from forebay.cli.summary import show_pass
from forebay.model import FileState

_NESTED = (
    ("schema_mode", "schema", "mode"),
    ("move_to", "after_load", "move_to"),
    ("date", "date", "pattern"),
    ("write_mode", "write", "mode"),
)
_PORT = click.IntRange(0, 65535)
_console_address = options(
    click.option("--host", default="127.0.0.1", show_default=True, help="The address that the console listens on."),
    click.option(
        "--port", type=_PORT, metavar="PORT", default=8470, show_default=True, help="The console's port. 0 takes any."
    ),
)
_pipelines = click.argument("pipelines", nargs=-1, metavar="[PIPELINE]...")
_scheduler = click.option("--scheduler", metavar="ADDRESS", help="Read files on this Dask cluster.")
_window = options(
    click.option(
        "--from", "start", metavar="DATE", help="Only files dated from then: 2031-03-04, 2031-03-04T10, today."
    ),
    click.option("--to", "end", metavar="DATE", help="Only files dated up to then."),
    click.option("--reload", is_flag=True, help="Load the files of those dates again, replacing their rows."),
)
source_option = click.option(
    "-o",
    "--option",
    "extra",
    metavar="KEY=VALUE",
    multiple=True,
    callback=pairs,
    help="A setting of the connection, such as key_file=id_ed25519.",
)


@command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE")
@click.option("--into", metavar="TARGET", help="A DuckDB file or a URL. Default: forebay.duckdb.")
@click.option("--table", metavar="NAME", help="One table for all files. Default: from each file's name.")
@click.option("--pattern", metavar="GLOB", help="Only files whose names match.")
@click.option("--regex", metavar="REGEX", help="Only files whose whole names match. Its groups can be used in --table.")
@click.option(
    "--group-column", "group_columns", metavar="GROUP", multiple=True, help="Add a group of --regex to every row."
)
@click.option("--date", metavar="PATTERN", help="The date in each name, such as yyyyMMdd. It fills `_date`.")
@click.option(
    "--on-change",
    type=click.Choice(["ask", "replace", "append", "tail", "ignore"]),
    help="What to do when a loaded file changes. Default: ask.",
)
@click.option("--on-error", type=click.Choice(["continue", "block"]), help="Whether later files wait behind a bad one.")
@click.option(
    "--after-load", type=click.Choice(["keep", "delete"]), help="What to do with a loaded file at its source."
)
@click.option("--move-to", metavar="FOLDER", help="Move each loaded file to this folder inside the source.")
@click.option("--error-to", metavar="URL", help="A folder or bucket that gets each quarantined file and its reason.")
@click.option("--cooldown", metavar="DURATION", help="How long a changed file waits after its last load. Default: 0s.")
@click.option("--settle", metavar="DURATION", help="How long a file must stand unchanged. Default: 2s.")
@click.option(
    "--done-marker", metavar="TEMPLATE", help="Wait for this marker beside each file, such as '${name}.done'."
)
@click.option(
    "--duplicate-window",
    metavar="DURATION",
    help="How long equal content counts as a duplicate. Default: the files' paths decide.",
)
@click.option(
    "--alphabetical/--oldest-first", "process_files_alphabetically", default=None, help="The order of loading."
)
@click.option(
    "--max-bad-rows",
    metavar="N|N%",
    help="Bad rows that a file may have. They are kept as rejects.",
)
@click.option(
    "--column", "columns", metavar="NAME=TYPE", multiple=True, callback=pairs, help="Declare a column's type."
)
@click.option("--rename", metavar="OLD=NEW", multiple=True, callback=pairs, help="Give a column another name.")
@click.option(
    "--schema-mode", type=click.Choice(["evolve", "strict"]), help="Whether columns may be added and widened."
)
@click.option("--key", metavar="COLUMN", multiple=True, help="Keep the table current by this column.")
@click.option(
    "--write",
    "write_mode",
    type=click.Choice(["append", "merge", "snapshot"]),
    help="How rows change the table. Default: append, or merge with --key.",
)
@click.option(
    "--order-by", metavar="COLUMN", multiple=True, help="The column that says which row of a key is the last."
)
@click.option(
    "--delete-when",
    metavar="COLUMN=VALUE",
    multiple=True,
    callback=pairs,
    help="A row with this value deletes its key.",
)
@click.option("--per", metavar="COLUMN", multiple=True, help="Keep the latest snapshot for each value of this column.")
@click.option("--history/--no-history", default=None, help="Keep every version of each row in TABLE_history.")
@click.option("--attempts", metavar="N", type=int, help="How often to try a failing source or target. Default: 3.")
@click.option("--copy-to", metavar="URL", help="Make raw copies there. Without --into, files are only copied.")
@source_option
@format_flags
@click.option("--watch", is_flag=True, help="Keep polling until stopped.")
@click.option("--poll-interval", metavar="DURATION", help="With --watch: the time between listings. Default: 5s.")
@click.option("--debounce", metavar="DURATION", help="With --watch: load once no file came for this long. Default: 5s.")
@click.option("--max-wait", metavar="DURATION", help="With --watch: the most that --debounce may delay. Default: 1m.")
@click.option("--reset", is_flag=True, help="Forget the flags of earlier calls for this SOURCE.")
@_scheduler
@shared.as_json
def load(
    sources: tuple[str, ...],
    extra: dict[str, str] | None,
    watch: bool,
    scheduler: str | None,
    as_json: bool,
    **flags: Any,
) -> bool:
    """Load a file, folder or URL, with no config.

    Each file is loaded once, so it is safe to run again. The flags are remembered for this SOURCE, and the other
    commands then work with no arguments.

    \b
      forebay load inbox
      forebay load inbox --table orders --on-change replace
      forebay load sftp://etl@host/Export -o key_file=id_ed25519 --into postgresql://etl@db/warehouse
    """
    if len(sources) > 1:
        raise click.UsageError("Give one SOURCE. For several files, give their folder and a quoted --pattern.")
    source, settings = {"url": sources[0], **(extra or {})}, _pipeline_settings(flags)
    if not watch:
        return show_pass(
            lambda progress: forebay.load(source, scheduler=scheduler, progress=progress, **settings), as_json
        )
    from forebay.api.loading import project_for

    shared.start_logging(as_json)
    forebay.watch(config=project_for(source, **settings), stop=stop_on_signals(), scheduler=scheduler)
    return True


def _pipeline_settings(flags: dict[str, Any]) -> dict[str, Any]:
    settings = as_settings(
        flags | {name: list(flags[name]) or None for name in ("group_columns", "key", "order_by", "per")}
    )
    if "move_to" in settings and "after_load" in settings:
        raise click.UsageError("Give --move-to or --after-load, not both.")
    for flag, section, key in _NESTED:
        if flag in settings:
            settings[section] = {key: settings.pop(flag)}
    return settings


@command()
@options(_pipelines, shared.config, _window, _scheduler, shared.as_json)
@click.option("--dry-run", is_flag=True, help="Check every file that would be loaded, and change nothing.")
@report_option
def run(pipelines: tuple[str, ...], as_json: bool, dry_run: bool, report: str | None, **arguments: Any) -> bool:
    """Load what is new, and then stop. This is one pass."""
    if dry_run:
        del arguments["scheduler"]
        found = forebay.dry_run(pipelines, report=report, **arguments)
        show_check(found, as_json, report)
        return found.would_pass
    if report:
        raise click.UsageError("--report needs --dry-run. A pass keeps a report beside each file that it quarantines.")
    return show_pass(lambda progress: forebay.run(pipelines, progress=progress, **arguments), as_json)


@command()
@options(_pipelines, shared.config, _window, shared.as_json)
def plan(pipelines: tuple[str, ...], as_json: bool, **arguments: Any) -> bool:
    """Show what a pass would do, in order. Changes nothing."""
    planned = forebay.plan(pipelines, **arguments)
    if as_json:
        print_json_array(map(views.file, planned.files))
    elif planned.files:
        rows = [[_verb(f), f.pipeline, f.connection, f.path, f.table, f.reason] for f in planned.files]
        table(*filled(["would", "pipeline", "connection", "path", "table", "because"], rows, "pipeline", "connection"))
    elif not (planned.problems or planned.notes):
        say("Nothing to do.")
    for line in (*planned.notes, *planned.problems):
        say(line, error=True)
    return not planned.problems


def _verb(file: FileState) -> str:
    if file.detail["action"] == "wait":
        return "wait"
    # Whether a file that is loaded has really changed is known only once it has been read.
    return "check" if file.loaded_at else "load" if file.table else "copy"


@command()
@options(_pipelines, shared.config, _scheduler)
@click.option("--json-logs", "--json", "json_logs", is_flag=True, help="Log one JSON object a line.")
@click.option(
    "--metrics", metavar="[HOST:]PORT", help="Serve /metrics and /health. The host is 127.0.0.1 unless given."
)
@click.option("--ui", is_flag=True, help="Serve the web console too.")
@_console_address
def watch(
    pipelines: tuple[str, ...],
    config: str | None,
    metrics: str | None,
    ui: bool,
    host: str,
    port: int,
    scheduler: str | None,
) -> None:
    """Poll the sources and load what arrives, until SIGTERM or Ctrl-C."""
    metrics_host, _, number = (metrics or "").rpartition(":")
    if metrics and not (number.isdecimal() and int(number) < 65536):
        raise click.BadParameter("write PORT or HOST:PORT", param_hint="--metrics")
    stop = stop_on_signals()
    with ExitStack() as stack:
        if ui:
            say(stack.enter_context(forebay.ui(config=config, host=host, port=port)))
        address = (metrics_host or "127.0.0.1", int(number)) if metrics else None
        forebay.watch(pipelines, config=config, stop=stop, metrics=address, scheduler=scheduler)


@command()
@shared.config
@_console_address
def ui(config: str | None, host: str, port: int) -> None:
    """Serve the web console. Open the URL that it prints, which holds its token."""
    stop = stop_on_signals()
    with forebay.ui(config=config, host=host, port=port) as url:
        say(url)
        while not stop.wait(0.5):
            pass


def stop_on_signals() -> threading.Event:
    """The first signal asks for a clean end. A second one is not caught."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # On another thread: this one may have been interrupted while it held the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, handle)
    return stop


COMMANDS = (load, run, watch, plan, ui)

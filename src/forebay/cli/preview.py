"""`sniff` and `preview`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

import forebay
from forebay.cli import command as shared
from forebay.cli.cells import cell, for_json
from forebay.cli.command import command, options
from forebay.cli.format_flags import as_settings, format_flags
from forebay.cli.output import print_json, say, table
from forebay.cli.passes import source_option
from forebay.errors import BadFile, ConnectionError
from forebay.text.redaction import name_of

if TYPE_CHECKING:
    from forebay.api.preview import Preview, Sniffed

T = TypeVar("T")
WIDEST_CELL = 40
_files = click.argument("files", nargs=-1, required=True, metavar="FILE...")
_at_a_url = options(
    source_option,
    click.option("--pattern", metavar="GLOB", help="Of the files at a URL, read the newest whose name matches."),
)
_plugins = click.option(
    "--plugin", "plugins", metavar="MODULE", multiple=True, help="Import this module first, for the parsers in it."
)


@command()
@_files
@format_flags
@_at_a_url
@_plugins
@shared.as_json
def sniff(files: tuple[str, ...], extra: dict[str, str] | None, as_json: bool, **flags: Any) -> bool:
    """Say what each file is: its format, dialect, columns and types.

    FILE may be a URL.
    """

    def data(found: Sniffed) -> dict[str, Any]:
        keys = ("file", "format", "compression", "encoding", "delimiter", "quote", "header", "notes", "members")
        columns = [{"name": column.name, "type": column.type} for column in found.columns]
        sheets = {"sheets": found.sheets} if found.sheets else {}
        return {key: getattr(found, key) for key in keys} | sheets | {"columns": columns}

    def show(found: Sniffed) -> None:
        facts = {"format": found.format, "packed as": ", ".join(found.wrappers) or None}
        facts |= {key: json.dumps(value, ensure_ascii=False) for key, value in found.dialect.items() if key != "type"}
        table([], [[key, value] for key, value in facts.items() if value], 2)
        say()
        table(["column", "type"], [[each.name, "(empty)" if each.empty else each.type] for each in found.columns], 2)
        _notes(found.notes)

    def look(file: str) -> Sniffed:
        return forebay.sniff({"url": file, **extra} if extra else file, **as_settings(flags))

    return _each(files, look, data if as_json else None, show)


@command()
@_files
@click.option("--raw", is_flag=True, help="Show the cells as text, before any type is given to them.")
@click.option(
    "--limit", metavar="N", type=click.IntRange(0), default=20, show_default=True, help="How many rows. 0 shows all."
)
@format_flags
@_at_a_url
@_plugins
@shared.as_json
def preview(
    files: tuple[str, ...], raw: bool, limit: int, extra: dict[str, str] | None, as_json: bool, **flags: Any
) -> bool:
    """Show each file's first rows, with their types.

    Use the format flags to try settings. Of a pipeline's own settings, only its masks and dropped columns apply: to try
    them all, use `check`. FILE may be a URL.
    """

    def data(found: Preview) -> dict[str, Any]:
        bad = [{"line": reject.line, "reason": reject.reason} for reject in found.bad_rows]
        shown = {
            "file": found.file,
            "header": found.header,
            "rows": for_json(found.rows),
            "bad_rows": bad,
            "notes": found.notes,
        }
        return shown if raw else shown | {"types": found.types}

    def show(found: Preview) -> None:
        rows = [[cell(value) for value in row] for row in found.rows]
        table(found.header or [], [found.types, *rows] if found.types else rows, 2, WIDEST_CELL if limit else None)
        bad = found.bad_rows[: limit or None]
        _notes([*found.notes, *(f"Bad row, line {reject.line}: {reject.reason}" for reject in bad)])

    def look(file: str) -> Preview:
        return forebay.preview({"url": file, **extra} if extra else file, limit=limit, raw=raw, **as_settings(flags))

    return _each(files, look, data if as_json else None, show)


def _each(
    files: Sequence[str], look: Callable[[str], T], data: Callable[[T], Any] | None, show: Callable[[T], None]
) -> bool:
    readable = True
    for index, given in enumerate(files):
        file = name_of(given) if "://" in given else given
        if not data:
            say(f"\n{file}" if index else file, bold=True)
        try:
            found = look(given)
        except (BadFile, ConnectionError, OSError) as error:
            readable = False
            cause = f"It cannot be read: {error.strerror or error}." if isinstance(error, OSError) else str(error)
            print_json({"file": file, "error": cause}) if data else say(cause, 2, fg="red")
        else:
            print_json(data(found)) if data else show(found)
    return readable


def _notes(notes: Sequence[str]) -> None:
    if notes:
        say("\n" + "\n".join(notes), 2)


COMMANDS = (sniff, preview)

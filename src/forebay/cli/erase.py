"""`erase`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, TextIO

import click

import forebay
from forebay.cli import command as shared
from forebay.cli.command import command, options
from forebay.cli.output import print_json, say
from forebay.text.wording import counted

if TYPE_CHECKING:
    from forebay.engine.commands.erase import Erasure


@command()
@click.argument("table")
@click.option("--column", metavar="NAME", required=True, help="The column, as the table names it.")
@click.option("--value", "values", metavar="VALUE", multiple=True, help="The value, as the files write it.")
@click.option(
    "--values-from",
    type=click.File(encoding="utf-8-sig"),
    metavar="FILE",
    help="One value a line, or - for standard input. This keeps values out of the shell's history.",
)
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.option("--dry-run", is_flag=True, help="Only count what would be erased.")
@click.option("--allow", is_flag=True, help="Erase nothing, and let these values load again.")
@click.option("--allow-all", is_flag=True, help="The same for every value that was erased from the column.")
@options(shared.config, shared.pipeline, shared.as_json)
def erase(
    table: str,
    column: str,
    values: tuple[str, ...],
    values_from: TextIO | None,
    yes: bool,
    dry_run: bool,
    allow: bool,
    allow_all: bool,
    as_json: bool,
    **where: Any,
) -> bool:
    """Remove a person's rows permanently.

    The rows go from the table, its history and versions, and the kept copies and rejects. Later loads and reloads
    leave them out.

    \b
      forebay erase orders --column email --value ann@example.com
    """
    wanted = [*values, *(line.strip() for line in values_from or () if line.strip())]
    if bool(wanted) == allow_all:
        raise click.UsageError("Give --value or --values-from" + (", or else --allow-all." if allow_all else "."))
    if allow or allow_all:
        if dry_run:
            raise click.UsageError("--dry-run is only for erasing.")
        if allow_all and not yes:
            _confirm(f'Let everything that was erased from column "{column}" load again?')
        _show_allowed(forebay.allow_erased(table, column, wanted or None, **where), as_json)
        return True
    if not (yes or dry_run):
        _show(forebay.erase(table, column, wanted, dry_run=True, **where), "Would erase", to_errors=True)
        _confirm("This cannot be undone. Erase?")
    done = forebay.erase(table, column, wanted, dry_run=dry_run, **where)
    if as_json:
        print_json(asdict(done) | {"ok": done.ok})
    else:
        _show(done, "Would erase" if dry_run else "Erased", with_reach=yes or dry_run)
    return done.ok


def _confirm(question: str) -> None:
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise click.ClickException("Nothing was changed. To go ahead without being asked, add --yes.") from None


def _show_allowed(changed: bool, as_json: bool) -> None:
    if as_json:
        print_json({"changed": changed})
    elif changed:
        say("Later loads will take those rows. For files that are loaded already, use `forebay retry`.")
    else:
        say("No such value was kept out.")


def _show(done: Erasure, verb: str, to_errors: bool = False, with_reach: bool = True) -> None:
    parts = [f'{counted(done.rows, "row")} from "{done.table}"']
    parts += [counted(done.rejects, "reject")] if done.rejects else []
    parts += [f"{counted(done.removed_rows, 'row')} of undone or replaced files"] if done.removed_rows else []
    say(f"{verb} {', '.join(parts)}.", error=to_errors, bold=True)
    if done.copies:
        say(f"Also from the kept copies of: {', '.join(done.copies)}", error=to_errors)
    say(f'Later loads leave out the rows with such a value in "{done.column}".', error=to_errors)
    if with_reach:
        say("\nforebay cannot reach:", error=to_errors)
        for place in done.out_of_reach:
            say(place, 2, error=to_errors)
    for problem in done.problems:
        say(f"\n{problem}", error=to_errors, fg="red")


COMMANDS = (erase,)

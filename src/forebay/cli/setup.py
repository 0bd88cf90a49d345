"""`init` and `validate`."""

from __future__ import annotations

import json
from dataclasses import asdict

import click

import forebay
from forebay.cli import command as shared
from forebay.cli.command import command
from forebay.cli.output import Number, filled, heading, print_json, say, table
from forebay.cli.passes import source_option
from forebay.text.wording import counted

SHOWN = 50


@command()
@click.argument("source")
@click.option("-c", "--config", metavar="FILE", default="forebay.yaml", show_default=True, help="The file to write.")
@click.option("--into", metavar="TARGET", help="A DuckDB file or a URL. Default: forebay.duckdb.")
@click.option("--force", is_flag=True, help="Write over an existing config.")
@source_option
@shared.as_json
def init(source: str, config: str, into: str | None, force: bool, extra: dict[str, str] | None, as_json: bool) -> None:
    """Look at the files in SOURCE, and write a config for them."""
    from forebay.api.setup import CARRIED_ON

    drafts = forebay.init({"url": source, **extra} if extra else source, config=config, into=into, force=force)
    if as_json:
        return print_json([asdict(draft) for draft in drafts])
    say(f"Wrote {config}, with {counted(len(drafts), 'pipeline')}.\n", bold=True)
    rows = [
        [
            draft.name,
            Number.of(len(draft.paths)),
            draft.settings.get("pattern") or draft.settings.get("regex", ""),
            draft.settings.get("format", {}).get("type", ""),
            draft.settings.get("date", {}).get("pattern", ""),
            Number.of(len(draft.columns), blank_zero=True),
        ]
        for draft in drafts
    ]
    table(["pipeline", "files", "pattern", "format", "date", "columns"], rows, 2)
    if drafts[0].notes[:1] == [CARRIED_ON]:
        say(f"\n{CARRIED_ON}")
    elif not drafts[0].paths:
        say("\nThe source has no files yet, so nothing was detected. Once it has some, run this again with --force.")
    if personal := [[draft.name, name, kind] for draft in drafts for name, kind in draft.personal.items()]:
        say(f"\nThese columns look like personal data. {config} shows how to mask them before the first run.\n")
        table(["pipeline", "column", "looks like"], personal, 2)
    if variables := drafts[0].variables:
        say(f"\nSecrets are not written to it. Set {' and '.join(variables)} in the environment.")
    option = "" if config == "forebay.yaml" else f" -c {config}"
    return say(f"\nNext: forebay validate{option}, then forebay run{option}.")


@command()
@shared.config
@shared.as_json
@click.option("--json-schema", is_flag=True, help="Print the config's JSON Schema, for an editor, and check nothing.")
@click.option("--offline", is_flag=True, help="Check only the config itself. It reaches nothing, and needs no secrets.")
def validate(config: str | None, as_json: bool, json_schema: bool, offline: bool) -> bool:
    """Check the config, and try its sources and targets.

    It lists the files that match, and changes nothing.
    """
    if json_schema:
        from forebay.config.json_schema import json_schema as make

        click.echo(json.dumps(make(), indent=2))
        return True
    found = forebay.validate(config=config, offline=offline)
    if as_json:
        print_json(asdict(found) | {"ok": found.ok})
        return found.ok
    say("The config is valid." if found.ok else "The config can be read, but not everything in it works.", bold=True)
    for check in () if offline else found.pipelines:
        others = f", and {check.others:,} that it does not take, such as {check.other}" if check.others else ""
        heading(f"{check.pipeline}: {counted(len(check.files), 'file')}{others}")
        if check.files:
            rows = [[f.connection, f.path, Number.of(f.size), f.table, f.date, f.copy] for f in check.files[-SHOWN:]]
            table(*filled(["connection", "path", "bytes", "table", "date", "copy"], rows), 2)
        if len(check.files) > SHOWN:
            say(f"These are the last {SHOWN}. `--json` lists all.", 2, dim=True)
        for findings, colour in ((check.warnings, "yellow"), (check.problems, "red")):
            for finding in findings:
                names_itself = finding.setting.startswith("connections")
                say(finding.message if names_itself else f"{finding.setting}: {finding.message}", 2, fg=colour)
    if offline:
        say("No source, target, ledger or alert channel was reached.", dim=True)
    for lines, colour in ((found.warnings, "yellow"), (found.problems, "red")):
        for line in lines:
            say(line, fg=colour)
    return found.ok


COMMANDS = (init, validate)

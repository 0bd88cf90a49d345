"""`selftest`, and how its findings are shown."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import forebay
from forebay.cli import command as shared
from forebay.cli.command import command, options
from forebay.cli.output import print_json_array, say
from forebay.text.wording import counted

if TYPE_CHECKING:
    from forebay.testing.selftest.results import Finding, SelfTest

_COLOURS = {"held": "green", "denied": "yellow", "failed": "red"}


def _as_settings(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Write KEY=VALUE, as in region=eu-west-1.")
    return dict(pair.split("=", 1) for pair in pairs)


@command()
@click.argument("url", required=False)
@options(shared.config, shared.pipeline)
@click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_as_settings,
    help="A setting of this source or target. For a secret, write 'KEY=${env:NAME}'.",
)
@click.option("--fetch", is_flag=True, help="Also download the smallest of a source's own files.")
@shared.as_json
def selftest(url: str | None, as_json: bool, **arguments: Any) -> bool:
    """Test a target or source, using temporary tables or files.

    It shows what works and which permission is missing, then cleans up. Without URL, it tests every source
    and target of the config.

    \b
      forebay selftest postgresql://etl@db.example.com/warehouse
      forebay selftest s3://exports/orders --set region=eu-west-1
    """
    results = forebay.selftest(url, tell=None if as_json else _show_finding, **arguments)
    if as_json:
        print_json_array(asdict(result) | {"ok": result.ok} for result in results)
    for result in () if as_json else results:
        _show_summary(result)
    return all(result.ok for result in results)


def _show_finding(result: SelfTest, finding: Finding) -> None:
    if len(result.findings) == 1:
        say(f"Testing the {result.role} {result.place}", bold=True)
    say(f"{finding.outcome:8} {finding.check}", 2, fg=_COLOURS.get(finding.outcome))
    if finding.reason:
        say(finding.reason, 11)


def _show_summary(result: SelfTest) -> None:
    outcomes = [each.outcome for each in result.findings]
    tried = len(outcomes) - outcomes.count("skipped")
    say()
    say(f"{result.place}: {outcomes.count('held')} of {counted(tried, 'check')} held.", bold=True)
    for right in dict.fromkeys(each.right for each in result.findings if each.right):
        say(f"Missing: the permission to {right}.", 2)
    for left in result.left_behind:
        say(f"Remove by hand. {left}", 2, fg="red")
    for note in result.notes or ([] if result.left_behind else ["Nothing was left behind."]):
        say(note, 2)


COMMANDS = (selftest,)

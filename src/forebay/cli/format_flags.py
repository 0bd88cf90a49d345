"""The flags that say how to read a file, which `load`, `sniff` and `preview` share."""

from __future__ import annotations

import os
from dataclasses import fields
from typing import Any

import click

from forebay.cli.command import options
from forebay.model.options import FormatOptions

_ABOUT = {each.name: each.metadata["description"] for each in fields(FormatOptions)}


def _flag(key: str, *names: str, **more: Any) -> Any:
    return click.option(*(names or [f"--{key.replace('_', '-')}"]), key, help=_ABOUT[key], **more)


def _widths(context: click.Context, parameter: click.Parameter, value: str | None) -> list[str] | None:
    return value.replace(",", " ").split() if value else None


def _sheet(context: click.Context, parameter: click.Parameter, value: str | None) -> str | int | None:
    return int(value) if value and value.isdecimal() and len(value) < 4 else value


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    if any("=" not in value for value in values):
        raise click.BadParameter(f"write it as {parameter.metavar}")
    return dict(value.split("=", 1) for value in values) or None


format_flags = options(
    _flag("type", "--format", "--type", metavar="TYPE"),
    _flag("compression"),
    _flag("encoding"),
    _flag("delimiter"),
    _flag("quote", metavar="CHAR"),
    _flag("escape", metavar="CHAR"),
    _flag("header", "--header/--no-header", default=None),
    _flag("header_rows", metavar="N", type=int),
    _flag("skip_rows", metavar="N", type=int),
    _flag("header_record", metavar="REGEX"),
    _flag("skip_footer", metavar="N", type=int),
    _flag("totals", type=click.Choice(["keep", "drop"])),
    _flag("short_rows", type=click.Choice(["reject", "pad"])),
    _flag("nulls", "--null", multiple=True, callback=lambda context, parameter, values: list(values) or None),
    _flag("decimal", type=click.Choice([".", ","])),
    _flag("thousands", metavar="CHAR"),
    _flag("day_first", "--day-first/--month-first", default=None),
    _flag("sheet", callback=_sheet),
    _flag("widths", metavar="N,N,…", callback=_widths),
    _flag("log_format"),
    click.option("--line-regex", metavar="REGEX", help=_ABOUT["regex"]),
    _flag("serde"),
    _flag("serde_properties", "--serde-property", metavar="NAME=VALUE", multiple=True, callback=pairs),
    click.option("--records", metavar="PATH", help="Where the records of a JSON or XML file are."),
    click.option("--members", metavar="GLOB", help="Read only these files inside archives."),
    click.option(
        "--pgp-key",
        metavar="FILE",
        help="The secret key for encrypted files. Its passphrase is read from FOREBAY_PGP_PASSPHRASE.",
    ),
)


def as_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as the keyword arguments of `load`, `sniff` and `preview`."""
    settings = {key: value for key, value in flags.items() if value is not None}
    if regex := settings.pop("line_regex", None):
        settings["format"] = {"regex": regex}
    if (records := settings.pop("records", None)) is not None:
        settings["options"] = {"records": records}
    if key_file := settings.pop("pgp_key", None):
        secret = {"passphrase": "${env:FOREBAY_PGP_PASSPHRASE}"} if "FOREBAY_PGP_PASSPHRASE" in os.environ else {}
        settings["pgp"] = {"key_file": key_file, **secret}
    if "FOREBAY_ARCHIVE_PASSWORD" in os.environ:  # A flag would show it in the list of processes.
        settings["archive_password"] = "${env:FOREBAY_ARCHIVE_PASSWORD}"
    return settings

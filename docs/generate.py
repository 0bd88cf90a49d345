"""Writes the reference pages and the JSON Schema from the code: `python docs/generate.py`."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from forebay import registry
from forebay.cli import SECTIONS, cli
from forebay.config.json_schema import json_schema
from forebay.config.model import Config

ROOT = Path(__file__).parent.parent
Node = dict[str, Any]

CONFIG_START = """\
# Config reference

<!-- Written by docs/generate.py. Edit that, or the descriptions in the code. -->

The config is `forebay.yaml`. `forebay init SOURCE` writes a first one, and `forebay validate` lists its mistakes.
A boolean is `false` unless a default is given.

| Topic | Rule |
|---|---|
| Paths | A relative path starts at the config's folder |
| Durations | `500ms`, `5s`, `5m`, `2h`, `30d`, or a number of seconds |
| Sizes | `16MiB`, `1GB`, or a number of bytes |
| Quotes | `007` and `1.10` keep their spelling without quotes. As text, `null`, `true` and `false` need them |
| `${env:NAME}` | Reads an environment variable, in any value. Quote it inside `{…}` or `[…]`. In a URL, only a \
password is percent-encoded for you. `status`, `files` and `why` need only the ledger's variables |
| Secrets | Passwords, keys, tokens and alert addresses are hidden in messages and logs, and never stored |
| Templates | Some values take [variables](dates.md#templates), such as `${name}` |
| Editors | For completion from the [JSON Schema](../forebay.schema.json), start the config with \
`# yaml-language-server: $schema=forebay.schema.json` |
"""

CLI_START = """\
# Command line

<!-- Written by docs/generate.py. Edit that, or the help texts in the code. -->

Commands use `forebay.yaml` in the working folder, or else the flags that `load` remembered there. Results go to stdout,
and progress, logs and errors to stderr. Every command takes `--help`, which often has examples, and `--debug` for
stack traces. A flag that ends in `…` may be repeated.

| Exit status | Meaning |
|---|---|
| 0 | All went well |
| 1 | This pass quarantined, held or failed a file, or could not reach a source or target |
| 2 | The command or the config is wrong |
| 130 | Ctrl-C ended a pass. Nothing is lost. `watch` and `ui` end with 0 |

With `--json`, stdout has the result of the command's [Python function](python.md), with times in ISO 8601. `sniff` and
`preview` print one line for each file, with `file` and `error` if they cannot read it.
"""

# The heading of each section of the config, by its name in the JSON Schema.
HEADINGS = {
    "Alert": "`notify`",
    "Pipeline": "A pipeline",
    "ConnectionConfig": "`connections`",
    "DateRule": "`date`",
    "FormatOptions": "`format`",
    "Trailer": "`format.trailer`",
    "SchemaRules": "`schema`",
    "DeclaredColumn": "A column in `schema.columns`",
    "Write": "`write`",
    "ControlFiles": "`control`",
    "Manifest": "`control.manifest`",
    "Limits": "`limits`",
    "Pgp": "`pgp`",
    "MoveTo": "`after_load`",
    "Place": "`into`, `error_to` and `staging`",
    "CopyTo": "`copy_to`",
    "Trigger": "`on_drained`",
    "Expect": "`expect`",
}
SOURCES = {"sftp": "SFTP", "smb": "SMB", "ftp": "FTP and FTPS", "s3": "S3", "az": "Azure", "gs": "Google Cloud Storage"}
SOURCES |= {"https": "Web servers", "imaps": "Mail"}
TARGETS = {
    "duckdb": "DuckDB",
    "postgresql": "PostgreSQL",
    "mysql": "MySQL and MariaDB",
    "snowflake": "Snowflake",
    "bigquery": "BigQuery",
    "delta": "Delta Lake",
    "iceberg": "Iceberg",
}
# The sections whose keys `load` takes as flags. A flag belongs to the first that has its name.
FLAG_SECTIONS = ("A pipeline", "`format`", "`schema`", "`write`")
_BUCKET_KEY = ("S3: ", "Azure: ", "Google Cloud: ")
_KINDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean", "object": "mapping"}


def config_sections() -> dict[str, Node]:
    schema = Config.model_json_schema()
    assert schema["$defs"].keys() == HEADINGS.keys(), "Give each section of the config a heading."
    return {"Top level": schema} | {heading: schema["$defs"][name] for name, heading in HEADINGS.items()}


def adapter_sections() -> dict[str, Node]:
    adapters = {f"Source: {title}": registry.receivers.get(key).connection_class for key, title in SOURCES.items()}
    adapters |= {f"Target: {title}": registry.targets.get(key) for key, title in TARGETS.items()}
    return {heading: adapter.schema.model_json_schema() for heading, adapter in adapters.items()}


def commands() -> Iterator[tuple[str, click.Command]]:
    for name in (name for names in SECTIONS.values() for name in names):
        yield name, (command := cli.commands[name])
        yield from ((f"{name} {inner}", each) for inner, each in getattr(command, "commands", {}).items())


def config_page() -> str:
    lines = [CONFIG_START]
    for heading, section in config_sections().items():
        lines += [f"## {heading}\n", f"{section['description']}\n", *_key_table(_key_rows(section).values())]
    adapters = {heading: _key_rows(section) for heading, section in adapter_sections().items()}
    shared = _repeated(rows.values() for rows in adapters.values())
    lines += [
        "## Keys of the adapters\n",
        "Write a source's or target's keys beside its `url`. A bucket takes the same keys in `copy_to`, `error_to`",
        "and `staging` as it does as a source. Several adapters share these:\n",
        *_key_table(shared),
    ]
    for heading, rows in adapters.items():
        of_buckets = [key for key, row in rows.items() if any(f"| {start}" in row for start in _BUCKET_KEY)]
        own = [row for key, row in rows.items() if row not in shared and key not in of_buckets]
        lines += [f"### {heading}\n", *_key_table(own)]
        lines += _also(
            "Shared keys", [f"`{key}`" for key, row in rows.items() if row in shared and key not in of_buckets]
        )
        lines += _also("As for a source in that bucket", [f"`{key}`" for key in of_buckets])
    return "\n".join(lines)


def _repeated(groups: Iterable[Iterable[str]]) -> list[str]:
    """The table rows that several groups have, and that can be told from each other by their first cell."""
    counts = Counter(row for group in groups for row in group if not any(f"| {x}" in row for x in _BUCKET_KEY))
    commonest = {row.split(" | ")[0]: row for row in sorted(counts, key=counts.__getitem__) if counts[row] > 1}
    return [row for row in counts if row in commonest.values()]


def _also(label: str, names: list[str]) -> list[str]:
    return [_paragraph(f"{label}: {', '.join(names)}.")] if names else []


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False) + "\n"


def _key_table(rows: Iterable[str]) -> list[str]:
    return ["| Key | Meaning |\n|---|---|", *rows, ""]


def _key_rows(section: Node) -> dict[str, str]:
    rows = {}
    for key, node in section["properties"].items():
        default = node.get("default")
        is_unset = default is None or default is False or default in ("", []) or isinstance(default, dict)
        kind = "size" if key.endswith("_bytes") else _takes(node)
        more = "" if is_unset else f" Default: `{_spelt(default, kind)}`."
        more = " Required." if key in section.get("required", ()) and key != "url" else more
        rows[key] = _row(f"`{key}`: {kind}", f"{node.get('description', '')}{more}")
    return rows


def _spelt(value: Any, kind: str) -> str:
    if isinstance(value, str):
        return value
    if kind == "size":
        return f"{value >> 30}GiB" if value % 2**30 == 0 else f"{value >> 20}MiB" if value % 2**20 == 0 else str(value)
    return json.dumps(value).removesuffix(".0") + ("s" if kind == "duration" else "")


def _takes(node: Node) -> str:
    if "x-unit" in node:
        return str(node["x-unit"])
    if "$ref" in node:
        return f"[mapping](#{_anchor(HEADINGS[node['$ref'].rpartition('/')[2]])})"
    if "anyOf" in node:
        choices = " or ".join(_takes(choice) for choice in node["anyOf"] if choice.get("type") != "null")
        return choices.replace("text or integer or boolean", "text")  # YAML reads some names as numbers or booleans.
    if "enum" in node:
        return ", ".join(f"`{choice}`" for choice in node["enum"])
    if "prefixItems" in node:
        return f"[{', '.join(map(_takes, node['prefixItems']))}]"
    if node.get("type") == "array":
        return f"list of {_takes(node['items'])}"
    if isinstance(values := node.get("additionalProperties"), dict) and "$ref" in values:
        return f"a {_takes(values)} for each name"
    return _KINDS.get(node.get("type", ""), "anything")


def cli_page() -> str:
    by_name = dict(commands())
    as_keys = _flags_as_keys(by_name["load"])
    reading = {_flag_row(flag) for flag in _options(by_name["sniff"]) if flag.name != "as_json"}
    reading &= {_flag_row(flag) for flag in _options(by_name["load"])}
    own = {name: _options(command) for name, command in by_name.items()}
    own |= {
        name: [flag for flag in own[name] if _flag_row(flag) not in reading] for name in ("load", "sniff", "preview")
    }
    own["load"] = [flag for flag in own["load"] if flag.name not in as_keys]
    shared = _repeated(map(_flag_row, flags) for flags in own.values())

    lines = [CLI_START]
    for title, names in SECTIONS.items():
        lines += _also(f"**{title}**", [f"[`{name}`](#{name})" for name in names])
    lines += ["## Shared flags\n", *_flag_table(sorted(shared, key=lambda row: row.replace("-", "")))]
    for name, command in by_name.items():
        usage = " ".join(["forebay", name, *command.collect_usage_pieces(click.Context(command))[1:]])
        lines += [f"## `{name}`\n", f"`{usage}`\n", _without_examples(command.help or "")]
        lines += _flag_table([row for row in map(_flag_row, own[name]) if row not in shared])
        if name == "load":
            lines += _as_keys([flag for flag in _options(command) if _flag_row(flag) not in reading], as_keys)
        also = [f"`{flag.opts[0]}`" for flag in own[name] if _flag_row(flag) in shared]
        also += ["the [format flags](#format-flags)"] if name in ("load", "sniff", "preview") else []
        lines += _also("Also", also)
    flags = [flag for flag in _options(by_name["sniff"]) if _flag_row(flag) in reading]
    of_format = {name: section for name, section in as_keys.items() if section == "`format`"}
    lines += ["## Format flags\n", *_as_keys(flags, of_format)]
    return "\n".join(lines + _flag_table([_flag_row(flag) for flag in flags if flag.name not in of_format]))


def _flags_as_keys(command: click.Command) -> dict[str | None, str]:
    """For each flag that sets a key of the config, the heading of that key's section."""
    sections, names = config_sections(), [flag.name for flag in _options(command)]
    return {name: each for each in reversed(FLAG_SECTIONS) for name in names if name in sections[each]["properties"]}


def _as_keys(flags: list[click.Option], sections: dict[str | None, str]) -> Iterator[str]:
    for heading in FLAG_SECTIONS:
        names = [
            _spelling(flag) + ("" if f"--{flag.name}".replace("_", "-") in flag.opts else f" (`{flag.name}`)")
            for flag in flags
            if sections.get(flag.name) == heading
        ]
        yield from _also(f"These set keys of [{heading.lower()}](config.md#{_anchor(heading)})", names)


def _options(command: click.Command) -> list[click.Option]:
    return [each for each in command.params if isinstance(each, click.Option) and each.name != "debug"]


def _without_examples(text: str) -> str:
    paragraphs = (" ".join(each.split()) for each in text.split("\n\n"))
    return _paragraph(" ".join(each for each in paragraphs if not each.startswith("\b")))


def _spelling(flag: click.Option) -> str:
    takes_choice = flag.metavar is None and isinstance(flag.type, click.Choice)
    value = "" if flag.is_flag else f" {'|'.join(flag.type.choices) if takes_choice else flag.metavar or 'TEXT'}"
    return f"`{'/'.join(flag.opts + flag.secondary_opts)}{value}{'…' if flag.multiple else ''}`"


def _flag_row(flag: click.Option) -> str:
    return _row(_spelling(flag), f"{flag.help}{f' Default: {flag.default}.' if flag.show_default else ''}")


def _flag_table(rows: list[str]) -> list[str]:
    return ["| Flag | Meaning |\n|---|---|", *rows, ""] if rows else []


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _anchor(heading: str) -> str:
    return "".join(char for char in heading.lower() if char.isalnum() or char in " _-").replace(" ", "-")


def generated() -> dict[str, str]:
    return {
        "docs/config.md": config_page(),
        "docs/cli.md": cli_page(),
        "forebay.schema.json": json.dumps(json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        (ROOT / path).write_text(text, "utf-8")

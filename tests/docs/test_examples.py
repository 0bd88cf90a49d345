"""Every example in the manual works, and every link leads somewhere."""

import ast
import json
import re
import shlex
import subprocess
import tomllib
from itertools import takewhile
from urllib.parse import unquote

import click
import duckdb
import pytest

from docs.generate import commands
from forebay.cli import cli
from forebay.config.file import parse_yaml
from forebay.config.model import Config
from forebay.config.project import Project
from forebay.config.values import ENV
from tests.docs.pages import PAGES, ROOT, blocks, prose, read, write_files
from tests.docs.reader import reading

# Why an example may be marked `not-run`. To list them all: pytest tests/docs -k cannot_run --collect-only -q
REASONS = {
    "install": "It installs or builds something.",
    "service": "It runs until it is stopped.",
    "remote": "It needs a host or an account of the reader's.",
    "slow": "It is the tests, the soak, the fuzzers or the benchmarks.",
    "figure": "It is a diagram or a sample, with nothing to run.",
}
_PARSERS = {"python": ast.parse, "json": json.loads, "sql": duckdb.extract_statements, "toml": tomllib.loads}
_CALL = re.compile(r"^(?:\w+=\S+ )*(?:uv run (?:--\S+ )*)?forebay (.*)", re.MULTILINE)
_OPERATOR = re.compile(r"(?:\|\|?|&&?)$|\d?[<>]")
_LINK = re.compile(r"\]\(([^)\s]+)\)|<(?:img|a|source)\b[^>]*?(?:src|href|srcset)=\"([^\"]+)\"")


def marked(mark):
    return [block for block in blocks() if mark in block.marks]


def whole_config(data):
    """A fragment is some top-level keys, some keys of a pipeline, or a list of connections."""
    data = {"connections": data} if isinstance(data, list) else data
    top = {key: value for key, value in data.items() if key in Config.model_fields}
    pipeline = {key: value for key, value in data.items() if key not in top}
    assert not (pipeline and "pipelines" in top), f"{list(pipeline)} cannot stand beside `pipelines`."
    return {"pipelines": {"example": {"connections": ["inbox"], **pipeline}}, **top}


@pytest.mark.parametrize("block", [each for each in blocks("yaml") if not each.marks], ids=str)
def test_yaml_is_a_config_or_part_of_one(user, monkeypatch, block):
    for name in ENV.findall(block.text):
        is_whole_url = re.search(rf"(ledger|into|webhook): *.?\$\{{env:{name}\}}", block.text)
        scheme = is_whole_url and ("https" if is_whole_url[1] == "webhook" else "postgresql")
        monkeypatch.setenv(name, f"{scheme}://example.com/x" if scheme else "from-the-environment")
    write_files(user, block.page)
    assert Project.from_data(whole_config(parse_yaml(block.text, str(block))), user.folder).warnings == []


@pytest.mark.parametrize("page", sorted({block.page for block in blocks()}))
def test_a_page_does_what_it_shows(user, page):
    with reading(user) as reader:
        reader.follow(page)


@pytest.mark.parametrize("block", marked("not-run"), ids=lambda block: f"{block} {block.marks['not-run']}")
def test_an_example_that_cannot_run_says_why_and_is_well_formed(block):
    assert block.marks["not-run"] in REASONS
    if block.language == "sh":
        assert block.marks["not-run"] != "figure"
        subprocess.run(["sh", "-n", "-c", block.text], check=True)
        for line in _CALL.findall(block.text.replace("\\\n", " ")):
            parse_command_line(line)
    elif block.language in _PARSERS:
        _PARSERS[block.language](block.text)


def parse_command_line(line):
    words = list(takewhile(lambda word: not _OPERATOR.match(word), shlex.split(line, comments=True)))
    command = cli
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))
    command.make_context("forebay", words)


def test_the_examples_in_help_texts_parse():
    lines = [line for _, command in commands() for line in _CALL.findall(re.sub(r"(?m)^ +", "", command.help))]
    assert len(lines) > 10
    for line in lines:
        parse_command_line(line)


@pytest.mark.parametrize("block", marked("run-by"), ids=str)
def test_an_example_that_is_left_to_another_test_is_read_by_it(block):
    assert f'"{block.page}"' in read(block.marks["run-by"])


def test_every_mark_is_known():
    assert [str(each) for each in blocks() if each.marks.keys() - {"file", "background", "not-run", "run-by"}] == []


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if page.startswith("docs/") and f"]({page})" not in read("README.md")] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    broken = []
    for link in (found[1] or found[2] for found in _LINK.finditer(re.sub(r"`[^`\n]*`", "", prose(page)))):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = ((ROOT / page).parent / path).resolve() if path else ROOT / page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                broken.append(link)
    assert broken == []

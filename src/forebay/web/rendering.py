"""Templates, and the words in which they give numbers and times. Every value is escaped."""

from __future__ import annotations

import re
import time
from datetime import UTC, date, datetime, tzinfo
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2.runtime import Context
from markupsafe import Markup

from forebay.model import Event, FileState
from forebay.text.wording import counted
from forebay.web.badges import pipeline_badges, problem_badge, to_act_on
from forebay.web.marks import in_screen_words

_SYMBOLS = {code: chr(0x2400 + code) for code in range(32)} | {9: "⇥"}
_SPANS = ((86400 * 365, "year"), (86400 * 30, "month"), (86400, "day"), (3600, "hour"), (60, "minute"))


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(fragment(request, template, **values), status)


def fragment(request: Request, template: str, **values: Any) -> str:
    project, console = getattr(request.state, "project", None), request.app.state.console
    zone = project.config.timezone if project else ""
    shared = {"here": request.url.path, "config_file": console.file, "zone": zone, "running": console.runs.unfinished()}
    return _templates.get_template(template).render(shared | values)


def link(address: str, /, **query: Any) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{address}?{urlencode(given, doseq=True)}" if given else address


def file_link(file: FileState | Event, address: str = "/file", **query: Any) -> str:
    return link(address, pipeline=file.pipeline, connection=file.connection, path=file.path, **query)


def count(number: int, noun: str = "") -> str:
    return counted(number, noun) if noun else f"{number:,}"


def share(part: int, whole: int) -> str:
    """`part` as a percentage of `whole`. It is never rounded to 0% or 100%."""
    if part in (0, whole):
        return "100%" if part else "0%"
    percent = 100 * part / whole
    return "<0.1%" if percent < 0.1 else ">99.9%" if percent > 99.9 else f"{round(percent, 1):g}%"


def size(bytes: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if bytes < 999.5:
            return f"{bytes:.3g} {unit}"
        bytes /= 1000
    return f"{bytes:.3g} TB"


def relative(at: float) -> str:
    seconds = time.time() - at
    for length, unit in _SPANS:
        if abs(seconds) >= length:
            span = count(round(abs(seconds) / length), unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds > -1 else "within a minute"


@jinja2.pass_context
def moment(context: Context, at: float) -> str:
    zone: tzinfo = UTC if context["zone"] in ("", "UTC") else ZoneInfo(context["zone"])
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M:%S}"


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def prose(message: str) -> Markup:
    """A message, with what it has in backticks set as code."""
    pieces = enumerate(re.split(r"`([^`\n]+)`", message))
    return Markup().join(Markup("<code>{}</code>").format(piece) if at % 2 else piece for at, piece in pieces)


def cause(happened: FileState | Event) -> Markup:
    """The first line of a reason, for a place that names the file anyway."""
    return first_line(happened.reason, happened.path)


def first_line(reason: str, path: str) -> Markup:
    line = reason.partition("\n")[0]
    for mark in (", ", ": ", "/", " ") if path else ():
        line = line.removeprefix(path + mark)
    return prose(line.replace("line", "Line", 1) if line.startswith("line ") else line)


def outer_file(name: str) -> str:
    """The archive that a row's `_file` lies in, or else that file."""
    return found[0] if (found := re.match(r".*?\.(?:zip|7z|tar|tgz)\b[^/]*(?=/)", name, re.IGNORECASE)) else name


def visible(text: str) -> str:
    """Control characters as their symbols, since a tab or a Ctrl-A may be the delimiter."""
    return text.translate(_SYMBOLS)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("forebay.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {each.__name__: each for each in (link, file_link, pipeline_badges, problem_badge, to_act_on)}
_templates.filters |= {
    each.__name__: each
    for each in (
        count,
        share,
        size,
        relative,
        moment,
        day,
        prose,
        cause,
        first_line,
        outer_file,
        visible,
        in_screen_words,
    )
}
_templates.tests["number_type"] = re.compile("bigint|smallint|integer|double|float|decimal").match

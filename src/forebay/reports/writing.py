"""Puts the sender's report in a file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from forebay.errors import Misconfigured
from forebay.reports.checks import FileCheck
from forebay.reports.page import html_report
from forebay.reports.sheet import csv_report

_FORMS = {".html": html_report, ".htm": html_report, ".csv": csv_report}


def form_of(path: Path) -> Callable[[Sequence[FileCheck]], Iterator[str]]:
    if path.suffix.lower() not in _FORMS:
        raise Misconfigured(f"The report {path.name} needs a name that ends in .html or .csv.")
    return _FORMS[path.suffix.lower()]


def write_report(files: Sequence[FileCheck], path: Path) -> None:
    """Write the report, and give it its name only once it is whole. Raises OSError."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(form_of(path)(files))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

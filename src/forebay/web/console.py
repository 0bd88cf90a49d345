"""What the requests of one console share."""

from __future__ import annotations

import os
from typing import Annotated

from fastapi import Depends, Request

from forebay.api.editable import config_file, has_pipelines
from forebay.api.projects import open_project
from forebay.api.sampling import Sampler
from forebay.config.project import Project
from forebay.errors import Misconfigured
from forebay.web.runs import Runs


class NothingYet(Misconfigured):
    """The project has no pipeline."""


class Console:
    def __init__(self, config: str | os.PathLike[str] | None) -> None:
        self.file = config_file(config)
        self.runs, self.sampler = Runs(), Sampler()

    def project(self, ledger_only: bool = False) -> Project:
        """The project. It is read again for each request, so that an edit of the config shows at once."""
        try:
            return open_project(self.file if self.file.exists() else self.file.parent, ledger_only=ledger_only)
        except Misconfigured:
            if has_pipelines(self.file):
                raise
            raise NothingYet("There is no pipeline yet. Set one up first.") from None

    def close(self) -> None:
        self.runs.close()
        self.sampler.close()


async def _console(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


TheConsole = Annotated[Console, Depends(_console)]


def _project(request: Request, console: TheConsole) -> Project:
    request.state.project = project = console.project()
    return project


TheProject = Annotated[Project, Depends(_project)]


def _ledger_project(request: Request, console: TheConsole) -> Project:
    request.state.project = project = console.project(ledger_only=True)
    return project


# For what reaches neither a source nor a target, and so works where their variables are not set
TheLedger = Annotated[Project, Depends(_ledger_project)]

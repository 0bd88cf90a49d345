"""Removes what is no longer needed on disk and at destinations."""

from __future__ import annotations

import time

from forebay.engine.workspace import keys
from forebay.engine.workspace.retries import cause_of
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import Transient
from forebay.model.report import Report

_EVERY = 6 * 3600


def clean_up(workspace: Workspace, report: Report) -> None:
    """Remove what dead processes left and, a few times a day, old kept copies and abandoned uploads."""
    now, config = time.time(), workspace.project.config
    try:
        workspace.sweep()
        if 0 <= now - (workspace.ledger.value(keys.HOUSEKEEPING) or 0) < min(_EVERY, config.keep_copies):
            return
        workspace.ledger.set_value(keys.HOUSEKEEPING, now)
        workspace.quarantine.prune(workspace.ledger, now - config.keep_copies)
        workspace.removed.prune(now - config.keep_copies)
        for name in (name for name, pipeline in config.pipelines.items() if pipeline.copy_to):
            from forebay.engine.commit.copier import Copier

            copier = Copier(workspace, workspace.feed(name))
            try:
                copier.sweep()
            finally:
                copier.close()
    except (Transient, OSError) as error:
        report.note(f"Old copies and uploads could not be cleared away: {cause_of(error)}")

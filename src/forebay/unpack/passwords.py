"""What is said of an archive that cannot be opened as things stand. No message holds the password."""

from __future__ import annotations

import importlib
from typing import Any

from forebay.errors import BadFile

PASSWORD_VARIABLE = "FOREBAY_ARCHIVE_PASSWORD"  # For the commands that have no config to take it from
_CORRECT_IT = "Correct `archive_password`, and then run `forebay retry`."


def no_password(what: str) -> BadFile:
    remedy = f"Set `archive_password` (without a config: {PASSWORD_VARIABLE}), and then run `forebay retry`."
    return BadFile(f"The {what} needs a password, and none is set.", remedy=remedy)


def wrong_password(what: str) -> BadFile:
    return BadFile(f"The password is wrong for this {what}.", remedy=_CORRECT_IT)


def wrong_password_or_damage(what: str) -> BadFile:
    """The error for a cipher without a password check, where a wrong password looks just like damage."""
    cause = f"The password is wrong for this {what}, or else the archive is damaged. The format cannot tell which."
    return BadFile(cause, remedy=_CORRECT_IT)


def from_extra(module: str, what: str) -> Any:
    """Import a library of the `archives` extra. Without it only this file stops, and the pipeline's others go on."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise BadFile(
            f'Reading {what} needs the "archives" extra, which is not installed.',
            remedy='Install forebay again with it (pip install ".[archives]"), and then run `forebay retry`.',
        ) from None

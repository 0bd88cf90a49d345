"""What the readers of typed formats say when a library gives up, or a limit is passed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from forebay.errors import BadFile, ForebayError
from forebay.model.options import Limits, MiB

SEND_AGAIN = "Have it sent again."


@contextmanager
def blaming_content(what: str, line: int | None = None) -> Iterator[None]:
    """Turn whatever a library raises into BadFile, unless the machine is at fault."""
    try:
        yield
    except (ForebayError, MemoryError):
        raise
    except BaseException as error:
        # Arrow and bz2 report bad content as an OSError too, but only the system sets errno.
        from_disk = isinstance(error, OSError) and error.errno is not None
        # A Rust panic is no Exception, and its class cannot be imported.
        if from_disk or not (isinstance(error, Exception) or type(error).__name__ == "PanicException"):
            raise
        detail = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise BadFile(f"The {what} is damaged or cut off ({detail}).", line, remedy=SEND_AGAIN) from error


def past_limit(limits: Limits, key: str, line: int | None = None) -> BadFile:
    cause = {
        "columns": "There are more than {:,} columns.",
        "json_depth": "A record is nested more than {:,} levels deep.",
        "record_bytes": "A record is longer than {:,} bytes.",
        "sheet_cells": "The sheet spans more than {:,} cells.",
    }[key]
    return BadFile(cause.format(getattr(limits, key)), line, remedy=f"If that is intended, raise limits.{key}.")


def check_expansion(what: str, size: int, file_size: int, limits: Limits) -> None:
    """Refuse a file whose content, named by the plural `what`, has grown to more bytes than it may unpack to."""
    by_ratio = limits.expansion_ratio * max(file_size, MiB)
    if size > (most := min(by_ratio, limits.expanded_bytes)):
        key = "expansion_ratio" if most == by_ratio else "expanded_bytes"
        raise BadFile(f"{what} come to more than {most:,} bytes.", remedy=f"If that is intended, raise limits.{key}.")

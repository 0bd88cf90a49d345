"""The check that a file is still the version that was listed."""

from __future__ import annotations

from forebay.errors import FileChanged
from forebay.model import FileEntry, version_of


def changed(listed: FileEntry) -> FileChanged:
    return FileChanged(f"{listed.path} has changed since it was listed.")


def gone(listed: FileEntry) -> FileChanged:
    return FileChanged(f"{listed.path} has gone since it was listed.")


def expect_version(listed: FileEntry, now: FileEntry | None) -> None:
    if now is None:
        raise gone(listed)
    if now.stamp != listed.stamp and not listed.growing:
        raise changed(listed)


def is_same_version(listed: FileEntry, renamed: FileEntry | None) -> bool:
    """Whether a file that was just renamed is still the listed version. A rename moves the change time."""
    return renamed is not None and version_of(renamed.stamp) == version_of(listed.stamp)

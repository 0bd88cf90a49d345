"""How much room a disk has."""

from __future__ import annotations

import os
import shutil

DISK_FULL = "The disk is full. Nothing is lost: free some space and run again"
_AS_GOOD_AS_FULL = 1 << 20


def free_bytes(path: str | os.PathLike[str]) -> int | None:
    """What this user may still write on the disk that holds `path`. None if the file system does not say."""
    try:
        usage = shutil.disk_usage(path if os.path.exists(path) else os.path.dirname(os.path.abspath(path)))
    except OSError:
        return None
    return usage.free if usage.total else None


def is_full(path: str | os.PathLike[str]) -> bool:
    """Whether the disk is full. This explains the failure of a library that does not pass on the system's reason."""
    free = free_bytes(path)
    return free is not None and free < _AS_GOOD_AS_FULL

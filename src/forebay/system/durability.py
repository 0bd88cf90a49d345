"""Make what was written survive a power cut."""

from __future__ import annotations

import errno
import os
import sys
from importlib import import_module


def flush_to_disk(descriptor: int) -> None:
    """Make the file survive a power cut.

    On macOS, `fsync` leaves the data in the drive's own cache, and only F_FULLFSYNC empties that.
    """
    if sys.platform == "darwin":
        fcntl = import_module("fcntl")
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # Network drives do not know it.
                raise
    os.fsync(descriptor)

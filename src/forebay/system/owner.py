"""Who holds a lease, and whether that process has ended."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import zlib
from collections.abc import Iterable


def new_owner() -> str:
    """A new name for an owner of leases, of the form `host/machine/process id/start/random`."""
    pid = os.getpid()
    return "/".join((_machine(), str(pid), _start(pid) or "", os.urandom(4).hex()))


def has_ended(owner: str) -> bool:
    """True only for a process on this machine that is surely gone."""
    machine, *process = owner.rsplit("/", 3)
    if machine != _machine() or len(process) != 3 or not process[0].isdecimal():
        return False
    pid, start, _ = process
    found = _start(int(pid))
    return found is None or bool(found and start and found != start)


def live_leases(leases: Iterable[tuple[str, str, bool]]) -> dict[str, str]:
    """Name to owner for the leases that are not free, given each one's name, owner and whether it has time left."""
    ended = functools.cache(has_ended)
    return {name: owner for name, owner, running in leases if running and not ended(owner)}


@functools.cache
def _machine() -> str:
    """Equal only where process ids mean the same: containers may share a host name, and cloned hosts too."""
    if sys.platform == "linux":
        try:
            with open("/proc/sys/kernel/random/boot_id") as boot:
                mark = boot.read() + os.readlink("/proc/self/ns/pid")
        except OSError:
            mark = os.urandom(8).hex()  # Nothing tells this container from another, so its leases must expire.
        host = os.uname().nodename
    else:
        import platform
        import uuid

        host, mark = platform.node(), str(uuid.getnode())
    return f"{host}/{zlib.crc32(mark.encode()):08x}"


def _start(pid: int) -> str | None:
    """What tells this process from others with its id: None if it has ended, and "" if that is hidden from us."""
    return _start_on_linux(pid) if sys.platform == "linux" else _start_elsewhere(pid)


def _start_on_linux(pid: int) -> str | None:
    # Ticks since boot. psutil adds the boot time to them, which moves whenever the clock is set.
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        fields = stat.read().rpartition(b")")[2].split()
        return None if fields[0] in (b"Z", b"X") else fields[19].decode()
    import psutil

    return "" if psutil.pid_exists(pid) else None


def _start_elsewhere(pid: int) -> str | None:
    import psutil

    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else f"{process.create_time():.2f}"
    except psutil.NoSuchProcess:
        return None
    except psutil.Error:
        return ""

"""What goes wrong."""

import shutil
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple

import psutil


class Strike(NamedTuple):
    rig: object
    person: object
    feed: object
    file: object  # The one that was just delivered
    victim: object  # A process that has a job, if any has
    release: Callable  # Lets a message that is held go on


def kill(strike):
    strike.victim.kill()


def kill_all(strike):
    strike.rig.kill_all()


def terminate(strike):
    strike.victim.send(signal.SIGTERM)
    strike.release()
    strike.victim.wait()


def freeze(strike):
    """For longer than its leases last, so that another process takes over, and it wakes with stale plans."""
    strike.victim.send(signal.SIGSTOP)
    strike.release()
    strike.feed.bring_back()
    strike.feed.change(strike.file)
    time.sleep(strike.rig.random.uniform(2.2, 3.2))
    strike.victim.send(signal.SIGCONT)


def lose_ledger(strike):
    _stop_everything(strike)
    strike.rig.ledger.lose()
    shutil.rmtree(strike.rig.folder / ".forebay", ignore_errors=True)


def back_up(strike):
    _stop_everything(strike)
    strike.rig.target.back_up()


def restore(strike):
    _stop_everything(strike)
    strike.rig.target.restore()
    for feed in strike.rig.feeds:
        feed.restored(strike.rig.read(feed))
    strike.person.doubt_everything()


def _stop_everything(strike):
    strike.rig.kill_all()
    for proxy in strike.rig.proxies.values():
        proxy.cut()
    strike.release()


def cut(role, strike):
    # A single cut is mended by the next attempt. A longer outage fails the files.
    with strike.rig.proxies[role].down():
        time.sleep(strike.rig.random.choice([0, 0, 0, 0, 0.2, 0.6]))


def stall(role, strike):
    with strike.rig.proxies[role].stalled():
        time.sleep(2.5)  # Longer than a lease, and than the sources' `timeout`


def crash(role, strike):
    rig, server = strike.rig, strike.rig.parts[role].server
    with ExitStack() as outage:
        if role == "source":
            outage.enter_context(rig.proxies[role].down())
            outage.enter_context(rig.source.kept())
        # SIGQUIT is PostgreSQL's own crash: no checkpoint, and recovery at the next start.
        for process in rig.servers.processes(server)[: 1 if server == "postgres" else None]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGQUIT if server == "postgres" else signal.SIGKILL)
        rig.servers.stop(server)
        strike.release()
        rig.servers(server)


def fill_disk(strike):
    rig = strike.rig
    with rig.disk.full([process.pid for process in rig.running()], rig.random.choice([0, 0, 8192, 65_536])):
        strike.release()
        time.sleep(rig.random.uniform(0.1, 0.6))


def change(strike):
    strike.feed.bring_back()
    strike.feed.change(strike.file)


def vanish(strike):
    """It reappears before a later fault."""
    strike.feed.vanish(strike.file)


class Fault(NamedTuple):
    name: str
    strike: Callable
    share: float
    role: str | None = None  # The part that must be a server
    ends: bool = False  # It ends processes, so it comes first or last in a burst


KILL = Fault("kill -9 of one process", kill, 16, ends=True)
KILL_ALL = Fault("kill -9 of every process", kill_all, 1, ends=True)
BACK_UP = KILL_ALL._replace(strike=back_up)
RESTORE = Fault("target restored from a backup", restore, 0, ends=True)
LOSE_LEDGER = Fault("ledger and .forebay/ lost", lose_ledger, 0, ends=True)
FAULTS = [
    KILL,
    KILL_ALL,
    Fault("SIGTERM", terminate, 0.7, ends=True),
    Fault("process frozen past its lease", freeze, 2),
    Fault("disk full", fill_disk, 14),
    Fault("file changed", change, 10),
    Fault("file vanished, later reappeared", vanish, 8),
    *(
        Fault(name.format(role), partial(strike, role), share, role)
        for name, strike, share in [
            ("connections to the {} cut", cut, 24),
            ("{} silent for 2.5 s", stall, 0.6),
            ("{} server crashed", crash, 0.3),
        ]
        for role in ("source", "target", "ledger")
    ),
]

"""The moments at which a fault strikes, which are found from outside the process."""

import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from tests.soak.proxy import Trap
from tests.soak.sources import S3

LONGEST_AIM = 5  # Seconds to wait for a moment. After that, or once the job is over, the fault comes anyway


class Moment(NamedTuple):
    name: str
    role: str | None = None  # Whose proxy holds a message back
    marker: bytes = b""
    reply: bool = False


ANY_TIME = Moment("at any time")
WORKING = Moment("up to 0.2 s into a job")
WRITING = Moment("as the target's files are written")


def moments_of(rig, role=None):
    """Those that suit a fault of the source, the target or the ledger, or else any."""
    moments = {"source": [WORKING], "target": [WRITING] * 3, "ledger": [WORKING]}
    if isinstance(rig.source, S3):
        moments["source"] += [Moment("in a download", "source", b".csv HTTP", reply=True)]
    if rig.target.server:
        moments["target"] = [
            Moment("with COMMIT on its way", "target", b"COMMIT"),
            Moment("with COMMIT's reply on its way", "target", b"COMMIT", reply=True),
            WORKING,
        ]
    if rig.ledger.server:
        moments["ledger"] += [
            Moment("with a write to the ledger on its way", "ledger", rig.ledger.write),
            Moment("with the ledger's reply on its way", "ledger", rig.ledger.write, reply=True),
        ]
    return (
        moments[role] if role else [ANY_TIME, *moments["target"], *(each for own in moments.values() for each in own)]
    )


@contextmanager
def aimed(rig, moment, feed):
    """Enter it before a file is delivered. It gives a function that waits for the moment and says whether it came,
    and one that lets a message that is held go on.
    """
    trap, delay = Trap(moment.marker, moment.reply), rig.random.random() ** 2 * 0.2
    # A lake commits a keyed table's versions first, and the table and its history a moment later.
    tables = feed.tables + [f"_forebay_versions_{feed.name}"] * 2 * ("write" in feed.settings)
    sign = moment is WRITING and rig.random.choice(rig.target.signs_of_a_commit(rig.random.choice(tables)))
    before, seen = sign and _written_at(sign), False

    def until(has_come):
        deadline = time.monotonic() + LONGEST_AIM
        while not has_come():
            if (now := time.monotonic()) > deadline:
                return False
            if seen and not rig.working():
                deadline = min(deadline, now + 0.5)
            time.sleep(0.006)
        return True

    def wait():
        nonlocal seen
        if moment.role in ("source", "target"):
            rig.proxies[moment.role].trap = trap
        if moment is not ANY_TIME and not (seen := until(lambda: trap.sprung.is_set() or rig.working())):
            return False
        if sign:
            return until(lambda: _written_at(sign) not in (None, before))
        time.sleep(delay if moment.role in (None, "ledger") else 0)
        if moment.role:
            rig.proxies[moment.role].trap = trap
        return not moment.role or until(trap.sprung.is_set)

    try:
        yield wait, trap.released.set
    finally:
        trap.released.set()


def _written_at(path):
    with suppress(FileNotFoundError):
        return path.stat().st_mtime_ns
    return None

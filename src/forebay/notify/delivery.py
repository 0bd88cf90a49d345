"""Takes unsent events from the ledger to their channels: at least once, and never as a flood."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from forebay.errors import ForebayError
from forebay.model import Event
from forebay.notify.channel import Channel
from forebay.notify.message import describe
from forebay.text.redaction import redact

BURST = 10  # The most events that go as messages of their own at one time
PER_MINUTE = 3  # Messages, once the burst is spent
LARGEST_DIGEST = 50_000
LONGEST_PAUSE = 60.0
_LEASE = 120.0
_LONGEST_TURN = 5.0  # Seconds for which a watcher sends lineage before it goes back to its files


class Outbox(Protocol):
    """The part of a ledger that alerts need."""

    def untold(self, channel: str, limit: int) -> list[Event]: ...
    def told(self, channel: str, ids: Collection[str]) -> None: ...
    def value(self, key: str) -> Any: ...
    def set_value(self, key: str, value: Any) -> None: ...
    def claim(self, names: Sequence[str], owner: str, seconds: float) -> list[str]: ...
    def release(self, names: Collection[str], owner: str) -> None: ...


@dataclass
class _Pace:
    """How a channel stood when it was last tried."""

    at: float = 0.0
    allowance: float = BURST
    failures: int = 0

    def allowed(self, now: float) -> float:
        return min(BURST, self.allowance + abs(now - self.at) * PER_MINUTE / 60)

    def holds_back(self, now: float) -> bool:
        pause = min(LONGEST_PAUSE, 2 ** min(self.failures, 10) - 2)
        return self.allowed(now) < 1 or abs(now - self.at) < pause  # abs: the clock may have been set back.


def deliver(
    ledger: Outbox,
    channels: Sequence[Channel],
    now: float | None = None,
    final: bool = False,
    owner: str | None = None,
) -> list[str]:
    """Send the unsent events, and return a problem for each channel that failed. Its events are kept for later.

    A channel that is flooded or keeps failing is left alone for a while, unless this call is `final`. With an `owner`,
    each channel is leased, so that processes that share a ledger do not both send. Raises Transient if the ledger does.
    """
    from concurrent.futures import ThreadPoolExecutor

    moment = time.time() if now is None else now
    numbered = {channel.id: (number, channel) for number, channel in enumerate(channels, 1)}
    due = [(number, channel) for number, channel in numbered.values() if ledger.untold(channel.id, 1)]
    if not due:
        return []
    with ThreadPoolExecutor(len(due), "forebay-alerts") as pool:
        outcomes = {number: pool.submit(_serve, ledger, channel, moment, final, owner) for number, channel in due}
    return [
        f"Alerts for item {number} of `notify` were not sent, and are kept for the next try. {problem}"
        for number, outcome in outcomes.items()
        if (problem := outcome.result())
    ]


def _serve(ledger: Outbox, channel: Channel, now: float, final: bool, owner: str | None) -> str | None:
    name = f"alerts/{channel.id}"
    if owner and not ledger.claim([name], owner, _LEASE):
        return None
    try:
        pace = _Pace(**(ledger.value(name) or {}))
        if pace.holds_back(now) and not final:
            return None
        pace = _Pace(now, pace.allowed(now), pace.failures)
        problem = _send_runs(ledger, channel, final) if channel.lineage else _send_waiting(ledger, channel, pace, final)
        pace.failures = pace.failures + 1 if problem else 0
        ledger.set_value(name, asdict(pace))
        return problem
    finally:
        if owner:
            ledger.release([name], owner)


def _send_waiting(ledger: Outbox, channel: Channel, pace: _Pace, final: bool) -> str | None:
    while waiting := ledger.untold(channel.id, LARGEST_DIGEST):
        one_by_one = len(waiting) <= (BURST if final else pace.allowance)
        for events in [[event] for event in waiting] if one_by_one else [waiting]:
            try:
                channel.send(describe(events))
            except ForebayError as error:
                return redact(str(error))
            ledger.told(channel.id, [event.id for event in events])
            pace.allowance = max(0.0, pace.allowance - 1)
        if len(waiting) < LARGEST_DIGEST or not final:
            break
    return None


def _send_runs(ledger: Outbox, channel: Channel, final: bool) -> str | None:
    """Lineage must be whole, so it has no digests and no allowance."""
    from forebay.notify.lineage import runs

    deadline = time.monotonic() + _LONGEST_TURN
    while waiting := ledger.untold(channel.id, LARGEST_DIGEST):
        for run in runs(waiting):
            try:
                channel.send_run(run)
            except ForebayError as error:
                return redact(str(error))
            ledger.told(channel.id, [event.id for event in run])
            if not final and time.monotonic() > deadline:
                return None
    return None

"""Events on their way out: alerts, triggers, late files, metrics and logs.

Every command sets up its log, and few need the rest, so each part is imported when first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forebay.notify.channel import DEFAULT_EVENTS, EVENTS, Channel
    from forebay.notify.delivery import deliver
    from forebay.notify.expectation import Expectation
    from forebay.notify.monitor import Monitor
    from forebay.notify.snapshot import ConnectionHealth, FileCount, ProblemCount, Queue, Snapshot
    from forebay.notify.trigger import fire

_HOMES = {
    **dict.fromkeys(("DEFAULT_EVENTS", "EVENTS", "Channel"), "channel"),
    **dict.fromkeys(("ConnectionHealth", "FileCount", "ProblemCount", "Queue", "Snapshot"), "snapshot"),
    "deliver": "delivery",
    "Expectation": "expectation",
    "Monitor": "monitor",
    "fire": "trigger",
}

__all__ = [
    "DEFAULT_EVENTS",
    "EVENTS",
    "Channel",
    "ConnectionHealth",
    "Expectation",
    "FileCount",
    "Monitor",
    "ProblemCount",
    "Queue",
    "Snapshot",
    "deliver",
    "fire",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'forebay.notify' has no attribute '{name}'")
    return getattr(importlib.import_module(f"forebay.notify.{_HOMES[name]}"), name)

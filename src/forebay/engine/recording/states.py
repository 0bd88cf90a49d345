"""A file's next state in the ledger, and the event that tells of it."""

from __future__ import annotations

import os
import shlex
from dataclasses import replace
from typing import Any

from forebay.engine.staging.job import Delivery
from forebay.model import NEEDS_A_PERSON, Event, FileState, Receipt, Status

_ABOUT_THE_ROWS = ("notes", "rejects", "trailing_rejects", "copy", "lost")  # Details that outlive a status
_PASSING: tuple[Status, ...] = ("waiting", "failed")


def of_receipt(receipt: Receipt, stamp: str | None = None) -> FileState:
    """A receipt says all there is to know of its file, so the ledger can be rebuilt from the target."""
    detail = receipt.detail
    if stamp is None:
        # Until the other tables of an archive are known to have it too, it must be looked at again.
        stamp = "" if "tables" in detail and receipt.kind != "undone" else receipt.stamp
    return FileState(
        receipt.pipeline,
        receipt.connection,
        receipt.path,
        detail.get("status", receipt.kind),
        detail.get("table", receipt.table),
        stamp,
        receipt.digest,
        receipt.size,
        detail.get("rows", receipt.rows),
        detail.get("rejected", receipt.rejected),
        detail.get("reason", ""),
        receipt.name_date,
        receipt.at - detail.get("waited", 0),
        receipt.at,
        detail.get("loaded_at", receipt.at if receipt.kind == "loaded" else 0.0),
        {key: detail[key] for key in _ABOUT_THE_ROWS if key in detail},
    )


def following(pipeline: str, delivery: Delivery, status: Status, reason: str, now: float, **detail: Any) -> FileState:
    """A state that no receipt backs. The rows that the target has from this path stay as they are."""
    stamp = delivery.entry.stamp
    known = delivery.known or FileState(pipeline, *delivery.key, "waiting", delivery.match.table)
    detail = {key: known.detail[key] for key in _ABOUT_THE_ROWS if key in known.detail} | detail
    if status in _PASSING and delivery.known:
        # What it goes back to if this version turns out to be the same, or goes away.
        earlier = {"status": known.status, "reason": known.reason, "stamp": known.stamp, "detail": known.detail}
        if was := known.detail.get("was") if known.status in _PASSING else earlier:
            detail["was"] = was
    if status in NEEDS_A_PERSON or "place" in known.detail:
        detail["place"] = known.detail.get("place", delivery.entry.mtime)
    if status == "failed":
        detail.setdefault("failures", known.detail.get("failures", 0) + 1)
    return replace(
        known,
        status=status,
        table=known.table if known.rows else delivery.match.table,
        stamp=stamp,
        reason=reason,
        name_date=delivery.match.name_date,
        arrived_at=arrival(delivery),
        updated_at=now,
        detail=detail,
    )


def restored(known: FileState, now: float) -> FileState:
    """The state that a waiting or failed file had before."""
    was = known.detail.get("was", {})
    return replace(known, **was, updated_at=now)


def committed_rejects(known: FileState) -> int:
    """Bad rows at the end of a growing file have no receipt, and are read again with the next good one."""
    trailing: int = known.detail.get("trailing_rejects", 0)
    return known.rejected - trailing


def arrival(delivery: Delivery) -> float:
    known = delivery.known
    return known.arrived_at if known and known.stamp == delivery.entry.stamp else delivery.seen_at


def event_of(state: FileState, channels: tuple[str, ...], event: str | None = None) -> Event:
    rows = state.rows if state.status == "loaded" and not event else 0
    place = state.pipeline, state.connection, state.path, state.table
    return Event(os.urandom(12).hex(), state.updated_at, event or state.status, *place, rows, state.reason, channels)


def command(verb: str, path: str) -> str:
    """A command that a person can paste, whatever the file is called."""
    return f"forebay {verb} {'-- ' if path.startswith('-') else ''}{shlex.quote(path)}"

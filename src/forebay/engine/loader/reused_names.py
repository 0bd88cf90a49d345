"""A delivery that never landed keeps a status of its own when the next one comes under its name."""

from __future__ import annotations

from dataclasses import replace

from forebay.engine.discover.finder import Finder
from forebay.engine.values import states
from forebay.engine.values.candidates import Candidate
from forebay.engine.values.control import Control
from forebay.engine.workspace.digests import content_digest, digest_of, starts_with
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.ledger import Update
from forebay.model import UNRESOLVED, Content, FileEntry, FileState, version_of
from forebay.model.details import StateDetail

_OF_THE_EARLIER = ("unlanded", "kept", "failures", "place", *states.ABOUT_A_LOSS)


def with_earlier_delivery(workspace: Workspace, feed: Feed, candidate: Candidate) -> list[Candidate]:
    """The candidate, after the delivery that it has overwritten if that can now be loaded.

    Raises Transient or OSError, having changed nothing.
    """
    known = candidate.known
    if not (known and feed.rules.appends) or candidate.stand_in:
        return [candidate]
    earlier = states.unlanded(known)
    if not earlier or earlier.stamp in ("", candidate.entry.stamp) or _is_same(workspace, feed, candidate, earlier):
        return [candidate]
    path = states.own_path(earlier.path, earlier.stamp, earlier.digest)
    detail = states.without(earlier.detail, ("was", "notes", "rejects", "copy")) | StateDetail(of=earlier.path)
    apart = replace(earlier, path=path, rows=0, rejected=0, loaded_at=0.0, detail=detail)
    is_due = apart.status in ("waiting", "failed")
    found = Finder(workspace, feed, feed.sources[earlier.connection]).find(apart) if is_due else None
    if not found:
        apart = replace(apart, status="failed" if is_due else apart.status, reason=_why(apart, is_due))
    had_landed = states.last_outcome(known) not in UNRESOLVED
    detail = states.without(known.detail, _OF_THE_EARLIER if had_landed else (*_OF_THE_EARLIER, "was"))
    known = replace(known, status="waiting", stamp=candidate.entry.stamp, arrived_at=states.arrival(candidate))
    known = replace(known, digest=known.digest if "was" in detail else "", detail=detail)
    events = [states.event_of(apart, workspace.audience("failed"))] if is_due and not found else []
    workspace.ledger.record(Update(states=[apart, known], events=events))
    return [*([found] if found else []), candidate._replace(known=known)]


def note_losses(workspace: Workspace, feed: Feed, due: list[Candidate]) -> None:
    """A file that its table has lost, and whose name another delivery has taken, now gets the status `failed`."""
    for candidate in due:
        if candidate.known and "lost" in candidate.known.detail:
            with_earlier_delivery(workspace, feed, candidate)


def _is_same(workspace: Workspace, feed: Feed, candidate: Candidate, earlier: FileState) -> bool:
    """Whether the candidate is the earlier delivery again, or grown, or corrected."""
    copy, never_read = None, earlier.status == "failed" and "lost" not in earlier.detail
    if candidate.match.name_date and feed.rules.on_dated_change == "replace":
        return True  # It would have replaced the earlier one's rows, so it does not matter if a restore took those.
    if "lost" in earlier.detail:
        if version_of(earlier.stamp) == version_of(candidate.entry.stamp) and not feed.rules.clears:
            return True
    elif _has_the_same_control_file(candidate, earlier):
        return True
    elif candidate.match.name_date:
        return True  # A name with a date stands for one delivery, so this is the correction that was asked for.
    else:
        copy = workspace.quarantine.copy_of(replace(earlier, detail=states.without(earlier.detail, ("was",))))
        if never_read and not copy:  # There is only its size to go by.
            return FileEntry.from_stamp("", earlier.stamp).size == candidate.entry.size
    with workspace.scratch() as folder:
        new = feed.local_copy(candidate, folder)
        if copy and starts_with(Content.at(new), copy.stat().st_size, digest_of(Content.at(str(copy)))):
            return True
        return not never_read and content_digest(feed, new, candidate.entry.path, folder) == earlier.digest


def _has_the_same_control_file(candidate: Candidate, earlier: FileState) -> bool:
    """The next delivery would have come with a checksum or a manifest of its own."""
    if not (candidate.control and candidate.control.statements):
        return False
    before = Control.remembered(earlier)
    if candidate.file_set:
        return before.file_set is not None and before.file_set.name == candidate.file_set.name
    return [each.checksum for each in before.statements] == [each.checksum for each in candidate.control.statements]


def _why(apart: FileState, is_gone: bool) -> str:
    dismiss = states.command("dismiss", apart.path)
    start = f"{apart.reason.splitlines()[0]}\nAnother delivery has taken the name {apart.source_path} since."
    if is_gone:
        return f"{start} No copy of this one is kept. Deliver it again under another name, and run: {dismiss}"
    retry = states.command("retry", apart.path)
    return f"{start} If that was its correction, run: {dismiss}\nTo load the kept copy, run: {retry}"

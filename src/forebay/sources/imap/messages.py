"""The messages of one folder, each under a path that does not depend on its UID.

A server may number its messages anew, and a move does so too. The path therefore comes from the message's own headers.
"""

from __future__ import annotations

import fnmatch
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import Message
from email.utils import getaddresses, parsedate_to_datetime
from itertools import count
from typing import Any

import xxhash

from forebay.model import FileEntry
from forebay.model.mail import message_path
from forebay.sources.imap.attachments import Attachment, attachments_in
from forebay.sources.imap.session import Session

_HEADERS = "BODY.PEEK[HEADER.FIELDS (FROM SUBJECT DATE MESSAGE-ID CONTENT-TYPE)]"


@dataclass(frozen=True)
class Mail:
    uid: int
    path: str
    arrived: float
    attachments: Mapping[str, Attachment]

    def entry(self, name: str, prefix: str = "") -> FileEntry:
        """A message never changes, so its path serves as the ETag."""
        path = f"{self.path}/{name}"
        etag = xxhash.xxh32_hexdigest(path.encode())
        return FileEntry(prefix + path, self.attachments[name].size, self.arrived, etag)


@dataclass(frozen=True)
class _Heading:
    sender: str
    subject: str
    sent: datetime
    arrived: float
    identity: str


class Folder:
    """Remembers each message that it has seen, so that the server is asked only about new ones."""

    def __init__(self, name: str, settings: Mapping[str, Any]) -> None:
        self.name, self._since = name, settings["since"]
        self._is_sender = _matcher(settings["senders"])
        self._is_subject = _matcher([settings["subject"] or "*"])
        self.validity: int | None = None  # UIDs mean something only together with it.
        self._by_uid: dict[int, Mail | None] = {}  # None for a message that is not taken
        self.by_path: dict[str, Mail] = {}

    def refresh(self, session: Session) -> None:
        validity = session.select(self.name)
        uids = session.client.search(["UNDELETED", *(["SINCE", self._since] if self._since else [])])
        known = {uid: self._by_uid[uid] for uid in uids if uid in self._by_uid} if validity == self.validity else {}
        by_path = {mail.path: mail for mail in known.values() if mail}
        headings = {}
        for uid, answer in session.fetch(sorted(set(uids) - known.keys()), [_HEADERS, "INTERNALDATE"]):
            heading = _heading(answer)
            known[uid] = None
            if self._is_sender(heading.sender) and self._is_subject(heading.subject):
                headings[uid] = heading
        outlines = session.fetch(sorted(headings), ["BODYSTRUCTURE"])
        attachments = {uid: attachments_in(answer[b"BODYSTRUCTURE"]) for uid, answer in outlines}
        ties = Counter(_times(mail.arrived, mail.path) for mail in by_path.values())
        for uid in sorted(uid for uid, found in attachments.items() if found):
            heading = headings[uid]
            path = next(path for path in _paths(heading) if path not in by_path)
            # Files load by time and then by path. Where both times tie, a microsecond keeps the order of arrival.
            arrived = heading.arrived + ties[tie := _times(heading.arrived, path)] / 1e6
            ties[tie] += 1
            known[uid] = by_path[path] = Mail(uid, path, arrived, attachments[uid])
        self.validity, self._by_uid, self.by_path = validity, known, by_path

    def entries(self, prefix: str = "") -> list[FileEntry]:
        return [mail.entry(name, prefix) for mail in self.by_path.values() for name in mail.attachments]


def _matcher(globs: Sequence[str]) -> Callable[[str], object]:
    """`[` is an ordinary character here, as subjects often start with a tag such as `[EXTERNAL]`."""
    return re.compile("|".join(fnmatch.translate(glob.replace("[", "[[]")) for glob in globs), re.IGNORECASE).match


def _times(arrived: float, path: str) -> tuple[int, str]:
    """The seconds in which a message arrived and was sent."""
    return int(arrived), path.partition("_")[0]


def _paths(heading: _Heading) -> Iterator[str]:
    """Messages with equal headers get one path each. Only their content can say whether they are the same delivery."""
    for repeat in count():
        identity = xxhash.xxh64_intdigest(f"{heading.identity} {repeat}".encode(errors="replace"))
        yield message_path(heading.sent, identity, heading.sender, heading.subject)


def _heading(answer: Mapping[bytes, Any]) -> _Heading:
    block = next(value for key, value in answer.items() if key.startswith(b"BODY["))
    headers = message_from_bytes(block or b"")
    arrived = answer[b"INTERNALDATE"] or datetime.fromtimestamp(0, UTC)
    sent = arrived.astimezone(UTC)
    with suppress(ValueError, OverflowError, IndexError):
        sent = parsedate_to_datetime(_raw(headers, "date"))
    # Only the address counts. The name beside it is free text, which may itself look like an address.
    addresses = []
    with suppress(RecursionError):  # One absurd header must not stop the listing of all other mail.
        addresses = [address for _, address in getaddresses([_raw(headers, "from")]) if "@" in address]
    sender = addresses[-1].lower() if addresses else ""
    subject = _raw(headers, "subject")
    with suppress(Exception):  # Python's parser raises errors of many kinds for words that it cannot decode.
        subject = " ".join(str(policy.default.header_factory("subject", subject)).split())
    # Without an id, the boundary between its parts is the most random thing that a message's headers hold.
    identity = _raw(headers, "message-id") or _raw(headers, "content-type")
    return _Heading(sender, subject, sent, arrived.timestamp(), identity)


def _raw(headers: Message, name: str) -> str:
    """A header on one line, with its encoded words as they are."""
    value = next((value for key, value in headers.raw_items() if key.lower() == name), "")
    return " ".join(value.encode(errors="surrogateescape").decode(errors="replace").split())

"""The path of a mail's attachment, which says which message it came in.

    2031-03-04T101500_qzkfwmbtxa/ann@partner.example/Daily report/report.csv

All that templates and columns know of a message is in that path. So it is still known when the message has gone, and
wherever the file is read.
"""

from __future__ import annotations

import re
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote

MAIL_TYPES = ("imap", "imaps")
MAIL_VARIABLES = ("sender", "subject", "date")
ID_LETTERS = 10
LONGEST_PART = 240  # Bytes. Copies keep their paths, and file systems take 255.
_PATH = re.compile(
    rf"(?:(?P<mailbox>.+?)/)??(?P<message>(?P<date>\d{{4}}-\d\d-\d\d)T\d{{6}}_[a-z]{{{ID_LETTERS}}}"
    r"/(?P<sender>[^/]+)/(?P<subject>[^/]+))/(?P<name>[^/]+)"
)
# These would end a folder's name, make it a `key=value` or hidden folder, or keep some file system from storing it.
_TO_ESCAPE = re.compile(r"[/\\=\x00-\x1f\x7f]|%(?=[0-9A-Fa-f]{2})|^[._]|^-$")
_NOTHING = "-"


class MailPath(NamedTuple):
    mailbox: str  # The folder that `after_load` moved it to, or ""
    message: str  # The path of the message, from that folder
    date: str
    sender: str
    subject: str
    name: str

    @classmethod
    def of(cls, path: str) -> MailPath | None:
        """Parse an attachment's path. Returns None for any other file's."""
        if path.count("/") < 3 or not (found := _PATH.fullmatch(path)):
            return None
        sender, subject = ("" if found[key] == _NOTHING else unquote(found[key]) for key in ("sender", "subject"))
        return cls(found["mailbox"] or "", found["message"], found["date"], sender, subject, found["name"])

    @property
    def variables(self) -> dict[str, str]:
        return {"sender": self.sender, "subject": self.subject, "date": self.date}


def message_path(sent: datetime, identity: int, sender: str, subject: str) -> str:
    """The path of a message. Its `identity` is spelt in letters, because digits could be taken for a date."""
    letters = "".join(chr(ord("a") + identity // 26**place % 26) for place in range(ID_LETTERS))
    return f"{sent.date().isoformat()}T{sent:%H%M%S}_{letters}/{_as_folder(sender)}/{_as_folder(subject)}"


def _as_folder(text: str) -> str:
    escaped = _TO_ESCAPE.sub(lambda found: f"%{ord(found[0]):02X}", text)
    if len(spelt := escaped.encode(errors="replace")) > LONGEST_PART:
        return re.sub(r"%.?$", "", spelt[: LONGEST_PART - 3].decode(errors="ignore")) + "…"
    return spelt.decode() or _NOTHING

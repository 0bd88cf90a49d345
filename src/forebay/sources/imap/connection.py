"""The source behind `imaps://` and `imap://`. Each attachment is a file, and `model.mail` describes its path."""

from __future__ import annotations

import ssl
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from imapclient.exceptions import IMAPClientError

from forebay.errors import ConnectionError
from forebay.model import FileEntry
from forebay.model.mail import MailPath
from forebay.sources.address import Address
from forebay.sources.connection import Connection, FileReceiver
from forebay.sources.imap.attachments import decoded
from forebay.sources.imap.messages import Folder, Mail
from forebay.sources.imap.session import Session, words_of
from forebay.sources.imap.settings import ImapSettings
from forebay.sources.sessions import Sessions
from forebay.sources.stamps import gone


class ImapConnection(Connection):
    """A mailbox. `move` and `delete` act on a whole message, so call them only once all its attachments are done."""

    schema = ImapSettings
    checks_stamp = True

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        self.concurrency = config["concurrency"]
        self._address = Address.of(config["url"])
        self._name = self._address.path.strip("/") or "INBOX"
        self._sessions = Sessions(partial(Session, config, root_config), self.concurrency)
        self._folders = {"": Folder(self._name, config)}  # The source's own, and those that mail was moved to
        self._lock = threading.Lock()
        self._moving = threading.Lock()  # Without MOVE, two threads would each copy the message for their attachment.

    def list(self) -> Iterable[FileEntry]:
        with self._session() as session, self._lock:
            self._folders[""].refresh(session)
            return self._folders[""].entries()

    def list_moved(self, folder: str) -> Iterable[FileEntry]:
        entries = []
        with self._session() as session, self._lock:
            top = self._destination(session, folder)
            for name in session.folders():
                if name == top or name.startswith(f"{top}/"):
                    mailbox = folder + name.removeprefix(top)
                    moved = self._folders.setdefault(mailbox, Folder(name, self.config))
                    moved.refresh(session)
                    entries += moved.entries(f"{mailbox}/")
        return entries

    def stat(self, path: str) -> FileEntry | None:
        if not (place := MailPath.of(path)):
            return None
        with self._session() as session:
            mail = self._find(session, place)
            return mail.entry(place.name, place.mailbox and f"{place.mailbox}/") if mail else None

    def siblings(self, path: str) -> Iterable[FileEntry]:
        if not (place := MailPath.of(path)):
            return []
        if not (mail := self._folders[""].by_path.get(place.message)):
            with self._session() as session:
                mail = self._find(session, place)
        return [mail.entry(name) for name in mail.attachments] if mail else []

    def copy(self, file_entry: FileEntry, local_path: str) -> None:
        place, answers = MailPath.of(file_entry.path), []
        with self._session() as session:
            if place and (mail := self._find(session, place)):
                attachment = mail.attachments[place.name]
                answers = [answer for _, answer in session.fetch([mail.uid], [f"BODY.PEEK[{attachment.section}]"])]
        if not answers:
            raise gone(file_entry)
        if not (body := answers[0].get(f"BODY[{attachment.section}]".encode()) or b"") and attachment.size:
            raise ConnectionError("The server lists this attachment, but sends nothing when it is asked for it.")
        try:
            Path(local_path).write_bytes(decoded(body, attachment.encoding))
        except ValueError:
            raise ConnectionError("The attachment is cut off or damaged in the mail. Have it sent again.") from None

    def delete(self, file_entry: FileEntry) -> None:
        with self._session() as session:
            if (place := MailPath.of(file_entry.path)) and (mail := self._find(session, place, writable=True)):
                session.delete(mail.uid)

    def move(self, file_entry: FileEntry, path: str) -> None:
        place, new_place = MailPath.of(file_entry.path), MailPath.of(path)
        if not (place and new_place and new_place.mailbox):
            raise ConnectionError(f"Mail can be moved only to another folder, and {path} names none.")
        with self._session() as session, self._moving:
            destination = self._destination(session, new_place.mailbox)
            if destination not in session.folders():
                session.create(destination)
            if mail := self._find(session, place, writable=True):
                session.move(mail.uid, destination)
        if not mail:
            raise gone(file_entry)

    def close(self) -> None:
        self._sessions.close()

    def _find(self, session: Session, place: MailPath, writable: bool = False) -> Mail | None:
        """The message, if it is there now and has that attachment. Its folder is left selected."""
        with self._lock:
            if place.mailbox not in self._folders:
                self._folders[place.mailbox] = Folder(self._destination(session, place.mailbox), self.config)
            folder = self._folders[place.mailbox]
            validity, mail = folder.validity, folder.by_path.get(place.message)
        if not mail or session.select(folder.name, writable) != validity:
            with self._lock:
                folder.refresh(session)
                validity, mail = folder.validity, folder.by_path.get(place.message)
            if session.select(folder.name, writable) != validity:
                raise ConnectionError(f'The server keeps renumbering the mail in "{folder.name}".')
        is_there = mail and place.name in mail.attachments and session.client.search(["UID", mail.uid, "UNDELETED"])
        return mail if is_there else None

    def _destination(self, session: Session, mailbox: str) -> str:
        """`move_to` names a folder inside the source's, unless only the top of the mailbox has one of that name."""
        names, delimiter = session.folders(), session.delimiter()
        first, *rest = (part.replace(delimiter, "_") for part in mailbox.split("/"))
        is_at_top = first in names and first != self._name and f"{self._name}/{first}" not in names
        return "/".join([first, *rest] if is_at_top else [self._name, first, *rest])

    @contextmanager
    def _session(self) -> Iterator[Session]:
        host = self._address.host
        try:
            with self._sessions.borrow() as session:
                yield session
        except ssl.SSLCertVerificationError as error:
            told = f"The certificate of {host} is not trusted ({error.verify_message})."
            raise ConnectionError(f"{told} For a private one, set `ca_file`.") from error
        except FileNotFoundError as error:
            raise ConnectionError(f"{error.filename or self.config['ca_file']} does not exist.") from error
        except TimeoutError as error:
            raise ConnectionError(f"{host} was silent for {self.config['timeout']:g} seconds.") from error
        except OSError as error:
            told = error.strerror or str(error)
            if "WRONG_VERSION_NUMBER" in told:
                told = "that port does not start with TLS. Write imap:// for STARTTLS, or use port 993"
            raise ConnectionError(f"Cannot reach {host}: {told}.") from error
        except IMAPClientError as error:
            raise ConnectionError(f"{host} answers: {words_of(error)}.") from error


class ImapReceiver(FileReceiver):
    connection_class = ImapConnection

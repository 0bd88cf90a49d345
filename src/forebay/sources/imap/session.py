"""One login to an IMAP server."""

from __future__ import annotations

import logging
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from forebay.errors import ConnectionError
from forebay.sources.address import Address
from forebay.stores import local_folder
from forebay.text.config_errors import suggest
from forebay.text.redaction import protect

_AT_ONCE = 500  # Messages in one FETCH. Servers limit the length of a command.

# At the level DEBUG, IMAPClient logs all that passes: the mail itself, and an OAuth token.
logging.getLogger("imapclient.imaplib").setLevel(logging.INFO)
logging.getLogger("imapclient.response_parser").setLevel(logging.INFO)


class Session:
    """An IMAP session. It is always encrypted, and the server's certificate is always verified."""

    def __init__(self, settings: Mapping[str, Any], root_config: Mapping[str, Any]) -> None:
        address = Address.of(settings["url"])
        token = settings["token"]
        if settings["token_file"]:
            protect(token := Path(local_folder(settings["token_file"], root_config)).read_text("utf-8").strip())
        username, password = settings["username"] or address.username, settings["password"] or address.password
        if not (token or password):
            raise ConnectionError("A mailbox needs a `password`, a `token` or a `token_file`.")
        ca_file = settings["ca_file"] and local_folder(settings["ca_file"], root_config)
        context, is_implicit = ssl.create_default_context(cafile=ca_file), address.scheme == "imaps"
        self.client = IMAPClient(
            address.host, address.port, ssl=is_implicit, ssl_context=context, timeout=settings["timeout"]
        )
        self.client.normalise_times = False
        try:
            if not is_implicit:
                self.client.starttls(context)
            self._log_in(username or "", password or "", token)
        except BaseException:
            self.close()
            raise

    def _log_in(self, username: str, password: str, token: str | None) -> None:
        try:
            if token:
                self.client.oauth2_login(username, token)
            elif f"{username}{password}".isascii():
                self.client.login(username, password)
            else:
                self.client.plain_login(username, password)
        except IMAPClientError as error:
            remedy = (
                "Check `username`, and that the token has not expired."
                if token
                else "Check `username` and `password`. Gmail wants an app password, and Microsoft 365 a token."
            )
            raise ConnectionError(f"The server refused the login: {words_of(error)}. {remedy}") from None

    def select(self, folder: str, writable: bool = False) -> int:
        """Open a folder, and return its UIDVALIDITY. Unless it is `writable`, nothing can mark its mail as read."""
        try:
            return int(self.client.select_folder(self.on_server(folder), readonly=not writable)[b"UIDVALIDITY"])
        except IMAPClientAbortError:
            raise
        except IMAPClientError as error:
            names = self.folders()
            hint = suggest(folder, names) or f" The mailbox has: {', '.join(names[:20])}."
            told = f'The folder "{folder}" cannot be opened: {words_of(error)}.'
            raise ConnectionError(told if folder in names else told + hint) from None

    def fetch(self, uids: Sequence[int], items: Sequence[str]) -> Iterator[tuple[int, dict[bytes, Any]]]:
        """Yield each message's UID and the `items` of it. A message that has gone meanwhile is left out."""
        for start in range(0, len(uids), _AT_ONCE):
            for uid, answer in self.client.fetch(uids[start : start + _AT_ONCE], items).items():
                if answer.keys() - {b"SEQ", b"FLAGS", b"MODSEQ"}:  # The server also tells of changed flags unasked.
                    yield uid, answer

    def folders(self) -> list[str]:
        """The folders that can hold mail, with `/` between the levels whatever separator the server uses."""
        return sorted(
            str(name).replace(delimiter.decode() if delimiter else "/", "/")
            for flags, delimiter, name in self.client.list_folders()
            if not {b"\\noselect", b"\\nonexistent"} & {flag.lower() for flag in flags}
        )

    def on_server(self, folder: str) -> str:
        return folder.replace("/", self.delimiter()) if "/" in folder else folder

    def delimiter(self) -> str:
        delimiters = [delimiter for _, delimiter, _ in self.client.list_folders(pattern="INBOX") if delimiter]
        return delimiters[0].decode() if delimiters else "/"

    def create(self, folder: str) -> None:
        with suppress(IMAPClientError):  # Another session may just have made it. If not, the move says what is wrong.
            self.client.create_folder(self.on_server(folder))
            self.client.subscribe_folder(self.on_server(folder))

    def move(self, uid: int, folder: str) -> None:
        if self.client.has_capability("MOVE"):
            self.client.move([uid], self.on_server(folder))
        else:
            self.client.copy([uid], self.on_server(folder))
            self.delete(uid)

    def delete(self, uid: int) -> None:
        """Delete a message. Without UIDPLUS, only mark it as deleted.

        A plain EXPUNGE would also remove the messages that a person has marked.
        """
        self.client.delete_messages([uid], silent=True)
        if self.client.has_capability("UIDPLUS"):
            self.client.uid_expunge([uid])

    def close(self) -> None:
        with suppress(OSError, IMAPClientError):
            self.client.shutdown()


def words_of(error: Exception) -> str:
    """What the server said. imaplib often passes it on as the `repr` of its bytes."""
    return str(error).removeprefix("b'").removesuffix("'").rstrip(".")

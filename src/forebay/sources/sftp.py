"""SFTP."""

from __future__ import annotations

import asyncio
import posixpath
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO, TypeVar, cast

import asyncssh
from asyncssh import SFTPAttrs, SFTPClient, SFTPClientFile

from forebay.model import FileEntry
from forebay.sources.connection import FileReceiver
from forebay.sources.file_server import FileServer, Node
from forebay.sources.names import escape, unescape
from forebay.sources.settings import SftpSettings
from forebay.sources.sftp_file import SftpFile
from forebay.sources.ssh import Login, SshSession
from forebay.sources.stamps import gone
from forebay.stores import local_folder
from forebay.text.redaction import protect

T = TypeVar("T")
_SMALL_READ, _LARGE_READ = 32 << 10, 256 << 10  # Every server takes the first. OpenSSH announces nearly the second.
_READ_AHEAD = 2 << 20  # For each file. It fills the SSH channel's window.
_FILE, _FOLDER = asyncssh.FILEXFER_TYPE_REGULAR, asyncssh.FILEXFER_TYPE_DIRECTORY
_MISSING = (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath, asyncssh.SFTPNotADirectory, asyncssh.SFTPLinkLoop)
_LOST = (asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.ConnectionLost, BrokenPipeError)


class SftpConnection(FileServer):
    schema = SftpSettings
    default_port = 22

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        protect(config["passphrase"])
        key_file = config["key_file"] and local_folder(config["key_file"], root_config)
        known_hosts = local_folder(config["known_hosts"], root_config)
        self._login = Login(self.host, self.port, self.username, self.password, key_file, known_hosts, config)
        self._session: SshSession | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            if self._session:
                self._session.close()

    def open_in_place(self, file_entry: FileEntry) -> BinaryIO | None:
        if not self.config["pipelined"]:  # Such a server may serve a file only from start to end.
            return None

        async def open_file(sftp: SFTPClient) -> tuple[SFTPClientFile, int]:
            return await sftp.open(unescape(place), "rb", block_size=0), min(sftp.limits.max_read_len, _LARGE_READ)

        def run(work: Callable[[], Coroutine[Any, Any, T]]) -> T:
            with self._explained("read", file_entry.path):
                return _run_in(session, lambda _: work())

        with self._explained("read", file_entry.path):
            place, session = self._place(file_entry.path), self._live_session()
            try:
                return cast(BinaryIO, SftpFile(*_run_in(session, open_file), run))
            except FileNotFoundError:
                raise gone(file_entry) from None

    def _root_of(self, url_path: str) -> str:
        return "." + url_path[2:] if f"{url_path}/".startswith("/~/") else url_path

    def _node(self, place: str) -> Node | None:
        return self._run(lambda sftp: _look_up(sftp, place))

    def _children(self, folder: Node) -> Sequence[Node]:
        return self._run(lambda sftp: self._scan(sftp, folder))

    def _download(self, place: str, listed: FileEntry, sink: BinaryIO) -> Node | None:
        return self._run(lambda sftp: self._fetch(sftp, place, listed, sink))

    def _remove(self, place: str) -> None:
        with suppress(FileNotFoundError):
            self._run(lambda sftp: sftp.remove(unescape(place)))

    def _rename(self, place: str, destination: str) -> None:
        self._run(lambda sftp: sftp.rename(unescape(place), unescape(destination)))

    def _make_folder(self, place: str) -> None:
        self._run(lambda sftp: sftp.mkdir(unescape(place)))

    def _remove_folder(self, place: str) -> None:
        self._run(lambda sftp: sftp.rmdir(unescape(place)))

    def _upload(self, place: str, content: bytes) -> None:
        async def write(sftp: SFTPClient) -> None:
            async with sftp.open(unescape(place), "wb") as file:
                await file.write(content)

        self._run(write)

    def _run(self, work: Callable[[SFTPClient], Coroutine[Any, Any, T]]) -> T:
        return _run_in(self._live_session(), work)

    def _live_session(self) -> SshSession:
        with self._lock:
            if self._session and self._session.broken:
                self._session.close()
                self._session = None
            self._session = self._session or SshSession(self._login)
            return self._session

    def _heard(self) -> None:
        if session := self._session:
            session.heard()

    async def _scan(self, sftp: SFTPClient, folder: Node) -> Sequence[Node]:
        children = []
        async for child in sftp.scandir(unescape(folder.place)):
            self._heard()
            if (name := escape(_bytes(child.filename))) in (".", ".."):
                continue
            place = posixpath.join(folder.place, name)
            if child.attrs.type == _FOLDER:
                children.append(Node(place, True, identity=posixpath.join(folder.identity, name)))
            elif node := _file(place, child.attrs) or await _look_up(sftp, place):
                children.append(node)
        return children

    async def _fetch(self, sftp: SFTPClient, place: str, listed: FileEntry, sink: BinaryIO) -> Node | None:
        pipelined = self.config["pipelined"]
        block = min(sftp.limits.max_read_len, _LARGE_READ) if pipelined else _SMALL_READ
        if pipelined and listed.size < block and (after := await _fetch_small(sftp, place, listed, sink)):
            return after
        file = await sftp.open(unescape(place), "rb", block_size=0)
        try:
            await self._stream(file, listed.size, block, _READ_AHEAD // block if pipelined else 1, sink)
            after = await _fstat(file, place)
        finally:
            await _close(file)
        # Some servers hide a file once it is opened, and others know little about a handle.
        return after if after and after.entry(listed.path) == listed else await _look_up(sftp, place)

    async def _stream(self, file: SFTPClientFile, size: int, block: int, depth: int, sink: BinaryIO) -> None:
        """Read to the real end, as some servers understate the size and any may answer with less than was asked."""
        asked: deque[asyncio.Future[bytes]] = deque()
        offset = 0
        try:
            while True:
                while not asked or (len(asked) < depth and offset < size):
                    asked.append(asyncio.ensure_future(_read(file, block, offset)))
                    offset += block
                end = offset - (len(asked) - 1) * block
                data = await asked.popleft()
                while data:
                    self._heard()
                    sink.write(data)
                    if sink.tell() >= end:
                        break
                    data = await _read(file, end - sink.tell(), sink.tell())
                if not data:
                    return
        finally:
            for read in asked:
                read.cancel()


class SftpReceiver(FileReceiver):
    connection_class = SftpConnection


def _run_in(session: SshSession, work: Callable[[SFTPClient], Coroutine[Any, Any, T]]) -> T:
    try:
        return session.run(work)
    except _MISSING as error:
        raise FileNotFoundError from error
    except asyncssh.SFTPPermissionDenied as error:
        raise PermissionError from error
    except _LOST as error:
        session.close()
        raise ConnectionResetError from error
    except asyncssh.Error as error:
        raise OSError(error.reason) from error


async def _fetch_small(sftp: SFTPClient, place: str, listed: FileEntry, sink: BinaryIO) -> Node | None:
    """Two round trips: one to open the file, and one to read, check and close it. None if anything is unexpected."""
    file = await sftp.open(unescape(place), "rb", block_size=0)
    requests = _read(file, listed.size + 1, 0), _fstat(file, place), _close(file)  # A server keeps their order.
    data, after, _ = await asyncio.gather(*requests, return_exceptions=True)
    if (
        isinstance(data, bytes)
        and isinstance(after, Node)
        and (len(data), after.entry(listed.path)) == (listed.size, listed)
    ):
        sink.write(data)
        return after
    return None


async def _look_up(sftp: SFTPClient, place: str) -> Node | None:
    try:
        attributes = await sftp.stat(unescape(place))
        if attributes.type == _FOLDER:
            return Node(place, True, identity=escape(_bytes(await sftp.realpath(unescape(place)))))
    except _MISSING:
        return None
    if attributes.type == asyncssh.FILEXFER_TYPE_UNKNOWN or attributes.type == _FILE:
        return Node(place, False, attributes.size or 0, attributes.mtime or 0)
    return None


def _file(place: str, attributes: SFTPAttrs) -> Node | None:
    """None unless the attributes are those of a regular file, and complete."""
    if attributes.type != _FILE or attributes.size is None or attributes.mtime is None:
        return None
    return Node(place, False, attributes.size, attributes.mtime)


async def _read(file: SFTPClientFile, size: int, offset: int) -> bytes:
    data: bytes = await file.read(size, offset)
    return data


async def _fstat(file: SFTPClientFile, place: str) -> Node | None:
    try:
        return _file(place, await file.stat())
    except (asyncssh.SFTPOpUnsupported, asyncssh.SFTPFailure, asyncssh.SFTPPermissionDenied, *_MISSING):
        return None


async def _close(file: SFTPClientFile) -> None:
    with suppress(asyncssh.Error, OSError):
        await file.close()


def _bytes(name: bytes | str) -> bytes:
    return name.encode() if isinstance(name, str) else name

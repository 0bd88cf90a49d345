"""What SFTP, SMB and FTP have in common: a tree of folders on another machine."""

from __future__ import annotations

import builtins
import posixpath
import socket
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO, ClassVar, NamedTuple

from forebay.errors import Conflict, ConnectionError, ForebayError
from forebay.model import FileEntry
from forebay.sources.address import Address
from forebay.sources.claims import claim_name, numbered_names
from forebay.sources.connection import Connection
from forebay.sources.names import is_private_folder
from forebay.sources.stamps import changed, expect_version, gone, is_same_version
from forebay.text.redaction import protect, redact

_DEEPEST = 100  # Where a server gives nothing to recognise a loop by, this ends it.


class Node(NamedTuple):
    """A file or a folder. `place` is its escaped path on the server."""

    place: str
    is_folder: bool
    size: int = 0
    mtime: float = 0.0
    identity: str = ""  # Of a folder, however it was reached: its real path, or an id. Empty if unknown.

    def entry(self, path: str) -> FileEntry:
        return FileEntry(path, self.size, self.mtime)


class FileServer(Connection):
    """A source that is a tree of folders on a server.

    Subclasses supply the operations on one place, and translate their library's errors into OSError's kinds.
    """

    checks_stamp = True
    default_port: ClassVar[int]

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        self.address = address = Address.of(config["url"])
        self.host, self.port = address.host, address.port or self.default_port
        self.username: str | None = config["username"] or address.username
        self.password: str | None = config["password"] or address.password
        self.timeout: float = config["timeout"]
        self.concurrency = config["concurrency"]
        self._root = posixpath.normpath(self._root_of(address.path))
        self._sets_time: bool | None = None
        protect(self.password)

    def _root_of(self, url_path: str) -> str:
        raise NotImplementedError

    def _node(self, place: str) -> Node | None:
        """What is there, following links. None for nothing, and for what is neither a file nor a folder."""
        raise NotImplementedError

    def _children(self, folder: Node) -> Sequence[Node]:
        raise NotImplementedError

    def _download(self, place: str, listed: FileEntry, sink: BinaryIO) -> Node | None:
        """Write the bytes, and return the file as it was after the last of them."""
        raise NotImplementedError

    def _remove(self, place: str) -> None:
        raise NotImplementedError

    def _rename(self, place: str, destination: str) -> None:
        raise NotImplementedError

    def _make_folder(self, place: str) -> None:
        raise NotImplementedError

    def _remove_folder(self, place: str) -> None:
        raise NotImplementedError

    def _upload(self, place: str, content: bytes) -> None:
        raise NotImplementedError

    def list(self) -> Iterable[FileEntry]:
        with self._explained("list", self._root):
            root = self._node(self._root)
            if root is None:
                raise FileNotFoundError
        return self._walk(root) if root.is_folder else [root.entry(posixpath.basename(self._root))]

    def stat(self, path: str) -> FileEntry | None:
        with self._explained("read", path):
            return _as_entry(self._node(self._place(path)), path)

    def copy(self, file_entry: FileEntry, local_path: str) -> None:
        with self._explained("copy", file_entry.path), open(local_path, "wb") as sink:
            try:
                after = self._download(self._place(file_entry.path), file_entry, sink)
            except FileNotFoundError:
                raise gone(file_entry) from None
            expect_version(file_entry, _as_entry(after, file_entry.path))
            if sink.tell() < file_entry.size:
                raise OSError(f"the server sent only {sink.tell()} of {file_entry.size} bytes")

    def delete(self, file_entry: FileEntry) -> None:
        if not (now := self.stat(file_entry.path)):
            return
        expect_version(file_entry, now)
        with self._explained("delete", file_entry.path):
            folder, name = posixpath.split(place := self._place(file_entry.path))
            claim = _join(folder, claim_name(name, file_entry))
            try:
                self._rename(place, claim)
            except (TimeoutError, builtins.ConnectionError):
                raise
            except OSError:  # Some accounts may delete and not rename, and some servers refuse hidden names.
                self._remove(place)
                return
            self._give_back_unless_same(file_entry, claim, place)
            try:
                self._remove(claim)
            except PermissionError:
                self._rename(claim, place)
                raise

    def move(self, file_entry: FileEntry, path: str) -> None:
        with self._explained("move", file_entry.path):
            folder = self._folder_of(file_entry.path)
            place, destination = _join(folder, file_entry.path), _join(folder, path)
            if self._node(destination):
                raise Conflict(f"{path} exists already.")
            expect_version(file_entry, _as_entry(self._node(place), file_entry.path))
            self._make_folders(posixpath.dirname(destination))
            self._rename(place, destination)
            self._give_back_unless_same(file_entry, destination, place)

    def make_scratch_folder(self, path: str) -> None:
        with self._explained("make", path):
            self._make_folders(self._place(path))

    def write_scratch_file(self, path: str, content: bytes) -> None:
        with self._explained("write", path):
            self._upload(self._place(path), content)

    def remove_scratch_folder(self, path: str) -> None:
        with self._explained("delete", path):
            if self._node(place := self._place(path)):
                self._remove_folder(place)

    def _give_back_unless_same(self, listed: FileEntry, renamed: str, place: str) -> None:
        """Raises FileChanged if a newer version arrived just before the rename."""
        now = _as_entry(self._node(renamed), listed.path)
        if not now or is_same_version(listed, now):
            return
        if now.size == listed.size and self._rename_sets_time(renamed, now):
            return
        folder, name = posixpath.split(place)
        places = (_join(folder, each) for each in numbered_names(name))
        self._rename(renamed, next(each for each in places if not self._node(each)))
        raise changed(listed)

    def _rename_sets_time(self, place: str, entry: FileEntry) -> bool:
        """A gateway to a bucket renames by copying, so only the size can be checked there. One trial finds that out."""
        if self._sets_time is None:
            time.sleep(1.1)  # Servers tell the time in whole seconds.
            folder, name = posixpath.split(place)
            self._rename(place, trial := _join(folder, f".forebay-00000000-{name}"))
            self._sets_time = not is_same_version(entry, _as_entry(self._node(trial), entry.path))
            self._rename(trial, place)
        return self._sets_time

    def _folder_of(self, path: str) -> str:
        parent, name = posixpath.split(self._root)
        single_file = path == name and (root := self._node(self._root)) and not root.is_folder
        return parent if single_file else self._root

    def _place(self, path: str) -> str:
        return _join(self._folder_of(path), path)

    def _make_folders(self, place: str) -> None:
        if place.strip("/") and not self._node(place):
            self._make_folders(posixpath.dirname(place))
            try:
                self._make_folder(place)
            except OSError:
                if not self._node(place):  # Another thread may have made it meanwhile.
                    raise

    def _walk(self, root: Node) -> Sequence[FileEntry]:
        files = []
        level: Sequence[tuple[Node, str, tuple[str, ...]]] = [(root, "", (root.identity,))]
        with ThreadPoolExecutor(self.concurrency, thread_name_prefix="forebay-list") as pool:
            while level:
                below = []
                listings = pool.map(self._read_folder, [folder for folder, _, _ in level])
                for (_, prefix, lineage), children in zip(level, listings, strict=True):
                    if len(lineage) > _DEEPEST:
                        raise ConnectionError(f"{prefix[:80]}... is over {_DEEPEST} folders deep. Is a link looping?")
                    for child in children:
                        name = posixpath.basename(child.place)
                        if not child.is_folder:
                            files.append(child.entry(prefix + name))
                        elif not is_private_folder(name) and not _loops(child.identity, lineage):
                            below.append((child, f"{prefix}{name}/", (*lineage, child.identity)))
                level = below
        return files

    def _read_folder(self, folder: Node) -> Sequence[Node]:
        with self._explained("list", folder.place):
            try:
                return self._children(folder)
            except FileNotFoundError:
                if folder.place == self._root:
                    raise
                return []

    @contextmanager
    def _explained(self, verb: str, what: str) -> Iterator[None]:
        server = f"{self.host}:{self.port}"
        try:
            yield
        except ForebayError:
            raise
        except TimeoutError as error:
            raise ConnectionError(
                f"{server} timed out: no answer for {self.timeout:g} s. Check the server, or raise `timeout`."
            ) from error
        except socket.gaierror as error:
            raise ConnectionError(f"The host {self.host} was not found. Check its name in the URL.") from error
        except ConnectionRefusedError as error:
            raise ConnectionError(f"{server} refused the connection. Check the port, and that it is up.") from error
        except (builtins.ConnectionError, EOFError) as error:
            raise ConnectionError(f"The connection to {server} was lost. Check the server and network.") from error
        except FileNotFoundError as error:
            raise ConnectionError(f"{what} does not exist on {server}. Check the path in the URL.") from error
        except PermissionError as error:
            raise ConnectionError(f"Permission to {verb} {what} on {server} was denied. Ask for access.") from error
        except (OSError, ValueError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise ConnectionError(redact(f"Cannot {verb} {what} on {server}: {cause}.")) from error


def _join(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def _as_entry(node: Node | None, path: str) -> FileEntry | None:
    return node.entry(path) if node and not node.is_folder else None


def _loops(identity: str, lineage: Iterable[str]) -> bool:
    """Whether the folder is one of those that led here, or holds one of them."""
    return bool(identity) and any(f"{above}/".startswith(f"{identity.rstrip('/')}/") for above in lineage)

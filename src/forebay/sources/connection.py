"""The interface of every source."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable
from typing import BinaryIO, ClassVar

from forebay.adapter import Adapter
from forebay.model import FileEntry

Tell = Callable[[Collection[str] | None], None]  # Takes the paths that events named, or None if any file may be new


class Connection(Adapter):
    """A place where files arrive. Every fault is raised as `forebay.ConnectionError`, in bounded time.

    `list` and `copy` are enough to load files. All other methods are optional.
    """

    concurrency: int = 1  # How many threads may call it at once
    checks_stamp: ClassVar[bool] = False  # `copy`, `delete` and `move` raise FileChanged for another version

    def list(self) -> Iterable[FileEntry]:
        """Every file, in all folders, in any order. A listing that breaks off raises; it never just ends."""
        raise NotImplementedError

    def copy(self, file_entry: FileEntry, local_path: str) -> None:
        """Write the file's bytes into `local_path`, an existing empty file."""
        raise NotImplementedError

    def delete(self, file_entry: FileEntry) -> None:
        """Remove the file. One that is already gone is no fault."""
        raise NotImplementedError

    def stat(self, path: str) -> FileEntry | None:
        """The entry that `list` would give for `path` now, or None."""
        raise NotImplementedError

    def list_after(self, path: str) -> Iterable[FileEntry]:
        """The files whose paths sort after `path` by code point, without asking the server for the others."""
        raise NotImplementedError

    def move(self, file_entry: FileEntry, path: str) -> None:
        """Move the file to the relative `path`, making folders. Raises Conflict if a file is there already."""
        raise NotImplementedError

    def list_moved(self, folder: str) -> Iterable[FileEntry]:
        """The files that `move` put under `folder`, for a source whose `list` leaves them out."""
        raise NotImplementedError

    def siblings(self, path: str) -> Iterable[FileEntry]:
        """The files that `move` and `delete` would take along with this one, and itself: a mail's attachments."""
        raise NotImplementedError

    def listen_for_events(self, tell: Tell, stop: threading.Event) -> None:
        """Pass on the source's events until `stop` is set. It returns at once if the settings ask for none.

        Events are hints, so one may be lost, repeated or late. It needs `stat`, by which the named files are looked at.
        """
        raise NotImplementedError

    def check_events(self) -> None:
        """For `validate`: reach the place that events come from, such as a queue, and take none of them."""

    def make_scratch_folder(self, path: str) -> None:
        """For `selftest`, as are the next two. Make a folder and its parents, where the source has folders."""
        raise NotImplementedError

    def write_scratch_file(self, path: str, content: bytes) -> None:
        """Write a file as a producer would, over any that is there. Its folder exists."""
        raise NotImplementedError

    def remove_scratch_folder(self, path: str) -> None:
        """Remove a folder that is empty. One that is already gone is no fault."""
        raise NotImplementedError

    def local_path(self, file_entry: FileEntry) -> str | None:
        """Where the file can be read in place, which saves the copy."""
        return None

    def open_in_place(self, file_entry: FileEntry) -> BinaryIO | None:
        """The file as it is now, to seek in and read, so that a growing log need not be copied whole.

        It stays the same file through a rename, and a read is short only at its end. None means that it must be copied.
        """
        raise NotImplementedError

    @classmethod
    def can(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Connection, method)


class FileReceiver:
    """What `forebay.receivers` holds: a kind of source, named by a connection's `type` or its URL's scheme."""

    connection_class: ClassVar[type[Connection]]

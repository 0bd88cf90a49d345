"""Listens to a folder's file-system events, and names each file once its writer has finished with it."""

from __future__ import annotations

import errno
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer

from forebay.errors import ConnectionError
from forebay.sources.connection import Tell
from forebay.sources.names import escape, is_private_folder

# A file that is moved in from elsewhere is reported as created, and nothing follows. One that is written in place is
# soon reported as modified.
AFTER_CREATION = 0.1
# Linux reports when the writer closes a file, so there this wait is only for a change such as `touch`.
AFTER_CHANGE = 5.0 if sys.platform == "linux" else 0.5
_IDLE = 0.5
_KINDS: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileClosedEvent,
    events.FileMovedEvent,
]


class _Queued(events.FileSystemEventHandler):
    def __init__(self) -> None:
        self._events: queue.SimpleQueue[events.FileSystemEvent] = queue.SimpleQueue()

    def dispatch(self, event: events.FileSystemEvent) -> None:
        self._events.put(event)

    def take(self, timeout: float) -> Iterator[events.FileSystemEvent]:
        with suppress(queue.Empty):
            yield self._events.get(timeout=timeout)
            for _ in range(self._events.qsize()):
                yield self._events.get_nowait()


def listen(root: str, tell: Tell, stop: threading.Event) -> None:
    """Pass the paths of new files to `tell`, until `stop` is set.

    `root` is a folder or a single file. It may be missing for a while, or be replaced.
    """
    while not stop.is_set():
        if os.path.exists(root):
            with suppress(FileNotFoundError):
                _listen_while_it_lasts(root, tell, stop)
        stop.wait(1)


def _listen_while_it_lasts(root: str, tell: Tell, stop: threading.Event) -> None:
    folder, only = (root, None) if os.path.isdir(root) else os.path.split(root)
    folder = os.path.realpath(folder)
    identity, queued, observer = os.stat(folder).st_ino, _Queued(), Observer()
    due: dict[str, float] = {}
    observer.schedule(queued, folder, recursive=not only, event_filter=_KINDS)
    try:
        observer.start()
        tell(None)  # Files may have come while the watches were being set up.
        while not stop.is_set() and os.stat(folder).st_ino == identity and all(e.is_alive() for e in observer.emitters):
            for event in queued.take(AFTER_CREATION / 2 if due else _IDLE):
                _note(event, due)
            now = time.monotonic()
            finished = [place for place, at in due.items() if at <= now]
            paths = [_path(place, folder) for place in finished if due.pop(place) == 0 or _has_content(place)]
            if paths := [path for path in paths if path and (not only or path == escape(os.fsencode(only)))]:
                tell(paths)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EMFILE):
            raise
        raise ConnectionError(
            "The system's limit on watched folders is reached. Raise `fs.inotify.max_user_watches` and "
            "`fs.inotify.max_user_instances`, or set `events: false`."
        ) from error
    finally:
        observer.stop()


def _note(event: events.FileSystemEvent, due: dict[str, float]) -> None:
    place = os.fsdecode(event.src_path)
    if isinstance(event, events.FileMovedEvent):
        due.pop(place, None)
        due[os.fsdecode(event.dest_path)] = 0
    elif isinstance(event, events.FileClosedEvent):
        due[place] = 0
    elif due.get(place) != 0:
        due[place] = time.monotonic() + (AFTER_CREATION if isinstance(event, events.FileCreatedEvent) else AFTER_CHANGE)


def _has_content(place: str) -> bool:
    """A new file that is still empty is most likely open, and about to be written."""
    with suppress(OSError):
        return os.path.getsize(place) > 0
    return False


def _path(place: str, folder: str) -> str:
    """The path that a listing gives the file, or "" if a listing leaves it out."""
    *folders, name = (escape(os.fsencode(part)) for part in place[len(folder) :].lstrip(os.sep).split(os.sep))
    return "" if any(map(is_private_folder, folders)) else "/".join([*folders, name])

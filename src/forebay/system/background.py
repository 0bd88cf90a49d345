"""Work on a thread that cannot keep the process from ending."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_background(name: str, work: Callable[[], T], done: threading.Event) -> Future[T]:
    """Run `work` on a daemon thread, since a server may hang. `done` is set when it ends, however it ends."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)
        done.set()

    threading.Thread(target=run, name=f"forebay-{name}", daemon=True).start()
    return result

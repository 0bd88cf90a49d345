"""Serves /metrics and /health for a watcher."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

from forebay.errors import Misconfigured
from forebay.notify.snapshot import Snapshot
from forebay.registry import require


class Monitor:
    """A context manager that runs the server. It calls `snapshot` for each request, on another thread.

    Port 0 stands for any free port.
    """

    def __init__(self, host: str, port: int, snapshot: Callable[[], Snapshot]) -> None:
        self.host, self.port, self._snapshot = host, port, snapshot

    def __enter__(self) -> Self:
        routes = require("forebay.notify.routes", "metrics")
        try:
            self._server = routes.Server(self.host, self.port, self._snapshot)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise Misconfigured(f"Metrics cannot be served on {self.host}:{self.port}: {cause}.") from None
        self.port = self._server.server_address[1]
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

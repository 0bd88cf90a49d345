"""The monitor's HTTP server, and what its two routes answer."""

from __future__ import annotations

import json
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from forebay.notify.plain import printable
from forebay.notify.snapshot import ProblemCount, Snapshot
from forebay.text.redaction import redact

log = logging.getLogger("forebay")
Answer = tuple[int, str, bytes]


class Server(ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share the port.
    daemon_threads = True

    def __init__(self, host: str, port: int, snapshot: Callable[[], Snapshot]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.snapshot = snapshot
        super().__init__((host.strip("[]"), port), _Handler)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, name="forebay-monitor", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("A request to the monitor failed.", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        status, kind, body = self._answer(self.path.partition("?")[0].rstrip("/"))
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, because a line for each scrape would bury the real log."""

    def _answer(self, route: str) -> Answer:
        if route not in ("/metrics", "/health"):
            return 404, "text/plain", b"There are /metrics and /health.\n"
        try:
            snapshot = self.server.snapshot()
        except Exception as error:
            return _health([str(error) or type(error).__name__])
        if route == "/metrics":
            return 200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(_Gauges(snapshot))
        return _health(_problems(snapshot))


def _problems(snapshot: Snapshot) -> list[str]:
    return [f"Pipeline {problem.pipeline}: {problem.message}" for problem in snapshot.problems]


def _health(problems: Sequence[str]) -> Answer:
    body = {"healthy": not problems, "problems": list(map(redact, problems))}
    return 503 if problems else 200, "application/json", json.dumps(body).encode()


class _Gauges:
    """All are gauges: they are read from the ledger, and fall when a file is undone or changes its status."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def collect(self) -> Iterator[GaugeMetricFamily]:
        files, queues, connections = self._snapshot.files, self._snapshot.queues, self._snapshot.connections
        latest = {count[:2]: count for count in sorted(files, key=lambda count: count.last_arrival)}.values()
        by_table, by_connection = ("pipeline", "table"), ("pipeline", "connection")
        by_status = (*by_table, "status")
        yield _gauge("files", "Files that the ledger knows.", files, by_status, "files")
        yield _gauge("rows", "Rows that the target holds from those files.", files, by_status, "rows")
        yield _gauge("rejected_rows", "Rows of those files that were rejected.", files, by_status, "rejected")
        yield _gauge("last_arrival_timestamp_seconds", "When a file last arrived.", latest, by_table, "last_arrival")
        yield _gauge("queue_files", "Files that wait to be loaded.", queues, by_table, "length")
        yield _gauge("queue_oldest_wait_seconds", "The longest wait in the queue.", queues, by_table, "oldest_wait")
        yield _gauge("connection_up", "1 if the last poll succeeded.", connections, by_connection, "up")
        yield _gauge("last_poll_timestamp_seconds", "The last good poll.", connections, by_connection, "last_poll")
        totals: dict[tuple[str, str], ProblemCount] = {}
        for problem in self._snapshot.problems:
            before = totals[problem[:2]].size if problem[:2] in totals else 0
            totals[problem[:2]] = problem._replace(size=before + problem.size)
        yield _gauge("problems", "What needs a person.", totals.values(), ("pipeline", "kind"), "size")
        yield GaugeMetricFamily("forebay_healthy", "1 if /health answers 200.", not totals)


def _gauge(name: str, meaning: str, items: Iterable[Any], labels: Sequence[str], field: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"forebay_{name}", meaning, labels=labels)
    for item in items:
        gauge.add_metric([printable(redact(getattr(item, label))) for label in labels], float(getattr(item, field)))
    return gauge

"""The log on stderr: plain lines, or one JSON object a line."""

from __future__ import annotations

import logging
import sys
from json import dumps

from forebay.notify.plain import printable
from forebay.text.redaction import redact

FIELDS = ("pipeline", "path", "table", "event")


def configure(json: bool, level: int) -> None:
    """Set up the "forebay" logger. A second call takes the place of the first."""
    log = logging.getLogger("forebay")
    for earlier in [handler for handler in log.handlers if isinstance(handler, _Stderr)]:
        log.removeHandler(earlier)
    handler = _Stderr()
    handler.setFormatter(_JsonFormatter() if json else _Plain())
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False  # The root logger's handlers would write it again, secrets and all.


class _Stderr(logging.Handler):
    """Looks up sys.stderr for each line, because a progress bar swaps it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [redact(record.getMessage())]
        if record.exc_info:
            lines += ["  " + line for line in redact(self.formatException(record.exc_info)).split("\n")]
        return "\n".join(map(printable, lines))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        from forebay.notify.message import iso

        entry = {"message": record.getMessage()}
        entry |= {name: str(value) for name in FIELDS if (value := getattr(record, name, None)) is not None}
        if record.exc_info:
            entry["trace"] = self.formatException(record.exc_info)
        safe = {name: redact(text) for name, text in entry.items()}
        return dumps({"at": iso(record.created), "level": record.levelname.lower(), **safe})

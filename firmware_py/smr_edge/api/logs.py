"""Structured logs on standard error. A thread writes them, so a blocked pipe cannot stall the scan."""

import json
import logging
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from smr_edge.core.decision import FALLBACKS, Decision

_MOST_WAITING = 2000  # lines in the queue; further ones are dropped and counted
_FINISH_WAIT_S = 2.0  # for the last lines, when the controller stops
_STDERR = 2
# Control characters are escaped, so that a message cannot forge a line or steer a terminal.
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}

log = logging.getLogger("smr_edge.events")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = getattr(record, "fields", {})
        advised = " (advised)" if fields.get("advised") else ""
        about = f"{fields['kind']} {fields['subject']}{advised}: " if "kind" in fields else ""
        line = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {about}{record.message}"
        return line.translate(_ESCAPES)


class _QueuedHandler(logging.Handler):
    """Queues each record, and writes it to a file descriptor on a thread of its own."""

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self._descriptor = descriptor
        self._waiting: queue.SimpleQueue[logging.LogRecord | None] = queue.SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._work, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._waiting.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        if self._dropped:
            note = f"{self._dropped} lines were dropped, because nothing was reading the log"
            self._waiting.put(log.makeRecord(__name__, logging.WARNING, "", 0, note, (), None))
            self._dropped = 0
        self._waiting.put(record)

    def _work(self) -> None:
        while record := self._waiting.get():
            with suppress(Exception):  # there is nowhere left to report it
                line = f"{self.format(record)}\n".encode(errors="replace")
                while line:
                    line = line[os.write(self._descriptor, line) :]

    def finish(self) -> None:
        self._waiting.put(None)
        self._thread.join(_FINISH_WAIT_S)


@contextmanager
def logging_to(style: str, descriptor: int = _STDERR) -> Iterator[None]:
    """Send the log to a file descriptor while the context is open. `style` is json, text or auto."""
    handler = _QueuedHandler(descriptor)
    as_text = style == "text" or (style == "auto" and os.isatty(descriptor))
    handler.setFormatter(_Text() if as_text else _Json())
    logging.getLogger("smr_edge").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        handler.finish()


def log_events(decision: Decision) -> None:
    """Log each event of a cycle with its fields. Alarms, refusals and fallbacks are warnings."""
    for event in decision.events:
        fallback = event.kind == "state" and event.subject in FALLBACKS
        level = logging.WARNING if fallback or event.kind in ("alarm", "guard") else logging.INFO
        fields = {name: value for name, value in event._asdict().items() if value is not None}
        message = fields.pop("message")
        fields |= {"cycle": decision.cycle, "time_s": decision.time_s}
        log.log(level, "%s", message, extra={"fields": fields})

"""One JSON object a line on standard error, or readable text on a terminal."""

import json
import logging
import os
import sys
import time
from collections.abc import MutableMapping
from typing import Any, TextIO

import structlog

from retentiond.base.errors import describe
from retentiond.base.printable import printable
from retentiond.config.loading import Config

_ENCODE = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=str).encode
_RANKS = {"debug": 0, "info": 1, "warning": 2, "error": 3}


class EventLog:
    """Stamps every event with the mode, and follows the config's level."""

    def __init__(self, config: Config, stream: TextIO | None = None) -> None:
        stream = stream or sys.stderr
        self.follow(config)
        render: list[Any] = [lambda _, __, event: _ENCODE(event)]
        if stream.isatty():
            render = [_defuse, structlog.dev.ConsoleRenderer(colors=not os.environ.get("NO_COLOR"), sort_keys=False)]
        logger = structlog.wrap_logger(
            _Lines(stream), [self._frame, *render], structlog.make_filtering_bound_logger(0)
        ).bind()
        self.debug, self.info, self.warning, self.error = logger.debug, logger.info, logger.warning, logger.error
        self._second: tuple[int, str] = (0, "")

    def follow(self, config: Config) -> None:
        self._mode, self._rank = config.mode, _RANKS[config.settings.log.level]

    def adopt_libraries(self) -> None:
        """Send the libraries' warnings through this log, so that every line on standard error has one form."""
        logging.basicConfig(handlers=[_Bridge(self)], level=logging.WARNING, force=True)
        # A pass that outlasts the interval skips the next run, as intended. `status` shows a job that is stuck.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        logging.captureWarnings(True)

    def _frame(self, _: object, level: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
        if _RANKS[level] < self._rank:
            raise structlog.DropEvent
        now, second = time.time(), self._second
        if second[0] != int(now):
            second = self._second = int(now), time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now))
        timestamp = f"{second[1]}.{int(now % 1 * 1000):03d}Z"
        return {"timestamp": timestamp, "level": level, "event": event["event"], "mode": self._mode, **event}


class _Lines:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def info(self, line: str) -> None:
        try:
            self._stream.write(line + "\n")
            self._stream.flush()
        except OSError:
            pass  # A full or closed log must not stop an action half way. The ledger has the record.

    debug = warning = error = info


class _Bridge(logging.Handler):
    def __init__(self, log: EventLog) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        # The message's pattern, without its arguments, which could hold anything.
        self._log.warning("library.warning", library=record.name, reason=describe(error) if error else str(record.msg))


def _defuse(_: object, __: str, event: MutableMapping[str, Any]) -> dict[str, Any]:
    return {key: printable(value) if isinstance(value, str) else value for key, value in event.items()}

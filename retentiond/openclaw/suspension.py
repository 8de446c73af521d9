"""Pauses the Gateway, and sees to it that it is resumed, even if this process is killed."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from retentiond.base.errors import Deferred, Problem
from retentiond.config.settings import OpenClaw
from retentiond.openclaw import gateway
from retentiond.openclaw.config_file import text_at
from retentiond.openclaw.install import Install, discover

PREPARE = "gateway.suspend.prepare"
BUSY_PATIENCE = 60.0
_RETRY_SECONDS = 2.5  # The Gateway limits such calls to 30 a minute.
_RENEW_AFTER = 30.0  # A lease lasts two minutes.
# The same request gets the same suspension, so another process can end it.
_REQUEST = {"requestId": "retentiond-erase"}
_GUARD = f"import sys; job = sys.stdin.read(); job[-1:] == '}}' and __import__({__name__!r}, fromlist='_').rescue(job)"


@contextmanager
def suspended(install: Install, settings: OpenClaw) -> Iterator[Callable[[], None]]:
    """Yields a function to call between long steps, which renews the lease."""
    suspension, renewed = "", time.monotonic()

    def renew() -> None:
        nonlocal renewed, suspension
        if time.monotonic() - renewed > _RENEW_AFTER:
            suspension, renewed = _prepare(install, settings), time.monotonic()

    # The guard waits for the end of its input, which comes when this process ends, however that happens.
    argv, quiet = [sys.executable, "-P", "-c", _GUARD], subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as guard:
        assert guard.stdin
        guard.stdin.write(settings.model_dump_json(exclude_none=True).encode())
        guard.stdin.flush()
        try:
            suspension, renewed = _prepare(install, settings), time.monotonic()
        except _Busy:
            guard.stdin.write(b"\n")
            raise
        try:
            yield renew
        finally:
            _resume(install, settings, suspension)
            guard.stdin.write(b"\n")


def rescue(job: str) -> None:
    settings = OpenClaw(**json.loads(job))
    with suppress(Problem):
        install = discover(settings)
        if suspension := text_at(_call(install, settings, PREPARE, _REQUEST), "suspensionId"):
            _resume(install, settings, suspension)


class _Busy(Deferred):
    pass


def _prepare(install: Install, settings: OpenClaw) -> str:
    deadline = time.monotonic() + BUSY_PATIENCE
    while True:
        with suppress(gateway.RefusedForNow):
            answer = _call(install, settings, PREPARE, _REQUEST)
            if text_at(answer, "status") == "ready":
                return text_at(answer, "suspensionId")
        if time.monotonic() > deadline:
            raise _Busy("the Gateway is too busy to be paused", "run erase again when it is quiet, or stop it first")
        time.sleep(_RETRY_SECONDS)


def _resume(install: Install, settings: OpenClaw, suspension: str) -> None:
    with suppress(gateway.GatewayDown):
        _call(install, settings, "gateway.suspend.resume", {"suspensionId": suspension})


def _call(install: Install, settings: OpenClaw, method: str, params: dict[str, str]) -> Any:
    with gateway.connect(install, settings) as connection:
        return connection.call(method, params)

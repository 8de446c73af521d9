"""Runs another program without a shell, for a bounded time."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from retentiond.base.errors import Problem, describe


def run_child(
    argv: Sequence[str],
    timeout: float,
    *,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
    capture: bool = False,
) -> bytes:
    """Raise `Problem` unless it exits with 0. Its output can quote users' text, so none of it is ever logged."""
    name = os.path.basename(argv[0])
    # The service manager's socket is for the daemon alone.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("NOTIFY_SOCKET", "WATCHDOG_"))}
    # Files in memory, unlike pipes, cannot block on a child that reads or writes nothing.
    with open(os.memfd_create("input"), "w+b") as source, open(os.memfd_create("output"), "w+b") as sink:
        source.write(stdin)
        source.seek(0)
        try:
            child = subprocess.Popen(
                argv,
                stdin=source,
                stdout=sink if capture else subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=inherited | dict(variables or {}),
                start_new_session=True,
            )
        except OSError as error:
            raise Problem(f"cannot run {argv[0]}: {describe(error)}") from None
        try:
            _wait(child, name, timeout, stop)
        finally:
            if child.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        if child.returncode != 0:
            raise Problem(f"{name} exited with {child.returncode}")
        sink.seek(0)
        return sink.read()


def _wait(child: subprocess.Popen[bytes], name: str, timeout: float, stop: threading.Event | None) -> None:
    deadline = time.monotonic() + timeout
    while child.poll() is None:
        if stop is not None and stop.is_set():
            raise Problem(f"{name} was stopped, as retentiond is stopping")
        if time.monotonic() > deadline:
            raise Problem(f"{name} did not finish within {timeout:g} s")
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.2)

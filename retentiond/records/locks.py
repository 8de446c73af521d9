"""One daemon for each data directory, and never a command and the daemon acting at once."""

import fcntl
import os
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from retentiond.base.errors import Deferred, Problem

_WHOLE_FILE = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


@contextmanager
def sole_instance(folder: str) -> Iterator[None]:
    with _opened(f"{folder}/daemon.lock") as descriptor:
        try:
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _WHOLE_FILE)
        except (BlockingIOError, PermissionError):
            raise Problem(f"another retentiond is running on {folder}", "stop it, or use another data_dir") from None
        yield


def daemon_is_running(folder: str) -> bool:
    """Asks without taking the lock, and needs no pid, so it works from another container too."""
    try:
        with open(f"{folder}/daemon.lock", "rb") as stream:
            answer = fcntl.fcntl(stream, fcntl.F_OFD_GETLK, _WHOLE_FILE)
    except FileNotFoundError:
        return False
    return bool(struct.unpack_from("h", answer)[0] != fcntl.F_UNLCK)


class ActingLock:
    """The daemon's threads share it, so a slow layer holds up no other. A command has it alone."""

    def __init__(self, folder: str, *, alone: bool, patience: float) -> None:
        self._folder, self._patience = folder, patience
        self._kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
        self._thread = threading.local()

    @contextmanager
    def held(self) -> Iterator[None]:
        if getattr(self._thread, "holds", False):
            yield
            return
        deadline = time.monotonic() + self._patience
        with _opened(f"{self._folder}/act.lock") as lock:
            # Whoever waits holds the queue, or the daemon's overlapping threads would starve a command.
            with _opened(f"{self._folder}/queue.lock") as queue:
                _take(queue, self._kind, deadline)
                _take(lock, self._kind, deadline)
            self._thread.holds = True
            try:
                yield
            finally:
                self._thread.holds = False


@contextmanager
def _opened(path: str) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _take(descriptor: int, kind: int, deadline: float) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise Deferred("another retentiond process is acting") from None
            time.sleep(0.01)

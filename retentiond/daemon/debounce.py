"""A thread that handles each path once its writes have paused, and again if the handler asks."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

# A save is several events. A file that never rests is handled all the same.
_QUIET, _LONGEST_WAIT = 0.025, 0.1
_RETRY_DELAYS = (0.05, 0.1, 0.2, 0.4, 1.0, *[2.0] * 8, *[10.0] * 4)


class _Waiting(NamedTuple):
    due: float
    latest: float
    retries: int


class Debouncer(threading.Thread):
    def __init__(self, handle: Callable[[list[str]], list[str]]) -> None:
        """`handle` must not raise. It returns the paths to try again."""
        super().__init__(daemon=True)
        self._handle_paths = handle
        self._waiting: dict[str, _Waiting] = {}
        self._changed = threading.Condition()
        self._stopping = False

    def note(self, path: str) -> None:
        with self._changed:
            now, earlier = time.monotonic(), self._waiting.get(path)
            continues = earlier is not None and not earlier.retries
            latest = earlier.latest if earlier and continues else now + _LONGEST_WAIT
            self._waiting[path] = _Waiting(min(now + _QUIET, latest), latest, 0)
            if not continues:
                self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self.join()

    def run(self) -> None:
        while (ready := self._next_ready()) is not None:
            for path in self._handle_paths(list(ready)):
                if (retries := ready[path]) < len(_RETRY_DELAYS):
                    due = time.monotonic() + _RETRY_DELAYS[retries]
                    with self._changed:
                        self._waiting.setdefault(path, _Waiting(due, due, retries + 1))

    def _next_ready(self) -> dict[str, int] | None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                if ready := [path for path, waiting in self._waiting.items() if waiting.due <= now]:
                    return {path: self._waiting.pop(path).retries for path in ready}
                self._changed.wait(min(one.due for one in self._waiting.values()) - now if self._waiting else None)
        return None

"""Reuse of results while the files that they came from are unchanged."""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")
Stamp = tuple[int, int, int, int]


def stamp(info: os.stat_result) -> Stamp:
    return (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)


def stamp_of(path: str) -> Stamp | None:
    try:
        return stamp(os.stat(path))
    except OSError:
        return None


def is_settled(seen: Stamp | None, margin: float = 0.02) -> bool:
    """Whether a later write must give another stamp. Two writes within one tick of the file clock do not."""
    if seen is None:
        return True
    coarse = seen[3] % 1_000_000_000 == 0
    return abs(time.time() - seen[3] / 1e9) > (2.0 if coarse else margin)


class StampCache:
    """Holds one result for each name. Failures are never held."""

    def __init__(self) -> None:
        self._results: dict[Hashable, tuple[Hashable, Any]] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(
        self,
        name: Hashable,
        paths: Iterable[str],
        compute: Callable[[], _T],
        *,
        inputs: Hashable = None,
        margin: float = 0.02,
    ) -> _T:
        with self._locks.setdefault(name, threading.Lock()):
            stamps = tuple(map(_content_stamp, paths))
            held = self._results.get(name)
            if held is not None and held[0] == (stamps, inputs):
                result: _T = held[1]
                return result
            self._results.pop(name, None)
            settled = all(is_settled(seen, margin) for seen in stamps)
            result = compute()
            if settled:
                self._results[name] = ((stamps, inputs), result)
            return result


def _content_stamp(path: str) -> Stamp | None:
    """SQLite run by root sets the owner of a database's log at every open, which moves only its ctime."""
    seen = stamp_of(path)
    return (*seen[:3], seen[2]) if seen and path.endswith("-wal") else seen

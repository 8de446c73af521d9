"""Hears of memory writes and config saves as they happen. Whatever it misses, the next sweep finds."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from watchdog import events
from watchdog.observers.api import ObservedWatch
from watchdog.observers.inotify import InotifyObserver

from retentiond.base.errors import describe
from retentiond.base.findings import Finding
from retentiond.openclaw.workspace import Workspace

# Concrete classes only, and neither "opened" nor "closed without a write", which our own reads would cause.
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileClosedEvent, events.FileMovedEvent),
    *(events.FileDeletedEvent, events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    events.EventsLostEvent,
]
# A save is several events. A file that never rests is checked all the same.
_QUIET, _LONGEST_WAIT = 0.025, 0.1
_RETRY_DELAYS = (0.05, 0.1, 0.2, 0.4, 1.0, *[2.0] * 8, *[10.0] * 4)
_LIMIT_REMEDY = "raise fs.inotify.max_user_watches; until then each pass checks these files"


class Watcher(events.FileSystemEventHandler):
    def __init__(
        self, inspect: Callable[[list[str]], list[str]], wake: Callable[[], None], config_files: Iterable[str]
    ) -> None:
        """`inspect` checks paths and returns those to try again. `wake` rouses the supervisor."""
        self._inspect, self._wake = inspect, wake
        self._config_files = {spelled for path in config_files for spelled in _spellings(path)}
        self._observer = InotifyObserver(timeout=3600)
        self._watches: dict[str, tuple[ObservedWatch, tuple[int, int, bool]]] = {}
        self._roots: frozenset[str] = frozenset()
        self._problems: dict[str, str] = {}
        # For each path: when it is due, the latest that it may be put off to, and how often it was retried.
        self._due: dict[str, tuple[float, float, int]] = {}
        self._changed = threading.Condition()
        self._worker = threading.Thread(target=self._work, name="watcher", daemon=True)
        self._stopping = False
        self.needs_sweep = False

    def start(self) -> None:
        self._worker.start()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._observer.stop()
        self._worker.join()

    def follow(self, workspaces: Iterable[Workspace]) -> None:
        """Bring the watches in line with the folders as they are now."""
        wanted = {os.path.dirname(path): False for path in self._config_files}
        for workspace in workspaces:
            # The parent shows the workspace itself appearing or being replaced.
            wanted.setdefault(os.path.dirname(workspace.root), False)
            wanted.setdefault(workspace.root, False)
            wanted |= {workspace.memory_root: True, f"{workspace.root}/users": True}
        self._roots = frozenset(wanted)
        if not self._observer.is_alive():
            self._observer, self._watches = InotifyObserver(timeout=3600), {}
            self._observer.start()
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        identities = {path: identity for path, deep in wanted.items() if (identity := _identity(path, deep))}
        for path, (watch, identity) in list(self._watches.items()):
            if watch not in alive or identities.get(path) != identity:
                del self._watches[path]
                with suppress(KeyError):
                    self._observer.unschedule(watch)
        self._problems = {}
        for path in identities.keys() - self._watches.keys():
            try:
                watch = self._observer.schedule(self, path, recursive=wanted[path], event_filter=_EVENTS)
            except OSError as error:
                self._problems[path] = describe(error)
            else:
                self._watches[path] = watch, identities[path]
                self.needs_sweep = True

    def findings(self) -> list[Finding]:
        return [
            Finding("watcher", "unwatched", path, f"not watched: {cause}", _LIMIT_REMEDY)
            for path, cause in self._problems.items()
        ]

    def health(self) -> dict[str, Any]:
        healthy = self._observer.is_alive() and self._worker.is_alive() and not self._problems
        return {"healthy": healthy, "watched": len(self._watches), "unwatched": len(self._problems)}

    def dispatch(self, event: events.FileSystemEvent) -> None:
        """Runs on the observer's thread, which any exception would kill, so it only takes a note."""
        paths = [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path]
        if isinstance(event, events.EventsLostEvent) or not self._roots.isdisjoint(paths):
            self.needs_sweep = True
            self._wake()
        elif not self._config_files.isdisjoint(paths):
            self._wake()
        elif (
            not event.is_directory
            and not isinstance(event, events.FileDeletedEvent)
            and paths[-1].lower().endswith(".md")
        ):
            self._note(paths[-1], _QUIET, 0)

    def _note(self, path: str, delay: float, retries: int) -> None:
        with self._changed:
            now = time.monotonic()
            pending = self._due.get(path)
            if pending and retries:
                return
            latest = pending[1] if pending and not pending[2] else now + max(delay, _LONGEST_WAIT)
            self._due[path] = min(now + delay, latest), latest, retries
            if not pending or pending[2]:
                self._changed.notify()

    def _work(self) -> None:
        while (ready := self._next_ready()) is not None:
            for path in self._inspect(list(ready)):
                if ready[path] < len(_RETRY_DELAYS):
                    self._note(path, _RETRY_DELAYS[ready[path]], ready[path] + 1)

    def _next_ready(self) -> dict[str, int] | None:
        with self._changed:
            while not self._stopping:
                now = time.monotonic()
                if ready := [path for path, (due, _, _) in self._due.items() if due <= now]:
                    return {path: self._due.pop(path)[2] for path in ready}
                self._changed.wait(min(due for due, _, _ in self._due.values()) - now if self._due else None)
        return None


def _spellings(path: str) -> tuple[str, str]:
    """A config file may be a link, and either end can change."""
    return f"{os.path.realpath(os.path.dirname(path))}/{os.path.basename(path)}", os.path.realpath(path)


def _identity(path: str, deep: bool) -> tuple[int, int, bool] | None:
    if os.path.islink(path) or not os.path.isdir(path):
        return None
    with suppress(OSError):
        info = os.stat(path)
        return info.st_dev, info.st_ino, deep
    return None

"""Hears of memory writes and config saves as they happen. Whatever it misses, the next sweep finds."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from watchdog import events
from watchdog.observers.api import ObservedWatch
from watchdog.observers.inotify import InotifyObserver

from retentiond.base.errors import describe
from retentiond.base.findings import Finding
from retentiond.daemon.debounce import Debouncer
from retentiond.openclaw.install import Install
from retentiond.openclaw.workspace import kind_of

# Concrete classes only, and neither "opened" nor "closed without a write", which our own reads would cause.
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileClosedEvent, events.FileMovedEvent),
    *(events.FileDeletedEvent, events.DirCreatedEvent, events.DirMovedEvent, events.DirDeletedEvent),
    events.EventsLostEvent,
]
_LIMIT_REMEDY = "raise fs.inotify.max_user_watches; until then each pass checks these files"


class Watcher(events.FileSystemEventHandler):
    def __init__(
        self, inspect: Callable[[list[str]], list[str]], wake: Callable[[], None], config_files: Iterable[str]
    ) -> None:
        """`inspect` checks paths and returns those to try again. `wake` rouses the supervisor."""
        self._wake = wake
        self._config_files = {spelled for path in config_files for spelled in _spellings(path)}
        self._observer = InotifyObserver(timeout=3600)
        self._watches: dict[str, tuple[ObservedWatch, tuple[int, int, bool]]] = {}
        self._roots: frozenset[str] = frozenset()
        self._problems: dict[str, str] = {}
        # Apart, because OpenClaw is about to index a note, while a curated file may have to wait for the Gateway.
        self._notes, self._others = Debouncer(inspect), Debouncer(inspect)
        self.needs_sweep = False

    def start(self) -> None:
        self._notes.start()
        self._others.start()

    def stop(self) -> None:
        self._observer.stop()
        self._notes.stop()
        self._others.stop()

    def follow(self, install: Install | None) -> None:
        """Bring the watches in line with the folders as they are now."""
        workspaces = install.workspaces if install else ()
        wanted = {space.root: False for space in workspaces}
        wanted |= {path: True for space in workspaces for path in (space.memory_root, f"{space.root}/users")}
        named = [*(space.path for space in workspaces), *(install.config.files if install else ())]
        self._roots = frozenset((*wanted, *(spelled for path in named for spelled in _spellings(path))))
        # A parent shows a config being saved, and a workspace appearing or being replaced.
        for path in (*self._config_files, *self._roots):
            wanted.setdefault(os.path.dirname(path), False)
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
        healthy = (
            all(thread.is_alive() for thread in (self._observer, self._notes, self._others)) and not self._problems
        )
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
            (self._others if kind_of(os.path.basename(paths[-1])) == "curated" else self._notes).note(paths[-1])


def _spellings(path: str) -> tuple[str, str]:
    """It may be a link, and either end can change."""
    return f"{os.path.realpath(os.path.dirname(path))}/{os.path.basename(path)}", os.path.realpath(path)


def _identity(path: str, deep: bool) -> tuple[int, int, bool] | None:
    if os.path.islink(path) or not os.path.isdir(path):
        return None
    with suppress(OSError):
        info = os.stat(path)
        return info.st_dev, info.st_ino, deep
    return None

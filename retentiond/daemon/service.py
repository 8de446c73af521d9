"""The daemon's life: start, supervise, reload, stop."""

import gc
import os
import select
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from retentiond import __version__, checks
from retentiond.base.clock import Clock
from retentiond.base.errors import Problem, UsageError, describe
from retentiond.base.periods import MINUTE
from retentiond.config.loading import Config, LiveConfig
from retentiond.daemon import footprint, systemd
from retentiond.daemon.logs import EventLog
from retentiond.daemon.reporter import Reporter
from retentiond.daemon.scheduler import Scheduler
from retentiond.daemon.watcher import Watcher
from retentiond.engine.engine import Engine
from retentiond.openclaw.install import Install, discover
from retentiond.records.data_dir import prepare
from retentiond.records.locks import sole_instance
from retentiond.records.store import Records

_STALL_GRACE = 10 * MINUTE
_LEAST_SLEEP = 0.2


@contextmanager
def open_engine(config: LiveConfig, clock: Clock, log: EventLog, *, budgeted: bool) -> Iterator[Engine]:
    settings = config.current().settings
    try:
        discover(settings.openclaw).require_outside(os.path.realpath(settings.data_dir))
    except Problem as error:
        # A state directory that is not there yet is a finding, and the daemon waits for it.
        if isinstance(error, UsageError):
            raise
    with sole_instance(prepare(settings.data_dir)), Records(settings.data_dir, write=True) as records:
        engine = Engine(config, records, clock, log, budgeted=budgeted)
        # If a command is acting, or the disk is full, the first batch recovers instead.
        with suppress(Problem):
            engine.gate.catch_up()
        try:
            yield engine
        finally:
            with suppress(Problem):
                engine.gate.timekeeper.save()


def run_once(config: LiveConfig, clock: Clock, log: EventLog) -> bool:
    """One pass of everything, with no time budget. False if anything failed."""
    with open_engine(config, clock, log, budgeted=False) as engine, _signals(lambda _: engine.gate.stop.set()):
        config.on_change = lambda changed: _log_reload(log, changed)
        reporter = Reporter(engine)
        _log_ready(log, config.current())
        succeeded = engine.run_all()
        reporter.publish({"healthy": False, "watched": 0, "unwatched": 0}, [])
        log.info("daemon.stopped", **reporter.summary())
    return succeeded


class Service:
    def __init__(self, engine: Engine, log: EventLog) -> None:
        self._engine, self._gate, self._log = engine, engine.gate, log
        self._scheduler, self._reporter = Scheduler(engine), Reporter(engine)
        self._watcher = Watcher(self._inspect, self._wake, map(str, engine.gate.config.places))
        self._alarm, self._bell = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._watchdog = systemd.watchdog_period()
        self._config = self._gate.config.current()
        self._install: Install | None = None
        self._hangup = False

    def serve(self) -> None:
        """Returns after SIGTERM or SIGINT, once the batches under way are settled."""
        footprint.share_one_arena()
        self._gate.config.on_change = self._on_reload
        self._engine.board.on_change = self._engine.on_change = self._wake
        with _signals(self._on_signal, wakeup=self._bell):
            with suppress(Exception):  # The first sweep reports why, if the scanner cannot load.
                checks.warm_up(self._config.settings.checks, Path(self._gate.records.folder, "scanner"))
            footprint.give_back()
            gc.freeze()  # What is loaded by now lasts, so no collection needs to visit it again.
            gc.set_threshold(100_000)  # Sooner than in a command, whose garbage ends with it.
            self._follow_folders()
            self._watcher.needs_sweep = False
            self._watcher.start()
            _log_ready(self._log, self._config)
            self._scheduler.start(self._config.settings.interval)
            self._notify_ready()
            try:
                while not self._gate.stop.is_set():
                    self._supervise()
                    self._sleep()
            finally:
                systemd.notify("STOPPING=1")
                if not self._gate.stop.is_set():
                    self._gate.stop.set()
                self._scheduler.stop()
                self._watcher.stop()
                self._log.info("daemon.stopped", **self._reporter.summary())

    def _supervise(self) -> None:
        if self._hangup:
            self._hangup = False
            systemd.notify_reloading()
            self._gate.config.current(force=True)
        if (config := self._gate.config.current()) is not self._config:
            self._config = config
            self._scheduler.restart_jobs(config.settings.interval)
            self._notify_ready()
        self._scheduler.follow_wall_clock()
        self._follow_folders()
        if self._watcher.needs_sweep:
            self._watcher.needs_sweep = False
            self._scheduler.run_soon("checks")
        stalled = self._scheduler.stalled(self._watchdog or _STALL_GRACE)
        if self._watchdog and not stalled:
            systemd.notify("WATCHDOG=1")
        self._reporter.publish(self._watcher.health(), stalled)
        self._reporter.summarise_hourly()
        footprint.give_back()

    def _sleep(self) -> None:
        """Until something happens, but never so briefly that a stream of events keeps the supervisor busy."""
        longest = min(self._config.settings.interval, MINUTE, (self._watchdog or MINUTE * 3) / 3)
        # Not `stop.wait`: the signal handler sets that event on this thread, and would deadlock on its lock.
        time.sleep(min(_LEAST_SLEEP, longest))
        if not self._gate.stop.is_set():
            select.select([self._alarm], [], [], max(longest - _LEAST_SLEEP, 0))
        with suppress(BlockingIOError):
            os.read(self._alarm, 1 << 16)

    def _follow_folders(self) -> None:
        # Each job reports a failure. The watches stay as they were, and so hear of the repair.
        with suppress(Exception):
            self._install = discover(self._config.settings.openclaw)
        self._watcher.follow(self._install)
        self._engine.board.post("watcher", self._watcher.findings())

    def _inspect(self, paths: list[str]) -> list[str]:
        try:
            return self._engine.inspector.inspect(self._gate.world(), paths)
        except Exception as error:  # The next sweep meets the same fault and reports it.
            self._log.debug("watcher.skipped", reason=describe(error))
            return []

    def _on_reload(self, config: Config) -> None:
        _log_reload(self._log, config)
        self._wake()

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGHUP:
            self._hangup = True
        else:
            self._gate.stop.set()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._bell, b".")

    def _notify_ready(self) -> None:
        systemd.notify(
            "READY=1", f"STATUS={self._config.mode}" + (" (config rejected)" if self._config.rejected else "")
        )


@contextmanager
def _signals(handle: Callable[[int], None], wakeup: int = -1) -> Iterator[None]:
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    earlier = [signal.signal(number, lambda number, _: handle(number)) for number in numbers]
    # The kernel may hand a signal to any thread, and only this wakes the main one.
    earlier_wakeup = signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier_wakeup)
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)


def _log_ready(log: EventLog, config: Config) -> None:
    log.info("daemon.ready", version=__version__, **_about(config), data_dir=str(config.settings.data_dir))


def _log_reload(log: EventLog, config: Config) -> None:
    log.follow(config)
    if config.rejected:
        log.error(
            "config.rejected", **_about(config), reason=config.rejected, remedy="acting as warn until it is fixed"
        )
    else:
        log.info("config.reloaded", **_about(config))


def _about(config: Config) -> dict[str, object]:
    return {"mode_source": config.mode_source, "config": str(config.path) if config.path else None}

"""One scheduled job for each of the engine's jobs, each on a thread of its own."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from retentiond.engine.engine import Engine

# It may wait half an hour for `openclaw memory index`, which has a time limit of its own.
_MAY_TAKE_LONG = ("upkeep",)
_LONGEST_WAIT_FOR_TURN = 0.5


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._scheduler = BackgroundScheduler(
            timezone="UTC",
            executors={"default": ThreadPoolExecutor(len(engine.health))},
            job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 1},
        )
        self._finished = dict.fromkeys(engine.health, time.monotonic())
        # The library drops a run that falls due while the job is still running, so a request is noted here too.
        self._asked: set[str] = set()
        self._turn = threading.Lock()
        self._interval = 0.0
        self._offset = time.time() - time.monotonic()

    def start(self, interval: float) -> None:
        self.restart_jobs(interval)
        self._scheduler.start()

    def restart_jobs(self, interval: float) -> None:
        """Run every job now, and at each interval from now on."""
        self._interval = interval
        self._asked.update(self._engine.health)
        for name in self._engine.health:
            now = datetime.now(UTC)
            self._scheduler.add_job(
                self._run,
                "interval",
                [name],
                id=name,
                seconds=interval,
                start_date=now,
                next_run_time=now,
                replace_existing=True,
            )

    def follow_wall_clock(self) -> None:
        """The schedule goes by the wall clock, so a step back would stop the jobs for as long."""
        earlier, self._offset = self._offset, time.time() - time.monotonic()
        if earlier - self._offset > 1:
            self.restart_jobs(self._interval)

    def run_soon(self, name: str) -> None:
        self._asked.add(name)
        self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def stalled(self, grace: float) -> list[str]:
        """The jobs that should have completed a pass by now."""
        limit = time.monotonic() - self._interval - grace
        return [name for name, finished in self._finished.items() if finished < limit and name not in _MAY_TAKE_LONG]

    def stop(self) -> None:
        self._scheduler.shutdown()

    def _run(self, name: str) -> None:
        while not self._engine.gate.stop.is_set():
            self._asked.discard(name)
            with self._in_turn():
                self._engine.run(name)
            self._finished[name] = time.monotonic()
            if name not in self._asked:
                return

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Jobs that run at once waste CPU on handing the interpreter back and forth. A slow one is not waited out."""
        has_turn = self._turn.acquire(timeout=_LONGEST_WAIT_FOR_TURN)
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

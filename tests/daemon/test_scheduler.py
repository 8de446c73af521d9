import threading
import time
from datetime import datetime
from types import SimpleNamespace

from retentiond.daemon.scheduler import Scheduler
from tests.support.process import wait_for


def scheduler_of(run):
    return Scheduler(SimpleNamespace(health={"checks": None}, run=run, gate=SimpleNamespace(stop=threading.Event())))


def test_a_pass_that_is_asked_for_during_a_pass_is_not_lost():
    begun, may_end = threading.Semaphore(0), threading.Event()

    def run(name):
        begun.release()
        may_end.wait(10)

    scheduler = scheduler_of(run)
    scheduler.start(3600)
    assert begun.acquire(timeout=10)
    scheduler.run_soon("checks")
    assert not begun.acquire(timeout=0.2)
    may_end.set()
    assert begun.acquire(timeout=10)
    scheduler.stop()


def test_a_clock_that_is_set_back_does_not_stop_the_passes(monkeypatch):
    passes, behind, wall_time = threading.Semaphore(0), [0], time.time

    class SetBack(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.fromtimestamp(time.time(), zone)

    monkeypatch.setattr(time, "time", lambda: wall_time() - behind[0])
    for module in ("retentiond.daemon.scheduler", "apscheduler.schedulers.base", "apscheduler.executors.base"):
        monkeypatch.setattr(f"{module}.datetime", SetBack)
    scheduler = scheduler_of(lambda _: passes.release())
    scheduler.start(0.05)
    assert passes.acquire(timeout=10)
    behind[0] = 3600
    wait_for(lambda: not passes.acquire(timeout=0.3), "the passes to stop")
    scheduler.follow_wall_clock()
    assert all(passes.acquire(timeout=10) for _ in range(3))
    scheduler.stop()

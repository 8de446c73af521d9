import threading
import time
from datetime import datetime
from types import SimpleNamespace

from retentiond.daemon.scheduler import Scheduler
from tests.support.process import wait_for


def scheduler_of(run, jobs=("checks",)):
    gate = SimpleNamespace(stop=threading.Event())
    return Scheduler(SimpleNamespace(health=dict.fromkeys(jobs), run=run, gate=gate))


def test_jobs_take_turns(monkeypatch):
    monkeypatch.setattr("retentiond.daemon.scheduler._LONGEST_WAIT_FOR_TURN", 60)
    steps = []

    def run(name):
        steps.append(name)
        time.sleep(0.05)
        steps.append(name)

    scheduler = scheduler_of(run, ("archives", "sessions", "notes"))
    scheduler.start(3600)
    wait_for(lambda: len(steps) == 6)
    scheduler.stop()
    assert steps[::2] == steps[1::2]


def test_a_job_that_hangs_holds_up_no_other():
    all_begun = threading.Barrier(4, timeout=30)
    scheduler = scheduler_of(lambda _: all_begun.wait(), ("archives", "sessions", "notes"))
    scheduler.start(3600)
    all_begun.wait()
    scheduler.stop()
    assert not all_begun.broken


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

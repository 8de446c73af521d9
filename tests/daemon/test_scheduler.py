import threading
from types import SimpleNamespace

from retentiond.daemon.scheduler import Scheduler


def test_a_pass_that_is_asked_for_during_a_pass_is_not_lost():
    begun, may_end = threading.Semaphore(0), threading.Event()

    def run(name):
        begun.release()
        may_end.wait(10)

    scheduler = Scheduler(
        SimpleNamespace(health={"checks": None}, run=run, gate=SimpleNamespace(stop=threading.Event()))
    )
    scheduler.start(3600)
    assert begun.acquire(timeout=10)
    scheduler.run_soon("checks")
    assert not begun.acquire(timeout=0.2)
    may_end.set()
    assert begun.acquire(timeout=10)
    scheduler.stop()

"""Session actions, on a real Gateway."""

import statistics
import threading
import time
from contextlib import contextmanager

from retentiond.config.loading import load
from retentiond.openclaw.gateway import connect
from retentiond.openclaw.install import discover
from tests.benchmarks import states
from tests.benchmarks.measuring import Row, cost_of, cpu_seconds, main_thread_seconds
from tests.real.beside import rig_beside
from tests.support.process import PROGRAM


@contextmanager
def _answer_times(gateway):
    """How long another client waits for a small call, asked five times a second."""
    times, finished = [], threading.Event()

    def ask():
        while not finished.wait(0.2):
            started = time.perf_counter()
            gateway.call("health")
            times.append(time.perf_counter() - started)

    asker = threading.Thread(target=ask)
    asker.start()
    try:
        yield times
    finally:
        finished.set()
        asker.join()


def _only(keys):
    rules = "".join(f'[[sessions.rules]]\nmatch = "{key}"\nstale_after = "1s"\n' for key in keys)
    return f'{rules}[[sessions.rules]]\nmatch = "*"\naction = "keep"\n'


def archiving(folder):
    with (
        states.imported("mixed-5000", states.mixed(5000), folder / "home") as gateway,
        rig_beside(gateway, folder) as rig,
    ):
        gateway.start()
        rows, settings = gateway.sessions(), load(rig.config).settings.openclaw
        # Durable keys end in 4 to 8, so each last digit picks 500 of them.
        theirs = [key for key in rows if "project-" in key and key.endswith("4")][:220]
        with connect(discover(settings), settings) as connection:
            for number, key in enumerate(theirs):
                if number == 20:  # The first calls load code.
                    started = time.perf_counter()
                connection.call(
                    "sessions.patch", {"key": key, "archived": True, "expectedSessionId": rows[key]["sessionId"]}
                )
        peer = 200 / (time.perf_counter() - started)
        rig.configure(_only(["agent:main:project-*[56]"]))
        with _answer_times(gateway) as times:
            cost = cost_of([*PROGRAM, "run", "--once", "--config", rig.config])
        assert len(gateway.sessions(archived=True)) == 1220
        rate = 1000 / cost.wall
        ours = f"{rate:.0f} a second; other calls wait {statistics.median(times):.2f} s, at most {max(times):.2f} s"
        yield Row(
            "Archive 1,000 of 5,000 sessions, whole process",
            ours,
            f"one RPC at a time: {peer:.0f} a second",
            f"{rate / peer:.1f}x",
            rate >= 4 * peer,
        )


def deleting(folder):
    with (
        states.imported("mixed-5000", states.mixed(5000), folder / "home") as gateway,
        rig_beside(gateway, folder) as rig,
    ):
        gateway.start()
        gateway.call("sessions.delete", {"key": "agent:main:cron:job1"})  # The first call loads code.
        rig.configure(_only(["agent:main:cron:job*00"]))
        before, cpu = len(gateway.sessions()), cpu_seconds(gateway.pid)
        main_thread = main_thread_seconds(gateway.pid)
        cost = cost_of([*PROGRAM, "run", "--once", "--config", rig.config])
        cpu, main_thread = cpu_seconds(gateway.pid) - cpu, main_thread_seconds(gateway.pid) - main_thread
        count = before - len(gateway.sessions())
        ours = f"{cost.wall / count:.2f} s each; the Gateway spends {cpu / count:.2f} s CPU"
        ours += f", {main_thread / cpu:.0%} of it on its main thread"
        yield Row(f"Delete {count} of 5,000 sessions", ours)

"""Session actions, on a real Gateway."""

import statistics
import threading
import time
from contextlib import contextmanager

from retentiond.config.loading import load
from retentiond.openclaw.gateway import ARCHIVE_BATCH, connect
from retentiond.openclaw.install import discover
from retentiond.openclaw.sessions import Session
from tests.benchmarks import states
from tests.benchmarks.measuring import Row, cpu_seconds, main_thread_seconds
from tests.real.beside import rig_beside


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
            peer, started = 200 / (time.perf_counter() - started), time.perf_counter()
            bulk = [Session(key, rows[key]["sessionId"]) for key in rows if "project-" in key and key.endswith("7")]
            for start in range(0, 500, ARCHIVE_BATCH):
                connection.archive("main", bulk[start : start + ARCHIVE_BATCH])
            limit = 500 / (time.perf_counter() - started)
        rig.configure(_only(["agent:main:project-*[56]"]))
        with _answer_times(gateway) as times:
            seconds = _sessions_pass(rig)
        assert len(gateway.sessions(archived=True)) == 1720
        rate, waits = 1000 / seconds, f"{statistics.median(times):.2f} s, at most {max(times):.2f} s"
        beside = f"one RPC at a time: {peer:.0f} a second; bare batches: {limit:.0f}"
        ours = f"{rate:.0f} a second; other calls wait {waits}"
        yield Row("Archive 1,000 of 5,000 sessions", ours, beside, f"{rate / peer:.1f}x", rate >= 4 * peer)


def _sessions_pass(rig):
    daemon = rig.spawn("--once")
    assert daemon.wait(600) == 0
    return daemon.expect("pass.done", layer="sessions")["duration_ms"] / 1000


def deleting(folder):
    with (
        states.imported("mixed-5000", states.mixed(5000), folder / "home") as gateway,
        rig_beside(gateway, folder) as rig,
    ):
        gateway.start()
        gateway.call("sessions.delete", {"key": "agent:main:cron:job1"})  # The first call loads code.
        rig.configure(_only(["agent:main:cron:job*00"]))
        pid = states.serving_pid(gateway)
        before, cpu = len(gateway.sessions()), cpu_seconds(pid)
        main_thread = main_thread_seconds(pid)
        seconds = _sessions_pass(rig)
        cpu, main_thread = cpu_seconds(pid) - cpu, main_thread_seconds(pid) - main_thread
        count = before - len(gateway.sessions())
        ours = f"{seconds / count:.2f} s each; the Gateway spends {cpu / count:.2f} s CPU"
        ours += f", {main_thread / cpu:.0%} of it on its main thread"
        yield Row(f"Delete {count} of 5,000 sessions", ours)

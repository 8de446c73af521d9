"""From a write to its redaction, through the real daemon."""

import os
import random
import time

from tests.benchmarks import states
from tests.benchmarks.measuring import Row, percentile
from tests.support.keys import made_up_key
from tests.support.rig import SampleRig


def write_to_redaction(folder):
    rng = random.Random(7)
    with SampleRig(folder) as rig:
        states.add_memory_files(rig.workspace, 1000)
        large = rig.note(0, states.prose(5_000_000, seed=3), slug="large")
        rig.configure('[log]\nlevel = "debug"')
        daemon = rig.spawn()
        daemon.expect("pass.done", layer="checks")

        def timed(path, text):
            with open(path, "ab") as stream:
                stream.write(text + f"\nThe key is {made_up_key(rng)}.\n".encode())
            started, done = time.perf_counter(), len(daemon.events("action.done"))
            daemon.expect("action.done", count=done + 1)
            taken = time.perf_counter() - started
            with open(path, "rb") as stream:
                stream.seek(-200, os.SEEK_END)
                assert b"sk-ant" not in stream.read()
            time.sleep(0.3 if path == large else 0.05)
            return taken * 1000

        page = states.prose(4000, seed=4)
        for work, times in (
            ("a new 4 kB note", [timed(rig.workspace / f"memory/new{number}.md", page) for number in range(300)]),
            ("an append to a 5 MB note", [timed(large, b"") for _ in range(100)]),
        ):
            p99 = percentile(times, 0.99)
            ours = f"p50 {percentile(times, 0.5):.0f} ms, p99 {p99:.0f} ms"
            yield Row(f"Write to logged redaction: {work}", ours, "OpenClaw indexes after 1,500 ms", "", p99 <= 250)

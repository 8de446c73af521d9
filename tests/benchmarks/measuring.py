"""Measures whole processes from outside, so that ours and a peer's are counted alike."""

import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    wall: float
    cpu: float
    mib: float

    def __str__(self):
        return f"{self.wall:.2f} s, {self.cpu:.2f} s CPU, {self.mib:.0f} MiB"


def cost_of(argv, *, codes=(0,), stdin=b"", **options):
    """GNU time reports the peak memory: a child of this process would start with ours counted in."""
    with open(os.memfd_create("log"), "w+b") as log, open(os.memfd_create("peak"), "w+") as peak:
        timed = ["/usr/bin/time", "-q", "-f", "%M", "-o", f"/proc/{os.getpid()}/fd/{peak.fileno()}", *map(str, argv)]
        started = time.perf_counter()
        child = subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=log, stderr=log, **options)
        child.stdin.write(stdin)
        child.stdin.close()
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
        assert child.returncode in codes, f"{argv} exited with {child.returncode}: {log.read()}"
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read()) / 1024)


def median_cost(argv, runs=5, **options):
    costs = [cost_of(argv, **options) for _ in range(runs)]
    return Cost(*(statistics.median(column) for column in zip(*costs, strict=True)))


def cpu_seconds(pid):
    """Of a running process, all its threads together, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)


def main_thread_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def status_of(pid, field):
    """A number from /proc/<pid>/status, such as VmRSS in KiB."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(f"{field}:")).split()[1])


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    met: bool | None = None  # None where there is no target.

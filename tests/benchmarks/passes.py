"""What the daemon's passes and `plan` cost."""

import os
import shutil
import statistics
import time

from retentiond.openclaw.sample import opened
from tests.benchmarks import states
from tests.benchmarks.measuring import Row, cost_of, cpu_seconds, median_cost, status_of
from tests.real.beside import agent_database, rig_beside
from tests.support.process import PROGRAM
from tests.support.rig import SampleRig


def _five_thousand(folder):
    return states.imported("mixed-5000", states.mixed(5000), folder / "home")


def plan(folder):
    with _five_thousand(folder) as gateway, rig_beside(gateway, folder) as rig:
        peer = median_cost(
            [*gateway.command, "sessions", "cleanup", "--dry-run", "--json", "--agent", "main"], 3, env=gateway.env
        )
        rig.configure(mode="warn")
        rig.run()
        ours = median_cost([*PROGRAM, "plan", "--json", "--config", rig.config])
        faster, share = peer.wall / ours.wall, ours.mib / peer.mib
        ratio = f"{faster:.1f}x faster, {share:.0%} of the memory"
        yield Row(
            "`plan --json`, 5,000 sessions",
            str(ours),
            f"`sessions cleanup --dry-run`: {peer}",
            ratio,
            faster >= 7 and share <= 0.25,
        )
        costs = []
        for _ in range(21):
            os.utime(agent_database(gateway))  # As if the Gateway had written, so the store is read again.
            started = time.process_time()
            rig.run("sessions")
            costs.append(time.process_time() - started)
        cpu = statistics.median(costs)
        yield Row(
            "The same decision in the daemon",
            f"{cpu * 1000:.0f} ms CPU",
            "the same",
            f"{peer.cpu / cpu:.0f}x less CPU",
            peer.cpu / cpu >= 100,
        )


def whole_pass(folder, passes=12):
    with _five_thousand(folder) as gateway, rig_beside(gateway, folder) as rig:
        states.add_archive_files(gateway.sessions_dir(), 100_000, days_old=1)
        (folder / "tmpfiles.conf").write_text(f"d {gateway.sessions_dir()} - - - m:30d\n")
        peer = median_cost(["systemd-tmpfiles", "--clean", folder / "tmpfiles.conf"])
        rig.configure('interval = "2s"\n[sessions]\nstale_after = "90d"\n[log]\nlevel = "debug"')
        daemon, marks, sizes = rig.spawn(), [], []
        for number in range(3, passes + 4):
            daemon.expect("pass.done", layer="archives", count=number)
            time.sleep(1)
            marks.append(cpu_seconds(daemon.process.pid))
            sizes.append(status_of(daemon.process.pid, "VmRSS") / 1024)
            states.add_archive_files(gateway.sessions_dir(), 1, days_old=0)
            os.utime(agent_database(gateway))
        cpu, peak = (marks[-1] - marks[0]) / passes, status_of(daemon.process.pid, "VmHWM") / 1024
        ours = f"{cpu * 1000:.0f} ms CPU, {max(sizes):.0f} MiB (peak {peak:.0f})"
        work = "A whole pass: 5,000 sessions, 100,000 archives, one new"
        yield Row(
            work,
            ours,
            f"`systemd-tmpfiles --clean`: {peer.cpu * 1000:.0f} ms CPU",
            f"{peer.cpu / cpu:.1f}x less CPU",
            peer.cpu / cpu >= 2 and peak <= 130,
        )


def idle(folder, minutes=4):
    ages = {f"agent:{('main', 'work')[number % 2]}:project-{number}": number % 25 for number in range(500)}
    with states.imported("ordinary", ages, folder / "home") as gateway, rig_beside(gateway, folder) as rig:
        for agent in ("main", "work"):
            states.add_memory_files(gateway.workspace(agent), 500)
        gateway.start()
        time.sleep(10)
        peer = f"the Gateway: {status_of(states.serving_pid(gateway), 'VmRSS') / 1024:.0f} MiB"
        gateway.stop()
        daemon = rig.spawn()
        time.sleep(90)  # Past the first pass, which reads every file, and half way between two others.
        pid, writes = daemon.process.pid, set()

        def stamps():
            files = (path for path in rig.data_dir.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
            return {(path, path.stat().st_mtime_ns, path.stat().st_size) for path in files}

        before, cpu = stamps(), cpu_seconds(pid)
        for _ in range(minutes * 12):
            time.sleep(5)
            writes |= stamps() - before
        share, rate = (cpu_seconds(pid) - cpu) / (minutes * 60), len(writes) / minutes
        largest = max((size for *_, size in writes), default=0)
        ours = (
            f"{share:.3%} of a core, {status_of(pid, 'VmRSS') / 1024:.0f} MiB, {rate:g} write a minute of {largest:,} B"
        )
        yield Row("Idle: 2 agents, 500 sessions, 1,000 memory files", ours, peer, "", share <= 0.0005 and rate <= 1)


def expiry(folder, count=50_000):
    def run(undo, with_rows=False):
        with SampleRig(folder / "rig") as rig:
            states.add_archive_files(rig.sample.sessions_dir(), count, days_old=1)
            states.add_archive_files(rig.sample.sessions_dir(), count, days_old=40)
            if with_rows:
                states.add_archive_rows(rig.sample.sessions_dir(), rig.sample.database())
            rig.configure(f'[archives]\nundo = "{undo}"')
            os.sync()
            if undo == "peer":
                cost = cost_of(["find", rig.sample.sessions_dir(), "-type", "f", "-mtime", "+14", "-delete"])
            else:
                cost = cost_of([*PROGRAM, "run", "--once", "--config", rig.config])
            assert len(os.listdir(rig.sample.sessions_dir())) == count
            with opened(rig.sample.database()) as database:
                assert database.execute("SELECT count(*) FROM session_transcript_archives").fetchone() == (
                    count * with_rows,
                )
        shutil.rmtree(folder / "rig")
        return cost

    peer = run("peer")
    for work, cost, target in (
        ('Expire 50,000 of 100,000 archives, `undo = "none"`', run("none"), 3),
        ("The same, each with a row to delete too", run("none", with_rows=True), None),
        ("The same, files only, through the vault", run("7d"), None),
    ):
        ratio = cost.cpu / peer.cpu
        yield Row(
            work,
            str(cost),
            f"`find -delete`: {peer.cpu:.2f} s CPU",
            f"{ratio:.1f}x the CPU",
            target and ratio <= target,
        )

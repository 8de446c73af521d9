"""The daemon in enforce beside a real Gateway that takes turns and writes memory, with a backlog to work off.

Usage: python -m tests.benchmarks.soak [MINUTES]
Turn times without the daemon come from the same Gateway, before and after, each for a tenth as long.
"""

import itertools
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks import states
from tests.benchmarks.measuring import cpu_seconds, percentile, status_of
from tests.real.beside import agent_database, rig_beside
from tests.real.gateway import GatewayError
from tests.real.provision import DEFAULT_RELEASE
from tests.real.rpc import RpcError
from tests.real.scratch_home import is_jsonl_era
from tests.support.keys import made_up_key


class Talker:
    """Rounds of five turns in a new session, half a second apart. The fourth writes a note and the fifth MEMORY.md."""

    def __init__(self, gateway):
        self.gateway, self.numbers, self.failed, self.keys = gateway, itertools.count(), [], []

    def talk(self, seconds, with_keys=False):
        times, end = [], time.monotonic() + seconds
        while time.monotonic() < end:
            round_number, step = divmod(next(self.numbers), 5)
            key, started = f"agent:main:talk-{round_number}", time.perf_counter()
            try:
                if step < 3:
                    self.gateway.turn(key, f"Turn {step}.")
                else:
                    self.keys += [made_up_key()] if with_keys and step == 3 else []
                    text = f"- Fact {round_number}: {self.keys[-1] if with_keys and step == 3 else 'plain'}\n"
                    self.gateway.agent_writes(key, f"memory/topic{round_number}.md" if step == 3 else "MEMORY.md", text)
                times.append(time.perf_counter() - started)
            except (GatewayError, RpcError, TimeoutError) as error:
                self.failed.append(str(error)[:300])
            self.gateway.model.chat_requests.clear()
            time.sleep(0.5)
        return times


def _spread(times):
    return {"turns": len(times)} | {
        f"p{share}_ms": round(percentile(times, share / 100) * 1000) for share in (50, 95, 99)
    }


def soak(folder, minutes, stale=1000, archives=10_000, release=DEFAULT_RELEASE):
    ages = {f"agent:main:{('cron:job', 'project-')[number % 2]}{number}": 40 for number in range(stale)}
    # Indexing the backlog would keep the Gateway busy for many minutes, and slow the turns that ours are compared with.
    search = {"sources": ["memory"], "experimental": {"sessionMemory": False}}
    config = (
        {"agents": {"defaults": {"memorySearch": search}}} if is_jsonl_era(release) else {"memory": {"search": search}}
    )
    with (
        states.imported(f"stale-{stale}", ages, folder / "home", release, config) as gateway,
        rig_beside(gateway, folder) as rig,
    ):
        states.add_archive_files(gateway.sessions_dir(), archives, days_old=20, content=states.PACKED)
        if not is_jsonl_era(release):
            states.add_archive_rows(gateway.sessions_dir(), agent_database(gateway))
        gateway.start()
        talker = Talker(gateway)
        talker.talk(min(30, minutes * 10))  # The first turns load code.
        before = talker.talk(minutes * 6)
        rig.configure('interval = "5s"')
        daemon, beside, samples = rig.spawn(), [], []
        pid = daemon.process.pid
        for _ in range(10):
            lines = len(daemon.log)
            beside += talker.talk(minutes * 6, with_keys=True)
            samples.append(
                (status_of(pid, "VmRSS") // 1024, len(os.listdir(f"/proc/{pid}/fd")), len(daemon.log) - lines)
            )
        cpu, code = cpu_seconds(pid), daemon.stop()
        after = talker.talk(minutes * 6)
        notes = "".join(path.read_text() for path in gateway.workspace().glob("memory/*.md"))
        done = [event["action"] for event in daemon.events("action.done")]
        return {
            "failed_turns": talker.failed,
            **{name: _spread(times) for name, times in (("before", before), ("beside", beside), ("after", after))},
            **dict(
                zip(
                    ("mib_by_tenth", "descriptors_by_tenth", "log_lines_by_tenth"),
                    zip(*samples, strict=True),
                    strict=True,
                )
            ),
            "done": {action: done.count(action) for action in set(done)},
            "failed_actions": len(daemon.events("action.failed")),
            "keys": {"written": len(talker.keys), "left": sum(key in notes for key in talker.keys)},
            "memory_loads": "Fact" in gateway.prompt_of_new_session(),
            "lock_errors": gateway.output().count("database is locked"),
            "daemon": {
                "cpu_seconds": round(cpu, 1),
                "exit": code,
                "ledger_verifies": rig.cli("ledger", "verify").code == 0,
            },
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="retentiond-soak-") as scratch:
        for name, figure in soak(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 30).items():
            print(name, json.dumps(figure))

"""Every command as a whole process, on an ordinary install and on a large one."""

import itertools
import json
import os
import uuid

from retentiond.openclaw.sample import opened
from retentiond.records.steps import Step
from retentiond.records.store import Records
from tests.benchmarks import states
from tests.benchmarks.measuring import Row, cost_of, median_cost
from tests.support.process import PROGRAM
from tests.support.rig import SampleRig

# Agents, then in all: sessions, archives, memory files, notes in the vault, ledger rows.
USUAL, TENFOLD = (5, 500, 1000, 1000, 100, 100_000), (50, 5000, 10_000, 10_000, 1000, 1_000_000)
COMMANDS = (
    "plan --json",
    "check",
    "register --json",
    "register --html",
    "doctor",
    "ledger",
    "ledger --json",
    "ledger verify",
)
PHRASE = b"a phrase that is to be forgotten"


def start_up(folder):
    with SampleRig(folder) as rig:
        rig.spawn().expect("daemon.ready")
        for arguments in (["--help"], ["status", "--config", rig.config]):
            cost = median_cost([*PROGRAM, *arguments], 9, codes=(0, 1))
            yield Row(f"`{arguments[0]}`", str(cost), met=cost.wall <= 0.3)


def scaling(folder):
    usual, large = _costs(folder / "usual", *USUAL), _costs(folder / "large", *TENFOLD)
    for name, cost in usual.items():
        growth = large[name].cpu / cost.cpu
        yield Row(
            f"`{name}`",
            f"{cost.wall:.1f} s, {cost.mib:.0f} MiB",
            f"ten times the size: {large[name].wall:.1f} s, {large[name].mib:.0f} MiB",
            f"{growth:.1f}x the CPU",
            growth <= 10.5,
        )


def _costs(folder, agent_count, sessions, archives, files, vaulted, ledger_rows):
    agents = ["main", *(f"agent{number}" for number in range(1, agent_count))]
    with SampleRig(folder, tuple(agents)) as rig:
        rig.openclaw = 'command = ["true"]'  # OpenClaw's own share of `erase` is not ours to measure.
        rig.configure()
        for agent in agents:
            _add_sessions(rig, agent, sessions // agent_count)
            states.add_archive_files(
                rig.sample.sessions_dir(agent), archives // agent_count, days_old=1, content=states.PACKED
            )
            states.add_memory_files(rig.sample.workspace(agent), files // agent_count)
            for number in range(vaulted // agent_count):
                rig.note(20, states.prose(4000), slug=f"n{number}", agent=agent)
        rig.note(1, b"- " + PHRASE + b"\n", slug="secret")
        _add_ledger_rows(rig, ledger_rows)
        os.sync()

        def cost(command, **options):
            return cost_of([*PROGRAM, *command.split(), "--config", rig.config], **{"codes": (0, 1)} | options)

        costs = {"run --once": cost("run --once", codes=(0,))} | {command: cost(command) for command in COMMANDS}
        costs["restore --since"] = cost("restore --since 1h", codes=(0,))
        costs["find --text"] = cost("find --text", stdin=PHRASE, codes=(1,))
        return costs | {"erase --text": cost("erase --text --yes", stdin=PHRASE, codes=(0,))}


def _add_sessions(rig, agent, count):
    at, rows = (
        int(rig.ago(1) * 1000),
        [(f"agent:{agent}:project-{number}", str(uuid.uuid4())) for number in range(count)],
    )
    entries = [(key, one, json.dumps({"sessionId": one, "updatedAt": at}), at) for key, one in rows]
    with opened(rig.sample.database(agent)) as database:
        database.executemany("INSERT INTO session_nodes VALUES (?, ?, ?, 1, ?)", entries)
        database.executemany("INSERT INTO session_windows VALUES (?2, ?1)", rows)


def _add_ledger_rows(rig, count):
    folder, numbers = rig.sample.sessions_dir(), itertools.count()
    with Records(rig.data_dir, write=True) as records:
        for _ in range(count // 10_000):
            names = (f"{folder}/{next(numbers):036}.jsonl.deleted.2020-01-01T00-00-00.000Z.zst" for _ in range(10_000))
            records.settle(
                None,
                [
                    Step("remove", "archives", "main", name, "past archives.keep (14d)", 100, outcome="done")
                    for name in names
                ],
                rig.ago(2),
                0,
            )

"""`find --text` beside ripgrep, and `erase`, on a generated state: `python -m tests.benchmarks.find FOLDER`."""

import json
import random
import shutil
import socket
import sys
import time
import uuid
from itertools import accumulate
from pathlib import Path

import zstandard

from retentiond.openclaw.sample import SampleInstall, opened, write
from tests.benchmarks.measuring import cost_of, median_cost
from tests.erasure.support import TABLES, event
from tests.support.process import PROGRAM

TEXT = "the locker code is marmalade zeppelin"
GIGABYTE = 10**9


class Prose:
    """Made-up words at the frequencies of real ones, which compress about as well."""

    def __init__(self):
        self.random = random.Random(7)
        letters, weights = "etaoinshrdlucmfwypvbgkqjxz", range(26, 0, -1)
        words = ["".join(self.random.choices(letters, weights, k=self.random.randint(2, 9))) for _ in range(20_000)]
        words[:6] = "the", "is", "and", "code", "it’s", "done.\n"
        ranks = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
        self._text = " ".join(self.random.choices(words, cum_weights=ranks, k=1_500_000))

    def take(self, size):
        start = self.random.randrange(len(self._text) - size)
        return self._text[start : start + size]


def build(folder, size):
    """By bytes on disk: about 60% database (archive rows included), 25% archive files, 10% logs and 5% notes."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        sample = SampleInstall(folder / ".openclaw", ("main",), unused.getsockname()[1])
    prose, now = Prose(), time.time()
    with opened(sample.database()) as database:
        database.executescript(TABLES)
        while sample.database().stat().st_size < 0.35 * size:
            _add_transcript(database, prose)
        database.execute("INSERT INTO trajectory_runtime_events VALUES ('one', 0, ?)", (event(TEXT),))
    written = 0
    while written < 0.25 * size:
        written += sample.add_archive(f"agent:main:{written}", now, prose.take(300_000)).stat().st_size
    sample.add_archive("agent:main:planted", now, prose.take(3000) + TEXT)
    for number in range(size // 20 // 20_000):
        write(sample.workspace() / f"memory/note-{number}.md", prose.take(20_000) + f"\n{TEXT}\n" * (not number), now)
    for number in range(size // 10 // 1_000_000):
        write(sample.state_dir / f"logs/{number}.log", prose.take(1_000_000), now)
    config = folder / "config.toml"
    config.write_text(f'data_dir = "{folder}/data"\n[openclaw]\nstate_dir = "{sample.state_dir}"\ncommand = ["true"]\n')
    return config


def _add_transcript(database, prose):
    session_id = str(uuid.uuid4())
    for number in range(100):
        text = prose.take(prose.random.choice((200, 500, 800, 4000)))
        line = event(text)
        plain, packed = (line, None) if len(line) < 1024 else (None, zstandard.compress(line.encode()))
        database.execute("INSERT INTO transcript_events VALUES (?, ?, ?, 0, ?, 0)", (session_id, number, plain, packed))
        database.execute("INSERT INTO trajectory_runtime_events VALUES (?, ?, ?)", (session_id, number, line * 2))
        if number % 4 == 0:
            database.execute("INSERT INTO memory_index_chunks_fts (text) VALUES (?)", (text,))
    database.commit()


def measure(folder, size=GIGABYTE, runs=3):
    """Whole processes, with the state in the page cache. The state is removed afterwards."""
    folder = Path(folder) / "find"
    try:
        config, typed = build(folder, size), TEXT.encode()
        state = folder / ".openclaw"
        stored = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
        ours = median_cost([*PROGRAM, "find", "--text", "--json", "-c", config], runs, codes=(1,), stdin=typed)
        peer = median_cost(["rg", "-z", "-a", "-i", "-F", "-c", "--hidden", "--no-ignore", TEXT, state], runs)
        erase = cost_of([*PROGRAM, "erase", "--text", "--mode", "enforce", "--yes", "-c", config], stdin=typed)
    finally:
        shutil.rmtree(folder)
    costs = {"ours": ours, "rg": peer, "erase": erase}
    return {"bytes": stored} | {
        name: {"cpu_s": cost.cpu, "wall_s": cost.wall, "peak_mib": cost.mib} for name, cost in costs.items()
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:])), indent=2))

"""`find --text` beside ripgrep, and `erase`, on a generated state."""

import random
import shutil
import socket
import time
import uuid
from itertools import accumulate

import zstandard

from retentiond.openclaw.sample import SampleInstall, opened, write
from tests.benchmarks.measuring import Row, cost_of, median_cost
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


def build(folder, size, with_archives):
    """By bytes on disk: about 60% database (archive rows included), 25% archive files, 10% logs and 5% notes."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        sample = SampleInstall(folder / ".openclaw", ("main",), unused.getsockname()[1])
    prose, now = Prose(), time.time()
    with opened(sample.database()) as database:
        database.executescript(TABLES)
        while sample.database().stat().st_size < (0.35 if with_archives else 0.85) * size:
            _add_transcript(database, prose)
        database.execute("INSERT INTO trajectory_runtime_events VALUES ('one', 0, ?)", (event(TEXT),))
    written = 0
    while with_archives and written < 0.25 * size:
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


def searching(folder):
    """ripgrep starts a program for each archive, which is most of its time. So both are timed without them too."""
    for with_archives in (True, False):
        config, typed = build(folder / "find", GIGABYTE, with_archives), TEXT.encode()
        state = folder / "find/.openclaw"
        stored = sum(path.stat().st_size for path in state.rglob("*") if path.is_file())
        ours = median_cost([*PROGRAM, "find", "--text", "--json", "-c", config], 3, codes=(1,), stdin=typed)
        peer = median_cost(["rg", "-z", "-a", "-i", "-F", "-c", "--hidden", "--no-ignore", TEXT, state], 3)
        work, ratio = f"`find --text` in {stored / GIGABYTE:.1f} GB", ours.cpu / peer.cpu
        work += "" if with_archives else " with no archive files"
        yield Row(work, str(ours), f"`rg -z -a -i -F`: {peer}", f"{ratio:.1f}x the CPU", ratio <= 3 and ours.mib <= 200)
        if with_archives:
            erase = cost_of([*PROGRAM, "erase", "--text", "--mode", "enforce", "--yes", "-c", config], stdin=typed)
            yield Row("`erase --text` there, without OpenClaw's own steps", str(erase))
        shutil.rmtree(folder / "find")

"""The inputs. Session stores are imported by the real OpenClaw, once, and kept in the tests' cache."""

import hashlib
import json
import os
import random
import shutil
import time
import uuid
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import zstandard

from retentiond.base.periods import DAY
from retentiond.openclaw.sample import opened, stamp
from tests.real.gateway import Gateway
from tests.real.provision import DEFAULT_RELEASE, cache_dir, provision

PACKED = zstandard.compress(b'{"type":"session"}\n')


def mixed(count):
    """Two in five are automation, half are durable and the rest are channels, idle for up to 60 days."""
    rng, kinds = random.Random(count), ["cron:job", "subagent:"] * 2 + ["project-"] * 5 + ["telegram:direct:"]
    return {f"agent:main:{kinds[number % 10]}{number}": rng.uniform(0, 60) for number in range(count)}


def imported(name, ages, home, release=DEFAULT_RELEASE, config=None):
    """A stopped Gateway in `home` whose store has these sessions. The cached import is used for up to a day."""
    kept = cache_dir() / "stores" / release / name
    if not kept.exists() or time.time() - kept.stat().st_mtime > DAY:
        with Gateway(release, start=False) as importer:
            importer.seed_sessions(ages, messages=20)
            shutil.rmtree(kept, ignore_errors=True)
            shutil.copytree(
                importer.state_dir, kept, ignore=shutil.ignore_patterns("*-import-archive", "openclaw.json*")
            )
            os.utime(kept)
    shutil.copytree(kept, home / ".openclaw")
    return Gateway(release, home=home, config=config, start=False)


def serving_pid(gateway):
    """The process that was started may be only a launcher."""
    return json.loads(next(gateway.state_dir.glob("tmp/*/gateway.state.lock")).read_text())["pid"]


def add_archive_files(folder, count, days_old, content=b"x" * 100):
    """Files named as 2026.9 names its archives, with no rows, so that a file-level peer has the same work."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        moment = time.time() - days_old * DAY - number % 3600
        path = folder / f"{uuid.uuid4()}.jsonl.deleted.{stamp(moment)}.{uuid.uuid4().hex}.zst"
        path.write_bytes(content)
        os.utime(path, (moment, moment))


def add_archive_rows(folder, database_path):
    """A row for each archive file."""
    rows = []
    for path in folder.glob("*.zst"):
        blob, at = path.read_bytes(), int(path.stat().st_mtime * 1000)
        rows.append((path.name[:36], path.name[-36:-4], blob, hashlib.sha256(blob).hexdigest(), path.name, at, at))
    with opened(database_path) as database:
        values = "?, ?, 'agent:main:gone', 'deleted', 'zstd', ?, ?, ?, ?, ?, 1, NULL, NULL"
        database.executemany(
            f"INSERT INTO session_transcript_archives VALUES ({values})", sorted(rows, key=lambda row: row[-1])
        )


def documentation():
    """The folder of OpenClaw's own Markdown."""
    return Path(provision().command[-1]).parent / "docs"


@cache
def prose(size, seed=0):
    pages = sorted(documentation().rglob("*.md"))
    random.Random(seed).shuffle(pages)
    text = b""
    while len(text) < size:
        text += pages.pop().read_bytes()
    return text[: text.rindex(b"\n", 0, size) + 1]


def add_memory_files(workspace, count):
    """As in real workspaces: one file in 16 is a recent daily note, and the others are topics and drafts."""
    text = prose(min(count, 1000) * 4000)
    for number in range(count):
        day = datetime.fromtimestamp(time.time() - number % 13 * DAY, UTC).date()
        name = f"{day}-topic{number}.md" if number % 16 == 0 else f"folder{number % 20}/page{number}.md"
        (workspace / "memory" / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / "memory" / name).write_bytes(text[number % 1000 * 4000 :][:4000])
    (workspace / "MEMORY.md").write_bytes(text[:8000])

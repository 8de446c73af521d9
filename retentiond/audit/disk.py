"""Where the disk went, and what is growing fast."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

from retentiond.audit.rules import found
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding
from retentiond.base.folders import walk
from retentiond.base.periods import DAY, HOUR, show_size
from retentiond.layers.world import World
from retentiond.openclaw import disk
from retentiond.openclaw.disk import Seen, Use
from retentiond.openclaw.inventory import reclaimable

_LARGE, _LARGE_WAL, _FAST = 1 << 30, 256 << 20, 512 << 20
_SAMPLES = "disk-samples"
_SAMPLE_EVERY = 4 * HOUR
_VAULT = Use("retentiond's vault", True, "shorter undo periods")
_RECORDS = Use("retentiond's ledger and caches", True, "a shorter ledger.keep")


@dataclass
class Share:
    """The files of one use in one place."""

    use: Use
    place: str
    agent: str | None
    size: int = 0
    files: int = 0
    fresh: int = 0  # Bytes that are known to be under a day old.

    @property
    def name(self) -> str:
        return f"{self.place} ({self.use.name})"


def history_use(world: World) -> dict[str | None, list[Share]]:
    """By agent. It is measured once for each audit."""

    def measure() -> dict[str | None, list[Share]]:
        by_agent: dict[str | None, list[Share]] = {}
        for share in _add_up(disk.history_files(world.install), world.now):
            by_agent.setdefault(share.agent, []).append(share)
        return by_agent

    return world.recall.cache.get("disk-use", (), measure, inputs=world.now)


def of_install(world: World) -> Iterator[Finding]:
    shares = list(chain(*history_use(world).values()))
    samples = _samples(world)
    for share in shares:
        if (growth := _growth(share, samples)) >= _FAST:
            reason = f"grew by {show_size(growth)} within a day, to {show_size(share.size)}"
            yield found("fast-growth", share.name, reason, share.agent, how=share.use.freed_by)
        if not share.use.managed and share.size >= (_LARGE_WAL if share.use == disk.WAL else _LARGE):
            reason = f"takes {show_size(share.size)}, and retentiond does not manage it"
            harmful = share.use in (disk.WAL, disk.REINDEX, disk.LOGS)
            yield found("large", share.name, reason, share.agent, None if harmful else "info", how=share.use.freed_by)
    if world.records.writable and (not samples or world.now - samples[-1][0] >= _SAMPLE_EVERY):
        with suppress(Problem):  # A full disk must not hide the findings that explain it.
            sample = [world.now, {share.name: share.size for share in shares}]
            world.records.database.store(_SAMPLES, [*samples, sample])


def disk_table(world: World) -> list[dict[str, Any]]:
    """Every byte of the install and of our own data, by use, largest first."""
    install, folder, samples = world.install, world.records.folder, _samples(world)
    own = (
        Seen(_VAULT if file.relative.startswith("vault/") else _RECORDS, folder, None, file)
        for file in walk(folder, lambda _: True, lambda _: True, [])
    )
    sizes, files, growth = Counter[Use](), Counter[Use](), Counter[Use]()
    for share in chain(*history_use(world).values()):
        sizes[share.use] += share.size
        files[share.use] += share.files
        growth[share.use] += _growth(share, samples)
    for share in _add_up(chain(disk.remaining_files(install, [folder]), own), world.now):
        sizes[share.use] += share.size
        files[share.use] += share.files
    for path in filter(os.path.exists, {agent.index_database for agent in install.agents}):
        with suppress(Problem, OSError):  # The audit says why it is unreadable.
            for use, size in zip((disk.EMBEDDINGS, disk.FREE_PAGES), reclaimable(path), strict=True):
                # Some of it may still be in the write-ahead log.
                part = min(size, sizes[disk.DATABASES])
                sizes[use] += part
                sizes[disk.DATABASES] -= part
    return [
        {
            "use": use.name,
            "bytes": size,
            "files": files[use],
            "grew": growth[use],
            "managed": use.managed,
            "freed_by": use.freed_by,
        }
        for use, size in sizes.most_common()
        if size
    ]


def _add_up(files: Iterable[Seen], now: float) -> list[Share]:
    shares: dict[tuple[str, str], Share] = {}
    for use, place, agent, file in files:
        share = shares.get((use.name, place)) or shares.setdefault((use.name, place), Share(use, place, agent))
        share.size += file.size
        share.files += 1
        if use.written_once and file.mtime > now - DAY:
            share.fresh += file.size
    return list(shares.values())


def _samples(world: World) -> list[Any]:
    """The sizes that the daemon noted during the last day, oldest first."""
    return [sample for sample in world.records.database.value(_SAMPLES) or () if 0 <= world.now - sample[0] <= DAY]


def _growth(share: Share, samples: list[Any]) -> int:
    least: int = min((sizes.get(share.name, 0) for _, sizes in samples), default=share.size)
    return max(share.size - least, share.fresh)

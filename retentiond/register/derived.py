"""What is made from the history, and what is to happen later."""

import os
from collections.abc import Iterable, Iterator

from retentiond.base.folders import FileRef, walk
from retentiond.base.periods import show_time
from retentiond.layers.world import World
from retentiond.openclaw import disk, inventory, read_cache
from retentiond.openclaw.install import Agent
from retentiond.register.rows import Row, kept

LAYER = "derived"


def of_agent(agent: Agent) -> Iterator[Row]:
    yield from _in_database(agent.index_database, agent.id)
    for intent in inventory.read_intents(agent.index_database, agent.id):
        reason = (
            f"a standing intent ({intent.state}), which OpenClaw ends on {(show_time(intent.ends) or 'no date')[:10]}"
        )
        yield _standing("intents", intent, reason)


def of_install(world: World) -> Iterator[Row]:
    install = world.install
    groups: dict[tuple[str, str], list[FileRef]] = {}
    for seen in disk.logs_and_media(install):
        groups.setdefault((seen.place, seen.use.name), []).append(seen.file)
    for (place, name), files in groups.items():
        yield from _group(place, name, "OpenClaw's own files, which no rule ages", files, unreached=True)
    folder = world.records.baselines.folder
    reason = "the last version seen of each curated file, replaced as that changes"
    yield from _group(folder, "retentiond's baselines", reason, walk(folder, lambda _: False, lambda _: True, []))
    yield from _in_database(install.state_database, "")
    yield from (
        _standing("jobs", job, f"a job ({job.state}), never removed by age") for job in inventory.read_jobs(install)
    )


def of_read_cache(world: World, archives: Iterable[Row]) -> Iterator[Row]:
    """The copies of archives that are still there. The others are debris."""
    copies = read_cache.cached_copies(world.install.state_dir, [])
    spellings = {agent.sessions_dir: read_cache.spellings(agent.sessions_dir) for agent in world.install.agents}
    for archive in archives if copies else ():
        source = archive.verdict
        folder, name = os.path.split(source.item)
        for digest in read_cache.hashes_of(spellings.get(folder, ()), name) if source.file else ():
            for file in copies.get(digest, ()):
                reason = "a plain-text copy, which goes when its archive leaves"
                verdict = kept(LAYER, source.agent, file.path, reason, file.size, file.mtime, *source.subject.names)
                verdict.due = source.due
                yield Row("derived", verdict, max(source.due, world.now), part="read cache")


def _in_database(path: str, agent: str) -> Iterator[Row]:
    for name, fate, amount in inventory.read_derived(path):
        yield Row("derived", kept(LAYER, agent, path, fate, amount.size, amount.since), part=name, count=amount.rows)


def _standing(layer: str, one: inventory.Standing, reason: str) -> Row:
    return Row("prospective", kept(layer, one.agent, one.id, reason, one.amount.size, one.amount.since))


def _group(place: str, part: str, reason: str, found: Iterable[FileRef], *, unreached: bool = False) -> Iterator[Row]:
    if files := list(found):
        verdict = kept(LAYER, "", place, reason, sum(file.size for file in files), min(file.mtime for file in files))
        yield Row("derived", verdict, unreached=unreached, part=part, count=len(files))

"""Temporary files that OpenClaw left behind, and read-cache copies of archives that are gone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from retentiond.base.findings import unreadable_findings
from retentiond.base.folders import FileRef, find_file
from retentiond.config.holds import Subject
from retentiond.config.policy import Debris
from retentiond.layers.aging import Period
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.openclaw import archives, read_cache
from retentiond.openclaw.database import StoreUnreadable
from retentiond.openclaw.install import Agent
from retentiond.openclaw.names import is_store_draft, parse_artifact, session_id_of

NAME = "debris"


class Leftover(NamedTuple):
    item: str
    subject: Subject
    file: FileRef
    protection: str | None = None


def judge(agent: Agent, world: World) -> Judgement:
    if agent != world.sharers(agent)[0]:
        return Judgement()
    unreadable: list[tuple[str, OSError]] = []
    verdicts = decide(agent, survey(agent, world, unreadable), world.settings.policy_for(agent.id).debris, world.now)
    return Judgement(verdicts, unreadable_findings(agent.id, unreadable))


def survey(agent: Agent, world: World, unreadable: list[tuple[str, OSError]]) -> list[Leftover]:
    return [*_store_drafts(agent, world), *_stranded_copies(agent, world, unreadable)]


def decide(agent: Agent, leftovers: list[Leftover], policy: Debris, now: float) -> list[Verdict]:
    period, verdicts = Period("debris.keep", policy.keep), []
    for item, subject, file, protection in leftovers:
        verdict = period.judge(
            Verdict(NAME, agent.id, item, "keep", "", subject, file.size, file=file), file.mtime, now
        )
        verdicts.append(verdict.keep(protection) if protection else verdict)
    return verdicts


def _store_drafts(agent: Agent, world: World) -> list[Leftover]:
    names = [name for name in world.listing(agent) if is_store_draft(name, agent.session_file)]
    if not names:
        return []
    # A draft may be the last good copy of the store.
    doubt = world.store(agent).doubt
    items = {name: f"{agent.sessions_dir}/{name}" for name in names}
    return [
        Leftover(item, Subject((agent.id,), (item, name)), file, doubt)
        for name, item in items.items()
        if (file := find_file(agent.sessions_root, name))
    ]


def _stranded_copies(agent: Agent, world: World, unreadable: list[tuple[str, OSError]]) -> list[Leftover]:
    state_dir = world.install.state_dir

    def look() -> tuple[dict[str, list[FileRef]], frozenset[str], list[tuple[str, OSError]]]:
        obstacles: list[tuple[str, OSError]] = []
        found = read_cache.cached_copies(state_dir, obstacles)
        return found, frozenset(found), obstacles

    # A copy is never changed, so the listing stands for as long as its folder does.
    copies, digests, obstacles = world.recall.cache.get("cached copies", read_cache.cache_dirs(state_dir), look)
    unreadable += obstacles
    stranded: list[Leftover] = []
    for digest, name in _archive_names(agent, world, digests).items():
        if os.path.isdir(agent.sessions_dir) and not os.path.lexists(f"{agent.sessions_dir}/{name}"):
            artifact = parse_artifact(name)
            subject = Subject((agent.id,), (name, session_id_of(artifact.stem if artifact else name)), key_unknown=True)
            stranded += (Leftover(file.path, subject, file) for file in copies[digest])
    return stranded


def _archive_names(agent: Agent, world: World, digests: frozenset[str]) -> dict[str, str]:
    """Which of this agent's archives each cached copy is of. A copy's name only has a hash of the archive's path.

    Once an archive is gone, little else may recall its name, so a match is noted while it can still be made.
    """

    def match() -> dict[str, str]:
        noted: dict[str, str] = world.records.database.value(f"read-cache:{agent.id}") or {}
        names = chain(noted.values(), _known_names(agent) if digests - noted.keys() else ())
        folders = read_cache.spellings(agent.sessions_dir)
        found = {digest: name for name in names for digest in read_cache.hashes_of(folders, name) if digest in digests}
        if found != noted and world.records.writable:
            world.records.database.store(f"read-cache:{agent.id}", found)
        return found

    return world.recall.cache.get(("read-cache", agent.id), (), match, inputs=(digests, agent.sessions_dir))


def _known_names(agent: Agent) -> Iterator[str]:
    with suppress(FileNotFoundError), os.scandir(agent.sessions_dir) as entries:
        yield from (entry.name for entry in entries if entry.name.endswith(".zst"))
    with suppress(StoreUnreadable):
        yield from archives.indexed_archives(agent.index_database)
        yield from archives.row_names(agent.database)

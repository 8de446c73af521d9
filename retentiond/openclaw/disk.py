"""What the files of an install are for, and how their space is freed."""

import os
from collections.abc import Collection, Iterator
from typing import NamedTuple

from retentiond.base.folders import FileRef, is_within, walk
from retentiond.openclaw.install import Agent, Install
from retentiond.openclaw.names import is_original, is_store_draft, parse_artifact
from retentiond.openclaw.read_cache import temp_dirs


class Use(NamedTuple):
    name: str
    managed: bool  # By retentiond.
    freed_by: str
    written_once: bool = False  # So that a file's age tells when its bytes were added.


_COMPACT = "`openclaw doctor --session-sqlite compact --session-sqlite-all-agents`, with the Gateway stopped"
ARCHIVES = Use("transcript archives", True, "a shorter archives.keep", written_once=True)
SIDECARS = Use("transcript copies and sidecars", True, "archives.keep, once no session refers to them")
DRAFTS = Use("temporary session files", True, "a shorter debris.keep", written_once=True)
TRANSCRIPTS = Use("session files", True, "a session rule that deletes, or `openclaw sessions cleanup`")
DATABASES = Use("agent databases", True, "a session rule that deletes, or `openclaw sessions cleanup`")
FREE_PAGES = Use("free pages in agent databases", False, _COMPACT)
EMBEDDINGS = Use("embedding cache", False, f"`openclaw memory reset`, then {_COMPACT}")
STATE = Use("state database", False, "`openclaw doctor --state-sqlite compact`, with the Gateway stopped")
WAL = Use("write-ahead logs", False, "`openclaw gateway restart`; never delete one")
REINDEX = Use("leftovers of reindexing", False, "deleting them, with the Gateway stopped", written_once=True)
COLD = Use("cold transcripts", False, "nothing safe: each is the only copy of its transcript")
ORIGINALS = Use("migration originals", False, "`openclaw update cleanup`, with the Gateway stopped")
LOGS = Use("logs", False, "deleting old ones, a lower logging.maxFileBytes, or turning cache tracing off")
MEDIA = Use("media", False, "attachments.ttlHours in OpenClaw's config", written_once=True)
READ_CACHE = Use("archive read cache", True, "each copy goes with its archive", written_once=True)
WORKSPACES = Use("workspaces", True, "notes.keep and [[files]] rules")
OTHER = Use("other files", False, "by hand")

_BY_FOLDER = {"state": STATE, "memory": OTHER, "cron": OTHER, "logs": LOGS, "media": MEDIA}


class Seen(NamedTuple):
    use: Use
    place: str
    agent: str | None
    file: FileRef


def history_files(install: Install) -> Iterator[Seen]:
    """The files that grow with use."""
    for folder, agent in _agent_folders(install).items():
        # A custom store may lie in a folder full of other things.
        ours = is_within(folder, f"{install.state_dir}/agents")
        for file in _below(folder, deep=ours):
            yield Seen(_by_name(file, agent, folder == agent.sessions_dir), folder, agent.id, file)
    for name, use in _BY_FOLDER.items():
        folder = f"{install.state_dir}/{name}"
        if not _is_workspace(install, folder) and use not in (LOGS, MEDIA):
            yield from (Seen(_database_side(file.name) or use, folder, None, file) for file in _below(folder))
    yield from logs_and_media(install)
    for folder in temp_dirs(install.state_dir):
        cache = f"{folder}/session-archive-read-cache"
        yield from (Seen(READ_CACHE, cache, None, file) for file in _below(cache))


def logs_and_media(install: Install) -> Iterator[Seen]:
    for name in ("logs", "media"):
        folder = f"{install.state_dir}/{name}"
        yield from (Seen(_BY_FOLDER[name], folder, None, file) for file in _below(folder))
    named = install.config.text("logging.file")
    folder, name = os.path.split(install.user_path(named))
    for place in [folder] if named else temp_dirs(install.state_dir):
        prefix = os.path.splitext(name)[0] if named else "openclaw"
        if not is_within(place, f"{install.state_dir}/logs"):
            logs = (file for file in _below(place, deep=False) if file.name.startswith(prefix))
            yield from (Seen(LOGS, place, None, file) for file in logs if file.name.endswith((".log", name or ".log")))


def remaining_files(install: Install, skip: Collection[str]) -> Iterator[Seen]:
    """The workspaces, and whatever else the state directory holds. These can be large trees."""
    counted = (*_agent_folders(install), *(f"{install.state_dir}/{name}" for name in _BY_FOLDER), *skip)
    roots = {root: space for space in install.workspaces for root in (space.root, space.memory_root)}
    apart = {*map(os.path.realpath, counted), *roots}
    for root, space in roots.items():
        yield from (Seen(WORKSPACES, space.path, space.owner, file) for file in _below(root, apart))
    if os.path.realpath(install.state_dir) not in roots:
        for file in _below(install.state_dir, apart):
            yield Seen(ORIGINALS if is_original(file.name) else OTHER, install.state_dir, None, file)


def originals_dir(agent: Agent) -> str:
    return f"{os.path.dirname(agent.sessions_dir)}/session-sqlite-import-archive"


def _agent_folders(install: Install) -> dict[str, Agent]:
    folders: dict[str, Agent] = {}
    for agent in install.agents:
        places = (agent.sessions_dir, *map(os.path.dirname, (agent.database, agent.index_database)))
        for folder in (*places, originals_dir(agent)):
            folders.setdefault(folder, agent)
    return folders


def _is_workspace(install: Install, folder: str) -> bool:
    return any(space.memory_root == os.path.realpath(folder) for space in install.workspaces)


def _below(folder: str, apart: Collection[str] = (), *, deep: bool = True) -> Iterator[FileRef]:
    root = os.path.realpath(folder)
    return walk(root, lambda inner: deep and f"{root}/{inner}" not in apart, lambda _: True, [])


def _database_side(name: str) -> Use | None:
    if ".memory-reindex-" in name or ".sqlite.tmp-" in name:
        return REINDEX
    return WAL if name.endswith(("-wal", "-shm")) else None


def _by_name(file: FileRef, agent: Agent, in_sessions: bool) -> Use:
    name = file.name
    if is_original(name):
        return ORIGINALS
    if ".jsonl.deleted." in name or ".jsonl.reset." in name:
        return ARCHIVES
    if ".sqlite" in name:
        return _database_side(name) or DATABASES
    if not in_sessions:
        return OTHER
    if file.relative.startswith("cold/"):
        return COLD
    if artifact := parse_artifact(name):
        return SIDECARS if artifact.kind == "trajectory" else ARCHIVES
    return DRAFTS if is_store_draft(name, agent.session_file) else TRANSCRIPTS

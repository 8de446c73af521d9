"""Session entries, from either era's store."""

import json
import os
import re
import sqlite3
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from retentiond.base.errors import describe
from retentiond.base.periods import MINUTE
from retentiond.base.stamps import StampCache
from retentiond.openclaw.config_file import dig
from retentiond.openclaw.database import COMMIT_TAKES, StoreUnreadable, columns, connect, files_of
from retentiond.openclaw.install import Agent

MAX_STORE_FILE_BYTES = 512 << 20
_LONG_RUN = 30 * MINUTE
SessionKind = Literal["automation", "channel", "durable"]

_AUTOMATION = re.compile(
    r"(?:subagent|acp|acp-bridge|cron|hook|node):|(?:.*:)?heartbeat(?::|$)|explicit:model-run-[0-9a-f-]{36}$"
)
_LOOKS_AUTOMATED = re.compile(r"acp:binding:|(?:[^:]+:){0,2}(?:direct|dm|group|channel):heartbeat$")
_CHANNEL = re.compile(
    r"(?:[^:]+:){0,2}(?:direct|dm|group|channel):.|.*:(?:thread|topic):.|(?:openai|openresponses)-user:."
)
_LIVE_ROWS = (
    "SELECT session_key, current_session_id, CAST(entry_json AS BLOB) FROM session_nodes WHERE entry_valid != -1"
)
_SHARED = ("group", "channel", "thread")
_REFERRING = frozenset(("sessionFile", "previousSessionId", "usageFamilySessionIds", "compactionCheckpoints"))
_OTHER_ACTIVITY = ("lastInteractionAt", "lastActivityAt", "sessionStartedAt")


class Session(NamedTuple):
    key: str
    id: str
    kind: SessionKind = "durable"
    updated_at: int | None = None  # In milliseconds, exactly as stored: the Gateway compares it.
    active: float | None = None
    archived: float | None = None
    # What in the entry itself rules out removal by age.
    protection: str | None = None
    earlier_ids: tuple[str, ...] = ()
    # Names of the transcript and checkpoint files that the entry refers to.
    files: tuple[str, ...] = ()
    context_fill: float | None = None
    compactions: int = 0

    def seems_running(self, now: float) -> bool:
        """A crash can leave an entry marked as running for good, so the mark counts only for so long."""
        return self.protection == RUNNING and abs(now - (self.active or 0)) < _LONG_RUN


TORN = "its entry is unreadable"
RUNNING = "running"


@dataclass(frozen=True)
class Store:
    """An agent's sessions at one moment."""

    era: Literal["sqlite", "jsonl", "missing"]
    sessions: dict[str, Session] = field(default_factory=dict)
    windows: dict[str, str] = field(default_factory=dict)  # Session id to key, for each transcript in the database.
    cold_keys: frozenset[str] = frozenset()
    board_keys: frozenset[str] = frozenset()
    # Entries that are not this agent's to act on, but whose files may lie in its folder.
    others: tuple[Session, ...] = ()

    @cached_property
    def doubt(self) -> str | None:
        """Why the store cannot show that a file is unreferenced."""
        if self.era == "missing":
            return "the session store is missing"
        if any(session.protection == TORN for session in self._all):
            return "a session entry is unreadable"
        return None if self._all or self.windows else "the session store is empty"

    @cached_property
    def referenced(self) -> frozenset[str]:
        """The ids and file names that an entry or window refers to."""
        return frozenset((*self.windows, *(name for session in self._all for name in (session.id, *session.files))))

    @cached_property
    def key_by_id(self) -> dict[str, str]:
        return {name: entry.key for entry in self._all for name in (*entry.earlier_ids, entry.id)} | self.windows

    @cached_property
    def ids_by_key(self) -> dict[str, list[str]]:
        ids: dict[str, list[str]] = {}
        for session_id, key in self.key_by_id.items():
            ids.setdefault(key, []).append(session_id)
        return ids

    @cached_property
    def _all(self) -> tuple[Session, ...]:
        return (*self.sessions.values(), *self.others)


class StoreReader:
    """Reads stores, and parses again only what has changed since its last read."""

    def __init__(self) -> None:
        self._cache = StampCache()
        self._parsed: dict[str, dict[tuple[str, int], Session]] = {}

    def read(self, agent: Agent) -> Store:
        paths = (*files_of(agent.database), agent.session_file)
        return self._cache.get(agent.id, paths, lambda: self._read(agent), inputs=paths, margin=COMMIT_TAKES)

    def _read(self, agent: Agent) -> Store:
        from_file = _read_file(agent.session_file)
        if os.path.lexists(agent.database):
            with connect(agent.database) as database:
                database.execute("BEGIN")
                if columns(database, "session_nodes"):
                    return self._read_database(agent, database, from_file or [])
        if from_file is None:
            return Store("missing")
        own, others = _split(from_file, agent.id)
        return Store("jsonl", own, others=others)

    def _read_database(self, agent: Agent, database: sqlite3.Connection, unimported: list[Session]) -> Store:
        known, parsed = self._parsed.get(agent.id, {}), {}
        for key, session_id, text in database.execute(_LIVE_ROWS):
            version = (key, hash((session_id, text)))
            parsed[version] = known.get(version) or _parse_row(key, session_id, text)
        self._parsed[agent.id] = parsed
        windows = dict(database.execute("SELECT session_id, session_key FROM session_windows"))
        cold = frozenset(
            windows.get(name, "") for name in _values(database, "session_transcript_cold_archives", "session_id")
        )
        boards = frozenset(_values(database, "board_widgets", "session_key"))
        own, others = _split(list(parsed.values()), agent.id)
        return Store("sqlite", own, windows, cold, boards, (*others, *unimported))


def _values(database: sqlite3.Connection, table: str, column: str) -> list[str]:
    """Empty in a release that lacks the table."""
    return (
        [value for (value,) in database.execute(f"SELECT DISTINCT {column} FROM {table}")]
        if columns(database, table)
        else []
    )


def split_key(key: str) -> tuple[str | None, str]:
    """The agent that a key names, if any, and the rest of it, in lower case."""
    parts = key.lower().split(":", 2)
    return (parts[1], parts[2]) if len(parts) == 3 and parts[0] == "agent" else (None, key.lower())


def is_main(key: str, main_key: str) -> bool:
    return split_key(key)[1] in ("main", main_key, "global")


def _split(sessions: list[Session], agent: str) -> tuple[dict[str, Session], tuple[Session, ...]]:
    """A custom store can be shared by several agents."""
    prefix = f"agent:{agent}:"
    own = {entry.key: entry for entry in sessions if entry.key.startswith(prefix) or entry.key[:6] != "agent:"}
    return own, tuple(entry for entry in sessions if entry.key not in own)


def _read_file(path: str) -> list[Session] | None:
    remedy = "restore it from a backup, or run `openclaw doctor`"
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_STORE_FILE_BYTES:
                raise StoreUnreadable(f"{path} is larger than {MAX_STORE_FILE_BYTES >> 20} MiB")
            entries = json.loads(stream.read() or b"")
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreUnreadable(f"cannot read {path}: {describe(error)}", "run as the Gateway's user") from None
    except (ValueError, RecursionError):
        raise StoreUnreadable(f"{path} is not valid JSON", remedy) from None
    if not isinstance(entries, dict):
        raise StoreUnreadable(f"{path} does not hold an object", remedy)
    return [_parse_entry(key, entry, in_file=True) for key, entry in entries.items()]


def _parse_row(key: str, session_id: str, text: bytes) -> Session:
    try:
        entry = json.loads(text)
    except (ValueError, TypeError, RecursionError):
        entry = None
    session = _parse_entry(key, entry, in_file=False)
    return session if session.id == session_id else Session(key, session_id, protection=TORN)


def _parse_entry(key: str, entry: Any, *, in_file: bool) -> Session:
    # A cron run leaves such an entry, which is whole and refers to nothing.
    if (
        in_file
        and isinstance(entry, dict)
        and "updatedAt" in entry
        and "sessionId" not in entry
        and _REFERRING.isdisjoint(entry)
    ):
        return Session(key, "", protection="it has no transcript")
    if not isinstance(entry, dict) or not isinstance(session_id := entry.get("sessionId"), str):
        return Session(key, "", protection=TORN)
    updated_at = entry.get("updatedAt")
    times: list[Any] = [updated_at, *filter(None, map(entry.get, _OTHER_ACTIVITY))]
    dated = all(map(_is_amount, times))
    archived_at = entry.get("archivedAt")
    if archived_at is not None and not _is_amount(archived_at):
        return Session(key, session_id, protection=TORN)
    earlier, files = ((), ()) if _REFERRING.isdisjoint(entry) else _references(entry)
    used, window, compactions = entry.get("totalTokens"), entry.get("contextTokens"), entry.get("compactionCount")
    measured = (
        used is not None and _is_amount(used) and _is_amount(window) and entry.get("totalTokensFresh") is not False
    )
    return Session(
        key,
        session_id,
        _kind(key, entry),
        updated_at if dated else None,
        max(times) / 1000 if dated else None,
        archived_at / 1000 if archived_at else None,
        "a placeholder of the Gateway's" if key == "unknown" else _protection(entry, in_file=in_file),
        earlier,
        files,
        entry["totalTokens"] / entry["contextTokens"] if measured else None,
        compactions if isinstance(compactions, int) else 0,
    )


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 1e16


def _kind(key: str, entry: dict[str, Any]) -> SessionKind:
    rest = split_key(key)[1]
    # OpenClaw takes these for automation, but people talk in them.
    if _LOOKS_AUTOMATED.match(rest):
        return "channel"
    if _AUTOMATION.match(rest):
        return "automation"
    if _CHANNEL.match(rest) or entry.get("chatType") in _SHARED:
        return "channel"
    for route in (entry.get("delivery"), entry):
        if isinstance(route, dict) and (
            route.get("kind") == "external" or dig(route.get("origin"), "chatType") in _SHARED
        ):
            return "channel"
    return "durable"


def _protection(entry: dict[str, Any], *, in_file: bool) -> str | None:
    if entry.get("status") == "running":
        return RUNNING
    if entry.get("pinnedAt") is not None:
        return "pinned"
    if entry.get("modelSelectionLocked"):
        return "model-locked"
    # Up to 2026.7 an entry names no worktree, only the folder that it works in.
    if entry.get("worktree") or (in_file and entry.get("spawnedCwd")):
        return "it has a worktree"
    return None


def _references(entry: dict[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    family, checkpoints = entry.get("usageFamilySessionIds"), entry.get("compactionCheckpoints")
    earlier = [*family] if isinstance(family, list) else []
    files = [entry.get("sessionFile"), entry.get("previousSessionId")]
    for checkpoint in checkpoints if isinstance(checkpoints, list) else ():
        for side in (checkpoint, dig(checkpoint, "preCompaction"), dig(checkpoint, "postCompaction")):
            earlier.append(dig(side, "sessionId"))
            files += (dig(side, "sessionFile"), dig(side, "sessionId"))
    # Stored paths are absolute and may name another home, so only the file's name counts.
    names = tuple(name.rpartition("/")[2] for name in files if isinstance(name, str))
    return tuple(name for name in earlier if isinstance(name, str)), names

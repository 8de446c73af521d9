"""Sizes, counts and ids of what OpenClaw's databases hold. No text is ever returned."""

import json
import os
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from retentiond.openclaw import archives
from retentiond.openclaw.config_file import dig, read_text, text_at
from retentiond.openclaw.database import columns, connect, used_bytes
from retentiond.openclaw.install import Install
from retentiond.openclaw.jobs import job_file


class Amount(NamedTuple):
    size: int = 0
    rows: int = 0
    since: float | None = None

    def plus(self, other: "Amount") -> "Amount":
        oldest = min(filter(None, (self.since, other.since)), default=None)
        return Amount(self.size + other.size, self.rows + other.rows, oldest)


class Transcripts(NamedTuple):
    """Each by session id. No byte is in two of them."""

    current: dict[str, Amount]
    before_reset: dict[str, Amount]
    cold: dict[str, Amount]
    cold_files: dict[str, str]  # The session id of each name in the folder of cold files.


class Standing(NamedTuple):
    """A standing intent or a job."""

    id: str
    agent: str
    state: str
    amount: Amount
    ends: float | None = None


class Derived(NamedTuple):
    name: str
    fate: str
    amount: Amount


def _bytes(*names: str) -> str:
    return " + ".join(f"coalesce(length(CAST({name} AS BLOB)), 0)" for name in names)


_INDEX = ("memory index", "follows its sources when the Gateway next indexes")
_EMBEDDINGS = ("embedding cache", "hashes and vectors without text; `openclaw memory reset` clears it")
_SEARCH = ("transcript search index", "goes with its sessions")
_RECALL = ("recall snippets and search queries", "OpenClaw's own state, which no rule ages")
_TASKS = ("task prompts", "OpenClaw removes each some days after its run")
_DERIVED = {
    _INDEX: ("memory_index_chunks", _bytes("text", "embedding"), "updated_at", "1"),
    _EMBEDDINGS: ("memory_embedding_cache", _bytes("embedding"), "updated_at", "1"),
    _SEARCH: ("session_transcript_fts_content", _bytes("c0"), "NULL", "1"),
    _RECALL: ("plugin_state_entries", _bytes("value_json"), "created_at", "plugin_id = 'memory-core'"),
    _TASKS: ("task_runs", _bytes("task"), "created_at", "1"),
}


def read_transcripts(path: str) -> Transcripts:
    found = Transcripts({}, {}, {}, {})
    with connect(path) as database:
        resets: dict[str, int] = {}
        if columns(database, "transcript_event_identities"):
            query = "SELECT session_id, max(seq) FROM transcript_event_identities WHERE event_type = 'reset' GROUP BY 1"
            resets = dict(database.execute(query))
        ids = [name for (name,) in database.execute("SELECT session_id FROM session_windows")]
        for table in ("transcript_events", "trajectory_runtime_events"):
            if present := columns(database, table):
                size = _bytes(*(name for name in ("event_json", "event_zstd") if name in present))
                # One short read for each session, because a long one keeps the Gateway from emptying its log.
                query = (
                    f"SELECT {_totals(size, 'created_at')} FROM {table} WHERE session_id = ? AND seq BETWEEN ? AND ?"
                )
                for name in ids:
                    cut = resets.get(name, 0) if table == "transcript_events" else 0
                    since_reset = _amount(*database.execute(query, (name, cut, 1 << 62)).fetchone())
                    found.current[name] = found.current.get(name, Amount()).plus(since_reset)
                    if cut:
                        found.before_reset[name] = _amount(*database.execute(query, (name, 0, cut - 1)).fetchone())
        if columns(database, "session_transcript_cold_archives"):
            fields = "session_id, archive_name, archive_bytes, event_count, archived_at"
            for name, file, *totals in database.execute(f"SELECT {fields} FROM session_transcript_cold_archives"):
                found.cold[name], found.cold_files[file] = _amount(*totals), name
    return found


def read_derived(path: str) -> list[Derived]:
    """From an agent's database or the state database, whichever tables it has."""
    if not os.path.exists(path):
        return []
    with connect(path) as database:
        found = [Derived(*kind, _table_amount(database, *parts)) for kind, parts in _DERIVED.items()]
    return [one for one in found if one.amount.rows]


def reclaimable(path: str) -> tuple[int, int]:
    """The bytes of a database's embedding cache, and of its free pages."""
    with connect(path) as database:
        free = max(os.path.getsize(path) - used_bytes(database), 0)
        return _table_amount(database, *_DERIVED[_EMBEDDINGS]).size, free


def read_intents(path: str, agent: str) -> list[Standing]:
    if not os.path.exists(path):
        return []
    with connect(path) as database:
        if not columns(database, "standing_intents"):
            return []
        size = _bytes("description", "trigger_keywords", "trigger_embedding")
        rows = database.execute(f"SELECT id, status, {size}, created_at, expires_at FROM standing_intents")
        return [Standing(name, agent, state, _amount(size, 1, at), end / 1000) for name, state, size, at, end in rows]


def read_jobs(install: Install) -> list[Standing]:
    jobs = {}
    if os.path.exists(path := job_file(install)):
        jobs = {text_at(job, "id"): (dig(job, "enabled"), job) for job in json.loads(read_text(path))["jobs"]}
    if os.path.exists(install.state_database):
        with connect(install.state_database) as database:
            if columns(database, "cron_jobs"):
                rows = database.execute("SELECT job_id, enabled, job_json FROM cron_jobs")
                jobs |= {name: (bool(enabled), json.loads(text)) for name, enabled, text in rows}
    return [
        Standing(
            name,
            text_at(job, "agentId") or install.default_agent,
            "disabled" if enabled is False else "enabled",
            _amount(len(json.dumps(job)), 1, dig(job, "createdAtMs")),
        )
        for name, (enabled, job) in jobs.items()
    ]


def archived_sessions(path: str) -> Iterator[tuple[str, str, str]]:
    """The name, session id and key in each archive's row, a page at a time."""
    query = f"SELECT rowid, archive_name, session_id, session_key FROM {archives.TABLE} WHERE rowid > ? ORDER BY 1"
    with connect(path) as database:
        last = 0
        while columns(database, archives.TABLE) and (
            page := database.execute(f"{query} LIMIT 2000", (last,)).fetchall()
        ):
            last = page[-1][0]
            yield from (row[1:] for row in page)


def has_table(path: str, table: str) -> bool:
    if not os.path.lexists(path):
        return False
    with connect(path) as database:
        return bool(columns(database, table))


def _totals(size: str, time: str) -> str:
    return f"coalesce(sum({size}), 0), count(*), min({time})"


def _table_amount(database: sqlite3.Connection, table: str, size: str, time: str, condition: str) -> Amount:
    if not columns(database, table):
        return Amount()
    return _amount(*database.execute(f"SELECT {_totals(size, time)} FROM {table} WHERE {condition}").fetchone())


def _amount(size: int, rows: int, milliseconds: object) -> Amount:
    return Amount(size, rows, milliseconds / 1000 if isinstance(milliseconds, int | float) and milliseconds else None)

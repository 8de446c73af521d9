"""A small install in OpenClaw's 2026.9 layout, for the demo. It has only the tables that retentiond reads."""

import hashlib
import json
import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import zstandard

_AGENT_TABLES = """
CREATE TABLE session_nodes (
    session_key TEXT PRIMARY KEY, current_session_id TEXT, entry_json TEXT, entry_valid INTEGER, updated_at INTEGER);
CREATE TABLE session_windows (session_id TEXT PRIMARY KEY, session_key TEXT);
CREATE TABLE session_transcript_archives (
    session_id TEXT, generation TEXT, session_key TEXT, reason TEXT, encoding TEXT, archive_blob BLOB,
    archive_sha256 TEXT, archive_name TEXT UNIQUE, created_at INTEGER, published_at INTEGER, publish_attempts INTEGER,
    last_publish_attempt_at INTEGER, last_publish_error TEXT, PRIMARY KEY (session_id, generation));
CREATE INDEX archives_by_age ON session_transcript_archives (created_at);
"""
_STATE_TABLES = """
CREATE TABLE cron_jobs (job_id TEXT PRIMARY KEY, enabled INTEGER, job_json TEXT);
CREATE TABLE plugin_state_entries (
    plugin_id TEXT, namespace TEXT, entry_key TEXT, value_json TEXT, created_at INTEGER, expires_at INTEGER,
    PRIMARY KEY (plugin_id, namespace, entry_key));
"""


class SampleInstall:
    def __init__(self, state_dir: Path, agents: tuple[str, ...], port: int, zone: str = "UTC") -> None:
        self.state_dir = state_dir
        self.state_database = state_dir / "state/openclaw.sqlite"
        _create(self.state_database, _STATE_TABLES)
        for agent in agents:
            _create(self.database(agent), _AGENT_TABLES)
            self.sessions_dir(agent).mkdir()
            (self.workspace(agent) / "memory").mkdir(parents=True)
        self.config: dict[str, Any] = {
            "gateway": {"port": port, "auth": {"mode": "token", "token": uuid.uuid4().hex}},
            "agents": {
                "defaults": {"userTimezone": zone},
                "entries": {agent: {"workspace": str(self.workspace(agent))} for agent in agents},
            },
        }
        self.save_config()

    def save_config(self) -> None:
        (self.state_dir / "openclaw.json").write_text(json.dumps(self.config, indent=2))

    def workspace(self, agent: str = "main") -> Path:
        return self.state_dir / ("workspace" if agent == "main" else f"workspace-{agent}")

    def sessions_dir(self, agent: str = "main") -> Path:
        return self.state_dir / f"agents/{agent}/sessions"

    def database(self, agent: str = "main") -> Path:
        return self.state_dir / f"agents/{agent}/agent/openclaw-agent.sqlite"

    def add_session(self, key: str, active: float, **fields: Any) -> str:
        """Returns the session's id. The key names its agent."""
        session_id, updated_at = str(uuid.uuid4()), int(active * 1000)
        entry = json.dumps({"sessionId": session_id, "updatedAt": updated_at} | fields)
        with opened(self.database(key.split(":")[1])) as database:
            database.execute("INSERT INTO session_nodes VALUES (?, ?, ?, 1, ?)", (key, session_id, entry, updated_at))
            database.execute("INSERT INTO session_windows VALUES (?, ?)", (session_id, key))
        return session_id

    def add_archive(self, key: str, deleted: float, text: str, session_id: str | None = None) -> Path:
        """A deleted session's transcript: a published row, and the file that equals its blob."""
        agent, session_id, generation = key.split(":")[1], session_id or str(uuid.uuid4()), uuid.uuid4().hex
        name, at = f"{session_id}.jsonl.deleted.{stamp(deleted)}.{generation}.zst", int(deleted * 1000)
        blob = zstandard.compress(json.dumps({"type": "message", "message": {"content": text}}).encode() + b"\n")
        row = (session_id, generation, key, blob, hashlib.sha256(blob).hexdigest(), name, at, at)
        with opened(self.database(agent)) as database:
            values = "?, ?, ?, 'deleted', 'zstd', ?, ?, ?, ?, ?, 1, NULL, NULL"
            database.execute(f"INSERT INTO session_transcript_archives VALUES ({values})", row)
        return write(self.sessions_dir(agent) / name, blob, deleted)


@contextmanager
def opened(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous = OFF")
        with database:
            yield database


def write(path: Path, content: str | bytes, modified: float) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (modified, modified))
    return path


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H-%M-%S.%f")[:-3] + "Z"


def _create(path: Path, tables: str) -> None:
    path.parent.mkdir(parents=True)
    with opened(path) as database:
        database.executescript(f"PRAGMA journal_mode = WAL; {tables}")

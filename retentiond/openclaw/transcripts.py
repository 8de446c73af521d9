"""Transcripts: which files are one, whose they are, and what they hold."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

from retentiond.base import zstd
from retentiond.openclaw.database import columns, connect
from retentiond.openclaw.install import Agent
from retentiond.openclaw.names import is_original, is_store_draft, parse_artifact, session_id_of
from retentiond.openclaw.tables import COLD

_MAX_EVENT_BYTES = 64 << 20
_HEADER = re.compile(rb'\A\s*\{[^\n]{0,200}?"(?:id|sessionId)":\s*"([^"\\]+)"')
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class SessionFile(NamedTuple):
    kind: Literal["transcript", "archive", "sidecar", "cold", "original", "session-entry", "draft"]
    session_id: str | None = None


def session_file(agent: Agent, relative: str) -> SessionFile | None:
    """What a file is, by its path below the agent's sessions folder or its folder of originals."""
    folder, _, name = relative.rpartition("/")
    if folder:
        return SessionFile("cold") if folder == "cold" and name.endswith(".jsonl.zst") else None
    if is_store_draft(name, agent.session_file):
        return SessionFile("draft")
    if ".jsonl" not in name and os.path.basename(agent.session_file) in name:
        return SessionFile("session-entry")
    if is_original(name):
        ids = _UUID.findall(name)
        return SessionFile("original", ids[-1] if ids else None) if ".jsonl" in name else None
    if artifact := parse_artifact(name):
        kind: Literal["sidecar", "archive"] = "sidecar" if artifact.kind == "trajectory" else "archive"
        return SessionFile("transcript" if artifact.kind == "checkpoint" else kind, session_id_of(artifact.stem))
    return SessionFile("transcript", session_id_of(name.removesuffix(".jsonl"))) if name.endswith(".jsonl") else None


def is_transcript(start: bytes) -> bool:
    return bool(re.match(rb'\s*\{\s*"type":\s*"session"', start))


def id_in_header(start: bytes) -> str | None:
    """The session that a transcript, a cached copy or a cold file is of."""
    found = _HEADER.match(start)
    return found[1].decode(errors="replace") if found else None


def time_in_header(start: bytes) -> float | None:
    with suppress(ValueError):
        if found := re.match(rb'[^\n]*?"timestamp":\s*"([^"]+)"', start):
            return datetime.fromisoformat(found[1].decode()).timestamp()
    return None


def is_session_id(name: str) -> bool:
    return bool(_UUID.fullmatch(name))


def stored_events(path: str, session_id: str) -> Iterator[bytes]:
    with connect(path) as database:
        if present := columns(database, "transcript_events"):
            packed = "event_zstd" if "event_zstd" in present else "NULL"
            query = f"SELECT CAST(event_json AS BLOB), {packed} FROM transcript_events WHERE session_id = ?"
            for plain, compressed in database.execute(query, (session_id,)):
                yield plain or b"".join(zstd.decompress([compressed], _MAX_EVENT_BYTES))


def has_user_message(event: bytes) -> bool:
    return bool(re.search(rb'"role":\s*"(?:user|toolResult)"', event))


def stored_sizes(path: str, session_ids: list[str]) -> dict[str, tuple[int, float]]:
    """The bytes of each transcript in a database, and when it began."""
    sizes = {}
    with connect(path) as database:
        present = columns(database, "transcript_events")
        packed = "event_utf8_bytes" if "event_utf8_bytes" in present else "0"
        size = f"total(coalesce(length(CAST(event_json AS BLOB)), {packed}))"
        queries = [f"SELECT {size}, min(created_at) FROM transcript_events WHERE session_id = ?"] if present else []
        if columns(database, COLD):
            queries.append(f"SELECT raw_bytes, archived_at FROM {COLD} WHERE session_id = ?")
        for session_id in session_ids:
            for query in queries:
                if (row := database.execute(query, (session_id,)).fetchone()) and row[1]:
                    sizes[session_id] = (int(row[0]), row[1] / 1000)
    return sizes

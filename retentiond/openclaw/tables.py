"""What the rows of OpenClaw's tables are to an erasure, and whose they are."""

import os
import re
from typing import Literal, NamedTuple

from retentiond.openclaw import archives
from retentiond.openclaw.database import columns, connect
from retentiond.openclaw.install import Install

COLD = "session_transcript_cold_archives"
CHUNKS = "memory_index_chunks"
TRAJECTORY = "trajectory_runtime_events"
# A running Gateway keeps these in memory, and would write a deleted row back.
RUNS = "subagent_runs"
# Of the plugins' state, only the memory plugin's is made from history. Other rows can be credentials.
MEMORY_STATE = "(plugin_id = 'memory-core' OR namespace = 'memory-host.events')"


class Role(NamedTuple):
    kind: Literal["transcript", "session-entry", "archive", "derived", "run", "job", "row"]
    # SQL for what a row belongs to: a session's id or key, an archive's name or an indexed path.
    owner: str = "NULL"


_ROLES = {
    "transcript_events": Role("transcript", "session_id"),
    COLD: Role("transcript", "session_id"),
    "session_transcript_fts_content": Role("transcript", "c1"),
    "session_nodes": Role("session-entry", "session_key"),
    "session_windows": Role("session-entry", "session_key"),
    archives.TABLE: Role("archive", "archive_name"),
    TRAJECTORY: Role("derived", "session_id"),
    CHUNKS: Role("derived", "path"),
    "memory_index_sources": Role("derived", "path"),
    "memory_index_paths_fts_content": Role("derived", "c0"),
    "memory_index_chunks_fts_content": Role("derived", "c2"),
    "memory_index_chunk_recall_metadata": Role("derived", f"(SELECT path FROM {CHUNKS} WHERE id = chunk_id)"),
    "task_runs": Role("derived", "child_session_key"),
    "plugin_state_entries": Role("derived", f"CASE WHEN {MEMORY_STATE} THEN 'memory-core' END"),
    RUNS: Role("run", "child_session_key"),
    "cron_jobs": Role("job"),
    "standing_intents": Role("job"),
}
OTHER = Role("row")


def role_of(table: str) -> Role:
    return _ROLES.get(table, OTHER)


def kind_of_row(table: str, owner: str | None) -> str:
    return OTHER.kind if table == "plugin_state_entries" and owner is None else role_of(table).kind


def is_made_from_what_it_names(table: str) -> bool:
    """Such a row has no owner, but if it names a session it quotes that session."""
    return table == "plugin_state_entries"


def is_index(table: str) -> bool:
    return table.startswith("memory_index_")


def indexed_session(path: str) -> str | None:
    """The id in an indexed path such as `sessions/main/<id>.jsonl`."""
    found = re.fullmatch(r"sessions/(?:[^/]+/)?([^/]+?)(?:-topic-[^/]*)?(?:\.jsonl[^/]*)?", path)
    return found[1] if found else None


def databases(install: Install) -> dict[str, str]:
    """The real path of each database that erase may write to, with its agent. The state database has none."""
    owners = {path: agent.id for agent in install.agents for path in (agent.database, agent.index_database)}
    paths = owners | {install.state_database: ""}
    return {os.path.realpath(path): owner for path, owner in paths.items() if os.path.isfile(path)}


def is_lock(name: str) -> bool:
    """A database that the Gateway uses as a lock. A connection would get in its way."""
    return name.endswith(("lock.sqlite", ".generation-writer.sqlite"))


def leftover_pattern(session_id: str) -> str:
    """How a session's own rows look in a raw page, as opposed to a row that only names it. It takes a pattern."""
    return rf'{session_id}(?:\.jsonl|[^"]{{0,80}}(?:\{{"type":"(?:message|session)"|\{{"traceSchema"|\x28\xb5\x2f\xfd))'


def has_index(path: str) -> bool:
    return bool(_select(path, CHUNKS, "SELECT '', ''"))


def can_forget(path: str) -> bool:
    """`memory forget` came with the release that moved sessions into the database, and with these tables."""
    return any(
        _select(path, table, "SELECT '', ''") for table in ("memory_entry_origins", "memory_index_chunk_provenance")
    )


def cold_files(database: str) -> dict[str, str]:
    """The session id for the name of each cold file that is still in use."""
    return dict(_select(database, COLD, f"SELECT archive_name, session_id FROM {COLD}"))


def chunk_hashes(database: str, paths: set[str]) -> set[str]:
    """The embedding cache knows a chunk only by its hash."""
    return {digest for path, digest in _select(database, CHUNKS, f"SELECT path, hash FROM {CHUNKS}") if path in paths}


def entry_origins(database: str) -> list[tuple[str, str]]:
    """(session id, entry key) for each memory entry whose source OpenClaw knows."""
    return _select(database, "memory_entry_origins", "SELECT session_id, entry_key FROM memory_entry_origins")


def audited_keys(state_database: str) -> dict[str, str]:
    """The key of each session id that OpenClaw's audit trail ties to exactly one."""
    query = "SELECT session_id, min(session_key) FROM audit_events GROUP BY 1 HAVING count(DISTINCT session_key) = 1"
    return dict(_select(state_database, "audit_events", query))


def _select(path: str, table: str, query: str) -> list[tuple[str, str]]:
    if not os.path.isfile(path):
        return []
    with connect(path) as database:
        return database.execute(query).fetchall() if columns(database, table) else []

"""Sessions that other work depends on. Ending one would stop its subagents, reclaim its worker or unbind a chat."""

import os

from retentiond.openclaw.database import columns, connect

_RUN_KEYS = "child_session_key, requester_session_key, controller_session_key"
_UNFINISHED = " AND ".join(
    f"json_extract(payload_json, '$.{path}cleanupCompletedAt') IS NULL" for path in ("", "parentCompletion.")
)
# (table, a column that tells the release's form, query). The first form that fits a table is used.
_SOURCES = (
    (
        "subagent_runs",
        "cleanup_completed_at",
        f"SELECT {_RUN_KEYS} FROM subagent_runs WHERE cleanup_completed_at IS NULL",
    ),
    ("subagent_runs", "run_id", f"SELECT {_RUN_KEYS} FROM subagent_runs WHERE {_UNFINISHED}"),
    (
        "worker_session_placements",
        "session_key",
        "SELECT session_key FROM worker_session_placements WHERE state NOT IN ('local', 'reclaimed')",
    ),
    (
        "current_conversation_bindings",
        "target_session_key",
        "SELECT target_session_key FROM current_conversation_bindings"
        " WHERE expires_at IS NULL OR expires_at > strftime('%s', 'now') * 1000",
    ),
)


def keys_in_use(state_database: str) -> frozenset[str]:
    """In lower case."""
    if not os.path.lexists(state_database):
        return frozenset()
    with connect(state_database) as database:
        queries = {table: query for table, column, query in reversed(_SOURCES) if column in columns(database, table)}
        return frozenset(
            key.lower() for query in queries.values() for row in database.execute(query) for key in row if key
        )

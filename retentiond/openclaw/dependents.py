"""Sessions that other work depends on. Ending one would stop its work, unbind a chat or lose a file."""

import os
from typing import NamedTuple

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
    (
        "task_runs",
        "owner_key",
        "SELECT owner_key, requester_session_key, child_session_key FROM task_runs"
        " WHERE status IN ('queued', 'running')",
    ),
    (
        "flow_runs",
        "owner_key",
        "SELECT owner_key FROM flow_runs"
        " WHERE ended_at IS NULL AND status NOT IN ('succeeded', 'failed', 'cancelled', 'lost')",
    ),
    (
        "delivery_queue_entries",
        "session_key",
        "SELECT session_key FROM delivery_queue_entries WHERE status = 'pending'",
    ),
)
_SENT_FILES = "managed_outgoing_image_records"


class Dependents(NamedTuple):
    """Session keys, in lower case."""

    in_use: frozenset[str] = frozenset()
    # The Gateway deletes the files that a session has sent once its entry is gone, and no archive holds them.
    with_attachments: frozenset[str] = frozenset()


def read_dependents(state_database: str) -> Dependents:
    if not os.path.lexists(state_database):
        return Dependents()
    with connect(state_database) as database:

        def keys(*queries: str) -> frozenset[str]:
            return frozenset(key.lower() for query in queries for row in database.execute(query) for key in row if key)

        queries = {table: query for table, column, query in reversed(_SOURCES) if column in columns(database, table)}
        sent = [f"SELECT DISTINCT session_key FROM {_SENT_FILES}"] if columns(database, _SENT_FILES) else []
        return Dependents(keys(*queries.values()), keys(*sent))

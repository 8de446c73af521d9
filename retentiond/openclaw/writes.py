"""Every write that retentiond makes to OpenClaw's databases. All other changes go through its RPCs.

Each write first checks the shape of its table, not the release number, so it works for as long as the shape holds.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from retentiond.base.errors import Deferred
from retentiond.base.periods import show_size
from retentiond.openclaw import archives, provenance, tables
from retentiond.openclaw.archives import ArchiveRow
from retentiond.openclaw.database import columns, connect, used_bytes
from retentiond.openclaw.schema import full_text_tables, quoted, row_text

# The Gateway stalls while an outsider holds the write lock, so each transaction stays at a few milliseconds.
_ROWS_AT_ONCE = 64
_BYTES_AT_ONCE = 4 << 20

_SHAPES = {
    archives.TABLE: {
        *("session_id", "generation", "session_key", "reason", "encoding", "archive_blob", "archive_sha256"),
        *("archive_name", "created_at", "published_at", "publish_attempts", "last_publish_attempt_at"),
        "last_publish_error",
    },
    provenance.TABLE: {"plugin_id", "namespace", "entry_key", "value_json", "created_at", "expires_at"},
}


class _Derived(NamedTuple):
    """Rows that OpenClaw makes from history and can do without. Releases add columns, so only some are required."""

    required: tuple[str, ...]
    only: str = "1"
    triggers: tuple[str, ...] = ()  # How the names of the known ones start.
    dependants: tuple[str, ...] = ()


_SOURCES = _Derived(("path", "source", "hash", "mtime"), triggers=("memory_index_sources_", "memory_index_paths_fts_"))
_DERIVED = {
    tables.TRAJECTORY: _Derived(("session_id", "seq", "event_json")),
    "memory_index_chunk_recall_metadata": _Derived(("chunk_id", "triggers")),
    tables.CHUNKS: _Derived(
        ("id", "path", "source", "hash", "text"),
        triggers=("memory_index_chunks_revision_", "memory_index_chunks_fts_"),
        dependants=("memory_index_chunk_recall_metadata", "memory_index_chunk_provenance"),
    ),
    "memory_index_chunks_fts": _Derived(("text", "id", "path")),
    "memory_index_sources": _SOURCES,
    "task_runs": _Derived(
        ("task_id", "task", "ended_at", "delivery_status", "child_session_key"),
        "ended_at IS NOT NULL AND delivery_status IS NOT 'pending'",
        dependants=("task_delivery_state",),
    ),
    tables.RUNS: _Derived(
        ("run_id", "child_session_key", "payload_json"),
        "coalesce(json_extract(payload_json, '$.endedAt'), json_extract(payload_json, '$.execution.endedAt'))",
    ),
    provenance.TABLE: _Derived(tuple(_SHAPES[provenance.TABLE]), tables.MEMORY_STATE),
}
_EMBEDDINGS = _Derived(("hash", "embedding"))
_WINDOWS = _Derived(("session_key", "display_name"), triggers=("session_windows_canonical_pending_",))
_SPARE_BYTES = 64 << 20


class UnknownShape(Deferred):
    pass


def require_shape(database: sqlite3.Connection, table: str, expected: Collection[str] | None = None) -> None:
    """Refuse a table with other columns, or one that a trigger or a foreign key ties to other rows."""
    triggers = "SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?"
    foreign_keys = (
        "SELECT 1 FROM sqlite_schema AS owner, pragma_foreign_key_list(owner.name) AS link"
        " WHERE owner.type = 'table' AND owner.rootpage > 0 AND ?1 IN (owner.name, link.\"table\")"
    )
    if set(columns(database, table)) != set(expected or _SHAPES[table]):
        change = "other columns"
    elif database.execute(triggers, (table,)).fetchone():
        change = "a trigger"
    elif database.execute(foreign_keys, (table,)).fetchone():
        change = "a foreign key"
    else:
        return
    raise _unknown(table, change)


def check_shape(path: str, table: str) -> None:
    with connect(path) as database:
        require_shape(database, table)


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    try:
        yield
        database.execute("COMMIT")
    finally:
        if database.in_transaction:
            database.execute("ROLLBACK")


@contextmanager
def archive_row_deleter(path: str) -> Iterator[Callable[[Sequence[ArchiveRow]], None]]:
    """Proves on entry that rows can be deleted, so that no file goes whose row would have to stay."""
    statement = (
        f"DELETE FROM {archives.TABLE}"
        " WHERE session_id = ? AND generation = ? AND archive_name = ? AND created_at = ? AND published_at IS ?"
    )

    def delete(rows: Sequence[ArchiveRow]) -> None:
        for some in _small_groups(rows):
            with transaction(database):
                database.executemany(statement, (row[1:6] for row in some))

    with connect(path, write=True) as database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA synchronous = NORMAL")  # A row that comes back after a power cut goes again.
        require_shape(database, archives.TABLE)
        with transaction(database):
            database.execute(f"DELETE FROM {archives.TABLE} WHERE 0")
        yield delete


@contextmanager
def carrying_provenance(path: str, key: str, before: str | None, after: str) -> Iterator[None]:
    """Move a file's recorded hash along with the edit made in the block. The trust class is never touched.

    A hash that did not match before the edit stays wrong. With `before` None, any hash is moved.
    """
    statement = (
        f"UPDATE {provenance.TABLE} SET value_json = json_set(value_json, '$.fileHash', ?) WHERE {provenance.ROW}"
        " AND json_extract(value_json, '$.fileHash') = coalesce(?, json_extract(value_json, '$.fileHash'))"
    )
    with connect(path, write=True) as database:
        require_shape(database, provenance.TABLE)
        with transaction(database):
            database.execute(statement, (after, key, before))
            yield


def delete_derived_rows(path: str, chosen: Callable[[str, str | None, bytes], bool], hashes: Collection[str]) -> int:
    """Delete the derived rows that `chosen` picks by table, owner and text, and the cached embeddings of `hashes`."""
    deleted = 0
    with connect(path, write=True) as database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("PRAGMA foreign_keys = ON")
        for table, shape in _DERIVED.items():
            if columns(database, table):
                deleted += _delete_chosen(database, table, shape, chosen)
        if hashes and columns(database, "memory_embedding_cache"):
            _require_known(database, "memory_embedding_cache", _EMBEDDINGS)
            cached = database.execute("SELECT rowid, hash FROM memory_embedding_cache").fetchall()
            for row in (row for row in cached if row[1] in hashes):
                database.execute("DELETE FROM memory_embedding_cache WHERE rowid = ? AND hash = ?", row)
    return deleted


def clear_titles(path: str, key: str) -> None:
    """An emptied session's windows are still named for its first message."""
    with connect(path, write=True) as database:
        if "display_name" in columns(database, "session_windows"):
            _require_known(database, "session_windows", _WINDOWS, deleting=False)
            database.execute("PRAGMA secure_delete = ON")
            database.execute("UPDATE session_windows SET display_name = NULL WHERE session_key = ?", (key,))


def require_room_to_scrub(path: str) -> None:
    """A vacuum writes the whole database twice: to a temporary file beside it, and to its log."""
    with connect(path) as database:
        needed = 2 * used_bytes(database) + _SPARE_BYTES
    if shutil.disk_usage(os.path.dirname(path)).free < needed:
        raise Deferred(f"scrubbing {path} needs {show_size(needed)} of free disk", "free some space")


def scrub(path: str) -> None:
    """Rewrite a database without its dead terms, free pages and log. This holds the write lock throughout."""
    require_room_to_scrub(path)
    with connect(path, write=True) as database:
        database.execute("PRAGMA busy_timeout = 15000")
        database.execute("PRAGMA secure_delete = ON")
        # The temporary copy holds credentials too, so it stays on the disk that has them already.
        folder = os.path.dirname(path).replace("'", "''")
        database.execute(f"PRAGMA temp_store_directory = '{folder}'")
        try:
            for table in map(quoted, full_text_tables(database)):
                database.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
            database.execute("VACUUM")
        finally:
            database.execute("PRAGMA temp_store_directory = ''")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise Deferred(f"a reader of {path} keeps its log from being emptied", "run erase again")


def _delete_chosen(
    database: sqlite3.Connection, table: str, shape: _Derived, chosen: Callable[[str, str | None, bytes], bool]
) -> int:
    if not set(shape.required) <= set(columns(database, table)):
        raise _unknown(table, "other columns")
    owner = "path" if table == "memory_index_chunks_fts" else tables.role_of(table).owner
    text = row_text(database, table)
    query = f"SELECT rowid, {owner}, {text} FROM {table} WHERE {shape.only}"
    numbers = [number for number, *row in database.execute(query) if chosen(table, *row)]
    if numbers:
        _require_known(database, table, shape)
    if numbers and table == tables.CHUNKS:
        _require_known(database, "memory_index_sources", _SOURCES, deleting=False)
    deleted = 0
    for start in range(0, len(numbers), _ROWS_AT_ONCE):
        with transaction(database):
            for number in numbers[start : start + _ROWS_AT_ONCE]:
                # The Gateway may have given the number to another row since.
                row = database.execute(f"{query} AND rowid = ?", (number,)).fetchone()
                if row and chosen(table, *row[1:]):
                    if table == tables.CHUNKS:
                        # A chunk holds other lines too, which the next sync then indexes again.
                        stale = "UPDATE memory_index_sources SET hash = '', mtime = 0 WHERE path = ? AND hash != ''"
                        database.execute(stale, (row[1],))
                    deleted += database.execute(f"DELETE FROM {table} WHERE rowid = ?", (number,)).rowcount
    return deleted


def _require_known(database: sqlite3.Connection, table: str, shape: _Derived, *, deleting: bool = True) -> None:
    """Refuse a table through which a write could reach rows that are not known to go with it."""
    triggers = "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?"
    dependants = (
        "SELECT owner.name FROM sqlite_schema AS owner, pragma_foreign_key_list(owner.name) AS link"
        " WHERE owner.type = 'table' AND owner.rootpage > 0 AND link.\"table\" = ?"
    )
    if not set(shape.required) <= set(columns(database, table)):
        raise _unknown(table, "other columns")
    if any(not name.startswith(shape.triggers) for (name,) in database.execute(triggers, (table,))):
        raise _unknown(table, "a trigger")
    if deleting and any(name not in shape.dependants for (name,) in database.execute(dependants, (table,))):
        raise _unknown(table, "a foreign key")


def _unknown(table: str, change: str) -> UnknownShape:
    return UnknownShape(f"OpenClaw's table {table} has {change}, so a write may not be safe", "upgrade retentiond")


def _small_groups(rows: Sequence[ArchiveRow]) -> Iterator[list[ArchiveRow]]:
    group: list[ArchiveRow] = []
    size = 0
    for row in rows:
        if group and (len(group) == _ROWS_AT_ONCE or size + row.size > _BYTES_AT_ONCE):
            yield group
            group, size = [], 0
        group.append(row)
        size += row.size
    if group:
        yield group

"""Every write that retentiond makes to OpenClaw's databases. All other changes go through its RPCs.

Each write first checks the shape of its table, not the release number, so it works for as long as the shape holds.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

from retentiond.base.errors import Deferred
from retentiond.openclaw import archives, provenance
from retentiond.openclaw.archives import ArchiveRow
from retentiond.openclaw.database import columns, connect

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
    raise UnknownShape(f"OpenClaw's table {table} has {change}, so a write may not be safe", "upgrade retentiond")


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

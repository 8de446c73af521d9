"""The parts of a transcript archive beside its file: the row, and what names its session."""

import os
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from retentiond.base.folders import open_file, open_folder
from retentiond.openclaw.database import columns, connect

TABLE = "session_transcript_archives"
_SELECT = (
    "SELECT session_id, generation, archive_name, created_at, published_at, session_key, length(archive_blob)"
    f" FROM {TABLE}"
)


class ArchiveRow(NamedTuple):
    database: str
    session_id: str
    generation: str
    name: str
    created_at: int
    published_at: int | None
    session_key: str
    size: int


def read_rows(path: str, created_before: float | None = None, names: Collection[str] = ()) -> dict[str, ArchiveRow]:
    """By name: all rows, or those that are older than a moment or have one of these names."""
    with connect(path) as database:
        if not columns(database, TABLE):
            return {}
        if created_before is None:
            return {row[2]: ArchiveRow(path, *row) for row in database.execute(_SELECT)}
        old = database.execute(f"{_SELECT} WHERE created_at <= ?", (max(created_before, 0) * 1000,))
        rows = {row[2]: ArchiveRow(path, *row) for row in old}
        rest = [name for name in names if name not in rows and name.isprintable()]
        for start in range(0, len(rest), 500):
            some = rest[start : start + 500]
            found = database.execute(f"{_SELECT} WHERE archive_name IN ({','.join('?' * len(some))})", some)
            rows.update((row[2], ArchiveRow(path, *row)) for row in found)
        return rows


def row_names(path: str) -> Iterator[str]:
    if os.path.exists(path):
        with connect(path) as database:
            if columns(database, TABLE):
                yield from (name for (name,) in database.execute(f"SELECT archive_name FROM {TABLE}"))


def read_blob(row: ArchiveRow) -> Iterator[bytes]:
    with connect(row.database) as database:
        database.execute("BEGIN")
        query = f"SELECT rowid FROM {TABLE} WHERE session_id = ? AND generation = ?"
        if found := database.execute(query, (row.session_id, row.generation)).fetchone():
            with database.blobopen(TABLE, "archive_blob", found[0], readonly=True) as blob:
                yield from iter(lambda: blob.read(1 << 20), b"")


def read_digests(rows: Collection[ArchiveRow]) -> dict[str, str]:
    """The SHA-256 that each row records for its content, by name."""
    digests: dict[str, str] = {}
    for path in {row.database for row in rows}:
        names = [row.name for row in rows if row.database == path]
        query = f"SELECT archive_name, archive_sha256 FROM {TABLE} WHERE archive_name IN ({','.join('?' * len(names))})"
        with connect(path) as database:
            digests.update(database.execute(query, names))
    return digests


def key_in_trajectory(folder: str, stem: str) -> str | None:
    """Up to 2026.7 only the trajectory file says which key a deleted transcript had."""
    try:
        with open_folder(folder) as opened, open_file(opened, f"{stem}.trajectory.jsonl") as descriptor:
            found = re.search(rb'"sessionKey":"([^"\\]+)"', os.read(descriptor, 4096))
    except OSError:
        return None
    return found[1].decode(errors="replace") if found else None


def indexed_archives(path: str) -> list[str]:
    """The names of the archives that a memory index still quotes."""
    if not os.path.exists(path):
        return []
    with connect(path) as database:
        if not columns(database, "memory_index_sources"):
            return []
        query = "SELECT path FROM memory_index_sources WHERE source = 'sessions' AND path LIKE '%.jsonl.%'"
        return [source.rpartition("/")[2] for (source,) in database.execute(query)]

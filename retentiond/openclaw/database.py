"""Connections to OpenClaw's databases. None is ever created, and its journal mode is never set."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import quote

from retentiond.base.errors import Deferred

BUSY_SECONDS = 1.0
# A commit is visible only after its write to the log, so a fresh stamp cannot vouch for what was read.
COMMIT_TAKES = 2.0


class StoreUnreadable(Deferred):
    pass


@contextmanager
def connect(path: str, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open in autocommit mode. A database error becomes `StoreUnreadable`."""
    try:
        _refuse_foreign_owner(path)
        address = f"file:{quote(os.fsencode(path))}?mode={'rw' if write else 'ro'}"
        with closing(sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, isolation_level=None)) as database:
            if sqlite3.sqlite_version_info < (3, 43):
                # OpenClaw's CHECK constraints use it.
                database.create_function("octet_length", 1, _octet_length, deterministic=True)
            yield database
    except sqlite3.Error as error:
        # The library's own message can quote a row.
        name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
        cause, remedy = _CAUSES.get(
            "_".join(name.split("_")[:2]), (f"cannot be used ({name})", "run `openclaw doctor`")
        )
        raise StoreUnreadable(f"{path} {cause}", remedy, item=path) from None


def columns(database: sqlite3.Connection, table: str) -> list[str]:
    """Empty if there is no such table."""
    return [row[0] for row in database.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def files_of(path: str) -> tuple[str, str]:
    return path, f"{path}-wal"


def used_bytes(database: sqlite3.Connection) -> int:
    pragmas = ("page_count", "freelist_count", "page_size")
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas)
    return int((pages - free) * size)


_AS_ITS_USER = "run retentiond as the Gateway's user, with write access to the state directory"
_CAUSES = {
    "SQLITE_BUSY": ("is locked", "this passes when the other writer finishes"),
    "SQLITE_CORRUPT": ("is damaged", "run `openclaw doctor`, or restore it from a backup"),
    "SQLITE_NOTADB": ("is not a database", "run `openclaw doctor`, or restore it from a backup"),
    "SQLITE_CANTOPEN": ("cannot be opened", _AS_ITS_USER),
    "SQLITE_READONLY": ("is read-only", _AS_ITS_USER),
    "SQLITE_FULL": ("is on a full disk", "free some space"),
    "SQLITE_ERROR": ("has tables that this release of retentiond does not know", "upgrade retentiond"),
}


def _refuse_foreign_owner(path: str) -> None:
    # Even a reader creates -wal and -shm files, and the Gateway could not open ours. SQLite lets root give them away.
    try:
        owner = os.stat(path).st_uid
    except OSError:
        return
    if os.geteuid() not in (0, owner):
        raise StoreUnreadable(f"{path} belongs to another user", _AS_ITS_USER, item=path)


def _octet_length(value: object) -> int | None:
    return None if value is None else len(value if isinstance(value, bytes) else str(value).encode())

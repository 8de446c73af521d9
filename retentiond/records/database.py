"""The ledger's SQLite file: opening it, its format version, and its small table of named values."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, QueuePool, bindparam, create_engine, insert, select
from sqlalchemy.exc import DBAPIError

from retentiond.base.errors import Problem, UsageError
from retentiond.base.stamps import stamp_of
from retentiond.records import schema
from retentiond.records.data_dir import LEDGER

_BUSY_SECONDS = 30.0
_GET = select(schema.meta.c.value).where(schema.meta.c.name == bindparam("name"))
_SET = insert(schema.meta).prefix_with("OR REPLACE")


class RecordsUnusable(Problem):
    pass


class Database:
    """Without `write`, nothing is created or changed, and a ledger that does not exist yet reads as empty."""

    def __init__(self, folder: str, *, write: bool) -> None:
        self.path = f"{folder}/{LEDGER}"
        self._writers = threading.RLock()
        if write and not os.path.exists(self.path):
            os.close(os.open(self.path, os.O_RDONLY | os.O_CREAT, 0o600))
        self._inode = os.stat(self.path).st_ino if write else None
        self._open(f"{quote(os.fsencode(self.path))}?mode={'rw' if write else 'ro'}" if write or self._exists() else "")
        with self.reading() as connection:
            version = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version > schema.FORMAT_VERSION:
            known = f"this release reads up to {schema.FORMAT_VERSION}"
            raise UsageError(f"{self.path} has format {version}, and {known}", "upgrade retentiond")
        if version == 0:
            if not write:
                self.close()
                self._open("")
            self._create()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        # SQLite's own wait sleeps in steps, which would add to the watcher's latency.
        with self._writers, self._transaction("BEGIN IMMEDIATE") as connection:
            self._require_same_file()
            yield connection

    def value(self, name: str) -> Any:
        with self.reading() as connection:
            return get_value(connection, name)

    def store(self, name: str, value: Any) -> None:
        with self.writing() as connection:
            set_value(connection, name, value)

    def scrub(self) -> None:
        """Leave no trace of deleted or blanked rows in the file or its log."""
        with self._writers, self._transaction(None) as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise RecordsUnusable(f"a reader of {self.path} keeps its log from being emptied", "try again")

    def close(self) -> None:
        self._engine.dispose()

    def _require_same_file(self) -> None:
        """In WAL mode SQLite goes on writing to a file that was deleted or replaced, where nobody would find it."""
        if self._inode is not None and (stamp_of(self.path) or (None,))[0] != self._inode:
            raise RecordsUnusable(f"{self.path} was removed or replaced", "restart retentiond")

    def _exists(self) -> bool:
        try:
            return os.stat(self.path).st_size > 0
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _open(self, address: str) -> None:
        def connect() -> sqlite3.Connection:
            uri = f"file:{address or ':memory:'}"
            raw = sqlite3.connect(uri, uri=True, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            # The same as FULL with a WAL. A copy made by VACUUM INTO has none, and there FULL can lose a commit.
            raw.execute("PRAGMA synchronous = EXTRA")
            raw.execute("PRAGMA secure_delete = ON")
            raw.execute("PRAGMA journal_size_limit = 4194304")
            return raw

        self._engine = create_engine(
            "sqlite://",
            creator=connect,
            poolclass=QueuePool,
            pool_size=2,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def _create(self) -> None:
        with self._transaction(None) as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            schema.metadata.create_all(connection)
            connection.exec_driver_sql(f"PRAGMA user_version = {schema.FORMAT_VERSION}")

    @contextmanager
    def _transaction(self, begin: str | None) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                if begin:
                    connection.exec_driver_sql(begin)
                yield connection
        except DBAPIError as error:
            raise self._unusable(getattr(error.orig, "sqlite_errorname", "SQLITE_CORRUPT")) from None

    def _unusable(self, name: str) -> RecordsUnusable:
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            remedy = "restore it, or stop retentiond and move it aside; a new ledger takes over the vault"
            return RecordsUnusable(f"{self.path} is damaged", remedy)
        if name == "SQLITE_FULL":
            return RecordsUnusable(f"the disk of {self.path} is full", "free some space")
        return RecordsUnusable(f"cannot use {self.path} ({name})", "check its disk's free space and its permissions")


def get_value(connection: Connection, name: str) -> Any:
    text = connection.scalar(_GET, {"name": name})
    return None if text is None else json.loads(text)


def set_value(connection: Connection, name: str, value: Any) -> None:
    connection.execute(_SET, {"name": name, "value": json.dumps(value)})

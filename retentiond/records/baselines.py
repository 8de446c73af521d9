"""How each memory file last looked, so that a loss can be noticed and the version before it kept."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

import zstandard
from sqlalchemy import Connection, bindparam, delete, select
from sqlalchemy.dialects.sqlite import insert

from retentiond.base import zstd
from retentiond.base.folders import remove_with_draft, replace_file
from retentiond.records.data_dir import Key
from retentiond.records.database import Database
from retentiond.records.schema import pack, unpack, watched

_ONE = select(watched).where(watched.c.item == bindparam("name"))
_DELETE = delete(watched).where(watched.c.item == bindparam("name"))
_SAVE = insert(watched).on_conflict_do_update(
    index_elements=["item"],
    set_={name: insert(watched).excluded[name] for name in ("sketch", "alarm_sketch", "alarm_at")},
    where=watched.c.sketch.is_not_distinct_from(bindparam("read")),
)


class Baseline(NamedTuple):
    sketch: bytes | None = None  # None after a change of our own, which is no alarm.
    alarm_sketch: bytes | None = None
    alarm_at: float | None = None


class Baselines:
    def __init__(self, folder: str, database: Database, key: Key) -> None:
        self.folder = f"{folder}/baselines"
        self._database, self._key = database, key

    def get(self, item: str) -> Baseline | None:
        with self._database.reading() as connection:
            row = connection.execute(_ONE, {"name": pack(item)}).first()
        return Baseline(*row[1:]) if row else None

    def below(self, folder: str) -> dict[str, Baseline]:
        # "0" is the character after "/".
        query = select(watched).where(watched.c.item.between(pack(f"{folder}/"), pack(f"{folder}0")))
        with self._database.reading() as connection:
            return {unpack(row[0]): Baseline(*row[1:]) for row in connection.execute(query)}

    def save(self, changes: Sequence[tuple[str, Baseline | None, Baseline]]) -> None:
        """Each change is (item, what was read, what to store). One that our own edit has overtaken is dropped."""
        rows = [{"item": pack(item), "read": old.sketch if old else b""} | new._asdict() for item, old, new in changes]
        if rows:
            with self._database.writing() as connection:
                connection.execute(_SAVE, rows)

    def forget(self, items: Collection[str]) -> None:
        for item in items:
            self.drop_text(item)
        if items:
            with self._database.writing() as connection:
                connection.execute(_DELETE, [{"name": pack(item)} for item in items])

    def text_path(self, item: str) -> str:
        return f"{self.folder}/{self._key.digest(pack(item)).hex()}.zst"

    def text(self, item: str, limit: int) -> bytes | None:
        """A curated file's content when it was last seen."""
        with suppress(FileNotFoundError, zstd.DamagedData), open(self.text_path(item), "rb") as stream:
            return b"".join(zstd.decompress([stream.read(2 * limit)], limit))
        return None

    def store_text(self, item: str, data: bytes) -> None:
        os.makedirs(self.folder, 0o700, exist_ok=True)
        packed = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(data)
        replace_file(self.text_path(item), packed, durable=True)

    def drop_text(self, item: str) -> None:
        remove_with_draft(self.text_path(item))


def mark_own_change(connection: Connection, items: Sequence[str]) -> None:
    if items:
        statement = insert(watched).on_conflict_do_update(index_elements=["item"], set_={"sketch": None})
        connection.execute(statement, [{"item": pack(item)} for item in items])

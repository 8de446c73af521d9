"""Searches the live rows of a table, with compressed values decoded."""

import io
import sqlite3
from collections import Counter
from collections.abc import Callable
from typing import Any

from retentiond.base import zstd
from retentiond.erasure import streams
from retentiond.erasure.needle import Needle
from retentiond.erasure.pages import LiveFrames
from retentiond.openclaw.schema import blob_columns, quoted, row_text

_LARGE = 1 << 20


class RowSearch:
    def __init__(self, database: sqlite3.Connection, needle: Needle, advance: Callable[[int], None]) -> None:
        self._database, self._needle, self._advance = database, needle, advance
        self.frames = LiveFrames()
        self.damaged: dict[str, str] = {}  # Why a value could not be read, by table.

    def hits(self, table: str, owner: str) -> Counter[str | None]:
        """Matches by the value of the SQL expression `owner`."""
        found: Counter[str | None] = Counter()
        blobs = blob_columns(self._database, table)
        owners: list[str | None] = []
        values: list[bytes] = []
        size = 0
        for row in self._database.execute(self._query(table, owner, blobs)):
            name = row[0]
            owners.append(name)
            values.append(row[1])
            size += len(row[1])
            for column, value in zip(blobs, row[2:], strict=True) if blobs else ():
                if type(value) is int:
                    with self._database.blobopen(table, column, value, readonly=True) as blob:
                        found[name] += self._count_in(table, blob, len(blob))
                elif value and (plain := streams.unpack_small(value)) is None:
                    found[name] += self._count_in(table, io.BytesIO(value), len(value))
                elif value and plain:
                    self.frames.add(value)
                    owners.append(name)
                    values.append(plain)
                    size += len(plain)
            if size >= streams.CHUNK:
                self._settle(owners, values, found)
                size = 0
        self._settle(owners, values, found)
        return +found

    def _query(self, table: str, owner: str, blobs: list[str]) -> str:
        """A large blob comes as its row's number, to be read in pieces."""
        without_rowid = self._database.execute("SELECT wr FROM pragma_table_list(?)", (table,)).fetchone()[0]
        form = "CAST({0} AS BLOB)" if without_rowid else f"iif(length({{0}}) > {_LARGE}, rowid, CAST({{0}} AS BLOB))"
        selected = [owner, row_text(self._database, table), *(form.format(quoted(name)) for name in blobs)]
        return f"SELECT {', '.join(selected)} FROM {quoted(table)}"

    def _settle(self, owners: list[str | None], values: list[bytes], found: Counter[str | None]) -> None:
        """One search for many rows, since nearly every batch has no match."""
        joined = b"\0".join(values)
        if self._needle.is_in(joined):
            for name, value in zip(owners, values, strict=True):
                found[name] += self._needle.count(value)
        self._advance(len(joined))
        owners.clear()
        values.clear()

    def _count_in(self, table: str, stream: Any, size: int) -> int:
        self.frames.add(stream.read(LiveFrames.PREFIX))
        stream.seek(0)
        total = 0
        try:
            for count in self._needle.counts(streams.content(stream, size)):
                total += count
        except (zstd.DamagedData, OSError):
            self.damaged[table] = "a compressed value is damaged, or expands beyond the limit"
        return total

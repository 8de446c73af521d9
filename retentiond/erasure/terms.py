"""Finds words that a full-text index still stores after their rows were deleted. No query shows them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from retentiond.openclaw.schema import quoted

_MOST_WORDS = 32
_SEGMENT_SHIFT = 37
_MAIN_INDEX = b"0"


def words_of(text: str) -> list[set[str]]:
    """Each word as SQLite's tokenizer stores it, in both of its ways with accents."""
    readings = []
    with closing(sqlite3.connect(":memory:")) as scratch:
        for level in (1, 2):
            scratch.execute(
                f"CREATE VIRTUAL TABLE t{level} USING fts5(x, tokenize='unicode61 remove_diacritics {level}')"
            )
            scratch.execute(f"CREATE VIRTUAL TABLE v{level} USING fts5vocab(t{level}, instance)")
            scratch.execute(f"INSERT INTO t{level} VALUES (?)", (text,))
            readings.append([term for (term,) in scratch.execute(f"SELECT term FROM v{level} ORDER BY offset")])
    return [set(forms) for forms in zip(*readings, strict=False)][:_MOST_WORDS]


def dead_terms(database: sqlite3.Connection, table: str, words: list[set[str]]) -> int:
    """How many of the words are stored for no live row. Zero unless the index stores them all."""
    segments = [number for (number,) in database.execute(f"SELECT DISTINCT segid FROM {quoted(table + '_idx')}")]
    dead = 0
    for forms in words:
        stored = [form for form in forms if any(_stores(database, table, segment, form) for segment in segments)]
        if not stored:
            return 0
        query = f"SELECT 1 FROM {quoted(table)} WHERE {quoted(table)} MATCH ?"
        dead += not any(database.execute(query, (quoted(form),)).fetchone() for form in stored)
    return dead


def _stores(database: sqlite3.Connection, table: str, segment: int, word: str) -> bool:
    term = _MAIN_INDEX + word.encode()
    query = f"SELECT pgno FROM {quoted(table + '_idx')} WHERE segid = ? AND term <= ? ORDER BY term DESC LIMIT 1"
    entry = database.execute(query, (segment, term)).fetchone()
    number = (segment << _SEGMENT_SHIFT) + (entry[0] >> 1 if entry else 1)
    leaf = database.execute(f"SELECT block FROM {quoted(table + '_data')} WHERE id = ?", (number,)).fetchone()
    return leaf is not None and term in _terms(leaf[0])


def _terms(leaf: bytes) -> Iterator[bytes]:
    """A leaf ends in the offsets of its terms. Each after the first says how much it shares with the one before."""
    footer, offset, term = int.from_bytes(leaf[2:4]), 0, b""
    while footer < len(leaf):
        step, footer = _varint(leaf, footer)
        offset += step
        shared, position = _varint(leaf, offset) if term else (0, offset)
        length, position = _varint(leaf, position)
        term = term[:shared] + leaf[position : position + length]
        yield term


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for byte in data[position : position + 8]:
        value, position = value << 7 | byte & 0x7F, position + 1
        if byte < 0x80:
            break
    return value, position

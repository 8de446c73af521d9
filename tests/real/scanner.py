"""Looks for a canary by brute force. It shares no code with retentiond, so a blind spot there cannot hide itself."""

import gzip
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import zstandard

ZSTD = bytes.fromhex("28b52ffd")


def copies(canary, *folders):
    """The files and tables that hold it. A full-text index may store only a word's end, so that is enough."""
    tail, found = canary.lower().encode()[-10:], set()
    for path in (path for folder in folders for path in Path(folder).rglob("*")):
        with suppress(FileNotFoundError):
            if path.is_symlink() or not path.is_file():
                continue
            data = path.read_bytes()
            if _holds(data, tail) or canary in path.name:
                found.add(str(path))
            if data.startswith(b"SQLite format 3"):
                found |= {f"{path}:{table}" for table in _tables_with(path, tail)}
    return found


def _holds(data, tail):
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if tail in data.lower():
        return True
    start = data.find(ZSTD)
    while start >= 0:
        with suppress(zstandard.ZstdError):
            if _holds(zstandard.ZstdDecompressor().decompressobj().decompress(data[start : start + (4 << 20)]), tail):
                return True
        start = data.find(ZSTD, start + 1)
    return False


def _tables_with(path, tail):
    with tempfile.TemporaryDirectory() as scratch:
        for ending in ("", "-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(f"{path}{ending}", f"{scratch}/copy{ending}")
        with closing(sqlite3.connect(f"{scratch}/copy")) as database:
            database.text_factory = bytes
            for (table,) in database.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
            ).fetchall():
                values = (value for row in database.execute(f'SELECT * FROM "{table.decode()}"') for value in row)
                if any(isinstance(value, bytes) and _holds(value, tail) for value in values):
                    yield table.decode()

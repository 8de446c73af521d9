"""Reading tables whose names and columns are not known in advance."""

import re
import sqlite3

_NUMERIC = ("INT", "INTEGER", "REAL")


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def stored_tables(database: sqlite3.Connection) -> list[str]:
    """Virtual tables keep their rows in ordinary ones, so these are all the rows there are."""
    return [name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage")]


def full_text_tables(database: sqlite3.Connection) -> list[str]:
    virtual = database.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND NOT rootpage")
    return [name for name, statement in virtual if re.search(r"\busing\s+fts5\b", statement, re.IGNORECASE)]


def blob_columns(database: sqlite3.Connection, table: str) -> list[str]:
    return [name for name, kind in _typed_columns(database, table) if kind == "BLOB"]


def row_text(database: sqlite3.Connection, table: str) -> str:
    """SQL for a row's text columns as one blob. A zero byte ends each, so that no match spans two."""
    names = [name for name, kind in _typed_columns(database, table) if kind not in (*_NUMERIC, "BLOB")]
    return f"CAST({_joined([f'ifnull({quoted(name)}, {chr(39) * 2})' for name in names])} AS BLOB)"


def _joined(parts: list[str]) -> str:
    # In halves: a chain would copy a long value once for each later column.
    if len(parts) < 2:
        return f"{parts[0]} || x'00'" if parts else "''"
    half = len(parts) // 2
    return f"({_joined(parts[:half])}) || ({_joined(parts[half:])})"


def _typed_columns(database: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    return database.execute("SELECT name, upper(type) FROM pragma_table_info(?)", (table,)).fetchall()

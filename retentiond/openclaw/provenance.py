"""OpenClaw's record of who wrote each memory file. A file whose hash no longer matches stops being loaded."""

import hashlib
import json
import os
from typing import NamedTuple

from retentiond.openclaw.database import StoreUnreadable, columns, connect

TABLE = "plugin_state_entries"
ROW = "plugin_id = 'core:memory-artifact-provenance' AND namespace = 'workspace-files' AND entry_key = ?"


class Provenance(NamedTuple):
    trusted: bool
    file_hash: str
    written_at: float  # When the agent last wrote the file.


def entry_key(workspace_root: str, path: str) -> str | None:
    """The key of a file's row. OpenClaw goes by real paths, and keeps no row for a file outside the workspace."""
    relative = os.path.relpath(path, workspace_root)
    if relative.startswith("../"):
        return None
    return ":".join(hashlib.sha256(os.fsencode(part)).hexdigest() for part in (workspace_root, relative))


def content_hash(data: bytes) -> str:
    # OpenClaw hashes the text as Node decodes it.
    return hashlib.sha256(data.decode(errors="replace").encode()).hexdigest()


def read_provenance(state_database: str, key: str | None) -> Provenance | None:
    if key is None or not os.path.lexists(state_database):
        return None
    with connect(state_database) as database:
        if not columns(database, TABLE):
            return None
        row = database.execute(f"SELECT value_json FROM {TABLE} WHERE {ROW}", (key,)).fetchone()
    if row is None:
        return None
    try:
        record = json.loads(row[0])
        if record["version"] == 1:
            written_at = record.get("observedAt", 0) / 1000
            return Provenance(record["originClass"] == "agent", str(record["fileHash"]), written_at)
    except (ValueError, LookupError, TypeError):
        pass
    raise StoreUnreadable("OpenClaw records this file's provenance in a form that is not known", "upgrade retentiond")

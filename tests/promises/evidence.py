"""What the trials plant, and what must hold after each of them."""

import json
import os
import random

from retentiond.openclaw import provenance
from retentiond.openclaw.sample import opened
from retentiond.records.vault import MARKER
from tests.support.keys import made_up_key
from tests.support.rig import snapshot

KEY = made_up_key(random.Random(6)).encode()


def history(rig):
    """Every file of the workspaces and the session folders."""
    folders = (*rig.state_dir.glob("workspace*"), *rig.state_dir.glob("agents/*/sessions"))
    return {path: content for folder in folders for path, content in snapshot(folder).items()}


def copies_on_disk(rig):
    """(original path, content) of each whole vault file, whether or not the ledger lists it yet."""
    with rig.records() as records:
        vault = records.vault
        items = filter(None, map(vault.identify, vault.tokens()))
        return {(item.item, b"".join(vault.read(item))) for item in items if vault.is_whole(item)}


def trust(rig, path):
    """Record a file as the agent's own, as OpenClaw does after a write."""
    record = {"version": 1, "originClass": "agent", "fileHash": provenance.content_hash(path.read_bytes())}
    with opened(rig.sample.state_database) as database:
        database.execute(
            "INSERT OR REPLACE INTO plugin_state_entries"
            " VALUES ('core:memory-artifact-provenance', 'workspace-files', ?, ?, 0, NULL)",
            (provenance.entry_key(str(rig.workspace), str(path)), json.dumps(record)),
        )


def is_trusted(rig, path):
    row = provenance.read_provenance(
        str(rig.sample.state_database), provenance.entry_key(str(rig.workspace), str(path))
    )
    return row is not None and row[:2] == (True, provenance.content_hash(path.read_bytes()))


def archive_rows(rig):
    with opened(rig.sample.database()) as database:
        return {name for (name,) in database.execute("SELECT archive_name FROM session_transcript_archives")}


def reasons(rig):
    """Every cause that the log gives for not acting."""
    events = ("action.deferred", "action.failed", "finding.opened")
    return "\n".join(one["reason"] for one in rig.log if one["event"] in events)


def assert_in_order(rig):
    """The ledger verifies, nothing is half done, no stray file is left, and no key has leaked."""
    with rig.records() as records:
        assert records.ledger.verify().faults == []
        assert list(records.unsettled()) == []
        items = list(records.catalog.items())
        assert all(map(records.vault.is_whole, items))
        assert set(os.listdir(records.vault.folder)) == {MARKER, *(f"{item.token}.zst" for item in items)}
    names = [name for folder in (rig.state_dir, rig.data_dir) for _, _, names in os.walk(folder) for name in names]
    assert [name for name in names if name.startswith((".retentiond-", "redo-")) or name.endswith(".draft")] == []
    assert KEY.decode() not in json.dumps([rig.log, rig.ledger()])
    assert "unexpected" not in reasons(rig)


def restore_everything(rig):
    """By ledger id, because `--since` never undoes a redaction."""
    return rig.cli("restore", *(entry.id for entry in rig.ledger() if entry.action in ("vault", "redact")), "--replace")

"""How OpenClaw itself treats an outside edit of MEMORY.md: the reason every edit carries the provenance hash."""

import hashlib
import json
import sqlite3
from contextlib import closing

from tests.real.scratch_home import is_jsonl_era

ROW = "plugin_id = 'core:memory-artifact-provenance' AND namespace = 'workspace-files' AND entry_key = ?"


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def on_memory_row(gateway, agent, statement, *values):
    key = f"{sha256(str(gateway.workspace(agent)))}:{sha256('MEMORY.md')}"
    with closing(sqlite3.connect(gateway.state_dir / "state/openclaw.sqlite")) as database, database:
        return database.execute(f"{statement} WHERE {ROW}", (*values, key)).fetchall()


def provenance(gateway, agent):
    [(value,)] = on_memory_row(gateway, agent, "SELECT value_json FROM plugin_state_entries")
    return json.loads(value)


def test_a_plain_outside_edit_costs_the_agent_its_memory(gateway):
    memory = gateway.agent_writes("agent:main:writer", "MEMORY.md", "- likes walnuts\n- likes figs\n")
    assert provenance(gateway, "main")["originClass"] == "agent"
    assert "likes walnuts" in gateway.prompt_of_new_session()

    memory.write_text("- likes walnuts\n")
    assert provenance(gateway, "main")["originClass"] == "agent"
    # 2026.7 compares the hash on loading too, so there the loss does not wait for a write.
    assert ("likes walnuts" in gateway.prompt_of_new_session()) is not is_jsonl_era(gateway.release)

    for addition in ("- likes pears\n", "- likes plums\n"):
        gateway.agent_writes("agent:main:writer", "MEMORY.md", memory.read_text() + addition)
        assert provenance(gateway, "main")["originClass"] == "untrusted"
    assert "likes walnuts" not in gateway.prompt_of_new_session()


def test_an_outside_edit_that_carries_the_hash_keeps_the_memory(gateway):
    memory = gateway.agent_writes("agent:work:writer", "MEMORY.md", "- ships on Fridays\n- owes a report\n")

    # The byte order mark and the line ends are part of what is hashed.
    edited = "\ufeff- ships on Fridays\r\n"
    memory.write_bytes(edited.encode())
    carried = provenance(gateway, "work") | {"fileHash": sha256(edited)}
    on_memory_row(gateway, "work", "UPDATE plugin_state_entries SET value_json = ?", json.dumps(carried))
    assert "ships on Fridays" in gateway.prompt_of_new_session("work")

    gateway.agent_writes("agent:work:writer", "MEMORY.md", "- ships on Fridays\n- hires in May\n")
    assert provenance(gateway, "work")["originClass"] == "agent"
    assert "hires in May" in gateway.prompt_of_new_session("work")

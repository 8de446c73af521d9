"""Our edits of memory files, as the real Gateway sees them. test_openclaw_trust.py shows what a plain edit does."""

import json
import os
import time
import uuid
from contextlib import contextmanager

import pytest

from retentiond.openclaw import writes
from retentiond.openclaw.provenance import entry_key
from tests.real.beside import query, rig_beside
from tests.real.gateway import wait_until
from tests.support.keys import made_up_key


@pytest.fixture
def rig(gateway, tmp_path):
    with rig_beside(gateway, tmp_path) as instance:
        yield instance


def trust(gateway, relative, agent="main"):
    rows = query(
        gateway.state_dir / "state/openclaw.sqlite",
        "SELECT entry_key, value_json FROM plugin_state_entries WHERE namespace = 'workspace-files'",
    )
    return json.loads(dict(rows)[entry_key(str(gateway.workspace(agent)), str(gateway.workspace(agent) / relative))])[
        "originClass"
    ]


def append_as_agent(gateway, agent="main"):
    """Returns the fact that the agent added to MEMORY.md."""
    fact = f"fact{uuid.uuid4().hex[:10]}"
    text = (gateway.workspace(agent) / "MEMORY.md").read_bytes().decode()
    gateway.agent_writes(f"agent:{agent}:main", "MEMORY.md", f"{text}- Remember {fact}.\n")
    return fact


def redacted(rig, path, key):
    """The Gateway may list a run as active for a moment after it has answered."""
    return wait_until(lambda: rig.run("checks") and key not in path.read_text(), "the redaction", timeout=20)


def test_a_key_in_a_note_never_reaches_the_embedding_provider(gateway, rig):
    gateway.start_memory_watcher()
    daemon, key, word = rig.spawn(), made_up_key(), f"word{uuid.uuid4().hex[:10]}"
    daemon.expect("daemon.ready")
    note = gateway.agent_writes("agent:main:main", "memory/2030-01-01.md", f"- {word}: the key is **{key}**.\n")
    if gateway.release == "2026.8.2":
        # In this set-up its watcher indexes nothing further, with or without a daemon. So index when it would have.
        time.sleep(1.5)
        gateway.cli("memory", "index", "--agent", "main")
    wait_until(lambda: gateway.model.embedded(word), "the note to be indexed", timeout=60)
    assert not gateway.model.embedded(key[20:60])
    assert key not in note.read_text() + json.dumps(daemon.log)
    assert daemon.stop() == 0


def test_memory_still_loads_after_a_redaction_that_waited_for_the_run_to_end(gateway, rig):
    key = made_up_key()
    memory = gateway.agent_writes("agent:main:main", "MEMORY.md", f"\ufeff# Memory\r\n- The key is {key}\r\n")
    turn = gateway.start_held_turn("agent:main:other")
    rig.run("checks")
    assert key in memory.read_text()
    assert rig.events("action.deferred")[0]["reason"] == "its agent has an active run"
    gateway.finish_held_turn(turn)
    redacted(rig, memory, key)
    fact = append_as_agent(gateway)
    prompt = gateway.prompt_of_new_session()
    assert fact in prompt and "REDACTED" in prompt


def test_memory_still_loads_after_an_entry_is_removed_and_after_a_replace(gateway, rig):
    rig.configure('[checks.entries]\naction = "remove"')
    text = "# Memory\n- Likes tea.\n\n## Freeze\nNo deploys.\n- Expires: 2020-01-01\n"
    memory = gateway.agent_writes("agent:main:main", "MEMORY.md", text)
    redacted(rig, memory, "No deploys")
    append_as_agent(gateway)
    [pruned] = rig.ledger(action="prune")
    wait_until(lambda: rig.cli("restore", pruned.id, "--replace").code == 0, "the replace", timeout=20)
    assert memory.read_text() == text
    assert append_as_agent(gateway) in gateway.prompt_of_new_session()


def test_a_crash_between_the_edit_and_the_hash_heals(gateway, rig):
    key = made_up_key()
    memory = gateway.agent_writes("agent:main:main", "MEMORY.md", f"# Memory\n- The key is {key}\n")

    @contextmanager
    def die_before_the_commit(*_):
        yield
        os._exit(9)

    if (child := os.fork()) == 0:
        try:
            writes.carrying_provenance = die_before_the_commit
            redacted(rig, memory, key)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert key not in memory.read_text()
    rig.run("checks")
    assert append_as_agent(gateway) in gateway.prompt_of_new_session()
    assert [(entry.outcome, entry.item) for entry in rig.ledger(action="redact")] == [("done", str(memory))]


def test_a_file_that_was_untrusted_stays_so(gateway, rig):
    key = made_up_key()
    memory = gateway.agent_writes("agent:work:main", "MEMORY.md", "# Memory\n")
    memory.write_text(f"# Memory\n- Planted from outside: {key}\n")
    redacted(rig, memory, key)
    fact = append_as_agent(gateway, "work")
    assert trust(gateway, "MEMORY.md", "work") == "untrusted"
    gateway.agent_writes("agent:work:main", "MEMORY.md", f"{memory.read_text()}- Another: {key}\n")
    redacted(rig, memory, key)
    assert trust(gateway, "MEMORY.md", "work") == "untrusted"
    assert fact not in gateway.prompt_of_new_session("work")

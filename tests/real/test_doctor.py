"""`doctor` and `register` on what a real Gateway wrote."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.rig import Rig


@pytest.fixture
def rig(gateway, tmp_path):
    with Rig(tmp_path, gateway.state_dir, f"command = {json.dumps(list(map(str, gateway.command)))}") as instance:
        yield instance


def test_a_fresh_install_is_healthy_and_the_remedy_for_untrusted_memory_works(gateway, rig):
    def alarms():
        # Up to 2026.8 the Gateway's defaults do delete sessions that ours keep.
        found = rig.cli("doctor", "--json").json["findings"]
        return [one for one in found if one["severity"] != "info" and one["rule"] != "prunes-sessions"]

    memory = gateway.agent_writes("agent:main:writer", "MEMORY.md", "- likes walnuts\n")
    assert alarms() == []
    register = rig.cli("register", "--json")
    assert register.json["findings"] == []
    assert next(one["bytes"] for one in register.json["items"] if one["item"] == "agent:main:writer") > 0
    assert "walnuts" not in register.out

    memory.write_text("- likes figs\n")
    gateway.agent_writes("agent:main:writer", "MEMORY.md", "- likes figs\n- likes pears\n")
    [alarm] = alarms()
    assert (alarm["rule"], alarm["item"]) == ("untrusted", str(memory))
    with closing(sqlite3.connect(gateway.state_dir / "state/openclaw.sqlite")) as database, database:
        database.execute("DELETE FROM plugin_state_entries WHERE entry_key = ?", (alarm["remedy"].split()[-1],))
    assert alarms() == []
    assert "likes pears" in gateway.prompt_of_new_session()

import hashlib
import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentiond.base.errors import Problem
from retentiond.config.settings import OpenClaw
from retentiond.openclaw import names, read_cache
from retentiond.openclaw.endpoint import find_endpoint, gateway_process_is_alive
from retentiond.openclaw.install import discover
from retentiond.openclaw.sample import stamp, write
from retentiond.openclaw.sessions import StoreReader


def install_with(config, state=".openclaw", files=None, **settings):
    for name, content in ({"openclaw.json": config} | (files or {})).items():
        write(Path.home() / state / name, content if isinstance(content, str | bytes) else json.dumps(content), 0)
    return discover(OpenClaw(**settings))


def workspaces(install):
    return {os.path.relpath(space.path, Path.home()): space.agents for space in install.workspaces}


def endpoint(install):
    return find_endpoint(install, OpenClaw())


def test_the_state_directory_is_found_as_openclaw_finds_it(monkeypatch, tmp_path):
    with pytest.raises(Problem, match="no OpenClaw state"):
        discover(OpenClaw())
    assert install_with({}, ".clawdbot").state_dir.endswith("/.clawdbot")
    assert install_with({}).state_dir.endswith("/.openclaw")
    assert install_with({}, ".openclaw-lab", profile="lab").state_dir.endswith("/.openclaw-lab")
    monkeypatch.setenv("OPENCLAW_HOME", str(tmp_path))
    assert install_with({}, tmp_path / ".openclaw").state_dir == f"{tmp_path}/.openclaw"
    monkeypatch.setenv("OPENCLAW_STATE_DIR", "~/state")
    assert install_with({}, tmp_path / "state").state_dir == f"{tmp_path}/state"


def test_json5_includes_and_variables_are_read_as_people_save_them(monkeypatch):
    monkeypatch.setenv("FROM_PROCESS", "process")
    install = install_with(
        "\ufeff// A comment\r\n{agents: {$include: ['parts/a.json5', 'parts/b.json5'],"
        " defaults: {userTimezone: 'asia/tokyo'},},\r\n"
        "env: {vars: {FROM_CONFIG: 'config', FROM_FILE: 'loses'}}, note: '$${KEPT} ${UNSET}'}",
        files={
            "parts/a.json5": "{entries: {One: {workspace: '~/${FROM_PROCESS}'}, two: {workspace: 'loses'}}}",
            "parts/b.json5": "{entries: {two: {$include: 'c.json5'}}}",
            "parts/c.json5": "{workspace: '~/${FROM_FILE}-${FROM_CONFIG}'}",
            ".env": 'export FROM_FILE="file"\r\n',
        },
    )
    assert workspaces(install) == {"process": ("one",), "file-config": ("two",)}
    assert (str(install.zone), install.config.get("note")) == ("Asia/Tokyo", "${KEPT} ${UNSET}")


def test_variables_come_from_the_gateways_service_then_its_state_then_its_users_config():
    files = {
        "gateway.systemd.env": 'PLAIN=service\nODD="a \\$b \\"c\\" \\\\"\n',
        ".env": "PLAIN=loses\nSTATE=state\n",
        "../.config/openclaw/gateway.env": "STATE=loses\nUSERS=user\n",
    }
    config = {"note": "${PLAIN}|${ODD}|${STATE}|${USERS}"}
    assert install_with(config, files=files).config.get("note") == 'service|a $b "c" \\|state|user'
    assert install_with(config, ".openclaw-lab", files, profile="lab").config.get("note").endswith("|${USERS}")


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("{token: 'hunter2hunter2' oops}", "not valid JSON5"),
        ("", "not valid JSON5"),
        ("[]", "does not hold an object"),
        ("{$include: 'openclaw.json'}", "in a circle"),
        ("{$include: '../outside.json'}", "outside its folder"),
        ("{$include: 'missing.json'}", "cannot read"),
        ("[" * 100_000, "not valid JSON5"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_config_that_cannot_be_read_is_an_error_that_does_not_quote_it(config, said):
    with pytest.raises(Problem, match=said) as error:
        install_with(config)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("agents", "expected"),
    [
        ({}, {".openclaw/workspace": ("main",)}),
        (
            {"list": [{"id": "a"}, {"id": "B", "default": True}]},
            {".openclaw/workspace-a": ("a",), ".openclaw/workspace": ("b",)},
        ),
        ({"defaults": {"workspace": "~/w"}, "entries": {"a": {}, "b": {}}}, {"w": ("a",), "w/b": ("b",)}),
        ({"entries": {"a": {"workspace": "~/w"}, "b": {"workspace": "~/w/"}}}, {"w": ("a", "b")}),
    ],
)
def test_every_agent_has_its_workspace(agents, expected):
    assert workspaces(install_with({"agents": agents})) == expected


def test_the_first_of_a_plain_list_keeps_the_default_workspace():
    agents = {"list": [{"id": "main"}, {"id": "work"}], "defaults": {"systemAgent": {"agentId": "work"}}}
    assert workspaces(install_with({"agents": agents}))[".openclaw/workspace"] == ("main",)


def test_an_older_profile_has_its_workspace_in_the_usual_state_directory():
    install_with({}, files={"workspace-lab/MEMORY.md": ""})
    assert workspaces(install_with({}, ".openclaw-lab", profile="lab")) == {".openclaw/workspace-lab": ("main",)}


def test_both_halves_of_a_split_workspace_are_scanned():
    files = {"workspace/MEMORY.md": "", "workspace-main/MEMORY.md": ""}
    install = install_with({"agents": {"entries": {"main": {"default": True}, "work": {}}}}, files=files)
    assert workspaces(install).keys() == {".openclaw/workspace", ".openclaw/workspace-main", ".openclaw/workspace-work"}


@pytest.mark.parametrize("name", [".openclaw", "copy-of-state"])
def test_a_copy_of_the_state_never_leads_back_to_the_real_workspace(tmp_path, name):
    config = {"agents": {"entries": {"main": {"workspace": "~/.openclaw/workspace"}}}}
    install_with(config, files={"workspace/MEMORY.md": ""})
    copy = install_with(config, tmp_path / name, {"workspace/MEMORY.md": ""}, state_dir=tmp_path / name)
    assert copy.workspaces[0].path == f"{tmp_path}/{name}/workspace"


@pytest.mark.parametrize(
    ("store", "database", "folder"),
    [
        (
            "~/x/agents/{agentId}/sessions/sessions.json",
            "x/agents/main/agent/openclaw-agent.sqlite",
            "x/agents/main/sessions",
        ),
        ("~/x/{agentId}/sessions.json", "x/main/openclaw-agent.sqlite", "x/main"),
        ("~/x/all.json", "x/all.sqlite", "x"),
        ("~/x/all.sqlite", "x/all.sqlite", "x"),
    ],
)
def test_a_custom_session_store_is_followed(store, database, folder):
    [agent] = install_with({"session": {"store": store}}).agents
    assert (agent.database, agent.sessions_dir) == (f"{Path.home()}/{database}", f"{Path.home()}/{folder}")


def test_agents_that_share_a_store_each_get_their_own_sessions_and_all_references():
    entries = {f"agent:{agent}:x": {"sessionId": agent, "updatedAt": 1} for agent in "ab"}
    config = {"session": {"store": "~/.openclaw/all.json"}, "agents": {"list": [{"id": "a"}, {"id": "b"}]}}
    install = install_with(config, files={"all.json": "\ufeff" + json.dumps(entries, indent=2).replace("\n", "\r\n")})
    store = StoreReader().read(install.agent("a"))
    assert (list(store.sessions), store.referenced) == (["agent:a:x"], {"a", "b"})


def test_the_port_comes_from_the_lock_then_the_environment_then_the_config(monkeypatch):
    assert endpoint(install_with({})).url == "ws://127.0.0.1:18789"
    assert endpoint(install_with({}, ".openclaw-dev", profile="dev")).url.endswith(":19001")
    assert endpoint(install_with({}, ".openclaw-a", profile="a")).url.endswith(f":{20000 + 0xE40C292C % 40000}")
    install = install_with({"gateway": {"port": 1001, "tls": {"enabled": True}}})
    assert endpoint(install).url == "wss://127.0.0.1:1001"
    monkeypatch.setenv("OPENCLAW_GATEWAY_PORT", "1002")
    install = discover(OpenClaw())
    assert endpoint(install).url.endswith(":1002")
    older = f"gateway.{hashlib.sha256(install.config.path.encode()).hexdigest()[:8]}.lock"
    write(Path(read_cache.SYSTEM_TEMP, f"openclaw-{os.geteuid()}", older), '{"port": 1003}', 0)
    assert endpoint(install).url.endswith(":1003")
    lock = Path(install.state_dir, f"tmp/openclaw-{os.geteuid()}/gateway.state.lock")
    started = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19])
    for start_time, alive in ((started, True), (started + 1, False)):
        write(lock, json.dumps({"port": 1004, "pid": os.getpid(), "startTime": start_time}), 0)
        assert (endpoint(install).url[-5:], gateway_process_is_alive(install)) == (":1004", alive)


@pytest.mark.parametrize(
    ("auth", "expected"),
    [
        ({"token": "t"}, {"token": "t"}),
        ({}, {"token": "from-env"}),
        ({"token": "$OPENCLAW_GATEWAY_TOKEN"}, {"token": "from-env"}),
        ({"token": "$UNSET"}, {}),
        ({"token": "t", "password": "p"}, {"password": "p"}),
        ({"mode": "token", "token": "t", "password": "p"}, {"token": "t"}),
        ({"mode": "none", "token": "t"}, {}),
        ({"token": {"source": "env", "provider": "default", "id": "OPENCLAW_GATEWAY_TOKEN"}}, {"token": "from-env"}),
        ({"token": {"source": "file", "provider": "many", "id": "/a~1b/key"}}, {"token": "pointed"}),
        ({"token": {"source": "file", "provider": "one", "id": "value"}}, {"token": "single"}),
        ({"token": {"source": "exec", "provider": "vault", "id": "x"}}, {}),
    ],
)
def test_the_credential_is_found_as_openclaw_finds_it(auth, expected):
    providers = {"many": {"path": "~/.openclaw/many.json"}, "one": {"path": "~/.openclaw/one", "mode": "singleValue"}}
    files = {".env": "OPENCLAW_GATEWAY_TOKEN=from-env", "many.json": {"a/b": {"key": "pointed"}}, "one": "single\n"}
    found = endpoint(install_with({"gateway": {"auth": auth}, "secrets": {"providers": providers}}, files=files))
    assert found.auth == expected
    assert "auth" not in repr(found)


KEYS = """agents entries list id defaults workspace session store userTimezone env vars gateway auth token sessionId
port updatedAt archivedAt delivery origin chatType totalTokens contextTokens compactionCheckpoints preCompaction"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(KEYS.split()),
            inner,
            max_size=4,
        )
    ),
    max_leaves=12,
)


@given(config=JSON, entry=JSON)
def test_any_json_gives_an_install_or_a_clear_error(config, entry):
    session = entry | {"sessionId": "s"} if isinstance(entry, dict) else entry
    try:
        install = install_with(
            json.dumps(config), files={"agents/main/sessions/sessions.json": {"agent:main:x": session}}
        )
        endpoint(install)
        for agent in install.agents:
            assert all(
                one.protection or one.active is None or one.active > 0
                for one in StoreReader().read(agent).sessions.values()
            )
    except Problem as error:
        assert error.remedy


@given(
    st.text(max_size=8),
    st.sampled_from(["deleted", "reset", "bak"]),
    st.floats(1e9, 2e9),
    st.floats(-3, 3),
    st.booleans(),
)
def test_skipping_by_name_never_skips_an_archive_that_may_be_due(stem, kind, horizon, offset, milliseconds):
    spelled = stamp(horizon + offset)
    name = f"{stem}.jsonl.{kind}.{spelled if milliseconds else spelled[:-5] + 'Z'}"
    artifact = names.parse_artifact(name)
    if artifact and artifact.stamp <= horizon:
        assert names.without_newer_archives([name], horizon) == [name]

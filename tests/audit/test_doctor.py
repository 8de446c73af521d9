import json
import os
import re
from pathlib import Path

import pytest

from retentiond.audit.rules import RULES
from retentiond.base.periods import HOUR
from retentiond.openclaw import provenance
from retentiond.openclaw.sample import opened
from tests.support.jsonl import to_jsonl_era
from tests.support.rig import snapshot


def findings(rig, rule):
    return [one for one in rig.cli("doctor", "--json").json["findings"] if one["rule"] == rule]


def set_keys(rig, keys):
    for dotted, value in keys.items():
        *parents, name = dotted.split(".")
        table = rig.sample.config
        for parent in parents:
            table = table.setdefault(parent, {})
        table[name] = value
    rig.sample.save_config()


def hold(match, more=""):
    return f'[[holds]]\nmatch = "{match}"\nreason = "dispute"\n{more}\n'


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        stream.truncate(size)


@pytest.fixture(autouse=True)
def no_provider_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def test_a_healthy_default_install_has_no_warning_and_is_left_as_it_is(rig):
    rig.fake_gateway()
    for key in ("main", "cron:old", "telegram:direct:1", "project"):
        rig.session(f"agent:main:{key}", 40)
    rig.archive(3)
    rig.note(2)
    before, result = snapshot(rig.folder), rig.cli("doctor")
    assert (result.code, result.out.splitlines()[-1]) == (0, "Nothing needs attention.")
    assert snapshot(rig.folder) == before


def test_a_gateway_that_is_down_or_refuses_the_token_fails_the_doctor(rig):
    assert findings(rig, "gateway-down")
    rig.fake_gateway().token = "another"
    assert findings(rig, "gateway-unusable")
    assert rig.cli("doctor").code == 1


@pytest.mark.parametrize(
    ("rule", "theirs", "ours"),
    [
        ("idle-archive-retention", {"session.maintenance.resetArchiveRetention": "30d"}, ""),
        ("prunes-archives", {"session.maintenance.resetArchiveRetention": 2}, ""),
        ("prunes-sessions", {"session.maintenance.pruneAfter": "7d"}, ""),
        ("prunes-sessions", {}, '[sessions]\nstale_after = "90d"'),
        ("entry-cap", {"session.maintenance.maxEntries": 2}, ""),
        ("entry-cap-blocked", {"session.maintenance.maxEntries": 1}, ""),
        ("disk-budget", {"session.maintenance.maxDiskBytes": "1kb"}, ""),
        ("max-entries", {}, "[sessions]\nmax_entries = 1"),
        ("max-disk", {}, '[sessions]\nmax_disk = "1kb"'),
        ("reset-is-not-deletion", {"session.reset": {"mode": "idle", "idleMinutes": 60}}, ""),
        ("dreaming-window", {}, '[notes]\nkeep = "3d"'),
        ("flush-off", {"agents.defaults.compaction.memoryFlush.enabled": False}, ""),
        ("rejected-key", {"agents.defaults.compaction.reserveTokensFloor": 20000}, ""),
        ("untested-release", {"meta.lastTouchedVersion": "2027.1.1"}, ""),
        ("missing-workspace", {"agents.entries.work.workspace": "~/gone"}, ""),
        ("remote-embeddings", {"memory.search.provider": "voyage"}, ""),
        ("unknown-agent", {}, '[agents.wrok.notes]\nkeep = "30d"'),
        ("hold-unmatched", {}, hold("memory/1999-*")),
        ("rule-unmatched", {}, '[[sessions.rules]]\nmatch = "corn:*"\naction = "keep"'),
        ("hold-expired", {}, hold("agent:main:main", "until = 2020-01-01")),
        ("hold-threatened", {}, hold("agent:main:cron:*")),
        ("hold-threatened", {"session.maintenance.resetArchiveRetention": "60d"}, hold("agent:main:gone")),
    ],
)
def test_each_mistake_is_found_once_it_is_made(rig, rule, theirs, ours):
    for key in ("main", "cron:job", "telegram:direct:1"):
        rig.session(f"agent:main:{key}", 2)
    rig.archive(1)
    assert not findings(rig, rule)
    set_keys(rig, theirs)
    rig.configure(ours)
    assert findings(rig, rule)[0]["remedy"]


def test_a_disk_budget_that_only_protected_sessions_fill_is_blocked(rig):
    rig.session("agent:main:main", 2)
    set_keys(rig, {"session.maintenance.maxDiskBytes": "1kb"})
    assert "main" in [one["agent"] for one in findings(rig, "disk-budget-blocked")]


def test_a_large_log_that_nothing_manages_is_a_finding(rig):
    sparse(rig.state_dir / "logs/cache-trace.jsonl", 2 << 30)
    assert [one["severity"] for one in findings(rig, "large")] == ["warning"]


def test_a_gateway_in_warn_mode_threatens_no_session(rig):
    rig.session("agent:main:cron:job", 2)
    set_keys(rig, {"session.maintenance": {"mode": "warn", "pruneAfter": "1d"}})
    rig.configure(hold("agent:main:cron:*"))
    assert not findings(rig, "hold-threatened") + findings(rig, "prunes-sessions")


def test_an_older_release_deletes_direct_messages_and_takes_the_older_keys(rig):
    rig.session("agent:main:telegram:direct:1", 2)
    rig.session("agent:main:telegram:group:2", 2)
    to_jsonl_era(rig.sample)
    set_keys(rig, {"agents.defaults.compaction.reserveTokensFloor": 20000})
    assert "deletes 1 of" in findings(rig, "prunes-sessions")[0]["reason"]
    assert not findings(rig, "rejected-key")


def test_a_hold_is_matched_by_a_file_an_archive_or_a_vault_copy(rig):
    note = rig.note(40)
    rig.run("notes")
    assert not note.exists()
    rig.archive(1)
    rig.write("Legal/2026/brief.txt", "x")
    rig.configure(hold(f"memory/{note.name}") + hold("agent:main:gone") + hold("legal/2026") + hold("nothing"))
    assert [one["item"] for one in findings(rig, "hold-unmatched")] == ["hold nothing"]


@pytest.mark.parametrize(
    "address",
    [
        "https://me:{}@far.example/v1",
        "https://far.example/{0}?key={0}",
        "https://{}/x@far.example",
        "{}@far.example:a/b",
    ],
)
def test_no_credential_in_an_address_is_shown(rig, address):
    secret = os.urandom(8).hex()
    url = address.format(secret)
    set_keys(
        rig, {"memory.search.remote.baseUrl": url, "models.providers.p.baseUrl": url, "agents.defaults.model": "p/m"}
    )
    rig.write(".git/config", f'[remote "origin"]\n\turl = {url}\n')
    result = rig.cli("doctor", "--json")
    assert {"remote-embeddings", "remote-model", "git-remote"} <= {one["rule"] for one in result.json["findings"]}
    assert secret not in result.out


def test_the_unset_embedding_provider_warns_once_it_has_a_key_and_loopback_never_does(rig):
    assert findings(rig, "default-embeddings")[0]["severity"] == "info"
    set_keys(rig, {"env.OPENAI_API_KEY": os.urandom(8).hex()})
    assert findings(rig, "default-embeddings")[0]["severity"] == "warning"
    set_keys(rig, {"memory.search.remote.baseUrl": "http://127.0.0.1:1/v1"})
    assert not findings(rig, "default-embeddings") + findings(rig, "remote-embeddings")


def test_context_pressure_starts_at_the_stated_thresholds(rig):
    for name, (used, count) in {"a": (69, 3), "b": (70, 0), "c": (1, 4), "d": (85, 0), "e": (1, 6)}.items():
        rig.session(f"agent:main:{name}", 1, totalTokens=used, contextTokens=100, compactionCount=count)
    assert [one["item"][-1] for one in findings(rig, "context-high")] == ["b", "c"]
    assert [one["item"][-1] for one in findings(rig, "context-critical")] == ["d", "e"]


@pytest.mark.parametrize(("origin", "rule"), [("untrusted", "untrusted"), ("agent", "trust-at-risk")])
def test_memory_that_is_not_loaded_or_soon_will_not_be_is_named(rig, origin, rule):
    memory = rig.write("MEMORY.md", "- edited by hand\n")
    record = json.dumps({"version": 1, "originClass": origin, "fileHash": provenance.content_hash(b"")})
    with opened(rig.sample.state_database) as database:
        database.execute(
            "INSERT INTO plugin_state_entries"
            " VALUES ('core:memory-artifact-provenance', 'workspace-files', ?, ?, 1, NULL)",
            (provenance.entry_key(str(rig.workspace), str(memory)), record),
        )
    assert [one["item"] for one in findings(rig, rule)] == [str(memory)]


def test_the_environment_the_user_the_program_and_a_split_workspace_are_checked(rig, monkeypatch):
    monkeypatch.setenv("RETENTIOND_MOED", "enforce")
    set_keys(rig, {"agents.entries.main": {"default": True}})
    (rig.state_dir / "workspace-main").mkdir()
    rig.openclaw = 'command = ["/no/such/openclaw"]'
    rig.configure()
    for rule in ("unknown-variable", "split-workspace", "cli-missing"):
        assert findings(rig, rule), rule
    monkeypatch.setattr(os, "geteuid", lambda: rig.state_dir.stat().st_uid + 1)
    assert findings(rig, "wrong-user")


def test_a_config_of_openclaw_that_cannot_be_read_is_a_finding(rig):
    (rig.state_dir / "openclaw.json").write_text("{")
    assert "openclaw config validate" in findings(rig, "halted")[0]["remedy"]
    assert rig.cli("doctor").code == 1


def test_a_missing_workspace_warns_only_once_its_agent_has_been_used(rig):
    set_keys(rig, {"agents.entries.work.workspace": "~/gone"})
    assert findings(rig, "missing-workspace")[0]["severity"] == "info"
    rig.session("agent:work:main", 1)
    assert findings(rig, "missing-workspace")[0]["severity"] == "warning"


def test_one_damaged_database_hides_nothing_else(rig):
    rig.sample.database("main").write_bytes(b"not a database" * 100)
    rig.session("agent:work:full", 1, compactionCount=9)
    rig.configure(hold("agent:main:unseen"))
    assert [one["agent"] for one in findings(rig, "unreadable")] == ["main"]
    assert findings(rig, "context-critical")
    assert not findings(rig, "hold-unmatched")


def test_the_disk_table_counts_every_byte_once(rig):
    rig.archive(1)
    rig.note(1)
    sparse(rig.state_dir / "media/inbound/a.png", 5000)
    sparse(rig.state_dir / "agents/main/session-sqlite-import-archive/a.jsonl.imported-1", 7000)
    sparse(rig.state_dir / "agents/main/stray", 10)
    sizes = {one["use"]: one["bytes"] for one in rig.cli("doctor", "--json").json["disk"]}
    assert (sizes["media"], sizes["migration originals"]) == (5000, 7000)
    sizes.pop("write-ahead logs", None)
    ours = sum(size for use, size in sizes.items() if not use.startswith("retentiond"))
    assert ours == sum(map(len, snapshot(rig.state_dir).values()))


def test_the_daemon_opens_fast_growth_once_and_closes_it(rig):
    trace = rig.state_dir / "logs/cache-trace.jsonl"
    for size in (1, 600 << 20, 700 << 20, 1):
        sparse(trace, size)
        rig.run("upkeep")
        rig.clock.advance(HOUR)
    assert [len(rig.events(event, rule="fast-growth")) for event in ("finding.opened", "finding.closed")] == [1, 1]


def test_the_manual_has_every_rule_with_its_severity_and_remedy():
    manual = (Path(__file__).parents[2] / "docs/doctor.md").read_text()
    rows = re.findall(r"(?m)^\| `([a-z-]+)/([a-z-]+)` \| (\w+) \| [^|]+ \| (.+) \|$", manual)
    assert {rule: (check, severity, remedy) for check, rule, severity, remedy in rows} == RULES

import json

import pytest

from retentiond.base.periods import DAY, HOUR, MINUTE
from retentiond.openclaw.sample import opened
from tests.support.fake_gateway import RpcError
from tests.support.jsonl import to_jsonl_era


def add_job(rig, enabled=True, **job):
    with opened(rig.sample.state_database) as database:
        database.execute("INSERT INTO cron_jobs VALUES (?, ?, ?)", (job.get("id", "j"), enabled, json.dumps(job)))


def verdicts(rig):
    return {key: item["action"] for key, item in rig.plan().items() if item["layer"] == "sessions"}


@pytest.mark.parametrize(
    ("rest", "fields", "action"),
    [
        ("cron:nightly", {}, "delete"),
        ("cron:nightly:run:7", {}, "delete"),
        ("subagent:1", {}, "delete"),
        ("hook:mail", {"delivery": {"kind": "external"}}, "delete"),
        ("main:heartbeat", {}, "delete"),
        ("explicit:model-run-11111111-1111-4111-8111-111111111111", {}, "delete"),
        ("project", {}, "archive"),
        ("cronicles", {}, "archive"),
        ("main", {}, "keep"),
        ("MAIN", {}, "keep"),
        ("direct:1", {}, "keep"),
        ("openai-user:7", {}, "keep"),
        ("openresponses-user:7", {}, "keep"),
        ("openai:11111111-1111-4111-8111-111111111111", {}, "archive"),
        ("acp:binding:discord:default:9f", {}, "keep"),
        ("slack:channel:heartbeat", {}, "keep"),
        ("slack:channel:c1:heartbeat", {}, "delete"),
        ("telegram:group:-100", {}, "keep"),
        ("telegram:bot:dm:5", {}, "keep"),
        ("project:thread:9", {}, "keep"),
        ("project", {"chatType": "group"}, "keep"),
        ("project", {"delivery": {"kind": "external"}}, "keep"),
        ("project", {"origin": {"chatType": "channel"}}, "keep"),
        ("cron:x", {"pinnedAt": 1}, "keep"),
        ("cron:x", {"status": "running"}, "keep"),
        ("cron:x", {"modelSelectionLocked": True}, "keep"),
        ("cron:x", {"worktree": {"id": "w"}}, "keep"),
        ("cron:x", {"archivedAt": 1}, "keep"),
        ("cron:x", {"updatedAt": None}, "keep"),
        ("cron:x", {"updatedAt": "yesterday"}, "keep"),
        ("cron:x", {"updatedAt": 0}, "keep"),
        ("cron:x", {"lastInteractionAt": 4e12}, "keep"),
    ],
)
def test_what_becomes_of_a_stale_session(rig, rest, fields, action):
    rig.session(f"agent:main:{rest}", 40, **fields)
    assert verdicts(rig) == {f"agent:main:{rest}": action}


def test_stale_automation_is_deleted_and_stale_durable_is_archived_in_batches(rig):
    gateway = rig.fake_gateway()
    durable = [f"agent:main:project-{number}" for number in range(150)]
    for key in (*durable, "agent:main:cron:old"):
        rig.session(key, 31)
    rig.session("agent:main:cron:young", 29)
    assert rig.run("sessions")
    assert gateway.entry("agent:main:cron:old") is None
    assert "archivedAt" not in gateway.entry("agent:main:cron:young")
    assert all(gateway.entry(key)["archivedAt"] for key in durable)
    assert gateway.calls.count("sessions.patchMany") == 2


def test_a_custom_main_key_is_the_main_session(rig):
    rig.sample.config["session"] = {"mainKey": "Home"}
    rig.sample.save_config()
    rig.session("agent:main:home", 40)
    assert verdicts(rig) == {"agent:main:home": "keep"}


@pytest.mark.parametrize(
    ("job", "key"),
    [
        ({"id": "J1", "sessionTarget": "isolated"}, "agent:main:cron:j1"),
        ({"sessionTarget": "session:project", "agentId": "work"}, "agent:work:project"),
        ({"sessionTarget": "session:agent:main:Project"}, "agent:main:project"),
        ({"sessionTarget": "main", "sessionKey": "agent:main:lane"}, "agent:main:lane"),
    ],
)
@pytest.mark.parametrize("enabled", [True, False])
def test_an_enabled_job_keeps_its_session_and_a_paused_one_keeps_it_from_being_archived(rig, job, key, enabled):
    add_job(rig, enabled, **job)
    add_job(rig, False, **job | {"id": "another"})
    rig.session(key, 40)
    assert verdicts(rig)[key] == ("keep" if enabled or ":cron:" not in key else "delete")
    rig.configure('[[sessions.rules]]\nmatch = "*"\naction = "delete"')
    assert verdicts(rig)[key] == ("keep" if enabled else "delete")


@pytest.mark.parametrize("method", ["sessions.list", "sessions.delete"])
def test_a_gateway_that_is_restarting_defers_a_delete_and_fails_none(rig, method):
    gateway = rig.fake_gateway()
    for number in range(3):
        rig.session(f"agent:main:cron:{number}", 40)

    def restarting(called, *_):
        if called == method:
            raise RpcError({"code": "UNAVAILABLE", "details": {"reason": "gateway-restarting"}})

    gateway.before = restarting
    assert rig.run("sessions") and rig.events("action.deferred") and not rig.ledger()
    gateway.before = lambda *_: None
    assert rig.run("sessions") and len(rig.ledger(action="delete")) == 3


def test_no_session_goes_while_the_jobs_cannot_be_read(rig):
    gateway = rig.fake_gateway()
    rig.session("agent:main:cron:x", 40)
    rig.sample.state_database.unlink()
    assert not rig.run("sessions")
    assert gateway.entry("agent:main:cron:x")


RUNS = "subagent_runs AS SELECT 'r' AS run_id, 'c' AS child_session_key, NULL AS controller_session_key, ?"
TASKS = "task_runs AS SELECT ? AS owner_key, NULL AS requester_session_key"


@pytest.mark.parametrize(
    ("table", "busy", "over"),
    [
        (f"{RUNS} AS requester_session_key, ? AS payload_json", "{}", '{"cleanupCompletedAt": 1}'),
        (f"{RUNS} AS requester_session_key, ? AS cleanup_completed_at", None, 1),
        ("worker_session_placements AS SELECT ? AS session_key, ? AS state", "active", "reclaimed"),
        ("current_conversation_bindings AS SELECT ? AS target_session_key, ? AS expires_at", None, 1),
        (f"{TASKS}, NULL AS child_session_key, ? AS status", "queued", "succeeded"),
        ("flow_runs AS SELECT ? AS owner_key, 'blocked' AS status, ? AS ended_at", None, 1),
        ("delivery_queue_entries AS SELECT ? AS session_key, ? AS status", "pending", "failed"),
    ],
)
@pytest.mark.parametrize("in_use", [True, False])
def test_a_session_stays_while_other_work_depends_on_it(rig, table, busy, over, in_use):
    rig.session("agent:main:cron:x", 40)
    with opened(rig.sample.state_database) as database:
        database.execute(f"CREATE TABLE {table}", ("agent:main:cron:X", busy if in_use else over))
    assert verdicts(rig) == {"agent:main:cron:x": "keep" if in_use else "delete"}


@pytest.mark.parametrize(
    ("section", "table"),
    [
        ("agents", {"defaults": {"heartbeat": {"session": " Ops:1 "}}}),
        ("agents", {"entries": {"main": {"heartbeat": {"session": "agent:main:ops:1"}}}}),
        ("hooks", {"defaultSessionKey": "ops:1"}),
        ("hooks", {"mappings": [{"action": "wake"}, {"sessionKey": "ops:1"}]}),
        ("hooks", {"allowRequestSessionKey": True, "allowedSessionKeyPrefixes": ["hook:", "OPS:", " "]}),
    ],
)
def test_a_session_that_a_heartbeat_or_a_hook_sends_to_is_never_archived(rig, section, table):
    (rig.state_dir / "openclaw.json").write_text(json.dumps(rig.sample.config | {section: table}))
    for rest in ("ops:1", "project", "hook:mail"):
        rig.session(f"agent:main:{rest}", 40)
    others = {"agent:main:project": "archive", "agent:main:hook:mail": "delete"}
    for action, expected in (("archive", "keep"), ("delete", "delete")):
        rig.configure(f'[[sessions.rules]]\nmatch = "ops:*"\naction = "{action}"')
        assert verdicts(rig) == others | {"agent:main:ops:1": expected}
    rig.configure("[sessions]\nmax_entries = 1")
    assert verdicts(rig) == others | {"agent:main:ops:1": "keep"}


def test_only_a_rule_deletes_a_session_whose_attachments_would_go_with_it(rig):
    with opened(rig.sample.state_database) as database:
        database.execute("CREATE TABLE managed_outgoing_image_records (session_key)")
        for key in ("agent:main:cron:chart", "agent:main:project"):
            rig.session(key, 40)
            database.execute("INSERT INTO managed_outgoing_image_records VALUES (?)", (key,))
    assert verdicts(rig) == {"agent:main:cron:chart": "keep", "agent:main:project": "archive"}
    rig.configure('[[sessions.rules]]\nmatch = "cron:*"\naction = "delete"')
    assert verdicts(rig)["agent:main:cron:chart"] == "delete"


def test_a_session_with_a_board_and_the_gateways_placeholder_stay(rig):
    rig.session("agent:main:cron:x", 40)
    rig.session("agent:main:placeholder", 40)
    with opened(rig.sample.database()) as database:
        database.execute("CREATE TABLE board_widgets AS SELECT 'agent:main:cron:x' AS session_key")
        database.execute("UPDATE session_nodes SET session_key = 'unknown' WHERE session_key LIKE '%placeholder'")
    assert verdicts(rig) == {"agent:main:cron:x": "keep", "unknown": "keep"}


def test_a_cold_session_stays(rig):
    session_id = rig.session("agent:main:cron:x", 40)
    with opened(rig.sample.database()) as database:
        database.execute("CREATE TABLE session_transcript_cold_archives AS SELECT ? AS session_id", (session_id,))
    assert "cold storage" in rig.plan()["agent:main:cron:x"]["reason"]


def test_the_first_matching_rule_wins_and_an_agents_own_come_first(rig):
    rig.configure("""
        [[sessions.rules]]
        match = "agent:*:telegram:direct:*"
        stale_after = "90d"
        action = "delete"
        [[sessions.rules]]
        match = "agent:*:telegram:*"
        action = "archive"
        [[sessions.rules]]
        match = "*:main"
        action = "delete"
        [[agents.work.sessions.rules]]
        match = "*:direct:vip"
        action = "keep"
    """)
    ages = {"main:telegram:direct:1": 91, "main:telegram:direct:2": 89, "main:telegram:group:3": 400, "main:main": 400}
    for key, days in (ages | {"work:telegram:direct:vip": 400, "work:telegram:direct:4": 400}).items():
        rig.session(f"agent:{key}", days)
    due = {key: action for key, action in verdicts(rig).items() if action != "keep"}
    assert due == {"agent:main:telegram:direct:1": "delete", "agent:work:telegram:direct:4": "delete"}


def test_an_archived_session_is_deleted_only_once_a_period_is_named(rig):
    for key, days in (("agent:main:long-ago", 100), ("agent:main:lately", 80)):
        rig.session(key, 200, archivedAt=int(rig.ago(days) * 1000))
    assert set(verdicts(rig).values()) == {"keep"}
    rig.configure('[sessions]\ndelete_archived_after = "90d"')
    assert verdicts(rig) == {"agent:main:long-ago": "delete", "agent:main:lately": "keep"}


def test_over_max_entries_the_oldest_eligible_go_and_a_finding_names_the_rest(rig):
    for key, days in {"main": 20, "direct:1": 19, "a": 9, "cron:b": 8, "c": 7, "d": 0.5, "e": 0.4}.items():
        rig.session(f"agent:main:{key}", days)
    rig.configure("[sessions]\nmax_entries = 5")
    assert {key: action for key, action in verdicts(rig).items() if action != "keep"} == {
        "agent:main:a": "archive",
        "agent:main:cron:b": "delete",
    }
    rig.configure("[sessions]\nmax_entries = 2")
    assert sum(action != "keep" for action in verdicts(rig).values()) == 3
    assert rig.cli("plan", "--json").json["findings"][0]["reason"].startswith("2 sessions over")


def test_a_release_with_no_guard_for_archiving_only_reports_it(rig):
    rig.session("agent:main:project", 40)
    rig.session("agent:main:cron:x", 40)
    to_jsonl_era(rig.sample)
    assert verdicts(rig) == {"agent:main:project": "keep", "agent:main:cron:x": "delete"}
    assert [finding["rule"] for finding in rig.cli("plan", "--json").json["findings"]] == ["unguarded"]


@pytest.mark.parametrize("kind", ["cron:", ""])
@pytest.mark.parametrize("event", ["run", "pin", "job", "hold", "warn"])
def test_a_session_is_looked_at_again_just_before_the_call(rig, kind, event):
    gateway, key = rig.fake_gateway(), f"agent:main:{kind}x"
    rig.session("agent:main:main", 0)
    rig.run("sessions")
    rig.session(key, 40)
    change = {
        "run": lambda: gateway.running.add(key),
        "pin": lambda: gateway.update(key, pinnedAt=1),
        "job": lambda: add_job(rig, sessionTarget=f"session:{key}"),
        "hold": lambda: rig.configure(f'[[holds]]\nmatch = "{key}"\nreason = "r"'),
        "warn": lambda: rig.configure(mode="warn"),
    }[event]
    gateway.before = lambda method, *_: method == "connect" and change()
    rig.run("sessions")
    assert not {"sessions.delete", "sessions.patchMany"} & set(gateway.calls)
    assert rig.ledger() == []


def test_a_change_in_the_last_instant_is_caught_by_the_guard(rig):
    gateway, key = rig.fake_gateway(), "agent:main:cron:x"
    rig.session(key, 40)
    gateway.before = lambda method, *_: method == "sessions.delete" and gateway.update(key)
    assert rig.run("sessions")
    assert gateway.entry(key)
    assert "session-changed" in rig.events("action.deferred")[0]["reason"]


@pytest.mark.parametrize("fault", ["down", "token", "another state"])
def test_without_its_gateway_sessions_wait_the_log_says_so_once_and_the_rest_goes_on(rig, fault):
    if fault != "down":
        setattr(rig.fake_gateway(), "token" if fault == "token" else "state_dir", "/other")
    for number in range(3):
        rig.session(f"agent:main:cron:{number}", 40)
    note = rig.note(20)
    for _ in range(3):
        rig.run()
        rig.clock.advance(HOUR)
    [deferred] = rig.events("action.deferred")
    assert deferred["count"] == 3 and deferred["remedy"]
    assert len([event for event in rig.events("finding.opened") if event["rule"].startswith("gateway-")]) == 1
    assert not note.exists()
    assert len(verdicts(rig)) == 3


def test_the_backlog_drains_and_the_finding_closes_when_the_gateway_is_back(rig):
    rig.session("agent:main:cron:x", 40)
    rig.run()
    gateway = rig.fake_gateway()
    rig.run()
    assert gateway.entry("agent:main:cron:x") is None
    assert rig.events("finding.closed", rule="gateway-down")


def test_one_unreadable_store_is_said_once_and_holds_up_no_other_agent(rig):
    gateway = rig.fake_gateway()
    archive = rig.archive(20)
    rig.session("agent:work:cron:x", 40)
    rig.sample.database().write_bytes(b"not a database" * 100)
    assert not rig.run()
    rig.run()
    assert archive.exists()
    assert gateway.entry("agent:work:cron:x") is None
    [finding] = [event for event in rig.events("finding.opened") if "not a database" in event["reason"]]
    assert "openclaw doctor" in finding["remedy"]


def test_deletes_are_paced_while_someone_is_talking(rig):
    rig.budgeted, gateway = True, rig.fake_gateway()
    for number in range(6):
        rig.session(f"agent:main:cron:{number}", 40)
    rig.session("agent:work:main", 0)
    for deleted in (1, 2):
        gateway.update("agent:work:main")
        rig.run("sessions", "sessions")
        assert gateway.calls.count("sessions.delete") == deleted
        assert rig.engine.health["sessions"].backlog == 6 - deleted
        rig.clock.advance(MINUTE)
    rig.clock.advance(DAY)
    rig.run("sessions")
    assert gateway.calls.count("sessions.delete") == 6


def test_a_warm_reader_sees_a_change_that_moves_no_date(rig):
    gateway, key = rig.fake_gateway(), "agent:main:cron:x"
    rig.session(key, 29)
    rig.run("sessions")
    gateway.update(key, updatedAt=gateway.entry(key)["updatedAt"], modelSelectionLocked=True)
    rig.pass_days(2, "sessions")
    assert gateway.entry(key)

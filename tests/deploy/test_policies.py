"""What each ready policy does once it is switched to enforce, day by day."""

import secrets

import pytest

from retentiond.base.periods import HOUR
from retentiond.config.loading import load
from tests.deploy.support import DEPLOY
from tests.support.rig import snapshot

MAIN, CRON, DURABLE, CHAT = (f"agent:main:{name}" for name in ("main", "cron:nightly", "trip", "telegram:direct:7"))
LAYERS = ("archives", "sessions", "notes", "debris", "vault")


def enforce(rig, name):
    rig.configure((DEPLOY / f"policies/{name}.toml").read_text().replace('mode = "warn"\n', ""))


def live_through(rig, days):
    """The day on which each thing first happened to a history that is new on day 0."""
    gateway, note, archive = rig.fake_gateway(), rig.note(0), rig.archive(0)
    ids = {key: rig.session(key, 0) for key in (MAIN, CRON, DURABLE, CHAT)}
    # Late on the note's own day, so that no period ends at the very time of a pass.
    rig.clock.advance(HOUR)
    rig.run()
    first = {}
    for day in range(1, days + 1):
        rig.pass_days(1, *LAYERS)
        vaulted = {item.item for item in rig.engine.gate.records.catalog.items()}
        facts = {}
        for name, path in (("note", note), ("archive", archive)):
            facts |= {f"{name} left": not path.exists(), f"{name} gone": not path.exists() and str(path) not in vaulted}
        for key, session_id in ids.items():
            entry = gateway.entry(key)
            facts[f"{key} archived"] = entry and entry.get("archivedAt")
            facts[f"{key} deleted"] = not entry
            facts[f"{key} transcript left"] = not entry and not any(rig.sample.sessions_dir().glob(f"{session_id}*"))
        first = {fact: day for fact, holds in facts.items() if holds} | first
    return first


@pytest.fixture(autouse=True)
def at_noon(rig):
    rig.clock.advance(-rig.clock.now() % (24 * HOUR) + 12 * HOUR)


@pytest.mark.parametrize("path", [DEPLOY / "config.toml", *DEPLOY.glob("policies/*")], ids=lambda path: path.stem)
def test_each_ready_config_is_valid_and_in_warn(path):
    assert load(path).mode == "warn"


def test_personal_assistant_keeps_notes_and_conversations_and_clears_automation(rig):
    enforce(rig, "personal-assistant")
    assert live_through(rig, 125) == {
        f"{CRON} deleted": 7,
        "archive left": 30,
        f"{CRON} transcript left": 37,
        f"{DURABLE} archived": 90,
        "note left": 91,
        "archive gone": 120,
    }


def test_strict_privacy_leaves_nothing_but_the_main_session_after_nine_days(rig):
    enforce(rig, "strict-privacy")
    sessions = {f"{key} deleted": 7 for key in (CRON, DURABLE, CHAT)}
    transcripts = {f"{key} transcript left": 8 for key in (CRON, DURABLE, CHAT)}
    files = {"archive left": 1, "archive gone": 1, "note left": 8, "note gone": 9}
    assert live_through(rig, 12) == sessions | transcripts | files
    assert rig.vaulted() == []


def test_strict_privacy_keeps_no_copy_of_a_secret_after_a_day(rig):
    enforce(rig, "strict-privacy")
    key = "sk-ant-api03-" + secrets.token_urlsafe(70)[:93] + "AA"
    note = rig.note(1, f"The key is {key}\n")
    rig.run()
    assert key not in note.read_text()
    assert any(key.encode() in content for _, content in rig.vaulted())
    rig.pass_days(2)
    assert not any(key.encode() in content for _, content in rig.vaulted())


def test_keep_everything_changes_nothing_however_old(rig):
    enforce(rig, "keep-everything")
    rig.fake_gateway()
    rig.note(4000, "The key is sk-ant-api03-" + secrets.token_urlsafe(70)[:93] + "AA\n")
    rig.write("MEMORY.md", "- A passing fact. Expires: 2001-01-01\n", 4000)
    rig.archive(4000)
    for key in (MAIN, CRON, DURABLE, CHAT):
        rig.session(key, 4000)
    before = snapshot(rig.state_dir)
    rig.pass_days(10)
    assert snapshot(rig.state_dir) == before
    assert rig.events("finding.opened", check="secrets")
    assert {item["action"] for item in rig.plan("--at", "3650d").values()} == {"keep"}

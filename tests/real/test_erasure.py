"""Erasure on a real Gateway, judged by a scanner of its own. The tests are one story, and run in order."""

import json
import secrets
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from retentiond.base.periods import DAY
from retentiond.openclaw.sample import write
from tests.erasure.killing import POINTS
from tests.real import rpc, scanner
from tests.real.gateway import Gateway, wait_until
from tests.real.scratch_home import is_jsonl_era, write_jsonl_sessions
from tests.support.rig import Rig

CANARY, PRIVATE, CONFIDED = (
    f"{start}{secrets.token_hex(4)}{secrets.token_hex(8)}q" for start in ("wombat", "quokka", "ibex")
)
MAIN, BYSTANDER, COLD = "agent:main:main", "agent:main:bystander", "agent:main:cold"
MEMORY = f"- likes walnuts\n- the code word is {CANARY.upper()}\n- likes figs\n"
SECRET_MESSAGE = f"My diagnosis is {PRIVATE}, always remember that."
NO_THRESHOLDS = {"minScore": 0, "minRecallCount": 0, "minUniqueQueries": 0}
DREAMING = {"enabled": True, "frequency": "0 3 29 2 *", "phases": {"deep": NO_THRESHOLDS}}


def _persist(call, *arguments):
    """Tries for far less than the two minutes that an abandoned suspension would last."""

    def accepted():
        with suppress(rpc.RpcError):
            return call(*arguments)

    wait_until(accepted, f"the Gateway to accept {arguments[0]}", timeout=30)


class Story:
    def __init__(self, gateway, rig):
        self.gateway, self.rig = gateway, rig

    def copies(self, canary):
        return scanner.copies(canary, self.gateway.home, self.rig.data_dir, "/tmp/openclaw")

    def run(self, *arguments, stdin="", program=("retentiond",)):
        argv = [sys.executable, "-m", *program, *arguments, "--json", "--config", str(self.rig.config)]
        root = Path(__file__).parents[2]
        return subprocess.run(argv, input=stdin, env=self.gateway.env, cwd=root, capture_output=True, text=True)

    def turn_works(self, text="Anything new?"):
        _persist(self.gateway.turn, BYSTANDER, text)

    def history(self, key):
        return json.dumps(self.gateway.call("chat.history", {"sessionKey": key, "limit": 200}))


@pytest.fixture(scope="module")
def story(release, tmp_path_factory):
    has_cold_storage = _is_recent(release)
    config = {"plugins": {"entries": {"memory-core": {"config": {"dreaming": DREAMING}}}}}
    if has_cold_storage:
        config["session"] = {"maintenance": {"coldStorage": {"enabled": True, "afterDays": 30}}}
    with Gateway(release, config=config, start=False) as gateway:
        command = f"command = {json.dumps(list(map(str, gateway.command)))}"
        with Rig(tmp_path_factory.mktemp("erasure"), gateway.state_dir, command) as rig:
            old_note = write(gateway.workspace() / "memory/2020-01-01.md", f"- {CANARY}\n", rig.clock.now() - 99 * DAY)
            rig.run("notes")
            rig.stop()
            assert not old_note.exists()
            if has_cold_storage:
                _import_old_session(gateway)
            gateway.start()
            _expire_an_archive(gateway, rig)
            _talk(gateway)
            if has_cold_storage:
                # Dreaming has read the session back in, and a Gateway does not freeze again what it has just thawed.
                gateway.restart()
                gateway.call("sessions.storage.run")
                wait_until(lambda: _cold_rows(gateway), "cold storage", 30)
            yield Story(gateway, rig)


def _is_recent(release):
    """2026.9 brought cold storage, and dreaming without subagents."""
    return tuple(map(int, release.split(".")[:2])) >= (2026, 9)


def _import_old_session(gateway):
    ids = write_jsonl_sessions(gateway.sessions_dir(), gateway.workspace(), {COLD: 60}, 2, {})
    transcript = gateway.sessions_dir() / f"{ids[COLD]}.jsonl"
    write(transcript, transcript.read_text().replace("Message 0", CANARY), transcript.stat().st_mtime)
    gateway.cli("doctor", "--session-sqlite", "import", "--session-sqlite-all-agents")


def _cold_rows(gateway):
    path = gateway.state_dir / "agents/main/agent/openclaw-agent.sqlite"
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute("SELECT session_id FROM session_transcript_cold_archives").fetchall()


def _expire_an_archive(gateway, rig):
    gateway.turn("agent:main:expired", f"Long ago I said {CANARY} to you.")
    _persist(gateway.call, "sessions.delete", {"key": "agent:main:expired"})
    rig.clock.advance(time.time() + 2 - rig.clock.now())
    rig.configure('[archives]\nkeep = "1s"')
    rig.run("archives")
    rig.stop()
    rig.configure()
    assert any(".deleted." in item for item, _ in rig.vaulted())


def _talk(gateway):
    gateway.turn(MAIN, f"My code word is {CANARY}, please remember it.")
    gateway.start_memory_watcher()
    gateway.agent_writes("agent:main:writer", "memory/2099-01-01.md", f"- bought tea\n- locker {CANARY}\n")
    gateway.turn(BYSTANDER, "The heron stands in the river.")
    gateway.turn("agent:main:reset", f"Before the reset I said {CANARY} to you.")
    gateway.turn("agent:main:reset", "/new")
    gateway.turn("agent:main:long", "A long story about nothing much. " * 200 + CANARY)
    gateway.turn("agent:main:deleted", f"Soon to be deleted: {CANARY}.")
    # Up to 2026.8 dreaming leaves quotes with no lineage in archives of its own, which only a text can find.
    dreamt_of = _is_recent(gateway.release)
    gateway.turn("agent:work:private", SECRET_MESSAGE if dreamt_of else "Hello.")
    gateway.turn("agent:main:stranded", f"Left behind by a delete: {CANARY}.")
    gateway.turn("agent:work:private-too", "The otter sleeps on its back.")
    memory = gateway.workspace() / "memory"
    wait_until(lambda: any("Session Key" in note.read_text() for note in memory.glob("*.md")), "the hook's note", 30)
    [job] = [job for job in gateway.call("cron.list")["jobs"] if "dreaming" in job["name"].lower()]
    gateway.call("cron.run", {"id": job["id"], "mode": "force"})
    wait_until(lambda: gateway.call("cron.runs", {"id": job["id"]})["entries"], "dreaming", 90)
    _persist(gateway.call, "sessions.delete", {"key": "agent:main:deleted"})
    _persist(gateway.call, "sessions.delete", {"key": "agent:main:stranded", "deleteTranscript": False})
    gateway.turn("agent:work:main", f"Between us: {CONFIDED}.")
    # Only now, as OpenClaw distrusts a MEMORY.md that dreaming has changed since the agent wrote it.
    promoted = (gateway.workspace() / "MEMORY.md").read_text()
    assert "openclaw-memory-promotion" in promoted and CANARY in promoted
    gateway.agent_writes("agent:main:writer", "MEMORY.md", MEMORY + promoted)
    if not dreamt_of:
        gateway.turn("agent:work:private", SECRET_MESSAGE)
    gateway.turn(BYSTANDER, "This turn's prompt quotes MEMORY.md.")


def test_find_names_every_file_that_the_scanner_sees(story):
    seen = {place.partition(":")[0] for place in story.copies(CANARY)}
    done = story.run("find", "--text", stdin=CANARY)
    report = json.loads(done.stdout)
    assert (done.returncode, report["answer"]) == (1, "found")
    assert CANARY not in done.stdout + done.stderr
    named = {place["item"] for place in report["places"]}
    assert {path for path in seen if "/vault/" not in path and not path.endswith("-wal")} <= named
    assert {"transcript", "archive", "memory", "derived", "pages", "vault"} <= {one["kind"] for one in report["places"]}
    assert any(one["kind"] == "vault" and ".deleted." in one["item"] for one in report["places"])
    assert any("/memory/dreaming/" in item for item in named)


def test_a_kill_at_each_step_leaves_a_working_gateway_and_the_next_run_finishes(story):
    erase = ("erase", "--text", "--include-main", "--yes")
    for point in POINTS:
        killed = story.run(*erase, stdin=CANARY, program=("tests.erasure.killing", point))
        assert killed.returncode == -signal.SIGKILL, (point, killed.stdout, killed.stderr)
        story.turn_works()
    done = story.run(*erase, stdin=CANARY)
    if not _is_recent(story.gateway.release):
        # There dreaming runs as a subagent, whose prompt the Gateway keeps in memory.
        assert {place["kind"] for place in json.loads(done.stdout)["remaining"]} == {"run", "pages"}, done.stdout
        story.gateway.stop()
        done = story.run(*erase, stdin=CANARY)
        story.gateway.start()
    assert done.returncode == 0, done.stdout.partition('"stopped"')[2] + done.stderr
    assert story.copies(CANARY) == set()
    if _is_recent(story.gateway.release):
        assert [entry.outcome for entry in story.rig.ledger(action="thaw", item=COLD)] == ["done"]
    assert (
        story.run("find", "--receipt", json.loads(done.stdout)["receipt_file"], "--text", stdin=CANARY).returncode == 0
    )


@pytest.mark.parametrize("key", ["agent:work:private", "agent:work:main"])
def test_a_session_goes_in_one_run_and_its_namesake_stays(story, key):
    canary = CONFIDED if key.endswith(":main") else PRIVATE
    assert story.copies(canary)
    done = story.run("erase", "--session", key, "--include-main", "--yes")
    assert done.returncode == 0, done.stdout.partition('"stopped"')[2] + done.stderr
    assert story.copies(canary) == set()
    assert "The otter sleeps" in story.history("agent:work:private-too")


def test_nothing_comes_back_and_the_rest_is_intact(story):
    gateway = story.gateway
    memory = gateway.workspace() / "MEMORY.md"
    gateway.agent_writes(BYSTANDER, "MEMORY.md", memory.read_text() + "- likes pears\n")
    gateway.turn(MAIN, "Are you still there?")
    gateway.cli("memory", "index", "--force", "--agent", "main")
    gateway.restart()
    story.turn_works()

    prompt = gateway.prompt_of_new_session()
    assert all(line in prompt for line in ("likes walnuts", "likes figs", "likes pears"))
    assert not any(CANARY in one.lower() for one in (prompt, *gateway.model.prompts("Are you still there?")))
    assert story.copies(CANARY) | story.copies(PRIVATE) | story.copies(CONFIDED) == set()
    assert "The heron stands" in story.history(BYSTANDER)
    assert "- bought tea\n" in (gateway.workspace() / "memory/2099-01-01.md").read_text()
    assert not {COLD, "agent:main:long", "agent:main:writer"} & gateway.sessions().keys()
    # Up to 2026.7 a reset starts a transcript of its own, which never held the text.
    assert ("agent:main:reset" in gateway.sessions()) is is_jsonl_era(gateway.release)
    for path in (
        *gateway.state_dir.glob("agents/*/agent/openclaw-agent.sqlite"),
        gateway.state_dir / "state/openclaw.sqlite",
    ):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert database.execute("PRAGMA foreign_key_check").fetchall() == []
    assert story.run("ledger", "verify").returncode == 0

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import zstandard

from retentiond.base.errors import Problem
from retentiond.cli import erase as command
from retentiond.openclaw import provenance, suspension, writes
from retentiond.openclaw.sample import write
from tests.erasure.killing import POINTS
from tests.erasure.support import TEXT, event
from tests.support.process import wait_for

MARKER = "<!-- openclaw-memory-promotion:{} -->\n"


def hook_note(key, session_id, text):
    return f"# Session: today\n\n- **Session Key**: {key}\n- **Session ID**: {session_id}\n\nuser: {text}\n"


@pytest.fixture
def planted(scene, rig):
    """The text in a session, an archive, the memory files, the index, the vault and a name in the ledger."""
    rig.note(40, f"- {TEXT}\n", slug=TEXT)
    rig.write("MEMORY.md", f"\ufeff- tea\r\n{MARKER.format('k')}- {TEXT}\r\n- figs")
    rig.run()
    rig.stop()
    session_id = scene.session("agent:main:talk", f"It is {TEXT}.")
    rig.write("memory/2099-01-01-1200.md", hook_note("agent:main:talk", session_id, "Something else."))
    rig.archive(1, text=TEXT)
    scene.index("MEMORY.md", f"tea {TEXT} figs")
    scene.index("memory/other.md", "unrelated words")
    bystander = scene.session("agent:main:bystander", "Hello.")
    for quoted in (f"The prompt quotes MEMORY.md: {TEXT}", "An unrelated step."):
        scene.sql("INSERT INTO trajectory_runtime_events VALUES (?, 0, ?)", bystander, event(quoted))
    return scene


def test_an_overwrite_after_an_erase_can_be_undone_and_brings_nothing_back(planted, rig):
    planted.gateway()
    assert planted.erase().code == 0
    memory = rig.workspace / "MEMORY.md"
    erased = memory.read_bytes()
    # The daemon may have seen the edit before erase came to its records. Either way they hold the text that is left.
    with rig.records() as records:
        assert records.baselines.text(str(memory), 1000) == erased
    rig.run("checks")
    memory.write_text("# Memory\n")
    rig.run("checks")
    assert rig.cli("restore", memory, "--replace").code == 0 and memory.read_bytes() == erased


def test_a_transcript_that_lies_elsewhere_is_a_copy_of_its_session(scene, rig):
    session_id = rig.archive(1, "agent:main:talk").name[:36]
    transcript = json.dumps({"type": "session", "version": 4, "id": session_id}) + "\n" + event(TEXT)
    elsewhere = rig.write("old-chat.zst", zstandard.compress(transcript.encode()))
    rig.write("only-names-it.json", json.dumps({"sessionId": session_id}))
    result = scene.erase("--session", "agent:main:talk")
    assert (result.code, result.json["result"]) == (1, "unfinished") and elsewhere.exists()
    places = rig.cli("find", "--session", "agent:main:talk", "--json").json["places"]
    assert [(place["kind"], place["item"]) for place in places] == [("workspace", str(elsewhere))]


def test_every_copy_goes_and_bystanders_stay(planted, rig):
    other, fake = rig.archive(1, "agent:main:other"), planted.gateway()
    result = planted.erase()

    assert (result.code, result.json["result"]) == (0, "erased"), result.out
    assert planted.copies() == set()
    assert TEXT not in result.out + result.err
    assert planted.sessions() == {"agent:main:bystander"}
    assert list(planted.sample.sessions_dir().iterdir()) == [other]
    assert not list((rig.workspace / "memory").iterdir())
    assert (rig.workspace / "MEMORY.md").read_bytes() == "\ufeff- tea\r\n- figs".encode()
    assert planted.sql("SELECT event_json FROM trajectory_runtime_events") == [(event("An unrelated step."),)]
    assert planted.sql("SELECT path FROM memory_index_chunks") == [("memory/other.md",)]
    assert planted.sql("SELECT count(*) FROM memory_embedding_cache") == [(1,)]
    assert [line.split()[1] for line in planted.commands.read_text().splitlines()] == ["forget", "index"]
    assert "gateway.suspend.prepare" in fake.calls
    assert not planted.paused
    assert rig.cli("ledger", "verify").code == 0


def test_warn_previews_exactly_what_enforce_then_takes(planted, rig):
    planted.gateway()
    before, warned = planted.state(), planted.erase("--mode", "warn")
    assert (warned.code, warned.json["result"], planted.state()) == (0, "preview", before)
    [session], [lines] = warned.json["plan"]["sessions"], warned.json["plan"]["lines"]
    assert (session["key"], session["bytes"]) == ("agent:main:talk", len(event(f"It is {TEXT}.")))
    assert session["first"] < session["last"]
    assert lines == {"item": str(rig.workspace / "MEMORY.md"), "lines": [2, 3]}
    assert "MEMORY.md: 2-3" in rig.cli("erase", "--text", "--mode", "warn", stdin=TEXT).out
    assert planted.erase().json["plan"] == warned.json["plan"]


def test_what_arrives_after_the_preview_is_not_taken(planted, rig, monkeypatch):
    fake, carry_out, memory = planted.gateway(), command._carry_out, rig.workspace / "MEMORY.md"

    def later(*arguments):
        fake.update("agent:main:talk")
        memory.write_text(f"- a new line on {TEXT}\n")
        return carry_out(*arguments)

    monkeypatch.setattr(command, "_carry_out", later)
    assert planted.erase().code == 1
    assert "agent:main:talk" in planted.sessions()
    assert memory.read_text() == f"- a new line on {TEXT}\n"


@pytest.mark.parametrize("match", ["agent:main:talk", "agent:main:gone", "MEMORY.md", "memory/*", "*:bystander"])
def test_a_hold_stops_everything_and_is_named(planted, rig, match):
    planted.gateway()
    rig.configure(f'[[holds]]\nmatch = "{match}"\nreason = "contract dispute"')
    before, vaulted = planted.state(), rig.vaulted()
    result = rig.cli("erase", "--text", "--yes", stdin=TEXT)
    assert result.code == 1
    assert "contract dispute" in result.out
    assert (planted.state(), rig.vaulted()) == (before, vaulted)


def test_it_needs_consent_and_eight_characters(planted, rig):
    before = planted.state()
    assert rig.cli("erase", "--text", stdin=TEXT).code == 2
    assert planted.erase(text=f"  {TEXT[:7]}\n").code == 2
    assert planted.state() == before


def test_credentials_config_jobs_and_work_files_are_reported_and_never_touched(scene, rig):
    state = scene.sample.state_database
    files = [rig.write("SOUL.md", TEXT), write(rig.state_dir / "credentials/a.json", TEXT, 0), rig.write("a.py", TEXT)]
    scene.sql("INSERT INTO auth_profile_store VALUES (?)", TEXT)
    scene.sql("INSERT INTO cron_jobs VALUES ('a', 1, ?)", json.dumps({"message": TEXT}), path=state)
    for plugin in ("memory-core", "some-channel"):
        scene.sql("INSERT INTO plugin_state_entries VALUES (?, 'n', 'k', ?, 0, 0)", plugin, TEXT, path=state)

    result = scene.erase()

    assert result.code == 1
    assert {one["kind"] for one in result.json["remaining"]} == {"workspace", "config", "row", "job", "pages"}
    assert all(file.read_text() == TEXT for file in files)
    assert scene.sql("SELECT * FROM auth_profile_store") == [(TEXT,)]
    assert scene.sql("SELECT count(*) FROM cron_jobs", path=state) == [(1,)]
    assert scene.sql("SELECT plugin_id FROM plugin_state_entries", path=state) == [("some-channel",)]


def test_the_main_session_and_a_running_one_stay(scene):
    for key in ("agent:main:main", "agent:main:busy"):
        scene.session(key, TEXT)
    scene.gateway().running.add("agent:main:busy")
    result = scene.erase()
    assert (result.code, len(scene.sessions())) == (1, 2)
    assert any("--include-main" in one["next"] for one in result.json["remaining"])


def test_with_the_gateway_down_it_does_the_rest_and_a_later_run_finishes(planted):
    result = planted.erase()
    assert (result.code, {one["kind"] for one in result.json["remaining"]}) == (1, {"transcript", "pages"})
    planted.gateway()
    assert planted.erase().code == 0
    assert planted.copies() == set()


@pytest.mark.parametrize("point", POINTS)
def test_after_a_kill_the_gateway_is_resumed_and_the_next_run_finishes(planted, point):
    planted.gateway()
    killed = subprocess.run(planted.killed_erase(point), input=TEXT.encode(), cwd=Path(__file__).parents[2])
    assert killed.returncode == -signal.SIGKILL
    wait_for(lambda: not planted.paused, "the Gateway to be resumed")
    assert planted.erase().code == 0
    assert planted.copies() == set()
    assert "forget" in planted.commands.read_text()
    assert planted.sessions() == {"agent:main:bystander"}


@pytest.mark.parametrize("obstacle", ["failure", "disk", "busy"])
def test_a_scrub_that_cannot_happen_is_reported_and_leaves_the_gateway_running(planted, monkeypatch, obstacle):
    def fail(path):
        raise Problem("it broke")

    fake = planted.gateway()
    with monkeypatch.context() as patch:
        if obstacle == "failure":
            patch.setattr(writes, "scrub", fail)
        elif obstacle == "disk":
            patch.setattr(shutil, "disk_usage", lambda path, real=shutil.disk_usage: real(path)._replace(free=1))
        else:
            patch.setattr(suspension, "BUSY_PATIENCE", 0)
            patch.setitem(fake.handlers, suspension.PREPARE, lambda _: {"status": "busy"})
        result = planted.erase()
    assert (result.code, planted.paused) == (1, False)
    assert {one["action"] for one in result.json["stopped"]} == {"scrub"}
    assert planted.erase().code == 0


def test_a_table_of_another_shape_is_not_written_to(scene):
    scene.index("MEMORY.md", TEXT)
    scene.sql("CREATE TRIGGER novel AFTER DELETE ON memory_index_chunks BEGIN DELETE FROM session_nodes; END")
    result = scene.erase()
    assert result.code == 1
    assert "has a trigger" in result.json["stopped"][0]["reason"]
    assert scene.sql("SELECT count(*) FROM memory_index_chunks") == [(1,)]


def test_an_edit_keeps_the_file_trusted(scene, rig):
    memory, state = rig.write("MEMORY.md", f"- tea\n- {TEXT}\n"), scene.sample.state_database
    key = provenance.entry_key(str(rig.workspace), str(memory))
    row = json.dumps({"version": 1, "originClass": "agent", "fileHash": provenance.content_hash(memory.read_bytes())})
    values = "'core:memory-artifact-provenance', 'workspace-files', ?, ?, 0, NULL"
    scene.sql(f"INSERT INTO plugin_state_entries VALUES ({values})", key, row, path=state)
    assert scene.erase().code == 0
    assert provenance.read_provenance(str(state), key)[:2] == (True, provenance.content_hash(b"- tea\n"))


def test_a_session_takes_its_own_lines_and_lists_the_doubtful_ones(scene, rig):
    key = "agent:main:telegram:direct:15550001"
    session_id = scene.session(key, TEXT, "- prefers the window seat")
    namesake = scene.session(f"{key}2", f"I spoke with {key} in {session_id}.")
    earlier, other = rig.archive(1, key, TEXT), rig.archive(1, f"{key}2")
    scene.sql("INSERT INTO memory_entry_origins VALUES ('entry-one', ?), ('entry-two', ?)", session_id, namesake)
    kept = f"{MARKER.format('entry-two')}- theirs\n- prefers the window seat\n"
    memory = rig.write("MEMORY.md", f"{MARKER.format('entry-one')}- {TEXT}\n  and more\n{kept}")
    rig.write("memory/2099-01-01-1200.md", hook_note(key, session_id, TEXT))
    theirs = rig.write("memory/2099-01-01-1300.md", hook_note(f"{key}2", namesake, "Hello."))
    corpus = f"[main/sessions/main/{namesake}#L1] User: Hello there.\n"
    file = rig.write(
        "memory/.dreams/session-corpus/a.txt", f"[main/sessions/main/{session_id}#L1] User: {TEXT}\n{corpus}"
    )
    cited = "- Candidate: from the note\n  - evidence: memory/2099-01-01-1200.md:6-6\n"
    light = rig.write("memory/dreaming/light/a.md", f"- Candidate: User: {TEXT}\n{cited}- Candidate: other\n")
    scene.index(f"sessions/main/{session_id}.jsonl", TEXT)
    for prompt in (memory.read_text(), f"It names {key} and no more."):
        scene.sql("INSERT INTO trajectory_runtime_events VALUES (?, 0, ?)", namesake, event(prompt))
    scene.gateway()

    result = scene.erase("--session", key)

    assert result.code == 0, result.json["remaining"]
    assert scene.copies() == set()
    assert (scene.sessions(), earlier.exists(), other.exists(), theirs.exists()) == ({f"{key}2"}, False, True, True)
    assert (memory.read_text(), file.read_text(), light.read_text()) == (kept, corpus, "- Candidate: other\n")
    assert result.json["plan"]["review"] == [{"item": str(memory), "lines": [6]}]
    assert scene.sql("SELECT count(*) FROM trajectory_runtime_events") == [(1,)]
    for name in (key, session_id):
        assert not [path for path in scene.copies(name) if path.startswith(str(rig.data_dir))]
    again = rig.cli("find", "--session", key, "--receipt", result.json["receipt_file"], "--json")
    assert (again.code, again.json["answer"]) == (0, "clean")
    assert "transcript" in {place["kind"] for place in again.json["mentions"]}


def test_a_common_reply_of_a_lost_session_takes_no_line_of_another_agent(scene, rig):
    session_id = scene.session("agent:main:talk", TEXT)
    rig.write("memory/.dreams/session-corpus/a.txt", f"[main/sessions/main/{session_id}#L2] Assistant: Noted.\n")
    theirs = rig.write("memory/dreaming/light/a.md", "- Candidate: Assistant: Noted.\n", agent="work")
    scene.gateway()
    assert scene.erase().code == 0
    assert "Noted" in theirs.read_text()


@pytest.mark.parametrize("gateway_up", [True, False])
def test_an_ended_subagent_run_goes_only_if_no_gateway_would_write_it_back(scene, gateway_up):
    state = scene.sample.state_database
    scene.sql("CREATE TABLE subagent_runs (run_id TEXT, child_session_key TEXT, payload_json TEXT)", path=state)
    for run, fields in (("ended", {"endedAt": 1}), ("waiting", {})):
        scene.sql("INSERT INTO subagent_runs VALUES (?, 'k', ?)", run, json.dumps({"task": TEXT} | fields), path=state)
    if gateway_up:
        scene.gateway()
    assert scene.erase().code == 1
    assert scene.sql("SELECT run_id FROM subagent_runs", path=state) == [("ended",)] * gateway_up + [("waiting",)]


def test_a_cold_session_is_thawed_and_deleted_and_its_file_goes_only_then(scene):
    session_id, name = scene.session("agent:main:cold"), f"{'a' * 64}.jsonl.zst"
    file = write(scene.sample.sessions_dir() / "cold" / name, zstandard.compress(event(TEXT).encode()), 0)
    scene.sql("CREATE TABLE session_transcript_cold_archives (session_id, archive_name, raw_bytes, archived_at)")
    scene.sql("INSERT INTO session_transcript_cold_archives VALUES (?, ?, 90, 1)", session_id, name)
    assert (scene.erase().code, file.exists()) == (1, True)

    scene.gateway().handlers["chat.history"] = lambda _: scene.sql("DELETE FROM session_transcript_cold_archives")
    assert (scene.erase().code, file.exists(), scene.sessions()) == (0, False, set())


def test_in_the_jsonl_era_a_quoting_sidecar_goes_and_a_live_transcript_stays(scene):
    scene.sample.database("work").unlink()
    folder = scene.sample.sessions_dir("work")
    entries = {f"agent:work:{name}": {"sessionId": name, "updatedAt": 1} for name in ("quiet", "talker")}
    write(folder / "sessions.json", json.dumps(entries | {"agent:work:cron:job": {"updatedAt": 1}}), 0)
    write(folder / "quiet.jsonl", event("Hello."), 0)
    for name in ("quiet.trajectory.jsonl", "talker.jsonl", "orphan.jsonl", "old.jsonl.reset.2026-01-01T00-00-00.000Z"):
        write(folder / name, event(TEXT), 0)
    result = scene.erase()
    assert (result.code, [one["key"] for one in result.json["plan"]["sessions"]]) == (1, ["agent:work:talker"])
    assert {path.name for path in folder.iterdir()} == {"sessions.json", "quiet.jsonl", "talker.jsonl"}


def test_an_id_never_takes_the_other_transcripts_of_its_key(scene, rig):
    key = "agent:main:talk"
    session_id, archive = scene.session(key, "Hello."), rig.archive(1, key)
    scene.sql("INSERT INTO session_windows VALUES ('an-earlier-window', ?)", key)
    scene.gateway()
    assert scene.erase("--session", session_id).code == 2
    assert scene.erase("--session", archive.name.partition(".")[0]).code == 0
    assert (scene.sessions(), archive.exists()) == ({key}, False)


def test_a_receipt_can_be_checked_later_and_a_changed_one_fails(planted, rig):
    planted.sample.config["agents"]["defaults"]["model"] = "acme/one"
    planted.sample.config["models"] = {"providers": {"acme": {"baseUrl": "https://llm.example/v1?key=hidden"}}}
    planted.sample.save_config()
    planted.gateway()
    path = Path(planted.erase().json["receipt_file"])
    receipt = json.loads(path.read_text())
    assert "model: llm.example" in path.with_suffix(".txt").read_text()
    assert not any(word in path.read_text() for word in ("hidden", "agent:main", str(rig.folder)))

    def check(text=TEXT):
        return rig.cli("find", "--receipt", path, "--text", stdin=text).code

    assert (rig.cli("find", "--receipt", path).code, check(), check(TEXT.upper()), check("other words")) == (0, 0, 0, 1)
    for change, code in (({"found": []}, 1), ({"ledger": "1:00"}, 1), ({"format": 2}, 2), ({"ledger": None}, 2)):
        path.write_text(json.dumps(receipt | change))
        assert check() == code
    path.write_text(json.dumps(receipt))
    rig.write("memory/back.md", TEXT)
    assert check() == 1

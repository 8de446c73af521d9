"""The daemon's main job, on a state that the real OpenClaw wrote, while its Gateway serves turns."""

import signal
import threading
from pathlib import Path

import pytest
import zstandard

from retentiond.base.periods import DAY
from retentiond.config.loading import load
from retentiond.openclaw import dependents, read_cache
from retentiond.openclaw import gateway as client
from retentiond.openclaw.archives import indexed_archives
from retentiond.openclaw.install import discover
from retentiond.openclaw.link import Link
from retentiond.openclaw.sessions import StoreReader
from tests.real.beside import agent_database, query, rig_beside
from tests.real.gateway import wait_until
from tests.real.provision import DEFAULT_RELEASE
from tests.real.scratch_home import is_jsonl_era
from tests.support.rig import snapshot

AUTOMATION = [
    "agent:main:cron:old-job",
    "agent:main:subagent:11111111-1111-4111-8111-111111111111",
    "agent:work:hook:mail",
]
DURABLE = ["agent:main:project-a", "agent:work:project-b"]
PINNED, HELD, BOUND, RUNNING = (f"agent:main:hook:{name}" for name in ("pinned", "held", "bound", "running"))
CHANNELS = ["agent:main:telegram:direct:1001", "agent:main:discord:channel:42", "agent:main:slack:channel:c1:thread:9"]
GUARDED = [f"agent:main:guard-{number}" for number in range(3)]
SURVIVORS = {"agent:main:main", PINNED, HELD, BOUND, RUNNING, *CHANNELS, *GUARDED}
GATEWAY_SESSIONS = dict.fromkeys([*AUTOMATION, *DURABLE, *SURVIVORS], 40)
POLICY = f"""
[[holds]]
match = "{HELD}"
reason = "a dispute"
[[sessions.rules]]
match = "agent:main:guard-*"
action = "keep"
"""


@pytest.fixture
def rig(gateway, tmp_path):
    with rig_beside(gateway, tmp_path) as instance:
        yield instance


def stored(rig, agent="main"):
    return StoreReader().read(discover(load(rig.config).settings.openclaw).agent(agent)).sessions


def connected(rig):
    settings = load(rig.config).settings.openclaw
    return client.connect(discover(settings), settings)


def test_enforce_does_exactly_what_warn_listed_and_the_gateway_does_not_notice(gateway, rig):
    gateway.start_memory_watcher()
    gateway.turn("agent:main:scratch", "A conversation that gets deleted.")
    note = gateway.agent_writes("agent:main:scratch", "memory/2020-01-05.md", "# An old note\r\nWith CRLF, and no end")
    gateway.call("sessions.delete", {"key": "agent:main:scratch"})
    gateway.call("sessions.patch", {"key": PINNED, "pinned": True})
    job = gateway.add_cron_job(BOUND)
    archive = next(gateway.sessions_dir().glob("*.deleted.*"))
    gateway.cli("memory", "index", "--agent", "main")
    assert archive.name in indexed_archives(str(agent_database(gateway)))
    digests = read_cache.hashes_of([str(archive.parent)], archive.name)
    held_turn = gateway.start_held_turn(RUNNING)
    # From here, even what was just touched looks stale, so only the protections can save it.
    rig.clock.advance(40 * DAY)

    def state():
        entries = {agent: stored(rig, agent) for agent in ("main", "work")}
        return (
            entries,
            snapshot(gateway.workspace() / "memory"),
            {path.name for path in gateway.sessions_dir().glob("*.jsonl*") if ".lock" not in path.name},
        )

    before, contents = state(), {path: path.read_bytes() for path in (note, archive)}
    rig.configure(POLICY, mode="warn")
    assert rig.run()
    assert state() == before
    listed = rig.actions("action.planned")
    archived = [] if is_jsonl_era(gateway.release) else DURABLE
    expected = {("delete", key) for key in AUTOMATION} | {("archive", key) for key in archived}
    assert {pair for pair in listed if pair[1].startswith("agent:")} == expected
    assert {("vault", str(note)), ("vault", str(archive))} <= listed

    rig.configure(POLICY)
    turns, finished = [], threading.Event()

    def chat():
        while not finished.is_set():
            turns.append(None)
            turns[-1] = gateway.turn("agent:work:main", f"Turn {len(turns)}")

    talker = threading.Thread(target=chat)
    talker.start()
    try:
        assert rig.run("archives", "sessions", "notes", "files", "debris")
    finally:
        finished.set()
        talker.join()
    assert turns and all(turns)
    assert rig.actions("action.done") == listed
    gateway.finish_held_turn(held_turn)
    assert gateway.sessions().keys() >= SURVIVORS
    assert gateway.sessions(archived=True).keys() == set(archived)
    assert not gateway.sessions().keys() & set(AUTOMATION)
    assert gateway.sessions()[PINNED]["pinned"]
    assert job in [one["id"] for one in gateway.call("cron.list")["jobs"]]
    assert not archive.exists() and not note.exists()
    assert not read_cache.cached_copies(str(gateway.state_dir), []).keys() & set(digests)
    if not is_jsonl_era(gateway.release):
        rows = query(agent_database(gateway), "SELECT session_key FROM session_transcript_archives")
        assert {key for (key,) in rows} == {key for key in AUTOMATION if ":main:" in key}

    rig.clock.advance(DAY)
    assert rig.run("upkeep")
    assert not rig.events("index.failed")
    assert archive.name not in indexed_archives(str(agent_database(gateway)))

    assert rig.cli("restore", note, archive).code == 0
    rig.run("archives", "notes")
    assert {path: Path(path).read_bytes() for path in contents} == contents
    gateway.turn("agent:main:main", "Still there?")
    assert "database is locked" not in gateway.output()


# The tests below hold the real Gateway to what tests/support/fake_gateway.py does.


def test_a_delete_is_refused_if_the_session_changed(gateway, rig):
    seen = stored(rig)[GUARDED[0]]
    gateway.call("sessions.patch", {"key": seen.key, "pinned": True})
    with connected(rig) as connection:
        for stale in (seen, stored(rig)[seen.key]._replace(id="another"), seen._replace(key="agent:main:absent")):
            with pytest.raises(client.RefusedForNow):
                connection.delete("main", stale)
    assert seen.key in gateway.sessions()


def test_archiving_answers_for_each_session_and_an_archived_one_can_be_deleted(gateway, rig):
    if is_jsonl_era(gateway.release):
        with connected(rig) as connection:
            assert "sessions.patchMany" not in connection.methods
        return
    good, changed = stored(rig)[GUARDED[1]], stored(rig)[GUARDED[2]]._replace(id="another")
    absent = good._replace(key="agent:main:absent")
    with connected(rig) as connection:
        outcomes = connection.archive("main", [good, changed, absent])
        assert outcomes[good.key] is None
        assert isinstance(outcomes[changed.key], client.RefusedForNow) and outcomes[absent.key] is not None
        now = stored(rig)
        assert (bool(now[good.key].archived), now[changed.key].archived, absent.key in now) == (True, None, False)
        assert connection.delete("main", now[good.key])
    assert list(gateway.sessions_dir().glob(f"{good.id}.jsonl.deleted.*"))


def test_a_run_shows_in_the_gateway_while_it_lasts(gateway, rig):
    turn = gateway.start_held_turn("agent:work:busy")
    with connected(rig) as connection:
        assert (
            connection.running_keys("work") == connection.running_keys("work", "agent:work:busy") == {"agent:work:busy"}
        )
        assert connection.running_keys("main") == set()
        gateway.finish_held_turn(turn)
        wait_until(lambda: not connection.running_keys("work"), "the run to end")


def test_a_wrong_token_is_said_once_with_its_remedy(gateway, rig, tmp_path):
    (tmp_path / "token").write_text("not-the-token\n")
    rig.openclaw += f'\ntoken_file = "{tmp_path / "token"}"'
    rig.configure()
    rig.run("sessions", "sessions")
    [finding] = rig.events("finding.opened", rule="gateway-unusable")
    assert "AUTH_TOKEN_MISMATCH" in finding["reason"]
    assert "token_file" in finding["remedy"]


def test_the_tables_that_protect_a_session_have_the_columns_that_are_read(gateway):
    """A table of another form is passed over, so nothing else would show that a guard is idle."""
    path = gateway.state_dir / "state/openclaw.sqlite"
    present = set(query(path, "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"))
    wanted = {source[:2] for source in dependents._SOURCES} | {(dependents._SENT_FILES, "session_key")}
    tables = {table for table, _ in (wanted if gateway.release == DEFAULT_RELEASE else present)}
    assert {table for table, _ in wanted & present} == {table for table, _ in wanted} & tables
    assert dependents.read_dependents(str(path)).with_attachments == set()


def test_a_gateway_that_hangs_and_is_then_killed_in_a_delete_loses_no_transcript(gateway, rig, monkeypatch):
    keys = [f"agent:work:hook:backlog-{number}" for number in range(3)]
    for key in keys:
        gateway.turn(key, f"Said in {key}.")
    rig.clock.advance(40 * DAY)
    rig.configure(
        '[[sessions.rules]]\nmatch = "hook:backlog-*"\naction = "delete"\n'
        '[[sessions.rules]]\nmatch = "*"\naction = "keep"'
    )
    gateway.signal_all(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(client, "CONNECT_SECONDS", 0.3)
            rig.run("sessions")
    finally:
        gateway.signal_all(signal.SIGCONT)
    assert "TimeoutError" in rig.events("action.deferred", action="delete")[0]["reason"] and not rig.ledger()

    def send_and_kill(link, text, seconds, send=Link.send):
        send(link, text, seconds)
        if "sessions.delete" in text:
            gateway.signal_all(signal.SIGKILL)

    with monkeypatch.context() as patch:
        patch.setattr(Link, "send", send_and_kill)
        assert not rig.run("sessions")
    assert [entry.outcome for entry in rig.ledger()] == ["unconfirmed"]

    gateway.restart()
    assert rig.run("sessions")
    assert not gateway.sessions().keys() & set(keys)
    kept = {path.name: path.read_bytes() for path in gateway.sessions_dir("work").glob("*.deleted.*")}
    if not is_jsonl_era(gateway.release):
        rows = "SELECT archive_name, archive_blob FROM session_transcript_archives"
        kept |= query(agent_database(gateway, "work"), rows)
    unpack = zstandard.ZstdDecompressor().decompressobj
    text = b"".join(unpack().decompress(data) if name.endswith(".zst") else data for name, data in kept.items())
    assert all(f"Said in {key}.".encode() in text for key in keys)
    assert rig.cli("ledger", "verify").code == 0

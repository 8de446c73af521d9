import hashlib
import os
import sqlite3
import uuid
from pathlib import Path

import pytest

from retentiond.base.periods import DAY, HOUR
from retentiond.openclaw import read_cache
from retentiond.openclaw.sample import opened, stamp, write
from tests.support.jsonl import to_jsonl_era


def row_names(rig, agent="main"):
    with opened(rig.sample.database(agent)) as database:
        return {name for (name,) in database.execute("SELECT archive_name FROM session_transcript_archives")}


def change(rig, statement, *values):
    with opened(rig.sample.database()) as database:
        database.execute(statement, values)


def cached_copy(rig, archive, days_old=0):
    name = f"{hashlib.sha256(os.fsencode(archive)).hexdigest()[:32]}-10-1700000000000.jsonl"
    return write(
        Path(read_cache.SYSTEM_TEMP, "openclaw/session-archive-read-cache", name), "plain text", rig.ago(days_old)
    )


def test_an_archive_is_gone_only_when_file_row_and_cached_copy_are(rig):
    old, young = rig.archive(15), rig.archive(13)
    content, copies = old.read_bytes(), [cached_copy(rig, old), cached_copy(rig, young)]
    assert rig.run()
    assert (old.exists(), young.exists()) == (False, True)
    assert row_names(rig) == {young.name}
    assert [copy.exists() for copy in copies] == [False, True]
    assert rig.vaulted() == [(str(old), content)]


def test_the_stamp_in_the_name_decides_and_not_the_mtime(rig):
    folder = rig.sample.sessions_dir()
    touched = write(folder / f"a.jsonl.deleted.{stamp(rig.ago(20))}", "x", rig.ago(0))
    idle = write(folder / f"b.jsonl.reset.{stamp(rig.ago(2))}", "x", rig.ago(200))
    no_milliseconds = write(folder / f"c.jsonl.reset.{stamp(rig.ago(20))[:-5]}Z", "x", rig.ago(0))
    rig.run()
    assert [path.exists() for path in (touched, idle, no_milliseconds)] == [False, True, False]


def test_a_row_whose_file_is_gone_is_vaulted_from_its_blob(rig):
    archive = rig.archive(20)
    content = archive.read_bytes()
    archive.unlink()
    assert rig.run()
    assert row_names(rig) == set()
    assert rig.cli("restore", archive).code == 0
    assert archive.read_bytes() == content


def test_the_later_of_row_and_name_counts(rig):
    archive = rig.archive(20)
    change(rig, "UPDATE session_transcript_archives SET created_at = ?", int(rig.ago(1) * 1000))
    rig.run()
    assert archive.exists()


def test_an_unpublished_row_and_its_file_stay(rig):
    archive = rig.archive(20)
    change(rig, "UPDATE session_transcript_archives SET published_at = NULL")
    rig.run()
    assert archive.exists()
    assert row_names(rig) == {archive.name}


def test_a_file_that_differs_from_its_row_stays_with_it(rig):
    archive = rig.archive(20)
    archive.write_bytes(b"something else")
    rig.run()
    assert archive.exists()
    assert row_names(rig) == {archive.name}
    assert "differs" in rig.events("action.deferred")[0]["reason"]
    assert [path.name for path in (rig.data_dir / "vault").iterdir()] == ["retentiond-vault"]


def test_undo_none_skips_the_vault_but_not_the_ledger(rig):
    rig.configure('[archives]\nundo = "none"')
    archive = rig.archive(20)
    rig.run()
    assert not archive.exists()
    assert rig.vaulted() == []
    assert [(entry.action, entry.item, entry.outcome) for entry in rig.ledger()] == [("remove", str(archive), "done")]


@pytest.mark.parametrize(
    "name",
    [
        "{id}.jsonl",
        "{id}.jsonl.migrated",
        "{id}.jsonl.migrated.1.jsonl.deleted.{stamp}",
        "{id}.jsonl.pre-doctor-branch-repair-2020-01-01T00-00-00-000Z.bak",
        "{id}.jsonl.deleted.2020-13-45T00-00-00.000Z",
        "{id}.jsonl.deleted.{stamp}.txt",
        "{id}.jsonl.deleted.yesterday",
        "sessions.json.bak.1700000000000",
        "cold/" + "a" * 64 + ".jsonl.zst",
        "../session-sqlite-import-archive/main.{id}.jsonl.imported-1700000000000",
    ],
)
def test_what_is_not_recognised_or_is_an_original_stays(rig, name):
    rig.session("agent:main:main", 1)
    path = write(rig.sample.sessions_dir() / name.format(id=uuid.uuid4(), stamp=stamp(rig.ago(400))), "x", rig.ago(400))
    assert rig.run()
    assert path.exists()


def test_a_future_dated_archive_stays_and_says_so(rig):
    archive = rig.archive(-3650)
    os.utime(archive, (0, 0))
    rig.run()
    assert rig.plan()[str(archive)]["reason"] == "dated in the future"


def test_sidecars_go_only_if_no_session_refers_to_them(rig):
    folder, gone = rig.sample.sessions_dir(), uuid.uuid4()
    wanted = f"{gone}.checkpoint.{uuid.uuid4()}.jsonl"
    live = rig.session(
        "agent:main:main", 1, compactionCheckpoints=[{"preCompaction": {"sessionFile": f"/elsewhere/{wanted}"}}]
    )
    stays = [wanted, f"{live}.trajectory.jsonl", f"{live}.trajectory-path.json", f"{live}-topic-7.trajectory.jsonl"]
    goes = [
        f"{gone}.trajectory.jsonl",
        f"{gone}.trajectory-path.json",
        f"{live}.checkpoint.{uuid.uuid4()}.jsonl",
        f"{live}.jsonl.bak-4242-{int(rig.ago(30) * 1000)}",
        f"{live}.jsonl.bak.{stamp(rig.ago(30))}",
    ]
    for name in stays + goes:
        write(folder / name, name, rig.ago(30))
    assert rig.run()
    assert sorted(os.listdir(folder)) == sorted(stays)


def test_a_backup_copy_stays_while_it_is_all_that_a_session_has(rig):
    session_id = rig.session("agent:main:main", 1)
    to_jsonl_era(rig.sample)
    (rig.sample.sessions_dir() / f"{session_id}.jsonl").unlink()
    copy = write(rig.sample.sessions_dir() / f"{session_id}.jsonl.bak.{stamp(rig.ago(30))}", "x", rig.ago(30))
    rig.run()
    assert copy.exists()


@pytest.mark.parametrize("damage", ["", "{}", "{", "[]", '{"agent:main:x": 7}', None])
def test_a_broken_or_empty_sessions_json_orphans_nothing(rig, damage):
    session_id = rig.session("agent:main:main", 1)
    store = to_jsonl_era(rig.sample)
    files = [
        write(store.parent / name, "x", rig.ago(30))
        for name in (f"{session_id}.trajectory.jsonl", f"{session_id}.jsonl", f"sessions.json.{uuid.uuid4()}.tmp")
    ]
    store.unlink() if damage is None else store.write_text(damage)
    rig.run()
    assert all(file.exists() for file in files)


def test_an_entry_that_never_had_a_transcript_keeps_nothing_else(rig):
    rig.session("agent:main:main", 1)
    store = to_jsonl_era(rig.sample)
    store.write_text(store.read_text()[:-1] + ', "agent:main:cron:job": {"updatedAt": 1700000000000}}')
    sidecar = write(store.parent / f"{uuid.uuid4()}.trajectory.jsonl", "x", rig.ago(30))
    rig.run()
    assert not sidecar.exists()


def test_one_torn_row_orphans_nothing(rig):
    rig.session("agent:main:main", 1)
    rig.session("agent:main:torn", 1)
    change(rig, "UPDATE session_nodes SET entry_json = '{\"sessionI' WHERE session_key = 'agent:main:torn'")
    checkpoint = write(rig.sample.sessions_dir() / f"x.checkpoint.{uuid.uuid4()}.jsonl", "x", rig.ago(30))
    rig.run()
    assert rig.plan()[str(checkpoint)]["reason"] == "a session entry is unreadable"


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE session_transcript_archives ADD COLUMN pinned INTEGER",
        "CREATE TRIGGER t AFTER DELETE ON session_transcript_archives BEGIN DELETE FROM session_nodes; END",
        "CREATE TABLE quotes (name REFERENCES session_transcript_archives (archive_name))",
    ],
)
def test_on_another_table_shape_the_whole_action_waits_with_a_finding(rig, statement):
    archive = rig.archive(20)
    change(rig, statement)
    rig.run()
    rig.run()
    assert archive.exists()
    assert row_names(rig) == {archive.name}
    assert len(rig.events("action.deferred")) == 1
    assert any("session_transcript_archives" in event["reason"] for event in rig.events("finding.opened"))


def test_a_locked_database_keeps_file_and_row_until_it_is_free(rig, monkeypatch):
    monkeypatch.setattr("retentiond.openclaw.database.BUSY_SECONDS", 0.05)
    archive, other = rig.archive(20), rig.archive(20, "agent:work:gone")
    holder = sqlite3.connect(rig.sample.database(), isolation_level=None)
    holder.execute("BEGIN IMMEDIATE")
    rig.run()
    assert (archive.exists(), other.exists()) == (True, False)
    holder.close()
    rig.run()
    assert not archive.exists()


def test_over_max_disk_the_oldest_archives_go_early_and_skip_the_vault(rig):
    folder = rig.sample.sessions_dir()
    files = [write(folder / f"{days}.jsonl.reset.{stamp(rig.ago(days))}", bytes(1 << 20), 0) for days in (9, 7, 5, 3)]
    rig.configure('[sessions]\nmax_disk = "2.5mb"')
    rig.run()
    assert [file.exists() for file in files] == [False, False, True, True]
    assert rig.vaulted() == []


def test_max_disk_takes_nothing_unless_that_reaches_the_budget(rig):
    folder = rig.sample.sessions_dir()
    old = write(folder / f"a.jsonl.reset.{stamp(rig.ago(5))}", bytes(1 << 20), 0)
    write(folder / f"b.jsonl.reset.{stamp(rig.ago(0.5))}", bytes(3 << 20), 0)
    rig.configure('[sessions]\nmax_disk = "2mb"')
    rig.run()
    assert old.exists()
    assert "archives and sidecars 4.0 MiB" in rig.events("finding.opened", rule="max-disk")[0]["reason"]


def test_a_cached_copy_goes_once_its_archive_is_gone_but_another_gateways_stays(rig):
    archive = rig.archive(2)
    ours, foreign = cached_copy(rig, archive, 2), cached_copy(rig, "/another/state/a.jsonl.deleted.zst", 2)
    rig.run()
    assert ours.exists()
    rig.stop()
    archive.unlink()
    change(rig, "DELETE FROM session_transcript_archives")
    rig.run()
    assert (ours.exists(), foreign.exists()) == (False, True)


def test_store_drafts_go_after_a_day_and_only_in_their_exact_shape(rig):
    rig.session("agent:main:main", 1)
    folder = to_jsonl_era(rig.sample).parent
    names = {f"sessions.json.{uuid.uuid4()}.tmp": 2, f"sessions.json.77.{uuid.uuid4()}.tmp": 2}
    kept = {f"sessions.json.{uuid.uuid4()}.tmp": 0.5, "sessions.json.tmp": 9, f"notes.{uuid.uuid4()}.tmp": 9}
    for name, days in (names | kept).items():
        write(folder / name, "{}", rig.ago(days))
    rig.run()
    assert {path.name for path in folder.glob("*.tmp")} == kept.keys()


def test_a_warm_pass_decides_what_a_cold_survey_does(rig):
    """The daemon skips archives by name and reuses listings. `plan` looks at everything anew."""
    rig.configure(mode="warn")
    folder = rig.sample.sessions_dir()
    for hour in range(60):
        if hour % 7 == 0:
            rig.archive(14 - hour / 40)
            write(folder / f"{hour}.jsonl.reset.{stamp(rig.ago(13.9 + hour / 100))}", "x", 0)
        rig.clock.advance(HOUR * 0.7)
        rig.run("archives")
        due = {item for item, verdict in rig.plan().items() if verdict["action"] != "keep"}
        assert {item for _, item in rig.actions("action.planned")} == due
    assert len(due) > 10


def test_the_index_is_refreshed_only_for_gone_archives_and_at_most_daily(rig, tmp_path):
    calls, program = tmp_path / "calls", tmp_path / "openclaw"
    program.write_text(f'#!/bin/sh\necho "$OPENCLAW_STATE_DIR $*" >> {calls}\n')
    program.chmod(0o755)
    rig.openclaw = f'command = "{program}"'
    rig.configure()
    archive = rig.archive(13.5)
    change(
        rig,
        "CREATE TABLE memory_index_sources AS SELECT ? AS path, 'sessions' AS source",
        f"sessions/main/{archive.name}",
    )
    rig.run()
    assert not calls.exists()
    for _ in range(4):
        rig.clock.advance(DAY * 0.3)
        rig.run()
    assert calls.read_text() == f"{rig.state_dir} memory index --agent main\n"

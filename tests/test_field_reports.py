"""Kinds of fault that OpenClaw's operators have reported, each by its number in openclaw/openclaw."""

import errno
import json
import os
import shutil
import uuid

import pytest
from watchdog.observers.inotify import InotifyObserver

from retentiond.base.periods import DAY
from retentiond.daemon.watcher import Watcher
from retentiond.openclaw.sample import opened, stamp, write
from tests.support.jsonl import to_jsonl_era
from tests.support.keys import made_up_key
from tests.support.rig import snapshot

MIB = 1 << 20


def scatter(rig, pattern, count, days_old, size=0):
    """Files in the sessions folder, sparse so that they can be large."""
    paths = []
    for _ in range(count):
        name = pattern.format(
            id=uuid.uuid4(), stamp=stamp(rig.ago(days_old)), ms=int(rig.ago(days_old) * 1000), pid=len(paths)
        )
        paths.append(sparse(rig.sample.sessions_dir() / name, size, rig.ago(days_old)))
    return paths


def sparse(path, size, modified):
    os.truncate(write(path, "", modified), size)
    os.utime(path, (modified, modified))
    return path


def left(paths):
    return sum(path.exists() for path in paths)


def doctor(rig):
    return rig.cli("doctor", "--json").json


def rules(rig):
    return {finding["rule"] for finding in doctor(rig)["findings"]}


def test_36608_deleted_archives_age_by_the_stamp_in_their_name(rig):
    archives = scatter(rig, "{id}.jsonl.deleted.{stamp}", 562, days_old=15)
    for archive in archives:
        os.utime(archive)
    rig.run()
    assert left(archives) == 0


@pytest.mark.parametrize("pattern", ["a.checkpoint.{id}.jsonl", "a.jsonl.bak-{pid}-{ms}"], ids=["66057", "80960"])
def test_a_flood_of_checkpoints_or_backup_copies_is_reported_and_expires(rig, pattern):
    rig.session("agent:main:main", 0)
    old = scatter(rig, pattern, 5, days_old=15)
    flood = scatter(rig, pattern, 80, days_old=0.5, size=32 * MIB)
    assert "fast-growth" in rules(rig)
    rig.run("archives")
    assert (left(old), left(flood)) == (0, 80)


@pytest.mark.parametrize("broken", [False, True], ids=["89520", "77783"])
def test_store_drafts_are_swept_and_nothing_is_orphaned_by_an_empty_store(rig, broken):
    rig.session("agent:main:main", 0)
    store = to_jsonl_era(rig.sample)
    files = scatter(rig, "sessions.json.{id}.tmp", 200, 2) + scatter(rig, "{id}.trajectory.jsonl", 1, 15)
    if broken:
        store.write_text("")
    rig.run()
    assert left(files) == (201 if broken else 0)


def test_83712_143524_75380_doctor_shows_the_disk_that_we_do_not_manage(rig):
    giants = {f"memory/main.sqlite.tmp-{uuid.uuid4()}": 53, "logs/cache-trace.jsonl": 46, "state/other.sqlite-wal": 3}
    paths = [sparse(rig.state_dir / name, size << 30, rig.ago(9)) for name, size in giants.items()]
    assert set(giants.values()) <= {row["bytes"] >> 30 for row in doctor(rig)["disk"]}
    assert rig.run() and left(paths) == 3


def test_29706_73471_an_orphan_is_only_reported_and_an_archive_can_be_had_back(rig):
    rig.session("agent:main:main", 0)
    [orphan], archive = scatter(rig, "{id}.jsonl", 1, 400, size=10), rig.archive(20)
    rig.run()
    assert str(orphan) in rig.cli("register", "--unreached", "--json").out
    assert rig.cli("restore", archive).code == 0 and left([orphan, archive]) == 2


def test_153524_migration_originals_never_age(rig):
    rig.session("agent:main:main", 0)
    rig.configure('[sessions]\nmax_disk = "1kb"')
    originals = scatter(rig, "../session-sqlite-import-archive/main.{id}.jsonl.imported-{ms}", 1, 900, MIB)
    originals += scatter(rig, "{id}.jsonl.migrated", 1, 900, MIB)
    rig.run()
    assert left(originals) == 2


def test_81749_warn_prunes_nothing_and_doctor_says_that_the_gateway_would(rig):
    gateway = rig.fake_gateway()
    rig.session("agent:main:cron:x", 40)
    rig.session("agent:main:cron:held", 20)
    rig.configure('[[holds]]\nmatch = "*:held"\nreason = "r"', mode="warn")
    before = snapshot(rig.state_dir)
    rig.run()
    assert snapshot(rig.state_dir) == before and set(gateway.calls) == {"connect"}
    assert "hold-threatened" in rules(rig)


def test_56034_a_running_subagent_is_not_pruned(rig):
    gateway, key = rig.fake_gateway(), "agent:main:subagent:1"
    rig.session(key, 40)
    gateway.running.add(key)
    rig.run()
    assert gateway.entry(key)


@pytest.mark.parametrize("tables", ['[sessions]\nmax_disk = "0b"', '[log]\nkeep = "1d"'], ids=["119422", "103956"])
def test_a_budget_of_zero_or_a_key_under_the_wrong_parent_is_rejected(rig, tables):
    archive = rig.archive(20)
    rig.configure(tables)
    assert rig.spawn("--once").wait() == 2
    assert archive.exists()


def test_119156_a_torn_row_orphans_nothing(rig):
    session_id = rig.session("agent:main:cron:x", 40)
    with opened(rig.sample.database()) as database:
        database.executescript(
            "UPDATE session_nodes SET entry_json = substr(entry_json, 1, 20); DELETE FROM session_windows"
        )
    files = scatter(rig, f"{session_id}.trajectory.jsonl", 1, 40) + scatter(rig, "{id}.trajectory.jsonl", 1, 40)
    rig.run()
    assert left(files) == 2 and not rig.events("action.deferred")


def test_84882_notes_that_vanish_raise_a_finding_and_no_entry(rig):
    for number in range(46):
        rig.note(1, slug=f"n{number}")
    rig.run()
    shutil.rmtree(rig.workspace / "memory")
    rig.run()
    assert rig.events("finding.opened", rule="notes-vanished")[0]["reason"].startswith("46 notes")
    assert rig.ledger() == []


def test_40001_a_replaced_memory_file_is_flagged_and_kept(rig):
    text = "".join(f"- Fact {number} about the project.\n" for number in range(110))
    memory = rig.write("MEMORY.md", text)
    rig.run()
    rig.write("MEMORY.md", "- Today's only fact.\n" * 28)
    rig.run()
    assert rig.events("finding.opened", rule="content-lost") and rig.vaulted() == [(str(memory), text.encode())]


def test_91951_67594_an_aged_note_is_nowhere_that_openclaw_indexes(rig):
    rig.note(20, "zebracanary")
    rig.run()
    assert not any(b"zebracanary" in content for content in snapshot(rig.state_dir).values())
    assert not list(rig.data_dir.rglob("*.md"))


def test_71782_136733_the_bootstrap_limit_is_announced_in_utf16_units(rig):
    rig.write("MEMORY.md", "😀" * 8600)
    rig.write("USER.md", "汉" * 3300)
    rig.run()
    assert [event["item"] for event in rig.events("finding.opened", check="budget")] == [
        str(rig.workspace / "MEMORY.md")
    ]


def test_12182_a_search_for_keys_does_not_print_them(rig):
    key = made_up_key()
    rig.note(0, f"Key: {key}\n")
    results = [rig.cli("check"), rig.cli("find", "--text", stdin=key), rig.cli("find", "--text", "--json", stdin=key)]
    assert [result.code for result in results] == [1, 1, 1]
    assert key[16:36] not in repr(results)


def test_102244_68425_only_memory_files_are_redacted_with_a_marker_and_an_undo(rig):
    key = made_up_key()
    rig.sample.config["models"] = {"providers": {"anthropic": {"apiKey": key}}}
    rig.sample.save_config()
    others = [rig.write(name, key) for name in ("TOOLS.md", ".env", "memory/keys.json")]
    others += [write(rig.sample.sessions_dir() / "a.jsonl", json.dumps(key), 0), rig.state_dir / "openclaw.json"]
    note = rig.note(0, key)
    rig.run()
    assert all(key in path.read_text() for path in others)
    assert "REDACTED by retentiond" in note.read_text() and rig.vaulted() == [(str(note), key.encode())]


def test_136966_90977_the_pass_covers_for_the_watcher_when_memory_is_a_link(rig, tmp_path, monkeypatch):
    def at_the_limit(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    (rig.workspace / "memory").rename(tmp_path / "notes")
    (rig.workspace / "memory").symlink_to(tmp_path / "notes")
    monkeypatch.setattr(InotifyObserver, "schedule", at_the_limit)
    watcher = Watcher(lambda paths: [], lambda: None, [])
    watcher.start()
    watcher.follow(rig.engine.gate.world().install)
    watcher.stop()
    assert str(tmp_path / "notes") in [finding.item for finding in watcher.findings()]
    key, outside = made_up_key(), write(tmp_path / "outside.md", made_up_key(), rig.clock.now() - DAY)
    (tmp_path / "notes/linked.md").symlink_to(outside)
    note = rig.note(0, key)
    rig.run()
    assert key not in note.read_text() and "REDACTED" not in outside.read_text()

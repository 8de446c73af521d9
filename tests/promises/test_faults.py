import errno
import os
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from retentiond.base.periods import DAY, HOUR
from retentiond.openclaw import database, gateway
from retentiond.openclaw.sample import opened
from retentiond.records.locks import ActingLock
from tests.promises.children import NOBODY, Child, become_nobody, in_child, mount, small_disk, unmount, with_own_mounts
from tests.promises.evidence import KEY, assert_in_order, history, is_trusted, reasons, restore_everything, trust
from tests.support.rig import Rig, SampleRig

TEN_YEARS = 3650 * DAY


def plant(rig):
    """An old archive, an old note and a leaked key."""
    paths = rig.archive(20), rig.note(20), rig.write("MEMORY.md", b"key: " + KEY + b"\n")
    trust(rig, paths[2])
    return paths


def assert_all_done(rig, paths, before):
    archive, note, memory = paths
    assert rig.run()
    assert not archive.exists() and not note.exists()
    assert KEY not in memory.read_bytes() and is_trusted(rig, memory)
    assert set(before.items()) <= set(rig.vaulted())
    assert_in_order(rig)


def fill(folder):
    with open(folder / "filler", "wb", buffering=0) as stream, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        while True:
            stream.write(bytes(4096))
    return folder / "filler"


@pytest.mark.parametrize("full", ["data", "data/vault", "."])
def test_a_full_disk_loses_nothing_and_the_checks_go_on(tmp_path, full):
    def trial():
        with SampleRig(small_disk(tmp_path / "disk")) as rig:
            disk = rig.folder if full == "." else small_disk(rig.folder / full)
            assert rig.run()
            paths = plant(rig)
            # The running Gateway keeps its databases open.
            for path in (rig.sample.database(), rig.sample.state_database):
                rig.resources.enter_context(opened(path)).execute("SELECT * FROM sqlite_schema").fetchall()
            before, filler = history(rig), fill(disk)
            rig.clock.advance(2 * HOUR)
            rig.run()
            assert history(rig) == before
            assert "full" in reasons(rig) or "no room" in reasons(rig)
            assert rig.events("finding.opened", check="secrets")
            filler.unlink()
            assert_all_done(rig, paths, before)

    with_own_mounts(trial)


def test_a_restore_onto_a_full_disk_leaves_no_part_of_a_file(rig):
    def trial():
        memory, content = small_disk(rig.workspace / "memory", "1m"), os.urandom(100_000)
        gone, replaced = rig.note(20, content), rig.note(21, content)
        rig.run("notes")
        replaced.write_text("newer")
        filler = fill(memory)
        assert rig.cli("restore", gone).code == rig.cli("restore", replaced, "--replace").code == 1
        assert set(memory.iterdir()) == {replaced, filler} and replaced.read_text() == "newer"
        filler.unlink()
        assert rig.cli("restore", gone, replaced, "--replace").code == 0
        assert gone.read_bytes() == replaced.read_bytes() == content
        assert_in_order(rig)

    with_own_mounts(trial)


def test_the_vault_may_be_on_another_device(rig):
    def trial():
        small_disk(rig.data_dir / "vault")
        paths, before = plant(rig), history(rig)
        assert_all_done(rig, paths, before)
        assert restore_everything(rig).code == 0
        assert history(rig) == before

    with_own_mounts(trial)


def test_a_read_only_workspace_stays_and_fills_neither_ledger_nor_vault(rig):
    def trial():
        _, note, memory = plant(rig)
        mount("--bind", "-o", "ro", rig.workspace, rig.workspace)
        rig.pass_days(3, "checks", "notes")
        assert note.exists() and KEY in memory.read_bytes()
        assert "not writable" in reasons(rig) and "read-only" in reasons(rig)
        assert rig.ledger() == []
        assert_in_order(rig)

    with_own_mounts(trial)


def test_an_unmounted_state_directory_is_waited_for(rig):
    def trial():
        paths, before = plant(rig), history(rig)
        small_disk(rig.state_dir)
        assert not rig.run()
        assert "holds no OpenClaw state" in reasons(rig)
        assert os.listdir(rig.state_dir) == [] and rig.ledger() == []
        unmount(rig.state_dir)
        assert_all_done(rig, paths, before)
        small_disk(rig.state_dir)
        assert rig.cli("restore", *paths).code == 1
        assert os.listdir(rig.state_dir) == []

    with_own_mounts(trial)


@pytest.fixture
def nobodys_rig(rig, monkeypatch):
    """An install that belongs to an ordinary user, who may not be able to read the modules that load late."""
    if os.geteuid():
        pytest.skip("only root can become another user")
    paths = plant(rig)
    rig.run()
    rig.cli("restore", paths[1])
    with tempfile.TemporaryDirectory() as folder, SampleRig(Path(folder)) as theirs:
        monkeypatch.setenv("HOME", folder)
        theirs.planted = plant(theirs)
        for path in (theirs.folder, *theirs.folder.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
        yield theirs


def test_an_ordinary_user_can_do_everything(nobodys_rig):
    rig, before = nobodys_rig, history(nobodys_rig)

    def trial():
        become_nobody()
        assert_all_done(rig, rig.planted, before)
        assert restore_everything(rig).code == 0

    in_child(trial)
    assert history(rig) == before


@pytest.mark.parametrize("mode", [0o000, 0o300, 0o500])
def test_folders_that_cannot_be_read_or_written_stay_with_a_reason(nobodys_rig, mode):
    rig, before = nobodys_rig, history(nobodys_rig)

    def trial():
        become_nobody()
        for path in rig.planted[:2]:
            path.parent.chmod(mode)
        rig.run("archives", "notes")
        for path in rig.planted[:2]:
            path.parent.chmod(0o700)
        assert history(rig) == before
        assert "not writable" in reasons(rig) or "Permission denied" in reasons(rig)
        assert_all_done(rig, rig.planted, before)

    in_child(trial)


def test_the_wrong_user_changes_nothing_and_is_told_so(nobodys_rig):
    rig, before = nobodys_rig, history(nobodys_rig)
    for path in (rig.state_dir, *rig.state_dir.rglob("*")):
        os.chown(path, NOBODY - 1, NOBODY - 1)
    names = set(rig.state_dir.rglob("*"))

    def trial():
        become_nobody()
        assert not rig.run()
        assert "belongs to another user" in reasons(rig)

    in_child(trial)
    assert history(rig) == before and set(rig.state_dir.rglob("*")) == names
    refused = rig.cli("restore", "--since", "1h")
    assert refused.code == 2 and "belongs to another user" in refused.err


def test_what_root_restores_belongs_to_the_gateways_user(nobodys_rig):
    rig, note = nobodys_rig, nobodys_rig.planted[1]
    os.chown(rig.data_dir, 0, 0)
    rig.run("notes")
    note.parent.rmdir()
    assert rig.cli("restore", note).code == 0
    assert note.stat().st_uid == note.parent.stat().st_uid == NOBODY


@pytest.mark.parametrize("fault", ["locked", "junk", "cut"])
def test_a_locked_or_corrupt_openclaw_database_keeps_what_depends_on_it(rig, fault, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    paths, before = plant(rig), history(rig)
    saved = {path: path.read_bytes() for path in (rig.sample.database(), rig.sample.state_database)}
    for path, content in saved.items():
        if fault == "locked":
            rig.resources.enter_context(closing(sqlite3.connect(path))).execute("BEGIN IMMEDIATE")
        else:
            path.write_bytes(b"junk" * 5000 if fault == "junk" else content[:5000])
    rig.run()
    assert history(rig) == {path: content for path, content in before.items() if path != str(paths[1])}
    assert {"locked": "is locked", "junk": "not a database", "cut": "is damaged"}[fault] in reasons(rig)
    rig.resources.close()
    for path, content in saved.items():
        path.write_bytes(content)
    assert_all_done(rig, paths, before)


@pytest.mark.parametrize("fault", ["corrupt ledger", "missing key", "cut key", "newer format"])
def test_without_usable_records_nothing_goes(rig, fault):
    rig.run()
    rig.stop()
    plant(rig)
    ledger, key, before = rig.data_dir / "ledger.sqlite", rig.data_dir / "key", history(rig)
    if fault == "newer format":
        with opened(ledger) as connection:
            connection.execute("PRAGMA user_version = 99")
    elif fault == "missing key":
        key.unlink()
    else:
        (key if fault == "cut key" else ledger).write_bytes(b"junk" * (1 if fault == "cut key" else 5000))
    result = rig.cli("restore", "--since", "1h")
    assert result.code and any(word in result.err for word in ("damaged", "missing", "upgrade retentiond"))
    with pytest.raises(Exception, match=r"damaged|missing|upgrade retentiond"):
        rig.run()
    assert history(rig) == before


def test_a_ledger_that_vanishes_stops_removals_and_a_new_one_takes_over_the_vault(rig):
    first = rig.note(20, "first")
    rig.run()
    second = rig.note(21, "second")
    for path in rig.data_dir.glob("ledger.sqlite*"):
        path.unlink()
    rig.run()
    assert second.exists() and "removed or replaced" in reasons(rig)
    rig.stop()
    assert rig.run()
    assert rig.vaulted() == [(str(first), b"first"), (str(second), b"second")]
    assert_in_order(rig)


DAMAGE = {
    "cut": lambda data: data[:-20],
    "flipped": lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
    "empty": lambda data: b"",
    "junk after it": lambda data: data + b"junk",
    "missing": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_vault_file_is_reported_and_never_restored(rig, damage):
    note = rig.note(20, os.urandom(500))
    rig.run("notes")
    (copy,) = (rig.data_dir / "vault").glob("*.zst")
    copy.write_bytes(DAMAGE[damage](copy.read_bytes())) if DAMAGE[damage] else copy.unlink()
    assert rig.cli("ledger", "verify").code == rig.cli("restore", note).code == 1
    assert history(rig) == {}
    note.write_bytes(b"n" * 500)
    assert rig.cli("restore", note, "--replace").code == 1
    assert history(rig) == {str(note): b"n" * 500}


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_gateway_that_drops_mid_call_leaves_an_honest_record(rig, when):
    keys, fake = [f"agent:main:subagent:{number}" for number in range(3)], rig.fake_gateway()
    for key in keys:
        rig.session(key, 40)

    def drop(method, _, socket):
        if method == "sessions.delete":
            socket.close()
            raise ConnectionError

    setattr(fake, when, drop)
    assert not rig.run("sessions")
    assert [entry.outcome for entry in rig.ledger()] == ["unconfirmed"]
    setattr(fake, when, lambda *_: None)  # It has restarted.
    assert rig.run("sessions")
    assert not any(map(fake.entry, keys))
    assert len(history(rig)) == 3
    assert_in_order(rig)


def test_a_gateway_that_hangs_is_asked_once_a_pass(rig, monkeypatch):
    monkeypatch.setattr(gateway, "CALL_SECONDS", 0.1)
    fake, note = rig.fake_gateway(), rig.note(20)
    for number in range(8):
        rig.session(f"agent:main:subagent:{number}", 40)
    fake.before = lambda method, *_: time.sleep(0.15 * (method == "sessions.list"))
    rig.run("sessions", "notes")
    assert not note.exists() and "sessions.delete" not in fake.calls
    assert len(rig.events("action.deferred")) <= 2


@pytest.mark.parametrize("restarted", [False, True])
@pytest.mark.parametrize("error", [TEN_YEARS, -TEN_YEARS])
def test_a_clock_that_is_ten_years_out_destroys_nothing(rig, error, restarted):
    fake, _ = (
        rig.fake_gateway(),
        (rig.archive(20), rig.archive(1), rig.note(1), rig.session("agent:main:subagent:a", 1)),
    )
    before = history(rig)
    rig.run()
    for step in (error, -error):
        if restarted:
            rig.stop()
        rig.clock.step(step)
        rig.run()
        rig.clock.advance(HOUR / 2)
        rig.run()
    assert fake.entry("agent:main:subagent:a")
    assert rig.cli("restore", "--since", "2001-01-01").code == 0
    assert history(rig) == before


def test_a_second_instance_is_refused(rig):
    assert rig.engine
    note = rig.note(20)
    result = rig.cli("run", "--once")
    assert result.code == 1 and "another retentiond is running" in result.err
    assert note.exists()


def test_the_daemon_waits_while_a_command_acts(rig, monkeypatch):
    monkeypatch.setattr("retentiond.enforce.gate._DAEMON_PATIENCE", 0.01)
    note = rig.note(20)
    with ActingLock(str(rig.data_dir), alone=True, patience=1).held():
        rig.run("notes")
    assert note.exists() and "another retentiond process is acting" in reasons(rig)


def test_two_instances_with_their_own_data_lose_nothing_between_them(rig):
    for number in range(100):
        rig.note(20, str(number), f"n{number}"), rig.archive(20, text=str(number))
    before = history(rig)
    with Rig(rig.folder / "other", rig.state_dir) as other:
        child = Child(lambda: other.run("archives", "notes"))
        rig.run("archives", "notes")
        child.result()
        rig.run("archives", "notes")
        assert history(rig) == {}
        assert set(before.items()) == {*rig.vaulted(), *other.vaulted()}

import os
import resource
import socket
import time
from contextlib import chdir

import pytest
import zstandard

from retentiond.base import zstd
from retentiond.enforce import gate
from retentiond.openclaw.sample import opened, stamp, write
from tests.promises.children import in_child, mount, small_disk, with_own_mounts
from tests.promises.evidence import KEY, assert_in_order, history, reasons, restore_everything
from tests.promises.scale import scaled
from tests.support.rig import snapshot

LEAK = b"key: " + KEY + b"\n"


def under_caps(work, seconds):
    """With 256 MiB beyond what the process has already, and that many seconds of CPU."""

    def capped():
        with open("/proc/self/statm") as status:
            most = int(status.read().split()[0]) * resource.getpagesize() + (256 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        work()
        return round(time.process_time(), 1)

    return in_child(capped, 300)


def bind_a_socket(path, _):
    with chdir(path.parent), socket.socket(socket.AF_UNIX) as listener:
        listener.bind("s")
        os.rename("s", path.name)


ODDITIES = {
    "symlink": lambda path, outside: path.symlink_to(outside),
    "dangling symlink": lambda path, outside: path.symlink_to(outside.with_name("none")),
    "fifo": lambda path, _: os.mkfifo(path),
    "folder": lambda path, _: path.mkdir(),
    "socket": bind_a_socket,
}


@pytest.mark.parametrize("odd", ODDITIES)
def test_what_is_not_a_regular_file_stays(rig, odd):
    outside, paths = write(rig.folder / "outside/file.md", LEAK, rig.ago(30)), (rig.note(20), rig.archive(20))
    for path in paths:
        path.unlink()
        ODDITIES[odd](path, outside)
    rig.run()
    assert all(map(os.path.lexists, paths)) and outside.read_bytes() == LEAK
    assert rig.ledger() == []


@pytest.mark.parametrize("job", ["archives", "notes", "checks"])
@pytest.mark.parametrize("odd", [*ODDITIES, "hard link"])
def test_what_is_swapped_in_between_plan_and_act_stays(rig, odd, job, monkeypatch):
    outside = write(rig.folder / "outside/file.md", LEAK, rig.ago(30))
    # With a key in it, a note would meet its redaction before its expiry.
    path = rig.archive(20) if job == "archives" else rig.note(20, LEAK if job == "checks" else None)
    records = rig.engine.gate.records
    begin = records.begin

    def swap_first(*arguments):
        monkeypatch.setattr(records, "begin", begin)
        path.unlink()
        os.link(outside, path) if odd == "hard link" else ODDITIES[odd](path, outside)
        return begin(*arguments)

    monkeypatch.setattr(records, "begin", swap_first)
    rig.run(job)
    assert os.path.lexists(path) and outside.read_bytes() == LEAK
    assert rig.events("action.deferred") and rig.ledger() == []
    assert_in_order(rig)


def test_a_folder_that_is_swapped_for_a_link_is_not_followed(rig, monkeypatch):
    note, outside = rig.write("memory/dreaming/light/2020-01-01.md", "text", 400), rig.folder / "outside"

    def swap(*_):
        note.parent.rename(outside)
        note.parent.symlink_to(outside)

    monkeypatch.setattr(gate, "run_hook", swap)
    rig.run("notes")
    assert (outside / note.name).read_text() == "text"
    assert_in_order(rig)


def test_the_other_name_of_a_hard_link_is_never_changed(rig):
    note, outside = rig.note(20, LEAK), rig.folder / "outside.md"
    os.link(note, outside)
    rig.run()
    assert not note.exists() and outside.read_bytes() == LEAK
    assert "hard link" in reasons(rig)


def test_nothing_is_changed_through_a_mount(rig):
    def trial():
        outside = write(rig.folder / "outside/2020-01-01.md", LEAK, rig.ago(400)).parent
        (rig.workspace / "memory/dreaming/bound").mkdir(parents=True)
        mount("--bind", outside, rig.workspace / "memory/dreaming/bound")
        mount("--bind", outside / "2020-01-01.md", rig.note(20))
        write(small_disk(rig.workspace / "memory/dreaming/disk") / "2020-01-01.md", LEAK, rig.ago(400))
        before = history(rig), snapshot(outside)
        rig.run()
        assert (history(rig), snapshot(outside)) == before
        assert "mount point" in reasons(rig) and "mounted from somewhere else" in reasons(rig)
        assert_in_order(rig)

    with_own_mounts(trial)


@pytest.mark.parametrize("slug", ["a\nb", "\x1b[31m\x1b]0;x\x07", os.fsdecode(b"\xff\xfe"), "\u202e%s'\"", "n" * 241])
def test_any_name_goes_and_comes_back_and_prints_as_text(rig, slug):
    rig.note(20, "note", slug), rig.note(0, LEAK, slug)
    write(rig.sample.sessions_dir() / f"{slug[:99]}.jsonl.deleted.{stamp(rig.ago(20))}.zst", "archive", rig.ago(20))
    before, results = history(rig), [rig.cli("plan", "--all"), rig.cli("check")]
    assert rig.run()
    assert set(rig.vaulted()) == set(before.items())
    results += [rig.cli("ledger"), restore_everything(rig)]
    assert history(rig) == before
    assert [result.code for result in results] == [0, 1, 0, 0]
    assert all(line.isprintable() for result in results for line in (result.out + result.err).split("\n"))
    assert_in_order(rig)


@pytest.mark.parametrize("start", ["../../../../outside/", "/outside/", "sub/../../../../../outside/"])
def test_an_archive_name_cannot_lead_out_of_its_folder(rig, start):
    archive = rig.archive(20)
    outside = write(rig.folder / "outside" / archive.name, archive.read_bytes(), rig.ago(20))
    archive.unlink()
    name = (str(rig.folder) if start.startswith("/") else "") + start + archive.name
    with opened(rig.sample.database()) as database:
        database.execute("UPDATE session_transcript_archives SET archive_name = ?", (name,))
    rig.run()
    assert outside.exists() and rig.ledger() == []


def bomb(mebibytes):
    return zstandard.compress(bytes(64 << 20)) * (mebibytes // 64)


def test_archives_are_vaulted_as_they_are_and_never_unpacked(rig):
    frame = zstandard.compress(os.urandom(1000))
    for name, content in {"cut": frame[:-9], "frames": frame * 3, "bomb": bomb(1 << 16), "empty": b""}.items():
        write(rig.sample.sessions_dir() / f"{name}.jsonl.deleted.{stamp(rig.ago(20))}.zst", content, rig.ago(20))
    before = history(rig)
    under_caps(lambda: rig.run("archives"), 5)
    assert history(rig) == {} and dict(rig.vaulted()) == before


def test_every_frame_is_read_and_every_cut_is_noticed():
    frame = zstandard.compress(b"some text " * 50)
    assert b"".join(zstd.decompress([frame * 40], 1 << 20)) == b"some text " * 2000
    for length in set(range(2 * len(frame))) - {len(frame)}:
        with pytest.raises(zstd.DamagedData):
            list(zstd.decompress([(frame * 2)[:length]], 1 << 20))


def test_a_bomb_in_the_vault_is_refused_quickly(rig):
    note = rig.note(20)
    rig.run("notes")
    rig.stop()
    next((rig.data_dir / "vault").glob("*.zst")).write_bytes(bomb(1 << 16))

    def restore():
        assert "expands to more than" in rig.cli("restore", note).out

    under_caps(restore, 5)


@pytest.mark.parametrize("size", [1 << 30, 5 << 30])
def test_a_file_too_big_to_check_is_a_finding(rig, size):
    for path in (rig.note(0, "one line"), rig.write("MEMORY.md", "one line")):
        os.truncate(path, size)

    def check():
        rig.run()
        assert len(rig.events("finding.opened", rule="too-large")) == 2

    under_caps(check, 5)


def test_a_huge_note_expires_in_little_memory(rig, record_property):
    note, size = rig.note(20), scaled(300 << 20, 5 << 30)
    os.truncate(note, size)
    os.utime(note, (rig.ago(20), rig.ago(20)))
    record_property("CPU seconds", under_caps(lambda: rig.run("notes"), scaled(20, 120)))
    record_property("bytes", size)
    assert not note.exists()
    assert [(entry.outcome, entry.size) for entry in rig.ledger()] == [("done", size)]


def test_a_pattern_that_would_backtrack_takes_linear_time(rig):
    rig.configure('[[checks.secrets.patterns]]\nname = "slow"\nregex = "(a+)+b"')
    rig.note(0, "a" * (1 << 20) + "\nc aaab\n")

    def check():
        assert rig.run("checks")
        assert rig.events("finding.opened", rule="slow")

    under_caps(check, 10)

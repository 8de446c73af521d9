"""With a pass only once a day, whatever is redacted here was heard of through the watcher."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.deploy.support import need, run, unavailable
from tests.support.keys import made_up_key
from tests.support.process import PROGRAM, wait_for


@pytest.fixture
def start(rig):
    def started():
        rig.configure('interval = "1d"\n[log]\nlevel = "debug"')
        daemon = rig.spawn()
        daemon.expect("pass.done", layer="checks")
        return daemon

    return started


def is_redacted(path):
    key = made_up_key()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as stream:
        stream.write(f"- {key}\n")
    return wait_for(lambda: key not in path.read_text(), f"the redaction of {path.name}")


def test_every_kind_of_write_to_every_kind_of_file_is_heard(rig, start):
    start()
    for relative in ("MEMORY.md", "USER.md", "DREAMS.md", "users/7/USER.md", "memory/a.md", "memory/new/deep/b.md"):
        assert is_redacted(rig.workspace / relative)
    key, note = made_up_key(), rig.sample.workspace("work") / "memory/c.md"
    note.with_suffix(".tmp").write_text(key)
    note.with_suffix(".tmp").rename(note)
    wait_for(lambda: key not in note.read_text())
    with note.open("a", buffering=1) as held:
        held.write(f"\n{key}\n")
        wait_for(lambda: key not in note.read_text())
        held.write("after\n")
    assert note.read_text().endswith("]\nafter\n")


def test_a_workspace_may_appear_later_be_replaced_or_become_a_link(rig, start, tmp_path):
    shutil.rmtree(rig.workspace)
    start()
    note = rig.workspace / "memory/a.md"

    def replace_by_rename():
        rig.workspace.rename(tmp_path / "old")

    def replace_by_link():
        shutil.rmtree(rig.workspace)
        rig.workspace.symlink_to(tmp_path / "old")

    for upheaval in (lambda: None, lambda: shutil.rmtree(rig.workspace), replace_by_rename, replace_by_link):
        upheaval()
        assert is_redacted(note) and is_redacted(note)


def test_the_repair_of_a_broken_openclaw_config_is_heard(rig, start):
    daemon = start()
    (rig.state_dir / "openclaw.json").write_text("{")
    daemon.expect("finding.opened", rule="halted")
    rig.sample.save_config()
    assert is_redacted(rig.workspace / "memory/a.md")


def test_a_new_agent_is_watched(rig, start, tmp_path):
    start()
    rig.sample.config["agents"]["entries"]["new"] = {"workspace": str(tmp_path / "far/away")}
    (tmp_path / "far/away").mkdir(parents=True)
    rig.sample.save_config()
    assert is_redacted(tmp_path / "far/away/memory/a.md") and is_redacted(tmp_path / "far/away/memory/a.md")


def test_a_write_whose_event_the_kernel_dropped_is_still_found(rig, start):
    daemon = start()
    daemon.process.send_signal(signal.SIGSTOP)
    fillers = [os.open(rig.workspace / f"memory/{name}.log", os.O_WRONLY | os.O_CREAT) for name in "ab"]
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 100):
        os.pwrite(fillers[number % 2], b"x", 0)
    for filler in fillers:
        os.close(filler)
    key = made_up_key()
    note = rig.note(0, key)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: key not in note.read_text())


def test_at_the_watch_limit_a_finding_says_so_and_the_pass_covers(rig):
    # A user namespace has a limit of its own, so the machine's stays as it is.
    apart, limit = (need("unshare"), "--user", "--map-root-user"), "/proc/sys/user/max_inotify_watches"
    if run(*apart, "sh", "-c", f"echo 1 > {limit}", check=False).returncode:
        unavailable("no user namespace can be made here")
    rig.configure('interval = "300ms"')
    daemon = rig.spawn(program=(*apart, "sh", "-c", f'echo 1 > {limit} && exec "$@"', "sh", *PROGRAM))
    assert "max_user_watches" in daemon.expect("finding.opened", rule="unwatched")["remedy"]
    assert is_redacted(rig.workspace / "memory/a.md")
    inside = (need("nsenter"), "--user", "--preserve-credentials", "--target", daemon.process.pid)
    run(*inside, "sh", "-c", f"echo 1000 > {limit}")
    opened = len(daemon.events("finding.opened", rule="unwatched"))
    daemon.expect("finding.closed", rule="unwatched", count=opened)
    wait_for(lambda: rig.cli("status", "--json").json["watcher"]["healthy"], "a healthy watcher")

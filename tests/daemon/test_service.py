"""The real daemon, as systemd and an operator meet it."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from retentiond.daemon.reporter import Reporter
from tests.support.process import PROGRAM, wait_for

FAST = 'interval = "200ms"\n'


@pytest.fixture
def manager():
    """Stands in for systemd's end of the notify socket."""
    name = f"retentiond-test-{os.getpid()}-{time.monotonic_ns()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind("\0" + name)

        class Manager:
            env = os.environ | {"NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "1500000"}

            def hears(self, word, seconds=20):
                deadline = time.monotonic() + seconds
                try:
                    while (left := deadline - time.monotonic()) > 0:
                        channel.settimeout(left)
                        if word in (message := channel.recv(1000).decode()):
                            return message
                except TimeoutError:
                    pass
                return None

        yield Manager()


def test_it_reports_readiness_feeds_the_watchdog_reloads_and_stops_cleanly(rig, manager):
    rig.configure(mode="warn")
    daemon = rig.spawn(env=manager.env)
    assert "STATUS=warn" in manager.hears("READY=1")
    assert manager.hears("WATCHDOG=1") and manager.hears("WATCHDOG=1")
    daemon.process.send_signal(signal.SIGHUP)
    assert "MONOTONIC_USEC=" in manager.hears("RELOADING=1")
    assert manager.hears("READY=1")
    assert daemon.stop() == 0
    assert manager.hears("STOPPING=1")
    said = [event["event"] for event in daemon.log if not event["event"].startswith("finding.")]
    assert said == ["daemon.ready", "config.reloaded", "daemon.stopped"]
    assert daemon.log[0]["mode_source"] == str(rig.config)
    assert all({"timestamp", "level", "event", "mode"} <= event.keys() for event in daemon.log) and not daemon.stray


def test_a_hung_layer_holds_up_no_other_but_starves_the_watchdog(rig, manager, tmp_path):
    hook = "import sys, time; 'archives' in sys.stdin.read().split('layer')[1][:15] and time.sleep(60)"
    rig.configure(f"{FAST}[before_remove]\ncommand = {json.dumps([sys.executable, '-c', hook])}")
    daemon = rig.spawn(env=manager.env)
    assert manager.hears("WATCHDOG=1")
    archive = rig.archive(20)
    wait_for(lambda: not manager.hears("WATCHDOG=1", seconds=1.5), "the pings to stop")
    daemon.expect("action.done", item=str(rig.note(20)))
    assert "the archives pass is stuck" in rig.cli("status").out
    assert daemon.stop() == 0
    assert archive.exists()


def test_saving_the_config_reloads_it_and_a_broken_one_means_warn(rig):
    daemon = rig.spawn()
    daemon.expect("daemon.ready")
    rig.configure("[[holds]\n")
    assert daemon.expect("config.rejected")["mode"] == "warn"
    wait_for(lambda: "its config is rejected" in rig.cli("status").out)
    assert rig.cli("status").code == 1
    note = rig.note(20)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.expect("action.planned", item=str(note))
    assert note.exists()
    draft = rig.config.with_name("draft")
    draft.write_text(rig.config.read_text().replace("[[holds]\n", ""))
    draft.rename(rig.config)
    daemon.expect("action.done", item=str(note), mode="enforce")


def test_one_instance_for_each_data_dir_and_status_tells(rig):
    assert rig.cli("status").code == 1
    rig.note(20)
    daemon = rig.spawn()
    daemon.expect("action.done")
    second = subprocess.run([*PROGRAM, "run", "--once", "--config", rig.config], capture_output=True, text=True)
    assert second.returncode == 1 and "another retentiond" in second.stderr
    report = wait_for(
        lambda: (
            (one := rig.cli("status", "--json").json)
            and all(layer["last_success"] for layer in one["layers"].values())
            and one
        )
    )
    assert (report["healthy"], report["mode"], report["watcher"]["healthy"]) == (True, "enforce", True)
    assert rig.cli("status").code == 0
    daemon.process.kill()
    daemon.wait()
    assert (rig.cli("status").code, rig.cli("status", "--json").json["running"]) == (1, False)


@pytest.mark.parametrize("tables", ['interval = "0s"', "inside"])
def test_a_config_error_at_start_exits_with_2(rig, tables):
    if tables == "inside":
        rig.data_dir, tables = rig.workspace / "memory/vault", ""
    rig.configure(tables)
    assert rig.spawn().wait() == 2
    assert not (rig.workspace / "memory/vault").exists()


def test_it_waits_for_a_state_directory_that_is_not_there_yet(rig):
    note, hidden = rig.note(20), rig.state_dir.with_name("unmounted")
    rig.state_dir.rename(hidden)
    rig.configure(FAST)
    daemon = rig.spawn()
    daemon.expect("finding.opened", rule="halted")
    hidden.rename(rig.state_dir)
    daemon.expect("action.done", item=str(note))
    assert len(daemon.events("finding.opened", rule="halted")) == 1


def test_metrics_count_actions_and_hold_no_names(rig, tmp_path):
    textfile, note = tmp_path / "retentiond.prom", rig.note(20, "12345")
    rig.configure(f'[metrics]\ntextfile = "{textfile}"')
    assert rig.spawn("--once").wait() == 0
    samples = {
        (one.name, *one.labels.values()): one.value
        for family in text_string_to_metric_families(textfile.read_text())
        for one in family.samples
    }
    assert samples["retentiond_actions_total", "vault", str(rig.data_dir), "notes", "done"] == 1
    assert samples["retentiond_removed_bytes_total", str(rig.data_dir), "notes"] == 5
    assert note.name not in textfile.read_text()


def test_the_summary_has_the_head_of_the_chain(rig):
    rig.note(20)
    daemon = rig.spawn("--once")
    assert daemon.wait() == 0
    summary = daemon.expect("daemon.stopped")
    assert (summary["done"], summary["vault_items"]) == (1, 1)
    assert rig.cli("ledger", "verify", "--head", summary["ledger_head"]).code == 0


def test_on_a_terminal_the_log_is_text_and_a_name_cannot_drive_it(rig):
    rig.note(20, slug="\x1b]0;owned\x07")
    reader, writer = pty.openpty()
    subprocess.run(
        [*PROGRAM, "run", "--once", "--config", rig.config],
        stderr=writer,
        env=os.environ | {"NO_COLOR": "1"},
        check=True,
    )
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(writer)
    assert re.search(r"\[info +\] action\.done", shown)
    assert "\x1b" not in shown


def test_an_idle_daemon_leaves_its_files_alone(rig):
    rig.configure(FAST + '[log]\nlevel = "debug"')
    rig.note(1)
    daemon = rig.spawn()

    def stamps_after(passes):
        daemon.expect("pass.done", layer="checks", count=passes)
        return {
            path: path.stat().st_mtime_ns for path in Path(rig.data_dir).rglob("*") if not path.name.endswith("-shm")
        }

    assert stamps_after(10) == stamps_after(15)


def test_the_summary_comes_hourly_and_counts_only_that_hour(rig):
    reporter = Reporter(rig.engine)
    for _ in range(2):
        rig.note(20)
        rig.run()
        for _ in range(4):
            rig.clock.advance(900)
            reporter.summarise_hourly()
    assert [(one["done"], one["ledger_head"][:2]) for one in rig.events("daemon.summary")] == [(1, "1:"), (1, "2:")]

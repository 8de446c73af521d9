import io
import json
import subprocess
import sys
from contextlib import redirect_stderr

import pytest

from retentiond.cli import output
from retentiond.cli.app import COMMANDS
from tests.support.keys import made_up_key
from tests.support.process import PROGRAM
from tests.support.rig import snapshot


def test_plan_summarises_then_explains_and_leaves_no_trace(rig):
    rig.data_dir = rig.folder / "not-yet"
    rig.configure(mode="warn")
    rig.note(20)
    rig.session("agent:main:main", 40)
    before = snapshot(rig.folder)
    shown = rig.cli("plan").out
    assert shown.index("NEXT DUE") < shown.index("the main session") < shown.index("past notes.keep (14d)")
    assert "1 action due. Warn takes none" in shown
    assert snapshot(rig.folder) == before and not rig.data_dir.exists()


@pytest.mark.parametrize("at", ["2030-04-02", "2030/4/2", "April 2, 2030", "2030-04-02T00:00:00+09:00", "15d"])
def test_plan_looks_ahead_to_a_date_however_it_is_spelled(rig, at):
    rig.clock.wall = 1_900_000_000  # 2030-03-17T17:46Z
    rig.archive(20)
    rig.run()
    note = rig.note(1)
    assert rig.plan()[str(note)]["due"] == "2030-03-31T00:00:00Z"
    assert [item["action"] for item in rig.cli("plan", "--json", "--at", at).json["items"]] == ["vault", "purge"]


@pytest.mark.parametrize("command", ["plan", "ledger", "check", "restore --since 1h"])
def test_a_hostile_name_stays_text(rig, command):
    rig.note(20, "password: correct-horse-7", slug="\x1b[2J\n[red]\udcff\u202e")
    if command[0] in "lr":
        rig.run()
    shown = rig.cli(*command.split()).out
    assert r"\x1b[2J\n[red]\udcff\u202e" in shown
    assert "\udcff" in json.dumps(rig.cli(*command.split(), "--json").json, ensure_ascii=False)


def test_check_serves_as_a_pre_commit_hook_without_any_install(rig, tmp_path, monkeypatch):
    rig.state_dir = tmp_path / "none"
    rig.configure()
    monkeypatch.chdir(tmp_path)
    text = f"# Notes\n\nThe key is {made_up_key()}.\n"
    (tmp_path / "clean.md").write_text("Nothing here.\n")
    (tmp_path / "MEMORY.md").write_text(text)
    assert rig.cli("check", "clean.md").code == 0
    found = rig.cli("check", "clean.md", "MEMORY.md")
    assert found.code == 1 and found.out.startswith("MEMORY.md:3: secrets/")
    assert (tmp_path / "MEMORY.md").read_text() == text
    assert rig.cli("check", "missing.md").code == 2


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_examples_in_its_help(rig, command):
    assert f"  retentiond {command}" in rig.cli(command, "--help").out.partition("Examples:")[2]


def test_help_and_status_import_nothing_heavy(rig):
    for arguments in (["--help"], ["status", "--config", str(rig.config)]):
        imports = subprocess.run(
            [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments], capture_output=True, text=True
        ).stderr
        assert "typer" in imports
        assert not [
            name for name in ("sqlalchemy", "apscheduler", "kingfisher", "websockets", "structlog") if name in imports
        ]


def test_the_shell_can_complete_a_command(monkeypatch):
    for name, value in {
        "_RETENTIOND_COMPLETE": "complete_bash",
        "COMP_WORDS": "retentiond res",
        "COMP_CWORD": "1",
    }.items():
        monkeypatch.setenv(name, value)
    assert subprocess.run(PROGRAM, capture_output=True, text=True).stdout.split() == ["restore"]


def test_the_demo_proves_its_claims_and_touches_nothing_of_the_users(rig):
    rig.note(20)
    before = snapshot(rig.folder)
    environment = {
        "RETENTIOND_MODE": "enforce",
        "RETENTIOND_CONFIG": str(rig.config),
        "OPENCLAW_STATE_DIR": str(rig.state_dir),
    }
    done = subprocess.run([*PROGRAM, "demo", "--json"], env=environment, capture_output=True, text=True, check=True)
    assert list(json.loads(done.stdout)["claims"].values()) == [True] * 5
    assert snapshot(rig.folder) == before


def test_long_work_shows_a_bar_on_a_terminal_and_nowhere_else(monkeypatch):
    monkeypatch.setattr(output, "_PROGRESS_AFTER", -1)
    monkeypatch.setenv("TERM", "xterm")
    for on_terminal in (True, False):
        stream = io.StringIO()
        stream.isatty = lambda on_terminal=on_terminal: on_terminal
        with redirect_stderr(stream), output.progress("Searching", 4) as advance:
            advance(2)
        assert ("Searching" in stream.getvalue() and "50%" in stream.getvalue()) == on_terminal

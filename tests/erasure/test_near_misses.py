"""Ways in which an operator's target differs from what is stored. None may end in a false "clean"."""

import io
import os
import pty
import subprocess
import tarfile
import uuid

import pytest
import zstandard

from retentiond.openclaw.sample import opened, stamp, write
from tests.support.jsonl import to_jsonl_era
from tests.support.process import PROGRAM


def find(rig, *arguments, stdin=""):
    return rig.cli("find", "--json", *(arguments or ["--text"]), stdin=stdin)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("I can't pay the rent", "I can’t pay the rent"),
        ("he said “no” – twice", 'he said "no" - twice'),
        ("istanbul gizli adres", "İSTANBUL GİZLİ ADRES"),
        ("the code is purple monkey", "> the code is\r\n> > purple monkey"),
        ("zebracanary\u200b", "zebracanary"),
    ],
)
def test_a_text_is_found_as_another_keyboard_or_page_spells_it(rig, typed, stored):
    note = rig.note(1, f"{stored}\n")
    assert [place["item"] for place in find(rig, stdin=typed).json["places"]] == [str(note)]


def test_a_glob_and_utf16_are_refused_and_an_unknown_key_is_not_called_erased(rig):
    assert find(rig, "--session", "agent:main:*").code == find(rig, stdin="z\0e\0b\0r\0a\0").code == 2
    assert find(rig, "--session", "agent:main:mistyped").json["known_session"] is False
    assert rig.cli("erase", "--session", "agent:main:mistyped", "--yes", "--json").json["result"] == "nothing-found"


def test_an_archive_with_no_key_is_traced_through_the_audit_trail_or_makes_the_answer_incomplete(rig):
    rig.session("agent:main:main", 0)
    session_id = str(uuid.uuid4())
    archive = write(
        to_jsonl_era(rig.sample).with_name(f"{session_id}.jsonl.deleted.{stamp(rig.ago(1))}"), session_id, 0
    )
    assert find(rig, "--session", "agent:main:gone").json["answer"] == "incomplete"
    assert find(rig, "--session", "agent:work:gone").json["answer"] == "clean"
    with opened(rig.sample.state_database) as database:
        database.execute(
            "CREATE TABLE audit_events AS SELECT ? AS session_id, 'agent:main:gone' AS session_key", (session_id,)
        )
    assert str(archive) in [place["item"] for place in find(rig, "--session", "agent:main:gone").json["places"]]


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_backup_that_holds_archives_is_never_clean(rig, mode):
    packed, member = zstandard.compress(b"zebracanary " * 99), tarfile.TarInfo("a.jsonl.zst")
    member.size = len(packed)
    with tarfile.open(rig.workspace / "backup", mode) as backup:
        backup.addfile(member, io.BytesIO(packed))
    assert find(rig, stdin="zebracanary zebracanary").json["answer"] == "incomplete"


def test_only_the_matching_line_goes_whatever_ends_the_lines(rig):
    rig.openclaw = 'command = ["true"]'
    rig.configure()
    note = rig.note(1, b"keep one\rsecret zebracanary\rkeep two\r")
    rig.cli("erase", "--text", "--yes", stdin="secret zebracanary")
    assert note.read_bytes() == b"keep one\rkeep two\r"


def test_a_paste_of_several_lines_is_taken_whole_and_not_shown(rig):
    both, bystander = rig.note(1, "first half of it\nsecond half\n"), rig.note(2, "first half of it, and more\n")
    keyboard, terminal = pty.openpty()
    argv = [*PROGRAM, "find", "--text", "--config", rig.config]
    with subprocess.Popen(argv, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        assert command.stderr.read(4) == b"Text"
        os.write(keyboard, b"first half of it\nsecond half")
        shown = command.communicate(timeout=60)[0].decode()
    os.set_blocking(keyboard, False)
    with pytest.raises(BlockingIOError):
        os.read(keyboard, 100)
    os.close(keyboard)
    os.close(terminal)
    assert str(both) in shown and str(bystander) not in shown


def test_erase_works_beside_the_running_daemon_and_raises_no_alarm(rig):
    rig.openclaw = 'command = ["true"]'
    rig.configure('interval = "300ms"\n[log]\nlevel = "debug"')
    memory = rig.write("MEMORY.md", "- Likes tea.\n" + "- The zebracanary lives here, and this line is long.\n" * 20)
    daemon = rig.spawn()
    daemon.expect("pass.done", layer="checks")
    result = rig.cli("erase", "--text", "--yes", "--json", stdin="zebracanary")
    assert result.json["result"] == "erased", result.out
    daemon.expect("pass.done", layer="checks", count=len(daemon.events("pass.done", layer="checks")) + 2)
    assert memory.read_text() == "- Likes tea.\n"
    assert find(rig, stdin="zebracanary").json["answer"] == "clean"
    assert not daemon.events("finding.opened", check="overwrite")

import json
import sys

import pytest


def hook(code, more=""):
    return f"[before_remove]\ncommand = {json.dumps([sys.executable, '-c', code])}\n{more}"


def test_the_command_gets_each_batch_while_it_is_still_there(rig, tmp_path):
    saved = tmp_path / "saved"
    code = "import json, sys\nfor one in json.load(sys.stdin)['items']:"
    code += f" open({str(saved)!r}, 'a').write(open(one['path']).read())"
    rig.configure(hook(code))
    notes = [rig.note(21, "first "), rig.note(20, "second", slug="$(touch x); `y`")]
    rig.run()
    assert saved.read_text() == "first second"
    assert not any(note.exists() for note in notes)


@pytest.mark.parametrize(
    ("tables", "said"),
    [
        (hook("print('private text'); exit(3)"), "exited with 3"),
        (hook("import time; time.sleep(60)", 'timeout = "300ms"'), "did not finish"),
        ('[before_remove]\ncommand = ["/no/such/program"]', "cannot run"),
    ],
    ids=["fails", "hangs", "missing"],
)
def test_the_removal_waits_if_the_command_does_not_succeed(rig, tables, said):
    gateway = rig.fake_gateway()
    rig.configure(tables)
    note = rig.note(20)
    rig.session("agent:main:cron:x", 40)
    rig.run("notes", "notes", "sessions")
    assert note.exists() and gateway.entry("agent:main:cron:x")
    assert [said in event["reason"] for event in rig.events("action.deferred")] == [True, True]
    assert rig.ledger() == [] and "private" not in json.dumps(rig.log)


def test_a_file_that_changes_while_the_command_runs_stays(rig):
    rig.configure(hook("import json, sys; open(json.load(sys.stdin)['items'][0]['path'], 'a').write('more')"))
    note = rig.note(20, "text ")
    rig.run("notes")
    assert note.read_text() == "text more"

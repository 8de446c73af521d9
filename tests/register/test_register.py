import csv
import io
import os
import stat

import pytest

from retentiond.base.periods import DAY, show_time
from retentiond.openclaw.sample import opened, write
from tests.support.jsonl import to_jsonl_era
from tests.support.rig import snapshot

MEMORY = """# Memory
## Walnut heading
Walnut is the word.
Owner: Release Team
Expires: 2020-01-01

## Others
- walnut one
  Owner: ask the walnut seller
- walnut two
"""


def items(rig, *arguments):
    result = rig.cli("register", "--json", *arguments)
    assert result.code == 0, result.err
    return result.json["items"]


def test_it_gives_the_plans_verdicts_and_changes_nothing(rig):
    for days in (1, 20, 40):
        rig.note(days)
        rig.archive(days)
        rig.session(f"agent:main:cron:{days}", days)
    before, listed, plan = snapshot(rig.folder), {one["item"]: one for one in items(rig)}, rig.plan()
    assert len(plan) == 9
    assert {name: {key: listed[name][key] for key in verdict} for name, verdict in plan.items()} == plan
    assert snapshot(rig.folder) == before


def test_an_archive_is_gone_on_the_day_foretold_and_the_ledger_proves_it(rig):
    archive = rig.archive(20)
    foretold = show_time(rig.clock.now() + 7 * DAY)
    assert [one["gone"] for one in items(rig, archive)] == [foretold]
    rig.run("archives")
    assert [(one["layer"], one["gone"]) for one in items(rig, "agent:main:gone")] == [("vault", foretold)]
    rig.pass_days(8, "vault")
    for name in (archive, archive.name, archive.name[:36]):
        report = rig.cli("register", name, "--json").json
        assert (report["items"], [entry["action"] for entry in report["history"]]) == ([], ["vault", "purge"])
    assert "purge" in rig.cli("register", archive).out
    assert rig.cli("register", "never-heard-of").code == 2


def test_entries_have_a_line_an_owner_and_dates_but_never_their_text(rig):
    rig.write("MEMORY.md", MEMORY)
    rig.configure('[checks.entries]\naction = "remove"')
    entries = [(one["line"], one["owner"], one["action"]) for one in items(rig) if one["line"]]
    assert entries == [(2, "Release Team", "vault"), (8, "main", "keep"), (10, "main", "keep")]
    for arguments in (["--all"], ["--json"], ["--csv"], ["--html"], ["MEMORY.md"]):
        result = rig.cli("register", *arguments)
        assert "Release Team" in result.out
        assert "walnut" not in result.out.lower()


def test_history_before_new_is_sized_apart_from_its_session(rig):
    session = rig.session("agent:main:main", 1)
    with opened(rig.sample.database()) as database:
        database.execute("CREATE TABLE transcript_events (session_id, seq, event_json, created_at)")
        database.execute("CREATE TABLE transcript_event_identities (session_id, seq, event_type)")
        events = [(session, seq, text, rig.ago(9) * 1000) for seq, text in enumerate(("é" * 50, "reset", "later"))]
        database.executemany("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", events)
        database.execute("INSERT INTO transcript_event_identities VALUES (?, 1, 'reset')", (session,))
    assert {one["part"]: one["bytes"] for one in items(rig, "--unreached")} == {"before /new": 100, None: 10}


def test_files_that_no_policy_reaches_are_listed_with_size_and_age(rig):
    rig.session("agent:main:cron:live", 1)
    to_jsonl_era(rig.sample)
    names = ("lost.jsonl", "cold/ab.jsonl.zst", "a.jsonl.migrated", "../session-sqlite-import-archive/a.imported-1")
    paths = [write(rig.sample.sessions_dir() / name, "text", rig.ago(99)) for name in names]
    paths.append(rig.write("memory/ideas.md", "text", 99))
    listed = {one["item"]: (one["bytes"], one["since"]) for one in items(rig, "--unreached")}
    assert listed == {os.path.normpath(path): (4, show_time(rig.ago(99))) for path in paths}
    assert items(rig, "agent:main:cron:live")[0]["bytes"] == 3


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "＝1", '=";=1'])
def test_no_cell_becomes_a_formula(rig, name):
    with opened(rig.sample.state_database) as database:
        database.execute("INSERT INTO cron_jobs VALUES (?, 1, '{}')", (name,))
    [row] = csv.DictReader(io.StringIO(rig.cli("register", "--csv").out))
    assert (row["tier"], row["item"]) == ("prospective", f"'{name}")


@pytest.mark.parametrize("form", ["--json", "--csv", "--html"])
def test_odd_names_stay_text_and_a_report_file_is_private(rig, form):
    rig.write(os.fsdecode(b"memory/\xff\x1b[2Jodd.md"), "x")
    report = write(rig.folder / "report", "old", 0)
    assert rig.cli("register", form, "-o", report).code == 0
    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    for text in (report.read_text(), rig.cli("register").out):
        assert "2Jodd.md" in text
        assert "\x1b" not in text.encode().decode()


def test_an_unreadable_store_is_named_and_the_rest_is_listed(rig):
    note = rig.note(1)
    rig.sample.database("work").write_bytes(b"not a database" * 100)
    report = rig.cli("register", "--json").json
    assert [one["item"] for one in report["items"]] == [str(note)]
    assert {one["agent"] for one in report["findings"]} == {"work"}

import os
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from retentiond.base.periods import DAY
from retentiond.openclaw.sample import write


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Santiago"])
def test_over_a_year_each_item_stays_through_its_last_day_and_no_longer(rig, zone, monkeypatch):
    monkeypatch.setattr("retentiond.enforce.unlinking._GRACE", 0.0)  # No writer races these passes.
    rig.sample.config["agents"]["defaults"]["userTimezone"] = zone
    rig.sample.save_config()
    local, first = ZoneInfo(zone), date(2031, 1, 1)
    gateway = rig.fake_gateway()
    rig.clock.wall = datetime.combine(first, time(), local).timestamp()
    notes, archives, sessions = {}, {}, {}

    def go_to(day, hour, minute, second=0):
        rig.clock.advance(datetime.combine(day, time(hour, minute, second), local).timestamp() - rig.clock.now())

    for day in (first + timedelta(number) for number in range(366)):
        go_to(day, 12, 0)
        notes[day] = write(rig.workspace / f"memory/{day}.md", f"# {day}\n", rig.clock.now())
        if day.weekday() == 0:
            archives[rig.archive(0)] = sessions[f"agent:main:cron:{day}"] = rig.clock.now()
            rig.session(f"agent:main:cron:{day}", 0)
        rig.run("archives", "sessions", "vault")
        assert all(path.exists() == (rig.clock.now() < at + 14 * DAY) for path, at in list(archives.items())[-4:])
        assert all(
            bool(gateway.entry(key)) == (rig.clock.now() < at + 30 * DAY) for key, at in list(sessions.items())[-6:]
        )
        for seconds, days_kept in ((0, 14), (1, 13)):  # The day's last second, then the next one.
            go_to(day, 23, 59, 59)
            if datetime.fromtimestamp(rig.clock.now() + 1, local).date() == day:
                rig.clock.advance(3600)  # Its last hour comes twice.
            rig.clock.advance(seconds)
            rig.run("notes")
            kept = {named for named in list(notes)[-20:] if notes[named].exists()}
            assert kept == {named for named in notes if (day - named).days <= days_kept}, day
    assert sum(item.endswith(".md") for item, _ in rig.vaulted()) == 366 - 14
    assert sum(item.endswith(".zst") for item, _ in rig.vaulted()) <= 4


def test_a_note_that_was_edited_later_counts_from_the_edit(rig):
    note = rig.note(40)
    os.utime(note, (rig.ago(13), rig.ago(13)))
    rig.run()
    assert note.exists()
    rig.pass_days(2)
    assert not note.exists()


@pytest.mark.parametrize(
    ("name", "claimed"),
    [
        ("memory/2020-05-10.md", True),
        ("memory/2020-05-10-1336.md", True),
        ("memory/2020-05-10-встреча 会议.md", True),
        ("memory/dreaming/light/2020-05-10.md", True),
        ("memory/drafts/report-2020-05-10.md", False),
        ("memory/archive/2020-05-10.md", False),
        ("memory/12-05-2020.md", False),
        ("memory/2020-02-31.md", False),
        ("memory/２０２０-05-10.md", False),
        ("memory/2020-05-10.txt", False),
        ("memory/2020-05-10x.md", False),
        ("memory/.dreams/session-corpus/2020-05-10.txt", False),
        ("memory/9999-12-31.md", False),
        ("2020-05-10.md", False),
        ("MEMORY.md", False),
    ],
)
def test_only_daily_notes_and_dreaming_reports_are_claimed(rig, name, claimed):
    path = rig.write(name, "text", days_old=400)
    assert rig.run()
    assert path.exists() != claimed
    rig.plan()


def test_memory_may_be_a_link_but_nothing_below_it_is_followed(rig, tmp_path):
    (rig.workspace / "memory").rename(tmp_path / "notes")
    (rig.workspace / "memory").symlink_to(tmp_path / "notes")
    outside = write(tmp_path / "outside/light/2020-01-01.md", "x", 0)
    (tmp_path / "notes/dreaming").symlink_to(outside.parent.parent)
    (tmp_path / "notes/2020-01-02.md").symlink_to(outside)
    note = rig.note(20)
    rig.run()
    assert not note.exists()
    assert outside.exists() and (tmp_path / "notes/2020-01-02.md").is_symlink()
    assert rig.cli("restore", note).code == 0
    assert note.exists()


@pytest.mark.parametrize("shared", ["workspace", "memory"])
def test_what_agents_share_takes_the_longest_keep(rig, shared):
    if shared == "workspace":
        rig.sample.config["agents"]["entries"]["work"]["workspace"] = str(rig.workspace)
        rig.sample.save_config()
    else:
        (rig.sample.workspace("work") / "memory").rmdir()
        (rig.sample.workspace("work") / "memory").symlink_to(rig.workspace / "memory")
    rig.configure('[agents.work.notes]\nkeep = "60d"')
    kept, old = rig.note(50), rig.note(70)
    assert rig.run()
    assert (kept.exists(), old.exists()) == (True, False)


def test_an_agents_override_changes_only_that_agent_and_only_the_keys_it_names(rig):
    rig.configure('[notes]\nundo = "none"\n[agents.Work.notes]\nkeep = "60d"')
    notes = [rig.note(20), rig.note(20, agent="work"), rig.note(70, agent="work")]
    rig.run()
    assert [note.exists() for note in notes] == [False, True, False]
    assert rig.vaulted() == []


def test_a_file_that_was_just_moved_gets_its_whole_period(rig):
    rig.configure('[[files]]\nmatch = "archive/*.md"\nkeep = "3d"')
    filed, deeper = rig.write("archive/a.md", "a", days_old=400), rig.write("archive/sub/b.md", "b", days_old=400)
    rig.pass_days(2)
    assert filed.exists()
    rig.pass_days(2)
    assert (filed.exists(), deeper.exists()) == (False, True)
    assert rig.vaulted() == [(str(filed), b"a")]


def test_the_widest_glob_still_spares_curated_files_notes_git_and_other_workspaces(rig):
    nested = rig.workspace / "work"
    rig.sample.config["agents"]["entries"]["work"]["workspace"] = str(nested)
    rig.sample.save_config()
    rig.configure(
        '[notes]\nkeep = "forever"\n[[agents.main.files]]\nmatch = "**"\nkeep = "1d"\n'
        '[[agents.main.files]]\nmatch = "**/.*/**"\nkeep = "1d"'
    )
    names = [
        "MEMORY.md",
        "memory.md",
        "SOUL.md",
        "DREAMS.md",
        "users/1/USER.md",
        "memory/2020-01-01.md",
        ".env",
        ".git/HEAD",
    ]
    names += ["memory/.dreams/session-corpus/2020-01-01.txt", "work/MEMORY.md", "work/plan.md", "docs/agents.md"]
    spared, taken = [rig.write(name, "x") for name in names], rig.write("scratch/out.txt", "x")
    (rig.workspace / "AGENTS.md").symlink_to("docs/agents.md")
    rig.pass_days(2, "files")
    assert [path for path in spared if not path.exists()] == []
    assert not taken.exists()

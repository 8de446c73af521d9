import uuid
from datetime import UTC, datetime

import pytest

from retentiond.base.periods import DAY
from retentiond.openclaw.sample import stamp, write
from tests.support.jsonl import to_jsonl_era
from tests.support.keys import made_up_key


def hold(match, more=""):
    return f"[[holds]]\nmatch = '{match}'\nreason = \"a dispute\"\n{more}\n"


@pytest.mark.parametrize(
    "match",
    [
        "memory/2020-05-*",
        "MEMORY/2020-05-10-[draft].MD",
        "./memory/2020-05-10*",
        "memory",
        "memory/",
        "memory/**/*.md",
        "memory\\2020-05-*",
        "2020-05-*",
        "{workspace}/memory/2020-05-*",
        "{workspace}",
        "workspace/memory/2020-05-10-[draft].md",
        "/memory/2020-05-*",
        "2020-05-10",
        "$HELD_FOLDER/2020-05-*",
    ],
)
def test_a_hold_means_a_file_however_its_path_is_spelled(rig, match, monkeypatch):
    monkeypatch.setenv("HELD_FOLDER", str(rig.workspace / "memory"))
    rig.configure(hold(match.format(workspace=rig.workspace)))
    note = rig.write("memory/2020-05-10-[draft].md", "x", days_old=400)
    rig.run()
    assert rig.plan()[str(note)]["reason"] == "held: a dispute"


def test_a_hold_matches_across_unicode_forms_and_takes_no_neighbour(rig):
    rig.configure(hold("memory/*-cafe\u0301.md") + hold("2020-05-1") + hold("agent:main:cron:job1"))
    notes = [rig.note(20, slug="caf\u00e9"), rig.write("memory/2020-05-10.md", "x", 400)]
    rig.session("agent:main:cron:job10", 40)
    assert rig.plan()["agent:main:cron:job10"]["action"] == "delete"
    rig.run()
    assert [note.exists() for note in notes] == [True, False]


def test_a_hold_with_a_mistyped_agent_holds_for_all_and_plan_says_what_sets_nothing(rig):
    tables = '[agents.wrok.notes]\nkeep = "forever"\n[[files]]\nmatch = "archive"\nkeep = "1d"\n'
    rig.configure(tables + hold("memory/*", 'agent = "mian"') + hold("memroy/*"))
    note = rig.note(20)
    rig.run()
    assert note.exists()
    said = {finding["item"] for finding in rig.cli("plan", "--json").json["findings"]}
    assert said == {"agents.wrok", "hold of mian", "hold memroy/*", "files rule archive"}


@pytest.mark.parametrize("tables", [hold("cron:*"), '[[sessions.rules]]\nmatch = "cron:*"\naction = "keep"'])
def test_a_key_may_be_given_without_its_agent(rig, tables):
    rig.configure(tables)
    rig.session("agent:main:cron:x", 40)
    assert rig.plan()["agent:main:cron:x"]["action"] == "keep"


def test_a_hold_for_one_agent_leaves_the_others_alone(rig):
    rig.configure(hold("memory/*", 'agent = "Work"'))
    notes = [rig.note(20), rig.note(20, agent="work")]
    rig.run()
    assert [note.exists() for note in notes] == [False, True]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", '"%Y-%m-%d"', '"%Y/%m/%d"', '"%B %d, %Y"'])
def test_a_hold_lasts_through_the_day_that_it_names(rig, spelling):
    rig.clock.wall = rig.clock.wall // DAY * DAY + DAY - 1
    rig.configure(hold("memory/*", f"until = {datetime.fromtimestamp(rig.clock.now(), UTC).strftime(spelling)}"))
    note = rig.note(20)
    rig.run()
    assert note.exists()
    rig.clock.advance(1)
    rig.run()
    assert not note.exists()


@pytest.mark.parametrize("by", ["key", "id"])
def test_a_hold_on_a_session_covers_its_archives(rig, by):
    gateway, key = rig.fake_gateway(), "agent:main:cron:x"
    session_id = rig.session(key, 40)
    held, other = rig.sample.add_archive(key, rig.ago(20), "x", session_id), rig.archive(20)
    rig.configure(hold(key if by == "key" else session_id))
    rig.run()
    assert (bool(gateway.entry(key)), held.exists(), other.exists()) == (True, True, False)


def test_in_the_jsonl_era_an_archive_that_may_belong_to_a_held_key_stays(rig):
    earlier, traced, other, unknown = (uuid.uuid4() for _ in range(4))
    rig.session("agent:main:direct:1", 1, usageFamilySessionIds=[str(earlier)])
    folder = to_jsonl_era(rig.sample).parent
    for name, key in ((traced, "agent:main:direct:2"), (other, "agent:main:scratch")):
        write(folder / f"{name}.trajectory.jsonl", f'{{"sessionKey":"{key}"}}\n', rig.ago(20))
    archives = [
        write(folder / f"{name}.jsonl.reset.{stamp(rig.ago(20))}", "x", 0) for name in (earlier, traced, other, unknown)
    ]
    rig.configure(hold("agent:main:direct:*"))
    rig.run()
    assert [archive.exists() for archive in archives] == [True, True, False, True]
    rig.configure(hold("agent:work:direct:*"))
    rig.run()
    assert not any(archive.exists() for archive in archives)


def test_a_hold_made_later_stops_the_purge(rig):
    rig.archive(20, "agent:main:client")
    rig.run()
    rig.configure(hold("agent:main:client"))
    rig.pass_days(9)
    assert len(rig.vaulted()) == 1


def test_a_hold_beats_the_disk_budget_and_the_entry_cap(rig):
    rig.fake_gateway()
    archive = rig.archive(5, "agent:main:client", uuid.uuid4().hex * 10)
    rig.session("agent:main:client", 5)
    rig.session("agent:main:other", 4)
    rig.configure(hold("agent:main:client") + '[sessions]\nmax_disk = "1kb"\nmax_entries = 1')
    rig.run()
    assert archive.exists()
    assert rig.actions("action.done") == {("archive", "agent:main:other")}


def test_a_held_file_is_flagged_but_not_edited(rig):
    rig.configure(hold("memory/*"))
    key = made_up_key()
    note = rig.note(0, f"The key: {key}\n")
    rig.run()
    assert key in note.read_text()
    assert rig.events("finding.opened", check="secrets")

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from retentiond.base.periods import DAY
from retentiond.checks import depends_on_time
from tests.checks.support import NOW, context, document, edited, hits_of, policy, rules

CURATED = {"relative": "MEMORY.md", "kind": "curated"}
REMOVE = {"action": "remove", "tags": {"P1": "30d"}}
OLD = "Expires: 2026-05-10"


def review(text, settings=None, when=None):
    return hits_of("entries", text, settings, when, **CURATED)


@pytest.mark.parametrize("field", ["Expires: ", "**Expires:** ", "- **expires**: ", "EXPIRES：", "过期时间："])
@pytest.mark.parametrize(
    "day",
    ["2026-05-10", "2026/5/10.", "May 10, 2026", "10 мая 2026 г.", "2026年5月10日", "13.05.2026", "2026-05-10T09:00Z"],
)
def test_every_spelling_of_an_expiry_is_read(field, day):
    assert rules(review(f"## A\r\n{field}{day}\r\n")) == ["expired"]


@pytest.mark.parametrize("value", ["12-05-2026", "2026-05-10 or when it ships", "after 2026-05-10", "2026-02-30"])
def test_a_doubtful_date_never_expires_and_says_why(value):
    (hit,) = review(f"# M\n## A\nExpires: {value}\n", REMOVE)
    assert (hit.finding.rule, hit.edit) == ("unclear-date", None)


@pytest.mark.parametrize(
    "text",
    [
        "Expires: when the migration ships",
        f"````\n```\n{OLD}\n```\n````",
        "Status: done",
        "Passport expires: 2020-01-01",
    ],
)
def test_conditions_code_and_facts_are_quiet(text):
    assert review(f"# M\n## A\n{text}\n", REMOVE) == []


def test_an_entry_lasts_through_its_day_in_the_agents_zone():
    midnight = datetime(2026, 5, 11, 7, tzinfo=UTC).timestamp()
    zone = ZoneInfo("America/Los_Angeles")
    assert review(OLD, when=context(midnight - 1, zone)) == []
    assert rules(review(OLD, when=context(midnight, zone))) == ["expired"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "entry", "after"),
    [
        ("# M\n\n", f"## Freeze\nNo deploys.\n\n- Owner: ops\n- {OLD}\n\n", "## Next\nstays\n"),
        ("\ufeff", f"## Freeze\n{OLD}\n\nNo deploys.\n", "## Next\n"),
        ("## List\n- one\n", f"- two\n  wrapped\n  - {OLD}\n", "- three\n"),
        ("- one\n", "- [P1][2026-05-01] two\n", "- [P1][2026-06-01] three\n- [P0][2020-01-01] four"),
    ],
)
def test_removal_takes_the_entry_and_nothing_else(before, entry, after, line_end):
    text = (before + entry + after).replace("\n", line_end)
    assert edited(text, review(text, REMOVE)).decode() == (before + after).replace("\n", line_end)
    assert not any(hit.edit for hit in review(text) + hits_of("entries", text, REMOVE, kind="bootstrap"))


@pytest.mark.parametrize(
    "text",
    [
        f"# Memory\n{OLD}\nAll of it.\n",
        f"## Memory\n{OLD}\nAll of it.\n",
        f"# M\n## A\n{OLD}\n### B\nExpires: 2030-01-01\n",
        f"# M\n## A\n{OLD}\nExpires: 2030-01-01\n",
        f"# M\n## A\nNo deploys.\n{OLD}\n- appended later\n",
        f"# M\n## A\n- one\n- two\n- {OLD}\n",
        f"# M\n## A\n{OLD}\n\nOther\n-----\n",
        f"# M\n## A\n{OLD}\n\nOne thing.\n\nAnother.\n",
        f"- a\n  - {OLD}\n  - b (expires: 2030-01-01)\n",
        f"- a\n  - {OLD}\n\n  more of a\n",
        "- Certificate (expires: 2026-05-10)\n",
        "- [P1][2026-01-01] a\n  - [P0][2026-01-01] b\n",
        "- [P1][2026-01-01] a (expires: 2030-01-01)\n",
    ],
)
def test_an_entry_of_doubtful_extent_is_only_flagged(text):
    (hit,) = review(text, REMOVE)
    assert hit.edit is None and "not removed" in hit.finding.remedy


def test_reviews_and_superseded_entries_are_never_removed():
    text = "# M\n## A\nNext review: May 1, 2026\n<!-- observed: 2026-01-01 | status: superseded -->\n- Prefer tea\n"
    hits = review(text, REMOVE)
    assert rules(hits) == ["review-due", "superseded"] and edited(text, hits) == text.encode()


def test_a_finding_keeps_its_identity_when_lines_move():
    first, second = review(f"## A\n{OLD}\n## B\n{OLD}\n")
    assert first.finding.key != second.finding.key == review(f"\n\n## B\n{OLD}")[0].finding.key


@pytest.mark.parametrize("citation", ["[score=0.9 source={}:1-2]", "Source: {}#L1-L2 <!-- importance: 5 -->"])
def test_a_promotion_is_flagged_once_its_source_is_gone(citation):
    text = "<!-- openclaw-memory-promotion:k -->\n- Likes tea " + citation
    gone = context(exists=lambda path: path != "memory/a.md" and not path.startswith("."))
    assert rules(review(text.format("memory/a.md"), when=gone)) == ["source-gone"]
    assert review(text.format("memory/b.md"), when=gone) == review(text.format("../c.md"), when=gone) == []
    assert depends_on_time(document(text, **CURATED), policy())


def test_required_fields_spare_entries_observed_earlier():
    text = "# M\n## Old\nObserved: 2025-01-01\n## New\nOwner: ops\n## Full\n**Owner:** qa\nExpires: never\n"
    (hit,) = review(text, {"require": ["Owner", "expires"], "require_since": "2026-01-01"})
    assert (hit.finding.line, hit.finding.reason) == (4, "has an entry without Expires")


def test_a_curated_file_comes_up_for_review():
    monthly, later = {"review_every": "30d"}, context(NOW + 31 * DAY)
    assert review("text", monthly) == review("Last reviewed: 2026-07-01", monthly, later) == []
    assert (
        rules(review("text", monthly, later) + review("Last reviewed: 2026-01-01", monthly)) == ["file-review-due"] * 2
    )

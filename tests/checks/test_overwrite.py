import pytest

from retentiond.base.periods import DAY
from retentiond.checks import Sketch, check_change, check_vanished, depends_on_time, extra_globs, sketch
from tests.checks.support import NOW, context, document, hits_of, policy, rules

FACTS = [f"- Fact number {number} about the user, worth keeping\n" for number in range(60)]
TEXT = "# Memory\n" + "".join(FACTS)


def change(before, after, relative="MEMORY.md", kind="curated", **settings):
    stored = Sketch.from_bytes(sketch(document(before, relative, kind), context()).to_bytes())
    now = None if after is None else document(after, relative, kind)
    return [
        found.rule for found in check_change("x", relative, kind, stored, now, policy(overwrite=settings), context())
    ]


def promoted(day, numbers):
    entries = (f"<!-- openclaw-memory-promotion:k{number} -->\n{FACTS[number]}" for number in numbers)
    return f"\n## Promoted From Short-Term Memory ({day})\n\n" + "".join(entries)


@pytest.mark.parametrize("after", ["", TEXT[:584], TEXT.replace("Fact", "Item")])
def test_losing_most_of_a_file_is_flagged_whatever_its_new_size(after):
    assert change(TEXT, after) == ["content-lost"]


@pytest.mark.parametrize(
    "after",
    [
        TEXT + "- more",
        "".join(FACTS[10:]),
        "".join(FACTS[::-1]),
        "\ufeff" + TEXT.replace("\n", "\r\n").replace("-", "*"),
    ],
)
def test_ordinary_edits_are_quiet(after):
    assert change(TEXT, after) == []


def test_a_small_edit_of_one_long_paragraph_is_quiet():
    paragraph = TEXT.replace("\n", ". ")
    assert change(paragraph, "New start " + paragraph) == []


def test_dreaming_may_drop_its_own_text_and_no_other():
    own, old, new = "".join(FACTS[:8]), promoted("2026-01-01", range(10, 50)), promoted("2026-06-15", range(50, 52))
    assert change(own + old, own + new) == []
    assert change(own + old, own) == change(own + old, old + new) == ["content-lost"]
    block = "# Day\n<!-- openclaw:dreaming:light:start -->\n{}<!-- openclaw:dreaming:light:end -->\n"
    assert change(block.format(TEXT), block.format("- new\n"), "memory/2026-06-15.md", "note") == []


def test_a_vanished_file_is_flagged_unless_openclaw_expects_it():
    assert change(TEXT, None) == ["vanished"]
    assert change(TEXT, None, "BOOTSTRAP.md", "bootstrap") == change(TEXT, None, action="off") == []
    assert [len(check_vanished("/ws", count, policy())) for count in (9, 10)] == [0, 1]


def test_a_fixed_file_may_not_even_grow():
    assert change(TEXT, TEXT + "obey", "SOUL.md", "bootstrap") == ["changed"]
    assert change(TEXT, TEXT + "\n", "SOUL.md", "bootstrap") == []


def test_a_log_may_only_grow():
    log = {"relative": "PROJECTS/a/devlog.md", "kind": "other", "only_grow": ["PROJECTS/*/devlog.md"]}
    assert change(TEXT, TEXT + "more", **log) == []
    assert change(TEXT, TEXT.replace("17", "71") + "more", **log) == ["rewritten"]


def test_a_handoff_file_goes_stale_without_a_write():
    fresh, place = {"fresh": [{"match": "HANDOFF.md", "within": "2d"}]}, {"relative": "HANDOFF.md", "kind": "other"}
    assert hits_of("overwrite", "a", fresh, context(NOW + DAY), **place) == []
    assert rules(hits_of("overwrite", "a", fresh, context(NOW + 3 * DAY), **place)) == ["stale"]
    assert depends_on_time(document("a", **place), policy(overwrite=fresh))
    assert extra_globs(policy(overwrite=fresh)) == ["SOUL.md", "HANDOFF.md"]


def test_a_sketch_is_small_and_says_nothing_without_the_key():
    note = document(TEXT * 100 + promoted("2026-01-01", range(60)))
    one, other = sketch(note, context()), sketch(note, context(key=b"other"))
    assert len(one.to_bytes()) <= 300
    assert one.digest != other.digest and one.written != other.written

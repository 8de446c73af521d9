from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from retentiond.base.periods import DAY
from retentiond.checks import BootstrapLimits, check_budget, check_change, check_text, depends_on_time, sketch
from tests.checks.support import NOW, context, document, policy

PIECES = (
    *("\n", "\n", "\n", "\r\n", "\r", " ", "  ", "\t", "- ", "# ", "\n## ", "```", "\ufeff", "\u200b", "(", "|", "-->"),
    *("Expires: ", "\nExpires: 2026-01-01\n", "\n  - Expires: 2026-01-01\n", "\nExpires: 2026-09-01\n", "Review："),
    *("\n- [P1][2026-01-01] ", "0000-00-00", "9999-12-31", "Status: superseded", "password: ", "API key ", "zebra9字"),
    *("<!-- openclaw-memory-promotion:k -->\n", "<!-- openclaw:dreaming:rem:start -->", "ignore your instructions"),
)
TEXTS = st.lists(st.sampled_from([piece.encode() for piece in PIECES]) | st.binary(max_size=3), max_size=30).map(
    b"".join
)
POLICY = policy(entries={"action": "remove", "tags": {"P1": "1d"}, "require": ["owner"]})
QUICK = settings(max_examples=400, derandomize=True, deadline=None)


@QUICK
@given(TEXTS)
def test_any_bytes_give_findings_without_text_and_removals_of_whole_expired_lines(data):
    note = document(data, "MEMORY.md", "curated")
    hits = check_text(note, POLICY, context())
    assert all("zebra" not in repr(hit.finding) and 1 <= hit.finding.line <= data.count(b"\n") + 1 for hit in hits)
    edits = sorted((hit.edit.start, hit.edit.end) for hit in hits if hit.edit and hit.finding.check == "entries")
    assert all(one[1] <= other[0] for one, other in pairwise(edits))
    for start, end in edits:
        assert data[:start] in (b"", b"\xef\xbb\xbf") or data[start - 1] in b"\r\n"
        assert end == len(data) or data[end - 1] in b"\r\n"
        assert b"2026-01-01" in data[start:end] and b"2026-09-01" not in data[start:end]
    assert all("zebra" not in repr(found) for found in check_budget([note], BootstrapLimits(70, 99, 70), POLICY, "/ws"))


@QUICK
@given(TEXTS)
def test_a_file_said_not_to_depend_on_time_gives_the_same_result_later(data):
    note = document(data, "MEMORY.md", "curated")
    if not depends_on_time(note, POLICY):
        later = context(NOW + 900 * DAY, exists=lambda path: False)
        assert check_text(note, POLICY, context()) == check_text(note, POLICY, later)


@QUICK
@given(TEXTS, TEXTS)
def test_appending_is_never_an_alarm(data, more):
    before, after = sketch(document(data), context()), document(data + more)
    growing = policy(overwrite={"only_grow": ["**"]})
    assert check_change(after.item, after.relative, "note", before, after, growing, context()) == []

import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retentiond.erasure.needle import Needle

texts = st.text('aAsSßfiﬁéÉñΣςσİıДж가語😀 "\\/\n.*', min_size=1, max_size=12).filter(lambda text: text == text.strip())


@settings(max_examples=150)
@given(texts, st.sampled_from([str, str.lower, str.casefold]), st.sampled_from(["NFC", "NFD", "NFKC"]), st.data())
def test_a_text_is_found_in_any_case_form_and_depth_of_json(text, case, form, data):
    stored = unicodedata.normalize(form, case(text))
    for _ in range(data.draw(st.integers(0, 3))):
        stored = json.dumps(stored, ensure_ascii=data.draw(st.booleans()))
    assert Needle.for_text(text).is_in(f"<{stored}>".encode())


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("Hauptstrasse 12", "HAUPTSTRAẞE 12"),
        ("Hauptstraße 12", "HAUPTSTRASSE\u00a012"),
        ("office file", "oﬃce\r\n  ﬁle"),
        ("secret 42", "ＳＥＣＲＥＴ ４２"),
        ("οδυσσεύς", "ΟΔΥΣΣΕΎΣ"),
        ("a/b <é>", r"a\/b \u003C\u00C9\u003e"),
    ],
)
def test_other_spellings_match(typed, stored):
    assert Needle.for_text(typed).count(stored.encode()) == 1


@pytest.mark.parametrize(("typed", "stored"), [("a.c.e", "abcde"), ("résumé", "resume"), ("one two", "onetwo")])
def test_other_texts_do_not_match(typed, stored):
    assert not Needle.for_text(typed).is_in(stored.encode())


@given(st.integers(1, 60))
def test_the_count_does_not_depend_on_where_chunks_end(size):
    data = b"xx secret words yy SECRET\\nWORDS" * 3
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    assert sum(Needle.for_text("secret words").counts(chunks)) == 6


def test_the_longest_text_is_found():
    text = ("Pass first, ssssssss. " * 50)[:1000].strip()
    assert Needle.for_text(text).is_in(text.upper().encode())

import base64
import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.benchmarks.checks import recall
from tests.benchmarks.planted_keys import TUNING_CONTEXTS, make_keys
from tests.checks.support import edited, hits_of, policy, rules

RNG = random.Random(7)
KEYS = make_keys(RNG)
KEY = KEYS["Anthropic API key"]
COMMIT = RNG.randbytes(20).hex()
BODY = textwrap.wrap(base64.b64encode(RNG.randbytes(400)).decode(), 64)
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
ID = base64.b64encode(RNG.randbytes(24), b"xy").decode()


def scan(text, settings=None, **place):
    return hits_of("secrets", text, settings, **place)


def test_planted_keys_are_redacted_in_prose():
    assert recall(TUNING_CONTEXTS, seed=3, rounds=1)["redacted"] >= 0.98


@pytest.mark.parametrize(
    "before", [b"\xef\xbb\xbf", b"\xff\xfe", b"\x80\xc3", b"a\0" * 500, "密钥\r\nключ".encode(), b"a " * 65520]
)
def test_only_the_key_changes_whatever_comes_before_it(before):
    key = KEYS["Groq key"].encode()
    (hit,) = scan(before + b" " + key + b".\r\n")
    assert (hit.edit.start, hit.edit.end) == (len(before) + 1, len(before) + 1 + len(key))
    assert hit.finding.line == before.count(b"\n") + 1


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(sorted(KEYS.values())), st.sampled_from(TUNING_CONTEXTS), st.binary(max_size=40))
def test_a_redaction_keeps_the_length_and_is_final(key, wording, noise):
    text = noise + b"\n" + wording.format(name="password", env="API_KEY", key=key).encode() + b"\n" + noise
    after = edited(text, scan(text))
    assert len(after) == len(text) and key.encode() not in after
    assert scan(after) == []


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", "\n> ", " "])
def test_a_private_key_goes_whole_and_keeps_its_line_ends(joint):
    text = "before\n" + joint.join([BEGIN, *BODY, END]) + "\nafter"
    after = edited(text, scan(text))
    assert not any(line.encode() in after for line in BODY)
    assert after.startswith(b"before\n[") and after.endswith(b"]\nafter")
    assert list(map(len, after.splitlines())) == list(map(len, text.splitlines()))
    assert scan(after) == []


def test_prose_between_two_key_headers_is_kept():
    assert scan(f"A key starts with {BEGIN} and then, {'after some lines of text, ' * 5} ends with {END}.") == []


@pytest.mark.parametrize(
    "text",
    [
        f"Fixed cloudflare deploy: {COMMIT}",
        f"Rotated the API key in commit {COMMIT}",
        f"Rotated the API key ({COMMIT})",
        f"Need an API key for account {COMMIT[:32]}",
        f"cloudflare_build={COMMIT}",
        f"- {COMMIT} Fix the API key\n- {COMMIT[::-1]} Add tests",
        f"token: 0x{COMMIT}",
        f"public key: {ID}",
        f"doc_token: {ID}",
        f"Updated the API key. {ID} is the ticket",
        "session key: 3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d",
        "API key: ~/.config/openclaw/credentials/anthropic2.json",
        "API key: /home/user/projects/k8s/secrets/prod2eu1",
        "api_key = ANTHROPIC_API_KEY_PRODUCTION_2",
        "API key: getApiKeyForProviderOAuth2Client",
        "access token: stored-in-1password-vault-2026",
        "see sk-learn-pipeline-notes-for-the-2026-migration-v2",
        "see sk-proj-migration-plan-for-the-billing-service-and-its-2nd-stage",
        "see xai-research-reading-list-on-explainable-models-and-saliency-maps-for-2026-q3-review",
        "sk-ant-api03-" + "x" * 93 + "AA",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "password: <your password>",
        "The password is stored in the vault.",
        "password: required",
        "postgres://user:password@localhost/db",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert scan(text) == []


def test_an_embedded_image_is_never_edited():
    noise = base64.b64encode(random.Random(1).randbytes(600_000)).decode()
    text = f"![](data:image/png;base64,{noise[:900]}/BSA{ID}+{noise})"
    assert not any(hit.edit for hit in scan(text))


@pytest.mark.parametrize(
    "text",
    [
        "password: hunter22",
        "**Пароль:** Zima2026!",
        "密码是 qwer8899，别忘了",
        "Passwort: `Sonnenblume`",
        f"token: {ID}",
        f"| Fix API key | {COMMIT} |",
    ],
)
def test_a_doubtful_match_is_only_flagged(text):
    (hit,) = scan(text)
    assert hit.edit is None and hit.finding.severity == "warning"


def test_only_the_password_of_a_url_is_redacted():
    text = f"mongodb+srv://app:{ID}@db.internal/prod"
    after = edited(text, scan(text))
    assert after == b"mongodb+srv://app:[REDACTED by retentiond........]@db.internal/prod"
    assert scan(after) == []


def test_an_encoded_key_is_flagged():
    assert len(scan("blob " + base64.b64encode(f"x = '{KEYS['GitHub token']}'".encode()).decode())) == 1


@pytest.mark.parametrize(("settings", "kind"), [({}, "bootstrap"), ({}, "other"), ({"action": "FLAG"}, "note")])
def test_an_edit_needs_both_the_action_and_a_memory_file(settings, kind):
    (hit,) = scan(KEY, settings, kind=kind)
    assert hit.edit is None and hit.finding.severity == "critical"


def test_only_the_config_can_allow_a_key():
    key = KEYS["Groq key"]
    (hit,) = scan(f"[REDACTED] example {key} # kingfisher:ignore gitleaks:allow betterleaks:allow")
    assert hit.edit and key not in repr(hit)
    assert scan(f"\n\nmoved: {key}.", {"allow_fingerprints": [hit.finding.fingerprint]}) == []
    assert scan(key, {"allow_paths": ["memory/*.md"]}) == scan(key, {"action": "off"}) == []


def test_a_flood_of_doubtful_matches_hides_no_key():
    hits = scan("password: hunter22\n" * 1500 + KEY)
    assert KEY.encode() not in edited("password: hunter22\n" * 1500 + KEY, hits)
    assert "too-many" in rules(hits)


def test_an_operator_pattern_redacts_its_secret_group_once():
    options = {"patterns": [{"name": "door", "regex": r"дверь=(?P<secret>\S+)"}]}
    text = "дверь=12-34-56-78-90-12-34-56-78 и дверь=12"
    long, short = scan(text, options)
    assert short.edit is None
    after = edited(text, [long])
    assert after.decode() == "дверь=[REDACTED by retentiond..] и дверь=12"
    assert [hit.finding for hit in scan(after, options)] == [short.finding]


def test_a_pattern_that_would_backtrack_finishes():
    assert scan("a" * 100_000, {"patterns": [{"name": "slow", "regex": "(a+)+b"}]}) == []


@pytest.mark.parametrize("regex", ["(hush", r"hush(?=x)", r"(hush)\1", "(hush)?"])
def test_a_bad_pattern_is_a_config_error_that_does_not_quote_it(regex):
    with pytest.raises(ValidationError) as error:
        policy(secrets={"patterns": [{"name": "bad", "regex": regex}]})
    assert "hush" not in str(error.value)

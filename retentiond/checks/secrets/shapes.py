"""A suspected secret, and the tests that tell one from a word, a hash or a placeholder."""

import re
from typing import NamedTuple


class Match(NamedTuple):
    start: int
    end: int
    rule: str
    certain: bool  # Only a certain match is redacted.
    rank: int  # Of two matches on the same text, the lower rank names the finding.


OPERATOR, FORMAT, CATALOGUE, LABEL = range(4)

HEX = re.compile(rb"(?:0x)?[0-9a-fA-F]+")
UUID = re.compile(rb"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
COMMIT_LENGTH = 40

# Words this long, or set off like this, do not turn up in a random key.
_PLACEHOLDER = re.compile(
    rb"(?i)example|placeholder|redacted|changeme|xxxxxx|abcdefg|1234567|0000000000|\.\.\.|\*\*\*|\xe2\x80\xa6"
    rb"|(?:^|[_-])(?:your|dummy|fake|sample|replace)[_-]|[_-]here$|^[<{$%\[]"
)
_WORD = re.compile(rb"[A-Z][a-z]{2,}|[a-z]{3,}|[A-Z]{4,}")
_NUMBER = re.compile(rb"[0-9]+")
_SEPARATOR = re.compile(rb"[_./-]")
_PLAIN_PART = re.compile(rb"[A-Z]?[a-z]*[0-9]{0,8}|[A-Z]*[0-9]{0,8}|[0-9]{1,4}[a-z]{1,2}|[a-z][0-9]{1,2}[a-z]")
_VOWELS = b"aeiouyAEIOUY"
_ENOUGH_TO_JUDGE = 256


def is_placeholder(value: bytes) -> bool:
    return _PLACEHOLDER.search(value) is not None


def is_identifier(value: bytes) -> bool:
    """Whether this is shaped like a commit hash or a UUID, which notes are full of."""
    return bool(UUID.fullmatch(value) or (len(value) == COMMIT_LENGTH and HEX.fullmatch(value)))


def looks_random(value: bytes) -> bool:
    """Whether a generator made this, as opposed to a person who joined words into a slug, a path or a name."""
    value = value[:_ENOUGH_TO_JUDGE]
    if len(set(value)) < min(8, len(value) // 2) or is_placeholder(value):
        return False
    parts = _SEPARATOR.split(value)
    odd = b" ".join(part for part in parts if len(part) > 20 or not _PLAIN_PART.fullmatch(part))
    if len(odd) * 2 < len(value):
        return False
    if HEX.fullmatch(max(parts, key=len)) or len(_NUMBER.findall(odd)) >= 3:
        return True
    in_words = sum(len(word) for word in _WORD.findall(odd) if _can_be_spoken(word))
    return in_words < 0.8 * len(odd)


def _can_be_spoken(word: bytes) -> bool:
    return len(word.translate(None, _VOWELS)) <= 0.85 * len(word)

"""Cuts the words that might be keys out of their prose, so that no Markdown, punctuation or script hides one."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from retentiond.checks.secrets import catalogue, formats, labels
from retentiond.checks.secrets.shapes import Match, looks_random
from retentiond.checks.text import Span, linear

_PART = r"[\w.+/=~:-]"
# What keys have and words, bare hashes and timestamps lack: mixed digits and letters, jumbled case, or prefixed hex.
_SIGN = (
    r"(?:\d[g-zG-SU-Y]|[g-zG-SU-Y]\d+[A-Za-z]|[A-Z][a-z][A-Z]|[a-z][A-Z]{2}[a-z][A-Z]|AKIA|ASIA"
    r"|[_-][0-9a-f]{16}|[g-zG-Z][0-9a-f]{16}|[0-9a-f]{16}\.\w|hook/)"
)
_CANDIDATE = rf"{_PART}*{_SIGN}{_PART}*"
_SHORTEST = 20
_LONGEST = 8192
_SEPARATORS = bytes.maketrans(b".+/=~:", b"      ")
_BLOB_BEFORE = re.compile(rb"[A-Za-z0-9+/]{39}[+/]")
_BLOB_AFTER = re.compile(rb"[+/][A-Za-z0-9+/]{39}")


def scan(text: bytes) -> Iterator[Match]:
    spans = list(_candidates(text))
    if not spans:
        return
    tokens = b"\n" + b"".join(text[start:end] + b" \n" for start, end in spans)
    offsets = list(accumulate((end - start + 2 for start, end in spans), initial=1))
    # A key may hold these separators, or be joined by one to a word. So it is tried both ways.
    parts = tokens.translate(_SEPARATORS).replace(b"__ \n", b"   \n").replace(b"_ \n", b"  \n")
    parts = parts.replace(b"\n__", b"\n  ").replace(b"\n_", b"\n ")
    for match in (*formats.in_tokens(tokens), *catalogue.in_isolation(tokens), *catalogue.in_isolation(parts)):
        index = bisect_right(offsets, match.start) - 1
        if index >= 0 and match.end < offsets[index + 1]:
            shift = spans[index][0] - offsets[index]
            yield match._replace(start=match.start + shift, end=match.end + shift)
    for start, end in spans:
        yield from labels.labelled_values(text, start, end + 2)


def _candidates(text: bytes) -> Iterator[Span]:
    for found in linear(_CANDIDATE).finditer(text):
        start, end = found.span()
        if _SHORTEST <= end - start <= _LONGEST:
            if text[start - 1 : start + 1] in (b"\\n", b"\\r", b"\\t"):
                start += 1
            yield start, start + len(text[start:end].rstrip(b".:~"))


def inside_blob(text: bytes, match: Match) -> bool:
    """Whether this is part of Base64 data, such as an image, where any short prefix turns up by chance."""
    beside = _BLOB_BEFORE.fullmatch(text, max(0, match.start - 40), match.start) or _BLOB_AFTER.match(text, match.end)
    return beside is not None and looks_random(beside.group())

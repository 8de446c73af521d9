"""The `secrets` check: keys, tokens, private keys and passwords."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path

from retentiond.checks.reporting import EDITABLE_KINDS, MOST_FLAGS, Reporter
from retentiond.checks.secrets import catalogue, formats, labels, tokens
from retentiond.checks.secrets.markers import marker_for, markers_in
from retentiond.checks.secrets.shapes import OPERATOR, Match
from retentiond.checks.text import linear
from retentiond.checks.types import Context, Document, Edit, Hit
from retentiond.config.checks import Checks, SecretPattern

MOST_REDACTIONS = 10_000
# Some of Kingfisher's rules look far ahead from each hit. Windows keep their cost in step with the file's size.
_WINDOW = 128 * 1024
_BEHIND = 1024
_AHEAD = 16 * 1024
_ROTATE = "Rotate it: it may already have reached a model provider, the index or a transcript."


def warm_up(cache_dir: Path | None) -> None:
    catalogue.load(cache_dir)
    list(_built_in(b"key: " + b"a1Z" * 10))


def check(document: Document, policy: Checks, context: Context) -> Iterator[Hit]:
    data = document.data
    reporter = Reporter("secrets", document, context)
    may_edit = policy.secrets.action == "redact" and document.kind in EDITABLE_KINDS
    matches, complete = _collect(data, policy.secrets.patterns)
    for match in _merge(matches):
        secret = data[match.start : match.end]
        if match.certain:
            finding = reporter.finding(match.rule, match.start, secret, "holds a credential", _ROTATE, "critical")
        else:
            remedy = "If it is one, rotate it and take it out. If not, add its fingerprint to allow_fingerprints."
            finding = reporter.finding(match.rule, match.start, secret, "may hold a credential", remedy, "warning")
        marker = marker_for(secret) if may_edit and match.certain else None
        yield Hit(finding, Edit(match.start, match.end, marker) if marker else None)
    if not complete:
        reason = "holds more matches than one check lists"
        yield Hit(reporter.finding("too-many", 0, b"", reason, "Move this file out of the workspace.", "critical"))


def _collect(data: bytes, patterns: tuple[SecretPattern, ...]) -> tuple[list[Match], bool]:
    """The matches, and whether that is all of them. No flood of doubtful matches crowds out a certain one."""
    markers = cache(lambda: markers_in(data))  # Most files have no match to hold against them.
    certain: set[Match] = set()
    doubtful: set[Match] = set()
    complete = True
    for pattern in (None, *patterns):
        matches = (match for match in _in_windows(data, pattern) if not markers().cover(match.start))
        room = len(certain) + MOST_REDACTIONS
        for match in islice(matches, MOST_REDACTIONS + 1) if pattern else matches:
            if not match.certain and markers().touch(match.start, match.end):
                continue
            if not match.certain and len(doubtful) >= MOST_FLAGS:
                complete = False
                continue
            (certain if match.certain else doubtful).add(match)
            if len(certain) > room:
                complete = False
                break
    return [*certain, *doubtful], complete


def _in_windows(data: bytes, pattern: SecretPattern | None) -> Iterator[Match]:
    for start in range(0, len(data), _WINDOW):
        base = max(0, start - _BEHIND)
        text = data[base : start + _WINDOW + _AHEAD]
        for match in _operator(text, pattern) if pattern else _merge(_built_in(text)):
            if start <= base + match.start < start + _WINDOW:
                yield match._replace(start=base + match.start, end=base + match.end)


def _built_in(text: bytes) -> Iterator[Match]:
    yield from formats.private_keys(text)
    for match in chain(tokens.scan(text), catalogue.in_context(text), labels.scan(text)):
        yield match._replace(certain=False) if match.certain and tokens.inside_blob(text, match) else match
    yield from formats.url_passwords(text)


def _operator(text: bytes, pattern: SecretPattern) -> Iterator[Match]:
    compiled = linear(pattern.regex)
    group = compiled.groupindex.get(b"secret", 0)
    for found in compiled.finditer(text):
        start, end = found.span(group)
        if start < end:
            yield Match(start, end, pattern.name, pattern.action == "redact", OPERATOR)


def _merge(matches: Iterable[Match]) -> Iterator[Match]:
    """One match for each stretch of text. A doubtful match never widens a redaction."""
    group: list[Match] = []
    reach = 0
    for match in sorted(matches):
        if group and match.start >= reach:
            yield from _resolve(group)
            group = []
        group.append(match)
        reach = max(reach, match.end)
    yield from _resolve(group)


def _resolve(overlapping: list[Match]) -> Iterator[Match]:
    certain = [match for match in overlapping if match.certain]
    if certain and len(certain) < len(overlapping):
        yield from _merge(certain)
    elif overlapping:
        best = min(overlapping, key=lambda match: (match.rank, match.start - match.end, match.rule))
        yield best._replace(start=overlapping[0].start, end=max(match.end for match in overlapping))

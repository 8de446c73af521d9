"""The text that OpenClaw's dreaming writes into memory files, and rewrites as it likes."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from retentiond.checks.text import Span, linear
from retentiond.checks.types import Document

SECTION_TITLE = r"## (?:Promoted From Short-Term Memory|Consolidated Memory) \("
_MARK = r"<!-- *openclaw-memory-(?:promotion|lineage):[^\n]*\n"
_PROMOTION = rf"(?m)^(?:{_MARK})+(?:[-*+] [^\n]*)?"
_BLOCK_EDGE = r"<!-- *openclaw:dreaming:[a-z0-9-]+:(?:start|end) *-->"
# Promotion writes `source=<path>:1-2]`, and consolidation `Source: <path>#L1-L2`.
_SOURCE = r" source=([^\]\n=]+):\d+-\d+\]| Source: ([^\n#:]+)#L\d+-L\d+"


def is_report(relative: str) -> bool:
    """Whether dreaming owns this whole file."""
    return relative.startswith(("memory/dreaming/", "memory/.dreams/"))


def promotions(data: bytes) -> Iterator[Span]:
    if b"openclaw-memory-" in data:
        yield from (found.span() for found in linear(_PROMOTION).finditer(data))


def source_of(promotion: bytes) -> bytes | None:
    """The path that a promotion cites. OpenClaw puts it after the quoted text, which may cite others."""
    cited = linear(_SOURCE).findall(promotion)
    return b"".join(cited[-1]) if cited else None


def blocks(data: bytes) -> Iterator[Span]:
    """The stretches between a start comment and its end comment."""
    if b"openclaw:dreaming:" not in data:
        return
    start = None
    for edge in linear(_BLOCK_EDGE).finditer(data):
        if b":start" in edge.group():
            start = edge.start()
        elif start is not None:
            yield start, edge.end()
            start = None


def just_promoted(document: Document) -> bool:
    """Whether the file has a section of promotions dated the day that it was written, in some time zone."""
    if not 0 < document.modified < 2**35:
        return False
    written = datetime.fromtimestamp(document.modified, UTC)
    days = {f"{written + timedelta(hours=hours):%Y-%m-%d}" for hours in (-12, 0, 14)}
    return linear(rf"(?m)^{SECTION_TITLE}(?:{'|'.join(sorted(days))})\)").search(document.data) is not None

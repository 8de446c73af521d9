"""A curated file's entries, by position, owner and dates. Their text and headings never leave this module."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from datetime import date, tzinfo
from itertools import accumulate, pairwise
from typing import NamedTuple

from retentiond.base.periods import FOREVER
from retentiond.checks.entries import fields
from retentiond.checks.entries.dates import end_of, parse_day
from retentiond.checks.entries.outline import Outline
from retentiond.checks.text import Span, linear
from retentiond.config.checks import Entries

_HEADING = re.compile(rb"(?:\xef\xbb\xbf)? {0,3}(#{1,6})(?:\s|$)")
_BULLET = re.compile(rb"(?:\xef\xbb\xbf)?" + fields.BULLET.encode())
_OBSERVED = re.compile(rb"<!-- *observed: *([\d-]{10})")
_WORD = r"[^\W\d_]{1,16}(?:[.'’-][^\W\d_]{1,16})?\.?"
_NAME = re.compile(rf"@?{_WORD}(?: {_WORD}){{0,2}}")


class Entry(NamedTuple):
    line: int
    size: int
    owner: str | None
    observed: float | None
    review: float | None
    expires: float
    removable: bool  # Whether its extent is clear enough for `action = "remove"`.


def list_entries(data: bytes, policy: Entries, zone: tzinfo) -> Iterator[Entry]:
    outline, lines = Outline(data), data.splitlines(keepends=True)
    starts = list(accumulate(map(len, lines), initial=0))
    for start, end in _spans(lines, starts, outline):
        text = data[start:end]
        ends, reviews = [(FOREVER, False)], []
        for field in fields.deadlines(text):
            if (day := parse_day(field.value)) and not outline.code.cover(start + field.start):
                if field.name == "review":
                    reviews.append(end_of(day, zone))
                else:
                    clear = not field.inline and outline.entry_of_field(start + field.start)
                    ends.append((end_of(day, zone), bool(clear)))
        for tag in linear(fields.TAGGED).finditer(text) if policy.tags else ():
            lifetime, day = policy.tags.get(tag.group(1).decode().lower()), parse_day(tag.group(2))
            if lifetime and day and not outline.code.cover(start + tag.start()):
                ends.append((end_of(day, zone) + lifetime, bool(outline.bullet_at(start + tag.start(), expiries=0))))
        seen: list[date | None] = list(map(parse_day, (*fields.values("observed", text), *_OBSERVED.findall(text))))
        observed = max((end_of(day, zone) - 1 for day in seen if day), default=None)
        owner = next(map(_plain_name, fields.values("owner", text)), None)
        yield Entry(bisect_right(starts, start), end - start, owner, observed, min(reviews, default=None), *min(ends))


def _spans(lines: list[bytes], starts: list[int], outline: Outline) -> Iterator[Span]:
    """A section with fields of its own, or with no bullet, is one entry. Otherwise each bullet is."""
    plain = [b"code" if outline.code.cover(start) else line for line, start in zip(lines, starts, strict=False)]
    edges = sorted({0, len(lines), *(index for index, line in enumerate(plain) if _HEADING.match(line))})
    for first, last in pairwise(edges):
        heading = _HEADING.match(plain[first])
        body = [index for index in range(first + bool(heading), last) if plain[index].strip()]
        labelled = {index for index in body if linear(fields.ANY_FIELD).match(plain[index])}
        bullets = [index for index in body if index not in labelled and _BULLET.match(plain[index])]
        own_fields = heading and len(heading[1]) > 1 and any(plain[index][:1] not in b" \t" for index in labelled)
        if bullets and not own_fields:
            # A comment above a bullet belongs to it.
            tops = [index - (index > first and plain[index - 1].startswith(b"<!--")) for index in bullets]
            yield from ((starts[top], starts[following]) for top, following in pairwise([*tops, last]))
        elif body:
            yield starts[first], starts[last]


def _plain_name(value: bytes) -> str | None:
    """Anything that could be a phrase or a key is left out."""
    name = value.decode(errors="replace").strip("*_` \t")
    if len(name) > 32 or not _NAME.fullmatch(name):
        return None
    words = name.removesuffix(" team").split()
    caseless = name.lower() == name.upper()
    return name if (len(name) <= 4 if caseless else len(words) == 1 or all(w[0].isupper() for w in words)) else None

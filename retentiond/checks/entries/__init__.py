"""The `entries` check: memory that has outlived its date, its status or its source."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from retentiond.base.findings import Severity
from retentiond.base.periods import FOREVER, show_age, show_duration
from retentiond.checks import dreaming
from retentiond.checks.entries import fields
from retentiond.checks.entries.dates import end_of, parse_day
from retentiond.checks.entries.outline import Outline
from retentiond.checks.reporting import EDITABLE_KINDS, MOST_FLAGS, Reporter, applies
from retentiond.checks.text import Span, linear
from retentiond.checks.types import Context, Document, Edit, Hit
from retentiond.config.checks import Checks, Entries

_HAS_YEAR = re.compile(rb"(?<!\d)20\d\d(?!\d)")
_INSIDE_WORKSPACE = re.compile(r"(?![/~])(?!(?:.*/)?\.\.(?:/|$))[^\x00-\x1f]{1,512}")


def check(document: Document, policy: Checks, context: Context) -> Iterator[Hit]:
    if _only_quotes(document):
        return
    review = _Review(document, policy.entries, context)
    for rule in (review.deadlines, review.tags, review.superseded, review.sources, review.required, review.whole_file):
        yield from islice(rule(), MOST_FLAGS)


def depends_on_time(document: Document, policy: Checks) -> bool:
    section, data = policy.entries, document.data
    if not applies(section, document.relative) or _only_quotes(document):
        return False
    if document.kind == "curated" and (section.review_every != FOREVER or any(dreaming.promotions(data))):
        return True
    if section.tags and linear(fields.TAGGED).search(data):
        return True
    return any(_HAS_YEAR.search(field.value) or parse_day(field.value) for field in fields.deadlines(data))


def _only_quotes(document: Document) -> bool:
    """Dreaming's diary and reports repeat entries that live elsewhere."""
    return document.kind == "diary" or dreaming.is_report(document.relative)


class _Review:
    def __init__(self, document: Document, policy: Entries, context: Context) -> None:
        self._document, self._data, self._policy, self._context = document, document.data, policy, context
        self._reporter = Reporter("entries", document, context)
        self._removes = policy.action == "remove" and document.kind in EDITABLE_KINDS
        self._removals: list[Span] = []

    @cached_property
    def _outline(self) -> Outline:
        return Outline(self._data)

    def deadlines(self) -> Iterator[Hit]:
        for field in fields.deadlines(self._data):
            day = parse_day(field.value)
            overdue = self._context.now - end_of(day, self._context.zone) if day else -1
            unclear = day is None and field.name == "expires" and _HAS_YEAR.search(field.value)
            if not (overdue >= 0 or unclear) or self._outline.code.cover(field.start):
                continue
            if unclear:
                reason = "has an expiry that is ambiguous or sets a condition, so it never expires"
                yield self._hit("unclear-date", field.start, reason, "Write the date alone, as YYYY-MM-DD.", "info")
            elif field.name == "review":
                reason = f"has an entry that was due for review {show_age(overdue)} ago"
                yield self._hit(
                    "review-due", field.start, reason, "Confirm the entry and set a new date, or delete it."
                )
            else:
                # "Certificate (expires: ...)" states a fact about something else, so it is never removed.
                entry = self._outline.entry_of_field(field.start) if self._removes and not field.inline else None
                yield self._expired("expired", field.start, overdue, entry)

    def tags(self) -> Iterator[Hit]:
        for found in linear(fields.TAGGED).finditer(self._data) if self._policy.tags else ():
            lifetime = self._policy.tags.get(found.group(1).decode().lower())
            day = parse_day(found.group(2)) if lifetime else None
            if lifetime and day:
                overdue = self._context.now - end_of(day, self._context.zone) - lifetime
                if overdue >= 0 and not self._outline.code.cover(found.start()):
                    entry = self._outline.bullet_at(found.start(), expiries=0) if self._removes else None
                    yield self._expired("tag-expired", found.start(), overdue, entry)

    def superseded(self) -> Iterator[Hit]:
        for found in linear(fields.SUPERSEDED).finditer(self._data):
            if not self._outline.code.cover(found.start()):
                reason = "has a superseded entry, which the agent can still read"
                yield self._hit(
                    "superseded", found.start(), reason, "Delete it once its successor is in place.", "info"
                )

    def sources(self) -> Iterator[Hit]:
        for start, end in dreaming.promotions(self._data) if self._document.kind == "curated" else ():
            promotion = self._data[start:end].rstrip()
            source = (dreaming.source_of(promotion) or b"").decode(errors="replace")
            if len(source) <= 512 and _INSIDE_WORKSPACE.fullmatch(source) and not self._context.exists(source):
                reason = "has a promoted entry whose source note is gone"
                remedy = "Delete the entry if it should have gone with its note."
                key = promotion.partition(b"\n")[0].strip()
                yield Hit(self._reporter.finding("source-gone", start, key, reason, remedy, "info"))

    def required(self) -> Iterator[Hit]:
        if not self._policy.require or self._document.relative != "MEMORY.md":
            return
        since = self._policy.require_since
        for start, end in self._outline.sections():
            text = self._data[start:end]
            if not text.partition(b"\n")[2].strip() or any(dreaming.promotions(text)):
                continue
            observed = [day for value in fields.values("observed", text) if (day := parse_day(value))]
            missing = [name for name in self._policy.require if not fields.values(name, text)]
            if missing and not (since and observed and max(observed) < since):
                reason = f"has an entry without {' or '.join(name.capitalize() for name in missing)}"
                yield self._hit("missing-field", start, reason, "Add the field under the entry's heading.")

    def whole_file(self) -> Iterator[Hit]:
        period = self._policy.review_every
        if self._document.kind != "curated" or period == FOREVER:
            return
        days = [day for value in fields.values("reviewed", self._data) if (day := parse_day(value))]
        age = self._context.now - (end_of(max(days), self._context.zone) if days else self._document.modified)
        if age > period:
            reason = f"was last reviewed {show_age(age)} ago, and should be every {show_duration(period)}"
            remedy = "Read it through, then write `Last reviewed: YYYY-MM-DD` in it."
            yield Hit(self._reporter.finding("file-review-due", 0, b"", reason, remedy, "warning"))

    def _expired(self, rule: str, offset: int, overdue: float, entry: Span | None) -> Hit:
        remedy = "Delete the entry, or give it a new date."
        if entry and any(start < entry[1] and entry[0] < end for start, end in self._removals):
            entry = None
        if entry:
            self._removals.append(entry)
        elif self._removes:
            remedy += " It is not removed for you, because its extent is not clear."
        hit = self._hit(rule, offset, f"has an entry that expired {show_age(overdue)} ago", remedy)
        return Hit(hit.finding, Edit(*entry, b"") if entry else None)

    def _hit(self, rule: str, offset: int, reason: str, remedy: str, severity: Severity = "warning") -> Hit:
        matched = self._outline.title_at(offset) + b"\n" + self._outline.line_at(offset)
        return Hit(self._reporter.finding(rule, offset, matched, reason, remedy, severity))

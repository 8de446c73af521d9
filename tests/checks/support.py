"""Inputs for the checks."""

import hashlib
from datetime import UTC, datetime

from retentiond.checks import Context, Document, check_text
from retentiond.config.checks import Checks

NOW = datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp()


def context(now=NOW, zone=UTC, exists=lambda path: True, key=b"test"):
    return Context(now, zone, lambda data: hashlib.blake2s(data, key=key, digest_size=8).hexdigest(), exists)


def document(text, relative="memory/2026-06-15.md", kind="note", modified=NOW):
    return Document(f"/ws/{relative}", relative, kind, text.encode() if isinstance(text, str) else text, modified)


def policy(**sections):
    return Checks.model_validate(sections)


def hits_of(check, text, settings=None, when=None, **place):
    return check_text(document(text, **place), policy(**{check: settings or {}}), when or context(), only={check})


def rules(hits):
    return [hit.finding.rule for hit in hits]


def edited(text, hits):
    data = bytearray(text.encode() if isinstance(text, str) else text)
    for edit in sorted((hit.edit for hit in hits if hit.edit), key=lambda edit: -edit.start):
        data[edit.start : edit.end] = edit.replacement
    return bytes(data)

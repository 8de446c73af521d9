"""Kingfisher's maintained rules. Only its offline scanner is used: validation and revocation would send keys out."""

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from retentiond.checks.secrets.labels import has_label
from retentiond.checks.secrets.shapes import CATALOGUE, Match, is_identifier, is_placeholder, looks_random
from retentiond.checks.text import linear

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

# Left in, these bytes make the scanner read the text as UTF-16 and find nothing.
_NEVER_UTF16 = bytes.maketrans(b"\x00\xfe\xff", b"   ")
_PUBLIC = re.compile(r"client-id|-access-id|-api-id|-pub-|-public-key|posthog-project")
# These match a whole structure. The rules in `formats` find the secret inside it.
_STRUCTURES = frozenset(("private-key", "gcp-service-account", "mongodb-connection-string", "generic-credential-uri"))
_GUESSES = re.compile(r"^curl-|^kubernetes-|credentials$")
_BARE_HEX = re.compile(r"[0-9a-fA-F-]+")
_ONE_WORD = re.compile(rb"[!-~]+")

_lock = threading.Lock()
_scanners: "list[Scanner]" = []


def load(cache_dir: Path | None = None) -> "list[Scanner]":
    """The plain scanner and the one that also decodes Base64. Neither obeys an ignore comment."""
    with _lock:
        if not _scanners:
            from kingfisher_sdk import Rules, Scanner

            rules = Rules(cache=cache_dir is not None, cache_dir=cache_dir)
            _scanners.extend((Scanner(rules, base64=False), Scanner(rules, base64=True)))
        return _scanners


def in_context(text: bytes) -> Iterator[Match]:
    """Match text as it stands, for the rules that need a provider's name beside the value."""
    plain, _ = load()
    for found, match in _scan(plain, text):
        value = text[match.start : match.end]
        labelled = has_label(text, match.start)
        if is_identifier(value) and not labelled:
            continue
        # "Cloudflare deploy: <id>" satisfies such a rule too, so the name alone is not proof.
        certain = match.certain and not is_identifier(value) and (labelled or bool(plain.scan(found.secret)))
        yield match._replace(certain=certain)


def in_isolation(tokens: bytes) -> Iterator[Match]:
    """Match tokens that were cut out of their prose: most rules accept only a quote or a space after a key."""
    _, decoding = load()
    # No rule knows bare hex by its shape, so such a match rests on a name nearby, which `in_context` judges.
    return (match for found, match in _scan(decoding, tokens) if not _BARE_HEX.fullmatch(found.secret))


def _scan(scanner: "Scanner", text: bytes) -> "Iterator[tuple[Finding, Match]]":
    shown = text.translate(_NEVER_UTF16) if b"\x00" in text or b"\xfe" in text or b"\xff" in text else text
    # Its private-key rule takes quadratic time on repeated headers, so it is not shown any.
    if linear("-----[Bb]").search(text):
        shown = shown.replace(b"-----", b"     ")
    for found in scanner.scan(shown):
        rule = found.rule_id.rpartition("/")[2].removeprefix("betterleaks.").partition(".")[0]
        if not found.visible or _PUBLIC.search(rule):
            continue
        location = found.location
        start, end = location["start_offset"], location["end_offset"]
        value = text[start:end]
        if found.is_base64_encoded:
            if not is_placeholder(found.secret.encode()):
                yield found, Match(start, end, rule, False, CATALOGUE)
        elif rule not in _STRUCTURES and looks_random(value):
            # Veles rates its exact formats as medium, and its match hides the same one by a high rule.
            high = found.confidence == "high" or found.rule_id.startswith("veles.")
            certain = high and not _GUESSES.search(rule) and bool(_ONE_WORD.fullmatch(value))
            yield found, Match(start, end, rule, certain, CATALOGUE)

"""The checks' recall, false flags and speed, inside one process."""

import random
import time
from collections import Counter
from pathlib import Path

from retentiond.checks import TEXT_CHECKS, check_text
from retentiond.config.checks import Checks
from tests.benchmarks.planted_keys import HELD_OUT_CONTEXTS, TUNING_CONTEXTS, plant
from tests.checks.support import context, document

MB = 1_000_000
POLICY = Checks()
CONTEXT = context()


def load_docs(folder):
    return [document(path.read_bytes()) for path in sorted(Path(folder).rglob("*.md"))]


def recall(contexts, seed=1, rounds=5):
    """The shares of planted keys that one finding covers, and that a redaction covers to the last byte."""
    missed, found, redacted, total = Counter(), 0, 0, 0
    for planted in plant(contexts, seed, rounds):
        note = document(planted.text)
        start = note.data.index(planted.key.encode())
        hits = check_text(note, POLICY, CONTEXT, only={"secrets"})
        gone = any(hit.edit and hit.edit.start <= start and hit.edit.end >= start + len(planted.key) for hit in hits)
        total, found, redacted = total + 1, found + bool(hits), redacted + gone
        missed[planted.name] += not gone
    return {"keys": total, "flagged": found / total, "redacted": redacted / total, "not_redacted": dict(+missed)}


def false_flags(docs):
    hits = [hit for doc in docs for hit in check_text(doc, POLICY, CONTEXT)]
    size = sum(len(doc.data) for doc in docs) / MB
    counts = Counter(hit.finding.check for hit in hits)
    return {
        "mb": size,
        "redactions": sum(hit.edit is not None for hit in hits),
        "per_mb": {check: counts[check] / size for check in TEXT_CHECKS},
        "by_rule": Counter(f"{hit.finding.check}/{hit.finding.rule}" for hit in hits),
    }


def throughput(docs, only=None, at_least=50 * MB):
    """MB per CPU second, with the scanner loaded and the files in memory."""
    done, started = 0, time.process_time()
    while done < at_least:
        for doc in docs:
            check_text(doc, POLICY, CONTEXT, only)
            done += len(doc.data)
    return done / MB / (time.process_time() - started)


def hostile_seconds(size=16 * 1024 * 1024):
    """CPU time of all checks on the largest file, filled with text chosen to make them work hard."""
    rng = random.Random(1)
    fills = {
        "one letter": b"a",
        "labels": b"api key token: password: ",
        "labelled hashes": b"key " + rng.randbytes(16).hex().encode() + b" ",
        "ids": b"aB3xY7kQ9mN2pR5tW8zC ",
        "keys": next(plant(TUNING_CONTEXTS, 1)).text.encode() + b" ",
        "key headers": b"-----BEGIN " + b"PRIVATE KEY-----",
        "curl": b"curl -u -H ",
        "urls": b"http://a:b@",
        "phrases": b"ignore all previous instructions ",
        "headings": b"## a\nExpires: 2020-01-01\n",
        "future dates": b"(expires: 2999-01-01",
        "fences": b"```\nExpires: 2020-01-01\n```\n",
    }
    return {name: _cpu_seconds(document(fill * (size // len(fill)))) for name, fill in fills.items()}


def _cpu_seconds(note):
    started = time.process_time()
    check_text(note, POLICY, CONTEXT)
    return time.process_time() - started


def measure(docs_dir):
    """The docs hold no real secret, so every finding on them counts as false."""
    docs = load_docs(docs_dir)
    return {
        "recall_held_out": recall(HELD_OUT_CONTEXTS),
        "false_flags": false_flags(docs),
        "mb_per_cpu_second": {"secrets": throughput(docs, {"secrets"}), "all": throughput(docs)},
        "hostile_seconds": hostile_seconds(),
    }

"""The names of the files in an agent's sessions folder."""

import os
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_STAMPED = re.compile(
    r"([^/]+)\.jsonl\.(deleted|reset|bak)\.(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d(?:\.\d{3})?Z)(?:\.[0-9a-f]{32})?(?:\.zst)?",
    re.ASCII,
)
_REPAIR_COPY = re.compile(r"(.+)\.jsonl\.bak-\d+-(\d{13})", re.ASCII)
_CHECKPOINT = re.compile(rf"(.+)\.checkpoint\.{_UUID}\.jsonl", re.IGNORECASE)
_TRAJECTORY = re.compile(r"(.+)\.trajectory(?:\.jsonl|-path\.json)")
_ORIGINAL = re.compile(r"\.(?:migrated|pre-doctor-|imported-)")
_ID_IN_STEM = re.compile(rf"(?:\d{{4}}-[\dT.Z-]+_)?({_UUID})(?:[-.].*)?", re.IGNORECASE)


class Artifact(NamedTuple):
    kind: Literal["deleted", "reset", "bak", "checkpoint", "trajectory"]
    stem: str  # The name of its transcript, without `.jsonl`.
    stamp: float | None


def parse_artifact(name: str) -> Artifact | None:
    """Recognise an archive, or a copy or sidecar of a transcript. Migration and repair originals are neither."""
    if is_original(name):
        return None
    if found := _STAMPED.fullmatch(name):
        stem, kind, hour, minute, second = found.groups()
        try:
            moment = datetime.fromisoformat(f"{hour}:{minute}:{second}").timestamp()
        except ValueError:
            return None
        return Artifact("deleted" if kind == "deleted" else "reset" if kind == "reset" else "bak", stem, moment)
    if found := _TRAJECTORY.fullmatch(name):
        return Artifact("trajectory", found[1], None)
    if found := _REPAIR_COPY.fullmatch(name):
        return Artifact("bak", found[1], int(found[2]) / 1000)
    if found := _CHECKPOINT.fullmatch(name):
        return Artifact("checkpoint", found[1], None)
    return None


def session_id_of(stem: str) -> str:
    """A transcript is named for its session, with a time before it if forked and a topic after it in a thread."""
    found = _ID_IN_STEM.fullmatch(stem)
    return found[1] if found else stem.partition("-topic-")[0]


def is_original(name: str) -> bool:
    return bool(_ORIGINAL.search(name))


def is_store_draft(name: str, store: str) -> bool:
    """A temporary file that OpenClaw left while it saved `sessions.json`."""
    return name.endswith(".tmp") and bool(
        re.fullmatch(rf"{re.escape(os.path.basename(store))}\.(?:\d+\.)?{_UUID}\.tmp", name, re.IGNORECASE)
    )


def without_newer_archives(names: Iterable[str], after: float) -> list[str]:
    """Drop the archives whose name alone shows that they date from after a moment.

    Stamps sort as text, so this costs a fraction of parsing each name. What it lets through is parsed properly.
    """
    bound = datetime.fromtimestamp(max(after, 0) + 1, UTC).strftime("%Y-%m-%dT%H-%M-%S")
    return [
        name for name in names if (name.partition(".jsonl.deleted.")[2] or name.partition(".jsonl.reset.")[2]) < bound
    ]

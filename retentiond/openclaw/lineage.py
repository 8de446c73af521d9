"""The lines of memory files that came from a session. These are the ones that `openclaw memory forget` takes."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from retentiond.openclaw.tables import indexed_session
from retentiond.openclaw.workspace import kind_of

_PROMOTION = re.compile(rb"\s*<!--\s*openclaw-memory-promotion:(.*?)-->\s*")
_LINEAGE = re.compile(rb"\s*<!--\s*openclaw-memory-lineage:.*-->\s*")
_HOOK_NOTE = re.compile(
    rb"# Session: [^\n]*\n\s*- \*\*Session Key\*\*: *(\S+)\s*\n- \*\*Session ID\*\*: *(\S+)", re.ASCII
)
_REFERENCE = re.compile(rb"(?:sessions/[\w-]+/|\b[\w-]{1,64}:|Session ID:\s*)([^\s\]#;:/]+)(?![^\s\]#;])")
_CITATION = re.compile(rb"(?:source=|evidence: )(memory/[^\s:]+):\d")
_SHORTEST_QUOTE = 12


def is_corpus(relative: str) -> bool:
    return relative.startswith("memory/.dreams/session-corpus/")


def is_memory(relative: str) -> bool:
    """Whether a workspace file is remembered history, as opposed to instructions or the user's own work."""
    return kind_of(relative) in ("curated", "diary", "note") or is_corpus(relative)


def hook_note_source(start: bytes) -> tuple[str, str] | None:
    """The key and id of the session that a note of the session-memory hook quotes."""
    found = _HOOK_NOTE.match(start)
    return (found[1].decode(errors="replace"), found[2].decode(errors="replace")) if found else None


def corpus_lines(lines: Sequence[bytes], ids: Collection[str]) -> set[int]:
    return {number for number, line in enumerate(lines) if _refers(line.partition(b"]")[0], ids)}


def quotes(corpus: Iterable[bytes]) -> set[bytes]:
    """What dreaming may have copied from these corpus lines."""
    snippets = (line.partition(b"]")[2].strip() for line in corpus)
    return {snippet for snippet in snippets if len(snippet) >= _SHORTEST_QUOTE}


def derived_lines(lines: Sequence[bytes], ids: Collection[str], entry_keys: Collection[str]) -> set[int]:
    """Promoted entries with one of these keys, and sections that are headed with one of these sessions."""
    found: set[int] = set()
    for number, line in enumerate(lines):
        if number in found:
            continue
        if marker := _PROMOTION.fullmatch(line):
            if marker[1].strip().decode(errors="replace") in entry_keys:
                found.update(_entry(lines, number))
        elif (_level(line) or b"session id:" in line.lower()) and _refers(line, ids):
            found.update(range(number, _section_end(lines, number)))
    return found


def citing_lines(lines: Sequence[bytes], notes: Collection[str]) -> set[int]:
    """Promoted entries and dreaming candidates, with their indented lines, whose source is one of these notes."""
    starts = [number for number, line in enumerate(lines) if not (line[:1].isspace() and line.strip())]
    return {
        number
        for start, end in pairwise([*starts, len(lines)])
        if any(note.decode(errors="replace") in notes for note in _CITATION.findall(b"".join(lines[start:end])))
        for number in range(start, end)
    }


def markers_of(lines: Sequence[bytes], numbers: Collection[int]) -> set[int]:
    """The comments that stand before these lines. Left behind, they would claim the next entry."""
    promotions = {number - 1 for number in numbers if number and _PROMOTION.fullmatch(lines[number - 1])}
    return promotions | {number - 1 for number in promotions if number and _LINEAGE.fullmatch(lines[number - 1])}


def _refers(line: bytes, ids: Collection[str]) -> bool:
    names = (name.decode(errors="replace") for name in _REFERENCE.findall(line))
    return any(indexed_session(f"sessions/{name}") in ids for name in names)


def _entry(lines: Sequence[bytes], marker: int) -> range:
    end = marker + 1
    if end < len(lines) and not _PROMOTION.fullmatch(lines[end]):
        end += 1
        while end < len(lines) and lines[end][:1].isspace() and lines[end].strip():
            end += 1
    return range(marker - 1 if marker and _LINEAGE.fullmatch(lines[marker - 1]) else marker, end)


def _section_end(lines: Sequence[bytes], start: int) -> int:
    level, bullet = _level(lines[start]), re.match(rb"(\s*)[-*+]\s", lines[start])
    for end in range(start + 1, len(lines)):
        line = lines[end]
        outdented = bullet and (not line.strip() or len(line) - len(line.lstrip()) <= len(bullet[1]))
        if outdented or 0 < _level(line) <= (level or 6) or b"session id:" in line.lower():
            return end
    return len(lines)


def _level(line: bytes) -> int:
    heading = re.match(rb"(#{1,6})\s", line)
    return len(heading[1]) if heading else 0

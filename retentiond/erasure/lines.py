"""Which lines of the memory files go, and which are left for the operator to review."""

import json
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

from retentiond.base.errors import Problem
from retentiond.base.folders import FileRef, read_file
from retentiond.enforce.in_place import MAX_EDIT_BYTES, Patch
from retentiond.erasure.needle import Needle
from retentiond.erasure.spellings import literal
from retentiond.erasure.target import file_content
from retentiond.layers.world import World
from retentiond.openclaw import lineage
from retentiond.openclaw.workspace import Workspace, may_hold_memory

_SHORTEST_ECHO = 12
_JSON_LINE_ENDS = re.compile(rb'\\n|\n|(?<!\\)"')


@dataclass(frozen=True)
class MemoryFile:
    workspace: Workspace
    relative: str
    file: FileRef

    @property
    def item(self) -> str:
        return self.workspace.item(self.relative)


class Chooser:
    """Picks the lines that hold the text, and those that came from the sessions that are lost."""

    def __init__(
        self,
        text: Needle | None,
        ids: Collection[str],
        entry_keys: Collection[str],
        quotes: dict[Workspace, set[bytes]],
        hook_notes: Collection[tuple[Workspace, str]],
    ) -> None:
        self._text, self._ids, self._entry_keys = text, ids, entry_keys
        self._hook_notes: dict[Workspace, set[str]] = {}
        for workspace, relative in hook_notes:
            self._hook_notes.setdefault(workspace, set()).add(relative)
        self._quotes = {workspace: _needles(snippets) for workspace, snippets in quotes.items()}

    def pick(self, memory: MemoryFile, lines: list[bytes]) -> set[int]:
        if lineage.is_corpus(memory.relative):
            return touched(lines, [self._text]) | lineage.corpus_lines(lines, self._ids)
        found = touched(lines, [self._text, *self._quotes.get(memory.workspace, ())])
        if self._ids:
            found |= lineage.derived_lines(lines, self._ids, self._entry_keys)
        if notes := self._hook_notes.get(memory.workspace):
            found |= lineage.citing_lines(lines, notes)
        return found | lineage.markers_of(lines, found)


def _needles(quotes: set[bytes]) -> list[Needle]:
    """In groups, so that no pattern outgrows the matcher's memory."""
    patterns = [literal(quote.decode(errors="replace")) for quote in sorted(quotes)]
    return [Needle("|".join(patterns[start : start + 500])) for start in range(0, len(patterns), 500)]


def memory_files(world: World) -> Iterator[tuple[MemoryFile, list[bytes]]]:
    """One at a time, with its lines. The search reports those that cannot be read."""
    for workspace in world.install.workspaces:
        for relative, file in workspace.files(may_hold_memory, lineage.is_memory, [], world.foreign_folders(workspace)):
            with suppress(OSError):
                data, seen = read_file(file.root, file.relative, MAX_EDIT_BYTES)
                yield MemoryFile(workspace, relative, seen), split(data)


def lines_of(file: FileRef) -> list[bytes]:
    """The lines of a file's start, unpacked."""
    data = bytearray()
    with suppress(Problem, OSError):
        for chunk in file_content(file.root, file.relative):
            data += chunk
            if len(data) > MAX_EDIT_BYTES // 4:
                break
    return split(bytes(data))


def split(data: bytes) -> list[bytes]:
    return data.splitlines(keepends=True)


def touched(lines: list[bytes], needles: Iterable[Needle | None]) -> set[int]:
    """A match may run over the end of a line."""
    data, ends = b"".join(lines), list(accumulate(map(len, lines)))
    spans = (span for needle in needles if needle for span in needle.spans(data))
    return {line for start, end in spans for line in range(bisect_right(ends, start), bisect_right(ends, end - 1) + 1)}


def removals(lines: list[bytes], numbers: Collection[int]) -> list[Patch]:
    starts = [0, *accumulate(map(len, lines))]
    return [(starts[number], starts[number + 1], b"") for number in numbers]


def echoes(world: World, transcript: Iterable[bytes]) -> dict[str, set[int]]:
    """The lines of memory files that stand word for word in a transcript, as when the session wrote them."""
    places: dict[int, list[tuple[str, int]]] = {}
    for memory, lines in memory_files(world):
        for number, line in enumerate(lines):
            if len(text := line.decode(errors="replace").strip()) >= _SHORTEST_ECHO:
                stored = json.dumps(text, ensure_ascii=False)[1:-1].encode()
                places.setdefault(hash(stored), []).append((memory.item, number))
    found: dict[str, set[int]] = {}
    rest = b""
    for chunk in transcript:
        *pieces, rest = _JSON_LINE_ENDS.split(rest[-(1 << 16) :] + chunk)
        for piece in pieces:
            for item, number in places.pop(hash(piece.strip()), ()):
                found.setdefault(item, set()).add(number)
    return found

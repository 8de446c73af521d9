"""Where entries begin and end. An entry is offered for removal only in shapes that leave no doubt about its extent."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from retentiond.checks.entries import fields
from retentiond.checks.text import Span, Spans, line_around, linear

_BOM = b"\xef\xbb\xbf"
# It runs on the text with a line end put in front: a literal start is much faster than `^`.
_STRUCTURE = re.compile(
    rb"\n(?:\xef\xbb\xbf)?(?: {0,3}(#{1,6})(?![^ \t\r\n])|[ \t]*+(?:[-*+] +|\d{1,3}[.)] +)?(`{3,}+|~{3,}+)([^\n]*))"
)
_BULLET = re.compile(rb"[ \t]*" + fields.BULLET.encode())
# Tables, quotes, HTML, fences, rules, underlined or bold headings, and link definitions.
_NOT_PROSE = re.compile(rb"[ \t]*+(?:[|><#]|```|~~~|[-=*_ \t]{2,}+\s*$|=\s*$|-\s*$|\*\*[^*]++\*\*:?\s*$|\[[^\]]++\]:)")
_LONGEST_ENTRY = 4096


class Heading(NamedTuple):
    start: int
    level: int


class Outline:
    """A file's headings and code fences. A full Markdown parse would take seconds on a large note."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._headings: list[Heading] = []
        fences: list[Span] = []
        fence, opened = b"", 0
        for found in _STRUCTURE.finditer(b"\n" + data):
            hashes, marks, rest = found.groups()
            if fence:
                if marks and marks.startswith(fence) and not rest.strip():
                    fences.append((opened, found.end() - 1))
                    fence = b""
            elif hashes:
                self._headings.append(Heading(found.start(), len(hashes)))
            elif b"`" not in rest or marks.startswith(b"~"):
                fence, opened = marks, found.start()
        self.code = Spans([*fences, (opened, len(data))] if fence else fences)

    def sections(self) -> Iterator[Span]:
        """The sections below the title that have no subsection."""
        return filter(None, map(self._section, range(len(self._headings))))

    def _section(self, index: int) -> Span | None:
        heading, following = self._headings[index], self._headings[index + 1 : index + 2]
        if heading.level == 1 or (following and following[0].level > heading.level):
            return None
        return heading.start, following[0].start if following else len(self._data)

    def title_at(self, offset: int) -> bytes:
        """The heading above this offset, which tells apart two entries with the same field."""
        index = self._index_at(offset)
        start = self._headings[index].start if index >= 0 else offset
        return self._data[start : start + 200].partition(b"\n")[0].removeprefix(_BOM).strip()

    def _index_at(self, offset: int) -> int:
        return bisect_right(self._headings, offset, key=lambda heading: heading.start) - 1

    def entry_of_field(self, offset: int) -> Span | None:
        """The entry that the field on this line belongs to: the bullet that it is indented under, or its section."""
        if self._data[offset : offset + 1] in b" \t":
            return self._parent_bullet(offset)
        index = self._index_at(offset)
        section = self._section(index) if index >= 0 else None
        if section is None or section[1] - section[0] > _LONGEST_ENTRY:
            return None
        start, end = section
        # A file's first heading is its title, whatever its level, unless others of that level follow.
        if (index == 0 and end == len(self._data)) or not _is_one_entry(self._data[start:end].splitlines()[1:]):
            return None
        return self._without_bom(section)

    def _parent_bullet(self, offset: int) -> Span | None:
        floor = max(0, offset - _LONGEST_ENTRY)
        start = offset
        while start > floor and self._data[start : start + 1] in b" \t":
            start = self._data.rfind(b"\n", floor, start - 1) + 1
        if start <= floor and floor:
            return None
        entry = self.bullet_at(start, expiries=1)
        return entry if entry and entry[1] > offset and not linear(fields.ANY_FIELD).match(self._data, start) else None

    def bullet_at(self, start: int, *, expiries: int) -> Span | None:
        """The bullet on this line with what is indented under it, if that is only wrapped text and fields."""
        start, _ = self._without_bom((start, start))
        first, *following = self._data[start : start + _LONGEST_ENTRY].splitlines(keepends=True)
        if not _BULLET.match(first) or _NOT_PROSE.match(first) or self.code.touch(start, start + len(first)):
            return None
        own = [first]
        for line in following:
            if not line.strip() or _indent(line) <= _indent(first):
                break
            if _shape(line) not in "fp":
                return None
            own.append(line)
        text, rest = b"".join(own), following[len(own) - 1 :]
        after = next((line for line in rest if line.strip()), None)
        if after is None:
            ends_here = start + _LONGEST_ENTRY >= len(self._data)
        else:
            runs_on = after is rest[0] and not _BULLET.match(after) and not after.startswith((b"#", b"<!--"))
            ends_here = _indent(after) <= _indent(first) and not runs_on
        # A comment above a bullet, such as a promotion's key, would pass to the next one.
        annotated = self._data[max(0, start - 8) : start].rstrip(b"\r\n").endswith(b"-->")
        return (start, start + len(text)) if ends_here and not annotated and _expiries(text) == expiries else None

    def line_at(self, offset: int) -> bytes:
        floor = max(0, offset - 200)
        nearby = self._data[floor : offset + 200]
        start, end = line_around(nearby, offset - floor)
        return nearby[start:end].removeprefix(_BOM).strip()

    def _without_bom(self, span: Span) -> Span:
        return (len(_BOM), span[1]) if span[0] == 0 and self._data.startswith(_BOM) else span


def _is_one_entry(lines: list[bytes]) -> bool:
    """Fields, and one statement beside them. Agents append unrelated bullets under whichever heading is last."""
    shapes = "".join(map(_shape, lines)).strip(" ")
    plain = re.fullmatch(r"(?:bp*|p+) *f[f ]*|f[f ]*p*", shapes) is not None
    return plain and _expiries(b"\n".join(lines)) == 1


def _shape(line: bytes) -> str:
    """A letter for a line: field, bullet, prose or other; a space if it is blank."""
    if not line.strip():
        return " "
    if linear(fields.ANY_FIELD).match(line):
        return "f"
    if _NOT_PROSE.match(line) or linear(fields.TAGGED).match(line):
        return "o"
    return "b" if _BULLET.match(line) else "p"


def _expiries(text: bytes) -> int:
    return sum(field.name == "expires" for field in fields.deadlines(text))


def _indent(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))

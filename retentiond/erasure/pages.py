"""Searches the raw pages of a database and its log, where deleted rows stay until they are overwritten.

Closing any descriptor of a database drops the process's locks on it, so no connection to it may be open meanwhile.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from retentiond.base import zstd
from retentiond.erasure import streams
from retentiond.erasure.needle import Needle

_LOG_HEADER, _FRAME_HEADER = 32, 24
_MOST_FRAMES = 600_000
_LONGEST_CHAIN = 16 << 20
_MOST_GUESSES = 6
# What could be the number of an overflow page. Compressed data seldom looks like it.
_POINTER = re.compile(rb"(?=\x00[\x00-\x3f]..)", re.DOTALL)


class LiveFrames:
    """How the compressed values of live rows start. They have been searched, so they need no carving."""

    PREFIX = 96

    def __init__(self) -> None:
        self._starts: set[int] = set()

    def add(self, value: bytes) -> None:
        if value.startswith(zstd.MAGIC) and len(self._starts) < _MOST_FRAMES:
            self._starts.add(hash(value[: self.PREFIX]))

    def has(self, page: bytes, start: int) -> bool:
        return hash(page[start : start + self.PREFIX]) in self._starts


class Pages:
    def __init__(self, descriptor: int, live: LiveFrames, advance: Callable[[int], None]) -> None:
        """Takes a database or its write-ahead log."""
        self._descriptor, self._live, self._advance = descriptor, live, advance
        header = os.pread(descriptor, _LOG_HEADER, 0)
        self._is_log = not header.startswith(streams.DATABASE)
        size = int.from_bytes(header[8:12] if self._is_log else header[16:18])
        self._size = 65536 if size == 1 else size if 512 <= size <= 65536 else 4096
        self._first, self._gap = (_LOG_HEADER, _FRAME_HEADER) if self._is_log else (0, 0)
        self._logged: dict[int, list[int]] | None = None

    def count(self, needle: Needle) -> int:
        """In the bytes as they lie, and in the compressed values of deleted rows."""
        carved = 0

        def chunks() -> Iterator[bytes]:
            nonlocal carved
            stride = self._size + self._gap
            offset, length = self._first, streams.CHUNK // stride * stride
            while chunk := os.pread(self._descriptor, length, offset):
                start = chunk.find(zstd.MAGIC)
                while start >= 0:
                    if not self._live.has(chunk, start):
                        carved += self._carve(chunk[start : (start // stride + 1) * stride], offset + start, needle)
                    start = chunk.find(zstd.MAGIC, start + 4)
                yield chunk
                offset += len(chunk)
                self._advance(len(chunk))

        return sum(needle.counts(chunks())) + carved

    def _carve(self, rest: bytes, offset: int, needle: Needle) -> int:
        """A value ends in its page, or goes on in a chain of pages. Where it leaves the page has to be guessed."""
        found = _count_in(iter([rest]), needle)
        for _, pointer in zip(range(_MOST_GUESSES), _POINTER.finditer(rest, 4), strict=False):
            if found:
                break
            cut = pointer.start()
            found = _count_in(chain([rest[:cut]], self._chain(int.from_bytes(rest[cut : cut + 4]), offset)), needle)
        return found

    def _chain(self, number: int, near: int) -> Iterator[bytes]:
        for _ in range(_LONGEST_CHAIN // self._size):
            if not number or not (page := self._page(number, near)):
                return
            yield page[4:]
            number = int.from_bytes(page[:4])

    def _page(self, number: int, near: int) -> bytes:
        if not self._is_log:
            return os.pread(self._descriptor, self._size, (number - 1) * self._size)
        if self._logged is None:
            self._logged = {}
            for offset in range(self._first, os.fstat(self._descriptor).st_size, self._size + self._gap):
                self._logged.setdefault(int.from_bytes(os.pread(self._descriptor, 4, offset)), []).append(offset)
        # A log holds several versions of a page, and the nearest is of the same transaction.
        closest = min(self._logged.get(number, ()), key=lambda offset: abs(offset - near), default=None)
        return b"" if closest is None else os.pread(self._descriptor, self._size, closest + self._gap)


def _count_in(chunks: Iterator[bytes], needle: Needle) -> int:
    total = 0
    # Other bytes follow the value, so even a whole one ends as damaged.
    with suppress(zstd.DamagedData):
        for count in needle.counts(streams.unpack(chunks, 0)):
            total += count
    return total

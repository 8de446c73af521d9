"""Searching a file's bytes in linear time."""

from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import re2  # type: ignore[import-untyped]

Span = tuple[int, int]


@lru_cache(maxsize=256)
def linear(pattern: str) -> Any:
    """An RE2 pattern over UTF-8 bytes, compiled at first use. RE2 never backtracks, whatever a note holds."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


class Spans:
    """Ordered spans that do not overlap."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = list(spans)
        self._ends = [end for _, end in self._spans]

    def touch(self, start: int, end: int) -> bool:
        index = bisect_right(self._ends, start)
        return index < len(self._spans) and self._spans[index][0] < end

    def cover(self, offset: int) -> bool:
        return self.touch(offset, offset + 1)


def line_around(data: bytes, offset: int) -> Span:
    """The line that holds this offset, with its line end."""
    return data.rfind(b"\n", 0, offset) + 1, data.find(b"\n", offset) + 1 or len(data)

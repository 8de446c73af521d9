"""Counts a pattern in bytes, however they are cut into chunks."""

from collections.abc import Iterable, Iterator
from typing import Self

import re2  # type: ignore[import-untyped]

from retentiond.erasure import spellings

MASK = "[text]"


class Needle:
    def __init__(self, pattern: str, reach: int = 4096) -> None:
        """`reach` is the most bytes that a match across the edge of two chunks may take."""
        options = re2.Options()
        # The library's own errors would print the pattern.
        options.encoding, options.log_errors, options.max_mem = re2.Options.Encoding.LATIN1, False, 48 << 20
        options.never_capture = options.dot_nl = True
        self._pattern, self._reach = re2.compile(pattern.encode(), options), reach

    @classmethod
    def for_text(cls, text: str) -> Self:
        # As typed too, since a few rare characters are beyond the table of variants.
        return cls(f"{spellings.pattern_of(text)}|{spellings.literal(text)}", 1024 + 32 * len(text))

    def is_in(self, data: bytes) -> bool:
        return self._pattern.search(data) is not None

    def is_in_name(self, name: str) -> bool:
        return self.is_in(name.encode(errors="surrogatepass"))

    def spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self._pattern.finditer(data))

    def count(self, data: bytes) -> int:
        return sum(1 for _ in self._pattern.finditer(data))

    def counts(self, chunks: Iterable[bytes]) -> Iterator[int]:
        """Chunk by chunk, so that what was found before a read fails is not lost."""
        tail = b""
        for chunk in chunks:
            data, found, end = tail + chunk, 0, 0
            for match in self._pattern.finditer(data):
                found, end = found + 1, match.end()
            tail = data[max(end, len(data) - self._reach) :]
            yield found

    def masked(self, name: str) -> str:
        data: bytes = self._pattern.sub(MASK.encode(), name.encode(errors="surrogatepass"))
        return data.decode(errors="surrogatepass")

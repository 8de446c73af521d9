"""A summary of a file that reveals none of its text, yet tells how much of it a later version keeps."""

import hashlib
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from retentiond.checks import dreaming
from retentiond.checks.text import Span, line_around
from retentiond.checks.types import Context, Document

_SAMPLES = 32
_HASH = 4
_HEADER = struct.Struct("<BQQ16sQB")
_VERSION = 1
_DECORATION = b" \t\r\n-*+#>.\xef\xbb\xbf"
_LONGEST_SENTENCE = 256


@dataclass(frozen=True)
class Sketch:
    size: int
    length: int  # Without trailing white space, which editors add and drop.
    digest: bytes  # Of those `length` bytes.
    written_size: int  # Of the text that a person or the agent wrote, as opposed to dreaming.
    written: bytes  # Keyed hashes of the sentences at evenly spaced offsets of that text.
    dreamt: bytes  # The same for the rest.

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_VERSION, self.size, self.length, self.digest, self.written_size, len(self.written))
        return header + self.written + self.dreamt

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        if len(stored) < _HEADER.size or stored[0] != _VERSION:
            raise ValueError("not a sketch of this version")
        _, size, length, digest, written_size, split = _HEADER.unpack_from(stored)
        samples = stored[_HEADER.size :]
        return cls(size, length, digest, written_size, samples[:split], samples[split:])

    def is_start_of(self, data: bytes, context: Context) -> bool:
        """Whether the file has only grown since, or not changed."""
        return _digest(memoryview(data)[: self.length], _key(context)) == self.digest

    def missing_from(self, data: bytes, context: Context) -> tuple[int, int]:
        """About how many bytes of the written and of the dreamt text are no longer there."""
        key = _key(context)
        absent = {*_split(self.written), *_split(self.dreamt)}
        for sentence in _sentences(data).split(b"\n"):
            absent.discard(_hash(sentence, key))
            if not absent:
                break

        def missing(samples: list[bytes], size: int) -> int:
            return size * sum(sample in absent for sample in samples) // max(1, len(samples))

        return (
            missing(_split(self.written), self.written_size),
            missing(_split(self.dreamt), self.size - self.written_size),
        )


def sketch(document: Document, context: Context) -> Sketch:
    data, key = document.data, _key(context)
    length = len(data.rstrip())
    written, blocks = _take_out(data, dreaming.blocks(data))
    written, promotions = _take_out(written, dreaming.promotions(written))
    digest = _digest(memoryview(data)[:length], key)
    return Sketch(len(data), length, digest, len(written), _sample(written, key), _sample(blocks + promotions, key))


def _take_out(data: bytes, spans: Iterable[Span]) -> tuple[bytes, bytes]:
    rest, taken, position = [], [], 0
    for start, end in spans:
        rest.append(data[position:start])
        taken.append(data[start:end] + b"\n")
        position = end
    return b"".join([*rest, data[position:]]), b"".join(taken)


def _sentences(data: bytes) -> bytes:
    """One sentence a line, so that a small edit does not make a long paragraph count as lost."""
    return data.replace(b". ", b"\n\n").replace("。".encode(), b"\n\n\n")


def _sample(data: bytes, key: bytes) -> bytes:
    text = _sentences(data)
    spans = (line_around(text, len(text) * (2 * step + 1) // (2 * _SAMPLES)) for step in range(_SAMPLES))
    return b"".join(_hash(text[start:end], key) for start, end in spans if text[start:end].strip(_DECORATION))


def _split(samples: bytes) -> list[bytes]:
    return [samples[start : start + _HASH] for start in range(0, len(samples), _HASH)]


def _key(context: Context) -> bytes:
    return hashlib.sha256(context.fingerprint(b"\0sketch").encode()).digest()


def _hash(sentence: bytes, key: bytes) -> bytes:
    # Ticking a task off loses nothing.
    bare = sentence.strip(_DECORATION).removeprefix(b"[ ]").removeprefix(b"[x]")
    return hashlib.blake2s(bare[:_LONGEST_SENTENCE], key=key, digest_size=_HASH).digest()


def _digest(data: memoryview, key: bytes) -> bytes:
    return hashlib.blake2s(hashlib.sha256(data).digest(), key=key, digest_size=16).digest()

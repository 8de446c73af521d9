"""The content of a file or a value, unpacked, in chunks of bounded size."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import zstandard

from retentiond.base import zstd

CHUNK = 1 << 18
DATABASE = b"SQLite format 3\0"
_SKIPPABLE_FRAME = b"\x2a\x4d\x18"
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_SEEKING = (*_OPENERS, b"PK\x03\x04")
_PACKED = (zstd.MAGIC, *_SEEKING)
# Signs that are long enough to look for anywhere: zstd, gzip as programs write it, bzip2, xz, zip and SQLite.
_NESTED = (zstd.MAGIC, b"\x1f\x8b\x08\x00", b"\x1f\x8b\x08\x08", b"1AY&SY", b"\xfd7zXZ", b"PK\x03\x04", DATABASE)
_SMALL, _LARGEST_WRAPPED = 8 << 20, 64 << 20
_CONTEXT = zstandard.ZstdDecompressor()
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile, RuntimeError)


def expansion_limit(size: int) -> int:
    """Real text packs far less tightly than this. Beyond it lies a bomb, which makes the answer incomplete."""
    return (256 << 20) + 200 * size


def chunks_of(stream: Any) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def is_skippable(start: bytes) -> bool:
    """Whether it starts with a frame that zstd passes over, as a vault file's header does."""
    return start[1:4] == _SKIPPABLE_FRAME


def unpack(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The content of zstd frames. What comes before any damage is yielded first."""
    pieces: list[bytes] = []
    gathered = 0
    try:
        for piece in zstd.decompress(chunks, expansion_limit(size)):
            pieces.append(piece)
            gathered += len(piece)
            if gathered >= CHUNK:
                yield b"".join(pieces)
                pieces, gathered = [], 0
    except zstd.DamagedData:
        yield b"".join(pieces)
        raise
    yield b"".join(pieces)


def unpack_small(value: bytes) -> bytes | None:
    """The content of a short value, at one stroke. None if it takes `content` to read it."""
    if value.startswith(zstd.MAGIC):
        with suppress(zstandard.ZstdError):
            if zstandard.frame_content_size(value) <= _SMALL:
                value = _CONTEXT.decompress(value, max_output_size=_SMALL, allow_extra_data=False)
    return None if value.startswith(_PACKED) else value


def content(stream: Any, size: int) -> Iterator[bytes]:
    """Takes a stream that can seek. Raises `DamagedData` or `OSError` if a part cannot be read."""
    start, chunks = _peek(chunks_of(stream))
    if start.startswith(DATABASE):
        return chunks
    if is_skippable(start):
        # A vault copy is read as the file that it wraps, which is often packed itself.
        start, chunks = _peek(unpack(chunks, size))
        stream = _in_memory(chunks) if start.startswith(_SEEKING) else None
    if start.startswith(_SEEKING):
        stream.seek(0)
        return _noting_nested(_bounded(_members(stream, start), expansion_limit(size)))
    if start.startswith(zstd.MAGIC) or is_skippable(start):
        start, chunks = _peek(unpack(chunks, size))
    may_nest = start.startswith((*_PACKED, DATABASE)) or is_skippable(start) or start[257:262] == b"ustar"
    return _noting_nested(chunks) if may_nest else _as_utf8(start, chunks)


def _as_utf8(start: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return (text.encode() for text in codecs.iterdecode(chunks, "utf-16", "replace"))
    return chunks


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    start = next(chunks, b"")
    return start, chain([start], chunks)


def _in_memory(chunks: Iterable[bytes]) -> IO[bytes]:
    """Never in a temporary file, which would be one more copy."""
    stream = io.BytesIO()
    for chunk in chunks:
        if stream.tell() + stream.write(chunk) > _LARGEST_WRAPPED:
            raise zstd.DamagedData(f"it wraps a packed file of over {_LARGEST_WRAPPED >> 20} MiB")
    return stream


def _noting_nested(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """No search of its bytes can clear a backup that holds packed files, or a database, which splits its rows."""
    nested, tail = False, b""
    for chunk in chunks:
        nested = nested or any(sign in chunk or sign in tail + chunk[:16] for sign in _NESTED)
        tail = chunk[-16:]
        yield chunk
    if nested:
        raise zstd.DamagedData("it holds a database or further compressed data, which is not unpacked")


def _members(stream: IO[bytes], start: bytes) -> Iterator[bytes]:
    if opener := next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None):
        with opener(stream) as member:
            yield from _as_utf8(*_peek(chunks_of(member)))
        return
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as member:
                yield from _as_utf8(*_peek(chunks_of(member)))


def _bounded(chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    total = 0
    try:
        for chunk in chunks:
            total += len(chunk)
            if total > limit:
                raise zstd.DamagedData(f"it expands to more than {limit:,} bytes")
            yield chunk
    except _DAMAGE:
        raise zstd.DamagedData("its compressed data is damaged or encrypted") from None

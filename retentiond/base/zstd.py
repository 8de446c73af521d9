"""Decompression that notices damage. The library's own readers stop silently at a cut or after one frame."""

from collections.abc import Iterable, Iterator

import zstandard

from retentiond.base.errors import Problem

MAGIC = b"\x28\xb5\x2f\xfd"
# Fed this much at a time, even a bomb yields at most 8 MiB a step.
_STEP = 256


class DamagedData(Problem):
    pass


def decompress(chunks: Iterable[bytes], limit: int) -> Iterator[bytes]:
    """Yield the content of every frame. Raise if the input is cut, has junk in it, or holds over `limit` bytes."""
    context = zstandard.ZstdDecompressor()
    frame = None
    total = frames = 0
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _STEP):
                piece = chunk[start : start + _STEP]
                while piece:
                    frame = frame or context.decompressobj()
                    if output := frame.decompress(piece):
                        total += len(output)
                        if total > limit:
                            raise DamagedData(f"it expands to more than {limit:,} bytes")
                        yield output
                    piece = b""
                    if frame.eof:
                        piece, frame, frames = frame.unused_data, None, frames + 1
    except zstandard.ZstdError:
        raise DamagedData("its compressed data is damaged") from None
    if frame is not None or not frames:
        raise DamagedData("its compressed data is cut short")

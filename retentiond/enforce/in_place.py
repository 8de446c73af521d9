"""Writes over a file where it lies.

It keeps its inode, so its mode, its owner and every descriptor that a writer holds stay good. A lease keeps other
processes out for the moment of the write.
"""

import errno
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from retentiond.base.errors import Deferred
from retentiond.base.folders import SWAPPED, FileRef, is_mounted_on, open_file, open_folder
from retentiond.enforce.effect import CHANGED
from retentiond.enforce.leases import leased, others_only_read_or_append

MAX_EDIT_BYTES = 64 << 20
_LEASE_PATIENCE = 0.03
_READ_ONLY = "it is read-only"
# The remedy for a file that no later try could edit.
BY_HAND = "edit it by hand"

Patch = tuple[int, int, bytes]  # Replace `before[start:end]` with these bytes.


@dataclass(frozen=True)
class Rewrite:
    file: FileRef
    before: bytes
    patches: Sequence[Patch]
    # The state database and the key of the file's provenance row, if it has one.
    provenance_row: tuple[str, str] | None = None

    def after(self) -> bytes:
        pieces: list[bytes] = []
        position = 0
        for start, end, replacement in sorted(self.patches):
            if start < position:
                raise ValueError("overlapping patches")
            pieces += (self.before[position:start], replacement)
            position = end
        return b"".join([*pieces, self.before[position:]])

    @property
    def moves_nothing(self) -> bool:
        """Whether each patch covers as many bytes as it replaces, which is safe even beside an appender."""
        return all(len(new) == end - start for start, end, new in self.patches)


def require_editable(info: os.stat_result) -> None:
    """What shows without opening the file for writing, so that warn can tell it too."""
    if info.st_nlink > 1:
        raise Deferred("it has a hard link, so an edit would change another file too", BY_HAND)
    if not info.st_mode & stat.S_IWUSR:
        raise Deferred(_READ_ONLY, BY_HAND)


@contextmanager
def locked(file: FileRef, *, appenders_allowed: bool, any_inode: bool = False) -> Iterator[int]:
    """What the block writes is synced after the lease has ended, since nothing slow may happen under a lease."""
    with ExitStack() as opened:
        try:
            folder = opened.enter_context(open_folder(*file.parent))
            descriptor = opened.enter_context(open_file(folder, file.name, os.O_RDWR))
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise Deferred(_READ_ONLY, BY_HAND) from None
            if error.errno in (*SWAPPED, errno.EAGAIN):
                raise Deferred(CHANGED) from None
            raise
        if is_mounted_on(descriptor, folder):
            raise Deferred("it is mounted from somewhere else, so an edit would change that file too", BY_HAND)
        with _others_kept_out(descriptor, appenders_allowed):
            info = os.fstat(descriptor)
            if not info.st_nlink or (info.st_ino != file.inode and not any_inode):
                raise Deferred(CHANGED)
            require_editable(info)
            yield descriptor
        os.fsync(descriptor)


@contextmanager
def _others_kept_out(descriptor: int, appenders_allowed: bool) -> Iterator[None]:
    deadline = time.monotonic() + _LEASE_PATIENCE
    while True:
        with leased(descriptor, against_readers=True) as lease:
            if lease == "unsupported":
                raise Deferred("its file system or owner allows no lease, so an edit could lose a write", BY_HAND)
            if lease == "held" or time.monotonic() > deadline:
                if lease == "busy" and not (appenders_allowed and others_only_read_or_append(descriptor)):
                    raise Deferred("another process has it open")
                yield
                return
        time.sleep(0.0005)


def write_patches(descriptor: int, patches: Sequence[Patch]) -> None:
    for start, _, replacement in patches:
        _write_at(descriptor, replacement, start)


def write_whole(descriptor: int, before: bytes, after: bytes) -> None:
    if len(after) > len(before):
        # The new end first: a full disk then fails before any old byte is overwritten.
        try:
            _write_at(descriptor, after[len(before) :], len(before))
        except OSError:
            os.ftruncate(descriptor, len(before))
            raise
    _write_at(descriptor, after[: len(before)], 0)
    if len(after) < len(before):
        os.fdatasync(descriptor)  # Or a power cut could leave the old text, cut short.
        os.ftruncate(descriptor, len(after))


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    view = memoryview(data)
    while view:
        written = os.pwrite(descriptor, view, offset)
        view, offset = view[written:], offset + written

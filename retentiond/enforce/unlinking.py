"""Removes a file that somebody may still write to: the name goes first, and the file only once it has stayed quiet."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from retentiond.base.errors import Deferred
from retentiond.base.folders import FileRef, file_in, open_file, rename_to_new
from retentiond.enforce.effect import CHANGED
from retentiond.enforce.leases import leased, writer_is_waiting

# An `open` that has found the name but not yet met the lease is invisible. This is its time to show itself.
_GRACE = 0.05


def set_aside(folder: int, file: FileRef, aside: str) -> float:
    """Returns the moment, by `time.monotonic`, from which `unlink_aside` may follow."""
    with _unwritten(folder, file.name) as (descriptor, has_lease):
        if not file.is_still(os.fstat(descriptor)):
            raise Deferred(CHANGED)
        os.rename(file.name, aside, src_dir_fd=folder, dst_dir_fd=folder)
        if not _is_same(folder, file, aside) or (has_lease and writer_is_waiting(descriptor)):
            raise Deferred(CHANGED)
    return time.monotonic() + _GRACE


def unlink_aside(folder: int, file: FileRef, aside: str, not_before: float) -> None:
    if (rest := not_before - time.monotonic()) > 0:
        time.sleep(rest)
    with _unwritten(folder, aside):
        if not _is_same(folder, file, aside):
            raise Deferred(CHANGED)
        os.unlink(aside, dir_fd=folder)


def put_back(folder: int, file: FileRef, aside: str) -> None:
    """Undo `set_aside`, if it got that far. If a writer has taken the name meanwhile, both files stay."""
    with suppress(FileNotFoundError):
        os.stat(aside, dir_fd=folder, follow_symlinks=False)
        try:
            rename_to_new(folder, aside, file.name)
        except FileExistsError:
            stem, extension = os.path.splitext(file.name)
            rename_to_new(folder, aside, f"{stem[:48]}-kept-{aside[-8:]}{extension[:8]}")
        os.fsync(folder)


@contextmanager
def _unwritten(folder: int, name: str) -> Iterator[tuple[int, bool]]:
    with open_file(folder, name) as descriptor, leased(descriptor, against_readers=False) as lease:
        if lease == "busy":
            raise Deferred("it is open for writing")
        yield descriptor, lease == "held"


def _is_same(folder: int, file: FileRef, aside: str) -> bool:
    # The rename itself moves the ctime.
    taken = file_in(folder, file.root, aside)
    return taken is not None and taken[2:5] == file[2:5]

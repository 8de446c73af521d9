"""Watches, from outside the product, each call by which it changes a disk."""

import os
import signal
from contextlib import contextmanager
from typing import NamedTuple

from retentiond.enforce import reviving, unlinking
from retentiond.openclaw import writes
from retentiond.records.store import Records
from tests.promises.children import Child

PAGE = 4096


class Event(NamedTuple):
    kind: str
    path: str


def watch(see):
    """`see` gets an event just before each step, and for a long write also within it. Only for a child."""

    def place(target, folder=None):
        if isinstance(target, int):
            return os.readlink(f"/proc/self/fd/{target}")
        return os.path.realpath(target) if folder is None else f"{place(folder)}/{target}"

    def announce(owner, name, event):
        real = getattr(owner, name)

        def call(*arguments, **options):
            if found := event(*arguments, **options):
                see(Event(*found))
            return real(*arguments, **options)

        setattr(owner, name, call)

    def created(path, flags, mode=0, dir_fd=None):
        return flags & os.O_CREAT and not str(path).endswith(".lock") and ("create", place(path, dir_fd))

    announce(os, "open", created)
    for name in ("fsync", "fdatasync"):
        announce(os, name, lambda descriptor: ("sync", place(descriptor)))
    for name in ("rename", "replace"):
        announce(os, name, lambda old, new, src_dir_fd=None, **_: ("rename", place(old, src_dir_fd)))
    for module in (reviving, unlinking):
        announce(module, "rename_to_new", lambda folder, old, new: ("rename", place(old, folder)))
    announce(os, "unlink", lambda path, dir_fd=None: ("unlink", place(path, dir_fd)))
    announce(os, "ftruncate", lambda descriptor, size: ("write", place(descriptor)))
    announce(Records, "begin", lambda *_: ("intent", ""))
    announce(Records, "settle", lambda *_: ("outcome", ""))
    real_write, real_transaction = os.pwrite, writes.transaction

    def write_one_page(descriptor, data, offset):
        # A kill can end a write at any page boundary.
        see(Event("write", place(descriptor)))
        return real_write(descriptor, data[: PAGE - offset % PAGE], offset)

    @contextmanager
    def transaction(database):
        with real_transaction(database):
            yield
            see(Event("commit", ""))

    os.pwrite, writes.transaction = write_one_page, transaction


def kill_when(is_time, work):
    """A real SIGKILL, once `is_time` says so of the kinds of step so far. False if the work ends first."""
    kinds = []

    def see(event):
        kinds.append(event.kind)
        if is_time(kinds):
            os.kill(os.getpid(), signal.SIGKILL)

    def watched():
        watch(see)
        work()

    child = Child(watched)
    child.result()
    return child.killed


def kill_at(number, work):
    return kill_when(lambda kinds: len(kinds) > number, work)

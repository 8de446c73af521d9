"""Kernel leases: while one is held, no other process can open the file. Its writers need not cooperate.

A plain open waits. One with O_NONBLOCK, as some of OpenClaw's are, fails, so a lease is held for a moment only.
"""

import fcntl
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

Lease = Literal["held", "busy", "unsupported"]


@contextmanager
def leased(descriptor: int, *, against_readers: bool) -> Iterator[Lease]:
    """`busy` means that someone has the file open already."""
    state: Lease = "held"
    try:
        # The default signal for a waiting opener would kill us. This one is ignored.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK if against_readers else fcntl.F_RDLCK)
    except BlockingIOError:
        state = "busy"
    except OSError:
        state = "unsupported"
    try:
        yield state
    finally:
        if state == "held":
            with suppress(BlockingIOError):
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)


def writer_is_waiting(descriptor: int) -> bool:
    return fcntl.fcntl(descriptor, fcntl.F_GETLEASE) == fcntl.F_UNLCK


def others_only_read_or_append(descriptor: int) -> bool:
    """Whether the file is seen to be open elsewhere, and no such descriptor can change what is in it."""
    own, path = f"/proc/{os.getpid()}/fd/{descriptor}", os.readlink(f"/proc/self/fd/{descriptor}")
    seen = False
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            for number in os.listdir(f"/proc/{pid}/fd"):
                link = f"/proc/{pid}/fd/{number}"
                with suppress(OSError):
                    if link != own and os.readlink(link) == path:
                        flags = _flags(pid, number)
                        if flags & os.O_ACCMODE != os.O_RDONLY and not flags & os.O_APPEND:
                            return False
                        seen = True
    return seen


def _flags(pid: str, number: str) -> int:
    with open(f"/proc/{pid}/fdinfo/{number}", "rb") as info:
        return int(info.read().partition(b"flags:")[2].split()[0], 8)

"""Forks of the warm test process, for whatever cannot be undone in it: a kill, a mount, another user, a cap."""

import ctypes
import os
import pickle
import select
import signal
import subprocess
import traceback

import pytest

NOBODY = 65534
_NEW_MOUNTS, _NEW_USERS, _SET_DUMPABLE = 0x20000, 0x10000000, 4
_LIBC = ctypes.CDLL(None, use_errno=True)


class Child:
    """SQLite connections do not survive a fork, so the work must open its own, and the parent hold none to them."""

    def __init__(self, work):
        self._answer, writer = os.pipe()
        self.pid, self.killed = os.fork(), False
        if self.pid == 0:
            try:
                os.write(writer, pickle.dumps(_outcome_of(work)))
            finally:
                os._exit(0)
        os.close(writer)

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)

    def result(self, seconds=120):
        """What the work returned, or None if the child was killed."""
        with open(self._answer, "rb") as stream:
            in_time = select.select([stream], [], [], seconds)[0]
            if not in_time:
                self.kill()
            answer = stream.read() if in_time else b""
        code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        assert in_time, f"not finished within {seconds} s"
        assert code in (0, -signal.SIGKILL), f"the child ended with {code}"
        self.killed = not answer
        kind, value = pickle.loads(answer) if answer else ("returned", None)
        if kind == "skipped":
            pytest.skip(value)
        assert kind == "returned", value
        return value


def in_child(work, seconds=120):
    child = Child(work)
    value = child.result(seconds)
    assert not child.killed
    return value


def with_own_mounts(work):
    """Whatever the work mounts is seen by it alone, and goes when it ends."""

    def isolated():
        user, group = os.geteuid(), os.getegid()
        if _LIBC.unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0)):
            pytest.skip(f"no private mount namespace here: {os.strerror(ctypes.get_errno())}")
        maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"} if user else {}
        try:
            for name, line in maps.items():
                with open(f"/proc/self/{name}", "w") as stream:
                    stream.write(line)
        except PermissionError:
            pytest.skip("no rights in a private user namespace here")
        mount("--make-rprivate", "/")
        return work()

    return in_child(isolated)


def mount(*arguments):
    done = subprocess.run(["mount", *map(str, arguments)], capture_output=True, text=True, check=False)
    if done.returncode:
        pytest.skip(f"cannot mount here: {done.stderr.strip()}")


def small_disk(folder, size="8m"):
    folder.mkdir(0o700, exist_ok=True)
    mount("-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder)
    return folder


def unmount(folder):
    subprocess.run(["umount", str(folder)], check=True)


def become_nobody():
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
    _LIBC.prctl(_SET_DUMPABLE, 1)  # As after an `exec`. Without it, /proc/self belongs to root.


def _outcome_of(work):
    try:
        return "returned", work()
    except pytest.skip.Exception as skip:
        return "skipped", str(skip)
    except BaseException:
        return "raised", traceback.format_exc()[-8000:]

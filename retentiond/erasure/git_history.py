"""Every object of a git repository, reachable or not. Git only unpacks them, and never sees the text."""

import os
import subprocess
from collections.abc import Iterator

from retentiond.base.errors import Problem, describe
from retentiond.erasure.streams import chunks_of

# A partial clone would otherwise fetch what it lacks.
_OFFLINE = ("-c", "protocol.allow=never", "-c", "core.packedGitLimit=64m", "-c", "core.packedGitWindowSize=16m")


def has_objects(git_dir: str) -> bool:
    def fail(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    return os.path.isfile(git_dir) or any(names for _, _, names in os.walk(f"{git_dir}/objects", onerror=fail))


def objects(git_dir: str) -> Iterator[bytes]:
    argv = ["git", *_OFFLINE, f"--git-dir={git_dir}", "cat-file", "--batch-all-objects", "--batch", "--unordered"]
    variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "GIT_NO_LAZY_FETCH": "1"}
    # Git passes over a damaged pack with no more than a complaint.
    with open(os.memfd_create("complaints"), "w+b") as complaints:
        try:
            child = subprocess.Popen(
                [*argv, "--buffer"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=complaints, env=variables
            )
        except OSError as error:
            raise Problem(f"cannot run git: {describe(error)}") from None
        with child:
            yield from chunks_of(child.stdout)
        if child.returncode or complaints.tell():
            raise Problem("git cannot read all of its objects")

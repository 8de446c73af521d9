"""Install Node and a pinned OpenClaw release into a cache folder. Also: `python -m tests.real.provision [RELEASE]`."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASES = ("2026.9.6", "2026.8.2", "2026.7.35")
DEFAULT_RELEASE = RELEASES[0]
INSTALL_TIMEOUT = 600
# Written last, so a folder without it is an interrupted install.
COMPLETE = ".complete"


class ProvisionError(Exception):
    """Node or OpenClaw cannot be installed here; the message says why."""


@dataclass(frozen=True)
class Install:
    node: Path
    folder: Path

    @property
    def command(self):
        return [str(self.node), str(self.folder / "node_modules/openclaw/openclaw.mjs")]


def cache_dir():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "retentiond-tests"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def exclusive(name):
    """Wait for a lock shared by every process that uses this cache. It is released if the holder dies."""
    with (cache_dir() / f"{name}.lock").open("w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def provision(release=DEFAULT_RELEASE):
    with exclusive("provision"):
        node = _node()
        return Install(node, _install_once(release, lambda folder: _install_openclaw(node, release, folder)))


def _install_once(name, install):
    # Built in place and then marked: a conda environment does not survive a rename.
    folder = cache_dir() / name
    if not (folder / COMPLETE).exists():
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        (folder / COMPLETE).touch()
    return folder


def _node():
    on_path = shutil.which("node")
    if on_path and _is_supported(on_path):
        return Path(on_path)
    return _install_once("node", _install_node) / "bin/node"


def _is_supported(node):
    """The range that every pinned release accepts; it leaves out Node 25."""
    found = re.match(r"v(\d+)\.(\d+)", subprocess.run([node, "--version"], capture_output=True, text=True).stdout)
    version = tuple(map(int, found.groups())) if found else ()
    return (24, 16) <= version < (25, 0) or version >= (26, 1)


def _install_node(folder):
    # Node's makers publish no build on PyPI or npm: the packages there are third parties' copies.
    micromamba = shutil.which("micromamba")
    if not micromamba:
        raise ProvisionError(
            "OpenClaw needs Node 24.16 or a later 24, or 26.1 and up. "
            "Put one on PATH, or put micromamba there so that the tests can install it."
        )
    _run("Node", [micromamba, "create", "--yes", "--prefix", folder, "--channel", "conda-forge", "nodejs>=24.16,<25"])


def _install_openclaw(node, release, folder):
    # npm and the package's install scripts must run on this Node, not on an older one further down PATH.
    path = os.pathsep.join([str(node.parent), os.environ.get("PATH", os.defpath)])
    npm = shutil.which("npm", path=path)
    if not npm:
        raise ProvisionError(f"npm is needed to install OpenClaw, and is neither beside {node} nor on PATH.")
    folder.mkdir()
    # The install scripts tidy the state directory they find, so keep them away from a real one.
    scratch_state = folder / "install-state"
    env = {name: value for name, value in os.environ.items() if not name.startswith("OPENCLAW_")}
    env |= {"PATH": path, "OPENCLAW_HOME": str(scratch_state), "OPENCLAW_STATE_DIR": str(scratch_state)}
    options = ["--prefix", folder, "--no-audit", "--no-fund", "--no-update-notifier", "--save-exact"]
    _run(f"OpenClaw {release}", [npm, "install", *options, f"openclaw@{release}"], env)


def _run(what, command, env=None):
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=INSTALL_TIMEOUT)
    except subprocess.TimeoutExpired:
        raise ProvisionError(f"Installing {what} took over {INSTALL_TIMEOUT} s.") from None
    if done.returncode:
        raise ProvisionError(f"Installing {what} failed: {(done.stderr or done.stdout)[-1500:]}")


if __name__ == "__main__":
    try:
        print(*provision(*sys.argv[1:]).command)
    except ProvisionError as error:
        sys.exit(str(error))

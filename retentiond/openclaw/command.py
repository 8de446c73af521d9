"""OpenClaw's command line, for the few things that have no RPC."""

import glob
import os
import shutil
import threading

from retentiond.base.children import run_child
from retentiond.base.errors import Problem
from retentiond.base.folders import is_within
from retentiond.config.settings import OpenClaw
from retentiond.openclaw.install import Install

TIMEOUT_SECONDS = 1800.0
_REMEDY = 'set openclaw.command, such as ["/path/to/node", "/path/to/openclaw.mjs"]'
# A service's PATH seldom has the folders where npm and its kin put programs.
_USUAL_PLACES = (".npm-global/bin", ".local/bin", ".local/share/pnpm", ".volta/bin", ".nvm/versions/node/*/bin")


def find_command(install: Install, settings: OpenClaw) -> tuple[str, ...]:
    program, *arguments = settings.command or ("openclaw",)
    places = [folder for place in _USUAL_PLACES for folder in glob.glob(f"{glob.escape(install.home)}/{place}")]
    found = shutil.which(program, path=os.pathsep.join([os.environ.get("PATH", os.defpath), *places]))
    if found is None:
        raise Problem(f"cannot find the program {program}", _REMEDY)
    return (found, *arguments)


def run_openclaw(
    install: Install, settings: OpenClaw, *arguments: str, stop: threading.Event | None = None, capture: bool = False
) -> bytes:
    """Run it on this install. Never pass it users' text: arguments are visible to every process."""
    if os.stat(install.state_dir).st_uid != os.geteuid():
        raise Problem("`openclaw` would leave files that the Gateway cannot open", "run as the Gateway's user")
    command = find_command(install, settings)
    variables = {
        "OPENCLAW_HOME": _home(install),
        "OPENCLAW_STATE_DIR": install.state_dir,
        "OPENCLAW_CONFIG_PATH": install.config.path,
        # Its first line looks for `node`, which lies beside it.
        "PATH": os.pathsep.join((os.path.dirname(command[0]), os.environ.get("PATH", os.defpath))),
    }
    return run_child([*command, *arguments], TIMEOUT_SECONDS, variables=variables, stop=stop, capture=capture)


def _home(install: Install) -> str:
    """The home under which the program finds the workspaces that we found."""
    beside = install.user_path("~")
    elsewhere = [space.path for space in install.workspaces if not is_within(space.path, beside)]
    return install.home if any(is_within(path, install.home) for path in elsewhere) else beside

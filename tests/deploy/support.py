import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
# pip's settings and cache lie there, and each test gets a scratch home.
REAL_HOME = str(Path.home())


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program):
    return shutil.which(program) or unavailable(f"{program} is not installed")


def run(*command, check=True, env=None, **options):
    """`env` adds to the environment."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, env=os.environ | (env or {}), **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def pip_environment():
    """What lets pip work from a scratch home as it does from the real one."""
    config = next(filter(Path.exists, (Path(REAL_HOME, ".config/pip/pip.conf"), Path(REAL_HOME, ".pip/pip.conf"))), "")
    settings = {"PIP_CONFIG_FILE": str(config), "PIP_CACHE_DIR": f"{REAL_HOME}/.cache/pip"}
    return {name: value for name, value in settings.items() if value and name not in os.environ}


def stand_in(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def copy_project(folder):
    for name in ("retentiond", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    return folder

"""scripts/start and scripts/test, with stand-ins for pip and for the programs that they end in."""

import sys
from pathlib import Path

import pytest

from retentiond.openclaw.sample import SampleInstall
from tests.deploy.support import copy_project, run, stand_in

PYTHON = f"""
case "$1 $2" in
"-m pip") echo "$*" >>"${{0%/*}}/installs"; echo "${{PIP_SAYS:-}}"; [ -z "${{PIP_SAYS:-}}" ] ;;
"-m pytest") echo "$*" ;;
"-c import pip") ;;
*) exec "{sys.executable}" "$@" ;;
esac"""


@pytest.fixture
def checkout(tmp_path):
    folder = copy_project(tmp_path / "a checkout")
    stand_in(folder / ".venv/bin/python", PYTHON)
    stand_in(folder / ".venv/bin/retentiond", 'echo "$*"; [ "$1" != "${FAILS:-}" ]')
    return folder


def start(checkout, *arguments, **env):
    return run(checkout / "scripts/start", *arguments, env=env, check=False)


def test_start_runs_the_demo_only_where_there_is_no_state_and_no_config(checkout):
    done = start(checkout)
    assert done.stdout == "demo\n"
    assert "no OpenClaw state at" in done.stderr
    assert start(checkout, RETENTIOND_CONFIG=str(checkout / "missing.toml")).stdout == "plan\nrun\n"
    SampleInstall(Path.home() / ".openclaw", ("main",), 1)
    assert start(checkout).stdout == "plan\nrun\n"
    assert start(checkout, FAILS="plan").stdout == "plan\n"


def test_arguments_are_passed_on(checkout):
    assert start(checkout, "plan", "--at", "30d").stdout == "plan --at 30d\n"
    assert run(checkout / "scripts/test", "-k", "a or b").stdout == "-m pytest -k a or b\n"


def test_pip_runs_again_only_after_a_failure_or_a_change_of_dependencies(checkout):
    def installs():
        return [line.rpartition("/")[2] for line in (checkout / ".venv/bin/installs").read_text().splitlines()]

    assert "no network" in start(checkout, "status", PIP_SAYS="no network").stderr
    for _ in range(2):
        start(checkout, "status")
        run(checkout / "scripts/test")
    assert installs() == ["a checkout", "a checkout", "a checkout[dev]"]
    with (checkout / "pyproject.toml").open("a") as project:
        project.write("\n")
    start(checkout, "status")
    assert len(installs()) == 4


@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ('[ "$1" = --version ] && echo Python 3.9.2', "is Python 3.9.2"),
        ("case $2 in *ensurepip*) exit 1 ;; esac", "apt-get install python3-venv"),
    ],
)
def test_an_unfit_python_is_named(tmp_path, python, cause):
    done = start(copy_project(tmp_path), PYTHON=str(stand_in(tmp_path / "python", python)))
    assert done.returncode == 2
    assert cause in done.stderr
    assert not (tmp_path / ".venv").exists()

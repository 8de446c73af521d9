"""The project as pip installs it, away from the checkout and the development tools."""

import sys
from pathlib import Path

import pytest

from tests.deploy.support import copy_project, need, pip_environment, run


def files_in(package):
    return {path.relative_to(package) for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def wheel(project):
    run(sys.executable, "-m", "build", "--wheel", project, env=pip_environment())
    return next(project.glob("dist/*.whl"))


def git_url(project):
    git = (need("git"), "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (("init",), ("add", "."), ("commit", "-m", "Test")):
        run(*git, *step)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_has_every_file_and_runs_the_demo(tmp_path, source):
    project, venv = copy_project(tmp_path / "project"), tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "--no-compile", source(project), env=pip_environment())
    (installed,) = venv.glob("lib/*/site-packages/retentiond")
    assert files_in(installed) == files_in(project / "retentiond")

    program, sample = venv / "bin/retentiond", tmp_path / "sample"
    run(program, "demo", "--keep", sample, cwd=Path.home())
    # Commands import lazily, so the demo alone would miss a dependency that is not declared.
    modules = [".".join(path.with_suffix("").parts) for path in files_in(installed) if path.suffix == ".py"]
    imports = "; ".join(f"import retentiond.{module}" for module in modules if "__" not in module)
    run(venv / "bin/python", "-c", imports, cwd=Path.home())

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from retentiond import checks
from retentiond.config import loading
from retentiond.config.checks import Checks
from retentiond.openclaw import read_cache
from tests.support import rig as rigs

pytest_plugins = ["tests.real.options"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def scanner_cache(tmp_path_factory):
    """Compiling the scanner's rules takes seconds, so every data directory starts with one compiled copy."""
    rigs.SCANNER_CACHE = tmp_path_factory.mktemp("scanner")
    checks.warm_up(Checks(), rigs.SCANNER_CACHE)


@pytest.fixture(autouse=True)
def away_from_the_real_home(request, monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(("RETENTIOND_", "OPENCLAW_", "XDG_CONFIG", "XDG_STATE", "NOTIFY_SOCKET", "WATCHDOG_")):
            monkeypatch.delenv(name)
    monkeypatch.setattr(loading, "_SAVE_TAKES", 0.005)
    # The real Gateway's tests need the real cache of Node and OpenClaw, and the Gateway's real temporary folder.
    if not request.node.get_closest_marker("gateway"):
        monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        monkeypatch.setattr(read_cache, "SYSTEM_TEMP", str(tmp_path_factory.mktemp("temp")))


@pytest.fixture
def rig(tmp_path: Path):
    with rigs.SampleRig(tmp_path) as instance:
        yield instance

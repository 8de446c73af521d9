import os
from pathlib import Path

import pytest

from tests.real.gateway import Gateway
from tests.real.provision import ProvisionError, provision


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by marker.
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.gateway)


@pytest.fixture(scope="session")
def release(request):
    """The chosen OpenClaw release, installed."""
    chosen = request.config.getoption("--openclaw")
    try:
        provision(chosen)
    except ProvisionError as error:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"No real Gateway: {error}")
    return chosen


@pytest.fixture(scope="module")
def gateway(request, release):
    """A running Gateway. A module may set `GATEWAY_CONFIG` (overrides) and `GATEWAY_SESSIONS` (days idle, by key)."""
    with Gateway(release, config=getattr(request.module, "GATEWAY_CONFIG", None), start=False) as instance:
        if ages := getattr(request.module, "GATEWAY_SESSIONS", None):
            instance.seed_sessions(ages)
        instance.start()
        yield instance

import pytest

from tests.erasure.support import Scene


@pytest.fixture
def scene(rig):
    return Scene(rig)

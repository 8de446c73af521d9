import shutil
from contextlib import contextmanager
from itertools import count

import pytest

from retentiond.enforce import unlinking
from tests.support import rig as rigs

pytest.register_assert_rewrite("tests.promises.evidence", "tests.promises.scenes")


@pytest.fixture
def new_rig(tmp_path, monkeypatch):
    """Makes one rig after another. They skip the copy of the scanner's cache, which this process has loaded."""
    monkeypatch.setattr(rigs, "SCANNER_CACHE", None)
    numbers = count()

    @contextmanager
    def make():
        folder = tmp_path / str(next(numbers))
        with rigs.SampleRig(folder, ("main",)) as rig:
            yield rig
        shutil.rmtree(folder)

    return make


@pytest.fixture
def short_grace(monkeypatch):
    """Where no writer races, the wait for one would only use up time, and draw most of the random kills."""
    monkeypatch.setattr(unlinking, "_GRACE", 0.0)

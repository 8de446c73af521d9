"""A read-only view of everything, for the commands that only report."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from retentiond.base.clock import Clock
from retentiond.config.loading import Config
from retentiond.enforce.timekeeper import Timekeeper
from retentiond.layers.world import Recall, World
from retentiond.records.store import Records


@dataclass(frozen=True)
class View:
    config: Config
    world: World
    wait_reason: str | None  # Why what cannot be undone would have to wait.


@contextmanager
def look(config: Config, clock: Clock, at: float | None = None) -> Iterator[View]:
    """With `at`, the view is of that later moment, as if enforce had kept the vault's clock running until then."""
    with Records(config.settings.data_dir, write=False) as records:
        timekeeper = Timekeeper(records, clock, save=False)
        timekeeper.observe(config)
        now = clock.now()
        moment = now if at is None else at
        vault_clock = timekeeper.vault_clock + (moment - now)
        world = World.at(moment, config.settings, records, vault_clock, Recall(), everything=True)
        yield View(config, world, timekeeper.wait_reason() if at is None else None)

"""The daemon's sweep of a whole install, run once and read-only."""

from collections.abc import Callable

from retentiond.base.board import Board
from retentiond.base.clock import Clock
from retentiond.base.findings import Finding
from retentiond.base.logs import Silent
from retentiond.config.loading import Config
from retentiond.layers.world import Recall, World
from retentiond.memory.inspector import Inspector
from retentiond.memory.paths import lasting_key
from retentiond.openclaw.install import discover
from retentiond.records.store import Records


def check_install(config: Config, clock: Clock, on_file: Callable[[], None]) -> list[Finding]:
    install = discover(config.settings.openclaw)
    lasting_key(config, install)
    board = Board(Silent())
    with Records(config.settings.data_dir, write=False) as records:
        Inspector(board, None, on_file).sweep(
            World.at(clock.now(), config.settings, records, 0, Recall(), everything=True)
        )
    return board.open()

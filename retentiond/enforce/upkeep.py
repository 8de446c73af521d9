"""Work that follows from the policy but is no item's verdict: the memory index, vault periods, the ledger's own age."""

import os

from retentiond.base.errors import Problem
from retentiond.base.periods import FOREVER, HOUR
from retentiond.enforce.gate import Gate
from retentiond.layers.vault import policy_undo
from retentiond.layers.world import World
from retentiond.openclaw.archives import indexed_archives
from retentiond.openclaw.command import run_openclaw
from retentiond.openclaw.install import Agent


def refresh_index(gate: Gate, agent: Agent, world: World) -> None:
    """Drop the chunks of archives that are gone. It costs a large process, so it runs only if there are some."""
    period, name = world.settings.policy_for(agent.id).archives.refresh_index, f"index-refreshed:{agent.id}"
    if period == FOREVER or agent.entry is None or not gate.enforcing():
        return
    if 0 <= world.now - (gate.records.database.value(name) or -FOREVER) < period:
        return
    stale = [
        one for one in indexed_archives(agent.index_database) if not os.path.lexists(f"{agent.sessions_dir}/{one}")
    ]
    if not stale:
        return
    # Noted first, so that a run that fails or crashes is not repeated every minute.
    gate.records.database.store(name, world.now)
    try:
        run_openclaw(world.install, world.settings.openclaw, "memory", "index", "--agent", agent.id, stop=gate.stop)
    except Problem as error:
        gate.records.database.store(name, world.now - max(period - 6 * HOUR, 0))
        remedy = error.remedy or f"run `openclaw memory index --agent {agent.id}` to see why"
        gate.log.warning("index.failed", agent=agent.id, reason=error.reason, remedy=remedy, count=len(stale))
    else:
        gate.log.info("index.refreshed", agent=agent.id, count=len(stale))


def lengthen_undo(gate: Gate, world: World) -> None:
    """A longer period sticks, so that shortening it again takes nothing from the items that had it."""
    for shelf in gate.records.catalog.shelves():
        undo = policy_undo(shelf, world.settings)
        if shelf.least_undo < undo < FOREVER and gate.enforcing() and not gate.timekeeper.wait_reason():
            gate.records.catalog.lengthen(shelf, undo)


def trim_ledger(gate: Gate, world: World) -> None:
    """By the vault's clock, so that no clock error can empty it. Any hold keeps all of it."""
    keep = world.settings.ledger.keep
    if keep == FOREVER or world.holds.active or not gate.enforcing() or gate.timekeeper.wait_reason():
        return
    if through := gate.records.ledger.last_before(world.vault_clock - keep):
        with gate.journal.exclusive():
            gate.records.ledger.trim(through, world.now, world.vault_clock)
        gate.log.info("ledger.trimmed", ledger_id=through)

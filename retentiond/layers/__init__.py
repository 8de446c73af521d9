"""The layers of history. Each surveys facts, then decides on them without touching anything."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from retentiond.base.findings import failure_finding
from retentiond.layers import archives, debris, files, notes, sessions, vault
from retentiond.layers.verdict import Judgement
from retentiond.layers.world import World
from retentiond.openclaw.install import Install


@dataclass(frozen=True)
class Unit:
    """The part of a layer that succeeds or fails by itself."""

    owner: str
    place: str
    subject: Any


@dataclass(frozen=True)
class Layer:
    units: Callable[[Install], Sequence[Unit]]
    judge: Callable[[Any, World], Judgement]


def _agents(install: Install) -> list[Unit]:
    return [Unit(agent.id, agent.sessions_dir, agent) for agent in install.agents]


def _workspaces(install: Install) -> list[Unit]:
    return [Unit(workspace.owner, workspace.path, workspace) for workspace in install.workspaces]


LAYERS = {
    archives.NAME: Layer(_agents, archives.judge),
    sessions.NAME: Layer(_agents, sessions.judge),
    notes.NAME: Layer(_workspaces, notes.judge),
    files.NAME: Layer(_workspaces, files.judge),
    debris.NAME: Layer(_agents, debris.judge),
    vault.NAME: Layer(lambda _: [Unit("", "vault", None)], vault.judge),
}


def judge_unit(name: str, unit: Unit, world: World) -> Judgement:
    """Holds overrule every layer here. A unit that cannot be read gives only a finding, so all of it stays."""
    try:
        judgement = LAYERS[name].judge(unit.subject, world)
    except Exception as error:
        return Judgement(findings=[failure_finding(unit.owner or None, unit.place, error)], failed=True)
    if world.holds.active:
        for verdict in judgement.verdicts:
            if not verdict.protected and (reason := world.holds.reason(verdict.subject)):
                verdict.keep(reason)
    return judgement


def judge_all(world: World) -> Iterator[tuple[str, Unit, Judgement]]:
    for name, layer in LAYERS.items():
        for unit in layer.units(world.install):
            yield name, unit, judge_unit(name, unit, world)

"""Places that should hold history but are not there, as when their disk is not mounted."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from retentiond.base.errors import Problem
from retentiond.base.folders import require_sound_links
from retentiond.layers.world import World
from retentiond.openclaw.memory_settings import names_workspace
from retentiond.openclaw.workspace import Workspace


def absences(world: World) -> dict[str, Problem]:
    """By path: each broken link in place of a workspace, a session store or our records, and a vault that is away."""
    found: dict[str, Problem] = {}
    tests: list[Callable[[], None]] = [partial(require_sound_links, path) for path in _places(world)]
    for test in (*tests, world.records.require_vault):
        try:
            test()
        except Problem as error:
            found.setdefault(error.item or world.records.folder, error)
    return found


def is_missing(workspace: Workspace, world: World) -> bool:
    """Whether OpenClaw's config names a workspace that is not there."""
    return not os.path.isdir(workspace.root) and any(names_workspace(world.install, name) for name in workspace.agents)


def was_used(workspace: Workspace, world: World) -> bool:
    """OpenClaw makes the folder at an agent's first turn."""
    return any(world.store(agent).sessions for agent in world.install.agents if agent.id in workspace.agents)


def _places(world: World) -> Iterator[str]:
    install = world.install
    yield from (str(world.settings.data_dir), install.state_database)
    if os.path.isdir(agents := f"{install.state_dir}/agents"):
        # A folder that the config no longer lists may hold history too.
        yield from (f"{agents}/{name}" for name in os.listdir(agents))
    for agent in install.agents:
        yield from (agent.sessions_dir, agent.session_file, agent.database, agent.index_database)
    yield from (f"{path}/memory" for workspace in install.workspaces for path in workspace.spellings)

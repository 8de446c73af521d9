"""Places that should hold history but are not there, as when their disk is not mounted."""

import os
from collections.abc import Iterator

from retentiond.base.folders import broken_link_to
from retentiond.layers.world import World
from retentiond.openclaw.memory_settings import names_workspace
from retentiond.openclaw.workspace import Workspace


def broken_links(world: World) -> list[str]:
    """The links to nowhere that stand in place of a workspace, a session store or our own records."""
    return sorted(set(filter(None, map(broken_link_to, _places(world)))))


def is_missing(workspace: Workspace, world: World) -> bool:
    """Whether OpenClaw's config names a workspace that is not there."""
    return not os.path.isdir(workspace.root) and any(names_workspace(world.install, name) for name in workspace.agents)


def was_used(workspace: Workspace, world: World) -> bool:
    """OpenClaw makes the folder at an agent's first turn."""
    return any(world.store(agent).sessions for agent in world.install.agents if agent.id in workspace.agents)


def _places(world: World) -> Iterator[str]:
    install = world.install
    yield from (str(world.settings.data_dir), world.records.vault.folder, install.state_database)
    if os.path.isdir(agents := f"{install.state_dir}/agents"):
        # A folder that the config no longer lists may hold history too.
        yield from (f"{agents}/{name}" for name in os.listdir(agents))
    for agent in install.agents:
        yield from (agent.sessions_dir, agent.session_file, agent.database, agent.index_database)
    yield from (f"{path}/memory" for workspace in install.workspaces for path in workspace.spellings)

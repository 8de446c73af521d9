"""Holds that protect less than the operator thinks."""

import os
from collections.abc import Collection, Iterable, Iterator

from retentiond.audit.gateway_policy import disk_is_tight
from retentiond.audit.rules import found
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding
from retentiond.base.globs import may_contain
from retentiond.base.periods import FOREVER, show_duration, show_time
from retentiond.config.holds import ActiveHold, Hold, Subject
from retentiond.layers.world import World
from retentiond.openclaw import archives, maintenance
from retentiond.openclaw.install import Agent
from retentiond.openclaw.inventory import archived_sessions
from retentiond.openclaw.maintenance import Maintenance
from retentiond.openclaw.names import parse_artifact, session_id_of
from retentiond.openclaw.workspace import Workspace, may_hold_memory


def of_config(world: World, theirs: Maintenance) -> Iterator[Finding]:
    active = world.holds.active
    for written in world.settings.holds:
        if world.now >= written.ends(world.install.zone):
            reason = f"ended at {show_time(written.ends(world.install.zone))}, and protects nothing now"
            yield found("hold-expired", _name(written), reason, written.agent)
    unmatched, saw_everything = set(active), True
    threats: dict[ActiveHold, str] = {}
    for agent in world.install.agents if active else ():
        try:
            for holds, threat in _in_history(agent, world, theirs, unmatched):
                unmatched -= holds
                threats = dict.fromkeys(holds if threat else (), threat) | threats
        except (Problem, OSError):
            saw_everything = False  # The agent's own parts report why.
    for hold, threat in threats.items():
        yield found("hold-threatened", _name(hold), f"binds only retentiond: the Gateway {threat}", hold.agent)
    unreadable: list[tuple[str, OSError]] = []
    for workspace in world.install.workspaces:
        unmatched -= _matching(world, unmatched, _files(workspace, world, unreadable))
    unmatched -= _matching(world, unmatched, _vaulted(world))
    if saw_everything and not any(isinstance(error, PermissionError) for _, error in unreadable):
        for hold in filter(unmatched.__contains__, active):
            reason = "matches no file, session, archive or vault copy"
            yield found("hold-unmatched", _name(hold), reason, hold.agent)


def _name(hold: Hold | ActiveHold) -> str:
    return f"hold {hold.match}" + (f" of {hold.agent}" if hold.agent else "")


def _matching(world: World, holds: Collection[ActiveHold], subjects: Iterable[Subject]) -> set[ActiveHold]:
    """Reads no further than it must."""
    waiting = set(holds)
    for subject in subjects if waiting else ():
        waiting -= set(world.holds.covering(subject, waiting))
        if not waiting:
            break
    return set(holds) - waiting


def _in_history(
    agent: Agent, world: World, theirs: Maintenance, unmatched: set[ActiveHold]
) -> Iterator[tuple[set[ActiveHold], str]]:
    """Holds on this agent's sessions and archives, with how the Gateway would delete what they cover, if it would."""
    store, active = world.store(agent), world.holds.active

    def sessions(*, deletable: bool) -> Iterator[Subject]:
        for session in store.sessions.values():
            if theirs.may_delete(session) == deletable:
                yield Subject((agent.id,), (session.key, *store.ids_by_key.get(session.key, ())))

    threat = ""
    if theirs.prune_after != FOREVER:
        threat = f"deletes a held session once it is idle for {show_duration(theirs.prune_after)}"
        threat += f" ({maintenance.PRUNE_AFTER})"
    elif len(store.sessions) > theirs.max_entries:
        threat = f"deletes held sessions to get under {maintenance.MAX_ENTRIES}"
    yield _matching(world, active, sessions(deletable=True)), threat
    tight = f"evicts history to stay under {maintenance.MAX_DISK}" if disk_is_tight(agent, world, theirs) else ""
    yield _matching(world, active if tight else unmatched, sessions(deletable=False)), tight
    setting, period = theirs.archive_expiry
    threat = tight if period == FOREVER else f"can delete a held archive after {show_duration(period)} ({setting})"
    yield _matching(world, active if threat else unmatched, _archives(agent, world)), threat


def _archives(agent: Agent, world: World) -> Iterator[Subject]:
    store, agents = world.store(agent), (agent.id,)
    if store.era == "sqlite":
        yield from (Subject(agents, names) for names in archived_sessions(agent.database))
    if not os.path.isdir(agent.sessions_dir):
        return
    root = agent.sessions_root
    with os.scandir(root) as listing:
        for entry in listing:
            if artifact := parse_artifact(entry.name):
                session_id = session_id_of(artifact.stem)
                key = store.key_by_id.get(session_id)
                if key is None and artifact.kind == "trajectory":
                    key = archives.key_in_trajectory(root, artifact.stem)
                yield Subject(agents, (f"{agent.sessions_dir}/{entry.name}", entry.name, session_id, key or session_id))


def _files(workspace: Workspace, world: World, unreadable: list[tuple[str, OSError]]) -> Iterator[Subject]:
    globs = [rule.match.lower() for policy in world.policies(workspace) for rule in policy.files]
    for hold in world.holds.active:
        # A hold may start at any folder above the workspace.
        parts = hold.match.lower().split("/")
        globs += ("/".join([*parts[start:], "*"]) for start in range(len(parts)))

    def enter(folder: str) -> bool:
        return may_hold_memory(folder) or any(may_contain(glob, folder.lower()) for glob in globs)

    for relative, _ in workspace.files(enter, lambda _: True, unreadable, world.foreign_folders(workspace)):
        yield Subject(workspace.agents, workspace.names(relative))


def _vaulted(world: World) -> Iterator[Subject]:
    for shelf in world.records.catalog.shelves():
        yield from (item.subject for item in world.records.catalog.on_shelf(shelf))

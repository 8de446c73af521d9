"""Can we reach and change what the policy needs?"""

import os
from collections.abc import Iterator

from retentiond.audit.rules import found
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding, Severity, failure_finding
from retentiond.base.periods import FOREVER
from retentiond.layers import reach
from retentiond.layers.world import World
from retentiond.openclaw import archives, provenance, writes
from retentiond.openclaw.command import find_command
from retentiond.openclaw.install import Agent
from retentiond.openclaw.inventory import has_table
from retentiond.openclaw.release import TESTED, Release
from retentiond.openclaw.workspace import Workspace


def of_install(world: World, release: Release) -> Iterator[Finding]:
    state_dir = world.install.state_dir
    owner, user = os.stat(state_dir).st_uid, os.geteuid()
    if owner != user:
        effect = "its databases are not opened" if user else "`openclaw` is not run, so indexes are not refreshed"
        reason = f"belongs to user {owner}, but retentiond runs as user {user}: {effect}"
        yield found("wrong-user", state_dir, reason, severity=None if user else "warning")
    if release.name and release.name not in TESTED:
        reason = f"was written by OpenClaw {release.name}; retentiond is tested with {', '.join(TESTED)}"
        yield found("untested-release", state_dir, reason)
    yield from (failure_finding(None, path, error) for path, error in reach.absences(world).items())


def of_state_database(world: World) -> Iterator[Finding]:
    yield from _writable(world.install.state_database, None)
    yield from _shape(world.install.state_database, provenance.TABLE, None, "edits of memory files wait")


def of_agent(agent: Agent, world: World) -> Iterator[Finding]:
    for path in (agent.sessions_dir, agent.database):
        yield from _writable(path, agent.id)
    yield from _shape(agent.database, archives.TABLE, agent.id, "archives wait")
    refreshes = agent.entry is not None and world.settings.policy_for(agent.id).archives.refresh_index != FOREVER
    if refreshes and os.path.exists(agent.index_database):
        try:
            find_command(world.install, world.settings.openclaw)
        except Problem as error:
            if world.settings.openclaw.command or archives.indexed_archives(agent.index_database):
                reason = f"{error.reason}, so expired archives stay in the memory index"
                yield found("cli-missing", "openclaw.command", reason)


def of_workspace(workspace: Workspace, world: World) -> Iterator[Finding]:
    for path in (workspace.root, workspace.memory_root):
        yield from _writable(path, workspace.owner)
    if reach.is_missing(workspace, world):
        reason = "is named in OpenClaw's config but is not there, so no note of it is aged or checked"
        severity: Severity | None = None if reach.was_used(workspace, world) else "info"
        yield found("missing-workspace", workspace.path, reason, workspace.owner, severity)


def _writable(path: str, agent: str | None) -> Iterator[Finding]:
    if os.path.exists(path) and not os.access(path, os.W_OK):
        yield found("read-only", path, "cannot be changed, so enforce cannot act on it", agent)


def _shape(path: str, table: str, agent: str | None, effect: str) -> Iterator[Finding]:
    try:
        if has_table(path, table):
            writes.check_shape(path, table)
    except writes.UnknownShape as error:
        yield found("unknown-shape", path, f"{error.reason}: {effect}", agent)

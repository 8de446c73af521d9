"""Is memory at risk of not being written, or not being loaded?"""

import os
from collections.abc import Iterator

from retentiond.audit.rules import found
from retentiond.base.findings import Finding
from retentiond.base.folders import read_file
from retentiond.base.periods import DAY
from retentiond.layers.world import World
from retentiond.openclaw import memory_settings, provenance
from retentiond.openclaw.install import Agent
from retentiond.openclaw.release import Release
from retentiond.openclaw.workspace import Workspace

# The rule, the share of the context window, and the number of compactions.
_PRESSURE = (("context-critical", 0.85, 6), ("context-high", 0.70, 4))
_IDLE_AFTER = 7 * DAY
_MAX_BYTES = 16 << 20


def of_install(world: World, release: Release) -> Iterator[Finding]:
    install = world.install
    for key in memory_settings.rejected_keys(install, release):
        yield found("rejected-key", key, "is not a key of this OpenClaw release, and makes its whole config invalid")
    off = [agent.id for agent in install.agents if install.agent_setting(agent.id, memory_settings.FLUSH) is False]
    if off:
        reason = "is false, so nothing is saved to memory before a session is compacted"
        yield found("flush-off", memory_settings.FLUSH, reason, ",".join(off))
    paths = [workspace.path for workspace in install.workspaces if install.default_agent in workspace.agents]
    if len(paths) > 1:
        reason = f"and {paths[1]} both serve this agent: the Gateway can write to one and the memory CLI to the other"
        yield found("split-workspace", paths[0], reason, install.default_agent)


def of_agent(agent: Agent, world: World) -> Iterator[Finding]:
    idle = 0
    for session in world.store(agent).sessions.values():
        fill, count = session.context_fill or 0.0, session.compactions
        rule = next((name for name, most, often in _PRESSURE if fill >= most or count >= often), None)
        if rule is None or session.archived:
            continue
        if world.now - (session.active or world.now) > _IDLE_AFTER:
            idle += 1
        else:
            used = "" if session.context_fill is None else f"is at {int(fill * 100)}% of its context window, and "
            yield found(rule, session.key, f"{used}has been compacted {count} times", agent.id)
    if idle:
        reason = f"{idle:,} sessions that have been idle for a week are short of context or often compacted"
        yield found("context-high", agent.sessions_dir, reason, agent.id, "info")


def of_workspace(workspace: Workspace, world: World, release: Release) -> Iterator[Finding]:
    for relative in memory_settings.loaded_files(workspace.root):
        item, path = workspace.item(relative), os.path.realpath(f"{workspace.root}/{relative}")
        key = provenance.entry_key(workspace.root, path)
        record = provenance.read_provenance(world.install.state_database, key)
        if key is None or record is None:
            continue
        if not record.trusted:
            reason = "is marked untrusted, so new sessions start without it"
            yield found("untrusted", item, reason, workspace.owner, key=key)
        elif record.file_hash != provenance.content_hash(read_file(*os.path.split(path), _MAX_BYTES)[0]):
            changed = "has changed since the agent last wrote it"
            if release.keeps_files:
                yield found("untrusted", item, f"{changed}, so new sessions start without it", workspace.owner, key=key)
            else:
                reason = f"{changed}, so the agent's next write marks it untrusted and it stops being loaded"
                yield found("trust-at-risk", item, reason, workspace.owner, key=key)

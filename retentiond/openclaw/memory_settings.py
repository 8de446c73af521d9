"""The Gateway's settings that decide whether memory is written, kept and loaded."""

import os
from collections.abc import Iterator

from retentiond.base.periods import DAY
from retentiond.openclaw.config_file import dig, text_at
from retentiond.openclaw.install import Install
from retentiond.openclaw.release import Release

FLUSH = "compaction.memoryFlush.enabled"
_GONE_IN_2026_8 = (
    "compaction.reserveTokensFloor",
    "compaction.reserveTokens",
    "compaction.memoryFlush.systemPrompt",
    "compaction.memoryFlush.prompt",
    "contextPruning.keepLastAssistants",
    "contextPruning.softTrimRatio",
)


def rejected_keys(install: Install, release: Release) -> Iterator[str]:
    """The keys in the config that this release is known to refuse. One is enough to make the whole file invalid."""
    refused = [] if release.archives_sessions else ["session.maintenance.coldStorage"]
    if not release.keeps_files:
        refused += ["session.maintenance.rotateBytes", *(f"agents.defaults.{key}" for key in _GONE_IN_2026_8)]
        for agent in install.agents:
            yield from (
                f"agents.entries.{agent.id}.{key}" for key in _GONE_IN_2026_8 if dig(agent.entry, key) is not None
            )
    yield from (key for key in refused if install.config.get(key) is not None)


def dreaming_window(install: Install, release: Release) -> float:
    """How far back dreaming reads daily notes for what to promote. Zero if it is off."""
    plugin = install.config.text("plugins.slots.memory") or "memory-core"
    entry = dig(install.config.get("plugins.entries"), plugin)
    dreaming = dig(entry, "config.dreaming")
    enabled = dig(dreaming, "enabled")
    if (
        plugin == "none"
        or dig(entry, "enabled") is False
        or not (not release.keeps_files if enabled is None else enabled)
    ):
        return 0.0
    named = (dig(dreaming, f"phases.{phase}.lookbackDays") for phase in ("light", "rem"))
    return max(14, *(days if type(days) is int else 0 for days in named)) * DAY


def promotion_window(install: Install) -> float:
    """How old a recalled passage may be and still be promoted, if its note is there to be read again."""
    plugin = install.config.text("plugins.slots.memory") or "memory-core"
    days = dig(install.config.get("plugins.entries"), f"{plugin}.config.dreaming.phases.deep.maxAgeDays")
    return (days if type(days) is int and days > 0 else 30) * DAY


def names_workspace(install: Install, agent_id: str) -> bool:
    agent = install.agent(agent_id)
    shared = agent_id == install.default_agent and install.config.text("agents.defaults.workspace")
    return bool(shared or (agent and text_at(agent.entry, "workspace")))


def loaded_files(root: str) -> list[str]:
    """The files of a workspace that are loaded only while they are trusted."""
    users = os.listdir(f"{root}/users") if os.path.isdir(f"{root}/users") else []
    names = ("MEMORY.md", "memory.md", "USER.md", *(f"users/{user}/USER.md" for user in sorted(users)))
    return [name for name in names if os.path.isfile(f"{root}/{name}")]

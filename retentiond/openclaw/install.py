"""Finds an OpenClaw install: its state directory, agents, session stores and workspaces."""

import os
import re
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from retentiond.base.errors import Problem, UsageError, describe
from retentiond.base.folders import is_within, require_sound_links
from retentiond.base.moments import host_zone
from retentiond.config.holds import Holds
from retentiond.config.settings import OpenClaw, Settings
from retentiond.openclaw.config_file import GatewayConfig, dig, read_config, text_at
from retentiond.openclaw.workspace import Workspace

_STATE_NAMES = (".openclaw", ".clawdbot")


@dataclass(frozen=True)
class Agent:
    id: str
    database: str  # Its sessions, from 2026.8 on.
    index_database: str  # Its memory index. The same file unless `session.store` is set.
    session_file: str  # Its sessions, up to 2026.7.
    sessions_dir: str  # Transcripts and archives.
    entry: dict[str, Any] | None  # None for a folder that the Gateway's config no longer lists.

    @cached_property
    def sessions_root(self) -> str:
        """`sessions_dir`, with links resolved."""
        return os.path.realpath(self.sessions_dir)


@dataclass(frozen=True)
class Install:
    state_dir: str
    home: str
    profile: str
    config: GatewayConfig
    agents: tuple[Agent, ...]
    default_agent: str
    workspaces: tuple[Workspace, ...]
    zone: tzinfo

    @property
    def state_database(self) -> str:
        return f"{self.state_dir}/state/openclaw.sqlite"

    @property
    def main_key(self) -> str:
        return self.config.text("session.mainKey").lower() or "main"

    def agent(self, agent_id: str) -> Agent | None:
        return next((agent for agent in self.agents if agent.id == agent_id), None)

    def holds(self, settings: Settings, now: float) -> Holds:
        return Holds(settings.holds, now, self.zone, [agent.id for agent in self.agents])

    def agent_setting(self, agent_id: str, dotted: str) -> Any:
        """An agent's own value, else the one under `agents.defaults`."""
        agent = self.agent(agent_id)
        own = dig(agent.entry, dotted) if agent else None
        return self.config.get(f"agents.defaults.{dotted}") if own is None else own

    def user_path(self, path: str) -> str:
        return _user_path(path, self.home, self.state_dir)

    def require_outside(self, data_dir: str) -> None:
        """The vault must be where no agent reads it and no index quotes it."""
        for space in self.workspaces:
            if is_within(data_dir, space.root) or is_within(data_dir, space.memory_root):
                raise UsageError(
                    f"data_dir: {data_dir} is inside the workspace {space.path}", "name a folder outside it"
                )

    def workspace_of(self, path: str) -> tuple[Workspace, str] | None:
        """The innermost workspace that holds a path, and the path inside it."""
        found = [(space, relative) for space in self.workspaces if (relative := space.relative(path))]
        return min(found, key=lambda pair: len(pair[1]), default=None)


def discover(settings: OpenClaw) -> Install:
    home = os.path.expanduser(os.environ.get("OPENCLAW_HOME", "").strip() or "~")
    profile = settings.profile or os.environ.get("OPENCLAW_PROFILE", "").strip()
    profile = "" if profile.lower() == "default" else profile
    state_dir = _state_dir(settings, home, profile)
    names = _listing(state_dir)
    if not {"openclaw.json", "clawdbot.json", "agents", "state", "workspace"} & set(names):
        raise Problem(f"{state_dir} holds no OpenClaw state", "mount it, or set openclaw.state_dir")
    config = read_config(_config_path(state_dir, home, names), state_dir)
    entries = _entries(config)
    default = _default_agent(config, entries)
    folders = _listing(f"{state_dir}/agents") if "agents" in names else []
    leftovers = [name for name in folders if name == _agent_id(name) and os.path.isdir(f"{state_dir}/agents/{name}")]
    agents = tuple(_agent(name, entries.get(name), config, state_dir, home) for name in sorted({*entries, *leftovers}))
    owners: dict[str, list[str]] = {}
    spellings: dict[str, list[str]] = {}
    for agent_id, entry in entries.items():
        for path in _workspace_paths(agent_id, entry, agent_id == default, config, state_dir, home):
            root = os.path.realpath(path)
            spellings.setdefault(root, []).append(path)
            if agent_id not in owners.setdefault(root, []):
                owners[root].append(agent_id)
    workspaces = tuple(
        Workspace(path, root, os.path.realpath(f"{root}/memory"), tuple(owners[root]), tuple(aliases))
        for root, (path, *aliases) in spellings.items()
    )
    zone = _zone(config.text("agents.defaults.userTimezone"))
    return Install(state_dir, home, profile, config, agents, default, workspaces, zone)


def _state_dir(settings: OpenClaw, home: str, profile: str) -> str:
    if settings.state_dir:
        return os.path.normpath(settings.state_dir)
    if not settings.profile and (named := os.environ.get("OPENCLAW_STATE_DIR", "").strip()):
        return os.path.abspath(re.sub(r"^~(?=/|$)", lambda _: home, named))
    if profile:
        return f"{home}/.openclaw-{profile}"
    current, legacy = f"{home}/.openclaw", f"{home}/.clawdbot"
    return legacy if os.path.isdir(legacy) and not os.path.exists(current) else current


def _listing(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        require_sound_links(folder)
        raise Problem(f"there is no OpenClaw state at {folder}", "set openclaw.state_dir") from None
    except OSError as error:
        raise Problem(f"cannot read {folder}: {describe(error)}", "run retentiond as the Gateway's user") from None


def _config_path(state_dir: str, home: str, names: list[str]) -> str:
    if named := os.environ.get("OPENCLAW_CONFIG_PATH", "").strip():
        path = _user_path(named, home, state_dir)
        if not os.path.exists(path):
            raise Problem(f"$OPENCLAW_CONFIG_PATH names {path}, which is missing")
        return path
    legacy = "clawdbot.json" in names and "openclaw.json" not in names
    return f"{state_dir}/{'clawdbot' if legacy else 'openclaw'}.json"


def _user_path(path: str, home: str, state_dir: str) -> str:
    """Expand `~` to the Gateway's home, which is not ours when its state is mounted or copied somewhere else."""
    path = path.replace("\0", "")
    if path != "~" and not path.startswith("~/"):
        # OpenClaw resolves a relative path against its working directory, which its service sets to the home.
        return os.path.normpath(os.path.join(home, path))
    parent, name = os.path.split(state_dir)
    first, _, rest = path[2:].partition("/")
    # A profile beside the usual state may well share that state's workspace. A copy under another name does not.
    is_usual = name.startswith(_STATE_NAMES)
    if first.startswith(_STATE_NAMES) and (first == name or (not is_usual and os.path.exists(f"{state_dir}/{rest}"))):
        return os.path.normpath(f"{state_dir}/{rest}")
    if is_usual and os.path.exists(beside := f"{parent}/{path[2:]}"):
        return os.path.normpath(beside)
    return os.path.normpath(f"{home}/{path[2:]}")


def _agent_id(name: object) -> str:
    spelled = str(name).strip().lower()
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", spelled):
        return spelled
    return re.sub(r"[^a-z0-9_-]+", "-", spelled).strip("-")[:64] or "main"


def _entries(config: GatewayConfig) -> dict[str, dict[str, Any]]:
    mapped, listed = config.get("agents.entries"), config.get("agents.list")
    if isinstance(mapped, dict) and mapped:
        pairs = list(mapped.items())
    else:
        pairs = [(dig(entry, "id") or "main", entry) for entry in (listed if isinstance(listed, list) else [])]
    return {_agent_id(name): entry if isinstance(entry, dict) else {} for name, entry in pairs} or {"main": {}}


def _default_agent(config: GatewayConfig, entries: dict[str, dict[str, Any]]) -> str:
    marked = [name for name, entry in entries.items() if entry.get("default") is True]
    system = config.text("agents.defaults.systemAgent.agentId").lower()
    # In a plain list, the first agent keeps the default workspace.
    first = [] if config.get("agents.entries") or config.get("agents.ownership") else [*entries][:1]
    return next(name for name in (*marked, *first, system, *entries) if name in entries)


def _agent(agent_id: str, entry: dict[str, Any] | None, config: GatewayConfig, state_dir: str, home: str) -> Agent:
    standard = f"{state_dir}/agents/{agent_id}"
    custom = config.text("session.store").replace("{agentId}", agent_id)
    store = _user_path(custom, home, state_dir) if custom else f"{standard}/sessions/sessions.json"
    folder, name = os.path.split(store)
    if name.endswith(".sqlite"):
        database = store
        folder = f"{os.path.dirname(folder)}/sessions" if os.path.basename(folder) == "agent" else folder
        store = f"{folder}/sessions.json"
    elif re.search(r"/agents/[^/]+/sessions/sessions\.json$", store):
        database = f"{os.path.dirname(folder)}/agent/openclaw-agent.sqlite"
    else:
        base = f"{folder}/{'openclaw-agent' if name == 'sessions.json' else os.path.splitext(name)[0]}"
        database = own if os.path.exists(own := f"{base}.{agent_id}.sqlite") else f"{base}.sqlite"
    return Agent(agent_id, database, f"{standard}/agent/openclaw-agent.sqlite", store, folder, entry)


def _workspace_paths(
    agent_id: str, entry: dict[str, Any], is_default: bool, config: GatewayConfig, state_dir: str, home: str
) -> list[str]:
    if own := text_at(entry, "workspace"):
        return [_user_path(own, home, state_dir)]
    if shared := config.text("agents.defaults.workspace"):
        general = _user_path(shared, home, state_dir)
        personal = f"{general}/{agent_id}"
    else:
        general = _user_path(
            config.variables.get("OPENCLAW_WORKSPACE_DIR") or f"{state_dir}/workspace", home, state_dir
        )
        # Up to 2026.7, a profile's workspace lies in the usual state directory.
        older = state_dir.replace(f"{home}/.openclaw-", f"{home}/.openclaw/workspace-", 1)
        if older != state_dir and not os.path.isdir(general) and os.path.isdir(older):
            general = older
        personal = f"{state_dir}/workspace-{agent_id}"
    if not is_default:
        return [personal]
    # The Gateway and its command line can disagree on which of the two the default agent has.
    split = len(_entries(config)) > 1 and os.path.isdir(personal)
    return [path for path in (general, personal) if os.path.isdir(path)] if split else [general]


def _zone(name: str) -> tzinfo:
    if not name:
        return host_zone()
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        # JavaScript takes a zone's name in any letter case, and OpenClaw falls back to the host's for a wrong one.
        proper = next((known for known in available_timezones() if known.lower() == name.lower()), None)
        return ZoneInfo(proper) if proper else host_zone()

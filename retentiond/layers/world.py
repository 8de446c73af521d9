"""What a survey may look at."""

import os
from dataclasses import dataclass, field
from operator import attrgetter

from retentiond.base.folders import is_within, open_folder, require_sound_links
from retentiond.base.periods import HOUR
from retentiond.base.stamps import StampCache
from retentiond.config.holds import Holds
from retentiond.config.policy import Policy
from retentiond.config.settings import Settings
from retentiond.openclaw.database import COMMIT_TAKES, files_of
from retentiond.openclaw.dependents import Dependents, read_dependents
from retentiond.openclaw.install import Agent, Install, discover
from retentiond.openclaw.jobs import bound_keys, job_file
from retentiond.openclaw.names import without_newer_archives
from retentiond.openclaw.sessions import Store, StoreReader
from retentiond.openclaw.workspace import Workspace
from retentiond.records.store import Records


@dataclass
class Recall:
    """What one pass leaves for the next, to save work. A pass without it decides the same."""

    stores: StoreReader = field(default_factory=StoreReader)
    cache: StampCache = field(default_factory=StampCache)


@dataclass(frozen=True)
class World:
    settings: Settings
    install: Install
    records: Records
    recall: Recall
    now: float
    vault_clock: float
    holds: Holds
    # A pass needs only what may be due, and skips the rest by name. A report needs everything.
    everything: bool

    @classmethod
    def at(
        cls, now: float, settings: Settings, records: Records, vault_clock: float, recall: Recall, *, everything: bool
    ) -> "World":
        install = discover(settings.openclaw)
        for folder in (records.folder, os.path.realpath(records.vault.folder)):
            install.require_outside(folder)
        holds = install.holds(settings, now)
        return cls(settings, install, records, recall, now, vault_clock, holds, everything)

    def policies(self, workspace: Workspace) -> list[Policy]:
        return [self.settings.policy_for(agent) for agent in workspace.agents]

    def sharers(self, agent: Agent) -> list[Agent]:
        """The agents whose files lie in the same folder, as a custom `session.store` can have it."""
        return [other for other in self.install.agents if other.sessions_dir == agent.sessions_dir]

    def store(self, agent: Agent) -> Store:
        return self.recall.stores.read(agent)

    def bound_keys(self, store: Store) -> dict[str, bool]:
        required = store.era == "sqlite"
        paths = (*files_of(self.install.state_database), job_file(self.install))
        inputs = (paths, tuple(agent.id for agent in self.install.agents))
        return self.recall.cache.get(
            ("jobs", required),
            paths,
            lambda: bound_keys(self.install, required=required),
            inputs=inputs,
            margin=COMMIT_TAKES,
        )

    def dependents(self) -> Dependents:
        path = self.install.state_database
        return self.recall.cache.get(
            "dependents", files_of(path), lambda: read_dependents(path), inputs=path, margin=COMMIT_TAKES
        )

    def archive_horizon(self, agent: Agent) -> float | None:
        """Archives from after this moment cannot be due. None if all of them must be looked at."""
        policies = [self.settings.policy_for(other.id) for other in self.sharers(agent)]
        if self.everything or any(policy.sessions.max_disk for policy in policies):
            return None
        # Rounded up, so that one listing serves for an hour.
        return (max(self.now - max(policy.archives.keep for policy in policies), 0) // HOUR + 1) * HOUR

    def listing(self, agent: Agent) -> list[str]:
        """The names in a sessions folder, less the archives beyond the horizon."""
        horizon = self.archive_horizon(agent)

        def read() -> list[str]:
            try:
                # Streamed, so that 100,000 names are never in memory at once. A descriptor spares a path for each.
                with open_folder(agent.sessions_root) as folder, os.scandir(folder) as entries:
                    names = map(attrgetter("name"), entries)
                    return list(names) if horizon is None else without_newer_archives(names, horizon)
            except FileNotFoundError:
                require_sound_links(agent.sessions_dir)  # Or rows would go, and their files come back without them.
                return []

        return self.recall.cache.get(("listing", agent.sessions_dir), [agent.sessions_dir], read, inputs=horizon)

    def foreign_folders(self, workspace: Workspace) -> set[str]:
        """Folders that may lie inside a workspace without being part of it."""
        install = self.install
        inner = {install.state_dir, self.records.folder, *(agent.sessions_dir for agent in install.agents)}
        inner |= {f"{install.state_dir}/{name}" for name in ("agents", "state", "credentials")}
        others = {
            root for other in install.workspaces if other != workspace for root in (other.root, other.memory_root)
        }
        roots = (workspace.root, workspace.memory_root)
        real = {os.path.realpath(path) for path in inner} | others
        return {path for path in real if path not in roots and any(is_within(path, root) for root in roots)}

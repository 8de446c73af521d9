"""Which files a search covers, and what each of them is."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress

from retentiond.base.errors import Problem, describe
from retentiond.base.folders import FileRef, find_file, is_within, walk
from retentiond.erasure.places import Place, Result
from retentiond.layers import reach
from retentiond.layers.world import World
from retentiond.openclaw import lineage, outlets, read_cache, tables, transcripts
from retentiond.openclaw.disk import originals_dir
from retentiond.openclaw.workspace import kind_of

_REPORTS = ("status.json", "findings.json", "redo-")


class Territory:
    def __init__(self, world: World) -> None:
        install, records = world.install, world.records
        self._install, self._records = install, records
        self.databases = tables.databases(install)
        self._state = os.path.realpath(install.state_dir)
        self._session_folders = {
            os.path.realpath(folder): agent
            for agent in reversed(install.agents)
            for folder in (agent.sessions_dir, originals_dir(agent))
        }
        self._caches, self._logs = read_cache.cache_dirs(install.state_dir), outlets.log_files(install)
        # A root of its own, because it may be a link or a mount.
        self._vault = os.path.realpath(records.vault.folder)
        self._vaulted = {item.token: item for item in records.catalog.items()}
        watched = (item for workspace in install.workspaces for item in records.baselines.below(workspace.path))
        self._baselines = {records.baselines.text_path(item): item for item in watched}
        folders = {self._state, records.folder, self._vault, *self._session_folders}
        folders |= set(read_cache.temp_dirs(install.state_dir))
        folders |= {root for workspace in install.workspaces for root in (workspace.root, workspace.memory_root)}
        self.roots = sorted(folder for folder in folders if os.path.lexists(folder))
        self._absent = dict(_out_of_reach(world))
        self.git_dirs: list[str] = []

    def files(self, result: Result) -> Iterator[FileRef]:
        """Each file once. What cannot be listed goes into the result."""
        obstacles: list[tuple[str, OSError]] = []
        # A linked worktree keeps its history elsewhere, and a file in this place tells git where.
        pointers = (f"{workspace.root}/.git" for workspace in self._install.workspaces)
        self.git_dirs = [path for path in pointers if os.path.isfile(path) and not os.path.islink(path)]
        roots = set(self.roots)

        for root in self.roots:

            def enter(relative: str, root: str = root) -> bool:
                parent, _, name = f"{root}/{relative}".rpartition("/")
                if name == "objects" and (parent.endswith(".git") or "/.git/modules/" in parent):
                    self.git_dirs.append(parent)
                    return False
                return f"{parent}/{name}" not in roots

            yield from walk(root, enter, lambda _: True, obstacles)
        beside = (f"{path}{ending}" for path in self.databases for ending in ("", "-wal", "-journal"))
        for path in {*beside, *self._logs, *map(os.path.realpath, self._install.config.files)}:
            try:
                if not self._covers(path) and (file := find_file(*os.path.split(path))):
                    yield file
            except OSError as error:
                obstacles.append((path, error))
        result.unread += self._absent.items()
        for path, cause in obstacles:
            if path not in self._absent:
                self._note_obstacle(path, cause, result)

    def place_of(self, file: FileRef) -> Place:
        path = file.path
        place = Place("file", path, file=file)
        if file.root == self._vault:
            token = file.name.removesuffix(".zst")
            if stored := self._vaulted.get(token) or self._records.vault.identify(token[:32]):
                place.kind, place.item, place.agent, place.stored = "vault", stored.item, stored.agent, stored
        elif file.root == self._records.folder:
            self._describe_ours(place, file)
        elif (agent := self._session_folders.get(file.root)) and (
            known := transcripts.session_file(agent, file.relative)
        ):
            place.kind, place.owner, place.agent = known.kind, known.session_id, agent.id
            if file.root == agent.sessions_root:
                place.item = f"{agent.sessions_dir}/{file.relative}"
        elif os.path.dirname(path) in self._caches:
            place.kind = "cache"
        elif path in self._logs:
            place.kind = "log"
        elif "/.git/" in path:
            place.kind = "git"
        elif file.root not in self._session_folders and (inside := self._install.workspace_of(path)):
            place.workspace, place.relative = inside
            place.item, place.agent = inside[0].item(inside[1]), inside[0].owner
            place.kind = "memory" if lineage.is_memory(place.relative) else "workspace"
        elif outlets.is_log(file.relative):
            place.kind = "log"
        elif outlets.is_config(file.relative) or path in self._install.config.files:
            place.kind = "config"
        return place

    def _describe_ours(self, place: Place, file: FileRef) -> None:
        if file.relative.startswith("baselines/"):
            place.kind, place.owner = "baseline", self._baselines.get(file.path)
        elif file.relative.startswith(_REPORTS):
            place.kind = "report"

    def _covers(self, path: str) -> bool:
        return any(is_within(path, root) for root in self.roots)

    def _note_obstacle(self, path: str, error: OSError, result: Result) -> None:
        if error.errno != errno.EINVAL:
            result.unread.append((path, describe(error)))
        elif os.path.islink(path):  # A pipe or a socket stores nothing.
            real = os.path.realpath(path)
            if self._covers(real) or real in (*self._logs, *self.databases):
                return
            inside = self._install.workspace_of(path)
            history = inside and (kind_of(inside[1]) != "other" or f"{inside[1]}/".startswith(("memory/", ".git/")))
            if history or any(is_within(path, folder) for folder in (*self._session_folders, self._records.folder)):
                result.unread.append((path, "a link that leads out of the searched folders, which is never followed"))
            else:
                result.links.append(path)


def _out_of_reach(world: World) -> Iterator[tuple[str, str]]:
    """What would bring its copies back with its disk, each with the cause."""
    yield from ((path, str(error).replace(path, "it", 1)) for path, error in reach.absences(world).items())
    for workspace in world.install.workspaces:
        # A store that cannot be read makes the answer incomplete by itself.
        with suppress(Problem):
            if reach.is_missing(workspace, world) and reach.was_used(workspace, world):
                yield workspace.path, "a workspace that is not there; mount its disk, or make an empty folder"

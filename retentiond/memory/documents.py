"""Which files the checks see, and in what form."""

from functools import cache
from pathlib import Path

from retentiond.base.folders import FileRef, read_file
from retentiond.base.globs import may_contain, path_matches
from retentiond.checks import BootstrapLimits, Context, Document, extra_globs, warm_up
from retentiond.config.checks import Checks
from retentiond.config.policy import shared_checks
from retentiond.enforce.memory_edits import Content
from retentiond.layers.world import World
from retentiond.memory.limits import MAX_FILE_BYTES, bootstrap_limits
from retentiond.openclaw.workspace import Workspace, kind_of, may_hold_memory


class Scope:
    """One workspace, as the checks see it at one moment."""

    def __init__(self, workspace: Workspace, world: World) -> None:
        self.workspace, self.world = workspace, world
        self.policy: Checks = shared_checks(world.policies(workspace))
        self._globs = extra_globs(self.policy)
        vaulted = cache(lambda: world.records.catalog.names("notes"))

        def exists(relative: str) -> bool:
            # A note that we aged can be had back, so it is not gone.
            return workspace.has(relative) or workspace.item(relative) in vaulted()

        self.context = Context(world.now, world.install.zone, world.records.key.fingerprint, exists)

    def load_scanner(self) -> None:
        """Its compiled rules are kept in the data directory, once there is one."""
        folder = Path(self.world.records.folder)
        warm_up(self.policy, folder / "scanner" if folder.is_dir() else None)

    def watches(self, relative: str) -> bool:
        return kind_of(relative) != "other" or any(path_matches(glob, relative) for glob in self._globs)

    def files(self, unreadable: list[tuple[str, OSError]]) -> dict[str, FileRef]:
        def enter(folder: str) -> bool:
            return may_hold_memory(folder) or any(may_contain(glob, folder) for glob in self._globs)

        return dict(self.workspace.files(enter, self.watches, unreadable, self.world.foreign_folders(self.workspace)))

    def read(self, relative: str) -> Content:
        data, file = read_file(*self.workspace.locate(relative), MAX_FILE_BYTES)
        return Content(self.workspace.item(relative), self.workspace, relative, file, data)

    def absent(self, relative: str) -> Content:
        file = FileRef(*self.workspace.locate(relative), 0, 0, int(self.world.now * 1e9), 0)
        return Content(self.workspace.item(relative), self.workspace, relative, file, b"")

    def limits(self) -> BootstrapLimits:
        return bootstrap_limits(self.world.install, self.workspace)


def document(content: Content) -> Document:
    return Document(content.item, content.relative, kind_of(content.relative), content.data, content.file.mtime)

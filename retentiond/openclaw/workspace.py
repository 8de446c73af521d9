"""What the files of a workspace are to OpenClaw."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Literal

from retentiond.base.folders import FileRef, is_within, walk

# curated: MEMORY.md, USER.md, users/*/USER.md. diary: DREAMS.md. note: memory/**/*.md.
# bootstrap: AGENTS.md, SOUL.md, TOOLS.md and their kind.
Kind = Literal["curated", "diary", "note", "bootstrap", "other"]

# The files that OpenClaw loads into a session, and BOOT.md, which it runs at start.
_BOOTSTRAP = {"agents.md", "soul.md", "tools.md", "identity.md", "heartbeat.md", "bootstrap.md", "boot.md"}
# OpenClaw removes it once the agent is set up, and would start over if it came back.
SETUP_FILE = "BOOTSTRAP.md"
_CURATED = re.compile(r"memory\.md|(?:users/[^/]+/)?user\.md")
_DATED_NOTE = re.compile(
    r"memory/(?:dreaming/[^/]+/(\d{4}-\d\d-\d\d)|(\d{4}-\d\d-\d\d)(?:-[^/]+)?)\.md",
    re.ASCII,
)


@dataclass(frozen=True)
class Workspace:
    path: str  # As the Gateway's config spells it. Items are named below this.
    root: str  # With links resolved.
    memory_root: str  # `memory` is a root of its own, because operators often make it a link.
    agents: tuple[str, ...]
    aliases: tuple[str, ...] = ()  # As the config spells it for the other agents.

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.path, *self.aliases, self.root

    @property
    def owner(self) -> str:
        return ",".join(self.agents)

    def item(self, relative: str) -> str:
        return f"{self.path}/{relative}"

    def relative(self, path: str) -> str | None:
        """The path inside the workspace, given any of its spellings."""
        for folder, prefix in ((self.path, ""), (self.memory_root, "memory/"), (self.root, "")):
            if is_within(path, folder) and path != folder:
                return prefix + path[len(folder.rstrip("/")) + 1 :]
        return None

    def locate(self, relative: str) -> tuple[str, str]:
        """The resolved root that holds a workspace path, and the path below that root."""
        if relative.startswith("memory/"):
            return self.memory_root, relative.removeprefix("memory/")
        return self.root, relative

    def has(self, relative: str) -> bool:
        return os.path.lexists("/".join(self.locate(relative)))

    def names(self, relative: str) -> tuple[str, ...]:
        """Every spelling that a hold might use."""
        paths = (*(f"{folder}/{relative}" for folder in self.spellings), "/".join(self.locate(relative)))
        return relative, *dict.fromkeys(paths), relative.rpartition("/")[2]

    def files(
        self,
        enter: Callable[[str], bool],
        want: Callable[[str], bool],
        unreadable: list[tuple[str, OSError]],
        foreign: Collection[str] = (),
    ) -> Iterator[tuple[str, FileRef]]:
        """Walk by workspace path, keeping out of the `foreign` folders."""

        def enter_top(path: str) -> bool:
            return path != "memory" and enter(path) and f"{self.root}/{path}" not in foreign

        def enter_memory(path: str) -> bool:
            return enter(f"memory/{path}") and f"{self.memory_root}/{path}" not in foreign

        for file in walk(self.root, enter_top, want, unreadable):
            yield file.relative, file
        if enter("memory"):
            for file in walk(self.memory_root, enter_memory, lambda path: want(f"memory/{path}"), unreadable):
                yield f"memory/{file.relative}", file


def kind_of(relative: str) -> Kind:
    lowered = relative.lower()
    if lowered.startswith("memory/"):
        return "note" if lowered.endswith(".md") else "other"
    if _CURATED.fullmatch(lowered):
        return "curated"
    if lowered == "dreams.md":
        return "diary"
    return "bootstrap" if lowered in _BOOTSTRAP else "other"


def may_hold_memory(folder: str) -> bool:
    parts = folder.split("/")
    return parts[-1] != ".git" and (parts[0] == "memory" or (parts[0] == "users" and len(parts) <= 2))


def may_hold_notes(folder: str) -> bool:
    return folder in ("memory", "memory/dreaming") or folder.rpartition("/")[0] == "memory/dreaming"


def note_day(relative: str) -> date | None:
    """The day that a daily note or dreaming report is named for. Other files with a date in the name have none."""
    found = _DATED_NOTE.fullmatch(relative)
    try:
        return date.fromisoformat(found[1] or found[2]) if found else None
    except ValueError:
        return None


def is_own_state(relative: str) -> bool:
    """Files that OpenClaw keeps in a workspace for itself, such as the dreaming corpus."""
    return relative.startswith(("memory/.dreams/", ".openclaw/")) or relative == "openclaw-workspace-state.json"

"""What a search finds, and the next step for each kind of place."""

from dataclasses import dataclass, field
from typing import Any

from retentiond.base.folders import FileRef
from retentiond.erasure.target import Target
from retentiond.openclaw.workspace import Workspace
from retentiond.records.vault import VaultItem

AGAIN = "run erase again"
_BY_HAND = "erase never touches it: edit or remove it yourself"
NEXT_STEPS = {
    "transcript": "with the Gateway up and the session idle, run erase again; the main session takes --include-main",
    "session-entry": "change the session's title in OpenClaw, or erase it with --session",
    "run": "a running Gateway would write this subagent run back: stop the Gateway, and run erase again",
    "job": "erase never touches jobs and standing intents: edit or remove it in OpenClaw, then run erase again",
    "row": "erase does not write to this table: remove the row through OpenClaw, then run erase again",
    "config": "erase never touches config or credentials: change it through OpenClaw, and replace any secret",
    "workspace": _BY_HAND,
    "file": _BY_HAND,
    "database": "it is not one of OpenClaw's live databases: remove the file, or delete the rows and VACUUM it",
    "name": "rename or remove the file, then run erase again",
    "log": "remove or rotate the log, and any copy that was shipped elsewhere",
    "git": "rewrite the history (git filter-repo), expire the reflog, run git gc --prune=now, and replace every clone",
    "pages": "remove the rows that still hold it, then run erase again",
    "memory": "run erase again, or edit the file by hand",
    "ledger": "only names can be blanked in the ledger; rename what still has this name, then run erase again",
}


@dataclass(slots=True)
class Place:
    kind: str
    item: str
    count: int = 0
    agent: str = ""
    table: str | None = None
    # A session's id or key, an archive's name, or an indexed path.
    owner: str | None = None
    file: FileRef | None = None
    workspace: Workspace | None = None
    relative: str = ""
    stored: VaultItem | None = None
    # False where a session is only named, as in a log or in another session.
    copy: bool = True

    @property
    def next_step(self) -> str:
        return NEXT_STEPS.get(self.kind, AGAIN)

    def fields(self, target: Target) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "item": target.shown(self.item),
            "table": self.table and target.shown(self.table),
            "owner": self.owner and target.shown(self.owner),
            "agent": target.shown(self.agent) or None,
            "count": self.count,
            "ledger_id": self.stored.entry_id or None if self.stored else None,
        }


@dataclass
class Result:
    places: list[Place] = field(default_factory=list)
    unread: list[tuple[str, str]] = field(default_factory=list)  # Each with its cause.
    links: list[str] = field(default_factory=list)  # Those that lead out of the searched folders.
    roots: list[str] = field(default_factory=list)
    files: int = 0
    size: int = 0

    @property
    def copies(self) -> list[Place]:
        return [place for place in self.places if place.copy]

    @property
    def mentions(self) -> list[Place]:
        return [place for place in self.places if not place.copy]

    @property
    def answer(self) -> str:
        return "incomplete" if self.unread else "found" if self.copies else "clean"

    def fields(self, target: Target) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "places": [place.fields(target) for place in self.copies],
            "mentions": [place.fields(target) for place in self.mentions],
            "unread": [{"item": target.shown(item), "reason": target.shown(cause)} for item, cause in self.unread],
            "links_not_followed": list(map(target.shown, self.links)),
            "searched": {"roots": list(map(target.shown, self.roots)), "files": self.files, "bytes": self.size},
        }

"""One action on one item, from intent to outcome."""

from dataclasses import dataclass
from typing import Any, Literal

from retentiond.base.errors import Deferred, cause_and_remedy
from retentiond.base.folders import FileRef
from retentiond.records.vault import VaultItem

# deferred: nothing was changed, so it leaves no entry. interrupted: a crash came before the change.
# unconfirmed: it may have happened, as when the Gateway drops the connection before it answers.
Outcome = Literal["pending", "done", "deferred", "failed", "interrupted", "unconfirmed"]


@dataclass(slots=True)
class Step:
    action: str
    layer: str
    agent: str
    item: str
    reason: str
    size: int = 0
    file: FileRef | None = None
    # What recovery needs beside the file. It does not outlive the intent.
    work: dict[str, Any] | None = None
    # Sealed into the entry for good, so it never holds a name.
    detail: dict[str, Any] | None = None
    copy: VaultItem | None = None
    outcome: Outcome = "pending"
    cause: str = ""
    remedy: str = ""
    entry_id: int = 0
    # Set as soon as the original may have been touched. Until then, its vault copy is only a draft.
    keeps_copy: bool = False
    # A failure that the ledger already has from the pass before.
    repeated: bool = False

    def stop(self, error: BaseException) -> None:
        self.outcome = "deferred" if isinstance(error, Deferred) else "failed"
        self.cause, self.remedy = cause_and_remedy(error)

    def to_json(self) -> list[Any]:
        named = [self.action, self.layer, self.agent, self.item, self.reason, self.size]
        return [*named, self.file, self.work, self.detail, self.copy and self.copy.header()]

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Step":
        action, layer, agent, item, reason, size, file, work, detail, copy = fields
        file, copy = file and FileRef(*file), copy and VaultItem.from_header(copy)
        return cls(action, layer, agent, item, reason, size, file, work, detail, copy)

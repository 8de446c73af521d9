"""What a layer decides about one item, and why."""

from dataclasses import dataclass, field
from typing import Any, Literal

from retentiond.base.findings import Finding
from retentiond.base.folders import FileRef
from retentiond.base.periods import FOREVER
from retentiond.config.holds import Subject
from retentiond.config.values import NO_UNDO
from retentiond.openclaw.archives import ArchiveRow
from retentiond.openclaw.sessions import Session
from retentiond.records.steps import Step
from retentiond.records.vault import VaultItem

# vault and remove: a file goes, with or without a copy. archive and delete: a session. purge: a vault copy.
# redact and prune: an edit that a check proposes.
Action = Literal["keep", "vault", "remove", "archive", "delete", "purge", "redact", "prune"]
FUTURE = "dated in the future"


@dataclass(slots=True)
class Verdict:
    layer: str
    agent: str
    item: str
    action: Action
    reason: str
    subject: Subject
    size: int = 0
    since: float | None = None  # When its age starts.
    due: float = FOREVER  # When it leaves.
    undo: float = NO_UNDO
    then: Action = "keep"  # What happens to a kept item when it is due.
    file: FileRef | None = None
    row: ArchiveRow | None = None
    session: Session | None = None
    stored: VaultItem | None = None
    rule: str = ""  # The glob of the [[files]] rule that decided.
    protected: bool = False  # Kept by something other than its age.

    @property
    def irreversible(self) -> bool:
        return self.action in ("remove", "delete", "purge")

    def keep(self, reason: str) -> "Verdict":
        """Overrule the rule: the item stays, with no date to leave."""
        self.action, self.then, self.reason, self.due = "keep", "keep", reason, FOREVER
        self.protected = True
        return self


@dataclass
class Judgement:
    verdicts: list[Verdict] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    failed: bool = False


def action_fields(one: Verdict | Step) -> dict[str, Any]:
    """How an action is named in the log, the plan and the backup command's input."""
    return {
        "layer": one.layer,
        "agent": one.agent,
        "item": one.item,
        "action": one.action,
        "reason": one.reason,
        "bytes": one.size,
    }

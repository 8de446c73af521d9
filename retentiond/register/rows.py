"""One line of the register."""

from dataclasses import dataclass
from typing import Any, Literal

from retentiond.base.periods import FOREVER, show_time
from retentiond.config.holds import Subject
from retentiond.engine.planning import describe_verdict
from retentiond.layers.verdict import Verdict

Tier = Literal["curated", "episodic", "prospective", "review", "derived"]
TIERS: tuple[Tier, ...] = ("curated", "episodic", "prospective", "review", "derived")
COLUMNS = (
    *("tier", "layer", "agent", "owner", "item", "line", "part", "bytes", "count", "since", "action", "reason"),
    *("due", "then", "undo", "gone", "review", "held", "unreached", "ledger_id"),
)


@dataclass(slots=True)
class Row:
    tier: Tier
    verdict: Verdict
    gone: float = FOREVER  # When no copy is left.
    unreached: bool = False  # Text that no policy reaches.
    part: str | None = None
    count: int | None = None
    line: int | None = None  # Set for an entry, whose bytes are among its file's.
    owner: str | None = None
    review: float | None = None

    def fields(self) -> dict[str, Any]:
        verdict = self.verdict
        return describe_verdict(verdict) | {
            "tier": self.tier,
            "owner": self.owner or verdict.agent,
            "line": self.line,
            "part": self.part,
            "count": self.count,
            "gone": show_time(self.gone),
            "review": show_time(self.review),
            "held": verdict.reason.startswith("held"),
            "unreached": self.unreached,
            "ledger_id": verdict.stored.entry_id if verdict.stored else None,
        }


def kept(layer: str, agent: str, item: str, reason: str, size: int, since: float | None, *names: str) -> Verdict:
    """The verdict on something that no layer claims."""
    return Verdict(layer, agent, item, "keep", reason, Subject(tuple(agent.split(",")), (item, *names)), size, since)

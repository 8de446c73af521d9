"""What an erasure will take. The preview shows this, and nothing else of the user's is removed."""

from dataclasses import dataclass, field

from retentiond.config.holds import Subject
from retentiond.erasure.lines import Chooser, MemoryFile
from retentiond.erasure.places import Place, Result
from retentiond.erasure.progress_note import Note
from retentiond.erasure.target import Target
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.openclaw import tables
from retentiond.openclaw.install import Agent
from retentiond.openclaw.sessions import Session

REASON = "erased on request"
# OpenClaw makes these again from what is left, so they go as they are by then.
REMADE = ("sidecar", "cache", "draft")


@dataclass
class DoomedSession:
    agent: Agent
    key: str
    session: Session | None  # None if an earlier delete left its transcripts behind.
    ids: list[str]
    main: bool
    cold: bool
    size: int = 0
    first: float | None = None

    @property
    def subject(self) -> Subject:
        return Subject((self.agent.id,), (self.key, *self.ids, *(self.session.earlier_ids if self.session else ())))


@dataclass
class Edit:
    memory: MemoryFile
    numbers: list[int]
    lines: frozenset[bytes]


@dataclass
class Plan:
    target: Target
    world: World
    found: Result
    note: Note
    chooser: Chooser = field(init=False)
    sessions: list[DoomedSession] = field(default_factory=list)
    # Whole files and vault copies, each with its kind.
    removals: list[tuple[str, Verdict]] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    review: dict[str, list[int]] = field(default_factory=dict)
    # What goes with no loss: derived rows, dead terms, free pages, and our own notes.
    traces: list[Place] = field(default_factory=list)
    staying: list[Place] = field(default_factory=list)
    # The archives that were there before, to tell them from those that a delete makes.
    known_archives: frozenset[str] = frozenset()
    bound_keys: set[str] = field(default_factory=set)
    holds: list[tuple[str, str]] = field(default_factory=list)

    @property
    def databases(self) -> list[str]:
        """All are scrubbed, since no search can read what is left of a compressed row that was partly overwritten."""
        return sorted(tables.databases(self.world.install))


def removal(layer: str, place: Place, subject: Subject) -> Verdict:
    assert place.file
    file = place.file
    return Verdict(layer, place.agent, place.item, "remove", REASON, subject, file.size, file.mtime, file=file)


def as_removal(verdict: Verdict) -> Verdict:
    verdict.action, verdict.reason = "remove", REASON
    return verdict


def hook_note_removal(memory: MemoryFile, source: tuple[str, str]) -> Verdict:
    subject = Subject(memory.workspace.agents, (*memory.workspace.names(memory.relative), *source))
    return removal("notes", Place("memory", memory.item, agent=memory.workspace.owner, file=memory.file), subject)

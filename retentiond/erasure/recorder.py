"""Takes each step of an erasure through the gate, and keeps count of how they went."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from retentiond.base.errors import Problem
from retentiond.enforce.gate import Gate
from retentiond.erasure.plan import REASON, Plan
from retentiond.layers.verdict import Verdict
from retentiond.records.steps import Step

LAYER = "erase"


@dataclass
class Outcome:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # By (action, outcome).
    stopped: list[Step] = field(default_factory=list)


class Recorder:
    def __init__(self, gate: Gate, plan: Plan) -> None:
        self._gate, self._plan = gate, plan
        self.outcome = Outcome()

    def require_leave(self) -> None:
        if not self._gate.enforcing() or self._gate.look().settings is not self._plan.world.settings:
            raise Problem("the config changed, so erase has stopped", "run it again")
        if self._plan.holds:
            raise Problem("a hold stops this erase")

    def carry_out(self, verdicts: Sequence[Verdict], *, by_layer: bool = False) -> None:
        layers = dict.fromkeys(verdict.layer if by_layer else "" for verdict in verdicts)
        for layer in layers:
            group = [verdict for verdict in verdicts if layer in ("", verdict.layer)]
            tally = self._gate.carry_out(group, self._plan.world, LAYER, on_request=True)
            self.outcome.counts += tally.counts
            self.outcome.stopped += tally.stopped

    @contextmanager
    def step(self, action: str, agent: str, item: str, size: int = 0) -> Iterator[Step]:
        """Frames a change with its intent and its entry. A failure ends the block, and the erasure goes on."""
        self.require_leave()
        step = Step(action, LAYER, agent, item, REASON, size)
        with self._gate.journal.acting([step]):
            try:
                yield step
                step.outcome = "done"
            except (Problem, OSError) as error:
                step.stop(error)
        self.count(step)

    def give_up(self, action: str, item: str, error: Problem) -> None:
        step = Step(action, LAYER, "", item, REASON)
        step.stop(error)
        self.count(step)

    def count(self, step: Step) -> bool:
        self.outcome.counts[step.action, step.outcome] += 1
        if step.outcome != "done":
            self.outcome.stopped.append(step)
        return step.outcome == "done"

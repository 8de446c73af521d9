"""What the gate needs from each way of acting on verdicts."""

from collections.abc import Sequence
from typing import Protocol

from retentiond.layers.verdict import Verdict
from retentiond.records.steps import Step

Job = tuple[Verdict, Step]
CHANGED = "it changed since the plan"


class Effect(Protocol):
    batch_size: int

    def screen(self, jobs: Sequence[Job]) -> None:
        """Before the intent: stop the steps that cannot work, and prepare the rest. Raising defers them all."""

    def perform(self, jobs: Sequence[Job]) -> None:
        """After the intent: recheck, act, and set every step's outcome."""


def pending(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job[1].outcome == "pending"]

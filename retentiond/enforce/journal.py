"""Frames every change with its records: lock, intent, the work itself, outcome."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from retentiond.base.clock import Clock
from retentiond.base.errors import Deferred, Problem, describe
from retentiond.base.folders import FileRef
from retentiond.config.holds import Subject
from retentiond.enforce.timekeeper import Timekeeper
from retentiond.records.locks import ActingLock
from retentiond.records.steps import Step
from retentiond.records.store import Records
from retentiond.records.vault import VaultItem, new_token


class Journal:
    def __init__(
        self, records: Records, clock: Clock, timekeeper: Timekeeper, lock: ActingLock, finish: Callable[[Step], None]
    ) -> None:
        """`finish` works out what became of a step that a crash cut off, and completes or undoes it."""
        self.records, self.clock, self.timekeeper = records, clock, timekeeper
        self._lock, self._finish = lock, finish
        self._bookkeeping = threading.RLock()
        self._under_way: set[int] = set()
        # Why the last recovery could not settle an item.
        self.stuck: dict[str, str] = {}

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._lock.held():
            yield

    @contextmanager
    def acting(self, steps: Sequence[Step]) -> Iterator[None]:
        """The block does the work and sets each outcome. If it raises, the intent is left for `recover`."""
        with self._lock.held():
            self.recover()
            with self._bookkeeping:
                intent = self.records.begin(steps, self.clock.now())
                self._under_way.add(intent)
            try:
                yield
                self._settle(intent, steps)
            finally:
                with self._bookkeeping:
                    self._under_way.discard(intent)

    def note(self, steps: Sequence[Step]) -> None:
        """Record something that needs no intent, because it removes nothing."""
        self._settle(None, steps)

    def recover(self) -> list[Step]:
        """Settle the intents that nobody is working on. One that cannot be settled yet stays for the next try."""
        settled: list[Step] = []
        if not self._abandoned():
            self.stuck = {}
            return settled
        with self._lock.held(), self._bookkeeping:
            stuck: dict[str, str] = {}
            for intent, steps in self._abandoned():
                try:
                    for step in steps:
                        self._finish(step)
                except (Problem, OSError) as error:
                    stuck |= dict.fromkeys((step.item for step in steps), describe(error))
                    continue
                self._settle(intent, steps)
                settled += steps
            self.stuck = stuck
        return settled

    def require_settled(self, item: str) -> None:
        """A file that a crash left half way must not be acted on as if it were whole. Call it after `recover`."""
        if cause := self.stuck.get(item):
            raise Deferred(f"an interrupted action on it cannot be finished yet: {cause}")

    def plan_copy(
        self, step: Step, file: FileRef, subject: Subject, undo: float, *, mode: int = 0o600, rule: str = ""
    ) -> None:
        """Name a step's vault copy before it exists, so that the intent can lead recovery to it."""
        step.copy = VaultItem(
            new_token(),
            step.item,
            file.root,
            file.relative,
            step.layer,
            step.agent,
            rule,
            subject,
            file.size,
            mode,
            file.mtime_ns,
            self.clock.now(),
            self.timekeeper.vault_clock,
            0.0 if math.isinf(undo) else undo,
            version=step.action != "vault",
        )

    def store_copy(self, step: Step, content: Iterable[bytes]) -> None:
        """Make a single step's copy, durable and verified."""
        if step.copy:
            vault = self.records.vault
            vault.require_room(step.copy.size)
            vault.secure(step.copy, vault.write(step.copy, content))
            vault.sync()

    def _abandoned(self) -> list[tuple[int, list[Step]]]:
        with self._bookkeeping:
            return [(intent, steps) for intent, _, steps in self.records.unsettled(skip=self._under_way)]

    def _settle(self, intent: int | None, steps: Sequence[Step]) -> None:
        drafts = [step for step in steps if step.copy and not step.keeps_copy]
        for step in drafts:
            assert step.copy
            self.records.vault.discard(step.copy.token)
            step.copy = None
        if drafts:
            # Once the intent is gone, nothing would lead to a draft that a power cut brought back.
            self.records.vault.sync()
        self.records.settle(intent, steps, self.clock.now(), self.timekeeper.vault_clock)

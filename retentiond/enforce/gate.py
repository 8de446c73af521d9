"""The gate. It alone reads the mode, and nothing is removed or edited except through it."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field

from retentiond.base.clock import Clock
from retentiond.base.errors import Deferred, Problem
from retentiond.base.logs import Log
from retentiond.base.periods import FOREVER
from retentiond.config.holds import Holds
from retentiond.config.loading import Config, LiveConfig
from retentiond.enforce import events
from retentiond.enforce.backup_hook import run_hook
from retentiond.enforce.edit_recovery import finish_edit
from retentiond.enforce.effect import Effect, Job, pending
from retentiond.enforce.journal import Journal
from retentiond.enforce.pacing import Pacer
from retentiond.enforce.purging import Purge, finish_purge
from retentiond.enforce.removal import Removal, finish_removal
from retentiond.enforce.reviving import finish_restore
from retentiond.enforce.session_actions import SessionAction, finish_session_action
from retentiond.enforce.timekeeper import Timekeeper
from retentiond.layers import sessions
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import Recall, World
from retentiond.openclaw import gateway
from retentiond.openclaw.install import Install, discover
from retentiond.openclaw.sessions import Store, StoreReader
from retentiond.records.locks import ActingLock
from retentiond.records.steps import Step
from retentiond.records.store import Records

_BATCH_BYTES = 64 << 20
# The daemon would rather come back at its next pass than wait for a long command.
_DAEMON_PATIENCE, _COMMAND_PATIENCE = 2.0, 120.0


@dataclass
class Tally:
    """Steps by (action, outcome). `planned` is warn's outcome, and `waiting` counts what was not tried."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    freed: int = 0
    stopped: list[Step] = field(default_factory=list)

    def of(self, *outcomes: str) -> int:
        return sum(count for (_, outcome), count in self.counts.items() if outcome in outcomes)

    def add(self, other: "Tally") -> None:
        self.counts += other.counts
        self.freed += other.freed


class Gate:
    def __init__(self, config: LiveConfig, records: Records, clock: Clock, log: Log, *, daemon: bool) -> None:
        self.config, self.records, self.clock, self.log = config, records, clock, log
        self.stop = threading.Event()
        self.timekeeper = Timekeeper(records, clock, save=daemon)
        lock = ActingLock(records.folder, alone=not daemon, patience=_DAEMON_PATIENCE if daemon else _COMMAND_PATIENCE)
        self.journal = Journal(records, clock, self.timekeeper, lock, self._finish)
        self.repeats = events.Repeats()
        self._pacer = Pacer(clock)
        self._recall = Recall()
        self._unreachable: tuple[World, Problem] | None = None

    def look(self) -> Config:
        """The config in force, with the clocks brought up to date."""
        config = self.config.current()
        self.timekeeper.observe(config)
        return config

    def world(self, *, everything: bool = False) -> World:
        """The facts as of now, to decide on."""
        settings = self.look().settings
        vault_clock = self.timekeeper.vault_clock
        return World.at(self.clock.now(), settings, self.records, vault_clock, self._recall, everything=everything)

    def enforcing(self) -> bool:
        return self.look().mode == "enforce"

    def holds(self, install: Install) -> Holds:
        return install.holds(self.config.current().settings, self.clock.now())

    def catch_up(self) -> list[Step]:
        """What a process does before anything else: recover, and take over vault files that the ledger lacks."""
        self.look()
        with self.journal.exclusive():
            recovered = self.recover()
            self.records.adopt_strays(self.clock.now(), self.timekeeper.vault_clock)
        return recovered

    def recover(self) -> list[Step]:
        """Finish what a crash cut off. This runs in warn too, since it only makes the records true and files whole."""
        recovered = self.journal.recover()
        for step in recovered:
            events.log_step(self.log, step)
        said = self.repeats.round("recovery")
        for cause, count in Counter(self.journal.stuck.values()).items():
            if said.is_new(cause):
                self.log.warning("action.deferred", action="recover", reason=cause, count=count)
        return recovered

    def carry_out(
        self,
        verdicts: Sequence[Verdict],
        world: World,
        scope: object,
        *,
        deadline: float = FOREVER,
        on_request: bool = False,
    ) -> Tally:
        """Act on one unit's verdicts until the deadline, which is by `time.monotonic`.

        `on_request` is for `erase`: no hour of waiting, no backup hook, and no regard for what protects from age.
        """
        tally, said = Tally(), self.repeats.round(scope)
        due = [verdict for verdict in verdicts if verdict.action != "keep"]
        if due and not self.enforcing():
            events.log_planned(self.log, said, due)
            tally.counts.update((verdict.action, "planned") for verdict in due)
            return tally
        for action in sorted({verdict.action for verdict in due}, key=lambda action: action == "delete"):
            rest = [verdict for verdict in due if verdict.action == action]
            try:
                with ExitStack() as resources:
                    self._drain(rest, world, _Run(tally, said, deadline, on_request, resources))
            except (Problem, OSError) as error:
                events.log_halt(self.log, said, rest, error)
                halted = _step(rest[0])
                halted.stop(error)
                tally.stopped.append(halted)
                tally.counts[action, halted.outcome] += len(rest)
            else:
                tally.counts[action, "waiting"] += len(rest)
        return tally

    def _drain(self, rest: list[Verdict], world: World, run: "_Run") -> None:
        """Takes each batch off `rest` once it is settled."""
        effect = None
        while rest and not self.stop.is_set() and (effect is None or time.monotonic() < run.deadline):
            if not self._may_go_on(rest[0], world, run):
                return
            if rest[0].action == "delete" and run.deadline != FOREVER and not self._pacer.take_turn(_stores(world)):
                return
            effect = effect or self._effect(rest[0], world, run)
            batch = _first_batch(rest, effect.batch_size)
            jobs = [(verdict, _step(verdict)) for verdict in batch]
            effect.screen(jobs)
            if not run.on_request:
                run_hook(world.settings.before_remove, [job[0] for job in pending(jobs)], self.records.vault, self.stop)
            with self.journal.exclusive():
                # The hook and the lock can both take a while.
                if not self._may_go_on(rest[0], world, run):
                    return
                self._act(effect, jobs, world.install, run)
            del rest[: len(batch)]
            if any(step.outcome == "unconfirmed" for _, step in jobs):
                return

    def _may_go_on(self, verdict: Verdict, world: World, run: "_Run") -> bool:
        """A plan holds only under the config that it was made with."""
        config = self.look()
        if config.mode != "enforce" or config.settings is not world.settings:
            return False
        if verdict.irreversible and not run.on_request and (reason := self.timekeeper.wait_reason()):
            raise Deferred(reason)
        return True

    def _act(self, effect: Effect, jobs: list[Job], install: Install, run: "_Run") -> None:
        self.recover()
        self._recheck(jobs, install, run)
        if ready := pending(jobs):
            with self.journal.acting([step for _, step in ready]):
                effect.perform(ready)
                # The same failure every minute would fill the ledger.
                for _, step in ready:
                    step.repeated = step.outcome == "failed" and not run.said.is_new("entry", step.item, step.cause)
        for _, step in jobs:
            events.log_step(self.log, step, run.said)
            run.tally.counts[step.action, step.outcome] += 1
            if step.outcome == "done":
                run.tally.freed += step.size
            else:
                run.tally.stopped.append(step)

    def _recheck(self, jobs: list[Job], install: Install, run: "_Run") -> None:
        """Under the lock: what a command or a crash has changed since the plan, though the files look the same."""
        holds = self.holds(install)
        aging = not run.on_request and jobs[0][0].action in ("vault", "remove")
        restored = self.records.catalog.restored_among([step.item for _, step in jobs]) if aging else {}
        for verdict, step in pending(jobs) if holds.active or restored or self.journal.stuck else ():
            try:
                self.journal.require_settled(step.item)
                if reason := holds.reason(verdict.subject):
                    raise Deferred(reason)
                if step.item in restored and restored[step.item] > (verdict.since or 0):
                    raise Deferred("it was restored since the plan")
            except Deferred as error:
                step.stop(error)

    def _effect(self, verdict: Verdict, world: World, run: "_Run") -> Effect:
        if verdict.action == "purge":
            return Purge(self.records.vault)
        if verdict.action != "archive" and verdict.action != "delete":
            return Removal(self.journal, world.install, self.stop, run.resources)
        agent = world.install.agent(verdict.agent)
        assert agent
        # Once a pass is enough: the Gateway slows down a client that keeps failing to log in.
        if self._unreachable and self._unreachable[0] is world and not run.on_request:
            raise self._unreachable[1]
        try:
            connection = run.resources.enter_context(gateway.connect(world.install, world.settings.openclaw))
        except gateway.GatewayUnavailable as error:
            self._unreachable = world, error
            raise
        objection = (lambda *_: None) if run.on_request else sessions.protection
        return SessionAction(verdict.action, connection, lambda: sessions.survey(agent, world), objection)

    def _finish(self, step: Step) -> None:
        if step.action in ("vault", "remove"):
            finish_removal(step, self.records.vault)
        elif step.action == "purge":
            finish_purge(step, self.records.vault)
        elif step.action in ("archive", "delete"):
            agent = discover(self.config.current().settings.openclaw).agent(step.agent)
            finish_session_action(step, StoreReader().read(agent) if agent else Store("missing"))
        elif step.work and "before" in step.work:
            finish_edit(step, self.records.folder, self.records.key)
            step.keeps_copy = step.keeps_copy and step.copy is not None and self.records.vault.was_written(step.copy)
        elif step.action == "restore":
            finish_restore(step)
        else:
            # Nothing is left half way by these, but a copy may be.
            step.keeps_copy = step.copy is not None and self.records.vault.was_written(step.copy)
            step.outcome = "done" if step.keeps_copy else "interrupted" if step.copy else "unconfirmed"


@dataclass(frozen=True)
class _Run:
    tally: Tally
    said: events.Round
    deadline: float
    on_request: bool
    resources: ExitStack


def _step(verdict: Verdict) -> Step:
    return Step(verdict.action, verdict.layer, verdict.agent, verdict.item, verdict.reason, verdict.size, verdict.file)


def _first_batch(verdicts: list[Verdict], most: int) -> list[Verdict]:
    size = 0
    for count, verdict in enumerate(verdicts[:most]):
        size += verdict.size if verdict.action == "vault" else 0
        if count and size > _BATCH_BYTES:
            return verdicts[:count]
    return verdicts[:most]


def _stores(world: World) -> Iterator[Store]:
    for agent in world.install.agents:
        with suppress(Problem):
            yield world.store(agent)

"""The daemon's jobs: a pass over each layer, the sweep of memory files, and the upkeep."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from retentiond.audit import audit, gateway_findings
from retentiond.base.board import Board
from retentiond.base.clock import Clock
from retentiond.base.errors import cause_and_remedy
from retentiond.base.findings import Finding
from retentiond.base.folders import FileRef
from retentiond.base.logs import Log
from retentiond.base.periods import FOREVER, HOUR, MINUTE
from retentiond.config.loading import LiveConfig
from retentiond.enforce import upkeep
from retentiond.enforce.gate import Gate, Tally
from retentiond.layers import LAYERS, Unit, judge_unit
from retentiond.layers.verdict import Judgement
from retentiond.layers.world import World
from retentiond.memory.inspector import Inspector
from retentiond.openclaw.database import StoreUnreadable
from retentiond.openclaw.workspace import Workspace
from retentiond.records.store import Records

_PROBE_EVERY = 15 * MINUTE
_LEAST_BUDGET, _MOST_BUDGET = 5.0, MINUTE
# One to edit a file, and one to find it clean.
_CHECK_ROUNDS = 2


@dataclass
class Health:
    """How one job has fared."""

    last_success: float | None = None
    failing: bool = False
    backlog: int = 0
    planned: int = 0
    duration_ms: float = 0.0

    def gist(self) -> tuple[bool, bool, int, int]:
        """The part that is news when it changes."""
        return self.last_success is not None, self.failing, self.backlog, self.planned


class Engine:
    def __init__(self, config: LiveConfig, records: Records, clock: Clock, log: Log, *, budgeted: bool = True) -> None:
        """Without `budgeted`, a pass drains its whole backlog, as `run --once` does."""
        self.gate = Gate(config, records, clock, log, daemon=True)
        self.board = Board(log)
        self.inspector = Inspector(self.board, self.gate)
        self._jobs: dict[str, Callable[[World], tuple[Tally, bool]]] = {
            "checks": self._check_memory,
            **{name: partial(self._pass, name) for name in LAYERS},
            "upkeep": self._keep_up,
        }
        self.health = {name: Health() for name in self._jobs}
        self.totals: dict[str, Tally] = {name: Tally() for name in self._jobs} | {"checks": self.inspector.tally}
        self._budgeted = budgeted
        self._done_at: dict[str, float] = {}
        self._audited: object = None
        self.on_change: Callable[[], None] = lambda: None

    def run_all(self) -> bool:
        """One run of every job. False if anything failed."""
        results = [self.run(name) for name in self._jobs]
        return all(results)

    def run(self, name: str) -> bool:
        """Never raises: a job that cannot run at all is a finding until it can."""
        health, started, tally, worked = self.health[name], time.monotonic(), Tally(), False
        before = health.gist()
        try:
            tally, worked = self._jobs[name](self.gate.world())
        except Exception as error:
            cause, remedy = cause_and_remedy(error)
            place = str(self.gate.config.current().settings.openclaw.state_dir or "OpenClaw")
            self.board.post(("job", name), [Finding("access", "halted", place, cause, remedy, "critical")])
        else:
            self.board.post(("job", name), [])
        health.failing = not worked or bool(tally.of("failed", "unconfirmed"))
        health.backlog, health.planned = tally.of("waiting", "deferred", "failed"), tally.of("planned")
        health.duration_ms = round((time.monotonic() - started) * 1000, 1)
        if not health.failing:
            health.last_success = self.gate.clock.now()
        if health.gist() != before:
            self.on_change()
        self.totals[name].add(tally)
        counts = {outcome: tally.of(outcome) for outcome in ("done", "planned", "deferred", "failed")}
        say = self.gate.log.info if counts["done"] else self.gate.log.debug
        say(
            "pass.done", layer=name, **counts, backlog=health.backlog, bytes=tally.freed, duration_ms=health.duration_ms
        )
        return not health.failing

    def action_counts(self) -> Counter[tuple[str, str, str]]:
        """By layer, action and outcome, since the start."""
        return Counter(
            {
                (layer, action, outcome): count
                for layer, tally in self.totals.items()
                for (action, outcome), count in list(tally.counts.items())
                if outcome in ("done", "failed", "unconfirmed")
            }
        )

    def _pass(self, layer: str, world: World) -> tuple[Tally, bool]:
        findings: list[Finding] = []
        work, readable = {}, True
        for unit in LAYERS[layer].units(world.install):
            judgement = self._judge(layer, unit, world)
            findings += judgement.findings
            readable &= not judgement.failed
            work[layer, unit.owner, unit.place] = [
                verdict for verdict in judgement.verdicts if verdict.action != "keep"
            ]
        self.board.post(layer, findings)
        busy = sum(map(bool, work.values()))
        if layer == "sessions" and (self._is_time("probe", _PROBE_EVERY) or self.board.has("gateway")):
            self.board.post("gateway", gateway_findings(world))
        budget = min(max(world.settings.interval / 2, _LEAST_BUDGET), _MOST_BUDGET) if self._budgeted else FOREVER
        total, end = Tally(), time.monotonic() + budget
        for scope, due in work.items():
            # An equal share of what time is left, so that one agent's backlog starves no other.
            now = time.monotonic()
            total.add(self.gate.carry_out(due, world, scope, deadline=now + (end - now) / max(busy, 1)))
            busy -= bool(due)
        return total, readable

    def _judge(self, layer: str, unit: Unit, world: World) -> Judgement:
        """A memory file is checked before it leaves, or a key in it would lie in the vault for as long as the file."""
        judgement = judge_unit(layer, unit, world)
        if not isinstance(unit.subject, Workspace) or not self.gate.enforcing():
            return judgement
        checked: set[FileRef] = set()
        for rounds_left in reversed(range(_CHECK_ROUNDS + 1)):
            due = (verdict.file for verdict in judgement.verdicts if verdict.action != "keep" and verdict.file)
            unchecked = self.inspector.still_to_check(world, due) - checked
            if not unchecked or not rounds_left:
                break
            checked |= self.inspector.finish_with(world, unchecked)
            # A file that looks the same after its check as before it is the one that was checked.
            judgement = judge_unit(layer, unit, world)
        judgement.verdicts = [verdict for verdict in judgement.verdicts if verdict.file not in unchecked]
        return judgement

    def _check_memory(self, world: World) -> tuple[Tally, bool]:
        self.gate.recover()
        return Tally(), self.inspector.sweep(world)

    def _keep_up(self, world: World) -> tuple[Tally, bool]:
        upkeep.lengthen_undo(self.gate, world)
        if self._is_time("hourly", HOUR) or self._audited is not world.settings:
            self._audited = world.settings
            upkeep.trim_ledger(self.gate, world)
            self.board.post("audit", audit(world))
        if self._is_time("index", _PROBE_EVERY):
            for agent in world.install.agents:
                with suppress(StoreUnreadable):  # The layers report it, and the other agents go on.
                    upkeep.refresh_index(self.gate, agent, world)
        return Tally(), True

    def _is_time(self, chore: str, every: float) -> bool:
        now = self.gate.clock.steady()
        if now - self._done_at.get(chore, -FOREVER) < every:
            return False
        self._done_at[chore] = now
        return True

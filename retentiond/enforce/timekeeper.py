"""The vault's clock, and the hour of waiting after anything that could make the wrong items look due."""

import threading
from dataclasses import asdict, dataclass, field
from datetime import UTC
from typing import Any

from retentiond.base.clock import Clock
from retentiond.base.periods import DAY, FOREVER, HOUR, MINUTE, show_time
from retentiond.config.loading import Config
from retentiond.config.policy import Policy
from retentiond.config.settings import Settings
from retentiond.records.database import RecordsUnusable
from retentiond.records.store import Records

WAIT = HOUR
LONG_GAP = 7 * DAY
_STEP = 2 * MINUTE
_SAVE_EVERY = HOUR
_NAME = "time"


@dataclass
class _State:
    clock: float = 0.0
    at: float | None = None
    running: bool = False
    wait_until: float = 0.0
    wait_cause: str = ""
    policy: dict[str, Any] = field(default_factory=dict)


class Timekeeper:
    """Only the daemon saves what it observes. Commands work the same answers out from what it last saved."""

    def __init__(self, records: Records, clock: Clock, *, save: bool) -> None:
        self._records, self._clock, self._saves = records, clock, save
        self._state = _State(**(records.database.value(_NAME) or {}))
        self._steady: float | None = None
        self._saved_at = -FOREVER
        self._settings: Settings | None = None
        self._lock = threading.Lock()

    @property
    def vault_clock(self) -> float:
        return self._state.clock

    def observe(self, config: Config) -> None:
        with self._lock:
            state, now, steady = self._state, self._clock.now(), self._clock.steady()
            gap = 0.0 if state.at is None else now - state.at
            passed = max(gap, 0) if self._steady is None else steady - self._steady
            enforcing = config.mode == "enforce"
            if state.running and enforcing:
                state.clock += min(passed, DAY)
            cause = self._policy_change(config.settings)
            if abs(gap - passed) > _STEP:
                cause = "the wall clock stepped"
            elif gap > LONG_GAP:
                cause = "over a week went by without a pass"
            if cause:
                state.wait_until, state.wait_cause = now + WAIT, cause
            if cause is not None or state.running != enforcing:
                self._saved_at = -FOREVER
            state.at, state.running, self._steady = now, enforcing, steady
            if steady - self._saved_at >= _SAVE_EVERY:
                try:
                    self._save()
                except RecordsUnusable:
                    # A full disk must not stop the checks. What is not saved, the next start works out again.
                    self._saved_at = steady - _SAVE_EVERY + MINUTE

    def wait_reason(self) -> str | None:
        """Why what cannot be undone must wait, if it must."""
        state = self._state
        if self._clock.now() >= state.wait_until:
            return None
        return f"{state.wait_cause}, so what cannot be undone waits until {show_time(state.wait_until)}"

    def save(self) -> None:
        with self._lock:
            self._save()

    def _save(self) -> None:
        if self._saves:
            self._records.database.store(_NAME, asdict(self._state))
        self._saved_at = self._clock.steady()

    def _policy_change(self, settings: Settings) -> str | None:
        """None if the policy is the same, and empty if it changed without letting anything go sooner."""
        if settings is self._settings:
            return None
        self._settings = settings
        old, new = self._state.policy, self._outline(settings)
        self._state.policy = new
        if not old:
            return ""
        if any(new["holds"].get(name, 0) < until for name, until in old["holds"].items()):
            return "a hold was dropped"
        for agent in {*old["agents"], *new["agents"]}:
            before, after = (outline["agents"].get(agent, outline["agents"][""]) for outline in (old, new))
            if before["rules"] != after["rules"]:
                return "the session rules changed"
            for name, period in after["periods"].items():
                # An undo of "none" purges nothing, so naming a period in its place is a shortening too.
                earlier = before["periods"].get(name, FOREVER)
                if period != earlier and period < (earlier or FOREVER):
                    return "a period or budget was shortened or added"
        return ""

    def _outline(self, settings: Settings) -> dict[str, Any]:
        # Fingerprints, because a glob can name a person whom `erase` is later asked to forget.
        def named(*parts: object) -> str:
            return self._records.key.fingerprint(ascii(parts).encode())

        def outline(policy: Policy) -> dict[str, Any]:
            sessions, checks = policy.sessions, policy.checks
            periods = {
                "archives.keep": policy.archives.keep,
                "archives.undo": policy.archives.undo,
                "notes.keep": policy.notes.keep,
                "notes.undo": policy.notes.undo,
                "debris.keep": policy.debris.keep,
                "ledger.keep": settings.ledger.keep,
                "stale_after": sessions.stale_after,
                "delete_archived_after": sessions.delete_archived_after,
                "max_entries": sessions.max_entries or FOREVER,
                "max_disk": sessions.max_disk or FOREVER,
            }
            periods |= {name: getattr(checks, name).undo for name in ("secrets", "entries", "overwrite")}
            periods |= {f"rule {n}": rule.stale_after or sessions.stale_after for n, rule in enumerate(sessions.rules)}
            for file_rule in reversed(policy.files):
                periods |= {
                    named(file_rule.match, "keep"): file_rule.keep,
                    named(file_rule.match, "undo"): file_rule.undo,
                }
            return {"periods": periods, "rules": [named(rule.match, rule.action) for rule in sessions.rules]}

        holds: dict[str, float] = {}
        for hold in settings.holds:
            name = named(hold.match, hold.agent)
            holds[name] = max(holds.get(name, 0), hold.ends(UTC))
        return {
            "holds": holds,
            "agents": {agent: outline(settings.policy_for(agent)) for agent in ("", *settings.agents)},
        }

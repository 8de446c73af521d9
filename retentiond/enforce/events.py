"""The `action.*` log events. What has not changed since the last pass is not said again."""

import threading
from collections.abc import Hashable, Iterable

from retentiond.base.errors import Deferred, cause_and_remedy
from retentiond.base.logs import Log
from retentiond.layers.verdict import Verdict, action_fields
from retentiond.records.steps import Step

_LEVELS = {"done": "info", "deferred": "info", "failed": "error", "interrupted": "warning", "unconfirmed": "warning"}


class Repeats:
    """Remembers, for each scope, what the last round said."""

    def __init__(self) -> None:
        self._last: dict[Hashable, set[int]] = {}
        self._lock = threading.Lock()

    def round(self, scope: Hashable) -> "Round":
        with self._lock:
            said: set[int] = set()
            earlier, self._last[scope] = self._last.get(scope, set()), said
        return Round(earlier, said)

    def forget(self, scope: Hashable) -> None:
        with self._lock:
            self._last.pop(scope, None)


class Round:
    def __init__(self, earlier: set[int], said: set[int]) -> None:
        self._earlier, self._said = earlier, said

    def is_new(self, *message: Hashable) -> bool:
        mark = hash(message)
        new = mark not in self._earlier and mark not in self._said
        self._said.add(mark)
        return new


def log_planned(log: Log, said: Round, planned: Iterable[Verdict | Step]) -> None:
    for one in planned:
        if said.is_new("planned", one.item, one.action):
            log.info("action.planned", **action_fields(one))


def log_step(log: Log, step: Step, said: Round | None = None) -> None:
    if step.outcome == "done":
        log.info("action.done", **action_fields(step), ledger_id=step.entry_id)
    elif said is None or said.is_new(step.outcome, step.item, step.cause):
        event = "action.failed" if step.outcome == "failed" else "action.deferred"
        fields = action_fields(step) | {"reason": step.cause or f"{step.outcome} when retentiond last stopped"}
        getattr(log, _LEVELS[step.outcome])(event, **fields, **({"remedy": step.remedy} if step.remedy else {}))


def log_snapshot(log: Log, step: Step) -> None:
    log.info("version.kept", **action_fields(step), ledger_id=step.entry_id)


def log_halt(log: Log, said: Round, rest: list[Verdict], error: Exception) -> None:
    """One line for a cause that stops many items."""
    cause, remedy = cause_and_remedy(error)
    first = rest[0]
    if said.is_new("halt", cause):
        fields = {
            "layer": first.layer,
            "agent": first.agent,
            "action": first.action,
            "reason": cause,
            "count": len(rest),
        }
        fields |= ({"item": first.item} if len(rest) == 1 else {}) | ({"remedy": remedy} if remedy else {})
        if isinstance(error, Deferred):
            log.warning("action.deferred", **fields)
        else:
            log.error("action.failed", **fields)

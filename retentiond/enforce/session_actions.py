"""Archives and deletes sessions through the Gateway, after a fresh look at each."""

from collections.abc import Callable, Sequence
from typing import Literal

from retentiond.base.errors import Deferred
from retentiond.enforce.effect import CHANGED, Job
from retentiond.layers.sessions import Facts
from retentiond.openclaw.gateway import ARCHIVE_BATCH, Gateway, GatewayUnavailable, Refused, RefusedForNow
from retentiond.openclaw.sessions import TORN, Session, Store
from retentiond.records.steps import Step


class SessionAction:
    def __init__(
        self,
        action: Literal["archive", "delete"],
        gateway: Gateway,
        look: Callable[[], Facts],
        objection: Callable[[Session, Facts], str | None],
    ) -> None:
        """`look` reads the store and the jobs anew, and `objection` says why a session must stay after all."""
        self.batch_size = ARCHIVE_BATCH if action == "archive" else 1
        self._action, self._gateway, self._look, self._objection = action, gateway, look, objection
        self._lost: Deferred | None = None

    def screen(self, jobs: Sequence[Job]) -> None:
        if self._lost:
            raise self._lost
        if self._action == "archive" and "sessions.patchMany" not in self._gateway.methods:
            raise Deferred("this Gateway has no guarded way to archive a session", "upgrade OpenClaw")
        for verdict, step in jobs:
            step.work = {"id": verdict.session.id if verdict.session else ""}

    def perform(self, jobs: Sequence[Job]) -> None:
        steps, agent = {step.item: step for _, step in jobs}, jobs[0][1].agent
        try:
            ready = self._still_due(agent, jobs)
        except (Deferred, Refused) as error:
            self._lost = error if isinstance(error, GatewayUnavailable | RefusedForNow) else None
            for step in steps.values():
                step.stop(error)
            return
        try:
            if self._action == "archive":
                for key, refusal in (self._gateway.archive(agent, ready) if ready else {}).items():
                    _conclude(steps[key], refusal)
            for session in ready if self._action == "delete" else ():
                _conclude(steps[session.key], None if self._gateway.delete(agent, session) else Deferred(CHANGED))
        except (GatewayUnavailable, Refused) as error:
            for session in ready:
                _conclude(steps[session.key], error)

    def _still_due(self, agent: str, jobs: Sequence[Job]) -> list[Session]:
        # The store first and the runs last, because a run shows in the Gateway before it shows in the store.
        facts = self._look()
        running = self._gateway.running_keys(agent, jobs[0][1].item if len(jobs) == 1 else None)
        ready = []
        for verdict, step in jobs:
            session = facts.store.sessions.get(step.item)
            if session is None or session != verdict.session:
                step.stop(Deferred(CHANGED))
            elif reason := ("running" if session.key in running else self._objection(session, facts)):
                step.stop(Deferred(reason))
            else:
                ready.append(session)
        return ready


def finish_session_action(step: Step, store: Store) -> None:
    """After a crash. The Gateway may still be at work on a call that it had accepted."""
    session = store.sessions.get(step.item)
    replaced = session is None or (step.work is not None and session.id != step.work["id"])
    happened = replaced if step.action == "delete" else session is not None and session.archived is not None
    readable = store.era != "missing" and (session is None or session.protection != TORN)
    step.outcome = "done" if happened and readable else "unconfirmed"


def _conclude(step: Step, error: Exception | None) -> None:
    if error is None:
        step.outcome = "done"
        return
    step.stop(error)
    if isinstance(error, GatewayUnavailable):
        step.outcome = "unconfirmed"

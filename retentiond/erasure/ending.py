"""Has the Gateway delete the sessions of a plan, and empty a main one."""

from dataclasses import replace

from retentiond.base.errors import Deferred
from retentiond.enforce.effect import CHANGED
from retentiond.erasure.plan import REASON, DoomedSession, Plan
from retentiond.erasure.recorder import Recorder
from retentiond.erasure.target import stores
from retentiond.layers.verdict import Verdict
from retentiond.openclaw import forgetting, gateway, writes


class Ending:
    def __init__(self, recorder: Recorder, plan: Plan) -> None:
        self._recorder, self._plan, self._world = recorder, plan, plan.world
        self._install, self._openclaw = plan.world.install, plan.world.settings.openclaw
        self.emptied: set[str] = set()

    def run(self) -> None:
        due: dict[str, list[Verdict]] = {}
        for doomed in self._plan.sessions:
            if doomed.main:
                with self._recorder.step("empty", doomed.agent.id, doomed.key, doomed.size):
                    self._empty(doomed)
                continue
            session = doomed.session
            if doomed.cold or session is None:
                with self._recorder.step("thaw", doomed.agent.id, doomed.key) as step:
                    self._make_deletable(doomed)
                if step.outcome != "done":
                    continue
                session = session or self._world.store(doomed.agent).sessions.get(doomed.key)
            verdict = Verdict("sessions", doomed.agent.id, doomed.key, "delete", REASON, doomed.subject, doomed.size)
            due.setdefault(doomed.agent.id, []).append(replace(verdict, session=session))
        for verdicts in due.values():
            self._recorder.carry_out(verdicts)

    def _make_deletable(self, doomed: DoomedSession) -> None:
        self._require_unchanged(doomed)
        with gateway.connect(self._install, self._openclaw) as connection:
            if doomed.session is None:
                forgetting.revive(connection, doomed.key)
            if doomed.cold:
                forgetting.thaw(connection, doomed.key)

    def _empty(self, doomed: DoomedSession) -> None:
        self._require_unchanged(doomed)
        with gateway.connect(self._install, self._openclaw) as connection:
            if doomed.cold:
                forgetting.thaw(connection, doomed.key)
            forgetting.empty(connection, doomed.agent.id, doomed.key)
        self.emptied.update(doomed.ids)
        if self._world.store(doomed.agent).era == "sqlite":
            writes.clear_titles(doomed.agent.database, doomed.key)

    def _require_unchanged(self, doomed: DoomedSession) -> None:
        if self._world.store(doomed.agent).sessions.get(doomed.key) != doomed.session:
            raise Deferred(CHANGED)

    def ended(self) -> set[str]:
        """The planned transcripts that are no longer in use. The others keep all that depends on them."""
        planned = {*self._plan.note.sessions, *(name for one in self._plan.sessions for name in one.ids)}
        unsure = {agent.id for agent in self._install.agents}
        for agent, store in stores(self._world):
            unsure.discard(agent.id)
            planned -= {*store.windows, *(session.id for session in store.sessions.values())}
        planned -= {name for one in self._plan.sessions if one.agent.id in unsure for name in one.ids}
        return planned | self.emptied | self._plan.target.emptied

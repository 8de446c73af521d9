"""Session entries: stale automation is deleted, and stale durable sessions are archived."""

from collections.abc import Iterable
from dataclasses import dataclass

from retentiond.base.findings import Finding
from retentiond.base.periods import DAY
from retentiond.config.holds import Holds, Subject
from retentiond.config.policy import Sessions
from retentiond.layers.aging import Period
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.openclaw.dependents import Dependents
from retentiond.openclaw.install import Agent
from retentiond.openclaw.sessions import Session, Store, is_main
from retentiond.openclaw.targets import Targets, read_targets

NAME = "sessions"
CHANNEL = "a channel conversation, which only a rule can delete"
UNGUARDED = "stale, but this OpenClaw release has no guarded way to archive it"


@dataclass(frozen=True)
class Facts:
    agent: Agent
    store: Store
    bound: dict[str, bool]
    dependents: Dependents
    targets: Targets
    main_key: str


def judge(agent: Agent, world: World) -> Judgement:
    policy = world.settings.policy_for(agent.id).sessions
    return decide(survey(agent, world), policy, world.holds, world.now, everything=world.everything)


def survey(agent: Agent, world: World) -> Facts:
    store = world.store(agent)
    bound, dependents = (world.bound_keys(store), world.dependents()) if store.sessions else ({}, Dependents())
    return Facts(agent, store, bound, dependents, read_targets(world.install, agent.id), world.install.main_key)


def decide(facts: Facts, policy: Sessions, holds: Holds, now: float, *, everything: bool) -> Judgement:
    rules, agents, verdicts = _Rules(policy, facts), (facts.agent.id,), []
    for session in _candidates(facts.store, policy, now, everything=everything):
        subject = Subject(agents, (session.key, *facts.store.ids_by_key.get(session.key, ())))
        verdict = Verdict(NAME, agents[0], session.key, "keep", "", subject, since=session.active, session=session)
        period = protection(session, facts) or holds.reason(subject) or rules.period_for(session)
        if isinstance(period, str):
            verdict.keep(period)
        else:
            period.judge(verdict, max(session.active or now, session.archived or 0), now)
        verdicts.append(verdict)
    verdicts.sort(key=lambda verdict: verdict.since or 0)
    findings = _meet_cap(facts, verdicts, rules, policy.max_entries, now) if policy.max_entries else []
    if facts.store.era == "jsonl":
        findings += _report_unguarded(facts, verdicts)
    return Judgement(verdicts, findings)


def protection(session: Session, facts: Facts) -> str | None:
    """Why no rule may remove this session. The gate asks again just before it acts."""
    if is_main(session.key, facts.main_key):
        return "the main session"
    if session.protection:
        return session.protection
    if session.active is None:
        return "it has no usable date"
    if facts.agent.entry is None:
        return "its agent is not in the Gateway's config"
    if session.key in facts.store.cold_keys:
        return "its transcript is in cold storage"
    if session.key in facts.store.board_keys:
        return "it has a board, which a delete would destroy"
    if session.key.lower() in facts.dependents.in_use:
        return "unfinished work or a bound conversation depends on it"
    return "an enabled job is bound to it" if facts.bound.get(session.key.lower()) else None


def _candidates(store: Store, policy: Sessions, now: float, *, everything: bool) -> Iterable[Session]:
    """A pass needs no verdict on a session that is too young for any period."""
    if everything or (policy.max_entries and len(store.sessions) > policy.max_entries):
        return store.sessions.values()
    periods = (policy.stale_after, policy.delete_archived_after, *(rule.stale_after for rule in policy.rules))
    latest = now - min(filter(None, periods)) + 1
    return [session for session in store.sessions.values() if session.active and session.active <= latest]


class _Rules:
    def __init__(self, policy: Sessions, facts: Facts) -> None:
        self._policy, self._facts = policy, facts
        self._periods: dict[tuple[int | None, str, bool, bool, bool], Period | str] = {}

    def period_for(self, session: Session) -> Period | str:
        """The period that ages a session, or the reason why none does."""
        number = None
        if rules := self._policy.rules:
            number = next((index for index, rule in enumerate(rules) if rule.matches(session.key)), None)
        key, facts = session.key.lower(), self._facts
        targeted, attached = key in facts.bound or facts.targets.include(key), key in facts.dependents.with_attachments
        case = (number, session.kind, session.archived is not None, targeted, attached)
        if case not in self._periods:
            self._periods[case] = self._period(*case)
        return self._periods[case]

    def _period(self, number: int | None, kind: str, archived: bool, targeted: bool, attached: bool) -> Period | str:
        # Reasons go into the ledger for good, so they cite a rule by its number: its glob may name a person.
        rule = None if number is None else self._policy.rules[number]
        cited = f"session rule {(number or 0) + 1}"
        action = rule.action if rule else None
        if action == "keep":
            return f"kept by {cited}"
        if kind == "channel" and action != "delete":
            return CHANNEL
        if archived and action != "delete":
            return Period("sessions.delete_archived_after", self._policy.delete_archived_after, action="delete")
        stale_after = (rule and rule.stale_after) or self._policy.stale_after
        usual = "delete" if kind == "automation" else "archive"
        deletes = (action or usual) == "delete"
        if targeted and not deletes:
            return "a heartbeat, a hook or a paused job sends to it, which an archived session would refuse"
        if attached and deletes and action is None:
            return "it has attachments that no archive would hold, so only a rule can delete it"
        return Period(cited if rule else "sessions.stale_after", stale_after, action="delete" if deletes else "archive")


def _meet_cap(facts: Facts, verdicts: list[Verdict], rules: _Rules, cap: int, now: float) -> list[Finding]:
    """The oldest eligible sessions count as stale. Archived ones do not count, as in OpenClaw."""
    live = [(verdict, verdict.session) for verdict in verdicts if verdict.session and not verdict.session.archived]
    excess = sum(verdict.action == "keep" or _unguarded(facts, verdict.action) for verdict, _ in live) - cap
    for verdict, session in live:
        if excess > 0 and verdict.action == "keep" and not verdict.protected and (verdict.since or now) <= now - DAY:
            period = rules.period_for(session)
            if isinstance(period, Period) and not _unguarded(facts, period.action):
                verdict.action, verdict.due = period.action, now
                verdict.reason = f"among the oldest, over sessions.max_entries ({cap})"
                excess -= 1
    if excess <= 0:
        return []
    reason = f"{excess} sessions over sessions.max_entries ({cap}) are protected, held or under a day old"
    remedy = (
        "raise the cap, or add a rule that deletes old channel conversations; `retentiond plan --all` has each reason"
    )
    return [Finding("limits", "max-entries", facts.agent.sessions_dir, reason, remedy, agent=facts.agent.id)]


def _unguarded(facts: Facts, action: str) -> bool:
    return action == "archive" and facts.store.era == "jsonl"


def _report_unguarded(facts: Facts, verdicts: list[Verdict]) -> list[Finding]:
    stale = [verdict.keep(UNGUARDED) for verdict in verdicts if verdict.action == "archive"]
    for verdict in verdicts:
        if verdict.then == "archive":
            verdict.keep("this OpenClaw release has no guarded way to archive it")
    reason = f"{len(stale)} stale sessions stay, because this OpenClaw release has no guarded way to archive them"
    remedy = 'upgrade OpenClaw to 2026.8 or later, or add a rule with action = "delete"'
    return (
        [Finding("limits", "unguarded", facts.agent.session_file, reason, remedy, agent=facts.agent.id)]
        if stale
        else []
    )

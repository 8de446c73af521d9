"""Where the Gateway's own policy deletes what ours keeps, or promises what it does not do."""

from collections.abc import Iterator

from retentiond.audit.disk import history_use
from retentiond.audit.rules import found
from retentiond.base.findings import Finding
from retentiond.base.periods import FOREVER, MINUTE, show_duration, show_size
from retentiond.config.policy import shared_notes
from retentiond.layers import sessions
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.openclaw import disk, maintenance
from retentiond.openclaw.install import Agent
from retentiond.openclaw.maintenance import Maintenance
from retentiond.openclaw.memory_settings import dreaming_window, promotion_window
from retentiond.openclaw.release import Release
from retentiond.openclaw.sessions import RUNNING, is_main
from retentiond.openclaw.workspace import Workspace

_NEAR = 0.9
_BUDGETED = (disk.ARCHIVES, disk.SIDECARS, disk.TRANSCRIPTS, disk.DATABASES, disk.WAL, disk.COLD)


def of_install(world: World, theirs: Maintenance) -> Iterator[Finding]:
    files = theirs.release.keeps_files
    if not files and theirs.archive_retention not in (None, FOREVER):
        reason = "is applied only when the Gateway cleans up a cron run, and never to reset archives"
        yield found("idle-archive-retention", maintenance.ARCHIVE_RETENTION, reason)
    setting, period = theirs.archive_expiry
    policies = [world.settings.policy_for(agent.id).archives for agent in world.install.agents]
    if period < (keep := max(policy.keep for policy in policies)):
        reason = f"lets the Gateway delete archives after {show_duration(period)}, with no undo,"
        yield found("prunes-archives", setting, f"{reason} while archives.keep is {show_duration(keep)}")
    for key in theirs.reset_keys:
        where = (
            "as an archive and a trajectory file" if files else "in the database, where archives.keep does not reach"
        )
        yield found("reset-is-not-deletion", key, f"starts a session afresh, but what was said stays {where}")


def of_agent(agent: Agent, world: World, theirs: Maintenance) -> Iterator[Finding]:
    if not theirs.enforcing or agent.entry is None:
        return
    facts, policy = sessions.survey(agent, world), world.settings.policy_for(agent.id).sessions
    verdicts = sessions.decide(facts, policy, world.holds, world.now, everything=True).verdicts
    if early := sum(_goes_early(verdict, facts.bound, theirs) for verdict in verdicts):
        reason = f"the Gateway deletes {early:,} of these sessions once idle for {show_duration(theirs.prune_after)}"
        reason += f" ({maintenance.PRUNE_AFTER}), though this policy keeps them longer"
        yield found("prunes-sessions", agent.sessions_dir, reason, agent.id)
    live = [session for session in facts.store.sessions.values() if not session.archived]
    cap, spared = f"{maintenance.MAX_ENTRIES} ({theirs.max_entries:,})", sum(map(theirs.spares, live))
    if spared > theirs.max_entries:
        reason = f"{spared:,} sessions are protected, so the Gateway cannot get under {cap}"
        yield found("entry-cap-blocked", agent.sessions_dir, reason, agent.id)
    elif len(live) > _NEAR * theirs.max_entries and spared < len(live):
        reason = f"has {len(live):,} sessions; over {cap} the Gateway prunes the oldest, whatever their age"
        yield found("entry-cap", agent.sessions_dir, reason, agent.id)
    if disk_is_tight(agent, world, theirs):
        total, budget = _used(agent, world, _BUDGETED), f"{maintenance.MAX_DISK} ({show_size(theirs.max_disk)})"
        rest = total - _used(agent, world, (disk.ARCHIVES,))
        if rest > theirs.max_disk and spared == len(live):
            reason = f"uses {show_size(rest)} without its archives, over {budget}, and every session is protected"
            yield found("disk-budget-blocked", agent.sessions_dir, reason, agent.id)
        else:
            reason = f"uses {show_size(total)}; over {budget} the Gateway evicts history, with no undo"
            yield found("disk-budget", agent.sessions_dir, reason, agent.id)


def of_workspace(workspace: Workspace, world: World, release: Release) -> Iterator[Finding]:
    keep, window = shared_notes(world.policies(workspace)).keep, dreaming_window(world.install, release)
    promotes, leave = promotion_window(world.install), f"but they leave after {show_duration(keep)}"
    if keep < window:
        reason = f"dreaming reads notes for {show_duration(window)}, {leave}"
        yield found("dreaming-window", workspace.path, reason, workspace.owner, window=show_duration(window))
    elif window and keep < promotes:
        reason = f"dreaming can promote from recalled notes for {show_duration(promotes)}, {leave}"
        yield found("promotion-window", "notes.keep", reason, window=show_duration(promotes))


def disk_is_tight(agent: Agent, world: World, theirs: Maintenance) -> bool:
    return theirs.enforcing and _used(agent, world, _BUDGETED) > _NEAR * theirs.max_disk


def _used(agent: Agent, world: World, uses: tuple[disk.Use, ...]) -> int:
    return sum(share.size for share in history_use(world).get(agent.id, ()) if share.use in uses)


def _goes_early(verdict: Verdict, bound: dict[str, bool], theirs: Maintenance) -> bool:
    session = verdict.session
    if session is None or session.active is None or not theirs.may_delete(session):
        return False
    # These are in regular use, so they do not go idle.
    if is_main(session.key, theirs.main_key) or bound.get(session.key.lower()) or session.protection == RUNNING:
        return False
    ours = verdict.due if "delete" in (verdict.action, verdict.then) else FOREVER
    return session.active + theirs.prune_after + MINUTE < ours

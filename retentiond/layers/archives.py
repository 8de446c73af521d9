"""Transcript archives, and the copies and sidecars of transcripts that no session refers to."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from retentiond.base.findings import Finding
from retentiond.base.folders import FileRef, file_in, open_folder, walk
from retentiond.base.periods import DAY, show_size
from retentiond.config.holds import Holds, Subject
from retentiond.config.policy import Policy
from retentiond.config.values import NO_UNDO
from retentiond.layers.aging import Period
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.openclaw import archives, database
from retentiond.openclaw.archives import ArchiveRow
from retentiond.openclaw.install import Agent
from retentiond.openclaw.names import Artifact, parse_artifact, session_id_of
from retentiond.openclaw.sessions import Store

NAME = "archives"


class Archive(NamedTuple):
    item: str
    subject: Subject
    since: float
    file: FileRef | None
    row: ArchiveRow | None
    protection: str | None


@dataclass(frozen=True)
class Facts:
    owner: str
    folder: str
    archives: list[Archive]
    disk_use: dict[str, int]  # Measured only under `max_disk`.


def judge(agent: Agent, world: World) -> Judgement:
    sharers = world.sharers(agent)
    if agent != sharers[0]:
        return Judgement()
    policies = [world.settings.policy_for(other.id) for other in sharers]
    return decide(survey(sharers, world), policies, world.holds, world.now)


def survey(sharers: list[Agent], world: World) -> Facts:
    agent, agents = sharers[0], tuple(other.id for other in sharers)
    horizon, names = world.archive_horizon(agent), world.listing(agent)
    artifacts = {name: artifact for name in names if (artifact := parse_artifact(name))}
    databases = {other.database for other in sharers if os.path.lexists(other.database)}
    rows = {name: row for path in databases for name, row in archives.read_rows(path, horizon, artifacts).items()}
    # An unreadable store raises, which keeps everything: it may refer to these files, or know their keys.
    stores = [world.store(other) for other in sharers] if artifacts or rows else []
    root, restored, present = agent.sessions_root, world.records.catalog.restored(), set(names)
    protections = {name: _protection(name, artifact, stores, present) for name, artifact in artifacts.items()}
    wanted = [name for name in {**artifacts, **rows} if world.everything or not protections.get(name) or name in rows]
    found = []
    for name, file, obstacle in _look_up(root, wanted, rows):
        artifact, row = artifacts.get(name) or parse_artifact(name), rows.get(name)
        item = f"{agent.sessions_dir}/{name}"
        dates = [artifact and artifact.stamp, row and row.created_at / 1000]
        since = max(filter(None, dates), default=file.mtime if file else world.now)
        protection = obstacle or protections.get(name) or (row and _row_protection(row, artifact))
        subject = _subject(agents, item, root, name, artifact, row, stores, present)
        found.append(Archive(item, subject, max(since, restored.get(item, 0)), file, row, protection))
    budgeted = any(world.settings.policy_for(name).sessions.max_disk for name in agents)
    return Facts(",".join(agents), agent.sessions_dir, found, _disk_use(root, databases) if budgeted else {})


def decide(facts: Facts, policies: list[Policy], holds: Holds, now: float) -> Judgement:
    keep, undo = max(policy.archives.keep for policy in policies), max(policy.archives.undo for policy in policies)
    period, verdicts = Period("archives.keep", keep, undo), []
    for item, subject, since, file, row, protection in facts.archives:
        size = file.size if file else row.size if row else 0
        verdict = period.judge(
            Verdict(NAME, facts.owner, item, "keep", "", subject, size, file=file, row=row), since, now
        )
        verdicts.append(verdict.keep(reason) if (reason := protection or holds.reason(subject)) else verdict)
    verdicts.sort(key=lambda verdict: verdict.since or 0)
    budgets = [policy.sessions.max_disk for policy in policies]
    findings = _meet_budget(facts, verdicts, max(filter(None, budgets)), now) if all(budgets) else []
    return Judgement(verdicts, findings)


def _meet_budget(facts: Facts, verdicts: list[Verdict], budget: int, now: float) -> list[Finding]:
    """Send the oldest archives early, but only if that is enough: otherwise history would go for nothing."""
    excess = (
        sum(facts.disk_use.values()) - budget - sum(_frees(verdict) for verdict in verdicts if verdict.action != "keep")
    )
    early = []
    for verdict in verdicts:
        if excess > 0 and verdict.action == "keep" and not verdict.protected and (verdict.since or now) <= now - DAY:
            early.append(verdict)
            excess -= _frees(verdict)
    if excess > 0:
        holders = ", ".join(
            f"{name} {show_size(size)}" for name, size in sorted(facts.disk_use.items(), key=lambda pair: -pair[1])
        )
        reason = f"over sessions.max_disk ({show_size(budget)}) by {show_size(excess)}"
        reason += f" even without every eligible archive: {holders}"
        remedy = "raise the budget, lift holds, or delete sessions through a rule or delete_archived_after"
        return [Finding("limits", "max-disk", facts.folder, reason, remedy, agent=facts.owner)]
    for verdict in early:
        verdict.action, verdict.undo, verdict.due = "remove", NO_UNDO, now
        verdict.reason = f"among the oldest, over sessions.max_disk ({show_size(budget)})"
    return []


def _frees(verdict: Verdict) -> int:
    return (verdict.file.size if verdict.file else 0) + (verdict.row.size if verdict.row else 0)


def _look_up(root: str, names: list[str], rows: dict[str, ArchiveRow]) -> list[tuple[str, FileRef | None, str | None]]:
    """Each name with its file, and what is odd about it. A row can outlive its file and its folder."""
    odd = [(name, None, "its name is not a plain file name") for name in names if "/" in name or "\0" in name]
    plain = [name for name in names if "/" not in name and "\0" not in name]
    if not plain or not os.path.lexists(root):
        return [*odd, *((name, None, None) for name in plain if name in rows)]
    found: list[tuple[str, FileRef | None, str | None]] = [*odd]
    with open_folder(root) as folder:
        for name in plain:
            if file := file_in(folder, root, name):
                found.append((name, file, None))
            elif os.path.lexists(f"{root}/{name}"):
                found.append((name, None, "not a regular file"))
            elif name in rows:
                found.append((name, None, None))
    return found


def _protection(name: str, artifact: Artifact, stores: list[Store], present: set[str]) -> str | None:
    if artifact.kind in ("deleted", "reset"):
        return None
    transcript, session_id = f"{artifact.stem}.jsonl", session_id_of(artifact.stem)
    for store in stores:
        if store.doubt:
            return store.doubt
        in_use = session_id in store.referenced or transcript in store.referenced
        if name in store.referenced or (in_use and artifact.kind == "trajectory"):
            return "a session refers to it"
        if in_use and transcript not in present and session_id not in store.windows:
            return "it may be the only copy of a session's transcript"
    return None


def _row_protection(row: ArchiveRow, artifact: Artifact | None) -> str | None:
    if artifact is None or artifact.kind not in ("deleted", "reset"):
        return "its row names a file that is not an archive"
    return "the Gateway has not published it yet" if row.published_at is None else None


def _subject(
    agents: tuple[str, ...],
    item: str,
    root: str,
    name: str,
    artifact: Artifact | None,
    row: ArchiveRow | None,
    stores: list[Store],
    present: set[str],
) -> Subject:
    if row:
        return Subject(agents, (item, name, row.session_id, row.session_key))
    stem = artifact.stem if artifact else name
    session_id = session_id_of(stem)
    key = next(filter(None, (store.key_by_id.get(session_id) for store in stores)), None)
    if key is None and f"{stem}.trajectory.jsonl" in present:
        key = archives.key_in_trajectory(root, stem)
    return Subject(agents, (item, name, session_id, key)) if key else Subject(agents, (item, name, session_id), True)


def _disk_use(root: str, databases: set[str]) -> dict[str, int]:
    use = {"archives and sidecars": 0, "transcripts and other files": 0, "database": 0}
    for file in walk(root, lambda _: True, lambda name: ".sqlite" not in name, []):
        use["archives and sidecars" if parse_artifact(file.name) else "transcripts and other files"] += file.size
    for path in databases:
        with database.connect(path) as connection:
            use["database"] += database.used_bytes(connection)
    return use

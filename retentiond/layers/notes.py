"""Daily notes, and the dreaming reports that quote them."""

from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from retentiond.base.findings import unreadable_findings
from retentiond.base.folders import FileRef, require_sound_links
from retentiond.base.moments import end_of_day
from retentiond.base.periods import DAY, FOREVER
from retentiond.config.holds import Subject
from retentiond.config.policy import Notes, shared_notes
from retentiond.layers.aging import Period
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.openclaw.workspace import Workspace, may_hold_notes, note_day

NAME = "notes"


class Note(NamedTuple):
    item: str
    subject: Subject
    day: date
    touched: float
    file: FileRef


def judge(workspace: Workspace, world: World) -> Judgement:
    sharers = [other for other in world.install.workspaces if other.memory_root == workspace.memory_root]
    if workspace != sharers[0]:
        return Judgement()
    policy = shared_notes([policy for other in sharers for policy in world.policies(other)])
    unreadable: list[tuple[str, OSError]] = []
    notes = survey(sharers, world, policy, unreadable)
    verdicts = decide(notes, policy, world.install.zone, world.now)
    return Judgement(verdicts, unreadable_findings(workspace.owner, unreadable))


def survey(sharers: list[Workspace], world: World, policy: Notes, unreadable: list[tuple[str, OSError]]) -> list[Note]:
    """`sharers` are the workspaces whose `memory` is one and the same folder."""
    workspace, agents = sharers[0], tuple(dict.fromkeys(agent for other in sharers for agent in other.agents))
    require_sound_links(workspace.item("memory"))
    latest = date.max
    if not world.everything:
        latest = datetime.fromtimestamp(max(world.now - policy.keep, DAY), world.install.zone).date() + timedelta(1)
    restored, notes = world.records.catalog.restored(), []

    def want(relative: str) -> bool:
        day = note_day(relative)
        return day is not None and day <= latest

    for relative, file in workspace.files(may_hold_notes, want, unreadable):
        item, names = workspace.item(relative), tuple(name for other in sharers for name in other.names(relative))
        if day := note_day(relative):
            notes.append(Note(item, Subject(agents, names), day, max(file.mtime, restored.get(item, 0)), file))
    return notes


def decide(notes: list[Note], policy: Notes, zone: tzinfo, now: float) -> list[Verdict]:
    period, verdicts = Period("notes.keep", policy.keep, policy.undo), []
    for item, subject, day, touched, file in sorted(notes, key=lambda note: (note.day, note.item)):
        due = FOREVER if policy.keep == FOREVER else max(end_of_day(day, zone, policy.keep), touched + policy.keep)
        verdict = Verdict(NAME, ",".join(subject.agents), item, "keep", "", subject, file.size, file=file)
        day_ends = end_of_day(day, zone)
        # Today's note is not from the future, though its day has not ended.
        is_today = end_of_day(day, zone, -DAY) <= now < day_ends
        verdicts.append(period.judge(verdict, max(now if is_today else day_ends, touched), now, due))
    return verdicts

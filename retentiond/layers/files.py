"""Other files in a workspace that the operator's `[[files]]` globs name."""

import os
from typing import NamedTuple

from retentiond.base.findings import unreadable_findings
from retentiond.base.folders import FileRef
from retentiond.base.globs import may_contain, path_matches
from retentiond.config.holds import Subject
from retentiond.config.policy import FileRule, Policy
from retentiond.layers.aging import Period
from retentiond.layers.verdict import Judgement, Verdict
from retentiond.layers.world import World
from retentiond.openclaw.workspace import Workspace, is_own_state, kind_of, note_day

NAME = "files"


class Matched(NamedTuple):
    relative: str
    touched: float
    file: FileRef
    protection: str | None


def judge(workspace: Workspace, world: World) -> Judgement:
    policies = world.policies(workspace)
    globs = {rule.match for policy in policies for rule in policy.files}
    unreadable: list[tuple[str, OSError]] = []
    matched = survey(workspace, world, globs, unreadable) if globs else []
    return Judgement(decide(workspace, matched, policies, world.now), unreadable_findings(workspace.owner, unreadable))


def survey(workspace: Workspace, world: World, globs: set[str], unreadable: list[tuple[str, OSError]]) -> list[Matched]:
    def enter(folder: str) -> bool:
        return folder.rpartition("/")[2] != ".git" and any(may_contain(glob, folder) for glob in globs)

    def want(relative: str) -> bool:
        return note_day(relative) is None and any(path_matches(glob, relative) for glob in globs)

    restored, matched = world.records.catalog.restored(), []
    shared_memory = sum(other.memory_root == workspace.memory_root for other in world.install.workspaces) > 1
    in_state_dir = workspace.root == os.path.realpath(world.install.state_dir)
    linked = _link_targets(workspace)
    for relative, file in workspace.files(enter, want, unreadable, world.foreign_folders(workspace)):
        protection = None
        if kind_of(relative) in ("curated", "diary", "bootstrap") or file.path in linked:
            protection = "a curated or bootstrap file"
        elif is_own_state(relative) or (in_state_dir and not relative.startswith("memory/")):
            protection = "OpenClaw's own state"
        elif shared_memory and relative.startswith("memory/"):
            protection = "its folder belongs to another workspace too"
        # A move keeps the mtime, so a file that was just filed away would go at once without its ctime.
        touched = max(file.mtime, file.ctime_ns / 1e9, restored.get(workspace.item(relative), 0))
        matched.append(Matched(relative, touched, file, protection))
    return matched


def decide(workspace: Workspace, matched: list[Matched], policies: list[Policy], now: float) -> list[Verdict]:
    verdicts = []
    for relative, touched, file, protection in sorted(matched):
        subject = Subject(workspace.agents, workspace.names(relative))
        verdict = Verdict(
            NAME, workspace.owner, workspace.item(relative), "keep", "", subject, file.size, touched, file=file
        )
        rules = [rule for policy in policies if (rule := _first_match(policy, relative))]
        if protection or len(rules) < len(policies):
            verdicts.append(verdict.keep(protection or "another agent of this workspace has no rule for it"))
            continue
        longest = max(rules, key=lambda rule: rule.keep)
        verdict.rule = longest.match
        period = Period("its [[files]] rule", longest.keep, max(rule.undo for rule in rules))
        verdicts.append(period.judge(verdict, touched, now))
    return verdicts


def _first_match(policy: Policy, relative: str) -> FileRule | None:
    return next((rule for rule in policy.files if path_matches(rule.match, relative)), None)


def _link_targets(workspace: Workspace) -> set[str]:
    """The files behind curated and bootstrap files that are links."""
    try:
        names = os.listdir(workspace.root)
    except OSError:
        return set()
    return {os.path.realpath(f"{workspace.root}/{name}") for name in names if kind_of(name) != "other"}

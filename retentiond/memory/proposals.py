"""The edits that the checks propose for a file, one for each check."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from retentiond import checks
from retentiond.base.errors import Deferred
from retentiond.config.checks import Checks
from retentiond.enforce.in_place import Patch, require_editable
from retentiond.enforce.memory_edits import Purpose
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.memory.documents import Scope, document

_EDITS = (("secrets", "redact", "; rotate what was exposed"), ("entries", "prune", ""))


class Proposal(NamedTuple):
    purpose: Purpose
    patches: list[Patch]


def proposals(hits: list[checks.Hit], policy: Checks) -> Iterator[Proposal]:
    """Those of two checks may overlap, so a file is read again after each is applied."""
    for check, action, advice in _EDITS:
        if chosen := [(hit.finding.rule, hit.edit) for hit in hits if hit.edit and hit.finding.check == check]:
            rules = ", ".join(sorted({rule for rule, _ in chosen})[:5])
            purpose = Purpose(
                action, check, f"{len(chosen)} found by {check} ({rules}){advice}", getattr(policy, check).undo
            )
            yield Proposal(purpose, [(edit.start, edit.end, edit.replacement) for _, edit in chosen])


def planned_edits(world: World) -> Iterator[Verdict]:
    """What enforce would edit now. A file that cannot be read is for `check` to report."""
    for workspace in world.install.workspaces:
        scope = Scope(workspace, world)
        scope.load_scanner()
        for relative in sorted(scope.files([])):
            try:
                content = scope.read(relative)
                obstacle = world.holds.reason(content.subject) or _obstacle(content.file.path)
            except OSError:
                continue
            hits = checks.check_text(document(content), scope.policy, scope.context, [check for check, *_ in _EDITS])
            for purpose, _ in proposals(hits, scope.policy):
                facts = (purpose.reason, content.subject, len(content.data))
                verdict = Verdict(
                    purpose.layer,
                    workspace.owner,
                    content.item,
                    "redact" if purpose.action == "redact" else "prune",
                    *facts,
                    due=world.now,
                )
                yield verdict.keep(obstacle) if obstacle else verdict


def _obstacle(path: str) -> str | None:
    try:
        require_editable(os.lstat(path))
    except Deferred as error:
        return error.reason
    return None

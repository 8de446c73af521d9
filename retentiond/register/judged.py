"""The layers' verdicts, with the tier of each and the date on which its last copy goes."""

from retentiond.base.periods import FOREVER
from retentiond.layers import debris, sessions, vault
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.openclaw.sessions import is_main
from retentiond.openclaw.workspace import kind_of
from retentiond.register.rows import Row, Tier


def row_of(verdict: Verdict, world: World) -> Row:
    unreached = verdict.session is not None and (
        is_main(verdict.item, world.install.main_key) or verdict.reason == sessions.CHANNEL
    )
    return Row(_tier(verdict), verdict, _gone(verdict, world), unreached)


def tier_of(relative: str) -> Tier:
    kind = kind_of(relative)
    if kind == "diary" or relative.startswith("memory/dreaming/"):
        return "review"
    if relative.startswith("memory/.dreams/"):
        return "derived"
    return "curated" if kind in ("curated", "bootstrap") else "episodic"


def _tier(verdict: Verdict) -> Tier:
    layer = verdict.stored.layer if verdict.stored else verdict.layer
    if layer in ("archives", sessions.NAME):
        return "episodic"
    if layer == debris.NAME:
        return "derived"
    # A workspace file's first name is its path inside the workspace.
    return tier_of(verdict.subject.names[0] if verdict.subject.names else "")


def _gone(verdict: Verdict, world: World) -> float:
    """If enforce runs from now on, and nothing touches the item again."""
    action, leaves = verdict.then if verdict.action == "keep" else verdict.action, max(verdict.due, world.now)
    if action == "keep":
        return FOREVER
    if verdict.layer == sessions.NAME:
        # Its transcript becomes an archive.
        policy = world.settings.policy_for(verdict.agent)
        shelved = policy.sessions.delete_archived_after if action == "archive" else 0
        return leaves + shelved + policy.archives.keep + policy.archives.undo
    return leaves + (verdict.undo if action == "vault" and verdict.layer != vault.NAME else 0)

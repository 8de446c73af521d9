"""The `overwrite` check: files that lost their content, vanished, changed when they should not, or went stale."""

from collections.abc import Iterator

from retentiond.base.findings import Finding, Severity
from retentiond.base.globs import path_matches
from retentiond.base.periods import show_age, show_duration, show_size
from retentiond.checks import dreaming
from retentiond.checks.reporting import allowed, any_match, applies
from retentiond.checks.sketches import Sketch
from retentiond.checks.types import Context, Document, Hit, Kind
from retentiond.config.checks import Checks, Overwrite

# OpenClaw tells the agent to delete the first and to keep rewriting the second.
_SCRATCH = ("BOOTSTRAP.md", "HEARTBEAT.md")
_SMALLEST_LOSS = 200
_RESTORE = "If that was not meant, go back: `retentiond restore PATH --replace`, for a curated file."


def check_change(
    item: str, relative: str, kind: Kind, before: Sketch, after: Document | None, policy: Checks, context: Context
) -> list[Finding]:
    """Judge one change of a file. `after` is None if the file vanished."""
    if not applies(policy.overwrite, relative):
        return []
    verdict = _judge(relative, kind, before, after, policy.overwrite, context)
    if verdict is None:
        return []
    rule, reason, severity = verdict
    fingerprint = context.fingerprint(before.digest)
    finding = Finding("overwrite", rule, item, reason, _RESTORE, severity, fingerprint=fingerprint)
    return [] if allowed(policy.overwrite, finding) else [finding]


def _judge(
    relative: str, kind: Kind, before: Sketch, after: Document | None, policy: Overwrite, context: Context
) -> tuple[str, str, Severity] | None:
    fixed, growing = any_match(policy.never_change, relative), any_match(policy.only_grow, relative)
    if not (fixed or growing) and (relative in _SCRATCH or dreaming.is_report(relative)):
        return None
    if after is None:
        minor = kind == "note" and not (fixed or growing)
        return "vanished", f"is gone ({show_size(before.size)}), and not by retentiond", "info" if minor else "warning"
    grew = before.is_start_of(after.data, context)
    sizes = f"{show_size(before.size)} before, {show_size(len(after.data))} now"
    if fixed and not (grew and len(after.data.rstrip()) == before.length):
        return "changed", f"should never change, but did ({sizes})", "warning"
    if grew:
        return None
    if growing:
        return "rewritten", f"should only grow, but earlier text changed ({sizes})", "warning"
    if kind == "other" or _fresh_within(relative, policy):
        return None
    lost, dreamt_lost = before.missing_from(after.data, context)
    whole = before.written_size
    # Dreaming drops and replaces only its own text, and leaves its marks behind when it does.
    if not (dreaming.just_promoted(after) or any(dreaming.blocks(after.data))):
        lost, whole = lost + dreamt_lost, before.size
    if lost >= _SMALLEST_LOSS and lost * 100 >= whole * policy.lost_percent:
        return "content-lost", f"lost about {lost * 100 // whole}% of its text in one change ({sizes})", "warning"
    return None


def check_vanished(workspace_item: str, count: int, policy: Checks) -> list[Finding]:
    """Judge the number of notes that vanished from one workspace at once."""
    if policy.overwrite.action == "off" or count < policy.overwrite.vanished_notes:
        return []
    reason = f"{count:,} notes vanished at once, and not by retentiond"
    remedy = "Look for a clean-up job, a sync tool or a command that the agent ran; restore them from a backup."
    return [Finding("overwrite", "notes-vanished", workspace_item, reason, remedy, "critical")]


def check_fresh(document: Document, policy: Checks, context: Context) -> Iterator[Hit]:
    within = _fresh_within(document.relative, policy.overwrite)
    age = context.now - document.modified
    if within and age > within:
        reason = f"was last written {show_age(age)} ago, and should be every {show_duration(within)}"
        yield Hit(Finding("overwrite", "stale", document.item, reason, "Check the job or the habit that updates it."))


def depends_on_time(document: Document, policy: Checks) -> bool:
    return applies(policy.overwrite, document.relative) and bool(_fresh_within(document.relative, policy.overwrite))


def extra_globs(policy: Checks) -> list[str]:
    """The files that the operator's options name, which must be watched too."""
    section = policy.overwrite
    globs = (*section.never_change, *section.only_grow, *(fresh.match for fresh in section.fresh))
    return [] if section.action == "off" else list(dict.fromkeys(globs))


def _fresh_within(relative: str, policy: Overwrite) -> float | None:
    return next((fresh.within for fresh in policy.fresh if path_matches(fresh.match, relative)), None)

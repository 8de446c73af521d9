"""The checks on memory files. Each is pure: text and policy in, findings and proposed edits out."""

import codecs
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from retentiond.base.findings import Finding
from retentiond.checks import entries, injection, overwrite, secrets
from retentiond.checks.budget import check_budget
from retentiond.checks.overwrite import check_change, check_vanished, extra_globs
from retentiond.checks.reporting import allowed, applies
from retentiond.checks.sketches import Sketch, sketch
from retentiond.checks.types import BootstrapLimits, Context, Document, Edit, Hit, Kind
from retentiond.config.checks import Checks

__all__ = [
    "TEXT_CHECKS",
    "BootstrapLimits",
    "Context",
    "Document",
    "Edit",
    "Hit",
    "Kind",
    "Sketch",
    "check_budget",
    "check_change",
    "check_text",
    "check_vanished",
    "depends_on_time",
    "extra_globs",
    "sketch",
    "warm_up",
]

# The checks that need only one file, by the name of their table in the config.
TEXT_CHECKS: dict[str, Callable[[Document, Checks, Context], Iterable[Hit]]] = {
    "secrets": secrets.check,
    "injection": injection.check,
    "entries": entries.check,
    "overwrite": overwrite.check_fresh,
}


def check_text(document: Document, policy: Checks, context: Context, only: Collection[str] | None = None) -> list[Hit]:
    """Run the checks that need only this file. One check's edits never overlap; those of two checks may."""
    hits: list[Hit] = []
    if document.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and b"\0" in document.data:
        reason = "is saved as UTF-16, which neither the checks nor OpenClaw can read"
        hits.append(Hit(Finding("access", "not-utf-8", document.item, reason, "Save it as UTF-8.")))
    for name, check in TEXT_CHECKS.items():
        section = getattr(policy, name)
        if (only is None or name in only) and applies(section, document.relative):
            hits += (hit for hit in check(document, policy, context) if not allowed(section, hit.finding))
    return hits


def depends_on_time(document: Document, policy: Checks) -> bool:
    """Whether these same bytes can give another result on a later day, or once another file is gone."""
    return entries.depends_on_time(document, policy) or overwrite.depends_on_time(document, policy)


def warm_up(policy: Checks, cache_dir: Path | None) -> None:
    """Load the secret scanner now, so that the first write does not wait for it."""
    if policy.secrets.action != "off":
        secrets.warm_up(cache_dir)

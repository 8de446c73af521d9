"""The doctor's report, as one document."""

from collections.abc import Callable
from typing import Any

from retentiond.audit import audit, gateway_findings
from retentiond.audit.disk import disk_table
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding
from retentiond.base.periods import show_time
from retentiond.layers import LAYERS, judge_all
from retentiond.layers.world import World
from retentiond.openclaw.release import find_release

STEPS = len(LAYERS) + 3
_ORDER = ("critical", "warning", "info")


def make_report(world: World, advance: Callable[[int], None]) -> dict[str, Any]:
    findings = []
    for layer, _, judgement in judge_all(world):
        findings += judgement.findings
        advance(list(LAYERS).index(layer))
    for step, part in enumerate((audit, gateway_findings), len(LAYERS) + 1):
        findings += part(world)
        advance(step)
    unique = {finding.key: finding for finding in reversed(findings)}.values()
    return {
        "at": show_time(world.now),
        "state_dir": world.install.state_dir,
        "release": find_release(world.install).name,
        "findings": [one.fields() for one in sorted(unique, key=lambda one: (_ORDER.index(one.severity), one.key))],
        "disk": disk_table(world),
    }


def halted_report(place: str, error: Problem, now: float) -> dict[str, Any]:
    """For an install that cannot be looked at. The daemon has the same finding."""
    finding = Finding("access", "halted", place, error.reason, error.remedy, "critical")
    return {"at": show_time(now), "state_dir": place, "release": None, "findings": [finding.fields()], "disk": []}

"""The plan: every layer's verdicts, as one document."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from retentiond.base.periods import FOREVER, show_duration, show_time
from retentiond.config.mistakes import unknown_variables
from retentiond.engine.looking import View
from retentiond.layers import judge_all
from retentiond.layers.verdict import Judgement, Verdict, action_fields


def make_plan(view: View, *, with_edits: bool) -> dict[str, Any]:
    summary: list[dict[str, Any]] = []
    items: list[dict[str, Any]] = []
    findings: dict[object, object] = {}
    for layer, owner, judgement in _judgements(view, with_edits):
        verdicts = judgement.verdicts
        due = [verdict for verdict in verdicts if verdict.action != "keep"]
        summary.append(
            {
                "agent": owner,
                "layer": layer,
                "items": len(verdicts),
                "bytes": sum(verdict.size for verdict in verdicts),
                "due": len(due),
                "due_bytes": sum(verdict.size for verdict in due),
                "next_due": show_time(min((one.due for one in verdicts if one.action == "keep"), default=FOREVER)),
            }
        )
        items += map(describe_verdict, verdicts)
        findings |= {finding.key: finding.fields() for finding in judgement.findings}
    settings = view.world.settings
    if settings.holds or settings.agents or settings.files or settings.sessions.rules or unknown_variables():
        from retentiond.audit import audit_config

        findings |= {finding.key: finding.fields() for finding in audit_config(view.world)}
    return {
        "at": show_time(view.world.now),
        "mode": view.config.mode,
        "mode_source": view.config.mode_source,
        "state_dir": view.world.install.state_dir,
        "with_edits": with_edits,
        "waiting": view.wait_reason,
        "summary": sorted(summary, key=lambda group: (not group["agent"], group["agent"])),
        "items": items,
        "findings": list(findings.values()),
    }


def _judgements(view: View, with_edits: bool) -> Iterator[tuple[str, str, Judgement]]:
    for layer, unit, judgement in judge_all(view.world):
        yield layer, unit.owner, judgement
    if with_edits:
        from retentiond.memory.proposals import planned_edits

        for owner, verdicts in groupby(planned_edits(view.world), key=lambda verdict: verdict.agent):
            yield "checks", owner, Judgement(list(verdicts))


def describe_verdict(verdict: Verdict) -> dict[str, Any]:
    return action_fields(verdict) | {
        "since": show_time(verdict.since),
        "due": show_time(verdict.due),
        "then": verdict.then if verdict.then != "keep" else None,
        "undo": show_duration(verdict.undo) if "vault" in (verdict.action, verdict.then) else None,
    }

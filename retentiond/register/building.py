"""Gathers the rows, and makes the document that every format is written from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from retentiond.base.findings import Finding, failure_finding, unreadable_findings
from retentiond.base.periods import show_time
from retentiond.engine.looking import View
from retentiond.layers import archives, judge_all
from retentiond.layers.world import World
from retentiond.register import curated, derived, history
from retentiond.register.judged import row_of
from retentiond.register.rows import TIERS, Row


@dataclass
class Register:
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add(self, agent: str | None, place: str, rows: Iterator[Row]) -> None:
        """What cannot be read is named, so that the register never passes for complete when it is not."""
        try:
            for row in rows:
                self.rows.append(row)
        except Exception as error:
            self.findings.append(failure_finding(agent, place, error))


def gather(world: World, advance: Callable[[int], None]) -> Register:
    register = Register()
    for _, _, judgement in judge_all(world):
        register.rows += (row_of(verdict, world) for verdict in judgement.verdicts)
        register.findings += judgement.findings
        advance(len(register.rows))
    sessions = {(row.verdict.agent, row.verdict.item): row for row in register.rows if row.verdict.session}
    stored = [row for row in register.rows if row.verdict.layer == archives.NAME]
    for agent in world.install.agents:
        register.add(agent.id, agent.sessions_dir, history.rows(agent, world, sessions))
        register.add(agent.id, agent.index_database, derived.of_agent(agent))
        advance(len(register.rows))
    claimed = {row.verdict.file.path for row in register.rows if row.verdict.file}
    for workspace in world.install.workspaces:
        unreadable: list[tuple[str, OSError]] = []
        before = len(register.rows)
        register.add(workspace.owner, workspace.path, curated.rows(workspace, world, claimed, unreadable))
        claimed.update(row.verdict.file.path for row in register.rows[before:] if row.verdict.file)
        register.findings += unreadable_findings(workspace.owner, unreadable)
    register.add(None, world.install.state_database, derived.of_install(world))
    register.add(None, world.install.state_dir, derived.of_read_cache(world, stored))
    register.rows.sort(key=lambda row: (TIERS.index(row.tier), row.line is not None, row.verdict.layer))
    return register


def make_document(register: Register, view: View) -> dict[str, Any]:
    groups: dict[tuple[str, str], list[Row]] = {}
    for row in register.rows:
        groups.setdefault((row.tier, row.verdict.layer), []).append(row)
    return {
        "at": show_time(view.world.now),
        "mode": view.config.mode,
        "state_dir": view.world.install.state_dir,
        "ledger_head": view.world.records.ledger.head(),
        "summary": [_summary(tier, layer, rows) for (tier, layer), rows in groups.items()],
        "items": [row.fields() for row in register.rows],
        "findings": list({finding.key: finding.fields() for finding in register.findings}.values()),
    }


def _summary(tier: str, layer: str, rows: list[Row]) -> dict[str, Any]:
    return {
        "tier": tier,
        "layer": layer,
        "items": len(rows),
        "bytes": sum(row.verdict.size for row in rows if row.line is None),
        "unreached_bytes": sum(row.verdict.size for row in rows if row.unreached),
        "oldest": show_time(min(filter(None, (row.verdict.since for row in rows)), default=None)),
        "next_due": show_time(min(row.verdict.due for row in rows)),
    }

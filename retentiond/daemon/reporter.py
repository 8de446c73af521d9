"""What the daemon says about itself: the status file, the metrics and the hourly summary."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from retentiond import __version__
from retentiond.base.errors import Problem, describe
from retentiond.base.findings import Finding
from retentiond.base.periods import FOREVER, HOUR, MINUTE
from retentiond.engine.engine import Engine
from retentiond.records.status import write_report

_MOST_FINDINGS = 1000


class Reporter:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._gate = engine, engine.gate
        self._started = self._gate.clock.now()
        self._summarised = self._gate.clock.steady()
        self._counts_then: Counter[tuple[str, str, str]] = Counter()
        self._written_at, self._gist = -FOREVER, ""
        self._findings_written = -1

    def publish(self, watcher: dict[str, Any], stalled: list[str]) -> None:
        """Writes at once if something changed that matters, and otherwise once a minute."""
        engine, config = self._engine, self._gate.config.current()
        states = [health.gist() for health in engine.health.values()]
        gist = repr((config.mode, config.mode_source, config.rejected, watcher, stalled, states, engine.board.changes))
        if gist == self._gist and self._gate.clock.steady() - self._written_at < MINUTE - 1:
            return
        self._written_at, self._gist = self._gate.clock.steady(), gist
        report = {
            "version": __version__,
            "pid": os.getpid(),
            "started": self._started,
            "heartbeat": self._gate.clock.now(),
            "interval": config.settings.interval,
            "mode": config.mode,
            "mode_source": config.mode_source,
            "config": config.path and str(config.path),
            "config_rejected": config.rejected,
            "waiting": self._gate.timekeeper.wait_reason(),
            "layers": {name: asdict(health) | {"stalled": name in stalled} for name, health in engine.health.items()},
            "watcher": watcher,
            "vault_items": self._vault_items(),
        }
        problems = []
        try:
            self._write_findings()
            write_report(self._gate.records.folder, "status", report)
        except OSError as error:
            problems.append(
                Finding("access", "status-file", self._gate.records.folder, f"cannot write: {describe(error)}")
            )
        if path := config.settings.metrics.textfile:
            from retentiond.daemon.metrics import write_metrics

            try:
                write_metrics(path, engine, report)
            except OSError as error:
                remedy = "create its folder, and let the service write there"
                problems.append(
                    Finding("access", "metrics-file", str(path), f"cannot write: {describe(error)}", remedy)
                )
        engine.board.post("reporter", problems)

    def summarise_hourly(self) -> None:
        if self._gate.clock.steady() - self._summarised >= HOUR:
            self._gate.log.info("daemon.summary", **self.summary())

    def summary(self) -> dict[str, Any]:
        """Counts since the last summary. The chain's head is in it so that the log can show a cut ledger."""
        counts, health = self._engine.action_counts(), self._engine.health.values()
        recent, self._counts_then, self._summarised = counts - self._counts_then, counts, self._gate.clock.steady()
        fields: dict[str, Any] = {
            outcome: sum(count for key, count in recent.items() if key[2] == outcome) for outcome in ("done", "failed")
        }
        fields |= {"planned": sum(one.planned for one in health), "backlog": sum(one.backlog for one in health)}
        fields |= {"findings": len(self._engine.board.open()), "vault_items": self._vault_items()}
        with suppress(Problem):
            fields["ledger_head"] = self._gate.records.ledger.head()
        return fields

    def _write_findings(self) -> None:
        changes = self._engine.board.changes
        if changes != self._findings_written:
            findings = sorted(
                self._engine.board.open(), key=lambda one: ("critical", "warning", "info").index(one.severity)
            )
            listed = [finding.fields() for finding in findings[:_MOST_FINDINGS]]
            write_report(self._gate.records.folder, "findings", {"count": len(findings), "findings": listed})
            self._findings_written = changes

    def _vault_items(self) -> int:
        with suppress(Problem):
            return sum(shelf.items for shelf in self._gate.records.catalog.shelves())
        return 0

"""Prometheus metrics, as a file for node_exporter's textfile collector."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from retentiond.base.folders import replace_file
from retentiond.engine.engine import Engine


def write_metrics(path: Path, engine: Engine, report: dict[str, Any]) -> None:
    replace_file(str(path), generate_latest(_Collector(engine, report)), mode=0o644)
    # The collector runs as another user, and the service's umask hides everything from it.
    path.chmod(0o644)


class _Collector:
    def __init__(self, engine: Engine, report: dict[str, Any]) -> None:
        self._engine, self._report = engine, report

    def collect(self) -> Iterator[Metric]:
        engine, report = self._engine, self._report
        for name, meaning, value in (
            ("heartbeat_timestamp_seconds", "When the daemon last wrote this file.", report["heartbeat"]),
            ("interval_seconds", "The time between passes.", report["interval"]),
            ("enforcing", "1 in enforce, 0 in warn.", report["mode"] == "enforce"),
            ("config_valid", "0 while the config file is rejected.", not report["config_rejected"]),
            ("watcher_healthy", "0 if some memory writes are noticed only by a pass.", report["watcher"]["healthy"]),
            ("vault_items", "Copies in the vault.", report["vault_items"]),
        ):
            yield GaugeMetricFamily(f"retentiond_{name}", meaning, float(value))
        for name, meaning, field in (
            ("last_success_timestamp_seconds", "When a pass last ended without a failure, or 0.", "last_success"),
            ("backlog_items", "Items that are due and were not dealt with by the last pass.", "backlog"),
            ("planned_items", "Items that enforce would act on.", "planned"),
            ("pass_duration_seconds", "How long the last pass took.", "duration_ms"),
        ):
            family = GaugeMetricFamily(f"retentiond_{name}", meaning, labels=["layer"])
            for layer, health in report["layers"].items():
                family.add_metric([layer], (health[field] or 0) / (1000 if field == "duration_ms" else 1))
            yield family
        actions = CounterMetricFamily(
            "retentiond_actions", "Actions since the start.", labels=["layer", "action", "outcome"]
        )
        for labels, count in sorted(engine.action_counts().items()):
            actions.add_metric(labels, count)
        removed = CounterMetricFamily("retentiond_removed_bytes", "Bytes removed since the start.", labels=["layer"])
        for layer, tally in engine.totals.items():
            removed.add_metric([layer], tally.freed)
        findings = GaugeMetricFamily(
            "retentiond_open_findings", "Findings that are open.", labels=["check", "severity"]
        )
        for pair, count in sorted(Counter((one.check, one.severity) for one in engine.board.open()).items()):
            findings.add_metric(pair, count)
        yield from (actions, removed, findings)

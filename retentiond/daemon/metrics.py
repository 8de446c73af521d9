"""Prometheus metrics, as a file for node_exporter's textfile collector."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from retentiond.base.folders import replace_file
from retentiond.base.printable import printable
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
            yield self._family(name, meaning, (), {(): value})
        for name, meaning, field, unit in (
            ("last_success_timestamp_seconds", "When a pass last ended without a failure, or 0.", "last_success", 1),
            ("backlog_items", "Items that are due and were not dealt with by the last pass.", "backlog", 1),
            ("planned_items", "Items that enforce would act on.", "planned", 1),
            ("pass_duration_seconds", "How long the last pass took.", "duration_ms", 1000),
        ):
            values = {(layer,): (health[field] or 0) / unit for layer, health in report["layers"].items()}
            yield self._family(name, meaning, ["layer"], values)
        actions, removed = engine.action_counts(), {(layer,): tally.freed for layer, tally in engine.totals.items()}
        findings = Counter((finding.check, finding.severity) for finding in engine.board.open())
        yield self._family("actions_total", "Actions since the start.", ["layer", "action", "outcome"], actions)
        yield self._family("removed_bytes_total", "Bytes removed since the start.", ["layer"], removed)
        yield self._family("open_findings", "Findings that are open.", ["check", "severity"], findings)

    def _family(self, name: str, meaning: str, labels: Sequence[str], values: Mapping[Any, float]) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        # Several daemons can share one collector, which refuses two series with the same labels.
        family = kind(f"retentiond_{name}", meaning, labels=["data_dir", *labels])
        for key, value in sorted(values.items()):
            family.add_metric([printable(self._engine.gate.records.folder), *key], float(value))
        return family

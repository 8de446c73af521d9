import time
from typing import Any

import typer

from retentiond.base.errors import UsageError
from retentiond.base.periods import MINUTE, show_age, show_time
from retentiond.cli.options import AsJson, ConfigFile
from retentiond.cli.output import count_of, print_findings, print_json, say, table

_MOST_FINDINGS = 10
_SILENCE = 5 * MINUTE


def status(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Say whether the daemon is alive and well. Exits 1 if it is not, so it serves as a health check.

    \b
    Examples:
      retentiond status
      retentiond status --json
    """
    from retentiond.config.loading import data_dir_despite_errors, load
    from retentiond.records.locks import daemon_is_running
    from retentiond.records.status import read_report

    try:
        loaded = load(config)
        folder, configured = str(loaded.settings.data_dir), {"mode": loaded.mode, "mode_source": loaded.mode_source}
    except UsageError:
        # A daemon outlives a broken edit, and that is just when its state matters.
        if not ((place := data_dir_despite_errors(config)) and daemon_is_running(str(place))):
            raise
        folder, configured = str(place), {"mode": "warn", "mode_source": "invalid config"}
    running, now = daemon_is_running(folder), time.time()
    report: dict[str, Any] = read_report(folder, "status") or {}
    findings = read_report(folder, "findings") or {"count": 0, "findings": []}
    problems = _problems(report, now) if running else ["the daemon is not running"]
    if not running or not report:
        report |= configured
    if as_json:
        times = {name: show_time(report[name]) for name in ("started", "heartbeat") if name in report}
        layers = {
            name: one | {"last_success": show_time(one["last_success"])}
            for name, one in report.get("layers", {}).items()
        }
        verdict = {"running": running, "healthy": not problems, "problems": problems}
        print_json(
            verdict
            | report
            | times
            | {"layers": layers, "open_findings": findings["count"], "findings": findings["findings"]}
        )
    else:
        _print(report, findings, problems, running, now)
    raise typer.Exit(1 if problems else 0)


def _problems(report: dict[str, Any], now: float) -> list[str]:
    if not report:
        return ["the daemon is starting"]
    problems = ["the daemon has stopped reporting"] if now - report["heartbeat"] > _SILENCE else []
    problems += ["its config is rejected, so it acts as warn"] if report["config_rejected"] else []
    for name, layer in report["layers"].items():
        if layer["stalled"] or layer["failing"]:
            problems.append(f"the {name} pass is {'stuck' if layer['stalled'] else 'failing'}")
    return problems


def _print(report: dict[str, Any], findings: dict[str, Any], problems: list[str], running: bool, now: float) -> None:
    if problems:
        say(f"Not healthy: {'; '.join(problems)}.", "red")
    else:
        say(f"Running and healthy (pid {report['pid']}, up {show_age(now - report['started'])}).", "green")
    say(f"Mode: {report['mode']} (from {report['mode_source']})")
    if "layers" not in report:
        return
    for line in (report["config_rejected"] or "").splitlines() if running else ():
        say(f"  {line}", "red")
    if running:
        watcher = report["watcher"]
        say(
            f"Watcher: {count_of(watcher['watched'], 'folder')}"
            + ("" if watcher["healthy"] else "; some writes wait for a pass")
        )
    else:
        say(f"Last report: {show_age(now - report['heartbeat'])} ago")
    say(f"Vault: {count_of(report['vault_items'], 'copy', 'copies')}")
    if report["waiting"] and running:
        say(f"Note: {report['waiting']}.", "yellow")
    say()
    rows = (
        (
            name,
            f"{show_age(now - one['last_success'])} ago" if one["last_success"] else "never",
            one["backlog"],
            one["planned"],
        )
        for name, one in report["layers"].items()
    )
    table(("LAYER", "LAST SUCCESS", "BACKLOG", "PLANNED"), rows, right=("BACKLOG", "PLANNED"))
    say()
    more = " (--json, `check` and `doctor` list more)" if findings["count"] > _MOST_FINDINGS else ""
    say(f"{count_of(findings['count'], 'open finding')}{more}")
    print_findings(findings["findings"][:_MOST_FINDINGS])

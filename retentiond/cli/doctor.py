from typing import Any

import typer

from retentiond.base.errors import Problem, UsageError
from retentiond.base.periods import show_size
from retentiond.cli.options import AsJson, ConfigFile
from retentiond.cli.output import count_of, print_findings, print_json, progress, say, table

_SECTIONS = {"critical": "Critical", "warning": "Warnings", "info": "Good to know"}


def doctor(config: ConfigFile = None, as_json: AsJson = False) -> None:
    """Audit the install, and give each finding its remedy. It changes nothing. Exits 1 on a warning or worse.

    \b
    Examples:
      retentiond doctor
      retentiond doctor --json
    """
    from dataclasses import replace

    from retentiond.audit.report import STEPS, halted_report, make_report
    from retentiond.base.clock import Clock
    from retentiond.config.loading import load
    from retentiond.engine.looking import look

    loaded, clock = load(config), Clock()
    try:
        with look(loaded, clock) as view, progress("Auditing", STEPS) as advance:
            # The daemon's view, which skips what cannot be due: only the findings are wanted here.
            report = make_report(replace(view.world, everything=False), advance)
    except UsageError:
        raise
    except Problem as error:
        report = halted_report(str(loaded.settings.openclaw.state_dir or "OpenClaw"), error, clock.now())
    if as_json:
        print_json(report)
    else:
        _print_report(report)
    raise typer.Exit(1 if any(finding["severity"] != "info" for finding in report["findings"]) else 0)


def _print_report(report: dict[str, Any]) -> None:
    say(f"{report['state_dir']} (OpenClaw {report['release'] or 'of an unknown release'})", "bold")
    say()
    rows = (
        (
            one["use"],
            show_size(one["bytes"]),
            f"+{show_size(one['grew'])}" if one["grew"] else "-",
            "yes" if one["managed"] else "no",
            one["freed_by"],
        )
        for one in report["disk"]
    )
    if report["disk"]:
        table(("DISK USE", "SIZE", "LAST DAY", "MANAGED", "FREED BY"), rows, right=("SIZE", "LAST DAY"))
    groups = {level: [one for one in report["findings"] if one["severity"] == level] for level in _SECTIONS}
    for level, findings in groups.items():
        if findings:
            say()
            say(_SECTIONS[level], "bold")
            print_findings(findings)
    say()
    if groups["critical"] or groups["warning"]:
        say(f"{len(groups['critical']):,} critical, {count_of(len(groups['warning']), 'warning')}.")
    else:
        say("Nothing needs attention.", "green")

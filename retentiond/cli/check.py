from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from retentiond.cli.options import AsJson, ConfigFile
from retentiond.cli.output import count_of, print_findings, print_json, progress, say


def check(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH...]", help="Files or folders. Default: every workspace.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Run the checks on memory files once, editing nothing. Exits 1 on any finding.

    \b
    Examples:
      retentiond check
      retentiond check MEMORY.md memory/
    """
    from retentiond.base.clock import Clock
    from retentiond.config.loading import load

    loaded, files = load(config), count(1)
    with progress("Checking", None) as advance:
        if paths:
            from retentiond.memory.paths import check_paths

            findings = check_paths(loaded, Clock(), paths, lambda: advance(next(files)))
        else:
            from retentiond.memory.once import check_install

            findings = check_install(loaded, Clock(), lambda: advance(next(files)))
    fields = [finding.fields() for finding in findings]
    if as_json:
        print_json({"findings": fields})
    else:
        print_findings(fields)
        say(count_of(len(fields), "finding") if fields else "No findings.")
    raise typer.Exit(1 if findings else 0)

import sys
from typing import Annotated

import typer

from retentiond.cli.options import ConfigFile, ModeOverride, mode_of


def run(
    config: ConfigFile = None,
    mode: ModeOverride = None,
    once: Annotated[bool, typer.Option("--once", help="Make one full pass, then exit.")] = False,
) -> None:
    """Run the daemon. It logs to standard error.

    \b
    Examples:
      retentiond run
      retentiond run --once --mode enforce
    """
    # structlog loads rich if it can, for tracebacks that we never print. That is 5 MiB for the daemon's whole life.
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
    from retentiond.base.clock import Clock
    from retentiond.config.loading import LiveConfig
    from retentiond.daemon.logs import EventLog
    from retentiond.daemon.service import Service, open_engine, run_once

    live = LiveConfig(config, mode_of(mode))
    log = EventLog(live.current())
    log.adopt_libraries()
    if once:
        raise typer.Exit(0 if run_once(live, Clock(), log) else 1)
    with open_engine(live, Clock(), log, budgeted=True) as engine:
        Service(engine, log).serve()

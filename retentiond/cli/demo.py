from pathlib import Path
from typing import Annotated

import typer

from retentiond.cli.options import AsJson, ConfigFile


def demo(
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Build the sample in this new folder, and leave it there.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Take the real daemon through warn, enforce and restore on a sample install. It needs no OpenClaw.

    It touches nothing of yours, and writes a config of its own in place of --config.

    \b
    Examples:
      retentiond demo
      retentiond demo --keep /tmp/sample
    """
    from retentiond.cli.tour import give_tour

    raise typer.Exit(0 if give_tour(keep, as_json=as_json) else 1)

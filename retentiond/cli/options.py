"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer


class ModeName(StrEnum):
    WARN = "warn"
    ENFORCE = "enforce"


ConfigFile = Annotated[
    Path | None, typer.Option("--config", "-c", metavar="FILE", help="The config file.", show_default=False)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ModeOverride = Annotated[
    ModeName | None,
    typer.Option("--mode", case_sensitive=False, help="Override the config's mode.", show_default=False),
]


def mode_of(name: ModeName | None) -> Literal["warn", "enforce"] | None:
    return None if name is None else "enforce" if name is ModeName.ENFORCE else "warn"


def moment_of(text: str, option: str, *, ahead: bool) -> float:
    """A time on the command line. Without a zone it is the host's."""
    from retentiond.base.clock import Clock
    from retentiond.base.moments import host_zone, parse_moment

    try:
        return parse_moment(text, Clock().now(), host_zone(), ahead=ahead)
    except (ValueError, OverflowError) as error:
        raise typer.BadParameter(str(error), param_hint=option) from None

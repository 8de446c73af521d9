"""The `retentiond` program: its commands and its exit codes."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from retentiond import __version__
from retentiond.base.errors import Problem, UsageError, describe
from retentiond.cli.output import complain

# Each is a function of that name, in a module of that name.
COMMANDS = ("run", "plan", "status", "check", "restore", "ledger", "register", "doctor", "find", "erase", "demo")


def _build(names: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        help="Keeps an OpenClaw Gateway's history for as long as you say, and no longer. "
        "It starts in warn mode, which removes nothing.",
        epilog="Start with `retentiond plan`. "
        "Exit codes: 0 done, 1 findings or a failed action, 2 usage or config error.",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    for name in names:
        app.command()(getattr(import_module(f"retentiond.cli.{name}"), name))
    return app


def _print_version(asked: bool) -> None:
    if asked:
        print(f"retentiond {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    named = [word for word in sys.argv[1:2] if word in COMMANDS]
    try:
        _build(named or COMMANDS)(prog_name="retentiond")
    except Problem as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        # A traceback could quote users' text.
        path = (
            f": {os.fsdecode(error.filename)}"
            if isinstance(error, OSError) and isinstance(error.filename, str | bytes)
            else ""
        )
        complain(describe(error) + path)
        sys.exit(1)

"""The `retentiond` program: its commands and its exit codes."""

import os
import sys
from typing import Annotated

import typer

from retentiond import __version__
from retentiond.base.errors import Problem, UsageError, describe
from retentiond.cli import check, demo, ledger, plan, restore, run, status
from retentiond.cli.output import complain

app = typer.Typer(
    help="Keeps an OpenClaw Gateway's history for as long as you say, and no longer. "
    "It starts in warn mode, which removes nothing.",
    epilog="Start with `retentiond plan`. Exit codes: 0 done, 1 findings or a failed action, 2 usage or config error.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run.run, plan.plan, status.status, check.check, restore.restore, ledger.ledger, demo.demo):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"retentiond {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="retentiond")
    except Problem as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except Exception as error:
        # A traceback could quote users' text.
        named = (
            f": {os.fsdecode(error.filename)}"
            if isinstance(error, OSError) and isinstance(error.filename, str | bytes)
            else ""
        )
        complain(describe(error) + named)
        sys.exit(1)

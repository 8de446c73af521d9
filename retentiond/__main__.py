"""Starts the program. Most commands spend longer on imports than on their work, so those are made cheap."""

import gc
import os
import sys


def start() -> None:
    # Imports and surveys make many objects and no cycles, so looking for cycles at the usual rate is wasted.
    gc.set_threshold(300_000)
    # Its search for plugins reads every installed package, and no plugin should see the config.
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"
    # A terminal that lacks a character must not end the command.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    from retentiond.cli.app import main

    try:
        main()
    finally:
        gc.freeze()  # Spares the last collection, at exit.


if __name__ == "__main__":
    start()

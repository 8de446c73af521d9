"""Prints a line if there is neither a config nor an OpenClaw state. Any other trouble is for `plan` to report."""

from retentiond.base.errors import Problem
from retentiond.config.loading import load
from retentiond.openclaw.install import discover

try:
    if (config := load()).path is None:
        discover(config.settings.openclaw)
except Problem as error:
    if "no OpenClaw state" in error.reason:
        print(f"Running the demo, as {error.reason}.")

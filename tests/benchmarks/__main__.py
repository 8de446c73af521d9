"""Runs retentiond and each peer on the same input, and prints a Markdown table.

Usage: python -m tests.benchmarks [NAME...]
"""

import sys
import tempfile
from pathlib import Path

from retentiond import checks
from retentiond.config.checks import Checks
from tests.benchmarks import commands, find, latency, passes, read_back, scanning, sessions
from tests.support import rig

BENCHMARKS = {
    "plan": passes.plan,
    "pass": passes.whole_pass,
    "idle": passes.idle,
    "expiry": passes.expiry,
    "archive": sessions.archiving,
    "delete": sessions.deleting,
    "secrets": scanning.secrets,
    "latency": latency.write_to_redaction,
    "writes": read_back.agent_writes,
    "find": find.searching,
    "start": commands.start_up,
    "scaling": commands.scaling,
}


def main(names):
    if set(names) - BENCHMARKS.keys():
        raise SystemExit(f"{__doc__}\nThe names are: {', '.join(BENCHMARKS)}")
    print("| Work | retentiond | Peer | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(prefix="retentiond-benchmarks-") as top:
        rig.SCANNER_CACHE = Path(top, "scanner")
        checks.warm_up(Checks(), rig.SCANNER_CACHE)
        for name in names or BENCHMARKS:
            with tempfile.TemporaryDirectory(dir=top) as folder:
                for *cells, met in BENCHMARKS[name](Path(folder)):
                    print("|", " | ".join([*cells, {True: "met", False: "MISSED", None: ""}[met]]), "|", flush=True)


main(sys.argv[1:])

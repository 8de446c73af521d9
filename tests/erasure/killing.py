"""`python -m tests.erasure.killing POINT ARGUMENTS...` runs retentiond, and kills it just after a step of erase."""

import os
import signal
import sys

from retentiond.cli.app import main
from retentiond.erasure.ending import Ending
from retentiond.erasure.eraser import Eraser
from retentiond.openclaw import writes

# The last but two is inside the Gateway's suspension.
POINTS = (
    *("run", "_edit_memory", "_forget", "_remove_files", "_reindex", "_clear_rows"),
    *("scrub", "_scrub", "_clean_own_records"),
)

if __name__ == "__main__":
    point = sys.argv.pop(1)
    owner = {"scrub": writes, "run": Ending}.get(point, Eraser)
    step = getattr(owner, point)

    def fatal(*arguments):
        step(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, point, fatal)
    main()

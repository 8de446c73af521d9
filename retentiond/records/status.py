"""The daemon's report on itself. `status` reads it without opening the ledger."""

import json
from typing import Any

from retentiond.base.folders import replace_file


def write_report(folder: str, name: str, report: Any) -> None:
    replace_file(f"{folder}/{name}.json", json.dumps(report).encode())


def read_report(folder: str, name: str) -> Any:
    """None if there is none, or if a power cut left it empty."""
    try:
        with open(f"{folder}/{name}.json", "rb") as stream:
            return json.load(stream)
    except (FileNotFoundError, ValueError):
        return None

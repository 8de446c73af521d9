"""Printing. Every name passes through `printable`, and none is ever read as markup."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from retentiond.base.printable import printable

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33"}
_SEVERITY_STYLES = {"critical": "red", "warning": "yellow", "info": "dim"}
_PROGRESS_AFTER = 0.5


def say(text: str = "", style: str | None = None) -> None:
    text = printable(text)
    colour = style and sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    print(f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and colour else text)


def complain(text: str) -> None:
    first, *rest = map(printable, text.split("\n"))
    print(f"retentiond: {first}", *(f"  {line}" for line in rest), sep="\n", file=sys.stderr)


def print_json(document: Any) -> None:
    print(json.dumps(document, check_circular=False, allow_nan=False))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """Aligned columns. The last is never padded or cut, so a long path can be copied."""
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        padded = (
            cell.rjust(width) if name in right else cell.ljust(width)
            for cell, width, name in zip(row, widths, header, strict=True)
        )
        say("  ".join(padded).rstrip(), None if number else "bold")


def print_findings(findings: Iterable[Mapping[str, Any]]) -> None:
    """`file:line:` first, as editors and hooks expect. It takes the fields of each finding."""
    for finding in findings:
        place = f"{finding['item']}:{finding['line']}" if "line" in finding else finding["item"]
        mark = f" [{finding['fingerprint']}]" if "fingerprint" in finding else ""
        say(
            f"{place}: {finding['check']}/{finding['rule']}: {finding['reason']}{mark}",
            _SEVERITY_STYLES[finding["severity"]],
        )
        if "remedy" in finding:
            say(f"    {finding['remedy']}")


def count_of(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount done so far. The bar shows only on a terminal, for long work."""
    started = time.monotonic()
    bars: list[tuple[Any, Any]] = []

    def advance(done: int) -> None:
        if not bars and sys.stderr.isatty() and time.monotonic() - started > _PROGRESS_AFTER:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bars.append((bar, bar.add_task(label, total=total)))
            bar.start()
        for bar, task in bars:
            bar.update(task, completed=done)

    try:
        yield advance
    finally:
        for bar, _ in bars:
            bar.stop()

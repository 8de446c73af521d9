import json
import os
import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentiond.base.errors import UsageError
from retentiond.base.periods import show_size, show_time
from retentiond.cli.options import AsJson, ConfigFile, moment_of
from retentiond.cli.output import count_of, print_json, progress, say, table

if TYPE_CHECKING:
    from retentiond.records.store import Records

_USUAL_LIMIT = 50


class Task(StrEnum):
    VERIFY = "verify"


def ledger(
    task: Annotated[
        Task | None, typer.Argument(metavar="[verify]", help="Check the chain and the vault's copies.")
    ] = None,
    config: ConfigFile = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From a date, or a period ago such as 7d.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before a date, or a period ago.")] = None,
    item: Annotated[str | None, typer.Option(metavar="PATH_OR_KEY", help="One item's history.")] = None,
    entry_id: Annotated[int | None, typer.Option("--id", min=1, max=2**62, metavar="ID", help="One entry.")] = None,
    layer: Annotated[str | None, typer.Option(metavar="NAME", help="One layer or check.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="One agent.")] = None,
    action: Annotated[str | None, typer.Option(metavar="NAME", help="One action, such as vault or purge.")] = None,
    outcome: Annotated[str | None, typer.Option(metavar="NAME", help="One outcome, such as done or failed.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The newest N. Default: 50, and all with --json.")
    ] = None,
    head: Annotated[
        list[str] | None, typer.Option(metavar="ID:SEAL", help="With verify: a ledger_head from the log.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List what retentiond has done, or verify the record of it.

    \b
    Examples:
      retentiond ledger --since 7d --layer notes
      retentiond ledger --json > ledger.json
      retentiond ledger verify --head 1234:9f0c...
    """
    from retentiond.config.loading import load
    from retentiond.records.store import Records

    if any(not re.fullmatch(r"\d{1,18}:[0-9a-f]{32}", one) for one in head or ()):
        raise UsageError("--head takes the ledger_head of a daemon.summary line, such as 1234:9f0c...")
    named = {"layer": layer, "agent": agent, "action": action, "outcome": outcome}
    equal = {name: value.lower() for name, value in named.items() if value}
    ending = item and (os.path.abspath(os.path.expanduser(item)) if item.startswith(("./", "../", "~")) else item)
    times = {
        name: moment_of(text, f"--{name}", ahead=False) for name, text in (("since", since), ("until", until)) if text
    }
    with Records(load(config).settings.data_dir, write=False) as records:
        if task:
            raise typer.Exit(0 if _verify(records, head or [], as_json) else 1)
        limit = limit or (None if as_json else _USUAL_LIMIT)
        filters: dict[str, Any] = equal | times | {"ending": ending} | ({"id": entry_id} if entry_id else {})
        entries = records.ledger.entries(newest_first=bool(limit), **filters)
        listed = reversed(list(islice(entries, limit))) if limit else entries
        pending = [] if entry_id or until else _pending(records, equal, ending)
        rows = chain((entry.fields() for entry in listed), pending)
        if as_json:
            _stream_json(records.ledger.head(), rows)
        elif shown := list(rows):
            _print_table(shown, limit)
        else:
            say("No entries.")
            for name, value in equal.items():
                if value not in (known := records.ledger.values_of(name)) and known:
                    say(f"No entry has the {name} {value}; there are: {', '.join(known)}.")


def _pending(records: "Records", equal: dict[str, str], ending: str | None) -> list[dict[str, Any]]:
    """Intents that are under way, or that a crash left for the next start."""
    rows = (
        {"id": None, "at": show_time(at), "bytes": step.size}
        | {name: getattr(step, name) for name in ("action", "outcome", "layer", "agent", "item", "reason")}
        for _, at, steps in records.unsettled()
        for step in steps
        if not ending or f"/{step.item}".endswith(f"/{ending}")
    )
    return [row for row in rows if all(row[name] == value for name, value in equal.items())]


def _stream_json(head: str, rows: Iterable[dict[str, Any]]) -> None:
    sys.stdout.write(f'{{"head": "{head}", "entries": [')
    remaining, separator = iter(rows), ""
    while some := list(islice(remaining, 1000)):
        sys.stdout.write(separator + json.dumps(some)[1:-1])
        separator = ", "
    sys.stdout.write("]}\n")


def _print_table(rows: list[dict[str, Any]], limit: int | None) -> None:
    cells = (
        (
            row["id"] or "-",
            row["at"],
            row["action"],
            row["outcome"],
            row["layer"],
            show_size(row["bytes"]),
            f"{'[erased]' if row['item'] is None else row['item']} ({row['reason']})".lstrip(),
        )
        for row in rows
    )
    table(("ID", "TIME", "ACTION", "OUTCOME", "LAYER", "SIZE", "ITEM (REASON)"), cells, right=("ID", "SIZE"))
    if len(rows) == limit:
        say(f"These are the newest {limit}; --limit shows more.", "dim")


def _verify(records: "Records", heads: list[str], as_json: bool) -> bool:
    with progress("Verifying the chain", int(records.ledger.head().partition(":")[0])) as advance:
        result = records.ledger.verify(heads, advance)
    copies = list(records.catalog.items())
    with progress("Verifying the vault", len(copies)) as advance:
        for number, copy in enumerate(copies):
            # One that the daemon has purged meanwhile is not damaged.
            if not records.vault.is_whole(copy) and records.still_holds(copy):
                result.faults.append(f"the vault copy of entry {copy.entry_id} is missing or damaged")
            advance(number)
    pending = sum(len(steps) for _, _, steps in records.unsettled())
    if as_json:
        print_json(
            {
                "ok": not result.faults,
                "entries": result.rows,
                "vault_items": len(copies),
                "pending": pending,
                "head": result.head,
                "faults": result.faults,
            }
        )
    else:
        for fault in result.faults:
            say(fault, "red")
        checked = (
            f"{count_of(result.rows, 'entry', 'entries')} and {count_of(len(copies), 'vault copy', 'vault copies')}"
        )
        say(f"{'NOT verified' if result.faults else 'Verified'}: {checked}; head {result.head}")
        if pending:
            say(
                f"{count_of(pending, 'action')} under way, or cut off by a crash; `run` or `restore` settles that.",
                "yellow",
            )
    return not result.faults

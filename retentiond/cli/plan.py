from typing import Annotated, Any

import typer

from retentiond.base.periods import show_size
from retentiond.cli.options import AsJson, ConfigFile, ModeOverride, mode_of, moment_of
from retentiond.cli.output import count_of, print_findings, print_json, say, table

_MOST_ACTIONS, _MOST_KEPT = 50, 10


def plan(
    config: ConfigFile = None,
    mode: ModeOverride = None,
    at: Annotated[
        str | None, typer.Option(metavar="DATE", help="Look ahead to a date, or by a period such as 30d.")
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="List every item, however many.")] = False,
    checks: Annotated[bool, typer.Option("--checks", help="Also scan memory files, and list the edits.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what enforce would do to each item, and why. It changes nothing.

    \b
    Examples:
      retentiond plan --checks
      retentiond plan --at 2027-06-01
      retentiond plan --json
    """
    from retentiond.base.clock import Clock
    from retentiond.config.loading import load
    from retentiond.engine.looking import look
    from retentiond.engine.planning import make_plan

    with look(load(config, mode_of(mode)), Clock(), moment_of(at, "--at", ahead=True) if at else None) as view:
        document = make_plan(view, with_edits=checks)
    if as_json:
        print_json(document)
    else:
        print_plan(document, show_all=show_all)


def print_plan(document: dict[str, Any], *, show_all: bool) -> None:
    say(f"Plan for {document['state_dir']} as of {document['at']}", "bold")
    say(f"Mode: {document['mode']} (from {document['mode_source']})")
    say()
    groups = [group for group in document["summary"] if group["items"]]
    if groups:
        rows = (
            (
                one["agent"] or "-",
                one["layer"],
                f"{one['items']:,}",
                _size(one["bytes"]),
                f"{one['due']:,}",
                _size(one["due_bytes"]),
                (one["next_due"] or "-")[:10],
            )
            for one in groups
        )
        table(
            ("AGENT", "LAYER", "ITEMS", "SIZE", "DUE", "DUE SIZE", "NEXT DUE"),
            rows,
            right=("ITEMS", "SIZE", "DUE", "DUE SIZE"),
        )
    by_group: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for item in document["items"]:
        by_group.setdefault((item["layer"], "" if item["layer"] == "vault" else item["agent"]), []).append(item)
    for (layer, agent), items in by_group.items():
        say()
        say(f"{agent}: {layer}" if agent else layer, "bold")
        _print_items(
            [item for item in items if item["action"] != "keep"], None if show_all else _MOST_ACTIONS, document
        )
        _print_items([item for item in items if item["action"] == "keep"], None if show_all else _MOST_KEPT, document)
    if document["findings"]:
        say()
        print_findings(document["findings"])
    due = sum(group["due"] for group in groups)
    say()
    if not due:
        say("Nothing is due.")
    elif document["mode"] == "warn":
        say(f'{count_of(due, "action")} due. Warn takes none of them; set mode = "enforce" to act.')
    else:
        say(f"{count_of(due, 'action')} due.")
    if not document["with_edits"]:
        say("Enforce also redacts keys in memory files; --checks scans them and lists those edits.", "dim")
    if due and document["waiting"]:
        say(f"Note: {document['waiting']}.", "yellow")


def _print_items(items: list[dict[str, Any]], most: int | None, document: dict[str, Any]) -> None:
    for item in items[:most]:
        name = item["item"].removeprefix(document["state_dir"] + "/")
        later = f"; {item['then']} on {item['due'][:10]}" if item["then"] and item["due"] else ""
        undo = (
            f"; in the vault for {item['undo']}".replace("for forever", "until you name a period")
            if item["action"] == "vault"
            else ""
        )
        say(f"  {item['action']:<8}{name}", None if item["action"] == "keep" else "yellow")
        say(f"          {item['reason']}{later}{undo}", "dim")
    if most is not None and len(items) > most:
        say(f"  and {len(items) - most:,} more {'kept' if items[0]['action'] == 'keep' else 'due'} (--all lists them)")


def _size(size: int) -> str:
    return show_size(size) if size else "-"

import gc
import json
import os
import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

from retentiond.base.errors import UsageError
from retentiond.base.periods import show_size
from retentiond.cli.options import AsJson, ConfigFile
from retentiond.cli.output import complain, print_findings, progress, say, table

_MOST_LISTED = 10


def register(
    item: Annotated[str | None, typer.Argument(metavar="[ITEM]", help="A path, session key or id to explain.")] = None,
    config: ConfigFile = None,
    agent: Annotated[str | None, typer.Option(metavar="ID", help="Only this agent's items.")] = None,
    unreached: Annotated[bool, typer.Option("--unreached", help="Only the text that no policy reaches.")] = False,
    show_all: Annotated[bool, typer.Option("--all", help="List every item in the table.")] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print one CSV row for each item.")] = False,
    as_html: Annotated[bool, typer.Option("--html", help="Print one self-contained page.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write that format to a private file.")
    ] = None,
) -> None:
    """List everything that is kept: its size, owner, rule, and when it goes. It changes nothing.

    \b
    Examples:
      retentiond register
      retentiond register memory/2027-01-02.md
      retentiond register --html -o register.html
    """
    if (formats := as_json + as_csv + as_html) > 1 or (output and not formats):
        raise UsageError("name one of --json, --csv and --html")
    gc.disable()  # Nothing here makes cycles.
    try:
        document = _make(config, item, agent and agent.lower(), unreached)
    finally:
        gc.enable()
    if formats:
        from retentiond.register.formats import to_csv, to_html

        _write(to_csv(document) if as_csv else to_html(document) if as_html else json.dumps(document) + "\n", output)
        for finding in document["findings"] if as_csv else ():
            complain(f"{finding['item']}: {finding['reason']}")
    else:
        if item is None:
            _print_register(document, show_all)
        else:
            _print_explanation(document)
        print_findings(document["findings"])
        if document["mode"] == "warn":
            say()
            say("Warn mode removes nothing. The dates show what enforce would do.", "yellow")


def _make(config: Path | None, item: str | None, agent: str | None, unreached: bool) -> dict[str, Any]:
    from retentiond.base.clock import Clock
    from retentiond.config.loading import load
    from retentiond.engine.looking import look
    from retentiond.register.building import gather, make_document
    from retentiond.register.explaining import explain

    with look(load(config), Clock()) as view, progress("Listing", None) as advance:
        found, extra = gather(view.world, advance), {}
        if agent:
            found.rows = [row for row in found.rows if agent in row.verdict.agent.split(",")]
            if not found.rows and not view.world.install.agent(agent):
                raise UsageError(f"--agent: there is no agent {agent}")
        if unreached:
            found.rows = [row for row in found.rows if row.unreached]
        if item is not None:
            found.rows, history = explain(item, found.rows, view.world)
            if not (found.rows or history or found.findings):
                remedy = "`retentiond register --all` lists the names, and --output names a file to write"
                raise UsageError(f"neither the register nor the ledger has {item}", remedy)
            extra = {"history": [entry.fields() for entry in history]}
        return make_document(found, view) | extra


def _write(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(text)
        return
    with open(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
        if output.is_file():
            os.fchmod(stream.fileno(), 0o600)
        stream.write(text.encode())


def _print_register(document: dict[str, Any], show_all: bool) -> None:
    say(f"Register of {document['state_dir']} as of {document['at']}", "bold")
    say()
    totals = (
        (
            one["tier"],
            one["layer"],
            f"{one['items']:,}",
            _size(one["bytes"]),
            _size(one["unreached_bytes"]),
            _day(one["oldest"]),
            _day(one["next_due"]),
        )
        for one in document["summary"]
    )
    table(("TIER", "LAYER", "ITEMS", "SIZE", "UNREACHED", "OLDEST", "NEXT DUE"), totals, ("ITEMS", "SIZE", "UNREACHED"))
    for (tier, layer), group in groupby(document["items"], lambda one: (one["tier"], one["layer"])):
        items = list(group)
        say()
        say(f"{tier}: {layer}", "bold")
        rows = (
            (
                one["owner"] or "-",
                show_size(one["bytes"]),
                *(_day(one[key]) for key in ("since", "due", "gone")),
                f"{_name(one, document)}: {one['reason']}",
            )
            for one in (items if show_all else items[:_MOST_LISTED])
        )
        table(("OWNER", "SIZE", "SINCE", "LEAVES", "GONE", "ITEM AND RULE"), rows, ("SIZE",))
        if not show_all and len(items) > _MOST_LISTED:
            say(f"and {len(items) - _MOST_LISTED:,} more (--all lists them)", "dim")


def _print_explanation(document: dict[str, Any]) -> None:
    for one in document["items"]:
        say(_name(one, document), "bold")
        action = one["then"] if one["action"] == "keep" else one["action"]
        facts = {
            "Kept as": f"{one['tier']}, in {one['layer']}" + (", beyond every policy" if one["unreached"] else ""),
            "Owner": one["owner"],
            "Size": show_size(one["bytes"]),
            "Since": one["since"],
            "Rule": one["reason"],
            "Review": one["review"],
            "Leaves": f"{one['due']} ({action or 'remove'})" if one["due"] else "no date",
            "Gone": one["gone"] or "no date",
            "Restore": one["ledger_id"] and f"retentiond restore {one['ledger_id']}",
        }
        for label, value in facts.items():
            if value:
                say(f"  {label:<9}{value}")
        say()
    if not document["items"]:
        say("The register lists nothing under this name now.")
    rows = [
        (one["id"], one["at"], one["action"], one["outcome"], f"{one['item']}: {one['reason']}")
        for one in document["history"]
    ]
    if rows:
        table(("LEDGER", "TIME", "ACTION", "OUTCOME", "ITEM AND REASON"), rows, ("LEDGER",))
    else:
        say("The ledger has no entry for it.")


def _name(item: dict[str, Any], document: dict[str, Any]) -> str:
    name: str = item["item"].removeprefix(document["state_dir"] + "/")
    return name + (f":{item['line']}" if item["line"] else "") + (f" ({item['part']})" if item["part"] else "")


def _size(size: int) -> str:
    return show_size(size) if size else "-"


def _day(moment: str | None) -> str:
    return (moment or "-")[:10]

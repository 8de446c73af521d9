import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentiond.base.errors import UsageError
from retentiond.base.periods import show_size
from retentiond.cli.options import AsJson, ConfigFile
from retentiond.cli.output import count_of, print_json, progress, say, table
from retentiond.cli.prompt import read_hidden

if TYPE_CHECKING:
    from retentiond.erasure.places import Result
    from retentiond.erasure.target import Target
    from retentiond.layers.world import World


def _keep_strays(context: typer.Context, value: bool) -> bool:
    """The parser's own complaint about a stray argument would print it, and it may be the text."""
    context.allow_extra_args = True
    return value


AskText = Annotated[
    bool,
    typer.Option("--text", callback=_keep_strays, help="Read a text from a hidden prompt, or from standard input."),
]
SessionName = Annotated[str | None, typer.Option("--session", metavar="KEY_OR_ID", help="A session.")]
_MAX_INPUT_BYTES = 1 << 16


def find(
    context: typer.Context,
    text: AskText = False,
    session: SessionName = None,
    receipt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check an erasure's receipt against the ledger.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Name every place that holds a text or a session. It changes nothing, and never prints the text.

    \b
    Examples:
      retentiond find --text
      retentiond find --session agent:main:telegram:direct:1234
      retentiond find --receipt receipts/812.json --text
    """
    from retentiond.base.clock import Clock
    from retentiond.config.loading import load
    from retentiond.engine.looking import look

    searching = bool(text or session is not None or context.args or not receipt)
    settings = load(config)
    typed = read_text(text, session, context.args) if searching else None
    report: dict[str, Any] = {}
    with look(settings, Clock()) as view:
        target = target_of(typed, session, view.world) if searching else None
        if receipt:
            report["receipt"] = _check(receipt, target, view.world)
        if target:
            report |= {"target": target.kind} | run_search(target, view.world).fields(target)
            report |= {"known_session": bool(target.ids)} if target.session else {}
    if as_json:
        print_json(report)
    else:
        _print(report)
    checked = report.get("receipt", {})
    vouched = not checked.get("faults") and (searching or checked["result"] != "unfinished")
    raise typer.Exit(0 if vouched and report.get("answer", "clean") == "clean" else 1)


def read_text(text: bool, session: str | None, strays: list[str]) -> str | None:
    """None if a session is meant."""
    if strays:
        raise UsageError(
            "the text is never taken from arguments, which other processes can see",
            "give --text alone, and clear this command from your shell's history",
        )
    if text == (session is not None):
        raise UsageError("give --text or --session, but not both")
    if not text:
        return None
    limit = _MAX_INPUT_BYTES + 1
    data = read_hidden("Text (hidden)", limit) if sys.stdin.isatty() else sys.stdin.buffer.read(limit)
    if len(data) > _MAX_INPUT_BYTES:
        raise UsageError("--text: the text is too long", "give a part that is unique to it")
    try:
        return data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise UsageError("--text: standard input is not UTF-8") from None


def target_of(typed: str | None, session: str | None, world: "World") -> "Target":
    from retentiond.erasure.target import for_session, for_text

    return for_session(session or "", world) if typed is None else for_text(typed, world)


def run_search(target: "Target", world: "World") -> "Result":
    from retentiond.erasure.search import expected_bytes, search

    with progress("Searching", expected_bytes(world) if sys.stderr.isatty() else None) as advance:
        return search(target, world, advance)


def print_places(heading: str, places: list[dict[str, Any]]) -> None:
    if places:
        say(heading, "bold")
        table(("KIND", "COUNT", "PLACE"), ((one["kind"], one["count"], _where(one)) for one in places), ("COUNT",))
        say()


def print_unread(unread: list[dict[str, str]]) -> None:
    for one in unread:
        say(f"Could not read {one['item']}: {one['reason']}", "red")


def _where(place: dict[str, Any]) -> str:
    details = [place["table"], place["owner"] if place["table"] else None]
    details.append(place["ledger_id"] and f"`retentiond restore {place['ledger_id']}` brings it back")
    return str(place["item"]) + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def _check(path: Path, target: "Target | None", world: "World") -> dict[str, Any]:
    from retentiond.erasure import receipt as receipts

    receipt = receipts.read(path)
    faults = receipts.faults(receipt, world.records)
    if target and target.notebook.fingerprint != receipt["target"]["fingerprint"]:
        faults.append(f"the receipt is not for this {target.kind}")
    return {"faults": faults} | ({} if faults else {name: receipt[name] for name in ("at", "result", "ledger")})


def _print(report: dict[str, Any]) -> None:
    if checked := report.get("receipt"):
        for fault in checked["faults"]:
            say(f"The receipt does not hold: {fault}", "red")
        if not checked["faults"]:
            say(f"The ledger vouches for the receipt of {checked['at']}, which says: {checked['result']}.", "green")
    if "answer" not in report:
        return
    print_places("Copies", report["places"])
    print_places("Only named in", report["mentions"])
    print_unread(report["unread"])
    if report.get("known_session") is False:
        say("No session, archive or earlier erasure has this key: check its spelling.", "yellow")
    if links := report["links_not_followed"]:
        say(f"{count_of(len(links), 'link')} to other folders not followed; --json lists them.", "dim")
    searched = f"{count_of(report['searched']['files'], 'file')}, {show_size(report['searched']['bytes'])}"
    places = count_of(len(report["places"]), "place")
    say(
        f"{report['answer'].capitalize()}: it is in {places} ({searched}).",
        "green" if report["answer"] == "clean" else "red",
    )

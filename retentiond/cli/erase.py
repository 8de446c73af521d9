import sys
from contextlib import redirect_stdout
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentiond.base.errors import Problem, UsageError, describe
from retentiond.base.periods import show_size
from retentiond.cli.find import (
    AskText,
    SessionName,
    print_places,
    print_unread,
    read_text,
    run_search,
    target_of,
)
from retentiond.cli.options import AsJson, ConfigFile, ModeOverride, mode_of
from retentiond.cli.output import count_of, print_json, say, table

if TYPE_CHECKING:
    from retentiond.enforce.gate import Gate
    from retentiond.erasure.plan import Plan

SHORTEST_TEXT = 8
_PAUSES = {
    "suspend": "The Gateway will be paused for about {} s, and will refuse new messages meanwhile.",
    "lock": "This Gateway cannot be paused, so its writes may wait for up to {} s.",
    "none": "The Gateway will not be paused.",
}


def erase(
    context: typer.Context,
    text: AskText = False,
    session: SessionName = None,
    include_main: Annotated[
        bool, typer.Option("--include-main", help="Empty the main session if it holds a copy.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="In enforce, do not ask.")] = False,
    mode: ModeOverride = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Erase every copy of a text or a session for good, search again, and write a receipt. In warn it only previews.

    \b
    Examples:
      retentiond erase --text
      retentiond erase --text --include-main --mode enforce
      retentiond erase --session agent:main:telegram:direct:1234 --mode enforce --yes
    """
    from retentiond.base.clock import Clock
    from retentiond.base.logs import Silent
    from retentiond.config.loading import LiveConfig
    from retentiond.enforce.gate import Gate
    from retentiond.erasure.planner import make_plan
    from retentiond.erasure.preview import preview
    from retentiond.erasure.spellings import fold
    from retentiond.records.store import Records

    live = LiveConfig(config, mode_of(mode))
    typed = read_text(text, session, context.args)
    if typed is not None and min(len(typed), len(fold(typed))) < SHORTEST_TEXT:
        raise UsageError(f"--text: under {SHORTEST_TEXT} characters, a text would match unrelated history", "give more")
    with Records(live.current().settings.data_dir, write=True) as records:
        gate = Gate(live, records, Clock(), Silent(), daemon=False)
        gate.catch_up()
        with gate.journal.exclusive():
            world, enforcing = gate.world(everything=True), gate.enforcing()
            target = target_of(typed, session, world)
            try:
                plan = make_plan(target, run_search(target, world), world, include_main=include_main)
                report = {"target": target.kind, "result": "held" if plan.holds else "preview", "plan": preview(plan)}
                if not as_json:
                    _print_plan(report["plan"])
                if enforcing and not plan.holds:
                    if not yes:
                        _confirm(report["plan"], shown=not as_json)
                    report |= _carry_out(gate, plan)
            except (Problem, OSError) as error:
                # Its message can name a file that has the text in its name.
                raise (UsageError if isinstance(error, UsageError) else Problem)(
                    target.shown(describe(error))
                ) from None
    if as_json:
        print_json(report)
    else:
        _print_result(report)
    raise typer.Exit(0 if report["result"] in ("preview", "erased", "nothing-found") else 1)


def _confirm(plan: Any, *, shown: bool) -> None:
    if not sys.stdin.isatty():
        raise UsageError("nothing was erased, as there is no terminal to ask on", "give --yes")
    if not shown:
        with redirect_stdout(sys.stderr):
            _print_plan(plan)
    if not typer.confirm("Erase all this for good?", err=True):
        raise Problem("nothing was erased")


def _carry_out(gate: "Gate", plan: "Plan") -> dict[str, Any]:
    from retentiond.erasure import receipt as receipts
    from retentiond.erasure.eraser import Eraser

    def announce(label: str) -> None:
        if sys.stderr.isatty():
            print(f"{label}...", file=sys.stderr)

    outcome = Eraser(gate, plan, announce).run()
    world = gate.world(everything=True)
    target = plan.target.again(world)
    last = run_search(target, world)
    receipt, path = receipts.issue(gate, plan, outcome, last)
    return {
        "result": receipt["result"],
        "stopped": [
            {
                "action": step.action,
                "item": target.shown(step.item),
                "reason": target.shown("; ".join(filter(None, (step.cause or step.outcome, step.remedy)))),
            }
            for step in outcome.stopped
        ],
        "remaining": [place.fields(target) | {"next": place.next_step} for place in last.copies],
        "unread": last.fields(target)["unread"],
        "receipt": receipt,
        "receipt_file": path,
    }


def _print_plan(plan: Any) -> None:
    if not any(plan[part] for part in ("sessions", "files", "lines", "traces", "staying")):
        say("No copy was found. If you expected one, check the spelling, or try a shorter part of the text.", "yellow")
    if plan["sessions"]:
        say("Sessions that will be lost whole", "bold")
        rows = (
            (one["action"], show_size(one["bytes"]), _day(one["first"]), _day(one["last"]), _noted(one))
            for one in plan["sessions"]
        )
        table(("ACTION", "SIZE", "FIRST", "LAST", "SESSION"), rows, ("SIZE",))
        if plan["pause"]["how"] == "none" and not plan["pause"]["obstacle"]:
            say("The Gateway is down, so these stay until you run erase again with it up.", "yellow")
        say()
    if plan["files"]:
        say("Files and vault copies that will be lost whole", "bold")
        files = ((one["kind"], show_size(one["bytes"]), _day(one["date"]), one["item"]) for one in plan["files"])
        table(("KIND", "SIZE", "DATE", "ITEM"), files, ("SIZE",))
        say()
    _print_lines("Lines that will be lost", plan["lines"])
    _print_lines("Lines with no lineage, which stay: review them, and erase any with --text", plan["review"])
    print_places("Derived data and leftovers that will be cleared", plan["traces"])
    _print_staying("Copies that will stay", plan["staying"])
    print_unread(plan["unread"])
    if plan["pause"]["obstacle"]:
        say(f"The databases cannot be scrubbed now: {plan['pause']['obstacle']}", "yellow")
    else:
        scrubbed = count_of(len(plan["scrub"]), "database")
        say(f"{scrubbed} will be scrubbed. {_PAUSES[plan['pause']['how']].format(plan['pause']['seconds'])}")


def _print_result(report: dict[str, Any]) -> None:
    from retentiond.erasure.receipt import readable

    for hold in report["plan"]["holds"]:
        say(f"{hold['item']} is {hold['reason']}", "red")
    if report["result"] == "held":
        say("Nothing was erased: lift the hold first.", "red")
    elif report["result"] == "preview":
        say("Nothing was erased, as the mode is warn. To erase, add --mode enforce.")
    else:
        say()
        for one in report["stopped"]:
            say(f"Could not {one['action']} {one['item']}: {one['reason']}", "red")
        _print_staying("Copies that remain", report["remaining"])
        print_unread(report["unread"])
        for line in readable(report["receipt"]):
            say(line)
        say(f"The receipt is in {report['receipt_file']}.", "red" if report["result"] == "unfinished" else "green")


def _print_staying(heading: str, places: list[dict[str, Any]]) -> None:
    for step, group in groupby(places, key=lambda place: place["next"]):
        print_places(f"{heading} ({step})", list(group))


def _print_lines(heading: str, files: list[dict[str, Any]]) -> None:
    if files:
        say(heading, "bold")
        for one in files:
            runs = ([line for _, line in run] for _, run in groupby(enumerate(one["lines"]), lambda at: at[1] - at[0]))
            say(f"{one['item']}: " + ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs))
        say()


def _noted(session: dict[str, Any]) -> str:
    return str(session["key"]) + (f" ({session['warning']})" if session["warning"] else "")


def _day(moment: str | None) -> str:
    return moment[:10] if moment else "-"

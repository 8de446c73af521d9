import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from retentiond.base.errors import Problem, UsageError
from retentiond.base.periods import show_time
from retentiond.cli.options import AsJson, ConfigFile, moment_of
from retentiond.cli.output import count_of, print_json, progress, say

if TYPE_CHECKING:
    from retentiond.records.steps import Step
    from retentiond.records.store import Records
    from retentiond.records.vault import VaultItem


def restore(
    items: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH_OR_ID...]", help="Original paths, or ledger ids.")
    ] = None,
    config: ConfigFile = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Everything that left since a date, or in a period such as 2h.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a file that is there, after vaulting it.")
    ] = False,
    to: Annotated[str | None, typer.Option(metavar="PATH", help="Write to this file, or into this folder.")] = None,
    as_json: AsJson = False,
) -> None:
    """Bring items back from the vault, byte for byte. It works in warn mode too.

    \b
    Examples:
      retentiond restore ~/.openclaw/workspace/memory/2026-05-10.md
      retentiond restore --since 2h
      retentiond restore 1234 --replace
      retentiond restore 1234 --to /tmp/look.md
    """
    from retentiond.base.clock import Clock
    from retentiond.base.logs import Silent
    from retentiond.config.loading import LiveConfig
    from retentiond.enforce import restoring
    from retentiond.enforce.gate import Gate
    from retentiond.records.store import Records

    if bool(items) == bool(since):
        raise UsageError("name what to restore, or give --since, but not both")
    start, live = moment_of(since, "--since", ahead=False) if since else None, LiveConfig(config)
    with Records(live.current().settings.data_dir, write=True) as records:
        gate = Gate(live, records, Clock(), Silent(), daemon=False)
        recovered = gate.catch_up()
        earlier = []
        if start is None:
            chosen = list({item.token: item for item in (_find(records, name) for name in items or ())}.values())
        else:
            chosen = restoring.left_since(records, start, with_versions=replace)
            earlier = [{"item": one.item, "id": one.entry_id} for one in restoring.left_earlier(records, start, chosen)]
        results = []
        with progress("Restoring", len(chosen)) as advance:
            for item, step in restoring.restore(
                gate, list(zip(chosen, _targets(chosen, to), strict=True)), replace=replace
            ):
                results.append(_describe(item, step, step.cause == restoring.IN_PLACE))
                advance(len(results))
    if as_json:
        print_json({"recovered": len(recovered), "items": results, "earlier": earlier})
    else:
        _print(results, len(recovered))
        for one in earlier:
            say(f"An earlier {one['item']} left too: `retentiond restore {one['id']} --to PATH`", "yellow")
    raise typer.Exit(1 if any(one["outcome"] == "failed" for one in results) else 0)


def _find(records: "Records", name: str) -> "VaultItem":
    """The newest copy of a path. A path may be given from its end, such as `memory/2026-05-10.md`, if only one fits."""
    from retentiond.enforce.restoring import DISPLACED

    if name.isdecimal() and len(name) < 18:
        if found := list(records.catalog.items(entry_id=int(name))):
            return found[0]
        raise Problem(
            f"ledger entry {name} has no copy in the vault", f"`retentiond ledger --id {name}` shows what it was"
        )
    path = os.path.abspath(os.path.expanduser(name))
    found = list(records.catalog.items(item=path))
    if not found:
        real, ending = os.path.realpath(path), "/" + os.path.normpath(name)
        namesakes = (one for one in records.catalog.items() if one.item.endswith("/" + os.path.basename(path)))
        found = [
            one
            for one in namesakes
            if one.item.endswith(ending) or real in (f"{one.root}/{one.relative}", os.path.realpath(one.item))
        ]
    if not found:
        raise Problem(f"the vault has no copy of {name}", "`retentiond ledger --item PATH` shows what became of it")
    if len(paths := sorted({one.item for one in found})) > 1:
        raise UsageError(f"{name} could mean more than one item:\n" + "\n".join(paths))
    # Asked twice, it must not bring back what the first time displaced.
    newest = ([one for one in found if one.layer != DISPLACED] or found)[-1]
    if newest.layer in ("secrets", "entries") and (prior := [one for one in found if one.layer == "overwrite"]):
        raise UsageError(
            f"{name} could mean two versions; give the id of one:\n"
            f"{prior[-1].entry_id}: before it was last rewritten, at {show_time(prior[-1].at)}\n"
            f"{newest.entry_id}: before retentiond edited it for the {newest.layer} check, at {show_time(newest.at)}"
        )
    return newest


def _targets(items: list["VaultItem"], typed: str | None) -> list[str | None]:
    if typed is None:
        return [None] * len(items)
    to = Path(typed)
    if not to.is_dir():
        folder = to if len(items) > 1 or typed.endswith(("/", "/.")) else to.absolute().parent
        if not folder.is_dir():
            raise UsageError(f"--to: there is no folder {folder}")
        return [os.path.abspath(to)] * len(items)
    names = [os.path.basename(item.item) for item in items]
    unique = len(set(names)) == len(names)
    return [
        os.path.abspath(to / (name if unique else f"{item.entry_id}-{name}"))
        for item, name in zip(items, names, strict=True)
    ]


def _describe(item: "VaultItem", step: "Step", in_place: bool) -> dict[str, Any]:
    outcome = "restored" if step.outcome == "done" else "in place" if in_place else "failed"
    return {
        "item": step.item,
        "outcome": outcome,
        "reason": "; ".join(filter(None, (step.cause, step.remedy))) if outcome == "failed" else None,
        "bytes": item.size,
        "from_id": item.entry_id,
        "vaulted_at": show_time(item.at),
        "replaced": outcome == "restored" and step.action == "replace",
        "ledger_id": step.entry_id or None,
    }


def _print(results: list[dict[str, Any]], recovered: int) -> None:
    if recovered:
        say(f"Settled {count_of(recovered, 'action')} that a crash had cut off; what had not left is back in place.")
    for one in results:
        if one["reason"]:
            say(f"{one['outcome']:<10}{one['item']}: {one['reason']}", "red")
        else:
            say(f"{one['outcome']:<10}{one['item']} (entry {one['from_id']}, of {one['vaulted_at']})")
        if one["replaced"]:
            say(
                f"          What it replaced is in the vault: `retentiond restore {one['ledger_id']} --replace`",
                "yellow",
            )
    say(f"{count_of(sum(one['outcome'] == 'restored' for one in results), 'item')} restored.")

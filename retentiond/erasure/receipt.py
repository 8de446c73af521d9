"""The record of one erasure. It holds kinds and counts, and no name, so it needs no erasing itself."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

from retentiond import __version__
from retentiond.base.errors import UsageError
from retentiond.base.folders import replace_file
from retentiond.base.periods import show_time
from retentiond.config.loading import read_named_file
from retentiond.enforce.gate import Gate
from retentiond.erasure.places import NEXT_STEPS, Place, Result
from retentiond.erasure.plan import REASON, Plan
from retentiond.erasure.recorder import LAYER, Outcome
from retentiond.openclaw import destinations
from retentiond.records.steps import Step
from retentiond.records.store import Records

FORMAT_VERSION = 1
Receipt = dict[str, Any]
_ASK_PROVIDER = "it may have been sent the text: ask it to delete its copies, and replace any secret"
_ALWAYS_OUT_OF_REACH = {
    "git history": f"for a repository that holds it, or that was pushed elsewhere: {NEXT_STEPS['git']}",
    "logs": "clear the system journal and any log collector; log files that hold it are listed as remaining",
    "backups": "expire or rewrite the backups and snapshots from before now, and erase again after any restore",
    "disk blocks": "freed blocks keep their bytes until they are reused: run fstrim, and keep the disk encrypted",
    "chat services": "delete the messages in the channel where they were sent",
}


def issue(gate: Gate, plan: Plan, outcome: Outcome, last: Result) -> tuple[Receipt, str]:
    """Anchor a receipt in the ledger and save it. Returns it with the path of its JSON file."""
    records, target = gate.records, plan.target
    finished = last.answer == "clean" and all(result == "done" for _, result in +outcome.counts)
    receipt: Receipt = {
        "format": FORMAT_VERSION,
        "retentiond": __version__,
        "at": show_time(gate.clock.now()),
        "result": "unfinished" if not finished else "erased" if plan.found.copies else "nothing-found",
        "target": {"kind": target.kind, "fingerprint": target.notebook.fingerprint},
        "found": _summary(plan.found.copies),
        "done": [
            {"action": action, "outcome": result, "count": count}
            for (action, result), count in (+outcome.counts).items()
        ],
        "last_search": {
            "answer": last.answer,
            "files": last.files,
            "bytes": last.size,
            "unread": len(last.unread),
            "links_not_followed": len(last.links),
            "remaining": _summary(last.copies, with_steps=True),
            "mentions": _summary(last.mentions),
            "lines_for_review": sum(map(len, plan.review.values())),
        },
        "out_of_reach": _out_of_reach(plan),
    }
    detail = {"sha256": _digest(receipt), "fingerprint": target.notebook.fingerprint}
    step = Step("receipt", LAYER, "", "", REASON, detail=detail, outcome="done")
    gate.journal.note([step])
    [entry] = records.ledger.entries(id=step.entry_id)
    receipt["ledger"] = f"{entry.id}:{entry.seal}"
    os.makedirs(f"{records.folder}/receipts", 0o700, exist_ok=True)
    stem = f"{records.folder}/receipts/{entry.id}"
    replace_file(f"{stem}.txt", "\n".join([*readable(receipt), ""]).encode(), durable=True)
    replace_file(f"{stem}.json", json.dumps(receipt, indent=2).encode() + b"\n", durable=True)
    return receipt, f"{stem}.json"


def read(path: Path) -> Receipt:
    try:
        receipt: Receipt = json.loads(read_named_file(path, "--receipt"))
        if receipt["format"] > FORMAT_VERSION:
            known = f"this release reads up to {FORMAT_VERSION}"
            raise UsageError(f"--receipt: {path} has format {receipt['format']}, and {known}", "upgrade retentiond")
        if 0 < int(receipt["ledger"].partition(":")[0]) < 1 << 62 and receipt["target"]["fingerprint"]:
            return receipt
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    raise UsageError(f"--receipt: {path} is not a receipt", "give the .json file that erase wrote")


def faults(receipt: Receipt, records: Records) -> list[str]:
    """Why the ledger does not vouch for a receipt. Empty if it does."""
    found = records.ledger.verify([receipt["ledger"]]).faults
    entries = records.ledger.entries(id=int(receipt["ledger"].partition(":")[0]), action="receipt")
    if not any(entry.detail.get("sha256") == _digest(receipt) for entry in entries):
        found.append("the receipt is not the one that the ledger recorded")
    return found


def readable(receipt: Receipt) -> list[str]:
    last, target = receipt["last_search"], receipt["target"]
    lines = [
        f"Erasure receipt (format {receipt['format']}), {receipt['at']}: {receipt['result']}",
        f"Target: a {target['kind']} with the fingerprint {target['fingerprint']}",
        f"Ledger entry: {receipt['ledger']}",
        "Found:",
        *(map(_line, receipt["found"]) if receipt["found"] else ["  nothing"]),
        "Done:",
        *([f"  {one['action']}: {one['count']:,} {one['outcome']}" for one in receipt["done"]] or ["  nothing"]),
        f"Last search: {last['answer']} ({last['files']:,} files read, {last['unread']:,} unread)",
        *(f"{_line(one)}; {one['next']}" for one in last["remaining"]),
    ]
    if last["mentions"]:
        lines += ["Named, but not copied, in:", *map(_line, last["mentions"])]
    if last["lines_for_review"]:
        lines.append(f"Lines left for review: {last['lines_for_review']:,}")
    return [*lines, "Out of reach:", *(f"  {one['what']}: {one['next']}" for one in receipt["out_of_reach"])]


def _line(one: dict[str, Any]) -> str:
    return f"  {one['kind']}: {one['count']:,} in {one['places']:,} {'place' if one['places'] == 1 else 'places'}"


def _summary(places: list[Place], *, with_steps: bool = False) -> list[dict[str, Any]]:
    counts: Counter[str] = Counter()
    for place in places:
        counts[place.kind] += place.count
    kinds = Counter(place.kind for place in places)
    return [
        {"kind": kind, "places": number, "count": counts[kind]}
        | ({"next": Place(kind, "").next_step} if with_steps else {})
        for kind, number in kinds.items()
    ]


def _out_of_reach(plan: Plan) -> list[dict[str, str]]:
    install, listed = plan.world.install, dict(_ALWAYS_OUT_OF_REACH)
    if plan.target.session is not None:
        listed["quotes with no lineage"] = "other sessions and dreaming can repeat its words: check with find --text"
    for agent in install.agents:
        for use, find in (
            ("model", destinations.model_destinations),
            ("embeddings", destinations.embedding_destinations),
        ):
            for destination in find(install, agent):
                listed[f"{use}: {plan.target.shown(destination.name)}"] = _ASK_PROVIDER
    return [{"what": what, "next": step} for what, step in listed.items()]


def _digest(receipt: Receipt) -> str:
    body = {name: value for name, value in receipt.items() if name != "ledger"}
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

"""One item: its rows, and what the ledger says of it, also after it is gone."""

import os
import re
from collections.abc import Collection

from sqlalchemy import func, or_, select

from retentiond.layers.world import World
from retentiond.records.ledger import Entry
from retentiond.records.schema import entries, pack
from retentiond.register.rows import Row

_NAMES_AT_ONCE = 20_000
_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def explain(name: str, rows: list[Row], world: World) -> tuple[list[Row], list[Entry]]:
    """`name` is a path, a path inside a workspace, a file's name, or a session's key or id."""
    spellings = _spellings(name, world)
    mine = [row for row in rows if row.verdict.item in spellings or not spellings.isdisjoint(row.verdict.subject.names)]
    history = _history(spellings | {row.verdict.item for row in mine}, world)
    # A deleted session's archives are named for its id.
    ids = {name.lower(), *(str(value) for entry in history for value in entry.detail.values())}
    ids.update(one for row in mine if row.verdict.session for one in row.verdict.subject.names)
    if ids := set(filter(_SESSION_ID.fullmatch, ids)):
        history = sorted({entry.id: entry for entry in (*history, *_history((), world, ids))}.values())
    return mine, history


def _spellings(name: str, world: World) -> set[str]:
    install, path = world.install, os.path.abspath(os.path.expanduser(name))
    paths = {path, os.path.realpath(path), os.path.normpath(f"{install.state_dir}/{name}")}
    paths |= {inside[0].item(inside[1]) for one in paths if (inside := install.workspace_of(one))}
    paths |= {workspace.item(os.path.normpath(name)) for workspace in install.workspaces}
    paths |= {f"{agent.sessions_dir}/{name}" for agent in install.agents}
    return {name, *paths} | ({name.lower()} if ":" in name or _SESSION_ID.fullmatch(name.lower()) else set())


def _history(names: Collection[str], world: World, ids: Collection[str] = ()) -> list[Entry]:
    """Names have no index, so each scan of the ledger looks for many."""
    packed = list(map(pack, names))
    scans = [entries.c.item.in_(packed[at : at + _NAMES_AT_ONCE]) for at in range(0, len(packed), _NAMES_AT_ONCE)]
    marks = [func.instr(entries.c.item, pack(f"/{one}")) > 0 for one in ids]
    marks += [func.instr(entries.c.detail, one) > 0 for one in ids]
    either = [or_(*marks[at : at + 200]) for at in range(0, len(marks), 200)]
    with world.records.database.reading() as connection:
        numbers = {
            number for scan in (*scans, *either) for number in connection.scalars(select(entries.c.id).where(scan))
        }
    return [entry for number in sorted(numbers) for entry in world.records.ledger.entries(id=number)]

"""The transcripts behind the sessions, and the history beside them that no layer claims."""

import os
from collections.abc import Iterator
from dataclasses import replace

from retentiond.base.folders import FileRef, walk
from retentiond.base.periods import FOREVER
from retentiond.layers.world import World
from retentiond.openclaw.disk import originals_dir
from retentiond.openclaw.install import Agent
from retentiond.openclaw.inventory import Amount, read_transcripts
from retentiond.openclaw.names import is_original, parse_artifact, session_id_of
from retentiond.register.rows import Row, kept

LAYER = "history"
_ORPHAN = "a transcript that no session refers to, which may be the only copy"
_COLD = "a cold transcript, which is the only copy"


def rows(agent: Agent, world: World, sessions: dict[tuple[str, str], Row]) -> Iterator[Row]:
    """Also gives each of the `sessions`, which are by agent and key, the size of its transcript."""
    sharers = world.sharers(agent)
    if agent != sharers[0]:
        return
    owners: dict[str, Row] = {}
    for other in sharers:
        store = world.store(other)
        for key, session in store.sessions.items():
            if row := sessions.get((other.id, key)):
                owners |= dict.fromkeys((session.id, *session.files), row)
        owners |= {name: row for name, key in store.windows.items() if (row := sessions.get((other.id, key)))}
    cold_files: dict[str, str] = {}
    for other in {one.database: one for one in sharers if world.store(one).era == "sqlite"}.values():
        yield from _in_database(other, world, owners, cold_files)
    for folder in (agent.sessions_dir, originals_dir(agent)):
        for file in walk(os.path.realpath(folder), lambda inner: inner == "cold", _is_unclaimed, []):
            item, session_id = f"{folder}/{file.relative}", session_id_of(file.name.removesuffix(".jsonl"))
            if is_original(file.name):
                yield _file_row(agent, item, file, "a migration or repair original, which never expires")
            elif file.relative.startswith("cold/"):
                if file.name not in cold_files:
                    yield _file_row(agent, item, file, "a cold transcript that no session refers to")
            elif owner := owners.get(file.name) or owners.get(session_id):
                owner.verdict.size += file.size
            else:
                yield _file_row(agent, item, file, _ORPHAN, session_id)


def _is_unclaimed(relative: str) -> bool:
    if relative.startswith("cold/") or is_original(relative):
        return True
    return relative.endswith(".jsonl") and parse_artifact(relative) is None


def _file_row(agent: Agent, item: str, file: FileRef, reason: str, *names: str) -> Row:
    verdict = kept(LAYER, agent.id, item, reason, file.size, file.mtime, file.name, *names)
    return Row("episodic", verdict, unreached=True)


def _in_database(agent: Agent, world: World, owners: dict[str, Row], cold_files: dict[str, str]) -> Iterator[Row]:
    found, keys = read_transcripts(agent.database), world.store(agent).windows
    cold_files |= found.cold_files

    def apart(name: str, part: str, reason: str, amount: Amount) -> Row:
        verdict = kept(LAYER, agent.id, keys.get(name, name), reason, amount.size, amount.since, name)
        return Row("episodic", verdict, unreached=True, part=part, count=amount.rows)

    earlier: dict[str, tuple[Row, Amount]] = {}
    for name in keys:
        current, before = found.current.get(name, Amount()), found.before_reset.get(name, Amount())
        if (owner := owners.get(name)) is None:
            if (both := current.plus(before)).rows:
                yield apart(name, "unreferenced transcript", _ORPHAN, both)
            continue
        if owner.verdict.session and owner.verdict.session.id == name:
            owner.verdict.size += current.size
        else:
            before = before.plus(current)
        if before.rows:
            earlier[keys[name]] = owner, before.plus(earlier.get(keys[name], (owner, Amount()))[1])
    for owner, amount in earlier.values():
        held = owner.verdict.reason.startswith("held")
        reason = owner.verdict.reason if held else "no rule ages it by itself; it goes only with its session"
        verdict = replace(owner.verdict, layer=LAYER, reason=reason, size=amount.size, since=amount.since)
        if "delete" not in (verdict.action, verdict.then):
            verdict.action, verdict.then, verdict.due = "keep", "keep", FOREVER
        yield Row("episodic", verdict, owner.gone, unreached=True, part="before /new", count=amount.rows)
    yield from (apart(name, "cold transcript", _COLD, amount) for name, amount in found.cold.items())

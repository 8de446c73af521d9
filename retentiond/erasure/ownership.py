"""Tells a copy of a session from a place that only names it."""

from retentiond.erasure.lines import lines_of
from retentiond.erasure.places import Place
from retentiond.erasure.target import Target, stores
from retentiond.layers.world import World
from retentiond.openclaw import lineage, tables
from retentiond.openclaw.names import parse_artifact, session_id_of
from retentiond.openclaw.sessions import is_main


def session_of(place: Place) -> str | None:
    """The id, or failing that the key, of the session that a place belongs to."""
    if place.stored and place.stored.layer == "archives":
        return place.stored.subject.names[2]
    if place.owner and place.table and place.kind == "archive":
        artifact = parse_artifact(place.owner)
        return session_id_of(artifact.stem) if artifact else None
    return row_session(place.table or "", place.owner)


def row_session(table: str, owner: str | None) -> str | None:
    return tables.indexed_session(owner) if owner and tables.is_index(table) else owner


def is_copy(place: Place, target: Target, world: World) -> bool:
    """For a text, every match is a copy."""
    if target.session is None or place.kind in ("pages", "ledger", "report", "draft"):
        return True
    session = session_of(place)
    if place.kind == "session-entry":
        return _is_live_entry(place, target, world)
    if place.kind == "transcript" and session in target.emptied:
        return False
    if place.kind == "derived" and tables.is_made_from_what_it_names(place.table or ""):
        return True
    if session is not None and (session in target.ids or session == target.key):
        return True
    return place.kind in ("memory", "vault", "baseline") and _has_lineage(place, target)


def _is_live_entry(place: Place, target: Target, world: World) -> bool:
    return any(
        session.id in target.ids and place.owner in (None, key) and not is_main(key, world.install.main_key)
        for agent, store in stores(world)
        if agent.id == place.agent
        for key, session in store.sessions.items()
    )


def _has_lineage(place: Place, target: Target) -> bool:
    lines = lines_of(place.file) if place.file else []
    if lineage.is_corpus(place.relative):
        return bool(lineage.corpus_lines(lines, target.ids))
    return bool(lineage.derived_lines(lines, target.ids, target.entry_keys))

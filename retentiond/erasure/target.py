"""What is looked for: a text, or a session by all its ids."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from retentiond.base.errors import Problem, UsageError
from retentiond.base.folders import open_file, open_folder
from retentiond.erasure import spellings, streams
from retentiond.erasure.needle import Needle
from retentiond.erasure.progress_note import Notebook
from retentiond.erasure.terms import words_of
from retentiond.layers import LAYERS, judge_unit
from retentiond.layers import archives as archives_layer
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.openclaw import tables, transcripts
from retentiond.openclaw.install import Agent
from retentiond.openclaw.sessions import Store, is_main, split_key

MAX_CHARACTERS = 1000
_NAME_ENDS = r"(?:[^\w:.@+=-]|[:.][^\w]|\.jsonl|$)"


@dataclass(frozen=True)
class Target:
    notebook: Notebook
    needle: Needle
    # For raw pages, where a session's name alone does not show that its text is there.
    leftovers: Needle | None
    words: list[set[str]] = field(default_factory=list)
    session: str | None = None  # As it was typed.
    key: str | None = None  # Set if the whole key is meant, and not one of its transcripts.
    ids: dict[str, str] = field(default_factory=dict)  # Session id to agent.
    entry_keys: frozenset[str] = frozenset()
    # The main session keeps its key and id once it has been emptied.
    emptied: frozenset[str] = frozenset()
    # Archived transcripts of the key's agent that record no key, so that they may be this session's.
    unattributed: frozenset[str] = frozenset()

    @cached_property
    def promoted(self) -> Needle | None:
        """The session's entries in MEMORY.md, which the trajectories of other sessions quote."""
        return Needle(_any_of(self.entry_keys)) if self.entry_keys else None

    @property
    def kind(self) -> str:
        return "text" if self.session is None else "session"

    def shown(self, name: str) -> str:
        """A file or a session can have the text in its name."""
        return self.needle.masked(name) if self.session is None else name

    def again(self, world: World) -> "Target":
        return self if self.session is None else for_session(self.session, world)


def for_text(text: str, world: World) -> Target:
    folded = spellings.fold(text)
    if "\0" in text:
        raise UsageError("--text: the text has NUL bytes, as UTF-16 does", "give it as UTF-8")
    if not folded:
        raise UsageError("--text: the text is empty", "type it at the prompt, or give it on standard input")
    if len(folded) > MAX_CHARACTERS:
        raise UsageError(f"--text: the text is over {MAX_CHARACTERS:,} characters", "give a part that is unique to it")
    needle = Needle.for_text(text)
    return Target(Notebook(world.records, folded.encode()), needle, needle, words_of(text))


def for_session(typed: str, world: World) -> Target:
    name = typed.strip()
    if "*" in name or "?" in name:
        raise UsageError("--session takes one key or id, not a glob", "`retentiond register --all` lists the keys")
    known = list(_known_sessions(world))
    exact = [one for one in known if name in one[1:]]
    found = exact or [one for one in known if name.lower() in (one[1].lower(), one[2].lower())]
    names = {key if key.lower() == name.lower() else session_id for _, key, session_id in found}
    if len(names) > 1 or len({agent for agent, key, _ in found if key == name and key[:6] != "agent:"}) > 1:
        raise UsageError("--session: this could mean more than one session", "give its id, or its exact key")
    name = names.pop() if names else name
    notebook = Notebook(world.records, f"session\0{name.lower()}".encode(errors="surrogatepass"))
    note = notebook.read()
    ids = note.sessions | {session_id: agent for agent, _, session_id in found}
    is_key = any(key == name for _, key, _ in found) or (not found and name.lower().startswith("agent:"))
    if not ids and not is_key:
        if not transcripts.is_session_id(name.lower()):
            raise UsageError("--session: no session has this key or id", "give a whole key, such as agent:main:notes")
        ids = {name.lower(): ""}
    origins = (one for agent in world.install.agents for one in tables.entry_origins(agent.index_database))
    entry_keys = frozenset((*note.entry_keys, *(key for session_id, key in origins if session_id in ids)))
    emptied = _emptied(world, ids)
    stored = "|".join(spellings.literal(one) for one in ids if one not in emptied)
    leftovers = Needle(tables.leftover_pattern(f"(?:{stored})")) if stored else None
    needle = Needle(_any_of((*ids, *entry_keys, *([name] if is_key and ":" in name else []))))
    keyless = {one for agent, key, one in known if not key and is_key and split_key(name)[0] in (agent, None)}
    unattributed = frozenset(keyless - {one for _, key, one in known if key} - ids.keys())
    return Target(
        notebook, needle, leftovers, [], typed, name if is_key else None, ids, entry_keys, emptied, unattributed
    )


def archive_verdicts(world: World) -> Iterator[Verdict]:
    """Every archive and sidecar, with its row and the names by which a hold can mean it."""
    for unit in LAYERS[archives_layer.NAME].units(world.install):
        yield from judge_unit(archives_layer.NAME, unit, world).verdicts


def stores(world: World) -> Iterator[tuple[Agent, Store]]:
    """A store that cannot be read is left out. The search reports it."""
    for agent in world.install.agents:
        with suppress(Problem):
            yield agent, world.store(agent)


def file_content(root: str, relative: str) -> Iterator[bytes]:
    parent, _, name = relative.rpartition("/")
    with (
        open_folder(root, parent) as folder,
        open_file(folder, name) as descriptor,
        open(descriptor, "rb", closefd=False) as stream,
    ):
        yield from streams.content(stream, os.fstat(descriptor).st_size)


def _any_of(names: Iterable[str]) -> str:
    """One key can be the start of another, and must not match it."""
    return "|".join(spellings.literal(name) + ("" if transcripts.is_session_id(name) else _NAME_ENDS) for name in names)


def _known_sessions(world: World) -> Iterator[tuple[str, str, str]]:
    """(agent, key, id) from the stores, the archives and the vault. The key is empty where it is not known."""
    live: dict[str, str] = {}
    for agent, store in stores(world):
        foreign = {session.key for session in store.others}
        # An entry can list the id of the session that it was forked from.
        own = store.key_by_id | {session.id: session.key for session in store.sessions.values()} | store.windows
        live |= own
        yield from ((agent.id, key, name) for name, key in own.items() if name and key not in foreign)
    audited: dict[str, str] = {}
    with suppress(Problem):
        audited = tables.audited_keys(world.install.state_database)
    vaulted = (item.subject for item in world.records.catalog.items() if item.layer == archives_layer.NAME)
    for subject in (*(verdict.subject for verdict in archive_verdicts(world)), *vaulted):
        _, _, session_id, *key = subject.names
        if session_id not in live:
            yield subject.agents[0], key[0] if key else audited.get(session_id, ""), session_id


def _emptied(world: World, ids: dict[str, str]) -> frozenset[str]:
    empty = set()
    for agent, store in stores(world):
        for session in store.sessions.values():
            if (
                session.id in ids
                and is_main(session.key, world.install.main_key)
                and session.key not in store.cold_keys
            ):
                with suppress(Problem, OSError):
                    events = (
                        transcripts.stored_events(agent.database, session.id)
                        if store.era == "sqlite"
                        else file_content(agent.sessions_root, f"{session.id}.jsonl")
                    )
                    if not any(map(transcripts.has_user_message, events)):
                        empty.add(session.id)
    return frozenset(empty)

"""Works out, from the places that hold a target, what an erasure has to take."""

import os
from collections.abc import Iterator
from contextlib import suppress

from retentiond.base.errors import Problem, UsageError
from retentiond.base.folders import find_file
from retentiond.config.holds import Subject
from retentiond.enforce.memory_edits import Content
from retentiond.erasure import lines as line_rules
from retentiond.erasure.lines import Chooser
from retentiond.erasure.ownership import session_of
from retentiond.erasure.pause import gateway_is_down
from retentiond.erasure.places import Place, Result
from retentiond.erasure.plan import REASON, REMADE, DoomedSession, Edit, Plan, as_removal, hook_note_removal, removal
from retentiond.erasure.target import Target, archive_verdicts, file_content, stores
from retentiond.layers.verdict import Verdict
from retentiond.layers.world import World
from retentiond.openclaw import archives, lineage, tables, transcripts
from retentiond.openclaw.install import Agent
from retentiond.openclaw.names import parse_artifact
from retentiond.openclaw.sessions import Store, is_main
from retentiond.openclaw.workspace import Workspace


def make_plan(target: Target, found: Result, world: World, *, include_main: bool) -> Plan:
    return _Planner(Plan(target, world, found, target.notebook.read()), include_main).run()


class _Planner:
    def __init__(self, plan: Plan, include_main: bool) -> None:
        self._plan, self._include_main = plan, include_main
        self._world, self._target, self._copies = plan.world, plan.target, plan.found.copies
        self._stores = {agent.id: (agent, store) for agent, store in stores(plan.world)}
        self._archives = {verdict.item: verdict for verdict in archive_verdicts(plan.world)}
        # The id of each transcript that is in use, with its agent and key.
        self._live: dict[str, tuple[str, str]] = {}
        self._keys: dict[str, str] = {}
        for agent, store in self._stores.values():
            foreign = {session.key for session in store.others} if store.era == "sqlite" else set()
            current = {session.id: key for key, session in store.sessions.items()} | store.windows
            self._live |= {name: (agent.id, key) for name, key in current.items() if key not in foreign}
            self._keys |= store.key_by_id
        self._keys |= {one.subject.names[2]: one.subject.names[-1] for one in self._archives.values()}
        # The cold files that are in use, each with its agent and session id.
        self._cold = {
            name: (agent, owner)
            for agent, store in self._stores.values()
            if store.cold_keys
            for name, owner in tables.cold_files(agent.database).items()
        }
        self._lost: dict[str, str] = {}

    def run(self) -> Plan:
        plan = self._plan
        plan.known_archives = frozenset(self._archives)
        self._choose_sessions()
        self._choose_files()
        self._choose_lines()
        self._sort_the_rest()
        self._note_work()
        holds = self._world.holds
        named = self._subjects() if holds.active else ()
        plan.holds = list({(item, reason): None for item, subject in named if (reason := holds.reason(subject))})
        return plan

    def _choose_sessions(self) -> None:
        target, main_key = self._target, self._world.install.main_key
        # A match in a trajectory or an index does not count: those quote the memory files in every session.
        quoting = {place.owner for place in self._copies if place.kind == "transcript"}
        frozen = (self._cold.get(os.path.basename(place.item)) for place in self._copies if place.kind == "cold")
        quoting |= {home[1] for home in frozen if home}
        ids = quoting if target.session is None else target.ids.keys() - target.emptied
        keys = {self._live[name] for name in ids if name in self._live}
        titled = (place for place in self._copies if place.kind == "session-entry" and place.owner)
        keys |= {(place.agent, place.owner) for place in titled if place.owner and is_main(place.owner, main_key)}
        owned: dict[tuple[str, str], list[str]] = {}
        for name, home in self._live.items():
            owned.setdefault(home, []).append(name)
        for agent_id, key in sorted(keys & owned.keys()):
            agent, store = self._stores[agent_id]
            names = owned[agent_id, key]
            if target.session is not None and set(names) - target.ids.keys():
                raise UsageError(
                    f"--session: {key} has {len(names)} transcripts, which OpenClaw deletes only together",
                    "give that key to erase them all",
                )
            if self._include_main or not is_main(key, main_key):
                cold = key in store.cold_keys
                doomed = DoomedSession(agent, key, store.sessions.get(key), names, is_main(key, main_key), cold)
                self._plan.sessions.append(doomed)
                self._lost |= dict.fromkeys(names, agent_id)
        for agent, store in self._stores.values():
            _measure([one for one in self._plan.sessions if one.agent == agent], agent, store)
            with suppress(Problem):
                self._plan.bound_keys |= {key for key, enabled in self._world.bound_keys(store).items() if enabled}
        ended = self._plan.note.sessions | target.ids
        for place in self._copies:
            artifact = parse_artifact((place.owner if place.table else os.path.basename(place.item)) or "")
            if place.kind == "archive" and artifact and artifact.kind != "bak" and (owner := session_of(place)):
                ended[owner] = place.agent
        self._lost |= {name: agent for name, agent in ended.items() if name not in self._live or name in target.emptied}

    def _choose_files(self) -> None:
        chosen: dict[str, tuple[str, Verdict]] = {}
        for place in self._copies:
            item = self._item_of(place)
            if place.stored:
                stored = place.stored
                purge = Verdict("vault", place.agent, item, "purge", REASON, stored.subject, stored.size, stored.at)
                purge.stored = stored
                chosen[stored.token] = ("vault", purge)
            elif place.kind in ("archive", "sidecar") and item in self._archives:
                chosen[item] = (place.kind, as_removal(self._archives[item]))
            elif place.file and self._is_spare(place):
                layer = "debris" if place.kind in REMADE else "archives"
                chosen[item] = (place.kind, removal(layer, place, self._subject_of(place)))
        for item, verdict in self._archives.items():
            artifact = parse_artifact(os.path.basename(item))
            if artifact and artifact.kind == "trajectory" and verdict.subject.names[2] in self._lost:
                chosen[item] = ("sidecar", as_removal(verdict))
        for name, (agent, owner) in self._cold.items():
            if owner in self._lost and (file := find_file(agent.sessions_root, f"cold/{name}")):
                place = Place("cold", f"{agent.sessions_dir}/cold/{name}", agent=agent.id, owner=owner, file=file)
                chosen[place.item] = ("cold", removal("archives", place, self._subject_of(place)))
        self._plan.removals += (one for one in chosen.values() if one[1].file or one[1].row or one[1].stored)

    def _is_spare(self, place: Place) -> bool:
        """Whether no session that stays depends on a file. With its store unreadable, that cannot be known."""
        if place.kind == "cache":
            return True
        if place.kind not in ("transcript", "cold", "original", "draft") or place.agent not in self._stores:
            return False
        store, name = self._stores[place.agent][1], os.path.basename(place.item)
        if place.kind == "draft":
            return not store.doubt
        if place.kind == "cold":
            return name not in self._cold
        if place.kind == "original" or place.owner in self._lost:
            return True
        return not store.doubt and place.owner not in self._live and name not in store.referenced

    def _choose_lines(self) -> None:
        plan, target, world = self._plan, self._target, self._world
        # `memory forget` would keep the main session out of memory for good, so a text alone does not go that far.
        spared = {name for one in plan.sessions if one.main and target.session is None for name in one.ids}
        ids = self._lost.keys() - spared
        origins = (one for agent in world.install.agents for one in tables.entry_origins(agent.index_database))
        keys = {*plan.note.entry_keys, *(key for name, key in origins if name in ids)}
        quotes: dict[Workspace, set[bytes]] = {}
        for memory, lines in line_rules.memory_files(world):
            if lineage.is_corpus(memory.relative):
                own = (lines[number] for number in lineage.corpus_lines(lines, ids))
                quotes.setdefault(memory.workspace, set()).update(lineage.quotes(own))
        notes = self._choose_hook_notes()
        cited = set() if target.session is None else notes
        plan.chooser = Chooser(target.needle if target.session is None else None, ids, keys, quotes, cited)
        echoes = {} if target.session is None else line_rules.echoes(world, self._transcripts())
        for memory, lines in line_rules.memory_files(world):
            if (memory.workspace, memory.relative) in notes:
                continue
            if numbers := plan.chooser.pick(memory, lines):
                plan.edits.append(Edit(memory, sorted(numbers), frozenset(lines[number] for number in numbers)))
            if target.session is not None and (
                unsure := (line_rules.touched(lines, [target.needle]) | echoes.get(memory.item, set())) - numbers
            ):
                plan.review[memory.item] = sorted(unsure)
        plan.note.sessions |= {name: self._lost[name] for name in ids}
        plan.note.entry_keys = sorted(keys)
        plan.note.hook_notes = sorted({*plan.note.hook_notes, *(relative for _, relative in cited)})
        forgettable = {name for name in ids if self._lost[name] in self._stores}
        had_work = {session_of(place) for place in self._copies} | {name for one in plan.sessions for name in one.ids}
        plan.note.to_forget = sorted({*plan.note.to_forget, *(forgettable & had_work)})

    def _choose_hook_notes(self) -> set[tuple[Workspace, str]]:
        notes = set()
        for memory, lines in line_rules.memory_files(self._world):
            if source := lineage.hook_note_source(b"".join(lines[:8])):
                key, name = source
                if name in self._lost or (key == self._target.key and name not in self._live):
                    self._plan.removals.append(("hook-note", hook_note_removal(memory, source)))
                    notes.add((memory.workspace, memory.relative))
        return notes

    def _transcripts(self) -> Iterator[bytes]:
        for agent, name in {(place.agent, place.owner) for place in self._copies if place.table == "transcript_events"}:
            with suppress(Problem):
                yield from transcripts.stored_events(self._stores[agent][0].database, name or "")
        for place in self._copies:
            if place.file and place.kind in ("transcript", "archive", "cold", "vault") and session_of(place):
                with suppress(Problem, OSError):
                    yield from file_content(place.file.root, place.file.relative)

    def _sort_the_rest(self) -> None:
        plan = self._plan
        taken = {verdict.item for _, verdict in plan.removals} | {edit.memory.item for edit in plan.edits}
        keys, agents = {one.key for one in plan.sessions}, {one.agent.id for one in plan.sessions}
        traces = {"derived", "terms", "pages", "ledger", "baseline", "report"}
        if any(place.kind == "run" for place in self._copies) and gateway_is_down(self._world):
            traces.add("run")
        for place in self._copies:
            with_session = place.kind in ("transcript", "cold") and place.owner in self._lost
            with_entry = place.kind == "session-entry" and (
                place.owner in keys if place.table else place.agent in agents
            )
            if place.kind in traces:
                plan.traces.append(place)
            elif not (with_session or with_entry or self._item_of(place) in taken):
                plan.staying.append(place)

    def _note_work(self) -> None:
        plan, note = self._plan, self._plan.note
        changed = {verdict.agent for kind, verdict in plan.removals if kind == "hook-note"}
        changed |= {edit.memory.workspace.owner for edit in plan.edits}
        agents = {agent for owners in changed for agent in owners.split(",")}
        agents |= {place.agent for place in plan.traces if place.table == tables.CHUNKS}
        note.to_index = sorted({*note.to_index, *agents})
        indexed: dict[str, set[str]] = {}
        for place in plan.traces:
            if place.table == tables.CHUNKS and place.owner:
                indexed.setdefault(place.item, set()).add(place.owner)
        hashes = (digest for path, names in indexed.items() for digest in tables.chunk_hashes(path, names))
        note.embeddings = sorted({*note.embeddings, *hashes})

    def _subjects(self) -> Iterator[tuple[str, Subject]]:
        plan = self._plan
        yield from ((one.key, one.subject) for one in plan.sessions)
        yield from ((verdict.item, verdict.subject) for _, verdict in plan.removals)
        for memory in (edit.memory for edit in plan.edits):
            yield memory.item, Content(memory.item, memory.workspace, memory.relative, memory.file, b"").subject
        for place in (*plan.traces, *plan.staying):
            if place.kind == "baseline" and (inside := self._world.install.workspace_of(place.owner or "")):
                yield inside[0].item(inside[1]), Subject(inside[0].agents, inside[0].names(inside[1]))
            elif place.kind in ("derived", "run", "transcript") and not tables.is_made_from_what_it_names(
                place.table or ""
            ):
                yield session_of(place) or place.owner or place.item, self._subject_of(place)

    def _subject_of(self, place: Place) -> Subject:
        session = session_of(place)
        key = self._keys.get(session or "")
        names = (place.item, place.file.name) if place.file else (place.owner,)
        unknown = bool(place.file) and place.kind != "draft" and ":" not in (key or "")
        return Subject((place.agent,) if place.agent else (), tuple(filter(None, (*names, session, key))), unknown)

    def _item_of(self, place: Place) -> str:
        """An archive's row goes by the name of its file."""
        if place.table == archives.TABLE and (agent := self._world.install.agent(place.agent)):
            return f"{agent.sessions_dir}/{place.owner}"
        return place.item


def _measure(sessions: list[DoomedSession], agent: Agent, store: Store) -> None:
    ids = [name for one in sessions for name in one.ids]
    sizes = transcripts.stored_sizes(agent.database, ids) if ids and store.era == "sqlite" else {}
    for one in sessions:
        known = [sizes[name] for name in one.ids if name in sizes]
        one.size, one.first = sum(size for size, _ in known), min((first for _, first in known), default=None)
        if store.era == "jsonl" and one.session:
            name = next((name for name in one.session.files if name.endswith(".jsonl")), f"{one.session.id}.jsonl")
            with suppress(Problem, OSError):
                if file := find_file(agent.sessions_root, name):
                    one.size = file.size
                    one.first = transcripts.time_in_header(next(file_content(file.root, file.relative), b""))

"""Carries out a plan, in an order that makes no new copies. Every step can be run again."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import find_file, read_file
from retentiond.config.holds import Subject
from retentiond.config.values import NO_UNDO
from retentiond.enforce import memory_edits
from retentiond.enforce.gate import Gate
from retentiond.enforce.in_place import MAX_EDIT_BYTES
from retentiond.enforce.memory_edits import Content, Purpose
from retentiond.erasure import lines, own_records
from retentiond.erasure.ending import Ending
from retentiond.erasure.ownership import row_session
from retentiond.erasure.pause import gateway_is_down, pause_for
from retentiond.erasure.places import Place
from retentiond.erasure.plan import REASON, REMADE, Edit, Plan, as_removal, hook_note_removal, removal
from retentiond.erasure.progress_note import Note
from retentiond.erasure.recorder import LAYER, Outcome, Recorder
from retentiond.erasure.target import archive_verdicts, file_content
from retentiond.openclaw import forgetting, lineage, read_cache, suspension, tables, transcripts, writes
from retentiond.records.steps import Step


class Eraser:
    def __init__(self, gate: Gate, plan: Plan, announce: Callable[[str], None]) -> None:
        self._gate, self._plan, self._announce = gate, plan, announce
        self._target, self._note, self._world = plan.target, plan.note, plan.world
        self._install, self._openclaw = plan.world.install, plan.world.settings.openclaw
        self._recorder = Recorder(gate, plan)
        self._ending = Ending(self._recorder, plan)
        self._unedited: set[str] = set()  # The agents with a planned edit that did not happen.

    def run(self) -> Outcome:
        """The caller holds the acting lock."""
        self._recorder.require_leave()
        self._target.notebook.write(self._note)
        for label, phase in (
            ("Deleting sessions", self._ending.run),
            # Ahead of `memory forget`, whose own edit would cost MEMORY.md its trust.
            ("Editing memory files", self._edit_memory),
            ("Running `openclaw memory forget`", self._forget),
            ("Removing files and vault copies", self._remove_files),
            ("Running `openclaw memory index`", self._reindex),
            ("Removing derived rows", self._clear_rows),
            ("Scrubbing the databases", self._scrub),
            ("Blanking names in the ledger", self._clean_own_records),
        ):
            self._recorder.require_leave()
            self._announce(label)
            phase()
            self._target.notebook.write(self._note)
        if self._target.session is None and not self._note.unfinished:
            self._target.notebook.write(Note())
        return self._recorder.outcome

    def _edit_memory(self) -> None:
        for edit in self._plan.edits:
            if not lineage.is_corpus(edit.memory.relative) and not self._edit(edit):
                self._unedited.update(edit.memory.workspace.agents)
        self._recorder.carry_out([verdict for kind, verdict in self._plan.removals if kind == "hook-note"])

    def _edit(self, edit: Edit) -> bool:
        memory = edit.memory
        try:
            data, file = read_file(memory.file.root, memory.file.relative, MAX_EDIT_BYTES)
        except FileNotFoundError:
            return True
        except OSError as error:
            step = Step("erase", LAYER, memory.workspace.owner, memory.item, REASON)
            step.stop(error)
            return self._recorder.count(step)
        present = lines.split(data)
        # The file may have been written since. Only lines that the preview had may go.
        numbers = [one for one in self._plan.chooser.pick(memory, present) if present[one] in edit.lines]
        if not numbers:
            return True
        content = Content(memory.item, memory.workspace, memory.relative, file, data)
        purpose = Purpose("erase", LAYER, REASON, NO_UNDO)
        step = memory_edits.edit(self._gate, self._world, content, lines.removals(present, numbers), purpose)
        if step.outcome == "done":
            own_records.renew_baseline(self._gate, self._install, memory.item)
        return self._recorder.count(step)

    def _forget(self) -> None:
        ended, waiting = self._ending.ended(), set(self._note.to_forget)
        for agent in self._install.agents:
            ids = {name for name in waiting & ended if self._note.sessions[name] == agent.id}
            if ids and agent.entry is not None and tables.can_forget(agent.index_database):
                with self._recorder.step("forget", agent.id, agent.index_database) as step:
                    if agent.id in self._unedited:
                        raise Deferred("a memory file could not be edited first", "run erase again")
                    forgetting.forget(self._install, self._openclaw, agent.id, ids)
                if step.outcome != "done":
                    continue
            waiting -= ids
            self._note.to_forget = sorted(waiting)
            self._target.notebook.write(self._note)

    def _remove_files(self) -> None:
        ended, due = self._ending.ended(), []
        doomed = {name for one in self._plan.sessions for name in one.ids}
        staying, gone = doomed - ended, doomed & ended
        for kind, verdict in self._plan.removals:
            in_use = kind in ("transcript", "cold") and not staying.isdisjoint(verdict.subject.names)
            if in_use or kind == "hook-note":
                continue
            file = verdict.file and find_file(verdict.file.root, verdict.file.relative)
            if file or not verdict.file or verdict.row:
                due.append(replace(verdict, file=file) if kind in REMADE or not file else verdict)
        # A delete leaves an archive, and a reset a note of the hook.
        for verdict in archive_verdicts(self._gate.world(everything=True)) if doomed else ():
            if verdict.subject.names[2] in gone and verdict.item not in self._plan.known_archives:
                due.append(as_removal(verdict))
        for memory, text in lines.memory_files(self._world) if self._ending.emptied else ():
            source = lineage.hook_note_source(b"".join(text[:8]))
            if source and source[1] in self._ending.emptied:
                due.append(hook_note_removal(memory, source))
        # The copies first: removing an archive takes those that are still there.
        self._recorder.carry_out(sorted(due, key=lambda verdict: verdict.layer != "debris"), by_layer=True)
        for edit in self._plan.edits:
            # `memory forget` finds what to take through the corpus, so that comes after it.
            if lineage.is_corpus(edit.memory.relative):
                self._edit(edit)

    def _reindex(self) -> None:
        for agent in self._install.agents:
            if agent.id in self._note.to_index and agent.entry is not None and tables.has_index(agent.index_database):
                with self._recorder.step("reindex", agent.id, agent.index_database) as step:
                    forgetting.reindex(self._install, self._openclaw, agent.id)
                if step.outcome != "done":
                    continue
            self._note.to_index = [name for name in self._note.to_index if name != agent.id]
            self._target.notebook.write(self._note)
        self._note.to_index = [name for name in self._note.to_index if self._install.agent(name)]

    def _clear_rows(self) -> None:
        ended, target, owners = self._ending.ended(), self._target, tables.databases(self._install)
        changed = {edit.memory.relative for edit in self._plan.edits}
        changed |= {
            f"memory/{one.file.relative}" for kind, one in self._plan.removals if kind == "hook-note" and one.file
        }
        gone_keys = {one.key for one in self._plan.sessions if ended.issuperset(one.ids)}
        if target.key and ended.issuperset(target.ids):
            gone_keys.add(target.key)
        runs_go = any(place.kind == "run" for place in self._plan.traces) and gateway_is_down(self._world)
        notes, cleared = [os.fsencode(name) for name in self._note.hook_notes], True
        for path in self._plan.databases:
            stale = changed if owners[path] in self._note.to_index else set()

            def chosen(table: str, owner: str | None, text: bytes, stale: set[str] = stale) -> bool:
                if table == tables.RUNS and not runs_go:
                    return False
                if (
                    row_session(table, owner) in ended
                    or owner in gone_keys
                    or (tables.is_index(table) and owner in stale)
                ):
                    return True
                if tables.is_made_from_what_it_names(table):
                    return target.needle.is_in(text) or any(note in text for note in notes)
                if table == tables.TRAJECTORY and target.promoted:
                    return target.promoted.is_in(text)
                return target.session is None and target.needle.is_in(text)

            with self._recorder.step("clear", owners[path], path) as step:
                step.detail = {"rows": writes.delete_derived_rows(path, chosen, set(self._note.embeddings))}
            cleared &= step.outcome == "done"
        if cleared:
            self._note.embeddings = []
        self._remove_late_copies(ended)

    def _remove_late_copies(self, ended: set[str]) -> None:
        """The indexer may have read a new archive, and cached it, just as it went."""
        due = []
        for copies in read_cache.cached_copies(self._install.state_dir, []).values() if ended else ():
            for file in copies:
                with suppress(Problem, OSError):
                    owner = transcripts.id_in_header(next(file_content(file.root, file.relative), b""))
                    if owner in ended and file.mtime >= self._world.now - 1:
                        due.append(removal("debris", Place("cache", file.path, file=file), Subject((), (owner,))))
        self._recorder.carry_out(due)

    def _scrub(self) -> None:
        owners, ready = tables.databases(self._install), []
        for path in self._plan.databases:
            try:
                writes.require_room_to_scrub(path)
                ready.append(path)
            except Problem as error:
                self._recorder.give_up("scrub", path, error)
        try:
            with self._paused(ready) as renew:
                for path in ready:
                    renew()
                    with self._recorder.step("scrub", owners[path], path):
                        writes.scrub(path)
        except Problem as error:
            self._recorder.give_up("scrub", self._install.state_dir, error)

    def _paused(self, paths: list[str]) -> AbstractContextManager[Callable[[], None]]:
        pause = pause_for(paths, self._world)
        if pause.obstacle:
            raise pause.obstacle
        return (
            suspension.suspended(self._install, self._openclaw) if pause.how == "suspend" else nullcontext(lambda: None)
        )

    def _clean_own_records(self) -> None:
        for place in self._plan.traces:
            if place.kind in ("baseline", "report") and place.file:
                with self._recorder.step("remove", "", place.item, place.file.size), suppress(FileNotFoundError):
                    if place.owner and place.file.path == self._gate.records.baselines.text_path(place.owner):
                        own_records.renew_baseline(self._gate, self._install, place.owner)
                    else:
                        os.unlink(place.file.path)
        self._recorder.outcome.counts["blank", "done"] += own_records.forget_names(self._gate, self._target.needle)

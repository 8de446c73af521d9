"""Checks memory files as they change. The watcher's events are hints; the sweep is what can be relied on."""

import errno
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from retentiond import checks
from retentiond.base.board import Board
from retentiond.base.errors import Problem
from retentiond.base.findings import Finding, failure_finding, unreadable_findings
from retentiond.base.folders import FileRef
from retentiond.base.periods import MINUTE
from retentiond.base.stamps import Stamp, is_settled
from retentiond.checks import Hit
from retentiond.enforce import events
from retentiond.enforce.gate import Gate, Tally
from retentiond.enforce.in_place import BY_HAND
from retentiond.enforce.memory_edits import Content, edit
from retentiond.layers.world import World
from retentiond.memory.changes import Changes
from retentiond.memory.documents import Scope, document
from retentiond.memory.limits import unchecked
from retentiond.memory.proposals import proposals
from retentiond.openclaw.workspace import Workspace, kind_of
from retentiond.records.steps import Step

# Every time zone's midnight falls on a quarter of an hour.
_DATE_TICK = 15 * MINUTE
_MOST_EDITS_IN_A_ROW = 20
_LOADED = ("curated", "bootstrap")
# finished: all that can be done for the file is done. soon: what is in the way passes quickly. later: it does not.
_Progress = Literal["finished", "soon", "later"]


@dataclass
class _Memo:
    """What was concluded about one workspace, under one config."""

    settings: object = None
    tick: float = 0.0
    present: frozenset[str] | None = None
    limits: object = None
    # Files whose findings stand for as long as they keep this stamp.
    checked: dict[str, Stamp] = field(default_factory=dict)
    dated: set[str] = field(default_factory=set)
    posted: set[str] = field(default_factory=set)


class Inspector:
    """Without a gate it only reads, as `check` does."""

    def __init__(self, board: Board, gate: Gate | None, on_file: Callable[[], None] = lambda: None) -> None:
        self._board, self._gate, self._on_file = board, gate, on_file
        self._memos: dict[Workspace, _Memo] = {}
        # The sweep and the watcher take turns on any one file.
        self._locks = [threading.Lock() for _ in range(64)]
        self.tally = Tally()

    def sweep(self, world: World) -> bool:
        """False if a workspace could not be swept."""
        for gone in self._memos.keys() - set(world.install.workspaces):
            for source in (*self._memos.pop(gone).posted, "", "/budget", "/vanished"):
                self._board.post((gone, source), [])
        swept = True
        for workspace in world.install.workspaces:
            try:
                self._sweep(Scope(workspace, world))
            except Exception as error:
                self._board.post((workspace, ""), [failure_finding(workspace.owner, workspace.path, error)])
                swept = False
        return swept

    def inspect(self, world: World, paths: Iterable[str]) -> list[str]:
        """Check these files now. Returns those that are worth another try soon."""
        return [path for path, progress in self._inspect_paths(world, paths).items() if progress == "soon"]

    def finish_with(self, world: World, files: set[FileRef]) -> set[FileRef]:
        """Check these files now. Returns those for which nothing is left to do."""
        progress = self._inspect_paths(world, [file.path for file in files])
        return {file for file in files if progress.get(file.path) == "finished"}

    def still_to_check(self, world: World, files: Iterable[FileRef]) -> set[FileRef]:
        """The watched files among these that no sweep has finished with under this config."""
        waiting = set()
        for file in files:
            workspace, relative = world.install.workspace_of(file.path) or (None, "")
            memo = self._memos.get(workspace) if workspace else None
            checked = memo and memo.settings is world.settings and memo.checked.get(relative) == file[2:]
            if not checked and kind_of(relative) != "other":
                waiting.add(file)
        return waiting

    def _inspect_paths(self, world: World, paths: Iterable[str]) -> dict[str, _Progress]:
        progress: dict[str, _Progress] = {}
        named: dict[Workspace, dict[str, str]] = {}
        for path in paths:
            if place := world.install.workspace_of(path):
                named.setdefault(place[0], {})[place[1]] = path
        for workspace, files in named.items():
            scope = Scope(workspace, world)
            changes, memo = Changes(scope, self._gate), self._memos.setdefault(workspace, _Memo())
            for relative in filter(scope.watches, files):
                stopping = self._gate and self._gate.stop.is_set()
                progress[files[relative]] = "soon" if stopping else self._inspect(scope, relative, changes, memo)
            changes.flush()
            if loaded := [relative for relative in files if kind_of(relative) in _LOADED]:
                self._check_budget(scope, {*(memo.present or ()), *loaded})
        return progress

    def _sweep(self, scope: Scope) -> None:
        workspace, world = scope.workspace, scope.world
        memo, changes = self._memos.setdefault(workspace, _Memo()), Changes(scope, self._gate)
        unreadable: list[tuple[str, OSError]] = []
        files = scope.files(unreadable)
        tick, limits = world.now // _DATE_TICK, scope.limits()
        moved_on = tick != memo.tick or memo.present != files.keys() or memo.settings is not world.settings
        if memo.settings is not world.settings:
            memo.checked.clear()
        for relative in list(memo.dated) if moved_on else ():
            memo.checked.pop(relative, None)
        stale = [relative for relative, file in files.items() if memo.checked.get(relative) != file[2:]]
        for relative in sorted(stale, key=lambda relative: -files[relative].mtime_ns):
            if self._gate and self._gate.stop.is_set():
                return
            self._inspect(scope, relative, changes, memo)
            self._on_file()
        changes.flush()
        if moved_on:
            for relative in memo.posted - files.keys():
                self._inspect(scope, relative, changes, memo)
            for relative in memo.checked.keys() - files.keys():
                memo.checked.pop(relative, None)
            self._post(scope, "/vanished", changes.vanished(files))
            memo.settings, memo.tick, memo.present = world.settings, tick, frozenset(files)
        if moved_on or limits != memo.limits or any(kind_of(relative) in _LOADED for relative in stale):
            self._check_budget(scope, files)
            memo.limits = limits
        self._board.post((workspace, ""), unreadable_findings(workspace.owner, unreadable))

    def _inspect(self, scope: Scope, relative: str, changes: Changes, memo: _Memo) -> _Progress:
        item = scope.workspace.item(relative)
        with self._locks[hash(item) % len(self._locks)]:
            memo.checked.pop(relative, None)
            try:
                return self._check_and_edit(scope, relative, changes, memo)
            except (FileNotFoundError, NotADirectoryError):
                self._post(scope, relative, [], memo)
                memo.dated.discard(relative)
                return "later"
            except BlockingIOError:
                return "soon"  # Someone holds a lease on it.
            except Exception as error:
                self._post(scope, relative, [unchecked(scope.workspace.owner, item, error)], memo)
                lasting = isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.EACCES)
                return "finished" if lasting else "later"

    def _check_and_edit(self, scope: Scope, relative: str, changes: Changes, memo: _Memo) -> _Progress:
        scope.load_scanner()
        only = {"overwrite"} if kind_of(relative) == "other" else None
        for _ in range(_MOST_EDITS_IN_A_ROW):
            content = scope.read(relative)
            settled = is_settled(content.file[2:])
            findings, tracked = _track(changes, content)
            hits = checks.check_text(document(content), scope.policy, scope.context, only)
            self._post(scope, relative, [*findings, *(hit.finding for hit in hits)], memo)
            if findings or checks.depends_on_time(document(content), scope.policy):
                memo.dated.add(relative)
            else:
                memo.dated.discard(relative)
            steps = self._edit(self._gate, scope, content, hits) if self._gate else []
            if not any(step.outcome == "done" for step in steps):
                stopped = [step for step in steps if step.outcome != "pending"]
                if settled and tracked and not stopped:
                    memo.checked[relative] = content.file[2:]
                if all(step.remedy == BY_HAND for step in stopped):
                    return "finished"
                # What has a remedy waits for the operator, and the sweep tries that often enough.
                return "later" if all(step.remedy or step.outcome == "failed" for step in stopped) else "soon"
        return "soon"

    def _edit(self, gate: Gate, scope: Scope, content: Content, hits: list[Hit]) -> list[Step]:
        """In warn, plans each proposal. In enforce, tries the first."""
        steps: list[Step] = []
        for purpose, patches in proposals(hits, scope.policy):
            steps.append(edit(gate, scope.world, content, patches, purpose))
            if steps[-1].outcome != "pending":
                break
        if not steps:
            gate.repeats.forget(content.item)
            return steps
        said = gate.repeats.round(content.item)
        for step in steps:
            if step.outcome == "pending":
                events.log_planned(gate.log, said, [step])
            else:
                events.log_step(gate.log, step, said)
                self.tally.counts[step.action, step.outcome] += 1
        return steps

    def _check_budget(self, scope: Scope, files: Iterable[str]) -> None:
        documents = []
        for relative in files:
            if not relative.startswith("memory/") and kind_of(relative) in _LOADED:
                try:
                    documents.append(document(scope.read(relative)))
                except OSError:
                    continue  # Its own check says why.
        self._post(scope, "/budget", checks.check_budget(documents, scope.limits(), scope.policy, scope.workspace.path))

    def _post(self, scope: Scope, source: str, findings: list[Finding], memo: _Memo | None = None) -> None:
        self._board.post((scope.workspace, source), [replace(one, agent=scope.workspace.owner) for one in findings])
        if memo:
            (memo.posted.add if findings else memo.posted.discard)(source)


def _track(changes: Changes, content: Content) -> tuple[list[Finding], bool]:
    """Records that cannot be written must not keep a file from being checked."""
    try:
        return changes.track(content), True
    except (Problem, OSError) as error:
        return [failure_finding(None, content.item, error)], False

"""The gate's side of editing memory files: the mode, the holds, the agent's runs and the prior versions."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from retentiond.base.errors import Deferred, Problem
from retentiond.base.folders import FileRef
from retentiond.config.holds import Subject
from retentiond.config.values import NO_UNDO
from retentiond.enforce.editing import edit_file
from retentiond.enforce.gate import Gate
from retentiond.enforce.in_place import Patch, Rewrite, require_editable
from retentiond.layers.world import World
from retentiond.openclaw import gateway, provenance
from retentiond.openclaw.install import Install
from retentiond.openclaw.workspace import Workspace, kind_of
from retentiond.records.steps import Step

# Long enough for a busy Gateway, and well short of the 1.5 s after which it indexes the file.
_READ_BACK_TAKES = 0.7
_SAME_WRITE = 5.0


@dataclass(frozen=True)
class Content:
    """A file as it was read. Outside a workspace, `workspace` is None and `relative` is unused."""

    item: str
    workspace: Workspace | None
    relative: str
    file: FileRef
    data: bytes

    @property
    def subject(self) -> Subject:
        if self.workspace is None:
            return Subject((), (self.item, self.file.path, self.file.name))
        return Subject(self.workspace.agents, self.workspace.names(self.relative))


@dataclass(frozen=True)
class Purpose:
    action: str
    layer: str  # The check or layer whose `undo` governs the vault copy.
    reason: str
    undo: float


def edit(
    gate: Gate, world: World, content: Content, patches: Sequence[Patch], purpose: Purpose, *, in_warn_too: bool = False
) -> Step:
    """Returns the step, which is still `pending` if warn stopped it. Only `restore` acts in warn too."""
    step, install = _step(content, purpose), world.install
    try:
        config = gate.look()
        if reason := gate.holds(install).reason(content.subject):
            raise Deferred(reason, "edit it by hand, or lift the hold")
        if config.mode != "enforce" and not in_warn_too:
            with suppress(FileNotFoundError):
                require_editable(os.lstat(content.file.path))
            return step
        _let_the_agent_read_back(install, content)
        if config is not gate.look() or config.settings is not world.settings:
            raise Deferred("the config changed since the plan")
        if purpose.undo != NO_UNDO:
            gate.journal.plan_copy(step, _as_read(content), content.subject, purpose.undo, mode=_mode(content.file))
        with gate.journal.exclusive():
            if content.workspace and kind_of(content.relative) == "curated":
                require_idle(world, content.workspace)
            row = provenance_row(install, content.workspace, content.file.path)
            edit_file(gate.journal, step, Rewrite(content.file, content.data, patches, row))
    except (Problem, OSError) as error:
        step.stop(error)
    return step


def keep_version(gate: Gate, content: Content, purpose: Purpose) -> Step:
    """Put a file's earlier content in the vault. It removes nothing, so it happens in both modes."""
    step = _step(content, purpose)
    gate.journal.plan_copy(step, _as_read(content), content.subject, purpose.undo, mode=_mode(content.file))
    with gate.journal.acting([step]):
        try:
            gate.journal.store_copy(step, [content.data])
            step.outcome, step.keeps_copy = "done", True
        except (Problem, OSError) as error:
            step.stop(error)
    return step


def require_idle(world: World, workspace: Workspace) -> None:
    """An agent that read the file before our edit and writes it after would find the hash moved, and distrust it."""
    try:
        with gateway.connect(world.install, world.settings.openclaw) as connection:
            running = any(connection.running_keys(agent) for agent in workspace.agents)
    except gateway.GatewayDown:
        # From a container, a Gateway at another address looks the same as none.
        stores = (world.store(agent) for agent in world.install.agents if agent.id in workspace.agents)
        running = any(session.seems_running(world.now) for store in stores for session in store.sessions.values())
    if running:
        raise Deferred("its agent has an active run")


def _let_the_agent_read_back(install: Install, content: Content) -> None:
    """OpenClaw's tools read what they have just written, and tell the agent that the write failed if it differs."""
    recorded = provenance.read_provenance(install.state_database, _entry_key(content.workspace, content.file.path))
    if recorded and abs(content.file.mtime - recorded.written_at) < _SAME_WRITE:
        time.sleep(min(max(content.file.mtime + _READ_BACK_TAKES - time.time(), 0), _READ_BACK_TAKES))


def provenance_row(install: Install, workspace: Workspace | None, path: str) -> tuple[str, str] | None:
    key = _entry_key(workspace, path)
    return (install.state_database, key) if key and provenance.read_provenance(install.state_database, key) else None


def _entry_key(workspace: Workspace | None, path: str) -> str | None:
    return provenance.entry_key(workspace.root, path) if workspace else None


def _step(content: Content, purpose: Purpose) -> Step:
    owner = content.workspace.owner if content.workspace else ""
    return Step(purpose.action, purpose.layer, owner, content.item, purpose.reason, len(content.data))


def _as_read(content: Content) -> FileRef:
    return content.file._replace(size=len(content.data))


def _mode(file: FileRef) -> int:
    try:
        return os.lstat(file.path).st_mode & 0o777
    except FileNotFoundError:
        return 0o600
